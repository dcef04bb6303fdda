//! A run's status, summary and page.

use std::fs;

use shakedown_checker::event::{ExitCause, Note, Outcome, Phase};
use shakedown_checker::{Anomaly, Guarantee, Options, Verdict};
use shakedown_reports::*;

use crate::support::*;

fn status(scenario: Scenario, change: impl FnOnce(&mut RunInfo)) -> Status {
    let mut info = info();
    change(&mut info);
    finish(scratch().path(), &scenario.history(), info).status
}

const LOSSY_AND_DOUBTFUL: Scenario = Scenario { loses: true, ..DOUBTFUL };

#[test]
fn the_status_follows_the_verdict() {
    let statuses = [CLEAN, DOUBTFUL, LOSSY].map(|scenario| status(scenario, |_| {}));
    assert_eq!(statuses, [Status::Passed, Status::Unknown, Status::Failed]);
}

#[test]
fn an_interruption_outranks_a_failure_and_a_failure_an_error() {
    assert_eq!(status(LOSSY, |info| info.interrupted = true), Status::Interrupted);
    assert_eq!(status(LOSSY, |info| info.error = Some("no engine".into())), Status::Failed);
    assert_eq!(status(CLEAN, |info| info.error = Some("no engine".into())), Status::Error);
}

#[test]
fn an_expected_anomaly_must_occur_and_is_missed_only_in_a_complete_run() {
    let expect = |scenario, name: &str| status(scenario, |info| info.expect = vec![name.into()]);
    assert_eq!(expect(LOSSY, "lost-write"), Status::Passed);
    assert_eq!(expect(LOSSY, "duplicate"), Status::Failed);
    assert_eq!(expect(CLEAN, "lost-write"), Status::Failed);
    assert_eq!(expect(DOUBTFUL, "lost-write"), Status::Unknown);
}

#[test]
fn a_known_bug_takes_both_its_anomaly_and_its_signature() {
    let sighting = |anomaly: &str| Sighting {
        always: Vec::new(),
        bug: "b-1".into(),
        about: "it forgets".into(),
        fixed: vec!["1.0.1".into()],
        anomalies: vec![anomaly.into()],
        node: "n1".into(),
        line: "forgot".into(),
        telling: None,
    };
    let run = |scenario: Scenario, expect: &[&str], sightings| {
        let (expect, bug) = (expect.iter().map(|&it| it.into()).collect(), Some("b-1".into()));
        finish(scratch().path(), &scenario.history(), RunInfo { expect, bug, sightings, ..info() })
    };
    assert_eq!(run(LOSSY, &["lost-write"], vec![sighting("lost-write")]).status, Status::Passed);
    let unsigned = run(LOSSY, &["lost-write"], vec![]);
    assert_eq!(unsigned.status, Status::Failed);
    assert_has(&unsigned.summary(), "No log has the signature of b-1");

    let likeness =
        "looks like the known bug b-1: it forgets. It is fixed in 1.0.1. n1 logged: forgot";
    assert_has(&run(LOSSY, &[], vec![sighting("lost-write")]).summary(), likeness);
    let mut allowed = run(LOSSY, &[], vec![sighting("lost-write")]);
    let setting = Culprit { name: "acks=1".into(), why: String::new(), cure: Vec::new() };
    allowed.causes[0].settings.push(setting);
    assert!(!allowed.summary().contains("known bug"), "a setting explains it");
    assert_eq!(run(LOSSY, &[], vec![sighting("duplicate")]).known_bugs().count(), 0);
    let fussy = Sighting { always: vec!["duplicate".into()], ..sighting("lost-write") };
    assert_eq!(run(LOSSY, &[], vec![fussy]).known_bugs().count(), 0);
    assert_eq!(run(CLEAN, &[], vec![sighting("lost-write")]).known_bugs().count(), 0);
}

#[test]
fn an_expected_anomaly_passes_only_a_whole_run() {
    let status = |history: &str, expect: &[&str]| {
        let expect = expect.iter().map(|&name| name.into()).collect();
        finish(scratch().path(), history, RunInfo { expect, ..info() }).status
    };
    assert_eq!(status(without_end(&LOSSY.history()), &["lost-write"]), Status::Unknown);
    let mut missed = LOSSY.script();
    missed.plan("pause");
    assert_eq!(status(&missed.finish(12_000), &["lost-write"]), Status::Unknown);
    let mut starved = LOSSY.script();
    starved
        .note(10, Note::NodeExit { node: "n1".into(), code: 137, cause: ExitCause::OutOfMemory });
    assert_eq!(status(&starved.finish(12_000), &["lost-write"]), Status::Unknown);

    let unread = |note| {
        let mut script = CLEAN.script();
        script.note(12_000, note);
        script.note(12_001, Note::FinalRead { complete: false });
        script.note(12_002, Note::End);
        script.text()
    };
    assert_eq!(
        status(&unread(Note::Stalled("no write succeeds".into())), &["stalled"]),
        Status::Passed
    );
    let crash = Note::NodeExit { node: "n1".into(), code: 1, cause: ExitCause::Unexplained };
    assert_eq!(status(&unread(crash), &["node-crash"]), Status::Unknown);
}

