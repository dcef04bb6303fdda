//! Several clusters at once, and what an engine cannot do.

use std::time::Duration;

use shakedown_nemesis::Registry;
use shakedown_reports::hunt::{Hunt, HuntEvent};

use super::*;
use crate::hunt::{Ground, Options, hunt};
use crate::series::Shard;

#[tokio::test(flavor = "multi_thread")]
async fn jobs_share_the_runs_of_a_series_and_each_result_says_so() {
    let suite = Suite::from_text(
        "defaults: { duration: 1s, faults: [] }\ntests: [{ name: a }, { name: b }, { name: c }]",
    );
    let (out, series) = (tempfile::tempdir().unwrap(), Series { jobs: 3, ..Series::once(&suite) });
    let (mut runs, runner) = (Vec::new(), runner(Vec::new()));
    let show = |result: &RunResult, _: &_| runs.push(result.run.clone().unwrap());
    let (folder, record) = series.run(&runner, out.path(), show).await.unwrap();
    assert_eq!(SuiteRecord::load(&folder).unwrap(), record);
    assert_eq!(Vec::from_iter(record.runs.iter().map(|it| it.status)), [Some(Status::Passed); 3]);
    assert_eq!(Vec::from_iter(runs.iter().map(|it| it.sharing.as_ref().unwrap().jobs)), [3; 3]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_jobs_of_a_hunt_share_one_memory_and_leave_out_what_the_engine_lacks() {
    let actions = "actions: { kill: { step: { kind: kill, target: here } }, limit: { step: { kind: cpu-limit, target: here } } }";
    let suite =
        Suite::from_text("tests: [{ name: t, system: { kind: nats }, workload: { kind: log } }]");
    let (test, faults, dir) = (&suite.tests[0], &Registry::builtin(), tempfile::tempdir().unwrap());
    let settings = "settings: { clients: { options: { one: { workload: { clients: 1 } }, two: { workload: { clients: 2 } } } } }";
    let ground = Ground::with(test, faults, [actions, settings]).unwrap();
    let mut kept = Hunt::open(dir.path(), ground.quarry(test)).unwrap();
    let (length, shard, command) = (Duration::from_secs(3), Shard::WHOLE, String::new());
    let options = Options { length, seed: 1, shard, jobs: 2, is_guided: true, command };
    hunt(&mut kept, &ground, &runner(Vec::new()), faults, &options).await.unwrap();

    let (mut chosen, mut made) = (Vec::new(), Vec::new());
    for entry in Hunt::load(dir.path()).unwrap().entries {
        match entry.event {
            HuntEvent::Start { mut settings } => chosen.extend(settings.remove("clients")),
            HuntEvent::Episode(episode) => {
                made.extend(episode.attempts.into_iter().map(|it| it.planned.action))
            }
            _ => {}
        }
    }
    assert_ne!(chosen[0], chosen[1], "the second job knows what the first has taken");
    made.dedup();
    assert_eq!(made, ["kill"]);
}

#[tokio::test(start_paused = true)]
async fn a_fault_that_the_engine_lacks_is_refused_with_the_reason_and_other_tests_run() {
    let tests = "tests: [{ name: a, script: [cpu-limit] }, { name: b, duration: 1s, faults: [] }]";
    let Ran { results, folder, _out, .. } = run_suite(tests, Vec::new(), 0).await;
    assert_says(
        &results[0],
        Status::Error,
        "cannot do the fault `cpu-limit`: its nodes are in memory",
    );
    assert!(!folder.join("a/1/history.jsonl").exists());
    assert_eq!(results[1].status, Status::Passed);
}

#[tokio::test(start_paused = true)]
async fn a_killed_client_whose_last_words_may_be_lost_has_not_failed() {
    let keys =
        "workload: { clients: 1, rate: 1 }, script: [{ at: 500ms, kind: pause, target: c1, duration: 3s },
                { at: 1s, kind: kill, target: c1, duration: 1s }]";
    for (cuts_output, words) in
        [(false, "the client died before"), (true, "last words may be lost")]
    {
        let ran = run_with_retries(keys, vec![Flaws { cuts_output, ..Flaws::default() }], 0).await;
        let history = std::fs::read_to_string(ran.folder.join("t/1/history.jsonl")).unwrap();
        let death = history.lines().find(|it| it.contains("the client died")).expect(&history);
        assert!(death.contains(words), "{death}");
        assert_eq!(death.contains(r#""type":"info""#), cuts_output, "{death}");
    }
}
