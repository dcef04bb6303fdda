//! Plans, and the runner on a fake cluster. The faults' effects are tested on real containers, in
//! `harness/tests/faults`.

mod events;
mod excuses;
mod fake;
mod grab;
mod mistakes;
mod plans;
mod runs;
mod schedulers;

use std::time::Duration;

use serde_json::Value;
use shakedown_nemesis::{
    Node, NodeKind, NodeName, Plan, Registry, Request, Role, Setting, SpecError, Timing,
};

/// Three brokers in two racks, a controller, two clients and the probe.
fn setting(seed: u64) -> Setting {
    let node = |name: &str, kind, group: &str, rack: Option<&str>| Node {
        name: NodeName(name.into()),
        kind,
        group: group.into(),
        rack: rack.map(String::from),
        data: (kind == NodeKind::Broker).then(|| "/data".into()),
    };
    Setting {
        roster: vec![
            node("n1", NodeKind::Broker, "brokers", Some("east")),
            node("n2", NodeKind::Broker, "brokers", Some("east")),
            node("n3", NodeKind::Broker, "brokers", Some("west")),
            node("controller1", NodeKind::Support, "controllers", None),
            node("c1", NodeKind::Client, "copiers", None),
            node("c2", NodeKind::Client, "readers", None),
            node("probe", NodeKind::Probe, "probes", None),
        ],
        timing: Timing {
            detection: Duration::from_secs(4),
            detection_setting: "lag.max".into(),
            recovery: Duration::from_secs(20),
            registration: None,
            expiry: None,
        },
        roles: vec![Role::Leader, Role::Follower, Role::Controller, Role::Own("scribe".into())],
        keys: vec![0, 1],
        transactional: vec![NodeName("c1".into())],
        duration: Duration::from_secs(30),
        seed,
    }
}

fn plan_in(setting: &Setting, test: &Value) -> Result<Plan, SpecError> {
    let [faults, schedule, script, define] =
        ["faults", "schedule", "script", "define"].map(|key| test[key].clone());
    let request = Request { faults, schedule, script, define };
    Plan::new(&request, Registry::builtin().add(grab::kind()).add(events::kind()), setting)
}
