//! What a hunt keeps in its folder, and what that adds up to.
//!
//! Each start of a hunt appends to a journal of its own, and each finding has files of its own. So a
//! kill loses at most a line, and shards are merged by copying their folders over each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shakedown_checker::Anomaly;
use shakedown_secrets::hide_line;

use crate::record::Status;
use crate::text::{self, counted};
use crate::{files, page};

const JOURNALS: &str = "journals";
const FINDINGS: &str = "findings";

/// `hunt.json`: what is hunted, and where it can be hit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Quarry {
    pub format: u32,
    pub system: String,
    pub version: String,
    pub hooks: Vec<String>,
    pub actions: Vec<String>,
}

/// One line of a journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub time: Timestamp,
    /// How long it is since the entry before, or since the hunt's start.
    pub seconds: f64,
    /// The name of the cluster's run.
    pub run: String,
    #[serde(flatten)]
    pub event: HuntEvent,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum HuntEvent {
    /// A cluster starts, with this option of each setting.
    Start {
        settings: BTreeMap<String, String>,
    },
    Episode(Episode),
    /// Its run is over.
    End {
        /// If it has findings: apart from those.
        status: Status,
        /// Each with the episode that gave it, from 0.
        findings: BTreeMap<String, Option<usize>>,
    },
    /// The time since was spent on replaying and shrinking a finding.
    Confirmed,
}

/// A few moves, and what came of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Episode {
    /// Up to the first whose moment did not come.
    #[serde(default)]
    pub attempts: Vec<Attempt>,
    /// The faults with proof of effect, but for holds.
    pub faults: u64,
    /// The values that were committed, up to the end of its recovery.
    pub commits: u64,
    /// The states that the hunt had not seen before.
    pub states: Vec<String>,
    /// For each of those that is a warning, how many moves had begun when it came.
    pub near_misses: Vec<usize>,
}

/// A fault, and the moment at which it lands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Move {
    /// It waits for the first. The others catch more threads on that node, if any come.
    pub hooks: Vec<String>,
    pub action: String,
    /// Whether the cluster has time to notice it before anything goes on.
    pub lingers: bool,
    /// Whether all faults before it are healed first.
    pub in_recovery: bool,
}

impl std::fmt::Display for Move {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.in_recovery { "heal, " } else { "" })?;
        f.write_str(&self.action)?;
        if !self.hooks.is_empty() {
            write!(f, " at {}", self.hooks.join(" + "))?;
        }
        f.write_str(if self.lingers { " until noticed" } else { "" })
    }
}

/// What the moves before one have left of the cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scene {
    #[default]
    Calm,
    /// A fault on a server is in force.
    Faulty,
    /// One that the cluster had noticed has been healed.
    Recovering,
    /// A server has been started again, and may not be back.
    Restarting,
}

/// A move, and what came of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attempt {
    #[serde(flatten)]
    pub planned: Move,
    pub scene: Scene,
    /// Those of its hooks that no thread came to.
    pub unreached: Vec<String>,
    pub took_effect: bool,
}

impl Attempt {
    /// The move with only the hooks that were reached.
    pub fn reached(&self) -> Move {
        let mut it = self.planned.clone();
        it.hooks.retain(|it| !self.unreached.contains(it));
        it
    }

    /// Whether its moment came.
    pub fn has_come(&self) -> bool {
        self.planned.hooks.first().is_none_or(|it| !self.unreached.contains(it))
    }
}

impl std::fmt::Display for Attempt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.has_come() {
            true => {
                write!(f, "{}{}", self.reached(), if self.took_effect { "" } else { " (missed)" })
            }
            false => write!(f, "{} was not reached", self.planned.hooks[0]),
        }
    }
}

/// `findings/NAME.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HuntFinding {
    pub format: u32,
    pub name: String,
    pub is_known: bool,
    pub anomaly: Anomaly,
    /// What happened, in a sentence.
    pub summary: String,
    /// How often its suite bit, and how often that was run. `None` until it has been replayed.
    pub bites: Option<(u32, u32)>,
}

/// A hunt's folder, read.
pub struct Hunt {
    pub dir: PathBuf,
    pub quarry: Quarry,
    /// Of all journals, in order of time.
    pub entries: Vec<Entry>,
    pub findings: Vec<HuntFinding>,
}

impl Hunt {
    pub fn load(dir: &Path) -> Result<Self> {
        let quarry = files::read_json(&dir.join(files::HUNT))?;
        let mut entries = Vec::<Entry>::new();
        for path in with_extension(&dir.join(JOURNALS), "jsonl") {
            let mut read = || {
                let text = fs::read(&path)?;
                // A kill may have cut the last line short.
                for line in text.split_inclusive(|&it| it == b'\n').filter(|it| it.ends_with(b"\n"))
                {
                    entries.push(serde_json::from_slice(line)?);
                }
                anyhow::Ok(())
            };
            read().with_context(|| format!("cannot read {}", path.display()))?;
        }
        entries.sort_by_key(|it| it.time);
        let findings =
            with_extension(&dir.join(FINDINGS), "json").into_iter().map(|it| files::read_json(&it));
        Ok(Self { dir: dir.into(), quarry, entries, findings: findings.collect::<Result<_>>()? })
    }

