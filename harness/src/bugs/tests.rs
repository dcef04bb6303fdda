use std::path::Path;

use serde_json::json;
use shakedown_nemesis::{NodeName, Registry};
use shakedown_reports::Status;

use super::*;
use crate::suite::{Suite, Test};

fn test_with(system: &str) -> Test {
    Suite::from_text(&format!("tests: [{{ name: mine, system: {system} }}]")).tests.remove(0)
}

fn survey(system: &str, bug: &str) -> Survey {
    Survey::new(&test_with(system), &[bug.into()], &Registry::builtin()).unwrap()
}

fn sightings(system: &str, lines: &[(&str, &str)]) -> Vec<String> {
    let mut lookout = Lookout::new(&test_with(system));
    lines.iter().for_each(|&(node, line)| lookout.read(&NodeName(node.into()), line));
    lookout.sightings.iter().map(|it| format!("{} on {}", it.bug, it.node)).collect()
}

#[test]
fn a_signature_s_lines_count_only_in_order_and_on_one_node() {
    let sent = "Sending txn markers for a after loading partition 1";
    let cut = "Truncating partition __transaction_state-1 due to leader epoch";
    assert_eq!(sightings("{}", &[("n1", cut), ("n1", sent), ("n1", cut)]), ["kafka-21349 on n1"]);
    assert!(sightings("{}", &[("n1", cut), ("n1", sent), ("n2", cut)]).is_empty());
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
    let seen = |system| sightings(system, &[("n2", "these partitions are likely deleted already")]);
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

#[test]
fn a_run_with_no_result_is_a_doubt_that_no_other_try_makes_up_for() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/1/results/stored/copy/1");
    let mut survey = survey("{}", "kafka-21349");
    let outcome = |it: &Survey| (it.to_json()["bugs"][0]["outcome"].clone(), it.status());
    survey.record("kafka-21349", stored.clone());
    assert_eq!(outcome(&survey), (json!("not seen"), Status::Passed));
    survey.record("kafka-21349", "nowhere".into());
    survey.record("kafka-21349", stored);
    assert_eq!(outcome(&survey), (json!("unknown"), Status::Error));
}
