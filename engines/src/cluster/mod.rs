//! A cluster of containers, from its launch to its removal, on whichever engine.
//!
//! A node is two containers. Its *agent* owns the address, sees the data and has the tools. Its
//! *payload*, a server or a client, shares the agent's network and process ids, so that addresses
//! and network faults outlast it. An engine makes them, as [`Containers`].

mod clock;
mod containers;
mod exec;
mod launch;
mod nodes;
mod output;
mod payload;
mod ready;
mod run;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures::TryStreamExt;
use futures::future::try_join_all;
use shakedown_nemesis::{Node, NodeName};
use shakedown_systems::description::{Command, NodeSpec};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::time::timeout;

pub(crate) use containers::{
    AGENT_CAPABILITIES, Containers, Directions, Ending, Input, Printed, Process,
    SERVER_CAPABILITIES,
};
pub(crate) use exec::{bash, gather};
pub(crate) use launch::MOST_NODES;
pub(crate) use run::{RUN_LABEL, Run};

use crate::{Cluster, ClusterSpec, Connection, Exits, log};
use payload::{Payload, Shared};

/// How long an engine may take to answer.
pub(crate) const CALL_LIMIT: Duration = Duration::from_secs(60);
/// How many exits may wait to be read.
const EXIT_BACKLOG: usize = 4096;
/// Syncs one write, spins for 0.4 s, and prints the percentage of that time in which it ran.
const SPIN: &str = r#"TIMEFORMAT=%P; { time {
    echo | dd of=/tmp/spin conv=fsync status=none
    end=$((${EPOCHREALTIME/./} + 400000))
    while ((${EPOCHREALTIME/./} < end)); do :; done
}; } 2>&1"#;

/// Dropping it stops the containers; [`Cluster::remove`] also removes them.
struct ContainerCluster {
    this: Weak<Self>,
    shared: Arc<Shared>,
    roster: Vec<Node>,
    payloads: Vec<Arc<Payload>>,
}

/// Makes nothing yet.
pub(crate) fn create<C: Containers + 'static>(
    spec: ClusterSpec,
    containers: impl FnOnce(Arc<Run>) -> C,
) -> (Arc<dyn Cluster>, Exits) {
    let ((exits, receiver), run) = (mpsc::channel(EXIT_BACKLOG), Arc::new(Run::new(spec)));
    let containers = Box::new(containers(run.clone()));
    let shared = Arc::new(Shared { containers, run, exits, busy: Default::default() });
    let nodes = &shared.run.spec.nodes;
    let payload = |node: &NodeSpec| Arc::new(Payload::new(&shared, node.clone()));
    let cluster = Arc::new_cyclic(|this| ContainerCluster {
        this: this.clone(),
        payloads: nodes.iter().map(payload).collect(),
        roster: nodes.iter().map(|it| it.node.clone()).collect(),
        shared: shared.clone(),
    });
    (cluster, receiver)
}

impl Drop for ContainerCluster {
    fn drop(&mut self) {
        self.run().closing.cancel();
        self.containers().release();
    }
}

impl ContainerCluster {
    fn run(&self) -> &Run {
        &self.shared.run
    }

    fn containers(&self) -> &dyn Containers {
        &*self.shared.containers
    }

    /// Runs work to its end even if the caller is cancelled, and holds removal back until then.
    /// The engine would finish an abandoned request, and so make something after the removal.
    async fn uncancellable<T, F>(&self, work: impl FnOnce(Arc<Self>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let work = work(self.this.upgrade().context("the cluster is gone")?);
        let shared = Arc::clone(&self.shared);
        let task = tokio::spawn(async move {
            let _busy = shared.busy.read().await;
            work.await
        });
        task.await?
    }

    fn payload(&self, node: &NodeName) -> Result<&Arc<Payload>> {
        Ok(&self.payloads[self.run().index(node)?])
    }

    async fn close(&self) {
        self.run().closing.cancel();
        drop(self.shared.busy.write().await);
    }

    async fn save(&self, node: &NodeName, data: &str, path: &Path) -> Result<()> {
        let mut tar = self.containers().archive(node, data);
        tokio::fs::create_dir_all(path.parent().context("it has no folder")?).await?;
        let mut file = tokio::fs::File::create(path).await?;
        while let Some(bytes) = timeout(CALL_LIMIT, tar.try_next()).await?? {
            file.write_all(&bytes).await?;
        }
        Ok(file.flush().await?)
    }
}

#[async_trait]
impl Cluster for ContainerCluster {
    fn id(&self) -> &str {
        &self.run().id
    }

    fn machines(&self) -> BTreeMap<NodeName, String> {
        self.containers().machines()
    }

    async fn launch(&self) -> Result<()> {
        self.uncancellable(|cluster| async move { cluster.bring_up().await }).await
    }

    async fn cpu_share(&self) -> Result<f64> {
        let least = async {
            let spun = timeout(CALL_LIMIT, self.containers().exec_on_machines(bash(SPIN, &[])));
            let mut least = 100.0_f64;
            for output in spun.await?? {
                least = least.min(output.stdout.trim().parse()?);
            }
            anyhow::Ok(least / 100.0)
        };
        let least =
            least.await.inspect_err(|error| self.run().report_trouble("the machines", error));
        least.context("cannot measure the machine")
    }

    async fn connection(&self, node: &NodeName) -> Result<Connection> {
        self.payload(node)?.connection().await
    }

    async fn output_of(&self, node: &NodeName, command: &Command) -> Result<String> {
        // Docker never ends the output of a command that began just as its container died.
        tokio::select! {
            output = self.command(node, command, CALL_LIMIT) => output,
            () = self.payload(node)?.ended() => bail!("{node} is not running"),
        }
    }

    async fn log_tail(&self, node: &NodeName, lines: usize) -> String {
        log::read_tail(&self.run().spec.logs.path(node), lines).unwrap_or_default()
    }

    fn trouble(&self) -> Option<&str> {
        self.run().trouble.get().map(String::as_str)
    }

    async fn troubled(&self) -> &str {
        self.run().trouble.wait().await
    }

    async fn sync_disks(&self) -> Result<()> {
        let mut syncs = Vec::new();
        for Node { name, data, .. } in &self.roster {
            if let (Some(data), Some(_)) = (data, self.run().needs(name).disk_mib) {
                syncs.push(async move {
                    self.containers().script(name, r#"sync -f "$1""#, &[data]).await
                });
            }
        }
        try_join_all(syncs).await.map(drop).context("cannot sync the nodes' disks")
    }

    async fn remove(&self) -> Result<()> {
        let removed = async {
            // Asked first, since each step of a removal would wait long for a silent engine.
            self.run().closing.cancel();
            self.containers().ping().await?;
            self.close().await;
            self.containers().remove().await
        };
        let removed = removed.await;
        self.containers().release();
        removed?;
        for payload in &self.payloads {
            payload.await_end(CALL_LIMIT).await?;
        }
        Ok(())
    }

    async fn keep(&self, folder: &Path) -> Result<String> {
        self.close().await;
        let Directions { list, enter, remove } = self.containers().keep().await?;
        for node in &self.roster {
            if let Some(data) = &node.data {
                let path = folder.join(format!("{}.tar", node.name));
                let saved = self.save(&node.name, data, &path).await;
                saved.with_context(|| format!("cannot save {}", path.display()))?;
            }
        }
        Ok(format!(
            "The cluster is still up, and its data folders are saved in {}.\n  \
             list it:      {list}\n  \
             enter a node: {enter}\n  \
             remove it:    {remove}",
            folder.display(),
        ))
    }
}
