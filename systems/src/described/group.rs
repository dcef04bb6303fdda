//! A group of nodes, as a suite gives it.

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use shakedown_nemesis::{NodeKind, NodeName, SpecError, Target};
use shakedown_workloads::Properties;

use super::program::{ABSOLUTE, Words, choose_image, is_absolute, program};
use crate::Endpoint;
use crate::description::{Command, Group, Place, Ready, Server};
use crate::system::{read, refuse};

const MAX_SERVERS: u32 = 32;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Group")]
pub(super) struct Keys {
    /// Also a fault's target.
    name: String,
    /// Nodes are named by this and a number.
    prefix: Option<String>,
    /// How many nodes.
    count: Option<u32>,
    #[serde(default)]
    racks: Vec<String>,
    /// Pulled if the engine lacks it.
    image: Option<String>,
    /// Debian packages to build an image from.
    #[serde(default)]
    packages: Vec<String>,
    #[serde(default)]
    command: Words,
    /// Environment variables.
    #[serde(default)]
    env: Properties,
    /// Text by absolute path.
    #[serde(default)]
    files: Properties,
    /// The folder that storage faults hit.
    data: Option<String>,
    /// Where clients connect. It makes the group's nodes brokers.
    port: Option<NonZeroU16>,
    ready: Option<ReadyKeys>,
    /// Run once, when the group is ready.
    #[serde(default)]
    set_up: Vec<CommandKeys>,
    /// Whether it exits by design.
    #[serde(default)]
    restart: Restart,
    stop_signal: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with a `port` or a `command`")]
pub(super) struct ReadyKeys {
    port: Option<NonZeroU16>,
    path: Option<String>,
    command: Option<Words>,
    #[serde(rename = "in")]
    place: Option<Place>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with a `command`")]
pub(super) struct CommandKeys {
    command: Words,
    #[serde(default, rename = "in")]
    place: Place,
}

#[derive(Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Restart {
    #[default]
    Never,
    OnExit,
}

/// The groups, and where the brokers among their nodes are.
pub(super) fn read_all(list: &[Value]) -> Result<(Vec<Group>, Vec<Endpoint>), SpecError> {
    let (mut groups, mut brokers) = (Vec::<Group>::new(), Vec::new());
    for (position, keys) in list.iter().enumerate() {
        let path = ["system", "groups", &position.to_string()];
        let keys: Keys = read(keys, &path)?;
        let port = keys.port;
        let group = keys.into_group(&path)?;
        if groups.iter().any(|earlier| earlier.name == group.name) {
            return refuse(&[&path[..], &["name"]].concat(), "an earlier group has this name");
        }
        let total = groups.iter().map(|it| it.count).sum::<u32>().saturating_add(group.count);
        if group.count == 0 || total > MAX_SERVERS {
            let message = format!("must be at least 1, and at most {MAX_SERVERS} in all groups");
            return refuse(&[&path[..], &["count"]].concat(), message);
        }
        if let Some(port) = port {
            let at = |name| Endpoint { node: NodeName(name), port: port.get() };
            brokers.extend(group.node_names().map(at));
        }
        groups.push(group);
    }
    if brokers.is_empty() {
        let message = "give the brokers' group the `port` that clients use";
        return refuse(&["system", "groups"], message);
    }
    Ok((groups, brokers))
}

impl Keys {
    fn into_group(self, path: &[&str]) -> Result<Group, SpecError> {
        let at = |key| [path, &[key]].concat();
        let prefix = self.prefix.unwrap_or_else(|| self.name.clone());
        for (key, name) in [("name", &self.name), ("prefix", &prefix)] {
            check_name(name, &at(key))?;
        }
        let kind = if self.port.is_some() { NodeKind::Broker } else { NodeKind::Support };
        if !(self.name == "brokers" && kind == NodeKind::Broker) {
            check_target(&self.name, &at("name"))?;
        }
        if self.data.as_ref().is_some_and(|folder| !is_absolute(folder)) {
            return refuse(&at("data"), ABSOLUTE);
        }
        if self.image.is_none() && self.command.0.is_empty() && !self.packages.is_empty() {
            return refuse(path, "missing field `command`");
        }
        let signals = ["SIGTERM", "SIGINT", "SIGQUIT", "SIGHUP", "SIGUSR1", "SIGUSR2"];
        if self.stop_signal.as_deref().is_some_and(|name| !signals.contains(&name)) {
            return refuse(&at("stop_signal"), format!("must be one of {}", signals.join(", ")));
        }
        let ready = self.ready.unwrap_or_default().into_check(self.port);
        let ready = ready.or_else(|message| refuse(&at("ready"), message))?;
        let image = choose_image(path, self.image, self.packages)?;
        let server = Server {
            set_up: self.set_up.into_iter().map(Command::from).collect(),
            waits: true,
            restarts: self.restart == Restart::OnExit,
            stop_signal: self.stop_signal,
            ..Server::ready_when(program(path, image, self.command, self.env, self.files)?, ready)
        };
        let Self { name, count, racks, data, .. } = self;
        Ok(Group { name, kind, prefix, count: count.unwrap_or(1), racks, data, server })
    }
}

/// Refuses what cannot be a host name.
pub(super) fn check_name(name: &str, path: &[&str]) -> Result<(), SpecError> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    match is_plain && name.len() <= 30 {
        true => Ok(()),
        false => refuse(path, "use up to 30 small letters, digits and hyphens"),
    }
}

pub(super) fn check_target(name: &str, path: &[&str]) -> Result<(), SpecError> {
    match Target::new(name) {
        Target::Named(_) if !["brokers", "servers", "clients"].contains(&name) => Ok(()),
        _ => refuse(path, "as a fault's target, this name means other nodes"),
    }
}

impl From<CommandKeys> for Command {
    fn from(keys: CommandKeys) -> Self {
        Self { words: keys.command.0, place: keys.place }
    }
}

impl ReadyKeys {
    pub(super) fn into_check(
        self,
        clients_port: Option<NonZeroU16>,
    ) -> Result<Ready, &'static str> {
        let port = self.port.or(clients_port).map(NonZeroU16::get);
        match (self, port) {
            (Self { command: Some(Words(words)), place, port: None, path: None }, _) => {
                Ok(Ready::Command(Command { words, place: place.unwrap_or_default() }))
            }
            (Self { command: None, place: None, path, .. }, Some(port)) => match path {
                None => Ok(Ready::Port(port)),
                Some(path) if path.starts_with('/') => Ok(Ready::Http { port, path }),
                Some(_) => Err("the `path` must start with a slash"),
            },
            _ => Err("say when a node is ready: by a `port`, a `port` and `path`, or a `command`"),
        }
    }
}
