//! A live cluster with its clients, and the view of it that faults get.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use futures::future::try_join_all;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use shakedown_checker::event::{Key, Note, Replication};
use shakedown_nemesis::{NodeName, Role, Service, Timing};
use shakedown_systems::probe::Query;
use shakedown_workloads::protocol::Session;
use shakedown_workloads::{Clients, Unsettled};
use tokio::sync::{OwnedMutexGuard, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::app::App;
use super::client::Hold;
use super::deadline::Deadline;
use super::probe::{Answer, Probe};
use super::recorder::Recorder;
use super::workers::Workers;
use crate::suite::{AUDITOR, Test};
use shakedown_engines::Cluster;

/// In each phase. A restart can meet the flaw that it was meant to cure.
pub(super) const MOST_RESTARTS: usize = 3;

pub(super) fn list(names: &[impl ToString]) -> String {
    Vec::from_iter(names.iter().map(ToString::to_string)).join(", ")
}

/// How far the faults have come. Each is cancelled once, when it becomes true.
#[derive(Default)]
pub(super) struct FaultSignals {
    pub(super) may_begin: CancellationToken,
    pub(super) must_end: CancellationToken,
    pub(super) are_healed: CancellationToken,
}

pub(super) struct Live {
    pub(super) cluster: Arc<dyn Cluster>,
    pub(super) recorder: Recorder,
    pub(super) probe: Probe,
    pub(super) workers: Workers,
    pub(super) app: App,
    pub(super) faults: FaultSignals,
    pub(super) timing: Timing,
    /// What the history last said of each key.
    recorded: Mutex<BTreeMap<Key, Replication>>,
    /// For each client that waits before a commit: its process, and what holds it there.
    held: Mutex<BTreeMap<NodeName, (u64, oneshot::Sender<()>)>>,
    idle: Mutex<BTreeMap<NodeName, OwnedMutexGuard<()>>>,
    warnings: Mutex<Vec<String>>,
    /// Whether the auditor has done its work.
    pub(super) is_audited: AtomicBool,
}

impl Live {
    pub(super) fn new(test: &Test, cluster: Arc<dyn Cluster>, recorder: Recorder) -> Self {
        Self {
            probe: Probe::new(cluster.clone()),
            cluster,
            recorder,
            workers: Workers::new(test),
            app: App::new(Session::plain(test.system.auditor.settings.clone())),
            faults: FaultSignals::default(),
            timing: test.timing.clone(),
            recorded: Mutex::default(),
            held: Mutex::default(),
            idle: Mutex::default(),
            warnings: Mutex::default(),
            is_audited: AtomicBool::new(false),
        }
    }

    /// Whether the run has done with a client. That closes its input, and so tells it to exit.
    pub(super) fn has_dismissed(&self, client: &NodeName) -> bool {
        self.workers.is_stopped(client) || client.0 == AUDITOR && self.is_audited.load(SeqCst)
    }

    /// For the report, however the run ends.
    pub(super) fn warn(&self, warning: String) {
        self.warnings.lock().push(warning);
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        [self.warnings.lock().clone(), self.app.exits()].concat()
    }

    /// Asks the probe on behalf of a workload.
    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        query: &Query,
    ) -> Result<Result<T, String>> {
        Ok(self.probe.ask(query).await?.map_err(|failure| failure.to_string()))
    }

    /// Decides the open transactions of these ids.
    pub(super) async fn fence(&self, ids: &[String]) -> Result<()> {
        for id in ids {
            let mut deadline = self.recovery();
            if let Err(why) =
                self.probe.insist::<()>(&Query::Fence(id.clone()), &mut deadline).await?
            {
                self.recorder
                    .give_up(deadline.verdict(&format!("{id} could not be fenced ({why})")));
                bail!(Unsettled);
            }
        }
        Ok(())
    }

    /// Who holds each key. Every change that anyone sees goes into the history, so that what a
    /// short fault saw is recorded before its end.
    pub(super) async fn keys(&self) -> Result<Answer<Vec<Replication>>> {
        let answer: Answer<Vec<Replication>> = self.probe.ask(&Query::Replication).await?;
        let mut recorded = self.recorded.lock();
        for state in answer.iter().flatten() {
            if recorded.insert(state.key, state.clone()).as_ref() != Some(state) {
                self.recorder.note(Note::Replication(state.clone()));
            }
        }
        Ok(answer)
    }

    pub(super) fn deadline(&self, limit: Duration) -> Deadline {
        Deadline::new(&self.cluster, limit)
    }

    /// The time that a healed cluster gets to make progress.
    pub(super) fn recovery(&self) -> Deadline {
        self.deadline(self.timing.recovery)
    }

    /// The brokers that a known flaw keeps out of the cluster until they are restarted.
    pub(super) async fn stranded(&self) -> Result<Vec<NodeName>> {
        Ok(self.probe.ask(&Query::Stranded).await?.unwrap_or_default())
    }

    /// A restart that no fault asked for.
    pub(super) async fn restart(&self, nodes: &[NodeName]) -> Result<()> {
        try_join_all(nodes.iter().map(|node| self.cluster.kill(node))).await?;
        try_join_all(nodes.iter().map(|node| self.cluster.start(node))).await.map(drop)
    }
}

