//! A user's own settings and build.

#[path = "support/command.rs"]
mod command;

use std::path::Path;
use std::process::Command;

use command::{Desk, Ran};
use shakedown_engines::docker::DockerEngine;

const EXAMPLES: &str = "suites/examples/settings";

/// What matters of `apache/kafka`: its user, its volumes, and none of Shakedown's files.
const STAND_IN: &str = r#"FROM shakedown/kafka-4.4.0:latest
RUN rm -r /opt/shakedown-kafka && useradd --uid 1000 appuser \
 && mkdir -p /var/lib/kafka/data /etc/kafka/secrets /mnt/shared/config \
 && chown -R appuser /var/lib/kafka /etc/kafka /mnt/shared/config
USER appuser
VOLUME ["/etc/kafka/secrets", "/var/lib/kafka/data", "/mnt/shared/config"]
CMD ["/etc/kafka/docker/run"]
"#;

fn text(desk: &Desk, file: &str) -> String {
    std::fs::read_to_string(desk.path(file)).unwrap()
}

fn files_with(path: &Path, word: &str) -> usize {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| files_with(&entry.unwrap().path(), word)).sum(),
        Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(word).into(),
    }
}

#[test]
fn an_empty_folder_is_enough_for_init_and_the_shipped_suites() {
    let desk = Desk::new();
    std::fs::remove_file(desk.path("suites")).unwrap();
    desk.run("run quick --dry-run").assert(0, &["kill leader"]);
    desk.run("run qiuck --dry-run").assert(2, &["The shipped suites are", "quick"]);
    desk.run("init").assert(0, &["shakedown run shakedown.yaml"]);
    desk.run("run shakedown.yaml --dry-run").assert(0, &["brokers-fail", "clients-fail"]);

    desk.write("shakedown.yaml", "mine");
    desk.run("init").assert(2, &["exists"]);
    assert_eq!(text(&desk, "shakedown.yaml"), "mine");
}

#[test]
fn init_tells_the_files_apart_and_the_plan_says_what_became_of_each_key() {
    let desk = Desk::new();
    let files = ["consumer", "server", "producer"].map(|it| format!("{EXAMPLES}/{it}.properties"));
    desk.run(&format!("init --from {}", files.join(" "))).assert(0, &["by the java client"]);
    let plan = desk.run("run shakedown.yaml --dry-run --set workload.client=librdkafka");
    let lines = [
        "kept  broker min.insync.replicas=1",
        "replaced  broker listeners",
        "replaced  producer sasl.jaas.config",
        "unsupported  producer buffer.memory",
        "consumer-crash",
    ];
    assert!(!plan.assert(0, &lines).stdout.contains("example-"));
    assert!(!plan.stdout.contains("proves nothing"), "{}", plan.stdout);
    assert!(!text(&desk, "shakedown.yaml").contains("example-"));
}

#[test]
fn init_follows_what_the_files_say() {
    let desk = Desk::new();
    let broker = |rack| {
        format!(
            "node.id=1\nbroker.rack={rack}\ndefault.replication.factor=4\nauto.create.topics.enable=false"
        )
    };
    desk.write("a #1.conf", &broker("a"));
    desk.write("b.conf", &broker("b"));
    desk.write("c.conf", "process.roles=controller");
    desk.write("d.conf", "transactional.id=x\nqueue.buffering.max.ms=1");
    desk.write("e.conf", "flush.messages=1");
    std::fs::create_dir(desk.path("far")).unwrap();
    desk.run("init --from 'a #1.conf' b.conf c.conf d.conf e.conf --out far/s.yaml")
        .assert(0, &["b.conf is read as system.node_config.n2", "librdkafka"]);
    let words =
        ["n3 n4", "transactions by", "n2 broker.rack", "controllers process", "total-power"];
    desk.run("run far/s.yaml --dry-run").assert(0, &words);
}

#[test]
fn a_java_program_s_producer_and_consumer_may_share_a_file() {
    let desk = Desk::new();
    desk.write("app.properties", "acks=all\ntransactional.id=app\nenable.auto.commit=false");
    let words = ["as workload.producer", "as workload.consumer", "java client", "reads aborted"];
    let ran = desk.run("init --from app.properties");
    assert!(!ran.assert(0, &words).stdout.contains("not tested"), "{}", ran.stdout);
}

