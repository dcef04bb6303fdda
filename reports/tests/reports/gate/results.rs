//! Statuses, completeness and builds.

use std::fs;

use super::*;
use crate::support::*;

fn half(dir: &Path, number: u32) -> Shard {
    Shard::new(dir.join(format!("machine-{number}/results/x")), 1).with(|it| {
        (it.record.shard, it.record.shards) = (number, 2);
        it.record.tests = vec!["a".into(), "b".into()];
    })
}

#[test]
fn two_shards_gate_as_the_whole_suite_does_and_one_alone_does_not_pass() {
    for (scenario, status) in [(CLEAN, Status::Passed), (LOSSY, Status::Failed)] {
        let (whole, halves) = (scratch(), scratch());
        Shard::new(whole.path().join("x"), 1).run("a", CLEAN).run("b", scenario).end();
        half(halves.path(), 1).run("a", CLEAN).end();
        assert_gate(judge(halves.path()), Status::Unknown, "no results from shard 2 of 2");
        half(halves.path(), 2).run("b", scenario).end();
        assert_eq!([judge(whole.path()).status, judge(halves.path()).status], [status; 2]);
    }
}

#[test]
fn a_run_that_one_shard_left_to_another_must_have_been_run() {
    let dir = scratch();
    let first = half(dir.path(), 1).run("a", CLEAN).plan("b").plan("b");
    first.with(|it| it.record.runs[1..].iter_mut().for_each(|run| run.shard = 2)).end();
    half(dir.path(), 2).run("b", CLEAN).end();
    assert_gate(judge(dir.path()), Status::Unknown, "no shard took on b/2");
}

#[test]
fn one_shard_given_twice_is_still_one() {
    let dir = scratch();
    let shard = half(dir.path(), 1).run("a", CLEAN).run("b", CLEAN).end();
    let twice = gate(&[dir.path().into(), shard.dir], None, None, TODAY).unwrap();
    assert_gate(twice, Status::Unknown, "shard 2 of 2");
}

#[test]
fn a_failure_stands_though_a_rerun_passed() {
    let dir = scratch();
    Shard::new(dir.path().join("first"), 1).run("a", LOSSY).retry("a", CLEAN).end();
    Shard::new(dir.path().join("second"), 2).run("a", CLEAN).end();
    assert_gate(judge(dir.path()), Status::Failed, "lost-write from kill leader");
}

#[test]
fn an_unknown_run_withholds_the_pass_until_a_retry_earns_it() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("x"), 1).run("a", DOUBTFUL).end();
    assert_gate(judge(dir.path()), Status::Unknown, "out of memory");
    shard.retry("a", CLEAN).end();
    assert_gate(judge(dir.path()), Status::Passed, "1 passed, 1 retried");
}

#[test]
fn an_error_does_not_pass() {
    let dir = scratch();
    let shard =
        Shard::new(dir.path().join("x"), 1).with(|it| it.info.error = Some("no engine".into()));
    shard.run("a", CLEAN).end();
    assert_gate(judge(dir.path()), Status::Error, "no engine");
}

#[test]
fn an_interrupted_run_does_not_pass_and_fails_on_what_it_found() {
    for (scenario, status) in [(CLEAN, Status::Unknown), (LOSSY, Status::Failed)] {
        let dir = scratch();
        Shard::new(dir.path().join("x"), 1)
            .with(|it| it.info.interrupted = true)
            .run("a", scenario)
            .end();
        assert_gate(judge(dir.path()), status, "did not finish");
    }
}

#[test]
fn an_empty_folder_does_not_pass_and_a_missing_one_is_an_error() {
    let (empty, full) = (scratch(), scratch());
    Shard::new(full.path().join("x"), 1).run("a", CLEAN).end();
    let both = gate(&[full.path().into(), empty.path().into()], None, None, TODAY).unwrap();
    assert_gate(both, Status::Unknown, "no suite.json");
    assert_eq!(gate(&[], None, None, TODAY).unwrap().status, Status::Unknown);
    assert!(gate(&[empty.path().join("absent")], None, None, TODAY).is_err());
}

