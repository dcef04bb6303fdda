//! What each pod and container of a cluster is called and is given. Nothing here calls the API.

use anyhow::Result;
use serde_json::{Map, Value, json};
use shakedown_nemesis::{Needs, NodeName};
use shakedown_systems::description::{Image, NodeSpec, Payload};

use super::machines::{PLATFORM, ZONE_LABEL};
use super::registry::Registry;
use crate::cluster::{AGENT_CAPABILITIES, Run, SERVER_CAPABILITIES};
use crate::{Room, program};

/// No node can have this name.
pub(super) const LEASE: &str = "run.lease";
/// The name of a pod's one ordinary container.
pub(super) const AGENT: &str = "agent";
pub(super) const PULL_SECRET: &str = "registry";
const GROUP_LABEL: &str = "shakedown.group";

/// The name of a node's pod.
pub(super) fn pod_name(node: &NodeName) -> String {
    node.0.to_ascii_lowercase().trim_end_matches('-').into()
}

/// A folder that a payload shares with its agent.
struct Folder {
    name: &'static str,
    path: String,
    /// The image from whose folder of that path it is filled.
    source: Option<String>,
}

pub(super) struct Manifests<'a> {
    pub(super) run: &'a Run,
    pub(super) registry: &'a Registry,
}

impl Manifests<'_> {
    /// Runs for as long as its controller lives.
    pub(super) fn lease(&self) -> Result<Value> {
        let agent = self.supervised(AGENT, self.own_image()?, &[])?;
        Ok(self.pod(LEASE, agent, Room { millicores: 10, mib: 32 }))
    }

    pub(super) fn node(&self, spec: &NodeSpec, zone: Option<&String>) -> Result<Value> {
        // With the last two, it puts files into its payload.
        let capabilities = [&AGENT_CAPABILITIES[..], &["CHOWN", "SYS_CHROOT"]].concat();
        let mut agent = self.supervised(AGENT, self.own_image()?, &capabilities)?;
        let folders = self.folders(spec)?;
        agent["volumeMounts"] = mounts(&folders);
        let mut pod = self.pod(&pod_name(&spec.node.name), agent, Room::for_node(spec));

        // A group's name may hold what a label may not, so it is known by its first node.
        let group = self.run.spec.nodes.iter().position(|it| it.node.group == spec.node.group);
        let labels = json!({ GROUP_LABEL: group.unwrap_or_default().to_string() });
        pod["spec"]["topologySpreadConstraints"] = json!([{
            "topologyKey": "kubernetes.io/hostname",
            "maxSkew": 1,
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": { "matchLabels": labels },
        }]);
        pod["metadata"]["labels"] = labels;
        if let Some(zone) = zone {
            pod["spec"]["nodeSelector"][ZONE_LABEL] = json!(zone);
        }
        pod["spec"]["volumes"] =
            folders.iter().map(|it| json!({ "name": it.name, "emptyDir": {} })).collect();
        pod["spec"]["initContainers"] = folders.iter().filter_map(filler).collect();
        Ok(pod)
    }

    /// An ephemeral container. Its command, variables and files come over its link, so that no secret
    /// is stored in Kubernetes.
    pub(super) fn payload(&self, spec: &NodeSpec, name: &str) -> Result<Value> {
        let image = match spec.payload.program() {
            Some(program) => self.registry.reference(self.run.image(&program.image)?)?,
            None => self.own_image()?,
        };
        let capabilities = match spec.payload {
            // With the last, its supervisor can end a server that has become another user.
            Payload::Server(_) => [&SERVER_CAPABILITIES[..], &["KILL"]].concat(),
            Payload::Own(_) | Payload::Client(_) => Vec::new(),
        };
        let mut container = self.supervised(name, image, &capabilities)?;
        container["volumeMounts"] = mounts(&self.folders(spec)?);
        Ok(container)
    }

    /// An ephemeral container that shows an image's own files, and runs nothing of them.
    pub(super) fn sample(&self, image: &Image, name: &str) -> Result<Value> {
        let mut container =
            self.supervised(name, self.registry.reference(self.run.image(image)?)?, &[])?;
        container["volumeMounts"] = json!([{ "name": "program", "mountPath": program::FOLDER }]);
        Ok(container)
    }

    fn own_image(&self) -> Result<String> {
        self.registry.reference(self.registry.program()?)
    }

    fn folders(&self, spec: &NodeSpec) -> Result<Vec<Folder>> {
        let folder = |name, path: &str, source| Folder { name, path: path.into(), source };
        let mut folders = Vec::from_iter(spec.node.data.iter().map(|it| folder("data", it, None)));
        if spec.payload.program().is_some() {
            folders.push(folder("program", program::FOLDER, Some(self.own_image()?)));
        }
        if self.run.needs(&spec.node.name).clock {
            folders.push(folder("clock", Needs::CLOCK_FOLDER, Some(self.own_image()?)));
        }
        if let Some(attached) = spec.payload.attached() {
            let image = self.registry.reference(self.run.image(&attached.image)?)?;
            folders.push(folder("attached", attached.path, Some(image)));
        }
        Ok(folders)
    }

    /// A container whose supervisor listens under the container's name.
    fn supervised(&self, name: &str, image: String, capabilities: &[&str]) -> Result<Value> {
        let arguments = ["internal", "engine", "supervise", name].map(String::from);
        let command = [&self.registry.program()?.command[..], &arguments].concat();
        Ok(container(name, &image, &command, capabilities))
    }

    fn pod(&self, name: &str, mut agent: Value, room: Room) -> Value {
        let (cpu, memory) = (format!("{}m", room.millicores), format!("{}Mi", room.mib));
        agent["resources"] = json!({ "requests": { "cpu": cpu, "memory": memory } });
        let secrets = self.registry.pull_secret.iter().map(|_| json!({ "name": PULL_SECRET }));
        json!({
            "metadata": {
                "name": name,
                "annotations": {
                    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
                    "karpenter.sh/do-not-disrupt": "true",
                },
            },
            "spec": {
                "containers": [agent],
                "restartPolicy": "Never",
                "terminationGracePeriodSeconds": 1,
                "shareProcessNamespace": true,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                // Only the nodes' names resolve, and any other fails at once.
                "dnsPolicy": "None",
                "dnsConfig": { "nameservers": ["127.0.0.1"] },
                "securityContext": { "seccompProfile": { "type": "RuntimeDefault" } },
                "nodeSelector": Map::from_iter(PLATFORM.map(|(label, it)| (label.into(), it.into()))),
                "imagePullSecrets": Vec::from_iter(secrets),
            },
        })
    }
}

fn container(name: &str, image: &str, command: &[String], capabilities: &[&str]) -> Value {
    json!({
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": command,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": { "drop": ["ALL"], "add": capabilities },
        },
    })
}

fn filler(Folder { name, path, source }: &Folder) -> Option<Value> {
    let command = ["cp", "-a", &format!("{path}/."), "/filled"].map(String::from);
    let mut filler = container(&format!("fill-{name}"), source.as_ref()?, &command, &[]);
    filler["volumeMounts"] = json!([{ "name": name, "mountPath": "/filled" }]);
    Some(filler)
}

fn mounts(folders: &[Folder]) -> Value {
    folders.iter().map(|it| json!({ "name": it.name, "mountPath": it.path })).collect()
}
