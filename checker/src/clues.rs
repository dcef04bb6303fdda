//! What a system knows of the causes of anomalies, in terms that fit any system. A system supplies
//! these, and `reports` holds a run against them. No verdict rests on them.

#![allow(missing_docs, reason = "shared by Shakedown's crates, and no part of the API")]

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Anomaly;

/// The clues of one test.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Clues {
    pub lines: Vec<LineClue>,
    pub settings: Vec<SettingClue>,
    /// The offset of a key's first record.
    pub first_offset: i64,
    /// What the logs call each key.
    #[serde(skip)]
    pub keys: BTreeMap<String, String>,
    /// Each client's transactional id.
    #[serde(skip)]
    pub transactional_ids: BTreeMap<String, String>,
}

/// A kind of log line that tells of a step towards an anomaly.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LineClue {
    /// How a setting refers to it, and how causes are told apart.
    pub name: String,
    /// Part of the line, with `*` for any text.
    pub pattern: String,
    /// What the line must name.
    pub about: Option<Topic>,
    /// The text before the number of offsets that it leaves. The record must be past those.
    pub from: Option<String>,
    /// The clue that the same node must have logged before.
    pub after: Option<String>,
    /// It explains an aborted read only if it was logged by then.
    #[serde(default)]
    pub precedes: bool,
    /// What the node that logged it did, as the rest of a sentence.
    pub says: String,
    pub explains: Vec<Anomaly>,
    /// Part of the sentence of a case that it cannot explain.
    pub unless: Option<String>,
}

impl LineClue {
    pub fn bears_on(&self, sentence: &str) -> bool {
        self.unless.as_ref().is_none_or(|it| !has_parts(sentence, it))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Key,
    Transaction,
}

/// A setting under which the system does not promise to prevent some anomalies.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SettingClue {
    /// As a user would know it.
    pub name: String,
    /// It is in force if each of these has one of the values. An empty value stands for none, and
    /// `!0` for any but 0.
    pub when: BTreeMap<String, Vec<String>>,
    /// What it allows, as a clause.
    pub why: String,
    pub explains: Vec<Anomaly>,
    /// The kinds of fault of which it takes one, if not any.
    #[serde(default)]
    pub faults: Vec<String>,
    /// That fault's proof of effect has one of these, with `*` for any text.
    #[serde(default)]
    pub proof: Vec<String>,
    /// The [`LineClue`] that must have been seen.
    pub line: Option<String>,
    #[serde(default)]
    pub needs_no_fault: bool,
    /// Arguments of `--set`.
    pub cure: Vec<String>,
}

/// Whether a line has the parts of a pattern, in order. `*` stands for any text.
pub fn has_parts(line: &str, pattern: &str) -> bool {
    pattern.split('*').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}
