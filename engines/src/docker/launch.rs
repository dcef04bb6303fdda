//! The order in which a cluster comes up.

use std::collections::BTreeSet;
use std::mem::take;
use std::net::Ipv4Addr;

use anyhow::{Context, Result, bail, ensure};
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{ContainerArchiveInfoOptions, CreateContainerOptions};
use futures::future::{join, join_all, try_join_all};
use shakedown_nemesis::{Node, NodeName};
use shakedown_systems::description::{NodeSpec, Server};

use super::archive::archive;
use super::cluster::DockerCluster;
use super::engine::call;
use super::payload::Shared;
use super::ready::START_LIMIT;
use super::{containers, network, program};
use crate::{Cluster, DidNotStart};

impl DockerCluster {
    pub(super) async fn bring_up(&self) -> Result<()> {
        let Shared { engine, run, .. } = &*self.shared;
        check_roster(&self.roster)?;
        let logs = &self.spec.logs.folder;
        std::fs::create_dir_all(logs).with_context(|| format!("cannot make {}", logs.display()))?;

        // The lease comes first: without one, `clean` would remove the rest.
        let lease = run.lease();
        self.make(&lease, containers::lease(run, self.agent_image()?)).await?;
        let (leased, subnet) = join(self.start_attached(&lease), engine.create_network(run)).await;
        let subnet = leased.and(subnet)?;
        self.subnet.get_or_init(|| subnet);
        let names = self.roster.iter().map(|node| node.name.clone());
        let hosts: Vec<_> = names.zip((0..).map(|index| subnet.address(index))).collect();

        // Servers take longest to be ready, so clients are made while they boot. None starts until
        // all have what their faults need.
        let (clients, servers): (Vec<_>, Vec<_>) =
            self.spec.nodes.iter().partition(|node| node.payload.server().is_none());
        all(servers.iter().map(|it| self.make_node(it, &hosts)).collect()).await?;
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
        all(clients.iter().map(|it| self.make_node(it, &hosts)).collect()).await?;
        all(clients.iter().map(|it| self.start_node(&it.node.name)).collect()).await?;
        self.install_program(&self.roster[0].name).await?;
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
        let done = self.shared.closing.run_until_cancelled(work).await;
        done.context("the run is over")?.context(DidNotStart)
    }

    async fn first_ready(&self, node: &NodeName) -> Result<()> {
        let Err(error) = self.until_ready(node, START_LIMIT).await else { return Ok(()) };
        bail!("{error:#}. Its log ends:\n{}", self.log_tail(node, 10).await)
    }

    async fn make_node(&self, spec: &NodeSpec, hosts: &[(NodeName, Ipv4Addr)]) -> Result<()> {
        let Shared { engine, run, .. } = &*self.shared;
        let node = &spec.node;
        let needs = self.needs(&node.name);

        if let Some(attached) = spec.payload.attached() {
            let filler = containers::filler(run, self.image(&attached.image)?, spec);
            self.make(&format!("{}.filler", run.payload(&node.name)), filler).await?;
        }
        let agent = run.agent(&node.name);
        self.make(&agent, containers::agent(run, self.agent_image()?, spec, needs, hosts)).await?;
        self.start_attached(&agent).await?;
        if let Some(mib) = needs.disk_mib {
            engine.create_disk(run, node, mib).await?;
        }

        self.make_payload(spec).await
    }

    pub(super) async fn make_payload(&self, spec: &NodeSpec) -> Result<()> {
        let Shared { engine, run, .. } = &*self.shared;
        let node = &spec.node;
        let (name, needs) = (&run.payload(&node.name), self.needs(&node.name));
        let program = spec.payload.program();
        let image = program.map_or_else(|| self.agent_image(), |it| self.image(&it.image))?;
        self.make(name, containers::payload(run, image, spec, needs)).await?;
        let Some(program) = program else { return self.install_program(&node.name).await };
        ensure!(
            !(needs.clock && self.has_musl(name).await),
            "the clock of {} cannot be moved: that takes glibc, and its image has musl",
            node.name
        );
        if program.files.is_empty() {
            return Ok(());
        }
        engine.upload(name, "/", archive(&program.files)?).await
    }

    async fn start_node(&self, node: &NodeName) -> Result<()> {
        self.payload(node)?.start().await
    }

    async fn has_musl(&self, container: &str) -> bool {
        let path = format!("/lib/ld-musl-{}.so.1", std::env::consts::ARCH);
        let options = Some(ContainerArchiveInfoOptions { path });
        let lookup = self.shared.engine.api.get_container_archive_info(container, options);
        call("look into", container, lookup).await.is_ok()
    }

    /// Fills the volume that all nodes share, once, through whichever agent asks first.
    async fn install_program(&self, through: &NodeName) -> Result<()> {
        let Shared { engine, run, .. } = &*self.shared;
        let install = || async {
            let executable = self.spec.executable.clone();
            let pack = tokio::task::spawn_blocking(move || program::pack(&executable)).await??;
            engine.upload(&run.agent(through), program::FOLDER, pack).await
        };
        self.program.get_or_try_init(install).await.copied()
    }

    async fn make(&self, name: &str, container: ContainerCreateBody) -> Result<()> {
        ensure!(!self.shared.closing.is_cancelled(), "cannot make {name}: the run is over");
        let options = CreateContainerOptions { name: Some(name.to_owned()), ..Default::default() };
        let create = self.shared.engine.api.create_container(Some(options), container);
        call("create", name, create).await.map(drop)
    }

    /// Starts a container that ends when this cluster is dropped or its process dies.
    async fn start_attached(&self, container: &str) -> Result<()> {
        let input = self.shared.engine.input(container).await?;
        self.stdins.lock().await.push(input);
        self.shared.engine.start(container).await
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
    let most = network::CAPACITY;
    ensure!((1..=most).contains(&roster.len()), "a cluster has from 1 to {most} nodes");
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
