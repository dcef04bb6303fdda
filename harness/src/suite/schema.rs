//! A suite's JSON Schema, for editors: from the parser's types, and from the registries.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use shakedown_nemesis::{Registry, StepKeys};
use shakedown_systems::{CUSTOM, CUSTOM_SUMMARY, ClientKeys, CustomKeys, ProgramKeys, SYSTEMS};
use shakedown_workloads::{Kind, Options};
use strum::IntoEnumIterator;

pub(super) fn system(generator: &mut SchemaGenerator) -> Schema {
    let kinds = SYSTEMS.iter().map(|it| (it.name, it.summary)).chain([(CUSTOM, CUSTOM_SUMMARY)]);
    let mut keys = Keys::with_kind("Which system.", names(kinds));
    for kind in SYSTEMS {
        keys.add_all(kind.name, &(kind.schema)(generator));
    }
    keys.add_all(CUSTOM, &CustomKeys::json_schema(generator));
    json_schema!({ "type": "object", "properties": keys.0, "additionalProperties": false })
}

pub(super) fn workload(generator: &mut SchemaGenerator) -> Schema {
    let kinds = Kind::iter().map(|it| (it.to_string(), it.summary()));
    let mut keys = Keys::with_kind("What the clients do.", names(kinds));
    keys.add_all("", &Options::json_schema(generator));
    for kind in Kind::iter() {
        keys.add_all(&kind.to_string(), &kind.schema(generator));
    }
    let clients = Vec::from_iter(SYSTEMS.iter().flat_map(|it| it.clients));
    let own_client = generator.subschema_for::<Option<ClientKeys>>();
    keys.0["client"]["anyOf"] = json!([{ "type": "string", "examples": clients }, own_client]);
    let program = generator.subschema_for::<Option<ProgramKeys>>();
    keys.0["app"]["anyOf"] = json!([program]);
    keys.0["services"]["anyOf"] = json!([{ "type": "object", "additionalProperties": program }]);
    json_schema!({ "type": "object", "properties": keys.0, "additionalProperties": false })
}

/// Any fault and option passes, since a suite, or a binary of the user's, can add its own.
pub(super) fn steps(generator: &mut SchemaGenerator) -> Schema {
    let mut faults = Vec::from_iter(Registry::builtin().iter().cloned());
    faults.extend(SYSTEMS.iter().flat_map(|system| (system.faults)()));
    let mut kinds = names(faults.iter().map(|it| (&it.name, &it.summary)));
    kinds.push(json!({ "type": "string" }));
    let mut keys = Keys::with_kind("A built-in fault, or one from `define`.", kinds);
    keys.add_all("", &StepKeys::json_schema(generator));
    for fault in &faults {
        for option in &fault.options {
            keys.add(&fault.name, &option.name, json!({ "description": option.doc }));
        }
    }
    let step = json!({ "anyOf": [keys.0["kind"], { "type": "object", "properties": keys.0 }] });
    generator.definitions_mut().insert("Step".into(), step);
    json_schema!({ "type": ["array", "null"], "items": { "$ref": "#/definitions/Step" } })
}

fn names(all: impl Iterator<Item = (impl ToString, impl ToString)>) -> Vec<Value> {
    all.map(|(name, about)| json!({ "const": name.to_string(), "description": about.to_string() }))
        .collect()
}

/// The keys of all kinds together, since a map's `kind` may stand in `defaults` or in a matrix.
struct Keys(Map<String, Value>);

impl Keys {
    fn with_kind(description: &str, kinds: Vec<Value>) -> Self {
        Self(Map::from_iter([(
            "kind".into(),
            json!({ "description": description, "anyOf": kinds }),
        )]))
    }

    fn add_all(&mut self, kind: &str, schema: &Schema) {
        for (name, key) in schema.get("properties").and_then(Value::as_object).into_iter().flatten()
        {
            self.add(kind, name, key.clone());
        }
    }

    /// Adds what one kind, or with "" every kind, means by a key.
    fn add(&mut self, kind: &str, name: &str, mut schema: Value) {
        let all = self.0.entry(name).or_insert(json!({ "description": "", "anyOf": [] }));
        let meaning = schema.as_object_mut().and_then(|it| it.shift_remove("description"));
        let meaning = meaning.as_ref().and_then(Value::as_str).unwrap_or_default();
        let kind = if kind.is_empty() { String::new() } else { format!("{kind}: ") };
        let others = all["description"].as_str().unwrap_or_default();
        all["description"] = json!(format!("{others}\n\n{kind}{meaning}").trim_start());
        if let Some(forms) = all["anyOf"].as_array_mut().filter(|it| !it.contains(&schema)) {
            forms.push(schema);
        }
    }
}
