//! The sentences and pictures of the log's examples.

use std::ops::Range;

use itertools::Itertools;

use super::values::{ReadId, ValueId};
use super::view::{KeyView, Placement};
use crate::analysis::Evidence;
use crate::event::{Offset, Outcome};
use crate::history::{Atom, History, OpId, Position};
use crate::{OffsetsRow, Picture, Record};

/// How many records a picture shows on each side of the one that matters.
const CONTEXT: u32 = 3;

/// The send of a value, or one read of it.
#[derive(Clone, Copy)]
pub(super) enum Access {
    Sent(ValueId),
    Read(ReadId),
}

impl From<Placement> for Access {
    fn from(placement: Placement) -> Self {
        placement.read().map_or(Self::Sent(placement.value), Self::Read)
    }
}

/// `process 3 (line 812)`.
pub(super) fn describe_op(history: &History, op: OpId) -> String {
    let line = history.line(history.op(op).last_event());
    format!("process {} (line {line})", history.process_name(op))
}

/// The places in `list` of the entries of one operation.
pub(super) fn of_op<T>(list: &[T], op: OpId, op_of: impl Fn(&T) -> OpId) -> Range<u32> {
    list.partition_point(|it| op_of(it) < op) as u32
        ..list.partition_point(|it| op_of(it) <= op) as u32
}

impl KeyView<'_> {
    pub(super) fn key(&self) -> String {
        self.history.logs.atoms.datum(self.log.name).name()
    }

    pub(super) fn show(&self, atom: Atom) -> String {
        self.history.logs.atoms.datum(atom).brief()
    }

    /// `value 17 of key 3`.
    pub(super) fn name(&self, access: Access) -> String {
        format!("value {} of key {}", self.show(self.record(access).1), self.key())
    }

    /// `value 17`.
    pub(super) fn short_name(&self, access: Access) -> String {
        format!("value {}", self.show(self.record(access).1))
    }

    /// `acknowledged at offset 55 (line 812)`, or `read at offset 55 by process 3 (line 990)`.
    pub(super) fn describe(&self, access: Access) -> String {
        let at = self.record(access).0.map(|it| format!(" at offset {it}")).unwrap_or_default();
        let line = self.history.line(self.event(access));
        match access {
            Access::Read(read) => {
                format!("read{at} by {}", describe_op(self.history, self.read(read).op))
            }
            Access::Sent(value) => match self.context.outcome(self.send(value)) {
                Outcome::Ok => format!("acknowledged{at} (line {line})"),
                Outcome::Fail => format!("sent{at} by an operation that failed (line {line})"),
                Outcome::Info => format!("sent{at} by an operation left in doubt (line {line})"),
            },
        }
    }

    /// `value 17 of key 3 was acknowledged at offset 55 (line 812)`.
    pub(super) fn clause(&self, access: Access) -> String {
        format!("{} was {}", self.name(access), self.describe(access))
    }

    /// The first read of a value, if it has one.
    pub(super) fn first_read(&self, value: ValueId) -> Option<Access> {
        self.values[value as usize].first_read().map(Access::Read)
    }

    /// The event that completes the operation of an access.
    pub(super) fn event(&self, access: Access) -> Position {
        match access {
            Access::Read(read) => self.reader(read).completed,
            Access::Sent(value) => self.writer(value).last_event(),
        }
    }

    /// Evidence whose events are those of `accesses` and `others`, with a picture of the former.
    pub(super) fn evidence(
        &self,
        sentence: String,
        accesses: &[Access],
        others: &[Position],
    ) -> Evidence {
        let events =
            accesses.iter().map(|&access| self.event(access)).chain(others.iter().copied());
        let unlisted = accesses.iter().filter_map(|access| match *access {
            Access::Sent(value) if !self.send(value).is_listed() => {
                Some(self.writer(value).invoked)
            }
            _ => None,
        });
        let evidence = Evidence::new(sentence, events.chain(unlisted)).key(self.key());
        let evidence = evidence.record(self.record_of(accesses[0]));
        let in_order = accesses.iter().sorted_by_key(|&&access| self.event(access));
        let rows = in_order.map(|&access| self.row(access)).filter(|row| !row.records.is_empty());
        let rows = rows.dedup().collect_vec();
        let marked =
            accesses.iter().filter_map(|&it| self.record(it).0).sorted().dedup().collect_vec();
        if rows.len().max(marked.len()) < 2 {
            return evidence;
        }
        evidence.picture(Picture::Offsets { rows, marked })
    }

    pub(super) fn record_of(&self, access: Access) -> Record {
        self.history.record(self.id, self.record(access).1)
    }

    fn record(&self, access: Access) -> (Option<Offset>, Atom) {
        match access {
            Access::Sent(value) => (self.send(value).offset(), self.send(value).value),
            Access::Read(read) => (Some(self.read(read).offset), self.read(read).value),
        }
    }

    /// What the operation of an access saw around it.
    fn row(&self, access: Access) -> OffsetsRow {
        let (verb, op, place, all, kind): (_, _, _, _, fn(u32) -> Access) = match access {
            Access::Sent(value) => {
                let op = self.send(value).op;
                ("sent", op, value, of_op(&self.log.sends, op, |it| it.op), Access::Sent)
            }
            Access::Read(read) => {
                let op = self.read(read).op;
                ("read", op, read, of_op(&self.log.reads, op, |it| it.op), Access::Read)
            }
        };
        let near = place.saturating_sub(CONTEXT).max(all.start)..all.end.min(place + CONTEXT + 1);
        let records =
            near.map(|it| self.record(kind(it))).filter_map(|(at, it)| Some((at?, self.show(it))));
        let line = self.history.line(self.event(access));
        let observer = format!("process {} {verb} (line {line})", self.history.process_name(op));
        OffsetsRow { observer, records: records.collect() }
    }
}
