//! Sends and transactions.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::RDKafkaErrorCode::{PurgeInflight, PurgeQueue};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{
    BaseRecord, DeliveryResult, Producer, ProducerContext, PurgeConfig, ThreadedProducer,
};
use rdkafka::{ClientContext, Message as _, TopicPartitionList};
use shakedown_checker::event::Key;
use shakedown_workloads::client::Delivery;
use shakedown_workloads::protocol::Session;
use shakedown_workloads::{Message, value_of};

use super::watchdog::Watchdog;
use super::{Settings, TOMBSTONE_HEADER, Topics, config, input_header, text};
use crate::kafka::properties;

/// A send's number, and its delivery. There is none if the library dropped it over another error.
type Report = (usize, Option<Delivery>);

struct DeliveryListener {
    reports: mpsc::Sender<Report>,
    /// With `acks=0` a clean report only means that the bytes left.
    unacknowledged: bool,
}

impl ClientContext for DeliveryListener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        eprintln!("producer {facility}: {message}");
    }
}

impl ProducerContext for DeliveryListener {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        let delivery = match result {
            Ok(_) if self.unacknowledged => {
                Some(Delivery::InDoubt("acks=0: nobody answers".into()))
            }
            Ok(message) => {
                Some(Delivery::Acknowledged(Some(message.offset()).filter(|&at| at >= 0)))
            }
            Err((KafkaError::MessageProduction(PurgeQueue | PurgeInflight), _)) => None,
            Err((error, _)) => Some(Delivery::InDoubt(error.to_string())),
        };
        // Nobody listens once the client has given this producer up.
        let _ = self.reports.send((number, delivery));
    }
}

pub(super) struct Writer {
    producer: Arc<ThreadedProducer<DeliveryListener>>,
    pub(super) watchdog: Watchdog,
    reports: mpsc::Receiver<Report>,
    topics: Topics,
    pub(super) timeout: Duration,
    /// The numbers of the sends whose delivery has not been asked for.
    pending: std::ops::Range<usize>,
}

impl Writer {
    pub(super) fn new(settings: &Settings, session: &Session) -> Result<Self, String> {
        let mut config = config(&settings.producer);
        config.set("bootstrap.servers", &settings.bootstrap);
        if let Some(id) = &session.transactional_id {
            config.set("transactional.id", id);
        }
        let unacknowledged = properties::acks(&settings.producer) == Some("0");
        let (sender, reports) = mpsc::channel();
        let producer =
            config.create_with_context(DeliveryListener { reports: sender, unacknowledged });
        let mut writer = Self {
            producer: Arc::new(producer.map_err(text)?),
            watchdog: Watchdog::default(),
            reports,
            topics: settings.topics.clone(),
            timeout: Duration::from_millis(session.timeout_ms),
            pending: 0..0,
        };
        if session.transactional_id.is_some() {
            writer.call_with_retries(Producer::init_transactions)?;
        }
        Ok(writer)
    }

    pub(super) fn send(&mut self, key: Key, payload: &[u8]) -> Result<(), String> {
        let (topic, partition) = self.topics.partition(key);
        let compaction = self.topics.stream(key).cleanup.compaction;
        let keyed = compaction.and_then(|it| Some((it, value_of(payload)?)));
        let record_key = keyed.map(|(it, value)| it.record_key(value).to_string());
        let mut record = BaseRecord::with_opaque_to(topic, self.pending.end).partition(partition);
        record.key = record_key.as_deref();
        if keyed.is_some_and(|(it, value)| it.is_tombstone(value)) {
            let header = Header { key: TOMBSTONE_HEADER, value: Some(payload) };
            record.headers = Some(OwnedHeaders::new().insert(header));
        } else {
            record.payload = Some(payload);
        }
        self.producer.send(record).map_err(|it| text(it.0))?;
        self.pending.end += 1;
        Ok(())
    }

    pub(super) fn send_input(
        &mut self,
        key: Key,
        payload: &[u8],
        input: &Message,
    ) -> Result<(), String> {
        let (topic, partition) = self.topics.partition(key);
        let own = input_header(topic);
        let headers =
            input.headers.iter().map(|(name, it)| (name, &it.0[..])).chain([(&own, payload)]);
        let headers = headers.fold(OwnedHeaders::new(), |all, (key, value)| {
            all.insert(Header { key, value: Some(value) })
        });
        let mut record = BaseRecord::with_opaque_to(topic, self.pending.end)
            .partition(partition)
            .headers(headers);
        record.key = input.record_key.as_ref().map(|it| &it.0);
        record.payload = input.value.as_ref().map(|it| &it.0);
        self.producer.send(record).map_err(|it| text(it.0))?;
        self.pending.end += 1;
        Ok(())
    }

    pub(super) fn deliveries(&mut self) -> Vec<Delivery> {
        let pending = self.pending.clone();
        self.pending.start = pending.end;
        let deadline = Instant::now() + self.timeout;
        let mut deliveries =
            vec![Delivery::InDoubt("no acknowledgement in time".into()); pending.len()];
        let mut missing = pending.len();
        while missing > 0
            && let Ok((number, delivery)) = self.reports.recv_timeout(left(deadline))
        {
            if pending.contains(&number) {
                deliveries[number - pending.start] =
                    delivery.unwrap_or_else(|| Delivery::InDoubt(self.why_purged()));
                missing -= 1;
            }
        }
        deliveries
    }

    /// The error over which the library dropped its sends. Every transactional call gives it, and
    /// `begin` does nothing else in a transaction that has failed.
    fn why_purged(&self) -> String {
        let fatal = self.producer.client().fatal_error().map(|(_, reason)| reason);
        let reason = fatal.or_else(|| self.begin().err()).unwrap_or_default();
        format!("the send was dropped: {reason}")
    }

    pub(super) fn begin(&self) -> Result<(), String> {
        self.producer.begin_transaction().map_err(text)
    }

    pub(super) fn send_offsets(
        &mut self,
        offsets: TopicPartitionList,
        membership: ConsumerGroupMetadata,
    ) -> Result<(), String> {
        self.call_with_retries(move |it, left| {
            it.send_offsets_to_transaction(&offsets, &membership, left)
        })
    }

    pub(super) fn commit(&mut self) -> Result<(), String> {
        // A report counts as outstanding until its callback has returned, and a commit that finds
        // one outstanding sleeps for 100 ms.
        let deadline = Instant::now() + Duration::from_millis(20);
        while self.producer.in_flight_count() > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(50));
        }
        self.call_with_retries(Producer::commit_transaction)
    }

    pub(super) fn abort(&mut self) -> Result<(), String> {
        self.call_with_retries(Producer::abort_transaction)
    }

    /// Gives up every record that has not left yet.
    pub(super) fn purge(&self) {
        self.producer.purge(PurgeConfig::default().queue().inflight().non_blocking());
    }

    /// Calls again for as long as the library asks for that and the time-out allows.
    fn call_with_retries(
        &mut self,
        call: impl Fn(&ThreadedProducer<DeliveryListener>, Duration) -> KafkaResult<()> + Send + 'static,
    ) -> Result<(), String> {
        let (producer, deadline) = (self.producer.clone(), Instant::now() + self.timeout);
        self.watchdog.call(self.timeout, move || {
            loop {
                match call(&producer, left(deadline)) {
                    Err(KafkaError::Transaction(error))
                        if error.is_retriable() && Instant::now() < deadline =>
                    {
                        std::thread::sleep(Duration::from_millis(20));
                    }
                    result => return result.map_err(text),
                }
            }
        })
    }
}

fn left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}
