//! What a check concludes, and its evidence.

mod anomaly;
mod example;
mod findings;
mod story;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::event::{Guarantee, Model};
pub use anomaly::Anomaly;
pub use example::{Edge, Example, Interval, OffsetsRow, Picture, Witness};
pub(crate) use findings::{Evidence, Findings};
pub use story::{Moment, Story};

/// What a history shows. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    /// Nothing forbidden happened, and the history would have shown it.
    Valid,
    /// Nothing forbidden was found, but the history does not prove enough.
    Unknown,
    /// Something forbidden happened.
    Invalid,
}

/// The result of checking one history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Analysis {
    /// The conclusion.
    pub verdict: Verdict,
    /// What the history was checked as.
    pub model: Model,
    /// What it was checked against.
    pub guarantee: Guarantee,
    /// Why a pass was not earned, apart from forbidden anomalies.
    #[serde(default)]
    pub reasons: Vec<String>,
    /// The same reasons, each with its blame. A stored result may lack these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// What was odd about the input, but does not affect the verdict.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The anomalies that occurred, allowed or not.
    #[serde(default)]
    pub anomalies: BTreeMap<Anomaly, Finding>,
    /// For an application: one input, which went wrong if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub story: Option<Story>,
    /// How much was checked.
    #[serde(default)]
    pub counts: Counts,
}

impl Analysis {
    /// Stands in for the analysis of a history that does not exist, or cannot be read.
    pub fn unknown(model: Model, guarantee: Guarantee, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self {
            verdict: Verdict::Unknown,
            model,
            guarantee,
            reasons: vec![reason.clone()],
            doubts: vec![Doubt { blame: Blame::Environment, reason }],
            warnings: Vec::new(),
            anomalies: BTreeMap::new(),
            story: None,
            counts: Counts::default(),
        }
    }

    /// The greatest blame of any reason. One that has none may be the system's.
    pub fn blame(&self) -> Option<Blame> {
        let untyped = (self.reasons.len() > self.doubts.len()).then_some(Blame::System);
        self.doubts.iter().map(|doubt| doubt.blame).chain(untyped).max()
    }

    /// The anomalies that make the history `invalid`. `unseen` is never one of them.
    pub fn forbidden(&self) -> impl Iterator<Item = (Anomaly, &Finding)> {
        self.anomalies
            .iter()
            .filter(|&(&anomaly, finding)| !finding.allowed && anomaly != Anomaly::Unseen)
            .map(|(&anomaly, finding)| (anomaly, finding))
    }
}

/// A reason to withhold `valid`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    /// Whose it is.
    pub blame: Blame,
    /// What is missing, or what went wrong.
    pub reason: String,
}

/// Whose failing a doubt is. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Blame {
    /// The engine fell silent, or the machine was starved or out of memory.
    Environment,
    /// A fault missed, or went wrong.
    Test,
    /// The servers or their clients. Another run may not meet the flaw, so it settles nothing.
    System,
}

/// All cases of one anomaly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// How many cases there are.
    pub count: u64,
    /// Whether the guarantee allows every one of them.
    pub allowed: bool,
    /// A few cases, the forbidden ones first and otherwise in the history's order.
    pub examples: Vec<Example>,
    /// The time of every case, in order, on the scale of [`Timeline`](crate::Timeline).
    /// It is not stored.
    #[serde(skip)]
    pub times_ns: Vec<u64>,
}

/// The size of a history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// Operations that happened.
    pub ok: u64,
    /// Operations that did not.
    pub fail: u64,
    /// Operations that may have, including those that never completed.
    pub info: u64,
    /// Values committed to a log or queue, or writes acknowledged by a register.
    pub values_committed: u64,
    /// Distinct values read from a log or queue, or reads answered by a register.
    pub values_read: u64,
}
