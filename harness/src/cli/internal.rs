//! The hidden commands that run inside containers: clients, probes and tools.

use std::io::{stdin, stdout};

use anyhow::{Context, Result};
use shakedown_reports::Status;
use shakedown_systems::{SystemKind, probe, protocols};
use shakedown_workloads::client;

use super::args::Internal;

pub(super) fn serve(command: Internal) -> Result<Status> {
    match command {
        Internal::Client { system } => {
            let SystemKind { client_version, connect, .. } = find(&system)?;
            client::serve(&mut stdin().lock(), &mut stdout(), &client_version(), &connect)?;
        }
        Internal::Probe { system, settings } => {
            let mut probe = (find(&system)?.probe)(serde_json::from_str(&settings)?)?;
            probe::serve(stdin().lock(), stdout(), probe.as_mut())?;
        }
        Internal::System { system, arguments } => {
            find(&system)?.tool.with_context(|| format!("{system} has no tools"))?(&arguments)?;
        }
        Internal::Engine { arguments } => shakedown_engines::tool(&arguments)?,
        Internal::Tool { arguments } => shakedown_nemesis::tool(&arguments)?,
    }
    Ok(Status::Passed)
}

fn find(name: &str) -> Result<SystemKind> {
    let found = protocols().find(|kind| kind.name == name);
    found.with_context(|| format!("there is no system {name}"))
}
