//! A quick cluster of plain servers, for tests that need containers and no broker.

#![allow(dead_code, unreachable_pub, reason = "each test file uses its own share of this")]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use shakedown_engines::{Choice, Cluster, ClusterSpec, Engine, Exit};
use shakedown_nemesis::{Exec, Needs, Node, NodeKind, NodeName, Output};
use shakedown_systems::description::{Image, NodeSpec, Payload, Program, Recipe, Server};
use tempfile::TempDir;
use tokio::sync::mpsc;

/// The port on which a [`server`] echoes.
pub const PORT: u16 = 7000;
/// A [`server`]'s data folder.
pub const DATA: &str = "/data";
/// A bound on what should take a moment.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn name(node: &str) -> NodeName {
    NodeName(node.to_owned())
}

/// A broker that echoes what it is sent on [`PORT`].
pub fn server(node: &str) -> NodeSpec {
    server_running(
        node,
        &format!("echo listening; exec socat TCP-LISTEN:{PORT},fork,reuseaddr PIPE"),
    )
}

/// A broker that runs a bash script, with socat at hand. It is ready when it listens on [`PORT`].
pub fn server_running(node: &str, script: &str) -> NodeSpec {
    let recipe =
        Recipe { name: "echo".into(), packages: vec!["socat".into()], ..Recipe::default() };
    NodeSpec {
        node: Node {
            name: name(node),
            kind: NodeKind::Broker,
            group: "brokers".into(),
            rack: None,
            data: Some(DATA.into()),
        },
        payload: Payload::Server(Server::new(
            Program {
                image: Image::Built(recipe),
                command: ["bash", "-c", script].map(String::from).into(),
                env: BTreeMap::new(),
                files: BTreeMap::new(),
            },
            PORT,
        )),
    }
}

/// A client that runs a bash script.
pub fn client(node: &str, script: &str) -> NodeSpec {
    let program = server_running(node, script).payload.program().unwrap().clone();
    let (kind, group) = (NodeKind::Client, "clients".into());
    let node = Node { name: name(node), kind, group, rack: None, data: None };
    NodeSpec { node, payload: Payload::Client(program) }
}

/// The engine that the `shakedown` command would use.
pub async fn engine() -> Arc<dyn Engine> {
    let choice = Choice {
        engine: std::env::var("SHAKEDOWN_ENGINE").unwrap_or("docker".into()),
        registry: std::env::var("SHAKEDOWN_REGISTRY").ok(),
        executable: env!("CARGO_BIN_EXE_shakedown").into(),
        ..Choice::default()
    };
    choice.connect().await.unwrap()
}

/// A cluster under test. If a test panics its containers stop, and the next `clean` removes them.
pub struct Fixture {
    pub engine: Arc<dyn Engine>,
    pub cluster: Arc<dyn Cluster>,
    pub exits: mpsc::Receiver<Exit>,
    pub logs: TempDir,
}

impl Fixture {
    /// Echo servers `n1`, `n2` and so on, ready for use.
    pub async fn servers(count: usize) -> Self {
        let nodes = (1..=count).map(|number| server(&format!("n{number}"))).collect();
        Self::launch(nodes, Needs::default()).await
    }

    /// These nodes, ready for use. Each that has a data folder is given `needs`.
    pub async fn launch(nodes: Vec<NodeSpec>, needs: Needs) -> Self {
        Self::create(nodes, needs).await.ready().await
    }

    /// A cluster that is yet to be launched.
    pub async fn create(nodes: Vec<NodeSpec>, needs: Needs) -> Self {
        let engine = engine().await;
        let images = engine.prepare_images(&nodes, &|step| eprintln!("{step}")).await.unwrap();
        let servers = nodes.iter().filter(|spec| spec.node.data.is_some());
        let needs = servers.map(|spec| (spec.node.name.clone(), needs)).collect();
        let logs = tempfile::tempdir().unwrap();
        let variants = Vec::new();
        let spec = ClusterSpec { nodes, variants, images, needs, logs: logs.path().into() };
        let (cluster, exits) = engine.create(spec);
        Self { engine, cluster, exits, logs }
    }

    /// Launches the cluster, and waits for every node.
    pub async fn ready(self) -> Self {
        self.cluster.launch().await.unwrap();
        for node in self.cluster.roster() {
            self.cluster.await_ready(&node.name, PATIENCE).await.unwrap();
        }
        self
    }

    /// Runs a bash script in a node's agent.
    pub async fn try_sh(&self, node: &str, script: &str) -> Output {
        let command = ["bash", "-c", script].map(String::from).into();
        self.cluster.exec(&name(node), Exec { command, ..Exec::default() }).await.unwrap()
    }

    /// Runs a bash script that must succeed, and returns what it printed, trimmed.
    pub async fn sh(&self, node: &str, script: &str) -> String {
        let output = self.try_sh(node, script).await;
        assert_eq!(output.code, 0, "`{script}` on {node}: {output:?}");
        output.stdout.trim().to_owned()
    }

    /// Whether `to` echoes a line from `from` within a second or two.
    pub async fn echoes(&self, from: &str, to: &str) -> bool {
        let script = format!("echo hello | socat -t 1 - TCP:{to}:{PORT},connect-timeout=1");
        self.try_sh(from, &script).await.stdout == "hello\n"
    }

    pub async fn next_exit(&mut self) -> Exit {
        tokio::time::timeout(PATIENCE, self.exits.recv()).await.unwrap().unwrap()
    }

    pub async fn remove(self) {
        assert_eq!(self.cluster.trouble(), None);
        self.cluster.remove().await.unwrap();
    }
}
