//! A cluster as its engine's own API shows it.

use bollard::Docker;
use bollard::query_parameters::{ListContainersOptions, ListNetworksOptions, ListVolumesOptions};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::config::KubeConfigOptions;
use kube::{Api, Client, Config};
use shakedown_engines::docker::{DockerEngine, settled};

use crate::support::Fixture;
use crate::until;

pub(crate) struct Outside {
    id: String,
    api: EngineApi,
}

enum EngineApi {
    Docker(Docker),
    /// With the context `admin`.
    Kubernetes(Client),
}

impl Outside {
    pub(crate) async fn of(it: &Fixture) -> Self {
        let api = if it.engine.name() == "docker" {
            let engine = DockerEngine::connect().await.unwrap();
            EngineApi::Docker(Docker::connect_with_host(engine.host()).unwrap())
        } else {
            let admin = KubeConfigOptions { context: Some("admin".into()), ..Default::default() };
            EngineApi::Kubernetes(
                Config::from_kubeconfig(&admin).await.unwrap().try_into().unwrap(),
            )
        };
        Self { id: it.cluster.id().into(), api }
    }

    fn name(&self) -> String {
        format!("shakedown-{}", self.id)
    }

    /// How many containers or pods run, and how many objects there are in all.
    async fn census(&self) -> (usize, usize) {
        match &self.api {
            EngineApi::Docker(api) => {
                let filters = || {
                    Some([("label".to_owned(), vec![format!("shakedown.run={}", self.id)])].into())
                };
                let containers = async |all| {
                    let options =
                        ListContainersOptions { all, filters: filters(), ..Default::default() };
                    settled(|| api.list_containers(Some(options.clone()))).await.unwrap().len()
                };
                let networks =
                    api.list_networks(Some(ListNetworksOptions { filters: filters() })).await;
                let volumes =
                    api.list_volumes(Some(ListVolumesOptions { filters: filters() })).await;
                let others =
                    networks.unwrap().len() + volumes.unwrap().volumes.unwrap_or_default().len();
                (containers(false).await, containers(true).await + others)
            }
            EngineApi::Kubernetes(client) => {
                let pods = Api::<Pod>::namespaced(client.clone(), &self.name());
                let pods = pods.list(&Default::default()).await.unwrap().into_iter();
                let running = pods
                    .filter(|it| it.status.as_ref().unwrap().phase.as_deref() == Some("Running"));
                let namespace = Api::<Namespace>::all(client.clone()).get_opt(&self.name()).await;
                (running.count(), namespace.unwrap().iter().count())
            }
        }
    }

    pub(crate) async fn running(&self) -> usize {
        self.census().await.0
    }

    /// On Docker, a frozen payload and its agent outlast their controller.
    pub(crate) fn held_by_a_frozen_node(&self) -> usize {
        if matches!(self.api, EngineApi::Docker(_)) { 2 } else { 0 }
    }

    pub(crate) async fn await_removal(&self) {
        match self.api {
            EngineApi::Docker(_) => assert_eq!(self.census().await, (0, 0)),
            EngineApi::Kubernetes(_) => until(async || self.census().await == (0, 0)).await,
        }
    }

    /// Kills a node's agent, or evicts its pod. Gives the words in which the harness should tell of it.
    pub(crate) async fn take_away(&self, node: &str) -> &'static str {
        match &self.api {
            EngineApi::Docker(api) => {
                api.kill_container(&format!("{}-{node}.agent", self.name()), None).await.unwrap();
                "its agent has died"
            }
            EngineApi::Kubernetes(client) => {
                let pods = Api::<Pod>::namespaced(client.clone(), &self.name());
                pods.evict(node, &Default::default()).await.unwrap();
                "Eviction API"
            }
        }
    }
}
