//! Transactions that are not atomic, isolated or fenced: `torn-transaction`, `precommitted-read`
//! and `unfenced-commit`.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::explain::{Access, describe_op};
use super::values::{Status, ValueId};
use super::view::KeyView;
use crate::Anomaly;
use crate::analysis::{Evidence, Findings};
use crate::event::Note;
use crate::history::{History, OpId, Position};

pub(super) fn check(history: &History, views: &[KeyView], findings: &mut Findings) {
    torn(history, views, findings);
    precommitted(history, views, findings);
    unfenced(history, views, findings);
}

/// Every write, key by key, with its transaction and its status.
fn writes<'a>(
    views: &'a [KeyView],
) -> impl Iterator<Item = (&'a KeyView<'a>, ValueId, OpId, Status)> {
    views.iter().flat_map(|view| {
        view.sent().map(move |(id, send, value)| (view, id, send.op, value.status))
    })
}

fn torn(history: &History, views: &[KeyView], findings: &mut Findings) {
    // For each transaction that is not reported yet, the first of its losses.
    let mut losses = HashMap::default();
    for (view, id, op, _) in writes(views).filter(|write| matches!(write.3, Status::Lost(_))) {
        losses.entry(op).or_insert((view, Access::Sent(id)));
    }
    if losses.is_empty() {
        return;
    }
    for (view, id, op, _) in writes(views).filter(|write| write.3 == Status::Delivered) {
        let Some((lost_view, lost)) = losses.remove(&op) else { continue };
        let at = history.op(op).last_event();
        findings.add(Anomaly::TornTransaction, at, || {
            let read = view.first_read(id).expect("a delivered value was read");
            let sentence = format!(
                "of the writes of one transaction of {}, {}, but {} is lost",
                describe_op(history, op),
                view.clause(read),
                lost_view.name(lost)
            );
            Evidence::new(sentence, [at, lost_view.event(lost), view.event(read)])
                .record(lost_view.record_of(lost))
        });
    }
}

fn precommitted(history: &History, views: &[KeyView], findings: &mut Findings) {
    let mut cases = BTreeMap::new();
    for view in views {
        for ((id, read), &value) in (0..).zip(&view.log.reads).zip(&view.value_of_read) {
            let send = view.log.sends.get(value as usize);
            if send.is_some_and(|send| send.op == read.op && send.step < read.step) {
                cases.entry(read.op).or_insert((view, Access::Read(id)));
            }
        }
    }
    for (op, (view, read)) in cases {
        findings.add(Anomaly::PrecommittedRead, view.event(read), || {
            let (who, value) = (describe_op(history, op), view.name(read));
            let sentence = format!(
                "a transaction of {who} read its own write, {value}, before it had committed"
            );
            view.evidence(sentence, &[read], &[])
        });
    }
}

fn unfenced(history: &History, views: &[KeyView], findings: &mut Findings) {
    let mut takeovers = HashMap::<u64, Vec<Position>>::default();
    for (at, note) in &history.run.notes {
        if let Note::Takeover { process } = note {
            takeovers.entry(*process).or_default().push(*at);
        }
    }
    if takeovers.is_empty() {
        return;
    }
    let mut zombies = HashMap::default();
    for (id, op) in (0..).zip(&history.ops) {
        let mut times = takeovers.get(&history.process_number(id)).into_iter().flatten();
        zombies.extend(times.find(|&&at| op.invoked < at && at < op.completed).map(|&at| (id, at)));
    }
    for (view, id, op, _) in writes(views).filter(|write| write.3.is_committed()) {
        let Some(takeover) = zombies.remove(&op) else { continue };
        let proof = view.first_read(id).unwrap_or(Access::Sent(id));
        findings.add(Anomaly::UnfencedCommit, history.op(op).last_event(), || {
            let sentence = format!(
                "a successor took over (line {}) before the transaction of {} was told to commit, yet it committed: {}",
                history.line(takeover),
                describe_op(history, op),
                view.clause(proof)
            );
            let op = history.op(op);
            Evidence::new(sentence, [op.invoked, takeover, op.last_event(), view.event(proof)]).record(view.record_of(proof))
        });
    }
}
