//! Whole tests against the fake broker, on the engine in memory and a paused clock.

mod bugs;
mod engines;
mod hunt;
mod reproduce;
mod retries;
mod secrets;
mod stalls;

use std::path::PathBuf;
use std::sync::Arc;

use shakedown_checker::Anomaly;
use shakedown_engines::memory::{Bug, Flaws, MemoryEngine};
use shakedown_reports::{RunResult, Status, SuiteRecord};
use tempfile::TempDir;

use crate::run::Runner;
use crate::series::Series;
use crate::suite::Suite;

/// Elects another leader, and restarts the old one.
const KILL_LEADER: &str = "script: [{ at: 1s, kind: kill, target: leader, duration: 1s }]";

fn runner(flaws: Vec<Flaws>) -> Runner {
    Runner::new(Arc::new(MemoryEngine::new(flaws)), Default::default())
}

fn with(bug: Bug) -> Flaws {
    Flaws { bugs: vec![bug], ..Flaws::default() }
}

/// What one `shakedown run` left.
struct Ran {
    _out: TempDir,
    folder: PathBuf,
    record: SuiteRecord,
    /// Every attempt.
    results: Vec<RunResult>,
}

/// Runs a test with these keys. Each attempt's cluster has the next of `flaws`.
async fn run_with_retries(keys: &str, flaws: Vec<Flaws>, retries: u32) -> Ran {
    run_suite(&format!("tests: [{{ name: t, duration: 3s, {keys} }}]"), flaws, retries).await
}

async fn run_suite(text: &str, flaws: Vec<Flaws>, retries: u32) -> Ran {
    run_loaded(&Suite::from_text(text), flaws, retries).await
}

async fn run_loaded(suite: &Suite, flaws: Vec<Flaws>, retries: u32) -> Ran {
    let out = tempfile::tempdir().unwrap();
    let series = Series { seed: Some(1), retries, ..Series::once(suite) };
    let mut results = Vec::new();
    let show = |result: &RunResult, _: &_| results.push(result.clone());
    let (folder, record) = series.run(&runner(flaws), out.path(), show).await.unwrap();
    Ran { _out: out, folder, record, results }
}

async fn run(keys: &str, flaws: Flaws) -> RunResult {
    run_with_retries(keys, vec![flaws], 0).await.results.remove(0)
}

#[track_caller]
fn assert_says(result: &RunResult, status: Status, words: &str) {
    let summary = result.summary();
    assert!(result.status == status && summary.contains(words), "no {words:?} in\n{summary}");
}

fn forbidden(result: &RunResult) -> Vec<Anomaly> {
    result.analysis.forbidden().map(|(anomaly, _)| anomaly).collect()
}
