//! What each container of a cluster is called and is given. Nothing here calls the engine.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;

use bollard::models::{
    ContainerCreateBody, EndpointIpamConfig, EndpointSettings, HostConfig, HostConfigLogConfig,
    Mount, MountType, MountVolumeOptions, NetworkingConfig,
};
use shakedown_nemesis::{Needs, Node, NodeName};
use shakedown_systems::description::{NodeSpec, Payload, Server, full_host_name};

use crate::cluster::{AGENT_CAPABILITIES, RUN_LABEL, SERVER_CAPABILITIES};
use crate::program;

/// The label that tells a container's [`Part`].
pub(super) const PART_LABEL: &str = "shakedown.part";
/// The line that tells an agent to outlive its controller.
pub(super) const KEEP: &str = "keep";

/// What a container is to its cluster, in the order of removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Part {
    Payload,
    Agent,
    Lease,
}

/// Tells one cluster's objects from all others, and names them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RunId(pub(super) String);

impl RunId {
    pub(super) fn labels(&self) -> HashMap<String, String> {
        [(RUN_LABEL.to_owned(), self.0.clone())].into()
    }

    pub(super) fn network(&self) -> String {
        format!("shakedown-{}", self.0)
    }

    pub(super) fn lease(&self) -> String {
        format!("{}.lease", self.network())
    }

    /// What the lease is renamed to when its cluster is kept.
    pub(super) fn kept_lease(&self) -> String {
        format!("{}.kept", self.network())
    }

    pub(super) fn payload(&self, node: &NodeName) -> String {
        format!("{}-{node}", self.network())
    }

    pub(super) fn agent(&self, node: &NodeName) -> String {
        format!("{}.agent", self.payload(node))
    }

    pub(super) fn data_volume(&self, node: &NodeName) -> String {
        format!("{}.data", self.payload(node))
    }

    /// Mounts a volume, which the engine makes when it first meets it.
    fn mount(&self, volume: String, target: &str) -> Mount {
        let options = MountVolumeOptions { labels: Some(self.labels()), ..Default::default() };
        Mount {
            typ: Some(MountType::VOLUME),
            source: Some(volume),
            target: Some(target.to_owned()),
            volume_options: Some(options),
            ..Default::default()
        }
    }

    fn program_mount(&self, read_only: bool) -> Mount {
        let mount = self.mount(format!("{}.program", self.network()), program::FOLDER);
        Mount { read_only: Some(read_only), ..mount }
    }

    fn data_mount(&self, node: &Node) -> Option<Mount> {
        Some(self.mount(self.data_volume(&node.name), node.data.as_ref()?))
    }

    fn clock_mount(&self, node: &Node, needs: Needs) -> Option<Mount> {
        let volume = format!("{}.clock", self.payload(&node.name));
        needs.clock.then(|| self.mount(volume, Needs::CLOCK_FOLDER))
    }

    fn attached_mount(&self, spec: &NodeSpec) -> Option<Mount> {
        let volume = format!("{}.attached", self.payload(&spec.node.name));
        Some(self.mount(volume, spec.payload.attached()?.path))
    }

    /// A container whose standard input closes when the controller drops its end.
    fn with_stdin(&self, part: Part, image: &str, command: Vec<String>) -> ContainerCreateBody {
        ContainerCreateBody {
            open_stdin: Some(true),
            stdin_once: Some(true),
            ..self.container(part, image, command)
        }
    }

