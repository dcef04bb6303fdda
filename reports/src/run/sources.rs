//! What a result and its page are made from: a history, and what lies beside it in a run folder.

use std::path::Path;

use shakedown_checker::{Analysis, History, Timeline};

use super::{RunResult, Severity};
use crate::cause::{Evidence, causes};
use crate::logs::Logs;
use crate::record::RunInfo;
use crate::report::Readers;

pub(crate) struct Sources<'a> {
    pub(crate) history: History,
    pub(crate) timeline: Timeline,
    pub(crate) logs: Logs,
    pub(crate) run_dir: Option<(&'a Path, Readers)>,
}

impl<'a> Sources<'a> {
    pub(crate) fn new(history: History, run_dir: Option<(&'a Path, Readers)>) -> Self {
        let timeline = history.timeline();
        Self { logs: Logs::of(run_dir.map(|it| it.0), &timeline), history, timeline, run_dir }
    }

    /// With its causes.
    pub(crate) fn result(&self, analysis: Analysis, run: Option<RunInfo>) -> RunResult {
        let Self { history, timeline, logs, run_dir } = self;
        let mut result = RunResult::new(analysis, Some(timeline), run);
        result.folder = run_dir.map(|it| it.0.into());
        let found = result.findings().into_iter().filter(|it| it.2 < Severity::Doubtful);
        let anomalies = Vec::from_iter(found.map(|it| it.0));
        if !anomalies.is_empty() {
            let clues = run_dir.map(|(dir, readers)| (readers.clues)(dir)).transpose();
            let clues = &clues
                .unwrap_or_else(|error| {
                    let warning =
                        format!("the cause is told without settings and log lines: {error:#}");
                    result.analysis.warnings.push(shakedown_secrets::hide(&warning));
                    None
                })
                .unwrap_or_default();
            let (analysis, windows) = (&result.analysis, result.fault_windows());
            let evidence = Evidence { history, timeline, windows, logs, clues, analysis };
            result.causes = causes(anomalies.into_iter(), &evidence);
        }
        result
    }
}
