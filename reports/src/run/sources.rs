//! What a result and its page are made from: a history, and what lies beside it in a run folder.

use std::path::Path;

use anyhow::Result;
use shakedown_checker::clues::Clues;
use shakedown_checker::{Analysis, History, Timeline};

use super::{RunResult, Severity};
use crate::cause::{Case, Evidence, cases, causes};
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
        let mut result = RunResult::new(analysis, Some(&self.timeline), run);
        result.folder = self.run_dir.map(|it| it.0.into());
        let found = result.findings().into_iter().filter(|it| it.2 < Severity::Doubtful);
        let anomalies = Vec::from_iter(found.map(|it| it.0));
        if !anomalies.is_empty() {
            let clues = self.clues().unwrap_or_else(|error| {
                let warning =
                    format!("the cause is told without settings and log lines: {error:#}");
                result.analysis.warnings.push(shakedown_secrets::hide(&warning));
                Clues::default()
            });
            result.causes = causes(&anomalies, &self.evidence(&result, &clues));
        }
        result
    }

    /// Those of the anomalies that fail the run.
    pub(crate) fn cases(&self, analysis: Analysis, run: Option<RunInfo>) -> Vec<Case> {
        let result = RunResult::new(analysis, Some(&self.timeline), run);
        // If they cannot be read, the run's result has said so.
        let clues = self.clues().unwrap_or_default();
        let evidence = self.evidence(&result, &clues);
        result.violations().flat_map(|it| cases(it.0, &evidence)).collect()
    }

    fn clues(&self) -> Result<Clues> {
        self.run_dir.map_or_else(|| Ok(Clues::default()), |(dir, readers)| (readers.clues)(dir))
    }

    fn evidence<'b>(&'b self, result: &'b RunResult, clues: &'b Clues) -> Evidence<'b> {
        let Self { history, timeline, logs, .. } = self;
        let (analysis, windows) = (&result.analysis, result.fault_windows());
        Evidence { history, timeline, windows, logs, clues, analysis }
    }
}
