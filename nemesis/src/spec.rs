//! What a suite asks for, and how it is read.

use std::fmt::Display;
use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use serde_path_to_error::Segment;
use shakedown_checker::event::Key;

use crate::{Node, NodeName, Role, Target, Timing};

/// The keys of a test that are about faults, as the suite has them; null if absent.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The faults of a random schedule.
    pub faults: Value,
    /// That schedule's `interval`, `duration` and `overlap`.
    pub schedule: Value,
    /// Steps to follow instead.
    pub script: Value,
    /// Faults made of commands, by name.
    pub define: Value,
}

/// The test that faults are planned for.
#[derive(Clone, Debug)]
pub struct Setting {
    pub roster: Vec<Node>,
    pub timing: Timing,
    /// The roles that this system and workload have.
    pub roles: Vec<Role>,
    pub keys: Vec<Key>,
    /// The clients that run transactions.
    pub transactional: Vec<NodeName>,
    /// How long the load runs; zero for as long as it takes to inject each fault once.
    pub duration: Duration,
    /// Fixes the plan.
    pub seed: u64,
}

impl Setting {
    /// A group that only some workloads have. In any other, a fault then gets to say why it refuses.
    #[doc(hidden)]
    pub fn group_or_clients(&self, group: &str) -> Target {
        Target::new(if self.roster.iter().any(|it| it.group == group) { group } else { "clients" })
    }
}

/// A mistake in a suite, and where it stands.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {message}", path.join("."))]
pub struct SpecError {
    /// The keys and list positions that lead to it, from the test down.
    pub path: Vec<String>,
    pub message: String,
}

impl SpecError {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { path: Vec::new(), message: format!("{message:#}") }
    }

    /// In serde's words, so that all unknown names in a suite read alike.
    pub fn unknown(what: &str, name: &str, known: impl IntoIterator<Item = impl Display>) -> Self {
        let known = known.into_iter().map(|name| format!("`{name}`")).join(", ");
        Self::new(format!("unknown {what} `{name}`, expected one of {known}"))
    }

    /// The same mistake, below `path`.
    #[must_use]
    pub fn at(self, path: &[&str]) -> Self {
        path.iter().rev().fold(self, Self::under)
    }

    pub(crate) fn under(mut self, key: impl Display) -> Self {
        self.path.insert(0, key.to_string());
        self
    }
}

/// A mistake at `path` in a test.
pub fn mistake(path: &[&str], message: impl Display) -> SpecError {
    SpecError::new(message).at(path)
}

/// Puts a key in front of an error's path.
pub(crate) trait Under {
    fn under(self, key: impl Display) -> Self;
}

impl<T> Under for Result<T, SpecError> {
    fn under(self, key: impl Display) -> Self {
        self.map_err(|error| error.under(key))
    }
}

/// Reads a part of a suite.
pub fn parse<T: DeserializeOwned>(value: &Value) -> Result<T, SpecError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
            Segment::Unknown => None,
        });
        SpecError { path: path.collect(), message: error.inner().to_string() }
    })
}

/// A map from a suite, whose keys are taken out one by one.
#[derive(Debug, Default)]
pub(crate) struct Fields {
    rest: Map<String, Value>,
    asked: Vec<String>,
}

impl Fields {
    /// Null is an empty map, and a bare name is a `kind`.
    pub(crate) fn new(value: &Value) -> Result<Self, SpecError> {
        let rest = match value {
            Value::Null => Map::new(),
            Value::String(_) => Map::from_iter([("kind".into(), value.clone())]),
            _ => parse(value)?,
        };
        Ok(Self { rest, asked: Vec::new() })
    }

    pub(crate) fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, SpecError> {
        self.asked.push(key.into());
        self.rest.shift_remove(key).map_or(Ok(None), |value| parse(&value)).under(key)
    }

    pub(crate) fn require<T: DeserializeOwned>(&mut self, key: &str) -> Result<T, SpecError> {
        self.take(key)?.ok_or_else(|| SpecError::new(format!("missing field `{key}`")))
    }

    pub(crate) fn take_time(&mut self, key: &str) -> Result<Option<Duration>, SpecError> {
        Ok(self.take(key)?.map(|Time(time)| time))
    }

    pub(crate) fn take_count(&mut self, key: &str) -> Result<Option<u32>, SpecError> {
        match self.take(key)? {
            Some(0) => Err(SpecError::new("must be at least 1").under(key)),
            count => Ok(count),
        }
    }

    pub(crate) fn take_key(&mut self, setting: &Setting) -> Result<Option<Key>, SpecError> {
        match self.take::<Key>("key")? {
            Some(key) if !setting.keys.contains(&key) => {
                let message = format!("the workload has no key {key}, only {:?}", setting.keys);
                Err(SpecError::new(message).under("key"))
            }
            key => Ok(key),
        }
    }

    /// Gives the keys that are left, which must be among `allowed`.
    pub(crate) fn finish(self, allowed: &[&str]) -> Result<Map<String, Value>, SpecError> {
        let Some(key) = self.rest.keys().find(|key| !allowed.contains(&key.as_str())) else {
            return Ok(self.rest);
        };
        let known = self.asked.iter().map(String::as_str).chain(allowed.iter().copied());
        Err(SpecError::unknown("field", key, known.sorted().dedup()).under(key))
    }
}

/// Reads a time such as `1m 30s`. The bound keeps sums of times from overflowing.
pub(crate) fn time(value: &Value) -> Result<Duration, SpecError> {
    const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);
    match value.as_str().map(humantime::parse_duration) {
        Some(Ok(time)) if time <= LONGEST => Ok(time),
        Some(Ok(_)) => Err(SpecError::new(format!("{value} is more than 30 days"))),
        _ => Err(SpecError::new(format!("expected a time such as `5s` or `200ms`, not {value}"))),
    }
}

/// A time with its unit.
#[derive(Clone, Copy, Debug, JsonSchema)]
#[schemars(with = "String", extend("pattern" = r"^\s*[0-9]", "examples" = ["30s", "1m30s"]))]
pub struct Time(pub(crate) Duration);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = time(&Value::deserialize(deserializer)?);
        time.map(Self).map_err(|error| de::Error::custom(error.message))
    }
}

/// Reads a list that may be absent.
pub(crate) fn list(value: &Value) -> Result<Vec<Value>, SpecError> {
    parse(value).map(Option::unwrap_or_default)
}

/// A time as a suite would give it.
pub(crate) fn format_time(time: Duration) -> String {
    humantime::format_duration(time).to_string()
}