#[test]
fn init_refuses_what_it_cannot_test_and_writes_nothing() {
    let desk = Desk::new();
    let cases = [
        ("broker.id=1\nzookeeper.connect=zk:2181", "x: zookeeper.connect: this is the conf"),
        ("acks=0", "no write is acknowledged"),
        ("compression.type=lz4", "x: cannot tell what this configures"),
        ("server.port=8080", "x: none of its properties is one of Kafka's"),
        ("acks=${ACKS}", "x: acks: this is an unresolved placeholder"),
        ("transactional.id=${ID:}", "placeholder"),
        ("# nothing", "x: it has no property"),
    ];
    for (properties, words) in cases {
        desk.write("x", properties);
        desk.run("init --from x").assert(2, &[words]);
        assert!(!desk.path("shakedown.yaml").exists());
    }
}

/// What `init` and `--dry-run` make of some files, apart from their names.
fn meaning(files: &[(&str, &str)], version: Option<&str>) -> (serde_json::Value, Vec<String>) {
    let desk = Desk::new();
    files.iter().for_each(|(name, text)| desk.write(name, text));
    let names = Vec::from_iter(files.iter().map(|it| it.0)).join(" ");
    desk.run(&format!("init --from {names}")).assert(0, &[]);
    let set = version.map(|it| format!("--set system.version={it}")).unwrap_or_default();
    let plan = desk.run(&format!("run shakedown.yaml --dry-run --seed 1 {set}"));
    let given =
        desk.run(&format!("run shakedown.yaml --dry-run --json {set}")).json()["runs"][0]["given"]
            .clone();
    (given, plan.assert(0, &["leader-crash"]).stdout.lines().map(String::from).collect())
}

#[test]
fn each_sample_gives_the_suite_that_plain_properties_of_its_meaning_give() {
    let unsafe_broker =
        "default.replication.factor=3\nmin.insync.replicas=1\nunclean.leader.election.enable=true";
    let safe_topic = "min.insync.replicas=2\nunclean.leader.election.enable=false";
    let bootstrap = "bootstrap.servers=broker.example.invalid:9092";
    let weak_producer = &format!("{bootstrap}\nacks=1");
    let consumer = &format!("{bootstrap}\ngroup.id=tally\nenable.auto.commit=false");
    let samples: [(&str, &[(&str, &str)]); 7] = [
        (
            "strimzi-cluster.yaml",
            &[("server", unsafe_broker), ("only-this-topic-is-safe.properties", safe_topic)],
        ),
        ("compose.yml", &[("server", unsafe_broker)]),
        ("spring-producer.properties", &[("producer", weak_producer)]),
        ("server.env", &[("server", "default.replication.factor=3\nmin.insync.replicas=2")]),
        (
            "logged-producer.txt",
            &[("producer", "acks=-1\nenable.idempotence=true\ninterceptor.classes=")],
        ),
        (
            "describe-topic.txt",
            &[("topic", "min.insync.replicas=1\nunclean.leader.election.enable=true")],
        ),
        (
            "streams-app.properties",
            &[
                ("producer", weak_producer),
                ("consumer", consumer),
                ("topic", "replication.factor=3"),
            ],
        ),
    ];
    for (name, plain) in samples {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name);
        let sample = std::fs::read_to_string(path).unwrap();
        let expected = meaning(plain, name.starts_with("strimzi").then_some("3.9.2"));
        assert_eq!(meaning(&[(name, &sample)], None), expected, "{name}");
        // As Windows saves it, under a name that says nothing.
        // Java itself would misread a byte-order mark in a Streams application's file.
        let mark = if name.starts_with("streams") { "" } else { "\u{feff}" };
        let saved = format!("{mark}{}", sample.replace('\n', "\r\n"));
        assert_eq!(meaning(&[("settings", &saved)], None), expected, "{name}");
    }
}

#[test]
fn init_keeps_the_topology_hits_all_of_it_and_says_what_it_scales_down() {
    let desk = Desk::new();
    let voters = "controller.quorum.voters=1@a:1,2@b:1,3@c:1";
    let broker = format!("process.roles=broker\n{voters}\nbroker.rack=${{R}}\nlog.dirs=/a,/b");
    desk.write("broker", &broker);
    for id in 1..=3 {
        desk.write(&format!("c{id}"), &format!("process.roles=controller\nnode.id={id}\n{voters}"));
    }
    desk.write("big", "partitions=600\nreplication.factor=3\nretention.ms=3600000");
    desk.write("table", "partitions=12\nreplication.factor=3\ncleanup.policy=compact");
    desk.run("init --from broker c1 c2 c3 big table")
        .assert(0, &["the 600 partitions of big to 32"]);
    let words = [
        "controller1 controller2 controller3 n1 n2 n3",
        "kept  topic table partitions=12",
        "kept  topic table cleanup.policy=compact",
        "kept  topic big retention.ms=3600000",
        "quorum-loss",
        "rack-outage",
        "one-disk-failure",
    ];
    desk.run("run shakedown.yaml --dry-run").assert(0, &words);

    desk.write(
        "both",
        &format!("process.roles=broker,controller\n{voters}\ndefault.replication.factor=3"),
    );
    desk.run("init --from both --out both.yaml").assert(0, &[]);
    desk.run("run both.yaml --dry-run --test quorum-loss").assert(0, &["on n1 n2 n3\n"]);
}

