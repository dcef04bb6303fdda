//! Failures, grouped by anomaly and the fault that caused it, and told apart as new or recurring.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;

use super::{StoredRun, StoredSuite, are_of_one_night};
use crate::record::{Status, SuiteRecord};
use crate::{files, text};

/// The runs that failed in one way.
pub(crate) struct FailureGroup<'a> {
    /// Such as `lost-write from kill leader`.
    pub(crate) title: String,
    pub(crate) runs: Vec<&'a StoredRun>,
    /// A sentence about one case.
    pub(crate) example: Option<&'a str>,
    /// When it was first seen, if every one of these tests has failed so before.
    pub(crate) since: Option<Timestamp>,
    /// Some earlier results cannot be read.
    has_gaps: bool,
}

impl FailureGroup<'_> {
    pub(crate) fn novelty(&self) -> String {
        let new =
            if self.has_gaps { "new, but some earlier results cannot be read" } else { "new" };
        self.since.map_or(new.into(), |since| format!("recurring since {}", since.strftime("%F")))
    }

    pub(crate) fn run_names(&self) -> String {
        text::some_of(self.runs.iter().map(|run| run.name()))
    }
}

/// When each test first failed in each way.
#[derive(Default)]
pub(crate) struct EarlierFailures {
    first: BTreeMap<(String, String), Timestamp>,
    has_gaps: bool,
}

impl EarlierFailures {
    /// From the earlier runs of the same suite in the folders beside this one.
    pub(crate) fn beside(suite: &StoredSuite) -> Self {
        let parent = suite.dir.parent().filter(|parent| !parent.as_os_str().is_empty());
        let mut earlier = Self::default();
        for dir in files::subfolders(parent.unwrap_or(Path::new("."))).unwrap_or_default() {
            let Ok(mut record) = SuiteRecord::load(&dir) else {
                earlier.has_gaps |= dir.join(files::SUITE).exists();
                continue;
            };
            record.runs.retain(|run| run.status == Some(Status::Failed));
            earlier.learn(&StoredSuite::with_record(&dir, record), &suite.record);
        }
        earlier
    }

    /// From the earlier runs of the same suite among `suites`.
    pub(crate) fn among<'a>(
        suites: impl IntoIterator<Item = &'a StoredSuite>,
        current: &SuiteRecord,
    ) -> Self {
        let mut earlier = Self::default();
        suites.into_iter().for_each(|other| earlier.learn(other, current));
        earlier
    }

    /// Notes the failures of `other`, if it ran on an earlier night than `current`.
    fn learn(&mut self, other: &StoredSuite, current: &SuiteRecord) {
        let SuiteRecord { name, started, .. } = &other.record;
        if *name != current.name
            || *started >= current.started
            || are_of_one_night(&other.record, current)
        {
            return;
        }
        for run in &other.runs {
            self.has_gaps |= run.has_failed() && run.result.is_err();
            for Failure { what, .. } in failures(run) {
                let first = self.first.entry((run.planned.test.clone(), what)).or_insert(*started);
                *first = (*first).min(*started);
            }
        }
    }
}

/// New groups come first, and then the largest.
pub(crate) fn group<'a>(
    runs: impl IntoIterator<Item = &'a StoredRun>,
    earlier: &EarlierFailures,
) -> Vec<FailureGroup<'a>> {
    let (mut groups, has_gaps) = (Vec::<FailureGroup>::new(), earlier.has_gaps);
    for run in runs {
        for Failure { what, title, example } in failures(run) {
            let since = earlier.first.get(&(run.planned.test.clone(), what)).copied();
            match groups.iter_mut().find(|group| group.title == title) {
                Some(group) => {
                    group.runs.push(run);
                    group.since = group.since.min(since);
                }
                None => {
                    groups.push(FailureGroup { title, runs: vec![run], example, since, has_gaps })
                }
            }
        }
    }
    groups.sort_by_key(|group| (group.since.is_some(), std::cmp::Reverse(group.runs.len())));
    groups
}

/// One way in which a run failed.
struct Failure<'a> {
    what: String,
    title: String,
    example: Option<&'a str>,
}

fn failures(run: &StoredRun) -> Vec<Failure<'_>> {
    let Ok(result) = &run.result else { return Vec::new() };
    let violations = result.violations().map(|(anomaly, finding)| Failure {
        what: anomaly.to_string(),
        title: result.with_origin(anomaly),
        example: finding.examples.first().map(|example| example.sentence.as_str()),
    });
    let missing = result.missing_anomalies().filter(|_| result.status == Status::Failed);
    let missing = missing.map(|name| format!("{name} expected, but not found"));
    violations
        .chain(missing.map(|what| Failure { title: what.clone(), what, example: None }))
        .collect()
}
