//! One cluster's containers on Kubernetes.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use futures::future::{try_join, try_join_all};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use itertools::Itertools;
use parking_lot::Mutex;
use shakedown_nemesis::{Exec, NodeName, Output, State};
use shakedown_systems::description::{Image, NodeSpec, Payload, Place, full_host_name};
use tokio::sync::SetOnce;

use super::api::Kubernetes;
use super::link::Link;
use super::manifests::{AGENT, LEASE, Manifests, pod_name};
use super::pods::{Placed, Pods};
use super::registry::Registry;
use super::supervisor::protocol::{Order, Status};
use super::{isolation, namespaces};
use crate::archive::archive;
use crate::cluster::{Containers, Directions, Ending, Printed, Process, Run, bash};

pub(super) struct PodContainers {
    api: Kubernetes,
    registry: Arc<Registry>,
    run: Arc<Run>,
    pods: Arc<Pods>,
    lease: Mutex<Option<Arc<Link>>>,
    nodes: Mutex<BTreeMap<NodeName, Node>>,
}

#[derive(Clone)]
struct Node {
    address: Ipv4Addr,
    machine: String,
    agent: Arc<Link>,
    /// With the variables of its commands.
    payload: Option<(Arc<Link>, BTreeMap<String, String>)>,
    /// How many payloads it has been given.
    generation: u32,
}

impl PodContainers {
    pub(super) fn new(api: Kubernetes, registry: Arc<Registry>, run: Arc<Run>) -> Self {
        let (pods, (lease, nodes)) = (Arc::new(Pods::new(&api, &run.id)), Default::default());
        Self { api, registry, run, pods, lease, nodes }
    }

    fn manifests(&self) -> Manifests<'_> {
        Manifests { run: &self.run, registry: &self.registry }
    }

    fn node(&self, name: &NodeName) -> Result<Node> {
        self.nodes.lock().get(name).cloned().with_context(|| format!("{name} has no pod"))
    }

    fn payload(&self, name: &NodeName) -> Result<(Arc<Link>, BTreeMap<String, String>)> {
        self.node(name)?.payload.with_context(|| format!("{name} has no payload"))
    }

    fn addresses(&self) -> Vec<(NodeName, Ipv4Addr)> {
        self.nodes.lock().iter().map(|(name, it)| (name.clone(), it.address)).collect()
    }

    fn links(&self) -> Vec<Arc<Link>> {
        let nodes = self.nodes.lock().clone().into_values();
        let links = nodes.flat_map(|it| it.payload.map(|it| it.0).into_iter().chain([it.agent]));
        links.chain(self.lease.lock().clone()).collect()
    }

    async fn order(&self, node: &NodeName, order: Order) -> Result<Status> {
        self.payload(node)?.0.order(order).await.with_context(|| format!("on {node}"))
    }

    /// Whatever breaks a link is the environment's doing, and ends the run.
    fn watched(&self, name: &NodeName, link: Link) -> Arc<Link> {
        let (run, pods, name, breakage) =
            (self.run.clone(), self.pods.clone(), name.clone(), link.breakage());
        tokio::spawn(async move {
            if let Some(why) = breakage.await {
                run.report_trouble(&name, &explain(pods, name.clone(), anyhow!(why)).await);
            }
        });
        Arc::new(link)
    }

    /// Nothing made in the namespace can outlast it, so all but the namespace may be given up half way.
    async fn unless_over<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.run.closing.run_until_cancelled(work).await.context("the run is over")?
    }

    async fn start_pods(&self) -> Result<()> {
        let specs = &self.run.spec.nodes;
        let zones = &self.api.machines().await?.zones_of_racks(specs);
        let mut manifests = vec![self.manifests().lease()?];
        for spec in specs {
            manifests.push(
                self.manifests()
                    .node(spec, spec.node.rack.as_ref().and_then(|it| zones.get(it)))?,
            );
        }
        let placing = self.api.placing.lock().await;
        try_join_all(Vec::from_iter(manifests.into_iter().map(|it| self.pods.place(it)))).await?;
        drop(placing);

        let lease = async {
            let (placed, link) = self.pods.reach(LEASE).await?;
            let link = self.watched(&NodeName(LEASE.into()), link);
            *self.lease.lock() = Some(link.clone());
            anyhow::Ok((placed.address, link))
        };
        let nodes = specs.iter().map(|spec| async move {
            let name = &spec.node.name;
            let (Placed { address, machine }, link) = self.pods.reach(&pod_name(name)).await?;
            let node = Node {
                address,
                machine,
                agent: self.watched(name, link),
                payload: None,
                generation: 0,
            };
            self.nodes.lock().insert(name.clone(), node);
            anyhow::Ok(())
        });
        let ((outside, lease), _) = try_join(lease, try_join_all(Vec::from_iter(nodes))).await?;
        isolation::isolate(self, &self.addresses(), (outside, &lease)).await
    }

    /// Has the machine pull the images of upgrades now, and not while the node is down. As on Docker, the
    /// data folder starts with what a user's image has there.
    async fn sample_images(&self, spec: &NodeSpec) -> Result<()> {
        let (name, pod) = (&spec.node.name, &pod_name(&spec.node.name));
        let Some(own) = spec.payload.program().map(|it| &it.image) else { return Ok(()) };
        let variants = self
            .run
            .spec
            .variants
            .iter()
            .flat_map(|it| &it.nodes)
            .filter(|it| it.node.name == *name);
        let later = Vec::from_iter(
            variants.filter_map(|it| Some(&it.payload.program()?.image)).filter(|it| *it != own),
        );
        for (number, image) in later.into_iter().enumerate() {
            self.pods
                .add(pod, self.manifests().sample(image, &format!("sample-{number}"))?)
                .await?;
        }
        if let Some(data) = spec.node.data.as_ref().filter(|_| !matches!(own, Image::Built(_))) {
            let sample = self.pods.add(pod, self.manifests().sample(own, "sample")?).await?;
            let copy = r#"[ ! -d "/proc/$2/root$1" ] || cp -a "/proc/$2/root$1/." "$1""#;
            <dyn Containers>::script(self, name, copy, &[data, &sample.pid.to_string()]).await?;
        }
        Ok(())
    }

    /// Fails if a pod is lost or a machine is cut off, so that the system is not blamed for that.
    async fn confirm_cluster(&self) -> Result<()> {
        let nodes = self.nodes.lock().clone();
        try_join_all(Vec::from_iter(nodes.keys().map(|it| self.confirm_node(it)))).await?;
        let lease = self.lease.lock().clone().context("the cluster has no lease")?;
        let machines = nodes.values().map(|it| (&it.machine, it.address)).into_group_map();
        let reached =
            machines.iter().map(|(machine, pods)| isolation::confirm_reach(&lease, machine, pods));
        try_join_all(Vec::from_iter(reached)).await.map(drop)
    }

    async fn add_payload(&self, spec: &NodeSpec) -> Result<()> {
        let name = &spec.node.name;
        let Node { agent, generation, .. } = self.node(name)?;
        let container = self.manifests().payload(spec, &format!("payload-{generation}"))?;
        let link = self.watched(name, self.pods.add(&pod_name(name), container).await?);

        // The kubelet writes `/etc/hosts` anew for each container.
        let host =
            |(NodeName(name), address)| format!("{address} {name} {}", full_host_name(&name));
        let hosts = self.addresses().into_iter().map(host).join("\n");
        let script = r#"set -e; echo "$1" >>/etc/hosts; shakedown internal engine unpack "$2""#;
        let files = archive(spec.payload.program().iter().flat_map(|it| &it.files))?;
        let output = agent.run(bash(script, &[&hosts, &link.pid.to_string()]), files).await?;
        ensure!(output.code == 0, "cannot put files into {name}: {}", output.stderr.trim());

        let payload = Some((link, self.run.environment(spec)));
        self.nodes
            .lock()
            .entry(name.clone())
            .and_modify(|it| (it.payload, it.generation) = (payload, generation + 1));
        Ok(())
    }
}

