//! Outputs whose records name their input: `lost-processing`, `duplicate-processing`,
//! `unexpected-output` and `reordered-processing`.

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::ledger::{Fed, Held, Ledger};
use crate::Anomaly;
use crate::analysis::{Evidence, Findings};
use crate::event::Key;
use crate::event::app::{Content, Yield};
use crate::history::{NEVER, Position};
use crate::text::plural;
use crate::verdict::Conclusion;

/// An input that went wrong.
pub(super) struct Case {
    pub(super) anomaly: Anomaly,
    /// Its position among the inputs.
    pub(super) input: usize,
    /// By when it had gone wrong.
    pub(super) until: Position,
}

/// Returns the first case of each anomaly.
pub(super) fn check(ledger: &Ledger, output: usize, conclusion: &mut Conclusion) -> Vec<Case> {
    let (declared, findings) = (&ledger.pipeline.outputs[output], &mut conclusion.findings);
    let name = &declared.name;
    let by_input = by_input(ledger, output, findings);
    let (is_obscure, overtaken) = (ledger.is_obscure(output), overtaken(ledger, &by_input));
    let (mut cases, mut waiting) = (Vec::<Case>::new(), 0);
    for (place, (input, held)) in ledger.inputs.iter().zip(&by_input).enumerate() {
        let Yield::Records(owed) = input.yields[output] else { continue };
        let Some(anomaly) = judge(ledger, output, input, held) else {
            waiting +=
                usize::from(input.place.is_some() && !input.is_due && held.len() < owed as usize);
            continue;
        };
        if let Some(&at) = ledger.vanished.get(&(output, input.id))
            && anomaly == Anomaly::LostProcessing
        {
            // The application did its work, and the store lost it.
            let until = ledger.fault_between(at, NEVER).unwrap_or(at);
            findings.add(Anomaly::LostWrite, until, || {
                let input = ledger.describe(input);
                Evidence::new(format!("`{name}` had a record of {input}, and has lost it"), [at])
            });
            keep_first(&mut cases, Case { anomaly: Anomaly::LostWrite, input: place, until });
            continue;
        }
        let until = match held.last() {
            _ if anomaly == Anomaly::LostProcessing && is_obscure => continue,
            Some(last) if anomaly != Anomaly::LostProcessing => last.at,
            _ => overtaken[place],
        };
        let (began, sent) = input.sent.unwrap_or((until, until));
        let fallback = if anomaly == Anomaly::LostProcessing { sent } else { until };
        findings.add(anomaly, ledger.last_fault_between(began, until).unwrap_or(fallback), || {
            let found = match held.len() {
                0 => "none".into(),
                count => format!(
                    "{count}, at {}",
                    held.iter().take(3).map(|it| ledger.locate(it.record)).join(" and ")
                ),
            };
            let diverted =
                if ledger.is_diverted(output, input) { " besides its dead letter" } else { "" };
            let (input_name, owed) = (ledger.describe(input), plural(owed as usize, "record"));
            let sentence =
                format!("{input_name} should yield {owed} in `{name}`, and has {found}{diverted}");
            Evidence::new(sentence, held.iter().take(3).map(|it| it.at).chain([sent]))
        });
        keep_first(&mut cases, Case { anomaly, input: place, until });
    }
    if declared.ordered {
        cases.extend(check_order(ledger, output, findings));
    }
    if waiting > 0 {
        conclusion
            .reasons
            .push(format!("{} had not reached `{name}` by the end", plural(waiting, "input")));
    }
    cases
}

fn keep_first(cases: &mut Vec<Case>, case: Case) {
    if cases.iter().all(|it| it.anomaly != case.anomaly) {
        cases.push(case);
    }
}

type Records<'a> = SmallVec<[Held<'a>; 1]>;