#[test]
fn init_keeps_the_weakest_topic_whole_and_tests_it_alone() {
    let desk = Desk::new();
    let topic = |name: &str, replicas, more: &str| {
        format!("Topic: {name} PartitionCount: 3 ReplicationFactor: {replicas} Configs: {more}\n")
    };
    let safe = (1..=9).map(|it| {
        topic(&format!("t{it}"), 3, &format!("min.insync.replicas=2,segment.jitter.ms={it}"))
    });
    desk.write("topics", &(String::from_iter(safe) + &topic("weak", 2, "")));
    let change =
        |of| format!("Dynamic configs for {of} are:\n  min.insync.replicas=1 sensitive=false");
    desk.write("more", &change("topic weak"));
    desk.run("init --from topics more").assert(0, &["10 topics", "to weak, t1"]);
    let words = ["log by", "topic min.insync.replicas=1", "topic replication.factor=2"];
    desk.run("run shakedown.yaml --dry-run --test lone-leader-crash-weak").assert(0, &words);

    desk.write("broker", "node.id=1");
    desk.write("other", &change("broker 2"));
    desk.run("init --from broker other --out s.yaml").assert(2, &["no file has `node.id=2`"]);
}

#[test]
fn what_is_ambiguous_is_settled_by_a_flag_or_a_name() {
    let desk = Desk::new();
    desk.write("x", "compression.type=lz4");
    desk.run("init --from x").assert(2, &["--as ROLE=x"]);
    desk.run("init --as producer=x").assert(0, &["x is read as workload.producer"]);

    desk.write("application.yml", "spring.kafka.producer.acks: all");
    desk.write("application-fast.yml", "spring.kafka.producer.acks: 1");
    desk.run("init --from application.yml --out s.yaml").assert(2, &["--profile"]);
    desk.run("init --from application.yml --profile fast --out s.yaml").assert(0, &[]);
    desk.run("run s.yaml --dry-run").assert(0, &["producer acks=1"]);

    let service = |id| format!("{{ environment: [KAFKA_NODE_ID={id}] }}");
    desk.write("c.yml", &format!("services: {{ a: {}, b: {} }}", service(1), service(2)));
    desk.write("t.yaml", "tests: [{ name: a, system: { config: { file: c.yml } } }]");
    desk.run("run t.yaml --dry-run").assert(2, &["one of #a, #b"]);
}

#[test]
fn what_a_version_or_a_cluster_lacks_is_refused() {
    let cases = [
        ("system: { version: 3.5.2 }", "from 3.6.0 on"),
        ("system: { version: 3.6.2, disks: 2 }", "needs Kafka 3.7.0"),
        ("system: { version: 3.8.1, quorum: dynamic }", "needs Kafka 3.9.0"),
        ("system: { version: 3.9.0, features: { transaction.version: 1 } }", "needs Kafka 4.0.0"),
        ("system: { version: 4.1.1 }, workload: { kind: share }", "needs Kafka 4.2.0"),
        (
            "system: { version: 3.9.2 }, workload: { consumer: { group.protocol: consumer } }",
            "needs Kafka 4.0.0",
        ),
        ("workload: { kind: share, client: librdkafka }", "only `java`"),
        (
            "system: { topic: { cleanup.policy: compact } }, workload: { kind: copy }",
            "needs every record",
        ),
        ("system: { topic: { retention.ms: 5000 } }", "which the final read needs"),
        ("faults: [disk-failure]", "`disks: 2`"),
        ("system: { controllers: 3 }, faults: [remove-controller]", "`quorum: dynamic`"),
        ("system: { controllers: 1 }, faults: [remove-broker]", "more than 3 `nodes`"),
        ("faults: [expire-ids]", "transactional.id.expiration.ms"),
        ("system: { kind: nats }, faults: [remove-server]", "more `nodes`"),
    ];
    let desk = Desk::new();
    for (keys, reason) in cases {
        desk.write("s.yaml", &format!("tests: [{{ name: a, {keys} }}]"));
        desk.run("run s.yaml --dry-run").assert(2, &[reason]);
    }
}

