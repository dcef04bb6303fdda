//! `shakedown hunt`: a search over faults, the moments at which they land, and settings.
//!
//! `ground` gives each cluster its settings and its `repertoire` of fair moves. `search` chooses each
//! episode's moves by its `memory`, `script` turns them into steps, and `states` says what they reached.
//! Each `cluster` is an ordinary run. If it fails, `naming` sorts its cases, each kind into a `finding`.

mod cluster;
mod finding;
mod ground;
mod memory;
mod naming;
mod repertoire;
mod script;
mod search;
mod states;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;
use parking_lot::Mutex;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;
use shakedown_nemesis::Registry;
use shakedown_reports::hunt::{Entry, Episode, Hunt, HuntEvent, HuntFinding};
use shakedown_reports::{Cause, RunInfo, RunResult, Status, TEST_FILE};
use tokio::time::Instant;

pub(crate) use ground::Ground;

use crate::run::{Runner, finish_killed};
use crate::series::Shard;
use crate::suite::{Suite, Test};
use cluster::Cluster;
use ground::Choices;
use memory::Memory;

/// After this many errors in a row, the machine or the suite is broken.
const MOST_ERRORS_IN_A_ROW: usize = 3;

pub(crate) struct Options {
    pub(crate) length: Duration,
    pub(crate) seed: u64,
    pub(crate) shard: Shard,
    /// How many clusters run at once.
    pub(crate) jobs: u32,
    pub(crate) is_guided: bool,
    /// For each run's result.
    pub(crate) command: String,
}

/// One start of a hunt. Its jobs share it.
struct Hunter<'a> {
    hunt: &'a mut Hunt,
    memory: Memory,
    rng: ChaCha8Rng,
    /// The name of its journal, and the start of its runs' names.
    name: String,
    /// How many clusters it has started.
    clusters: u32,
    /// The findings that it has tried to confirm.
    replayed: BTreeSet<String>,
    first_entry: usize,
    last_entry: Instant,
}

/// Runs one cluster after another. It never holds the hunter while it waits.
struct Job<'a, 'b> {
    hunter: &'a Mutex<Hunter<'b>>,
    runner: &'a Runner,
    options: &'a Options,
    faults: &'a Registry,
    deadline: Instant,
}

/// Hunts until the time is up. All that comes of it is added to `hunt`.
pub(crate) async fn hunt(
    hunt: &mut Hunt,
    ground: &Ground,
    runner: &Runner,
    faults: &Registry,
    options: &Options,
) -> Result<()> {
    let deadline = Instant::now() + options.length.min(Duration::from_hours(24 * 365));
    let hunter = &Mutex::new(Hunter::new(hunt, options));
    Job { hunter, runner, options, faults, deadline }.close_open_runs()?;
    let work = async |runner: &Runner| {
        Job { hunter, runner, options, faults, deadline }.work(ground).await
    };
    runner.at_once(options.jobs, work).await
}

impl<'a> Hunter<'a> {
    fn new(hunt: &'a mut Hunt, options: &Options) -> Self {
        let mut memory = Memory::default();
        hunt.entries.iter().for_each(|it| memory.learn(it));
        let (mut rng, first_entry) = (ChaCha8Rng::seed_from_u64(options.seed), hunt.entries.len());
        // Neither another shard nor a later night repeats these choices.
        rng.set_stream((first_entry as u64) << 16 | u64::from(options.shard.number));
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        let name = format!("{time}-{:06x}", rand::random_range(0..1 << 24));
        let (replayed, last_entry) = (BTreeSet::new(), Instant::now());
        Self { hunt, memory, rng, name, clusters: 0, replayed, first_entry, last_entry }
    }

    fn note(&mut self, run: &str, event: HuntEvent) -> Result<()> {
        let seconds =
            std::mem::replace(&mut self.last_entry, Instant::now()).elapsed().as_secs_f64();
        let entry = Entry { time: jiff::Timestamp::now(), seconds, run: run.into(), event };
        self.memory.learn(&entry);
        self.hunt.append(&self.name, entry)
    }

    /// A finding that nobody has tried to confirm. It may be of an earlier start, whose time ran out.
    fn take_unconfirmed(&mut self) -> Option<HuntFinding> {
        let mut open = self.hunt.findings.iter().filter(|it| it.bites.is_none());
        open.find(|it| self.replayed.insert(it.name.clone())).cloned()
    }
}

impl Job<'_, '_> {
    async fn work(&self, ground: &Ground) -> Result<()> {
        let mut errors = 0;
        loop {
            self.confirm_findings().await?;
            if self.is_over() || errors == MOST_ERRORS_IN_A_ROW {
                return Ok(());
            }
            errors = if self.try_cluster(ground).await? == Status::Error { errors + 1 } else { 0 };
            self.hunter.lock().hunt.write_page()?;
        }
    }

    fn is_over(&self) -> bool {
        self.runner.interrupt.is_cancelled() || Instant::now() >= self.deadline
    }

