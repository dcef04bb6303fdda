//! The kinds of work in a history, and how long each had to wait for the system.
//!
//! A client has one operation in flight, so an outage fails only a few. It shows as time.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use shakedown_checker::event::{Activity, Note, Outcome, Phase};
use shakedown_checker::{Operation, Timeline};
use strum::Display;

/// A longer wait is an outage, and a shorter one is latency.
const OUTAGE_SECONDS: f64 = 1.0;
/// How long clients may take over their first success, before that counts as an outage.
const WARM_UP_SECONDS: f64 = 5.0;
const NEVER: f64 = f64::INFINITY;

/// A kind of work. Each is measured apart, since one may go on while another is stuck.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Work {
    /// Sending, enqueuing or storing values.
    Writing,
    /// A copier's transactions.
    Copying,
    /// The polls of clients that never write, and reads of registers.
    Reading,
    /// Taking messages from queues.
    Dequeuing,
}

/// How long clients waited after a fault was healed, until all were served again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recovery {
    /// The longest wait; if it was not `complete`, until the load ended.
    pub seconds: f64,
    /// The longest wait before any other fault was active.
    pub undisturbed_seconds: f64,
    /// Whether every wait was seen to end.
    pub complete: bool,
    /// The work that waited longest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
}

pub(crate) fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// Whether the figures count an operation: it is the workload's own, and was meant to succeed.
pub(crate) fn is_measured(operation: &Operation) -> bool {
    let is_set_up = match &*operation.function {
        "assign" | "subscribe" => operation.outcome == Outcome::Ok,
        function => function == "crash",
    };
    !(is_set_up || operation.sentinel || operation.is_final || operation.abort)
}

/// Whether its outcome says nothing of the system: a poll finds nothing even when all servers are
/// down, and a compare-and-set fails whenever another client came first.
pub(crate) fn is_idle(operation: &Operation) -> bool {
    match (&*operation.function, operation.outcome) {
        ("poll" | "txn" | "dequeue" | "acquire", Outcome::Ok) => {
            operation.sends + operation.records_read == 0
        }
        ("cas", Outcome::Fail) => true,
        _ => false,
    }
}

pub(crate) fn is_success(operation: &Operation) -> bool {
    operation.outcome == Outcome::Ok && is_measured(operation) && !is_idle(operation)
}

/// Whether it asks the system for an answer at once. A poll instead waits for a value to come.
pub(super) fn is_request(operation: &Operation) -> bool {
    operation.sends > 0 || matches!(&*operation.function, "read" | "get")
}

pub(super) fn ended(operation: &Operation) -> f64 {
    operation.completed_ns.map_or(NEVER, seconds)
}

/// A stretch of time, in seconds.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) start: f64,
    pub(crate) end: f64,
}

impl Span {
    pub(super) fn seconds(&self) -> f64 {
        self.end - self.start
    }
}

/// What clients were meant to do, and when.
pub(crate) struct Load<'a> {
    pub(super) span: Span,
    /// In the order of their invocation.
    pub(crate) operations: BTreeMap<Work, Vec<&'a Operation>>,
    /// In order, and within `span`.
    pub(crate) outages: BTreeMap<Work, Vec<Span>>,
    /// The waits of each client that makes requests, and of each kind of work as a whole.
    waits: Vec<(Work, Vec<Span>)>,
}

