//! What goes into an application under test, and what comes out of it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Key, Offset, Value};

/// An application, as its suite declares it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    /// Each topic's name and keys.
    pub topics: Vec<(String, Range<Key>)>,
    /// Everything else refers to these by their positions.
    pub outputs: Vec<Output>,
}

/// A place where an application's work shows: a topic, or a listing of effects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    /// What reports call it.
    pub name: String,
    /// Whether inputs with one record key must come out in their order.
    pub ordered: bool,
    /// The outputs that an input need not reach once it is here, as a dead letter.
    pub instead_of: Vec<usize>,
}

/// An input: its id, which is its value in the history; its record key; and what it should yield in
/// each output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input(pub Value, pub Option<String>, pub Vec<Yield>);

/// What one input should yield in one output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Yield {
    /// So many records that name it.
    Records(u32),
    /// It adds this much to the running total of this name.
    Adds(String, u64),
}

/// A record of an output, after its key and offset. A listing has no key, and counts its lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record(pub Option<Key>, pub Offset, pub Content);

/// What a record of an output says.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Content {
    /// It comes from this input.
    Of(Value),
    /// The same, with what tells it from that input's other records.
    PartOf(Value, String),
    /// The running total of this name is now this.
    Total(String, i64),
    /// It is not as the suite describes it, for this reason.
    Unreadable(String),
}

impl Content {
    /// The input that it names.
    pub fn input(&self) -> Option<Value> {
        match self {
            Self::Of(id) | Self::PartOf(id, _) => Some(*id),
            Self::Total(..) | Self::Unreadable(_) => None,
        }
    }
}

/// One of an application's consumer groups.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// Its name.
    pub name: String,
    /// The instance that holds each key. None does during a rebalance.
    pub holders: Vec<(Key, String)>,
    /// Its committed offsets.
    pub offsets: Vec<(Key, Offset)>,
}
