//! The log model: keys are append-only logs, written by sends and read by polls.
//!
//! [`values`] matches each read with the send of its value, which shows what committed. [`view`]
//! then works out, for each key, the status of every value and what was at every offset.
//! [`explain`] words the examples, and each other check looks for one family of anomalies.

mod cleanup;
mod cycles;
mod explain;
mod graph;
mod loss;
mod polls;
mod processing;
mod reads;
mod sends;
mod transactions;
mod values;
mod view;

use rayon::prelude::*;

use crate::analysis::Findings;
use crate::event::{Activity, Guarantee, Outcome};
use crate::history::{Flags, History, KeyId};
use crate::verdict::Conclusion;
use crate::{InputError, Options};
use view::{Context, KeyView};

pub(crate) fn check(
    history: &History,
    guarantee: Guarantee,
    options: &Options,
) -> Result<Conclusion, InputError> {
    let keys = values::all(history)?;
    let context = Context::new(history, &keys);
    let check_key = |(mut views, mut findings): (Vec<_>, Findings), (key, values)| {
        let view = KeyView::new(&context, key as KeyId, values);
        loss::check(&view, &mut findings);
        reads::check(&view, guarantee, &mut findings);
        polls::check(&view, &mut findings);
        sends::check(&view, &mut findings);
        views.push(view);
        (views, findings)
    };
    let batches: Vec<_> = keys
        .into_par_iter()
        .enumerate()
        .fold(|| (Vec::new(), Findings::new(options)), check_key)
        .collect();

    let mut conclusion = Conclusion::new(options);
    let mut views = Vec::new();
    for (batch, findings) in batches {
        views.extend(batch);
        conclusion.findings.merge(findings);
    }
    if context.transactional {
        transactions::check(history, &views, &mut conclusion.findings);
        cycles::check(history, &views, &mut conclusion.findings);
    }
    cleanup::check(history, &views, &mut conclusion);
    processing::check(history, &views, &mut conclusion);
    count(history, &views, &mut conclusion);
    Ok(conclusion)
}

fn count(history: &History, views: &[KeyView], conclusion: &mut Conclusion) {
    let mut has_read_a_commit = false;
    for value in views.iter().flat_map(|view| &view.values) {
        conclusion.values_committed += u64::from(value.status.is_committed());
        conclusion.values_read += u64::from(value.is_read());
        has_read_a_commit |= value.status.is_committed() && value.is_read();
    }
    if !has_read_a_commit {
        conclusion.reasons.push("no write was both committed and read".into());
    }
    let is_work = |op| history.op(op).is_successful_work();
    for log in &history.logs.keys {
        let sent = |send: u32| is_work(log.sends[send as usize].op);
        conclusion.note_activity(Activity::Send, || log.sends.iter().any(|send| is_work(send.op)));
        conclusion.note_activity(Activity::Poll, || log.reads.iter().any(|read| is_work(read.op)));
        conclusion
            .note_activity(Activity::Copy, || log.outputs.iter().any(|output| sent(output.send)));
    }
}

/// For each acknowledged value that was read before the final read: the time of its
/// acknowledgement, and that of its first read.
pub(crate) fn first_reads(history: &History) -> Vec<(u64, u64)> {
    let keys = values::all(history).unwrap_or_default();
    let context = Context::new(history, &keys);
    let mut times = Vec::new();
    for (log, key) in history.logs.keys.iter().zip(&keys) {
        let mut is_done = vec![false; key.values.len()];
        for (read, &value) in log.reads.iter().zip(&key.value_of_read) {
            let reader = history.op(read.op);
            if let Some(send) = log.sends.get(value as usize)
                && context.outcome(send) == Outcome::Ok
                && !reader.has(Flags::FINAL)
                && !std::mem::replace(&mut is_done[value as usize], true)
            {
                let committed = history.op(send.op).last_event();
                times.push((history.time(committed), history.time(reader.completed)));
            }
        }
    }
    times
}
