//! Why a run of an application proves too little for a pass.

use foldhash::HashMap;
use itertools::Itertools;

use super::ledger::Ledger;
use crate::event::app::{Content, Record, Yield};
use crate::event::{FaultStage, Note};
use crate::history::{NEVER, Position};
use crate::text::plural;

/// A fault has inputs in flight if one was being sent during it, or this shortly before.
const IN_FLIGHT_NS: u64 = 1_000_000_000;

/// Why an output proves too little.
pub(super) fn flaws(ledger: &Ledger, output: usize) -> Option<String> {
    let (declared, held) = (&ledger.pipeline.outputs[output], &ledger.outputs[output]);
    let mut unreadable = held.iter().filter_map(|it| match it.record {
        Record(_, _, Content::Unreadable(why)) => Some(why),
        _ => None,
    });
    let name = &declared.name;
    match unreadable.next() {
        Some(why) => {
            let records = plural(1 + unreadable.count(), "record");
            Some(format!(
                "{records} of `{name}` could not be read, so a loss would not show: {why}"
            ))
        }
        None => (held.is_empty() && declared.instead_of.is_empty())
            .then(|| format!("`{name}` has nothing from the application")),
    }
}

/// An application that gives up every input loses none, but it has not recovered.
pub(super) fn only_dead_letters(ledger: &Ledger, output: usize) -> Option<String> {
    let calm = ledger.history.run.faults.last().map_or(0, |it| it.0);
    let owing =
        ledger.inputs.iter().filter(|it| it.is_due && it.yields[output] != Yield::Records(0));
    let last = owing.filter(|it| it.sent.is_some_and(|it| it.0 > calm)).collect_vec();
    (!last.is_empty() && last.iter().all(|it| ledger.is_diverted(output, it))).then(|| {
        let (name, inputs) = (&ledger.pipeline.outputs[output].name, plural(last.len(), "input"));
        format!("of {inputs} after the faults, none reached `{name}`: all became dead letters")
    })
}

/// The faults that only ever hit an application with nothing to do, or one that was doing nothing.
pub(super) fn idle_faults(ledger: &Ledger) -> Vec<String> {
    let history = ledger.history;
    let stages = history.run.faults.iter().into_group_map_by(|(_, fault)| fault.id);
    let spans = stages.values().filter_map(|stages| {
        let at = |stage| stages.iter().find(|it| it.1.stage == stage).map(|it| it.0);
        let (start, effect) = (at(FaultStage::Start)?, at(FaultStage::Effect)?);
        Some((start, at(FaultStage::Healed).unwrap_or(effect), &stages[0].1.label))
    });
    let sends = ledger.inputs.iter().filter_map(|it| it.sent).sorted_unstable().collect_vec();
    let (steps, mut calm, mut was_at_work) = (progress(ledger), 0, false);
    let busy = spans.sorted().map(|(start, end, label)| {
        // A fault that is laid over another shares its moment.
        if start >= calm {
            let next = steps.get(steps.partition_point(|&it| it < calm)).unwrap_or(&NEVER);
            was_at_work = *next < start;
        }
        calm = calm.max(end);
        let last_send = sends[..sends.partition_point(|it| it.0 < end)].last();
        let has_inputs =
            last_send.is_some_and(|it| history.time(it.1) + IN_FLIGHT_NS >= history.time(start));
        (label, was_at_work && has_inputs)
    });
    let labels = busy.into_grouping_map().max().into_iter().filter(|it| !it.1).sorted();
    labels.map(|(label, _)| format!("the fault `{label}` never hit work in flight")).collect()
}

/// Where an output appeared, or a group committed further.
fn progress(ledger: &Ledger) -> Vec<Position> {
    let mut committed = HashMap::default();
    let steps = ledger.history.run.notes.iter().filter(|(_, note)| match note {
        Note::Outputs { .. } => true,
        Note::Group(group) => {
            let advances = group.offsets.iter().filter(|&&(key, offset)| {
                offset > committed.insert((&group.name, key), offset).unwrap_or(0)
            });
            advances.count() > 0
        }
        _ => false,
    });
    steps.map(|it| it.0).collect()
}
