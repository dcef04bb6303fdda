//! `partition`, `loss`, `delay`, `throttle` and `reset`. Times are bounded only from the side that
//! a busy machine cannot break.

use futures::future::join_all;
use serde_json::json;
use shakedown_checker::event::FaultStage;
use shakedown_nemesis::{Needs, NodeKind};

use crate::rig::Faults;
use crate::support::{Fixture, PORT, server};

const NONE: [&str; 0] = [];

/// The pairs of nodes that cannot ping each other, such as `n1-n3`.
async fn cuts(fixture: &Fixture) -> Vec<String> {
    let names: Vec<_> = fixture.cluster.roster().iter().map(|node| node.name.0.as_str()).collect();
    let pings = names.iter().enumerate().map(async |(place, node)| {
        let others = names[place + 1..].join(" ");
        let ping = format!("ping -qc 1 -W 1 $other >/dev/null || echo {node}-$other");
        fixture.sh(node, &format!("for other in {others}; do {ping} & done; wait")).await
    });
    let mut cuts: Vec<_> =
        join_all(pings).await.join(" ").split_whitespace().map(String::from).collect();
    cuts.sort();
    cuts
}

/// The round-trip times, in ms, of those of `count` pings that were answered.
async fn pings(fixture: &Fixture, from: &str, to: &str, count: u32, gap_ms: u32) -> Vec<f64> {
    let one = format!("ping -nc 1 -W 2 {to}");
    let script = if count > 50 {
        format!("ping -nc {count} -i 0.{gap_ms:03} -W 1 {to}")
    } else {
        // One ping waits only twice its slowest answer for the rest.
        format!("for _ in $(seq {count}); do {one} & sleep 0.{gap_ms:03}; done; wait")
    };
    let output = fixture.try_sh(from, &script).await.stdout;
    let times = output.split_whitespace().filter_map(|word| word.strip_prefix("time="));
    times.map(|time| time.parse().unwrap()).collect()
}

async fn fastest_ping(fixture: &Fixture, from: &str, to: &str) -> f64 {
    pings(fixture, from, to, 5, 50).await.into_iter().reduce(f64::min).unwrap()
}

