//! Compares each test's figures with those of its earlier runs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use strum::IntoEnumIterator;

use super::limits::{self, Change, Comparison};
use super::{Check, Row};
use crate::measure::Work;
use crate::record::{Sharing, Status};
use crate::run::{Metric, RunResult, median};
use crate::suite::TestRuns;
use crate::{files, text};

/// How many of a test's latest passing runs are compared with.
const LATEST_RUNS: usize = 20;
const ENOUGH_WRITES_FOR_A_MEDIAN: u64 = 5;

/// The results below `dir`, less those of the `judged` run folders, which may lie there too.
pub(super) fn load(
    dir: &Path,
    judged: &BTreeSet<PathBuf>,
    rows: &mut Vec<Row>,
) -> Result<Vec<RunResult>> {
    let mut results = Vec::new();
    for run_dir in files::folders_with(dir, &[files::RESULT])? {
        match RunResult::load(&run_dir) {
            Ok(_) if judged.contains(&files::real_path(&run_dir)) => {}
            Ok(result) => results.push(result),
            Err(error) => {
                let detail = format!("left out of the baseline: {error:#}");
                rows.push(Row::note(&dir.to_string_lossy(), Check::Baseline, detail));
            }
        }
    }
    Ok(results)
}

/// The latest passing runs of each test of one suite, for each way in which it shared an engine.
pub(super) struct Baseline<'a>(HashMap<(&'a str, Sharing), Vec<&'a RunResult>>);

impl<'a> Baseline<'a> {
    pub(super) fn new(suite: &str, results: impl IntoIterator<Item = &'a RunResult>) -> Self {
        let passed = results.into_iter().filter(|it| it.status == Status::Passed);
        let runs = passed.filter_map(|result| Some((result.run.as_ref()?, result)));
        let runs = runs.filter(|(run, _)| run.suite == suite);
        let latest_first = runs.sorted_by_key(|(run, _)| std::cmp::Reverse(run.started));
        let mut tests = latest_first
            .map(|(run, result)| ((&*run.test, run.sharing.clone().unwrap_or_default()), result))
            .into_group_map();
        tests.values_mut().for_each(|results| results.truncate(LATEST_RUNS));
        Self(tests)
    }

    pub(super) fn has(&self, test: &str) -> bool {
        self.0.keys().any(|it| it.0 == test)
    }

