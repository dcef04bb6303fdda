//! Makes each input, from templates or from the user's records, and works out what it should yield.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use minijinja::{Environment, UndefinedBehavior, context};
use serde::Deserialize;
use shakedown_checker::event::app::{Input, Yield};
use shakedown_checker::event::{Key, Value};
use shakedown_nemesis::SpecError;

use super::keys::{App, InputKeys, OutputKeys, encoder};
use crate::layout::Layout;
use crate::live::LiveRun;
use crate::message::{Binary, Message};
use crate::properties::{Properties, Scalar};

/// With fewer, the faults would find no work in flight.
const FEWEST_RECORDS: usize = 100;
/// How many inputs are made on trial when a suite is read.
const TRIED: Value = 100;
/// An input's `uuid` is this and twelve digits of its id.
const UUID_PREFIX: &str = "00000000-0000-4000-8000-";

/// The application's inputs, whose topics take turns.
pub(super) struct Inputs<'a> {
    app: &'a App,
    /// Every template and expression, by its own text.
    jinja: Environment<'static>,
    /// For each topic that has them, the user's own records.
    records: BTreeMap<usize, Vec<OwnRecord>>,
    /// The id of each of those, by the user's name for it.
    ids: HashMap<String, Value>,
}

/// A line of `records`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OwnRecord {
    id: Scalar,
    key: Option<Scalar>,
    /// Text is sent as it is, and anything else as JSON.
    value: Option<serde_json::Value>,
    value_base64: Option<Binary>,
    #[serde(default)]
    headers: Properties,
}

/// An input, before any encoder has had it.
pub(super) struct Made {
    pub(super) input: Input,
    /// Its place among the input topics.
    pub(super) source: usize,
    pub(super) message: Message,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(app: &'a App) -> Result<Self, SpecError> {
        let mut jinja = Environment::new();
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        let mut inputs = Self { app, jinja, records: BTreeMap::new(), ids: HashMap::new() };
        for (source, keys) in app.input.iter().enumerate() {
            let Some(text) = &keys.records else { continue };
            inputs
                .add_records(source, text)
                .map_err(|it| app.input.mistake("input", source, "records", format!("{it:#}")))?;
        }
        let sources = app.input.iter().flat_map(|it| {
            it.value.iter().chain(&it.key).map(|it| &it.0).chain(it.headers.0.values())
        });
        let expressions =
            app.output.iter().flat_map(|it| [&it.when, &it.count, &it.adds, &it.to]).flatten();
        for text in sources.cloned().chain(expressions.map(|it| template_of(&it.0))) {
            // One that does not compile fails below, where its place is known.
            let _ = inputs.jinja.add_template_owned(text.clone(), text);
        }
        let tried = if app.input.is_empty() { 0 } else { inputs.limit().unwrap_or(TRIED) };
        (1..=tried).try_for_each(|id| inputs.make(id).map(drop))?;
        Ok(inputs)
    }

    fn add_records(&mut self, source: usize, text: &str) -> Result<()> {
        let mut records = Vec::new();
        for (line, text) in (1..)
            .zip(text.trim_start_matches('\u{feff}').lines())
            .filter(|it| !it.1.trim().is_empty())
        {
            let record: OwnRecord = serde_json::from_str(text).map_err(|it| {
                anyhow!("line {line}: {}", it.to_string().replace(" line 1 ", " "))
            })?;
            ensure!(
                record.value.is_some() != record.value_base64.is_some(),
                "line {line}: give either `value` or `value_base64`"
            );
            let id = (records.len() * self.app.input.len() + source + 1) as Value;
            ensure!(
                self.ids.insert(record.id.0.clone(), id).is_none(),
                "line {line}: an earlier record has the id {:?}",
                record.id.0
            );
            records.push(record);
        }
        ensure!(
            records.len() >= FEWEST_RECORDS,
            "a test needs at least {FEWEST_RECORDS} records, not {}; name a file as `{{ file: PATH }}`",
            records.len()
        );
        self.records.insert(source, records);
        Ok(())
    }

    /// How many inputs there can be, if the user's records set a limit.
    pub(super) fn limit(&self) -> Option<Value> {
        self.records.values().map(|it| (it.len() * self.app.input.len()) as Value).min()
    }