/// Kubernetes's own reason for a broken link, if it has one.
async fn explain(pods: Arc<Pods>, node: NodeName, error: anyhow::Error) -> anyhow::Error {
    pods.doom(&pod_name(&node)).await.ok().flatten().map_or(error, anyhow::Error::msg)
}

#[async_trait]
impl Containers for PodContainers {
    async fn open(&self) -> Result<()> {
        self.api.create_namespace(&self.run.id, self.registry.pull_secret.as_deref()).await?;
        self.unless_over(self.start_pods()).await
    }

    async fn make_node(&self, spec: &NodeSpec) -> Result<()> {
        self.unless_over(self.sample_images(spec)).await?;
        self.unless_over(self.add_payload(spec)).await
    }

    async fn replace_payload(&self, spec: &NodeSpec) -> Result<()> {
        let (old, _) = self.payload(&spec.node.name)?;
        self.unless_over(self.add_payload(spec)).await.map(|()| old.close())
    }

    fn address(&self, node: &NodeName) -> Result<IpAddr> {
        Ok(self.node(node)?.address.into())
    }

    fn machines(&self) -> BTreeMap<NodeName, String> {
        self.nodes.lock().iter().map(|(name, it)| (name.clone(), it.machine.clone())).collect()
    }

    async fn exec(&self, node: &NodeName, place: Place, exec: Exec) -> Result<Output> {
        let (link, mut env) = match place {
            Place::Agent => (self.node(node)?.agent, BTreeMap::new()),
            Place::Image => self.payload(node)?,
        };
        env.extend(exec.env);
        link.run(Exec { env, ..exec }, Vec::new()).await.with_context(|| format!("on {node}"))
    }

    async fn try_out(&self, spec: &NodeSpec, command: Vec<String>) -> Result<Output> {
        self.unless_over(self.exec(
            &spec.node.name,
            Place::Image,
            Exec { command, ..Exec::default() },
        ))
        .await
    }

