//! One cluster's containers on a Docker engine.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bollard::models::{ContainerCreateBody, ContainerUpdateBody};
use bollard::query_parameters::{
    CreateContainerOptions, DownloadFromContainerOptions, KillContainerOptions,
    RemoveContainerOptions, RenameContainerOptions,
};
use bytes::Bytes;
use futures::future::join;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use jiff::SignedDuration;
use parking_lot::Mutex;
use reqwest::StatusCode;
use shakedown_nemesis::{Exec, NodeName, Output, State};
use shakedown_systems::description::{NodeSpec, Place};
use tokio::io::AsyncWriteExt;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::bodies::{self, RunId};
use super::engine::{DockerEngine, call, status};
use super::network::Subnet;
use crate::archive::archive;
use crate::cluster::{
    CALL_LIMIT, Containers, Directions, Ending, Input, Process, RUN_LABEL, Run, gather,
};
use crate::program;

/// Docker waits this long for the output of a process that has died. It then ends the stream cleanly,
/// whatever is missing.
const OUTPUT_WAIT: SignedDuration = SignedDuration::from_secs(2);

/// Prints the count from the payload's own cgroup, of version 2 or 1. Podman's API always gives 0.
const THROTTLED: &str = r#"for process in /proc/[0-9]*; do
    [ "$process/ns/mnt" -ef /proc/self/ns/mnt ] ||
        cat "$process"/root/sys/fs/cgroup/{,cpu/}cpu.stat 2>/dev/null
done | sed -n 's/^nr_throttled //p' | head -n 1"#;

pub(super) struct DockerContainers {
    pub(super) engine: DockerEngine,
    pub(super) id: RunId,
    run: Arc<Run>,
    subnet: OnceLock<Subnet>,
    /// Set once the executable is in the volume that all nodes share.
    program: OnceCell<()>,
    /// The standard inputs of the lease and the agents.
    stdins: Mutex<Vec<Input>>,
}

impl DockerContainers {
    pub(super) fn new(engine: DockerEngine, run: Arc<Run>) -> Self {
        let (subnet, program, stdins) = Default::default();
        Self { engine, id: RunId(run.id.clone()), run, subnet, program, stdins }
    }

    fn subnet(&self) -> Result<Subnet> {
        self.subnet.get().copied().context("the cluster has not been launched")
    }

    fn ipv4(&self, node: &NodeName) -> Result<Ipv4Addr> {
        Ok(self.subnet()?.address(self.run.index(node)?))
    }

    fn payload_body(&self, spec: &NodeSpec) -> Result<ContainerCreateBody> {
        let (run, program) = (&self.run, spec.payload.program());
        let image = program.map_or_else(|| run.agent_image(), |it| run.image(&it.image))?;
        let env = Some(bodies::variables(&run.environment(spec)));
        let body = bodies::payload(&self.id, &image.id, spec, run.needs(&spec.node.name));
        Ok(ContainerCreateBody { env, ..body })
    }

    async fn make_payload(&self, spec: &NodeSpec) -> Result<()> {
        let name = &self.id.payload(&spec.node.name);
        self.make(name, self.payload_body(spec)?).await?;
        match spec.payload.program() {
            None => self.install_program(&spec.node.name).await,
            Some(program) if program.files.is_empty() => Ok(()),
            Some(program) => self.engine.upload(name, "/", archive(&program.files)?).await,
        }
    }

    /// Fills the volume that all nodes share, once, through whichever agent asks first.
    async fn install_program(&self, through: &NodeName) -> Result<()> {
        let install = || async {
            let pack = program::pack(&self.engine.executable).await?;
            self.engine.upload(&self.id.agent(through), program::FOLDER, pack.archive).await
        };
        self.program.get_or_try_init(install).await.copied()
    }

    async fn make(&self, name: &str, mut container: ContainerCreateBody) -> Result<()> {
        ensure!(!self.run.closing.is_cancelled(), "cannot make {name}: the run is over");
        if !self.engine.machine.is_snap {
            let options =
                container.host_config.get_or_insert_default().security_opt.get_or_insert_default();
            options.push("no-new-privileges".into());
        }
        let options = CreateContainerOptions { name: Some(name.to_owned()), ..Default::default() };
        let create = self.engine.api.create_container(Some(options), container);
        call("create", name, create).await.map(drop)
    }

