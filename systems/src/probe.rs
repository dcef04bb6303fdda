//! Questions about a live cluster, and the JSON Lines that carry them into its network.

use std::io::{self, BufRead, Write};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shakedown_checker::event::{Key, Note, Replication};
use shakedown_nemesis::{NodeName, Role};

use crate::settings::ReadBack;

/// A system's admin client. Each call makes one bounded attempt; the caller tries again.
pub trait Probe {
    /// Creates the workload's keys, and succeeds once clients can work. Returns warnings.
    fn prepare(&mut self) -> Result<Vec<String>>;
    /// The properties in force, as far as the cluster tells them. Follows [`Probe::prepare`].
    fn read_back(&mut self) -> Result<ReadBack> {
        Ok(ReadBack::new())
    }
    /// Who holds each key.
    fn replication(&mut self) -> Result<Vec<Replication>>;
    /// Succeeds if every broker answers.
    fn roll_call(&mut self) -> Result<()>;
    /// Who holds a role that is not about a key.
    fn holders(&mut self, role: Role) -> Result<Vec<NodeName>> {
        bail!("this system has no {role}")
    }
    /// The brokers that a known flaw has kept out of the cluster ever since they started, and that
    /// only a restart brings in. A broker that is merely behind is not among them.
    fn stranded(&mut self) -> Result<Vec<NodeName>> {
        Ok(Vec::new())
    }
    /// Compares a key's replicas, which must all be in sync. Returns the first difference.
    fn compare_replicas(&mut self, _key: Key) -> Result<Option<Note>> {
        bail!("this system's replicas cannot be compared")
    }
    /// The same for the logs that the system keeps for itself, if the test asks for that.
    fn compare_internal_logs(&mut self) -> Result<Option<Note>> {
        Ok(None)
    }
    /// Answers a query that only some workloads, or the system's own faults, make.
    fn other(&mut self, query: Query) -> Result<Value> {
        unsupported(&query)
    }
}

pub(crate) fn unsupported(query: &Query) -> Result<Value> {
    bail!("this system cannot answer {query:?}")
}

/// As an error's outermost context: trying again will not help.
#[derive(Debug, thiserror::Error)]
#[error("the cluster cannot be set up")]
pub(crate) struct SetupImpossible;

/// Why a query failed.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    /// Whether asking again would fail in the same way.
    pub lasting: bool,
}

/// A question for a [`Probe`], sent as one line. Most are named after the method that answers them.
/// The answer is a `Result<Value, Failure>`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Query {
    Prepare,
    ReadBack,
    Replication,
    RollCall,
    Holders(Role),
    Stranded,
    /// Ends a transactional id's open transaction, and shuts out its producer.
    Fence(String),
    /// A group's offset for each of these keys, once no transaction is about to change it.
    CommittedOffsets(String, Vec<Key>),
    /// Commits offset 0 of these keys for a group that has no members.
    StartGroup(String, Vec<Key>),
    /// Every consumer group whose coordinator answers.
    Groups,
    /// Succeeds if no group has records left to read.
    NoBacklog,
    /// The transactional ids that have an open transaction.
    OpenTransactions,
    /// How many consumers each queue has.
    Consumers,
    CompareReplicas(Key),
    CompareInternalLogs,
    /// A request of one of the system's own faults.
    Admin(Value),
}

/// Answers queries until `input` ends.
pub fn serve(input: impl BufRead, mut output: impl Write, probe: &mut dyn Probe) -> io::Result<()> {
    for line in input.lines() {
        let answer = answer(probe, serde_json::from_str(&line?)?).map_err(|error| Failure {
            message: format!("{error:#}"),
            lasting: error.is::<SetupImpossible>(),
        });
        writeln!(output, "{}", json!(answer))?;
        output.flush()?;
    }
    Ok(())
}

fn answer(probe: &mut dyn Probe, query: Query) -> Result<Value> {
    Ok(match query {
        Query::Prepare => json!(probe.prepare()?),
        Query::ReadBack => json!(probe.read_back()?),
        Query::Replication => json!(probe.replication()?),
        Query::RollCall => json!(probe.roll_call()?),
        Query::Holders(role) => json!(probe.holders(role)?),
        Query::Stranded => json!(probe.stranded()?),
        Query::CompareReplicas(key) => json!(probe.compare_replicas(key)?),
        Query::CompareInternalLogs => json!(probe.compare_internal_logs()?),
        query => probe.other(query)?,
    })
}
