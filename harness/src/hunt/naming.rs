//! Which findings a run shows. Runs with one cause get one name.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use sha2::{Digest, Sha256};
use shakedown_checker::Anomaly::{self, *};
use shakedown_reports::hunt::HuntFinding;
use shakedown_reports::{Case, Cause, FORMAT, MOST_CASES, RunResult, Status, trace_cases};

use super::states::plain_words;
use crate::bugs;
use crate::suite::READERS;

/// What readers meet when any bug changes the outcome of a transaction under them.
const SIDE_EFFECTS: [Anomaly; 7] = [
    PollSkip,
    IntPollSkip,
    NonmonotonicPoll,
    IntNonmonotonicPoll,
    PrecommittedRead,
    G1c,
    RealtimeOrder,
];

/// The findings of a finished run, each with the cause of its first case.
pub(super) fn of(result: &RunResult, folder: &Path) -> Result<Vec<(HuntFinding, Cause)>> {
    let has_cases = result.violations().next().is_some();
    let cases = if has_cases { trace_cases(folder, READERS)? } else { Vec::new() };
    Ok(of_cases(&cases, result))
}

/// One run may set off several bugs, so each case needs evidence of its own to be put down to a known
/// one. Of the rest, each anomaly's first stands for all, and those of one origin are one finding.
pub(super) fn of_cases(cases: &[Case], result: &RunResult) -> Vec<(HuntFinding, Cause)> {
    let own = cases.iter().filter(|it| !cases.iter().any(|other| is_side_effect(it, other)));
    let named = own.map(|it| (it, bugs::behind(it, result)));
    let mut firsts = Vec::<(&Case, Option<&str>)>::new();
    for (case, known) in named.unique_by(|(it, known)| (it.anomaly, *known)) {
        let is_same = |it: &(&Case, Option<&str>)| {
            it.1 == known && (known.is_some() || it.0.cause.has_origin_of(&case.cause))
        };
        if !firsts.iter().any(is_same) {
            firsts.push((case, known));
        }
    }
    firsts.into_iter().map(|(it, known)| (finding(it, known, result), it.cause.clone())).collect()
}

/// What a run would be without its findings, so that allowing a known bug allows nothing else.
pub(super) fn status_besides(result: &RunResult) -> Status {
    let is_traced = result.violations().all(|it| it.1.count <= MOST_CASES.get() as u64);
    result.status_without_violations().max(if is_traced { Status::Passed } else { Status::Unknown })
}

fn is_side_effect(case: &Case, of: &Case) -> bool {
    (case.key.is_none() || case.key == of.key)
        && case.cause.has_origin_of(&of.cause)
        && SIDE_EFFECTS.contains(&case.anomaly)
        && !SIDE_EFFECTS.contains(&of.anomaly)
}

fn finding(case: &Case, known: Option<&str>, result: &RunResult) -> HuntFinding {
    let (anomaly, cause, summary) = (case.anomaly, &case.cause, case.cause.summary.clone());
    let name = known.map_or_else(
        || format!("{anomaly}-{:.6}", fingerprint(anomaly, cause, result)),
        String::from,
    );
    HuntFinding { format: FORMAT, name, is_known: known.is_some(), anomaly, summary, bites: None }
}

/// The kinds of deciding log line. A stall or a crash with none goes by its own words.
fn fingerprint(anomaly: Anomaly, cause: &Cause, result: &RunResult) -> String {
    let words = |text: Option<&String>| text.into_iter().flat_map(|it| plain_words(it)).join(" ");
    let text = match anomaly {
        _ if !cause.clues.is_empty() => BTreeSet::from_iter(&cause.clues).into_iter().join(" "),
        Stalled => {
            words(result.analysis.anomalies[&anomaly].examples.first().map(|it| &it.sentence))
        }
        NodeCrash => words(cause.warnings.last().map(|it| &it.text)),
        _ => String::new(),
    };
    format!("{:x}", Sha256::digest(text))
}
