//! The whole job, against real Kafka.

#[path = "support/command.rs"]
mod command;

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use command::{Desk, Ran};
use serde_json::Value;
use shakedown_engines::Engine;
use shakedown_engines::docker::DockerEngine;

fn count(result: &Value, anomaly: &str) -> u64 {
    result["anomalies"][anomaly]["count"].as_u64().unwrap_or(0)
}

#[test]
#[ignore = "needs Docker"]
fn acks_1_loses_writes_and_its_twin_does_not() {
    let desk = Desk::new();
    let pair = "run suites/known-bad.yaml --test acks-1 --test acks-1-safe";
    desk.run(&format!("{pair} --shard 1/2")).assert(0, &["lost-write"]);
    let lossy = desk.result("acks-1");
    assert!(lossy["verdict"] == "invalid" && count(&lossy, "lost-write") > 0, "{lossy}");

    // The history alone gives the run's verdict, and the folder its status too.
    let folder = desk.suite_folder("results").unwrap().join("acks-1/1");
    let checked = desk.run(&format!("check {}/history.jsonl --json", folder.display()));
    assert_eq!(checked.assert(1, &[]).json()["anomalies"], lossy["anomalies"]);
    desk.run(&format!("check {}", folder.display())).assert(0, &["as expected"]);
    desk.run(&format!("replay {} --dry-run", folder.display())).assert(0, &["partition leader"]);

    let safe = desk.run(&format!("{pair} --shard 2/2 --out other --json"));
    assert_eq!(safe.assert(0, &[]).json()["runs"][1]["status"], "passed");
}

#[test]
#[ignore = "needs Docker"]
fn copiers_and_brokers_are_killed_and_every_input_has_one_output() {
    let desk = Desk::new();
    desk.run("run suites/quick.yaml --test copy")
        .assert(0, &["kill leader", "kill one of copiers"]);
    let result = desk.result("copy");
    assert_eq!(result["verdict"], "valid");
    let folder = desk.suite_folder("results").unwrap().join("copy/1");
    for file in ["test.yaml", "report.html", "plots/latency.svg", "logs/n1.log", "logs/c1.log"] {
        assert!(folder.join(file).metadata().is_ok_and(|it| it.len() > 0), "{file}");
    }
}

#[test]
#[ignore = "needs Docker"]
fn two_shards_pass_the_gate_together_and_not_alone() {
    let desk = Desk::new();
    desk.write(
        "s.yaml",
        "defaults: { system: { nodes: 1 }, duration: 2s }
         \ntests: [{ name: a, faults: [zombie] }, { name: b, workload: { read: subscribe } }]",
    );
    desk.run("run s.yaml --shard 1/2 --out one").assert(0, &["zombie: 1 of 1 took effect"]);
    desk.run("gate one").assert(3, &["shard"]);
    desk.run("run s.yaml --shard 2/2 --out two").assert(0, &[]);
    desk.run("gate one two --suite s.yaml").assert(0, &[]);
}

#[test]
#[ignore = "needs Docker"]
fn the_manual_s_own_fault_can_be_tried_alone() {
    let ran = Desk::new().run("try suites/examples/black-hole.yaml black-hole");
    ran.assert(0, &["effect black-hole leader on n", "counter packets", "== fault 0, heal on n"]);
}

#[test]
#[ignore = "needs Docker"]
fn a_flipped_bit_on_a_follower_is_a_divergence() {
    Desk::new().run("run suites/examples/bit-rot.yaml").assert(0, &["1 replica-divergence"]);
}

#[test]
#[ignore = "needs Docker"]
fn a_wrong_broker_property_is_an_error_in_the_broker_s_own_words() {
    let wrong = "--set system.config.num.io.threads=many";
    let ran = Desk::new().run(&format!("run suites/quick.yaml --test log {wrong}"));
    ran.assert(4, &["Invalid value many for configuration num.io.threads"]);
}

#[test]
#[ignore = "needs Docker"]
fn a_cluster_that_accepts_no_write_is_not_valid() {
    let desk = Desk::new();
    desk.write(
        "s.yaml",
        "tests:
           - name: deaf
             system: { nodes: 1, topic: { max.message.bytes: 10 }, config: { min.insync.replica: 1 } }
             workload: { kind: log, clients: 1 }
             duration: 2s",
    );
    let words = [
        "accepted no write",
        "too large",
        "does not know the broker property `min.insync.replica`",
    ];
    desk.run("run s.yaml").assert(3, &words);
}

#[test]
#[ignore = "needs Docker"]
fn a_crash_and_a_forbidden_log_line_are_findings() {
    let desk = Desk::new();
    desk.write(
        "s.yaml",
        "tests:
           - name: crash
             system: { nodes: 1, version: 3.9.2 }
             workload: { kind: transactions, clients: 1 }
             duration: 4s
             define:
               sneak: { inject: pkill -KILL java, verify: '! pgrep java', heal: 'true', healed: 'true' }
             script: [{ at: 2s, kind: sneak, duration: 1s }]
             forbid_logs: ['Kafka Server start(ed|led)', 'never logged']",
    );
    desk.run("run s.yaml").assert(1, &[]);
    let result = desk.result("crash");
    assert_eq!((count(&result, "node-crash"), count(&result, "forbidden-log")), (1, 1), "{result}");
}

/// Removes what dead runs left, and says how many clusters there were.
fn clusters() -> String {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let removed = runtime
        .block_on(async { DockerEngine::connect().await.unwrap().clean(false).await.unwrap() });
    format!("{} dead, {} live", removed.clusters, removed.live)
}

fn await_history(desk: &Desk, child: &mut Child, test: &str, text: &str) {
    for _ in 0..6000 {
        let path = desk.suite_folder("results").map(|it| it.join(test).join("1/history.jsonl"));
        if path.and_then(|it| std::fs::read_to_string(it).ok()).is_some_and(|it| it.contains(text))
        {
            return;
        }
        assert!(child.try_wait().unwrap().is_none(), "it ended before {text}");
        std::thread::sleep(Duration::from_millis(100));
    }
    panic!("the history never had {text}");
}

#[test]
#[ignore = "needs Docker"]
fn sigterm_in_mid_fault_saves_the_run_and_removes_the_cluster() {
    let desk = Desk::new();
    desk.write(
        "s.yaml",
        "defaults: { system: { nodes: 1 }, workload: { clients: 1 }, duration: 5m }
         \ntests: [{ name: cut, script: [{ at: 1s, kind: pause }] }, { name: never }]",
    );
    clusters();
    let before = clusters();
    let mut command = desk.command("run s.yaml");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    await_history(&desk, &mut child, "cut", r#""stage":"effect""#);
    let pid = child.id().to_string();
    assert!(Command::new("sh").args(["-c", "kill -TERM $0", &pid]).status().unwrap().success());

    Ran::from(child.wait_with_output().unwrap()).assert(130, &[]);
    let result = desk.result("cut");
    assert_eq!((&result["status"], &result["verdict"]), (&"interrupted".into(), &"unknown".into()));
    assert!(!desk.suite_folder("results").unwrap().join("never").exists());
    assert_eq!(clusters(), before);
}
