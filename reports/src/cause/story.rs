//! Puts what is known of a case into words, and in order.

use itertools::Itertools;
use shakedown_checker::event::{Outcome, Replication};
use shakedown_checker::{Anomaly, Datum, Operation, Record};

use shakedown_secrets::hide;

use super::clues::Deciding;
use super::trail::{Touch, Trail, ended};
use super::{Evidence, Moment};
use crate::measure::{FaultWindow, seconds};
use crate::text;

/// Of each kind of moment.
const MOST: usize = 6;

fn moment(seconds: f64, text: String) -> Moment {
    Moment { seconds, text, line: None, logged: None }
}

fn at_end(operation: &Operation, text: String) -> Moment {
    Moment { line: Some(operation.line), ..moment(ended(operation), text) }
}

fn who(operation: &Operation) -> String {
    match &operation.node {
        _ if operation.is_final => "the final read".into(),
        Some(node) => node.to_string(),
        None => format!("process {}", operation.process),
    }
}

fn name(Record { key, value }: &Record) -> String {
    let name = if *key == Datum::Nil {
        format!("value {value}")
    } else {
        format!("value {value} of key {key}")
    };
    text::shortened(&name, 140)
}

fn place(touch: &Touch) -> String {
    touch.access.offset.map(|it| format!(" at offset {it}")).unwrap_or_default()
}

/// How an operation ended, as the rest of a sentence about it.
fn ending(operation: &Operation, evidence: &Evidence) -> String {
    let error = evidence
        .history
        .error_of(operation.id)
        .map(|it| format!(" ({})", text::shortened(&hide(&it), 200)))
        .unwrap_or_default();
    match operation.outcome {
        Outcome::Ok => "succeeded".into(),
        Outcome::Fail if operation.abort => "was aborted on purpose".into(),
        Outcome::Fail => format!("failed{error}"),
        Outcome::Info => format!("was left in doubt{error}"),
    }
}

pub(super) fn moments(
    trail: &Trail,
    faults: &[&FaultWindow],
    deciding: &[Deciding],
    evidence: &Evidence,
) -> Vec<Moment> {
    let mut all = of_record(trail, evidence);
    let until = faults.iter().map(|it| it.end()).fold(trail.span.end, f64::max);
    all.extend(of_key(trail, until, evidence).into_iter().take(MOST));
    all.extend(faults.iter().flat_map(|it| of_fault(it)));
    all.extend(deciding.iter().take(2 * MOST).map(|Deciding { clue, line }| Moment {
        logged: Some(line.text.clone()),
        ..moment(line.seconds, format!("{} {}", line.node, clue.says))
    }));
    if let Some(last) = trail.last_success {
        all.push(at_end(last, format!("{} succeeded for the last time", who(last))));
    }
    if trail.example.record.is_none() {
        all.push(moment(trail.seconds, format!("{}: {}", trail.anomaly, trail.example.sentence)));
    }
    all.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    all
}

fn of_record(trail: &Trail, evidence: &Evidence) -> Vec<Moment> {
    let mut all = Vec::new();
    if let Some(it) = trail.mishap {
        all.push(at_end(it, format!("{}'s previous operation {}", who(it), ending(it, evidence))));
    }
    if let Some(send @ Touch { by, access }) = &trail.send {
        let holders = trail.holders(evidence.timeline).map(|it| format!(". {}", state(it)));
        let known_as = evidence.clues.keys.get(&access.record.key.to_string());
        let known_as = known_as.map(|it| format!(" ({it})")).unwrap_or_default();
        let sent = format!(
            "{} sent {}{known_as}{}",
            who(by),
            name(&access.record),
            holders.unwrap_or_default()
        );
        all.push(moment(seconds(by.invoked_ns), sent));
        let stored =
            access.offset.map(|_| format!("; the value had been acknowledged{}", place(send)));
        all.push(at_end(
            by,
            format!("the operation {}{}", ending(by, evidence), stored.unwrap_or_default()),
        ));
    }
    // Each reader's first sight of it at each offset, and each time that a copier took it up.
    let reads = trail.reads.iter().unique_by(|it| (who(it.by), it.access.offset));
    for read in
        reads.filter(|it| trail.outputs.iter().all(|output| output.by.id != it.by.id)).take(MOST)
    {
        all.push(at_end(
            read.by,
            format!(
                "{} {} it{}",
                who(read.by),
                if read.by.is_final { "has" } else { "read" },
                place(read)
            ),
        ));
    }
    all.extend(trail.outputs.iter().take(MOST).map(|it| {
        let (output, ending) = (name(&it.access.record), ending(it.by, evidence));
        at_end(
            it.by,
            format!(
                "{} read it and wrote {output} for it, in an operation that {ending}",
                who(it.by)
            ),
        )
    }));
    if let Some(rival) = trail.rival.as_ref().filter(|_| trail.is_missing()) {
        let verb = if rival.access.is_read { "read" } else { "had an acknowledgement for" };
        let (other, place) = (name(&rival.access.record), place(rival));
        all.push(at_end(rival.by, format!("{} {verb} {other}{place}", who(rival.by))));
    }
    let last_read = evidence.timeline.operations.iter().rfind(|it| it.is_final);
    if let Some(last) =
        last_read.filter(|_| trail.is_missing() && !trail.reads.iter().any(|it| it.by.is_final))
    {
        all.push(at_end(last, "the final read ended without it".into()));
    }
    all
}

