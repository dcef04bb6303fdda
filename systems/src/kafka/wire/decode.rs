//! Decodes the fields of a frame that bear on transactions. The frame itself is never changed.

use std::collections::HashMap;

use bytes::{Buf, Bytes};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{self as kafka, ApiKey, ProducerId, TopicName};
use kafka_protocol::protocol::{Decodable, HeaderVersion, Message};

use super::tap::{Batch, Fields, PartitionFields, Producer};
use super::txn_offset_commit_v6;
use crate::description::full_host_name;

#[derive(Default)]
pub(super) struct Decoder {
    /// Topics' names by their ids, which newer requests have instead.
    topics: HashMap<u128, String>,
}

impl Decoder {
    /// `None` for an API or a version that is not read. `bytes` begin with the header.
    pub(super) fn request(&self, key: ApiKey, version: i16, bytes: Bytes) -> Option<Fields> {
        let body = Body { version, bytes };
        Some(match key {
            ApiKey::FindCoordinator => {
                let it: kafka::FindCoordinatorRequest = body.request()?;
                let name = Some(it.coordinator_keys.first().unwrap_or(&it.key).to_string());
                match it.key_type {
                    0 => Fields { group: name, ..Fields::default() },
                    _ => Fields { transactional_id: name, ..Fields::default() },
                }
            }
            ApiKey::InitProducerId => {
                let it: kafka::InitProducerIdRequest = body.request()?;
                sender(it.transactional_id, it.producer_id, it.producer_epoch)
            }
            ApiKey::AddPartitionsToTxn => {
                let it: kafka::AddPartitionsToTxnRequest = body.request()?;
                let partitions = it.v3_and_below_topics.iter().flat_map(|topic| {
                    topic.partitions.iter().map(|&number| partition(topic.name.as_str(), number))
                });
                let (id, epoch) = (it.v3_and_below_producer_id, it.v3_and_below_producer_epoch);
                let sender = sender(Some(it.v3_and_below_transactional_id), id, epoch);
                Fields { partitions: partitions.collect(), ..sender }
            }
            ApiKey::Produce => self.produce_request(body.request()?),
            ApiKey::AddOffsetsToTxn => {
                let it: kafka::AddOffsetsToTxnRequest = body.request()?;
                let sender = sender(Some(it.transactional_id), it.producer_id, it.producer_epoch);
                Fields { group: Some(it.group_id.to_string()), ..sender }
            }
            ApiKey::TxnOffsetCommit => {
                let it = match version {
                    txn_offset_commit_v6::VERSION => {
                        txn_offset_commit_v6::request(body.bytes, |id| self.name(id))?
                    }
                    _ => body.request()?,
                };
                let partitions = it.topics.iter().flat_map(|topic| {
                    topic.partitions.iter().map(|it| PartitionFields {
                        offset: Some(it.committed_offset),
                        ..partition(topic.name.as_str(), it.partition_index)
                    })
                });
                let sender = sender(Some(it.transactional_id), it.producer_id, it.producer_epoch);
                let group = Some(it.group_id.to_string());
                Fields { group, partitions: partitions.collect(), ..sender }
            }
            ApiKey::EndTxn => {
                let it: kafka::EndTxnRequest = body.request()?;
                let sender = sender(Some(it.transactional_id), it.producer_id, it.producer_epoch);
                Fields { commit: Some(it.committed), ..sender }
            }
            ApiKey::Fetch => self.fetch_request(body.request()?),
            _ => return None,
        })
    }

