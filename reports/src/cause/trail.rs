//! What the history has of one case: who sent its record, who held it, and who read it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use shakedown_checker::event::{Note, Offset, Outcome, Replication};
use shakedown_checker::{Access, Anomaly, Datum, Example, Operation, Record, Timeline};

use super::Evidence;
use crate::measure::{Span, is_success, seconds};

/// How long before a case with no record a fault may have set it off, and how long after clients
/// got stuck.
pub(super) const NEAR_SECONDS: f64 = 10.0;

/// An access, with its operation.
pub(super) struct Touch<'a> {
    pub(super) access: Access,
    pub(super) by: &'a Operation,
}

impl Touch<'_> {
    pub(super) fn ended(&self) -> f64 {
        ended(self.by)
    }
}

pub(super) struct Trail<'a> {
    pub(super) anomaly: Anomaly,
    pub(super) example: &'a Example,
    /// When the history shows the anomaly.
    pub(super) seconds: f64,
    pub(super) record: Option<Record>,
    pub(super) send: Option<Touch<'a>>,
    /// Its writer's operation before, if that went wrong.
    pub(super) mishap: Option<&'a Operation>,
    /// Each in order of time.
    pub(super) reads: Vec<Touch<'a>>,
    pub(super) outputs: Vec<Touch<'a>>,
    /// The first sign of another record at its offset, or else of a reader who passed it.
    pub(super) rival: Option<Touch<'a>>,
    /// For a stall: the last success of the client that was stuck first.
    pub(super) last_success: Option<&'a Operation>,
    /// The time in which it went wrong.
    pub(super) span: Span,
}

impl<'a> Trail<'a> {
    pub(super) fn of(
        anomaly: Anomaly,
        example: &'a Example,
        evidence: &Evidence<'a>,
    ) -> Option<Self> {
        let time = seconds(example.time_ns?);
        let mut trail = Self {
            anomaly,
            example,
            seconds: time,
            record: example
                .record
                .as_ref()
                .map(Record::named)
                .or_else(|| diverging_record(anomaly, example, evidence)),
            send: None,
            mishap: None,
            reads: Vec::new(),
            outputs: Vec::new(),
            rival: None,
            last_success: None,
            span: Span { start: time - NEAR_SECONDS, end: time },
        };
        if let Some(record) = trail.record.clone() {
            trail.follow(&record, evidence);
        }
        // Of two records at one offset, the story is that of the one that did not stay.
        let has_stayed =
            anomaly == Anomaly::InconsistentOffsets && trail.reads.iter().any(|it| it.by.is_final);
        let rival = trail.rival.take_if(|_| has_stayed).map(|it| (anomaly, it.access.record));
        if let Some((anomaly, record)) = rival
            .or_else(|| trail.spoilt_output(evidence))
            .or_else(|| trail.aborted_successor(evidence))
        {
            (trail.reads, trail.outputs, trail.send) = Default::default();
            trail.follow(&record, evidence);
            (trail.anomaly, trail.record) = (anomaly, Some(record));
        }
        if anomaly == Anomaly::Stalled {
            trail.last_success = first_stuck(evidence.timeline, time);
        }
        trail.span = trail.decisive_span(evidence).unwrap_or(trail.span);
        Some(trail)
    }

    /// An input is also processed twice if an aborted output is read, and not at all if a committed
    /// one is lost. The story is then that output's.
    fn spoilt_output(&self, evidence: &Evidence) -> Option<(Anomaly, Record)> {
        let (anomaly, outcome, is_read) = match self.anomaly {
            Anomaly::DuplicateProcessing => (Anomaly::AbortedRead, Outcome::Fail, true),
            Anomaly::LostProcessing => (Anomaly::LostWrite, Outcome::Ok, false),
            _ => return None,
        };
        let was_read = |record: &Record| {
            evidence.history.accesses().any(|it| it.is_read && it.record == *record)
        };
        let ended_so = self.outputs.iter().filter(|it| it.by.outcome == outcome);
        let record = ended_so.map(|it| &it.access.record).find(|it| was_read(it) == is_read)?;
        Some((anomaly, record.clone()))
    }