#[test]
fn a_run_that_tested_little_says_so() {
    let summary =
        |script: Script| finish(scratch().path(), &script.finish(12_000), info()).summary();
    assert!(!summary(LOSSY.script()).contains("warnings"));
    let mut script = CLEAN.script();
    script.plan("kill leader");
    let summary = summary(script);
    assert_has(&summary, "only 1 of the 2 planned `kill leader` faults took effect");
    assert_has(&summary, "this run tested little");
}

#[test]
fn a_node_that_is_down_is_not_drawn_as_leading_and_short_phases_keep_their_labels() {
    let dir = scratch();
    let mut script = CLEAN.script();
    script.fault("pause", "n2", (8500, 11_000));
    script.note(11_990, Note::Phase(Phase::Heal));
    finish(dir.path(), &script.finish(12_000), info());
    let plot = read(dir.path().join("plots/anomalies.svg"));
    for label in ["down, last led 0", "heal", "settle"] {
        assert_has(&plot, &format!("\n{label}\n"));
    }
}

#[test]
fn a_tolerated_anomaly_does_not_earn_a_pass() {
    let tolerate = |scenario| status(scenario, |info| info.tolerate = vec!["lost-write".into()]);
    assert_eq!(tolerate(LOSSY), Status::Passed);
    assert_eq!(tolerate(LOSSY_AND_DOUBTFUL), Status::Unknown);
}

#[test]
fn a_run_with_no_history_or_only_a_header_gets_a_page_and_no_pass() {
    let dir = scratch();
    assert_eq!(finish_run(dir.path(), info(), NO_SYSTEM).unwrap().status, Status::Error);
    assert_has(&read(dir.path().join("report.html")), "history.jsonl");

    let header = Script::default().text();
    assert_eq!(finish(dir.path(), &header, info()).status, Status::Unknown);
    let broken = RunInfo { error: Some("n1 did not start".into()), ..info() };
    assert_has(&finish(dir.path(), &header, broken).summary(), "n1 did not start");
    assert_has(&read(dir.path().join("report.html")), "n1 did not start");
}

#[test]
fn the_summary_opens_with_what_was_lost_and_under_which_fault() {
    let result = finish(scratch().path(), &LOSSY.history(), info());
    let lost = result.analysis.anomalies[&Anomaly::LostWrite].count;
    let summary = result.summary();
    let opening = format!(
        "FAILED kill: invalid for exactly-once (transactions on kafka 4.4.0, seed 7)\n  \
         {lost} cases of lost-write from kill leader:"
    );
    assert!(summary.starts_with(&opening), "{summary}");
    assert_has(&summary, "kill leader: 1 of 1 took effect");
}

#[test]
fn checking_a_run_folder_gives_its_stored_result() {
    let dir = scratch();
    finish(dir.path(), &LOSSY.history(), RunInfo { expect: vec!["lost-write".into()], ..info() });
    let checked = check_path(dir.path(), &Options::default(), None, NO_SYSTEM).unwrap();
    assert_eq!((checked.status, checked.analysis.verdict), (Status::Passed, Verdict::Invalid));
    assert_has(&checked.summary(), "PASSED kill: invalid for exactly-once, as expected");
    let stored = read(dir.path().join("result.json"));
    assert_eq!(serde_json::to_string_pretty(&checked).unwrap(), stored.trim_end());
}

#[test]
fn a_bare_history_gets_a_page_only_on_request() {
    let dir = scratch();
    let (history, out) = (dir.path().join("any.jsonl"), dir.path().join("out"));
    put(&history, &LOSSY.history());
    let mut lenient = Options::default();
    lenient.guarantee = Some(Guarantee::AtMostOnce);
    let result = check_path(&history, &lenient, None, NO_SYSTEM).unwrap();
    assert_eq!((result.status, result.measures), (Status::Passed, None));

    assert_eq!(
        check_path(&history, &Options::default(), Some(&out), NO_SYSTEM).unwrap().status,
        Status::Failed
    );
    assert_has(&read(out.join("plots/anomalies.svg")), "lost-write");
}

#[test]
fn bad_input_is_told_from_a_page_that_cannot_be_written() {
    let dir = scratch();
    let history = dir.path().join("any.jsonl");
    let error = check_path(&history, &Options::default(), None, NO_SYSTEM).unwrap_err();
    assert!(error.is_input() && error.to_string().contains("any.jsonl"), "{error}");

    put(&history, &CLEAN.history());
    assert!(
        !check_path(&history, &Options::default(), Some(&history), NO_SYSTEM)
            .unwrap_err()
            .is_input()
    );
}