#[async_trait]
impl Service for Live {
    async fn replication(&self) -> Result<Vec<Replication>> {
        Ok(self.keys().await??)
    }

    async fn holders(&self, role: Role, key: Option<Key>) -> Result<Vec<NodeName>> {
        if !matches!(role, Role::Leader | Role::Follower) {
            return Ok(self.probe.ask(&Query::Holders(role)).await??);
        }
        let keys = self.keys().await?.unwrap_or_default();
        let mut holders = Vec::new();
        for state in keys.into_iter().filter(|it| key.is_none_or(|key| key == it.key)) {
            let Some(leader) = state.leader else { continue };
            let fits = |replica: &String| (*replica == leader) == (role == Role::Leader);
            holders.extend(state.replicas.into_iter().filter(fits).map(NodeName));
        }
        holders.sort();
        holders.dedup();
        Ok(holders)
    }

    fn at_work_since(&self, moment: Instant) -> Option<Vec<NodeName>> {
        self.instances().next().map(|_| self.app.at_work_since(moment))
    }

    async fn admin(&self, request: Value) -> Result<Value> {
        Ok(self.probe.ask(&Query::Admin(request)).await??)
    }
}

#[async_trait]
impl Clients for Live {
    async fn idle(&self, client: &NodeName) -> Result<()> {
        let turn = self.workers.worker(client)?.turn.clone().lock_owned().await;
        self.idle.lock().insert(client.clone(), turn);
        Ok(())
    }

    fn wake(&self, client: &NodeName) {
        self.idle.lock().remove(client);
    }

    async fn hold_commit(&self, client: &NodeName, limit: Duration) -> Result<bool> {
        let worker = self.workers.worker(client)?;
        if worker.session.transactional_id.is_none() {
            return Ok(false);
        }
        let ((held, waits), (latch, release)) = (oneshot::channel(), oneshot::channel());
        worker.hold(Hold { held, release });
        let Ok(Ok(process)) = tokio::time::timeout(limit, waits).await else { return Ok(false) };
        self.held.lock().insert(client.clone(), (process, latch));
        Ok(true)
    }

    async fn take_over(&self, client: &NodeName) -> Result<()> {
        let process = self.held.lock().get(client).map(|held| held.0);
        let process = process.with_context(|| format!("{client} is not held"))?;
        let id = self.workers.worker(client)?.session.transactional_id.clone();
        // The probe does it: the auditor's library may not know the client's properties.
        let fence = Query::Fence(id.context("it runs no transactions")?);
        let fenced = self.probe.insist::<()>(&fence, &mut self.recovery()).await?;
        fenced.map_err(|error| anyhow!("the successor could not start: {error}"))?;
        self.recorder.note(Note::Takeover { process });
        Ok(())
    }

    async fn release_commit(&self, client: &NodeName) -> Result<()> {
        self.held.lock().remove(client);
        Ok(())
    }
}
