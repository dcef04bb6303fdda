//! One case of an anomaly, described so that a person can verify it.

use serde::{Deserialize, Serialize};

use crate::event::{Offset, Outcome};

/// One case of an anomaly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Example {
    /// What happened, in plain words.
    pub sentence: String,
    /// Whether the guarantee allows this case.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allowed: bool,
    /// When, if the history has times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_ns: Option<u64>,
    /// The key, if the case concerns just one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The key and the value of the record that it is most about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<(String, String)>,
    /// The events that prove it, in the history's order.
    pub events: Vec<Witness>,
    /// What to draw, where that helps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<Picture>,
}

/// An event of the history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Witness {
    /// Its `index`, or else its position among the events, from 0.
    pub index: u64,
    /// The line on which it starts, from 1.
    pub line: u64,
    /// The event as it was written, shortened.
    pub text: String,
}

/// The data for a drawing of an [`Example`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Picture {
    /// A range of offsets of one key, as different observers saw it.
    Offsets {
        /// One row for each observer, in the history's order.
        rows: Vec<OffsetsRow>,
        /// The offsets at which something is wrong.
        marked: Vec<Offset>,
    },
    /// Transactions that depend on each other in a cycle.
    Cycle {
        /// Each edge leads to the next one's transaction, and the last to the first's.
        edges: Vec<Edge>,
    },
    /// The point at which no order of a key's operations goes on.
    Stretch {
        /// The end of the longest order that worked.
        order: Vec<Interval>,
        /// The operation that could not follow.
        stuck: Interval,
    },
}

/// What one operation saw of a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OffsetsRow {
    /// Who, such as `process 3 sent (line 812)`.
    pub observer: String,
    /// Offsets and their values, in the order seen.
    pub records: Vec<(Offset, String)>,
}

/// A transaction in a cycle, and why the next one comes after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edge {
    /// The transaction, such as `process 3 (line 812)`.
    pub from: String,
    /// The dependency, such as `write-read on key 2`.
    pub label: String,
}

/// An operation and the time in which it could have taken effect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interval {
    /// Who did it.
    pub process: u64,
    /// What it did, such as `cas [1 2]`.
    pub label: String,
    /// How it ended.
    pub outcome: Outcome,
    /// When it began, on the scale of [`Timeline`](crate::Timeline).
    pub invoked_ns: u64,
    /// When it was acknowledged; `None` if it stays open for ever.
    pub completed_ns: Option<u64>,
}
