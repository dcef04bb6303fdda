//! NATS JetStream and RabbitMQ.

#[path = "support/command.rs"]
mod command;

use command::Desk;
use serde_json::json;

/// Kills a leader of one of the shipped suites' tests, in place of that test's own faults.
fn survives_a_kill(suite: &str, test: &str) {
    let desk = Desk::new();
    let short = "--set duration=3s --set 'faults=[{ kind: kill, target: leader, duration: 1s }]'";
    let ran = desk.run(&format!("run suites/{suite}.yaml --test {test} {short}"));
    ran.assert(0, &["kill leader: 1 of 1 took effect"]);
    assert_eq!(desk.result(test)["verdict"], "valid");
}

#[test]
#[ignore = "needs Docker"]
fn a_nats_stream_outlives_its_leader() {
    survives_a_kill("nats", "log");
}

#[test]
#[ignore = "needs Docker"]
fn a_quorum_queue_outlives_its_leader() {
    survives_a_kill("rabbitmq", "queue");
}

#[test]
#[ignore = "needs Docker"]
fn a_described_server_s_registers_are_linearizable() {
    let ran = Desk::new().run("run suites/examples/described-brokers.yaml --test nats");
    ran.assert(0, &["valid for linearizability", "kill leader: 1 of 1 took effect"]);
}

#[test]
#[ignore = "needs Docker"]
fn nats_servers_that_form_no_cluster_are_started_again_with_a_warning() {
    // In its first life it answers, but can make no stream.
    let start = "[ -e /data/ran ] && js='-js -sd /data'; >/data/ran; exec nats-server -m 8222 $js";
    let group = json!({
        "name": "n", "packages": ["nats-server"], "command": ["sh", "-c", start],
        "data": "/data", "port": 4222,
    });
    let system = json!({ "kind": "custom", "protocol": "nats", "groups": [group] });
    let desk = Desk::with_test(&json!({ "name": "t", "system": system, "duration": "2s" }));
    desk.run("run s.yaml").assert(0, &["had to be started again before the load: no cluster"]);
}

/// Each is a small cluster that idles for over a minute, so they wait side by side.
#[test]
#[ignore = "needs Docker"]
fn servers_that_do_not_recover_fail_the_test_and_are_not_retried() {
    std::thread::scope(|threads| {
        threads.spawn(a_server_that_never_comes_back_fails_the_run_and_the_gate_despite_retries);
        a_nats_server_that_stays_mute_fails_the_test_and_is_not_retried();
    });
}

fn a_server_that_never_comes_back_fails_the_run_and_the_gate_despite_retries() {
    let desk = Desk::new();
    desk.write("s.yaml", include_str!("never-back.yaml"));
    let ran = desk.run("run s.yaml --retries 1");
    ran.assert(1, &["stalled", "js1 was not back"]);
    assert!(!ran.stderr.contains("run 2"), "{}", ran.stderr);
    desk.run("gate results").assert(1, &["stalled"]);
}

/// Three servers. In the `lives` that follow its kill, `n1` hears Raft messages but sends none.
fn with_a_mute_server(lives: u32) -> Desk {
    let start = format!(
        "ls /data/jetstream/*/streams && echo >>/data/lives && [ $(wc -l </data/lives) -le {lives} ] \
         && mute='-c /etc/mute.conf'; \
         exec nats-server $mute -js -sd /data -m 8222 --name $0 --cluster_name c \
         --cluster nats://0.0.0.0:6222 --routes nats://n1:6222,nats://n2:6222,nats://n3:6222"
    );
    let group = json!({
        "name": "n", "prefix": "n", "count": 3, "packages": ["nats-server"],
        "command": ["sh", "-c", start, "{{ node.name }}"], "data": "/data", "port": 4222,
        "files": { "/etc/mute.conf": "cluster { permissions { export { deny: ['$NRG.>'] } } }" },
    });
    let test = json!({
        "name": "t", "duration": "3s",
        "system": { "kind": "custom", "protocol": "nats", "groups": [group], "recovery": "30s" },
        "script": [{ "at": "1s", "kind": "kill", "target": "n1", "duration": "1s" }],
    });
    Desk::with_test(&test)
}

#[test]
#[ignore = "needs Docker"]
fn a_nats_server_that_returns_mute_is_started_again_and_fails_the_test() {
    let desk = with_a_mute_server(1);
    desk.run("run s.yaml").assert(1, &["stalled", "n1 had not rejoined, and had to be restarted"]);
    assert_eq!(desk.result("t")["ending"]["final_read"], true);
}

fn a_nats_server_that_stays_mute_fails_the_test_and_is_not_retried() {
    let desk = with_a_mute_server(99);
    let ran = desk.run("run s.yaml --retries 1");
    ran.assert(1, &["stalled", "n1 had not rejoined"]);
    assert!(!ran.stderr.contains("run 2"), "{}", ran.stderr);
}

#[test]
fn the_manual_s_table_says_what_list_systems_does() {
    let listed = Desk::new().run("list systems");
    let mut rows = Vec::<String>::new();
    for line in listed.assert(0, &["custom"]).stdout.lines() {
        match (line.split_once(' '), line.trim().split_once(": ")) {
            (Some(("", _)), Some(("workloads" | "roles" | "faults", cell))) => {
                *rows.last_mut().unwrap() += &format!(" {cell} |");
            }
            (Some(("", _)), _) => {}
            (name, _) => rows.push(format!("\n| `{}` |", name.unwrap().0)),
        }
    }
    assert!(rows.len() > 3, "{rows:?}");
    let table = rows.concat();
    assert!(include_str!("../../docs/systems.md").contains(&table), "the table should be:{table}");
}

#[test]
fn what_makes_no_sense_on_a_system_is_refused_with_the_reason() {
    let refusals = [
        ("system: { kind: nats }, faults: [clock]", "does not ask the C library"),
        ("system: { kind: nats }, faults: [zombie]", "only for kafka"),
        ("system: { kind: nats }, workload: { kind: queue }", "only `log`, `register`"),
        ("system: { kind: rabbitmq }, script: [{ kind: wipe }]", "an operator's help"),
        ("system: { kind: rabbitmq }, faults: [{ kind: kill, target: controller }]", "controller"),
        (
            "system: { kind: nats }, faults: [{ kind: upgrade, to: { replicas: 1 } }]",
            "cannot change",
        ),
        ("system: { kind: rabbitmq }, workload: { steps: 9 }", "does not have this"),
    ];
    let desk = Desk::new();
    for (keys, reason) in refusals {
        desk.write("s.yaml", &format!("tests: [{{ name: a, {keys} }}]"));
        desk.run("run s.yaml --dry-run").assert(2, &[reason]);
    }
}
