//! Finds a fault's nodes in the live cluster, and waits until they are free.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use tokio::sync::SetOnce;
use tokio::time::{Instant, sleep, timeout};

use crate::claims::{ActiveFaults, Claim, Lease};
use crate::cluster::{Node, NodeName, Nodes, Role, Service, State, Timing};
use crate::hit::POLL;
use crate::plan::Plan;
use crate::step::{Injection, injections};
use crate::target::{Target, members};

pub(super) struct Resolver<'a> {
    pub(super) active: ActiveFaults,
    nodes: &'a dyn Nodes,
    service: &'a dyn Service,
    timing: &'a Timing,
    /// The longest that another fault may be in the way.
    longest_wait: Duration,
    /// What each named step hit; nothing if it found no target.
    names: BTreeMap<String, Struck>,
    /// What the first fault with each pin hit.
    pins: BTreeMap<String, Struck>,
}

/// The nodes that a step hit.
#[derive(Clone)]
enum Struck {
    All(Vec<NodeName>),
    /// One of its targets, which may not be known yet.
    First(Arc<SetOnce<NodeName>>),
}

impl Struck {
    fn nodes(&self) -> Vec<NodeName> {
        match self {
            Self::All(nodes) => nodes.clone(),
            Self::First(node) => node.get().cloned().into_iter().collect(),
        }
    }
}

/// A fault's targets, their peers, and its hold on them.
type Found = (Vec<NodeName>, Vec<NodeName>, Lease);

impl<'a> Resolver<'a> {
    pub(super) fn new(plan: &'a Plan, nodes: &'a dyn Nodes, service: &'a dyn Service) -> Self {
        let timing = &plan.setting.timing;
        let longest = injections(&plan.steps).map(|it| it.expected_length).max();
        let longest_wait = longest.unwrap_or_default() + timing.start_limit();
        let (active, names, pins) = Default::default();
        Self { active, nodes, service, timing, longest_wait, names, pins }
    }

    /// Fails, with the last obstacle, if the fault finds no target in time.
    pub(super) async fn resolve(&mut self, injection: &Injection) -> Result<Found> {
        let found = self.keep_trying(injection).await;
        let struck = match &found {
            Ok((.., lease)) if injection.spec.fault().strikes_first() => {
                Struck::First(lease.signals.struck.clone())
            }
            Ok((targets, ..)) => Struck::All(targets.clone()),
            Err(_) => Struck::All(Vec::new()),
        };
        if let (Some(pin), Ok(_)) = (&injection.aim.pin, &found) {
            self.pins.insert(pin.clone(), struck.clone());
        }
        self.names.extend(injection.name.clone().map(|name| (name, struck)));
        found
    }

    /// Lets later steps know a node, or none, by a name.
    pub(super) fn name(&mut self, name: &str, node: Option<NodeName>) {
        self.names.insert(name.into(), Struck::All(node.into_iter().collect()));
    }

    /// The nodes of a target that has only names: of steps, groups or nodes.
    pub(super) fn named(&self, target: &Target) -> Vec<NodeName> {
        let nodes = |name: String| match self.names.get(&name) {
            Some(struck) => struck.nodes(),
            None => members(self.nodes.roster(), &name).iter().map(|it| it.name.clone()).collect(),
        };
        target.parts().iter().map(ToString::to_string).flat_map(nodes).sorted().dedup().collect()
    }

    async fn keep_trying(&self, injection: &Injection) -> Result<Found> {
        for part in injection.aim.parts() {
            let missed = self.names.get(&part.to_string()).is_some_and(|it| it.nodes().is_empty());
            ensure!(!missed, "the step `{part}` hit nothing");
        }
        if let Some(except) = &injection.aim.except {
            let spared = self.named(except);
            let all = match &injection.aim.target {
                target if target.has_only_names() => self.named(target),
                _ => injection.spec.candidates.clone(),
            };
            ensure!(all.iter().any(|it| !spared.contains(it)), "`except` spares all its targets");
        }
        if let Some(from) = injection.aim.from.as_ref().filter(|it| it.has_only_names())
            && let [node] = &self.named(&injection.aim.target)[..]
        {
            // No wait can change what names stand for.
            let is_fixed = injection.aim.target.has_only_names();
            ensure!(!is_fixed || self.named(from) != [node.clone()], "both sides are {node}");
        }
        // An election gets the cluster's time to recover. Other faults get time to end, too.
        let (timing, latest) = (self.timing, Instant::now() + self.longest_wait);
        let (mut began, mut others) = (Instant::now(), self.active.labels());
        let mut deadline = began + timing.recovery;
        loop {
            // Progress from before another fault ended says nothing of what came of that one.
            if others != self.active.labels() {
                (began, others) = (Instant::now(), self.active.labels());
            }
            let was_alone = others.is_empty();
            let obstacle = match self.attempt(injection, began).await {
                Ok(found) => return Ok(found),
                Err(obstacle) => obstacle,
            };
            if !was_alone {
                deadline = latest.min(Instant::now() + timing.recovery);
            }
            if Instant::now() >= deadline {
                return Err(obstacle);
            }
            sleep(POLL).await;
        }
    }

