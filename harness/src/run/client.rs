//! One process of one client, as the controller drives and records it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use shakedown_checker::event::{ClientEvent, Details, Event, Note, Outcome, Rescue};
use shakedown_nemesis::NodeName;
use shakedown_workloads::protocol::{Done, Ending, Reply, Request, Session, VERSION};
use shakedown_workloads::{Completion, PendingOperation};
use tokio::sync::oneshot;

use super::deadline::Deadline;
use super::json_lines::JsonLines;
use super::live::Live;
use super::recorder::Recorder;
use super::workers::Misbehaved;
use shakedown_engines::{Cluster, MaybeCut};

/// How often a silent client is looked at.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// More lines than any operation needs.
const MAX_LINES: u32 = 100_000;

/// An order to stop before the next commit.
pub(super) struct Hold {
    /// Gets the process number once the client waits.
    pub(super) held: oneshot::Sender<u64>,
    /// The client commits when the other end is dropped.
    pub(super) release: oneshot::Receiver<()>,
}

/// A client was silent for far longer than its own time-outs allow. This has the deadline's verdict.
#[derive(Debug, thiserror::Error)]
#[error("it has hung")]
pub(super) struct Hung(pub(super) Note);

/// Any error from here means that the client or its stream misbehaved. The operation in flight
/// then stays open, which counts as `info`.
pub(super) struct Client {
    node: NodeName,
    cluster: Arc<dyn Cluster>,
    recorder: Recorder,
    line: JsonLines,
    process: u64,
    /// How long it may be silent while no fault is active.
    silence_limit: Duration,
    is_dead: bool,
    /// Whether it may have said more before it died.
    was_cut: bool,
    reports_rebalances: bool,
    pub(super) hold: Option<Hold>,
    /// What it said in its hello.
    pub(super) version: Option<String>,
}

impl Client {
    /// Waits for the node's process to start, or to start again.
    pub(super) async fn meet(
        node: &str,
        cluster: &Arc<dyn Cluster>,
        recorder: &Recorder,
    ) -> Result<Self> {
        let node = NodeName(node.into());
        let mut client = Self {
            line: JsonLines::new(cluster.connection(&node).await?),
            node,
            cluster: cluster.clone(),
            recorder: recorder.clone(),
            process: 0,
            silence_limit: Duration::from_secs(60),
            is_dead: false,
            was_cut: false,
            reports_rebalances: false,
            hold: None,
            version: None,
        };
        match client.hear().await? {
            Some(Reply::Hello { protocol: VERSION, version, rebalances }) => {
                Ok(Self { version: Some(version), reports_rebalances: rebalances, ..client })
            }
            None => Ok(client),
            Some(other) => bail!("it did not say hello in protocol {VERSION}, but {other:?}"),
        }
    }

    pub(super) fn is_dead(&self) -> bool {
        self.is_dead
    }

    /// Has it make a new producer and consumer, as a new process. Says why, if it could not.
    pub(super) async fn open(&mut self, session: &Session) -> Result<Result<(), String>> {
        // An operation can wait for acknowledgements, offsets, a commit or abort, and a seek.
        let waits = 5 * session.timeout_ms + session.commit_gap_ms;
        self.silence_limit = Duration::from_millis(waits) + Duration::from_secs(60);
        self.line.send(&Request::Open(session.clone())).await;
        match self.hear().await? {
            Some(Reply::Done(Done { outcome: Outcome::Ok, .. })) => {
                self.process = self.recorder.fresh_process();
                Ok(Ok(()))
            }
            Some(Reply::Done(done)) => Ok(Err(done.error.unwrap_or_default())),
            None => Ok(Err("it died".into())),
            Some(other) => bail!("it answered `open` with {other:?}"),
        }
    }

