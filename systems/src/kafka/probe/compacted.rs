//! Compares replicas that each compact by themselves: by the offsets that several still have, and by
//! every record key's last committed value.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use itertools::Itertools;
use kafka_protocol::records::{Record, RecordBatchDecoder};
use shakedown_checker::event::{Note, Offset};

use super::cluster::Cluster;
use super::configs;
use super::fetch::{self, Replica};
use super::placement::{self, Placement};
use super::replicas::Difference;
use crate::kafka::settings::topics::PROMPT_COMPACTION;

const OFFSETS: &str = "__consumer_offsets";
const TRANSACTIONS: &str = "__transaction_state";
/// The key of a marker that commits: its version, and its type.
const COMMIT: [u8; 4] = [0, 0, 0, 1];
/// A log that has taken overwrites for this long has had several segments to compact.
const BUSY_MS: i64 = 8000;

type Log = Replica<Vec<Record>>;

pub(super) fn hasten_internal_logs(cluster: &Cluster) -> Result<()> {
    let topics = [OFFSETS]
        .into_iter()
        .chain((!cluster.transactional_ids.is_empty()).then_some(TRANSACTIONS));
    let mut topics = topics.filter(|_| cluster.internal_tombstone_retention_ms.is_some());
    topics.try_for_each(|topic| configs::alter_topic(cluster, topic, &PROMPT_COMPACTION))
}

pub(super) fn compare_internal_logs(cluster: &Cluster) -> Result<Option<Note>> {
    let Some(tombstone_ms) = cluster.internal_tombstone_retention_ms else { return Ok(None) };
    let mut logs = placement::settled(cluster)?;
    logs.retain(|it| [OFFSETS, TRANSACTIONS].contains(&it.topic.as_str()));
    let (mut is_due, mut has_run) = (false, false);
    for log in logs {
        let replicas = read(cluster, &log, false, tombstone_ms)?;
        if let Some((offset, detail)) = difference(&replicas) {
            let log = format!("{}-{}", log.topic, log.partition);
            return Ok(Some(Note::InternalDivergence { log, offset, detail }));
        }
        is_due |= replicas.iter().any(has_old_overwrites);
        has_run |= replicas.iter().any(|it| (records(it).count() as Offset) < it.high_watermark);
    }
    ensure!(has_run || !is_due, "Kafka's own topics were to be compacted, and none was");
    Ok(None)
}

/// Succeeds only if all end at one offset, since a later record may have replaced an earlier one.
pub(super) fn read(
    cluster: &Cluster,
    log: &Placement,
    expires: bool,
    tombstone_ms: u64,
) -> Result<Vec<Log>> {
    let (began, name) = (Instant::now(), format!("{}-{}", log.topic, log.partition));
    let decode =
        |mut batch: fetch::Batch| Ok(RecordBatchDecoder::decode(&mut batch.bytes)?.records);
    let replicas = fetch::read_all(cluster, log, expires, decode)?;
    let is_prompt = began.elapsed() < Duration::from_millis(tombstone_ms);
    ensure!(is_prompt, "reading {name} took longer than it keeps a tombstone");
    let has_caught_up = replicas.iter().map(|it| it.high_watermark).all_equal();
    ensure!(has_caught_up, "the replicas of {name} have not all caught up");
    Ok(replicas)
}

fn records(log: &Log) -> impl Iterator<Item = &Record> {
    log.batches.values().flatten().filter(|it| it.offset < log.high_watermark)
}

fn has_old_overwrites(log: &Log) -> bool {
    let mut first = HashMap::new();
    let mut data = records(log).filter(|it| !it.control);
    data.any(|it| it.timestamp - *first.entry(&it.key).or_insert(it.timestamp) > BUSY_MS)
}

/// Each record key's last committed value, with its offset. A tombstone counts as no record.
fn table(log: &Log) -> BTreeMap<&Option<Bytes>, (Offset, &Bytes)> {
    let (mut open, mut committed) = (HashMap::<i64, Vec<&Record>>::new(), Vec::new());
    for record in records(log) {
        if record.control {
            let ended = open.remove(&record.producer_id).unwrap_or_default();
            committed.extend(ended.into_iter().filter(|_| record.key.as_deref() == Some(&COMMIT)));
        } else if record.transactional {
            open.entry(record.producer_id).or_default().push(record);
        } else {
            committed.push(record);
        }
    }
    committed.sort_by_key(|it| it.offset);
    let last = BTreeMap::from_iter(committed.into_iter().map(|it| (&it.key, it)));
    last.into_iter().filter_map(|(key, it)| Some((key, (it.offset, it.value.as_ref()?)))).collect()
}

pub(super) fn difference(replicas: &[Log]) -> Option<Difference> {
    clash(replicas).or_else(|| differing_value(replicas))
}

