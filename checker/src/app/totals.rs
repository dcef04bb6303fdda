//! Outputs of running counts or sums: `undercount`, `overcount`, and totals that go back.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::ledger::{Held, Ledger};
use crate::Anomaly;
use crate::analysis::{Evidence, Findings};
use crate::event::app::{Content, Yield};
use crate::history::{NEVER, Position};
use crate::text::shorten;

/// One name's total.
#[derive(Default)]
struct Account<'a> {
    /// What its inputs add up to, at least.
    least: i128,
    /// The most that they add up to, after each one's send began.
    most: Vec<(Position, i128)>,
    latest: Option<(i64, Held<'a>)>,
    /// Its first record that more than the inputs so far would explain.
    first_excess: Option<Position>,
}

impl Account<'_> {
    fn most_by(&self, at: Position) -> i128 {
        self.most[..self.most.partition_point(|it| it.0 < at)].last().map_or(0, |it| it.1)
    }
}

/// Returns whether all are right.
pub(super) fn check(ledger: &Ledger, output: usize, findings: &mut Findings) -> bool {
    let mut are_right = true;
    let mut accounts = IndexMap::<&str, Account, RandomState>::default();
    for input in ledger.inputs.iter().filter(|it| !ledger.is_diverted(output, it)) {
        let Yield::Adds(name, amount) = &input.yields[output] else { continue };
        let (account, amount) = (accounts.entry(name).or_default(), i128::from(*amount));
        account.least += amount * i128::from(*input.times().start());
        let most = account.most_by(NEVER) + amount * i128::from(*input.times().end());
        account.most.extend(input.sent.map(|(began, _)| (began, most)));
    }
    let subject = |name: &str| {
        format!(
            "the total of {:?} in `{}`",
            shorten(name, 80),
            ledger.pipeline.outputs[output].name
        )
    };
    for &held in &ledger.outputs[output] {
        let Content::Total(name, total) = &held.record.2 else { continue };
        let account = accounts.entry(name).or_default();
        if i128::from(*total) > account.most_by(held.at) {
            account.first_excess.get_or_insert(held.at);
        }
        let before = account.latest.replace((*total, held));
        let Some((higher, before)) = before.filter(|it| it.0 > *total) else { continue };
        if before.record.0 != held.record.0 {
            // Partitions have no order, and a total only grows.
            account.latest = Some((higher, before));
            continue;
        }
        are_right = false;
        findings.add(
            Anomaly::DuplicateProcessing,
            ledger.last_fault_between(before.at, held.at).unwrap_or(held.at),
            || {
                let place = ledger.locate(held.record);
                let sentence =
                    format!("{} went back from {higher} to {total}, at {place}", subject(name));
                Evidence::new(sentence, [before.at, held.at])
            },
        );
    }
    let is_obscure = ledger.is_obscure(output);
    let end = ledger.history.run.final_read().expect("outputs are checked only after a final read");
    for (name, account) in &accounts {
        let (total, last) =
            account.latest.map_or((0, end), |(total, held)| (total.into(), held.at));
        let (anomaly, at, owed) = match account.most_by(NEVER) {
            most if total > most => {
                (Anomaly::Overcount, account.first_excess.unwrap_or(last), most)
            }
            _ if total < account.least && !is_obscure => (Anomaly::Undercount, last, account.least),
            _ => continue,
        };
        are_right = false;
        findings.add(anomaly, at, || {
            let sentence =
                format!("{} ends at {total}, and its inputs add up to {owed}", subject(name));
            Evidence::new(sentence, [at, last])
        });
    }
    are_right
}
