//! One run: its result, its figures for comparison, and its summary.

mod metric;
mod result;
mod sources;
mod summary;

use std::path::Path;

use anyhow::{Context, Result};
use shakedown_checker::{Analysis, Blame, Doubt, History, Options};

use crate::files;
use crate::record::RunInfo;
pub(crate) use metric::{Metric, median};
pub use result::RunResult;
pub(crate) use result::Severity;
pub(crate) use sources::Sources;

/// What the history of a run that left no result shows. It can fail, but never pass.
pub(crate) fn salvage(run_dir: &Path, info: RunInfo) -> Result<RunResult> {
    let (mut analysis, history) = analyse(&run_dir.join(files::HISTORY), &Options::default())?;
    let reason = format!("it was cut short, and left no {}", files::RESULT);
    analysis.reasons.insert(0, reason.clone());
    analysis.doubts.insert(0, Doubt { blame: Blame::Environment, reason });
    let result = RunResult::new(analysis, Some(&history.timeline()), Some(info));
    // Figures of part of a run say nothing about a budget or a trend.
    Ok(RunResult { measures: None, ..result })
}

/// `None` if the run never got as far as a result.
pub(crate) fn stored_result(run_dir: &Path) -> Result<Option<RunResult>> {
    run_dir.join(files::RESULT).exists().then(|| RunResult::load(run_dir)).transpose()
}

pub(crate) fn analyse(file: &Path, options: &Options) -> Result<(Analysis, History)> {
    History::read(file)
        .and_then(|history| Ok((shakedown_checker::check(&history, options)?, history)))
        .with_context(|| format!("cannot check {}", file.display()))
}
