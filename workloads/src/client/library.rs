//! What a broker's client library must offer.

use std::time::Duration;

use shakedown_checker::event::{Key, Offset};

use crate::message::{Message, Placed};

const NO_GROUPS: &str = "this client has no groups";
const NO_TRANSACTIONS: &str = "this client has no transactions";

/// A producer and a consumer. Every call returns within the session's time-out, or about then.
/// Only transactions and groups need the methods that have a default.
pub trait Library {
    /// Reads these keys from now on, keeping its place in those it had. Returns the new ones.
    fn assign(&mut self, starts: &[(Key, Offset)]) -> Result<Vec<(Key, Offset)>, String>;
    /// Joins the session's group for these keys.
    fn subscribe(&mut self, _keys: &[Key]) -> Result<(), String> {
        Err(NO_GROUPS.into())
    }
    /// Waits up to `wait` for a record, and returns up to `most`. Stops at a revocation.
    fn poll(&mut self, most: usize, wait: Duration) -> Batch;
    /// Goes on reading from these offsets, after an abort.
    fn seek(&mut self, _positions: &[(Key, Offset)]) -> Result<(), String> {
        Err(NO_TRANSACTIONS.into())
    }
    /// Hands a record over. An error means that it was certainly not sent.
    fn send(&mut self, key: Key, payload: &[u8]) -> Result<(), String>;
    /// The same for an application's input, which a poll then gives as `payload`.
    fn send_input(&mut self, _key: Key, _payload: &[u8], _input: &Message) -> Result<(), String> {
        Err("this client cannot feed an application".into())
    }

    /// Waits for the delivery report of each record sent since the last call, in the order of sending.
    fn deliveries(&mut self) -> Vec<Delivery>;
    /// Whether a call overran its own time-out, and was left running.
    fn has_abandoned_a_call(&self) -> bool {
        false
    }
    fn begin(&mut self) -> Result<(), String> {
        Err(NO_TRANSACTIONS.into())
    }
    /// Adds the group's offsets to the transaction, as the member that polled them.
    fn send_offsets(&mut self, _offsets: &[(Key, Offset)]) -> Result<(), String> {
        Err(NO_TRANSACTIONS.into())
    }
    /// Commits the transaction. An error means that it may have committed.
    fn commit(&mut self) -> Result<(), String> {
        Err(NO_TRANSACTIONS.into())
    }
    fn abort(&mut self) -> Result<(), String> {
        Err(NO_TRANSACTIONS.into())
    }
    /// Commits the group's offsets outside any transaction.
    fn commit_offsets(&mut self, _offsets: &[(Key, Offset)]) -> Result<(), String> {
        Err(NO_GROUPS.into())
    }
}

/// What a poll brought.
#[derive(Debug, Default)]
pub struct Batch {
    /// The records, in the order in which they came.
    pub records: Vec<Record>,
    /// Those that an application wrote, which are not among `records`.
    pub messages: Vec<Placed>,
    /// The keys that the group assigned since the last poll.
    pub assigned: Vec<Key>,
    /// The keys that it revoked, or that were lost, since then.
    pub revoked: Vec<Key>,
    /// Why the consumer can no longer be trusted.
    pub error: Option<String>,
}

/// A polled record.
#[derive(Debug)]
pub struct Record {
    pub key: Key,
    pub offset: Offset,
    pub payload: Vec<u8>,
}

/// The delivery report of a sent record.
#[derive(Clone, Debug, PartialEq)]
pub enum Delivery {
    /// The broker has it; at this offset, if it said so.
    Acknowledged(Option<Offset>),
    /// The broker may have it.
    InDoubt(String),
}
