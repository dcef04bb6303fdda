//! The state of one connection: which response answers which request, and who ended it.

use std::collections::VecDeque;
use std::sync::OnceLock;

use bytes::{Buf, Bytes};
use kafka_protocol::messages::ApiKey;
use parking_lot::Mutex;
use shakedown_checker::traffic::Forwarding;

use super::control::api_name;
use super::frames::PREFIX;
use super::intercept::{Interception, Trigger};
use super::proxy::Proxy;
use super::tap::{ClosedBy, Direction, Frame, TapEvent};

/// With `acks=0` no response ever comes, so the oldest requests must be forgotten.
const MAX_UNANSWERED: usize = 1024;

pub(super) struct Connection<'a> {
    pub(super) proxy: &'a Proxy,
    broker: &'a str,
    number: u64,
    unanswered: Mutex<VecDeque<Request>>,
    closed: OnceLock<()>,
    opaque: OnceLock<()>,
}

/// A request, and what is to happen at its response.
pub(super) struct Request {
    pub(super) key: ApiKey,
    pub(super) frame: Frame,
    pub(super) interception: Option<Interception>,
    pub(super) triggers: Vec<Trigger>,
}

impl<'a> Connection<'a> {
    pub(super) fn new(proxy: &'a Proxy, broker: &'a str) -> Self {
        let connections = &mut proxy.state.lock().connections;
        *connections += 1;
        let (unanswered, closed, opaque) = Default::default();
        Self { proxy, broker, number: *connections, unanswered, closed, opaque }
    }

    /// `None` unless it has the header of a known API.
    pub(super) fn read_request(&self, bytes: &Bytes) -> Option<Request> {
        let mut header = bytes.get(PREFIX..PREFIX + 8)?;
        let key = ApiKey::try_from(header.get_i16()).ok()?;
        let (version, correlation) = (header.get_i16(), header.get_i32());
        let mut state = self.proxy.state.lock();
        state.client_state.note_request(key);
        let fields = state.decoder.request(key, version, bytes.slice(PREFIX..));
        let frame = Frame {
            connection: self.number,
            broker: self.broker.into(),
            api: api_name(key),
            version,
            correlation,
            direction: Direction::Request,
            forwarding: Forwarding::Passed,
            fault: None,
            commits_offsets: state.client_state.commits_offsets(key, fields.as_ref()),
            fields,
        };
        Some(Request { key, frame, interception: None, triggers: Vec::new() })
    }

    pub(super) fn expect_answer(&self, request: Request) {
        let mut unanswered = self.unanswered.lock();
        if unanswered.len() == MAX_UNANSWERED {
            unanswered.pop_front();
        }
        unanswered.push_back(request);
    }

    /// A response, with its request. Earlier requests that are still unanswered never will be.
    pub(super) fn read_response(&self, bytes: &Bytes) -> Option<(Request, Frame)> {
        let correlation = bytes.get(PREFIX..PREFIX + 4)?.get_i32();
        let mut unanswered = self.unanswered.lock();
        let position = unanswered.iter().position(|it| it.frame.correlation == correlation)?;
        let request = unanswered.drain(..=position).next_back()?;
        let mut state = self.proxy.state.lock();
        let fields =
            state.decoder.response(request.key, request.frame.version, bytes.slice(PREFIX..));
        if fields.as_ref().is_some_and(|fields| fields.error.is_none()) {
            state.client_state.note_success(request.key, &request.frame);
        }
        let response = Frame { direction: Direction::Response, fields, ..request.frame.clone() };
        Some((request, response))
    }

    /// The client will get no more responses, so no fault can act on one.
    pub(super) fn cancel_interceptions(&self) {
        self.unanswered.lock().iter_mut().for_each(|request| request.interception = None);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.get().is_some()
    }

    /// Only the first call counts.
    pub(super) fn close(&self, by: ClosedBy) {
        let connection = self.number;
        self.closed.get_or_init(|| self.proxy.record(TapEvent::Closed { connection, by }));
    }

    pub(super) fn mark_opaque(&self) {
        self.opaque.get_or_init(|| {
            self.proxy.state.lock().client_state.has_opaque_traffic = true;
            self.proxy.record(TapEvent::Opaque { connection: self.number });
        });
    }
}
