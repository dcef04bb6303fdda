use std::path::Path;

use serde_json::json;
use shakedown_nemesis::Registry;
use shakedown_reports::Status;

use super::*;
use crate::suite::{Suite, Test};

fn test_with(system: &str) -> Test {
    Suite::from_text(&format!("tests: [{{ name: mine, system: {system} }}]")).tests.remove(0)
}

fn survey(system: &str, bug: &str) -> Survey {
    Survey::new(&test_with(system), &[bug.into()], &Registry::builtin()).unwrap()
}

#[test]
fn each_bug_is_set_off_on_a_release_that_has_it_and_each_twin_on_one_that_has_not() {
    let suite = Suite::load(Path::new("bugs"), &[], &Registry::builtin()).unwrap();
    let has_it = |bug: &Bug, test: &Test| bug.may_be_in(test.releases().pop().unwrap());
    for test in &suite.tests {
        let name = test.name.trim_end_matches("-safe");
        let Known { bug, .. } = KNOWN.iter().find(|it| it.name() == name).unwrap();
        assert_eq!(has_it(bug, test), name == test.name, "{}", test.name);
        assert_eq!(test.expect.is_empty(), name != test.name, "{}", test.name);
        assert!(test.expect.iter().all(|it| bug.shows.contains(it)), "{}", test.name);
    }
}

#[test]
fn a_signature_names_its_bug_only_in_a_release_that_may_have_it() {
    let logs = tempfile::tempdir().unwrap();
    std::fs::write(logs.path().join("n2.log"), "these partitions are likely deleted already\n")
        .unwrap();
    let seen = |system| {
        let sightings = sightings(&test_with(system), logs.path()).unwrap().into_iter();
        Vec::from_iter(sightings.map(|it| format!("{} on {}", it.bug, it.node)))
    };
    assert_eq!(seen("{ version: 4.4.0 }"), ["kafka-20734 on n2"]);
    assert_eq!(seen("{ image: mine, version: 4.2.1 }"), ["kafka-20734 on n2"]);
    assert!(seen("{ version: 4.2.1 }").is_empty() && seen("{ kind: nats }").is_empty());
}

#[test]
fn a_script_runs_on_the_user_s_build_and_settings_and_expects_nothing() {
    let adapted = |system, bug| survey(system, bug).open_tests(&Registry::builtin()).remove(0);
    let mine = "{ image: mine, nodes: 5, node_config: { brokers: { replica.lag.time.max.ms: 1 } },
                  topics: { a: { replication.factor: 4, segment.bytes: 9000000 }, b: {} } }";
    let test = adapted(mine, "kafka-18991");
    let system = &test.tree["system"];
    assert_eq!((&system["image"], &system["nodes"]), (&json!("mine"), &json!(3)));
    assert_eq!(test.timing.detection.as_secs(), 30);
    assert_eq!(system["topic"]["replication.factor"], 2);
    assert!(system["topic"].get("segment.bytes").is_some() && test.expect.is_empty());

    let releases = adapted("{ version: 4.1.1 }", "kafka-20322").releases();
    assert_eq!(releases, ["3.9.2", "4.1.1"].map(Release::parse));
}

#[test]
fn a_bug_that_was_not_tried_earns_no_pass() {
    let cases = [
        ("{ kind: nats }", "kafka-20734", "not applicable"),
        ("{ version: 3.8.0 }", "kafka-20322", "not applicable"),
        ("{ nodes: 5, node_config: { n5: { num.io.threads: 3 } } }", "kafka-21349", "not tried"),
        ("{ image: mine, version: 7.6.0 }", "kafka-20322", "not applicable"),
        ("{}", "kafka-21349", "not tried"),
    ];
    for (system, bug, outcome) in cases {
        let survey = survey(system, bug);
        assert_eq!(survey.to_json()["bugs"][0]["outcome"], outcome);
        assert_eq!(survey.status(), Status::Unknown);
    }
}
