//! The queue model: `enqueue` adds a message, `dequeue` takes one, and `drain` takes all that are
//! left. Order is not checked, since a redelivery changes it. [`share`] adds `acquire`.

mod share;

use foldhash::{HashMap, fast::RandomState};
use indexmap::IndexMap;

use crate::analysis::{Evidence, Findings};
use crate::event::{Activity, Outcome};
use crate::history::{Call, Datum, Flags, History, Op, Position};
use crate::text::plural;
use crate::verdict::Conclusion;
use crate::{Anomaly, InputError, Options, Record};

pub(crate) const OPERATIONS: [&str; 4] = ["enqueue", "dequeue", "drain", "acquire"];

/// One value of one queue.
struct Message<'a> {
    key: &'a Datum,
    value: &'a Datum,
    enqueue: Option<&'a Op>,
    /// The first operation that returned it.
    first_read: Option<&'a Op>,
    /// The first two `ok` operations that returned it. One in doubt may have left it in the queue.
    deliveries: [Option<&'a Op>; 2],
    /// Its deliveries to a share group, in the order of their completion.
    acquisitions: Vec<share::Delivery<'a>>,
}

/// What is known of how one queue was drained.
#[derive(Default)]
struct Drain<'a> {
    /// The `ok` drain that began last.
    last_ok: Option<&'a Op>,
    /// How many messages the operations left in doubt may have taken and not reported.
    taken_in_doubt: usize,
    /// How many missing messages those already explain.
    excused: usize,
}

struct Queues<'a> {
    history: &'a History,
    /// By key and value.
    messages: IndexMap<(&'a Datum, &'a Datum), Message<'a>, RandomState>,
    drains: HashMap<&'a Datum, Drain<'a>>,
}

pub(crate) fn check(history: &History, options: &Options) -> Result<Conclusion, InputError> {
    let mut queues = Queues::new(history)?;
    let mut conclusion = Conclusion::new(options);
    let final_read = history.final_read_start().zip(history.run.final_read());
    let mut has_read_a_commit = false;
    let group = share::Group::new(history);
    for message in queues.messages.values() {
        message.check_origin(history, &mut conclusion.findings);
        if !group.check(message, &mut conclusion.findings) {
            message.check_duplicates(history, &mut conclusion.findings);
        }
        let is_committed = message.enqueue.is_some_and(|op| match op.outcome {
            Outcome::Info => message.first_read.is_some(),
            outcome => outcome == Outcome::Ok,
        });
        if let (true, Some(enqueue), None) = (is_committed, message.enqueue, message.first_read) {
            let drain = queues.drains.entry(message.key).or_default();
            message.report_missing(history, enqueue, drain, final_read, &mut conclusion.findings);
        }
        conclusion.values_committed += u64::from(is_committed);
        conclusion.values_read += u64::from(message.first_read.is_some());
        has_read_a_commit |= is_committed && message.first_read.is_some();
        conclusion
            .note_activity(Activity::Send, || message.enqueue.is_some_and(Op::is_successful_work));
        conclusion.note_activity(Activity::Poll, || {
            message.deliveries[0].is_some_and(Op::is_successful_work)
        });
    }
    if share::only_accepted(history) {
        conclusion.reasons.push("no message was released, rejected or left to expire".into());
    }
    if !has_read_a_commit {
        conclusion.reasons.push("no message was both enqueued and dequeued".into());
    }
    Ok(conclusion)
}

/// For each acknowledged message that was dequeued before the final read: the time of its
/// acknowledgement, and that of its first delivery.
pub(crate) fn first_reads(history: &History) -> Vec<(u64, u64)> {
    let messages = Queues::new(history).map(|queues| queues.messages).unwrap_or_default();
    let times = |message: Message| {
        let enqueue = message.enqueue.filter(|op| op.outcome == Outcome::Ok)?;
        let read = message.first_read.filter(|op| !op.has(Flags::FINAL))?;
        Some((history.time(enqueue.completed), history.time(read.completed)))
    };
    messages.into_values().filter_map(times).collect()
}

impl<'a> Queues<'a> {
    fn new(history: &'a History) -> Result<Self, InputError> {
        let mut queues =
            Self { history, messages: IndexMap::default(), drains: HashMap::default() };
        for call in history.calls.iter().filter(|call| &*call.function == "enqueue") {
            queues.add_enqueue(call)?;
        }
        for call in &history.calls {
            match &*call.function {
                "dequeue" | "drain" => queues.add_dequeue(call)?,
                "acquire" => queues.add_acquire(call)?,
                _ => {}
            }
        }
        Ok(queues)
    }

