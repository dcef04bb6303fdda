//! The workload's clients: each works, through kills and errors, until it is told to stop.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use parking_lot::Mutex;
use shakedown_checker::event::{Activity, Details, Note, Outcome, Rescue};
use shakedown_nemesis::{NodeName, State};
use shakedown_workloads::protocol::{Ending, Session};
use shakedown_workloads::{ClientSpec, Completion, Generator};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::client::{Client, Hold, Hung};
use super::recorder::Recorder;
use crate::suite::Test;
use shakedown_engines::Cluster;

const REOPEN_DELAY: Duration = Duration::from_millis(250);
const HURRIED_GAP: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    Work,
    /// Work without aborts or long pauses.
    Hurry,
    Stop,
}

#[derive(Clone, Copy, PartialEq)]
enum Readiness {
    Starting,
    Opened,
    Stopped,
}

/// What drives one client, and outlasts its processes.
pub(super) struct Worker {
    pub(super) spec: ClientSpec,
    pub(super) session: Session,
    pace: watch::Sender<Pace>,
    readiness: watch::Sender<Readiness>,
    hold: Mutex<Option<Hold>>,
    /// Locked for each operation, or by a fault that keeps the client idle.
    pub(super) turn: Arc<tokio::sync::Mutex<()>>,
    /// When the latest operation began in which it did its job.
    last_success: Mutex<Option<Instant>>,
    last_error: Mutex<Option<String>>,
}

pub(super) struct Workers {
    all: Vec<Worker>,
    /// The clients' version, by their own word.
    pub(super) version: OnceLock<String>,
    /// When a dequeue last brought a message.
    pub(super) last_dequeue: Mutex<Option<Instant>>,
    /// The kinds of work that a pass needs, and when the latest success of each began.
    activities: Mutex<Vec<(Activity, Option<Instant>)>>,
}

/// What has not worked since the faults ended.
pub(super) enum Laggard {
    /// It has never worked.
    Idle(String),
    /// It has worked before.
    Stuck(String),
}

/// As an error's context: a client crashed, or broke the protocol.
#[derive(Debug, thiserror::Error)]
#[error("the client {0} misbehaved")]
pub(super) struct Misbehaved(pub(super) String);

impl Workers {
    pub(super) fn new(test: &Test) -> Self {
        let worker = |spec: &ClientSpec| Worker {
            session: Session::of(spec, &test.workload, test.system.client.settings.clone()),
            spec: spec.clone(),
            pace: watch::Sender::new(Pace::Work),
            readiness: watch::Sender::new(Readiness::Starting),
            hold: Mutex::default(),
            turn: Arc::default(),
            last_success: Mutex::default(),
            last_error: Mutex::default(),
        };
        Self {
            all: test.layout.clients.iter().map(worker).collect(),
            version: OnceLock::new(),
            last_dequeue: Mutex::default(),
            activities: Mutex::new(test.layout.activities.iter().map(|&it| (it, None)).collect()),
        }
    }

    /// Drives every client. Returns only if one of them misbehaves.
    pub(super) async fn work(
        &self,
        test: &Test,
        seed: u64,
        cluster: &Arc<dyn Cluster>,
        recorder: &Recorder,
    ) -> anyhow::Error {
        let drive = self.all.iter().enumerate().map(|(index, worker)| async move {
            let generator = Generator::new(&test.workload, &worker.spec, index, seed);
            let driven = self.drive(worker, generator, cluster, recorder).await;
            driven.with_context(|| Misbehaved(worker.spec.name.clone()))
        });
        match try_join_all(drive).await {
            Ok(_) => std::future::pending().await,
            Err(error) => error,
        }
    }

    /// Works with one process of a client after another.
    async fn drive(
        &self,
        worker: &Worker,
        mut generator: Generator,
        cluster: &Arc<dyn Cluster>,
        recorder: &Recorder,
    ) -> Result<()> {
        let name = &worker.spec.name;
        while let Some(met) = worker.unless_stopped(Client::meet(name, cluster, recorder)).await {
            let mut client = met?;
            if let Some(version) = client.version.take() {
                self.version.get_or_init(|| version);
            }
            if let Err(error) = self.reopen(worker, &mut generator, &mut client, recorder).await {
                recorder.give_up(error.downcast::<Hung>()?.0);
                recorder.note(Note::Rescue { node: name.clone(), how: Rescue::Restarted });
                let node = NodeName(name.clone());
                cluster.kill(&node).await?;
                cluster.start(&node).await?;
            }
        }
        worker.readiness.send_replace(Readiness::Stopped);
        Ok(())
    }

    /// Opens a client, and again whenever it is spent, until it dies or is told to stop.
    async fn reopen(
        &self,
        worker: &Worker,
        generator: &mut Generator,
        client: &mut Client,
        recorder: &Recorder,
    ) -> Result<()> {
        let mut was_open = false;
        while !client.is_dead()
            && let Some(opened) = worker.unless_stopped(client.open(&worker.session)).await
        {
            match opened? {
                Ok(()) => {
                    if std::mem::replace(&mut was_open, true) {
                        let node = worker.spec.name.clone();
                        recorder.note(Note::Rescue { node, how: Rescue::Reopened });
                    }
                    self.operate(worker, generator, client).await?;
                }
                Err(error) => *worker.last_error.lock() = Some(error),
            }
            sleep(REOPEN_DELAY).await;
        }
        Ok(())
    }

