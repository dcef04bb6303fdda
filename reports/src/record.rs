//! What the harness knows about a run and a suite, beyond their histories.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_checker::clues::has_parts;
use strum::Display;

use crate::cause::Cause;
use crate::files;
use crate::policy::{Budgets, Waiver};

/// How a test ended. Of several, the greatest gives the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    /// It was `valid`, or showed what it was expected to.
    Passed,
    /// Nothing forbidden was found, but the pass was not earned.
    Unknown,
    /// The harness or the engine failed.
    Error,
    /// Something forbidden was found, or something expected was not.
    Failed,
    /// A signal cut it short.
    Interrupted,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Unknown => 3,
            Self::Error => 4,
            Self::Interrupted => 130,
        }
    }
}

/// What was run, and on what: the `run` part of `result.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    pub suite: String,
    /// The test's name, with `@` and its matrix cell if it has one.
    pub test: String,
    /// Fixes the operations offered and the fault plan.
    pub seed: u64,
    pub started: Timestamp,
    pub seconds: f64,
    pub harness_version: String,
    /// A hash of the suite, after `--set`.
    pub suite_hash: String,
    /// Image ids, by image name.
    pub images: BTreeMap<String, String>,
    /// A hash of what each of them holds. Unlike its id, that is the same on every engine.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub image_contents: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sharing: Option<Sharing>,
    /// The machine that each node ran on, if the engine has several.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub machines: BTreeMap<String, String>,
    /// The system's kind.
    pub system: String,
    pub version: String,
    /// The workload's kind.
    pub workload: String,
    pub client: String,
    /// As the client reports it.
    pub client_version: Option<String>,
    /// The properties in force, by the sections that the system has.
    pub settings: BTreeMap<String, BTreeMap<String, String>>,
    /// What became of each property that the user gave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given: Vec<GivenProperty>,
    /// What of the user's set-up it says nothing about, in a few words each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_tested: Vec<String>,
    /// The anomalies that must occur.
    pub expect: Vec<String>,
    /// The forbidden anomalies that may occur.
    pub tolerate: Vec<String>,
    /// The known bug that the test is about. What it expects counts only with that bug's signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bug: Option<String>,
    /// The known bugs whose signatures are in its logs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sightings: Vec<Sighting>,
    /// The limits that the gate holds it to.
    #[serde(default, skip_serializing_if = "Budgets::is_empty")]
    pub budgets: Budgets,
    /// What weakens the test without spoiling it, such as a fault too short to be noticed.
    pub warnings: Vec<String>,
    /// Why the harness could not finish.
    pub error: Option<String>,
    /// Whether a signal cut it short.
    pub interrupted: bool,
    /// Repeats the run.
    pub command: String,
}

/// Where a run was, and with how many others. Only runs that are alike in this have figures to compare.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sharing {
    pub engine: String,
    /// How many clusters its command ran at once.
    pub jobs: u32,
}

/// That of a result which does not say.
impl Default for Sharing {
    fn default() -> Self {
        Self { engine: "docker".into(), jobs: 1 }
    }
}

impl std::fmt::Display for Sharing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "--engine {} --jobs {}", self.engine, self.jobs)
    }
}

/// A known bug's signature in a node's log. By itself it proves no harm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    /// The bug's name.
    pub bug: String,
    /// What goes wrong, in one clause.
    pub about: String,
    /// The first release of each series that has the fix.
    pub fixed: Vec<String>,
    /// The anomalies that it can cause.
    pub anomalies: Vec<String>,
    /// Those that it always causes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub always: Vec<String>,
    pub node: String,
    /// The signature's last line, as it was logged.
    pub line: String,
    /// The part of the signature that says most, with `*` for any text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub telling: Option<String>,
}

impl Sighting {
    /// Whether its telling line is among a cause's deciding ones.
    pub fn tells(&self, cause: &Cause) -> bool {
        let mut deciding = cause.story.iter().filter_map(|it| it.logged.as_ref());
        deciding.any(|line| self.telling.as_ref().is_some_and(|part| has_parts(line, part)))
    }

