//! What the runner promises. The tests assert on the order of events, never on their times.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use futures::channel::mpsc;
use serde_json::{Value, json};
use shakedown_checker::event::{FaultEvent, FaultStage};
use shakedown_nemesis::{Environment, FaultStep, Observation, Report, Setting, State, run_with};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::fake::Fake;
use crate::{plan_in, setting};

const PATIENCE: Duration = Duration::from_secs(600);

pub(crate) struct Run {
    pub(crate) fake: Arc<Fake>,
    /// The faults as `plan.json` would have them.
    pub(crate) saved: Arc<Mutex<Vec<FaultStep>>>,
    pub(crate) events: Arc<Mutex<Vec<FaultEvent>>>,
    _logs: tempfile::TempDir,
    pub(crate) observe: mpsc::UnboundedSender<Observation>,
    stop: CancellationToken,
    task: JoinHandle<Result<Report>>,
}

pub(crate) fn brisk(seed: u64) -> Setting {
    let mut setting = Setting { duration: Duration::ZERO, ..setting(seed) };
    setting.timing.detection = Duration::from_millis(100);
    setting
}

pub(crate) fn script(steps: Value) -> Run {
    start(&brisk(1), &json!({"script": steps}))
}

/// On a system whose servers exit if they cannot register at once.
fn impatient(steps: Value) -> Run {
    let mut setting = brisk(1);
    setting.timing.registration = Some("unable to register");
    start(&setting, &json!({"script": steps}))
}

/// Nothing runs until the test first awaits, so it can still prepare the world.
pub(crate) fn start(setting: &Setting, test: &Value) -> Run {
    let plan = plan_in(setting, test).unwrap();
    let fake = Fake::new(setting.roster.clone());
    let (events, stop) = (Arc::new(Mutex::new(Vec::new())), CancellationToken::new());
    let sink = events.clone();
    let logs = tempfile::tempdir().unwrap();
    let record = move |event| sink.lock().unwrap().push(event);
    let saved = Arc::new(Mutex::new(plan.fault_steps()));
    let file = saved.clone();
    let environment = Environment {
        save_plan: Box::new(move |steps| {
            *file.lock().unwrap() = steps.into();
            Ok(())
        }),
        stop: stop.clone(),
        ..Environment::new(fake.clone(), fake.clone(), logs.path().into(), record)
    };
    let (observe, observed) = mpsc::unbounded();
    let task = tokio::spawn(async move {
        run_with(&plan, plan.scheduler(), observed.boxed(), environment).await
    });
    Run { fake, events, saved, _logs: logs, observe, stop, task }
}

impl Run {
    /// The events as lines such as `kill n1 start`.
    pub(crate) fn story(&self) -> Vec<String> {
        let tell = |e: &FaultEvent| format!("{} {} {}", e.kind, e.nodes.join(","), e.stage);
        self.events.lock().unwrap().iter().map(|e| tell(e).replace("  ", " ")).collect()
    }

    fn calls(&self) -> Vec<String> {
        self.fake.world().calls.clone()
    }

    /// Waits for an event or a call.
    pub(crate) async fn until(&self, line: &str) {
        let happened = async {
            while !self.story().iter().chain(&self.calls()).any(|seen| seen == line) {
                sleep(Duration::from_millis(5)).await;
            }
        };
        assert!(timeout(PATIENCE, happened).await.is_ok(), "no `{line}` in {:?}", self.story());
    }

    async fn not_back(&mut self) -> Vec<String> {
        self.end().await.unwrap().not_back.into_values().collect()
    }

    pub(crate) async fn end(&mut self) -> Result<Report> {
        timeout(PATIENCE, &mut self.task).await.unwrap().unwrap()
    }
}

