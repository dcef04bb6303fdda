//! Follows one input: its write, who held its partition, the faults, its outputs and the commits.

use itertools::Itertools;

use super::ledger::{Fed, Held, Ledger};
use super::records::Case;
use crate::event::app::{Group, Yield};
use crate::event::{ExitCause, FaultStage, Key, Note, Offset};
use crate::history::{NEVER, Position};
use crate::text::{plural, shorten};
use crate::{Moment, Story};

/// Of each kind of moment.
const MOST: usize = 8;

/// With no case, it takes an input that was sent as the first fault struck.
pub(super) fn tell(ledger: &Ledger, case: Option<Case>) -> Option<Story> {
    let history = ledger.history;
    let (input, why, until) = match case {
        Some(Case { anomaly, input, until }) => {
            (&ledger.inputs[input], format!("the first case of {anomaly}"), until)
        }
        None => {
            let fault = ledger.fault_between(0, NEVER)?;
            let is_before = |it: &&Fed| it.is_due && it.acknowledged.is_some_and(|at| at < fault);
            let mut before = ledger.inputs.iter().filter(is_before);
            let slowest = before
                .clone()
                .filter(|it| it.first_named > Some(fault))
                .max_by_key(|it| it.first_named);
            (slowest.or(before.next_back())?, "which was sent before the first fault".into(), fault)
        }
    };
    let ((key, offset), (began, sent)) = (input.place?, input.sent?);
    let record_key = input.record_key.map(|it| format!(" with the key {:?}", shorten(it, 80)));
    let (record_key, partition) = (record_key.unwrap_or_default(), ledger.partition(key));
    let mut moments = vec![(
        began,
        format!("it is written{record_key} to {partition}, and gets offset {offset}"),
    )];
    let (outputs, missing) = outputs(ledger, input);
    let end = outputs.iter().map(|it| it.0).chain([until, sent]).max()?;
    let turning_point = ledger.last_fault_between(began, end.saturating_add(1)).unwrap_or(sent);
    moments.extend(outputs);
    moments.extend(faults(ledger, began, end).take(MOST));
    let (holders, instance) = holders(ledger, key, began, end, turning_point);
    moments.extend(holders.into_iter().take(MOST));
    moments.extend(commits(ledger, key, offset));
    moments.extend(exits(ledger, began, end).take(MOST));
    moments.extend(missing);
    moments.sort_by_key(|it| it.0);
    let moment =
        |(at, text)| Moment { time_ns: history.time(at), line: history.line(at).into(), text };
    Some(Story {
        title: format!("input {}, {why}", input.id),
        moments: moments.into_iter().map(moment).collect(),
        instance,
        time_ns: history.time(turning_point),
    })
}

type Told = (Position, String);

/// Its records, and the outputs that lack some.
fn outputs(ledger: &Ledger, input: &Fed) -> (Vec<Told>, Vec<Told>) {
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    for (output, (declared, held)) in
        ledger.pipeline.outputs.iter().zip(&ledger.outputs).enumerate()
    {
        let name = &declared.name;
        let own = held.iter().filter(|it| it.record.2.input() == Some(input.id));
        let tell = |(it, count): (&Held, usize)| {
            let which = if count == 1 { "a" } else { "another" };
            (it.at, format!("`{name}` has {which} record of it, at {}", ledger.locate(it.record)))
        };
        found.extend(own.clone().zip(1..).take(MOST).map(tell));
        if let Yield::Records(owed) = input.yields[output]
            && let lacking @ 1.. = (owed as usize).saturating_sub(own.count())
            && !ledger.is_diverted(output, input)
        {
            let text =
                format!("in the final read, `{name}` lacks {} of it", plural(lacking, "record"));
            missing.extend(ledger.history.run.final_read().map(|at| (at, text)));
        }
    }
    (found, missing)
}

/// The faults that were in force at some time between two events.
fn faults<'a>(ledger: &'a Ledger, from: Position, to: Position) -> impl Iterator<Item = Told> + 'a {
    let all = &ledger.history.run.faults;
    let over = all.iter().filter(|(at, it)| *at < from && it.stage == FaultStage::Healed);
    let over: foldhash::HashSet<_> = over.map(|it| it.1.id).collect();
    let effects = all.iter().filter(move |(at, it)| {
        *at <= to && it.stage == FaultStage::Effect && !over.contains(&it.id)
    });
    effects.map(|(at, it)| {
        let detail = it.detail.as_deref().unwrap_or("it took effect");
        (*at, format!("fault `{}` on {}: {}", it.label, it.nodes.join(", "), shorten(detail, 300)))
    })
}

fn exits<'a>(ledger: &'a Ledger, from: Position, to: Position) -> impl Iterator<Item = Told> + 'a {
    ledger.history.run.notes.iter().filter_map(move |(at, note)| match note {
        Note::NodeExit { node, code, cause }
            if (from..=to).contains(at) && *cause != ExitCause::Fault =>
        {
            Some((*at, format!("{node} exits with code {code}")))
        }
        _ => None,
    })
}

/// The states of the first group that ever read a key.
fn states<'a>(ledger: &Ledger<'a>, key: Key) -> impl Iterator<Item = (Position, &'a Group)> {
    let all = ledger.history.run.notes.iter().filter_map(|(at, note)| match note {
        Note::Group(group) => Some((*at, group)),
        _ => None,
    });
    let has_key = |it: &Group| {
        it.holders.iter().any(|it| it.0 == key)
            || it.offsets.iter().any(|it| it.0 == key && it.1 > 0)
    };
    let name = all.clone().find(|it| has_key(it.1)).map(|it| &it.1.name);
    all.filter(move |it| Some(&it.1.name) == name)
}

/// Who held a key from one event to another, and who last did by the turning point.
fn holders(
    ledger: &Ledger,
    key: Key,
    from: Position,
    to: Position,
    turning_point: Position,
) -> (Vec<Told>, Option<String>) {
    let (partition, mut changes) =
        (ledger.partition(key), Vec::<(Position, Option<&String>)>::new());
    for (at, group) in states(ledger, key).take_while(|it| it.0 <= to) {
        let holder = group.holders.iter().find(|it| it.0 == key).map(|it| &it.1);
        if changes.last().is_none_or(|last| last.1 != holder) {
            changes.push((at, holder));
        }
    }
    let instance =
        changes.iter().filter(|it| it.0 <= turning_point).filter_map(|it| it.1).next_back();
    let first = changes.partition_point(|it| it.0 <= from).saturating_sub(1);
    let told = changes[first..].iter().map(|&(at, holder)| match holder {
        Some(holder) => (at, format!("{holder} holds {partition}")),
        None => (at, format!("the group rebalances, and nobody holds {partition}")),
    });
    (told.collect(), instance.cloned())
}

/// The last committed offset that had not passed the input, and the first that had.
fn commits(ledger: &Ledger, key: Key, offset: Offset) -> Vec<Told> {
    let commits = || {
        let all = states(ledger, key).filter_map(|(at, group)| {
            Some((at, &group.name, group.offsets.iter().find(|it| it.0 == key)?.1))
        });
        all.dedup_by(|earlier, later| earlier.2 == later.2)
    };
    let (before, passed) =
        (commits().take_while(|it| it.2 <= offset).last(), commits().find(|it| it.2 > offset));
    let tell = |(at, group, committed): (Position, &String, Offset)| {
        let side = if committed > offset { "past this input" } else { "before this input" };
        (
            at,
            format!(
                "`{group}` has committed offset {committed} of {}, {side}",
                ledger.partition(key)
            ),
        )
    };
    before.into_iter().chain(passed).map(tell).collect()
}