    /// Which releases fix the bug, as a sentence.
    pub fn cure(&self) -> String {
        match self.fixed.is_empty() {
            true => "No release is known to fix it.".into(),
            false => format!("It is fixed in {}.", crate::text::list(&self.fixed)),
        }
    }
}

/// A property that the user gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GivenProperty {
    /// As in [`RunInfo::settings`].
    pub section: String,
    pub name: String,
    /// The value in force under that name, unless there is none or it is a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// `kept`, `replaced` or `unsupported`.
    #[serde(rename = "fate")]
    pub treatment: String,
    /// Why, unless it was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// The table with which a suite answers its question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Table {
    /// What each test's faults lost and duplicated.
    Costs,
    /// What came of each wire fault at each request.
    Sweep,
}

/// `suite.json`: written before the first run, and again after each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SuiteRecord {
    pub format: u32,
    pub name: String,
    pub started: Timestamp,
    pub harness_version: String,
    /// A hash of the suite, after `--set`.
    pub suite_hash: String,
    /// A hash of the suite as its file has it, if `--set` was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_hash: Option<String>,
    /// The arguments of `--set`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<String>,
    /// The argument of `--for`.
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Duration::is_zero")]
    pub at_least: Duration,
    /// The tags of the images of all its tests, whichever shard runs them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub images: BTreeSet<String>,
    /// The failures that the gate lets through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
    /// The table that its summary opens with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<Table>,
    /// Every test and matrix cell in the suite, whether `--test` chose it or not.
    pub tests: Vec<String>,
    /// Which shard this is, from 1.
    pub shard: u32,
    pub shards: u32,
    /// The status of this shard, once it is over.
    pub status: Option<Status>,
    /// Every planned run, of every shard.
    pub runs: Vec<PlannedRun>,
}

impl SuiteRecord {
    pub fn load(suite_dir: &Path) -> Result<Self> {
        let path = suite_dir.join(files::SUITE);
        let record: Self = files::read_json(&path)?;
        let (path, Self { shard, shards, .. }) = (path.display(), &record);
        ensure!((1..=*shards).contains(shard), "{path}: there is no shard {shard} of {shards}");
        for PlannedRun { test, .. } in &record.runs {
            let is_folder_name = Path::new(test).file_name().is_some_and(|name| *name == **test);
            ensure!(is_folder_name, "{path}: the test {test:?} is not the name of a folder");
        }
        Ok(record)
    }

    /// The status of this shard. A run that has not ended counts as `unknown`.
    pub fn overall(&self) -> Status {
        self.own_runs()
            .filter(|run| !self.is_superseded(run))
            .map(|run| run.status.unwrap_or(Status::Unknown))
            .max()
            // With more shards than runs, a shard may have nothing to do.
            .unwrap_or(if self.runs.is_empty() { Status::Unknown } else { Status::Passed })
    }

    pub(crate) fn own_runs(&self) -> impl Iterator<Item = &PlannedRun> {
        self.runs.iter().filter(|run| run.shard == self.shard)
    }

    /// Whether a finished retry stands in for this run. Nothing stands in for a failure.
    pub(crate) fn is_superseded(&self, run: &PlannedRun) -> bool {
        matches!(run.status, Some(Status::Error | Status::Unknown))
            && self.own_runs().any(|retry| {
                retry.test == run.test
                    && retry.retry_of == Some(run.number)
                    && retry.number > run.number
                    && retry.status.is_some()
            })
    }
}

/// One run in a [`SuiteRecord`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlannedRun {
    /// The test's name, with `@` and its matrix cell if it has one.
    pub test: String,
    /// Counts this test's runs from 1. The run's folder is `<test>/<number>`.
    pub number: u32,
    pub seed: u64,
    pub shard: u32,
    /// The number of the `error` or `unknown` run that this one tries again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<u32>,
    /// The anomalies that its test expects or tolerates, for judging a run that left no result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepts: Vec<String>,
    /// How it ended, once it has.
    pub status: Option<Status>,
}

impl PlannedRun {
    /// Its folder, within the suite's.
    pub fn folder(&self) -> PathBuf {
        Path::new(&self.test).join(self.number.to_string())
    }
}
