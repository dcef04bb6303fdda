//! `wire`: one chosen request of a client goes wrong, at a point that no random fault would find.

mod options;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use futures::future::try_join_all;
use futures::stream::FuturesUnordered;
use shakedown_nemesis::{
    Claim, Fault, FaultKind, Hit, Length, NodeKind, NodeName, Nodes, Proof, Scope, Setting, State,
    Target, async_trait,
};

use crate::kafka::wire::{ProxyCommand, ProxyTls, RuleStatus, TAP_SUFFIX, WireAction, handle};
pub(super) use options::LONGEST;
use options::Options;

pub(super) fn kind(tls: Option<ProxyTls>) -> FaultKind {
    let summary = "Loses, delays or holds a client's request, or kills a node at that exact point";
    let make = move |options| Wire { options, tls: tls.clone(), proof: None, dead: None };
    options::declare(FaultKind::with("wire", summary, make))
}

struct Wire {
    options: Options,
    tls: Option<ProxyTls>,
    proof: Option<Proof>,
    /// The node that it has killed, and must start again.
    dead: Option<NodeName>,
}

async fn send(hit: &Hit, client: &NodeName, command: ProxyCommand) -> Result<String> {
    handle::send(&*hit.nodes, client, command).await
}

fn clients(nodes: &dyn Nodes) -> impl Iterator<Item = &NodeName> {
    nodes.roster().iter().filter(|node| node.kind == NodeKind::Client).map(|node| &node.name)
}

impl Wire {
    /// Waits until it fires on any target, or has had its time on all.
    async fn await_hit(&self, hit: &Hit) -> Result<Vec<RuleStatus>> {
        let command = || ProxyCommand::Await { fault: hit.id, limit: self.options.within };
        let mut waits: FuturesUnordered<_> =
            hit.targets.iter().map(|client| send(hit, client, command())).collect();
        let mut statuses = Vec::new();
        while let Some(answer) = waits.try_next().await? {
            let status: RuleStatus =
                serde_json::from_str(&answer).context("cannot read the proxy's answer")?;
            if status.fired.is_some() {
                return Ok(vec![status]);
            }
            statuses.push(status);
        }
        Ok(statuses)
    }

    /// Returns false if the node is another fault's, or is not running.
    async fn kill(&mut self, hit: &Hit, node: &NodeName) -> Result<bool> {
        if !hit.seize(node) || hit.nodes.state(node).await? != State::Running {
            return Ok(false);
        }
        self.dead = Some(node.clone());
        hit.nodes.kill(node).await?;
        // With any other code, it had crashed before the signal came.
        if hit.nodes.state(node).await? != (State::Exited { code: 137 }) {
            return Ok(false);
        }
        let killed = ProxyCommand::Killed { fault: hit.id, node: node.to_string() };
        send(hit, &hit.targets[0], killed).await?;
        Ok(true)
    }

    async fn restart_victim(&mut self, hit: &Hit) -> Result<()> {
        match self.dead.take() {
            Some(node) => hit.restart(&node).await,
            None => Ok(()),
        }
    }

    /// Kills the victim for whom a frame waits, if there is one, and says what came of the fault.
    async fn finish(&mut self, hit: &Hit, statuses: &[RuleStatus]) -> Result<Proof> {
        let RuleStatus { fired: Some(effect), victim, .. } = statuses[0].clone() else {
            return Ok(self.why_not_fired(statuses));
        };
        Ok(match victim.map(NodeName) {
            None => Proof::Effect(effect),
            Some(node) if self.kill(hit, &node).await? => {
                Proof::Effect(format!("killed {node} {effect}"))
            }
            Some(node) => Proof::Missed(format!("{node} was not free to be killed {effect}")),
        })
    }

