//! One cluster, from its launch to its removal.

use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use bollard::query_parameters::{DownloadFromContainerOptions, RenameContainerOptions};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use shakedown_nemesis::{Needs, Node, NodeName};
use shakedown_systems::description::{Command, Image, NodeSpec};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, OnceCell, SetOnce, mpsc};
use tokio::time::timeout;

use super::containers::{self, RunId};
use super::engine::{CALL_LIMIT, DockerEngine, Input, call};
use super::images;
use super::network::Subnet;
use super::payload::{Payload, Shared};
use crate::{Cluster, ClusterSpec, Connection, Exits, log};

/// How many exits may wait to be read.
const EXIT_BACKLOG: usize = 4096;
/// Syncs one write, spins for 0.4 s, and prints the percentage of that time in which it ran.
const SPIN: &str = r#"TIMEFORMAT=%P; { time {
    echo | dd of=/tmp/spin conv=fsync status=none
    end=$((${EPOCHREALTIME/./} + 400000))
    while ((${EPOCHREALTIME/./} < end)); do :; done
}; } 2>&1"#;

/// A cluster of containers. Dropping it stops them; [`Cluster::remove`] also removes them.
pub struct DockerCluster {
    this: Weak<Self>,
    pub(super) shared: Arc<Shared>,
    pub(super) spec: ClusterSpec,
    pub(super) roster: Vec<Node>,
    pub(super) subnet: OnceLock<Subnet>,
    payloads: Vec<Arc<Payload>>,
    /// Set once the executable is in the volume that all nodes share.
    pub(super) program: OnceCell<()>,
    /// The standard inputs of the lease and the agents.
    pub(super) stdins: Mutex<Vec<Input>>,
}

impl DockerCluster {
    /// Makes nothing yet.
    pub fn create(engine: &DockerEngine, spec: ClusterSpec) -> (Arc<Self>, Exits) {
        let (exits, receiver) = mpsc::channel(EXIT_BACKLOG);
        let shared = Arc::new(Shared {
            engine: engine.clone(),
            run: RunId::random(),
            exits,
            closing: Default::default(),
            busy: Default::default(),
            trouble: SetOnce::new(),
        });
        let payload =
            |node: &NodeSpec| Arc::new(Payload::new(&shared, node.clone(), spec.logs.clone()));
        let payloads = spec.nodes.iter().map(payload).collect();
        let cluster = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            payloads,
            roster: spec.nodes.iter().map(|it| it.node.clone()).collect(),
            subnet: OnceLock::new(),
            program: OnceCell::new(),
            stdins: Mutex::default(),
            shared,
            spec,
        });
        (cluster, receiver)
    }

    /// The value of the `shakedown.run` label on all of its containers, volumes and its network.
    pub fn id(&self) -> &str {
        &self.shared.run.0
    }

    /// Runs work to its end even if the caller is cancelled, and holds removal back until then.
    /// The engine would finish an abandoned request, and so make something after the removal.
    pub(super) async fn uncancellable<T, F>(&self, work: impl FnOnce(Arc<Self>) -> F) -> Result<T>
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

    pub(super) fn image(&self, image: &Image) -> Result<&str> {
        let tag = images::tag(image);
        Ok(self.spec.images.get(&tag).with_context(|| format!("{tag} was not prepared"))?)
    }

    pub(super) fn agent_image(&self) -> Result<&str> {
        self.image(&Image::Built(images::agent_recipe()))
    }

    pub(super) fn needs(&self, node: &NodeName) -> Needs {
        self.spec.needs.get(node).copied().unwrap_or_default()
    }

    pub(super) fn index(&self, node: &NodeName) -> Result<usize> {
        let index = self.roster.iter().position(|it| it.name == *node);
        index.with_context(|| format!("there is no node named {node}"))
    }

    pub(super) fn payload(&self, node: &NodeName) -> Result<&Arc<Payload>> {
        Ok(&self.payloads[self.index(node)?])
    }

    async fn close(&self) {
        self.shared.closing.cancel();
        drop(self.shared.busy.write().await);
    }

    async fn save(&self, container: &str, data: &str, path: &Path) -> Result<()> {
        let options = DownloadFromContainerOptions { path: data.to_owned() };
        let mut tar =
            self.shared.engine.api.download_from_container(container, Some(options)).boxed();
        tokio::fs::create_dir_all(path.parent().context("it has no folder")?).await?;
        let mut file = tokio::fs::File::create(path).await?;
        while let Some(bytes) = call("copy files from", container, tar.try_next()).await? {
            file.write_all(&bytes).await?;
        }
        Ok(file.flush().await?)
    }
}

