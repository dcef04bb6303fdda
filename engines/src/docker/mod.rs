//! Clusters over the Docker API alone, which Podman speaks too.
//!
//! The controller holds the standard input of every agent, and of one *lease* container for each
//! cluster. If it dies they read the end of the file and exit. That ends the payloads too, and
//! shows [`Engine::clean`] that the rest may be removed.

mod bodies;
mod containers;
mod context;
mod disk;
mod doctor;
mod engine;
mod exec;
mod images;
mod machine;
mod network;
mod sweep;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use shakedown_nemesis::Ability;
use shakedown_systems::description::NodeSpec;

use crate::{
    Check, Cluster, ClusterSpec, Engine, EngineKind, Exits, Images, Owner, Progress, Room, cluster,
};
use bodies::RunId;
use containers::DockerContainers;
pub(crate) use engine::choose_tls_provider;
pub use engine::{DockerEngine, settled};
pub use images::image_tags;
pub(crate) use images::{agent_recipe, tag as image_tag};

pub(crate) const KIND: EngineKind = EngineKind {
    name: "docker",
    connect: |choice| {
        Box::pin(async { Ok(Arc::new(DockerEngine::connect_for(&choice.executable).await?) as _) })
    },
};

#[async_trait]
impl Engine for DockerEngine {
    fn name(&self) -> &'static str {
        KIND.name
    }

    async fn checks(&self) -> Vec<Check> {
        doctor::checks(self).await
    }

    fn lacks(&self, ability: Ability) -> Option<&'static str> {
        self.machine.lacks(ability)
    }

    async fn room(&self) -> Result<Room> {
        Ok(self.machine.room)
    }

    async fn clusters(&self) -> Result<Vec<(String, Owner)>> {
        self.runs().await
    }

    async fn remove_cluster(&self, id: &str) -> Result<()> {
        self.remove_run(&RunId(id.into())).await
    }

    async fn prepare_images(&self, nodes: &[NodeSpec], progress: Progress<'_>) -> Result<Images> {
        self.build_or_pull(nodes, progress).await
    }

    fn create(&self, spec: ClusterSpec) -> (Arc<dyn Cluster>, Exits) {
        cluster::create(spec, |run| DockerContainers::new(self.clone(), run))
    }
}
