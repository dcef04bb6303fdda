//! What an application adds to its test: nodes, their variants after each redeploy, and faults.

use serde_json::{Map, Value, json};
use shakedown_engines::Variant;
use shakedown_nemesis::{Node, NodeKind, Request, SpecError, mistake};
use shakedown_systems::description::NodeSpec;
use shakedown_systems::{AppNodes, System};
use shakedown_workloads::Application;

use super::system::{PROBE, steps};
use super::tree;

const SOURCES: [&str; 3] = ["image", "build", "packages"];

/// Its services, its instances and its codecs. There is a spare instance only if `scale` needs it.
pub(super) fn nodes(
    app: &Application,
    partitions: usize,
    system: &System,
    request: &Request,
) -> Result<Vec<NodeSpec>, SpecError> {
    if let Some(key) = app.missing_key {
        return Err(mistake(&["workload"], format!("missing field `{key}`")));
    }
    let nodes = AppNodes { app, brokers: &system.bootstrap };
    let mut instances = nodes.instances(&app.instances, &["workload", "app"])?;
    if !steps(request).any(|(.., step)| step == "scale" || step["kind"] == "scale") {
        instances.retain(|it| it.node.group != Node::SPARE);
    }
    if instances.len() > partitions {
        let why = format!(
            "{} instances, with any that `scale` adds, need as many partitions, and there are {partitions}; raise `partitions`",
            instances.len()
        );
        return Err(mistake(&["workload", "app"], why));
    }
    Ok([nodes.services()?, instances, nodes.codecs(PROBE)?].concat())
}

/// The instances as each `redeploy` would make them.
pub(super) fn variants(
    app: &Application,
    system: &System,
    request: &Request,
) -> Result<Vec<Variant>, SpecError> {
    let redeploys =
        steps(request).filter(|(.., step)| *step == "redeploy" || step["kind"] == "redeploy");
    let variant = |(list, position, step): (&str, String, &Value)| {
        let (to, path) =
            (step["to"].as_object().cloned().unwrap_or_default(), [list, &position, "to"]);
        if let Some(key) = ["data", "instances"].iter().find(|&&it| to.contains_key(it)) {
            return Err(mistake(&path, format!("a redeploy cannot change `{key}`")));
        }
        let mut keys: Map<_, _> = app.instances.as_object().cloned().unwrap_or_default();
        if SOURCES.iter().any(|&it| to.contains_key(it)) {
            keys.retain(|key, _| !SOURCES.contains(&key.as_str()));
        }
        let mut keys = Value::Object(keys);
        tree::merge(&mut keys, &Value::Object(to.clone()));
        Ok(Variant {
            to,
            nodes: AppNodes { app, brokers: &system.bootstrap }.instances(&keys, &path)?,
        })
    };
    redeploys.map(variant).collect()
}

/// The faults of a test that names none. A service with no `data` is spared: it may keep all that it
/// knows in memory, and the loss of that would not be the application's doing.
pub(super) fn default_faults(system: &System, nodes: &[NodeSpec]) -> Value {
    let stores = nodes
        .iter()
        .map(|it| &it.node)
        .filter(|it| it.kind == NodeKind::Support && it.data.is_some());
    let kills = stores.map(|it| json!({ "kind": "kill", "target": it.name, "duration": "2s" }));
    system.app_faults.iter().cloned().chain(kills).collect()
}
