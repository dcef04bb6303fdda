//! The outcome table, against librdkafka's mock cluster.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse, MetadataResponse, TopicName};
use kafka_protocol::protocol::Encodable;
use rdkafka::mocking::{MockCluster, MockCoordinator};
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use shakedown_workloads::Stream;

use super::*;
use crate::kafka::settings::Library::Librdkafka;

type Mock = MockCluster<'static, DefaultProducerContext>;

/// Broker 1 leads the one partition and coordinates transactions; broker 2 coordinates the group.
fn mock() -> Mock {
    let mock = MockCluster::new(2).unwrap();
    mock.create_topic("log", 1, 1).unwrap();
    mock.partition_leader("log", 0, Some(1)).unwrap();
    mock.coordinator(MockCoordinator::Transaction("id".into()), 1).unwrap();
    mock.coordinator(MockCoordinator::Group("group".into()), 2).unwrap();
    mock
}

fn settings(bootstrap: String, producer: &Properties, transactions: bool) -> Settings {
    Settings {
        bootstrap,
        topics: Topics(vec![Stream {
            name: "log".into(),
            keys: 0..1,
            cleanup: Default::default(),
            has_messages: false,
        }]),
        producer: Librdkafka.producer(producer, transactions),
        consumer: Librdkafka.consumer(&Properties::default()),
        share: None,
    }
}

fn writer(mock: &Mock, producer: &Properties, transactions: bool) -> Writer {
    let transactional_id = transactions.then(|| "id".into());
    let session = Session { transactional_id, ..Session::plain(serde_json::Value::Null) };
    Writer::new(&settings(mock.bootstrap_servers(), producer, transactions), &session).unwrap()
}

fn deliver(writer: &mut Writer) -> Delivery {
    writer.send(0, b"payload").unwrap();
    writer.deliveries().remove(0)
}

#[test]
fn only_a_clean_answer_from_the_broker_is_an_acknowledgement() {
    let mock = mock();
    let acks = |acks| writer(&mock, &Properties::from([("acks", acks)]), false);
    assert_eq!(deliver(&mut acks("all")), Delivery::Acknowledged(Some(0)));
    let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_INVALID_RECORD;
    mock.request_errors(RDKafkaApiKey::Produce, &[refusal]);
    assert!(matches!(deliver(&mut acks("1")), Delivery::InDoubt(_)));
    assert!(matches!(deliver(&mut acks("0")), Delivery::InDoubt(_)));
}

#[test]
fn a_commit_outlasts_a_moved_coordinator_but_not_a_fence() {
    let mock = mock();
    let mut writer = writer(&mock, &Properties::default(), true);
    let mut commit_after = |error| {
        writer.begin().unwrap();
        deliver(&mut writer);
        mock.request_errors(RDKafkaApiKey::EndTxn, &[error]);
        writer.commit()
    };
    assert_eq!(commit_after(RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_COORDINATOR), Ok(()));
    assert!(commit_after(RDKafkaRespErr::RD_KAFKA_RESP_ERR_PRODUCER_FENCED).is_err());
}

#[test]
fn offsets_for_a_coordinator_that_is_away_do_not_hang_the_client() {
    use rdkafka::consumer::Consumer;

    let mock = mock();
    let mut writer = writer(&mock, &Properties::default(), true);
    let consumer: BaseConsumer =
        config(&Properties::from([("group.id", "group")])).create().unwrap();
    let topics = settings(mock.bootstrap_servers(), &Properties::default(), true).topics;
    mock.broker_down(2).unwrap();
    writer.begin().unwrap();
    writer.timeout = Duration::from_secs(1);
    let offsets = partition_list(&topics, &[(0, 1)]).unwrap();
    assert!(writer.send_offsets(offsets, consumer.group_metadata().unwrap()).is_err());
}

/// A broker with no leader for `log`. It lists itself, or no broker once it is fenced.
fn answer_as_fenced(mut stream: TcpStream, is_fenced: &AtomicBool) -> std::io::Result<()> {
    let port = stream.local_addr()?.port().into();
    loop {
        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        let mut request = vec![0; u32::from_be_bytes(length) as usize];
        stream.read_exact(&mut request)?;
        let [api, version] = [0, 2].map(|at| i16::from_be_bytes([request[at], request[at + 1]]));
        let mut answer = request[4..8].to_vec();
        if api == ApiKey::ApiVersions as i16 {
            let apis = [ApiKey::ApiVersions, ApiKey::Metadata];
            let apis =
                apis.map(|it| ApiVersion::default().with_api_key(it as i16).with_max_version(4));
            ApiVersionsResponse::default()
                .with_api_keys(apis.into())
                .encode(&mut answer, version)
                .unwrap();
        } else {
            let itself = MetadataResponseBroker::default()
                .with_node_id(1.into())
                .with_host("127.0.0.1".into())
                .with_port(port);
            let listed = (!is_fenced.load(Ordering::SeqCst)).then_some(itself);
            let topic = MetadataResponseTopic::default()
                .with_name(Some(TopicName("log".into())))
                .with_partitions(vec![
                    MetadataResponsePartition::default().with_leader_id((-1).into()),
                ]);
            let metadata = MetadataResponse::default().with_brokers(Vec::from_iter(listed));
            metadata.with_topics(vec![topic]).encode(&mut answer, version).unwrap();
        }
        stream.write_all(&[&(answer.len() as u32).to_be_bytes(), &answer[..]].concat())?;
    }
}

#[test]
fn a_reader_that_is_told_of_no_broker_fails_and_does_not_wait_for_ever() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut settings =
        settings(listener.local_addr().unwrap().to_string(), &Properties::default(), false);
    // Otherwise the library recovers, unless it loses a race between two of its threads.
    settings.consumer.set("metadata.recovery.strategy", "none");
    let is_fenced = Arc::new(AtomicBool::new(false));
    let shared = is_fenced.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let is_fenced = shared.clone();
            std::thread::spawn(move || answer_as_fenced(stream, &is_fenced));
        }
    });
    let mut reader = Reader::new(&settings, &Session::plain(serde_json::Value::Null)).unwrap();
    reader.assign(&[(0, 0)]).unwrap();
    let mut error_within =
        |polls| (0..polls).find_map(|_| reader.poll(1, Duration::from_millis(100)).error);
    assert_eq!(error_within(25), None);
    is_fenced.store(true, Ordering::SeqCst);
    assert_eq!(error_within(600).as_deref(), Some("librdkafka has dropped every broker"));
}