    /// Compaction also removes a value if a later one with its record key was aborted and yet read. The
    /// story is then that one's.
    fn aborted_successor(&self, evidence: &Evidence) -> Option<(Anomaly, Record)> {
        let Evidence { history, timeline, .. } = evidence;
        let lost = self.record.as_ref().filter(|_| self.anomaly == Anomaly::LostWrite)?;
        let compaction = timeline.notes.iter().find_map(|(_, note)| match note {
            Note::Cleanup { keys, policy }
                if keys.iter().any(|&it| lost.key == Datum::Integer(it)) =>
            {
                policy.compaction
            }
            _ => None,
        })?;
        let record_key = |it: &Record| match it.value {
            Datum::Integer(value) => Some(compaction.record_key(value)),
            _ => None,
        };
        let is_successor =
            |it: &Access| it.record.key == lost.key && record_key(&it.record) == record_key(lost);
        let (reads, sends): (Vec<_>, Vec<_>) =
            history.accesses().filter(is_successor).partition(|it| it.is_read);
        let has_failed = |send: &&Access| {
            timeline
                .operations
                .iter()
                .any(|it| it.id == send.operation && it.outcome == Outcome::Fail)
        };
        let is_read_later = |send: &&Access| {
            reads.iter().any(|it| it.record == send.record && it.offset > self.offset())
        };
        let send = sends.iter().filter(is_read_later).find(has_failed)?;
        Some((Anomaly::AbortedRead, send.record.clone()))
    }

    /// If the case is about processing: the first operation on its input that may have committed.
    pub(super) fn first_copy(&self) -> Option<&'a Operation> {
        let is_processing =
            matches!(self.anomaly, Anomaly::DuplicateProcessing | Anomaly::LostProcessing);
        self.outputs.iter().map(|it| it.by).find(|it| is_processing && it.outcome != Outcome::Fail)
    }

    /// Whether the case is that of a record that is gone.
    pub(super) fn is_missing(&self) -> bool {
        matches!(
            self.anomaly,
            Anomaly::LostWrite | Anomaly::TornTransaction | Anomaly::InconsistentOffsets
        )
    }

    pub(super) fn offset(&self) -> Option<Offset> {
        self.send.iter().chain(&self.reads).find_map(|it| it.access.offset)
    }

    /// Its key's states, each from the time at which it was seen.
    pub(super) fn states(&self, timeline: &'a Timeline) -> Vec<(f64, &'a Replication)> {
        let key = self.record.as_ref().map(|it| &it.key);
        let states = timeline.notes.iter().filter_map(|(time, note)| match note {
            Note::Replication(it) if key == Some(&Datum::Integer(it.key)) => {
                Some((seconds(*time), it))
            }
            _ => None,
        });
        states.collect()
    }

    /// Who held its key as it was sent.
    pub(super) fn holders(&self, timeline: &'a Timeline) -> Option<&'a Replication> {
        let (states, sent) = (self.states(timeline), seconds(self.send.as_ref()?.by.invoked_ns));
        states.iter().rfind(|it| it.0 <= sent).or(states.first()).map(|it| it.1)
    }

    fn follow(&mut self, record: &Record, Evidence { history, timeline, .. }: &Evidence<'a>) {
        let by_id = Vec::from_iter(timeline.operations.iter().sorted_by_key(|it| it.id));
        let touch = |access: Access| Touch { by: by_id[access.operation as usize], access };
        for access in history.accesses() {
            match (access.record == *record, access.is_read) {
                (true, true) => self.reads.push(touch(access)),
                (true, false) => self.send = Some(touch(access)),
                _ if access.input.as_ref() == Some(record) => self.outputs.push(touch(access)),
                _ => {}
            }
        }
        self.outputs.sort_by_key(|it| it.by.id);
        if let Some(Touch { by: writer, .. }) = self.send {
            let earlier = timeline.operations.iter().take_while(|it| it.id != writer.id);
            let is_own = |it: &&Operation| {
                it.process == writer.process || (it.node.is_some() && it.node == writer.node)
            };
            let previous = earlier.filter(is_own).filter(|it| it.sends > 0).last();
            self.mishap = previous.filter(|it| it.outcome != Outcome::Ok && !it.abort);
        }
        let Some(offset) = self.offset() else {
            // A queue has no offsets, but has passed a message once it delivers one that was sent later.
            let sent = self.send.as_ref().map_or(f64::INFINITY, Touch::ended);
            let is_later = |it: &Access| seconds(by_id[it.operation as usize].invoked_ns) > sent;
            let own =
                || history.accesses().filter(|it| it.record.key == record.key && is_later(it));
            let later =
                BTreeSet::from_iter(own().filter(|it| !it.is_read).map(|it| it.record.value));
            self.rival = own().find(|it| it.is_read && later.contains(&it.record.value)).map(touch);
            return;
        };
        let is_rival = |it: &Access| {
            let has_passed = it.is_read && it.offset > Some(offset) && self.reads.is_empty();
            it.record.key == record.key
                && it.record != *record
                && (it.offset == Some(offset) || has_passed)
        };
        let rivals = history.accesses().filter(is_rival);
        self.rival = rivals.min_by_key(|it| (it.offset != Some(offset), it.operation)).map(touch);
    }

    fn decisive_span(&self, Evidence { analysis, timeline, .. }: &Evidence) -> Option<Span> {
        let span = |start: f64, end: f64| Some(Span { start, end: end.max(start) });
        if let Some(stuck) = self.last_success {
            return span(seconds(stuck.invoked_ns), ended(stuck) + NEAR_SECONDS);
        }
        let Some(send) = &self.send else {
            // An application's own story knows the moment at which its input went wrong.
            let story = analysis.story.as_ref()?;
            return span(seconds(story.time_ns), seconds(story.time_ns));
        };
        let sent = seconds(self.mishap.unwrap_or(send.by).invoked_ns);
        match self.anomaly {
            _ if self.is_missing() => {
                let last = timeline.operations.iter().map(ended).fold(self.seconds, f64::max);
                span(sent, self.rival.as_ref().map_or(last, Touch::ended).max(send.ended()))
            }
            Anomaly::Duplicate if send.access.offset.is_some() => span(sent, send.ended()),
            Anomaly::DuplicateProcessing => {
                let first = self.first_copy()?;
                // Its output committed and its offsets did not, however much later that showed.
                let end = if first.outcome == Outcome::Info { ended(first) } else { self.seconds };
                span(seconds(first.invoked_ns), end)
            }
            Anomaly::LostProcessing => {
                let read = self.reads.first()?;
                span(seconds(read.by.invoked_ns), read.ended() + NEAR_SECONDS)
            }
            // It may stand in for a case that showed earlier.
            Anomaly::AbortedRead => span(sent, self.reads.first()?.ended().max(self.seconds)),
            _ => span(sent, self.seconds),
        }
    }
}