    async fn attempt(&self, injection: &Injection, began: Instant) -> Result<Found> {
        let (label, active) = (&injection.spec.label, self.active.labels());
        let has_room = |overlap| active.len() < overlap as usize && !active.contains(label);
        ensure!(injection.overlap.is_none_or(has_room), "earlier faults did not end in time");
        let claims = injection.spec.claims;
        let targets = match injection.aim.pin.as_ref().and_then(|pin| self.pins.get(pin)) {
            Some(pinned) => pinned.nodes(),
            None => self.nodes_of(injection, &injection.aim.target, true).await?,
        };
        ensure!(!targets.is_empty(), "the first fault with its pin hit nothing");
        for node in &targets {
            if let Some(label) = self.active.holder(node, claims) {
                bail!("`{label}` holds {node}");
            }
            if claims.contains(&Claim::PROCESS) {
                let state = self.nodes.state(node).await?;
                ensure!(state == State::Running, "{node} is {state}");
            }
        }
        // An application that is starting, or waits for its group, has no work in flight. But a
        // script that lays one fault over another means to.
        let waits_for_work = active.is_empty() || injection.overlap.is_some();
        if let Some(working) = self.service.at_work_since(began).filter(|_| waits_for_work) {
            ensure!(!working.is_empty(), "the application makes no progress");
            let instances = members(self.nodes.roster(), Node::APP);
            let is_idle = |node: &NodeName| {
                instances.iter().any(|it| it.name == *node) && !working.contains(node)
            };
            ensure!(!targets.iter().all(is_idle), "{} holds no partition", targets[0]);
        }
        let mut peers = Vec::new();
        if injection.spec.kind.has_peers() {
            let from = injection.aim.from.clone().unwrap_or(Target::new("servers"));
            peers = self.nodes_of(injection, &from, false).await?;
            ensure!(targets.len() > 1 || peers != targets, "both sides are {}", targets[0]);
        }
        let lease = self.active.add(injection.id, label, &targets, claims);
        Ok((targets, peers, lease))
    }

    /// If `pick`, a role stands for one of its holders, and `except` applies.
    async fn nodes_of(
        &self,
        injection: &Injection,
        target: &Target,
        pick: bool,
    ) -> Result<Vec<NodeName>> {
        let spared = injection.aim.except.iter().filter(|_| pick).flat_map(|it| self.named(it));
        let (spared, mut nodes) = (Vec::from_iter(spared), Vec::new());
        for part in target.parts() {
            if let Target::Role(role) = part {
                let mut holders = self.holders(injection, role).await?;
                holders.retain(|node| !spared.contains(node));
                holders.sort_by_key(|node| {
                    let is_claimed = self.active.holder(node, injection.spec.claims).is_some();
                    let was_tried = injection.tried.iter().any(|tried| tried.contains(node));
                    (nodes.contains(node), is_claimed, was_tried, self.active.is_hit(node))
                });
                nodes.extend(holders.into_iter().take(if pick { 1 } else { usize::MAX }));
            } else if let Target::Share(_, group) = part {
                let mut pool = self.named(&Target::new(group.as_deref().unwrap_or("brokers")));
                pool.shuffle(&mut ChaCha8Rng::seed_from_u64(injection.seed));
                nodes.extend(pool.into_iter().find(|it| !spared.contains(it)));
            } else {
                nodes.extend(self.named(part).into_iter().filter(|it| !spared.contains(it)));
            }
        }
        nodes.sort();
        nodes.dedup();
        ensure!(!nodes.is_empty(), "no node is `{target}`");
        Ok(nodes)
    }

    /// In an order that the fault's seed fixes.
    async fn holders(&self, injection: &Injection, role: &Role) -> Result<Vec<NodeName>> {
        let question = self.service.holders(role.clone(), injection.aim.key);
        let answer = timeout(self.timing.recovery, question).await;
        let mut holders = (answer.map_err(anyhow::Error::from).flatten())
            .with_context(|| format!("could not find the {role}"))?;
        ensure!(!holders.is_empty(), "no node is the {role}");
        holders.sort();
        holders.shuffle(&mut ChaCha8Rng::seed_from_u64(injection.seed));
        Ok(holders)
    }
}
