//! Linearizability: is there, for each key, one order of its operations that respects real time
//! and that a sequential model accepts?

mod kv;
mod register;
mod schedule;
mod search;

use std::hash::Hash;
use std::time::Instant;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use crate::analysis::Evidence;
use crate::event::{Activity, Outcome};
use crate::history::{Call, Datum, History};
use crate::text::{plural, shorten};
use crate::verdict::Conclusion;
use crate::{Anomaly, InputError, Interval, Options, Picture};
pub(crate) use kv::Kv;
pub(crate) use register::Register;
use schedule::{Entry, Schedule};
use search::{Limit, SearchResult};

/// How many operations of the longest order an example shows.
const MAX_SHOWN: usize = 12;
/// The memory of the first attempt at each key.
const FIRST_ATTEMPT_BYTES: usize = 16 << 20;

/// A sequential object: a start state and a pure step function.
///
/// Each key is an object of its own. An operation that failed is left out. One whose outcome is
/// `info` may take effect at any time after its invocation, or never.
pub trait Specification: Sync {
    /// What the object holds. The search remembers many of these, so small is fast.
    type State: Clone + Eq + Hash;
    /// What a [`Call`] asked and, if it is `ok`, what it was told.
    type Operation: Eq + Hash + Send + Sync;

    /// The state before any operation.
    fn start(&self) -> Self::State;

    /// The state after `operation`, or `None` if it cannot happen in `state`.
    fn step(&self, state: &Self::State, operation: &Self::Operation) -> Option<Self::State>;

    /// Interprets a call, or says why it makes no sense.
    fn operation(&self, call: &Call) -> Result<Self::Operation, String>;

    /// The object that a call acts on. This is asked only if [`Self::operation`] accepts it.
    fn key<'a>(&self, call: &'a Call) -> &'a Datum {
        &call.key
    }

    /// Whether `operation` never changes a state. Saying so spares the search many orders.
    fn is_read_only(&self, _operation: &Self::Operation) -> bool {
        false
    }

    /// The bytes that a state owns on the heap, which count toward the memory limit.
    fn heap_bytes(&self, _state: &Self::State) -> usize {
        0
    }
}

/// One key's operations, and what the search made of them.
struct Object<'a, S: Specification> {
    key: Datum,
    schedule: Schedule<'a, S::Operation>,
    result: SearchResult,
    /// The order that got furthest.
    order: Vec<usize>,
}

pub(crate) fn check<S: Specification>(
    history: &History,
    specification: &S,
    options: &Options,
) -> Result<Conclusion, InputError> {
    let mut conclusion = Conclusion::new(options);
    let mut objects = split(history, specification, &mut conclusion)?;
    search_all(specification, &mut objects, options);

    for Object { key, schedule, result, order } in &objects {
        if let SearchResult::Stuck(stuck) = result {
            let stuck = &schedule.entries[*stuck];
            conclusion.findings.add(Anomaly::Nonlinearizable, stuck.op.completed, || {
                let order: Vec<_> = order.iter().map(|&entry| &schedule.entries[entry]).collect();
                evidence(history, key, &order, stuck)
            });
        }
    }
    for (limit, name) in [(Limit::Time, "time"), (Limit::Memory, "memory")] {
        let mut open = objects.iter().filter(|object| object.result == SearchResult::GaveUp(limit));
        if let Some(first) = open.next() {
            let others = match open.count() {
                0 => String::new(),
                count => format!(" and {}", plural(count, "other")),
            };
            let subject = subject(&first.key);
            let reason = format!("the search reached its {name} limit for {subject}{others}");
            conclusion.reasons.push(reason);
        }
    }
    // A write in doubt counts once a read has seen it, since the start state cannot explain that.
    let start = specification.start();
    let shows_a_write = |entry: &Entry<S::Operation>| {
        entry.op.outcome == Outcome::Ok
            && specification.step(&start, &entry.operation).as_ref() != Some(&start)
    };
    if !objects.iter().flat_map(|object| &object.schedule.entries).any(shows_a_write) {
        conclusion.reasons.push("no write is known to have happened".into());
    }
    Ok(conclusion)
}