    /// The input that an output names: by the id of one of the user's records, by a `uuid`, or else by
    /// the one number in the text.
    pub(super) fn id_in(&self, text: &str) -> Result<Value, String> {
        if let Some(&id) = self.ids.get(text) {
            return Ok(id);
        }
        if self.records.len() == self.app.input.len() {
            return Err(format!("none of `records` has the id {:.80?}", text));
        }
        let digits = text.split_once(UUID_PREFIX).and_then(|it| it.1.get(..12));
        let numbers = digits
            .unwrap_or(text.strip_suffix(".0").unwrap_or(text))
            .split(|it: char| !it.is_ascii_digit());
        let number =
            numbers.filter(|it| !it.is_empty()).exactly_one().ok().and_then(|it| it.parse().ok());
        number.ok_or_else(|| format!("`{text:.80}` is no id, which has exactly one number in it"))
    }

    /// Input number `id`, from 1.
    pub(super) fn make(&self, id: Value) -> Result<Made, SpecError> {
        let (turn, source) =
            ((id - 1) as usize / self.app.input.len(), (id - 1) as usize % self.app.input.len());
        let keys = &self.app.input[source];
        let (name, message) = match self.records.get(&source) {
            Some(records) => (records[turn].id.0.as_str().into(), records[turn].message()),
            None => (
                id.into(),
                self.render(id, keys)
                    .map_err(|(key, why)| self.app.input.mistake("input", source, key, why))?,
            ),
        };
        let text = |bytes: &Option<Binary>| {
            bytes.as_ref().map(|it| String::from_utf8_lossy(&it.0).into_owned())
        };
        let (key, value) = (text(&message.record_key), text(&message.value).unwrap_or_default());
        if keys.encode.is_some() && value.contains('\n') {
            return Err(self.app.input.mistake(
                "input",
                source,
                "encode",
                "it takes values of one line",
            ));
        }
        let value = serde_json::from_str(&value).unwrap_or(serde_json::Value::String(value));
        let name: minijinja::Value = name;
        let scope = context! { id => name, key, value, topic => keys.topic };
        let of_output = |(at, output)| {
            let mistake = |(key, why)| {
                self.app.output.mistake("output", at, key, format!("for input {id}: {why}"))
            };
            self.yield_of(output, &scope, key.as_deref()).map_err(mistake)
        };
        let mut yields: Vec<_> = self.app.output.iter().enumerate().map(of_output).try_collect()?;
        self.divert(&mut yields);
        Ok(Made { input: Input(id, key, yields), source, message })
    }

    /// An error has the key of the template.
    fn render(&self, id: Value, keys: &InputKeys) -> Result<Message, (&'static str, String)> {
        let now = jiff::Timestamp::now();
        let scope = context! {
            id, uuid => format!("{UUID_PREFIX}{id:012}"), topic => keys.topic,
            now => format!("{now:.3}"), now_ms => now.as_millisecond(),
        };
        let key = keys
            .key
            .as_ref()
            .map(|it| self.fill(&it.0, &scope))
            .transpose()
            .map_err(|it| ("key", it))?;
        let scope = context! { key, ..scope };
        let value = keys
            .value
            .as_ref()
            .map(|it| self.fill(&it.0, &scope))
            .transpose()
            .map_err(|it| ("value", it))?;
        let header =
            |(name, it): (&String, &String)| Ok((name.clone(), binary(self.fill(it, &scope)?)));
        let headers =
            keys.headers.0.iter().map(header).try_collect().map_err(|it| ("headers", it))?;
        Ok(Message { record_key: key.map(binary), value: value.map(binary), headers })
    }

    fn fill(&self, template: &str, scope: &minijinja::Value) -> Result<String, String> {
        let filled = match self.jinja.get_template(template) {
            Ok(compiled) => compiled.render(scope),
            Err(_) => self.jinja.render_str(template, scope),
        };
        filled.map_err(|it| {
            format!("{}{}", it.kind(), it.detail().map(|it| format!(": {it}")).unwrap_or_default())
        })
    }

