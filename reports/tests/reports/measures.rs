//! The figures in `result.json`.

use shakedown_checker::Anomaly;
use shakedown_checker::event::{Action, Details, Note, Outcome, Phase, Step};
use shakedown_reports::{
    Budgets, Coverage, Latency, RunInfo, RunResult, Status, Table, Work, gate,
};

use crate::support::*;

fn result(script: Script, settle_ms: u64) -> RunResult {
    finish(scratch().path(), &script.finish(settle_ms), info())
}

fn milliseconds(seconds: f64) -> u64 {
    (seconds * 1e3).round() as u64
}

#[test]
fn percentiles_are_exact_and_of_successful_writes() {
    let mut script = Script::default();
    for number in 1..=100 {
        script.write(1, (number * 200, number * 201), Outcome::Ok);
    }
    script.write(2, (200, 9000), Outcome::Info);
    let it = result(script, 21_000).measures.unwrap().latency.unwrap();
    let figures = [it.p50_seconds, it.p90_seconds, it.p99_seconds, it.max_seconds];
    assert_eq!((it.count, figures.map(milliseconds)), (100, [50, 90, 99, 100]));
}

#[test]
fn the_ok_share_leaves_out_aborts_on_purpose_empty_polls_and_the_final_read() {
    let mut script = Script::default();
    script.write(1, (0, 10), Outcome::Ok);
    script.write(1, (20, 30), Outcome::Fail);
    script.write_with(1, (40, 50), Outcome::Fail, Details { abort: true, ..Details::default() });
    script.poll(2, (0, 10), Vec::new());
    let measures = result(script, 2010).measures.unwrap();
    assert_eq!((measures.ok_share, measures.throughput.map(milliseconds)), (Some(0.5), Some(500)));
}

#[test]
fn a_refused_compare_and_set_and_an_empty_dequeue_say_nothing_of_the_brokers() {
    let checked = |operations: &[(u64, &str, &str, &str)]| {
        let events = operations.iter().flat_map(|&(second, outcome, f, value)| {
            [(0, "invoke"), (1, outcome)].map(|(delay, stage)| {
                let time = second * 1_000_000_000 + delay;
                format!(
                    r#"{{"time":{time},"process":0,"type":"{stage}","f":"{f}","value":{value}}}"#
                )
            })
        });
        let result = finish(scratch().path(), &events.collect::<Vec<_>>().join("\n"), info());
        let measures = result.measures.as_ref().unwrap();
        ((measures.ok_share, measures.availability), result.summary())
    };
    let (figures, summary) =
        checked(&[(0, "ok", "write", "1"), (2, "fail", "cas", "[5,6]"), (9, "ok", "write", "2")]);
    assert_eq!(figures, (Some(1.0), Some(1.0)));
    assert_has(&summary, "1 failed (1 of them cas), 0 in doubt; 2 writes and 0 reads succeeded");
    let (figures, _) = checked(&[
        (0, "ok", "enqueue", "1"),
        (1, "ok", "dequeue", "null"),
        (2, "fail", "enqueue", "2"),
    ]);
    assert_eq!(figures.0, Some(0.5));
}

#[test]
fn availability_is_a_share_of_time_and_an_idle_client_is_no_outage() {
    let mut script = Script::default();
    for time in (0..1000).step_by(10).chain([5000, 7900]) {
        script.write(1, (time, time + 5), Outcome::Ok);
    }
    script.fault("kill", "n1", (1000, 3000));
    script.write(1, (1005, 4000), Outcome::Info);
    script.write(2, (9000, 9900), Outcome::Ok);
    let result = result(script, 10_000);
    let measures = result.measures.unwrap();
    assert_eq!(measures.availability.map(milliseconds), Some(600));
    assert_eq!(measures.longest_outage_seconds.map(milliseconds), Some(4000));
    assert_eq!(milliseconds(result.faults.unwrap().windows[0].outage_seconds), 4000);
}

