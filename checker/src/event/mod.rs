//! The lines of a Shakedown history, as a harness writes them.

pub mod app;
mod cleanup;
mod note;
mod step;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{json, to_string};
use strum::{Display, EnumString};

pub use cleanup::{Cleanup, Compaction};
pub use note::{ExitCause, FaultEvent, FaultStage, Note, Phase, Replication, Rescue};
pub use step::{Polled, Step};

/// The version of the history format that this crate writes.
pub const FORMAT: u32 = 1;

/// The name of one log, such as a partition or a stream.
pub type Key = i64;
/// What a record holds. No value is sent twice to a key.
pub type Value = i64;
/// A record's place in its log.
pub type Offset = i64;

/// What a history is checked against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Model {
    /// Append-only logs: `send`, `poll`, `txn`.
    Log,
    /// `enqueue`, `dequeue`, `drain`, `acquire`.
    Queue,
    /// `read`, `write`, `cas`.
    Register,
    /// `get`, `put`, `append`.
    Kv,
    /// Logs of inputs, and notes of what an application made of them.
    App,
    /// A [`Specification`](crate::Specification) of the library user's own.
    Custom,
}

/// What a system promises, and so which anomalies it may show.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Guarantee {
    /// Nothing is lost or duplicated.
    ExactlyOnce,
    /// Nothing is lost.
    AtLeastOnce,
    /// Nothing is duplicated.
    AtMostOnce,
}

/// A kind of work that must have succeeded, sentinels and final polls aside, to earn a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Activity {
    /// An `ok` operation sent a value.
    Send,
    /// An `ok` operation polled at least one record.
    Poll,
    /// An `ok` operation sent a value that names its input.
    Copy,
    /// A compare-and-set was `ok`.
    Cas,
}

/// A history's first line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// See [`FORMAT`].
    pub format: u32,
    /// What the operations act on.
    pub model: Model,
    /// What the system promised.
    pub guarantee: Guarantee,
    /// Whether an operation's sends stand or fall together.
    pub transactions: bool,
    /// The work that a pass needs.
    #[serde(default)]
    pub activities: Vec<Activity>,
    /// How many faults of each label were planned. A pass needs one of each to take effect.
    #[serde(default)]
    pub faults: BTreeMap<String, u32>,
    /// The servers' names.
    #[serde(default)]
    pub nodes: Vec<String>,
    /// Milliseconds since 1970 at time zero. Only for finding a moment in the nodes' logs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch_ms: Option<u64>,
}

/// How an operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    /// It happened.
    Ok,
    /// It certainly did not happen.
    Fail,
    /// It may have happened, or may yet.
    Info,
}

/// What a client does: an event's `f` and `value`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "f", content = "value", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Action {
    /// Sends only.
    Send(Vec<Step>),
    /// Polls only.
    Poll(Vec<Step>),
    /// Sends and polls.
    Txn(Vec<Step>),
    /// Reads these keys from now on.
    Assign(Vec<Key>),
    /// Lets the system choose which of these keys to read.
    Subscribe(Vec<Key>),
    /// Adds a message to a queue.
    Enqueue(Value),
    /// Takes a message from a queue; `None` until it has, or if there was none.
    Dequeue(Option<Value>),
    /// Takes the lock on a queue's message, if there is one, and then deals with it.
    Acquire(Acquisition),
    /// Reads a register; `None` until it has, or if nothing was ever written.
    Read(Option<Value>),
    /// Sets a register.
    Write(Value),
    /// Sets a register to the second value, if it holds the first.
    Cas(Value, Value),
}

/// One delivery of a message to a member of a share group.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Acquisition {
    /// What the member does with it.
    pub then: Disposition,
    /// `None` until it has one, or if there was none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Value>,
    /// Which delivery of the message this is, from 1, by the broker's count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<u32>,
}

/// What a member of a share group does with a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Disposition {
    /// It is done with.
    Accept,
    /// It is to be delivered again.
    Release,
    /// It is to be archived.
    Reject,
    /// The member lets its lock expire.
    Expire,
}

/// One half of an operation: its invocation or its completion.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientEvent {
    /// A number that is given up after an `info` or a restart.
    pub process: u64,
    /// `None` for the invocation.
    pub outcome: Option<Outcome>,
    /// What was asked, or what was done.
    pub action: Action,
    /// What else is known.
    pub details: Details,
}

/// The optional fields of a [`ClientEvent`].
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Details {
    /// The queue or the register.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Key>,
    /// The client's node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Why the operation was not `ok`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// After this completion, whatever its outcome, the reader goes on from these offsets.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub seek: BTreeMap<Key, Offset>,
    /// The rebalances during the operation.
    #[serde(rename = "rebalance-log", skip_serializing_if = "Vec::is_empty")]
    pub rebalances: Vec<Rebalance>,
    /// On a `subscribe`: the process records every rebalance.
    #[serde(rename = "reports-rebalances", skip_serializing_if = "std::ops::Not::not")]
    pub reports_rebalances: bool,
    /// The transaction was meant to abort, so its failure says nothing about availability.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub abort: bool,
    /// The harness wrote this to mark the end of a key.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sentinel: bool,
    /// Part of the final read.
    #[serde(rename = "final", skip_serializing_if = "std::ops::Not::not")]
    pub is_final: bool,
}

/// A change in the keys that a consumer group gives to a reader.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rebalance {
    /// The keys that were assigned, or revoked.
    pub keys: Vec<Key>,
}

/// Any line after the header.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Something that a client did.
    Client(ClientEvent),
    /// A stage of a fault; its process is `nemesis`.
    Fault(FaultEvent),
    /// Something that the harness saw; its process is `harness`.
    Note(Note),
}

impl Event {
    /// The event as a line of JSON, with no line end.
    pub fn to_json(&self, index: u64, time_ns: u64) -> String {
        #[derive(Serialize)]
        struct Line<'a, P, B> {
            index: u64,
            time: u64,
            process: P,
            r#type: &'a str,
            #[serde(flatten)]
            body: B,
            #[serde(flatten)]
            details: Option<&'a Details>,
        }
        let (time, r#type, details) = (time_ns, "info", None);
        match self {
            Self::Client(ClientEvent { process, outcome, action: body, details }) => {
                let r#type = &outcome.map_or_else(|| "invoke".into(), |it| it.to_string());
                to_string(&Line { index, time, process, r#type, body, details: Some(details) })
            }
            Self::Fault(fault) => {
                let body = json!({ "f": fault.kind, "value": fault });
                to_string(&Line { index, time, process: "nemesis", r#type, body, details })
            }
            Self::Note(body) => {
                to_string(&Line { index, time, process: "harness", r#type, body, details })
            }
        }
        .expect("events hold only numbers, text, lists and maps")
    }
}
