//! What `prune` removes, and what it never does.

use std::time::Duration;

use jiff::Timestamp;
use shakedown_reports::*;

use crate::support::*;

const FORTNIGHT: Duration = Duration::from_secs(14 * 24 * 3600);

#[test]
fn only_old_clean_passes_are_thinned_and_they_keep_their_figures() {
    let dir = scratch();
    let old = Shard::new(dir.path().join("old"), 1)
        .run("passed", CLEAN)
        .run("failed", LOSSY)
        .run("unknown", DOUBTFUL)
        .with(|it| it.info.expect = vec!["lost-write".into()])
        .run("expected", LOSSY)
        .end();
    let young =
        Shard::new(dir.path().join("young"), 2).with(|it| it.info.started = Timestamp::now());
    young.run("passed", CLEAN).end();
    let thinned = old.dir.join("passed/1");
    put(thinned.join("logs/n1.log"), "a line\n");
    let result = read(thinned.join("result.json"));

    assert_eq!(prune(dir.path(), FORTNIGHT).unwrap().runs, 1);
    for gone in ["history.jsonl", "logs", "plots"] {
        assert!(!thinned.join(gone).exists(), "{gone}");
    }
    assert_eq!(read(thinned.join("result.json")), result);
    assert!(!read(thinned.join("report.html")).contains("plots/"));
    for kept in ["old/failed", "old/unknown", "old/expected", "young/passed"] {
        assert!(dir.path().join(kept).join("1/history.jsonl").exists(), "{kept}");
    }
    assert_eq!(prune(dir.path(), FORTNIGHT).unwrap(), Pruned::default());
    rebuild(&[dir.path().into()], NO_SYSTEM).unwrap();
    assert_has(&read(dir.path().join("index.html")), "2024-01-01\n</text>");
}

fn has_history(shard: &Shard, run: &str) -> bool {
    shard.dir.join(run).join("history.jsonl").exists()
}

#[test]
fn a_run_over_its_budget_or_slower_than_earlier_ones_is_not_thinned() {
    let dir = scratch();
    let slow = Scenario { latency_ms: 110, ..CLEAN };
    let first = Shard::new(dir.path().join("first"), 1).run("a", CLEAN);
    let first = first.with(|it| it.info.budgets.p99 = Some(Duration::from_millis(50)));
    let first = first.run("b", CLEAN).run("b", slow).end();
    let second = Shard::new(dir.path().join("second"), 2).run("a", slow).end();
    assert_eq!(prune(dir.path(), FORTNIGHT).unwrap().runs, 2);
    assert!(has_history(&first, "b/2") && has_history(&second, "a/1"));
}

#[test]
fn a_run_that_failed_a_gate_by_another_baseline_or_budget_is_not_thinned() {
    let (dir, release) = (scratch(), scratch());
    let slow = Scenario { latency_ms: 110, ..CLEAN };
    Shard::new(release.path().join("x"), 1).run("a", CLEAN).end();
    let shard = Shard::new(dir.path().join("x"), 2).run("a", slow).run("b", slow).run("c", slow);
    let shard = shard.end();
    let budgets = Budgets { p99: Some(Duration::from_millis(50)), ..Budgets::default() };
    let tests = [("b".into(), budgets)].into();
    let suite = GateSuite { name: "nightly".into(), tests, ..GateSuite::default() };
    let today = jiff::civil::date(2024, 6, 1);
    gate(&[dir.path().into()], Some(suite), Some(release.path()), today).unwrap();
    prune(dir.path(), FORTNIGHT).unwrap();
    assert_eq!(["a/1", "b/1", "c/1"].map(|it| has_history(&shard, it)), [true, true, false]);
}

#[test]
fn a_user_s_own_files_stay() {
    let dir = scratch();
    let run = Shard::new(dir.path().join("old"), 1).run("a", CLEAN).end().dir.join("a/1");
    let ours =
        ["logs/n1.log", "logs/c1.log", "logs/c1.tap.jsonl", "logs/probe.log", "plots/latency.svg"];
    let theirs = ["logs/notes.log", "logs/n1.log.bak", "logs/mine/n1.log", "plots/mine.svg"];
    ours.iter().chain(&theirs).for_each(|name| put(run.join(name), "a line\n"));
    assert_eq!(prune(dir.path(), FORTNIGHT).unwrap().runs, 1);
    assert_eq!(ours.map(|name| run.join(name).exists()), [false; 5]);
    assert_eq!(theirs.map(|name| run.join(name).exists()), [true; 4]);
}

#[test]
fn a_folder_that_cannot_be_read_is_named() {
    let dir = scratch();
    put(dir.path().join("torn/suite.json"), "{");
    assert_has(&prune(dir.path(), FORTNIGHT).unwrap().to_string(), "Not thinned: cannot read");
}

#[test]
fn a_link_is_not_followed() {
    let (dir, elsewhere) = (scratch(), scratch());
    let shard = Shard::new(dir.path().join("old"), 1).run("a", CLEAN).end();
    put(elsewhere.path().join("n1.log"), "a line\n");
    std::os::unix::fs::symlink(elsewhere.path(), shard.dir.join("a/1/logs")).unwrap();
    let other = Shard::new(elsewhere.path().join("other"), 1).run("a", CLEAN).end();
    std::os::unix::fs::symlink(&other.dir, dir.path().join("other")).unwrap();
    assert_eq!(prune(dir.path(), FORTNIGHT).unwrap().runs, 1);
    assert!(has_history(&other, "a/1") && elsewhere.path().join("n1.log").exists());
}

#[test]
fn a_pass_that_its_history_no_longer_bears_out_is_not_thinned() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("old"), 1).run("a", CLEAN).end();
    put(shard.dir.join("a/1/history.jsonl"), &LOSSY.history());
    assert_eq!(prune(dir.path(), FORTNIGHT).unwrap().runs, 0);
}
