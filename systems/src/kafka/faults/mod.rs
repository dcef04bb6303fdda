//! The faults that only Kafka has.

mod add_partitions;
mod disk_failure;
mod elect_leader;
mod expire_ids;
mod expire_session;
mod reassign;
mod remove_broker;
mod remove_controller;
mod wire;
mod zombie;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use shakedown_nemesis::{Claim, FaultKind, Hit, NodeKind, Setting, Share, Target};
use shakedown_workloads::{Application, Clients};

use super::Kafka;
use super::probe::Admin;
use super::security::Security;
use super::wire::ProxyTls;
use crate::hooks::Hooks;

/// Keeps two faults that move replicas off one broker.
const REPLICAS: Claim = Claim("replicas");

pub(super) fn all() -> Vec<FaultKind> {
    vec![
        elect_leader::kind(),
        reassign::kind(),
        zombie::kind(),
        wire::kind(None),
        Hooks::default().fault(),
        add_partitions::kind(),
        disk_failure::kind(),
        remove_broker::kind(),
        remove_controller::kind(),
        expire_ids::kind(),
        expire_session::kind(),
    ]
}

/// Those that must know how the cluster is set up.
pub(super) fn configured(security: &Security) -> Vec<FaultKind> {
    vec![wire::kind(ProxyTls::of(&security.clients))]
}

/// Those that cannot work on this cluster, each with the reason.
pub(super) fn refusals(kafka: &Kafka) -> BTreeMap<&'static str, String> {
    let obstacles = [
        (disk_failure::NAME, disk_failure::obstacle(&kafka.spec)),
        (remove_broker::NAME, remove_broker::obstacle(&kafka.spec, &kafka.config)),
        (remove_controller::NAME, remove_controller::obstacle(&kafka.spec)),
        (expire_ids::NAME, expire_ids::obstacle(&kafka.config)),
    ];
    let described = kafka.is_described.then(|| "it needs Shakedown's own servers".to_owned());
    obstacles
        .into_iter()
        .filter_map(|(name, why)| Some((name, described.clone().or(why)?)))
        .collect()
}

/// An application's worst moments to die: with its work done and not committed, which repeats it; and
/// with a commit made and work still undone, which loses it.
pub(super) fn of_app(app: &Application) -> Vec<Value> {
    let kill = |label: &str, api: &str| {
        let within = humantime::format_duration(app.recovery.min(wire::LONGEST)).to_string();
        json!({ "kind": "wire", "label": label, "action": "kill-client", "api": api, "within": within, "duration": "1s" })
    };
    let with = |mut fault: Value, option: &str, value: Value| {
        fault[option] = value;
        fault
    };
    match (app.groups.is_empty(), app.produces) {
        (false, _) => vec![
            with(kill("kill before commit", "commit"), "early", json!(true)),
            // Longer than the 5 s between automatic commits.
            with(kill("kill after commit", "commit"), "hold_writes", json!("6s")),
        ],
        (true, true) => vec![
            with(kill("kill before write", "Produce"), "early", json!(true)),
            kill("kill after write", "Produce"),
        ],
        (true, false) => vec![json!({ "kind": "kill", "target": "one of app", "duration": "1s" })],
    }
}

/// The first group of clients is the one that the workload is about.
fn one_client(setting: &Setting) -> Target {
    let first = setting.roster.iter().find(|node| node.kind == NodeKind::Client);
    Target::Share(Share::One, first.map(|node| node.group.clone()))
}

fn clients(hit: &Hit) -> Result<&Arc<dyn Clients>> {
    hit.extension()
}

/// Asks until the cluster answers, for as long as it may take to recover.
async fn ask<T: DeserializeOwned>(hit: &Hit, request: Admin) -> Result<T> {
    Ok(serde_json::from_value(hit.admin(request, hit.timing.recovery).await?)?)
}

/// Asks once.
async fn peek<T: DeserializeOwned>(hit: &Hit, request: Admin) -> Option<T> {
    serde_json::from_value(hit.service.admin(serde_json::json!(request)).await.ok()?).ok()
}
