//! The app model: an application turns logs of inputs into outputs.
//!
//! The inputs are checked as any log is, so what the broker loses is never put down to the
//! application. [`ledger`] gathers what went in and what came out, [`records`] and [`totals`] compare
//! the two, [`earned`] says why no finding may be too little, and [`story`] follows one input.

mod earned;
mod ledger;
mod records;
mod story;
mod totals;

use crate::event::Guarantee;
use crate::history::History;
use crate::verdict::Conclusion;
use crate::{InputError, Options, log};
use ledger::Ledger;

pub(crate) fn check(
    history: &History,
    guarantee: Guarantee,
    options: &Options,
) -> Result<Conclusion, InputError> {
    let mut conclusion = log::check(history, guarantee, options)?;
    let Some(ledger) = Ledger::new(history)? else {
        conclusion.reasons.push("the history describes no application".into());
        return Ok(conclusion);
    };
    conclusion.reasons.extend(earned::idle_faults(&ledger));
    if history.run.final_read().is_none() {
        return Ok(conclusion);
    }
    if !ledger.has_caught_up {
        conclusion.reasons.push("the application was not seen to catch up".into());
    }
    let (mut cases, mut are_totals_right) = (Vec::new(), true);
    for output in 0..ledger.outputs.len() {
        conclusion.reasons.extend(earned::flaws(&ledger, output));
        conclusion.reasons.extend(earned::only_dead_letters(&ledger, output));
        cases.extend(records::check(&ledger, output, &mut conclusion));
        are_totals_right &= totals::check(&ledger, output, &mut conclusion.findings);
    }
    let gravest =
        cases.into_iter().min_by_key(|it| (it.anomaly.is_allowed_by(guarantee), it.anomaly));
    // A wrong total names no input, and the story of a sound one would mislead.
    if gravest.is_some() || are_totals_right {
        conclusion.story = story::tell(&ledger, gravest);
    }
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