#[test]
fn the_plan_gives_each_value_in_force_but_no_secret() {
    let desk = Desk::new();
    desk.write("t.properties", "cleanup.policy=compact\nsegment.ms = 5 \nssl.key.password=hunter2");
    let system = "{ topic: { file: t.properties }, config: { vendor.license: hunter3 } }";
    desk.write("s.yaml", &format!("tests: [{{ name: a, system: {system} }}]"));
    let plan = desk.run("run s.yaml --dry-run --json").assert(0, &[]).json();
    let given = plan["runs"][0]["given"].as_array().unwrap();
    let values = given.iter().map(|it| (it["fate"].as_str().unwrap(), it["value"].as_str()));
    let expected =
        [("kept", None), ("kept", Some("compact")), ("replaced", Some("2000")), ("replaced", None)];
    assert_eq!(Vec::from_iter(values), expected);
    assert!(
        !desk.run("run s.yaml --dry-run").assert(0, &["segment.ms=2000"]).stdout.contains("hunter")
    );
}

#[test]
#[ignore = "needs Docker"]
fn the_brokers_minimum_is_in_force_though_the_controller_s_file_lacks_it() {
    let desk = Desk::new();
    desk.write(
        "server.properties",
        "min.insync.replicas=2\ndefault.replication.factor=2\nnum.io.thread=5",
    );
    desk.write("controller.properties", "process.roles=controller");
    desk.write(
        "s.yaml",
        "tests:
           - name: mine
             system:
               { nodes: 2, controllers: 1, config: { file: server.properties },
                 node_config: { controllers: { file: controller.properties } } }
             workload: { kind: log, clients: 1, partitions: 1 }
             duration: 5s",
    );
    desk.run("run s.yaml").assert(0, &["does not know the broker property `num.io.thread`"]);
    let run = &desk.result("mine")["run"];
    // Nothing sets these, so they can only have come from the cluster.
    assert_eq!(run["settings"]["topic"]["min.insync.replicas"], "2", "{run}");
    assert_eq!(run["settings"]["broker"]["unclean.leader.election.enable"], "false", "{run}");
    assert_eq!(run["given"][2]["fate"], "unsupported", "{run}");
    assert_eq!(run["not_tested"][0], "num.io.thread", "{run}");
}

#[test]
#[ignore = "needs Docker"]
fn the_example_s_settings_lose_writes_and_its_run_outlives_the_file() {
    let desk = Desk::new();
    // Kafka's own time-outs would only make the waits longer.
    let sooner = "replica.lag.time.max.ms=3000\nbroker.session.timeout.ms=3000\n\
                  broker.heartbeat.interval.ms=500";
    let example = text(&desk, &format!("{EXAMPLES}/server.properties"));
    desk.write("server.properties", &(example + sooner));
    desk.run("init --from server.properties").assert(0, &["With no producer's file"]);
    desk.run("run shakedown.yaml --test lone-leader-crash")
        .assert(1, &["lost-write", "Data was lost under lone-leader-crash"]);
    assert_eq!(files_with(&desk.path("results"), "example-keystore-password"), 0);

    std::fs::remove_file(desk.path("server.properties")).unwrap();
    let run = desk.suite_folder("results").unwrap().join("lone-leader-crash/1");
    desk.run(&format!("replay {} --dry-run", run.display()))
        .assert(0, &["kept  broker unclean.leader.election.enable"]);
}

#[test]
#[ignore = "needs Docker"]
fn own_jars_and_an_own_image_share_their_data_and_automatic_commits_only_repeat_work() {
    let desk = Desk::new();
    desk.run("images").assert(0, &[]);
    desk.write("Dockerfile", STAND_IN);
    let engine = tokio::runtime::Runtime::new().unwrap().block_on(DockerEngine::connect()).unwrap();
    let script = "docker build --network none -t shakedown/stand-in - <Dockerfile
        docker run --rm --network none shakedown/stand-in tar cC /opt/kafka libs | tar x";
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(desk.path("")).env("DOCKER_HOST", engine.host());
    Ran::from(shell.output().unwrap()).assert(0, &[]);

    // The kill comes before the first automatic commit, and so always repeats some work.
    desk.write(
        "s.yaml",
        "tests:
           - name: mine
             system: { nodes: 1, jars: . }
             workload:
               { kind: copy, transactions: false, clients: 1, readers: 0,
                 consumer: { enable.auto.commit: true, auto.commit.interval.ms: 6000 } }
             guarantee: at-least-once
             duration: 1s
             script:
               - { at: 3s, kind: kill, target: c1, duration: 100ms }
               - { kind: upgrade, to: { jars: null, image: shakedown/stand-in } }",
    );
    desk.run("run s.yaml").assert(0, &[]);
    let result = desk.result("mine");
    assert_eq!(result["anomalies"]["duplicate-processing"]["allowed"], true, "{result}");
}
