//! Folders that are stale, mixed up, cut short or run again.

use std::os::unix::fs::symlink;
use std::time::Duration;

use super::*;
use crate::support::*;

fn of(test: &str) -> RunInfo {
    RunInfo { test: test.into(), ..info() }
}

#[test]
fn a_result_of_another_test_or_seed_is_no_evidence() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("x"), 1).run("a", CLEAN).end();
    for info in [of("b"), RunInfo { seed: 8, ..of("a") }] {
        finish(&shard.dir.join("a/1"), &CLEAN.history(), info);
        assert_gate(judge(dir.path()), Status::Unknown, "of another test or seed");
    }
}

#[test]
fn a_failure_that_no_suite_file_lists_counts_unless_it_is_a_trial_or_of_another_suite() {
    for (place, suite, status) in [
        ("x/a/2", "nightly", Status::Failed),
        ("moved/a/2", "nightly", Status::Failed),
        ("x/a/1/shrink/trial-1", "shrink", Status::Passed),
        ("example", "known-bad", Status::Passed),
    ] {
        let dir = scratch();
        Shard::new(dir.path().join("x"), 1).run("a", CLEAN).end();
        let info = RunInfo { suite: suite.into(), ..of("a") };
        finish(&dir.path().join(place), &LOSSY.history(), info);
        assert_gate(judge(dir.path()), status, "1 passed");
    }
}

#[test]
fn a_run_with_a_history_and_no_result_was_cut_short_and_fails_on_what_it_shows() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("x"), 1).plan("a").save();
    let history = shard.dir.join("a/1/history.jsonl");
    put(&history, &CLEAN.history());
    assert_gate(judge(dir.path()), Status::Unknown, "1 cut short");
    put(&history, without_end(&LOSSY.history()));
    assert_gate(judge(dir.path()), Status::Failed, "lost-write");
    shard.with(|it| it.record.runs[0].accepts = vec!["lost-write".into()]).save();
    assert_gate(judge(dir.path()), Status::Unknown, "1 cut short");
}

#[test]
fn a_later_finished_folder_stands_in_only_where_the_system_is_not_to_blame() {
    let after = |first: fn(Shard) -> Shard, status, detail| {
        let dir = scratch();
        first(Shard::new(dir.path().join("first"), 2));
        Shard::new(dir.path().join("second"), 3).run("a", CLEAN).end();
        assert_gate(judge(dir.path()), status, detail);
    };
    fn broken(shard: Shard) -> Shard {
        shard.with(|it| it.info.error = Some("no engine".into())).run("a", CLEAN)
    }
    fn cut_short(shard: Shard, history: &str) -> Shard {
        put(shard.dir.join("a/1/history.jsonl"), history);
        shard.plan("a").save()
    }
    fn interrupted(shard: Shard) -> Shard {
        shard.with(|it| it.info.interrupted = true)
    }
    after(|it| broken(it).end(), Status::Passed, "second stands in for");
    after(|it| it.run("a", DOUBTFUL).end(), Status::Passed, "1 passed, 1 retried");
    after(|it| it.plan("a").save(), Status::Passed, "second stands in for");
    after(|it| interrupted(it).run("a", LOSSY).end(), Status::Failed, "lost-write");
    after(|it| interrupted(it).run("a", CLEAN).end(), Status::Passed, "retried after interrupted");
    after(|it| it.run("a", STUCK).end(), Status::Unknown, "never caught up");
    after(|it| interrupted(it).run("a", STUCK).end(), Status::Unknown, "never caught up");
    after(|it| cut_short(it, without_end(&CLEAN.history())), Status::Passed, "cut short");
    after(|it| cut_short(it, ""), Status::Passed, "1 retried");
    after(|it| cut_short(it, without_end(&STUCK.history())), Status::Unknown, "never caught up");
    after(|it| cut_short(it, "damaged\n\n"), Status::Unknown, "cut short");
    after(|it| it.run("b", DOUBTFUL).end(), Status::Unknown, "out of memory");
    after(|it| broken(Shard::new(it.dir, 4)).end(), Status::Error, "no engine");
}

