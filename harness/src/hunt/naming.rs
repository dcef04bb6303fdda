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

/// One for each cause, so that no bug hides behind another.
pub(super) fn of(result: &RunResult) -> impl Iterator<Item = (HuntFinding, &Cause)> {
    let findings = result.causes.iter().filter_map(|cause| Some((of_cause(cause, result)?, cause)));
    findings.unique_by(|it| it.0.name.clone())
}

fn of_cause(cause: &Cause, result: &RunResult) -> Option<HuntFinding> {
    let violations = Vec::from_iter(
        cause.anomalies.iter().filter(|it| result.violations().any(|found| found.0 == **it)),
    );
    let anomaly = **violations.first()?;
    let own = violations.into_iter().copied().filter(|it| !SIDE_EFFECTS.contains(it));
    let known = bugs::behind(cause, &Vec::from_iter(own), result);
    let name = known.map_or_else(
        || format!("{anomaly}-{:.6}", fingerprint(anomaly, cause, result)),
        String::from,
    );
    let summary = cause.summary.clone();
    Some(HuntFinding {
        format: FORMAT,
        name,
        is_known: known.is_some(),
        anomaly,
        summary,
        bites: None,
    })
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
