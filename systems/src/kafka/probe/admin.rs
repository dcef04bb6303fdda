//! The requests behind Kafka's own faults, and those that settle a workload.

use std::net::IpAddr;

use anyhow::{Context, Result};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{
    DescribeProducersRequest, DescribeTransactionsRequest, ElectLeadersRequest,
    InitProducerIdRequest, OffsetFetchRequest,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shakedown_checker::event::{Key, Offset};

use super::cluster::{Cluster, Coordinator};
use super::placement::{self, Placement};
use super::{groups, quorum};
use crate::Endpoint;
use crate::kafka::request::{SLOW, check, check_unless, string, topic_name};

/// Each can safely be asked twice.
#[derive(Serialize, Deserialize)]
pub(in crate::kafka) enum Admin {
    /// Moves a key to these brokers. The first is its preferred leader.
    Reassign {
        key: Key,
        replicas: Vec<String>,
    },
    /// Makes a key's preferred leader its leader.
    Elect {
        key: Key,
    },
    /// Where every partition is, once all are in sync.
    Placements,
    /// Starts to move these partitions.
    Place(Vec<Placement>),
    /// Makes the controller forget a broker.
    Unregister {
        node: String,
    },
    /// How many partitions a key's topic has.
    CountPartitions {
        key: Key,
    },
    /// Gives it at least so many.
    Grow {
        key: Key,
        count: i32,
    },
    /// A broker's log folders.
    Disks {
        node: String,
    },
    /// The id of each voter's folder, by its node.
    Voters,
    RemoveVoter {
        node: String,
    },
    AddVoter {
        node: String,
        old_folder: String,
    },
    /// Whether any consumer group has a member at this address.
    IsMember(IpAddr),
    /// Whether the brokers know a client's transactional id or, if it has none, any producer id.
    Remembers {
        client: String,
    },
}

pub(super) fn perform(cluster: &Cluster, request: Admin) -> Result<Value> {
    let topic = |key| cluster.topics.partition(key).0;
    Ok(match request {
        Admin::Reassign { key, replicas } => {
            let (topic, partition) = cluster.topics.partition(key);
            let wanted = Placement { topic: topic.into(), partition, replicas };
            json!(placement::reassign(cluster, leader(cluster, key)?, &[wanted])?)
        }
        Admin::Elect { key } => json!(elect(cluster, key)?),
        Admin::Placements => json!(placement::settled(cluster)?),
        Admin::Place(wanted) => {
            json!(placement::reassign(cluster, cluster.any_broker()?, &wanted)?)
        }
        Admin::Unregister { node } => json!(placement::unregister(cluster, &node)?),
        Admin::CountPartitions { key } => json!(placement::count_partitions(cluster, topic(key))?),
        Admin::Grow { key, count } => json!(placement::grow(cluster, topic(key), count)?),
        Admin::Disks { node } => json!(placement::disks(cluster, &node)?),
        Admin::Voters => json!(quorum::voters(cluster)?),
        Admin::RemoveVoter { node } => json!(quorum::remove_voter(cluster, &node)?),
        Admin::AddVoter { node, old_folder } => {
            json!(quorum::add_voter(cluster, &node, &old_folder)?)
        }
        Admin::IsMember(address) => {
            let groups = groups::states(cluster);
            let is_whole =
                cluster.groups.iter().all(|name| groups.iter().any(|it| it.name == *name));
            let is_member =
                groups.iter().flat_map(|it| &it.members).any(|it| it.address == address);
            json!(is_whole.then_some(is_member).context("a group's coordinator does not answer")?)
        }
        Admin::Remembers { client } => json!(match cluster.transactional_ids.get(&client) {
            Some(id) => knows_transactional_id(cluster, id)?,
            None => knows_a_producer(cluster)?,
        }),
    })
}

/// Any broker forwards to the controller; a leader is the likeliest to reach it.
fn leader(cluster: &Cluster, key: Key) -> Result<&Endpoint> {
    cluster.broker(cluster.partition(key)?.leader.context("the key has no leader")?)
}

fn elect(cluster: &Cluster, key: Key) -> Result<()> {
    let (topic, partition) = cluster.topics.partition(key);
    let topic = TopicPartitions::default().with_topic(topic_name(topic));
    let request = ElectLeadersRequest::default()
        .with_topic_partitions(Some(vec![topic.with_partitions(vec![partition])]));
    let answer = cluster.call(leader(cluster, key)?, 2, &request, SLOW)?;
    check(answer.error_code, None)?;
    answer.replica_election_results.iter().flat_map(|it| &it.partition_result).try_for_each(|it| {
        check_unless(ResponseError::ElectionNotNeeded, it.error_code, it.error_message.as_ref())
    })
}

fn knows_transactional_id(cluster: &Cluster, id: &str) -> Result<bool> {
    let coordinator = cluster.broker(cluster.coordinator(Coordinator::Transaction, id)?)?;
    let request =
        DescribeTransactionsRequest::default().with_transactional_ids(vec![string(id).into()]);
    let state = cluster.call(coordinator, 0, &request, SLOW)?.transaction_states.pop();
    let code = state.context("the answer is empty")?.error_code;
    check_unless(ResponseError::TransactionalIdNotFound, code, None).map(|()| code == 0)
}

fn knows_a_producer(cluster: &Cluster) -> Result<bool> {
    for key in cluster.topics.keys() {
        let (topic, partition) = cluster.topics.partition(key);
        let topic = TopicRequest::default().with_name(topic_name(topic));
        let request = DescribeProducersRequest::default()
            .with_topics(vec![topic.with_partition_indexes(vec![partition])]);
        let answer = cluster.call(leader(cluster, key)?, 0, &request, SLOW)?;
        let found = answer.topics.iter().flat_map(|it| &it.partitions).next();
        let found = found.context("the answer names no partition")?;
        check(found.error_code, found.error_message.as_ref())?;
        if !found.active_producers.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn fence(cluster: &Cluster, transactional_id: &str) -> Result<()> {
    let request = InitProducerIdRequest::default()
        .with_transactional_id(Some(string(transactional_id).into()))
        .with_transaction_timeout_ms(1000);
    let coordinator = cluster.coordinator(Coordinator::Transaction, transactional_id)?;
    check(cluster.call(cluster.broker(coordinator)?, 2, &request, SLOW)?.error_code, None)
}

pub(super) fn offsets(cluster: &Cluster, group: &str, keys: &[Key]) -> Result<Vec<(Key, Offset)>> {
    let coordinator = cluster.coordinator(Coordinator::Group, group)?;
    let offset_of = |&key| {
        let (topic, partition) = cluster.topics.partition(key);
        let topic = OffsetFetchRequestTopic::default()
            .with_name(topic_name(topic))
            .with_partition_indexes(vec![partition]);
        let request = OffsetFetchRequest::default()
            .with_group_id(string(group).into())
            .with_topics(Some(vec![topic]))
            .with_require_stable(true);
        let answer = cluster.call(cluster.broker(coordinator)?, 7, &request, SLOW)?;
        check(answer.error_code, None)?;
        let found = answer.topics.iter().flat_map(|it| &it.partitions).next();
        let found = found.context("the answer names no partition")?;
        check(found.error_code, None)?;
        Ok((key, found.committed_offset.max(0)))
    };
    keys.iter().map(offset_of).collect()
}
