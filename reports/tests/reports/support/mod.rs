//! Run and suite folders, written as the harness writes them.

mod history;

use std::fs;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use shakedown_reports::*;
use tempfile::TempDir;

pub(crate) use history::{CLEAN, DOUBTFUL, EPOCH_MS, LOSSY, STUCK, Scenario, Script};

pub(crate) fn scratch() -> TempDir {
    tempfile::tempdir().unwrap()
}

pub(crate) fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

pub(crate) fn put(path: impl AsRef<Path>, text: &str) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text:.4000}");
}

pub(crate) fn info() -> RunInfo {
    RunInfo {
        suite: "nightly".into(),
        test: "kill".into(),
        seed: 7,
        seconds: 13.0,
        harness_version: "0.1.0".into(),
        suite_hash: "aaaa".into(),
        images: [("kafka".into(), "sha256:1111".into())].into(),
        system: "kafka".into(),
        version: "4.4.0".into(),
        workload: "transactions".into(),
        client: "librdkafka".into(),
        command: "shakedown run nightly.yaml --test kill --seed 7".into(),
        ..RunInfo::default()
    }
}

pub(crate) fn finish(dir: &Path, history: &str, info: RunInfo) -> RunResult {
    put(dir.join("history.jsonl"), history);
    finish_run(dir, info, NO_SYSTEM).unwrap()
}

pub(crate) const NO_SYSTEM: Readers =
    Readers { traffic: |_, _| Ok(None), clues: |_| Ok(Default::default()) };

/// One shard of a suite, which grows by a run at a time.
pub(crate) struct Shard {
    pub(crate) dir: PathBuf,
    pub(crate) record: SuiteRecord,
    pub(crate) info: RunInfo,
}

impl Shard {
    /// The only shard, started on the given day of January 2024.
    pub(crate) fn new(dir: impl Into<PathBuf>, day: i64) -> Self {
        let started = "2023-12-31T02:00:00Z".parse::<Timestamp>().unwrap()
            + SignedDuration::from_hours(24 * day);
        let info = RunInfo { started, ..info() };
        let record = SuiteRecord {
            format: FORMAT,
            name: info.suite.clone(),
            started,
            harness_version: info.harness_version.clone(),
            suite_hash: info.suite_hash.clone(),
            file_hash: None,
            overrides: Vec::new(),
            at_least: Default::default(),
            images: Default::default(),
            waivers: Vec::new(),
            table: None,
            tests: Vec::new(),
            shard: 1,
            shards: 1,
            status: None,
            runs: Vec::new(),
        };
        Self { dir: dir.into(), record, info }
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub(crate) fn plan(mut self, test: &str) -> Self {
        let SuiteRecord { tests, runs, shard, .. } = &mut self.record;
        let number = runs.iter().filter(|run| run.test == test).count() as u32 + 1;
        if !tests.iter().any(|it| it == test) {
            tests.push(test.into());
        }
        runs.push(PlannedRun {
            test: test.into(),
            number,
            seed: 7,
            shard: *shard,
            ..PlannedRun::default()
        });
        self
    }

    pub(crate) fn run(self, test: &str, scenario: Scenario) -> Self {
        self.plan(test).with(|shard| {
            let run = shard.record.runs.last_mut().unwrap();
            let info = RunInfo { test: test.into(), ..shard.info.clone() };
            run.status =
                Some(finish(&shard.dir.join(run.folder()), &scenario.history(), info).status);
        })
    }

    pub(crate) fn retry(self, test: &str, scenario: Scenario) -> Self {
        self.run(test, scenario).with(|shard| {
            let run = shard.record.runs.last_mut().unwrap();
            run.retry_of = Some(run.number - 1);
        })
    }

    pub(crate) fn save(self) -> Self {
        write_suite(&self.dir, &self.record).unwrap();
        self
    }

    pub(crate) fn end(self) -> Self {
        self.with(|shard| shard.record.status = Some(shard.record.overall())).save()
    }
}

pub(crate) fn without_end(history: &str) -> &str {
    &history[..=history.trim_end().rfind('\n').unwrap()]
}
