//! What the harness asks of a system.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::{Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shakedown_checker::Guarantee;
use shakedown_checker::clues::Clues;
use shakedown_checker::traffic::ReadTraffic;
use shakedown_nemesis::{FaultKind, NodeName, Role, SpecError, Timing, mistake};
use shakedown_workloads::client::Connection;
use shakedown_workloads::protocol::Session;
use shakedown_workloads::{Kind, StreamShape, Workload};
use smart_default::SmartDefault;

use crate::description::{Description, Program};
use crate::hooks::Hooks;
use crate::probe::Probe;
use crate::settings::Settings;

type Configure = fn(&Setup) -> Result<System, SpecError>;
type Tool = fn(&[String]) -> anyhow::Result<()>;
type Connect = fn(&Session) -> Result<Connection, String>;

/// A system's entry in the registry.
#[derive(Clone, Copy)]
pub struct SystemKind {
    /// Its name in a suite.
    pub name: &'static str,
    /// One line about it.
    pub summary: &'static str,
    /// The workloads that it can run. The first is the default.
    pub workloads: &'static [Kind],
    /// The clients that a workload can name.
    pub clients: &'static [&'static str],
    /// Its keys in a test's `system`.
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    /// Those of its keys that a suite must treat specially.
    pub keys: SpecialKeys,
    /// Sets it up for one test. An error's path starts at the test.
    pub configure: Configure,
    /// The faults that only it has.
    pub faults: fn() -> Vec<FaultKind>,
    /// The requests of shared faults that its probe serves, such as `finalize` for `upgrade`.
    pub admin_requests: &'static [&'static str],
    /// Its client library's version.
    pub client_version: fn() -> String,
    /// Makes a client. Runs in the client's container.
    pub connect: Connect,
    /// Makes the probe from [`System::probe`]. Runs in the probe's container.
    pub probe: fn(Value) -> anyhow::Result<Box<dyn Probe>>,
    /// What its own faults run in an agent, as `shakedown internal system NAME ARGS`.
    pub tool: Option<Tool>,
    /// What a hunt may vary in it, and do to it, as YAML.
    pub hunt: &'static str,
    /// Reads the requests that its own faults recorded.
    pub read_traffic: Option<ReadTraffic>,
}

/// Keys of a test's `system`, by how they differ from plain values.
#[derive(Clone, Copy)]
pub struct SpecialKeys {
    /// Maps of properties, whose names may have dots in them.
    pub properties: &'static [&'static str],
    /// Maps from nodes to such maps.
    pub node_properties: &'static [&'static str],
    /// Paths to the user's own build, which is too large to copy into a test.
    pub paths: &'static [&'static str],
    /// Those that count only at the first start, so that `upgrade` cannot change them.
    pub set_once: &'static [&'static str],
    /// Those about how servers start, which have no effect on servers that a suite describes.
    pub for_servers: &'static [&'static str],
}

impl SpecialKeys {
    pub(crate) const NONE: Self =
        Self { properties: &[], node_properties: &[], paths: &[], set_once: &[], for_servers: &[] };
}

/// What a test asks of a system.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    /// The test's `system`, less its `kind`.
    pub keys: &'a Value,
    pub workload: &'a Workload,
    pub guarantee: Guarantee,
    /// Where the brokers are, if the suite describes the servers itself. Only the system's
    /// protocol is then wanted, and [`System::description`] is not used.
    pub brokers: Option<&'a [Endpoint]>,
}

impl<'a> Setup<'a> {
    /// For the system's own servers, and the workload's usual guarantee.
    pub fn new(keys: &'a Value, workload: &'a Workload) -> Self {
        Self { keys, workload, guarantee: workload.kind.guarantee(), brokers: None }
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T, SpecError> {
        read(self.keys, &["system"])
    }
}

/// Reads the part of a test that stands at `path`.
pub(crate) fn read<T: DeserializeOwned>(value: &Value, path: &[&str]) -> Result<T, SpecError> {
    shakedown_nemesis::parse(value).map_err(|error| error.at(path))
}

/// Fails with a [`mistake`].
pub(crate) fn refuse<T>(path: &[&str], message: impl std::fmt::Display) -> Result<T, SpecError> {
    Err(mistake(path, message))
}

/// Refuses a count, at `key` in a test's `system`, that is not from `least` to `most`.
pub(crate) fn check_count(
    key: &str,
    count: usize,
    least: usize,
    most: usize,
) -> Result<(), SpecError> {
    match (least..=most).contains(&count) {
        true => Ok(()),
        false => refuse(&["system", key], format!("must be from {least} to {most}, not {count}")),
    }
}

/// Where clients reach a broker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    /// The node, whose name is its host name.
    pub node: NodeName,
    pub port: u16,
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.node, self.port)
    }
}

/// A system, as one test sets it up.
#[derive(SmartDefault)]
pub struct System {
    /// What reports call it, if not its kind's name.
    pub name: Option<String>,
    pub version: String,
    /// How its servers start.
    pub description: Description,
    /// The streams that its settings ask for, if they say more than the workload does.
    pub streams: Vec<StreamShape>,
    /// How often its share groups deliver a message at most.
    pub delivery_limit: Option<u32>,
    /// Its effective time-outs.
    pub timing: Timing,
    /// The roles that faults can aim at, under this workload.
    pub roles: Vec<Role>,
    /// The places at which its servers can be held.
    pub hooks: Hooks,
    /// What its log lines and settings say of the cause of an anomaly.
    pub clues: Clues,
    /// Where its settings do not even promise the test's guarantee.
    pub warnings: Vec<String>,
    /// The properties that its servers and clients are given.
    pub settings: Settings,
    /// The name of its clients' library.
    pub library: &'static str,
    /// The clients under test, with the suite's properties.
    pub client: ClientSetup,
    /// The client that writes sentinels and makes the final read, with the safest properties.
    pub auditor: ClientSetup,
    /// Its brokers' addresses, as an application takes them.
    pub bootstrap: String,
    /// The faults that hit an application at its worst moments, as a suite would give them.
    pub app_faults: Vec<Value>,
    /// What its probe needs to know.
    pub probe: Value,
    /// How long its clients' own settings let a write take.
    pub write_timeout: Option<Duration>,
    /// If its brokers can hang as they first meet: how long to wait before starting them again.
    pub forms_within: Option<Duration>,
    /// Whether its probe can compare replicas.
    #[default(true)]
    pub compares_replicas: bool,
    /// Those of its kind's faults that must know how it is set up. They take the others' place.
    pub faults: Vec<FaultKind>,
    /// The faults that cannot work on it, each with the reason.
    pub refusals: BTreeMap<&'static str, String>,
}

/// How a system's client is run.
#[derive(Default)]
pub struct ClientSetup {
    /// What it runs, if not Shakedown's own executable.
    pub program: Option<Program>,
    /// The `system` part of its session.
    pub settings: Value,
}

impl ClientSetup {
    pub(crate) fn built_in(settings: impl Serialize) -> Self {
        Self { program: None, settings: serde_json::json!(settings) }
    }
}
