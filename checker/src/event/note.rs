//! What the nemesis did, and what the harness saw.

use serde::{Deserialize, Serialize};
use strum::{Display, VariantNames};

use super::app::{Group, Input, Pipeline, Record};
use super::{Cleanup, Key, Offset, Value};

/// One stage of one fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FaultEvent {
    /// The same for all stages of one fault.
    pub id: u32,
    /// The fault's name, such as `kill`.
    pub kind: String,
    /// The suite's request that it answers, such as `kill leader`.
    pub label: String,
    /// How far it has come.
    pub stage: FaultStage,
    /// The nodes that it hits.
    pub nodes: Vec<String>,
    /// How it was seen to take effect, or why it did not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

/// A fault starts, takes effect or misses, and is healed; or something goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultStage {
    /// It is about to be injected.
    Start,
    /// It was seen to take effect.
    Effect,
    /// It had no effect, or found no target and so never started.
    Missed,
    /// It was proven to have nothing to act on, and the suite allows that.
    NotApplicable,
    /// It is undone, and was seen to be.
    Healed,
    /// Injecting or healing it failed. This withholds `valid`.
    Error,
}

/// The parts of a run, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Phase {
    /// The cluster comes up.
    Start,
    /// Clients work, under faults.
    Load,
    /// Faults are over, and clients work on while the cluster recovers.
    Heal,
    /// Clients are stopped and fenced, and sentinels written.
    Settle,
    /// A fresh client reads everything.
    FinalRead,
}

/// Why a server's process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum ExitCause {
    /// A fault ended it, or had declared that it might end.
    Fault,
    /// Its description says that it exits by design, so it is started again.
    Design,
    /// The host killed it for memory. This withholds `valid`.
    OutOfMemory,
    /// Nothing explains it: a `node-crash`.
    Unexplained,
}

/// Help that the harness gave a client, and that a user's program would not get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rescue {
    /// It could do no more, and was given a new producer and consumer.
    Reopened,
    /// A call of its library overran its own time-out, and was abandoned.
    AbandonedCall,
    /// It had hung, and was killed and started again.
    Restarted,
}

/// Who holds a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replication {
    /// The key.
    pub key: Key,
    /// The node that takes its writes, if any does.
    pub leader: Option<String>,
    /// The nodes that should hold it.
    pub replicas: Vec<String>,
    /// Those of them that are up to date.
    pub in_sync: Vec<String>,
}

/// Something that the harness saw: an event's `f` and `value`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, VariantNames)]
#[serde(tag = "f", content = "value", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Note {
    /// A phase begins.
    Phase(Phase),
    /// These keys remove records by design.
    Cleanup { keys: Vec<Key>, policy: Cleanup },
    /// A share group archives a message that it has delivered this often.
    DeliveryLimit(u32),
    /// A key's leader or in-sync set, when first seen and whenever it changes.
    Replication(Replication),
    /// A server's process ended, with this exit code.
    NodeExit { node: String, code: i64, cause: ExitCause },
    /// A successor has taken over the transactional id of `process`, whose operation in flight
    /// has not been told to commit yet.
    Takeover { process: u64 },
    /// For each of the copiers' input keys, the next offset that their group would read.
    CommittedOffsets(Vec<(Key, Offset)>),
    /// The application under test.
    Pipeline(Pipeline),
    /// These inputs are about to be sent to it.
    Inputs(Vec<Input>),
    /// These records of one of its outputs have just appeared. They date what the final read holds.
    Outputs { output: usize, records: Vec<Record> },
    /// The final read holds these records of an output.
    FinalOutputs { output: usize, records: Vec<Record> },
    /// One of its consumer groups, when first seen and whenever it changes.
    Group(Group),
    /// It has done with each of these input keys, up to but not including this offset.
    CaughtUp(Vec<(Key, Offset)>),
    /// The final read is over. If complete, it went from offset 0 through every key's sentinel.
    FinalRead { complete: bool },
    /// All is healed and the machine is not starved, yet a server, replica or client is stuck.
    Stalled(String),
    /// Replicas in sync hold different records below the high watermark. `offset` is the first at
    /// which they differ, and `detail` says what each holds there.
    ReplicaDivergence { key: Key, offset: Offset, detail: String },
    /// The same in one of the system's own logs, which is no key.
    InternalDivergence { log: String, offset: Offset, detail: String },
    /// A reader got a payload that nobody can have sent. `value` is what it claims to be.
    CorruptRecord { key: Key, offset: Offset, value: Option<Value> },
    /// A server logged a line that the suite forbids. `line` is the first that matches `pattern`.
    ForbiddenLog { node: String, pattern: String, line: String },
    /// The harness helped the client on `node`.
    Rescue { node: String, how: Rescue },
    /// A reason to withhold `valid` that is the system's.
    Doubt(String),
    /// A reason to withhold `valid` that is the environment's: a wait ran out on a starved machine.
    Starved(String),
    /// The last event of a run that was not cut short.
    End,
}
