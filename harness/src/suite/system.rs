//! A test's system, and the nodes that follow from it: at the start, and after each upgrade.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Map, Value};
use shakedown_engines::Variant;
use shakedown_nemesis::{Node, NodeKind, NodeName, Request, SpecError, Timing, mistake};
use shakedown_systems::description::{NodeSpec, Payload};
use shakedown_systems::{CUSTOM, SYSTEMS, Setup, System, SystemKind, custom, own_client};
use shakedown_workloads::Workload;

/// The node that answers questions about the cluster.
pub(crate) const PROBE: &str = "probe";
/// The client that writes the sentinels and makes the final read.
pub(crate) const AUDITOR: &str = "auditor";

/// The client that sends an application its inputs.
pub(crate) const FEEDER: &str = "feeder";

/// Takes `kind` out of a test's `system`.
pub(super) fn take_kind(keys: &mut Map<String, Value>) -> Result<SystemKind, SpecError> {
    let Some(name) = keys.shift_remove("kind") else { return Ok(SYSTEMS[0]) };
    if name == CUSTOM {
        return custom(keys);
    }
    SYSTEMS.iter().copied().find(|kind| name == kind.name).ok_or_else(|| {
        let name = name.as_str().map_or_else(|| name.to_string(), str::to_owned);
        let known = SYSTEMS.iter().map(|kind| kind.name).chain([CUSTOM]);
        SpecError::unknown("system", &name, known).at(&["system", "kind"])
    })
}

/// Reads a test's workload, and refuses one that the system cannot run.
pub(super) fn workload(system: SystemKind, keys: Option<&Value>) -> Result<Workload, SpecError> {
    let workload = Workload::read(keys.unwrap_or(&serde_json::json!({})), system.workloads[0])
        .map_err(|error| error.at(&["workload"]))?;
    if system.workloads.contains(&workload.kind) {
        return Ok(workload);
    }
    let known = system.workloads.iter().map(|kind| format!("`{kind}`")).join(", ");
    let message = format!("{} cannot run `{}`, only {known}", system.name, workload.kind);
    Err(mistake(&["workload", "kind"], message))
}

fn servers(system: &System) -> Result<Vec<NodeSpec>, SpecError> {
    system.description.nodes().map_err(|error| mistake(&["system"], error))
}

/// Servers, any nodes `of_app`, clients, the probe and the auditor.
pub(super) fn nodes(
    kind: SystemKind,
    system: &System,
    workload: &Workload,
    of_app: &[NodeSpec],
) -> Result<Vec<NodeSpec>, SpecError> {
    let node = |name: &str, kind, group: &str, payload| {
        let name = NodeName(name.into());
        NodeSpec { node: Node { name, kind, group: group.into(), rack: None, data: None }, payload }
    };
    let own = |arguments: &[&str]| {
        Payload::Own(["internal"].iter().chain(arguments).map(|&it| it.into()).collect())
    };
    let client = |program: Option<_>| program.map_or(own(&["client", kind.name]), Payload::Client);

    let worker = client(own_client(workload)?.or_else(|| system.client.program.clone()));
    let clients = workload.layout().clients.into_iter();
    let mut others: Vec<_> =
        clients.map(|it| node(&it.name, NodeKind::Client, it.node_group, worker.clone())).collect();
    let probe = own(&["probe", kind.name, &system.probe.to_string()]);
    others.push(node(PROBE, NodeKind::Probe, PROBE, probe));
    let auditor = client(system.auditor.program.clone());
    others.extend(
        (!of_app.is_empty()).then(|| node(FEEDER, NodeKind::Probe, PROBE, auditor.clone())),
    );
    others.push(node(AUDITOR, NodeKind::Probe, PROBE, auditor));
    let nodes = [&servers(system)?, of_app, &others].concat();

    // A service is a group of one, and the probe's group is no target.
    let groups = nodes
        .iter()
        .map(|it| &it.node)
        .filter(|it| it.group != it.name.0 && it.kind != NodeKind::Probe);
    let groups: BTreeSet<_> = groups.map(|it| (&it.group, it.kind as u8)).collect();
    let names = groups.into_iter().map(|it| it.0).chain(nodes.iter().map(|it| &it.node.name.0));
    if let Some(name) = names.duplicates().next() {
        let message = format!("two nodes or groups are named `{name}`; the clients have names too");
        let is_service =
            of_app.iter().any(|it| it.node.kind == NodeKind::Support && it.node.group == *name);
        return Err(mistake(
            if is_service { &["workload", "services"] } else { &["system", "groups"] },
            message,
        ));
    }
    Ok(nodes)
}

