//! What a suite says of an application.

use itertools::Itertools;
use shakedown_systems::description::Program;

use super::*;

const PIPE: &str = "input: { topic: in, value: '{{ id }}' }, output: { topic: out, id: value }";

fn text(workload: &str, test: &str) -> String {
    format!("tests: [{{ name: a, workload: {{ kind: app, {PIPE}, {workload} }}, {test} }}]")
}

fn labels(workload: &str, test: &str) -> Vec<String> {
    let plan = load(&text(workload, test)).tests[0].plan(1).unwrap();
    plan.planned().into_iter().map(|(label, count)| format!("{count} {label}")).collect()
}

fn program(test: &Test, name: &str) -> Program {
    test.nodes.iter().find(|it| it.node.name.0 == name).unwrap().payload.program().unwrap().clone()
}

#[test]
fn by_default_it_dies_once_at_each_worst_moment_and_so_does_a_store() {
    let services =
        "services: { db: { image: d, port: 1, data: /d }, cache: { image: c, port: 1 } }";
    let workload = &format!("app: {{ image: a }}, group: g, {services}");
    assert_eq!(labels(workload, ""), ["1 kill after commit", "1 kill before commit", "1 kill db"]);
    assert_eq!(labels("app: { image: a }", ""), ["1 kill after write", "1 kill before write"]);
    assert!(labels(workload, "faults: []").is_empty());
    assert!(labels(workload, "duration: 5m").iter().all(|it| !it.starts_with("1 ")));
}

#[test]
fn only_known_placeholders_are_filled_in_so_source_code_stays_as_it_is() {
    let app = r#"app: { image: a, env: { B: "{{brokers}}", I: "{{ node.name }}" }, files: { /a.py: "f'{{x}} {% {{ brokers }}'" } }"#;
    let Program { env, files, .. } =
        program(&load(&text(&format!("{app}, group: g"), "system: { nodes: 2 }")).tests[0], "app2");
    assert_eq!(env.values().collect_vec(), ["n1:9092,n2:9092", "app2"]);
    assert_eq!(files["/a.py"], "f'{{x}} {% n1:9092,n2:9092'");
}

#[test]
fn a_spare_instance_exists_only_for_scale() {
    let instances = |test| {
        load(&text("app: { image: a }, group: g", test)).tests[0]
            .nodes
            .iter()
            .filter(|it| it.node.is_instance())
            .count()
    };
    assert_eq!([instances("faults: [redeploy]"), instances("faults: [scale]")], [2, 3]);
}

#[test]
fn what_cannot_work_is_refused_with_its_place() {
    let refusals = [
        ("group: g", "", "workload: missing key `app`"),
        ("app: { image: a, build: . }", "", "workload.app: give one of"),
        ("app: { build: nowhere }", "", "nowhere has no Dockerfile"),
        ("app: { image: a, instances: 0 }", "", "workload.app.instances: must be from 1 to 16"),
        (
            "app: { image: a, instances: 4 }",
            "faults: [scale]",
            "5 instances, with any that `scale` adds",
        ),
        ("app: { image: a, port: 80 }", "", "workload.app.port: it would have no effect"),
        ("app: { image: a, env: { B: '{{ broker }}' } }", "", "The nearest is `brokers`"),
        (
            "app: { image: a }, services: { db: { image: d } }",
            "",
            "workload.services.db.ready: say when",
        ),
        (
            "app: { image: a }, services: { n1: { image: d, port: 1 } }",
            "",
            "two nodes or groups are named `n1`",
        ),
        (
            "app: { image: a }",
            "faults: [{ kind: redeploy, to: { instances: 3 } }]",
            "cannot change `instances`",
        ),
        ("app: { image: a }", "faults: [{ kind: wipe, target: app }]", "app1 has no data folder"),
        ("app: { image: a }", "system: { kind: nats }", "nats cannot run `app`"),
    ];
    for (workload, test, words) in refusals {
        assert_refused(&text(workload, test), "s.yaml:1:", words);
    }
    assert_refused(
        "tests: [{ name: a, faults: [scale] }]",
        "s.yaml:1:",
        "it is for the workload `app`",
    );
}

#[test]
fn the_readme_s_suite_has_at_most_fifteen_lines_and_loads_as_the_examples_do() {
    let readme = include_str!("../../../../README.md");
    let yaml = readme.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    assert!(yaml.lines().count() <= 15);
    assert!(load(yaml).tests[0].workload.application().is_some());
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/suite.yaml");
    Suite::load(&examples, &[], &Registry::builtin()).unwrap();
}