/// Compaction removes records, and never changes one.
fn clash(replicas: &[Log]) -> Option<Difference> {
    let held = replicas.iter().flat_map(|log| records(log).map(move |it| (it.offset, (log, it))));
    let (offset, holders) = held
        .into_group_map()
        .into_iter()
        .filter(|(_, holders)| !holders.iter().map(|(_, it)| (&it.key, &it.value)).all_equal())
        .min_by_key(|it| it.0)?;
    let holds = holders.iter().map(|(Replica { node, .. }, Record { key, value, .. })| {
        let [key, value] = [key, value].map(|it| it.as_deref().unwrap_or_default());
        format!(
            "{node} has the record key {} with checksum {:08x}",
            key.escape_ascii(),
            crc32fast::hash(value)
        )
    });
    Some((offset, format!("two records have that offset: {}", holds.format("; "))))
}

fn differing_value(replicas: &[Log]) -> Option<Difference> {
    let tables = replicas.iter().map(table).collect_vec();
    let entries = tables.iter().flatten().map(|(&key, &(offset, _))| (offset, key));
    let (offset, key) =
        entries.filter(|(_, key)| !tables.iter().map(|it| it.get(key)).all_equal()).min()?;
    let holds =
        replicas.iter().zip(&tables).map(|(Replica { node, .. }, table)| match table.get(key) {
            Some((at, value)) => {
                format!("{node} ends on offset {at}, with checksum {:08x}", crc32fast::hash(value))
            }
            None => format!("{node} has no committed value"),
        });
    let key = key.as_deref().unwrap_or_default().escape_ascii();
    Some((offset, format!("for the record key {key}, {}", holds.format("; "))))
}

#[cfg(test)]
mod tests {
    use kafka_protocol::records::TimestampType;
    use shakedown_checker::clues::Clues;

    use super::*;

    /// A word for each offset: `k=v`, a tombstone `k=`, either after `+` in a transaction, `commit`,
    /// `abort`, or `_` for what compaction has removed.
    fn log(text: &str) -> Log {
        let record = |offset, word: &str| {
            let (key, value) = match word {
                "commit" => (&COMMIT[..], "marker"),
                "abort" => (&[0; 4][..], "marker"),
                _ => word
                    .trim_start_matches('+')
                    .split_once('=')
                    .map(|it| (it.0.as_bytes(), it.1))?,
            };
            Some(Record {
                transactional: word.starts_with('+'),
                control: value == "marker",
                delete_horizon: false,
                partition_leader_epoch: 0,
                producer_id: 1,
                producer_epoch: 0,
                timestamp_type: TimestampType::Creation,
                offset,
                sequence: 0,
                timestamp: 0,
                key: Some(key.to_vec().into()),
                value: (!value.is_empty()).then(|| value.to_owned().into()),
                headers: Default::default(),
            })
        };
        let batches =
            (0..).zip(text.split(' ')).map(|(at, word)| (at, Vec::from_iter(record(at, word))));
        let batches = BTreeMap::from_iter(batches);
        Replica { node: "n".into(), high_watermark: batches.len() as Offset, batches }
    }

    fn differ_at(first: &str, second: &str) -> Option<Offset> {
        difference(&[log(first), log(second)]).map(|it| it.0)
    }

    #[test]
    fn replicas_agree_however_far_each_has_compacted() {
        assert_eq!(differ_at("a=1 a=2 b=3", "_ a=2 b=3"), None);
        assert_eq!(differ_at("a=1 a= b=3", "_ _ b=3"), None);
        assert_eq!(differ_at("a=1 +a=2 abort", "a=1 _ _"), None);
        assert_eq!(differ_at("+a=1 a=2 commit", "_ a=2 _"), None);
    }

    #[test]
    fn a_replica_that_missed_a_tombstone_or_a_marker_differs() {
        assert_eq!(differ_at("a=1 _ b=3", "_ _ b=3"), Some(0));
        assert_eq!(differ_at("+a=1 _ +b=2 commit", "_ _ +b=2 commit"), Some(0));
        assert_eq!(differ_at("+a=1 _", "+a=1 commit"), Some(0));
    }

    #[test]
    fn two_records_at_one_offset_differ_even_if_both_are_overwritten_or_aborted() {
        assert_eq!(differ_at("b=0 a=1 a=3", "b=0 a=2 a=3"), Some(1));
        assert_eq!(differ_at("+a=1 abort", "+b=1 abort"), Some(0));
        assert_eq!(differ_at("+a=1 abort a=2", "+a=1 commit a=2"), Some(1));
    }

    #[test]
    fn compaction_is_a_clue_to_a_missed_tombstone_and_not_to_two_records_at_one_offset() {
        let clues: Clues = serde_yaml::from_str(include_str!("../files/clues.yaml")).unwrap();
        let clue = clues.lines.iter().find(|it| it.name == "compaction").unwrap();
        let bears = |other| clue.bears_on(&difference(&[log("a=1 _"), log(other)]).unwrap().1);
        assert_eq!((bears("_ _"), bears("a=2 _")), (true, false));
    }

    #[test]
    fn a_last_value_that_is_missing_or_another_differs() {
        assert_eq!(differ_at("a=1 a=2", "a=1 _"), Some(0));
        assert_eq!(differ_at("a=1 b=2", "a=1 b=3"), Some(1));
    }
}
