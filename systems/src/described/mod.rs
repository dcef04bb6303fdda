//! What a suite describes, with no Rust: the servers of `kind: custom`, clients and applications.

mod app;
mod group;
mod program;
#[cfg(test)]
mod tests;
mod unknown;

use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use shakedown_nemesis::{SpecError, Text, Time, Timing};

pub use app::{AppNodes, ProgramKeys};
pub use program::{ClientKeys, own_client};

use crate::description::{Description, Group};
use crate::system::{read, refuse};
use crate::{SYSTEMS, Setup, SpecialKeys, System, SystemKind};

/// What a suite calls a system that it describes.
pub const CUSTOM: &str = "custom";
/// One line about it.
pub const CUSTOM_SUMMARY: &str =
    "servers that the suite describes, which speak one of these protocols or your own";

/// Keys of a described system, or of a group, that count only at the first start.
const SET_ONCE: &[&str] = &["options", "port", "protocol", "set_up"];

/// The keys of a described system.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    /// What reports call it.
    #[schemars(with = "Option<Text>")]
    name: Option<String>,
    /// A label.
    #[schemars(with = "Option<Text>")]
    version: Option<String>,
    /// Whose clients to use.
    #[serde(default, rename = "protocol")]
    #[schemars(extend("enum" = Vec::from_iter(SYSTEMS.iter().map(|it| it.name))))]
    _protocol: Value,
    /// Keys of the protocol's own system.
    #[serde(default)]
    options: Map<String, Value>,
    /// The servers.
    #[schemars(with = "Vec<group::Keys>")]
    groups: Vec<Value>,
    /// Values for templates.
    #[serde(default)]
    vars: Map<String, Value>,
    /// How long it takes to notice a silent node.
    #[serde(default, with = "humantime_serde")]
    #[schemars(with = "Option<Time>")]
    detection: Option<Duration>,
    /// How long it may take to recover.
    #[serde(default, with = "humantime_serde")]
    #[schemars(with = "Option<Time>")]
    recovery: Option<Duration>,
    /// Whether its replicas can be compared.
    compare_replicas: Option<bool>,
}

/// The system whose clients and probe speak the protocol in `keys`, for described servers.
pub fn custom(keys: &Map<String, Value>) -> Result<SystemKind, SpecError> {
    let protocol = protocol(keys.get("protocol"))?;
    let keys = SpecialKeys { set_once: SET_ONCE, ..SpecialKeys::NONE };
    Ok(SystemKind { keys, configure, ..protocol })
}

/// Every system whose client and probe this executable can be.
pub fn protocols() -> impl Iterator<Item = SystemKind> {
    SYSTEMS.iter().copied().chain([unknown::KIND])
}

fn protocol(name: Option<&Value>) -> Result<SystemKind, SpecError> {
    let Some(name) = name else { return Ok(unknown::KIND) };
    let name: String = read(name, &["system", "protocol"])?;
    SYSTEMS.iter().copied().find(|kind| kind.name == name).ok_or_else(|| {
        let known = SYSTEMS.iter().map(|kind| kind.name);
        SpecError::unknown("protocol", &name, known).at(&["system", "protocol"])
    })
}

fn configure(setup: &Setup) -> Result<System, SpecError> {
    let keys: Keys = setup.read()?;
    let kind = protocol(setup.keys.get("protocol"))?;
    if let Some(key) = kind.keys.for_servers.iter().find(|&&key| keys.options.contains_key(key)) {
        return refuse(&["system", "options", key], "only `groups` say how these servers start");
    }
    for (key, time) in [("detection", keys.detection), ("recovery", keys.recovery)] {
        if time.is_some_and(|time| time.is_zero() || time > Duration::from_hours(1)) {
            return refuse(&["system", key], "must be more than nothing, and at most an hour");
        }
    }
    let (groups, brokers) = group::read_all(&keys.groups)?;
    let options = &Value::Object(keys.options.clone());
    let setup = Setup { keys: options, brokers: Some(&brokers), ..*setup };
    let mut system = (kind.configure)(&setup).map_err(|mut error| {
        if error.path.len() > 1 && error.path[0] == "system" {
            error.path.insert(1, "options".into());
        }
        error
    })?;
    // Few brokers take longer than this by default.
    let detection = keys.detection.unwrap_or(Duration::from_secs(30));
    let recovery = keys.recovery.unwrap_or(system.timing.recovery + 2 * detection);
    let detection_setting = "system.detection".into();
    system.compares_replicas &= keys.compare_replicas != Some(false);
    system.warnings.extend((!system.compares_replicas).then(|| "replicas are not compared".into()));
    // The suite starts the servers, with properties that only it knows.
    system.settings.servers.clear();
    system.settings.assumed.retain(|&section| section != system.settings.shared);
    if let Some(file) = groups.iter().find_map(file_in_data) {
        let reason = format!("it could erase {file}, which is in a `data` folder");
        system.refusals.extend(["wipe", "corrupt"].map(|fault| (fault, reason.clone())));
    }
    Ok(System {
        name: Some(keys.name.unwrap_or(CUSTOM.into())),
        version: keys.version.unwrap_or("(as described)".into()),
        description: Description { groups, vars: Value::Object(keys.vars) },
        timing: Timing { detection, detection_setting, recovery, ..system.timing },
        ..system
    })
}

fn file_in_data(group: &Group) -> Option<&String> {
    let data = group.data.as_ref()?;
    group.server.program.files.keys().find(|file| Path::new(file).starts_with(data))
}
