//! The keys of the workload `app`, as a suite gives them.

use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use shakedown_nemesis::{NodeName, SpecError, Time, mistake};

use super::locator::Locator;
use super::one_or_more::OneOrMore;
use crate::options::check;
use crate::properties::{Properties, Scalar};

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct App {
    /// The application: its `image`, `build` or `packages`, and how it is run.
    pub(super) app: Value,
    /// What runs beside it, by host name.
    pub(super) services: Map<String, Value>,
    /// Its consumer group. With several, the first reads the input.
    pub(super) group: OneOrMore<String>,
    /// The topic that it reads, or a list of them.
    pub(super) input: OneOrMore<InputKeys>,
    /// Where its work shows, or a list of such places.
    pub(super) output: OneOrMore<OutputKeys>,
    /// How long it may take over its first output and its first commit.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Time")]
    pub(super) starts_within: Duration,
    /// How long it may make no progress while no fault is active.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Time")]
    pub(super) recovers_within: Duration,
}

impl Default for App {
    fn default() -> Self {
        Self {
            app: Value::Null,
            services: Map::new(),
            group: OneOrMore::default(),
            input: OneOrMore::default(),
            output: OneOrMore::default(),
            starts_within: Duration::from_mins(1),
            recovers_within: Duration::from_mins(2),
        }
    }
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with a `topic`, and a `value` or `records`")]
#[schemars(rename = "Input", extend("required" = []))]
pub(super) struct InputKeys {
    pub(super) topic: String,
    /// A template over `id`, `uuid`, `key`, `topic`, `now` and `now_ms`.
    pub(super) value: Option<Scalar>,
    /// A template for the record key.
    pub(super) key: Option<Scalar>,
    /// A template for each header.
    #[serde(default)]
    pub(super) headers: Properties,
    /// In place of templates, JSON Lines of `id`, `key`, `value` or `value_base64`, and `headers`.
    #[schemars(with = "Value")]
    pub(super) records: Option<String>,
    /// A program that turns each value, as a line, into a line of Base64.
    pub(super) encode: Option<Value>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with a `topic`, or a `service` and a `command`")]
#[schemars(rename = "Output")]
pub(super) struct OutputKeys {
    pub(super) topic: Option<String>,
    /// In place of a topic: the service in which `command` lists the effects, one to a line.
    pub(super) service: Option<String>,
    #[serde(default)]
    pub(super) command: Vec<Scalar>,
    /// What `instead_of` and reports call it. By default, its topic or service.
    name: Option<String>,
    /// A program that turns each value, as a line of Base64, into a line of text.
    pub(super) decode: Option<Value>,
    /// Where a record names its input.
    pub(super) id: Option<Locator>,
    /// An expression over an input's `id`, `key`, `value` and `topic`: whether it yields anything here.
    pub(super) when: Option<Scalar>,
    /// An expression: how many records an input yields. By default 1.
    pub(super) count: Option<Scalar>,
    /// Where a record has what tells it from the others of its input.
    pub(super) part: Option<Locator>,
    /// Whether inputs with one record key must come out in their order.
    #[serde(default)]
    pub(super) ordered: bool,
    /// This has dead letters: an input that is here need not reach those outputs.
    #[serde(default)]
    pub(super) instead_of: OneOrMore<String>,
    /// In place of `id`: where a record has a running total.
    pub(super) total: Option<Locator>,
    /// Where it has that total's name. By default, `key`.
    pub(super) of: Option<Locator>,
    /// An expression: how much an input adds. By default 1.
    pub(super) adds: Option<Scalar>,
    /// An expression: the name of the total that it adds to. By default, `key`.
    pub(super) to: Option<Scalar>,
}

impl OutputKeys {
    pub(super) fn name(&self) -> &str {
        [&self.name, &self.topic, &self.service].into_iter().flatten().next().map_or("", |it| it)
    }
}

impl App {
    /// Inputs first.
    pub(super) fn topics(&self) -> impl Iterator<Item = &String> {
        let outputs = self.output.iter().filter_map(|it| it.topic.as_ref());
        self.input.iter().map(|it| &it.topic).chain(outputs).unique()
    }

