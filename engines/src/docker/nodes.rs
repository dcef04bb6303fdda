//! A cluster as faults see it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bollard::models::ContainerUpdateBody;
use bollard::query_parameters::{RemoveContainerOptions, StatsOptions};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Map, Value};
use shakedown_nemesis::{Excuses, Exec, Node, NodeName, Nodes, Output, State};
use shakedown_systems::description::{Image, NodeSpec, Program};

use super::cluster::DockerCluster;
use super::engine::{CALL_LIMIT, call};

#[async_trait]
impl Nodes for DockerCluster {
    fn roster(&self) -> &[Node] {
        &self.roster
    }

    fn address(&self, node: &NodeName) -> Result<IpAddr> {
        let subnet = self.subnet.get().context("the cluster has not been launched")?;
        Ok(subnet.address(self.index(node)?).into())
    }

    async fn exec(&self, node: &NodeName, exec: Exec) -> Result<Output> {
        self.index(node)?;
        self.shared.engine.exec(&self.shared.run.agent(node), exec).await
    }

    async fn state(&self, node: &NodeName) -> Result<State> {
        self.payload(node)?.state().await
    }

    async fn kill(&self, node: &NodeName) -> Result<()> {
        let payload = self.payload(node)?;
        payload.terminate("SIGKILL").await?;
        payload.await_end(CALL_LIMIT).await
    }

    async fn stop(&self, node: &NodeName, grace: Duration) -> Result<()> {
        let payload = self.payload(node)?;
        let signal = payload.server().and_then(|server| server.stop_signal);
        payload.terminate(signal.as_deref().unwrap_or("SIGTERM")).await?;
        match payload.await_end(grace).await {
            Ok(()) => Ok(()),
            Err(_) => self.kill(node).await,
        }
    }

    async fn start(&self, node: &NodeName) -> Result<()> {
        let payload = Arc::clone(self.payload(node)?);
        self.uncancellable(|_| async move { payload.start().await }).await
    }

    async fn await_ready(&self, node: &NodeName, limit: Duration) -> Result<()> {
        self.until_ready(node, limit).await
    }

    async fn pause(&self, node: &NodeName) -> Result<()> {
        let payload = self.payload(node)?;
        payload.restart_if_due().await?;
        let name = &payload.container;
        call("pause", name, self.shared.engine.api.pause_container(name)).await
    }

    async fn resume(&self, node: &NodeName) -> Result<()> {
        let name = &self.payload(node)?.container;
        call("resume", name, self.shared.engine.api.unpause_container(name)).await
    }

    async fn limit_cpu(&self, node: &NodeName, percent: Option<u32>) -> Result<()> {
        const PERIOD_MICROS: i64 = 100_000;
        let quota = percent.map_or(-1, |it| PERIOD_MICROS * i64::from(it) / 100);
        let (cpu_period, cpu_quota) = (Some(PERIOD_MICROS), Some(quota));
        let limits = ContainerUpdateBody { cpu_period, cpu_quota, ..Default::default() };
        let name = &self.payload(node)?.container;
        call("limit the CPU of", name, self.shared.engine.api.update_container(name, limits)).await
    }

    async fn times_throttled(&self, node: &NodeName) -> Result<u64> {
        let (name, once) =
            (&self.payload(node)?.container, StatsOptions { stream: false, one_shot: true });
        let mut reports = self.shared.engine.api.stats(name, Some(once)).boxed();
        let report = call("measure", name, reports.try_next()).await?;
        Ok(report.and_then(|it| it.cpu_stats?.throttling_data?.throttled_periods).unwrap_or(0))
    }

    fn is_upgraded(&self, node: &NodeName, to: &Map<String, Value>) -> Result<bool> {
        Ok(*self.payload(node)?.spec.lock() == *self.variant(node, to)?)
    }

    async fn replace(&self, node: &NodeName, to: &Map<String, Value>) -> Result<String> {
        let spec = self.variant(node, to)?.clone();
        self.uncancellable(|cluster| async move { cluster.recreate(&spec).await }).await
    }

    fn excuses(&self, node: &NodeName) -> Result<Excuses> {
        Ok(self.payload(node)?.excuses.clone())
    }
}

impl DockerCluster {
    fn variant(&self, node: &NodeName, to: &Map<String, Value>) -> Result<&NodeSpec> {
        let variants = self.spec.variants.iter().filter(|variant| variant.to == *to);
        let found = variants.flat_map(|it| &it.nodes).find(|spec| spec.node.name == *node);
        found.with_context(|| format!("that upgrade of {node} was not planned"))
    }

    /// Replaces a payload's container, and says what is different about the new one.
    async fn recreate(&self, spec: &NodeSpec) -> Result<String> {
        let payload = self.payload(&spec.node.name)?;
        let (engine, name) = (&self.shared.engine, &payload.container);
        let image = || async {
            let image = engine.inspect(name).await?.image;
            image.with_context(|| format!("the engine gives no image for {name}"))
        };
        let by_id = |spec: &NodeSpec| {
            let program = spec.payload.program()?.clone();
            let id = self.image(&program.image).ok()?.to_owned();
            Some(Program { image: Image::Named(id), ..program })
        };
        let is_alike = *spec == *payload.spec.lock();
        ensure!(
            is_alike || by_id(spec) != by_id(&payload.spec.lock()),
            "the new image is the old one, renamed"
        );
        let _replacing = payload.replacing.write().await;
        let before = image().await?;
        // Only its anonymous volumes go with it, so the data stays.
        let options = RemoveContainerOptions { v: true, ..Default::default() };
        call("remove", name, engine.api.remove_container(name, Some(options))).await?;
        self.make_payload(spec).await?;
        *payload.spec.lock() = spec.clone();

        let now = image().await?;
        if let Some(data) = spec.node.data.as_ref().filter(|_| now != before) {
            // The new image may run as another user.
            let agent = self.shared.run.agent(&spec.node.name);
            engine.script(&agent, r#"chmod -R a+rwX "$1""#, &[data]).await?;
        }
        let tag = self.spec.images.iter().find(|(_, id)| **id == now);
        Ok(match tag {
            Some((tag, _)) if now != before => format!("the image {tag}"),
            _ if is_alike => "a new container".into(),
            _ => "another configuration".into(),
        })
    }
}
