//! The pods of one namespace: making them and their containers, and reaching those.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::Api;
use kube::api::{AttachParams, Patch, PatchParams, PostParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::api::{Kubernetes, Refusal, call};
use super::link::Link;
use super::manifests::AGENT;
use super::namespaces;
use crate::cluster::CALL_LIMIT;

/// How long it may take to find a machine, or add one, and to pull the images.
const START_LIMIT: Duration = Duration::from_mins(10);
const POLL: Duration = Duration::from_millis(250);
const BUFFER_BYTES: usize = 64 << 10;
/// Why a container waits, after a failure.
const STUCK: [&str; 5] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];
/// The kubelet tries again, and a registry that is busy may then answer.
const STUCK_LIMIT: Duration = Duration::from_secs(90);

pub(super) struct Pods(Api<Pod>);

/// Where a pod runs.
pub(super) struct Placed {
    pub(super) address: Ipv4Addr,
    pub(super) machine: String,
}

impl Pods {
    pub(super) fn new(api: &Kubernetes, id: &str) -> Self {
        Self(Api::namespaced(api.client.clone(), &namespaces::name(id)))
    }

    /// Makes a pod, and waits until it has been given a machine.
    pub(super) async fn place(&self, manifest: Value) -> Result<()> {
        let pod: Pod = serde_json::from_value(manifest)?;
        let name = &pod.metadata.name.clone().unwrap_or_default();
        let began = Instant::now();
        while let Err(error) =
            call("create the pod", name, self.0.create(&PostParams::default(), &pod)).await
        {
            // A new namespace gets its service account a moment later.
            let is_early = matches!(error.downcast_ref(), Some(Refusal(403, why)) if why.contains("service account"));
            if !is_early || began.elapsed() > CALL_LIMIT {
                return Err(error);
            }
            sleep(POLL).await;
        }
        self.watch(name, AGENT, |pod| pod.spec.as_ref().is_some_and(|it| it.node_name.is_some()))
            .await
            .map(drop)
    }

    /// Waits until a pod's agent answers.
    pub(super) async fn reach(&self, name: &str) -> Result<(Placed, Link)> {
        let is_running =
            |pod: &Pod| pod.status.as_ref().and_then(|it| it.phase.as_deref()) == Some("Running");
        let placed = placed(self.watch(name, AGENT, is_running).await?);
        let placed = placed.with_context(|| format!("the pod {name} cannot be a node"))?;
        Ok((placed, self.link(name, AGENT).await?))
    }

    /// Adds an ephemeral container, and waits until it answers.
    pub(super) async fn add(&self, pod: &str, container: Value) -> Result<Link> {
        let name = &container["name"].as_str().unwrap_or_default().to_owned();
        let (params, patch) = (
            PatchParams::default(),
            Patch::Strategic(json!({ "spec": { "ephemeralContainers": [container] } })),
        );
        call("add a container to", pod, self.0.patch_ephemeral_containers(pod, &params, &patch))
            .await?;
        // It answers sooner than the API tells of it.
        tokio::select! {
            link = self.link(pod, name) => link,
            Err(error) = self.watch(pod, name, |_| false) => Err(error),
        }
    }

    /// Why Kubernetes is ending a pod, or has.
    pub(super) async fn doom(&self, name: &str) -> Result<Option<String>> {
        let pod = call("look at the pod", name, self.0.get_opt(name)).await?;
        Ok(pod.map_or(Some("its pod was deleted".into()), |it| doom(&it)))
    }

