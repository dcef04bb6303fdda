//! What a waiver lets through.

use super::*;
use crate::support::*;

fn waiver() -> Waiver {
    Waiver {
        test: "a".into(),
        anomaly: "lost-write".into(),
        reason: "fixed upstream".into(),
        expires: TODAY,
        max_cases: None,
        client: None,
        version: None,
        fault: None,
    }
}

fn waiving(dir: &Path, scenario: Scenario) -> Shard {
    Shard::new(dir.join("x"), 1).with(|it| it.record.waivers = vec![waiver()]).run("a", scenario)
}

#[test]
fn a_waiver_holds_through_its_last_day_and_is_shown() {
    let dir = scratch();
    waiving(dir.path(), LOSSY).end();
    assert_gate(
        judge(dir.path()),
        Status::Passed,
        "lost-write, waived until 2024-06-01: fixed upstream",
    );
    let tomorrow = gate(&[dir.path().into()], None, None, TODAY.tomorrow().unwrap()).unwrap();
    assert_gate(tomorrow, Status::Failed, "expired on 2024-06-01");
}

#[test]
fn a_waiver_covers_only_what_it_names() {
    let dir = scratch();
    Shard::new(dir.path().join("x"), 1).run("a@4.4.0", LOSSY).end();
    let passes = |change: fn(&mut Waiver)| {
        let mut waiver = waiver();
        change(&mut waiver);
        let suite = GateSuite { waivers: vec![waiver], ..suite(&["a@4.4.0"]) };
        judge_by(dir.path(), suite).status == Status::Passed
    };
    assert!(passes(|_| {}));
    assert!(passes(|it| it.test = "a@4.4.0".into()) && !passes(|it| it.test = "a@3.9.2".into()));
    assert!(!passes(|it| it.anomaly = "duplicate".into()));
    assert!(
        passes(|it| it.client = Some("librdkafka".into()))
            && !passes(|it| it.client = Some("java".into()))
    );
    assert!(
        passes(|it| it.version = Some("4.4.0".into()))
            && !passes(|it| it.version = Some("4.4".into()))
    );
    assert!(
        passes(|it| it.fault = Some("kill".into()))
            && passes(|it| it.fault = Some("kill leader".into()))
    );
    assert!(!passes(|it| it.fault = Some("pause".into())));
}

#[test]
fn a_waiver_for_one_fault_does_not_cover_a_case_outside_it() {
    let dir = scratch();
    let narrow = Waiver { fault: Some("kill".into()), ..waiver() };
    let shard = waiving(dir.path(), LOSSY).with(|it| it.record.waivers = vec![narrow]).end();
    let mut script = LOSSY.script();
    script.lose(5, (1000, 1010));
    finish(&shard.dir.join("a/1"), &script.finish(12_000), RunInfo { test: "a".into(), ..info() });
    assert_gate(judge(dir.path()), Status::Failed, "1 with no fault active");
}

#[test]
fn a_waiver_excuses_no_more_cases_than_its_cap() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("x"), 1).run("a", LOSSY).end();
    let found = RunResult::load(&shard.dir.join("a/1")).unwrap().analysis;
    let cases = found.forbidden().next().unwrap().1.count;
    let capped = |caps: &[u64]| {
        let waivers = caps.iter().map(|&it| Waiver { max_cases: it.try_into().ok(), ..waiver() });
        judge_by(dir.path(), GateSuite { waivers: waivers.collect(), ..suite(&["a"]) })
    };
    assert_gate(capped(&[cases]), Status::Passed, &format!("{cases} cases of lost-write, waived"));
    assert_gate(capped(&[cases - 1]), Status::Failed, &format!("max_cases of {}", cases - 1));
    assert_gate(capped(&[1, cases]), Status::Passed, "waived");
}

#[test]
fn every_unwaived_anomaly_of_every_run_is_named() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("x"), 1).run("a", LOSSY).run("a", LOSSY).end();
    let mut script = LOSSY.script();
    script.poll(7, (11_600, 11_610), vec![(5000, 1)]);
    finish(&shard.dir.join("a/2"), &script.finish(12_000), RunInfo { test: "a".into(), ..info() });
    let gate = judge(dir.path());
    for (run, anomaly) in [("#1", "lost-write"), ("#2", "lost-write"), ("#2", "duplicate")] {
        let names = |row: &Row| row.detail.starts_with(run) && row.detail.contains(anomaly);
        assert!(gate.rows.iter().any(|it| it.status == Status::Failed && names(it)), "{gate}");
    }
}

#[test]
fn a_waived_run_must_still_earn_its_pass() {
    let dir = scratch();
    waiving(dir.path(), Scenario { loses: true, ..DOUBTFUL }).end();
    assert_gate(judge(dir.path()), Status::Unknown, "out of memory");
}

#[test]
fn a_waiver_does_not_excuse_an_expected_anomaly_that_did_not_occur() {
    let dir = scratch();
    let shard = waiving(dir.path(), CLEAN).with(|it| it.info.expect = vec!["duplicate".into()]);
    shard.run("a", LOSSY).end();
    assert_gate(judge(dir.path()), Status::Failed, "duplicate was expected");
}

#[test]
fn the_suite_file_replaces_the_recorded_waivers() {
    let dir = scratch();
    waiving(dir.path(), LOSSY).end();
    assert_gate(judge_by(dir.path(), suite(&["a"])), Status::Failed, "lost-write");
}

#[test]
fn a_waiver_that_fits_no_failure_is_listed() {
    let dir = scratch();
    waiving(dir.path(), CLEAN).end();
    assert_gate(judge(dir.path()), Status::Passed, "lost-write, unused: fixed upstream");
}

#[test]
fn a_waiver_and_an_expected_anomaly_do_not_pass_a_run_that_was_cut_short() {
    let dir = scratch();
    let shard = waiving(dir.path(), LOSSY).end();
    let mut script = LOSSY.script();
    script.poll(7, (11_600, 11_610), vec![(5000, 1)]);
    let history = script.finish(12_000);
    let found = finish(scratch().path(), &history, info()).analysis;
    let others = found.forbidden().map(|(it, _)| it.to_string()).filter(|it| it != "lost-write");
    let info = RunInfo { test: "a".into(), expect: others.collect(), ..info() };
    assert!(!info.expect.is_empty());
    finish(&shard.dir.join("a/1"), &history, info.clone());
    assert_gate(judge(dir.path()), Status::Passed, "waived");
    finish(&shard.dir.join("a/1"), without_end(&history), info);
    assert_gate(judge(dir.path()), Status::Unknown, "cut short");
}
