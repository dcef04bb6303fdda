//! Where nodes run. The run loop knows only [`Engine`] and [`Cluster`].
//!
//! Internal to Shakedown: its API may change.

mod archive;
mod cluster;
pub mod docker;
mod kubernetes;
mod log;
#[cfg(feature = "memory")]
pub mod memory;
mod program;
mod room;
mod try_faults;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::future::LocalBoxFuture;
use serde_json::{Map, Value};
use shakedown_checker::event::ExitCause;
use shakedown_nemesis::{Ability, Needs, NodeName, Nodes, Plan};
use shakedown_systems::description::{Command, NodeSpec};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;

pub use docker::image_tags;
pub use kubernetes::tool;
pub use log::Logs;
pub use room::Room;
pub use try_faults::try_faults;

/// Every engine that users' clusters can run on. The first is the default.
pub const ENGINES: &[EngineKind] = &[docker::KIND, kubernetes::KIND];

/// An engine's entry in the registry.
pub struct EngineKind {
    pub name: &'static str,
    connect: fn(&Choice) -> Connecting,
}

type Connecting<'a> = LocalBoxFuture<'a, Result<Arc<dyn Engine>>>;

/// Which engine to use, and how.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// The name of one of [`ENGINES`].
    pub engine: String,
    /// The program that clients run, and that agents have as `shakedown`.
    pub executable: PathBuf,
    /// One of the kubeconfig's contexts, in place of its current one.
    pub context: Option<String>,
    /// The repository through which images reach other machines.
    pub registry: Option<String>,
    /// A `config.json` of Docker's, with which those machines log in to it.
    pub pull_secret: Option<PathBuf>,
}

impl Choice {
    pub async fn connect(&self) -> Result<Arc<dyn Engine>> {
        let kind = ENGINES.iter().find(|it| it.name == self.engine);
        (kind.with_context(|| format!("there is no engine {}", self.engine))?.connect)(self).await
    }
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

impl Check {
    pub fn new(name: &str, found: Result<String>, fix: &str) -> Self {
        Self {
            name: name.to_owned(),
            ok: found.is_ok(),
            fix: found.is_err().then(|| fix.to_owned()),
            detail: found.unwrap_or_else(|error| format!("{error:#}")),
        }
    }
}

/// Something that runs clusters.
#[async_trait]
pub trait Engine: Send + Sync {
    /// Its name in [`ENGINES`].
    fn name(&self) -> &'static str;
    /// What to tell the user before anything is made, if the engine may be shared with others.
    fn notice(&self) -> Option<String> {
        None
    }
    /// Looks at what a run on it needs.
    async fn checks(&self) -> Vec<Check>;
    /// Why it cannot do this, if it cannot.
    fn lacks(&self, ability: Ability) -> Option<&'static str>;
    /// All that it has for clusters.
    async fn room(&self) -> Result<Room>;
    /// The id and the owner of every cluster of which anything is left.
    async fn clusters(&self) -> Result<Vec<(String, Owner)>>;
    async fn remove_cluster(&self, id: &str) -> Result<()>;
    /// Builds or pulls whichever images these nodes need.
    async fn prepare_images(&self, nodes: &[NodeSpec], progress: Progress<'_>) -> Result<Images>;
    /// A cluster of which nothing is made yet.
    fn create(&self, spec: ClusterSpec) -> (Arc<dyn Cluster>, Exits);

    /// Removes what dead controllers left, and kept clusters too if asked.
    async fn clean(&self, include_kept: bool) -> Result<Removed> {
        let mut removed = Removed::default();
        for (id, owner) in self.clusters().await? {
            match owner {
                Owner::Controller => removed.live += 1,
                Owner::User if !include_kept => removed.kept += 1,
                Owner::User | Owner::Nobody => {
                    self.remove_cluster(&id).await?;
                    removed.clusters += 1;
                }
            }
        }
        Ok(removed)
    }

    /// Why it cannot carry out this plan, if it cannot.
    fn refusal(&self, plan: &Plan) -> Option<String> {
        plan.abilities().into_iter().find_map(|(ability, fault)| {
            Some(format!("this engine cannot do the fault `{fault}`: {}", self.lacks(ability)?))
        })
    }
}

/// Who a cluster belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Controller,
    /// It was kept on purpose.
    User,
    Nobody,
}

/// One run's nodes. [`Nodes`] is what faults may do to them; this is what only the run loop may.
#[async_trait]
pub trait Cluster: Nodes {
    /// As in [`Engine::clusters`].
    fn id(&self) -> &str;
    /// The machine that each node was placed on, if the engine has several.
    fn machines(&self) -> BTreeMap<NodeName, String>;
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

/// By their tags.
pub type Images = BTreeMap<String, Prepared>;
/// Gets each exit of a payload, until the run is over.
pub type Exits = mpsc::Receiver<Exit>;
/// Is told of each step of a long job.
pub type Progress<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// An image that is ready for use.
#[derive(Clone, Debug)]
pub struct Prepared {
    /// What its engine calls it.
    pub id: String,
    /// A hash of its layers and settings. Unlike the id, it is the same on every engine.
    pub content: String,
    /// What it runs if it is given no command.
    pub(crate) command: Vec<String>,
}

/// As an error in a client's output: the client is dead, and its last words may be missing.
#[derive(Debug, thiserror::Error)]
#[error("the engine may have dropped the end of it")]
pub struct MaybeCut;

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
