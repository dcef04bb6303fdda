//! Shakedown puts a broker cluster under faults and says, with evidence, whether a message was lost
//! or duplicated.
//!
//! Data flows one way: a `suite` gives tests, a `series` decides which to run with which seeds, and
//! each `run` drives a cluster on an engine and leaves a history for the checker and the reports.
//! `reproduce` runs stored failures again, `bugs` knows the real ones, `hunt` looks for new ones, and `cli` is the door to all of it.
//!
//! As a library, this crate is for binaries that add faults of their own: see [`main_with`].

mod bugs;
mod cli;
mod hunt;
mod reproduce;
mod run;
mod series;
mod suite;
#[cfg(test)]
mod tests;

pub use cli::main_with;

/// What a fault of your own needs. Implement [`Fault`](nemesis::Fault), and add its
/// [`FaultKind`](nemesis::FaultKind) to the [`Registry`](nemesis::Registry).
///
/// Only Shakedown implements `Nodes` and `Service`, and makes a `Node`, `Setting` or `Timing`, so
/// these may grow.
pub mod nemesis {
    pub use shakedown_nemesis::{
        Check, Claim, Excuse, Exec, Fault, FaultKind, FaultOption, Hit, Length, Needs, Node,
        NodeKind, NodeName, Nodes, Output, Proof, Refused, Registry, Role, Scope, Service, Setting,
        Share, State, Target, Timing, async_trait,
    };
}

const VERSION: &str = env!("CARGO_PKG_VERSION");
