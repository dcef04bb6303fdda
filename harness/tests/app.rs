//! Unchanged applications against real Kafka, and the suite that `init --app` writes for one.

#[path = "support/command.rs"]
mod command;

use command::Desk;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");

fn run_example(test: &str, more: &str) -> command::Ran {
    let desk = Desk::new();
    std::os::unix::fs::symlink(EXAMPLES, desk.path("examples")).unwrap();
    desk.run(&format!("run examples/suite.yaml --test {test} --set system.nodes=1 {more}"))
}

#[test]
#[ignore = "needs Docker"]
fn the_default_faults_catch_a_commit_in_the_background_and_the_summary_follows_one_input() {
    let words = [
        "The fault was `kill after commit`",
        "holds orders-",
        "past this input",
        "`emails` lacks 1 record",
    ];
    run_example("python-auto-commit", "--set workload.recovers_within=36s").assert(0, &words);
}

#[test]
#[ignore = "needs Docker"]
fn a_correct_application_is_valid_through_a_redeploy_a_new_instance_and_an_expired_session() {
    let words = [
        "valid for at-least-once",
        "has a new container",
        "app3 joined",
        "its group has dropped it",
    ];
    run_example("python", "--set faults=[redeploy,scale,expire-session]").assert(0, &words);
}

#[test]
#[ignore = "needs Docker"]
fn one_that_never_starts_is_unknown_and_its_log_comes_first() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("mine")).unwrap();
    desk.write(
        "mine/Dockerfile",
        "FROM shakedown/debian:trixie\nCOPY word /\nCMD cat /word; exit 7",
    );
    desk.write("mine/word", "no such setting");
    desk.write(
        "s.yaml",
        "tests: [{ name: t, system: { nodes: 1 }, workload: { kind: app, app: { build: mine }, group: g,
           starts_within: 3s, input: { topic: a, value: x }, output: { topic: b, id: value } } }]",
    );
    let ran = desk.run("run s.yaml");
    ran.assert(3, &["did not get going in 3s", "no instance has joined `g`", "exited with code 7"]);
    let mut lines = ran.stdout.lines().skip_while(|it| !it.starts_with("UNKNOWN t"));
    assert!(lines.nth(1).unwrap().contains("app1 ends: no such setting"), "{}", ran.stdout);
}

fn workload_of(desk: &Desk) -> serde_json::Value {
    let suite: serde_json::Value =
        serde_yaml::from_str(&std::fs::read_to_string(desk.path("shakedown.yaml")).unwrap())
            .unwrap();
    suite["defaults"]["workload"].clone()
}

#[test]
fn init_marks_what_it_cannot_know() {
    let desk = Desk::new();
    desk.run("init --app billing:7").assert(
        0,
        &["fill in the lines marked TODO: the variable that gives it its brokers; its group"],
    );
    assert_eq!(workload_of(&desk)["app"]["image"], "billing:7");
}

#[test]
fn init_takes_an_application_and_its_database_from_compose_and_its_topics_from_spring() {
    let desk = Desk::new();
    desk.write("compose.yml", "\u{feff}services:\r
      kafka: { image: apache/kafka:4.0.0 }\r
      ui: { image: some/ui, ports: [8080] }\r
      db: { image: 'postgres:17', volumes: ['pg:/var/lib/postgresql/data'] }\r
      billing:\r
        image: billing\r
        environment: [KAFKA=kafka:9092, 'DB=jdbc:postgresql://db:5432/x', 'OUT=${OUT:-invoices}']\r\n");
    desk.write(
        "application.properties",
        "spring.kafka.bootstrap-servers=${KAFKA}
        spring.kafka.consumer.group-id=billing
        spring.kafka.producer.transaction-id-prefix=tx-${POD:0}-
        app.topics.input=${IN:orders}
        app.output-topic=${OUT}
        app.dlt-topic=orders.DLT",
    );
    desk.run("init --app billing:latest --from application.properties compose.yml")
        .assert(0, &["TODO: what an input looks like"]);
    let workload = workload_of(&desk);
    let expected = [
        ("/app/env/KAFKA", "{{ brokers }}"),
        ("/app/env/POD", "{{ node.name }}"),
        ("/services/db/data", "/var/lib/postgresql/data"),
        ("/group", "billing"),
        ("/input/0/topic", "orders"),
        ("/output/0/topic", "invoices"),
        ("/output/1/instead_of/0", "invoices"),
    ];
    for (place, value) in expected {
        assert_eq!(workload.pointer(place).unwrap_or_else(|| panic!("{place}")), value);
    }
    assert_eq!(workload["services"].as_object().unwrap().len(), 1);
}

#[test]
fn init_takes_a_group_and_a_state_folder_from_streams() {
    let desk = Desk::new();
    desk.write(
        "s.properties",
        "application.id=counts\nstate.dir=/state\nprocessing.guarantee=exactly_once_v2",
    );
    desk.run("init --app counts --from s.properties").assert(0, &[]);
    let workload = workload_of(&desk);
    assert_eq!(
        (&workload["group"], &workload["app"]["data"]),
        (&"counts".into(), &"/state".into())
    );
}

#[test]
fn init_keeps_secrets_out_tells_instances_apart_and_builds_no_other_image() {
    let desk = Desk::new();
    desk.write("Dockerfile", "");
    desk.write(".env", "PW=hunter2-Xq7");
    desk.write(
        "compose.yml",
        "services:
          billing:
            build: { context: ., target: run }
            environment:
              DATABASE_URL: postgres://me:${PW}@elsewhere/x
              KAFKA_TRANSACTIONAL_ID: tx-
              KAFKA_BROKERS_TIMEOUT_MS: 5000",
    );
    desk.write("application.properties", "spring.kafka.producer.transaction-id-prefix=p-");
    let ran = desk.run("init --app billing --from compose.yml application.properties");
    ran.assert(0, &["export SHAKEDOWN_", "`build` has no `target`"]);
    let app = &workload_of(&desk)["app"];
    assert!(!app.to_string().contains("hunter2"), "{app}");
    assert_eq!((&app["image"], app.get("build")), (&"billing".into(), None));
    let names = [
        "KAFKA_TRANSACTIONAL_ID",
        "SPRING_KAFKA_PRODUCER_TRANSACTION_ID_PREFIX",
        "KAFKA_BROKERS_TIMEOUT_MS",
    ];
    assert_eq!(
        names.map(|it| app["env"][it].clone()),
        ["tx-{{ node.name }}", "p-{{ node.name }}", "5000"]
    );
}
