//! The librdkafka client. What each of its answers means:
//!
//! | what happened | outcome |
//! |---|---|
//! | `send` refused at once | not sent |
//! | a clean delivery report | acknowledged, unless `acks=0` |
//! | any delivery error, or none in time | in doubt: a deposed leader says NOT_LEADER after appending |
//! | commit returned `Ok`, at once or on a retry | committed |
//! | any other end of a commit | in doubt: EndTxn is resent inside the library, so an error may answer a second attempt |

mod consumer;
mod producer;
#[cfg(test)]
mod tests;
mod watchdog;

use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::BaseConsumer;
use rdkafka::error::KafkaError;
use rdkafka::producer::BaseProducer;
use rdkafka::types::RDKafkaConfRes;
use rdkafka::{ClientConfig, TopicPartitionList};
use serde::{Deserialize, Serialize};
use shakedown_checker::event::{Key, Offset};
use shakedown_nemesis::{SpecError, mistake};
use shakedown_workloads::client::{Batch, Delivery, Library};
use shakedown_workloads::protocol::Session;
use shakedown_workloads::{Message, Properties};

use super::settings::ShareGroup;
use super::topics::Topics;
use consumer::Reader;
use producer::Writer;

/// The group of a consumer that has none: librdkafka wants one even to assign.
pub(super) const NO_GROUP: &str = "unused";

/// The header in which a tombstone has its payload.
const TOMBSTONE_HEADER: &str = "payload";

/// The header in which an application's input has its payload. It names the topic, since an
/// application may copy its input's headers to its output.
fn input_header(topic: &str) -> String {
    format!("shakedown-{topic}")
}

/// The `system` part of a session.
#[derive(Serialize, Deserialize)]
pub(super) struct Settings {
    pub(super) bootstrap: String,
    pub(super) topics: Topics,
    pub(super) producer: Properties,
    pub(super) consumer: Properties,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) share: Option<ShareGroup>,
}

pub(super) fn version() -> String {
    rdkafka::util::get_rdkafka_version().1
}

pub(super) fn connect(session: &Session) -> Result<Box<dyn Library>, String> {
    let settings = Settings::deserialize(&session.system).map_err(text)?;
    // The producer comes first: taking over the id settles a transaction left in doubt, and only
    // then are the group's offsets final.
    let writer = session.writes.then(|| Writer::new(&settings, session)).transpose()?;
    let reader = session.reads.then(|| Reader::new(&settings, session)).transpose()?;
    Ok(Box::new(Client { topics: settings.topics, writer, reader }))
}

/// Whether librdkafka has a property of this name.
pub(super) fn knows(name: &str) -> bool {
    let answer = ClientConfig::new().set(name, "").create_native_config();
    !matches!(answer, Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)))
}

/// Makes a producer and a consumer that know no broker, so that librdkafka checks their properties.
pub(super) fn check(
    producer: &Properties,
    consumer: &Properties,
    transactions: bool,
) -> Result<(), SpecError> {
    let refusal = |section, error| {
        let (name, message) = match error {
            KafkaError::ClientConfig(_, message, name, _) => (Some(name), message),
            KafkaError::ClientCreation(message) => (None, message),
            other => (None, other.to_string()),
        };
        let path = Vec::from_iter(["workload", section].into_iter().chain(name.as_deref()));
        mistake(&path, format!("librdkafka says: {message}"))
    };
    let mut producer = config(producer);
    if transactions {
        producer.set("transactional.id", "check");
    }
    producer.create::<BaseProducer>().map_err(|error| refusal("producer", error))?;
    config(consumer).create::<BaseConsumer>().map(drop).map_err(|error| refusal("consumer", error))
}

fn config(properties: &Properties) -> ClientConfig {
    let mut config: ClientConfig = properties.0.clone().into_iter().collect();
    config.set_log_level(match (properties.get("debug"), properties.get("log_level")) {
        (Some(_), _) => RDKafkaLogLevel::Debug,
        (None, Some("0")) => RDKafkaLogLevel::Emerg,
        (None, _) => RDKafkaLogLevel::Warning,
    });
    config
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

fn partition_list(
    topics: &Topics,
    offsets: &[(Key, Offset)],
) -> Result<TopicPartitionList, String> {
    let mut list = TopicPartitionList::new();
    for &(key, offset) in offsets {
        let (topic, partition) = topics.partition(key);
        list.add_partition_offset(topic, partition, rdkafka::Offset::Offset(offset))
            .map_err(text)?;
    }
    Ok(list)
}

struct Client {
    topics: Topics,
    writer: Option<Writer>,
    reader: Option<Reader>,
}

impl Client {
    fn writer(&mut self) -> Result<&mut Writer, String> {
        self.writer.as_mut().ok_or_else(|| "this session does not write".into())
    }

    fn reader(&mut self) -> Result<&mut Reader, String> {
        self.reader.as_mut().ok_or_else(|| "this session does not read".into())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(writer) = &self.writer {
            writer.purge();
        }
        // Closing can block for minutes while a broker is away.
        let (writer, reader) = (self.writer.take(), self.reader.take());
        std::thread::spawn(move || drop((reader, writer)));
    }
}

impl Library for Client {
    fn assign(&mut self, starts: &[(Key, Offset)]) -> Result<Vec<(Key, Offset)>, String> {
        self.reader()?.assign(starts)
    }

    fn subscribe(&mut self, keys: &[Key]) -> Result<(), String> {
        self.reader()?.subscribe(keys)
    }

    fn poll(&mut self, most: usize, wait: Duration) -> Batch {
        match self.reader() {
            Ok(reader) => reader.poll(most, wait),
            Err(error) => Batch { error: Some(error), ..Batch::default() },
        }
    }

    fn seek(&mut self, positions: &[(Key, Offset)]) -> Result<(), String> {
        if positions.is_empty() { Ok(()) } else { self.reader()?.seek(positions) }
    }

    fn send(&mut self, key: Key, payload: &[u8]) -> Result<(), String> {
        self.writer()?.send(key, payload)
    }

    fn send_input(&mut self, key: Key, payload: &[u8], input: &Message) -> Result<(), String> {
        self.writer()?.send_input(key, payload, input)
    }

    fn deliveries(&mut self) -> Vec<Delivery> {
        self.writer.as_mut().map(Writer::deliveries).unwrap_or_default()
    }

    fn has_abandoned_a_call(&self) -> bool {
        let watchdogs = self.writer.iter().map(|it| &it.watchdog);
        watchdogs.chain(self.reader.iter().map(|it| &it.watchdog)).any(|it| it.check().is_err())
    }

    fn begin(&mut self) -> Result<(), String> {
        self.writer()?.begin()
    }

    fn send_offsets(&mut self, offsets: &[(Key, Offset)]) -> Result<(), String> {
        let list = partition_list(&self.topics, offsets)?;
        let membership = self.reader()?.take_membership().ok_or("nothing was polled")?;
        self.writer()?.send_offsets(list, membership)
    }

    fn commit(&mut self) -> Result<(), String> {
        self.writer()?.commit()
    }

    fn abort(&mut self) -> Result<(), String> {
        self.writer()?.abort()
    }

    fn commit_offsets(&mut self, offsets: &[(Key, Offset)]) -> Result<(), String> {
        self.reader()?.commit(offsets)
    }
}