#[test]
fn faults_are_counted_by_label_and_by_kind() {
    let mut script = Script::default();
    script.replication(0, "n1", &["n1", "n2", "n3"]);
    script.write(1, (900, 3100), Outcome::Ok);
    script.write(2, (950, 3200), Outcome::Ok);
    script.write(3, (100, 200), Outcome::Ok);
    script.fault("kill leader", "n1", (1000, 3000));
    script.replication(3500, "n2", &["n2", "n3"]);
    script.replication(4000, "n2", &["n1", "n2", "n3"]);
    script.fault("kill", "n3", (5000, 6000));
    script.replication(5500, "n2", &["n1", "n2"]);
    script.wait("wait in-sync 2", 5600);
    script.plan("kill");
    script.plan("pause client");
    let faults = result(script, 9000).faults.unwrap();
    let counts = |it: Coverage| {
        [it.planned, it.took_effect, it.open_transactions, it.leader_changes, it.in_sync_shrinks]
    };
    assert_eq!(counts(faults.labels["kill leader"]), [1, 1, 2, 1, 1]);
    assert_eq!(counts(faults.labels["kill"]), [2, 1, 0, 0, 1]);
    assert_eq!(counts(faults.kinds["kill"]), [3, 2, 2, 1, 2]);
    assert_eq!(counts(faults.labels["wait in-sync 2"]), [1, 1, 0, 0, 0]);
    assert_eq!(counts(faults.kinds["pause"]), [1, 0, 0, 0, 0]);
}

#[test]
fn recovery_waits_for_the_last_client_and_stops_blaming_when_another_fault_comes() {
    let mut script = Script::default();
    script.fault("kill", "n1", (1000, 2000));
    script.write(1, (2000, 2100), Outcome::Ok);
    script.write(2, (1500, 2500), Outcome::Info);
    script.write(12, (2600, 3000), Outcome::Ok);
    script.fault("pause", "n2", (4000, 5000));
    script.fault("kill", "n3", (5500, 6500));
    script.write(1, (4500, 7000), Outcome::Ok);
    script.fault("pause", "n1", (7500, 8000));
    script.write(1, (8100, 8200), Outcome::Fail);
    let windows = result(script, 9000).faults.unwrap().windows;
    let recoveries: Vec<_> = (windows.iter().map(|window| window.recovery.unwrap()))
        .map(|it| (milliseconds(it.seconds), milliseconds(it.undisturbed_seconds), it.complete))
        .collect();
    assert_eq!(
        recoveries,
        [(1000, 1000, true), (2000, 500, true), (500, 500, true), (900, 900, false)]
    );
}

#[test]
fn each_case_is_put_down_to_the_faults_active_or_just_healed() {
    let mut script = Script::default();
    script.fault("kill", "n1", (1000, 5000));
    script.fault("pause", "n2", (2000, 4000));
    for time in [100, 2500, 2600, 2700, 4500, 4600, 6000, 20_000, 21_000, 22_000] {
        script.lose(1, (time, time + 10));
    }
    let result = result(script, 30_000);
    assert_has(&result.summary(), "10 cases of lost-write at first from kill");
    let told: Vec<_> = result.circumstances[&Anomaly::LostWrite]
        .iter()
        .map(|it| format!("{} {it}", it.cases))
        .collect();
    assert_eq!(
        told,
        ["4 with no fault active", "3 during kill and pause", "2 during kill", "1 just after kill"]
    );
}

#[test]
fn a_slow_first_write_is_no_outage_unless_it_takes_over_five_seconds() {
    let availability = |first_ms| {
        let mut script = Script::default();
        script.write(1, (0, first_ms), Outcome::Ok);
        result(script, 15_000).measures.unwrap().availability.map(milliseconds)
    };
    assert_eq!([1600, 14_000].map(availability), [Some(1000), Some(100)]);
}

#[test]
fn a_fault_that_missed_excuses_neither_a_slow_recovery_nor_a_loss() {
    let mut script = Script::default();
    script.fault("kill", "n1", (1000, 2000));
    script.fault("pause", "n2", (1500, 9000));
    script.miss();
    script.lose(1, (2000, 8000));
    let result = result(script, 10_000);
    assert_eq!(result.circumstances[&Anomaly::LostWrite][0].to_string(), "just after kill");
    let recovery = result.faults.unwrap().windows[0].recovery.unwrap();
    assert_eq!(milliseconds(recovery.undisturbed_seconds), 6000);
}

