//! Assignments, polls and seeks.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{
    BaseConsumer, CommitMode, Consumer, ConsumerContext, ConsumerGroupMetadata, Rebalance,
};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{ClientContext, Message as _};
use shakedown_checker::event::{Key, Offset};
use shakedown_workloads::client::{Batch, Record};
use shakedown_workloads::protocol::{Session, is_sentinel};
use shakedown_workloads::{Binary, Message, value_of};

use super::watchdog::Watchdog;
use super::{
    NO_GROUP, Settings, TOMBSTONE_HEADER, Topics, config, input_header, partition_list, text,
};
use crate::kafka::properties::is_on;
use crate::kafka::settings::STATIC_ID;

/// Part of the only line that tells of the bug `librdkafka-offset-reset`. It is at the level for debugging.
const OFFSET_RESET: &str = "on-going transaction is blocking offset retrieval";

/// librdkafka calls this only from `poll`. It reports lost partitions as revoked.
struct Listener {
    topics: Topics,
    /// Only for the keys that were assigned or revoked since the last poll, and for an error.
    batch: Mutex<Batch>,
    /// Debugging is on for [`OFFSET_RESET`] alone.
    is_terse: bool,
}

impl ClientContext for Listener {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        let is_detail = level as i32 > RDKafkaLogLevel::Warning as i32;
        if !(self.is_terse && is_detail) || message.contains(OFFSET_RESET) {
            eprintln!("consumer {facility}: {message}");
        }
    }

    /// A broker that has heard that all are fenced lists none. The library then drops even its
    /// bootstrap servers, and may never connect again (librdkafka issue 5301).
    fn stats_raw(&self, statistics: &[u8]) {
        let all: serde_json::Value = serde_json::from_slice(statistics).unwrap_or_default();
        let is_server =
            |it: &serde_json::Value| it["source"] == "configured" || it["source"] == "learned";
        if all["brokers"].as_object().is_some_and(|it| !it.values().any(is_server)) {
            self.batch.lock().error = Some("librdkafka has dropped every broker".into());
        }
    }
}

impl ConsumerContext for Listener {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let keys = |list: &rdkafka::TopicPartitionList| -> Vec<Key> {
            let elements = list.elements();
            elements.iter().filter_map(|it| self.topics.key(it.topic(), it.partition())).collect()
        };
        let revoked = match rebalance {
            Rebalance::Assign(list) => {
                eprintln!("the group assigned keys {:?}", keys(list));
                return self.batch.lock().assigned.extend(keys(list));
            }
            Rebalance::Revoke(list) => keys(list),
            Rebalance::Error(_) => consumer.assignment().map(|it| keys(&it)).unwrap_or_default(),
        };
        eprintln!("the group revoked keys {revoked:?}");
        self.batch.lock().revoked.extend(revoked);
    }
}

/// Who commits offsets that are in no transaction.
#[derive(Clone, Copy, PartialEq)]
enum Committer {
    Client,
    /// `enable.auto.commit`, of the offsets that the client has stored.
    AutoFromStored,
    /// `enable.auto.commit`, of all that the client has polled.
    Auto,
}

pub(super) struct Reader {
    consumer: Arc<BaseConsumer<Listener>>,
    pub(super) watchdog: Watchdog,
    topics: Topics,
    timeout: Duration,
    assigned: BTreeSet<Key>,
    subscribed: bool,
    committer: Committer,
    is_transactional: bool,
    /// The generation in which the latest records were polled. A later one might own other keys.
    membership: Option<ConsumerGroupMetadata>,
}

impl Reader {
    pub(super) fn new(settings: &Settings, session: &Session) -> Result<Self, String> {
        let topics = settings.topics.clone();
        let committer = match ["enable.auto.commit", "enable.auto.offset.store"]
            .map(|name| session.group.is_some() && is_on(&settings.consumer, name))
        {
            [false, _] => Committer::Client,
            [true, false] => Committer::AutoFromStored,
            [true, true] => Committer::Auto,
        };
        let mut config = config(&settings.consumer);
        if let Some(prefix) = settings.consumer.get(STATIC_ID) {
            config.set(STATIC_ID, format!("{prefix}-{}", session.name));
        }
        let is_terse = session.group.is_some()
            && session.transactional_id.is_some()
            && matches!(config.log_level, RDKafkaLogLevel::Warning);
        if is_terse {
            config.set("debug", "cgrp").set_log_level(RDKafkaLogLevel::Debug);
        }
        let listener = Listener { topics: topics.clone(), batch: Mutex::default(), is_terse };
        let consumer = config
            .set("enable.auto.commit", (committer != Committer::Client).to_string())
            .set("bootstrap.servers", &settings.bootstrap)
            .set("statistics.interval.ms", "1000")
            .set("group.id", session.group.as_deref().unwrap_or(NO_GROUP))
            .create_with_context(listener)
            .map_err(text)?;
        Ok(Self {
            consumer: Arc::new(consumer),
            watchdog: Watchdog::default(),
            topics,
            timeout: Duration::from_millis(session.timeout_ms),
            assigned: BTreeSet::new(),
            subscribed: false,
            committer,
            is_transactional: session.transactional_id.is_some(),
            membership: None,
        })
    }

