//! What a client's traffic has shown about it.

use std::collections::HashSet;

use kafka_protocol::messages::ApiKey;

use super::control::ApiFilter;
use super::tap::{Fields, Frame};

/// Under the old protocol, the first request of each pair must come before the second. The new
/// protocol (KIP-890) has only the second.
const OLD_PROTOCOL_PAIRS: [(ApiKey, ApiKey); 2] = [
    (ApiKey::AddPartitionsToTxn, ApiKey::Produce),
    (ApiKey::AddOffsetsToTxn, ApiKey::TxnOffsetCommit),
];

const TO_TRANSACTION_COORDINATOR: [ApiKey; 4] =
    [ApiKey::InitProducerId, ApiKey::AddPartitionsToTxn, ApiKey::AddOffsetsToTxn, ApiKey::EndTxn];
const TO_GROUP_COORDINATOR: [ApiKey; 8] = [
    ApiKey::TxnOffsetCommit,
    ApiKey::OffsetCommit,
    ApiKey::OffsetFetch,
    ApiKey::JoinGroup,
    ApiKey::SyncGroup,
    ApiKey::Heartbeat,
    ApiKey::LeaveGroup,
    ApiKey::ConsumerGroupHeartbeat,
];

#[derive(Default)]
pub(super) struct ClientState {
    sent: HashSet<ApiKey>,
    /// The requests that have succeeded in the open transaction.
    open: HashSet<ApiKey>,
    /// The requests of the transactions that committed.
    committed: HashSet<ApiKey>,
    /// Some of its traffic was not understood, and may have held anything.
    pub(super) has_opaque_traffic: bool,
    coordinator: Option<String>,
    leader: Option<String>,
}

impl ClientState {
    pub(super) fn note_request(&mut self, key: ApiKey) {
        self.sent.insert(key);
    }

    /// Notes a request that its broker has answered with no error.
    pub(super) fn note_success(&mut self, key: ApiKey, request: &Frame) {
        if key == ApiKey::Produce {
            self.leader = Some(request.broker.clone());
        }
        let Some(fields) = request.fields.as_ref().filter(|it| it.transactional_id.is_some())
        else {
            return;
        };
        if TO_TRANSACTION_COORDINATOR.contains(&key) {
            self.coordinator = Some(request.broker.clone());
        }
        match key {
            ApiKey::EndTxn if fields.commit == Some(true) => {
                self.committed.extend(self.open.drain())
            }
            ApiKey::EndTxn | ApiKey::InitProducerId => self.open.clear(),
            _ => drop(self.open.insert(key)),
        }
    }

    /// Whether a request is the one that makes a group's offsets count.
    pub(super) fn commits_offsets(&self, key: ApiKey, fields: Option<&Fields>) -> bool {
        let ends_well = key == ApiKey::EndTxn && fields.is_some_and(|it| it.commit == Some(true));
        key == ApiKey::OffsetCommit || ends_well && self.open.contains(&ApiKey::TxnOffsetCommit)
    }

    pub(super) fn has_written(&self) -> bool {
        self.leader.is_some()
    }

    /// The coordinator that a request goes to, or else that of the client's transactions.
    pub(super) fn coordinator(&self, key: ApiKey, request: &Frame) -> Option<String> {
        let is_addressed =
            TO_TRANSACTION_COORDINATOR.contains(&key) || TO_GROUP_COORDINATOR.contains(&key);
        if is_addressed { Some(request.broker.clone()) } else { self.coordinator.clone() }
    }

    /// The leader that a request goes to, or else the one that took the client's latest write.
    pub(super) fn leader(&self, key: ApiKey, request: &Frame) -> Option<String> {
        let is_addressed = matches!(key, ApiKey::Produce | ApiKey::Fetch | ApiKey::ListOffsets);
        if is_addressed { Some(request.broker.clone()) } else { self.leader.clone() }
    }

    /// The evidence that the client never sends a request. Not having seen it is not enough: the
    /// client must have committed the request that would have followed it.
    pub(super) fn evidence_of_never_sending(&self, filter: &ApiFilter) -> Option<String> {
        let (key, step) = OLD_PROTOCOL_PAIRS.iter().find(|(key, _)| filter.is(*key))?;
        let is_shown = self.committed.contains(step) && !self.sent.contains(key);
        (is_shown && !self.has_opaque_traffic).then(|| {
            format!("it has committed a transaction with a {step:?}, and never sent {key:?}")
        })
    }
}
