//! The fake broker's client and probe, as tasks that speak the real protocols.
//!
//! An operation takes effect in one step, when it commits. Members of a group all read from the
//! group's offsets, and the first to commit wins.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use shakedown_checker::event::{Key, Offset, Polled, Step};
use shakedown_nemesis::State;
use shakedown_systems::probe::Failure;
use shakedown_workloads::protocol::{Done, Ending, Reply, Request, Session, is_sentinel};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::watch;
use tokio::time::sleep;

use super::broker::{Broker, Bug};

const ROUND_TRIP: Duration = Duration::from_millis(20);
const TIME_OUT: Duration = Duration::from_millis(500);
/// For each key.
const POLL_RECORDS: usize = 8;

/// One process of a client or the probe.
pub(super) struct Process {
    pub(super) name: String,
    pub(super) is_first: bool,
    pub(super) broker: Arc<Mutex<Broker>>,
    pub(super) state: watch::Receiver<State>,
    pub(super) stream: BufReader<DuplexStream>,
}

/// What `open` makes.
struct Client {
    session: Session,
    epoch: Option<u32>,
    /// Unused by a member of a group, which has only its keys here.
    positions: BTreeMap<Key, Offset>,
}

impl Process {
    pub(super) async fn probe(mut self) -> Result<()> {
        loop {
            let query = self.hear().await?;
            let answer = self.broker().answer(query);
            self.say(answer.map_err(|message| Failure { message, lasting: false })).await?;
        }
    }

    pub(super) async fn client(mut self) -> Result<()> {
        self.say(serde_json::json!({ "say": "hello", "protocol": 1, "version": "fake" })).await?;
        let mut client = None;
        loop {
            let request = self.hear().await?;
            sleep(ROUND_TRIP).await;
            let auditor_hangs = self.name == "auditor" && self.broker().has(Bug::AuditorHangs);
            if auditor_hangs || self.is_first && self.has(Bug::ClientHangs) {
                std::future::pending::<()>().await;
            }
            let blocks = self.broker().has(Bug::ClientsBlock);
            while blocks && !self.broker().is_available() {
                sleep(TIME_OUT).await;
            }
            if self.is_first && self.has(Bug::CallOverruns) {
                self.is_first = false;
                self.say(Reply::Abandoned).await?;
            }
            let is_available = self.broker().is_available();
            let is_refused = self.broker().has(Bug::RefusesAll);
            let done = if !is_available || is_refused || self.has(Bug::WriterFails) {
                sleep(TIME_OUT).await;
                Done::fail("no broker answers").spent()
            } else if let Request::Open(session) = request {
                let id = session.transactional_id.as_ref().filter(|_| session.writes);
                let epoch = id.map(|id| self.broker().fence(id));
                client = Some(Client { session, epoch, positions: BTreeMap::new() });
                Done::ok()
            } else {
                self.perform(client.as_mut().context("it is not open")?, request).await?
            };
            self.say(Reply::Done(done)).await?;
        }
    }

    async fn perform(&mut self, client: &mut Client, request: Request) -> Result<Done> {
        let (key, value) = match request {
            Request::Run { steps, ending } => {
                let mut positions = self.positions(client);
                let from = positions.clone();
                let steps = steps.into_iter().map(|step| match step {
                    Step::Poll(_) => Step::Poll(Some(self.poll(&mut positions))),
                    send => send,
                });
                let steps = steps.collect();
                return self.transact(client, steps, ending, [from, positions]).await;
            }
            Request::Copy { values, outputs, ending } => {
                let mut positions = self.positions(client);
                let (from, polled) = (positions.clone(), self.poll(&mut positions));
                let inputs =
                    polled.iter().flat_map(|(&key, it)| it.iter().map(move |it| (key, it.1)));
                let sends =
                    inputs.filter(|it| !is_sentinel(it.1)).zip(values).map(|(input, value)| {
                        Step::Send { key: outputs.start, value, offset: None, from: Some(input) }
                    });
                let steps = [Step::Poll(Some(polled.clone()))].into_iter().chain(sends).collect();
                return self.transact(client, steps, ending, [from, positions]).await;
            }
            Request::Assign { starts } => {
                let kept = |(key, start)| (key, *client.positions.get(&key).unwrap_or(&start));
                client.positions = starts.into_iter().map(kept).collect();
                return Ok(Done::ok());
            }
            Request::Subscribe { keys } => {
                client.positions = keys.into_iter().map(|key| (key, 0)).collect();
                return Ok(Done::ok());
            }
            Request::Dequeue => {
                let taken = self.broker().dequeue();
                if let Some((key, value)) = taken {
                    self.say(Reply::Got { key, value: Some(value) }).await?;
                }
                return Ok(Done::ok());
            }
            Request::Read { key } => {
                let value = self.broker().read(key, 0).last().map(|it| it.1);
                return self.say(Reply::Got { key, value }).await.map(|()| Done::ok());
            }
            Request::Enqueue { key, value }
            | Request::Write { key, value }
            | Request::Cas { key, new: value, .. } => (key, value),
            _ => return Ok(Done::fail("nothing waits for that request").spent()),
        };
        self.say(Reply::Committing).await?;
        let mut broker = self.broker();
        if let Request::Cas { old, .. } = request
            && broker.read(key, 0).last().map(|it| it.1) != Some(old)
        {
            return Ok(Done::fail("it holds another value"));
        }
        broker.append(key, value);
        Ok(Done::ok())
    }

