//! Budgets and baselines.

use serde_json::{from_value, json};
use shakedown_checker::event::Outcome;

use super::*;
use crate::support::*;

fn within(dir: &Path, budgets: serde_json::Value) -> Gate {
    let tests = [("a".into(), from_value(budgets).unwrap())].into();
    judge_by(dir, GateSuite { tests, ..suite(&[]) })
}

#[test]
fn the_worst_run_must_keep_each_budget() {
    let dir = scratch();
    let slow = Scenario { latency_ms: 50, recovery_ms: 2000, ..CLEAN };
    Shard::new(dir.path().join("x"), 1).run("a", CLEAN).run("a", slow).run("a", CLEAN).end();
    let loose = json!({ "p99": "60ms", "availability": "60%", "recovery": "3s" });
    assert_gate(
        within(dir.path(), loose),
        Status::Passed,
        "recovery 2.05 s for writing; the budget is 3 s",
    );
    assert_gate(within(dir.path(), json!({ "p99": "40ms" })), Status::Failed, "p99 5");
    assert_gate(
        within(dir.path(), json!({ "availability": "70%" })),
        Status::Failed,
        "availability",
    );
    assert_gate(within(dir.path(), json!({ "recovery": "1s" })), Status::Failed, "recovery 2.05 s");
}

#[test]
fn recorded_budgets_hold_without_the_suite_file() {
    let dir = scratch();
    let budgets = from_value(json!({ "p99": "5ms" })).unwrap();
    Shard::new(dir.path().join("x"), 1).with(|it| it.info.budgets = budgets).run("a", CLEAN).end();
    assert_gate(judge(dir.path()), Status::Failed, "the budget is 5 ms");
}

#[test]
fn a_recovery_that_was_never_seen_keeps_no_budget() {
    let dir = scratch();
    Shard::new(dir.path().join("x"), 1).run("a", Scenario { recovery_ms: 5900, ..CLEAN }).end();
    assert_gate(within(dir.path(), json!({ "recovery": "1m" })), Status::Unknown, "was not seen");
    assert_gate(
        within(dir.path(), json!({ "recovery": "5s" })),
        Status::Failed,
        "recovery at least 6 s",
    );
}

fn against(earlier: &[Scenario], now: Scenario) -> Gate {
    all_against(earlier, &[now])
}

/// Gates some runs against earlier ones that lie in the same results folder.
fn all_against(earlier: &[Scenario], now: &[Scenario]) -> Gate {
    let dir = scratch();
    for (day, &scenario) in (1..).zip(earlier) {
        Shard::new(dir.path().join(day.to_string()), day).run("a", scenario).end();
    }
    let shard = Shard::new(dir.path().join("now"), 30).with(|it| {
        (it.record.suite_hash, it.info.suite_hash) = ("bbbb".into(), "bbbb".into());
    });
    let shard = now.iter().fold(shard, |shard, &scenario| shard.run("a", scenario));
    gate(&[shard.end().dir], None, Some(dir.path()), TODAY).unwrap()
}

fn taking(latency_ms: u64) -> Scenario {
    Scenario { latency_ms, ..CLEAN }
}

fn calm(latency_ms: u64) -> Scenario {
    Scenario { latency_ms, fault: None, ..CLEAN }
}

#[test]
fn against_one_earlier_run_nothing_is_in_line_and_only_a_gross_change_fails() {
    let gate = against(&[taking(10)], taking(25));
    assert!(!gate.to_string().contains("in line"));
    assert_gate(gate, Status::Passed, "not compared closely, as that takes more than 1");
    assert_gate(against(&[taking(10)], taking(110)), Status::Failed, "than 1 earlier run: p50");
}

#[test]
fn against_five_steady_runs_a_slower_build_fails() {
    let steady = [38, 39, 40, 41, 42].map(calm);
    assert_gate(against(&steady, calm(42)), Status::Passed, "in line with 5 earlier runs: p50");
    assert_gate(against(&steady, calm(20)), Status::Passed, "in line");
    assert_gate(against(&steady, calm(80)), Status::Failed, "worse than 5 earlier runs: p50");
    assert_gate(all_against(&steady, &[50, 52, 53, 54, 56].map(calm)), Status::Failed, "p50");
}

#[test]
fn a_delay_over_part_of_a_run_fails_too() {
    let dir = scratch();
    Shard::new(dir.path().join("before"), 1).run("a", calm(10)).end();
    let now = Shard::new(dir.path().join("now"), 2).run("a", calm(10)).end().dir;
    let mut script = Script::default();
    script.fault("delay", "n1", (9000, 10_000));
    for time in (0..11_000).step_by(120) {
        let took = if (9000..10_000).contains(&time) { 110 } else { 10 };
        script.write(1, (time, time + took), Outcome::Ok);
    }
    finish(&now.join("a/1"), &script.finish(12_000), RunInfo { test: "a".into(), ..info() });
    let gate = gate(&[now], None, Some(dir.path()), TODAY).unwrap();
    assert_gate(gate, Status::Failed, "earlier run: p50 110 ms during delay");
}