    fn why_not_fired(&self, statuses: &[RuleStatus]) -> Proof {
        let Options { api, within, optional, action, .. } = &self.options;
        let not_applicable: Option<Vec<_>> =
            statuses.iter().map(|it| it.not_applicable.clone()).collect();
        match not_applicable.and_then(|mut all| all.pop()) {
            Some(evidence) if *optional => return Proof::NotApplicable(evidence),
            Some(evidence) => {
                return Proof::Missed(format!("{evidence}; to allow that, set `optional: true`"));
            }
            None => {}
        }
        let api = api.as_ref().map_or("any".into(), ToString::to_string);
        let matched: u64 = statuses.iter().map(|it| u64::from(it.matched)).sum();
        let reason = match (statuses.iter().any(|it| it.intercepted > 0), action) {
            (false, _) => "none was hit",
            (true, WireAction::Hold) => "one was held, but not let go and answered",
            (true, _) => "one was caught, but nothing came of it",
        };
        let within = humantime::format_duration(*within);
        Proof::Missed(format!("in {within}, {matched} requests matched `{api}`, and {reason}"))
    }
}

#[async_trait]
impl Fault for Wire {
    /// Every client gets a proxy, since a diagram needs the readers' side too.
    async fn prepare(&self, nodes: &dyn Nodes) -> Result<()> {
        try_join_all(clients(nodes).map(|client| handle::start(nodes, client, self.tls.clone())))
            .await
            .map(drop)
    }

    async fn inject(&mut self, hit: &Hit) -> Result<()> {
        if self.options.restarts() {
            // Its successor should find something to take over, and its leader must be known.
            let command = ProxyCommand::AwaitWrite { limit: self.options.within };
            hit.stop.run_until_cancelled(send(hit, &hit.targets[0], command)).await.transpose()?;
        }
        hit.each(|client| send(hit, client, ProxyCommand::Arm(self.options.rule(hit)))).await?;
        if self.options.restarts() {
            self.kill(hit, &hit.targets[0]).await?;
            self.restart_victim(hit).await?;
        }
        if let Some(statuses) = hit.stop.run_until_cancelled(self.await_hit(hit)).await {
            self.proof = Some(self.finish(hit, &statuses?).await?);
        }
        Ok(())
    }

    async fn verify(&mut self, _: &Hit) -> Result<Proof> {
        Ok(self.proof.clone().unwrap_or(Proof::Missed("the run was cut short".into())))
    }

    async fn heal(&mut self, hit: &Hit) -> Result<()> {
        let disarmed = hit.each(|it| send(hit, it, ProxyCommand::Disarm { fault: hit.id })).await;
        self.restart_victim(hit).await.and(disarmed.map(drop))
    }

    async fn collect(&self, nodes: &dyn Nodes, logs: &Path) -> Result<()> {
        let saves = clients(nodes).map(|client| async move {
            let path = logs.join(format!("{client}{TAP_SUFFIX}"));
            let tap = handle::send(nodes, client, ProxyCommand::Tap).await?;
            let saved = tokio::fs::write(&path, tap).await;
            saved.with_context(|| format!("cannot write {}", path.display()))
        });
        try_join_all(saves).await.map(drop)
    }

    fn check(&self, scope: &Scope) -> Result<()> {
        let only_clients = scope.candidates.iter().all(|node| node.kind == NodeKind::Client);
        ensure!(only_clients, "its target must be a client, since it is a client's wire");
        let kills = self.options.kills() || self.options.restarts();
        ensure!(scope.count == 1 || !kills, "to kill a node, it needs one client as its target");
        self.options.check()
    }

    fn default_target(&self, setting: &Setting) -> Target {
        super::one_client(setting)
    }

    fn claims(&self) -> &'static [Claim] {
        let kills_client = self.options.action == WireAction::KillClient || self.options.restarts();
        if kills_client { &[Claim::PROCESS] } else { &[] }
    }

    fn length(&self, _: &Scope) -> Length {
        match self.options.action {
            WireAction::KillCoordinator | WireAction::KillLeader => Length::Outage,
            _ => Length::Usually(Duration::from_secs(2)),
        }
    }

    fn deadline(&self, _: &Hit) -> Duration {
        2 * self.options.within + Duration::from_mins(2)
    }

    fn variant(&self) -> Option<String> {
        let Options { action, api, early, .. } = &self.options;
        let before = if *early { " before" } else { "" };
        Some(api.as_ref().map_or(action.to_string(), |api| format!("{action}{before} {api}")))
    }
}