    fn positions(&self, client: &Client) -> BTreeMap<Key, Offset> {
        let Some(group) = &client.session.group else { return client.positions.clone() };
        client.positions.keys().map(|&key| (key, self.broker().offset(group, key))).collect()
    }

    fn poll(&self, positions: &mut BTreeMap<Key, Offset>) -> Polled {
        let starves = self.has(Bug::ReaderStarves) || self.has(Bug::CopierStarves);
        let most = if starves { 0 } else { POLL_RECORDS };
        let mut polled = Polled::new();
        for (&key, position) in positions {
            for (offset, value) in self.broker().read(key, *position).take(most) {
                polled.entry(key).or_default().push((offset, value));
                *position = offset + 1;
            }
        }
        polled
    }

    /// Ends an operation whose polls went `from` some positions `to` others.
    async fn transact(
        &mut self,
        client: &mut Client,
        mut steps: Vec<Step>,
        ending: Ending,
        [from, to]: [BTreeMap<Key, Offset>; 2],
    ) -> Result<Done> {
        self.report(&steps).await?;
        if ending == Ending::Abort {
            if self.broker().has(Bug::ShowsAborts) {
                self.store(&mut steps);
            }
            return Ok(Done::fail("aborted on purpose"));
        }
        if ending == Ending::Hold && steps.iter().any(|step| matches!(step, Step::Send { .. })) {
            self.say(Reply::Holding).await?;
            self.hear::<Request>().await?;
        }
        self.say(Reply::Committing).await?;
        let Session { transactional_id, group, .. } = &client.session;
        let epoch = transactional_id.as_ref().map(|id| self.broker().epochs[id]);
        if epoch != client.epoch && !self.broker().has(Bug::DoesNotFence) {
            return Ok(Done::info("fenced"));
        }
        if self.positions(client) != from {
            return Ok(Done::fail("another member has read that"));
        }
        self.store(&mut steps);
        if let Some(group) = group {
            self.broker().offsets.extend(to.iter().map(|(&key, &at)| ((group.clone(), key), at)));
        }
        client.positions = to;
        sleep(ROUND_TRIP).await;
        self.report(&steps).await.map(|()| Done::ok())
    }

    fn store(&self, steps: &mut [Step]) {
        for step in steps {
            if let Step::Send { key, value, offset, .. } = step {
                *offset = Some(self.broker().append(*key, *value));
            }
        }
    }

    async fn report(&mut self, steps: &[Step]) -> Result<()> {
        for (index, step) in steps.iter().cloned().enumerate() {
            self.say(Reply::Step { index, step }).await?;
        }
        Ok(())
    }

    /// Whether this is the client that a bug strikes, and the bug has set in.
    fn has(&self, bug: Bug) -> bool {
        let (broker, victim) = (self.broker(), if bug == Bug::ReaderStarves { "r1" } else { "c1" });
        broker.has_failed_over() && broker.has(bug) && self.name == victim
    }

    fn broker(&self) -> MutexGuard<'_, Broker> {
        self.broker.lock().expect("nothing panics under this lock")
    }

    async fn hear<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        self.stream.read_line(&mut line).await?;
        self.state.wait_for(|state| *state == State::Running).await?;
        Ok(serde_json::from_str(&line)?)
    }

    async fn say(&mut self, message: impl Serialize) -> Result<()> {
        let line = serde_json::to_string(&message)? + "\n";
        self.state.wait_for(|state| *state == State::Running).await?;
        Ok(self.stream.write_all(line.as_bytes()).await?)
    }
}
