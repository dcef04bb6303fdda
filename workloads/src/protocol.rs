//! The JSON Lines that the controller and a client exchange. `docs/clients.md` is their manual.
//!
//! The client says [`Reply::Hello`]. Then, for each [`Request`], it reports progress, flushing each
//! line before it acts, and ends with one [`Reply::Done`]. So a SIGKILL loses no evidence.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_checker::event::{Disposition, Key, Offset, Outcome, Step, Value};

use crate::message::{Message, Placed};

/// The version in [`Reply::Hello`].
pub const VERSION: u32 = 1;

/// Whether a value marks the end of a key. Those are the negative ones, and are never copied.
pub fn is_sentinel(value: Value) -> bool {
    value < 0
}

/// A line from the controller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case")]
pub enum Request {
    /// Drops any producer and consumer, and makes new ones.
    Open(Session),
    /// Reads these keys from now on. A key that is new to the client starts at the given offset.
    Assign { starts: Vec<(Key, Offset)> },
    /// Lets the group share out these keys.
    Subscribe { keys: Vec<Key> },
    /// Sends and polls, in order; in one transaction, if the session has a transactional id.
    Run { steps: Vec<Step>, ending: Ending },
    /// In one transaction, polls and sends an output for each input. `values` are fresh values for
    /// the outputs, and so set the most records to poll.
    Copy { values: Vec<Value>, outputs: Range<Key>, ending: Ending },
    /// Sends an application its inputs. Each carries its value in a header.
    Feed { inputs: Vec<(Key, Value, Message)> },
    /// Assigns and polls, to see an application's progress. No history records it.
    Watch { starts: Vec<(Key, Offset)> },
    /// Lets a client that said [`Reply::Holding`] go on.
    Commit,
    /// Adds a message to a queue.
    Enqueue { key: Key, value: Value },
    /// Takes a message from any queue, if one comes soon.
    Dequeue,
    /// The same for a member of a share group, which `then` deals with the message.
    Acquire { then: Disposition },
    /// Reads a register.
    Read { key: Key },
    /// Sets a register.
    Write { key: Key, value: Value },
    /// Sets a register to `new`, if it holds `old`.
    Cas { key: Key, old: Value, new: Value },
}

impl Request {
    /// How it ends, if it has steps.
    pub fn ending(&self) -> Option<Ending> {
        match self {
            Self::Run { ending, .. } | Self::Copy { ending, .. } => Some(*ending),
            _ => None,
        }
    }

    /// Makes it one that does not fail or wait on purpose.
    pub fn hurry(&mut self) {
        match self {
            Self::Acquire { then: then @ Disposition::Expire } => *then = Disposition::Release,
            _ => self.end_with(Ending::Commit),
        }
    }

    /// Changes how it ends, if it has steps.
    pub fn end_with(&mut self, new: Ending) {
        if let Self::Run { ending, .. } | Self::Copy { ending, .. } = self {
            *ending = new;
        }
    }
}

/// What a transaction does after its last step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Commit,
    Abort,
    /// If it wrote something, it waits for [`Request::Commit`]. Then it commits.
    Hold,
}

/// When a member of a consumer group commits the offsets of what it read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Offsets {
    /// Together with its writes.
    InTransaction,
    /// Separately, afterwards. This is a bug, there to be caught.
    AfterTransaction,
}

/// What a client needs to know to work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// Addresses, streams and properties, in the system's own form.
    pub system: serde_json::Value,
    /// The client's node, which stays the same through restarts.
    #[serde(default)]
    pub name: String,
    /// Whether it sends.
    pub writes: bool,
    /// Whether it polls.
    pub reads: bool,
    /// With this, it takes the id over and runs transactions.
    pub transactional_id: Option<String>,
    /// With this, it commits the offsets of what it read.
    pub group: Option<String>,
    /// When it commits them.
    pub offsets: Offsets,
    /// How long it idles after a transaction's commit.
    pub commit_gap_ms: u64,
    /// How long to idle between the sends of one operation.
    #[serde(default)]
    pub send_gap_ms: u64,
    /// Whether it goes back to what a failed transaction had read.
    pub rewind: bool,
    /// Whether it is spent once it has aborted a send that was never acknowledged.
    pub renew: bool,
    /// The least size of a payload.
    pub payload_bytes: u32,
    /// How long it waits for the broker before it gives up.
    pub timeout_ms: u64,
}

impl Session {
    /// A session that both sends and polls, outside any transaction or group.
    pub fn plain(system: serde_json::Value) -> Self {
        Self {
            system,
            name: String::new(),
            writes: true,
            reads: true,
            transactional_id: None,
            group: None,
            offsets: Offsets::InTransaction,
            commit_gap_ms: 0,
            send_gap_ms: 0,
            rewind: true,
            renew: true,
            payload_bytes: 0,
            timeout_ms: 10_000,
        }
    }
}

/// A line from the client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "say", rename_all = "kebab-case")]
pub enum Reply {
    /// The first line.
    Hello {
        /// See [`VERSION`].
        protocol: u32,
        /// The client library's version.
        version: String,
        /// Whether it says [`Reply::Rebalance`] whenever its group assigns or revokes keys.
        #[serde(default)]
        rebalances: bool,
    },
    /// The group assigned or revoked keys. This comes before the step of the poll that saw it.
    Rebalance { keys: Vec<Key> },
    /// What is now known about a step: that it is about to be sent, its offset, or what it read.
    /// `index` is its place in the operation; one past the last for a new step.
    Step { index: usize, step: Step },
    /// What a dequeue took, before it is acknowledged; or what a read found, which is `None` in a
    /// register that was never written.
    Got { key: Key, value: Option<Value> },
    /// What an acquire took, and which delivery of it this is, before it is dealt with.
    Acquired { key: Key, value: Value, delivery: u32 },
    /// A poll brought a record that an application wrote.
    Message { placed: Placed },
    /// A polled payload failed its checksum. `value` is the one that it claims to be.
    Corrupt { key: Key, offset: Offset, value: Option<Value> },
    /// It waits for [`Request::Commit`].
    Holding,
    /// From here on the operation may take effect, even if the client dies.
    Committing,
    /// It gave up on a call that overran its library's own time-out.
    Abandoned,
    /// The request is over.
    Done(Done),
}

/// How a request ended, according to the client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Done {
    /// Whether it happened.
    pub outcome: Outcome,
    /// Why not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The offsets that the reader has moved to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seek: Vec<(Key, Offset)>,
    /// The client can do no more until it is opened again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spent: bool,
}

impl Done {
    /// It happened.
    pub fn ok() -> Self {
        Self { outcome: Outcome::Ok, error: None, seek: Vec::new(), spent: false }
    }

    /// It did not happen, and the client can go on.
    pub fn fail(error: impl ToString) -> Self {
        Self { outcome: Outcome::Fail, error: Some(error.to_string()), ..Self::ok() }
    }

    /// It may have happened, so the producer must not be used again.
    pub fn info(error: impl ToString) -> Self {
        Self { outcome: Outcome::Info, ..Self::fail(error).spent() }
    }

    /// The same, from a client that must be opened again.
    #[must_use]
    pub fn spent(self) -> Self {
        Self { spent: true, ..self }
    }
}
