//! The causes that `check` tells for a real run of each failing test of `known-bad` and `bugs`.
//!
//! `runs.tar.zst` has each run's test, history and logs, and `hunted.tar.zst` eight runs of hunts. The
//! logs lack the brokers' lists of their settings, and keep only the first thirty lines that differ
//! only in numbers. Those of `torn-copy`, `missed-tombstone`, `skipped-abort`, `overwritten`,
//! `hidden-reset` and `librdkafka-offset-reset` keep only the kinds of line that clues and signatures have.

#[path = "../support/command.rs"]
mod command;

use command::Desk;
use itertools::Itertools;
use serde_json::Value;

/// The test, the fault that is named first, the kinds of deciding log line, and the settings.
const CAUSES: &str = "\
aborted-output | kill another | skipped-marker |
acks-1 | partition leader | truncation | acks=1
all-power | power all | short-log, unclean-election | flush.messages unset
epoch-bump | wire lose-response Produce writers |  | message.timeout.ms
forced-stop | stop | skipped-marker, unclean-election |
hanging | wire hold Produce |  | transaction.partition.verification.enable=false
kafka-16352 | partition n2, n3 | cancelled-markers |
kafka-18723 | partition n1 | truncation |
kafka-18991 | partition n1 | truncation |
kafka-19862 | kill group-coordinator | failed-load |
kafka-20322 | upgrade to 4.2.0 n1 | refused-version |
kafka-20734 | pause n1, n2, n3 | skipped-marker |
kafka-21349 | partition coordinator | loaded-decision, truncated-decision |
kafka-compacted-marker | kill n2 | compaction, loaded-decision |
last-replica | power leader | short-log, truncation | eligible.leader.replicas.version=0, flush.messages unset
late-endtxn | wire hold EndTxn commit | other-outcome | the old transaction protocol
librdkafka-offset-reset | wire kill-client before EndTxn commit c1 | offset-reset |
nats-6888 | kill all | empty-snapshot |
nats-7038 | stop leader | empty-start, short-stream, elected |
nats-corrupt | corrupt follower |  |
nats-power | power all | short-stream, elected | jetstream.sync_interval unset
no-rewind | no-fault |  | workload.rewind: false
offsets-outside | kill c1 |  | workload.offsets: after-transaction
rabbit-autoack | partition r1 |  | acks: auto
retries | wire lose-response Produce |  | enable.idempotence=false
reused-sequence | wire lose-response Produce |  | workload.renew: false
torn-copy | cut from brokers | loaded-decision, truncated-decision |
unclean | partition leader | unclean-election, truncation | unclean.leader.election.enable=true, min.insync.replicas=1
uncommitted | no-fault |  | isolation.level=read_uncommitted";

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[test]
fn each_run_has_one_cause_with_its_fault_its_log_lines_and_a_cure_that_is_a_valid_change() {
    let desk = Desk::new();
    for runs in [&include_bytes!("runs.tar.zst")[..], include_bytes!("hunted.tar.zst")] {
        tar::Archive::new(zstd::Decoder::new(runs).unwrap()).unpack(desk.path("")).unwrap();
    }
    for row in CAUSES.lines() {
        let test = row.split(' ').next().unwrap();
        let result = desk.run(&format!("check {test} --json")).json();
        let Ok(cause) = each(&result["causes"]).exactly_one() else { panic!("{test}: {result}") };
        let fault = cause["faults"][0]["label"].as_str().or(cause["basis"].as_str()).unwrap();
        let clues = each(&cause["clues"]).flat_map(Value::as_str).unique().join(", ");
        let settings = each(&cause["settings"]).flat_map(|it| it["name"].as_str()).join(", ");
        assert_eq!(format!("{test} | {fault} | {clues} | {settings}").trim(), row);
        assert_eq!(each(&cause["story"]).any(|it| it["logged"].is_string()), !clues.is_empty());

        let cure =
            each(&cause["settings"]).flat_map(|it| each(&it["cure"])).flat_map(Value::as_str);
        let cure = cure.map(|it| format!(" --set {it}")).join("");
        desk.run(&format!("run {test}/test.yaml --dry-run{cure}")).assert(0, &[]);
    }
}