/// A minute of a writer, a copier and a reader. The writer sends every `pace_ms`. From the tenth
/// second to the 55th, the `stalled` work finds nothing.
fn pipeline(pace_ms: usize, copy_ms: u64, stalled: Option<Work>) -> String {
    let mut script = Script::default();
    script.fault("partition", "n1", (10_000, 12_000));
    let (mut input, mut output) = (Vec::new(), Vec::new());
    let send = |key, value, from| Step::Send { key, value, offset: Some(value), from };
    let poll = |key, values: &[i64]| {
        Step::Poll(Some([(key, values.iter().map(|&it| (it, it)).collect())].into()))
    };
    for time in (0..60_000).step_by(200) {
        let mut run = |process, during, action| {
            script.operation(process, during, Outcome::Ok, action, Details::default());
        };
        let take = |work, values: &mut Vec<i64>| match stalled {
            Some(stalled) if stalled == work && (10_000..55_000).contains(&time) => Vec::new(),
            _ => std::mem::take(values),
        };
        if (time as usize).is_multiple_of(pace_ms) {
            input.push(time as i64);
            run(1, (time, time + 5), Action::Send(vec![send(1, time as i64, None)]));
        }
        let values = take(Work::Copying, &mut input);
        let sends = values.iter().map(|&it| send(2, it, Some((1, it))));
        let steps = [poll(1, &values)].into_iter().chain(sends).collect();
        run(2, (time + 10, time + 10 + copy_ms), Action::Txn(steps));
        output.extend(values);
        run(
            3,
            (time + 170, time + 180),
            Action::Poll(vec![poll(2, &take(Work::Reading, &mut output))]),
        );
    }
    script.finish(60_000).replacen(r#"["send"]"#, r#"["send","poll","copy"]"#, 1)
}

#[test]
fn stalled_copiers_or_readers_break_the_budgets_although_the_writer_goes_on() {
    for work in [Work::Copying, Work::Reading] {
        let dir = scratch();
        let budgets: Budgets = serde_json::from_str(r#"{"availability": "99.9%"}"#).unwrap();
        let shard = Shard::new(dir.path(), 1).run("kill", CLEAN).end();
        let history = pipeline(200, 20, Some(work));
        let result = finish(&shard.dir.join("kill/1"), &history, RunInfo { budgets, ..info() });

        let measures = result.measures.as_ref().unwrap();
        let outages = measures.work.iter().filter(|(_, it)| it.availability < 1.0);
        assert_eq!(Vec::from_iter(outages.map(|(&work, _)| work)), [work]);
        assert_eq!(measures.longest_outage_seconds.map(f64::round), Some(45.0));
        assert_eq!(measures.availability.map(|it| (100.0 * it).round()), Some(25.0));
        assert_has(&result.summary(), &format!("{work}    available 24."));
        assert_has(&result.summary(), &format!("s for {work}"));
        let recovery = result.faults.unwrap().windows[0].recovery.unwrap();
        assert_eq!((recovery.seconds.round(), recovery.work), (43.0, Some(work)));

        let gate = gate(&[shard.dir], None, None, jiff::civil::date(2024, 1, 2)).unwrap();
        assert_eq!(gate.status, Status::Failed);
        assert_has(&gate.to_string(), &format!("% for {work}; the budget is 99.9%"));
    }
}

#[test]
fn a_slow_writer_and_clients_with_nothing_to_read_are_neither_unavailable_nor_slow_to_recover() {
    let result = finish(scratch().path(), &pipeline(7000, 20, None), info());
    let measures = result.measures.unwrap();
    assert_eq!((measures.work.len(), measures.availability), (3, Some(1.0)));
    assert!(result.faults.unwrap().windows[0].recovery.unwrap().seconds < 0.2);
}

#[test]
fn a_slow_reader_is_available_and_one_that_is_being_replaced_is_not() {
    let availability = |successor| {
        let mut script = Script::default();
        for time in (0..10_000).step_by(100) {
            script.write(1, (time, time + 10), Outcome::Ok);
        }
        script.poll(2, (20, 30), vec![(1, 1)]);
        // It comes just too early for the second value.
        script.poll(2, (100, 120), Vec::new());
        script.poll(successor, (9950, 9960), (2..=100).map(|it| (it, it)).collect());
        result(script, 10_000).measures.unwrap().work[&Work::Reading].availability
    };
    assert_eq!(availability(2), 1.0);
    assert!(availability(12) < 0.02);
}

#[test]
fn a_value_that_waits_for_its_own_slow_reader_is_no_outage_when_another_finds_nothing() {
    let mut script = Script::default();
    for (value, time) in [(1, 0), (2, 1000)] {
        script.write(1, (time, time + 10), Outcome::Ok);
        let read = if value == 1 { 20 } else { 7000 };
        script.poll(2, (read, read + 10), vec![(value, value)]);
    }
    script.poll(3, (3000, 3100), Vec::new());
    assert_eq!(result(script, 10_000).measures.unwrap().availability, Some(1.0));
}

#[test]
fn slow_copies_set_the_latency_although_most_writes_are_quick() {
    let dir = scratch();
    let result = finish(dir.path(), &pipeline(200, 150, Some(Work::Copying)), info());
    let measures = result.measures.unwrap();
    let p50 = |it: Option<Latency>| milliseconds(it.unwrap().p50_seconds);
    assert_eq!([measures.latency, measures.work[&Work::Copying].latency].map(p50), [5, 150]);
    assert_has(&read(dir.path().join("report.html")), "150 ms for copying");
}

#[test]
fn a_fault_s_outage_is_the_longest_of_those_that_it_overlaps() {
    let mut script = Script::default();
    script.fault("loss", "n1", (1000, 9000));
    for during in [(0, 10), (1000, 3000), (3000, 6000), (6000, 8000)] {
        script.write(1, during, Outcome::Ok);
    }
    let result = result(script, 10_000);
    let outage = result.faults.unwrap().windows[0].outage_seconds;
    assert_eq!([outage, result.measures.unwrap().longest_outage_seconds.unwrap()], [3.0, 3.0]);
}

#[test]
fn values_that_were_read_and_then_lost_are_counted_as_lost() {
    let mut script = Script::default();
    script.write(1, (0, 10), Outcome::Ok);
    script.lose(1, (20, 30));
    script.poll(2, (40, 50), vec![(1, 1), (2, 2)]);
    assert_has(&result(script, 1000).summary(), "3 values committed, of which 1 lost\n");
}

#[test]
fn only_failures_count_as_aborted_on_purpose() {
    let mut script = Script::default();
    let abort = || Details { abort: true, ..Details::default() };
    script.write_with(1, (0, 10), Outcome::Fail, abort());
    script.write_with(1, (20, 30), Outcome::Info, abort());
    script.operation(2, (0, 10), Outcome::Ok, Action::Txn(vec![Step::Poll(None)]), abort());
    assert_has(&result(script, 1000).summary(), "1 failed (1 on purpose), 1 in doubt");
}

#[test]
fn throughput_counts_only_the_writes_of_the_load() {
    let mut script = Script::default();
    for time in (0..4000).step_by(500) {
        script.write(1, (time, time), Outcome::Ok);
    }
    script.note(1900, Note::Phase(Phase::Settle));
    let measures = result(script, 5000).measures.unwrap();
    assert_eq!(measures.throughput, Some(4.0 / 1.9));
}

#[test]
fn a_history_from_elsewhere_has_no_missed_plan_and_a_register_no_transactions() {
    let history = "{:time 0 :process 0 :type :invoke :f :write :value 1}
        {:time 1 :process :nemesis :type :info :f :start-partition}
        {:time 2 :process :nemesis :type :info :f :start-partition}
        {:time 3 :process 0 :type :ok :f :write :value 1}";
    assert_has(&finish(scratch().path(), history, info()).summary(), ": 1 of 1 took effect\n");
}

#[test]
fn a_lost_output_is_not_counted_twice_among_the_costs() {
    let dir = scratch();
    let shard = Shard::new(dir.path(), 1).with(|it| it.record.table = Some(Table::Costs));
    let shard = shard.run("kill", LOSSY);
    let path = shard.dir.join("kill/1/result.json");
    let mut result: serde_json::Value = serde_json::from_str(&read(&path)).unwrap();
    result["anomalies"]["lost-processing"] = result["anomalies"]["lost-write"].clone();
    put(&path, &result.to_string());
    let lost = &result["anomalies"]["lost-write"]["count"];
    assert_has(&read(shard.end().dir.join("summary.md")), &format!("{lost} values, {lost} inputs"));
}