    async fn exec_on_machines(&self, exec: Exec) -> Result<Vec<Output>> {
        self.confirm_cluster().await?;
        let nodes =
            self.machines().into_iter().unique_by(|it| it.1.clone()).map(|it| it.0).collect_vec();
        try_join_all(nodes.iter().map(|node| self.exec(node, Place::Agent, exec.clone()))).await
    }

    async fn start(&self, spec: &NodeSpec) -> Result<Process> {
        let command = match &spec.payload {
            Payload::Own(arguments) => [&self.registry.program()?.command[..], arguments].concat(),
            other => match other.program().context("it has no program")? {
                program if program.command.is_empty() => {
                    self.run.image(&program.image)?.command.clone()
                }
                program => program.command.clone(),
            },
        };
        let (name, (link, env)) = (&spec.node.name, self.payload(&spec.node.name)?);
        let started =
            link.start(Exec { command, env, timeout: None }, spec.payload.server().is_none());
        let Process { output, input } =
            started.await.with_context(|| format!("cannot start {name}"))?;
        let (pods, name) = (self.pods.clone(), name.clone());
        Ok(Process {
            output: output
                .or_else(move |error| explain(pods.clone(), name.clone(), error).map(Err))
                .boxed(),
            input,
        })
    }

    async fn ending(&self, spec: &NodeSpec) -> Result<Ending> {
        let Status { code, is_out_of_memory, .. } =
            self.order(&spec.node.name, Order::Report).await?;
        Ok(Ending {
            code: code.context("its output broke off while it ran")?,
            is_out_of_memory,
            is_whole: true,
        })
    }

    async fn confirm_node(&self, node: &NodeName) -> Result<()> {
        if let Some(why) = self.pods.doom(&pod_name(node)).await? {
            bail!("{node}: {why}");
        }
        let Node { agent, payload, .. } = self.node(node)?;
        let link = payload.map_or(agent, |it| it.0);
        link.order(Order::Report).await.map(drop).with_context(|| format!("on {node}"))
    }

    async fn state(&self, node: &NodeName) -> Result<State> {
        Ok(match self.order(node, Order::Report).await? {
            Status { code: Some(code), .. } => State::Exited { code },
            Status { is_paused: true, .. } => State::Paused,
            Status { .. } => State::Running,
        })
    }

    async fn signal(&self, node: &NodeName, signal: &str) -> Result<()> {
        self.order(node, Order::Signal(signal.into())).await.map(drop)
    }

    async fn set_paused(&self, node: &NodeName, is_paused: bool) -> Result<()> {
        self.order(node, if is_paused { Order::Pause } else { Order::Resume }).await.map(drop)
    }

    async fn limit_cpu(&self, node: &NodeName, percent: Option<u32>) -> Result<()> {
        self.order(node, Order::LimitCpu(percent)).await.map(drop)
    }

    async fn times_throttled(&self, node: &NodeName) -> Result<u64> {
        Ok(self.order(node, Order::Report).await?.times_throttled)
    }

    fn archive<'a>(&'a self, node: &NodeName, folder: &str) -> BoxStream<'a, Result<Bytes>> {
        let tar = bash(r#"tar -cC "$(dirname "$1")" -- "$(basename "$1")""#, &[folder]);
        let code = Arc::new(SetOnce::new());
        let printed = self.node(node).map(|it| it.agent.stream(tar, Vec::new(), code.clone()));
        let pieces = stream::iter([printed]).try_flatten().map_ok(|piece| match piece {
            Printed::Out(bytes) => bytes,
            Printed::Err(_) => Bytes::new(),
        });
        // With 1, it says that a file changed while it was read.
        let end = async move {
            ensure!(matches!(code.get(), Some(0 | 1)), "`tar` failed");
            Ok(Bytes::new())
        };
        pieces.chain(stream::once(end)).boxed()
    }

    async fn keep(&self) -> Result<Directions> {
        self.api.keep_namespace(&self.run.id).await?;
        // A node that is lost cannot stay.
        futures::future::join_all(self.links().iter().map(|it| it.order(Order::Stay))).await;
        let kubectl = shlex::try_join([
            "kubectl",
            "--context",
            &self.api.context,
            "-n",
            &namespaces::name(&self.run.id),
        ])?;
        let first = pod_name(&self.run.spec.nodes[0].node.name);
        Ok(Directions {
            list: format!("{kubectl} get pods"),
            enter: format!("{kubectl} exec -it {first} -c {AGENT} -- bash"),
            remove: "shakedown clean --engine kubernetes",
        })
    }

    async fn ping(&self) -> Result<()> {
        self.api.ping().await
    }

    async fn remove(&self) -> Result<()> {
        self.api.remove_namespace(&self.run.id).await
    }

    fn release(&self) {
        self.links().iter().for_each(|it| it.close());
    }
}
