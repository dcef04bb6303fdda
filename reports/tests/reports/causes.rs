//! Which fault an anomaly is put down to, in made-up histories. `harness/tests/causes` has real ones.

use shakedown_checker::event::{Note, Outcome};
use shakedown_reports::*;

use crate::support::*;

/// A write is lost at 1 s, and a reader gets past it at `noticed_ms`.
fn causes(faults: &[(&str, &str, (u64, u64))], noticed_ms: u64) -> Vec<Cause> {
    let mut script = Script::default();
    script.replication(0, "n1", &["n1", "n2", "n3"]);
    faults.iter().for_each(|&(label, node, during)| script.fault(label, node, during));
    script.lose(1, (1000, 1010));
    script.write(2, (noticed_ms, noticed_ms + 5), Outcome::Ok);
    script.poll(3, (noticed_ms + 10, noticed_ms + 20), vec![(2, 2)]);
    finish(scratch().path(), &script.finish(60_000), info()).causes
}

fn labels(cause: &Cause) -> Vec<&str> {
    cause.faults.iter().map(|it| &it.label[..]).collect()
}

#[test]
fn a_loss_is_put_down_to_the_fault_that_destroyed_it_however_long_after_its_acknowledgement() {
    let faults = [
        ("kill", "n1", (2000, 3000)),
        ("power", "n1", (30_000, 31_000)),
        ("wipe", "n2", (50_000, 51_000)),
    ];
    assert_eq!(labels(&causes(&faults, 40_000)[0]), ["power"]);
}

#[test]
fn of_faults_that_overlap_the_one_on_the_leader_is_first_and_bystanders_are_left_out() {
    let faults = [
        ("loss", "n1", (500, 3000)),
        ("pause", "n3", (600, 3000)),
        ("kill reader", "c3", (700, 3000)),
        ("partition", "n1", (900, 3000)),
    ];
    assert_eq!(labels(&causes(&faults, 4000)[0]), ["partition", "pause"]);
}

#[test]
fn replicas_that_differ_are_put_down_to_the_first_fault_on_any_of_them() {
    let mut script = Script::default();
    script.replication(0, "n1", &["n1", "n2", "n3"]);
    script.write(1, (1000, 1010), Outcome::Ok);
    script.fault("kill", "n3", (1100, 5000));
    script.fault("partition", "n1", (30_000, 31_000));
    script.note(50_000, Note::ReplicaDivergence { key: 0, offset: 0, detail: String::new() });
    let result = finish(scratch().path(), &script.finish(60_000), info());
    assert_eq!(labels(&result.causes[0]), ["kill"]);
}

#[test]
fn a_fault_that_came_too_late_or_too_early_is_not_blamed() {
    let basis = |during| causes(&[("kill", "n1", during)], 4000)[0].basis;
    assert_eq!([basis((9000, 9500)), basis((100, 200))], [Basis::NoFault, Basis::Unknown]);
}

#[test]
fn anomalies_are_told_once_if_they_share_a_fault_and_apart_if_not() {
    let count = |crash_ms| {
        let mut script = LOSSY.script();
        script.fault("pause", "n2", (30_000, 31_000));
        let cause = shakedown_checker::event::ExitCause::Unexplained;
        script.note(crash_ms, Note::NodeExit { node: "n2".into(), code: 1, cause });
        finish(scratch().path(), &script.finish(60_000), info()).causes.len()
    };
    assert_eq!([count(5000), count(30_500)], [1, 2]);
}

#[test]
fn only_a_run_in_which_no_fault_had_begun_proves_that_none_was_needed() {
    let mut script = Script::default();
    script.fault("kill", "n1", (500, 2000));
    script.miss();
    script.lose(1, (1000, 1010));
    assert_eq!(
        finish(scratch().path(), &script.finish(9000), info()).causes[0].basis,
        Basis::Unknown
    );
}

#[test]
fn a_history_from_elsewhere_gets_its_cause_and_its_page_no_secret() {
    use base64::prelude::{BASE64_STANDARD, Engine};

    let event = |second: u64, process, kind, f, value| {
        format!(
            "{{:time {second}000000000 :process {process} :type :{kind} :f :{f} :value {value}}}\n"
        )
    };
    let secret = r#""https://bob:hunter2secret@db/x""#;
    let history = |nemesis: bool| {
        let mut events = Vec::new();
        for (second, value) in [(1, "5"), (2, secret)] {
            events.extend(["invoke", "ok"].map(|kind| event(second, "0", kind, "enqueue", value)));
        }
        events.extend(
            ["kill", "start"]
                .map(|f| event(3, ":nemesis", "info", f, "nil"))
                .into_iter()
                .filter(|_| nemesis),
        );
        events
            .extend([event(9, "1", "invoke", "drain", "nil"), event(9, "1", "ok", "drain", "[]")]);
        events.concat()
    };
    let dir = scratch();
    let check = |nemesis| {
        put(dir.path().join("h.edn"), &history(nemesis));
        check_path(&dir.path().join("h.edn"), &Default::default(), Some(dir.path()), NO_SYSTEM)
            .unwrap()
    };
    assert_eq!(check(false).causes[0].basis, Basis::Unknown);
    let result = check(true);
    assert_eq!(labels(&result.causes[0]), ["kill"]);
    let page = read(dir.path().join("report.html"));
    let packed = page.split_once("octet-stream\">").unwrap().1.split_once('<').unwrap().0;
    let packed = BASE64_STANDARD.decode(packed).unwrap();
    let data = std::io::read_to_string(flate2::read::GzDecoder::new(&packed[..])).unwrap();
    assert_has(&data, "https://bob:");
    assert!(![data, page, serde_json::to_string(&result).unwrap()].concat().contains("hunter2"));
}
