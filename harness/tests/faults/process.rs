//! `kill`, `stop`, `pause`, `cpu-limit` and `rolling-restart`.

use serde_json::json;
use shakedown_checker::event::ExitCause;
use shakedown_nemesis::Needs;

use crate::rig::Faults;
use crate::support::{DATA, Fixture, PORT, server_running};

/// Echo servers that note, with the time, each start and each SIGTERM.
async fn diarists(count: usize) -> Fixture {
    let script = format!(
        "note() {{ echo $(date +%s%N) $1 >>{DATA}/diary; }}
         trap 'note down; exit 0' TERM
         note up
         socat TCP-LISTEN:{PORT},fork,reuseaddr PIPE & wait"
    );
    let nodes = (1..=count).map(|number| server_running(&format!("n{number}"), &script));
    Fixture::launch(nodes.collect(), Needs::default()).await
}

async fn diary(fixture: &Fixture, node: &str) -> String {
    fixture.sh(node, &format!("cut -d' ' -f2 {DATA}/diary | xargs")).await
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn kill_gives_no_notice_and_stop_does() {
    let mut fixture = diarists(2).await;
    for (kind, code, notes) in [("kill", 137, "up up"), ("stop", 0, "up up down up")] {
        let faults = Faults::hold(&fixture, json!([{"kind": kind, "target": "n1"}])).await;
        assert!(!fixture.echoes("n2", "n1").await);
        assert!(fixture.echoes("n1", "n2").await);
        assert_eq!(fixture.next_exit().await.cause, ExitCause::Fault);

        assert_eq!(faults.heal().await, [format!("n1 exited with code {code}")]);
        assert!(fixture.echoes("n2", "n1").await);
        assert_eq!(diary(&fixture, "n1").await, notes);
    }
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_paused_server_is_silent_and_then_goes_on_as_it_was() {
    let fixture = diarists(2).await;
    let faults = Faults::hold(&fixture, json!([{"kind": "pause", "target": "n1"}])).await;
    assert!(!fixture.echoes("n2", "n1").await);

    assert_eq!(faults.heal().await, ["n1 is paused"]);
    assert!(fixture.echoes("n2", "n1").await);
    assert_eq!(diary(&fixture, "n1").await, "up");
    fixture.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_rolling_restart_has_one_server_down_at_a_time() {
    let fixture = diarists(3).await;
    Faults::start(&fixture, json!(["rolling-restart"])).heal().await;

    let mut notes = Vec::new();
    for (node, next) in [("n1", "n2"), ("n2", "n3"), ("n3", "n1")] {
        assert!(fixture.echoes(next, node).await);
        assert_eq!(diary(&fixture, node).await, "up down up");
        let lines = fixture.sh(node, &format!("tail -n 2 {DATA}/diary")).await;
        notes.extend(lines.lines().map(String::from));
    }
    notes.sort();
    let order: Vec<_> = notes.iter().filter_map(|note| note.split(' ').nth(1)).collect();
    assert_eq!(order, ["down", "up"].repeat(3));
    fixture.remove().await;
}

/// How often a server that does nothing else counts to a thousand in a second.
async fn pace(fixture: &Fixture) -> u64 {
    let script = format!("a=$(wc -l <{DATA}/laps); sleep 1; echo $(($(wc -l <{DATA}/laps) - a))");
    fixture.sh("n1", &script).await.parse().unwrap()
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_server_under_a_cpu_limit_crawls_and_then_runs_again() {
    let script = format!(
        ": >{DATA}/laps; socat TCP-LISTEN:{PORT},fork,reuseaddr PIPE &
         while :; do for _ in {{1..1000}}; do :; done; echo >>{DATA}/laps; done"
    );
    let fixture = Fixture::launch(vec![server_running("n1", &script)], Needs::default()).await;
    let faults = Faults::hold(&fixture, json!([{"kind": "cpu-limit", "percent": 1}])).await;
    let limited = pace(&fixture).await;
    faults.heal().await;
    let free = pace(&fixture).await;
    assert!(limited * 4 < free, "{limited} laps under the limit, and {free} without");
    fixture.remove().await;
}
