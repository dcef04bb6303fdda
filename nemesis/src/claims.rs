//! Which faults are active, and which parts of which nodes each has to itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cluster::NodeName;

/// A part of a node that only one fault can have at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim(pub &'static str);

impl Claim {
    /// The payload. It runs when the fault starts, and no other fault ends or freezes it.
    pub const PROCESS: Self = Self("process");
    /// The data folder.
    pub const DISK: Self = Self("disk");
    pub const CLOCK: Self = Self("clock");
}

/// What the runner and a fault tell each other. Each is cancelled or set once, when it becomes true.
#[derive(Clone, Default)]
pub(crate) struct Signals {
    pub(crate) injected: CancellationToken,
    /// The only target that it hits, if it strikes the first.
    pub(crate) struck: Arc<SetOnce<NodeName>>,
    pub(crate) took_effect: Arc<SetOnce<bool>>,
    /// The fault is to end now.
    pub(crate) release: CancellationToken,
    /// It only waits for its nodes to be ready.
    pub(crate) undone: CancellationToken,
}

/// The faults that have started and are not yet healed, by id.
#[derive(Clone, Default)]
pub(crate) struct ActiveFaults(Arc<Mutex<BTreeMap<u32, ActiveFault>>>);

#[derive(Default)]
struct ActiveFault {
    label: String,
    targets: Vec<NodeName>,
    claims: &'static [Claim],
    /// Other nodes, whose payloads it has claimed since it began.
    seized: Vec<NodeName>,
    signals: Signals,
    /// Another fault has been active since this one began.
    has_overlapped: bool,
    /// When another fault was last undone.
    other_undone: Option<Instant>,
}

impl ActiveFault {
    fn has(&self, node: &NodeName, claim: Claim) -> bool {
        (self.targets.contains(node) && self.claims.contains(&claim))
            || (claim == Claim::PROCESS && self.seized.contains(node))
    }
}

impl ActiveFaults {
    pub(crate) fn labels(&self) -> Vec<String> {
        self.0.lock().values().map(|fault| fault.label.clone()).collect()
    }

    pub(crate) fn is_hit(&self, node: &NodeName) -> bool {
        self.0.lock().values().any(|it| it.targets.contains(node) || it.seized.contains(node))
    }

    /// The label of a fault that has one of these claims on the node.
    pub(crate) fn holder(&self, node: &NodeName, claims: &[Claim]) -> Option<String> {
        let holds = |fault: &&ActiveFault| claims.iter().any(|&claim| fault.has(node, claim));
        self.0.lock().values().find(holds).map(|fault| fault.label.clone())
    }

    /// Those of the faults with these ids that are still active.
    pub(crate) fn signals(&self, ids: &[u32]) -> Vec<Signals> {
        let all = self.0.lock();
        ids.iter().filter_map(|id| Some(all.get(id)?.signals.clone())).collect()
    }

    pub(crate) fn add(
        &self,
        id: u32,
        label: &str,
        targets: &[NodeName],
        claims: &'static [Claim],
    ) -> Lease {
        let mut all = self.0.lock();
        all.values_mut().for_each(|other| other.has_overlapped = true);
        let (label, targets, has_overlapped) = (label.into(), targets.into(), !all.is_empty());
        let fault = ActiveFault { label, targets, claims, has_overlapped, ..Default::default() };
        let signals = fault.signals.clone();
        all.insert(id, fault);
        Lease { all: self.clone(), id, signals }
    }
}

/// Keeps one fault active, with its claims, until it is dropped.
pub(crate) struct Lease {
    all: ActiveFaults,
    id: u32,
    pub(crate) signals: Signals,
}

impl Lease {
    pub(crate) fn has_overlapped(&self) -> bool {
        self.all.0.lock()[&self.id].has_overlapped
    }

    /// The last moment at which another fault was in force, which may be now.
    pub(crate) fn last_disturbed(&self) -> Option<Instant> {
        let all = self.all.0.lock();
        let is_disturbed =
            all.iter().any(|(&id, other)| id != self.id && !other.signals.undone.is_cancelled());
        is_disturbed.then(Instant::now).or(all[&self.id].other_undone)
    }

    /// Whether another fault may have killed or paused one of this fault's targets.
    pub(crate) fn target_may_be_down(&self) -> bool {
        let all = self.all.0.lock();
        all[&self.id].targets.iter().any(|node| self.is_taken(&all, node))
    }

    /// Claims a node's payload, unless another fault has it.
    pub(crate) fn seize(&self, node: &NodeName) -> bool {
        let mut all = self.all.0.lock();
        let is_free = !self.is_taken(&all, node);
        all.entry(self.id).and_modify(|own| own.seized.extend(is_free.then(|| node.clone())));
        is_free
    }

    pub(crate) fn seized(&self) -> Vec<NodeName> {
        self.all.0.lock()[&self.id].seized.clone()
    }

    pub(crate) fn mark_undone(&self) {
        let mut all = self.all.0.lock();
        if !self.signals.undone.is_cancelled() {
            let others = all.iter_mut().filter(|(id, _)| **id != self.id);
            others.for_each(|(_, other)| other.other_undone = Some(Instant::now()));
            self.signals.undone.cancel();
        }
    }

    fn is_taken(&self, all: &BTreeMap<u32, ActiveFault>, node: &NodeName) -> bool {
        all.iter().any(|(&id, other)| id != self.id && other.has(node, Claim::PROCESS))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.all.0.lock().remove(&self.id);
    }
}
