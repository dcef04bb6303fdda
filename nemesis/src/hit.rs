//! One occurrence of a fault: whom it hits, and the means to do so.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use parking_lot::Mutex;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;
use serde_json::{Value, json};
use shakedown_checker::event::Key;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::claims::Lease;
use crate::cluster::{Exec, Node, NodeKind, NodeName, Nodes, Service, State, Timing};
use crate::excuse::{Declared, Excuse};
use crate::report::{Refused, Report};
use crate::spec::format_time;

/// How often a condition is looked at again.
pub(crate) const POLL: Duration = Duration::from_millis(200);

/// One occurrence of a fault: whom it hits, and the means to do so.
pub struct Hit {
    /// Unique in the run. Put it in the name of whatever the fault makes.
    pub id: u32,
    /// The nodes to hit; at least one.
    pub targets: Vec<NodeName>,
    /// The other side of a fault between nodes. It may include targets.
    pub peers: Vec<NodeName>,
    /// The key that the suite named.
    pub key: Option<Key>,
    /// Fixes the fault's random choices.
    pub seed: u64,
    pub nodes: Arc<dyn Nodes>,
    pub service: Arc<dyn Service>,
    pub timing: Timing,
    /// The run's folder for logs.
    pub logs: PathBuf,
    /// Cancelled when the faults end early. A slow `inject` should then return.
    pub stop: CancellationToken,
    pub(crate) extension: Arc<dyn Any + Send + Sync>,
    pub(crate) lease: Lease,
    /// Shared by all faults of the run.
    pub(crate) report: Arc<Mutex<Report>>,
    /// The nodes that were restarted and are not yet known to be ready, and since when.
    pub(crate) starting: Mutex<BTreeMap<NodeName, Instant>>,
    /// What the history is to say when the fault is healed.
    pub(crate) remarks: Mutex<Vec<String>>,
}

impl Hit {
    /// Random numbers that are the same on every call, and in a replay.
    #[doc(hidden)]
    pub fn rng(&self) -> impl rand::Rng + Send + use<> {
        ChaCha8Rng::seed_from_u64(self.seed)
    }

    /// What the run offers to the faults of one system only.
    #[doc(hidden)]
    pub fn extension<T: Any>(&self) -> Result<&T> {
        self.extension.downcast_ref().context("this run does not support the fault")
    }

    pub fn node(&self, name: &NodeName) -> Result<&Node> {
        let node = self.nodes.roster().iter().find(|node| node.name == *name);
        node.with_context(|| format!("there is no node {name}"))
    }

    /// Does the same for all targets at once. All finish, even if one fails.
    pub async fn each<'a, T, F: Future<Output = Result<T>>>(
        &'a self,
        act: impl FnMut(&'a NodeName) -> F,
    ) -> Result<Vec<T>> {
        all(self.targets.iter().map(act)).await
    }

    /// Runs a program in a node's agent, and gives its output. Fails unless it exits with 0.
    pub async fn run(&self, node: &NodeName, command: &[&str]) -> Result<String> {
        let exec =
            Exec { command: command.iter().map(|&word| word.into()).collect(), ..Exec::default() };
        let output = self.nodes.exec(node, exec).await?;
        let program = command.first().unwrap_or(&"");
        let said = output.stderr.trim();
        ensure!(output.code == 0, "`{program}` on {node} exited with {}: {said}", output.code);
        Ok(output.stdout)
    }

    /// Runs a shell script in a node's agent, with `args` as `$1`, `$2` and so on. It stops at the
    /// first command that fails.
    pub async fn shell(
        &self,
        node: &NodeName,
        script: &'static str,
        args: &[&str],
    ) -> Result<String> {
        self.run(node, &[&["sh", "-euc", script, "sh"], args].concat()).await
    }

    /// Repeats a request to the system until it agrees, for at most `limit`.
    #[doc(hidden)]
    pub async fn admin(&self, request: impl Serialize, limit: Duration) -> Result<Value> {
        let (request, deadline) = (json!(request), Instant::now() + limit);
        loop {
            match self.service.admin(request.clone()).await {
                Err(_) if Instant::now() < deadline && !self.stop.is_cancelled() => {
                    sleep(POLL).await
                }
                Err(error) => bail!(Refused(format!("the cluster refused: {error:#}"))),
                answer => return answer,
            }
        }
    }

