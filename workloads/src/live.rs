//! What a run offers, from its start, to a workload that tests an application.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use shakedown_checker::event::{Key, Note, Offset};
use shakedown_nemesis::NodeName;
use tokio::time::Instant;

use crate::pending::Completion;
use crate::protocol::Request;
use crate::run::Answer;

/// A run whose cluster has formed. An outer error ends the run, as in [`HealedRun`](crate::HealedRun).
#[async_trait]
pub trait LiveRun: Send + Sync {
    /// Lets the faults begin, and returns when they are over and every server is back.
    async fn undergo_faults(&self);
    fn is_fault_active(&self) -> bool;
    /// Heals all faults now, and drops those still to come.
    fn end_faults(&self);

    /// Starts the application's instances.
    async fn start_instances(&self) -> Result<()>;
    /// Asks them to end, and aborts the transactions that they leave open.
    async fn stop_instances(&self) -> Result<()>;
    /// What they last logged, and how often they have exited.
    async fn last_words(&self) -> String;
    /// The instance that has an address.
    fn instance_at(&self, address: IpAddr) -> Option<NodeName>;
    /// Tells the faults that every partition has had progress since a moment, and which instances hold
    /// any, if that is known.
    fn saw_work(&self, holders: Option<&BTreeSet<NodeName>>, since: Instant);

    /// Has the feeder, a client that no fault touches, carry out an operation.
    async fn feeder(&self, request: &Request) -> Result<Completion>;
    /// Passes lines through one of the suite's encoders or decoders.
    async fn convert(&self, codec: &NodeName, lines: &[String]) -> Result<Vec<String>>;
    /// What a command prints in a service's container.
    async fn command(&self, service: &NodeName, words: &[String]) -> Answer<String>;

    /// Commits offset 0 of these keys for a group.
    async fn start_group(&self, group: &str, keys: &[Key]) -> Result<()>;
    /// Every consumer group of the cluster.
    async fn groups(&self) -> Result<Answer<Vec<GroupState>>>;
    /// Succeeds if no group has records left to read.
    async fn no_backlog(&self) -> Result<Answer<()>>;
    /// The ids of the open transactions.
    async fn open_transactions(&self) -> Result<Answer<Vec<String>>>;

    /// Adds to the history.
    fn note(&self, note: Note);
    /// Adds to the report.
    fn warn(&self, warning: String);
    /// Records the verdict of a deadline.
    fn give_up(&self, verdict: Note);
    fn deadline(&self, limit: Duration) -> Box<dyn Deadline>;
}

/// A wait that a starved machine cannot use up.
#[async_trait]
pub trait Deadline: Send + Sync {
    /// Starts again, after progress.
    fn reset(&mut self);
    /// To be asked after each try that got nowhere.
    async fn has_passed(&mut self) -> Result<bool>;
    /// What to record once it has passed, and `what` is still the case.
    fn verdict(&self, what: &str) -> Note;
}

/// A consumer group, as its coordinator tells it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupState {
    pub name: String,
    /// Empty if its protocol is one that the probe cannot read.
    pub members: Vec<Member>,
    /// Its committed offsets of the workload's keys.
    pub offsets: Vec<(Key, Offset)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub address: IpAddr,
    /// The partitions that it holds. One of a topic that is not the workload's has no key.
    pub holds: Vec<Option<Key>>,
}