#[async_trait]
impl Cluster for DockerCluster {
    async fn launch(&self) -> Result<()> {
        self.uncancellable(|cluster| async move { cluster.bring_up().await }).await
    }

    async fn cpu_share(&self) -> Result<f64> {
        let said = self.shared.engine.script(&self.shared.run.lease(), SPIN, &[]).await?;
        let percent: f64 = said.trim().parse().context("cannot measure the machine")?;
        Ok(percent / 100.0)
    }

    async fn connection(&self, node: &NodeName) -> Result<Connection> {
        self.payload(node)?.connection().await
    }

    async fn output_of(&self, node: &NodeName, command: &Command) -> Result<String> {
        // The engine never ends the output of a command that began just as its container died.
        tokio::select! {
            output = self.command(node, command, CALL_LIMIT) => output,
            () = self.payload(node)?.ended() => bail!("{node} is not running"),
        }
    }

    async fn log_tail(&self, node: &NodeName, lines: usize) -> String {
        log::read_tail(&self.spec.logs.path(node), lines).unwrap_or_default()
    }

    fn trouble(&self) -> Option<&str> {
        self.shared.trouble.get().map(String::as_str)
    }

    async fn troubled(&self) -> &str {
        self.shared.trouble.wait().await
    }

    async fn sync_disks(&self) -> Result<()> {
        let Shared { engine, run, .. } = &*self.shared;
        let mut syncs = Vec::new();
        for node in &self.roster {
            if let (Some(data), Some(_)) = (&node.data, self.needs(&node.name).disk_mib) {
                let agent = run.agent(&node.name);
                syncs.push(async move { engine.script(&agent, r#"sync -f "$1""#, &[data]).await });
            }
        }
        try_join_all(syncs).await.map(drop).context("cannot sync the nodes' disks")
    }

    async fn remove(&self) -> Result<()> {
        let removed = async {
            // Asked first, since each step of a removal would wait long for a silent engine.
            self.shared.closing.cancel();
            self.shared.engine.ping().await?;
            self.close().await;
            self.shared.engine.remove_run(&self.shared.run).await
        };
        let removed = removed.await;
        self.stdins.lock().await.clear();
        removed?;
        for payload in &self.payloads {
            payload.await_end(CALL_LIMIT).await?;
        }
        Ok(())
    }

    async fn keep(&self, folder: &Path) -> Result<String> {
        self.close().await;
        let Shared { engine, run, .. } = &*self.shared;
        let (lease, kept) = (run.lease(), RenameContainerOptions { name: run.kept_lease() });
        call("rename", &lease, engine.api.rename_container(&lease, kept)).await?;
        for mut stdin in self.stdins.lock().await.drain(..) {
            let line = format!("{}\n", containers::KEEP);
            let told = timeout(CALL_LIMIT, stdin.write_all(line.as_bytes())).await;
            told?.context("cannot tell an agent to stay")?;
        }
        for node in &self.roster {
            if let Some(data) = &node.data {
                let path = folder.join(format!("{}.tar", node.name));
                let saved = self.save(&run.payload(&node.name), data, &path).await;
                saved.with_context(|| format!("cannot save {}", path.display()))?;
            }
        }
        let docker = format!("docker -H {}", engine.host());
        let first = self.roster.first().context("the cluster has no nodes")?;
        Ok(format!(
            "The cluster is still up, and its data folders are saved in {}.\n  \
             list it:      {docker} ps -a --filter label={}={}\n  \
             enter a node: {docker} exec -it {} bash\n  \
             remove it:    shakedown clean",
            folder.display(),
            containers::RUN_LABEL,
            run.0,
            run.agent(&first.name),
        ))
    }
}
