//! Thins old passing runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result};
use jiff::Timestamp;
use shakedown_checker::{History, Options, Timeline, Verdict};

use crate::gate::slow_runs_of;
use crate::record::Status;
use crate::run::RunResult;
use crate::suite::StoredSuite;
use crate::{files, page, plot, text};

/// What [`prune`] removed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pruned {
    pub runs: u64,
    /// The size of their histories, logs and plots.
    pub bytes: u64,
    /// Why folders could not be read, and so were left alone.
    pub problems: Vec<String>,
}

impl fmt::Display for Pruned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let megabytes = text::number(self.bytes as f64 / 1e6);
        let runs = text::counted(self.runs, "old passing run");
        write!(f, "Thinned {runs}, freeing {megabytes} MB.")?;
        self.problems.iter().try_for_each(|it| write!(f, "\nNot thinned: {}", text::printable(it)))
    }
}

/// Removes the history, logs and plots of each run that is older than `keep_passing`, `passed` and
/// `valid`, and within its budgets and baseline. Its result stays, and a page without plots.
pub fn prune(results: &Path, keep_passing: Duration) -> Result<Pruned> {
    let (mut pruned, mut suites) = (Pruned::default(), Vec::new());
    for dir in files::folders_with(results, &[files::SUITE])? {
        match StoredSuite::load(&dir) {
            Ok(suite) => suites.push(suite),
            Err(error) => pruned.problems.push(format!("{error:#}")),
        }
    }
    let (now, root) = (Timestamp::now(), files::real_path(results));
    for suite in &suites {
        let earlier = suites.iter().filter(|it| it.record.started < suite.record.started);
        let earlier: Vec<_> = earlier.flat_map(|it| &it.runs).flat_map(|it| &it.result).collect();
        let slow = slow_runs_of(suite, &earlier);
        for run in suite.runs.iter().filter(|run| slow.iter().all(|it| it.dir != run.dir)) {
            if let Ok(result) = &run.result
                && let Some(info) = &result.run
                && Duration::try_from(now.duration_since(info.started)).is_ok_and(|age| age > keep_passing)
                && run.status() == Some(Status::Passed)
                // A run that passed by showing an expected anomaly is evidence too.
                && result.analysis.verdict == Verdict::Valid
                && !run.dir.join(files::KEEP).exists()
                && let Some(timeline) = valid_timeline(&run.dir)
                // A link may lead to somebody else's results.
                && files::real_path(&run.dir).starts_with(&root)
            {
                pruned.bytes += thin(&run.dir, result, &timeline)
                    .with_context(|| format!("cannot thin {}", run.dir.display()))?;
                pruned.runs += 1;
            }
        }
    }
    Ok(pruned)
}

/// `None` unless the run has a history that still checks as `valid`.
fn valid_timeline(run_dir: &Path) -> Option<Timeline> {
    let history = History::read(&run_dir.join(files::HISTORY)).ok()?;
    let analysis = shakedown_checker::check(&history, &Options::default()).ok()?;
    (analysis.verdict == Verdict::Valid).then(|| history.timeline())
}

/// Removes only the files that Shakedown wrote, and follows no link. Returns the bytes freed.
fn thin(run_dir: &Path, result: &RunResult, timeline: &Timeline) -> Result<u64> {
    let mut bytes = 0;
    let mut remove = |path: PathBuf| {
        let Some(file) = path.symlink_metadata().ok().filter(|it| it.is_file()) else {
            return Ok(());
        };
        bytes += file.len();
        fs::remove_file(path)
    };
    for (folder, names) in
        [(files::LOGS, log_names(timeline)), (files::PLOTS, plot_names(result, timeline))]
    {
        let folder = run_dir.join(folder);
        if !folder.is_symlink() {
            // A stored history could name a node `../x`.
            let mut names = names.iter().filter(|name| !name.contains('/'));
            names.try_for_each(|name| remove(folder.join(name)))?;
            // This fails, as it should, if a user's file is left.
            let _ = fs::remove_dir(folder);
        }
    }
    remove(run_dir.join(files::HISTORY))?;
    page::write_run(run_dir, result, None)?;
    Ok(bytes)
}

fn log_names(timeline: &Timeline) -> Vec<String> {
    let servers = timeline.header.iter().flat_map(|header| &header.nodes).map(String::as_str);
    let clients = timeline.operations.iter().filter_map(|operation| operation.node.as_deref());
    let nodes: BTreeSet<_> = servers.chain(clients).chain(["probe", "auditor"]).collect();
    let faults = timeline.faults.iter().map(|(_, fault)| format!("fault-{}.log", fault.kind));
    let logs = nodes.iter().flat_map(|node| [format!("{node}.log"), format!("{node}.tap.jsonl")]);
    logs.chain(faults).collect()
}

/// A `valid` run has only allowed anomalies, each with one picture at most.
fn plot_names(result: &RunResult, timeline: &Timeline) -> Vec<String> {
    let plots = plot::over_time(result, timeline).into_iter().map(|it| format!("{}.svg", it.name));
    let pictures = result.analysis.anomalies.keys().map(|anomaly| format!("{anomaly}-1.svg"));
    plots.chain(pictures).chain(["wire.svg".into(), "wire.mmd".into()]).collect()
}