    /// Records an invocation, has the client carry it out, and records the completion.
    pub(super) async fn perform(
        &mut self,
        request: &Request,
        details: Details,
    ) -> Result<Completion> {
        let mut pending = PendingOperation::new(request).context("that request is no operation")?;
        let abort = request.ending() == Some(Ending::Abort);
        let reports_rebalances =
            self.reports_rebalances && matches!(request, Request::Subscribe { .. });
        let details = Details {
            node: Some(self.node.to_string()),
            abort,
            reports_rebalances,
            key: pending.key(),
            ..details
        };
        let process = self.process;
        let action = pending.action().clone();
        let invocation = ClientEvent { process, outcome: None, action, details: details.clone() };
        let is_recorded = !matches!(request, Request::Watch { .. });
        if is_recorded {
            self.recorder.record(&Event::Client(invocation));
        }
        self.line.send(request).await;

        let mut lines = 0;
        let completion = loop {
            lines += 1;
            ensure!(lines <= MAX_LINES, "it wrote over {MAX_LINES} lines about one operation");
            match self.hear().await? {
                Some(Reply::Step { index, step }) => {
                    pending.update(index, step).map_err(|error| anyhow!(error))?;
                }
                Some(Reply::Got { key, value }) => {
                    pending.got(key, value).map_err(|error| anyhow!(error))?;
                }
                Some(Reply::Acquired { key, value, delivery }) => {
                    pending.acquired(key, value, delivery).map_err(|error| anyhow!(error))?;
                }
                Some(Reply::Corrupt { key, offset, value }) => {
                    self.recorder.note(Note::CorruptRecord { key, offset, value });
                }
                Some(Reply::Message { placed }) => pending.add_message(placed),
                Some(Reply::Rebalance { keys }) => pending.rebalanced(keys),
                Some(Reply::Holding) => self.await_release().await,
                Some(Reply::Abandoned) => {
                    let node = self.node.to_string();
                    self.recorder.note(Note::Rescue { node, how: Rescue::AbandonedCall });
                }
                Some(Reply::Committing) => pending.committing(),
                Some(Reply::Done(done)) => break pending.finish(done),
                Some(Reply::Hello { .. }) => bail!("it said hello twice"),
                None if self.was_cut => {
                    break pending
                        .finish(Done::info("the client died, and its last words may be lost"));
                }
                None => break pending.died(),
            }
        };
        if !is_recorded {
            return Ok(completion);
        }
        let Completion { action, key, rebalances, done, .. } = completion.clone();
        let details = Details {
            key,
            rebalances,
            error: done.error,
            seek: done.seek.into_iter().collect(),
            ..details
        };
        let outcome = Some(done.outcome);
        self.recorder.record(&Event::Client(ClientEvent { process, outcome, action, details }));
        Ok(completion)
    }

    async fn await_release(&mut self) {
        if let Some(Hold { held, release }) = self.hold.take()
            && held.send(self.process).is_ok()
        {
            let _ = release.await;
        }
        self.line.send(&Request::Commit).await;
    }

    async fn hear(&mut self) -> Result<Option<Reply>> {
        let mut deadline = Deadline::new(&self.cluster, self.silence_limit);
        loop {
            if let Ok(reply) = tokio::time::timeout(CHECK_INTERVAL, self.line.receive()).await {
                self.was_cut |= reply.as_ref().is_err_and(is_cut);
                let reply = if self.was_cut { Ok(None) } else { reply };
                return reply.inspect(|reply| self.is_dead = reply.is_none());
            }
            if self.recorder.is_fault_active() {
                deadline.reset();
            } else if deadline.has_passed().await? {
                bail!(Hung(
                    deadline.verdict(&format!("the client {} had not answered", self.node))
                ));
            }
        }
    }
}

fn is_cut(error: &anyhow::Error) -> bool {
    let inner = error.downcast_ref::<std::io::Error>().and_then(|it| it.get_ref());
    inner.is_some_and(|it| it.is::<MaybeCut>())
}

/// A client of Shakedown's own, which no fault touches. It is opened whenever it needs to be.
pub(super) struct OwnClient {
    name: &'static str,
    client: Option<Client>,
    session: Session,
    /// Whether it has a connection that it can go on with.
    is_open: bool,
}

impl OwnClient {
    pub(super) fn new(name: &'static str, session: Session) -> Self {
        Self { name, client: None, session, is_open: false }
    }

    /// Has it connect anew for its next operation.
    pub(super) fn reconnect(&mut self, writes: bool, reads: bool) {
        (self.session.writes, self.session.reads, self.is_open) = (writes, reads, false);
    }

    /// What hangs or breaks it may be what the cluster sent it, so no retry may hide that.
    pub(super) async fn perform(
        &mut self,
        live: &Live,
        request: &Request,
        details: Details,
    ) -> Result<Completion> {
        let (name, operation) =
            (self.name, PendingOperation::new(request).context("that request is no operation")?);
        let performed = async {
            let client = match &mut self.client {
                Some(client) => client,
                none => none.insert(Client::meet(name, &live.cluster, &live.recorder).await?),
            };
            if !self.is_open
                && let Err(error) = client.open(&self.session).await?
            {
                return Ok(operation.finish(Done::fail(error).spent()));
            }
            let completion = client.perform(request, details).await?;
            self.is_open = !completion.done.spent;
            anyhow::Ok(completion)
        };
        performed.await.with_context(|| Misbehaved(name.into()))
    }
}
