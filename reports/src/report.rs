//! Writes results and their pages: as a run or a suite goes, and again on request.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use shakedown_checker::clues::Clues;
use shakedown_checker::traffic::ReadTraffic;
use shakedown_checker::{Analysis, Guarantee, Model, Options};

use crate::cause::Case;
use crate::gate::{self, Gate};
use crate::hunt::Hunt;
use crate::record::{RunInfo, SuiteRecord};
use crate::run::{RunResult, Sources, analyse, stored_result};
use crate::site::{Site, nights_by_suite};
use crate::suite::{EarlierFailures, StoredSuite, group, junit, summary};
use crate::{files, page, secrets};

/// How many cases of one anomaly are traced. Each takes a pass over the history and the logs.
pub const MOST_CASES: NonZeroUsize = NonZeroUsize::new(500).unwrap();

/// Why [`check_path`] has no result.
#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    /// The history or run folder cannot be read.
    #[error("{0:#}")]
    Input(anyhow::Error),
    /// The report cannot be written.
    #[error("{0:#}")]
    Report(anyhow::Error),
}

impl CheckError {
    /// Whether the input is at fault, rather than Shakedown or the machine.
    pub fn is_input(&self) -> bool {
        matches!(self, Self::Input(_))
    }
}

/// Reads what only a run's own system can.
#[derive(Clone, Copy)]
pub struct Readers {
    pub traffic: ReadTraffic,
    /// Gives the clues of the test in a run folder.
    pub clues: fn(run_dir: &Path) -> Result<Clues>,
}

/// Checks a run's history, and writes its `result.json`, then its page and plots.
pub fn finish_run(run_dir: &Path, mut info: RunInfo, readers: Readers) -> Result<RunResult> {
    let (analysis, sources) = match analyse(&run_dir.join(files::HISTORY), &Options::default()) {
        Ok((analysis, history)) => {
            (analysis, Some(Sources::new(history, Some((run_dir, readers)))))
        }
        Err(error) => {
            if !info.interrupted {
                info.error.get_or_insert_with(|| format!("{error:#}"));
            }
            let reason = "there is no history to check";
            (Analysis::unknown(Model::Log, Guarantee::ExactlyOnce, reason), None)
        }
    };
    let info = Some(secrets::hide_in_run(&info)?);
    let result = match &sources {
        Some(sources) => sources.result(analysis, info),
        None => RunResult::new(analysis, None, info),
    };
    files::write_json(&run_dir.join(files::RESULT), &result)?;
    page::write_run(run_dir, &result, sources.as_ref())?;
    Ok(result)
}

/// Checks a history, or the one in a run folder, and writes a page into `report` if it is given.
pub fn check_path(
    path: &Path,
    options: &Options,
    report: Option<&Path>,
    readers: Readers,
) -> Result<RunResult, CheckError> {
    let run_dir = path.is_dir().then_some(path);
    let file = run_dir.map_or_else(|| path.to_owned(), |dir| dir.join(files::HISTORY));
    let stored = run_dir.map_or(Ok(None), stored_result).map_err(CheckError::Input)?;
    let (analysis, history) = analyse(&file, options).map_err(CheckError::Input)?;
    if run_dir.is_none() && report.is_none() {
        return Ok(RunResult::new(analysis, None, None));
    }
    let sources = Sources::new(history, run_dir.map(|it| (it, readers)));
    let result = sources.result(analysis, stored.and_then(|it| it.run));
    if let Some(dir) = report {
        page::write_run(dir, &result, Some(&sources)).map_err(CheckError::Report)?;
    }
    Ok(result)
}

/// Traces each case that fails a finished run, where its result has only each anomaly's first.
pub fn trace_cases(run_dir: &Path, readers: Readers) -> Result<Vec<Case>> {
    let mut options = Options::default();
    options.examples = MOST_CASES;
    let (analysis, history) = analyse(&run_dir.join(files::HISTORY), &options)?;
    let sources = Sources::new(history, Some((run_dir, readers)));
    Ok(sources.cases(analysis, RunResult::load(run_dir)?.run))
}

/// Writes a run's page and plots again, around its stored result if it has one.
fn rebuild_run(run_dir: &Path, readers: Readers) -> Result<()> {
    let stored = stored_result(run_dir)?;
    let (analysis, history) =
        match (analyse(&run_dir.join(files::HISTORY), &Options::default()), &stored) {
            (Ok(checked), _) => checked,
            // A thinned run has no history from which to make its page again.
            (Err(_), Some(_)) if run_dir.join(files::REPORT).exists() => return Ok(()),
            (Err(_), Some(stored)) => return page::write_run(run_dir, stored, None),
            (Err(error), None) => return Err(error),
        };
    let sources = Sources::new(history, Some((run_dir, readers)));
    let fresh = sources.result(analysis, stored.as_ref().and_then(|it| it.run.clone()));
    let Some(mut stored) = stored else { return page::write_run(run_dir, &fresh, Some(&sources)) };
    if fresh.analysis.verdict != stored.analysis.verdict {
        stored.analysis.warnings.push(format!(
            "this page shows the stored verdict, {}, but the history now checks as {}",
            stored.analysis.verdict, fresh.analysis.verdict
        ));
    }
    stored.causes = fresh.causes;
    for (anomaly, finding) in fresh.analysis.anomalies {
        (stored.analysis.anomalies.entry(anomaly))
            .and_modify(|stored| stored.times_ns = finding.times_ns);
    }
    page::write_run(run_dir, &stored, Some(&sources))
}