    /// Goes on with the hunt in a folder, or starts one there.
    pub fn open(dir: &Path, quarry: Quarry) -> Result<Self> {
        if dir.join(files::HUNT).exists() {
            let Quarry { system, .. } = files::read_json(&dir.join(files::HUNT))?;
            let dir = dir.display();
            anyhow::ensure!(
                system == quarry.system,
                "{dir} has a hunt in {system}; give another --out"
            );
        }
        files::write_json(&dir.join(files::HUNT), &quarry)?;
        Self::load(dir)
    }

    /// Adds an entry, and has it on the disk before it returns.
    pub fn append(&mut self, journal: &str, entry: Entry) -> Result<()> {
        let path = self.dir.join(JOURNALS).join(format!("{journal}.jsonl"));
        let line = hide_line(&serde_json::to_string(&entry)?) + "\n";
        fs::create_dir_all(self.dir.join(JOURNALS))
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .and_then(|mut file| file.write_all(line.as_bytes()).and_then(|()| file.sync_data()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        self.entries.push(entry);
        Ok(())
    }

    /// The folder of the run that showed a finding. Its other files have that name and an extension.
    pub fn folder_of(&self, finding: &str) -> PathBuf {
        self.dir.join(FINDINGS).join(finding)
    }

    /// Writes one of a finding's files, in one step.
    pub fn write(&self, finding: &str, extension: &str, text: &str) -> Result<()> {
        files::write(&self.folder_of(finding).with_added_extension(extension), text)
    }

    pub fn save(&mut self, finding: HuntFinding) -> Result<()> {
        files::write_json(&self.folder_of(&finding.name).with_added_extension("json"), &finding)?;
        self.findings.retain(|it| it.name != finding.name);
        self.findings.push(finding);
        Ok(())
    }

    pub fn is_known(&self, finding: &str) -> bool {
        self.findings.iter().any(|it| it.name == finding && it.is_known)
    }

    pub fn write_page(&self) -> Result<PathBuf> {
        page::write_hunt(self).map(|()| self.dir.join(files::INDEX))
    }

    /// What it has come to, from an entry on.
    pub fn tally(&self, from: usize) -> Tally {
        let mut tally = Tally::default();
        let mut states = BTreeSet::new();
        for Entry { seconds, event, .. } in &self.entries[from..] {
            tally.seconds += seconds;
            match event {
                HuntEvent::Start { .. } => tally.clusters += 1,
                HuntEvent::Episode(it) if it.commits > 0 => {
                    (tally.episodes, tally.faults) = (tally.episodes + 1, tally.faults + it.faults);
                    states.extend(&it.states);
                    tally.states.push((tally.seconds, states.len()));
                }
                HuntEvent::End { status, findings } => {
                    if findings.is_empty() || matches!(status, Status::Unknown | Status::Error) {
                        *tally.runs.entry(*status).or_default() += 1;
                    }
                    for name in findings.keys() {
                        let sightings = Sightings { runs: 0, first_seconds: tally.seconds };
                        tally.findings.entry(name.clone()).or_insert(sightings).runs += 1;
                    }
                }
                HuntEvent::Confirmed => tally.confirming_seconds += seconds,
                HuntEvent::Episode(_) => {}
            }
        }
        tally
    }
}

/// Episodes in which nothing was committed count for nothing but their time.
#[derive(Default, Serialize)]
pub struct Tally {
    pub seconds: f64,
    pub confirming_seconds: f64,
    pub clusters: u64,
    pub episodes: u64,
    pub faults: u64,
    /// How many had been reached after so many seconds.
    #[serde(skip)]
    pub states: Vec<(f64, usize)>,
    pub findings: BTreeMap<String, Sightings>,
    /// The runs that found nothing, or left a doubt besides.
    pub runs: BTreeMap<Status, u64>,
}

#[derive(Serialize)]
pub struct Sightings {
    pub runs: u64,
    pub first_seconds: f64,
}

impl Tally {
    pub fn state_count(&self) -> u64 {
        self.states.last().map_or(0, |it| it.1 as u64)
    }

    /// Of the time that went into searching.
    pub fn faults_an_hour(&self) -> u64 {
        (self.faults as f64 * 3600.0 / (self.seconds - self.confirming_seconds).max(1.0)) as u64
    }

    /// A hunt that made no move, or left a doubt, has not earned a pass.
    pub fn status(&self, fails: impl Fn(&str) -> bool) -> Status {
        let found = self.findings.keys().any(|it| fails(it)).then_some(Status::Failed);
        let least = if self.faults == 0 { Status::Unknown } else { Status::Passed };
        let ended = self.runs.keys().copied().filter(|&it| it != Status::Interrupted);
        ended.chain(found).fold(least, Status::max)
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [episodes, clusters, faults, states] = [
            counted(self.episodes, "episode"),
            counted(self.clusters, "cluster"),
            counted(self.faults, "fault"),
            counted(self.state_count(), "new state"),
        ];
        let (time, rate) = (text::duration(self.seconds), text::count(self.faults_an_hour()));
        write!(f, "{episodes} on {clusters} in {time}: {faults} ({rate} an hour), {states}")?;
        let mut odd = self.runs.iter().filter(|it| *it.0 != Status::Passed);
        odd.try_for_each(|(status, &runs)| write!(f, "; {} {status}", counted(runs, "run")))
    }
}

fn with_extension(dir: &Path, extension: &str) -> BTreeSet<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|it| it.path());
    paths.filter(|it| it.extension().is_some_and(|it| it == extension)).collect()
}