#[test]
fn rebuilding_gives_the_same_page_and_leaves_the_result_alone() {
    let dir = scratch();
    finish(dir.path(), &LOSSY.history(), info());
    let files = || ["result.json", "report.html"].map(|name| read(dir.path().join(name)));
    let before = files();
    fs::remove_file(dir.path().join("report.html")).unwrap();
    assert_eq!(rebuild(&[dir.path().into()], NO_SYSTEM).unwrap(), [dir.path().join("report.html")]);
    assert!(files() == before);

    put(dir.path().join("history.jsonl"), &CLEAN.history());
    rebuild(&[dir.path().into()], NO_SYSTEM).unwrap();
    assert_eq!(files()[0], before[0]);
    assert_has(&files()[1], "<title>Failed");
    assert_has(&files()[1], "the history now checks as valid");
}

#[test]
fn a_result_from_a_later_version_is_refused_by_name() {
    let dir = scratch();
    put(dir.path().join("result.json"), r#"{"format":2,"status":"passed"}"#);
    assert_has(&format!("{:#}", RunResult::load(dir.path()).unwrap_err()), "newer Shakedown");
}

#[test]
fn secrets_reach_no_result_and_no_page() {
    let dir = scratch();
    let jaas = r#"PlainLoginModule required user_admin="hunter2";"#;
    let settings = [("sasl.jaas.config", jaas), ("ssl.key.password", "hunter3"), ("acks", "all")];
    let info = RunInfo {
        settings: [("producer".into(), settings.map(|(k, v)| (k.into(), v.into())).into())].into(),
        command: "shakedown run x --set workload.producer.sasl.password=hunter4".into(),
        error: Some("login as hunter2 was refused".into()),
        ..info()
    };
    put(
        dir.path().join("logs/n1.log"),
        "2023-11-14T22:13:24.1Z ERROR bad password=hunter5 given\n",
    );
    let mut script = LOSSY.script();
    script.note(10, Note::Doubt("no write succeeded: password=hunter6".into()));
    let [node, pattern, line] = ["n1", "ERROR", "ERROR secret=hunter7"].map(String::from);
    script.note(20, Note::ForbiddenLog { node, pattern, line });
    let summary = finish(dir.path(), &script.finish(12_000), info).summary();
    let page = read(dir.path().join("report.html"));
    assert_has(&page, "ERROR bad password=[hidden] given");
    assert_has(&page, "acks=<strong>all");
    for text in [summary, page, read(dir.path().join("result.json"))] {
        assert!(!text.contains("hunter"));
    }
}

#[test]
fn the_page_of_a_million_events_is_under_5_mb_and_keeps_the_outlier_and_the_one_loss() {
    const OPERATIONS: u64 = 500_000;
    let mut script = Script::default();
    for number in 0..OPERATIONS {
        // Every outcome at every latency from 1 ms to 1 s fills the plot as no real run does.
        let (time, took) = (2 * number, 1 << (number % 11) | (number % 97));
        let process = number % 1000;
        match number {
            100_000 => script.write(5000, (time, time + 90_000), Outcome::Ok),
            400_000 => script.lose(process, (time, time + 1)),
            _ if number % 3 == 0 => script.write(process, (time, time + took), Outcome::Ok),
            _ if number % 3 == 1 => script.write(process, (time, time + took), Outcome::Fail),
            _ => script.write(OPERATIONS + number, (time, time + took), Outcome::Info),
        }
    }
    for number in 0..200 {
        script.fault("pause", "n2", (number * 5000, number * 5000 + 2000));
    }
    let dir = scratch();
    finish(dir.path(), &script.finish(2 * OPERATIONS + 2000), info());
    let bytes = fs::metadata(dir.path().join("report.html")).unwrap().len();
    assert!(bytes < 5_000_000, "{bytes}");

    let latency = read(dir.path().join("plots/latency.svg"));
    let heights =
        latency.split("cy=\"").skip(1).map(|it| it.split('"').next().unwrap().parse().unwrap());
    let mut heights: Vec<i32> = heights.collect();
    heights.sort();
    // The first dot is the legend's.
    assert!(heights[2] - heights[1] > 40, "no dot stands above the crowd: {:?}", &heights[..3]);
    let red_bars = read(dir.path().join("plots/anomalies.svg"));
    let red_bars = red_bars.lines().filter(|it| it.starts_with("<rect") && it.contains("#C2252B"));
    assert_eq!(red_bars.count(), 1);
}

#[test]
fn a_page_says_when_a_servers_log_cannot_be_read() {
    let dir = scratch();
    std::fs::create_dir_all(dir.path().join("logs/n1.log")).unwrap();
    finish(dir.path(), &LOSSY.history(), info());
    assert_has(&read(dir.path().join("report.html")), "this log cannot be read");
}