    /// Starts a node's payload if it has ended. The fault is not healed until it is ready.
    pub async fn restart(&self, node: &NodeName) -> Result<()> {
        let is_given_up = self.report.lock().not_back.contains_key(node);
        if !is_given_up && matches!(self.nodes.state(node).await?, State::Exited { .. }) {
            self.nodes.start(node).await?;
            self.starting.lock().insert(node.clone(), Instant::now());
        }
        Ok(())
    }

    /// Does [`Self::restart`] for every target.
    pub async fn restart_targets(&self) -> Result<()> {
        self.each(|node| self.restart(node)).await.map(drop)
    }

    /// Waits until a restarted node is ready. If it does not come back, this reports that, ends
    /// all faults, and returns false.
    pub(crate) async fn await_ready(&self, node: &NodeName) -> Result<bool> {
        let failure = match self.node(node)?.kind {
            NodeKind::Client => None,
            _ => self.await_server(node).await?,
        };
        self.starting.lock().remove(node);
        let Some(failure) = failure else { return Ok(true) };
        self.remark(failure.clone());
        self.report.lock().not_back.insert(node.clone(), failure);
        self.stop.cancel();
        Ok(false)
    }

    /// Says why the server is not back, if it is not. After an excused exit it is restarted.
    async fn await_server(&self, node: &NodeName) -> Result<Option<String>> {
        let limit = self.timing.start_limit();
        let mut declared = None;
        loop {
            tokio::select! {
                biased;
                overdue = self.until_overdue(node, &mut declared) => {
                    let limit = format_time(limit);
                    let late = format!("{node} was not ready {limit} after all was healed");
                    return overdue.map(|()| Some(late));
                }
                ready = self.nodes.await_ready(node, limit) => if ready.is_ok() {
                    return Ok(None);
                },
            }
            if let State::Exited { code } = self.nodes.state(node).await? {
                let Some(exit) = declared.take().and_then(|it| it.used.get().cloned()) else {
                    return Ok(Some(format!("{node} exited with code {code} after its restart")));
                };
                self.remark(exit);
                self.restart(node).await?;
            }
            sleep(POLL).await;
        }
    }

    /// Waits out a server's time to start. It may be unable to while others are down or it is cut
    /// off. So the time runs from the end of the last other fault, and giving up is excused.
    async fn until_overdue(
        &self,
        node: &NodeName,
        declared: &mut Option<Arc<Declared>>,
    ) -> Result<()> {
        let started = self.starting.lock().get(node).copied().unwrap_or_else(Instant::now);
        loop {
            let disturbed = self.lease.last_disturbed().filter(|&last| last > started);
            if disturbed.unwrap_or(started).elapsed() >= self.timing.start_limit() {
                return Ok(());
            }
            if let (Some(_), Some(line), None) = (disturbed, self.timing.registration, &declared) {
                let reason = "another fault kept it from its cluster as it started";
                let excuse = Excuse::deliberate_exit(reason).if_logged(line)?;
                *declared = Some(self.nodes.excuses(node)?.declare(excuse));
            }
            sleep(POLL).await;
        }
    }

    /// Takes [`Claim::PROCESS`](crate::Claim::PROCESS) on a node that is no target, until the
    /// fault ends. Returns false if another fault has it.
    #[must_use]
    pub fn seize(&self, node: &NodeName) -> bool {
        self.lease.seize(node)
    }

    /// Names the one target that the fault hits, for the history and for later steps.
    #[doc(hidden)]
    pub fn strike(&self, node: &NodeName) {
        self.lease.signals.struck.set(node.clone()).expect("a fault strikes once");
    }

    /// Lets a script go on to its next step, though `inject` has not returned.
    #[doc(hidden)]
    pub fn let_script_go_on(&self) {
        self.lease.signals.injected.cancel();
    }

    /// Returns once a script has healed the fault, or all faults end early.
    #[doc(hidden)]
    pub async fn ended(&self) {
        self.stop.run_until_cancelled(self.lease.signals.release.cancelled()).await;
    }

    /// Whether another fault has been active at any time since this one began. If so, a cluster
    /// that does not answer is no error.
    pub fn disturbed(&self) -> bool {
        self.lease.has_overlapped()
    }

    pub(crate) fn remark(&self, remark: String) {
        self.remarks.lock().push(remark);
    }
}

/// Lets every future finish, so that none is left half done, then gives the first error.
pub(crate) async fn all<T>(
    futures: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    join_all(futures).await.into_iter().collect()
}