    pub(super) fn codecs(&self) -> Vec<(NodeName, Vec<String>, Value)> {
        let encoders = self.input.iter().enumerate().filter_map(|(at, it)| {
            Some((encoder(at), self.input.path("input", at, "encode"), it.encode.clone()?))
        });
        let decoders = self.output.iter().enumerate().filter_map(|(at, it)| {
            Some((decoder(at), self.output.path("output", at, "decode"), it.decode.clone()?))
        });
        encoders.chain(decoders).collect()
    }

    /// Refuses keys that do not go together, or that would be ignored.
    pub(super) fn check(&self) -> Result<(), SpecError> {
        check("starts_within", self.starts_within.as_secs_f64(), 1.0..=3600.0)?;
        check("recovers_within", self.recovers_within.as_secs_f64(), 1.0..=3600.0)?;
        if self.group.iter().any(String::is_empty) {
            return Err(mistake(&["group"], "a group has a name; with no group, leave this out"));
        }
        for (at, input) in self.input.iter().enumerate() {
            let has_records = input.records.is_some();
            let flaws = [
                (
                    "value",
                    has_records == input.value.is_some(),
                    "give either a `value` or `records`",
                ),
                ("key", has_records && input.key.is_some(), "each of `records` has its own"),
                (
                    "headers",
                    has_records && !input.headers.0.is_empty(),
                    "each of `records` has its own",
                ),
            ];
            flaws
                .iter()
                .filter(|it| it.1)
                .try_for_each(|it| Err(self.input.mistake("input", at, it.0, it.2)))?;
        }
        for (at, it) in self.output.iter().enumerate() {
            let (is_listed, is_total) = (it.service.is_some(), it.total.is_some());
            let names = || self.output.iter().map(OutputKeys::name);
            let is_other = |name: &String| name != it.name() && names().contains(&name.as_str());
            let of_records =
                [it.count.is_some(), it.part.is_some(), it.ordered, !it.instead_of.is_empty()];
            let of_totals = [it.of.is_some(), it.adds.is_some(), it.to.is_some()];
            let flaws = [
                (
                    "topic",
                    is_listed == it.topic.is_some(),
                    "give either a `topic`, or a `service` and its `command`",
                ),
                (
                    "topic",
                    self.input.iter().any(|input| it.topic.as_ref() == Some(&input.topic)),
                    "an input cannot be an output too",
                ),
                (
                    "command",
                    is_listed == it.command.is_empty(),
                    "a `service` and a `command` go together",
                ),
                (
                    "service",
                    it.service.iter().any(|it| !self.services.contains_key(it)),
                    "`services` has none of this name",
                ),
                ("decode", is_listed && it.decode.is_some(), "a `command` prints text"),
                (
                    "name",
                    names().take(at).contains(&it.name()),
                    "an earlier output has this name; give one of them a `name`",
                ),
                ("id", is_total && it.id.is_some(), "give either `id` or `total`"),
                (
                    "id",
                    !is_total && !is_listed && it.id.is_none(),
                    "say where a record names its input, as in `id: /order`, or give `total`",
                ),
                (
                    "total",
                    is_total && of_records.contains(&true),
                    "`count`, `part`, `ordered` and `instead_of` are not for totals",
                ),
                (
                    "total",
                    !is_total && of_totals.contains(&true),
                    "`of`, `adds` and `to` need this",
                ),
                (
                    "of",
                    is_total && is_listed && it.of.is_none(),
                    "a line has no key, so say where it names its total",
                ),
                ("instead_of", !it.instead_of.iter().all(is_other), "it must name other outputs"),
            ];
            flaws
                .iter()
                .filter(|it| it.1)
                .try_for_each(|it| Err(self.output.mistake("output", at, it.0, it.2)))?;
        }
        Ok(())
    }
}

pub(super) fn encoder(input: usize) -> NodeName {
    NodeName(format!("encoder{}", input + 1))
}

pub(super) fn decoder(output: usize) -> NodeName {
    NodeName(format!("decoder{}", output + 1))
}
