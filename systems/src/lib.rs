//! The brokers that Shakedown can test: one folder each, with how it starts, its client, its
//! probe and its own faults.
//!
//! Depends on `workloads`, `nemesis` and the checker's event types, and knows nothing of Docker.
//! Internal to Shakedown: its API may change.

mod common;
mod described;
pub mod description;
pub mod hooks;
mod kafka;
mod nats;
pub mod probe;
mod rabbitmq;
mod settings;
mod system;

use std::{io, path::Path};

use shakedown_checker::traffic::Traffic;

pub use common::Release;
pub use described::{
    AppNodes, CUSTOM, CUSTOM_SUMMARY, ClientKeys, Keys as CustomKeys, ProgramKeys, custom,
    own_client, protocols,
};
pub use kafka::conformance;
pub use kafka::formats::{Load, read_properties};
pub use kafka::init::{Draft, Inputs, draft};
pub use kafka::wire::trace;
pub use settings::{Given, ReadBack, Settings, Treatment};
pub use system::{ClientSetup, Endpoint, Setup, SpecialKeys, System, SystemKind};

/// Every system. The first is the default.
pub const SYSTEMS: &[SystemKind] = &[kafka::KIND, nats::KIND, rabbitmq::KIND];

/// Reads the requests that were recorded in a run's folder of logs, whichever system's they are.
pub fn read_traffic(logs: &Path, history: &Path) -> io::Result<Option<Box<dyn Traffic>>> {
    SYSTEMS.iter().find_map(|it| it.read_traffic?(logs, history).transpose()).transpose()
}