    /// Only its anonymous volumes go with it, so the data stays.
    async fn unmake(&self, name: &str) -> Result<()> {
        let options = RemoveContainerOptions { v: true, ..Default::default() };
        call("remove", name, self.engine.api.remove_container(name, Some(options))).await
    }

    /// Starts a container that ends when it is released, or this process dies.
    async fn start_attached(&self, container: &str) -> Result<()> {
        let input = self.engine.input(container).await?;
        self.stdins.lock().push(input);
        self.engine.start(container).await
    }
}

#[async_trait]
impl Containers for DockerContainers {
    async fn open(&self) -> Result<()> {
        // The lease comes first: without one, `clean` would remove the rest.
        let lease = self.id.lease();
        self.make(&lease, bodies::lease(&self.id, &self.run.agent_image()?.id)).await?;
        let (leased, subnet) =
            join(self.start_attached(&lease), self.engine.create_network(&self.id)).await;
        let subnet = leased.and(subnet)?;
        self.subnet.get_or_init(|| subnet);
        Ok(())
    }

    async fn make_node(&self, spec: &NodeSpec) -> Result<()> {
        let (id, run, node) = (&self.id, &self.run, &spec.node);
        if let Some(attached) = spec.payload.attached() {
            let filler = bodies::filler(id, &run.image(&attached.image)?.id, spec);
            self.make(&format!("{}.filler", id.payload(&node.name)), filler).await?;
        }
        let names = run.spec.nodes.iter().map(|it| &it.node.name);
        let hosts: Vec<_> =
            names.map(|it| Ok((it.clone(), self.ipv4(it)?))).collect::<Result<_>>()?;
        let (agent, needs) = (id.agent(&node.name), run.needs(&node.name));
        self.make(&agent, bodies::agent(id, &run.agent_image()?.id, spec, needs, &hosts)).await?;
        self.start_attached(&agent).await?;
        // Podman gives the host that address, and names it `host.docker.internal`.
        let gateway = self.subnet()?.gateway().to_string();
        <dyn Containers>::script(self, &node.name, r#"ip route add unreachable "$1""#, &[&gateway])
            .await?;
        if let Some(mib) = needs.disk_mib {
            self.create_disk(node, mib).await?;
        }
        self.make_payload(spec).await
    }

    async fn equip_agents(&self) -> Result<()> {
        self.install_program(&self.run.spec.nodes[0].node.name).await
    }

    async fn replace_payload(&self, spec: &NodeSpec) -> Result<()> {
        self.unmake(&self.id.payload(&spec.node.name)).await?;
        self.make_payload(spec).await
    }

    fn address(&self, node: &NodeName) -> Result<IpAddr> {
        Ok(self.ipv4(node)?.into())
    }

    async fn exec(&self, node: &NodeName, place: Place, exec: Exec) -> Result<Output> {
        let container = match place {
            Place::Agent => self.id.agent(node),
            Place::Image => self.id.payload(node),
        };
        self.engine.exec(&container, exec).await
    }

    async fn try_out(&self, spec: &NodeSpec, command: Vec<String>) -> Result<Output> {
        let name = &format!("{}.trial", self.id.payload(&spec.node.name));
        let body = ContainerCreateBody { entrypoint: Some(command), ..self.payload_body(spec)? };
        self.make(name, body).await?;
        // A program that is missing fails the start, and on Podman already the attachment.
        let started = async {
            let printed = self.engine.output(name).await?;
            self.engine.start(name).await.map(|()| printed)
        };
        let output = match started.await {
            Err(error) => {
                Output { code: 127, stderr: error.root_cause().to_string(), ..Output::default() }
            }
            Ok(printed) => {
                let output = timeout(CALL_LIMIT, gather(printed)).await??;
                Output {
                    code: self.engine.ended_state(name).await?.exit_code.unwrap_or(-1),
                    ..output
                }
            }
        };
        self.unmake(name).await.map(|()| output)
    }

    async fn exec_on_machines(&self, exec: Exec) -> Result<Vec<Output>> {
        Ok(vec![self.engine.exec(&self.id.lease(), exec).await?])
    }

    async fn start(&self, spec: &NodeSpec) -> Result<Process> {
        let name = &self.id.payload(&spec.node.name);
        let output = self.engine.output(name).await?;
        let input = match spec.payload.server() {
            Some(_) => None,
            None => Some(self.engine.input(name).await?),
        };
        self.engine.start(name).await?;
        Ok(Process { output, input })
    }

    async fn ending(&self, spec: &NodeSpec) -> Result<Ending> {
        let state = self.engine.ended_state(&self.id.payload(&spec.node.name)).await?;
        let is_whole = spec.payload.server().is_some()
            || self.engine.time_since(state.finished_at).await? < OUTPUT_WAIT;
        let code = state.exit_code.context("the engine gives no exit code")?;
        Ok(Ending { code, is_out_of_memory: state.oom_killed == Some(true), is_whole })
    }

    async fn confirm_node(&self, node: &NodeName) -> Result<()> {
        <dyn Containers>::script(self, node, "", &[]).await.map(drop).context("its agent has died")
    }

    async fn state(&self, node: &NodeName) -> Result<State> {
        let state = self.engine.state(&self.id.payload(node)).await?;
        Ok(match (state.paused, state.running) {
            (Some(true), _) => State::Paused,
            (_, Some(true)) => State::Running,
            _ => State::Exited { code: state.exit_code.unwrap_or_default() },
        })
    }

    async fn signal(&self, node: &NodeName, signal: &str) -> Result<()> {
        let (name, options) =
            (&self.id.payload(node), KillContainerOptions { signal: signal.into() });
        match call("signal", name, self.engine.api.kill_container(name, Some(options))).await {
            Err(error) if status(&error) == Some(StatusCode::CONFLICT) => Ok(()),
            // Podman fails in other ways if the process is just ending by itself.
            Err(error) if status(&error).is_some() => {
                self.engine.ended_state(name).await.map(drop).or(Err(error))
            }
            sent => sent,
        }
    }

    async fn set_paused(&self, node: &NodeName, is_paused: bool) -> Result<()> {
        let (api, name) = (&self.engine.api, &self.id.payload(node));
        match is_paused {
            true => call("pause", name, api.pause_container(name)).await,
            false => call("resume", name, api.unpause_container(name)).await,
        }
    }

    async fn limit_cpu(&self, node: &NodeName, percent: Option<u32>) -> Result<()> {
        const PERIOD_MICROS: i64 = 100_000;
        let quota = percent.map_or(-1, |it| PERIOD_MICROS * i64::from(it) / 100);
        let (cpu_period, cpu_quota) = (Some(PERIOD_MICROS), Some(quota));
        let limits = ContainerUpdateBody { cpu_period, cpu_quota, ..Default::default() };
        let name = &self.id.payload(node);
        call("limit the CPU of", name, self.engine.api.update_container(name, limits)).await
    }

    async fn times_throttled(&self, node: &NodeName) -> Result<u64> {
        let count = <dyn Containers>::script(self, node, THROTTLED, &[]).await?;
        Ok(count.trim().parse().unwrap_or(0))
    }

    fn archive<'a>(&'a self, node: &NodeName, folder: &str) -> BoxStream<'a, Result<Bytes>> {
        let options = DownloadFromContainerOptions { path: folder.to_owned() };
        let tar = self.engine.api.download_from_container(&self.id.payload(node), Some(options));
        tar.err_into().boxed()
    }

    async fn keep(&self) -> Result<Directions> {
        let (lease, kept) =
            (self.id.lease(), RenameContainerOptions { name: self.id.kept_lease() });
        call("rename", &lease, self.engine.api.rename_container(&lease, kept)).await?;
        let stdins = std::mem::take(&mut *self.stdins.lock());
        for mut stdin in stdins {
            let line = format!("{}\n", bodies::KEEP);
            let told = timeout(CALL_LIMIT, stdin.write_all(line.as_bytes())).await;
            told?.context("cannot tell an agent to stay")?;
        }
        let (docker, first) =
            (format!("docker -H {}", self.engine.host()), &self.run.spec.nodes[0]);
        Ok(Directions {
            list: format!("{docker} ps -a --filter label={RUN_LABEL}={}", self.id.0),
            enter: format!("{docker} exec -it {} bash", self.id.agent(&first.node.name)),
            remove: "shakedown clean",
        })
    }

    async fn ping(&self) -> Result<()> {
        self.engine.ping().await
    }

    async fn remove(&self) -> Result<()> {
        self.engine.remove_run(&self.id).await
    }

    fn release(&self) {
        self.stdins.lock().clear();
    }
}
