//! A proxy between a client and brokers that the test itself plays, in memory.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{self as kafka, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Encodable, HeaderVersion, Request, StrBytes};
use shakedown_checker::traffic::Forwarding;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

use crate::kafka::wire::control::{ApiFilter, ProxyCommand, Release, Rule, RuleStatus};
use crate::kafka::wire::proxy::Proxy;
use crate::kafka::wire::relay::relay;
use crate::kafka::wire::tap::{Direction, Frame, TapEvent, TapLine, WireAction};

/// Only a test that is failing waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Rig(Arc<Proxy>);

/// The two ends of one connection.
pub(super) struct Ends {
    pub(super) client: End,
    pub(super) broker: End,
}

pub(super) struct End(pub(super) DuplexStream);

/// A request, and its response.
#[derive(Clone)]
pub(super) struct Call {
    pub(super) request: Vec<u8>,
    pub(super) response: Vec<u8>,
}

pub(super) fn filter(name: &str) -> ApiFilter {
    name.to_owned().try_into().unwrap()
}

pub(super) fn rule(action: WireAction, api: &str) -> Rule {
    Rule {
        fault: 0,
        filter: Some(filter(api)),
        skip: 0,
        count: 1,
        chance: 1.0,
        seed: 1,
        action,
        stall: false,
        early: false,
        hold_writes: Duration::ZERO,
        latency: Duration::ZERO,
        release: Release::AfterResend,
    }
}

impl Rig {
    pub(super) fn new() -> Self {
        Self(Arc::new(Proxy::new("c1")))
    }

    pub(super) async fn armed(rule: Rule) -> Self {
        let rig = Self::new();
        rig.command(ProxyCommand::Arm(rule)).await;
        rig
    }

    pub(super) async fn command(&self, command: ProxyCommand) -> String {
        self.0.execute(command).await.unwrap()
    }

    pub(super) fn connect(&self, node: &'static str) -> Ends {
        let ((client, near), (far, broker)) = (duplex(1 << 20), duplex(1 << 20));
        let proxy = self.0.clone();
        tokio::spawn(async move { relay(&proxy, node, near, far).await });
        Ends { client: End(client), broker: End(broker) }
    }

    pub(super) async fn status(&self) -> RuleStatus {
        run_until_idle().await;
        self.0.await_status(0, Duration::ZERO).await.unwrap()
    }

    pub(super) async fn tap(&self) -> Vec<TapEvent> {
        run_until_idle().await;
        let read = |line| serde_json::from_str::<TapLine>(line).unwrap().event;
        self.command(ProxyCommand::Tap).await.lines().map(read).collect()
    }

    pub(super) async fn frames(&self) -> Vec<Frame> {
        let frame = |event| if let TapEvent::Frame(frame) = event { Some(frame) } else { None };
        self.tap().await.into_iter().filter_map(frame).collect()
    }

    /// What the proxy did with the frames that a fault touched.
    pub(super) async fn hits(&self) -> Vec<(Direction, Forwarding)> {
        let hit = self.frames().await.into_iter().filter(|frame| frame.fault.is_some());
        hit.map(|frame| (frame.direction, frame.forwarding)).collect()
    }
}

/// A test has one thread and no real sockets, so a few turns do all that can be done.
async fn run_until_idle() {
    for _ in 0..100 {
        tokio::task::yield_now().await;
    }
}

impl Ends {
    pub(super) async fn ask(&mut self, call: &Call) {
        self.client.send(&call.request).await;
        self.broker.expect(&call.request).await;
    }

    /// Both halves of a call get through.
    pub(super) async fn pass(&mut self, call: &Call) {
        self.ask(call).await;
        self.broker.send(&call.response).await;
        self.client.expect(&call.response).await;
    }
}

impl End {
    pub(super) async fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).await.unwrap();
    }

    pub(super) async fn expect(&mut self, bytes: &[u8]) {
        let mut got = vec![0; bytes.len()];
        tokio::time::timeout(TIMEOUT, self.0.read_exact(&mut got)).await.unwrap().unwrap();
        assert_eq!(got, bytes);
    }

    /// All that comes, until the connection closes.
    pub(super) async fn rest(&mut self) -> Vec<u8> {
        let mut got = Vec::new();
        tokio::time::timeout(TIMEOUT, self.0.read_to_end(&mut got)).await.unwrap().unwrap();
        got
    }

    /// Whether the connection is open, with nothing on it.
    pub(super) async fn is_silent(&mut self) -> bool {
        tokio::select! {
            biased;
            _ = self.0.read_u8() => false,
            () = run_until_idle() => true,
        }
    }
}

pub(super) fn call<R: Request>(id: i32, version: i16, request: &R, response: &R::Response) -> Call {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(id);
    let reply = ResponseHeader::default().with_correlation_id(id);
    Call { request: frame(&header, request, version), response: frame(&reply, response, version) }
}

fn frame<M: Encodable + HeaderVersion>(header: &impl Encodable, body: &M, version: i16) -> Vec<u8> {
    let mut bytes = BytesMut::new();
    header.encode(&mut bytes, M::header_version(version)).unwrap();
    body.encode(&mut bytes, version).unwrap();
    [&(bytes.len() as u32).to_be_bytes(), &bytes[..]].concat()
}

fn transactional_id() -> kafka::TransactionalId {
    StrBytes::from("mine").into()
}

pub(super) fn produce(id: i32) -> Call {
    produce_to(id, 0)
}

pub(super) fn produce_to(id: i32, partition: i32) -> Call {
    let partitions = vec![PartitionProduceData::default().with_index(partition)];
    let request = kafka::ProduceRequest::default()
        .with_transactional_id(Some(transactional_id()))
        .with_topic_data(vec![TopicProduceData::default().with_partition_data(partitions)]);
    call(id, 9, &request, &Default::default())
}

pub(super) fn add_partitions(id: i32) -> Call {
    call(id, 0, &kafka::AddPartitionsToTxnRequest::default(), &Default::default())
}

pub(super) fn end(id: i32, commit: bool, error: i16) -> Call {
    let request = kafka::EndTxnRequest::default()
        .with_transactional_id(transactional_id())
        .with_committed(commit);
    call(id, 1, &request, &kafka::EndTxnResponse::default().with_error_code(error))
}

pub(super) fn commit(id: i32) -> Call {
    end(id, true, 0)
}

pub(super) fn offsets_in_transaction(id: i32) -> Call {
    let request =
        kafka::TxnOffsetCommitRequest::default().with_transactional_id(transactional_id());
    call(id, 3, &request, &Default::default())
}

pub(super) fn offset_commit(id: i32) -> Call {
    call(id, 8, &kafka::OffsetCommitRequest::default(), &Default::default())
}
