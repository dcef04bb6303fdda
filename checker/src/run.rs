//! The run around the operations: what the harness saw, and whether it did all that it set out to.

use std::collections::HashSet;

use crate::analysis::{Evidence, Findings};
use crate::event::{Activity, ExitCause, FaultStage, Key, Model, Note, Phase};
use crate::history::{History, Position};
use crate::text::shorten;
use crate::{Anomaly, Blame, Doubt};

const MAX_REASONS: usize = 20;
const MAX_SENTENCE_CHARACTERS: usize = 500;
/// Enough for a few lines of a log.
const MAX_DOUBT_CHARACTERS: usize = 2000;

/// Adds the anomalies that the harness saw, and gives the doubts that it had.
pub(crate) fn check(history: &History, findings: &mut Findings) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    let mut doubt = |blame, reason| doubts.push(Doubt { blame, reason });
    let run = &history.run;
    if history.header.is_some() && !run.has_end() {
        doubt(Blame::Environment, "the history has no `end`: the run was cut short".into());
    }
    let (mut corrupt, mut lacked_memory) = (HashSet::new(), false);
    for (at, note) in &run.notes {
        match note {
            // Every reader of the record notes it.
            Note::CorruptRecord { key, offset, .. } if !corrupt.insert((key, offset)) => {}
            Note::Doubt(reason) => doubt(Blame::System, reason.clone()),
            Note::Starved(reason) => doubt(Blame::Environment, reason.clone()),
            // A machine that kills servers may be why one did not recover.
            Note::Stalled(reason) if lacked_memory => doubt(Blame::Environment, reason.clone()),
            Note::NodeExit { node, cause: ExitCause::OutOfMemory, .. } => {
                lacked_memory = true;
                let line = history.line(*at);
                let reason = format!("the host killed {node} for lack of memory (line {line})");
                doubt(Blame::Environment, reason);
            }
            _ => add_anomaly(history, *at, note, findings),
        }
    }
    let planned = history.header.iter().filter(|_| !ended_at_its_start(history));
    for label in planned.flat_map(|header| header.faults.keys()) {
        let counts = |stage| matches!(stage, FaultStage::Effect | FaultStage::NotApplicable);
        if !run.faults.iter().any(|(_, fault)| fault.label == *label && counts(fault.stage)) {
            doubt(Blame::Test, format!("the fault `{label}` never took effect"));
        }
    }
    for (at, fault) in run.faults.iter().filter(|(_, it)| it.stage == FaultStage::Error) {
        let (label, line) = (&fault.label, history.line(*at));
        let detail = fault.detail.as_deref().unwrap_or("no reason was given");
        doubt(Blame::Test, format!("the fault `{label}` went wrong (line {line}): {detail}"));
    }
    doubts
}

/// Whether the run gave up before its load, and said why. All that it lacks follows from that.
pub(crate) fn ended_at_its_start(history: &History) -> bool {
    let notes = || history.run.notes.iter().map(|(_, note)| note);
    notes().rfind(|it| matches!(it, Note::Phase(_))) == Some(&Note::Phase(Phase::Start))
        && notes().any(|it| matches!(it, Note::Doubt(_) | Note::Starved(_)))
}

/// The work that the header asks for, and that the history lacks.
pub(crate) fn missing_work(history: &History, model: Model, done: &[Activity]) -> Vec<String> {
    let (Some(header), run) = (&history.header, &history.run) else { return Vec::new() };
    let mut reasons = Vec::new();
    match run.final_reads().next_back() {
        Some((_, false)) => reasons.push("the final read is not complete".into()),
        None if matches!(model, Model::Log | Model::Queue | Model::Register | Model::App) => {
            reasons.push("there was no final read".into());
        }
        _ => {}
    }
    for activity in header.activities.iter().filter(|it| !done.contains(it)) {
        let work = match activity {
            Activity::Send => "sending a value",
            Activity::Poll => "reading a record",
            Activity::Copy => "copying an input",
            Activity::Cas => "a compare-and-set",
        };
        reasons.push(format!("no operation of the workload succeeded in {work}"));
    }
    reasons
}

/// Keeps the list short enough to read, and its greatest blame.
pub(crate) fn abridge(mut doubts: Vec<Doubt>) -> Vec<Doubt> {
    let rest = doubts.split_off(doubts.len().min(MAX_REASONS));
    let blame = rest.iter().map(|doubt| doubt.blame).max();
    doubts.extend(blame.map(|blame| Doubt { blame, reason: format!("and {} more", rest.len()) }));
    for doubt in &mut doubts {
        doubt.reason = shorten(&doubt.reason, MAX_DOUBT_CHARACTERS);
    }
    doubts
}

fn add_anomaly(history: &History, at: Position, note: &Note, findings: &mut Findings) {
    let mut add = |anomaly, key: Option<&Key>, what: &str| {
        let sentence =
            format!("{} (line {})", shorten(what, MAX_SENTENCE_CHARACTERS), history.line(at));
        findings.add(anomaly, at, || Evidence::new(sentence, [at]).key(key.map(Key::to_string)));
    };
    match note {
        Note::Stalled(detail) => add(Anomaly::Stalled, None, detail),
        Note::NodeExit { node, code, cause: ExitCause::Unexplained } => {
            let what = format!("{node} exited with code {code}, and no fault explains it");
            add(Anomaly::NodeCrash, None, &what);
        }
        Note::ReplicaDivergence { key, offset, detail } => {
            let what = format!(
                "replicas of key {key} that are in sync differ at offset {offset}: {detail}"
            );
            add(Anomaly::ReplicaDivergence, Some(key), &what);
        }
        Note::InternalDivergence { log, offset, detail } => {
            let what =
                format!("replicas of {log} that are in sync differ at offset {offset}: {detail}");
            add(Anomaly::ReplicaDivergence, None, &what);
        }
        Note::CorruptRecord { key, offset, value } => {
            let claim =
                value.map(|it| format!(", which claims to be value {it},")).unwrap_or_default();
            let what = format!(
                "the record at offset {offset} of key {key}{claim} has a payload that nobody sent"
            );
            add(Anomaly::CorruptRecord, Some(key), &what);
        }
        Note::ForbiddenLog { node, pattern, line } => {
            let what = format!("{node} logged a line that matches `{pattern}`: {line}");
            add(Anomaly::ForbiddenLog, None, &what);
        }
        _ => {}
    }
}
