//! The app model: an application turns logs of inputs into outputs.
//!
//! The inputs are checked as any log is, so what the broker loses is never put down to the
//! application. [`ledger`] gathers what went in and what came out, [`records`] and [`totals`] compare
//! the two, and [`story`] follows one input.

mod ledger;
mod records;
mod story;
mod totals;

use itertools::Itertools;

use crate::event::app::{Content, Record};
use crate::event::{FaultStage, Guarantee};
use crate::history::History;
use crate::text::plural;
use crate::verdict::Conclusion;
use crate::{InputError, log};
use ledger::Ledger;

/// A fault has work in flight if an input was being sent during it, or this shortly before.
const IN_FLIGHT_NS: u64 = 1_000_000_000;

pub(crate) fn check(history: &History, guarantee: Guarantee) -> Result<Conclusion, InputError> {
    let mut conclusion = log::check(history, guarantee)?;
    let Some(ledger) = Ledger::new(history)? else {
        conclusion.reasons.push("the history describes no application".into());
        return Ok(conclusion);
    };
    conclusion.reasons.extend(idle_faults(&ledger));
    if history.run.final_read().is_none() {
        return Ok(conclusion);
    }
    if !ledger.has_caught_up {
        conclusion.reasons.push("the application was not seen to catch up".into());
    }
    let mut cases = Vec::new();
    for output in 0..ledger.outputs.len() {
        conclusion.reasons.extend(flaws(&ledger, output));
        cases.extend(records::check(&ledger, output, &mut conclusion));
        totals::check(&ledger, output, &mut conclusion.findings);
    }
    let gravest =
        cases.into_iter().min_by_key(|it| (it.anomaly.is_allowed_by(guarantee), it.anomaly));
    conclusion.story = story::tell(&ledger, gravest);
    Ok(conclusion)
}

/// For each acknowledged input that some output named before the final read: when it was
/// acknowledged, and when it was first named.
pub(crate) fn first_reads(history: &History) -> Vec<(u64, u64)> {
    let ledger = Ledger::new(history).ok().flatten();
    let inputs = ledger.iter().flat_map(|it| &it.inputs);
    inputs
        .filter_map(|it| Some((it.acknowledged?, it.first_named?)))
        .map(|(sent, named)| (history.time(sent), history.time(named)))
        .collect()
}

/// Why an output proves too little.
fn flaws(ledger: &Ledger, output: usize) -> Option<String> {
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

/// The faults that only ever hit an application with nothing to do.
fn idle_faults(ledger: &Ledger) -> Vec<String> {
    let history = ledger.history;
    let stages = history.run.faults.iter().into_group_map_by(|(_, fault)| fault.id);
    let sends = ledger.inputs.iter().filter_map(|it| it.sent).sorted_unstable().collect_vec();
    let busy = stages.values().filter_map(|stages| {
        let at = |stage| stages.iter().find(|it| it.1.stage == stage).map(|it| it.0);
        let (start, effect) = (at(FaultStage::Start)?, at(FaultStage::Effect)?);
        let end = at(FaultStage::Healed).unwrap_or(effect);
        let last_send = sends[..sends.partition_point(|it| it.0 < end)].last();
        let is_busy =
            last_send.is_some_and(|it| history.time(it.1) + IN_FLIGHT_NS >= history.time(start));
        Some((&stages[0].1.label, is_busy))
    });
    let labels = busy.into_grouping_map().max().into_iter().filter(|it| !it.1).sorted();
    labels.map(|(label, _)| format!("the fault `{label}` never had inputs in flight")).collect()
}