/// Writes `suite.json`, then `junit.xml`, `summary.md` and `index.html`, each in one step.
pub fn write_suite(suite_dir: &Path, record: &SuiteRecord) -> Result<()> {
    let overrides = record.overrides.iter().map(|it| secrets::hide_in_assignment(it)).collect();
    let record = SuiteRecord { overrides, ..record.clone() };
    files::write_json(&suite_dir.join(files::SUITE), &record)?;
    write_views_alone(&StoredSuite::with_record(suite_dir, record))
}

/// The suite's status, its failures, and where its page is.
pub fn suite_summary(suite_dir: &Path, record: &SuiteRecord) -> String {
    let suite = StoredSuite::with_record(suite_dir, record.clone());
    summary::terminal(&suite, &group(&suite.runs, &EarlierFailures::beside(&suite)))
}

/// Without the other shards, only a whole suite that has ended can be gated.
fn write_views_alone(suite: &StoredSuite) -> Result<()> {
    let is_whole = suite.record.shards == 1 && suite.record.status.is_some();
    let gate = is_whole.then(|| gate::of_night(std::slice::from_ref(suite)));
    write_views(suite, &EarlierFailures::beside(suite), gate.as_ref())
}

fn write_views(suite: &StoredSuite, earlier: &EarlierFailures, gate: Option<&Gate>) -> Result<()> {
    let groups = group(&suite.runs, earlier);
    files::write(&suite.dir.join("junit.xml"), &junit::render(suite)?)?;
    files::write(&suite.dir.join("summary.md"), &summary::markdown(suite, &groups))?;
    page::write_suite(suite, &groups, gate)
}

/// Writes the pages of each run folder, suite folder or folder of many nights again, and returns
/// the page to open for each. No stored result changes.
pub fn rebuild(dirs: &[PathBuf], readers: Readers) -> Result<Vec<PathBuf>> {
    let rebuild = |dir: &PathBuf| {
        let found =
            files::folders_with(dir, &[files::SUITE, files::HUNT, files::RESULT, files::HISTORY])?;
        ensure!(!found.is_empty(), "there are no results in or below {}", dir.display());
        if found != [dir.as_path()] {
            rebuild_site(dir, found, readers)?;
        } else if dir.join(files::SUITE).exists() {
            let suite = StoredSuite::load(dir)?;
            rebuild_runs(&suite, readers)?;
            write_views_alone(&suite)?;
        } else if dir.join(files::HUNT).exists() {
            rebuild_hunt(dir, readers)?;
        } else {
            return rebuild_run(dir, readers).map(|()| dir.join(files::REPORT));
        }
        Ok(dir.join(files::INDEX))
    };
    dirs.iter().map(rebuild).collect()
}

fn rebuild_hunt(dir: &Path, readers: Readers) -> Result<Hunt> {
    let hunt = Hunt::load(dir)?;
    for run in files::folders_with(dir, &[files::RESULT])? {
        rebuild_run(&run, readers)?;
    }
    hunt.write_page().map(|_| hunt)
}

fn rebuild_runs(suite: &StoredSuite, readers: Readers) -> Result<()> {
    suite.runs.iter().try_for_each(|run| match rebuild_run(&run.dir, readers) {
        // The suite's page says why a run has no result.
        Err(_) if run.result.is_err() => Ok(()),
        outcome => outcome,
    })
}

/// A damaged folder is named on the page, and hides none of the others.
fn rebuild_site(dir: &Path, folders: Vec<PathBuf>, readers: Readers) -> Result<()> {
    let (mut site, mut shards) = (Site::default(), Vec::new());
    if !dir.join(files::INDEX).exists() {
        // The other pages link to it only if it is there.
        page::write_site(dir, &site)?;
    }
    for dir in folders {
        let read = if dir.join(files::SUITE).exists() {
            StoredSuite::load(&dir).map(|suite| shards.push(suite))
        } else if dir.join(files::HUNT).exists() {
            rebuild_hunt(&dir, readers).map(|hunt| site.hunts.push(hunt))
        } else {
            rebuild_run(&dir, readers).map(|()| site.lone_runs.push(dir))
        };
        site.problems.extend(read.err().map(|error| format!("{error:#}")));
    }
    site.suites = nights_by_suite(shards);
    for nights in site.suites.values() {
        for night in nights {
            for shard in &night.shards {
                rebuild_runs(shard, readers)?;
                let all = nights.iter().flat_map(|night| &night.shards);
                write_views(shard, &EarlierFailures::among(all, &shard.record), Some(&night.gate))?;
            }
        }
    }
    page::write_site(dir, &site)
}
