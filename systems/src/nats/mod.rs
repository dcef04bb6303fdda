//! NATS JetStream, with async-nats clients. Each key is a stream, or a key-value bucket, of its own.

mod client;
mod faults;
mod log;
mod outcome;
mod probe;
mod register;
mod server;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use shakedown_checker::Guarantee;
use shakedown_nemesis::{Role, SpecError, Text, Timing};
use shakedown_workloads::client::Connection;
use shakedown_workloads::protocol::Session;
use shakedown_workloads::{Kind, Properties};
use smart_default::SmartDefault;

use crate::common::{
    as_properties, broker_group, read_clues, read_properties, those_that_apply, uniform_settings,
};
use crate::description::Description;
use crate::system::{check_count, refuse};
use crate::{ClientSetup, Setup, SpecialKeys, System, SystemKind};
use client::{Consumer, Link, Producer, Reads, Store};
use log::Streams;
use register::Buckets;
use server::NATS;

pub(crate) const KIND: SystemKind = SystemKind {
    name: NATS.system,
    summary: "NATS JetStream from 2.10 (by default 2.15.4): streams and buckets, with async-nats clients",
    workloads: &[Kind::Log, Kind::Register],
    clients: &[NATS.client],
    schema: Spec::json_schema,
    keys: SpecialKeys {
        properties: &["config"],
        node_properties: &[],
        paths: &[],
        set_once: &["replicas"],
        for_servers: &["config", "image", "nodes", "version"],
    },
    configure,
    faults: faults::all,
    admin_requests: &[],
    client_version: || "0.53".into(),
    connect,
    probe: probe::new,
    tool: None,
    hunt: include_str!("hunt.yaml"),
    read_traffic: None,
};

/// The most that JetStream allows.
const MAX_REPLICAS: usize = 5;
const MAX_RETRIES: u32 = 20;
const REFUSALS: [(&str, &str); 2] = [
    ("clock", "a Go program does not ask the C library for the time"),
    ("disk-full", "a server that runs out of space turns JetStream off until it is restarted"),
];

#[derive(Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
struct Spec {
    /// How many brokers.
    #[default(3)]
    nodes: u32,
    /// How many replicas each key has.
    replicas: Option<usize>,
    /// A release from 2.10.0 on; with your own build, only a label.
    #[schemars(with = "Text")]
    #[default(NATS.version.into())]
    version: String,
    /// Your own image.
    image: Option<String>,
    /// The servers' settings.
    config: Properties,
    /// Where a server reports its state.
    #[default(8222)]
    monitor_port: u16,
}

fn configure(setup: &Setup) -> Result<System, SpecError> {
    let (spec, workload) = (setup.read::<Spec>()?, setup.workload);
    NATS.check_client(workload)?;
    let brokers = NATS.brokers(setup, spec.nodes)?;
    let most = brokers.len().min(MAX_REPLICAS);
    let replicas = spec.replicas.unwrap_or(most.min(3));
    check_count("replicas", replicas, 1, most)?;
    if workload.layout().clients.iter().any(|it| it.group.is_some()) {
        return refuse(&["workload", "read"], "NATS has no groups that share out streams");
    }
    let store = if workload.kind == Kind::Register { Store::Bucket } else { Store::Stream };
    let (section, unused, owner) = match store {
        Store::Bucket => ("producer", &workload.producer, Kind::Log),
        Store::Stream => ("consumer", &workload.consumer, Kind::Register),
    };
    if !unused.0.is_empty() {
        return refuse(&["workload", section], format!("on NATS only `{owner}` has these"));
    }
    let producer: Producer = read_properties(&workload.producer, "producer")?;
    if producer.retries > MAX_RETRIES {
        let message = format!("must be at most {MAX_RETRIES}");
        return refuse(&["workload", "producer", "retries"], message);
    }
    let image = server::image(spec.image.as_deref(), &spec.version)?;
    let vars = json!({ "config": format!("{:#}\n", server::config(&spec.config)?) });
    let consumer: Consumer = read_properties(&workload.consumer, "consumer")?;
    let (section, properties) = match store {
        Store::Stream => ("producer", as_properties(&producer)),
        Store::Bucket => ("consumer", as_properties(&consumer)),
    };
    let (is_cluster, none) = (brokers.len() > 1, &Properties::default());
    let server = server::server(image, is_cluster, spec.monitor_port);
    let client = |producer, consumer| {
        ClientSetup::built_in(client::Settings {
            brokers: brokers.clone(),
            store,
            producer,
            consumer,
        })
    };
    let mut refusals = BTreeMap::from(REFUSALS.map(|(fault, reason)| (fault, reason.into())));
    refusals.extend(faults::refusals(
        setup,
        &spec.config,
        brokers.len() > replicas && replicas > 1,
    ));
    let roles =
        [(Role::Leader, true), (Role::Follower, replicas > 1), (Role::Controller, is_cluster)];
    Ok(System {
        description: Description {
            groups: vec![broker_group(brokers.len() as u32, NATS.data, server)],
            vars,
        },
        timing: Timing {
            detection: Duration::from_secs(9),
            detection_setting: "the longest election time-out of NATS".into(),
            recovery: Duration::from_secs(60),
            ..Timing::default()
        },
        roles: those_that_apply(roles),
        warnings: warnings(producer, consumer, setup.guarantee),
        settings: uniform_settings("server", &brokers, &spec.config, &spec.config)
            .with_part("stream", as_properties(&json!({ "replicas": replicas })), none)
            .with_part(section, properties, none),
        library: NATS.client,
        client: client(producer, consumer),
        auditor: client(Producer::default(), Consumer::default()),
        probe: json!(probe::Settings {
            brokers,
            monitor_port: spec.monitor_port,
            version: setup.brokers.is_none().then(|| spec.version.clone()),
            store,
            keys: workload.layout().keys(),
            replicas,
        }),
        version: spec.version,
        // The default of async-nats, for each try.
        write_timeout: Some(Duration::from_secs(5) * (producer.retries + 1)),
        // Two rounds of elections. Now and then a server starts mute, and only a restart cures it.
        forms_within: Some(Duration::from_secs(20)),
        refusals,
        clues: read_clues(
            include_str!("clues.yaml"),
            workload.layout().keys().into_iter().map(|it| (it, store.stream(it))),
        ),
        ..System::default()
    })
}

fn warnings(producer: Producer, consumer: Consumer, guarantee: Guarantee) -> Vec<String> {
    let Producer { retries, deduplicate } = producer;
    let may_duplicate = retries > 0 && !deduplicate && guarantee != Guarantee::AtLeastOnce;
    let duplicates = "a message that is sent again may be stored twice; \
                      set `deduplicate: true`, or `guarantee: at-least-once`";
    let stale = "NATS does not promise that such reads are linearizable; \
                 only `reads: confirmed` are";
    let may_be_stale = consumer.reads != Reads::Confirmed;
    those_that_apply([(duplicates.into(), may_duplicate), (stale.into(), may_be_stale)])
}

fn connect(session: &Session) -> Result<Connection, String> {
    let client::Settings { brokers, store, producer, consumer } =
        client::Settings::deserialize(&session.system).map_err(|error| error.to_string())?;
    let timeout = Duration::from_millis(session.timeout_ms);
    let link = Link::new(&brokers, timeout / (producer.retries + 1))?;
    Ok(match store {
        Store::Stream => Connection::Log(Box::new(Streams::new(link, producer, timeout))),
        Store::Bucket => Connection::Registers(Box::new(Buckets { link, reads: consumer.reads })),
    })
}