fn split<'a, S: Specification>(
    history: &'a History,
    specification: &S,
    conclusion: &mut Conclusion,
) -> Result<Vec<Object<'a, S>>, InputError> {
    let mut by_key = IndexMap::<Datum, Vec<_>, RandomState>::default();
    for call in &history.calls {
        let op = history.op(call.op);
        let operation =
            specification.operation(call).map_err(|it| history.error(op.last_event(), it))?;
        let is_read_only = specification.is_read_only(&operation);
        match op.outcome {
            Outcome::Fail => continue,
            Outcome::Info if is_read_only => continue,
            Outcome::Info => {}
            Outcome::Ok => {
                conclusion.values_read += u64::from(is_read_only);
                conclusion.values_committed += u64::from(!is_read_only);
                let activity = if is_read_only { Activity::Poll } else { Activity::Send };
                conclusion.note_activity(activity, || op.is_successful_work());
                conclusion.note_activity(Activity::Cas, || &*call.function == "cas");
            }
        }
        let key = specification.key(call).clone().into_key();
        by_key.entry(key).or_default().push(Entry { operation, is_read_only, call, op });
    }
    // Checked apart from the key that it was meant for, it would raise a false alarm.
    if let Some(keyless) = by_key.get(&Datum::Nil).filter(|_| by_key.len() > 1) {
        let cause = "this operation has no key, and others have";
        return Err(history.error(keyless[0].op.invoked, cause));
    }
    let object = |(key, entries)| {
        let result = SearchResult::GaveUp(Limit::Memory);
        Object { key, schedule: Schedule::new(entries), result, order: Vec::new() }
    };
    Ok(by_key.into_iter().map(object).collect())
}

/// Searches all keys with a little memory, then the undecided ones with more. So a hard key cannot
/// take all the time from easy ones, and no result depends on the number of threads.
fn search_all<S: Specification>(specification: &S, objects: &mut [Object<S>], options: &Options) {
    let deadline = Instant::now().checked_add(options.search_time);
    let attempt = |object: &mut Object<S>, bytes| {
        if object.result == SearchResult::GaveUp(Limit::Memory) {
            (object.result, object.order) =
                search::run(specification, &object.schedule, deadline, bytes);
        }
    };
    let whole = options.search_memory_bytes;
    if objects.len() > 1 {
        let share = whole / rayon::current_num_threads();
        for bytes in [share.min(FIRST_ATTEMPT_BYTES), share] {
            objects.par_iter_mut().with_max_len(1).for_each(|object| attempt(object, bytes));
        }
    }
    objects.iter_mut().for_each(|object| attempt(object, whole));
}

fn subject(key: &Datum) -> String {
    key.name_unless_nil().map_or_else(|| "the history".into(), |name| format!("key {name}"))
}

fn evidence<O>(history: &History, key: &Datum, order: &[&Entry<O>], stuck: &Entry<O>) -> Evidence {
    let interval = |Entry { call, op, .. }: &Entry<O>| {
        let is_ok = op.outcome == Outcome::Ok;
        let value = if is_ok && call.result != Datum::Nil { &call.result } else { &call.argument };
        Interval {
            process: history.process_number(call.op),
            label: format!("{} {}", shorten(&call.function, 40), value.brief()),
            outcome: op.outcome,
            invoked_ns: history.time(op.invoked),
            completed_ns: is_ok.then(|| history.time(op.completed)),
        }
    };
    let describe = |entry: &Entry<O>| {
        format!("`{}` (line {})", interval(entry).label, history.line(entry.op.last_event()))
    };
    let last = |count| &order[order.len().saturating_sub(count)..];
    let worked = match order.len() {
        0 => "the start".into(),
        length => format!(
            "the longest order that was found, which has {} and ends with {}",
            plural(length, "operation"),
            last(3).iter().map(|entry| describe(entry)).join(", ")
        ),
    };
    let sentence = format!(
        "no order explains {}: {} of process {} cannot follow {worked}",
        subject(key),
        describe(stuck),
        history.process_name(stuck.call.op)
    );
    let shown = last(MAX_SHOWN).iter();
    let events = shown.clone().map(|entry| entry.op.last_event());
    let order = shown.map(|entry| interval(entry)).collect();
    Evidence::new(sentence, events.chain([stuck.op.invoked, stuck.op.completed]))
        .picture(Picture::Stretch { order, stuck: interval(stuck) })
        .key(key.name_unless_nil())
}
