//! Hunts in the fake broker.

use std::path::Path;
use std::time::Duration;

use shakedown_nemesis::Registry;
use shakedown_reports::hunt::{Entry, Hunt, HuntEvent};

use super::*;
use crate::hunt::{Ground, Options, hunt};
use crate::run::{Ended, Episodes};
use crate::series::Shard;
use crate::suite::READERS;

/// The engine in memory has only the faults of processes.
const ACTIONS: &str = "actions:
  kill: { step: { kind: kill, target: here } }
  kill another: { step: { kind: kill, target: another } }
  pause: { step: { kind: pause, target: here } }
  pause another: { step: { kind: pause, target: another } }
  stop: { step: { kind: stop, target: here } }
  stop another: { step: { kind: stop, target: another } }";
const SUITE: &str = "tests: [{ name: t, system: { kind: nats, nodes: 7 }, workload: { kind: log, clients: 1, partitions: 1, rate: 1 } }]";

async fn hunt_in(dir: &Path, flaws: Flaws, minutes: u64, shard: Shard, is_guided: bool) -> Hunt {
    let (test, faults) = (&Suite::from_text(SUITE).tests[0], &Registry::builtin());
    let ground = Ground::with(test, faults, [ACTIONS, "{}"]).unwrap();
    let mut kept = Hunt::open(dir, ground.quarry(test)).unwrap();
    let options = Options {
        length: Duration::from_mins(minutes),
        seed: 1,
        shard,
        jobs: 1,
        is_guided,
        command: String::new(),
    };
    hunt(&mut kept, &ground, &runner(vec![flaws]), faults, &options).await.unwrap();
    Hunt::load(dir).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_bug_that_needs_three_steps_is_found_once_and_saved_as_a_suite_that_bites() {
    let (dir, flaws) = (tempfile::tempdir().unwrap(), with(Bug::NeedsThreeSteps));
    let found = hunt_in(dir.path(), flaws.clone(), 30, Shard::WHOLE, true).await;
    let [finding] = &found.findings[..] else { panic!("{:?}", found.findings) };
    assert!(!finding.is_known && finding.bites.is_some_and(|(hits, runs)| hits == runs));
    assert_eq!(found.tally(0).status(|_| true), Status::Failed);

    let folder = found.folder_of(&finding.name);
    let suite =
        Suite::load(&folder.with_added_extension("yaml"), &[], &Registry::builtin()).unwrap();
    let steps = suite.tests[0].plan(0).unwrap().fault_steps();
    assert_eq!(Vec::from_iter(steps.iter().map(|it| &it.kind)), ["pause", "kill", "stop"]);
    assert_says(&run_loaded(&suite, vec![flaws], 0).await.results[0], Status::Failed, "lost-write");
    let draft = std::fs::read_to_string(folder.with_added_extension("md")).unwrap();
    assert!(draft.contains("nats 2.") && draft.contains(".replayed/logs"), "{draft}");
    let shrunk = RunResult::load(&folder.with_added_extension("replayed")).unwrap();
    assert_eq!(shrunk.faults.unwrap().windows.len(), 3);
    let story = &shrunk.causes[0].story;
    assert!(!story.is_empty() && story.iter().all(|it| draft.contains(&it.text)), "{draft}");
    let waits = draft.lines().map(|it| it.contains("then  wait"));
    assert!(waits.clone().zip(waits.skip(1)).all(|it| it != (true, true)), "{draft}");
    assert_eq!(RunResult::load(&folder).unwrap().status, Status::Failed);
}

#[tokio::test(start_paused = true)]
async fn a_correct_broker_passes_and_a_later_hunt_goes_on_from_a_journal_that_was_cut_short() {
    let dir = tempfile::tempdir().unwrap();
    let first = hunt_in(dir.path(), Flaws::default(), 3, Shard::WHOLE, true).await;
    assert_eq!(first.tally(0).status(|_| true), Status::Passed, "{}", first.tally(0));
    assert!(first.tally(0).state_count() > 0);
    let journal =
        std::fs::read_dir(dir.path().join("journals")).unwrap().next().unwrap().unwrap().path();
    let text = std::fs::read_to_string(&journal).unwrap();
    std::fs::write(&journal, &text[..text.len() - 9]).unwrap();

    let second = hunt_in(dir.path(), Flaws::default(), 1, Shard::WHOLE, true).await;
    let states = second.entries.iter().flat_map(|it| match &it.event {
        HuntEvent::Episode(episode) => &episode.states[..],
        _ => &[],
    });
    assert_eq!(states.count() as u64, second.tally(0).state_count(), "no state is new twice");
    assert!(second.tally(0).episodes > first.tally(0).episodes);
}

#[tokio::test(start_paused = true)]
async fn shards_are_merged_by_copying_and_their_findings_reach_the_site() {
    let (site, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let dir = site.path().join("hunt");
    let one = hunt_in(&dir, Flaws::default(), 1, Shard { number: 1, of: 2 }, true).await;
    let two =
        hunt_in(other.path(), with(Bug::LosesWrite), 2, Shard { number: 2, of: 2 }, false).await;
    let copy =
        std::process::Command::new("cp").arg("-r").arg(other.path().join(".")).arg(&dir).status();
    assert!(copy.unwrap().success());
    let page = shakedown_reports::rebuild(&[site.path().into()], READERS).unwrap().remove(0);
    let faults = |it: &Hunt| it.tally(0).faults;
    assert_eq!(faults(&Hunt::load(&dir).unwrap()), faults(&one) + faults(&two));
    let link = format!("hunt&#x2f;findings&#x2f;{}&#x2f;report.html", two.findings[0].name);
    assert!(std::fs::read_to_string(page).unwrap().contains(&link));
}

#[tokio::test(start_paused = true)]
async fn a_hunt_whose_clusters_never_start_ends_early_and_earns_no_pass() {
    let dir = tempfile::tempdir().unwrap();
    let tally = hunt_in(dir.path(), with(Bug::NeverStarts), 600, Shard::WHOLE, true).await.tally(0);
    assert_eq!((tally.clusters, tally.status(|_| true)), (3, Status::Error));
}

#[tokio::test(start_paused = true)]
async fn what_a_killed_hunt_s_last_cluster_showed_is_found_at_the_next_start() {
    let dir = tempfile::tempdir().unwrap();
    let found = hunt_in(dir.path(), with(Bug::LosesWrite), 0, Shard::WHOLE, true).await;
    assert!(found.entries.is_empty());
    let ran = run_with_retries(KILL_LEADER, vec![with(Bug::LosesWrite)], 0).await;
    let (run, mut killed) = (dir.path().join("runs/cut"), found);
    std::fs::create_dir(dir.path().join("runs")).unwrap();
    std::fs::rename(ran.folder.join("t/1"), &run).unwrap();
    std::fs::remove_file(run.join("result.json")).unwrap();
    let event = HuntEvent::Start { settings: Default::default() };
    killed
        .append("j", Entry { time: Default::default(), seconds: 1.0, run: "cut".into(), event })
        .unwrap();

    let next = hunt_in(dir.path(), Flaws::default(), 0, Shard::WHOLE, true).await;
    assert_eq!((next.findings.len(), next.tally(1).status(|_| true)), (1, Status::Failed));
}

#[tokio::test(start_paused = true)]
async fn each_known_bug_that_a_killed_hunt_had_set_off_keeps_its_name() {
    let dir = tempfile::tempdir().unwrap();
    let mut killed = hunt_in(dir.path(), Flaws::default(), 0, Shard::WHOLE, true).await;
    let runs = zstd::Decoder::new(&include_bytes!("../../tests/causes/hunted.tar.zst")[..]);
    tar::Archive::new(runs.unwrap()).unpack(dir.path().join("runs")).unwrap();
    for run in [
        "aborted-output",
        "forced-stop",
        "missed-tombstone",
        "skipped-abort",
        "torn-copy",
        "two-bugs",
    ] {
        let event = HuntEvent::Start { settings: Default::default() };
        let entry = Entry { time: Default::default(), seconds: 1.0, run: run.into(), event };
        killed.append("j", entry).unwrap();
    }
    let next = hunt_in(dir.path(), Flaws::default(), 0, Shard::WHOLE, true).await;
    assert_eq!(
        Vec::from_iter(next.findings.iter().map(|it| &it.name)),
        ["kafka-17754", "kafka-20734", "kafka-21349", "kafka-compacted-marker"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_run_s_saved_test_lacks_the_faults_that_an_episode_never_came_to() {
    struct Scripts(Vec<&'static str>);
    impl Episodes for Scripts {
        fn next(&mut self) -> Option<Vec<serde_json::Value>> {
            self.0.pop().map(|it| serde_yaml::from_str(it).unwrap())
        }
        fn ended(&mut self, _: &Ended) -> anyhow::Result<()> {
            Ok(())
        }
    }
    let mut scripts = Scripts(vec![
        "[{ kind: kill, name: c, target: n1 }, { heal: all, after: 1s }]",
        "[{ kind: pause, name: a, target: n1 }, { wait: log, pattern: never logged, limit: 1s },
          { kind: stop, name: b, target: n2 }, { heal: all }]",
    ]);
    let (dir, test) = (tempfile::tempdir().unwrap(), &Suite::from_text(SUITE).tests[0]);
    let (runner, run) = (runner(vec![Flaws::default()]), dir.path().join("run"));
    let result = runner.run_with(test, &run, Default::default(), Some(&mut scripts)).await.unwrap();
    let windows = result.faults.iter().flat_map(|it| &it.windows).filter(|it| it.took_effect);
    assert_eq!(
        Vec::from_iter(windows.map(|it| &it.kind)),
        ["pause", "kill"],
        "{}",
        result.summary()
    );

    let saved = Suite::load(&run.join("test.yaml"), &[], &Registry::builtin()).unwrap();
    let steps = saved.tests[0].plan(0).unwrap().fault_steps();
    assert_eq!(Vec::from_iter(steps.iter().map(|it| &it.kind)), ["pause", "kill"]);
    assert!(steps[0].at + steps[0].duration.unwrap() <= steps[1].at, "{steps:?}");
}
