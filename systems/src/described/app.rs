//! The nodes of an application under test: its services, its instances and its codecs.

use std::num::NonZeroU16;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use shakedown_nemesis::{Node, NodeKind, NodeName, SpecError};
use shakedown_workloads::{Application, Properties};

use super::group::{CommandKeys, ReadyKeys, check_name, check_target};
use super::program::{ABSOLUTE, Words, choose_image, is_absolute, program};
use crate::description::{Command, Image, NodeSpec, Payload, Ready, Server, full_host_name};
use crate::system::{read, refuse};

const MAX_INSTANCES: u32 = 16;

/// A program that comes with an application. Text may have `{{ brokers }}`, `{{ node.name }}`,
/// `{{ node.host }}` and `{{ node.number }}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with an `image`, a `build` or `packages`")]
pub struct ProgramKeys {
    /// Pulled if the engine lacks it.
    image: Option<String>,
    /// A folder with a Dockerfile.
    build: Option<PathBuf>,
    /// Debian packages to build an image from.
    #[serde(default)]
    packages: Vec<String>,
    /// In place of the image's own entry point and command.
    #[serde(default)]
    command: Words,
    /// Environment variables.
    #[serde(default)]
    env: Properties,
    /// Text by absolute path.
    #[serde(default)]
    files: Properties,
    /// The folder that outlasts a redeploy, and that storage faults hit.
    data: Option<String>,
    /// For the application: how many instances, from 1 to 16. By default 2, or 1 if it has no group.
    instances: Option<u32>,
    /// For a service: it is ready when it accepts connections here.
    port: Option<NonZeroU16>,
    /// For a service: when it is ready.
    ready: Option<ReadyKeys>,
    /// For a service: run once, when it is ready.
    #[serde(default)]
    set_up: Vec<CommandKeys>,
}

/// Makes an application's nodes.
pub struct AppNodes<'a> {
    pub app: &'a Application,
    /// `host:port,host:port`.
    pub brokers: &'a str,
}

