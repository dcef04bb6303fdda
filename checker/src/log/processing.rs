//! Copiers that drop or repeat an input: `lost-processing` and `duplicate-processing`.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::explain::Access;
use super::values::{ReadId, Status, ValueId};
use super::view::KeyView;
use crate::Anomaly;
use crate::analysis::{Evidence, Findings};
use crate::event::{Activity, Note, Offset};
use crate::history::{Atom, Datum, Flags, History, KeyId, Position};
use crate::text::plural;
use crate::verdict::Conclusion;

/// An output that the final read holds.
type Output<'a> = (&'a KeyView<'a>, ValueId);
/// The outputs of each input.
type Outputs<'a> = HashMap<(KeyId, Atom), Vec<Output<'a>>>;

pub(super) fn check(history: &History, views: &[KeyView], conclusion: &mut Conclusion) {
    let outputs = outputs(views, &mut conclusion.findings);
    let committed = committed_offsets(history);
    let has_copiers =
        history.header.as_ref().is_some_and(|it| it.activities.contains(&Activity::Copy));
    let is_recorded = |view: &&KeyView| match history.logs.atoms.datum(view.log.name) {
        Datum::Integer(key) => committed.contains_key(&key),
        _ => false,
    };
    let input_keys =
        views.iter().flat_map(|view| &view.log.outputs).map(|it| &views[it.input.0 as usize]);
    let unrecorded =
        match input_keys.filter(|_| history.header.is_some()).find(|it| !is_recorded(it)) {
            _ if has_copiers && committed.is_empty() => Some("offsets are".into()),
            key => key.map(|view| format!("offset of key {} is", view.key())),
        };
    conclusion.reasons.extend(unrecorded.map(|what| {
        format!("the copiers' committed {what} not recorded, so a dropped input would not show")
    }));
    if history.run.final_read().is_none() {
        return;
    }
    let mut waiting = 0;
    for (key, (offset, noted)) in committed {
        let Some(id) = history.logs.find(key) else { continue };
        let view = &views[id as usize];
        for read in inputs(view).filter(|&it| !outputs.contains_key(&(id, view.read(it).value))) {
            if view.read(read).offset < offset {
                let at = view.writer(view.value_of_read[read as usize]).last_event();
                let evidence = || lost(view, read, offset, noted);
                conclusion.findings.add(Anomaly::LostProcessing, at, evidence);
            } else {
                waiting += 1;
            }
        }
    }
    if waiting > 0 {
        conclusion.reasons.push(format!("the copiers never got to {}", plural(waiting, "input")));
    }
}

/// Gathers the outputs of each input, and reports the inputs that have several.
fn outputs<'a>(views: &'a [KeyView], findings: &mut Findings) -> Outputs<'a> {
    let mut outputs = Outputs::default();
    for view in views {
        let is_held = |id: ValueId| {
            view.values[id as usize].in_final_read || view.status(id) == Status::Corrupt
        };
        for output in view.log.outputs.iter().filter(|it| is_held(it.send)) {
            outputs.entry(output.input).or_default().push((view, output.send));
        }
    }
    let mut repeated: Vec<_> = outputs.iter().filter(|(_, outputs)| outputs.len() > 1).collect();
    repeated.sort_unstable_by_key(|(_, outputs)| (outputs[0].0.id, outputs[0].1));
    let sentinels: Vec<_> =
        views.iter().filter(|_| !repeated.is_empty()).flat_map(sentinels).collect();
    for (&(key, input), outputs) in repeated.into_iter().filter(|(it, _)| !sentinels.contains(it)) {
        let events = [outputs[0], outputs[1]].map(|(view, id)| view.event(Access::Sent(id)));
        findings.add(Anomaly::DuplicateProcessing, events[0].max(events[1]), || {
            let source = &views[key as usize];
            let [first, second] = [outputs[0], outputs[1]].map(|(view, id)| {
                format!("{}, {}", view.name(Access::Sent(id)), view.describe(Access::Sent(id)))
            });
            let sentence = format!(
                "input {} of key {} has {} outputs in the final read: {first}, and {second}",
                source.show(input),
                source.key(),
                outputs.len()
            );
            Evidence::new(sentence, events)
                .key(source.key())
                .record(source.history.record(key, input))
        });
    }
    outputs
}

fn sentinels<'a>(view: &'a KeyView) -> impl Iterator<Item = (KeyId, Atom)> + 'a {
    let sentinels = view.sent().filter(|&(id, ..)| view.writer(id).has(Flags::SENTINEL));
    sentinels.map(|(_, send, _)| (view.id, send.value))
}

/// For each input key, its last recorded committed offset, and the note that has it.
fn committed_offsets(history: &History) -> BTreeMap<i64, (Offset, Position)> {
    let mut committed = BTreeMap::new();
    for (at, note) in &history.run.notes {
        if let Note::CommittedOffsets(offsets) = note {
            committed.extend(offsets.iter().map(|&(key, offset)| (key, (offset, *at))));
        }
    }
    committed
}

/// Where the final read first has each committed value of a key, sentinels aside.
fn inputs<'a>(view: &'a KeyView) -> impl Iterator<Item = ReadId> + 'a {
    let mut is_seen = vec![false; view.values.len()];
    (0..).zip(&view.value_of_read).filter_map(move |(read, &value)| {
        let is_input = view.reader(read).has(Flags::LAST_ATTEMPT)
            && view.status(value) == Status::Delivered
            && !view.writer(value).has(Flags::SENTINEL);
        (is_input && !std::mem::replace(&mut is_seen[value as usize], true)).then_some(read)
    })
}

fn lost(view: &KeyView, read: ReadId, committed: Offset, noted: Position) -> Evidence {
    let read = Access::Read(read);
    let sentence = format!(
        "{}; the copiers' committed offset, {committed} (line {}), has passed it, but the final read has no output for it",
        view.clause(read),
        view.history.line(noted)
    );
    view.evidence(sentence, &[read], &[noted])
}
