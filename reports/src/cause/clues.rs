//! The log lines that are about a case, and the settings that allowed it.

use std::collections::BTreeSet;

use itertools::Itertools;
use shakedown_checker::Anomaly;
use shakedown_checker::clues::{Clues, LineClue, SettingClue, Topic, has_parts};

use super::Evidence;
use super::trail::Trail;
use crate::logs::{LogLine, RawLine, is_warning};
use crate::measure::FaultWindow;

const MOST_WARNINGS: usize = 12;
/// How long after a case went wrong a node may still log its part in it.
const AFTERMATH_SECONDS: f64 = 15.0;
/// The engine stamps a line, some time after it was logged.
const STAMP_DELAY_SECONDS: f64 = 1.0;

/// A line that tells of a step towards the anomaly.
pub(super) struct Deciding<'a> {
    pub(super) clue: &'a LineClue,
    pub(super) line: LogLine,
}

pub(super) struct Lines<'a> {
    /// The first of each kind from each node, in order of time.
    pub(super) deciding: Vec<Deciding<'a>>,
    pub(super) warnings: Vec<LogLine>,
}

pub(super) fn lines<'a>(
    trail: &Trail,
    faults: &[&FaultWindow],
    evidence: &Evidence<'a>,
) -> Lines<'a> {
    let Evidence { clues, logs, timeline, .. } = evidence;
    let key = trail.record.as_ref().and_then(|it| clues.keys.get(&it.key.to_string()));
    let client = trail
        .first_copy()
        .or(trail.send.as_ref().map(|it| it.by))
        .or(trail.last_success)
        .and_then(|it| it.node.as_deref());
    let id = client.and_then(|it| clues.transactional_ids.get(it));
    // A case with no record may be about any key and any transaction.
    let is_about = |line: &str, topic| match (topic, &trail.record) {
        (_, None) => true,
        // A copier's transaction has other partitions than its input's.
        (Topic::Key, _) if trail.first_copy().is_none() => key.is_some_and(|it| names(line, it)),
        _ => id.is_some_and(|it| names(line, it)),
    };
    let reaches = |line: &str, before: &String| {
        let first = number_after(line, before).map(|it| it + clues.first_offset);
        first.is_some() && first <= trail.offset()
    };
    let start = faults.iter().map(|it| it.start_seconds).fold(trail.span.start, f64::min);
    let end = faults.iter().map(|it| it.end()).fold(trail.span.end, f64::max) + AFTERMATH_SECONDS;
    // Of two records at one offset, the later was sent to a log that was short already.
    let is_contested = trail.rival.as_ref().is_some_and(|it| it.access.offset == trail.offset());
    let send = trail.send.as_ref().filter(|_| !is_contested);
    let sent = send.map_or(start, |it| crate::measure::seconds(it.by.invoked_ns));
    let read = trail.reads.first().filter(|_| trail.anomaly == Anomaly::AbortedRead);
    let read = read.map_or(f64::INFINITY, |it| it.ended() + STAMP_DELAY_SECONDS);
    let is_server =
        |node: &str| timeline.header.iter().any(|it| it.nodes.iter().any(|it| it == node));

    let kinds = clues.lines.iter().filter(|it| it.explains.contains(&trail.anomaly));
    let kinds = Vec::from_iter(kinds.filter(|it| it.bears_on(&trail.example.sentence)));
    let (mut deciding, mut warnings, mut seen) =
        (Vec::<Deciding>::new(), Vec::new(), BTreeSet::new());
    logs.for_each(start, |line: RawLine| {
        let RawLine { node, seconds, text } = line;
        if seconds < start {
            return;
        }
        let has_logged =
            |name: &String| deciding.iter().any(|it| it.clue.name == *name && it.line.node == node);
        let fits = |clue: &&&LineClue| {
            // A line that names the record's own offset counts at any time after its send.
            (if clue.from.is_some() { seconds >= sent } else { seconds <= end.max(trail.seconds) })
                && (!clue.precedes || seconds <= read)
                && has_parts(text, &clue.pattern)
                && clue.about.is_none_or(|topic| is_about(text, topic))
                && clue.after.as_ref().is_none_or(has_logged)
                && clue.from.as_ref().is_none_or(|before| reaches(text, before))
        };
        if let Some(clue) = kinds.iter().find(fits) {
            if !has_logged(&clue.name) {
                deciding.push(Deciding { clue, line: line.keep() });
            }
        } else if seconds <= end && is_warning(text) && (is_server(node) || client == Some(node)) {
            // A server in trouble repeats itself, so of lines that differ only in numbers, one is kept.
            if seen.insert(text.replace(char::is_numeric, "")) {
                let is_named = [key, id].into_iter().flatten().any(|it| names(text, it));
                warnings.push((!is_named, line.keep()));
            }
        }
    });
    deciding.sort_by(|a, b| a.line.seconds.total_cmp(&b.line.seconds));
    warnings.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.seconds.total_cmp(&b.1.seconds)));
    let warnings = warnings.into_iter().take(MOST_WARNINGS).map(|it| it.1);
    Lines {
        deciding,
        warnings: warnings.sorted_by(|a, b| a.seconds.total_cmp(&b.seconds)).collect(),
    }
}

/// Of the settings that are in force, those that allow the anomaly under these faults.
pub(super) fn settings<'a>(
    anomaly: Anomaly,
    faults: &[&FaultWindow],
    deciding: &[Deciding],
    clues: &'a Clues,
) -> Vec<&'a SettingClue> {
    let applies = |clue: &&SettingClue| {
        let is_its_fault = |it: &&FaultWindow| {
            let is_proved = |part: &String| it.detail.iter().any(|it| has_parts(it, part));
            (clue.faults.is_empty() || clue.faults.contains(&it.kind))
                && (clue.proof.is_empty() || clue.proof.iter().any(is_proved))
        };
        clue.explains.contains(&anomaly)
            && (clue.needs_no_fault || faults.iter().any(is_its_fault))
            && clue.line.as_ref().is_none_or(|name| deciding.iter().any(|it| it.clue.name == *name))
    };
    clues.settings.iter().filter(applies).collect()
}

/// `log-1` is not in `log-10`, nor in `catalog-1`.
fn names(line: &str, name: &str) -> bool {
    let is_part = |it: char| it.is_alphanumeric() || "-_".contains(it);
    line.match_indices(name).any(|(at, _)| {
        !line[..at].ends_with(is_part) && !line[at + name.len()..].starts_with(is_part)
    })
}

fn number_after(line: &str, before: &str) -> Option<i64> {
    let number =
        line.split_once(before)?.1.split(|it: char| !it.is_ascii_digit() && it != ',').next()?;
    number.replace(',', "").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_may_have_commas() {
        let numbers =
            ["kept 1,500 of", "kept 7, and", "kept none"].map(|it| number_after(it, "kept "));
        assert_eq!(numbers, [Some(1500), Some(7), None]);
    }

    #[test]
    fn a_name_is_found_only_whole() {
        assert!(names("[partition=log-1, dir", "log-1") && names("log-10 log-1", "log-1"));
        assert!(!names("log-10 and catalog-1", "log-1"));
    }
}
