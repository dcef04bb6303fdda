//! Hooks: methods in a JVM at which a thread can be held. They serve any server that runs on one.

mod hold;
mod java_agent;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_checker::event::Key;
use shakedown_nemesis::FaultKind;
use strum::Display;

pub use hold::NAME as HOLD;
pub use java_agent::{HELD, attach};

/// A method at which a thread can be held.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    /// What happens there, in a few words.
    #[serde(default)]
    pub about: String,
    /// The full name of the class that declares it. Put spaces between those of different versions.
    pub class: String,
    /// All methods of this name count.
    pub method: String,
    /// Whether the thread is held as it enters the method, or as it returns.
    #[serde(default)]
    pub on: Edge,
    /// What `where` can ask about: each is `this`, `result` or an argument's number, and then fields.
    #[serde(default)]
    pub facts: BTreeMap<String, String>,
    /// Regular expressions that those facts must always match.
    #[serde(default, rename = "where")]
    pub conditions: BTreeMap<String, String>,
    /// The nodes to watch if a step names none.
    pub target: Option<String>,
}

/// One end of a method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Edge {
    /// Before its first statement.
    #[default]
    Enter,
    /// After its last, unless it throws.
    Return,
}

impl Hook {
    /// Refuses what the Java agent could not follow.
    pub fn check(&self) -> Result<()> {
        let is_name = |text: &str| {
            !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || "_$".contains(it))
        };
        let mut classes = self.class.split_whitespace().peekable();
        let is_class = classes.peek().is_some() && classes.all(|it| it.split('.').all(is_name));
        ensure!(is_class, "`class` must be a full name such as `com.example.Billing`");
        ensure!(is_name(&self.method), "`method` must be a name alone, with no parameters");
        for (fact, path) in &self.facts {
            let start = path.split('.').next().unwrap_or_default();
            let has_start = start == "this"
                || start.parse::<u8>().is_ok()
                || (start == "result" && self.on == Edge::Return);
            ensure!(is_name(fact), "{fact:?} cannot name a fact: use letters, digits and `_`");
            ensure!(
                has_start && path.split('.').all(is_name),
                "the fact `{fact}` must be `this`, an argument's number or, on `return`, `result`, \
                 and then fields, as in `0.customer.id`"
            );
        }
        self.check_conditions(&self.conditions)
    }

    fn check_conditions(&self, conditions: &BTreeMap<String, String>) -> Result<()> {
        for (fact, pattern) in conditions {
            let known = Vec::from_iter(self.facts.keys().map(String::as_str));
            ensure!(self.facts.contains_key(fact), "it has no fact `{fact}`, only {known:?}");
            ensure!(!pattern.contains(char::is_control), "`{fact}` has a control character");
            regex_lite::Regex::new(pattern)
                .map_err(|error| anyhow::anyhow!("`{fact}`: {error}"))?;
        }
        Ok(())
    }
}

/// The hooks of one test.
#[derive(Clone, Debug, Default)]
pub struct Hooks {
    /// By name.
    pub known: BTreeMap<String, Hook>,
    /// Those that the version under test lacks, each with the reason.
    pub(crate) absent: BTreeMap<String, String>,
    /// Each key's value of the fact `partition`.
    pub(crate) partitions: BTreeMap<Key, String>,
}

impl Hooks {
    /// The fault that holds a thread at one of them.
    pub fn fault(self) -> FaultKind {
        hold::kind(Arc::new(self))
    }
}