impl<'a> Load<'a> {
    pub(crate) fn of(timeline: &'a Timeline) -> Self {
        let copies = timeline.header.iter().any(|it| it.activities.contains(&Activity::Copy));
        let operations = by_work(timeline, copies);
        let span = load_span(timeline, &operations);
        let (mut outages, mut all_waits) = (BTreeMap::new(), Vec::new());
        for (&work, own) in &operations {
            let source =
                if copies && work == Work::Reading { Work::Copying } else { Work::Writing };
            let backlog = match work == Work::Copying || !is_request(own[0]) {
                true => backlog(operations.get(&source).map_or(&[], |it| it), timeline),
                false => vec![Span { start: 0.0, end: NEVER }],
            };
            let together = waits(own, &backlog);
            let in_load =
                |it: &Span| Span { start: it.start.max(span.start), end: it.end.min(span.end) };
            let long = together.iter().map(in_load).filter(|it| it.seconds() > OUTAGE_SECONDS);
            outages.insert(work, long.collect());
            all_waits.push((work, together));
            // Polls do not count for a single client, to which a group may have given no key.
            let requests = own.iter().copied().filter(|it| is_request(it));
            let clients = requests.into_group_map_by(|&request| &request.node);
            all_waits.extend(clients.values().map(|requests| (work, waits(requests, &backlog))));
        }
        Self { span, operations, outages, waits: all_waits }
    }

    /// The longest outage of any work that overlaps a stretch of time, or else 0.
    pub(super) fn longest_outage(&self, during: Span) -> f64 {
        let overlapping = self.outages.values().flat_map(|outages| {
            let from = outages.partition_point(|it| it.end <= during.start);
            outages[from..].iter().take_while(|it| it.start < during.end)
        });
        overlapping.map(Span::seconds).fold(0.0, f64::max)
    }

    /// `None` if nothing was tried after the heal. From `disturbed` on, another fault was active.
    pub(super) fn recovery(&self, healed: f64, disturbed: f64) -> Option<Recovery> {
        let recoveries = self.waits.iter().filter_map(|(work, waits)| {
            let work = Some(*work);
            let wait = waits.get(waits.partition_point(|it| it.end < healed))?;
            let start = Some(wait.start.max(healed)).filter(|&it| it < self.span.end)?;
            let complete = wait.end != NEVER;
            let end = if complete { wait.end } else { self.span.end };
            let undisturbed_seconds = disturbed.clamp(start, end) - start;
            Some(Recovery { seconds: end - start, undisturbed_seconds, complete, work })
        });
        recoveries.reduce(|first, second| Recovery {
            undisturbed_seconds: first.undisturbed_seconds.max(second.undisturbed_seconds),
            complete: first.complete && second.complete,
            ..if second.seconds > first.seconds { second } else { first }
        })
    }
}

fn by_work(timeline: &Timeline, copies: bool) -> BTreeMap<Work, Vec<&Operation>> {
    let operations = timeline.operations.iter().filter(|it| is_measured(it) || it.abort);
    let writers: BTreeSet<_> =
        operations.clone().filter(|it| it.sends > 0).map(|it| &it.node).collect();
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for operation in operations {
        let work = match &*operation.function {
            "txn" if copies => Work::Copying,
            _ if operation.sends > 0 => Work::Writing,
            "dequeue" | "acquire" => Work::Dequeuing,
            "read" | "get" => Work::Reading,
            // A writer polls only some keys, and without waiting, so it may rightly find nothing.
            "poll" if !writers.contains(&operation.node) => Work::Reading,
            _ => continue,
        };
        kinds.entry(work).or_default().push(operation);
    }
    kinds
}

/// From when each kind of work has first succeeded, until clients are stopped.
fn load_span(timeline: &Timeline, kinds: &BTreeMap<Work, Vec<&Operation>>) -> Span {
    let operations = kinds.values().flatten();
    let first = seconds(operations.clone().map(|it| it.invoked_ns).min().unwrap_or(0));
    let first_fault = timeline.faults.first().map_or(NEVER, |&(time, _)| seconds(time));
    let first_successes = kinds.values().filter_map(|operations| {
        operations.iter().filter(|it| is_success(it)).filter_map(|it| it.completed_ns).min()
    });
    let start = first_successes.max().map_or(first, seconds);
    let start = start.min(first_fault.clamp(first, first + WARM_UP_SECONDS));
    let settle = timeline.notes.iter().find(|(_, note)| *note == Note::Phase(Phase::Settle));
    let last = || operations.map(|it| it.completed_ns.unwrap_or(it.invoked_ns)).max();
    let end = settle.map(|&(time, _)| time).or_else(last).map_or(start, seconds);
    Span { start, end: end.max(start) }
}