#[test]
fn a_test_that_did_not_run_withholds_the_pass() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("x"), 1).run("a", CLEAN).end();
    assert_gate(judge_by(dir.path(), suite(&["a"])), Status::Passed, "every test ran");
    assert_gate(judge_by(dir.path(), suite(&["a", "b"])), Status::Unknown, "no run of b");
    let other = GateSuite { name: "release".into(), ..suite(&["a"]) };
    assert_gate(judge_by(dir.path(), other), Status::Unknown, "no results of this suite");

    let shard = shard.with(|it| it.record.tests.push("c".into())).end();
    assert_gate(judge(dir.path()), Status::Unknown, "no run of c");
    shard.plan("c").end();
    assert_gate(judge(dir.path()), Status::Unknown, "1 not run");
}

#[test]
fn a_suite_that_was_cut_off_does_not_pass() {
    let dir = scratch();
    Shard::new(dir.path().join("x"), 1).run("a", CLEAN).save();
    assert_gate(judge(dir.path()), Status::Unknown, "did not finish");
}

#[test]
fn a_pass_needs_its_result_and_a_failure_does_not() {
    for (scenario, status) in [(CLEAN, Status::Unknown), (LOSSY, Status::Failed)] {
        let dir = scratch();
        let result = Shard::new(dir.path().join("x"), 1)
            .run("a", scenario)
            .end()
            .dir
            .join("a/1/result.json");
        put(&result, "{\"format\":1,");
        assert_gate(judge(dir.path()), status, "Cannot read");
        fs::remove_file(result).unwrap();
        assert_gate(judge(dir.path()), status, "result.json is missing");
    }
}

#[test]
fn a_damaged_suite_file_withholds_the_pass() {
    let dir = scratch();
    Shard::new(dir.path().join("x"), 1).run("a", CLEAN).end();
    put(dir.path().join("y/suite.json"), "");
    assert_gate(judge(dir.path()), Status::Unknown, "cannot read");
}

#[test]
fn shards_of_different_builds_do_not_pass() {
    let differ = |what, change: fn(&mut Shard)| {
        let dir = scratch();
        half(dir.path(), 1).run("a", CLEAN).end();
        half(dir.path(), 2).with(change).run("b", CLEAN).end();
        assert_gate(judge(dir.path()), Status::Unknown, &format!("different builds of {what}"));
    };
    differ("the suite", |it| it.record.suite_hash = "bbbb".into());
    differ("Shakedown", |it| it.record.harness_version = "0.2.0".into());
    differ("the image kafka", |it| {
        it.info.images = [("kafka".into(), "sha256:2222".into())].into()
    });
}

/// A run of `test` on the jars with this hash, in a suite whose tests have the `listed` hashes.
fn on_jars(shard: Shard, test: &str, hash: &str, listed: &[&str]) -> Shard {
    let tag = |hash| format!("shakedown/kafka-local:{hash}");
    let shard = shard.with(|it| it.record.images = listed.iter().copied().map(tag).collect());
    shard.with(|it| it.info.images = [(tag(hash), hash.into())].into()).run(test, CLEAN).end()
}

#[test]
fn shards_of_different_jars_do_not_pass_unless_the_suite_has_both() {
    let mixed = "different builds of the image shakedown/kafka-local: 111 and 222";
    for (first, second, status, detail) in [
        (&["111"][..], &["222"][..], Status::Unknown, mixed),
        (&[], &[], Status::Unknown, mixed),
        (&["111", "222"], &["111", "222"], Status::Passed, "every test ran"),
    ] {
        let dir = scratch();
        on_jars(half(dir.path(), 1), "a", "111", first);
        on_jars(half(dir.path(), 2), "b", "222", second);
        assert_gate(judge(dir.path()), status, detail);
    }
}