#[test]
fn runs_that_differ_widely_are_said_to_show_little() {
    let noisy = [10, 40, 70].map(taking);
    assert_gate(against(&noisy, taking(60)), Status::Passed, "too noisy, with 3 earlier runs: p50");
    assert_gate(
        against(&noisy, taking(110)),
        Status::Unknown,
        "far worse than 3 earlier runs: p50",
    );
}

#[test]
fn under_faults_a_gross_change_withholds_the_pass_and_fails_once_it_repeats() {
    let slow = Scenario { recovery_ms: 5400, ..CLEAN };
    let quick = Scenario { recovery_ms: 100, ..CLEAN };
    assert_gate(against(&[quick], slow), Status::Unknown, "recovery 5.4");
    assert_gate(all_against(&[quick; 3], &[slow; 3]), Status::Failed, "recovery 5.4");
    assert_gate(all_against(&[quick, quick, slow], &[slow; 3]), Status::Passed, "recovery 5.4");
}

#[test]
fn a_figure_or_an_earlier_run_that_was_not_compared_is_named() {
    assert_gate(
        against(&[CLEAN], calm(10)),
        Status::Passed,
        "one side lacks it, with 1 earlier run: recovery",
    );
    let dir = scratch();
    let before = Shard::new(dir.path().join("before"), 1).run("a", CLEAN).run("a", CLEAN).end();
    put(before.dir.join("a/2/result.json"), "{");
    let now = Shard::new(dir.path().join("now"), 2).run("a", CLEAN).end().dir;
    let gate = gate(&[now], None, Some(dir.path()), TODAY).unwrap();
    assert_gate(gate, Status::Passed, "left out of the baseline: cannot read");
}

#[test]
fn each_kind_of_work_is_compared_unless_the_earlier_results_have_only_whole_runs() {
    let dir = scratch();
    let before = Shard::new(dir.path().join("before"), 1).run("a", calm(10)).end().dir;
    let now = [Shard::new(dir.path().join("now"), 2).run("a", calm(110)).end().dir];
    let judge = || gate(&now, None, Some(&before), TODAY).unwrap();
    assert_gate(judge(), Status::Failed, "writing: worse than");
    assert_has(&judge().to_string(), "reading: ");
    let file = before.join("a/1/result.json");
    let mut result: serde_json::Value = serde_json::from_str(&read(&file)).unwrap();
    result["measures"].as_object_mut().unwrap().remove("work").unwrap();
    put(file, &result.to_string());
    assert_gate(judge(), Status::Failed, "baseline  worse than 1 earlier run: p50");
}

#[test]
fn a_run_is_not_its_own_baseline_nor_is_a_failed_one() {
    assert_gate(against(&[], CLEAN), Status::Unknown, "no earlier passing run of any");
    assert_gate(against(&[LOSSY], CLEAN), Status::Unknown, "no earlier passing run of any");
}

#[test]
fn a_regression_does_not_pass_on_its_second_night() {
    assert_gate(against(&[10, 10, 10, 110].map(taking), taking(110)), Status::Failed, "p50");
    assert_gate(against(&[10, 110].map(taking), taking(110)), Status::Failed, "p50");
}

#[test]
fn a_test_of_the_same_name_in_another_suite_is_no_baseline() {
    let dir = scratch();
    let other = Shard::new(dir.path().join("other"), 1).with(|it| it.info.suite = "quick".into());
    other.run("a", CLEAN).end();
    let now = Shard::new(dir.path().join("now"), 2).run("a", CLEAN).end().dir;
    assert_gate(
        gate(&[now], None, Some(dir.path()), TODAY).unwrap(),
        Status::Unknown,
        "not compared",
    );
}

#[test]
fn runs_are_compared_only_with_those_that_shared_their_engine_alike() {
    let dir = scratch();
    let ran = |name: &str, day, jobs, latency| {
        let shard = Shard::new(dir.path().join(name), day)
            .with(|it| it.info.sharing.get_or_insert_default().jobs = jobs);
        shard.run("a", taking(latency)).end().dir
    };
    let judge = |now| gate(&[now], None, Some(&dir.path().join("earlier")), TODAY).unwrap();
    ran("earlier/alone", 1, 1, 10);
    let shared = ran("shared", 3, 2, 110);
    assert_gate(
        judge(shared.clone()),
        Status::Unknown,
        "--jobs 2, and earlier with --engine docker --jobs 1",
    );
    ran("earlier/shared", 2, 2, 110);
    assert_gate(judge(shared), Status::Passed, "1 earlier run");
    assert_gate(judge(ran("alone", 3, 1, 110)), Status::Failed, "p50");
}