    /// Offers operations until the client is spent, or told to stop.
    async fn operate(
        &self,
        worker: &Worker,
        generator: &mut Generator,
        client: &mut Client,
    ) -> Result<()> {
        worker.readiness.send_replace(Readiness::Opened);
        let mut opening = generator.opening().map(|request| (Duration::ZERO, request));
        let mut began = Instant::now();
        loop {
            let (gap, mut request) = opening.take().unwrap_or_else(|| generator.offer());
            match worker.await_turn(began, gap).await {
                Pace::Work => {}
                Pace::Hurry => request.hurry(),
                Pace::Stop => return Ok(()),
            }
            if let Some(hold) = worker.hold.lock().take() {
                client.hold = Some(hold);
            }
            if client.hold.as_ref().is_some_and(|hold| !hold.held.is_closed()) {
                request.end_with(Ending::Hold);
            }
            let _turn = worker.turn.lock().await;
            began = Instant::now();
            let completion = client.perform(&request, Details::default()).await?;
            generator.observe(&completion);
            if completion.message().is_some() {
                *self.last_dequeue.lock() = Some(Instant::now());
            }
            for (activity, latest) in self.activities.lock().iter_mut() {
                *latest = (*latest).max(completion.achieves(*activity).then_some(began));
            }
            if worker.has_done_its_job(&completion) {
                (*worker.last_success.lock(), *worker.last_error.lock()) = (Some(began), None);
            } else if request.ending() != Some(Ending::Abort) && completion.done.error.is_some() {
                *worker.last_error.lock() = completion.done.error;
            }
            if completion.done.spent {
                return Ok(());
            }
        }
    }

    /// True too of a workload that has no clients.
    pub(super) fn have_written(&self) -> bool {
        self.activities.lock().iter().all(|(it, latest)| *it != Activity::Send || latest.is_some())
    }

    /// A client, or else a kind of work, with no success that began after `since`.
    pub(super) fn laggard(&self, since: Instant) -> Option<Laggard> {
        let lags = |latest: Option<Instant>| latest.is_none_or(|began| began < since);
        let error = |worker: &Worker| {
            worker.last_error.lock().as_ref().map(|error| format!(": {error}")).unwrap_or_default()
        };
        if !self.have_written() {
            let error = self.all.iter().map(error).find(|it| !it.is_empty()).unwrap_or_default();
            return Some(Laggard::Idle(format!("the cluster accepted no write{error}")));
        }
        let clients = self.all.iter().map(|worker| {
            (*worker.last_success.lock(), format!("the client {}", worker.spec.name), error(worker))
        });
        let activities = self.activities.lock().clone().into_iter();
        let activities = activities
            .map(|(it, latest)| (latest, format!("the workload's `{it}`"), String::new()));
        let lagging = clients.chain(activities).filter(|(latest, ..)| lags(*latest));
        // The first of those that had worked before, if any had.
        let (latest, who, error) = lagging.min_by_key(|(latest, ..)| latest.is_none())?;
        Some(match latest {
            None => Laggard::Idle(format!("{who} never got to work{error}")),
            Some(_) => Laggard::Stuck(format!("{who} had made no progress since healing{error}")),
        })
    }

    pub(super) async fn all_open(&self) {
        for worker in &self.all {
            let _ = worker.readiness.subscribe().wait_for(|it| *it != Readiness::Starting).await;
        }
    }

    pub(super) fn worker(&self, node: &NodeName) -> Result<&Worker> {
        let worker = self.all.iter().find(|worker| worker.spec.name == node.0);
        worker.with_context(|| format!("{node} is no client"))
    }

    /// Ends aborts and long pauses, so that a slow workload cannot pass for a stalled cluster.
    pub(super) fn hurry(&self) {
        for worker in &self.all {
            worker.pace.send_replace(Pace::Hurry);
        }
    }

    /// Undoes [`Self::hurry`].
    pub(super) fn resume(&self) {
        for worker in &self.all {
            worker.pace.send_replace(Pace::Work);
        }
    }

    /// Lets these clients finish their operations, then ends their processes.
    pub(super) async fn stop(&self, clients: &[ClientSpec], cluster: &dyn Cluster) -> Result<()> {
        let workers = self.all.iter().filter(|worker| clients.contains(&worker.spec));
        let stops = workers.map(|worker| async move {
            worker.pace.send_replace(Pace::Stop);
            let _ = worker.readiness.subscribe().wait_for(|it| *it == Readiness::Stopped).await;
            let node = NodeName(worker.spec.name.clone());
            match cluster.state(&node).await? {
                State::Exited { .. } => Ok(()),
                State::Running | State::Paused => cluster.kill(&node).await,
            }
        });
        try_join_all(stops).await.map(drop)
    }

    pub(super) fn is_stopped(&self, client: &NodeName) -> bool {
        self.worker(client).is_ok_and(|worker| *worker.pace.borrow() == Pace::Stop)
    }
}

impl Worker {
    /// Has the client stop before its next commit.
    pub(super) fn hold(&self, hold: Hold) {
        *self.hold.lock() = Some(hold);
    }

    /// A writer must write, and a reader must read. One that shares its input may get none of it,
    /// so it need only be answered.
    fn has_done_its_job(&self, completion: &Completion) -> bool {
        let ClientSpec { competes, writes, .. } = &self.spec;
        if *competes {
            completion.done.outcome == Outcome::Ok
        } else {
            completion.achieves(if writes.is_empty() { Activity::Poll } else { Activity::Send })
        }
    }

    /// Waits until the next operation is due, and gives the pace that holds then.
    async fn await_turn(&self, last_began: Instant, gap: Duration) -> Pace {
        let mut pace = self.pace.subscribe();
        let _ = timeout_at(last_began + gap, pace.wait_for(|it| *it != Pace::Work)).await;
        sleep_until(last_began + gap.min(HURRIED_GAP)).await;
        *self.pace.borrow()
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut pace = self.pace.subscribe();
        tokio::select! {
            biased;
            _ = pace.wait_for(|pace| *pace == Pace::Stop) => None,
            done = work => Some(done),
        }
    }
}