    /// As [`Self::request`].
    pub(super) fn response(&mut self, key: ApiKey, version: i16, bytes: Bytes) -> Option<Fields> {
        let body = Body { version, bytes };
        Some(match key {
            ApiKey::Metadata => {
                let topics = body.response::<kafka::MetadataResponse>()?.topics.into_iter();
                let named = topics.filter_map(|it| Some((it.topic_id.as_u128(), it.name?)));
                self.topics.extend(named.map(|(id, name)| (id, name.to_string())));
                return None;
            }
            ApiKey::FindCoordinator => {
                let it: kafka::FindCoordinatorResponse = body.response()?;
                let first = it.coordinators.first().map(|it| (&it.host, it.error_code));
                let (host, code) = first.unwrap_or((&it.host, it.error_code));
                let node = host.trim_end_matches(&full_host_name(""));
                Fields { coordinator: (code == 0).then(|| node.into()), ..errors([code]) }
            }
            ApiKey::InitProducerId => {
                let it: kafka::InitProducerIdResponse = body.response()?;
                let producer = producer(it.producer_id.0, it.producer_epoch);
                Fields { producer, ..errors([it.error_code]) }
            }
            ApiKey::AddPartitionsToTxn => {
                let it: kafka::AddPartitionsToTxnResponse = body.response()?;
                let topics = it.results_by_topic_v3_and_below.iter();
                let partitions = topics.flat_map(|it| &it.results_by_partition);
                errors(partitions.map(|it| it.partition_error_code).chain([it.error_code]))
            }
            ApiKey::Produce => self.produce_response(&body.response()?),
            ApiKey::AddOffsetsToTxn => {
                errors([body.response::<kafka::AddOffsetsToTxnResponse>()?.error_code])
            }
            ApiKey::TxnOffsetCommit => {
                let it = match version {
                    txn_offset_commit_v6::VERSION => txn_offset_commit_v6::response(body.bytes)?,
                    _ => body.response()?,
                };
                errors(it.topics.iter().flat_map(|it| &it.partitions).map(|it| it.error_code))
            }
            ApiKey::EndTxn => {
                let it: kafka::EndTxnResponse = body.response()?;
                let producer = producer(it.producer_id.0, it.producer_epoch);
                Fields { producer, ..errors([it.error_code]) }
            }
            ApiKey::OffsetCommit => {
                let it: kafka::OffsetCommitResponse = body.response()?;
                errors(it.topics.iter().flat_map(|it| &it.partitions).map(|it| it.error_code))
            }
            ApiKey::Fetch => self.fetch_response(&body.response()?),
            _ => return None,
        })
    }

    fn produce_request(&self, request: kafka::ProduceRequest) -> Fields {
        let partitions = request.topic_data.iter().flat_map(|topic| {
            topic.partition_data.iter().map(|it| PartitionFields {
                batches: batches(it.records.as_deref().unwrap_or_default()),
                ..partition(self.topic(&topic.name, topic.topic_id.as_u128()), it.index)
            })
        });
        let partitions: Vec<_> = partitions.collect();
        Fields {
            transactional_id: request.transactional_id.map(|id| id.to_string()),
            producer: partitions.iter().flat_map(|it| &it.batches).find_map(|it| it.producer),
            partitions,
            ..Fields::default()
        }
    }

    fn produce_response(&self, response: &kafka::ProduceResponse) -> Fields {
        let topics = response.responses.iter();
        let partitions = topics.clone().flat_map(|topic| {
            topic.partition_responses.iter().map(|it| PartitionFields {
                offset: known(it.base_offset),
                ..partition(self.topic(&topic.name, topic.topic_id.as_u128()), it.index)
            })
        });
        let codes = topics.flat_map(|it| &it.partition_responses).map(|it| it.error_code);
        Fields { partitions: partitions.collect(), ..errors(codes) }
    }

    fn fetch_request(&self, request: kafka::FetchRequest) -> Fields {
        let partitions = request.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|it| PartitionFields {
                offset: Some(it.fetch_offset),
                ..partition(self.topic(&topic.topic, topic.topic_id.as_u128()), it.partition)
            })
        });
        let read_committed = Some(request.isolation_level == 1);
        Fields { read_committed, partitions: partitions.collect(), ..Fields::default() }
    }

    fn fetch_response(&self, response: &kafka::FetchResponse) -> Fields {
        let topics = response.responses.iter();
        let partitions = topics.clone().flat_map(|topic| {
            topic.partitions.iter().map(|it| PartitionFields {
                high_watermark: known(it.high_watermark),
                last_stable_offset: known(it.last_stable_offset),
                aborted: (it.aborted_transactions.iter().flatten())
                    .map(|it| (it.producer_id.0, it.first_offset))
                    .collect(),
                batches: batches(it.records.as_deref().unwrap_or_default()),
                ..partition(self.topic(&topic.topic, topic.topic_id.as_u128()), it.partition_index)
            })
        });
        let codes = topics.flat_map(|it| &it.partitions).map(|it| it.error_code);
        Fields { partitions: partitions.collect(), ..errors(codes.chain([response.error_code])) }
    }

    fn topic(&self, name: &TopicName, id: u128) -> String {
        if name.is_empty() { self.name(id) } else { name.to_string() }
    }

    fn name(&self, id: u128) -> String {
        self.topics.get(&id).cloned().unwrap_or_else(|| format!("{id:032x}"))
    }
}

