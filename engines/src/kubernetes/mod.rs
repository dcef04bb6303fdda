//! Clusters over the Kubernetes API alone, each in a namespace of its own.
//!
//! A node is a pod. Its agent is the pod's one container, and its payload is an ephemeral container,
//! which is added once the pod is cut off from all but the other nodes. The first process of each is
//! a [`supervisor`], which starts, signals and watches the real ones. So Kubernetes restarts nothing.
//!
//! The controller holds a [`link`] to each supervisor, and to that of one *lease* pod. If it dies they
//! exit, which ends the pods, and shows [`Engine::clean`] that the namespace may be removed.

mod api;
mod containers;
mod isolation;
mod link;
mod machines;
mod manifests;
mod namespaces;
mod pods;
mod registry;
mod supervisor;
mod tools;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use shakedown_nemesis::Ability;
use shakedown_systems::description::NodeSpec;

use crate::{
    Check, Choice, Cluster, ClusterSpec, Engine, EngineKind, Exits, Images, Owner, Progress, Room,
    cluster,
};
use api::Kubernetes;
use containers::PodContainers;
use registry::Registry;
pub use tools::tool;

pub(crate) const KIND: EngineKind = EngineKind {
    name: "kubernetes",
    connect: |choice| {
        Box::pin(async { Ok(Arc::new(KubernetesEngine::connect(choice).await?) as _) })
    },
};

struct KubernetesEngine {
    api: Kubernetes,
    registry: Arc<Registry>,
}

impl KubernetesEngine {
    async fn connect(choice: &Choice) -> Result<Self> {
        let registry = Arc::new(Registry::new(choice)?);
        Ok(Self { api: Kubernetes::connect(choice.context.clone()).await?, registry })
    }
}

#[async_trait]
impl Engine for KubernetesEngine {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn notice(&self) -> Option<String> {
        Some(format!("using {}", self.api))
    }

    async fn checks(&self) -> Vec<Check> {
        let machines = self.api.machines().await.map(|it| it.to_string());
        let repository = self.registry.repository().map(String::from);
        let mut checks = vec![
            Check::new("rights", self.api.rights().await, "grant the role in docs/kubernetes.md"),
            Check::new("machines", machines, "add a machine of this executable's architecture"),
            Check::new("registry", repository, "choose one that the machines can pull from"),
        ];
        match self.registry.builder().await {
            Ok(builder) => checks.extend(builder.checks().await),
            Err(error) => checks.push(Check::new("engine", Err(error), "images are built with it")),
        }
        checks
    }

    fn lacks(&self, ability: Ability) -> Option<&'static str> {
        (ability == Ability::Disk)
            .then_some("it takes a loop device, which only a privileged pod can make")
    }

    async fn room(&self) -> Result<Room> {
        Ok(self.api.machines().await?.room())
    }

    async fn clusters(&self) -> Result<Vec<(String, Owner)>> {
        self.api.runs().await
    }

    async fn remove_cluster(&self, id: &str) -> Result<()> {
        self.api.remove_namespace(id).await
    }

    async fn prepare_images(&self, nodes: &[NodeSpec], progress: Progress<'_>) -> Result<Images> {
        self.registry.publish(nodes, progress).await
    }

    fn create(&self, spec: ClusterSpec) -> (Arc<dyn Cluster>, Exits) {
        cluster::create(spec, |run| {
            PodContainers::new(self.api.clone(), self.registry.clone(), run)
        })
    }
}