/// No rule, shaper or file of a fault is left in any agent.
async fn assert_clean(fixture: &Fixture) {
    let script = "nft list ruleset 2>&1 | grep -i 'shakedown\\|queue'; pgrep -af 'tool shap[e]'; \
                  ls /tmp | grep shakedown-fault; true";
    for node in fixture.cluster.roster() {
        assert_eq!(fixture.sh(&node.name.0, script).await, "", "on {}", node.name);
    }
    assert_eq!(cuts(fixture).await, NONE);
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_partition_cuts_the_sides_that_it_names_and_no_others() {
    let kinds = [
        ("n1", NodeKind::Broker, "brokers"),
        ("n2", NodeKind::Broker, "brokers"),
        ("q1", NodeKind::Support, "controllers"),
        ("c1", NodeKind::Client, "readers"),
        ("probe", NodeKind::Probe, "probes"),
    ];
    let nodes = kinds.map(|(name, kind, group)| {
        let mut spec = server(name);
        (spec.node.kind, spec.node.group) = (kind, group.into());
        spec
    });
    let fixture = Fixture::launch(nodes.into(), Needs::default()).await;
    for (target, from, expected) in [
        ("n1", None, "n1-n2 n1-q1"),
        ("n1", Some("brokers"), "n1-n2"),
        ("client", None, "n1-c1 n2-c1 q1-c1"),
        ("brokers", Some("controllers"), "n1-q1 n2-q1"),
    ] {
        let step = json!({"kind": "partition", "target": target, "from": from});
        let faults = Faults::hold(&fixture, json!([step])).await;
        assert_eq!(cuts(&fixture).await.join(" "), expected, "{step}");
        faults.heal().await;
    }
    assert_clean(&fixture).await;
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn each_shape_of_partition_cuts_its_pattern() {
    let fixture = Fixture::servers(5).await;
    // For each shape, from how many others each node is cut.
    let shapes =
        [("halves", [2, 2, 2, 3, 3]), ("bridge", [0, 2, 2, 2, 2]), ("majorities", [2, 2, 2, 2, 2])];
    for (shape, expected) in shapes {
        let faults = Faults::hold(&fixture, json!([{"kind": "partition", "shape": shape}])).await;
        let cuts = cuts(&fixture).await.join(" ");
        let mut counts = ["n1", "n2", "n3", "n4", "n5"].map(|node| cuts.matches(node).count());
        counts.sort();
        assert_eq!(counts, expected, "{shape}: {cuts}");
        faults.heal().await;
    }

    let heard = async |from, to| {
        let count = "nstat -asz IcmpInEchos | grep Icmp";
        let before = fixture.sh(to, count).await;
        pings(&fixture, from, to, 1, 1).await;
        fixture.sh(to, count).await != before
    };
    let one_way = json!([{"kind": "partition", "shape": "one-way", "target": "n1"}]);
    let faults = Faults::hold(&fixture, one_way).await;
    assert_eq!(tokio::join!(heard("n1", "n2"), heard("n2", "n1")), (true, false));
    faults.heal().await;
    assert_clean(&fixture).await;
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_partition_that_meets_no_packet_has_missed() {
    let fixture = Fixture::servers(2).await;
    let script = json!([{"kind": "partition", "target": "n1", "duration": "200ms"}]);
    let (result, events) = Faults::start(&fixture, script).end().await;
    result.unwrap();
    assert_eq!(events[1].stage, FaultStage::Missed);
    assert_eq!(events[1].detail.as_deref(), Some("dropped no packet (n2 to n1; n1 to n2)"));
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn loss_drops_its_share_each_way() {
    let fixture = Fixture::servers(2).await;
    let faults = Faults::hold(&fixture, json!([{"kind": "loss", "percent": 30}])).await;
    // 49% survive both ways: 196, with a standard deviation of 10.
    let answered = pings(&fixture, "n2", "n1", 400, 2).await.len();
    assert!((140..=252).contains(&answered), "{answered}");

    faults.heal().await;
    assert_eq!(pings(&fixture, "n2", "n1", 400, 2).await.len(), 400);
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn delay_holds_every_packet_and_loses_none() {
    let fixture = Fixture::servers(3).await;
    let delay = json!({"kind": "delay", "target": "n1", "from": "n2", "latency": "300ms", "jitter": "100ms"});
    let faults = Faults::hold(&fixture, json!([delay])).await;
    let times = pings(&fixture, "n2", "n1", 20, 100).await;
    assert_eq!(times.len(), 20);
    assert!(times.iter().all(|&time| time >= 200.0), "{times:?}");
    assert!(times.iter().any(|time| (time - times[0]).abs() > 50.0), "{times:?}");
    assert!(fastest_ping(&fixture, "n3", "n1").await < 100.0);

    faults.heal().await;
    assert!(fastest_ping(&fixture, "n2", "n1").await < 100.0);
    assert_clean(&fixture).await;
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn throttle_slows_a_transfer_to_its_rate() {
    let fixture = Fixture::servers(2).await;
    let echo_ms = async || -> u32 {
        let script = format!(
            "began=$(date +%s%N)
             bytes=$(head -c 150K /dev/zero | socat -t 25 - TCP:n1:{PORT} | wc -c)
             [ $bytes = 153600 ] && echo $(( ($(date +%s%N) - began) / 1000000 ))"
        );
        fixture.sh("n2", &script).await.parse().unwrap()
    };
    let throttle = json!([{"kind": "throttle", "target": "n1", "kib-per-second": 100}]);
    let faults = Faults::hold(&fixture, throttle).await;
    let slow = echo_ms().await;
    assert!(slow >= 3000, "300 KiB took {slow} ms");

    faults.heal().await;
    let fast = echo_ms().await.min(echo_ms().await);
    assert!(fast < slow / 2, "{fast} ms against {slow} ms");
    assert_clean(&fixture).await;
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn reset_breaks_an_open_connection() {
    let fixture = Fixture::servers(2).await;
    let chat = format!(
        "exec 3<>/dev/tcp/n1/{PORT}
         while echo hello >&3 && read -r <&3; do touch /tmp/open; sleep 0.1; done"
    );
    let reset = async {
        fixture.sh("n2", "until [ -e /tmp/open ]; do sleep 0.05; done").await;
        Faults::hold(&fixture, json!([{"kind": "reset", "target": "n1"}])).await
    };
    let (chat, faults) = tokio::join!(fixture.try_sh("n2", &chat), reset);
    assert!(chat.stderr.contains("Connection reset by peer"), "{chat:?}");

    faults.heal().await;
    assert!(fixture.echoes("n2", "n1").await);
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn healing_one_network_fault_leaves_the_others() {
    let fixture = Fixture::servers(3).await;
    let script = json!([
        {"kind": "partition", "name": "wide", "target": "n1"},
        {"kind": "partition", "target": "n1", "from": "n2"},
        {"kind": "throttle", "name": "narrow", "target": "n1"},
        {"kind": "delay", "target": "n1", "latency": "200ms"},
        {"heal": ["wide", "narrow"]},
    ]);
    let faults = Faults::hold(&fixture, script).await;
    assert_eq!(cuts(&fixture).await, ["n1-n2"]);
    assert!(fastest_ping(&fixture, "n3", "n1").await >= 200.0);

    faults.stop.cancel();
    faults.end().await.0.unwrap();
    assert_clean(&fixture).await;
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn delay_and_throttle_add_up_on_one_node() {
    let fixture = Fixture::servers(2).await;
    let script = json!([
        {"kind": "delay", "target": "n1", "latency": "200ms"},
        {"kind": "throttle", "target": "n1", "kib-per-second": 2},
    ]);
    let faults = Faults::hold(&fixture, script).await;
    // The answer waits for the 500 ms that the request takes on the line.
    let ping = fixture.sh("n2", "ping -nc 1 -s 996 n1 | grep -o 'time=[0-9]*' | cut -c 6-").await;
    assert!(ping.parse::<u32>().unwrap() >= 699, "{ping} ms");
    faults.heal().await;
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_delay_whose_shaper_died_is_an_error() {
    let fixture = Fixture::servers(2).await;
    let faults = Faults::hold(&fixture, json!([{"kind": "delay", "target": "n1"}])).await;
    fixture.sh("n1", "kill -9 $(pgrep -f 'tool shap[e]')").await;
    faults.stop.cancel();
    let error = format!("{:#}", faults.end().await.0.unwrap_err());
    assert!(error.contains("the shaper ended early"), "{error}");
    assert_clean(&fixture).await;
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn an_interrupt_in_the_middle_of_many_faults_leaves_nothing_behind() {
    let fixture = Fixture::servers(3).await;
    let script = json!([
        {"kind": "kill", "target": "n1"},
        {"kind": "pause", "target": "n2"},
        {"kind": "partition", "target": "n3"},
        {"kind": "loss", "target": "all"},
        {"kind": "throttle", "target": "all"},
        {"kind": "delay", "target": "all"},
        {"wait": "1h"},
    ]);
    let faults = Faults::start(&fixture, script);
    faults.reached(5, FaultStage::Start).await;
    faults.stop.cancel();

    let (result, events) = faults.end().await;
    result.unwrap();
    assert_eq!(events.iter().filter(|event| event.stage == FaultStage::Healed).count(), 6);
    assert_clean(&fixture).await;
    assert!(fixture.echoes("n3", "n1").await && fixture.echoes("n3", "n2").await);
    fixture.remove().await;
}
