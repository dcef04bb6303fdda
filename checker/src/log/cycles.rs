//! Transactions that depend on each other in a cycle: `G0` and `G1c`.

use rayon::prelude::*;

use super::explain::{Access, describe_op, of_op};
use super::graph::Graph;
use super::values::ReadId;
use super::view::KeyView;
use crate::analysis::{Evidence, Findings};
use crate::history::{History, OpId};
use crate::{Anomaly, Edge, Picture};

/// How many edges of a cycle an example shows.
const MAX_EDGES: usize = 8;

/// Why one transaction comes before another.
#[derive(Clone, Copy)]
enum Dependency {
    /// The other wrote the next record of a key.
    WriteWrite,
    /// The other read its write.
    WriteRead,
}

pub(super) fn check(history: &History, views: &[KeyView], findings: &mut Findings) {
    let search = |dependency| search(history, views, dependency, findings.fork());
    let (g0, g1c) =
        rayon::join(|| search(Dependency::WriteWrite), || search(Dependency::WriteRead));
    findings.merge(g0);
    findings.merge(g1c);
}

/// Cycles that share a transaction count as one, or their number could be exponential.
fn search(
    history: &History,
    views: &[KeyView],
    dependency: Dependency,
    mut findings: Findings,
) -> Findings {
    let graph = Graph::new(history.ops.len(), &candidate_edges(history, views, dependency));
    // They were found from the last to the first.
    for component in graph.components().iter().rev() {
        let first = component.iter().copied().min().expect("a component has several nodes");
        findings.add(dependency.anomaly(), history.op(first).last_event(), || {
            dependency.evidence(history, views, &graph.cycle(first, component))
        });
    }
    findings
}

/// The edges that can be on a cycle, which are few.
///
/// Operations are numbered as they complete, so nearly all edges lead forward. A cycle needs
/// backward edges to return, so it stays within a range of numbers that those cover.
fn candidate_edges(
    history: &History,
    views: &[KeyView],
    dependency: Dependency,
) -> Vec<Vec<(OpId, OpId)>> {
    let backward: Vec<_> =
        views.par_iter().map(|view| dependency.edges(view, |from, to| to < from)).collect();
    // For each operation, the last one of its range.
    let mut reach: Vec<OpId> = (0..history.ops.len() as OpId).collect();
    for &(from, to) in backward.iter().flatten() {
        reach[to as usize] = reach[to as usize].max(from);
    }
    for op in 1..reach.len() {
        reach[op] = reach[op].max(reach[op - 1]);
    }
    for op in (0..reach.len()).rev() {
        reach[op] = reach[reach[op] as usize];
    }
    let is_within_a_range = |from: OpId, to| from < to && to <= reach[from as usize];
    views.par_iter().map(|view| dependency.edges(view, is_within_a_range)).chain(backward).collect()
}

impl Dependency {
    fn anomaly(self) -> Anomaly {
        match self {
            Self::WriteWrite => Anomaly::G0,
            Self::WriteRead => Anomaly::G1c,
        }
    }

    fn edges(self, view: &KeyView, keep: impl Fn(OpId, OpId) -> bool) -> Vec<(OpId, OpId)> {
        match self {
            Self::WriteWrite => {
                let edges = adjacent_writes(view).map(|[a, b]| (view.send(a).op, view.send(b).op));
                edges.filter(|&(from, to)| keep(from, to)).collect()
            }
            Self::WriteRead => {
                let reads = (0..).zip(&view.log.reads).zip(&view.value_of_read);
                let edges = reads.filter_map(|((id, read), &value)| {
                    let writer = view.log.sends.get(value as usize)?.op;
                    (keep(writer, read.op) && source(view, id).is_some())
                        .then_some((writer, read.op))
                });
                edges.collect()
            }
        }
    }

    /// What in this key puts `from` before `to`, in words.
    fn explain(self, view: &KeyView, from: OpId, to: OpId) -> Option<String> {
        if of_op(&view.log.sends, from, |it| it.op).is_empty() {
            return None;
        }
        Some(match self {
            Self::WriteWrite => {
                let [a, b] = adjacent_writes(view)
                    .find(|pair| pair.map(|it| view.send(it).op) == [from, to])?;
                let (a, b) = (view.name(Access::Sent(a)), view.short_name(Access::Sent(b)));
                format!("wrote {a} just before {b}")
            }
            Self::WriteRead => {
                let read = of_op(&view.log.reads, to, |it| it.op)
                    .find(|&it| source(view, it) == Some(from))?;
                format!("wrote {}", view.name(Access::Read(read)))
            }
        })
    }

    fn evidence(self, history: &History, views: &[KeyView], cycle: &[OpId]) -> Evidence {
        let (kind, link) = match self {
            Self::WriteWrite => ("write-write", " of"),
            Self::WriteRead => ("write-read", ", which was read by"),
        };
        let (mut clauses, mut edges) = (Vec::new(), Vec::new());
        for (&from, &to) in cycle.iter().zip(cycle.iter().cycle().skip(1)).take(MAX_EDGES) {
            let explained =
                views.iter().find_map(|view| Some((view, self.explain(view, from, to)?)));
            let (view, reason) = explained.expect("every edge comes from a key");
            let [from, to] = [from, to].map(|op| describe_op(history, op));
            clauses.push(format!("{from} {reason}{link} {to}"));
            edges.push(Edge { from, label: format!("{kind} on key {}", view.key()) });
        }
        if let Some(&next) = cycle.get(MAX_EDGES) {
            let rest = format!("{} more like these", cycle.len() - MAX_EDGES);
            clauses.push(format!("and {rest}"));
            edges.push(Edge { from: describe_op(history, next), label: rest });
        }
        let sentence =
            format!("{} transactions depend on each other: {}", cycle.len(), clauses.join("; "));
        let events = cycle.iter().take(MAX_EDGES + 1).map(|&op| history.op(op).last_event());
        Evidence::new(sentence, events).picture(Picture::Cycle { edges })
    }
}

/// Each write, with the one after it. Two at one offset have no order.
fn adjacent_writes<'a>(view: &'a KeyView) -> impl Iterator<Item = [u32; 2]> + 'a {
    view.order.windows(2).filter(|pair| pair[0].0 < pair[1].0).map(|pair| [pair[0].1, pair[1].1])
}

/// The transaction that a read depends on, unless the read is an anomaly of its own.
fn source(view: &KeyView, read: ReadId) -> Option<OpId> {
    let value = view.value_of_read[read as usize];
    (view.status(value).is_committed() && !view.is_phantom(read)).then(|| view.send(value).op)
}