impl AppNodes<'_> {
    /// Each starts when those before it are ready.
    pub fn services(&self) -> Result<Vec<NodeSpec>, SpecError> {
        let service = |(name, keys): (&String, &Value)| {
            let path = &["workload", "services", name];
            check_name(name, path).and(check_target(name, path))?;
            let mut program = ProgramKeys::read(keys, path, &["instances"])?;
            let ready = program.ready.take().unwrap_or_default().into_check(program.port);
            let ready = ready.or_else(|why| refuse(&[path, &["ready"][..]].concat(), why))?;
            let node = node(name, NodeKind::Support, name, &program);
            let server = Server { waits: true, ..self.server(program, ready, path, name, 1)? };
            Ok(NodeSpec { node, payload: Payload::Server(server) })
        };
        self.app.services.iter().map(service).collect()
    }

    /// The instances that `keys` describe, which stand at `path`; and after them the spare one.
    pub fn instances(&self, keys: &Value, path: &[&str]) -> Result<Vec<NodeSpec>, SpecError> {
        let read = || ProgramKeys::read(keys, path, &["port", "ready", "set_up"]);
        let count = read()?.instances.unwrap_or(if self.app.groups.is_empty() { 1 } else { 2 });
        if !(1..=MAX_INSTANCES).contains(&count) {
            return refuse(
                &[path, &["instances"]].concat(),
                format!("must be from 1 to {MAX_INSTANCES}, not {count}"),
            );
        }
        let instance = |number| {
            let (name, program) = (&format!("{}{number}", Node::APP), read()?);
            let node = node(
                name,
                NodeKind::Client,
                if number > count { Node::SPARE } else { Node::APP },
                &program,
            );
            let server = self.server(program, Ready::Started, path, name, number)?;
            let server = Server {
                waits: !self.app.services.is_empty(),
                is_deferred: true,
                restarts: true,
                ..server
            };
            Ok(NodeSpec { node, payload: Payload::Server(server) })
        };
        (1..=count + 1).map(instance).collect()
    }

    /// No fault touches them.
    pub fn codecs(&self, group: &str) -> Result<Vec<NodeSpec>, SpecError> {
        let codec = |(NodeName(name), path, keys): &(NodeName, Vec<String>, Value)| {
            let path =
                &Vec::from_iter(["workload"].into_iter().chain(path.iter().map(String::as_str)));
            let program =
                ProgramKeys::read(keys, path, &["data", "instances", "port", "ready", "set_up"])?;
            let node = node(name, NodeKind::Probe, group, &program);
            Ok(NodeSpec {
                node,
                payload: Payload::Client(
                    self.server(program, Ready::Started, path, name, 1)?.program,
                ),
            })
        };
        self.app.codecs.iter().map(codec).collect()
    }

    /// Its files may be source code, in which braces are no template. So only known names are replaced.
    fn server(
        &self,
        keys: ProgramKeys,
        ready: Ready,
        path: &[&str],
        name: &str,
        number: u32,
    ) -> Result<Server, SpecError> {
        let at = |key| [path, &[key]].concat();
        let image = match (keys.build, keys.image, keys.packages) {
            (Some(folder), None, packages) if packages.is_empty() => match folder
                .join("Dockerfile")
                .is_file()
            {
                true => Image::Folder(folder),
                false => {
                    return refuse(&at("build"), format!("{} has no Dockerfile", folder.display()));
                }
            },
            (None, None, packages) if !packages.is_empty() && keys.command.0.is_empty() => {
                return refuse(path, "missing field `command`");
            }
            (None, image, packages) if image.is_some() == packages.is_empty() => {
                choose_image(path, image, packages)?
            }
            _ => {
                return refuse(
                    path,
                    "give one of `image`, `build` (a folder with a Dockerfile) and `packages` (Debian's)",
                );
            }
        };
        let mut server = Server {
            set_up: keys.set_up.into_iter().map(Command::from).collect(),
            ..Server::ready_when(program(path, image, keys.command, keys.env, keys.files)?, ready)
        };
        let values = [
            ("brokers", self.brokers),
            ("node.name", name),
            ("node.host", &full_host_name(name)),
            ("node.number", &number.to_string()),
        ];
        for text in server.templates() {
            for (name, value) in values {
                *text = text
                    .replace(&format!("{{{{ {name} }}}}"), value)
                    .replace(&format!("{{{{{name}}}}}"), value);
            }
        }
        let placeholder = |text: &str| {
            let inside = text.split_once("{{")?.1.split_once("}}")?.0.trim();
            inside
                .chars()
                .all(|it| it.is_ascii_lowercase() || "._".contains(it))
                .then(|| inside.to_owned())
        };
        match server
            .program
            .env
            .iter()
            .find_map(|(variable, text)| Some((variable, placeholder(text)?)))
        {
            Some((variable, unknown)) => {
                Err(SpecError::unknown("variant", &unknown, values.map(|it| it.0)).at(&[
                    path,
                    &["env", variable],
                ]
                .concat()))
            }
            None => Ok(server),
        }
    }
}

impl ProgramKeys {
    /// Refuses the `foreign` keys, which are for other kinds of program.
    fn read(keys: &Value, path: &[&str], foreign: &[&str]) -> Result<Self, SpecError> {
        let program: Self = read(keys, path)?;
        if let Some(key) = foreign.iter().find(|&&it| !keys[it].is_null()) {
            return refuse(&[path, &[key]].concat(), "it would have no effect on this program");
        }
        if program.data.as_ref().is_some_and(|folder| !is_absolute(folder)) {
            return refuse(&[path, &["data"]].concat(), ABSOLUTE);
        }
        Ok(program)
    }
}

fn node(name: &str, kind: NodeKind, group: &str, program: &ProgramKeys) -> Node {
    Node {
        name: NodeName(name.into()),
        kind,
        group: group.into(),
        rack: None,
        data: program.data.clone(),
    }
}