fn state(Replication { leader, in_sync, .. }: &Replication) -> String {
    let leader =
        leader.as_ref().map_or("It had no leader".into(), |it| format!("Its leader was {it}"));
    format!(
        "{leader}, with {} in sync",
        if in_sync.is_empty() { "none".into() } else { text::list(in_sync) }
    )
}

/// The changes of its key's leader and in-sync set.
fn of_key(trail: &Trail, until: f64, evidence: &Evidence) -> Vec<Moment> {
    let states = trail.states(evidence.timeline).into_iter().skip(1);
    let changes = states.filter(|it| (trail.span.start..=until).contains(&it.0));
    changes
        .map(|(time, it)| {
            moment(time, format!("key {} was seen to have changed. {}", it.key, state(it)))
        })
        .collect()
}

fn of_fault(fault: &FaultWindow) -> impl Iterator<Item = Moment> {
    let FaultWindow { label, nodes, detail, .. } = fault;
    let start =
        moment(fault.start_seconds, format!("the fault `{label}` began on {}", nodes.join(", ")));
    let effect = fault.effect_seconds.zip(detail.as_ref());
    let effect = effect.map(|(time, proof)| {
        moment(time, format!("`{label}` had taken effect: {}", text::shortened(proof, 300)))
    });
    let healed = fault
        .healed_seconds
        .map(|it| moment(it, format!("`{label}` had been healed, and its nodes were back")));
    [start].into_iter().chain(effect).chain(healed)
}

/// The record, the deciding steps, and the result.
pub(super) fn summary(trail: &Trail, deciding: &[Deciding], evidence: &Evidence) -> String {
    let beginning = trail.send.as_ref().map(|send @ Touch { by, access }| {
        let leader = trail.holders(evidence.timeline).and_then(|it| it.leader.as_ref());
        let leader = leader.map(|it| format!(" to {it}")).unwrap_or_default();
        let ending = match by.outcome {
            Outcome::Ok => format!("and it was acknowledged{}", place(send)),
            _ => format!("in an operation that {}", ending(by, evidence)),
        };
        format!("{} sent {}{leader}, {ending}", who(by), name(&access.record))
    });
    let mishap = trail.mishap.filter(|_| deciding.is_empty());
    let mishap = mishap.map(|it| format!("an operation of {} {}", who(it), ending(it, evidence)));
    let stuck = trail
        .last_success
        .map(|it| format!("{} last succeeded at {}", who(it), text::moment(ended(it))));
    let kinds = deciding.iter().unique_by(|it| &it.clue.name).take(3).map(|first| {
        let nodes =
            deciding.iter().filter(|it| it.clue.name == first.clue.name).map(|it| &it.line.node);
        format!("{} {}", text::list(nodes), first.clue.says)
    });
    let offsets = || text::list(trail.reads.iter().filter_map(|it| it.access.offset).unique());
    let end = match (trail.anomaly, trail.reads.first()) {
        _ if trail.last_success.is_some() => {
            format!("it was still stuck at {}", text::moment(trail.seconds))
        }
        _ if trail.example.record.is_none() || trail.send.is_none() => {
            trail.example.sentence.clone()
        }
        (Anomaly::LostWrite, _) => "it is gone".into(),
        (Anomaly::TornTransaction, _) => {
            "it is gone, though another write of its transaction was read".into()
        }
        (Anomaly::InconsistentOffsets, _) => "another value has its offset".into(),
        (Anomaly::AbortedRead, Some(read)) => format!("{} got it all the same", who(read.by)),
        (Anomaly::Duplicate, _) if trail.offset().is_some() => {
            format!("it was stored at offsets {}", offsets())
        }
        (Anomaly::DuplicateProcessing, _) => {
            let committed = trail.outputs.iter().filter(|it| it.by.outcome != Outcome::Fail);
            let times = committed
                .take(MOST)
                .map(|it| format!("{} at {}", who(it.by), text::moment(it.ended())));
            format!("it was processed by {}", text::list(times))
        }
        (Anomaly::LostProcessing, _) => {
            "the copiers committed an offset past it, and it has no output".into()
        }
        _ => trail.example.sentence.clone(),
    };
    text::sentence(
        &mishap.into_iter().chain(beginning).chain(stuck).chain(kinds).chain([end]).join("; "),
    )
}