struct Body {
    version: i16,
    bytes: Bytes,
}

impl Body {
    fn request<M: Message + HeaderVersion + Decodable>(self) -> Option<M> {
        self.read::<kafka::RequestHeader, M>()
    }

    fn response<M: Message + HeaderVersion + Decodable>(self) -> Option<M> {
        self.read::<kafka::ResponseHeader, M>()
    }

    fn read<H: Decodable, M: Message + HeaderVersion + Decodable>(mut self) -> Option<M> {
        if !(M::VERSIONS.min..=M::VERSIONS.max).contains(&self.version) {
            return None;
        }
        H::decode(&mut self.bytes, M::header_version(self.version)).ok()?;
        M::decode(&mut self.bytes, self.version).ok()
    }
}

fn sender(name: Option<kafka::TransactionalId>, id: ProducerId, epoch: i16) -> Fields {
    let transactional_id = name.map(|name| name.to_string());
    Fields { transactional_id, producer: producer(id.0, epoch), ..Fields::default() }
}

fn producer(id: i64, epoch: i16) -> Option<Producer> {
    known(id).map(|id| Producer { id, epoch })
}

fn partition(topic: impl Into<String>, partition: i32) -> PartitionFields {
    PartitionFields { topic: topic.into(), partition, ..PartitionFields::default() }
}

/// Kafka writes -1 for a number that it does not have.
fn known(number: i64) -> Option<i64> {
    (number >= 0).then_some(number)
}

/// The first error, as Kafka spells it.
fn errors(codes: impl IntoIterator<Item = i16>) -> Fields {
    let spell = |error: ResponseError| {
        let words = format!("{error:?}");
        let letters =
            words.chars().flat_map(|it| it.is_uppercase().then_some('_').into_iter().chain([it]));
        String::from_iter(letters.skip(1)).to_uppercase()
    };
    let error = codes.into_iter().find_map(ResponseError::try_from_code).map(spell);
    Fields { error, ..Fields::default() }
}

/// A batch's length counts from here.
const LENGTH_END: usize = 12;
const BATCH_HEADER_BYTES: usize = 61;
const CONTROL: i16 = 1 << 5;
/// Where a marker has its type: after a byte each for the record's length, attributes, time,
/// offset and key's length, and two for the key's version.
const MARKER_TYPE: std::ops::Range<usize> = 7..9;

/// The headers of the whole batches in `records`, which need no decompression. A `Fetch` response
/// may end with part of a batch.
fn batches(mut records: &[u8]) -> Vec<Batch> {
    std::iter::from_fn(|| next_batch(&mut records)).collect()
}

fn next_batch(records: &mut &[u8]) -> Option<Batch> {
    let length = usize::try_from(records.get(8..LENGTH_END)?.get_i32()).ok()?;
    let (mut header, body) =
        records.split_off(..LENGTH_END + length)?.split_at_checked(BATCH_HEADER_BYTES)?;
    let offset = header.get_i64();
    header.advance(8); // The length, and the leader's epoch.
    if header.get_i8() != 2 {
        return None;
    }
    header.advance(4); // The checksum.
    let is_marker = header.get_i16() & CONTROL != 0;
    header.advance(20); // The last offset, and two times.
    Some(Batch {
        offset,
        producer: producer(header.get_i64(), header.get_i16()),
        sequence: header.get_i32(),
        records: header.get_i32(),
        commit: body.get(MARKER_TYPE).filter(|_| is_marker).map(|kind| kind == [0, 1]),
    })
}