    /// Fails as soon as it is clear that the container will not start.
    async fn watch(
        &self,
        name: &str,
        container: &str,
        is_done: impl Fn(&Pod) -> bool,
    ) -> Result<Pod> {
        let (began, mut stuck_since) = (Instant::now(), None);
        loop {
            let pod = call("look at the pod", name, self.0.get(name)).await?;
            let is_final = |&(_, has_ended): &_| {
                has_ended || stuck_since.get_or_insert_with(Instant::now).elapsed() > STUCK_LIMIT
            };
            if let Some(why) =
                failure(&pod, container).filter(is_final).map(|it| it.0).or_else(|| doom(&pod))
            {
                bail!("the pod {name} did not start: {why}");
            } else if is_done(&pod) {
                return Ok(pod);
            } else if began.elapsed() > START_LIMIT {
                let conditions = pod.status.and_then(|it| it.conditions).unwrap_or_default();
                let why = conditions.into_iter().find_map(|it| it.message).unwrap_or_default();
                bail!("the pod {name} did not start within {START_LIMIT:?}: {why}");
            }
            sleep(POLL).await;
        }
    }

    /// A pod's containers share their sockets, so a command in the agent reaches each supervisor.
    async fn link(&self, pod: &str, container: &str) -> Result<Link> {
        let command = ["shakedown", "internal", "engine", "relay", container];
        let params = AttachParams::default().container(AGENT).stdin(true).stderr(false);
        let params = params.max_stdin_buf_size(BUFFER_BYTES).max_stdout_buf_size(BUFFER_BYTES);
        let mut relay = call("run a command in", pod, self.0.exec(pod, command, &params)).await?;
        let (output, input) = relay.stdout().zip(relay.stdin()).context("it has no streams")?;
        let link = tokio::time::timeout(START_LIMIT, Link::open(output, input, relay)).await?;
        link.with_context(|| format!("the container {container} of {pod} does not answer"))
    }
}

/// An admission controller may have changed the pod. Rules in its network would then be the machine's.
fn placed(pod: Pod) -> Result<Placed> {
    let (spec, status) = pod.spec.zip(pod.status).context("it has no status")?;
    ensure!(
        spec.host_network != Some(true) && spec.host_pid != Some(true),
        "it was given its machine's network or processes"
    );
    let address = status.pod_ips.into_iter().flatten().find_map(|it| it.ip.parse().ok());
    let address = address.context("it has no IPv4 address, which faults need")?;
    Ok(Placed { address, machine: spec.node_name.unwrap_or_default() })
}

fn doom(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let containers = [&status.container_statuses, &status.ephemeral_container_statuses];
    let mut ends = containers
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.state.as_ref()?.terminated.as_ref());
    if ends.any(|it| it.reason.as_deref() == Some("OOMKilled")) {
        return Some("its machine ran out of memory".into());
    }
    let mut conditions = status.conditions.iter().flatten();
    let disruption = conditions.find(|it| it.type_ == "DisruptionTarget" && it.status == "True");
    let has_failed = status.phase.as_deref() == Some("Failed");
    let why = disruption.map(|it| &it.message).or(has_failed.then_some(&status.message));
    match why {
        Some(why) => Some(format!("its pod was ended: {}", why.as_deref().unwrap_or("it failed"))),
        None => pod.metadata.deletion_timestamp.as_ref().map(|_| "its pod was deleted".into()),
    }
}

/// With it comes whether the container has ended.
fn failure(pod: &Pod, container: &str) -> Option<(String, bool)> {
    let status = pod.status.as_ref()?;
    let own = [&status.container_statuses, &status.ephemeral_container_statuses];
    let own = own.into_iter().flatten().flatten().filter(|it| it.name == container);
    let why = |ContainerStatus { name, state, .. }: &ContainerStatus| {
        let state = state.as_ref()?;
        let waiting =
            state.waiting.iter().filter(|it| STUCK.contains(&it.reason.as_deref().unwrap_or("")));
        let ended = state.terminated.iter().filter(|it| it.exit_code != 0);
        let said = waiting.map(|it| &it.message).chain(ended.map(|it| &it.message)).next()?;
        let why = format!("{name}: {}", said.as_deref().unwrap_or("it has ended").trim());
        Some((why, state.terminated.is_some()))
    };
    status.init_container_statuses.iter().flatten().chain(own).find_map(why)
}