    fn container(&self, part: Part, image: &str, command: Vec<String>) -> ContainerCreateBody {
        let mut labels = self.labels();
        labels.insert(PART_LABEL.to_owned(), part.to_string());
        ContainerCreateBody {
            image: Some(image.to_owned()),
            entrypoint: Some(command).filter(|words| !words.is_empty()),
            labels: Some(labels),
            // Podman waits this long before it removes a container by force.
            stop_timeout: Some(0),
            ..Default::default()
        }
    }
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

/// No capabilities but these, and no log in the engine: output is read as it comes.
fn confined(network: String, capabilities: &[&str], mounts: Vec<Mount>) -> HostConfig {
    HostConfig {
        network_mode: Some(network),
        cap_drop: Some(strings(&["ALL"])),
        cap_add: Some(strings(capabilities)),
        mounts: Some(mounts),
        log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
        // An engine may default to an init process, which a joined namespace has no place for.
        init: Some(false),
        ..Default::default()
    }
}

/// Runs for as long as its controller lives. It has no volume, which would exist before it does.
pub(super) fn lease(run: &RunId, image: &str) -> ContainerCreateBody {
    ContainerCreateBody {
        network_disabled: Some(true),
        host_config: Some(confined("none".to_owned(), &[], Vec::new())),
        ..run.with_stdin(Part::Lease, image, strings(&["cat"]))
    }
}

/// Never runs: the engine fills the attached folder from its image when it makes it.
pub(super) fn filler(run: &RunId, image: &str, spec: &NodeSpec) -> ContainerCreateBody {
    let mounts = run.attached_mount(spec).into_iter().collect();
    ContainerCreateBody {
        host_config: Some(confined("none".to_owned(), &[], mounts)),
        ..run.container(Part::Payload, image, strings(&["true"]))
    }
}

pub(super) fn agent(
    run: &RunId,
    image: &str,
    spec: &NodeSpec,
    needs: Needs,
    hosts: &[(NodeName, Ipv4Addr)],
) -> ContainerCreateBody {
    let node = &spec.node;
    let mut mounts = vec![run.program_mount(false)];
    mounts.extend(run.attached_mount(spec));
    mounts.extend(run.clock_mount(node, needs));
    // An agent mounts a disk of its own by itself, so that it can also unmount it.
    mounts.extend(run.data_mount(node).filter(|_| needs.disk_mib.is_none()));
    let mut host = confined(run.network(), &AGENT_CAPABILITIES, mounts);
    let entries = |(NodeName(name), ip): &(NodeName, Ipv4Addr)| {
        [format!("{name}:{ip}"), format!("{}:{ip}", full_host_name(name))]
    };
    host.extra_hosts = Some(hosts.iter().flat_map(entries).collect());
    if needs.disk_mib.is_some() {
        // It attaches, mounts and shuts down loop devices.
        host.cap_add.get_or_insert_default().extend(strings(&["SYS_ADMIN", "MKNOD"]));
        host.security_opt.get_or_insert_default().push("apparmor=unconfined".to_owned());
        let (loop_devices, loop_control) = ("b 7:* rwm", "c 10:237 rwm");
        host.device_cgroup_rules = Some(strings(&[loop_devices, loop_control]));
    }

    let own = hosts.iter().find(|(name, _)| *name == node.name);
    let ipv4_address = own.map(|(_, address)| address.to_string());
    let ipam_config = Some(EndpointIpamConfig { ipv4_address, ..Default::default() });
    let endpoint = EndpointSettings { ipam_config, ..Default::default() };
    let endpoints_config = Some([(run.network(), endpoint)].into());

    // As the first process, bash reaps what faults leave behind. The payload may run as any user.
    let script = format!(
        r#"[ -d "$1" ] && chmod 777 "$1"; read -r word; while [ "$word" = {KEEP} ]; do sleep 1d; done"#
    );
    let data = node.data.as_deref().unwrap_or_default();
    ContainerCreateBody {
        hostname: Some(node.name.to_string()),
        host_config: Some(host),
        networking_config: Some(NetworkingConfig { endpoints_config }),
        ..run.with_stdin(Part::Agent, image, strings(&["bash", "-c", &script, "agent", data]))
    }
}

/// A server or a client, in the namespaces of its agent.
pub(super) fn payload(
    run: &RunId,
    image: &str,
    spec: &NodeSpec,
    needs: Needs,
) -> ContainerCreateBody {
    let NodeSpec { node, payload } = spec;
    let (container, capabilities, mounts): (_, &[&str], _) = match payload {
        Payload::Server(Server { program, .. }) => {
            let mounts =
                vec![run.data_mount(node), run.clock_mount(node, needs), run.attached_mount(spec)];
            let container = run.container(Part::Payload, image, program.command.clone());
            (container, &SERVER_CAPABILITIES, mounts)
        }
        Payload::Client(program) => {
            (run.with_stdin(Part::Payload, image, program.command.clone()), &[], vec![])
        }
        Payload::Own(args) => {
            let command = [&[program::LAUNCHER.to_owned()], &args[..]].concat();
            let mounts = vec![Some(run.program_mount(true)), run.data_mount(node)];
            (run.with_stdin(Part::Payload, image, command), &[], mounts)
        }
    };
    let agent = format!("container:{}", run.agent(&node.name));
    let host = confined(agent.clone(), capabilities, mounts.into_iter().flatten().collect());
    let host_config = Some(HostConfig { pid_mode: Some(agent), ..host });
    ContainerCreateBody { host_config, ..container }
}

pub(super) fn variables(env: &BTreeMap<String, String>) -> Vec<String> {
    env.iter().map(|(name, value)| format!("{name}={value}")).collect()
}
