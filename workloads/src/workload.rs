//! The `workload` of a test, as a suite gives it.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};
use shakedown_nemesis::{SpecError, mistake, parse};
use strum::IntoEnumIterator;

use crate::definition::Definition;
use crate::generator::Generator;
use crate::kinds::{Application, Kind};
use crate::layout::{ClientSpec, Layout};
use crate::live::LiveRun;
use crate::options::Options;
use crate::protocol::Session;
use crate::run::HealedRun;
use crate::sentinels::Sentinels;

/// What the clients do. It dereferences to the options that every workload has.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct Workload {
    pub kind: Kind,
    pub options: Options,
    /// Whether the suite gave `partitions`, which then outranks the system's settings.
    pub has_own_partitions: bool,
    definition: Arc<dyn Definition>,
}

impl Workload {
    /// Reads a test's `workload`, which is of the kind `default` unless it names one.
    pub fn read(keys: &Value, default: Kind) -> Result<Self, SpecError> {
        let options: Options = parse(keys)?;
        let kind = keys.get("kind").map_or(Ok(default), parse).map_err(|it| it.at(&["kind"]))?;
        let names = keys.as_object().into_iter().flat_map(|keys| keys.keys());
        let known = kind.options();
        for name in names.filter(|name| !known.contains(name)) {
            check_foreign_option(kind, name, &keys[name])?;
        }
        let definition = (kind.entry().read)(keys)?;
        if let Some(name) = definition.unused_options().iter().find(|it| !keys[**it].is_null()) {
            return Err(mistake(
                &[name],
                format!("it would have no effect on the `{kind}` workload"),
            ));
        }
        options.validate().and(definition.validate())?;
        Ok(Self { kind, options, has_own_partitions: keys.get("partitions").is_some(), definition })
    }

    /// A workload with its default options.
    pub fn of(kind: Kind) -> Self {
        Self::read(&json!({}), kind).expect("a workload's defaults work")
    }

    pub fn layout(&self) -> Layout {
        self.definition.layout(&self.options)
    }

    /// The user's application, if that is what it tests.
    pub fn application(&self) -> Option<Application> {
        self.definition.application()
    }

    /// Lets the faults come and go, and does what it must around them. If there can be no final
    /// read, the error is [`Unsettled`](crate::Unsettled).
    pub async fn accompany(&self, run: &dyn LiveRun) -> Result<()> {
        self.definition.accompany(&self.options, run).await
    }

    /// Stops its clients, and brings the cluster to a state that no longer changes. If the cluster
    /// does not let it, the error is [`Unsettled`](crate::Unsettled).
    pub async fn settle(&self, run: &mut dyn HealedRun) -> Result<Sentinels> {
        self.definition.settle(&self.layout(), run).await
    }

    /// Reads all that the settled cluster holds.
    pub async fn final_read(&self, sentinels: &Sentinels, run: &mut dyn HealedRun) -> Result<()> {
        self.definition.final_read(&self.layout(), sentinels, run).await
    }
}

impl Kind {
    /// The names of all the keys that it takes.
    fn options(self) -> Vec<String> {
        let generator = &mut SchemaGenerator::default();
        let schemas = [Options::json_schema(generator), self.schema(generator)];
        let keys = schemas.iter().filter_map(|it| it.get("properties")?.as_object());
        keys.flat_map(|it| it.keys().cloned()).chain(["kind".into()]).collect()
    }
}

/// Refuses an option that `kind` does not have, unless it only repeats another kind's default.
fn check_foreign_option(kind: Kind, name: &str, value: &Value) -> Result<(), SpecError> {
    let owners = Vec::from_iter(Kind::iter().filter(|it| it.options().contains(&name.into())));
    if owners.is_empty() {
        let known = BTreeSet::from_iter(Kind::iter().flat_map(Kind::options));
        return Err(SpecError::unknown("field", name, known).at(&[name]));
    }
    if owners.iter().any(|it| (it.entry().is_default)(&json!({ name: value }))) {
        return Ok(());
    }
    let owners = owners.iter().map(|it| format!("`{it}`")).join(", ");
    Err(mistake(&[name], format!("the `{kind}` workload does not have this; it is for {owners}")))
}

impl Default for Workload {
    fn default() -> Self {
        Self::of(Kind::Transactions)
    }
}

impl TryFrom<Value> for Workload {
    type Error = SpecError;

    fn try_from(keys: Value) -> Result<Self, SpecError> {
        Self::read(&keys, Kind::Transactions)
    }
}

impl Deref for Workload {
    type Target = Options;

    fn deref(&self) -> &Options {
        &self.options
    }
}

impl Generator {
    /// The generator of the layout's client number `index`.
    pub fn new(workload: &Workload, spec: &ClientSpec, index: usize, seed: u64) -> Self {
        let definition = workload.definition.clone();
        Self::seeded(spec, index, seed, workload.rate, Arc::new(move |it| definition.next(it)))
    }
}

impl Session {
    /// The session of one of a workload's clients.
    pub fn of(spec: &ClientSpec, workload: &Workload, system: Value) -> Self {
        let session = Self {
            name: spec.name.clone(),
            writes: !spec.writes.is_empty(),
            reads: !spec.reads.is_empty(),
            transactional_id: spec.transactional_id.clone(),
            group: spec.group.clone(),
            payload_bytes: workload.payload_bytes,
            timeout_ms: workload.timeout.as_millis() as u64,
            ..Self::plain(system)
        };
        workload.definition.session(spec, session)
    }
}