#[tokio::test(start_paused = true)]
async fn crowded_faults_never_trip_over_each_other() {
    let test = json!({"schedule": {"overlap": 3, "interval": "0s"}, "faults": [
        "kill", "pause", "stop", "partition", "rolling-restart",
        {"kind": "kill", "target": "leader"}, {"kind": "pause", "target": "leader"},
        {"kind": "kill", "target": "majority"}, {"kind": "kill", "target": "client"},
    ]});
    let setting = |seed| Setting { duration: Duration::from_secs(3), ..brisk(seed) };
    for mut run in (0..20).map(|seed| start(&setting(seed), &test)).collect::<Vec<_>>() {
        run.end().await.unwrap();
        let (mut active, mut effective) = (BTreeSet::new(), BTreeSet::new());
        let events = run.events.lock().unwrap();
        for FaultEvent { stage, label, detail, .. } in events.iter() {
            match stage {
                FaultStage::Start => assert!(active.insert(label) && active.len() <= 3),
                FaultStage::Effect => drop(effective.insert(label)),
                FaultStage::Healed => assert!(active.remove(label)),
                _ => panic!("{label}: {stage}: {detail:?}"),
            }
        }
        assert_eq!((active.len(), effective.len()), (0, 9));
        assert!(run.fake.world().states.values().all(|&state| state == State::Running));
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_step_hits_the_same_node_though_the_role_has_moved() {
    let mut run = script(json!([
        {"kind": "partition", "name": "cut", "target": "leader", "key": 0, "from": "brokers"},
        {"wait": "new-leader", "key": 0},
        {"kind": "kill", "name": "dead", "target": "cut"},
        {"heal": "cut"},
        {"heal": "dead"},
    ]));
    run.until("partition n2 effect").await;
    run.fake.world().leader = Some("n3".into());
    run.end().await.unwrap();
    let story = [
        "partition n2 start",
        "partition n2 effect",
        "wait effect",
        "kill n2 start",
        "kill n2 effect",
        "partition n2 healed",
        "kill n2 healed",
    ];
    assert_eq!(run.story(), story);
}

#[tokio::test(start_paused = true)]
async fn a_pin_keeps_faults_on_one_node() {
    let mut run = script(json!([
        {"kind": "partition", "target": "leader", "pin": "p"},
        {"wait": "new-leader"},
        {"kind": "kill", "target": "leader", "pin": "p"},
    ]));
    run.until("partition n2 effect").await;
    run.fake.world().leader = Some("n3".into());
    run.end().await.unwrap();
    assert_eq!(run.calls(), ["kill n2", "start n2"]);
}

#[tokio::test(start_paused = true)]
async fn a_second_follower_is_not_the_first() {
    let cut = json!({"kind": "partition", "target": "follower", "from": "leader", "seed": 1});
    let mut run = script(json!([cut, cut]));
    run.end().await.unwrap();
    run.until("partition n1 effect").await;
    run.until("partition n3 effect").await;
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_runs_out_is_missed_and_tells_what_it_saw() {
    let mut run = script(json!([{"wait": "in-sync", "size": 1, "limit": "50ms"}]));
    run.end().await.unwrap();
    assert_eq!(run.story(), ["wait missed"]);
    let detail = run.events.lock().unwrap()[0].detail.clone().unwrap();
    assert_eq!(detail, "not within 50ms: key 0: leader n2, in sync [n1, n2, n3]");
}

#[tokio::test(start_paused = true)]
async fn a_role_is_waited_for_through_an_election() {
    let mut run = script(json!([{"kind": "kill", "target": "leader"}]));
    run.fake.world().leader = None;
    sleep(Duration::from_millis(300)).await;
    run.fake.world().leader = Some("n3".into());
    run.end().await.unwrap();
    assert_eq!(run.calls(), ["kill n3", "start n3"]);
}

#[tokio::test(start_paused = true)]
async fn a_fault_with_no_target_misses_and_so_do_those_that_name_it() {
    let mut setting = brisk(1);
    setting.timing.recovery = Duration::from_millis(100);
    let steps = json!([{"kind": "partition", "name": "cut", "target": "leader"}, {"kind": "kill", "target": "cut"}]);
    let mut run = start(&setting, &json!({"script": steps}));
    run.fake.world().leader = None;
    run.end().await.unwrap();
    assert_eq!(run.story(), ["partition missed", "kill missed"]);
}

fn pause_and_kill() -> Run {
    script(json!([
        {"kind": "pause", "target": "n1"},
        {"kind": "kill", "target": "n2"},
        {"wait": "1h"},
    ]))
}

#[tokio::test(start_paused = true)]
async fn a_failed_injection_is_returned_after_all_else_is_healed() {
    let mut run = pause_and_kill();
    run.fake.world().broken = Some("kill n2");
    let error = format!("{:#}", run.end().await.unwrap_err());
    assert_eq!(error, "fault `kill n2` on n2: could not inject: the engine is broken");
    assert_eq!(run.calls(), ["pause n1", "resume n1"]);
    run.until("kill n2 error").await;
    assert!(!run.stop.is_cancelled(), "the caller's token is the caller's");
}

#[tokio::test(start_paused = true)]
async fn a_failed_heal_is_never_recorded_as_healed() {
    let mut run = script(json!([{"kind": "pause", "target": "n1"}]));
    run.fake.world().broken = Some("resume n1");
    assert!(run.end().await.is_err());
    assert_eq!(run.story(), ["pause n1 start", "pause n1 effect", "pause n1 error"]);
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_undoes_everything_without_waiting_for_servers() {
    let mut run = pause_and_kill();
    run.fake.world().unready = true;
    run.until("kill n2 effect").await;
    run.stop.cancel();
    run.end().await.unwrap();
    assert_eq!(run.fake.world().states.values().collect::<Vec<_>>(), [&State::Running; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_gives_up_while_cut_off_is_excused_and_restarted() {
    let mut run = impatient(json!([
        {"kind": "partition", "target": "n1"},
        {"kind": "kill", "target": "n1", "duration": "10ms"},
        {"wait": "in-sync", "size": 2},
    ]));
    run.fake.world().unready = true;
    run.until("start n1").await;
    sleep(Duration::from_secs(1)).await;
    assert!(run.fake.exit("n1", "unable to register", 1));
    run.fake.world().unready = false;
    run.until("kill n1 healed").await;
    run.fake.world().in_sync.pop();
    let report = run.end().await.unwrap();
    assert_eq!((report.caveats.len(), report.not_back.len()), (1, 0));
    assert_eq!(run.calls(), ["kill n1", "start n1", "start n1"]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_exits_for_another_reason_while_cut_off_is_not_excused() {
    let kill = json!({"kind": "kill", "target": "n1", "duration": "10ms"});
    let mut run = impatient(json!([{"kind": "partition", "target": "n1"}, kill, {"wait": "1h"}]));
    run.fake.world().unready = true;
    sleep(Duration::from_secs(50)).await;
    assert!(!run.fake.exit("n1", "NullPointerException", 1));
    assert_eq!(run.not_back().await, ["n1 exited with code 1 after its restart"]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_crashes_on_restart_is_not_excused() {
    let mut run = impatient(json!([{"kind": "kill", "target": "n1"}]));
    run.fake.world().unready = true;
    run.until("start n1").await;
    sleep(Duration::from_millis(500)).await;
    assert!(!run.fake.exit("n1", "unable to register", 1), "no other fault was in its way");
    assert_eq!(run.not_back().await, ["n1 exited with code 1 after its restart"]);
    assert_eq!(run.calls(), ["kill n1", "start n1"]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_not_back_ends_the_faults_and_is_no_error() {
    let own = json!({"inject": "a", "verify": "b", "heal": "c", "exits": true});
    for kind in ["kill", "stop", "rolling-restart", "own"] {
        let mut step = json!({"kind": kind, "target": "n1", "duration": "300ms"});
        step.as_object_mut().unwrap().retain(|key, _| key != "duration" || !kind.contains('-'));
        let steps = json!([{"kind": "kill", "target": "c1"}, step, {"at": "1h", "kind": "pause"}]);
        let mut run = start(&brisk(1), &json!({"script": steps, "define": {"own": own}}));
        run.fake.world().dies_on_start = Some("n1");
        run.until(&format!("{kind} n1 start")).await;
        if kind == "own" {
            run.fake.world().states.insert("n1".into(), State::Exited { code: 1 });
        }
        assert_eq!(run.not_back().await, ["n1 exited with code 1 after its restart"]);
        let story = run.story().join(", ");
        assert!(story.contains("kill c1 healed") && story.contains(&format!("{kind} n1 healed")));
        assert!(!story.contains("error") && !story.contains("pause"), "{story}");
        assert_eq!(run.calls().iter().filter(|call| *call == "start n1").count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_hangs_after_its_restart_is_not_back() {
    for step in [json!({"kind": "kill", "duration": "1s"}), json!("rolling-restart")] {
        let mut run = script(json!([step, {"at": "1h", "kind": "pause"}]));
        run.fake.world().unready = true;
        let not_back = run.not_back().await;
        assert!(not_back[0].ends_with("was not ready 1m 20s after all was healed"), "{not_back:?}");
        assert_eq!((not_back.len(), run.calls().len()), (1, 2));
        assert!(run.story()[2].ends_with("healed") && run.story().len() == 3, "{:?}", run.story());
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_the_system_s_unless_another_fault_may_explain_it() {
    let refused = json!({"kind": "grab", "target": "c1", "refused": true});
    let mut run = script(json!([refused]));
    let refusal = "fault `grab c1` on c1: could not inject: no";
    assert_eq!(run.end().await.unwrap().refusals, [refusal]);
    assert_eq!(run.story(), ["grab c1 start", "grab c1 missed", "grab c1 healed"]);

    let mut run = script(json!(["kill", refused]));
    assert_eq!(run.end().await.unwrap(), Report::default());
    run.until("grab c1 missed").await;
}

#[tokio::test(start_paused = true)]
async fn a_rolling_restart_waits_until_each_node_is_in_sync() {
    let mut run = script(json!(["rolling-restart"]));
    let in_sync = std::mem::take(&mut run.fake.world().in_sync);
    sleep(Duration::from_millis(800)).await;
    assert!(run.calls().len() <= 2, "{:?}", run.calls());
    run.fake.world().in_sync = in_sync;
    run.end().await.unwrap();
    assert_eq!(run.calls().len(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_a_fault_seizes_is_named_and_is_nobody_else_s() {
    let grab = json!({"kind": "grab", "target": "c1", "duration": "300ms"});
    let mut run = script(json!([grab, {"kind": "pause", "target": "n1", "duration": "1ms"}]));
    run.end().await.unwrap();
    let story = ["grab c1 start", "grab c1,n1 effect", "grab c1,n1 healed", "pause n1 start"];
    assert_eq!(run.story()[..4], story);

    let mut run = script(json!([{"kind": "pause", "target": "n1"}, grab, {"heal": "all"}]));
    run.end().await.unwrap();
    assert!(run.story().contains(&"grab c1 missed".into()), "{:?}", run.story());
}
