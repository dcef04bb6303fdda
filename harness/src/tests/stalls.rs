//! What does not recover is a finding, unless the machine is starved.

use shakedown_checker::Blame;
use shakedown_checker::event::Rescue;

use super::*;

/// Each bug, a workload that meets it, and what the report must say.
pub(super) const STALLS: [(Bug, &str, &str); 7] = [
    (Bug::HangsOnRestart, "log", "n1 was not back"),
    (Bug::StaysBehind, "log", "was not in sync on n1"),
    (Bug::IsStranded, "log", "n1 had not rejoined, and had to be restarted"),
    (Bug::WriterFails, "log", "the client c1 had made no progress since healing: no broker"),
    (Bug::ReaderStarves, "log", "the client r1 had made no progress"),
    (Bug::CopierStarves, "copy", "had made no progress"),
    (Bug::ClientHangs, "log", "the client c1 had"),
];

/// A system with a short recovery time, so that a stall makes a short history.
pub(super) fn system(nodes: u32) -> String {
    format!(
        "system: {{ kind: custom, protocol: kafka, detection: 1s, recovery: 12s, groups: \
         [{{ name: brokers, prefix: n, count: {nodes}, image: none, port: 9092 }}] }}"
    )
}

pub(super) fn stalling(workload: &str, nodes: u32) -> String {
    let workload = format!("workload: {{ kind: {workload}, clients: 1, partitions: 1, steps: 1 }}");
    format!("{}, {workload}, {KILL_LEADER}", system(nodes))
}

#[tokio::test(start_paused = true)]
async fn whatever_does_not_recover_is_one_stall() {
    for (bug, workload, words) in STALLS {
        let result = run(&stalling(workload, 3), with(bug)).await;
        assert_says(&result, Status::Failed, words);
        assert_eq!(forbidden(&result), [Anomaly::Stalled], "{bug:?}");
        assert_eq!(result.analysis.anomalies[&Anomaly::Stalled].count, 1, "{bug:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn on_a_starved_machine_the_same_is_the_environment_s_doubt() {
    for (bug, workload, _) in STALLS.into_iter().take(4) {
        let result = run(&stalling(workload, 3), Flaws { is_starved: true, ..with(bug) }).await;
        assert_says(&result, Status::Unknown, "the machine was starved, and gave a process 2%");
        assert_eq!(result.analysis.blame(), Some(Blame::Environment), "{bug:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_may_block_for_as_long_as_a_fault_lasts() {
    let keys = "workload: { kind: log }, script: [{ at: 1s, kind: kill, duration: 5m }]";
    let result = run(&format!("{}, {keys}", system(1)), with(Bug::ClientsBlock)).await;
    assert_says(&result, Status::Passed, "1 of 1 took effect");
}

#[tokio::test(start_paused = true)]
async fn clients_that_never_write_are_not_given_the_time_to_recover() {
    let keys = stalling("log", 3).replace("recovery: 12s", "recovery: 30m");
    let began = tokio::time::Instant::now();
    assert_says(&run(&keys, with(Bug::RefusesAll)).await, Status::Unknown, "accepted no write");
    assert!(began.elapsed().as_secs() < 30 * 60, "{:?} on a paused clock", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_stall_can_be_expected_even_if_it_leaves_no_final_read() {
    let keys = stalling("log", 1) + ", expect: [stalled]";
    assert_says(&run(&keys, with(Bug::HangsOnRestart)).await, Status::Passed, "as expected");
}

#[tokio::test(start_paused = true)]
async fn a_stall_can_be_waived_if_the_pass_is_otherwise_earned() {
    for (nodes, status) in [(3, Status::Passed), (1, Status::Unknown)] {
        let suite = format!(
            "waivers: [{{ test: t, anomaly: stalled, reason: known, expires: 2999-01-01 }}]\n\
             tests: [{{ name: t, duration: 3s, {} }}]",
            stalling("log", nodes)
        );
        let ran = run_suite(&suite, vec![with(Bug::HangsOnRestart)], 0).await;
        assert_eq!((ran.results[0].status, ran.gate()), (Status::Failed, status));
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_before_the_first_write_is_shown_and_fails_nothing() {
    let result = run("system: { kind: nats }", with(Bug::StartsMute)).await;
    assert_says(&result, Status::Passed, "had to be started again before the load");
}

#[tokio::test(start_paused = true)]
async fn rescues_are_counted_and_told() {
    let result = run(&stalling("log", 1), Flaws::default()).await;
    assert_says(&result, Status::Passed, "a new producer and consumer 2 times");
    assert_eq!(result.rescues, [(Rescue::Reopened, 2)].into());

    let result = run(&stalling("log", 3), with(Bug::ClientHangs)).await;
    assert_says(&result, Status::Failed, "1 restart after a hang");

    let result = run(&stalling("log", 3), with(Bug::CallOverruns)).await;
    assert_says(&result, Status::Passed, "would not be: 1 abandoned call");

    let kill_client = "script: [{ at: 1s, kind: kill, target: c1, duration: 1s }]";
    assert!(run(kill_client, Flaws::default()).await.rescues.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_client_that_exits_once_it_is_dismissed_has_not_misbehaved() {
    assert_says(&run("workload: { kind: log }", Flaws::default()).await, Status::Passed, "valid");
}