    /// Checks the history of each cluster that a kill cut short.
    fn close_open_runs(&self) -> Result<()> {
        let open = self.hunter.lock().memory.open_runs();
        for run in open {
            let folder = self.folder_of(&run);
            if folder.join(TEST_FILE).exists() {
                let test = Suite::load(&folder.join(TEST_FILE), &[], self.faults)?.tests.remove(0);
                let seed = test.seed.unwrap_or_default();
                let origin = RunInfo { suite: "hunt".into(), seed, ..RunInfo::default() };
                self.close(&run, &finish_killed(&test, &folder, origin)?, |_| None)?;
            }
        }
        Ok(())
    }

    /// Trouble leaves a finding as it is.
    async fn confirm_findings(&self) -> Result<()> {
        let next = || self.hunter.lock().take_unconfirmed();
        while let Some(finding) = next().filter(|_| !self.is_over()) {
            let name = finding.name.clone();
            if let Err(error) = finding::confirm(self, finding).await {
                self.runner.progress.say(&format!("{name} could not be replayed: {error:#}"));
            }
            self.hunter.lock().note(&name, HuntEvent::Confirmed)?;
        }
        Ok(())
    }

    fn folder_of(&self, run: &str) -> PathBuf {
        self.hunter.lock().hunt.dir.join("runs").join(run)
    }

    /// Chooses a cluster's settings and seed, and notes them before another job chooses.
    fn begin_cluster(&self, ground: &Ground) -> Result<(String, Choices, Test, u64)> {
        let hunter = &mut *self.hunter.lock();
        let (choices, test) =
            ground.choose(|name, option| hunter.memory.cost_of(name, option, &mut hunter.rng))?;
        hunter.clusters += 1;
        let run = format!("{}-{}", hunter.name, hunter.clusters);
        hunter.note(&run, HuntEvent::Start { settings: choices.clone() })?;
        Ok((run, choices, test, hunter.rng.random_range(0..1_000_000)))
    }

    async fn try_cluster(&self, ground: &Ground) -> Result<Status> {
        let (run, choices, test, seed) = self.begin_cluster(ground)?;
        let (runner, folder) = (self.runner, self.folder_of(&run));
        let repertoire =
            ground.repertoire(&choices, &test, |plan| runner.engine.refusal(plan).is_none());
        ensure!(!repertoire.actions.is_empty(), "no fault both works and is fair on this system");
        runner.progress.say(&format!(
            "new cluster: {}",
            choices.iter().map(|(name, it)| format!("{name} {it}")).join(", ")
        ));
        let command = self.options.command.clone();
        let origin = RunInfo { suite: "hunt".into(), seed, command, ..RunInfo::default() };

        if !self.options.is_guided {
            let length = cluster::LIFE.min(self.deadline.saturating_duration_since(Instant::now()));
            let result =
                runner.run(&ground.unguided(&test, &repertoire, length)?, &folder, origin).await?;
            self.hunter.lock().note(&run, HuntEvent::Episode(as_one_episode(&result)))?;
            return self.close(&run, &result, |_| None);
        }
        let test = ground.ready_for(&test, &repertoire)?;
        let mut cluster = Cluster::new(self, &run, repertoire, &test);
        let result = runner.run_with(&test, &folder, origin, Some(&mut cluster)).await?;
        self.close(&run, &result, |cause| {
            let began = cause.faults.first().map(|it| it.start_seconds);
            let mut windows = result.faults.iter().flat_map(|it| &it.windows);
            let culprit = windows.position(|it| Some(it.start_seconds) == began);
            cluster.episode_of(culprit).map(|(number, it)| (number, test.with_script(&it, seed)))
        })
    }

    /// `episode_of` gives the number of the episode behind a cause, and a test of it alone.
    fn close(
        &self,
        run: &str,
        result: &RunResult,
        episode_of: impl Fn(&Cause) -> Option<(usize, Value)>,
    ) -> Result<Status> {
        let (status, folder) = (result.status, self.folder_of(run));
        if status != Status::Passed {
            self.runner.progress.say(result.summary().trim_end());
        }
        let named = naming::of(result, &folder)?;
        let hunter = &mut *self.hunter.lock();
        let (mut findings, before) = (BTreeMap::new(), hunter.hunt.findings.len());
        for (found, cause) in named {
            let (episode, keys) = episode_of(&cause).unzip();
            findings.insert(found.name.clone(), episode);
            if hunter.hunt.findings.iter().all(|it| it.name != found.name) {
                finding::keep(hunter.hunt, found, &folder, keys)?;
            }
        }
        // Hours of passes would fill the disk, and the journal has what they tried.
        let is_spare = status == Status::Passed || hunter.hunt.findings.len() > before;
        let is_explained = status == Status::Failed && !findings.is_empty();
        let status = if is_explained { naming::status_besides(result) } else { status };
        hunter.note(run, HuntEvent::End { status, findings })?;
        if is_spare {
            std::fs::remove_dir_all(&folder)?;
        }
        Ok(status)
    }
}

fn as_one_episode(result: &RunResult) -> Episode {
    let windows = result.faults.iter().flat_map(|it| &it.windows);
    let (faults, commits) = (
        windows.filter(|it| it.took_effect).count() as u64,
        result.analysis.counts.values_committed,
    );
    Episode { faults, commits, ..Episode::default() }
}