    /// An error has the key of the expression.
    fn yield_of(
        &self,
        output: &OutputKeys,
        scope: &minijinja::Value,
        record_key: Option<&str>,
    ) -> Result<Yield, (&'static str, String)> {
        let evaluate = |key, expression: &Option<Scalar>| {
            expression
                .as_ref()
                .map(|it| self.fill(&template_of(&it.0), scope))
                .transpose()
                .map_err(|it| (key, it))
        };
        let number = |key, expression| match evaluate(key, expression)? {
            None => Ok(1),
            Some(text) => whole(&text)
                .and_then(|it| u64::try_from(it).ok())
                .ok_or((key, format!("`{text:.80}` is no whole number from 0 up"))),
        };
        let applies = match evaluate("when", &output.when)?.map(|it| it.to_lowercase()).as_deref() {
            None => output.instead_of.is_empty(),
            Some("true") => true,
            Some("false") => false,
            Some(other) => {
                return Err(("when", format!("`{other:.80}` is neither true nor false")));
            }
        };
        Ok(match (applies, &output.total) {
            (false, _) => Yield::Records(0),
            (true, None) => Yield::Records(
                number("count", &output.count)?
                    .try_into()
                    .map_err(|_| ("count", "it is too large".into()))?,
            ),
            (true, Some(_)) => {
                let name = evaluate("to", &output.to)?.or(record_key.map(String::from));
                let name =
                    name.ok_or(("to", "it has no key, so say which total it adds to".into()))?;
                Yield::Adds(name, number("adds", &output.adds)?)
            }
        })
    }

    /// An input that must become a dead letter yields nothing in the outputs which that stands in for.
    fn divert(&self, yields: &mut [Yield]) {
        for (at, letters) in self.app.output.iter().enumerate() {
            let is_dead = matches!(yields[at], Yield::Records(1..));
            for (output, owed) in self.app.output.iter().zip(&mut *yields) {
                if is_dead && letters.instead_of.iter().any(|it| it == output.name()) {
                    *owed = Yield::Records(0);
                }
            }
        }
    }

    /// Has the suite's encoders turn the values into bytes.
    pub(super) async fn encode(&self, batch: &mut [Made], run: &dyn LiveRun) -> Result<()> {
        for source in (0..self.app.input.len())
            .filter(|&it| self.app.input[it].encode.is_some())
            .collect_vec()
        {
            let values = batch
                .iter_mut()
                .filter(|it| it.source == source)
                .filter_map(|it| it.message.value.as_mut())
                .collect_vec();
            let lines = values.iter().map(|it| String::from_utf8_lossy(&it.0).into()).collect_vec();
            for (value, line) in
                values.into_iter().zip(run.convert(&encoder(source), &lines).await?)
            {
                match Binary::try_from(line.clone()) {
                    Ok(bytes) => *value = bytes,
                    Err(why) => bail!("{} printed `{line:.200}`, and {why}", encoder(source)),
                }
            }
        }
        Ok(())
    }

    /// Its partition: the one that Kafka's Java producer would choose for its record key, or else
    /// each in turn.
    pub(super) fn key_of(&self, made: &Made, layout: &Layout) -> Result<Key> {
        let topic = &self.app.input[made.source].topic;
        let keys = &layout
            .streams
            .iter()
            .find(|it| it.name == *topic)
            .context("an input has no stream")?
            .keys;
        let number = match &made.message.record_key {
            Some(Binary(key)) => {
                Key::from(murmur2::murmur2(key, murmur2::KAFKA_SEED) & 0x7fff_ffff)
            }
            None => (made.input.0 - 1) / self.app.input.len() as Key,
        };
        Ok(keys.start + number % (keys.end - keys.start))
    }
}

impl OwnRecord {
    fn message(&self) -> Message {
        let text = |value: &serde_json::Value| {
            value.as_str().map_or_else(|| value.to_string(), String::from)
        };
        Message {
            record_key: self.key.as_ref().map(|it| binary(it.0.clone())),
            value: self.value.as_ref().map(text).map(binary).or(self.value_base64.clone()),
            headers: self
                .headers
                .0
                .iter()
                .map(|(name, it)| (name.clone(), binary(it.clone())))
                .collect(),
        }
    }
}

/// A suite may write an expression bare, or in braces as in a template.
fn template_of(expression: &str) -> String {
    if expression.contains("{{") { expression.into() } else { format!("{{{{ {expression} }}}}") }
}

fn binary(text: String) -> Binary {
    Binary(text.into_bytes())
}

/// `12`, `12.0` and `12.00` alike.
pub(super) fn whole(text: &str) -> Option<i64> {
    let (integer, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    integer.parse().ok().filter(|_| fraction.bytes().all(|it| it == b'0'))
}
