//! `docs/suite.schema.json` is generated, and must name what the parser takes.

use super::*;

/// The keys of the map at a place in the schema.
fn named(pointer: &str) -> BTreeSet<String> {
    let schema = crate::suite::schema();
    let keys = schema.pointer(&format!("{pointer}/properties")).and_then(Value::as_object);
    keys.unwrap_or_else(|| panic!("the schema has no {pointer}")).keys().cloned().collect()
}

/// The names that the parser offers in place of the unknown `zzz`.
fn offered(text: &str) -> BTreeSet<String> {
    let error = load_with(text, &[]).err().expect("zzz was accepted").to_string();
    let (_, names) = error.split_once("`zzz`, expected").unwrap_or_else(|| panic!("{error}"));
    names.split('`').skip(1).step_by(2).map(String::from).collect()
}

fn offered_in_test(keys: &str) -> BTreeSet<String> {
    offered(&format!("tests: [{{ name: a, {keys} }}]"))
}

#[test]
fn the_file_is_up_to_date() {
    let file: Value = include_str!("../../../../docs/suite.schema.json").parse().unwrap();
    let advice = "run `cargo run -- list schema > docs/suite.schema.json`";
    assert!(file == crate::suite::schema().to_value(), "the schema is stale: {advice}");
}

#[test]
fn a_system_and_a_workload_have_the_keys_of_every_kind() {
    let kinds = shakedown_systems::protocols().map(|it| it.name);
    let keys =
        kinds.flat_map(|kind| offered_in_test(&format!("system: {{ kind: {kind}, zzz: 1 }}")));
    assert_eq!(named("/definitions/Test/properties/system"), keys.chain(["kind".into()]).collect());
    let workload = named("/definitions/Test/properties/workload");
    assert_eq!(workload, offered_in_test("workload: { zzz: 1 }"));
}

#[test]
fn a_step_has_every_key_and_every_option() {
    let mut faults = Vec::from_iter(Registry::builtin().iter().cloned());
    faults.extend(shakedown_systems::SYSTEMS.iter().flat_map(|system| (system.faults)()));
    let options = faults.iter().flat_map(|it| &it.options).map(|it| it.name.clone());
    let steps = [
        "faults: [{ kind: kill, zzz: 1 }]",
        "script: [{ kind: kill, zzz: 1 }]",
        "script: [{ wait: in-sync, size: 1, zzz: 1 }]",
        "script: [{ wait: log, pattern: a, zzz: 1 }]",
        "script: [{ kind: kill, name: a }, { wait: effect, of: a, zzz: 1 }]",
        "script: [{ heal: all, zzz: 1 }]",
    ];
    let keys = steps.into_iter().flat_map(offered_in_test).chain(options);
    assert_eq!(named("/definitions/Step/anyOf/1"), keys.collect());
}
