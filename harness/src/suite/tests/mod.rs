//! From a suite's text to its tests.

mod app;
mod files;
mod hooks;
mod input;
mod schema;

use super::*;

fn load_with(text: &str, overrides: &[&str]) -> Result<Suite, SuiteError> {
    load_for(text, &[], overrides)
}

fn load_for(text: &str, chosen: &[String], overrides: &[&str]) -> Result<Suite, SuiteError> {
    let overrides: Vec<_> = overrides.iter().map(|text| text.parse().unwrap()).collect();
    let source = Source::new(Path::new("s.yaml"), text)?;
    Suite::from_source(&source, chosen, &overrides, &Registry::builtin())
}

fn load(text: &str) -> Suite {
    Suite::from_text(text)
}

fn names(suite: &Suite) -> Vec<&str> {
    suite.tests.iter().map(|test| test.name.as_str()).collect()
}

#[track_caller]
fn assert_refused(text: &str, start: &str, words: &str) {
    let message = load_with(text, &[]).err().expect("it was accepted").to_string();
    assert!(message.starts_with(start) && message.contains(words), "{message}");
}

#[test]
fn every_shipped_suite_loads() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../suites");
    let files = [folder.clone(), folder.join("examples")].into_iter();
    let files = files.flat_map(|folder| folder.read_dir().unwrap()).map(|it| it.unwrap().path());
    let suites: Vec<_> = files.filter(|it| it.extension() == Some("yaml".as_ref())).collect();
    assert!(suites.len() >= 4);
    for path in suites {
        if let Err(error) = Suite::load(&path, &[], &Registry::builtin()) {
            panic!("{error}");
        }
    }
}

#[test]
fn maps_merge_and_lists_replace() {
    let suite = load(
        "defaults: { workload: { clients: 5, kind: log }, faults: [kill, pause] }\n\
         tests: [{ name: a, workload: { clients: 2 }, faults: [partition] }]",
    );
    assert_eq!(suite.tests[0].tree["workload"], json!({ "clients": 2, "kind": "log" }));
    assert_eq!(suite.tests[0].tree["faults"], json!(["partition"]));
}

#[test]
fn set_takes_the_rest_of_a_path_as_one_property() {
    let sets = ["workload.producer.enable.idempotence=false", "workload.kind=log"];
    let suite = load_with("tests: [{ name: a }]", &sets).unwrap();
    assert_eq!(suite.tests[0].workload.producer.get("enable.idempotence"), Some("false"));
}

#[test]
fn a_matrix_names_its_cells_and_yields_to_set() {
    let text = "tests: [{ name: a, matrix: { workload.kind: [log, copy], system.nodes: [1, 3] } }]";
    let all = ["a@log,nodes=1", "a@log,nodes=3", "a@copy,nodes=1", "a@copy,nodes=3"];
    assert_eq!(names(&load(text)), all);
    assert_eq!(load(text).choose(&["a".into()]).unwrap().len(), 4);
    assert_eq!(names(&load_with(text, &["system.nodes=5"]).unwrap()), ["a@log", "a@copy"]);
}

#[test]
fn an_unknown_key_gives_file_line_and_the_nearest_name() {
    let text = "tests:\n  - name: a\n    workload:\n      clinets: 2\n";
    assert_refused(text, "s.yaml:4: workload.clinets", "The nearest is `clients`");
    let text = "defaults:\n  system:\n    nodse: 3\ntests:\n  - name: a\n    system: { nodes: 3 }";
    assert_refused(text, "s.yaml:3:", "The nearest is `nodes`");
    let text = "tests:\n  - name: a\n    faults:\n      - kill\n      - partiton\n";
    assert_refused(text, "s.yaml:5:", "The nearest is `partition`");
    let text =
        "tests:\n  - name: a\n    matrix:\n      workload.kind:\n        - log\n        - cpy";
    assert_refused(text, "s.yaml:6:", "The nearest is `copy`");
    assert_refused("name: a\ntest: []", "s.yaml:2:", "The nearest is `tests`");
    assert_refused(
        "tests:\n  - name: a\n    expect: [lost-writes]",
        "s.yaml:3:",
        "is `lost-write`",
    );
}

#[test]
fn a_mistake_in_set_is_blamed_on_set() {
    let error = load_with("tests: [{ name: a }]", &["workload.clinets=2"]).err().unwrap();
    assert!(error.to_string().starts_with("--set workload.clinets=2: "), "{error}");
}

#[test]
fn set_need_not_fit_a_test_that_is_left_out() {
    let text = "tests: [{ name: a }, { name: b }, { name: other, system: { kind: nats } }]";
    let only = |name: &str| load_for(text, &[name.into()], &["workload.producer.linger.ms=7"]);
    let suite = only("a").unwrap();
    assert_eq!(suite.tests[0].workload.producer.get("linger.ms"), Some("7"));
    assert_eq!(names(&suite), ["a", "b", "other"]);
    assert_eq!(suite.hash(), only("b").unwrap().hash());
    for refused in [only("other"), load_with(text, &["workload.producer.linger.ms=7"])] {
        let error = refused.err().unwrap().to_string();
        assert!(error.ends_with("(in the test \"other\")"), "{error}");
    }
}

#[test]
fn a_resolved_test_loads_as_a_suite_of_one() {
    let suite = load("tests: [{ name: a, faults: [kill], matrix: { workload.kind: [copy] } }]");
    let stored = load(&to_text(&suite.tests[0].resolved(7)));
    assert_eq!((names(&stored), stored.tests[0].seed), (vec!["a@copy"], Some(7)));
    let plan = |test: &Test| test.plan(7).unwrap().fault_steps();
    assert_eq!(plan(&stored.tests[0]), plan(&suite.tests[0]));
}

#[test]
fn a_waiver_must_name_a_test_and_an_anomaly() {
    let text = |test, anomaly| {
        format!(
            "tests: [{{ name: brokers, matrix: {{ workload.kind: [log] }} }}]\nwaivers:\n\
             - reason: known\n  expires: 2030-01-01\n  test: {test}\n  anomaly: {anomaly}"
        )
    };
    assert_refused(&text("broker", "duplicate"), "s.yaml:5:", "The nearest is `brokers`");
    assert_refused(&text("brokers", "duplicat"), "s.yaml:6:", "The nearest is `duplicate`");
    assert!(load_with(&text("brokers@log", "duplicate"), &["workload.kind=copy"]).is_ok());
}

#[test]
fn the_hash_from_before_set_is_kept() {
    let text = "tests: [{ name: a }]";
    let suite = load_with(text, &["duration=5s"]).unwrap();
    assert_eq!(suite.file_hash, Some(load(text).hash()));
    assert_ne!(suite.file_hash, Some(suite.hash()));
}

#[test]
fn every_shipped_suite_loads_by_name_from_any_folder() {
    assert!(source::SHIPPED.len() >= 4);
    for (name, _) in source::SHIPPED {
        let suite = Suite::load(Path::new(name), &[], &Registry::builtin()).unwrap();
        assert_eq!(suite.name, *name);
    }
}
