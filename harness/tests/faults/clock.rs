//! `clock`.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use shakedown_checker::event::FaultStage;
use shakedown_nemesis::Needs;
use tokio::time::{sleep, timeout};

use crate::rig::Faults;
use crate::support::{Fixture, PATIENCE, name, server, server_running};

const MOVABLE: Needs = Needs { disk_mib: None, clock: true };
/// One long-lived process that keeps printing its time.
const TICKER: &str = "socat TCP-LISTEN:7000,fork,reuseaddr PIPE & \
                      while sleep 0.1; do echo $EPOCHSECONDS; done";

/// Waits until a server prints a time that is off by so many hours. Its log has the true time.
async fn await_skew(it: &Fixture, node: &str, hours: i64) {
    let skew = async || {
        let line = it.cluster.log_tail(&name(node), 1).await;
        let (stamp, shown) = line.split_once(' ')?;
        let secs = shown.parse::<i64>().ok()? - stamp.parse::<Timestamp>().ok()?.as_second();
        Some((secs as f64 / 3600.0).round() as i64)
    };
    let wait = async {
        while skew().await != Some(hours) {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("{node} is never off by {hours} h"));
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn one_running_server_has_its_clock_jump_or_strobe_and_put_right() {
    let nodes = vec![server_running("n1", TICKER), server_running("n2", TICKER)];
    let it = Fixture::launch(nodes, MOVABLE).await;

    let jump = Faults::hold(&it, json!([{"kind": "clock", "target": "n1", "by": "-2h"}])).await;
    await_skew(&it, "n1", -2).await;
    await_skew(&it, "n2", 0).await;
    assert_eq!(jump.heal().await, ["n1 read a clock that is off by -7200s"]);
    await_skew(&it, "n1", 0).await;

    let steps = json!([{"kind": "clock", "target": "n2", "mode": "strobe", "by": "3h"}]);
    let strobe = Faults::hold(&it, steps).await;
    for hours in [3, 0, 3] {
        await_skew(&it, "n2", hours).await;
    }
    strobe.heal().await;
    await_skew(&it, "n2", 0).await;
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_jump_that_the_server_never_sees_has_missed() {
    // Between connections, an echo server does not look at the time.
    let it = Fixture::launch(vec![server("n1")], MOVABLE).await;
    let script = json!([{"kind": "clock", "duration": "1ms"}]);
    let (result, events) = Faults::start(&it, script).end().await;
    result.unwrap();
    assert_eq!(events[1].stage, FaultStage::Missed, "{events:?}");
    it.remove().await;
}
