//! Brokers whose protocol only the user's own client speaks. Nothing is known of their insides.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use shakedown_checker::event::Replication;
use shakedown_nemesis::{SpecError, Timing};
use shakedown_workloads::{Kind, Properties};

use super::{CUSTOM, own_client};
use crate::probe::Probe;
use crate::system::refuse;
use crate::{ClientSetup, Settings, Setup, SpecialKeys, System, SystemKind};

pub(super) const KIND: SystemKind = SystemKind {
    name: CUSTOM,
    summary: "brokers that only your own client can talk to",
    // Transactions cannot be settled without a way to fence their ids, nor queues drained
    // without a way to see that they are empty.
    workloads: &[Kind::Log, Kind::Register],
    clients: &[],
    schema: |_| true.into(),
    keys: SpecialKeys::NONE,
    configure,
    faults: Vec::new,
    admin_requests: &[],
    client_version: String::new,
    connect: |_| Err("Shakedown does not speak this system's protocol".into()),
    probe: |_| Ok(Box::new(NoProbe)),
    tool: None,
    hunt: "{}",
    read_traffic: None,
};

fn configure(setup: &Setup) -> Result<System, SpecError> {
    let Some(program) = own_client(setup.workload)? else {
        let message = "name the `protocol` that it speaks, or give a `workload.client` of your own";
        return refuse(&["system"], message);
    };
    let (workload, none) = (setup.workload, &Properties::default());
    let client = |producer: &Properties, consumer: &Properties| ClientSetup {
        program: Some(program.clone()),
        settings: json!({
            "brokers": Vec::from_iter(setup.brokers.into_iter().flatten().map(ToString::to_string)),
            "keys": workload.layout().keys(),
            "options": setup.keys,
            "producer": producer,
            "consumer": consumer,
        }),
    };
    Ok(System {
        timing: Timing { recovery: Duration::from_secs(60), ..Timing::default() },
        // Whether the client obeys them is not known, so none counts as kept.
        settings: Settings::default()
            .with_part("producer", Properties::clone(&workload.producer), none)
            .with_part("consumer", Properties::clone(&workload.consumer), none),
        library: "own",
        client: client(&workload.producer, &workload.consumer),
        auditor: client(none, none),
        compares_replicas: false,
        ..System::default()
    })
}

/// It cannot ask the brokers anything, so only their `ready` checks tell whether they are back.
struct NoProbe;

impl Probe for NoProbe {
    fn prepare(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn replication(&mut self) -> Result<Vec<Replication>> {
        Ok(Vec::new())
    }

    fn roll_call(&mut self) -> Result<()> {
        Ok(())
    }
}
