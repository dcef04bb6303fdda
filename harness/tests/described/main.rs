//! Systems that a suite describes, upgrades, and other ways to reach images and engines.

#[path = "../support/command.rs"]
mod command;
#[path = "../support/relay.rs"]
mod relay;
mod remote;
#[path = "../support/mod.rs"]
mod support;

use command::Desk;
use shakedown_checker::event::ExitCause;
use shakedown_nemesis::Needs;
use shakedown_systems::description::{Command, NodeSpec, Payload, Place, Server};
use support::{Fixture, PATIENCE, name, server, server_running};

fn changed(mut node: NodeSpec, change: impl FnOnce(&mut Server)) -> NodeSpec {
    let Payload::Server(server) = &mut node.payload else { unreachable!() };
    change(server);
    node
}

fn script(text: &str) -> Command {
    Command { words: ["sh", "-c", text].map(String::from).into(), place: Place::Image }
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_group_starts_when_the_one_before_is_set_up_and_may_exit_by_design() {
    let mut store =
        server_running("store1", "sleep 1; exec socat -U TCP-LISTEN:7000,fork OPEN:/say");
    store.node.group = "store".into();
    let store = changed(store, |it| it.set_up = vec![script("echo set up >/say")]);
    let ask =
        "socat -u TCP:store1:7000 - >>/data/heard; exec socat TCP-LISTEN:7000,fork,reuseaddr PIPE";
    let broker = changed(server_running("n1", ask), |it| (it.waits, it.restarts) = (true, true));
    let mut it = Fixture::launch(vec![store, broker], Needs::default()).await;
    let heard = it.sh("n1", "cat /data/heard").await;
    let (store, broker) = (name("store1"), name("n1"));
    let logs = [it.cluster.log_tail(&store, 9).await, it.cluster.log_tail(&broker, 9).await];
    assert_eq!(heard, "set up", "{logs:?}");

    it.sh("n1", "pkill -x socat").await;
    assert_eq!(it.next_exit().await.cause, ExitCause::Design);
    it.cluster.await_ready(&name("n1"), PATIENCE).await.unwrap();
    assert_eq!(it.sh("n1", "cat /data/heard").await, "set up\nset up");
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_set_up_command_that_fails_is_quoted() {
    let node = changed(server("n1"), |it| it.set_up = vec![script("echo no bucket; exit 3")]);
    let it = Fixture::create(vec![node], Needs::default()).await;
    let error = format!("{:#}", it.cluster.launch().await.unwrap_err());
    assert!(error.contains("cannot set up n1: `sh` exited with code 3: no bucket"), "{error}");
    it.remove().await;
}

#[test]
#[ignore = "needs Docker"]
fn described_kafka_is_cut_between_its_groups() {
    let one = "--set system.groups.0.count=1";
    Desk::new()
        .run(&format!("run suites/examples/described-kafka.yaml --test groups-apart {one}"))
        .assert(0, &["partition brokers: 1 of 1 took effect"]);
}

#[test]
fn an_upgrade_that_would_do_nothing_or_lose_data_by_itself_is_refused() {
    let plan = |system: &str, upgrade: &str| {
        let (desk, script) = (Desk::new(), format!("[{{ kind: upgrade, {upgrade} }}]"));
        desk.write(
            "s.yaml",
            &format!("tests: [{{ name: t, system: {system}, script: {script} }}]"),
        );
        desk.run("run s.yaml --dry-run")
    };
    plan("{}", "finalize: { metadata.version: 25 }").assert(0, &["upgrade"]);
    plan("{}", "to: { version: 4.4.0 }").assert(2, &["any differently"]);
    plan("{}", "to: { features: { transaction.version: 1 } }").assert(2, &["change `features`"]);
    let relabel = "to: { version: 3.9.2, config: { num.io.threads: 2 } }";
    plan("{ image: mine }", relabel).assert(2, &["another image"]);

    let custom = "{ kind: custom, protocol: kafka, groups: [{ name: n, image: a, port: 1 }] }";
    plan(custom, "to: { groups: { n: { image: b } } }").assert(2, &["give its group `data`"]);
    plan(custom, "to: { groups: { n: { port: 2 } } }").assert(2, &["change `port`"]);
}

#[test]
#[ignore = "needs Docker"]
fn kafka_is_upgraded_under_load_and_finalized() {
    let desk = Desk::new();
    desk.run("run suites/upgrade.yaml --test finalized").assert(0, &["1 of 1 took effect"]);
    let folder = desk.suite_folder("results").unwrap().join("finalized/1");
    let read = |file| std::fs::read_to_string(folder.join(file)).unwrap();
    assert!(read("history.jsonl").contains("metadata.version went from 21 to"));
    for log in ["logs/n1.log", "logs/n2.log", "logs/n3.log"].map(read) {
        let started = |version| log.find(&format!("Kafka version: {version}")).expect(version);
        assert!(started("3.9.2") < started("4.4.0"));
    }
}
