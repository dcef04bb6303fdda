//! The outcome table, against librdkafka's mock cluster.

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

fn settings(mock: &Mock, producer: &Properties, transactions: bool) -> Settings {
    Settings {
        bootstrap: mock.bootstrap_servers(),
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
    Writer::new(&settings(mock, producer, transactions), &session).unwrap()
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
    let topics = settings(&mock, &Properties::default(), true).topics;
    mock.broker_down(2).unwrap();
    writer.begin().unwrap();
    writer.timeout = Duration::from_secs(1);
    let offsets = partition_list(&topics, &[(0, 1)]).unwrap();
    assert!(writer.send_offsets(offsets, consumer.group_metadata().unwrap()).is_err());
}