pub(super) fn ended(operation: &Operation) -> f64 {
    seconds(operation.completed_ns.unwrap_or(operation.invoked_ns))
}

/// The first record at or after the offset at which replicas differ.
fn diverging_record(anomaly: Anomaly, example: &Example, evidence: &Evidence) -> Option<Record> {
    let mut notes = evidence.timeline.notes.iter().filter(|it| Some(it.0) == example.time_ns);
    let (key, offset) = notes.find_map(|(_, note)| match (anomaly, note) {
        (Anomaly::ReplicaDivergence, Note::ReplicaDivergence { key, offset, .. })
        | (Anomaly::CorruptRecord, Note::CorruptRecord { key, offset, .. }) => {
            Some((*key, *offset))
        }
        _ => None,
    })?;
    let is_there = |it: &Access| it.record.key == Datum::Integer(key) && it.offset >= Some(offset);
    Some(evidence.history.accesses().filter(is_there).min_by_key(|it| it.offset)?.record)
}

/// Of the clients that had no success for a while before a stall, the last success of the first.
fn first_stuck(timeline: &Timeline, stall: f64) -> Option<&Operation> {
    let successes = timeline.operations.iter().filter(|it| is_success(it) && ended(it) < stall);
    let latest = BTreeMap::from_iter(successes.map(|it| (&it.node, it)));
    latest.into_values().filter(|it| ended(it) < stall - NEAR_SECONDS).min_by_key(|it| it.id)
}
