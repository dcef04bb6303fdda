//! An application's consumer groups and transactions, whose names the probe must find out.

use anyhow::{Context, Result};
use bytes::Buf;
use itertools::Itertools;
use kafka_protocol::messages::describe_groups_response::DescribedGroupMember;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerProtocolAssignment, DescribeGroupsRequest,
    ListGroupsRequest, ListTransactionsRequest, OffsetCommitRequest, OffsetFetchRequest,
};
use kafka_protocol::protocol::Decodable;
use shakedown_checker::event::{Key, Offset};
use shakedown_workloads::{GroupState, Member};

use super::cluster::{Cluster, Coordinator};
use crate::Endpoint;
use crate::kafka::request::{QUICK, SLOW, check, string, topic_name};

/// A topic's name, and a partition's number.
pub(super) type Partition = (String, i32);

/// One group, as its coordinator tells it.
pub(super) struct Group {
    /// Each member's host, and what it holds.
    pub(super) members: Vec<(String, Vec<Partition>)>,
    pub(super) offsets: Vec<(Partition, Offset)>,
}

pub(super) fn start(cluster: &Cluster, group: &str, keys: &[Key]) -> Result<()> {
    let topics =
        keys.iter().map(|&key| cluster.topics.partition(key)).into_group_map().into_iter().map(
            |(topic, numbers)| {
                let at_zero =
                    |number| OffsetCommitRequestPartition::default().with_partition_index(number);
                OffsetCommitRequestTopic::default()
                    .with_name(topic_name(topic))
                    .with_partitions(numbers.into_iter().map(at_zero).collect())
            },
        );
    let request = OffsetCommitRequest::default()
        .with_group_id(string(group).into())
        .with_topics(topics.collect());
    let answer = cluster.call(coordinator(cluster, group)?, 8, &request, SLOW)?;
    answer.topics.iter().flat_map(|it| &it.partitions).try_for_each(|it| check(it.error_code, None))
}

pub(super) fn states(cluster: &Cluster) -> Vec<GroupState> {
    let key = |(topic, number): &Partition| cluster.topics.key(topic, *number);
    let state = |name: String| {
        let Group { members, offsets } = describe(cluster, &name, false).ok()?;
        let member = |(host, held): &(String, Vec<_>)| {
            Some(Member {
                address: host.rsplit('/').next()?.parse().ok()?,
                holds: held.iter().map(key).collect(),
            })
        };
        let offsets =
            offsets.iter().filter_map(|(partition, offset)| Some((key(partition)?, *offset)));
        Some(GroupState {
            name,
            members: members.iter().filter_map(member).collect(),
            offsets: offsets.sorted().collect(),
        })
    };
    names(cluster).flatten().flatten().sorted().dedup().filter_map(state).collect()
}

/// The groups of consumers that each broker coordinates.
pub(super) fn names(cluster: &Cluster) -> impl Iterator<Item = Result<Vec<String>>> {
    cluster.ask_all(4, &ListGroupsRequest::default(), QUICK).into_iter().map(|answer| {
        let answer = answer?;
        check(answer.error_code, None)?;
        let groups = answer
            .groups
            .iter()
            .filter(|it| ["", "consumer", "streams"].contains(&it.protocol_type.as_str()));
        Ok(groups.map(|it| it.group_id.to_string()).collect())
    })
}

/// If `is_stable`, it fails while a transaction is about to change the offsets.
pub(super) fn describe(cluster: &Cluster, name: &str, is_stable: bool) -> Result<Group> {
    let broker = coordinator(cluster, name)?;
    let request = OffsetFetchRequest::default()
        .with_group_id(string(name).into())
        .with_topics(None)
        .with_require_stable(is_stable);
    let answer = cluster.call(broker, 7, &request, QUICK)?;
    check(answer.error_code, None)?;
    let mut offsets = Vec::new();
    for topic in &answer.topics {
        for it in &topic.partitions {
            check(it.error_code, None)?;
            offsets
                .push(((topic.name.to_string(), it.partition_index), it.committed_offset.max(0)));
        }
    }
    Ok(Group { members: members(cluster, broker, name)?, offsets })
}

/// Each protocol has a request of its own, and takes any other's group for dead.
fn members(
    cluster: &Cluster,
    broker: &Endpoint,
    name: &str,
) -> Result<Vec<(String, Vec<Partition>)>> {
    let partitions = |topic: &str, numbers: &[i32]| {
        numbers.iter().map(|&it| (topic.to_owned(), it)).collect_vec()
    };
    let request = DescribeGroupsRequest::default().with_groups(vec![string(name).into()]);
    let classic = cluster
        .call(broker, 5, &request, QUICK)?
        .groups
        .pop()
        .context("the answer names no group")?;
    if classic.group_state.as_str() != "Dead" {
        check(classic.error_code, None)?;
        let member = |it: &DescribedGroupMember| {
            let topics = assignment(it).unwrap_or_default().assigned_partitions;
            (
                it.client_host.to_string(),
                topics.iter().flat_map(|it| partitions(&it.topic, &it.partitions)).collect(),
            )
        };
        return Ok(classic.members.iter().map(member).collect());
    }
    let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![string(name).into()]);
    let groups = cluster.call(broker, 0, &request, QUICK)?.groups;
    let members = groups.iter().flat_map(|it| &it.members).map(|it| {
        let topics = it.assignment.topic_partitions.iter();
        (
            it.client_host.to_string(),
            topics.flat_map(|it| partitions(&it.topic_name, &it.partitions)).collect(),
        )
    });
    Ok(members.collect())
}

/// Every version begins as the first does.
fn assignment(member: &DescribedGroupMember) -> Option<ConsumerProtocolAssignment> {
    let mut bytes = member.member_assignment.clone();
    bytes.try_get_i16().ok()?;
    ConsumerProtocolAssignment::decode(&mut bytes, 0).ok()
}

fn coordinator<'a>(cluster: &'a Cluster, group: &str) -> Result<&'a Endpoint> {
    cluster.broker(cluster.coordinator(Coordinator::Group, group)?)
}

/// The transactional ids that each broker has in these states, or with none in any.
pub(super) fn transactional_ids(
    cluster: &Cluster,
    states: &[&str],
) -> impl Iterator<Item = Result<Vec<String>>> {
    let request = ListTransactionsRequest::default()
        .with_state_filters(states.iter().map(|it| string(it)).collect());
    cluster.ask_all(0, &request, QUICK).into_iter().map(|answer| {
        let answer = answer?;
        check(answer.error_code, None)?;
        Ok(answer.transaction_states.iter().map(|it| it.transactional_id.to_string()).collect())
    })
}
