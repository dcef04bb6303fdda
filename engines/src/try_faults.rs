//! Which faults work on an engine: each is injected once into two small servers.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use serde_json::{Value, json};
use shakedown_checker::event::{FaultEvent, FaultStage, Key, Replication};
use shakedown_nemesis::{
    Environment, Node, NodeKind, NodeName, Plan, Registry, Request, Role, Service, Setting, Timing,
};
use shakedown_systems::description::{Image, NodeSpec, Payload, Program, Server};

use crate::docker::agent_recipe;
use crate::{Check, Cluster, ClusterSpec, Engine, Progress};

const START_LIMIT: Duration = Duration::from_secs(120);
const PORT: u16 = 7000;
/// Gives every fault something to act on: it writes a file, reads the clock, and sends to `$1`.
const SERVER: &str = r#"
    trap 'exit 0' TERM
    head -c 4096 /dev/urandom >/data/file
    exec 3>>/data/file
    socat -u "TCP-LISTEN:$2,fork,reuseaddr" /dev/null &
    while sleep 0.05; do
        echo "$EPOCHSECONDS" >&3
        head -c 65536 /dev/zero | timeout 0.3 socat -u - "TCP:$1:$2" &
    done"#;

/// Tries each built-in fault that needs no broker, and reports each at once.
pub async fn try_faults(
    engine: &dyn Engine,
    progress: Progress<'_>,
    mut report: impl FnMut(Check),
) -> Result<()> {
    let nodes = vec![server("n1", "n2"), server("n2", "n1")];
    let images = engine.prepare_images(&nodes, progress).await?;
    let logs = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut plans = plans(&nodes);
    plans.retain(|(name, plan)| {
        let refusal = engine.refusal(plan);
        let check = |detail| Check { name: name.clone(), ok: false, detail, fix: None };
        refusal.map(check).map(&mut report).is_none()
    });

    // An engine that cannot make disks must not take the other faults with it.
    let has_disk = |(_, plan): &(_, Plan)| plan.needs().values().any(|it| it.disk_mib.is_some());
    let (with_disk, without): (Vec<_>, Vec<_>) = plans.into_iter().partition(has_disk);
    for plans in [without, with_disk].into_iter().filter(|it| !it.is_empty()) {
        let needs = plans.iter().flat_map(|(_, plan)| plan.needs());
        let spec = ClusterSpec {
            nodes: nodes.clone(),
            variants: Vec::new(),
            images: images.clone(),
            needs: needs.filter(|(_, needs)| *needs != Default::default()).collect(),
            logs: logs.path().into(),
        };
        let (cluster, _exits) = engine.create(spec);
        let launched = cluster.launch().await.map_err(|error| format!("{error:#}"));
        for (name, plan) in plans {
            let proof = match &launched {
                Ok(()) => {
                    inject(&cluster, &plan, logs.path()).await.map_err(|error| format!("{error:#}"))
                }
                Err(error) => Err(error.clone()),
            };
            let (ok, detail) = (proof.is_ok(), proof.unwrap_or_else(|error| error));
            report(Check { name, ok, detail, fix: None });
        }
        cluster.remove().await?;
    }
    Ok(())
}

fn server(name: &str, peer: &str) -> NodeSpec {
    let command = ["bash", "-c", SERVER, name, peer, &PORT.to_string()].map(String::from).into();
    let (env, files) = Default::default();
    let program = Program { image: Image::Built(agent_recipe()), command, env, files };
    let node = Node {
        name: NodeName(name.into()),
        kind: NodeKind::Broker,
        group: "brokers".into(),
        rack: None,
        data: Some("/data".into()),
    };
    NodeSpec { node, payload: Payload::Server(Server::new(program, PORT)) }
}

/// Leaves out the faults that refuse such servers.
fn plans(nodes: &[NodeSpec]) -> Vec<(String, Plan)> {
    let setting = Setting {
        roster: nodes.iter().map(|it| it.node.clone()).collect(),
        timing: Timing {
            detection: Duration::from_secs(1),
            recovery: Duration::from_secs(10),
            ..Timing::default()
        },
        roles: Vec::new(),
        keys: Vec::new(),
        transactional: Vec::new(),
        duration: Duration::ZERO,
        seed: 0,
    };
    let registry = Registry::builtin();
    let plan = |step: Value| {
        Plan::new(&Request { script: json!([step]), ..Request::default() }, &registry, &setting)
    };
    let lasting_or_not = |kind: &str| {
        plan(json!({ "kind": kind, "target": "n1", "duration": "1s" }))
            .or_else(|_| plan(json!({ "kind": kind, "target": "n1" })))
    };
    registry
        .iter()
        .filter_map(|it| Some((it.name.clone(), lasting_or_not(&it.name).ok()?)))
        .collect()
}

/// Gives the proof that the fault took effect, if it also healed.
async fn inject(cluster: &Arc<dyn Cluster>, plan: &Plan, logs: &Path) -> Result<String> {
    for node in cluster.roster() {
        cluster.await_ready(&node.name, START_LIMIT).await?;
    }
    let (sender, events) = mpsc::channel::<FaultEvent>();
    let record = move |event| drop(sender.send(event));
    let environment = Environment::new(cluster.clone(), Arc::new(NoBroker), logs.into(), record);
    let report = shakedown_nemesis::run(plan, environment).await?;
    if let Some(not_back) = report.not_back.values().next() {
        bail!("{not_back}");
    }
    let is_outcome = |it: &FaultEvent| matches!(it.stage, FaultStage::Effect | FaultStage::Missed);
    let outcome = events.try_iter().find(is_outcome).context("it was never injected")?;
    match (outcome.stage, outcome.detail.unwrap_or_default()) {
        (FaultStage::Effect, proof) => Ok(proof),
        (_, reason) => bail!("it had no effect: {reason}"),
    }
}

struct NoBroker;

#[async_trait]
impl Service for NoBroker {
    async fn replication(&self) -> Result<Vec<Replication>> {
        Ok(Vec::new())
    }

    async fn holders(&self, _: Role, _: Option<Key>) -> Result<Vec<NodeName>> {
        Ok(Vec::new())
    }
}