#[test]
fn a_shorter_job_does_not_finish_one_that_was_cut_off() {
    let hours = |count: u64| Duration::from_secs(count * 3600);
    for (rounds, at_least, status) in
        [(1, 5, Status::Unknown), (3, 0, Status::Unknown), (3, 5, Status::Passed)]
    {
        let dir = scratch();
        let first =
            Shard::new(dir.path().join("first"), 1).with(|it| it.record.at_least = hours(5));
        first.run("a", CLEAN).plan("a").plan("a").save();
        let second = Shard::new(dir.path().join("second"), 2);
        let second = second.with(|it| it.record.at_least = hours(at_least));
        (0..rounds).fold(second, |it, _| it.run("a", CLEAN)).end();
        assert_gate(judge(dir.path()), status, "passed");
    }
}

#[test]
fn a_listed_retry_does_not_stand_in_for_a_doubt_of_the_system_or_for_lost_evidence() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("x"), 1).run("a", STUCK).retry("a", CLEAN).end();
    assert_gate(judge(dir.path()), Status::Unknown, "never caught up");
    assert_has(&read(shard.dir.join("summary.md")), "# UNKNOWN");
    assert_has(&read(shard.dir.join("junit.xml")), "<error");
    assert_has(
        &read(&rebuild(&[dir.path().into()], NO_SYSTEM).unwrap()[0]),
        "Unknown</span> nightly",
    );
    std::fs::remove_file(shard.dir.join("a/1/result.json")).unwrap();
    assert_gate(judge(dir.path()), Status::Unknown, "result.json is missing");
}

#[test]
fn a_retried_run_shows_everywhere_with_its_reason() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("x"), 1).run("a", DOUBTFUL).retry("a", CLEAN).end();
    let reason = "ran out of memory";
    assert_gate(judge(dir.path()), Status::Passed, reason);
    assert_has(&suite_summary(&shard.dir, &shard.record), reason);
    for file in ["summary.md", "junit.xml", "index.html"] {
        assert_has(&read(shard.dir.join(file)), reason);
    }
}

#[test]
fn results_behind_a_link_count_once_and_a_broken_link_withholds_the_pass() {
    let (dir, elsewhere) = (scratch(), scratch());
    let shard = Shard::new(dir.path().join("x"), 1).run("a", CLEAN).end();
    symlink("x", dir.path().join("latest")).unwrap();
    symlink("x/a/1", dir.path().join("run")).unwrap();
    symlink(".", dir.path().join("loop")).unwrap();
    assert_gate(judge(dir.path()), Status::Passed, "1 run in 1 folder");
    let failed = Shard::new(elsewhere.path().join("y"), 1).run("a", LOSSY).end().dir;
    for (target, link, status) in [
        (failed.clone(), dir.path().join("y"), Status::Failed),
        (failed.join("a/1"), shard.dir.join("a/2"), Status::Failed),
        (failed.join("gone"), dir.path().join("y"), Status::Unknown),
    ] {
        symlink(target, &link).unwrap();
        assert_gate(judge(dir.path()), status, "1 passed");
        std::fs::remove_file(link).unwrap();
    }
    let deep = dir.path().join("d/".repeat(20));
    Shard::new(deep, 1).run("a", LOSSY).end();
    assert_gate(judge(dir.path()), Status::Failed, "lost-write");
}

#[test]
fn a_failure_is_not_plainly_new_beside_results_that_cannot_be_read() {
    let dir = scratch();
    put(dir.path().join("earlier/suite.json"), "{");
    let shard = Shard::new(dir.path().join("x"), 1).run("a", LOSSY).end();
    assert_has(&read(shard.dir.join("summary.md")), "some earlier results cannot be read");
}

#[test]
fn a_long_table_still_shows_retries_and_what_was_not_compared() {
    let dir = scratch();
    let many = |shard| (0..11).fold(shard, |it: Shard, test| it.run(&format!("t{test}"), CLEAN));
    many(Shard::new(dir.path().join("before"), 1)).end();
    let now = many(Shard::new(dir.path().join("now"), 2)).run("new", DOUBTFUL).retry("new", CLEAN);
    let gate = gate(&[now.end().dir], None, Some(dir.path()), TODAY).unwrap();
    for part in ["11 other checks passed", "not compared", "1 retried"] {
        assert_gate(gate.clone(), Status::Passed, part);
    }
}
