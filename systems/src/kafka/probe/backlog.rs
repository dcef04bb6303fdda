//! Whether a group has anything left to read. Its offset cannot say, since markers and aborted records
//! take offsets too.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, bail, ensure};
use bytes::Buf;
use itertools::Itertools;
use kafka_protocol::messages::MetadataRequest;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use shakedown_checker::event::Offset;

use super::cluster::Cluster;
use super::fetch::{self, Batch, Reader};
use super::groups::{self, Group};
use crate::Endpoint;
use crate::kafka::request::{SLOW, topic_name};

/// Where a batch's header has these.
const ATTRIBUTES: usize = 21;
const PRODUCER_ID: usize = 43;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;

/// Fails with the first backlog. A group that the suite does not name counts only while it has
/// members and commits, since an application may leave such groups behind.
pub(super) fn ensure_none(cluster: &Cluster) -> Result<()> {
    let listed: Vec<_> = groups::names(cluster).flatten_ok().try_collect()?;
    for name in cluster.groups.iter().chain(&listed).unique() {
        let group = groups::describe(cluster, name, true)
            .with_context(|| format!("`{name}` has no settled offsets"))?;
        if cluster.groups.contains(name) || !(group.members.is_empty() || group.offsets.is_empty())
        {
            ensure_done(cluster, &group).with_context(|| format!("`{name}` is behind"))?;
        }
    }
    Ok(())
}

fn ensure_done(cluster: &Cluster, Group { members, offsets }: &Group) -> Result<()> {
    // Each group starts with offset 0 of every input, also of one that only another group reads.
    let read = offsets.iter().filter(|it| it.1 > 0);
    let partitions = read.map(|it| &it.0).chain(members.iter().flat_map(|it| &it.1));
    let topics = BTreeSet::from_iter(partitions.map(|it| &it.0)).into_iter();
    let topics = topics.map(|it| MetadataRequestTopic::default().with_name(Some(topic_name(it))));
    let request = MetadataRequest::default()
        .with_topics(Some(topics.collect()))
        .with_allow_auto_topic_creation(false);
    for topic in cluster.call(cluster.any_broker()?, 9, &request, SLOW)?.topics {
        let name = topic.name.unwrap_or_default().to_string();
        for it in topic.partitions {
            let partition = (name.clone(), it.partition_index);
            let committed = offsets.iter().find(|it| it.0 == partition).map_or(0, |it| it.1);
            let read = ensure_read(cluster, cluster.broker(it.leader_id.0)?, &partition, committed);
            read.with_context(|| {
                format!("it has committed offset {committed} of {name}-{}", it.partition_index)
            })?;
        }
    }
    Ok(())
}

fn ensure_read(
    cluster: &Cluster,
    leader: &Endpoint,
    (topic, number): &groups::Partition,
    mut next: Offset,
) -> Result<()> {
    loop {
        let data = fetch::once(cluster, leader, Reader::OfCommitted, (topic, *number), next)?;
        ensure!(data.last_stable_offset >= data.high_watermark, "a transaction is open there");
        let aborts = data
            .aborted_transactions
            .iter()
            .flatten()
            .map(|it| (it.first_offset, it.producer_id.0));
        let (mut aborts, mut aborting, before) = (aborts.sorted().peekable(), HashSet::new(), next);
        for Batch { first_offset, last_offset, bytes, .. } in
            fetch::split_batches(data.records.unwrap_or_default())
        {
            aborting.extend(aborts.peeking_take_while(|it| it.0 <= last_offset).map(|it| it.1));
            let (attributes, producer) =
                (bytes.slice(ATTRIBUTES..).get_i16(), bytes.slice(PRODUCER_ID..).get_i64());
            if attributes & CONTROL != 0 {
                aborting.remove(&producer);
            } else if attributes & TRANSACTIONAL == 0 || !aborting.contains(&producer) {
                bail!("there is a record at {}", first_offset.max(next));
            }
            next = last_offset + 1;
        }
        if next == before || next >= data.high_watermark {
            return Ok(());
        }
    }
}
