//! A cluster as faults see it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use serde_json::{Map, Value};
use shakedown_nemesis::{Excuses, Exec, Node, NodeName, Nodes, Output, State};
use shakedown_systems::description::{Image, NodeSpec, Program};

use super::{CALL_LIMIT, ContainerCluster};
use crate::docker::image_tag;

#[async_trait]
impl Nodes for ContainerCluster {
    fn roster(&self) -> &[Node] {
        &self.roster
    }

    fn address(&self, node: &NodeName) -> Result<IpAddr> {
        self.containers().address(node)
    }

    async fn exec(&self, node: &NodeName, exec: Exec) -> Result<Output> {
        self.run().index(node)?;
        self.containers().in_agent(node, exec).await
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
        self.payload(node)?.restart_if_due().await?;
        self.containers().set_paused(node, true).await
    }

    async fn resume(&self, node: &NodeName) -> Result<()> {
        self.containers().set_paused(node, false).await
    }

    async fn limit_cpu(&self, node: &NodeName, percent: Option<u32>) -> Result<()> {
        self.containers().limit_cpu(node, percent).await
    }

    async fn times_throttled(&self, node: &NodeName) -> Result<u64> {
        self.containers().times_throttled(node).await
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

impl ContainerCluster {
    fn variant(&self, node: &NodeName, to: &Map<String, Value>) -> Result<&NodeSpec> {
        let variants = self.run().spec.variants.iter().filter(|variant| variant.to == *to);
        let found = variants.flat_map(|it| &it.nodes).find(|spec| spec.node.name == *node);
        found.with_context(|| format!("that upgrade of {node} was not planned"))
    }

    /// Replaces a payload's container, and says what is different about the new one.
    async fn recreate(&self, spec: &NodeSpec) -> Result<String> {
        let payload = self.payload(&spec.node.name)?;
        let by_id = |spec: &NodeSpec| {
            let program = spec.payload.program()?.clone();
            let id = self.run().image(&program.image).ok()?.id.clone();
            Some(Program { image: Image::Named(id), ..program })
        };
        let before = payload.spec.lock().clone();
        let (is_alike, old, new) = (*spec == before, by_id(&before), by_id(spec));
        ensure!(is_alike || new != old, "the new image is the old one, renamed");
        let _replacing = payload.replacing.write().await;
        self.containers().replace_payload(spec).await?;
        *payload.spec.lock() = spec.clone();
        self.check_payload(spec).await?;

        let has_new_image = new.map(|it| it.image) != old.map(|it| it.image);
        let Some(program) = spec.payload.program().filter(|_| has_new_image) else {
            return Ok(if is_alike { "a new container" } else { "another configuration" }.into());
        };
        if let Some(data) = &spec.node.data {
            // The new image may run as another user.
            self.containers().script(&spec.node.name, r#"chmod -R a+rwX "$1""#, &[data]).await?;
        }
        Ok(format!("the image {}", image_tag(&program.image)))
    }
}
