//! A payload: each of its processes is started, and watched until it exits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use shakedown_checker::event::ExitCause;
use shakedown_nemesis::{Excuses, NodeName, State};
use shakedown_systems::description::{NodeSpec, Server};
use tokio::sync::{Mutex, RwLock, mpsc, watch};
use tokio::time::{sleep, timeout};

use super::output::{self, Feed};
use super::{CALL_LIMIT, Containers, Ending, Printed, Process, Run};
use crate::log::LineWriter;
use crate::{Connection, Exit};

/// How many processes of a client may wait for their connection to be taken.
const UNTAKEN_LIMIT: usize = 256;
/// The largest logs. Past these, a node is flooding the disk that the history needs.
const CLIENT_LOG_MIB: u64 = 256;
const SERVER_LOG_MIB: u64 = 4096;
/// How long a server that exited by design stays down.
const RESTART_DELAY: Duration = Duration::from_secs(1);

/// What the payloads of one cluster have in common.
pub(super) struct Shared {
    pub(super) containers: Box<dyn Containers>,
    pub(super) run: Arc<Run>,
    pub(super) exits: mpsc::Sender<Exit>,
    /// Read-locked while something is being made or started, so that removal can wait for it.
    pub(super) busy: RwLock<()>,
}

pub(super) struct Payload {
    shared: Arc<Shared>,
    node: NodeName,
    /// What it runs, which an upgrade changes.
    pub(super) spec: parking_lot::Mutex<NodeSpec>,
    /// Write-locked while the container is replaced.
    pub(super) replacing: RwLock<()>,
    /// Only a client has these.
    connections: Option<(mpsc::Sender<Connection>, Mutex<mpsc::Receiver<Connection>>)>,
    /// True from a start until that process's output is logged and its exit reported.
    running: watch::Sender<bool>,
    starting: Mutex<()>,
    /// Whether this process was told to end.
    signalled: AtomicBool,
    /// Whether it has exited by design, and is to be started again.
    restart_due: AtomicBool,
    pub(super) excuses: Excuses,
}

impl Payload {
    pub(super) fn new(shared: &Arc<Shared>, spec: NodeSpec) -> Self {
        let (node, client) = (&spec.node.name.clone(), spec.payload.server().is_none());
        let (sender, receiver) = mpsc::channel(UNTAKEN_LIMIT);
        Self {
            shared: Arc::clone(shared),
            node: node.clone(),
            spec: spec.into(),
            replacing: RwLock::new(()),
            connections: client.then(|| (sender, Mutex::new(receiver))),
            running: watch::Sender::new(false),
            starting: Mutex::new(()),
            signalled: AtomicBool::new(false),
            restart_due: AtomicBool::new(false),
            excuses: Excuses::new(node),
        }
    }

    pub(super) fn server(&self) -> Option<Server> {
        self.spec.lock().payload.server().cloned()
    }

    pub(super) async fn connection(&self) -> Result<Connection> {
        let node = &self.node;
        let (_, queue) =
            self.connections.as_ref().with_context(|| format!("{node} is a server"))?;
        let next = async { queue.lock().await.recv().await };
        let next = self.shared.run.closing.run_until_cancelled(next).await;
        next.flatten().with_context(|| format!("{node} will not start again: the run is over"))
    }

    pub(super) async fn state(&self) -> Result<State> {
        let _not_replaced = self.replacing.read().await;
        self.shared.containers.state(&self.node).await
    }