    /// Incremental, because a plain `assign` resets the partitions that it keeps.
    pub(super) fn assign(
        &mut self,
        starts: &[(Key, Offset)],
    ) -> Result<Vec<(Key, Offset)>, String> {
        let wanted: BTreeSet<Key> = starts.iter().map(|it| it.0).collect();
        let dropped: Vec<_> = self.assigned.difference(&wanted).map(|&key| (key, 0)).collect();
        let added: Vec<_> =
            starts.iter().copied().filter(|it| !self.assigned.contains(&it.0)).collect();
        self.consumer
            .incremental_unassign(&partition_list(&self.topics, &dropped)?)
            .map_err(text)?;
        self.consumer.incremental_assign(&partition_list(&self.topics, &added)?).map_err(text)?;
        self.assigned = wanted;
        Ok(added)
    }

    pub(super) fn subscribe(&mut self, keys: &[Key]) -> Result<(), String> {
        let topics: BTreeSet<_> = keys.iter().map(|&key| self.topics.partition(key).0).collect();
        self.subscribed = true;
        self.consumer.subscribe(&Vec::from_iter(topics)).map_err(text)
    }

    pub(super) fn poll(&mut self, most: usize, mut wait: Duration) -> Batch {
        let mut batch = Batch { error: self.watchdog.check().err(), ..Batch::default() };
        // A rebalance ends the loop, for the library then returns nothing.
        while batch.records.len() + batch.messages.len() < most && batch.error.is_none() {
            match self.consumer.poll(std::mem::take(&mut wait)) {
                Some(Ok(message)) => {
                    let key = self.topics.key(message.topic(), message.partition());
                    let key = key.expect("only the workload's partitions are assigned");
                    let offset = message.offset();
                    match payload(&message, self.topics.stream(key).has_messages) {
                        Some(payload) => {
                            batch.records.push(Record { key, offset, payload: payload.into() })
                        }
                        None => batch.messages.push((key, offset, whole(&message))),
                    }
                }
                Some(Err(error)) if !is_transient(&error) => batch.error = Some(error.to_string()),
                Some(Err(_)) | None => break,
            }
        }
        let Batch { assigned, revoked, error, .. } =
            std::mem::take(&mut *self.consumer.context().batch.lock());
        batch = Batch { assigned, revoked, error: batch.error.or(error), ..batch };
        if self.is_transactional && self.subscribed && !batch.records.is_empty() {
            self.membership = self.consumer.group_metadata();
            // A member that has lost its place has no generation, and Kafka does not check offsets
            // that come without one.
            if batch.revoked.is_empty() && self.consumer.assignment_lost() {
                batch.error = Some("the group has dropped this member".into());
            }
        }
        batch
    }

    pub(super) fn take_membership(&mut self) -> Option<ConsumerGroupMetadata> {
        self.membership.take()
    }

    pub(super) fn seek(&self, positions: &[(Key, Offset)]) -> Result<(), String> {
        let list = partition_list(&self.topics, positions)?;
        let results = self.consumer.seek_partitions(list, self.timeout).map_err(text)?;
        results.elements().iter().try_for_each(|partition| partition.error().map_err(text))
    }

    pub(super) fn commit(&mut self, offsets: &[(Key, Offset)]) -> Result<(), String> {
        let (consumer, list) = (self.consumer.clone(), partition_list(&self.topics, offsets)?);
        match self.committer {
            Committer::Client => self
                .watchdog
                .call(self.timeout, move || consumer.commit(&list, CommitMode::Sync).map_err(text)),
            Committer::AutoFromStored => consumer.store_offsets(&list).map_err(text),
            Committer::Auto => Ok(()),
        }
    }
}

/// `None` if an application wrote the record. In its topics, only inputs and sentinels are ours.
fn payload<'a>(message: &'a BorrowedMessage, has_messages: bool) -> Option<&'a [u8]> {
    let in_header = |name: &str| message.headers()?.iter().find(|it| it.key == name)?.value;
    if !has_messages {
        return Some(message.payload().or_else(|| in_header(TOMBSTONE_HEADER)).unwrap_or_default());
    }
    let sentinel = || message.payload().filter(|it| value_of(it).is_some_and(is_sentinel));
    in_header(&input_header(message.topic())).or_else(sentinel)
}

fn whole(message: &BorrowedMessage) -> Message {
    let binary = |bytes: &[u8]| Binary(bytes.into());
    let headers = message.headers().into_iter().flat_map(Headers::iter);
    Message {
        record_key: message.key().map(binary),
        value: message.payload().map(binary),
        headers: headers.filter_map(|it| Some((it.key.into(), binary(it.value?)))).collect(),
    }
}

/// Whether the library recovers from an error without skipping a record. After any other,
/// such as a batch that it could not decode, a gap would look like a lost write.
fn is_transient(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{
        AllBrokersDown, BrokerTransportFailure, CoordinatorLoadInProgress, CoordinatorNotAvailable,
        NotCoordinator, OperationTimedOut, Resolve,
    };
    matches!(
        error,
        KafkaError::PartitionEOF(_)
            | KafkaError::MessageConsumption(
                AllBrokersDown
                    | BrokerTransportFailure
                    | CoordinatorLoadInProgress
                    | CoordinatorNotAvailable
                    | NotCoordinator
                    | OperationTimedOut
                    | Resolve
            )
    )
}
