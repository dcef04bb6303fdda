//! What the controller and a proxy tell each other.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use itertools::Itertools;
use kafka_protocol::messages::ApiKey;
use serde::{Deserialize, Serialize};

use super::tap::{Frame, WireAction};
use super::tls::ProxyTls;

/// The requests that a suite can name: those of producers and consumers.
const CLIENT_APIS: [ApiKey; 19] = {
    use ApiKey::*;
    [
        InitProducerId,
        AddPartitionsToTxn,
        Produce,
        AddOffsetsToTxn,
        TxnOffsetCommit,
        EndTxn,
        Fetch,
        ListOffsets,
        OffsetForLeaderEpoch,
        OffsetCommit,
        OffsetFetch,
        JoinGroup,
        SyncGroup,
        Heartbeat,
        LeaveGroup,
        ConsumerGroupHeartbeat,
        ApiVersions,
        Metadata,
        FindCoordinator,
    ]
};

/// What a suite calls the request that makes a group's offsets count.
const COMMIT: &str = "commit";

#[derive(Serialize, Deserialize)]
pub(super) struct ProxyConfig {
    pub(super) client: String,
    /// It connects to no other address.
    pub(super) brokers: BTreeMap<IpAddr, String>,
    pub(super) tls: Option<ProxyTls>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ProxyCommand {
    /// Answered once the client has had a write acknowledged, or `limit` has passed.
    AwaitWrite {
        limit: Duration,
    },
    Arm(Rule),
    /// Answered with a [`RuleStatus`], once the fault has fired or is not applicable,
    /// or `limit` has passed.
    Await {
        fault: u32,
        limit: Duration,
    },
    Killed {
        fault: u32,
        node: String,
    },
    Disarm {
        fault: u32,
    },
    /// Answered with the lines of the tap.
    Tap,
}

/// Which requests a fault intercepts, and what it does to them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub(crate) fault: u32,
    pub(crate) filter: Option<ApiFilter>,
    pub(crate) skip: u32,
    pub(crate) count: u32,
    pub(crate) chance: f64,
    pub(crate) seed: u64,
    pub(crate) action: WireAction,
    /// The client is left to time out, instead of seeing its connection close.
    pub(crate) stall: bool,
    /// The client is killed before its request goes on, and so that is lost.
    pub(crate) early: bool,
    /// For this long every Produce waits, and until one does no request is intercepted.
    pub(crate) hold_writes: Duration,
    pub(crate) latency: Duration,
    pub(crate) release: Release,
}

/// When a held request goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Release {
    /// Once the broker has carried out a later request of its kind, for any of its partitions.
    AfterResend,
    /// Once the broker has carried out this one, and before the client hears so.
    After(ApiFilter),
    /// Just ahead of this one.
    Before(ApiFilter),
}

/// How far a fault has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RuleStatus {
    /// The requests that matched its API, intercepted or not.
    pub(crate) matched: u32,
    /// Those that it has intercepted, less those that then went on unharmed.
    pub(crate) intercepted: u32,
    /// What it did, the first time that it fired.
    pub(crate) fired: Option<String>,
    /// The node that is to die while a frame waits.
    pub(crate) victim: Option<String>,
    /// The evidence that this client never sends the request.
    pub(crate) not_applicable: Option<String>,
}

/// A kind of request: an API, one of the two uses of `EndTxn`, or any commit of offsets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct ApiFilter {
    pub(crate) api: String,
    commit: Option<bool>,
}

impl ApiFilter {
    pub(crate) fn is(&self, key: ApiKey) -> bool {
        self.api == api_name(key)
    }

    pub(super) fn matches(&self, request: &Frame) -> bool {
        let commit = request.fields.as_ref().and_then(|fields| fields.commit);
        request.api == self.api && (self.commit.is_none() || self.commit == commit)
            || self.api == COMMIT && request.commits_offsets
    }

    fn all() -> impl Iterator<Item = Self> {
        let any = CLIENT_APIS.map(|key| Self { api: api_name(key), commit: None });
        let end_txn = |commit| Self { api: api_name(ApiKey::EndTxn), commit: Some(commit) };
        any.into_iter()
            .chain([true, false].map(end_txn))
            .chain([Self { api: COMMIT.into(), commit: None }])
    }
}

impl From<&Frame> for ApiFilter {
    fn from(frame: &Frame) -> Self {
        Self { api: frame.api.clone(), commit: frame.fields.as_ref().and_then(|it| it.commit) }
    }
}

impl fmt::Display for ApiFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = self.commit.map_or("", |commit| if commit { " commit" } else { " abort" });
        write!(f, "{}{suffix}", self.api)
    }
}

impl From<ApiFilter> for String {
    fn from(filter: ApiFilter) -> Self {
        filter.to_string()
    }
}

impl TryFrom<String> for ApiFilter {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::all().find(|it| it.to_string() == name).ok_or_else(|| {
            let known = Self::all().map(|it| format!("`{it}`")).join(", ");
            format!("unknown variant `{name}`, expected one of {known}")
        })
    }
}

pub(super) fn api_name(key: ApiKey) -> String {
    format!("{key:?}")
}
