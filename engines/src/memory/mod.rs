//! An engine in memory, for Shakedown's own tests only. Whatever system a test names, its servers
//! are a fake broker whose [`Bug`]s can be switched on, and its clients are tasks.
//!
//! It runs no commands, so only faults of processes work. Under tokio's paused clock, a whole run
//! takes a fraction of a second.

mod broker;
mod client;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use shakedown_checker::event::ExitCause;
use shakedown_nemesis::{Ability, Excuses, Exec, Node, NodeKind, NodeName, Nodes, Output, State};
use shakedown_systems::description::{Command, NodeSpec, Payload};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::io::StreamReader;

use crate::{
    Check, Cluster, ClusterSpec, Connection, Engine, Exit, Exits, Images, MaybeCut, Owner,
    Progress, Room,
};
use broker::Broker;
pub use broker::Bug;
use client::Process;

/// What is wrong with one cluster.
#[derive(Clone, Debug, Default)]
pub struct Flaws {
    /// The system's.
    pub bugs: Vec<Bug>,
    /// The machine has next to no processor time to give.
    pub is_starved: bool,
    /// It cannot tell whether a dead client's output is whole.
    pub cuts_output: bool,
    /// The engine goes away after this long.
    pub engine_fails_after: Option<Duration>,
}

/// Makes clusters in memory.
pub struct MemoryEngine {
    flaws: Vec<Flaws>,
    clusters: AtomicUsize,
}

impl MemoryEngine {
    /// Each cluster gets the next of `flaws`, and all later ones get the last.
    pub fn new(flaws: Vec<Flaws>) -> Self {
        Self { flaws, clusters: AtomicUsize::new(0) }
    }
}

#[async_trait]
impl Engine for MemoryEngine {
    fn name(&self) -> &'static str {
        "memory"
    }

    async fn checks(&self) -> Vec<Check> {
        Vec::new()
    }

    fn lacks(&self, ability: Ability) -> Option<&'static str> {
        (ability != Ability::Pause).then_some("its nodes are in memory")
    }

    async fn room(&self) -> Result<Room> {
        Ok(Room::default())
    }

    async fn clusters(&self) -> Result<Vec<(String, Owner)>> {
        Ok(Vec::new())
    }

    async fn remove_cluster(&self, id: &str) -> Result<()> {
        bail!("there is no cluster {id}")
    }

    async fn prepare_images(&self, _: &[NodeSpec], _: Progress<'_>) -> Result<Images> {
        Ok(Images::new())
    }

    fn create(&self, spec: ClusterSpec) -> (Arc<dyn Cluster>, Exits) {
        let flaws = self.flaws.get(self.clusters.fetch_add(1, SeqCst)).or(self.flaws.last());
        let flaws = flaws.cloned().unwrap_or_default();
        let roster = Vec::from_iter(spec.nodes.iter().map(|it| it.node.clone()));
        let brokers = roster.iter().filter(|it| it.kind == NodeKind::Broker);
        let broker = Broker::new(&flaws.bugs, brokers.map(|it| it.name.clone()));
        let (exits, receiver) = mpsc::channel(4096);
        let nodes = spec.nodes.iter().map(|it| (it.node.name.clone(), FakeNode::new(it))).collect();
        let broker = Arc::new(Mutex::new(broker));
        (Arc::new(MemoryCluster { spec, flaws, roster, nodes, broker, exits }), receiver)
    }
}

struct MemoryCluster {
    spec: ClusterSpec,
    flaws: Flaws,
    roster: Vec<Node>,
    nodes: BTreeMap<NodeName, FakeNode>,
    broker: Arc<Mutex<Broker>>,
    exits: mpsc::Sender<Exit>,
}

struct FakeNode {
    payload: Payload,
    state: watch::Sender<State>,
    /// The latest process, unless it is a server's.
    task: Mutex<Option<JoinHandle<Result<()>>>>,
    connections: mpsc::UnboundedSender<Connection>,
    untaken: tokio::sync::Mutex<mpsc::UnboundedReceiver<Connection>>,
}

impl FakeNode {
    fn new(spec: &NodeSpec) -> Self {
        let (connections, untaken) = mpsc::unbounded_channel();
        let (payload, state) =
            (spec.payload.clone(), watch::Sender::new(State::Exited { code: 0 }));
        Self { payload, state, task: Mutex::default(), connections, untaken: untaken.into() }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}

impl MemoryCluster {
    fn node(&self, name: &NodeName) -> Result<&FakeNode> {
        self.nodes.get(name).with_context(|| format!("there is no node named {name}"))
    }

    /// Gives the state that it had.
    fn set_state(&self, name: &NodeName, state: State) -> Result<State> {
        let before = self.node(name)?.state.send_replace(state);
        let is_start = matches!((before, state), (State::Exited { .. }, State::Running));
        lock(&self.broker).set_running(name, state == State::Running, is_start);
        Ok(before)
    }

    fn suffer(&self, name: &NodeName, fault: &str) -> Result<()> {
        let Some(line) = lock(&self.broker).suffer(name, fault) else { return Ok(()) };
        Ok(self.spec.logs.writer(name, 1)?.write(format!("WARN {line}\n").as_bytes())?)
    }

