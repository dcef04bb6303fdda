//! How a system starts, as data: groups of nodes with templates, and the nodes that they give.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use minijinja::{Environment, UndefinedBehavior, context};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_nemesis::{Node, NodeKind, NodeName};

/// A node's long host name, which resolves as its name does.
pub fn full_host_name(node: &str) -> String {
    format!("{node}.shakedown.test")
}

/// Templates that fail on an unknown name, and whose tags leave no blank lines.
pub(crate) fn jinja() -> Environment<'static> {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_keep_trailing_newline(true);
    jinja.set_trim_blocks(true);
    jinja
}

/// A system's servers.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub groups: Vec<Group>,
    /// The templates' `vars`. Text from a suite goes here, where it is never read as a template.
    pub vars: serde_json::Value,
}

/// Nodes that start alike.
#[derive(Clone, Debug)]
pub struct Group {
    /// Its name, which faults can target.
    pub name: String,
    pub kind: NodeKind,
    /// Its nodes are named by this and a number, from 1.
    pub prefix: String,
    pub count: u32,
    /// The racks, which its nodes take in turn.
    pub racks: Vec<String>,
    pub data: Option<String>,
    /// Each node's process. Its commands, environment and files are Jinja templates over `node`
    /// (`name`, `host`, `number`, `group`, `rack`), `peers` (its group's nodes), `groups` (each
    /// group's nodes) and `vars`.
    pub server: Server,
}

/// A node, as templates see it.
#[derive(Serialize)]
struct Peer<'a> {
    name: String,
    host: String,
    number: u32,
    group: &'a str,
    rack: Option<&'a String>,
}

impl Group {
    pub(crate) fn node_names(&self) -> impl Iterator<Item = String> {
        self.peers().into_iter().map(|peer| peer.name)
    }

    fn peers(&self) -> Vec<Peer<'_>> {
        let mut racks = self.racks.iter().cycle();
        let peer = |number| {
            let name = format!("{}{number}", self.prefix);
            let host = full_host_name(&name);
            Peer { name, host, number, group: &self.name, rack: racks.next() }
        };
        (1..=self.count).map(peer).collect()
    }
}

impl Description {
    /// Fills in the templates for every node.
    pub fn nodes(&self) -> Result<Vec<NodeSpec>> {
        let jinja = jinja();
        let groups: BTreeMap<_, _> = self.groups.iter().map(|it| (&it.name, it.peers())).collect();
        let mut nodes = Vec::new();
        for group in &self.groups {
            for peer in &groups[&group.name] {
                let scope = context! { node => peer, peers => groups[&group.name], groups, vars => self.vars };
                let mut server = group.server.clone();
                for text in server.templates() {
                    *text = jinja
                        .render_str(text, &scope)
                        .with_context(|| format!("in a template of the group {}", group.name))?;
                }
                let node = Node {
                    name: NodeName(peer.name.clone()),
                    kind: group.kind,
                    group: group.name.clone(),
                    rack: peer.rack.cloned(),
                    data: group.data.clone(),
                };
                nodes.push(NodeSpec { node, payload: Payload::Server(server) });
            }
        }
        Ok(nodes)
    }
}

/// One node, with every template filled in.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NodeSpec {
    pub node: Node,
    pub payload: Payload,
}

/// What runs in a node.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Payload {
    /// A server. All that it prints goes to its log.
    Server(Server),
    /// Shakedown's own executable, with these arguments. It speaks JSON Lines on its standard
    /// input and output, and its standard error goes to its log.
    Own(Vec<String>),
    /// Any other program that speaks the clients' protocol in that way.
    Client(Program),
}

impl Payload {
    pub fn server(&self) -> Option<&Server> {
        match self {
            Self::Server(server) => Some(server),
            Self::Own(_) | Self::Client(_) => None,
        }
    }

    pub fn attached(&self) -> Option<&Attached> {
        self.server()?.attached.as_ref()
    }

    /// Every image that it needs, but for Shakedown's own.
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.program().map(|it| &it.image).into_iter().chain(self.attached().map(|it| &*it.image))
    }

    /// Its program, unless that is Shakedown's own.
    pub fn program(&self) -> Option<&Program> {
        match self {
            Self::Server(Server { program, .. }) | Self::Client(program) => Some(program),
            Self::Own(_) => None,
        }
    }
}

