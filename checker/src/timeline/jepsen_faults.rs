//! The faults of a history from elsewhere, guessed from the names of its nemesis's events.

use std::collections::BTreeMap;

use crate::event::{FaultEvent, FaultStage};
use crate::history::{Datum, History};

/// Faults that are ended by an event of another name.
const HEALED_BY: [(&str, &str); 4] =
    [("kill", "start"), ("kill", "restart"), ("pause", "resume"), ("bump-clock", "reset-clock")];

pub(super) fn convert(history: &History) -> Vec<(u64, FaultEvent)> {
    let mut stages = Vec::new();
    let mut open = BTreeMap::<String, Vec<FaultEvent>>::new();
    let events = &history.run.foreign_faults;
    // Beside `kill`, a bare `start` is the restart of nodes, even if none is down.
    let start_heals = events.iter().any(|(_, function, _)| function == "kill");
    let mut rest = events.as_slice();
    while let [(at, function, asked), later @ ..] = rest {
        // Jepsen records each twice, when it begins and when it is done.
        let done = later.first().filter(|(_, next, _)| next == function);
        rest = &later[usize::from(done.is_some())..];
        let (done_at, value) = done.map_or((at, asked), |(at, _, value)| (at, value));

        let ended: Vec<_> =
            open.extract_if(.., |kind, _| heals(function, kind)).flat_map(|it| it.1).collect();
        let is_healing = !ended.is_empty()
            || matches!(
                function.split('-').next(),
                Some("stop" | "heal" | "reset" | "resume" | "restart")
            )
            || function == "start" && start_heals;
        let healed =
            ended.into_iter().map(|fault| FaultEvent { stage: FaultStage::Healed, ..fault });
        stages.extend(healed.map(|fault| (history.time(*done_at), fault)));
        if !is_healing {
            let kind = match function.as_str() {
                "start" => "nemesis",
                name => name.strip_prefix("start-").unwrap_or(name),
            };
            let fault = FaultEvent {
                id: *at,
                kind: kind.into(),
                label: kind.into(),
                stage: FaultStage::Start,
                nodes: nodes(value),
                detail: (*value != Datum::Nil).then(|| value.brief()),
            };
            stages.push((history.time(*at), fault.clone()));
            let effect = FaultEvent { stage: FaultStage::Effect, ..fault.clone() };
            stages.push((history.time(*done_at), effect));
            open.entry(fault.kind.clone()).or_default().push(fault);
        }
    }
    stages
}

fn heals(function: &str, kind: &str) -> bool {
    match function.split_once('-') {
        _ if HEALED_BY.contains(&(kind, function)) => true,
        Some(("stop" | "heal" | "reset", what)) => kind.ends_with(what),
        _ => matches!(function, "stop" | "heal"),
    }
}

/// The nodes in `{:nodes [...]}`, in a map from nodes to results, or in `[:isolated {...}]`.
fn nodes(value: &Datum) -> Vec<String> {
    match value {
        Datum::Map(map) => match map.iter().find(|(key, _)| key.as_text() == Some("nodes")) {
            Some((_, Datum::List(nodes))) => nodes.iter().map(Datum::name).collect(),
            _ => map.iter().map(|(node, _)| node.name()).collect(),
        },
        Datum::List(list) => {
            list.iter().filter(|it| matches!(it, Datum::Map(_))).flat_map(nodes).collect()
        }
        _ => Vec::new(),
    }
}
