//! The order in which a cluster comes up.

use std::collections::BTreeSet;
use std::mem::take;

use anyhow::{Context, Result, bail, ensure};
use futures::future::{join_all, try_join_all};
use shakedown_nemesis::{Node, NodeName};
use shakedown_systems::description::{NodeSpec, Server};

use super::ready::START_LIMIT;
use super::{ContainerCluster, clock};
use crate::{Cluster, DidNotStart};

/// The most nodes that a small subnet has room for.
pub(crate) const MOST_NODES: usize = 240;

impl ContainerCluster {
    pub(super) async fn bring_up(&self) -> Result<()> {
        check_roster(&self.roster)?;
        let logs = &self.run().spec.logs.folder;
        std::fs::create_dir_all(logs).with_context(|| format!("cannot make {}", logs.display()))?;
        self.containers().open().await?;

        // Servers take longest to be ready, so clients are made while they boot. None starts until
        // all have what their faults need.
        let (clients, servers): (Vec<_>, Vec<_>) =
            self.run().spec.nodes.iter().partition(|node| node.payload.server().is_none());
        all(servers.iter().map(|it| self.make_node(it)).collect()).await?;
        let mut booting = Vec::new();
        for group in servers.chunk_by(|a, b| a.node.group == b.node.group) {
            if server(group[0]).waits {
                self.await_groups(&take(&mut booting)).await?;
            }
            if server(group[0]).is_deferred {
                continue;
            }
            all(group.iter().map(|it| self.start_node(&it.node.name)).collect()).await?;
            booting.push(group);
        }
        all(clients.iter().map(|it| self.make_node(it)).collect()).await?;
        all(clients.iter().map(|it| self.start_node(&it.node.name)).collect()).await?;
        self.containers().equip_agents().await?;
        booting.retain(|group| server(group[0]).waits || !server(group[0]).set_up.is_empty());
        self.await_groups(&booting).await
    }

    /// Waits until each of these groups is ready, and sets it up.
    async fn await_groups(&self, groups: &[&[&NodeSpec]]) -> Result<()> {
        let work = async {
            for group in groups {
                try_join_all(group.iter().map(|it| self.first_ready(&it.node.name))).await?;
                self.set_up(&group[0].node.name, &server(group[0]).set_up).await?;
            }
            anyhow::Ok(())
        };
        let done = self.run().closing.run_until_cancelled(work).await;
        done.context("the run is over")?.context(DidNotStart)
    }

    async fn first_ready(&self, node: &NodeName) -> Result<()> {
        let Err(error) = self.until_ready(node, START_LIMIT).await else { return Ok(()) };
        bail!("{error:#}. Its log ends:\n{}", self.log_tail(node, 10).await)
    }

    async fn make_node(&self, spec: &NodeSpec) -> Result<()> {
        self.containers().make_node(spec).await?;
        self.check_payload(spec).await
    }

    pub(super) async fn check_payload(&self, spec: &NodeSpec) -> Result<()> {
        let has_clock = spec.payload.server().is_some() && self.run().needs(&spec.node.name).clock;
        if has_clock { clock::check(self.containers(), spec).await } else { Ok(()) }
    }

    async fn start_node(&self, node: &NodeName) -> Result<()> {
        self.payload(node)?.start().await
    }
}

fn server(spec: &NodeSpec) -> &Server {
    spec.payload.server().expect("clients were set apart")
}

/// Lets every job finish before it gives the first error, so that no request is left in flight.
async fn all(jobs: Vec<impl Future<Output = Result<()>>>) -> Result<()> {
    join_all(jobs).await.into_iter().collect()
}

/// Names become host names, file names and parts of addresses in the engine's API.
fn check_roster(roster: &[Node]) -> Result<()> {
    ensure!((1..=MOST_NODES).contains(&roster.len()), "a cluster has from 1 to {MOST_NODES} nodes");
    let mut seen = BTreeSet::new();
    for Node { name: NodeName(name), .. } in roster {
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        ensure!(
            plain && (1..=63).contains(&name.len()) && !name.starts_with('-'),
            "{name:?} cannot name a node: use up to 63 letters, digits and hyphens"
        );
        ensure!(seen.insert(name.to_ascii_lowercase()), "two nodes are named {name}");
    }
    Ok(())
}