    fn message(&mut self, key: &'a Datum, value: &'a Datum) -> &mut Message<'a> {
        let (deliveries, acquisitions) = Default::default();
        let unknown =
            Message { key, value, enqueue: None, first_read: None, deliveries, acquisitions };
        self.messages.entry((key, value)).or_insert(unknown)
    }

    fn add_enqueue(&mut self, call: &'a Call) -> Result<(), InputError> {
        let history = self.history;
        let op = history.op(call.op);
        if call.argument == Datum::Nil {
            return Err(history.error(op.invoked, "the enqueue has no value"));
        }
        let message = self.message(&call.key, &call.argument);
        let Some(other) = message.enqueue.replace(op) else { return Ok(()) };
        let cause = format!(
            "{} is enqueued twice (first on line {}); every attempt needs a fresh value",
            message.name(),
            history.line(op.invoked.min(other.invoked))
        );
        Err(history.error(op.invoked.max(other.invoked), cause))
    }

    fn add_acquire(&mut self, call: &'a Call) -> Result<(), InputError> {
        if let Some((value, delivery)) = share::Delivery::read(self.history, call)? {
            let message = self.message(&call.key, value);
            message.add_read(delivery.op, delivery.is_accepted());
            message.acquisitions.push(delivery);
        }
        Ok(())
    }

    fn add_dequeue(&mut self, call: &'a Call) -> Result<(), InputError> {
        let op = self.history.op(call.op);
        let is_drain = &*call.function == "drain";
        let values = match &call.result {
            _ if op.outcome == Outcome::Fail => return Ok(()),
            Datum::Nil => &[],
            Datum::List(values) if is_drain => &**values,
            _ if is_drain && op.outcome == Outcome::Ok => {
                return Err(self
                    .history
                    .error(op.completed, "the value of a drain must be a list"));
            }
            value => std::slice::from_ref(value),
        };
        let mut has_value = false;
        for value in values {
            // In doubt, a value that nobody enqueued is more likely an error than a message.
            if op.outcome == Outcome::Ok || self.messages.contains_key(&(&call.key, value)) {
                has_value = true;
                self.message(&call.key, value).add_read(op, op.outcome == Outcome::Ok);
            }
        }
        let drain = self.drains.entry(&call.key).or_default();
        match (op.outcome, is_drain) {
            (Outcome::Ok, true) if drain.last_ok.is_none_or(|it| it.invoked < op.invoked) => {
                drain.last_ok = Some(op)
            }
            (Outcome::Info, true) => drain.taken_in_doubt = usize::MAX,
            (Outcome::Info, false) if !has_value => {
                drain.taken_in_doubt = drain.taken_in_doubt.saturating_add(1)
            }
            _ => {}
        }
        Ok(())
    }
}

impl<'a> Message<'a> {
    fn add_read(&mut self, op: &'a Op, is_taken: bool) {
        self.first_read.get_or_insert(op);
        if let Some(free) = self.deliveries.iter_mut().find(|it| it.is_none()) {
            *free = is_taken.then_some(op);
        }
    }

    fn name(&self) -> String {
        match self.key {
            Datum::Nil => format!("message {}", self.value.brief()),
            key => format!("message {} of queue {}", self.value.brief(), key.name()),
        }
    }

    fn evidence(&self, predicate: String, events: impl IntoIterator<Item = Position>) -> Evidence {
        Evidence::new(format!("{} {predicate}", self.name()), events)
            .key(self.key.name_unless_nil())
            .record(Record { key: self.key.clone(), value: self.value.clone() })
    }

    fn check_origin(&self, history: &History, findings: &mut Findings) {
        let Some(&Op { completed: read, .. }) = self.first_read else { return };
        let anomaly = match self.enqueue {
            None => Some((Anomaly::PhantomRead, "but nobody enqueued it", None)),
            Some(op) if read < op.invoked => {
                Some((Anomaly::PhantomRead, "before it was enqueued", Some(op.invoked)))
            }
            Some(op) if op.outcome == Outcome::Fail => {
                Some((Anomaly::AbortedRead, "but its enqueue failed", Some(op.completed)))
            }
            Some(_) => None,
        };
        if let Some((anomaly, why, enqueue)) = anomaly {
            findings.add(anomaly, read, || {
                let place =
                    enqueue.map(|at| format!(" (line {})", history.line(at))).unwrap_or_default();
                let predicate = format!("was dequeued (line {}), {why}{place}", history.line(read));
                self.evidence(predicate, enqueue.into_iter().chain([read]))
            });
        }
    }

    fn check_duplicates(&self, history: &History, findings: &mut Findings) {
        if let [Some(first), Some(second)] = self.deliveries {
            let events = [first.completed, second.completed];
            findings.add(Anomaly::Duplicate, second.completed, || {
                let [first, second] = events.map(|at| history.line(at));
                let predicate = format!("was dequeued (line {first}), and again (line {second})");
                self.evidence(predicate, events)
            });
        }
    }

    /// Reports an acknowledged message that nobody got.
    fn report_missing(
        &self,
        history: &History,
        enqueue: &Op,
        drain: &mut Drain,
        final_read: Option<(Position, Position)>,
        findings: &mut Findings,
    ) {
        let acknowledged = enqueue.completed;
        let drained = drain.last_ok.filter(|op| acknowledged < op.invoked).map(|op| op.completed);
        let emptied = match history.header {
            Some(_) => final_read.filter(|(start, _)| acknowledged < *start).map(|(_, end)| end),
            None => drained,
        };
        let is_excused = emptied.is_some() && drain.excused < drain.taken_in_doubt;
        drain.excused += usize::from(is_excused);
        let anomaly =
            if emptied.is_none() || is_excused { Anomaly::Unseen } else { Anomaly::LostWrite };
        findings.add(anomaly, acknowledged, || {
            let why = match emptied.map(|at| history.line(at)) {
                None => "but the queue was not drained afterwards".into(),
                Some(_) if is_excused => "but an operation left in doubt may have taken it".into(),
                Some(line) if drain.taken_in_doubt == 0 => format!("though the queue was drained (line {line})"),
                Some(line) => format!(
                    "though the queue was drained (line {line}); more are missing than {} left in doubt can explain",
                    plural(drain.taken_in_doubt, "dequeue")
                ),
            };
            let predicate = format!("was acknowledged (line {}) and never dequeued, {why}", history.line(acknowledged));
            self.evidence(predicate, emptied.into_iter().chain([acknowledged]))
        });
    }
}