/// When these writes waited to be read, in order. One that no client ever read may be lost, so its
/// span is empty: it waits only until something else is read.
fn backlog(writes: &[&Operation], timeline: &Timeline) -> Vec<Span> {
    let span = |write: &&Operation| {
        let acknowledged = write.completed_ns.filter(|_| is_success(write))?;
        let from = timeline.first_reads.partition_point(|it| it.0 < acknowledged);
        let reads = timeline.first_reads[from..].iter().take_while(|it| it.0 == acknowledged);
        let lag = reads.clone().map(|it| it.1).max().unwrap_or(0);
        (lag > 0 || reads.count() < write.sends as usize)
            .then(|| Span { start: seconds(acknowledged), end: seconds(acknowledged + lag) })
    };
    writes.iter().filter_map(span).sorted_by(|a, b| a.start.total_cmp(&b.start)).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    Served,
    /// A poll found nothing.
    Empty,
    /// An operation failed or hung, or its client was being replaced.
    Refused,
}

/// When clients asked for service and what they got, in order, and the longest that one of them
/// paused between two attempts.
fn attempts(operations: &[&Operation]) -> (Vec<(Span, Attempt)>, f64) {
    let (mut attempts, mut longest_pause) = (Vec::new(), 0.0);
    let mut latest = BTreeMap::new();
    for &operation in operations {
        let span = Span { start: seconds(operation.invoked_ns), end: ended(operation) };
        let is_meant_to_fail = operation.abort || is_idle(operation);
        let attempt = match operation.outcome {
            _ if is_success(operation) => Attempt::Served,
            Outcome::Ok => Attempt::Empty,
            _ if is_meant_to_fail && span.seconds() <= OUTAGE_SECONDS => continue,
            _ => Attempt::Refused,
        };
        let current = (operation.process, span.end, attempt);
        let previous = operation.node.as_ref().and_then(|node| latest.insert(node, current));
        match previous.filter(|&(_, end, _)| end < span.start) {
            Some((process, end, _)) if process == operation.process => {
                longest_pause = f64::max(longest_pause, span.start - end);
            }
            Some((_, start, _)) => {
                attempts.push((Span { start, end: span.start }, Attempt::Refused))
            }
            None => {}
        }
        attempts.push((span, attempt));
    }
    let gone = latest.into_values().filter(|&(.., attempt)| attempt == Attempt::Refused);
    attempts.extend(gone.map(|(_, start, _)| (Span { start, end: NEVER }, Attempt::Refused)));
    attempts.sort_by(|first, second| first.0.start.total_cmp(&second.0.start));
    (attempts, longest_pause)
}

/// The wait that each success ended, and any that none did. A wait begins once there is work to
/// do and a client asks for it, so neither an empty log nor a client's own pace makes one.
fn waits(operations: &[&Operation], backlog: &[Span]) -> Vec<Span> {
    let (attempts, pause) = attempts(operations);
    let served = attempts.iter().filter(|it| it.1 == Attempt::Served);
    let successes = served.map(|(span, _)| span.end).chain([-1.0, NEVER]).sorted_by(f64::total_cmp);
    let (mut attempts, mut backlog) = (attempts.iter().peekable(), backlog.iter().peekable());
    let wait = |(previous, end): (f64, f64)| {
        while backlog.next_if(|it| it.end <= previous).is_some() {}
        let due = backlog.peek()?.start.max(previous);
        // A value takes a moment to reach its reader, who may be pausing. Only an empty poll after
        // that proves a delay.
        let grace = |attempt| if attempt == Attempt::Empty { OUTAGE_SECONDS + pause } else { 0.0 };
        while attempts.next_if(|(span, attempt)| span.end <= due + grace(*attempt)).is_some() {}
        let (span, attempt) = attempts.peek()?;
        let start = if *attempt == Attempt::Empty { due } else { span.start.max(due) };
        (span.start <= end && start <= end).then_some(Span { start, end })
    };
    successes.tuple_windows().filter_map(wait).collect()
}
