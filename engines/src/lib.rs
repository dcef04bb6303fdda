//! Where nodes run. The run loop knows only [`Engine`] and [`Cluster`].
//!
//! Internal to Shakedown: its API may change.

pub mod docker;
mod log;
#[cfg(feature = "memory")]
pub mod memory;
mod try_faults;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures::future::LocalBoxFuture;
use serde_json::{Map, Value};
use shakedown_checker::event::ExitCause;
use shakedown_nemesis::{Needs, NodeName, Nodes};
use shakedown_systems::description::{Command, NodeSpec};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;

pub use docker::image_tags;
pub use log::Logs;
pub use try_faults::try_faults;

/// Every engine that users' clusters can run on. The first is the default.
pub const ENGINES: &[EngineKind] = &[docker::KIND];

/// An engine's entry in the registry.
pub struct EngineKind {
    pub connect: fn() -> LocalBoxFuture<'static, Result<Box<dyn Engine>>>,
    /// Looks at what a run on it needs.
    pub doctor: fn() -> LocalBoxFuture<'static, Vec<Check>>,
}

/// Reaches the default engine.
pub async fn connect() -> Result<Box<dyn Engine>> {
    (ENGINES[0].connect)().await
}

/// One thing that a run needs.
pub struct Check {
    pub name: String,
    pub ok: bool,
    /// What was found.
    pub detail: String,
    /// What to do, if it is not `ok`.
    pub fix: Option<String>,
}

/// Something that runs clusters.
#[async_trait]
pub trait Engine: Send + Sync {
    /// Removes what dead controllers left, and kept clusters too if asked.
    async fn clean(&self, include_kept: bool) -> Result<Removed>;
    /// Builds or pulls whichever images these nodes need.
    async fn prepare_images(&self, nodes: &[NodeSpec], progress: Progress<'_>) -> Result<Images>;
    /// A cluster of which nothing is made yet.
    fn create(&self, spec: ClusterSpec) -> (Arc<dyn Cluster>, Exits);
}

/// One run's nodes. [`Nodes`] is what faults may do to them; this is what only the run loop may.
#[async_trait]
pub trait Cluster: Nodes {
    /// Makes and starts everything, servers first. It waits only for those that others wait for.
    async fn launch(&self) -> Result<()>;
    /// Waits for the next process of a client whose connection has not been taken. Cancel-safe.
    async fn connection(&self, node: &NodeName) -> Result<Connection>;
    /// What a command prints beside a running server. It fails unless that is whole, and the command
    /// exits with 0.
    async fn output_of(&self, node: &NodeName, command: &Command) -> Result<String>;

    /// The last lines of a node's log; nothing if it has none.
    async fn log_tail(&self, node: &NodeName, lines: usize) -> String;
    /// The share of one core that a busy process beside the nodes gets now. A stalled disk lowers it.
    async fn cpu_share(&self) -> Result<f64>;
    /// Why this run's exits or logs may be incomplete, if they may: the engine went away, an agent
    /// died, or a log could not be written. Such a run has not earned a pass.
    fn trouble(&self) -> Option<&str>;
    /// Waits for [`Self::trouble`].
    async fn troubled(&self) -> &str;
    /// Makes all that is on the nodes' own disks safe from a loss of power.
    async fn sync_disks(&self) -> Result<()>;
    /// Removes all that was made, however far the launch got. The logs are then complete.
    async fn remove(&self) -> Result<()>;
    /// Lets the servers outlive this process, and saves each data folder as `<node>.tar` in
    /// `folder`. Returns how to reach the cluster, and how to remove it.
    async fn keep(&self, folder: &Path) -> Result<String>;
}

/// Each image's id, by its tag.
pub type Images = BTreeMap<String, String>;
/// Gets each exit of a payload, until the run is over.
pub type Exits = mpsc::Receiver<Exit>;
/// Is told of each step of a long job.
pub type Progress<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// As an error's context: the engine did its part, and the servers did not come up.
#[derive(Debug, thiserror::Error)]
#[error("the cluster did not start")]
pub struct DidNotStart;

/// All that a cluster is made from.
#[derive(Clone)]
pub struct ClusterSpec {
    pub nodes: Vec<NodeSpec>,
    /// What upgrades may make of the servers.
    pub variants: Vec<Variant>,
    /// Their images, from [`Engine::prepare_images`].
    pub images: Images,
    /// What faults need of them.
    pub needs: BTreeMap<NodeName, Needs>,
    pub logs: Logs,
    /// The program that clients run, and that agents have as `shakedown`.
    pub executable: PathBuf,
}

/// The servers as one upgrade makes them.
#[derive(Clone, Debug)]
pub struct Variant {
    /// The upgrade's `to`.
    pub to: Map<String, Value>,
    pub nodes: Vec<NodeSpec>,
}

/// The standard streams of a client's process.
pub struct Connection {
    /// Its standard input, which closes when this is dropped.
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
    /// Its standard output. It ends cleanly only if the process has ended and nothing is missing.
    pub output: Pin<Box<dyn AsyncRead + Send>>,
}

/// The end of a payload's process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    pub node: NodeName,
    /// Its exit code: 137 after SIGKILL.
    pub code: i64,
    pub cause: ExitCause,
}

/// What [`Engine::clean`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Removed {
    /// How many clusters it removed.
    pub clusters: usize,
    /// How many it left, since their controllers live.
    pub live: usize,
    /// How many it left, since they were kept on purpose.
    pub kept: usize,
}

impl fmt::Display for Removed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.clusters {
            0 => write!(f, "nothing to remove")?,
            1 => write!(f, "removed 1 cluster")?,
            many => write!(f, "removed {many} clusters")?,
        }
        for (count, reason) in [(self.live, "in use"), (self.kept, "kept")] {
            if count > 0 {
                write!(f, "; left {count} {reason}")?;
            }
        }
        Ok(())
    }
}
