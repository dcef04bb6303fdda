//! Clients other than Shakedown's own executable, against real Kafka.

#[path = "support/command.rs"]
mod command;

use command::Desk;
use serde_json::Value;
use shakedown_workloads::PendingOperation;
use shakedown_workloads::protocol::{Reply, Request};

/// Runs one test on one broker with the Java client.
fn run_java(keys: &str, words: &[&str]) -> Desk {
    let desk = Desk::new();
    let defaults = "{ system: { nodes: 1 }, workload: { client: java, clients: 1 }, duration: 2s }";
    desk.write("s.yaml", &format!("defaults: {defaults}\ntests: [{{ name: java, {keys} }}]"));
    desk.run("run s.yaml").assert(0, words);
    desk
}

fn file(desk: &Desk, name: &str) -> String {
    let folder = desk.suite_folder("results").unwrap();
    std::fs::read_to_string(folder.join("java/1").join(name)).unwrap()
}

/// The errors of the operations that ended with this outcome.
fn errors(desk: &Desk, outcome: &str) -> Vec<String> {
    let history = file(desk, "history.jsonl");
    let events = history.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let ended = events.filter(|event| event["type"] == outcome);
    ended.filter_map(|event| Some(event["error"].as_str()?.to_owned())).collect()
}

#[test]
#[ignore = "needs Docker"]
fn a_java_copier_is_killed_and_fenced_and_every_input_has_one_output() {
    let desk = run_java(
        "workload: { kind: copy },
         script: [{ at: 2s, kind: kill, target: c1, name: dead }, { heal: dead, after: 500ms },
                  { kind: zombie, duration: 1s }]",
        &["valid for exactly-once", "zombie: 1 of 1 took effect"],
    );
    assert!(file(&desk, "logs/c1.log").contains("Kafka version: 4.4.0"));
    let doubts = errors(&desk, "info");
    assert!(doubts.iter().any(|error| error.starts_with("ProducerFenced")), "{doubts:?}");
}

#[test]
#[ignore = "needs Docker"]
fn the_java_client_has_the_version_under_test() {
    let desk = run_java(
        "system: { version: 3.9.2 }, workload: { kind: log, producer: { compression.type: zstd } }",
        &["valid for exactly-once"],
    );
    let log = file(&desk, "logs/c1.log");
    assert!(log.contains("Kafka version: 3.9.2") && log.contains("compression.type = zstd"));
}

#[test]
#[ignore = "needs Docker"]
fn the_manual_s_python_client_passes() {
    let words = ["2 passed", "zombie c1: 1 of 1 took effect", "exited with code 137"];
    Desk::new().run("run suites/examples/python-client.yaml").assert(0, &words);
}

#[test]
fn the_manual_s_dialogue_is_in_the_protocol() {
    let lines = |mark| {
        include_str!("../../docs/clients.md").lines().filter_map(move |it| it.strip_prefix(mark))
    };
    let mut requests = lines("> ").map(|line| serde_json::from_str::<Request>(line).unwrap());
    let mut copy = PendingOperation::new(&requests.next_back().unwrap()).unwrap();
    for line in lines("< ") {
        if let Reply::Step { index, step } = serde_json::from_str(line).unwrap() {
            copy.update(index, step).unwrap();
        }
    }
    assert_eq!(Vec::from_iter(copy.died().sent()), [Some(9)]);
}

/// Shakedown's own client, with its replies passed through `sed`.
fn check_own_client(edit: &str) -> command::Ran {
    let (desk, own) = (Desk::new(), env!("CARGO_BIN_EXE_shakedown"));
    desk.write("client.sh", &format!("'{own}' internal client kafka | sed --unbuffered '{edit}'"));
    desk.run("check-client sh client.sh")
}

#[test]
fn check_client_passes_our_own_client() {
    check_own_client("").assert(0, &["10 passed, 0 failed, 0 skipped"]);
}

#[test]
fn check_client_names_each_rule_that_a_client_breaks() {
    let flaws = r#"s/"outcome":"info"/"outcome":"fail"/; /"say":"corrupt"/d; s/,{"from":[^}]*}//"#;
    let words = [
        "FAILED  a commit that gets an error is `info`",
        "did not say `corrupt`",
        "must announce sends",
        "4 failed",
    ];
    check_own_client(flaws).assert(1, &words);
    Desk::new()
        .run("check-client echo ready")
        .assert(1, &["this line is no reply: ready", "0 passed, 1 failed"]);
    Desk::new().run("check-client no-such-program").assert(2, &["cannot start no-such-program"]);
}