/// The records of each input. Reports those that name none.
fn by_input<'a>(ledger: &Ledger<'a>, output: usize, findings: &mut Findings) -> Vec<Records<'a>> {
    let mut all = vec![Records::new(); ledger.inputs.len()];
    for &held in &ledger.outputs[output] {
        match (ledger.place_of(&held.record.2), held.record.2.input()) {
            (Some(place), _) => all[place].push(held),
            (None, Some(id)) => findings.add(Anomaly::UnexpectedOutput, held.at, || {
                let (name, place) =
                    (&ledger.pipeline.outputs[output].name, ledger.locate(held.record));
                Evidence::new(
                    format!("`{name}` names input {id} at {place}, and there is no such input"),
                    [held.at],
                )
            }),
            (None, None) => {}
        }
    }
    all
}

fn judge(ledger: &Ledger, output: usize, input: &Fed, held: &[Held]) -> Option<Anomaly> {
    let Yield::Records(owed) = input.yields[output] else { return None };
    let (owed, times) = (u64::from(owed), input.times());
    let (least, most) = match ledger.is_diverted(output, input) {
        // It may have been given up half way.
        true => (0, (owed * times.end()).saturating_sub(1)),
        // Any input may become a dead letter.
        false if !ledger.pipeline.outputs[output].instead_of.is_empty() => {
            (owed * times.start(), owed.max(1) * times.end())
        }
        false => (owed * times.start(), owed * times.end()),
    };
    let count = held.len() as u64;
    let has_parts = held.len() > 1 && matches!(held[0].record.2, Content::PartOf(..));
    let parts = has_parts.then(|| held.iter().map(|it| &it.record.2).unique().count() as u64);
    let is_foreign = owed == 0 && most == 0 || *times.end() == 0;
    if parts.unwrap_or(count) < least {
        Some(Anomaly::LostProcessing)
    } else if count > 0 && is_foreign || parts.is_some_and(|it| it > owed.max(1)) {
        Some(Anomaly::UnexpectedOutput)
    } else if count > most || parts.is_some_and(|it| count > it * times.end()) {
        Some(Anomaly::DuplicateProcessing)
    } else {
        None
    }
}

/// For each input, when a record of a later one from its partition first appeared.
fn overtaken(ledger: &Ledger, by_input: &[Records]) -> Vec<Position> {
    let mut earliest = HashMap::<Option<Key>, Position>::default();
    let backwards = ledger.inputs.iter().zip(by_input).rev().map(|(input, held)| {
        let earliest = earliest.entry(input.place.map(|it| it.0)).or_insert(NEVER);
        std::mem::replace(earliest, held.first().map_or(NEVER, |it| it.at).min(*earliest))
    });
    let mut all = backwards.collect_vec();
    all.reverse();
    all
}

/// Only an input's first record counts, since a replay goes back by its nature. Records in different
/// partitions have no order.
fn check_order(ledger: &Ledger, output: usize, findings: &mut Findings) -> Option<Case> {
    let (mut is_named, mut first) = (vec![false; ledger.inputs.len()], None);
    let mut latest = HashMap::<_, (&Fed, &Held)>::default();
    for held in &ledger.outputs[output] {
        let Some(place) = ledger.place_of(&held.record.2) else { continue };
        let input = &ledger.inputs[place];
        let Some((key, _)) = input.place.filter(|_| !std::mem::replace(&mut is_named[place], true))
        else {
            continue;
        };
        let ahead = latest.entry((key, input.record_key, held.record.0)).or_insert((input, held));
        if ahead.0.place <= input.place {
            *ahead = (input, held);
            continue;
        }
        findings.add(Anomaly::ReorderedProcessing, held.at, || {
            let [early, late] = [input, ahead.0].map(|it| ledger.describe(it));
            let [here, there] = [held, ahead.1].map(|it| ledger.locate(it.record));
            let sentence = format!("{early} came out at {here}, after the later {late} at {there}");
            Evidence::new(sentence, [ahead.1.at, held.at])
        });
        first.get_or_insert(Case {
            anomaly: Anomaly::ReorderedProcessing,
            input: place,
            until: held.at,
        });
    }
    first
}
