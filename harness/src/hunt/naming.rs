//! Which findings a run shows. Runs with one cause get one name.

use std::collections::BTreeSet;

use itertools::Itertools;
use sha2::{Digest, Sha256};
use shakedown_checker::Anomaly::{self, *};
use shakedown_reports::hunt::HuntFinding;
use shakedown_reports::{Cause, FORMAT, RunResult};

use super::states::plain_words;
use crate::bugs;

/// What readers meet when any bug changes a log under them.
const SIDE_EFFECTS: [Anomaly; 8] = [
    InconsistentOffsets,
    PollSkip,
    IntPollSkip,
    NonmonotonicPoll,
    IntNonmonotonicPoll,
    PrecommittedRead,
    G1c,
    RealtimeOrder,
];

/// Each with the cause of the first anomaly that it gave.
pub(super) fn of(result: &RunResult) -> impl Iterator<Item = (HuntFinding, &Cause)> {
    result.causes.iter().flat_map(|cause| of_cause(cause, result)).unique_by(|it| it.0.name.clone())
}

/// Faults that overlap may set off several bugs, so each anomaly needs evidence of its own to be
/// put down to a known one. The rest are one finding.
fn of_cause<'a>(cause: &'a Cause, result: &RunResult) -> Vec<(HuntFinding, &'a Cause)> {
    let is_violation = |it: &&Cause| result.violations().any(|found| found.0 == it.anomalies[0]);
    let (effects, own): (Vec<_>, Vec<_>) = cause
        .parts()
        .iter()
        .filter(is_violation)
        .partition(|it| SIDE_EFFECTS.contains(&it.anomalies[0]));
    let telling = if own.is_empty() { effects } else { own };
    let named = telling.into_iter().map(|it| (it, bugs::behind(it, result))).unique_by(|it| it.1);
    named.map(|(it, known)| (finding(it, known, result), it)).collect()
}

fn finding(cause: &Cause, known: Option<&str>, result: &RunResult) -> HuntFinding {
    let (anomaly, summary) = (cause.anomalies[0], cause.summary.clone());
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