/// A server's process, and how it is brought into service.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Server {
    pub program: Program,
    pub ready: Ready,
    /// Run once, in order, on the first node of its group, when the whole group is ready.
    pub set_up: Vec<Command>,
    /// Whether it first starts only when the groups before its own are ready and set up.
    pub waits: bool,
    /// Whether the launch leaves it to be started later.
    pub is_deferred: bool,
    /// Whether it exits by design, and is then started again.
    pub restarts: bool,
    /// The signal that asks it to shut down, if not SIGTERM.
    pub stop_signal: Option<String>,
    pub attached: Option<Attached>,
}

impl Server {
    /// A server that starts at once, and is ready when it accepts connections on `port`.
    pub fn new(program: Program, port: u16) -> Self {
        Self::ready_when(program, Ready::Port(port))
    }

    pub(crate) fn ready_when(program: Program, ready: Ready) -> Self {
        let (set_up, waits, is_deferred, restarts, stop_signal, attached) = Default::default();
        Self { program, ready, set_up, waits, is_deferred, restarts, stop_signal, attached }
    }

    pub(crate) fn templates(&mut self) -> impl Iterator<Item = &mut String> {
        let Program { command, env, files, .. } = &mut self.program;
        let check = match &mut self.ready {
            Ready::Command(check) => Some(check),
            Ready::Started | Ready::Port(_) | Ready::Http { .. } => None,
        };
        let others = self.set_up.iter_mut().chain(check).flat_map(|it| &mut it.words);
        command.iter_mut().chain(env.values_mut()).chain(files.values_mut()).chain(others)
    }
}

/// A node's own copy of a folder from another image. Its server and its agent share it, and it
/// outlasts the server's container.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Attached {
    pub image: Box<Image>,
    /// The folder's absolute path, there and here.
    pub path: &'static str,
}

/// A process in a container.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Program {
    /// Its image, which needs no tools.
    pub image: Image,
    /// The program and its arguments, in place of the image's own. If empty, the image's own.
    pub command: Vec<String>,
    /// Added to its environment.
    pub env: BTreeMap<String, String>,
    /// Files to put in place before it first starts, by absolute path.
    pub files: BTreeMap<String, String>,
}

/// When a server is ready.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Ready {
    /// At once.
    Started,
    /// It accepts connections on this port.
    Port(u16),
    /// It answers a GET with success. The path starts with a slash.
    Http { port: u16, path: String },
    /// This exits with 0.
    Command(Command),
}

/// A command beside a running server. No shell reads it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Command {
    /// The program and its arguments.
    pub words: Vec<String>,
    pub place: Place,
}

/// One of a node's two containers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    /// The server's own, with whatever its image has.
    #[default]
    Image,
    /// The agent, which has the same address and data, a shell and curl.
    Agent,
}

/// Where an image comes from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Image {
    /// Built on first use, and again whenever the recipe changes.
    Built(Recipe),
    /// Built for each run from the Dockerfile in this folder.
    Folder(PathBuf),
    /// One that the engine has, or can pull.
    Named(String),
}

/// How to build an image on Debian.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Recipe {
    /// A short name: the system, and its version.
    pub name: String,
    /// Debian packages to install.
    pub packages: Vec<String>,
    /// Folders to take from other images.
    pub borrowed: Vec<Borrowed>,
    pub fetched: Option<Box<Fetched>>,
    pub downloads: Vec<Download>,
    /// Local files to copy, by their absolute path in the image.
    pub copies: BTreeMap<String, PathBuf>,
    /// Files to write, by absolute path.
    pub files: BTreeMap<String, String>,
    /// Shell commands to run last.
    pub commands: Vec<String>,
}

/// A folder of another image, which is pulled if the engine lacks it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Borrowed {
    pub image: String,
    /// The folder's absolute path, there and here.
    pub path: String,
}

/// A folder that a package manager fills from the web. The image gets none of its tools.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fetched {
    /// The Debian packages of those tools.
    pub tools: Vec<String>,
    /// A shell script, which is given the folder and the version.
    pub script: String,
    pub version: String,
    /// The folder's absolute path.
    pub path: String,
}

/// Where jars come from, unless the user names a mirror.
pub const MAVEN_CENTRAL: &str = "https://repo.maven.apache.org/maven2";

/// A file from the web, pinned by its checksum.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Download {
    pub url: String,
    /// Its SHA-256, in hexadecimal.
    pub sha256: String,
    /// Its absolute path in the image.
    pub path: String,
}
