//! Kafka's admin client, in its wire protocol: librdkafka cannot ask one chosen broker.

mod access;
mod admin;
mod backlog;
mod cluster;
mod compacted;
pub(super) mod configs;
mod features;
mod fetch;
mod groups;
mod placement;
mod prepare;
pub(super) mod quorum;
mod replicas;
mod share;

use std::borrow::Cow;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};
use shakedown_checker::event::{Key, Note, Replication};
use shakedown_nemesis::{NodeName, Role};

pub(super) use access::Access;
pub(super) use admin::Admin;
pub(super) use cluster::{Cluster, TopicSettings};
pub(super) use placement::{Disk, Placement};

use super::request::SLOW;
use crate::ReadBack;
use crate::probe::{Probe, Query, unsupported};
use cluster::Coordinator;
use features::Levels;

/// Coordinates one of the workload's transactional ids.
pub(super) const TXN_COORDINATOR: Role = Role::Own(Cow::Borrowed("txn-coordinator"));
/// Coordinates the workload's consumer group.
pub(super) const GROUP_COORDINATOR: Role = Role::Own(Cow::Borrowed("group-coordinator"));

struct KafkaProbe {
    cluster: Cluster,
    /// The feature levels from which they are being raised.
    levels: Option<Levels>,
    alone: share::Alone,
}

pub(super) fn new(settings: Value) -> Result<Box<dyn Probe>> {
    Ok(Box::new(KafkaProbe {
        cluster: serde_json::from_value(settings)?,
        levels: None,
        alone: None,
    }))
}

impl Probe for KafkaProbe {
    fn prepare(&mut self) -> Result<Vec<String>> {
        prepare::prepare(&mut self.cluster).map(|()| Vec::new())
    }

    fn read_back(&mut self) -> Result<ReadBack> {
        let mut read_back = configs::read_back(&self.cluster)?;
        for (name, refusal) in access::prove(&self.cluster)?.0 {
            read_back.entry("security".into()).or_default().insert(name, Some(refusal));
        }
        Ok(read_back)
    }

    fn replication(&mut self) -> Result<Vec<Replication>> {
        self.cluster.replication()
    }

    fn roll_call(&mut self) -> Result<()> {
        self.cluster.metadata(SLOW).into_iter().try_for_each(|view| view.map(drop))
    }

    fn holders(&mut self, role: Role) -> Result<Vec<NodeName>> {
        let cluster = &self.cluster;
        let coordinators = |kind, names: &[String]| -> Vec<i32> {
            // Each look-up can wait for a silent broker, and a few are enough to find a target.
            names.iter().take(4).filter_map(|name| cluster.coordinator(kind, name).ok()).collect()
        };
        let ids = match role {
            Role::Controller => quorum::leader(cluster).into_iter().collect(),
            _ if role == TXN_COORDINATOR && cluster.transactional_ids.is_empty() => {
                let ids = groups::transactional_ids(cluster, &[]).flatten().flatten();
                coordinators(Coordinator::Transaction, &ids.collect_vec())
            }
            _ if role == TXN_COORDINATOR => coordinators(
                Coordinator::Transaction,
                &cluster.transactional_ids.values().cloned().collect_vec(),
            ),
            _ if role == GROUP_COORDINATOR => coordinators(Coordinator::Group, &cluster.groups),
            _ => bail!("the probe cannot look up the {role}"),
        };
        Ok(ids.into_iter().sorted().dedup().map(|id| NodeName(cluster.node_name(id))).collect())
    }

    fn compare_replicas(&mut self, key: Key) -> Result<Option<Note>> {
        replicas::compare(&self.cluster, key)
    }

    fn compare_internal_logs(&mut self) -> Result<Option<Note>> {
        compacted::compare_internal_logs(&self.cluster)
    }

    fn other(&mut self, query: Query) -> Result<Value> {
        let Self { cluster, levels, alone } = self;
        Ok(match query {
            Query::Fence(id) => json!(admin::fence(cluster, &id)?),
            Query::CommittedOffsets(group, keys) => json!(admin::offsets(cluster, &group, &keys)?),
            Query::StartGroup(group, keys) => json!(groups::start(cluster, &group, &keys)?),
            Query::Groups => json!(groups::states(cluster)),
            Query::NoBacklog => json!(backlog::ensure_none(cluster)?),
            Query::OpenTransactions => groups::transactional_ids(cluster, &["Ongoing"])
                .flatten_ok()
                .collect::<Result<_>>()?,
            Query::Consumers => json!(share::consumers(cluster, alone)?),
            Query::Admin(request) => match request.get("finalize") {
                Some(to) => json!(features::finalize(cluster, Levels::deserialize(to)?, levels)?),
                None => admin::perform(cluster, serde_json::from_value(request)?)?,
            },
            query => unsupported(&query)?,
        })
    }
}