    /// For each kind of work, a row for each outcome among its figures. Every figure is in one.
    pub(super) fn check(&self, test: &TestRuns) -> Vec<Row> {
        let (now, test) = (test.results().collect_vec(), test.name);
        let sharings = now
            .iter()
            .filter_map(|it| Some(it.run.as_ref()?.sharing.clone().unwrap_or_default()))
            .unique()
            .collect_vec();
        let theirs = self.0.keys().filter(|it| it.0 == test).map(|it| it.1.clone()).collect_vec();
        let (sharing, earlier) = match &sharings[..] {
            [sharing] if theirs.contains(sharing) => (sharing, &self.0[&(test, sharing.clone())]),
            [_, ..] if !theirs.is_empty() => {
                let [now, earlier] = [&sharings, &theirs]
                    .map(|it| it.iter().map(ToString::to_string).sorted().join(" and "));
                let detail =
                    format!("cannot be compared: it ran with {now}, and earlier with {earlier}");
                return vec![Row::new(Status::Unknown, test, Check::Baseline, detail)];
            }
            _ => {
                return vec![Row::note(
                    test,
                    Check::Baseline,
                    "not compared: no earlier passing run",
                )];
            }
        };
        let faulty = has_faults(earlier);
        let tests =
            self.0.iter().filter(|(key, it)| key.1 == *sharing && has_faults(it) == faulty).count();
        let mut figures = BTreeMap::<_, Vec<_>>::new();
        for metric in Metric::iter() {
            let kinds = kinds_of_work(metric, earlier, &now);
            for &work in &kinds {
                let [old, new] = [earlier, &now].map(|results| values(metric, work, results));
                let (change, figure) =
                    match limits::compare(metric, &old, &new, faulty, tests * kinds.len()) {
                        Some(it) => (it.change, describe(metric, "", &it)),
                        None if old.is_empty() && new.is_empty() => continue,
                        None => (Change::OneSided, metric.to_string()),
                    };
                figures.entry((change, work)).or_default().push(figure);
            }
        }
        if let Some(before) = median(values(Metric::P50, None, earlier)) {
            let (limit, change) = (limits::coarse_limit(Metric::P50, before), Change::Worse);
            for (label, now) in p50_during_new_faults(&now, earlier).filter(|it| it.1 > limit) {
                let comparison = Comparison { before, now, limit, change };
                let figure = describe(Metric::P50, &format!(" during {label}"), &comparison);
                figures.entry((change, None)).or_default().push(figure);
            }
        }
        let earlier_runs = text::counted(earlier.len() as u64, "earlier run");
        let row = |((change, work), figures): ((_, Option<Work>), Vec<_>)| {
            let (status, finding) = match change {
                Change::Worse => (Status::Failed, "worse than"),
                Change::MaybeWorse => {
                    (Status::Unknown, "repeat to rule out chance; far worse than")
                }
                Change::InLine => (Status::Passed, "in line with"),
                Change::TooFewRuns => {
                    (Status::Passed, "not compared closely, as that takes more than")
                }
                Change::TooNoisy => (Status::Passed, "not compared closely, being too noisy, with"),
                Change::OneSided => (Status::Passed, "not compared, as one side lacks it, with"),
            };
            let work = work.map_or(String::new(), |work| format!("{work}: "));
            let detail = format!("{work}{finding} {earlier_runs}: {}", figures.join("; "));
            let is_notable = change != Change::InLine;
            Row { is_notable, ..Row::new(status, test, Check::Baseline, detail) }
        };
        figures.into_iter().map(row).collect()
    }
}

fn values(metric: Metric, work: Option<Work>, results: &[&RunResult]) -> Vec<f64> {
    results.iter().filter_map(|result| metric.of_work(result, work)).collect()
}

/// Those that have this figure; or the whole run, as `None`, if a result has it for no kind.
fn kinds_of_work(metric: Metric, earlier: &[&RunResult], now: &[&RunResult]) -> Vec<Option<Work>> {
    let results = || earlier.iter().chain(now).copied();
    if results().any(|result| metric.by_work(result).next().is_none()) {
        return vec![None];
    }
    let kinds = results().flat_map(|result| metric.by_work(result));
    kinds.map(|(work, _)| Some(work)).sorted().dedup().collect()
}

fn describe(metric: Metric, when: &str, it: &Comparison) -> String {
    let [now, before, limit] = [it.now, it.before, it.limit].map(|it| metric.show(it));
    format!("{metric} {now}{when} (was {before}, limit {limit})")
}

fn has_faults(results: &[&RunResult]) -> bool {
    results.iter().any(|result| !result.fault_windows().is_empty())
}

/// The p50 during each fault that the earlier runs did not have. A slow operation holds back its
/// client, so a slow stretch has too few operations to move the whole run's percentiles.
fn p50_during_new_faults<'a>(
    now: &[&'a RunResult],
    earlier: &[&RunResult],
) -> impl Iterator<Item = (&'a String, f64)> {
    let is_known =
        |label| earlier.iter().flat_map(|it| &it.faults).any(|it| it.labels.contains_key(label));
    let mut p50s = BTreeMap::<_, Vec<_>>::new();
    for (label, coverage) in now.iter().flat_map(|it| &it.faults).flat_map(|it| &it.labels) {
        if let Some(latency) = coverage.latency.filter(|it| it.count >= ENOUGH_WRITES_FOR_A_MEDIAN)
            && !is_known(label)
        {
            p50s.entry(label).or_default().push(latency.p50_seconds);
        }
    }
    p50s.into_iter().filter_map(|(label, p50s)| Some((label, median(p50s)?)))
}
