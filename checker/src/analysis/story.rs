//! What happened to one input of an application.

use serde::{Deserialize, Serialize};

/// What happened to one input of an application, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Story {
    /// Which input it is, and why that one.
    pub title: String,
    /// From its write on.
    pub moments: Vec<Moment>,
    /// The instance whose log tells the rest, if that is known.
    pub instance: Option<String>,
    /// When that log matters most, on the scale of [`Timeline`](crate::Timeline).
    pub time_ns: u64,
}

/// One step of a [`Story`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Moment {
    /// When the harness saw it.
    pub time_ns: u64,
    /// The line of the history that has it.
    pub line: u64,
    /// What happened, in plain words.
    pub text: String,
}
