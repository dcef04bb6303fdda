//! All that a cluster asks of its engine.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::pin::Pin;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use shakedown_nemesis::{Exec, NodeName, Output, State};
use shakedown_systems::description::{NodeSpec, Place};
use tokio::io::AsyncWrite;

/// What faults need in an agent. Besides the network, they reach the files and processes of a
/// payload's own user.
pub(crate) const AGENT_CAPABILITIES: [&str; 6] =
    ["NET_ADMIN", "NET_RAW", "DAC_OVERRIDE", "FOWNER", "KILL", "SYS_PTRACE"];
/// What a start script needs to hand its files and itself to another user.
pub(crate) const SERVER_CAPABILITIES: [&str; 6] =
    ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID", "NET_BIND_SERVICE"];

/// A process's standard input. Dropping it closes that.
pub(crate) type Input = Pin<Box<dyn AsyncWrite + Send>>;

/// The containers of one cluster. Each node has an agent and a payload, which share an address,
/// process ids and the data folder.
#[async_trait]
pub(crate) trait Containers: Send + Sync {
    /// Makes what comes before any payload. Every node then has its address.
    async fn open(&self) -> Result<()>;
    /// Makes the rest of a node. Its agent then runs, and its payload is yet to start.
    async fn make_node(&self, spec: &NodeSpec) -> Result<()>;
    /// Gives the agents `shakedown`, once the servers are on their way.
    async fn equip_agents(&self) -> Result<()> {
        Ok(())
    }
    /// Gives a node whose process has ended a fresh payload. The data stays.
    async fn replace_payload(&self, spec: &NodeSpec) -> Result<()>;

    fn address(&self, node: &NodeName) -> Result<IpAddr>;
    fn machines(&self) -> BTreeMap<NodeName, String> {
        BTreeMap::new()
    }

    /// Runs a command to its end. The caller sets the time limit.
    async fn exec(&self, node: &NodeName, place: Place, exec: Exec) -> Result<Output>;
    /// Runs a command in the image, and with the folders, of a payload that does not run.
    async fn try_out(&self, spec: &NodeSpec, command: Vec<String>) -> Result<Output>;
    /// Runs a command once on each machine that has a node, out of the faults' reach. It comes before
    /// the system is blamed for a wait, so it also fails if the engine has lost part of the cluster.
    async fn exec_on_machines(&self, exec: Exec) -> Result<Vec<Output>>;

    /// Starts the process of a payload.
    async fn start(&self, spec: &NodeSpec) -> Result<Process>;
    /// Says how it ended, once its output has.
    async fn ending(&self, spec: &NodeSpec) -> Result<Ending>;
    /// Fails if the node itself is dead or being taken away, which ends its payload too.
    async fn confirm_node(&self, node: &NodeName) -> Result<()>;
    async fn state(&self, node: &NodeName) -> Result<State>;
    /// Thaws a frozen process for it. It is no error if none runs.
    async fn signal(&self, node: &NodeName, signal: &str) -> Result<()>;
    async fn set_paused(&self, node: &NodeName, is_paused: bool) -> Result<()>;
    async fn limit_cpu(&self, node: &NodeName, percent: Option<u32>) -> Result<()>;
    async fn times_throttled(&self, node: &NodeName) -> Result<u64>;

    /// A node's folder, as a tar archive.
    fn archive<'a>(&'a self, node: &NodeName, folder: &str) -> BoxStream<'a, Result<Bytes>>;
    /// Lets the servers outlive this process.
    async fn keep(&self) -> Result<Directions>;
    /// Fails soon if the engine is gone.
    async fn ping(&self) -> Result<()>;
    /// Removes all that was made.
    async fn remove(&self) -> Result<()>;
    /// Lets go of the nodes, which then stop by themselves.
    fn release(&self);
}

/// A payload's process that has started.
pub(crate) struct Process {
    /// Ends when the process has.
    pub(crate) output: BoxStream<'static, Result<Printed>>,
    /// Only a client has one.
    pub(crate) input: Option<Input>,
}

pub(crate) enum Printed {
    Out(Bytes),
    Err(Bytes),
}

pub(crate) struct Ending {
    pub(crate) code: i64,
    pub(crate) is_out_of_memory: bool,
    /// Whether it is certain that all of a client's output has come.
    pub(crate) is_whole: bool,
}

/// Commands for the user of a kept cluster.
pub(crate) struct Directions {
    pub(crate) list: String,
    pub(crate) enter: String,
    pub(crate) remove: &'static str,
}