    /// Starts the process, unless it runs. Not cancel-safe.
    pub(super) async fn start(self: &Arc<Self>) -> Result<()> {
        let _starting = self.starting.lock().await;
        if *self.running.borrow() {
            if !matches!(self.state().await?, State::Exited { .. }) {
                return Ok(());
            }
            self.await_end(CALL_LIMIT).await?;
        }
        ensure!(
            !self.shared.run.closing.is_cancelled(),
            "cannot start {}: the run is over",
            self.node
        );

        let open = || {
            let limit_mib =
                if self.connections.is_some() { CLIENT_LOG_MIB } else { SERVER_LOG_MIB };
            (self.shared.run.spec.logs.writer(&self.node, limit_mib)).with_context(|| {
                format!("cannot write {}", self.shared.run.spec.logs.path(&self.node).display())
            })
        };
        let logs = [open()?, open()?];
        let place = self.connections.as_ref().map(|(queue, _)| queue.try_reserve()).transpose();
        let place = place.context("nobody takes this client's connections")?;

        self.signalled.store(false, SeqCst);
        self.restart_due.store(false, SeqCst);
        let spec = self.spec.lock().clone();
        let Process { output: printed, input } = self.shared.containers.start(&spec).await?;
        self.running.send_replace(true);
        let feed = place.zip(input).map(|(place, input)| {
            let (feed, output) = output::channel();
            place.send(Connection { input, output });
            feed
        });
        let payload = Arc::clone(self);
        tokio::spawn(async move {
            if let Err(error) = payload.watch(printed, logs, feed).await {
                payload.report_trouble(&error);
            }
            payload.running.send_replace(false);
            if payload.restart_due.load(SeqCst) {
                sleep(RESTART_DELAY).await;
                let _busy = payload.shared.busy.read().await;
                payload
                    .restart_if_due()
                    .await
                    .unwrap_or_else(|error| payload.report_trouble(&error));
            }
        });
        Ok(())
    }

    /// Starts a server that has exited by design.
    pub(super) fn restart_if_due(self: &Arc<Self>) -> BoxFuture<'_, Result<()>> {
        // Boxed, because this and `start` call each other.
        Box::pin(async { if self.restart_due.load(SeqCst) { self.start().await } else { Ok(()) } })
    }

    /// Logs the process's output until it exits, and reports the exit.
    async fn watch(
        &self,
        mut printed: BoxStream<'static, Result<Printed>>,
        [mut stdout, mut stderr]: [LineWriter; 2],
        mut feed: Option<Feed>,
    ) -> Result<()> {
        let logged = |written: std::io::Result<()>| {
            if let Err(error) = written.context("cannot write its log") {
                self.report_trouble(&error);
            }
        };
        while let Some(piece) = printed.next().await {
            let piece = piece.context("its output broke off")?;
            let (Printed::Out(bytes) | Printed::Err(bytes)) = &piece;
            self.excuses.read(bytes);
            match (piece, &mut feed) {
                (Printed::Out(bytes), Some(feed)) => feed.push(bytes),
                (Printed::Out(bytes), None) => logged(stdout.write(&bytes)),
                (Printed::Err(bytes), _) => logged(stderr.write(&bytes)),
            }
        }
        logged(stdout.finish().and(stderr.finish()));
        let was_signalled = self.signalled.load(SeqCst);
        let Shared { containers, run, exits, .. } = &*self.shared;
        if run.closing.is_cancelled() {
            return Ok(());
        }

        let spec = self.spec.lock().clone();
        let Ending { code, is_out_of_memory, is_whole } = containers.ending(&spec).await?;
        if let Some(feed) = feed {
            feed.end(is_whole);
        }
        let cause = if is_out_of_memory {
            ExitCause::OutOfMemory
        } else if self.excuses.explain(code, was_signalled) {
            ExitCause::Fault
        } else {
            // A payload dies with its node, which is no fault of the broker's.
            containers.confirm_node(&self.node).await?;
            let restarts = self.server().is_some_and(|server| server.restarts);
            self.restart_due.store(restarts, SeqCst);
            if restarts { ExitCause::Design } else { ExitCause::Unexplained }
        };
        match exits.try_send(Exit { node: self.node.clone(), code, cause }) {
            Err(mpsc::error::TrySendError::Full(_)) => bail!("too many exits are unread"),
            _ => Ok(()),
        }
    }

    fn report_trouble(&self, error: &anyhow::Error) {
        self.shared.run.report_trouble(&self.node, error);
    }

    /// Sends a signal that is meant to end the process. The engine thaws a frozen one for it.
    pub(super) async fn terminate(self: &Arc<Self>, signal: &str) -> Result<()> {
        self.restart_if_due().await?;
        let _starting = self.starting.lock().await;
        self.signalled.store(true, SeqCst);
        self.shared.containers.signal(&self.node, signal).await
    }

    /// Returns once the process has exited, its output is logged and its exit is reported.
    pub(super) async fn ended(&self) {
        // The sender is ours, so the channel cannot close.
        let _ = self.running.subscribe().wait_for(|running| !running).await;
    }

    pub(super) async fn await_end(&self, limit: Duration) -> Result<()> {
        let ended = timeout(limit, self.ended()).await;
        ended.with_context(|| format!("{} did not end within {limit:?}", self.node))
    }
}
