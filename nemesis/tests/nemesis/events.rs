//! Scripts that follow events: a fault that strikes the first of its targets, and lines in logs.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use shakedown_nemesis::{Claim, Fault, FaultKind, Hit, NodeName, Observation, Proof, async_trait};
use tokio::time::{sleep, timeout};

use crate::runs::{Run, script};
use crate::{plan_in, setting};

pub(crate) fn kind() -> FaultKind {
    FaultKind::new::<Trap>("trap", "Strikes its last target after a second, unless it is healed")
        .option("ahead", "the script goes on meanwhile")
}

#[derive(Deserialize)]
struct Trap {
    #[serde(default)]
    ahead: bool,
    #[serde(skip)]
    has_struck: bool,
}

#[async_trait]
impl Fault for Trap {
    async fn inject(&mut self, hit: &Hit) -> Result<()> {
        if self.ahead {
            hit.let_script_go_on();
        }
        self.has_struck = timeout(Duration::from_secs(1), hit.ended()).await.is_err();
        if self.has_struck {
            hit.strike(hit.targets.last().unwrap());
        }
        Ok(())
    }

    async fn verify(&mut self, _: &Hit) -> Result<Proof> {
        Ok(if self.has_struck { Proof::Effect } else { Proof::Missed }(String::new()))
    }

    async fn heal(&mut self, _: &Hit) -> Result<()> {
        Ok(())
    }

    fn claims(&self) -> &'static [Claim] {
        &[]
    }

    fn strikes_first(&self) -> bool {
        true
    }
}

async fn story_of(mut run: Run) -> Vec<String> {
    run.end().await.unwrap();
    run.story()
}

#[tokio::test(start_paused = true)]
async fn later_steps_hit_only_the_node_that_was_struck() {
    let story = story_of(script(json!([
        {"kind": "trap", "target": "brokers", "name": "caught", "ahead": true},
        {"kind": "pause", "target": "n1"},
        {"wait": "effect", "of": "caught"},
        {"kind": "kill", "target": "caught"},
    ])))
    .await;
    let before_the_kill = [
        "trap n1,n2,n3 start",
        "pause n1 start",
        "pause n1 effect",
        "trap n3 effect",
        "wait effect",
        "kill n3 start",
    ];
    assert_eq!(story[..6], before_the_kill);
}

#[tokio::test(start_paused = true)]
async fn a_step_can_spare_the_node_that_was_struck() {
    let story = story_of(script(json!([
        {"kind": "trap", "target": "brokers", "name": "caught"},
        {"kind": "pause", "target": "brokers", "except": "caught"},
        {"kind": "kill", "target": "caught"},
        {"kind": "trap", "target": "n3", "except": "caught"},
        {"kind": "trap", "target": "one", "except": ["caught", "n1"]},
    ])))
    .await;
    for event in ["pause n1,n2 effect", "kill n3 effect", "trap missed", "trap n2 start"] {
        assert!(story.contains(&event.into()), "{story:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cut_of_the_struck_node_from_itself_misses_and_is_not_waited_for() {
    let began = tokio::time::Instant::now();
    let story = story_of(script(json!([
        {"kind": "trap", "target": "brokers", "name": "caught"},
        {"kind": "partition", "target": "caught", "from": "n3"},
    ])))
    .await;
    assert!(story.contains(&"partition missed".into()), "{story:?}");
    assert!(began.elapsed() < setting(1).timing.recovery, "{:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_step_that_struck_nobody_gives_later_steps_no_target() {
    let story = story_of(script(json!([
        {"kind": "trap", "target": "brokers", "name": "caught", "ahead": true},
        {"heal": "caught"},
        {"wait": "effect", "of": "caught"},
        {"kind": "kill", "target": "caught"},
    ])))
    .await;
    assert_eq!(story[story.len() - 2..], ["wait missed", "kill missed"]);
}

#[tokio::test(start_paused = true)]
async fn a_log_line_counts_once_and_only_since_the_last_fault() {
    let run = script(json!([
        {"at": "1s", "kind": "pause", "target": "n1"},
        {"wait": "log", "pattern": "^up$", "count": 2, "name": "second"},
        {"wait": "log", "pattern": "^up$", "target": "second", "limit": "1s"},
        {"kind": "kill", "target": "second"},
    ]));
    let log = async |node: &str, line: &str| {
        let logged = Observation::Logged { node: NodeName(node.into()), line: line.into() };
        run.observe.unbounded_send(logged).unwrap();
        sleep(Duration::from_millis(100)).await;
    };
    log("n2", "up").await;
    run.until("pause n1 effect").await;
    for (node, line) in [("c1", "up"), ("n2", "up"), ("n2", "upset"), ("n3", "up")] {
        log(node, line).await;
    }
    assert_eq!(story_of(run).await[2..5], ["wait n3 effect", "wait missed", "kill n3 start"]);
}

#[test]
fn a_shorter_script_keeps_its_order_its_delays_and_its_choices() {
    let plan = |script| plan_in(&setting(1), &json!({ "script": script }));
    let whole = plan(json!([
        {"at": "2s", "kind": "partition", "name": "cut"},
        {"kind": "trap", "target": "brokers", "name": "caught"},
        {"wait": "effect", "of": "cut", "after": "1s"},
        {"kind": "kill", "target": "caught"},
        "loss",
        {"heal": ["cut", "caught"]},
    ]))
    .unwrap();
    let shorter = plan(json!(whole.script_with_only(&[1, 2, 3]))).unwrap();
    let steps = |it: &shakedown_nemesis::Plan| -> Vec<_> {
        it.to_string().lines().map(|it| it.trim().to_owned()).collect()
    };
    let (all, kept) = (steps(&whole), steps(&shorter));
    let expected =
        ["at 2s  wait 0s", &all[1], "then  wait 1s", &all[3], &all[4], "then  heal caught"];
    assert_eq!(kept, expected);
    assert!(plan(json!(whole.script_with_only(&[0, 2]))).is_err(), "the kill needs the trap");
}
