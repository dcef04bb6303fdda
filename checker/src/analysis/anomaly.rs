//! The names of what can go wrong.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

use crate::event::Guarantee;

/// A kind of misbehaviour. The order is that of reports: the gravest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "`meaning` defines each")]
pub enum Anomaly {
    LostWrite,
    Unseen,
    Resurrection,
    Duplicate,
    Redelivery,
    InconsistentOffsets,
    AbortedRead,
    TornTransaction,
    PhantomRead,
    PrecommittedRead,
    UnfencedCommit,
    LostProcessing,
    DuplicateProcessing,
    Undercount,
    Overcount,
    UnexpectedOutput,
    ReorderedProcessing,
    Nonlinearizable,
    RealtimeOrder,
    PollSkip,
    NonmonotonicPoll,
    IntPollSkip,
    IntNonmonotonicPoll,
    NonmonotonicSend,
    IntNonmonotonicSend,
    #[serde(rename = "G1c")]
    #[strum(serialize = "G1c")]
    G1c,
    #[serde(rename = "G0")]
    #[strum(serialize = "G0")]
    G0,
    IntSendSkip,
    Stalled,
    NodeCrash,
    ReplicaDivergence,
    CorruptRecord,
    ForbiddenLog,
}

impl Anomaly {
    /// Every anomaly, in order.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// Whether `guarantee` allows every case. The checks excuse some others one by one.
    #[doc(hidden)]
    pub fn is_allowed_by(self, guarantee: Guarantee) -> bool {
        match self {
            Self::G0 | Self::IntSendSkip => true,
            Self::Duplicate
            | Self::DuplicateProcessing
            | Self::Overcount
            | Self::IntNonmonotonicSend => guarantee == Guarantee::AtLeastOnce,
            Self::LostWrite
            | Self::LostProcessing
            | Self::Undercount
            | Self::Unseen
            | Self::Resurrection => guarantee == Guarantee::AtMostOnce,
            _ => false,
        }
    }

    /// A definition in one line.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::LostWrite => "a committed value is gone",
            Self::Unseen => "a committed value was never read, and is not known to be lost",
            Self::Duplicate => "one value was stored or delivered more than once",
            Self::Resurrection => "a value that a tombstone had deleted is back",
            Self::Redelivery => "a share group delivered a message that it had done with",
            Self::InconsistentOffsets => "two values were at one offset",
            Self::AbortedRead => "a value was read although its writer failed",
            Self::TornTransaction => "one transaction's writes were partly read, partly lost",
            Self::PhantomRead => "a value was read that nobody had yet sent to that key",
            Self::PrecommittedRead => "a transaction read its own uncommitted write",
            Self::UnfencedCommit => "a transaction committed after a successor had taken over",
            Self::LostProcessing => "an input was consumed, but lacks an output",
            Self::DuplicateProcessing => "an input was processed more than once",
            Self::Undercount => "a running total is lower than its inputs add up to",
            Self::Overcount => "a running total is higher than its inputs add up to",
            Self::UnexpectedOutput => "an application wrote an output that no input should yield",
            Self::ReorderedProcessing => "inputs with one record key came out in another order",
            Self::Nonlinearizable => "no order of a key's operations explains what was seen",
            Self::RealtimeOrder => "a write landed before one that was acknowledged earlier",
            Self::PollSkip => "a reader jumped over a record between operations",
            Self::NonmonotonicPoll => "a reader went back between operations",
            Self::IntPollSkip => "a reader jumped over a record inside one operation",
            Self::IntNonmonotonicPoll => "a reader went back inside one operation",
            Self::NonmonotonicSend => "one process's writes to a key landed out of order",
            Self::IntNonmonotonicSend => "one operation's writes to a key landed out of order",
            Self::G1c => "transactions each read the other's writes",
            Self::G0 => "transactions each wrote before the other",
            Self::IntSendSkip => "another write landed between two writes of one transaction",
            Self::Stalled => "all is healed, yet a server, a replica or a client is stuck",
            Self::NodeCrash => "a server exited, and no fault explains it",
            Self::ReplicaDivergence => "replicas in sync hold different records",
            Self::CorruptRecord => "a payload changed",
            Self::ForbiddenLog => "a server logged a line that the suite forbids",
        }
    }
}
