//! Which faults struck a case: those on the nodes that handled it, while it went wrong.

use std::cmp::Reverse;

use shakedown_checker::Anomaly;
use shakedown_checker::event::{ExitCause, Note};

use super::trail::{Trail, ended};
use super::{Basis, Evidence};
use crate::measure::{FaultWindow, seconds};

/// Faults that follow each other this closely act together.
const GAP_SECONDS: f64 = 2.0;
const MOST: usize = 8;

/// What a kind of fault can do by itself. Of several faults, the greatest is the likeliest cause.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    Slows,
    /// It sets the scene for another fault.
    Arranges,
    Interrupts,
    Destroys,
}

fn harm(fault: &FaultWindow) -> Harm {
    match fault.kind.as_str() {
        "clock" | "cpu-limit" | "delay" | "loss" | "reset" | "slow-disk" | "throttle" => {
            Harm::Slows
        }
        "add-partitions" | "elect-leader" | "hold" | "reassign" => Harm::Arranges,
        "corrupt" | "disk-failure" | "power" | "wipe" => Harm::Destroys,
        _ => Harm::Interrupts,
    }
}

/// The likeliest cause comes first, and then the others in order of time.
pub(super) fn find<'a>(trail: &Trail, evidence: &Evidence<'a>) -> (Basis, Vec<&'a FaultWindow>) {
    let Trail { span, .. } = *trail;
    let until = span.end.max(trail.seconds);
    let begun = evidence.windows.iter().filter(|it| it.start_seconds <= until);
    // Only our own histories are sure to have every fault, and one with no proof of effect may have had one.
    if begun.clone().next().is_none() && evidence.timeline.header.is_some() {
        return (Basis::NoFault, Vec::new());
    }
    let exits =
        Vec::from_iter(evidence.timeline.notes.iter().filter_map(|(time, note)| match note {
            Note::NodeExit { node, cause: ExitCause::Fault, .. } => Some((seconds(*time), node)),
            _ => None,
        }));
    let effective = begun.filter(|it| it.took_effect || ended_a_process(it, &exits));
    let concerned = Vec::from_iter(effective.filter(|it| concerns(it, trail, evidence)));
    let chief = chief_node(trail, evidence);
    let in_span =
        concerned.iter().filter(|it| it.start_seconds <= span.end && it.end() >= span.start);
    let likeliest = in_span.min_by_key(|it| {
        let hits_chief = chief.is_some_and(|chief| it.nodes.iter().any(|node| node == chief));
        let hits_server = it.nodes.iter().any(|node| is_server(node, evidence));
        // Of equals the first counts, or for a stall the one nearest to its onset.
        let distance_ms =
            trail.last_success.map(|last| ((it.start_seconds - ended(last)).abs() * 1e3) as u64);
        (Reverse((harm(it), hits_chief, hits_server)), distance_ms)
    });
    // A record's whole life has been searched, but a stall or a crash can come long after its cause.
    let last = concerned
        .iter()
        .filter(|_| trail.send.is_none())
        .max_by(|a, b| a.end().total_cmp(&b.end()));
    match (likeliest, last) {
        (Some(first), _) => (Basis::Struck, with_companions(first, &concerned)),
        (None, Some(first)) => (Basis::LastBefore, with_companions(first, &concerned)),
        (None, None) => (Basis::Unknown, Vec::new()),
    }
}

/// A `stop` whose grace runs out has missed, and has killed its node all the same.
fn ended_a_process(fault: &FaultWindow, exits: &[(f64, &String)]) -> bool {
    let later = &exits[exits.partition_point(|it| it.0 < fault.start_seconds)..];
    later.iter().take_while(|it| it.0 <= fault.end()).any(|it| fault.nodes.contains(it.1))
}

fn is_server(node: &String, evidence: &Evidence) -> bool {
    evidence.timeline.header.as_ref().is_none_or(|it| it.nodes.contains(node))
}

/// Any server may have a part, as a replica, a coordinator or a controller. A client has one only if
/// it touched the record, or could have taken it from a queue.
fn concerns(fault: &FaultWindow, trail: &Trail, evidence: &Evidence) -> bool {
    let is_about_writing = trail.is_missing() || trail.anomaly == Anomaly::Duplicate;
    let reads = trail.reads.iter().filter(|_| !is_about_writing);
    let touches = trail.send.iter().chain(&trail.outputs).chain(reads);
    let has_touched = |node: &String| touches.clone().any(|it| it.by.node.as_deref() == Some(node));
    trail.offset().is_none()
        || fault.nodes.is_empty()
        || fault.nodes.iter().any(|node| is_server(node, evidence) || has_touched(node))
}

/// The node on which the record depended most: its copier, or else its leader.
fn chief_node<'a>(trail: &Trail<'a>, evidence: &Evidence<'a>) -> Option<&'a str> {
    match trail.anomaly {
        Anomaly::DuplicateProcessing | Anomaly::LostProcessing => {
            trail.outputs.iter().chain(&trail.reads).next()?.by.node.as_deref()
        }
        // Any replica may be the one that is wrong.
        Anomaly::ReplicaDivergence => None,
        _ => trail.holders(evidence.timeline)?.leader.as_deref(),
    }
}

/// A fault, and those that overlap it or each other. `all` are in the order of their start.
fn with_companions<'a>(first: &'a FaultWindow, all: &[&'a FaultWindow]) -> Vec<&'a FaultWindow> {
    let is_first = |it: &FaultWindow| std::ptr::eq(it, first);
    let (mut chain, mut end) = (Vec::<&FaultWindow>::new(), f64::NEG_INFINITY);
    for &fault in all.iter().filter(|it| harm(it) > Harm::Slows || is_first(it)) {
        if fault.start_seconds > end + GAP_SECONDS {
            if chain.iter().any(|it| is_first(it)) {
                break;
            }
            chain.clear();
        }
        chain.push(fault);
        end = end.max(fault.end());
    }
    let place = chain.iter().position(|it| is_first(it)).expect("it is among all");
    chain.remove(place);
    let nearest = chain.into_iter().skip(place.saturating_sub(MOST - 2));
    [first].into_iter().chain(nearest).take(MOST).collect()
}