    fn end(&self, name: &NodeName, code: i64, cause: ExitCause) -> Result<()> {
        lock(&self.node(name)?.task).iter().for_each(JoinHandle::abort);
        if !matches!(self.set_state(name, State::Exited { code })?, State::Exited { .. }) {
            let _ = self.exits.try_send(Exit { node: name.clone(), code, cause });
        }
        Ok(())
    }
}

#[async_trait]
impl Cluster for MemoryCluster {
    fn id(&self) -> &str {
        "memory"
    }

    fn machines(&self) -> BTreeMap<NodeName, String> {
        BTreeMap::new()
    }

    async fn launch(&self) -> Result<()> {
        for node in &self.roster {
            self.spec.logs.writer(&node.name, 1)?.write(b"started\n")?;
            self.start(&node.name).await?;
        }
        Ok(())
    }

    async fn connection(&self, node: &NodeName) -> Result<Connection> {
        self.node(node)?.untaken.lock().await.recv().await.context("the run is over")
    }

    async fn output_of(&self, node: &NodeName, _: &Command) -> Result<String> {
        bail!("{node} is in memory, and runs no commands")
    }

    async fn log_tail(&self, _: &NodeName, _: usize) -> String {
        String::new()
    }

    async fn cpu_share(&self) -> Result<f64> {
        Ok(if self.flaws.is_starved { 0.02 } else { 1.0 })
    }

    fn trouble(&self) -> Option<&str> {
        None
    }

    async fn troubled(&self) -> &str {
        match self.flaws.engine_fails_after {
            Some(time) => sleep(time).await,
            None => std::future::pending().await,
        }
        "the engine went away"
    }

    async fn sync_disks(&self) -> Result<()> {
        Ok(())
    }

    async fn remove(&self) -> Result<()> {
        self.nodes.keys().try_for_each(|node| self.end(node, 137, ExitCause::Fault))
    }

    async fn keep(&self, _: &Path) -> Result<String> {
        bail!("a cluster in memory cannot be kept")
    }
}

#[async_trait]
impl Nodes for MemoryCluster {
    fn roster(&self) -> &[Node] {
        &self.roster
    }

    fn address(&self, _: &NodeName) -> Result<IpAddr> {
        Ok(Ipv4Addr::LOCALHOST.into())
    }

    async fn exec(&self, node: &NodeName, _: Exec) -> Result<Output> {
        bail!("{node} is in memory, and runs no commands")
    }

    async fn state(&self, node: &NodeName) -> Result<State> {
        Ok(*self.node(node)?.state.borrow())
    }

    async fn kill(&self, node: &NodeName) -> Result<()> {
        // A signal takes a moment, in which the process goes on.
        sleep(Duration::from_millis(1)).await;
        self.suffer(node, "kill")?;
        self.end(node, 137, ExitCause::Fault)
    }

    async fn stop(&self, node: &NodeName, grace: Duration) -> Result<()> {
        if lock(&self.broker).has(Bug::IgnoresSigterm) {
            sleep(grace).await;
            return self.kill(node).await;
        }
        self.suffer(node, "stop")?;
        self.end(node, 143, ExitCause::Fault)
    }

    async fn start(&self, name: &NodeName) -> Result<()> {
        let node = self.node(name)?;
        let was_down = matches!(self.set_state(name, State::Running)?, State::Exited { .. });
        if !was_down || node.payload.server().is_some() {
            return Ok(());
        }
        let (ours, theirs) = tokio::io::duplex(1 << 20);
        let (output, input) = tokio::io::split(ours);
        let cut = self.flaws.cuts_output.then(|| Err::<Bytes, _>(std::io::Error::other(MaybeCut)));
        let output = Box::pin(output.chain(StreamReader::new(futures::stream::iter(cut))));
        let _ = node.connections.send(Connection { input: Box::pin(input), output });
        let mut task = lock(&node.task);
        let process = Process {
            name: name.0.clone(),
            is_first: task.is_none(),
            broker: self.broker.clone(),
            state: node.state.subscribe(),
            stream: BufReader::new(theirs),
        };
        *task = Some(match &node.payload {
            Payload::Own(words) if words.contains(&"probe".into()) => tokio::spawn(process.probe()),
            _ => {
                // As a real client does, it exits once its input is closed.
                let (exits, node) = (self.exits.clone(), name.clone());
                tokio::spawn(async move {
                    let ended = process.client().await;
                    let _ = exits.try_send(Exit { node, code: 0, cause: ExitCause::Unexplained });
                    ended
                })
            }
        });
        Ok(())
    }

    async fn await_ready(&self, node: &NodeName, limit: Duration) -> Result<()> {
        let state = self.state(node).await?;
        ensure!(!matches!(state, State::Exited { .. }), "{node} exited before it was ready");
        let is_late = lock(&self.broker).take(Bug::ReturnsLate);
        if is_late || !lock(&self.broker).is_ready(node) {
            sleep(limit).await;
            bail!("{node} does not accept connections");
        }
        Ok(())
    }

    async fn pause(&self, node: &NodeName) -> Result<()> {
        self.suffer(node, "pause")?;
        self.set_state(node, State::Paused).map(drop)
    }

    async fn resume(&self, node: &NodeName) -> Result<()> {
        let is_server = self.node(node)?.payload.server().is_some();
        if is_server && lock(&self.broker).has(Bug::CrashesOnResume) {
            return self.end(node, 1, ExitCause::Unexplained);
        }
        self.set_state(node, State::Running).map(drop)
    }

    fn excuses(&self, node: &NodeName) -> Result<Excuses> {
        Ok(Excuses::new(node))
    }
}
