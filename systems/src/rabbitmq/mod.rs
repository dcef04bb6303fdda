//! RabbitMQ, with lapin clients. Each key is a quorum queue.

mod client;
mod outcome;
mod probe;
mod server;
#[cfg(test)]
mod tests;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use shakedown_checker::Guarantee;
use shakedown_nemesis::{Role, SpecError, Text, Timing};
use shakedown_workloads::{Kind, Properties};
use smart_default::SmartDefault;

use crate::common::{
    as_properties, broker_group, read_clues, read_properties, those_that_apply, uniform_settings,
};
use crate::description::{Description, Image};
use crate::system::refuse;
use crate::{ClientSetup, Setup, SpecialKeys, System, SystemKind};
use client::{Access, Acks, Consumer};
use server::{Metadata, RABBITMQ};

pub(crate) const KIND: SystemKind = SystemKind {
    name: RABBITMQ.system,
    summary: "RabbitMQ 4.0.5: quorum queues, with lapin clients",
    workloads: &[Kind::Queue],
    clients: &[RABBITMQ.client],
    schema: Spec::json_schema,
    keys: SpecialKeys {
        properties: &["config", "queue"],
        node_properties: &[],
        paths: &[],
        set_once: &["metadata", "password", "queue", "user"],
        for_servers: &["config", "image", "metadata", "nodes", "version"],
    },
    configure,
    faults: Vec::new,
    admin_requests: &[],
    client_version: || "4".into(),
    connect: client::connect,
    probe: probe::new,
    tool: None,
    hunt: include_str!("hunt.yaml"),
    read_traffic: None,
};

/// The arguments with which a queue drops messages by design.
const REMOVALS: [&str; 4] = ["x-expires", "x-max-length", "x-max-length-bytes", "x-message-ttl"];

/// Room for slow restarts on a busy machine, beyond RabbitMQ's own time-outs.
const RECOVERY_MARGIN: Duration = Duration::from_secs(60);

#[derive(Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
struct Spec {
    /// How many brokers.
    #[default(3)]
    nodes: u32,
    /// A built-in version; with your own build, only a label.
    #[schemars(with = "Text")]
    #[default(RABBITMQ.version.into())]
    version: String,
    /// Your own image.
    image: Option<String>,
    /// The servers' settings.
    config: Properties,
    /// The queues' arguments.
    queue: Properties,
    /// Where the nodes keep their list of queues.
    #[default(Metadata::Khepri)]
    metadata: Metadata,
    /// The login.
    #[default("guest")]
    user: String,
    /// Its password.
    #[default("guest")]
    password: String,
    /// Where the management API is.
    #[default(15672)]
    management_port: u16,
}

fn configure(setup: &Setup) -> Result<System, SpecError> {
    let (spec, workload) = (setup.read::<Spec>()?, setup.workload);
    RABBITMQ.check_client(workload)?;
    if !workload.producer.0.is_empty() {
        let message = "there are none: messages are always persistent, mandatory and confirmed";
        return refuse(&["workload", "producer"], message);
    }
    if let Some(name) = REMOVALS.iter().find(|it| spec.queue.get(it).is_some()) {
        let message = "a message that RabbitMQ removed would look lost";
        return refuse(&["system", "queue", name], message);
    }
    if spec.queue.get("x-queue-type").is_some() {
        return refuse(&["system", "queue", "x-queue-type"], "only quorum queues are tested");
    }
    let queue = Properties::from([
        ("x-queue-type", "quorum"),
        // By default a message is dropped once 20 consumers have died with it.
        ("x-delivery-limit", "-1"),
        ("x-queue-leader-locator", "balanced"),
    ])
    .overlaid(&spec.queue);
    let image = server::image(spec.image.as_deref(), &spec.version)?;
    let brokers = RABBITMQ.brokers(setup, spec.nodes)?;
    let config = server::config(&spec.config, spec.metadata)?;
    let consumer: Consumer = read_properties(&workload.consumer, "consumer")?;
    let access = Access {
        brokers: brokers.clone(),
        user: spec.user.clone(),
        password: spec.password.clone(),
        keys: workload.layout().keys(),
    };
    let client =
        |consumer| ClientSetup::built_in(client::Settings { access: access.clone(), consumer });
    let are_ours = setup.brokers.is_none();
    let refusal = "a node that has lost its files rejoins only with an operator's help";
    Ok(System {
        description: description(&spec, image, config.clone(), brokers.len()),
        timing: timing(&config),
        roles: those_that_apply([(Role::Leader, true), (Role::Follower, brokers.len() > 1)]),
        warnings: warning(consumer.acks, setup.guarantee).map(String::from).into_iter().collect(),
        settings: uniform_settings("broker", &brokers, &config, &spec.config)
            .with_part("queue", queue.clone(), &spec.queue)
            .with_part("consumer", as_properties(&consumer), &Properties::default()),
        library: RABBITMQ.client,
        client: client(consumer),
        auditor: client(Consumer::default()),
        probe: json!(probe::Settings {
            access,
            management_port: spec.management_port,
            version: are_ours.then(|| spec.version.clone()),
            metadata: are_ours.then_some(spec.metadata),
            queue,
        }),
        version: spec.version,
        // After the drain there is nothing left to compare.
        compares_replicas: false,
        clues: read_clues(include_str!("clues.yaml"), []),
        refusals: ["wipe", "corrupt"].map(|fault| (fault, refusal.into())).into(),
        ..System::default()
    })
}

fn description(spec: &Spec, image: Image, mut config: Properties, nodes: usize) -> Description {
    config.set("default_user", &spec.user);
    config.set("default_pass", &spec.password);
    config.set("management.tcp.port", spec.management_port);
    let group = broker_group(nodes as u32, RABBITMQ.data, server::server(image, spec.metadata));
    Description { groups: vec![group], vars: json!({ "config": config }) }
}

fn timing(config: &Properties) -> Timing {
    let seconds = |name| {
        let given = config.get(name).and_then(|it| it.parse::<u16>().ok());
        Duration::from_secs(given.unwrap_or(60).into())
    };
    // Erlang gives a silent node up to a quarter longer.
    let detection = seconds("net_ticktime") * 5 / 4;
    Timing {
        detection,
        detection_setting: "net_ticktime".into(),
        recovery: 2 * detection + 2 * seconds("heartbeat") + RECOVERY_MARGIN,
        ..Timing::default()
    }
}

fn warning(acks: Acks, guarantee: Guarantee) -> Option<&'static str> {
    match (acks, guarantee) {
        (Acks::Manual, Guarantee::AtLeastOnce) | (Acks::Auto, Guarantee::AtMostOnce) => None,
        (Acks::Manual, _) => Some(
            "RabbitMQ delivers a message again if its acknowledgement is lost; \
             to allow that, set `guarantee: at-least-once`",
        ),
        (Acks::Auto, _) => Some(
            "a consumer that dies loses the messages that were on their way to it; \
             set `acks: manual`, or `guarantee: at-most-once`",
        ),
    }
}
