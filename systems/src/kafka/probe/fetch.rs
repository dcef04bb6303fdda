//! Reads a partition from each of its replicas, followers too.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bytes::Bytes;
use itertools::Itertools;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{BrokerId, FetchRequest, ListOffsetsRequest};
use shakedown_checker::event::Offset;

use super::cluster::Cluster;
use super::placement::Placement;
use crate::Endpoint;
use crate::kafka::request::{SLOW, check, topic_name};

/// The replica id with which Kafka's own tools may read from a follower.
const DEBUGGING_CONSUMER: BrokerId = BrokerId(-2);
const EARLIEST: i64 = -2;
const FETCH_BYTES: i32 = 8 << 20;

/// What one replica holds, as something made of each batch.
pub(super) struct Replica<T> {
    pub(super) node: String,
    /// By first offset.
    pub(super) batches: BTreeMap<Offset, T>,
    pub(super) high_watermark: Offset,
}

/// A record batch. Only its header has been read, so it may be compressed or damaged.
pub(super) struct Batch {
    pub(super) first_offset: Offset,
    pub(super) last_offset: Offset,
    pub(super) leader_epoch: i32,
    pub(super) bytes: Bytes,
}

/// Reads each from offset 0 or, under retention, from the first that all still have.
pub(super) fn read_all<T>(
    cluster: &Cluster,
    log: &Placement,
    has_retention: bool,
    digest: impl Fn(Batch) -> Result<T>,
) -> Result<Vec<Replica<T>>> {
    let brokers: Vec<_> =
        log.replicas.iter().map(|it| cluster.broker(cluster.id(it)?)).try_collect()?;
    let mut starts =
        brokers.iter().filter(|_| has_retention).map(|it| first_offset(cluster, log, it));
    let start = starts.fold_ok(0, Offset::max)?;
    brokers.iter().map(|broker| read(cluster, log, broker, start, &digest)).collect()
}

fn first_offset(cluster: &Cluster, log: &Placement, broker: &Endpoint) -> Result<Offset> {
    let wanted = ListOffsetsPartition::default().with_partition_index(log.partition);
    let topic = ListOffsetsTopic::default().with_name(topic_name(&log.topic));
    let request = ListOffsetsRequest::default()
        .with_replica_id(DEBUGGING_CONSUMER)
        .with_topics(vec![topic.with_partitions(vec![wanted.with_timestamp(EARLIEST)])]);
    let answer = cluster.call(broker, 5, &request, SLOW)?;
    let found = answer.topics.iter().flat_map(|it| &it.partitions).next();
    let found = found.context("the answer names no partition")?;
    check(found.error_code, None).map(|()| found.offset)
}

fn read<T>(
    cluster: &Cluster,
    log: &Placement,
    broker: &Endpoint,
    mut next: Offset,
    digest: impl Fn(Batch) -> Result<T>,
) -> Result<Replica<T>> {
    let mut batches = BTreeMap::new();
    loop {
        let data = once(cluster, broker, Reader::OfReplica, (&log.topic, log.partition), next)?;
        let before = next;
        for batch in split_batches(data.records.unwrap_or_default()) {
            next = next.max(batch.last_offset.saturating_add(1));
            batches.insert(batch.first_offset, digest(batch)?);
        }
        if next == before || next >= data.high_watermark {
            let (node, high_watermark) = (broker.node.to_string(), data.high_watermark);
            return Ok(Replica { node, batches, high_watermark });
        }
    }
}

/// Whose view of a partition a fetch gets.
pub(super) enum Reader {
    OfReplica,
    /// A `read_committed` consumer's, at the leader.
    OfCommitted,
}

pub(super) fn once(
    cluster: &Cluster,
    broker: &Endpoint,
    reader: Reader,
    (topic, partition): (&str, i32),
    offset: Offset,
) -> Result<PartitionData> {
    let wanted = FetchPartition::default()
        .with_partition(partition)
        .with_fetch_offset(offset)
        .with_partition_max_bytes(FETCH_BYTES);
    let topic = FetchTopic::default().with_topic(topic_name(topic));
    let request = FetchRequest::default().with_topics(vec![topic.with_partitions(vec![wanted])]);
    let request = match reader {
        Reader::OfReplica => request.with_replica_id(DEBUGGING_CONSUMER),
        Reader::OfCommitted => request.with_isolation_level(1),
    };
    let answer = cluster.call(broker, 11, &request, SLOW)?;
    check(answer.error_code, None)?;
    let data = answer.responses.into_iter().flat_map(|it| it.partitions).next();
    let data = data.context("the answer names no partition")?;
    check(data.error_code, None).map(|()| data)
}

pub(super) fn split_batches(mut rest: Bytes) -> impl Iterator<Item = Batch> {
    std::iter::from_fn(move || {
        let int_at = |at: usize| Some(i32::from_be_bytes(*rest.get(at..)?.first_chunk()?));
        let first_offset = i64::from_be_bytes(*rest.first_chunk()?);
        let (length, leader_epoch, last_delta) = (int_at(8)?, int_at(12)?, int_at(23)?);
        // The last batch of a fetch may be cut short.
        let length = Some(12 + usize::try_from(length).ok()?).filter(|&it| it <= rest.len())?;
        let last_offset = first_offset.saturating_add(last_delta.into());
        Some(Batch { first_offset, last_offset, leader_epoch, bytes: rest.split_to(length) })
    })
}