/// Each item of `faults` and `script`, after its list's key and its position there.
pub(super) fn steps(request: &Request) -> impl Iterator<Item = (&str, String, &Value)> {
    [("faults", &request.faults), ("script", &request.script)].into_iter().flat_map(
        |(key, list)| {
            let steps = list.as_array().into_iter().flatten().enumerate();
            steps.map(move |(position, step)| (key, position.to_string(), step))
        },
    )
}

/// The servers as each `upgrade` would make them, and the longest time-outs of them all.
pub(super) fn variants(
    kind: SystemKind,
    setup: &Setup,
    system: &System,
    request: &Request,
) -> Result<(Vec<Variant>, Timing), SpecError> {
    let (mut variants, mut timing, first) = (Vec::new(), system.timing.clone(), servers(system)?);
    for (list, position, step) in steps(request).filter(|(.., step)| step["kind"] == "upgrade") {
        if !step["finalize"].is_null() && !kind.admin_requests.contains(&"finalize") {
            return Err(mistake(&[list, &position, "finalize"], "this system has no features"));
        }
        let Some(to) = step["to"].as_object() else { continue };
        let (upgraded, nodes) = upgrade(kind, setup, &first, to).map_err(|mut error| {
            // `to` stands for `system`, where the error's path starts.
            error.path = error.path.into_iter().skip(1).collect();
            error.at(&[list, &position, "to"])
        })?;
        timing = std::cmp::max_by_key(timing, upgraded.timing, |it| it.recovery);
        variants.push(Variant { to: to.clone(), nodes });
    }
    Ok((variants, timing))
}

/// Refuses a change that a restart would not make, or that would lose data by itself.
fn upgrade(
    kind: SystemKind,
    setup: &Setup,
    first: &[NodeSpec],
    to: &Map<String, Value>,
) -> Result<(System, Vec<NodeSpec>), SpecError> {
    let groups = to.get("groups").and_then(Value::as_object).into_iter().flat_map(Map::values);
    let mut keys = groups.filter_map(Value::as_object).chain([to]).flat_map(Map::keys);
    if let Some(key) = keys.find(|key| kind.keys.set_once.contains(&key.as_str())) {
        return Err(mistake(&["system"], format!("a restart cannot change `{key}`")));
    }
    let system = (kind.configure)(&Setup { keys: &changed(setup.keys, to), ..*setup })?;
    let nodes = servers(&system)?;
    if !nodes.iter().map(|it| &it.node).eq(first.iter().map(|it| &it.node)) {
        return Err(mistake(&["system"], "an upgrade keeps the nodes, their racks and folders"));
    }
    if nodes == first && !to.is_empty() {
        return Err(mistake(&["system"], "no server would start any differently"));
    }
    let mut remade = nodes.iter().zip(first).filter(|(new, old)| new != old).map(|it| it.0);
    let images = |nodes: &[NodeSpec]| {
        Vec::from_iter(nodes.iter().filter_map(|it| Some(it.payload.program()?.image.clone())))
    };
    if to.contains_key("version") && images(&nodes) == images(first) {
        return Err(mistake(&["system", "version"], "no server would get another image"));
    }
    if let Some(NodeSpec { node, .. }) = remade.find(|it| it.node.data.is_none()) {
        let message = format!("{} would lose all it has stored: give its group `data`", node.name);
        return Err(mistake(&["system"], message));
    }
    Ok((system, nodes))
}

/// As any merge, but `groups` may be a map from a group's name to its changes.
fn changed(system: &Value, to: &Map<String, Value>) -> Value {
    let (mut system, mut to) = (system.clone(), to.clone());
    if let (Some(Value::Array(groups)), Some(Value::Object(changes))) =
        (system.get_mut("groups"), to.get("groups"))
    {
        for (name, change) in changes {
            match groups.iter_mut().find(|group| group["name"] == *name) {
                Some(group) => super::tree::merge(group, change),
                None => groups.push(serde_json::json!({ "name": name })),
            }
        }
        to.shift_remove("groups");
    }
    super::tree::merge(&mut system, &Value::Object(to));
    system
}
