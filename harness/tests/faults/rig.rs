//! Holds faults on a cluster for as long as a test measures them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde_json::{Value, json};
use shakedown_checker::event::{FaultEvent, FaultStage, Key, Replication};
use shakedown_nemesis::{
    Environment, Node, NodeName, Plan, Registry, Request, Role, Service, Setting, Timing, run,
};
use shakedown_workloads::Clients;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::support::{Fixture, PATIENCE};

pub(crate) fn setting(roster: Vec<Node>) -> Setting {
    Setting {
        roster,
        timing: Timing {
            detection: Duration::from_secs(1),
            detection_setting: "none".into(),
            recovery: Duration::from_secs(2),
            registration: None,
            expiry: None,
        },
        roles: vec![Role::Leader],
        keys: vec![0],
        transactional: vec![NodeName("c1".into())],
        duration: Duration::ZERO,
        seed: 1,
    }
}

/// A script that runs.
pub(crate) struct Faults {
    pub(crate) stop: CancellationToken,
    pub(crate) puppet: Arc<Puppet>,
    events: Arc<Mutex<Vec<FaultEvent>>>,
    task: JoinHandle<Result<()>>,
}

impl Faults {
    /// Returns when the steps are done. What they hold lasts until [`Self::heal`].
    pub(crate) async fn hold(fixture: &Fixture, script: Value) -> Self {
        Self::hold_with(fixture, Request { script, ..Request::default() }, &Registry::builtin())
            .await
    }

    pub(crate) async fn hold_with(
        fixture: &Fixture,
        mut request: Request,
        registry: &Registry,
    ) -> Self {
        request.script.as_array_mut().unwrap().push(json!({"wait": "leader", "limit": "10m"}));
        let faults = Self::start_with(fixture, &request, registry);
        until(|| faults.puppet.was_asked.load(Ordering::SeqCst) || faults.task.is_finished()).await;
        assert!(!faults.task.is_finished(), "{:?}", faults.events);
        faults
    }

    pub(crate) fn start(fixture: &Fixture, script: Value) -> Self {
        Self::start_with(fixture, &Request { script, ..Request::default() }, &Registry::builtin())
    }

    pub(crate) fn start_with(fixture: &Fixture, request: &Request, registry: &Registry) -> Self {
        let plan = Plan::new(request, registry, &setting(fixture.cluster.roster().into())).unwrap();
        let (stop, puppet) = (CancellationToken::new(), Arc::new(Puppet::default()));
        let events = Arc::new(Mutex::new(Vec::new()));
        let sink = events.clone();
        let (nodes, logs) = (fixture.cluster.clone(), fixture.logs.path().into());
        let record = move |event| sink.lock().unwrap().push(event);
        let environment = Environment {
            extension: Arc::new(puppet.clone() as Arc<dyn Clients>),
            stop: stop.clone(),
            ..Environment::new(nodes, puppet.clone(), logs, record)
        };
        Self {
            stop,
            puppet,
            events,
            task: tokio::spawn(async move { run(&plan, environment).await.map(drop) }),
        }
    }

    /// Waits until the fault with this id has reached a stage.
    pub(crate) async fn reached(&self, id: u32, stage: FaultStage) {
        until(|| self.events.lock().unwrap().iter().any(|e| e.id == id && e.stage == stage)).await;
    }

    /// Ends the script, in which every fault must have taken effect and been healed. Gives the proofs.
    pub(crate) async fn heal(self) -> Vec<String> {
        self.puppet.has_leader.store(true, Ordering::SeqCst);
        let (result, events) = self.end().await;
        result.unwrap();
        let stages = [FaultStage::Start, FaultStage::Effect, FaultStage::Healed];
        assert!(!events.is_empty());
        for life in events.chunk_by(|a, b| a.id == b.id) {
            assert!(life.iter().map(|event| event.stage).eq(stages), "{life:?}");
        }
        events.chunks(stages.len()).map(|life| life[1].detail.clone().unwrap()).collect()
    }

    /// What the runner returned, and the faults' events by id.
    pub(crate) async fn end(self) -> (Result<()>, Vec<FaultEvent>) {
        // Healing many faults takes minutes under emulation.
        let result = timeout(PATIENCE * 5, self.task).await.unwrap().unwrap();
        let mut events = self.events.lock().unwrap().clone();
        events.retain(|event| event.kind != "wait");
        events.sort_by_key(|event| event.id);
        (result, events)
    }
}

async fn until(is_so: impl Fn() -> bool) {
    let wait = async {
        while !is_so() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap();
}

/// Stands in for a broker's admin interface, so that a test decides when a script's wait ends.
#[derive(Default)]
pub(crate) struct Puppet {
    was_asked: AtomicBool,
    has_leader: AtomicBool,
    pub(crate) never_commits: AtomicBool,
    /// What has been asked of clients.
    pub(crate) orders: Mutex<Vec<String>>,
}

impl Puppet {
    fn order(&self, verb: &str, client: &NodeName) -> Result<()> {
        self.orders.lock().unwrap().push(format!("{verb} {client}"));
        Ok(())
    }
}

#[async_trait]
impl Service for Puppet {
    async fn replication(&self) -> Result<Vec<Replication>> {
        self.was_asked.store(true, Ordering::SeqCst);
        let leader = self.has_leader.load(Ordering::SeqCst).then(|| "n1".into());
        Ok(vec![Replication { key: 0, leader, replicas: Vec::new(), in_sync: Vec::new() }])
    }

    async fn holders(&self, role: Role, _: Option<Key>) -> Result<Vec<NodeName>> {
        bail!("echo servers have no {role}")
    }
}

#[async_trait]
impl Clients for Puppet {
    async fn idle(&self, client: &NodeName) -> Result<()> {
        self.order("idle", client)
    }

    fn wake(&self, client: &NodeName) {
        self.order("wake", client).unwrap();
    }

    async fn hold_commit(&self, client: &NodeName, _: Duration) -> Result<bool> {
        self.order("hold", client).map(|()| !self.never_commits.load(Ordering::SeqCst))
    }

    async fn take_over(&self, client: &NodeName) -> Result<()> {
        self.order("take over", client)
    }

    async fn release_commit(&self, client: &NodeName) -> Result<()> {
        self.order("release", client)
    }
}
