//! What a run offers to its workload, and to the faults that hit its clients.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use shakedown_checker::event::{Key, Note, Offset};
use shakedown_nemesis::NodeName;

use crate::layout::ClientSpec;
use crate::live::LiveRun;
use crate::pending::Completion;
use crate::protocol::Request;

/// A run whose faults have all been healed. An outer error ends the run. An inner one is the
/// cluster's reason for not answering, and the caller may ask again.
#[async_trait]
pub trait HealedRun: Send {
    /// What it has offered from its start.
    fn live(&self) -> &dyn LiveRun;

    /// Ends these clients, and fences their transactional ids, which decides open transactions.
    async fn stop(&mut self, clients: &[ClientSpec]) -> Result<()>;
    /// Has the auditor, the client that no fault touches, connect anew for its next operation.
    fn reconnect(&mut self, access: Access);
    /// Has the auditor carry out an operation: a sentinel's write, or a part of the final read.
    async fn audit(&mut self, request: &Request) -> Result<Completion>;
    /// A consumer group's committed offsets for these keys.
    async fn offsets(&mut self, group: &str, keys: &[Key]) -> Result<Answer<Vec<(Key, Offset)>>>;
    /// How many consumers each queue has.
    async fn consumers(&mut self) -> Result<Answer<Vec<u32>>>;
    /// How long ago a client last dequeued a message.
    fn since_dequeue(&self) -> Option<Duration>;
    /// Adds to the history.
    fn note(&self, note: Note);
    /// Starts the deadline again: at the start of a wait, and after progress.
    fn reset_deadline(&mut self);
    /// Whether the deadline has passed. To be asked after each try that got nowhere.
    async fn is_overdue(&mut self) -> Result<bool>;
    /// Records that the deadline passed while `what` was the case.
    fn give_up(&self, what: &str);
}

/// What a fault may ask of a workload's clients. A run offers it as its faults' extension.
#[async_trait]
pub trait Clients: Send + Sync {
    /// Lets a client finish its operation, and gives it no other until it is woken.
    async fn idle(&self, client: &NodeName) -> Result<()>;
    fn wake(&self, client: &NodeName);
    /// Makes a client stop just before it commits a transaction that has writes. Returns false if
    /// it did not get there within `limit`.
    async fn hold_commit(&self, client: &NodeName, limit: Duration) -> Result<bool>;
    /// Has a second live client take over the held client's transactional id.
    async fn take_over(&self, client: &NodeName) -> Result<()>;
    /// Tells the held client to commit.
    async fn release_commit(&self, client: &NodeName) -> Result<()>;
}

/// The cluster's answer, or why it gave none.
pub type Answer<T> = Result<T, String>;

/// What the auditor connects for.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Write,
    Read,
    Both,
}

/// The cluster did not settle, so there is no final read. The history already says why.
#[derive(Debug, thiserror::Error)]
#[error("the cluster did not settle")]
pub struct Unsettled;

/// Ends a final read that is overdue, and so incomplete.
pub(crate) fn give_up_reading(run: &dyn HealedRun, what: &str) -> Result<()> {
    run.note(Note::FinalRead { complete: false });
    run.give_up(what);
    Ok(())
}

/// Waits before the next try.
pub(crate) async fn pause() {
    tokio::time::sleep(Duration::from_millis(250)).await;
}
