//! What happened when: a history as plain data for plots.

mod accesses;
mod jepsen_faults;

use std::sync::Arc;

use foldhash::HashMap;

use crate::check::implied_model;
use crate::event::{FaultEvent, Header, Model, Note, Outcome};
use crate::history::{Datum, Flags, History, NEVER};
use crate::{app, log, queue};
pub use accesses::{Access, Record};

/// A history's operations, faults and notes in time.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Timeline {
    /// The first line, if Shakedown wrote the history.
    pub header: Option<Header>,
    /// Every client operation, in the order of invocation.
    pub operations: Vec<Operation>,
    /// Each stage of each fault, with its time.
    pub faults: Vec<(u64, FaultEvent)>,
    /// What the harness saw, with its time.
    pub notes: Vec<(u64, Note)>,
    /// For each acknowledged value that was read before the final read: when it was
    /// acknowledged, and how much later it was first read. In order of time.
    pub first_reads: Vec<(u64, u64)>,
    /// False if the history has no times, so that the events' positions stand in for them.
    pub timed: bool,
}

/// One client operation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operation {
    /// Its place in the order of completion.
    #[doc(hidden)]
    pub id: u32,
    /// The line of its last event.
    pub line: u32,
    /// Who did it.
    pub process: u64,
    /// The `node` of its process's first operation.
    pub node: Option<Arc<str>>,
    /// Its `f`. Equal names share their text.
    pub function: Arc<str>,
    /// How it ended; `info` if it never did.
    pub outcome: Outcome,
    /// When it began.
    pub invoked_ns: u64,
    /// When it ended, if it did.
    pub completed_ns: Option<u64>,
    /// How many values it sent.
    pub sends: u32,
    /// How many records it read.
    pub records_read: u32,
    /// It was meant to abort.
    pub abort: bool,
    /// It wrote a sentinel.
    pub sentinel: bool,
    /// It was part of the final read.
    pub is_final: bool,
}

impl History {
    /// What happened when, for any model.
    pub fn timeline(&self) -> Timeline {
        let mut faults = jepsen_faults::convert(self);
        faults.extend(self.run.faults.iter().map(|(at, fault)| (self.time(*at), fault.clone())));
        faults.sort_by_key(|(time, _)| *time);
        let mut first_reads = match implied_model(self) {
            Model::Log => log::first_reads(self),
            Model::App => app::first_reads(self),
            Model::Queue => queue::first_reads(self),
            _ => Vec::new(),
        };
        // A reader can be quicker than the writer's acknowledgement.
        for (committed, read) in &mut first_reads {
            *read = read.saturating_sub(*committed);
        }
        first_reads.sort_unstable();
        Timeline {
            header: self.header.clone(),
            operations: self.operations(),
            faults,
            notes: self.run.notes.iter().map(|(at, note)| (self.time(*at), note.clone())).collect(),
            first_reads,
            timed: self.timed,
        }
    }

    fn operations(&self) -> Vec<Operation> {
        let mut names = HashMap::<&str, Arc<str>>::default();
        let mut nodes = vec![None; self.process_numbers.len()];
        let node = |at| self.field(at, "node").map(|node| Arc::from(node.name()));
        let operations = (0..).zip(self.functions()).map(|(id, (op, name))| Operation {
            id,
            line: self.line(op.last_event()),
            process: self.process_numbers[op.process as usize],
            node: nodes[op.process as usize]
                .get_or_insert_with(|| node(op.invoked).or_else(|| node(op.last_event())))
                .clone(),
            function: names.entry(name).or_insert_with(|| name.into()).clone(),
            outcome: op.outcome,
            invoked_ns: self.time(op.invoked),
            completed_ns: (op.completed != NEVER).then(|| self.time(op.completed)),
            sends: 0,
            records_read: 0,
            abort: op.has(Flags::ABORT),
            sentinel: op.has(Flags::SENTINEL),
            is_final: op.has(Flags::FINAL),
        });
        let mut operations: Vec<_> = operations.collect();
        for log in &self.logs.keys {
            log.sends.iter().for_each(|send| operations[send.op as usize].sends += 1);
            log.reads.iter().for_each(|read| operations[read.op as usize].records_read += 1);
        }
        for call in &self.calls {
            let operation = &mut operations[call.op as usize];
            match (&*call.function, &call.result) {
                _ if call.is_write() => operation.sends = 1,
                _ if call.outcome != Outcome::Ok => {}
                ("drain", Datum::List(values)) => operation.records_read = values.len() as u32,
                ("acquire", got) => operation.records_read = got.field("message").is_some().into(),
                ("dequeue" | "drain", Datum::Nil) => {}
                ("dequeue" | "read" | "get", _) => operation.records_read = 1,
                _ => {}
            }
        }
        operations.sort_by_key(|operation| operation.invoked_ns);
        operations
    }
}
