//! What a suite's JSON Schema says of values that no one type reads.

use std::num::NonZeroU32;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde_json::Value;
use shakedown_checker::event::Key;

use crate::spec::Time;

/// Text, or the file that holds it. Files are read in before a test is parsed.
#[derive(JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[allow(missing_docs, reason = "they would show in editors")]
pub enum Text {
    String(String),
    Number(f64),
    Bool(bool),
    File { file: PathBuf },
}

/// The keys of a step in `faults` or `script`, beside `kind` and the fault's own options.
// Which of them a step may have depends on the others, so they are read one by one.
#[derive(JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
pub struct StepKeys {
    /// Whom it hits.
    #[schemars(extend("type" = ["string", "array"]))]
    target: Value,
    /// In a script: nodes, groups or named steps that it spares.
    #[schemars(extend("type" = ["string", "array"]))]
    except: Value,
    /// Narrows a role to one key.
    key: Option<Key>,
    /// How long it lasts.
    duration: Option<Time>,
    /// Its name in results.
    label: Option<String>,
    /// How often a random schedule picks it.
    weight: Option<NonZeroU32>,
    /// Not before this time.
    at: Option<Time>,
    /// This long after the step before.
    after: Option<Time>,
    /// What later steps call it.
    name: Option<Text>,
    /// Faults with the same pin hit the same nodes.
    pin: Option<String>,
    /// Fixes its own choices.
    seed: Option<u64>,
    /// Waits until fewer faults than this are active.
    overlap: Option<NonZeroU32>,
    /// Undoes the faults of these names, or `all`.
    #[schemars(extend("type" = ["string", "array"]))]
    heal: Value,
    /// A time, or `in-sync`, `leader`, `new-leader`, `effect` or `log`.
    wait: String,
    /// How many replicas `wait: in-sync` waits for.
    size: Option<usize>,
    /// The named fault that `wait: effect` waits for.
    of: Option<String>,
    /// The regular expression that `wait: log` waits for.
    pattern: Option<String>,
    /// How many lines `wait: log` waits for.
    count: Option<NonZeroU32>,
    /// When a wait gives up.
    limit: Option<Time>,
}