#[test]
fn jars_that_change_during_a_job_do_not_pass() {
    let dir = scratch();
    let shard = on_jars(Shard::new(dir.path().join("x"), 1), "a", "111", &["111"]);
    on_jars(shard, "b", "222", &["111"]);
    assert_gate(judge(dir.path()), Status::Unknown, "different builds of the image");
}

#[test]
fn shards_that_started_over_a_week_apart_do_not_pass() {
    for (days, status, detail) in
        [(3, Status::Passed, "every test ran"), (730, Status::Unknown, "over 7 days apart")]
    {
        let dir = scratch();
        half(dir.path(), 1).run("a", CLEAN).end();
        let age = jiff::SignedDuration::from_hours(24 * days);
        half(dir.path(), 2).with(|it| it.record.started -= age).run("b", CLEAN).end();
        assert_gate(judge(dir.path()), status, detail);
    }
}

#[test]
fn a_changed_suite_file_does_not_pass_with_or_without_overrides() {
    let dir = scratch();
    let changed = GateSuite { hash: "bbbb".into(), ..suite(&["a"]) };
    let shard = Shard::new(dir.path().join("x"), 1).run("a", CLEAN).end();
    assert_gate(judge_by(dir.path(), changed.clone()), Status::Unknown, "has changed");
    let shard = shard.with(|it| it.record.overrides = vec!["system.image=ours".into()]);
    let shard = shard.with(|it| it.record.file_hash = Some("cccc".into())).end();
    assert_gate(judge_by(dir.path(), changed.clone()), Status::Unknown, "has changed");
    shard.with(|it| it.record.file_hash = Some("bbbb".into())).end();
    assert_gate(judge_by(dir.path(), changed), Status::Passed, "--set system.image=ours");
}

#[test]
fn only_an_override_that_chooses_the_build_passes_for_the_suite_file() {
    let dir = scratch();
    let mut shard = Shard::new(dir.path().join("x"), 1).run("a", CLEAN);
    for (set, status) in [
        ("tolerate=[lost-write]", Status::Unknown),
        ("faults.0=pause", Status::Unknown),
        ("duration=1s", Status::Unknown),
        ("workload={rate: 1}", Status::Unknown),
        ("system.compare_replicas=false", Status::Unknown),
        ("system.groups.0.restart=on-exit", Status::Unknown),
        ("system={image: ours, compare_replicas: false}", Status::Unknown),
        ("system.topic.replication.factor=1", Status::Unknown),
        ("workload.producer.acks=all", Status::Unknown),
        ("system.jars=../expect/libs", Status::Passed),
        ("system.groups.0.image=ours:1.2", Status::Passed),
        ("budgets.p99=1h", Status::Passed),
    ] {
        shard = shard.with(|it| it.record.overrides = vec![set.into()]).end();
        assert_gate(judge_by(dir.path(), suite(&["a"])), status, set);
        let is_excuse =
            ["tolerate", "compare_replicas", "restart"].iter().any(|it| set.contains(it));
        let without_suite = if is_excuse { Status::Unknown } else { Status::Passed };
        assert_gate(judge(dir.path()), without_suite, set);
    }
}

#[test]
fn an_image_is_one_build_under_any_id_if_its_content_is_the_same() {
    let status = |contents: [&str; 2]| {
        let dir = scratch();
        for (id, content) in ["x", "y"].into_iter().zip(contents) {
            let shard = Shard::new(dir.path().join(id), 1).with(|it| {
                it.info.images = [("kafka".into(), id.into())].into();
                it.info.image_contents = [("kafka".into(), content.into())].into();
            });
            shard.run("a", CLEAN).end();
        }
        gate(&[dir.path().into()], None, None, TODAY).unwrap().status
    };
    assert_eq!([status(["1", "1"]), status(["1", "2"])], [Status::Passed, Status::Unknown]);
}
