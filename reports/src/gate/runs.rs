//! How a test's runs ended, once waivers are applied.

use jiff::civil::Date;
use shakedown_checker::Anomaly;

use super::{Check, Row};
use crate::policy::Waiver;
use crate::record::Status;
use crate::run::RunResult;
use crate::suite::{StoredRun, StoredSuite, tally};
use crate::text;

/// A row that counts the runs, then one for each reason why a run did not pass, and each waiver.
pub(super) fn check(test: &str, runs: &[&StoredRun], waivers: &[Waiver], today: Date) -> Vec<Row> {
    let mut rows: Vec<_> = runs.iter().flat_map(|run| judge(run, waivers, today)).collect();
    let worst = rows.iter().map(|row| row.status).max().unwrap_or(Status::Passed);
    let total = Row::new(worst, test, Check::Runs, tally(runs.iter().copied()));
    rows.insert(0, Row { is_notable: !rows.is_empty(), ..total });
    rows
}

/// A row for each waiver that fits no failure, since it may be mistaken or no longer needed.
pub(super) fn unused_waivers(shards: &[StoredSuite], waivers: &[Waiver]) -> Vec<Row> {
    let is_used = |waiver: &Waiver| {
        shards.iter().flat_map(StoredSuite::counted_runs).any(|run| {
            run.result.iter().any(|result| {
                result.violations().any(|(it, _)| waiver.fits(&run.planned.test, it, result))
            })
        })
    };
    let row = |Waiver { test, anomaly, reason, .. }: &_| {
        Row::note(test, Check::Waiver, format!("{anomaly}, unused: {reason}"))
    };
    waivers.iter().filter(|it| !is_used(it)).map(row).collect()
}

/// No row for a run that simply passed.
fn judge(run: &StoredRun, waivers: &[Waiver], today: Date) -> Vec<Row> {
    let (test, number) = (&run.planned.test, run.planned.number);
    let row = |status, reason: String| {
        Row::new(status, test, Check::Runs, format!("#{number}: {reason}"))
    };
    if run.superseded {
        // One that never started was no attempt.
        let retried = run.status().map(|it| format!("retried after {it}: {}", run.reason()));
        return Vec::from_iter(
            retried.map(|it| Row { is_notable: true, ..row(Status::Passed, it) }),
        );
    }
    let mut rows = Vec::new();
    let mut status =
        run.status().filter(|it| *it != Status::Interrupted).unwrap_or(Status::Unknown);
    let mut reason = run.reason();
    if let Ok(result) = &run.result {
        for (anomaly, finding) in result.violations() {
            let fitting = waivers.iter().filter(|it| it.fits(test, anomaly, result));
            let waiver =
                fitting.map(|it| it.row(test, finding.count, today)).min_by_key(|it| it.status);
            if waiver.as_ref().is_none_or(|it| it.status != Status::Passed) {
                let all = result.circumstances.get(&anomaly).filter(|it| it.len() > 1);
                // A waiver for one fault goes by these.
                let when =
                    all.map(|it| text::some_of(it.iter().map(|it| format!("{} {it}", it.cases))));
                let when = when.map(|it| format!(" The history has {it}.")).unwrap_or_default();
                rows.push(row(Status::Failed, result.describe(anomaly) + &when));
            }
            rows.extend(waiver);
        }
        // The anomalies have their rows. The rest of the run must still earn its pass.
        if result.status == Status::Failed
            && let violations @ 1.. = result.violations().count()
        {
            status = result.status_without_violations();
            reason = result.reasons().into_iter().nth(violations).unwrap_or_default();
        }
    }
    rows.extend((status != Status::Passed).then(|| row(status, reason)));
    rows
}

impl Waiver {
    fn fits(&self, test: &str, anomaly: Anomaly, result: &RunResult) -> bool {
        let agrees = |wanted: &Option<String>, actual: Option<&String>| {
            wanted.is_none() || wanted.as_ref() == actual
        };
        let info = result.run.as_ref();
        (self.test == test || test.split_once('@').is_some_and(|(name, _)| name == self.test))
            && self.anomaly == anomaly.to_string()
            && agrees(&self.client, info.map(|info| &info.client))
            && agrees(&self.version, info.map(|info| &info.version))
            && self.fault.as_ref().is_none_or(|fault| always_under(fault, anomaly, result))
    }

    /// What it does for a run that it fits, with this many cases.
    fn row(&self, test: &str, cases: u64, today: Date) -> Row {
        let Self { anomaly, expires, reason, .. } = self;
        let limits = [("client", &self.client), ("version", &self.version), ("fault", &self.fault)];
        let limits =
            limits.iter().filter_map(|(name, it)| Some(format!("{name} {}", it.as_ref()?)));
        let limits = text::list(limits);
        let with = if limits.is_empty() { "" } else { " with " };
        let (status, state) = match self.max_cases {
            _ if *expires < today => (Status::Failed, format!("expired on {expires}")),
            Some(max) if cases > max.get() => {
                (Status::Failed, format!("over its max_cases of {max}"))
            }
            _ => (Status::Passed, format!("waived until {expires}")),
        };
        let cases = text::counted(cases, "case");
        let detail = format!("{cases} of {anomaly}{with}{limits}, {state}: {reason}");
        Row { status, ..Row::note(test, Check::Waiver, detail) }
    }
}

/// Whether every case of an anomaly arose under a fault of this kind or label.
fn always_under(fault: &str, anomaly: Anomaly, result: &RunResult) -> bool {
    let windows = || result.fault_windows().iter();
    let is_that_fault = |label: &String| {
        label == fault || windows().any(|it| it.label == *label && it.kind == fault)
    };
    let circumstances = result.circumstances.get(&anomaly).into_iter().flatten();
    let covered: u64 =
        circumstances.filter(|it| it.faults.iter().any(is_that_fault)).map(|it| it.cases).sum();
    result.analysis.anomalies.get(&anomaly).is_some_and(|finding| covered >= finding.count)
}
