//! All that a fault can see and touch.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shakedown_checker::event::{Key, Replication};
use strum::Display;
use tokio::time::Instant;

use crate::excuse::Excuses;

/// A node's name, which is also its host name: `n1`, `controller1`, `c3`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct NodeName(pub String);

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a node is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NodeKind {
    /// A server that clients talk to.
    Broker,
    /// Another server, such as a separate controller or an application's database.
    Support,
    /// One of the workload's clients, or an instance of its application.
    Client,
    /// A node through which the harness queries the cluster. No fault touches it.
    Probe,
}

/// A node, as known before the cluster starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub name: NodeName,
    pub kind: NodeKind,
    /// Its group, such as `brokers` or `controllers`.
    pub group: String,
    /// Its rack, if the system has racks.
    pub rack: Option<String>,
    /// Its data folder, at the same path in its agent.
    pub data: Option<String>,
}

impl Node {
    /// The group of an application's instances.
    #[doc(hidden)]
    pub const APP: &str = "app";
    /// The group of one more instance, which runs only during `scale`.
    #[doc(hidden)]
    pub const SPARE: &str = "spare";

    /// Whether it is an instance of an application under test.
    pub fn is_instance(&self) -> bool {
        self.kind == NodeKind::Client && [Self::APP, Self::SPARE].contains(&self.group.as_str())
    }
}

/// What a node must be given before it first starts, for the faults that may hit it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Needs {
    /// A filesystem of its own, of this many MiB, for its data folder.
    pub disk_mib: Option<u32>,
    /// A clock that can be moved.
    pub clock: bool,
}

impl Needs {
    /// In the agent of a node with a disk of its own: a link to that disk's loop device. The agent
    /// may unmount it from the data folder, and mount it there again.
    pub const DISK_DEVICE: &str = "/dev/own-disk";
    /// In the agent and the payload of a node whose clock can be moved: the folder that holds
    /// `libfaketime.so`, and the file `offset` from which it reads the seconds to add.
    #[doc(hidden)]
    pub const CLOCK_FOLDER: &str = "/opt/clock";
}

/// What some engines cannot do to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ability {
    Pause,
    LimitCpu,
    /// Give it a disk of its own.
    Disk,
}

/// The name of a process that some engines keep beside a payload. It is no part of the payload.
pub const SUPERVISOR: &str = "shakedown-super";

/// The state of a node's payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    Running,
    Paused,
    /// The code is 137 after SIGKILL.
    Exited {
        code: i64,
    },
}

/// A command for a node's agent. No shell reads it.
#[derive(Clone, Debug, Default)]
pub struct Exec {
    /// The program and its arguments. `shakedown` is on the path.
    pub command: Vec<String>,
    /// Added to its environment.
    pub env: BTreeMap<String, String>,
    /// How long it may take; 30 s if not given.
    pub timeout: Option<Duration>,
}

/// The result of an [`Exec`].
#[derive(Clone, Debug, Default)]
pub struct Output {
    pub code: i64,
    pub stdout: String,
    pub stderr: String,
}

/// The nodes of a live cluster. Each is an agent, which owns the address and has the tools, and a
/// payload, which is the broker or client.
#[async_trait]
pub trait Nodes: Send + Sync {
    fn roster(&self) -> &[Node];
    /// A node's address, which outlasts its payload.
    fn address(&self, node: &NodeName) -> Result<IpAddr>;
    /// Runs a command in a node's agent. A non-zero exit code is no error here.
    async fn exec(&self, node: &NodeName, exec: Exec) -> Result<Output>;
    async fn state(&self, node: &NodeName) -> Result<State>;
    /// Sends the payload SIGKILL, and waits until it is gone.
    async fn kill(&self, node: &NodeName) -> Result<()>;
    /// Sends the payload SIGTERM, then SIGKILL after `grace`, and waits until it is gone.
    async fn stop(&self, node: &NodeName, grace: Duration) -> Result<()>;
    /// Starts the payload again, without waiting for it to be ready.
    async fn start(&self, node: &NodeName) -> Result<()>;
    /// Waits until the payload passes its readiness check; fails if it exits or `limit` passes.
    async fn await_ready(&self, node: &NodeName, limit: Duration) -> Result<()>;
    /// Freezes the payload.
    async fn pause(&self, node: &NodeName) -> Result<()>;
    /// Thaws the payload.
    async fn resume(&self, node: &NodeName) -> Result<()>;
    /// Gives the payload at most this percentage of one core, or with `None` all that it wants.
    async fn limit_cpu(&self, node: &NodeName, _percent: Option<u32>) -> Result<()> {
        bail!("the CPU of {node} cannot be limited")
    }
    /// In how many periods the payload's process has reached such a limit.
    async fn times_throttled(&self, node: &NodeName) -> Result<u64> {
        bail!("the CPU of {node} cannot be limited")
    }
    /// Whether the payload is as the `to` of an `upgrade` would make it.
    #[doc(hidden)]
    fn is_upgraded(&self, node: &NodeName, _to: &Map<String, Value>) -> Result<bool> {
        bail!("{node} cannot be upgraded")
    }
    /// Replaces an ended payload, as the `to` of an `upgrade` asks, with the same address and
    /// data. Says what is different about it.
    #[doc(hidden)]
    async fn replace(&self, node: &NodeName, _to: &Map<String, Value>) -> Result<String> {
        bail!("{node} cannot be upgraded")
    }
    /// Which of the payload's exits are put down to a fault.
    #[doc(hidden)]
    fn excuses(&self, node: &NodeName) -> Result<Excuses>;
}

/// A job that some node holds at a given moment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Role {
    /// Takes a key's writes.
    Leader,
    /// Holds a copy of a key.
    Follower,
    /// Manages the cluster's metadata. It may be a server that is no broker.
    Controller,
    /// A role of a broker that only one system has, by the name that suites use for it.
    #[strum(to_string = "{0}")]
    Own(Cow<'static, str>),
}

/// The system and the workload that run on the nodes.
#[async_trait]
pub trait Service: Send + Sync {
    /// Who holds each key now.
    async fn replication(&self) -> Result<Vec<Replication>>;
    /// The nodes that hold a role now; none during an election. `key` narrows `leader` and
    /// `follower` to one key.
    async fn holders(&self, role: Role, key: Option<Key>) -> Result<Vec<NodeName>>;
    /// The instances of an application that hold a partition, or none unless every partition has had
    /// progress since that moment. `None` if the workload has no application.
    #[doc(hidden)]
    fn at_work_since(&self, _moment: Instant) -> Option<Vec<NodeName>> {
        None
    }

    /// Passes a request from one of the system's own faults to its probe.
    #[doc(hidden)]
    async fn admin(&self, request: Value) -> Result<Value> {
        bail!("this system cannot do {request}")
    }
}

/// The cluster's effective time-outs, which fault lengths and deadlines follow.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// How long a silent node takes to be noticed. A shorter partition or pause proves nothing.
    pub detection: Duration,
    /// The setting behind `detection`, by the system's own name for it.
    pub detection_setting: String,
    /// How long a healed cluster may take to make progress again.
    pub recovery: Duration,
    /// If a server exits by design when it cannot reach its cluster after starting: a pattern for
    /// the line that it logs then.
    pub registration: Option<&'static str>,
    /// Clock jumps must stay below this, or the system expires state by design.
    pub expiry: Option<Duration>,
}

impl Timing {
    /// How long a server may take to start, with no fault in its way.
    pub(crate) fn start_limit(&self) -> Duration {
        self.recovery + Duration::from_secs(60)
    }
}
