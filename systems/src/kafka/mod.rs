//! Apache Kafka in KRaft mode, with librdkafka or Java clients.

mod client;
pub mod conformance;
mod faults;
pub(crate) mod formats;
mod hooks;
mod image;
pub(crate) mod init;
mod java;
mod probe;
mod properties;
mod request;
mod security;
mod settings;
mod spec;
mod start;
#[cfg(test)]
mod tests;
mod topics;
pub(crate) mod wire;

use itertools::Itertools;
use schemars::JsonSchema;
use serde_json::{Value, json};
use shakedown_checker::Guarantee;
use shakedown_nemesis::{NodeName, Role, SpecError};
use shakedown_workloads::client::Connection;
use shakedown_workloads::{Application, Kind, Layout, Properties};
use strum::VariantNames;

use self::probe::{GROUP_COORDINATOR, TXN_COORDINATOR};
use crate::common::{endpoints, read_clues, those_that_apply};
use crate::system::refuse;
use crate::{ClientSetup, Endpoint, Setup, SpecialKeys, System, SystemKind};
use image::Build;
use properties::{PARTITIONS, REPLICAS};
use security::Identity;
use settings::{Config, Library};
use spec::{BROKER_PORT, CONTROLLER_PORT, Spec};
use topics::Topics;

pub(crate) const KIND: SystemKind = SystemKind {
    name: "kafka",
    summary: "Apache Kafka from 3.6 (by default 4.4.0) in KRaft mode, with librdkafka or Java clients",
    workloads: &[Kind::Transactions, Kind::Copy, Kind::Log, Kind::Share, Kind::App],
    clients: Library::VARIANTS,
    schema: Spec::json_schema,
    keys: SpecialKeys {
        properties: &["config", "features", "topic"],
        node_properties: &["node_config", "topics"],
        paths: &["jars"],
        set_once: &["disks", "features", "quorum", "topic", "topics"],
        for_servers: &[
            "combined",
            "config",
            "controllers",
            "disks",
            "features",
            "image",
            "jars",
            "node_config",
            "nodes",
            "quorum",
            "racks",
            "version",
        ],
    },
    configure: |setup| Ok(Kafka::new(setup)?.system(setup.guarantee)),
    faults: faults::all,
    admin_requests: &["finalize"],
    client_version: client::version,
    connect: |session| client::connect(session).map(Connection::Log),
    probe: probe::new,
    tool: Some(wire::tool),
    hunt: include_str!("files/hunt.yaml"),
    read_traffic: Some(wire::read_traffic),
};

struct Kafka {
    spec: Spec,
    build: Build,
    layout: Layout,
    app: Option<Application>,
    brokers: Vec<Endpoint>,
    /// Whether the suite starts the servers, so that only the protocol is ours.
    is_described: bool,
    config: Config,
}

impl Kafka {
    fn new(setup: &Setup) -> Result<Self, SpecError> {
        let spec = setup.read::<Spec>()?;
        spec.validate()?;
        let brokers = endpoints(setup, spec.nodes, BROKER_PORT);
        let (build, config) = (spec.build()?, Config::new(&spec, setup)?);
        let mut workload = setup.workload.clone();
        workload.options.streams = config.topics.iter().map(|it| it.shape.clone()).collect();
        let layout = workload.layout();
        if let Some(name) = layout.streams.iter().map(|it| &it.name).duplicates().next() {
            return refuse(
                &["system", "topics", name],
                "the workload needs this name for an output",
            );
        }
        let (is_described, app) = (setup.brokers.is_some(), workload.application());
        let login = config.security.clients.login(Identity::Client);
        if app.is_some() && (login.tls.is_some() || login.sasl.is_some()) {
            let message = "an application gets no credentials, so its listener must be PLAINTEXT";
            return refuse(&["system", "config"], message);
        }
        Ok(Self { spec, build, layout, app, brokers, is_described, config })
    }

    fn system(&self, guarantee: Guarantee) -> System {
        let Self { config, brokers, .. } = self;
        let share = config.share_group(&self.layout);
        let client = |library, [producer, consumer]: [Properties; 2]| {
            let (bootstrap, topics, share) =
                (brokers.iter().join(","), self.topics(), share.clone());
            ClientSetup {
                program: (library == Library::Java)
                    .then(|| java::program(self.build.jars(), share.is_some())),
                ..ClientSetup::built_in(client::Settings {
                    bootstrap,
                    topics,
                    producer,
                    consumer,
                    share,
                })
            }
        };
        let hooks = hooks::of(&self.spec, &self.topics());
        System {
            clues: read_clues(include_str!("files/clues.yaml"), hooks.partitions.clone()),
            version: self.spec.version.as_deref().unwrap_or(self.build.label()).into(),
            description: start::description(&self.spec, &self.build, config),
            timing: config.timing(),
            roles: those_that_apply([
                (Role::Leader, true),
                (Role::Follower, brokers.len() > 1),
                (Role::Controller, !self.is_described),
                (TXN_COORDINATOR, self.layout.transactions || self.app.is_some()),
                (
                    GROUP_COORDINATOR,
                    config.joins || self.app.iter().any(|it| !it.groups.is_empty()),
                ),
            ]),
            hooks,
            warnings: config.warnings(guarantee),
            settings: config.settings(),
            library: config.library.into(),
            client: client(config.library, config.clients()),
            auditor: client(config.auditor_library(), config.auditor()),
            streams: config.topics.iter().map(|it| it.shape.clone()).collect(),
            delivery_limit: config.delivery_limit(),
            faults: faults::configured(&config.security),
            refusals: faults::refusals(self),
            bootstrap: brokers.iter().join(","),
            app_faults: self.app.iter().flat_map(faults::of_app).collect(),
            probe: self.probe_settings(),
            write_timeout: config.write_timeout(),
            ..System::default()
        }
    }

    fn topics(&self) -> Topics {
        Topics(self.layout.streams.clone())
    }

    fn probe_settings(&self) -> Value {
        let clients = self.layout.clients.iter();
        let share = self.config.share_group(&self.layout);
        let groups = clients.clone().filter_map(|it| it.group.clone());
        let groups = groups.chain(self.app.iter().flat_map(|it| it.groups.clone()));
        let groups = groups.chain(share.iter().map(|it| it.name.clone())).dedup().collect();
        let topic = |topic: &settings::topics::Topic| {
            let mut properties = topic.properties.clone();
            let is_placed = properties.0.remove(REPLICAS).is_some() || !self.is_described;
            properties.0.retain(|name, _| ![PARTITIONS, "num.partitions"].contains(&name.as_str()));
            let replicas = self.config.replicas(topic).try_into().ok().filter(|_| is_placed);
            probe::TopicSettings { section: topic.section.clone(), replicas, properties }
        };
        let compacts =
            !self.is_described && settings::topics::is_any_compacted(&self.config.topics);
        let servers = self.spec.servers().map(|it| {
            let port = if it.is_broker { BROKER_PORT } else { CONTROLLER_PORT };
            (it.id, Endpoint { node: NodeName(it.name.into()), port })
        });
        let security = &self.config.security;
        let properties = self.config.servers.values();
        json!(probe::Cluster {
            brokers: self.brokers.clone(),
            ids: Vec::new(),
            topics: self.topics(),
            topic_settings: self.config.topics.iter().map(topic).collect(),
            leads_alike: !self.spec.topics.is_empty(),
            internal_tombstone_retention_ms: compacts
                .then(|| settings::topics::tombstone_retention_ms(&self.spec.broker_config())),
            share,
            servers: servers.filter(|_| !self.is_described).collect(),
            server_properties: properties.flat_map(|it| it.0.keys().cloned()).collect(),
            transactional_ids: clients
                .filter_map(|it| Some((it.name.clone(), it.transactional_id.clone()?)))
                .collect(),
            groups,
            login: security.clients.login(Identity::Admin),
            controller_login: security.controllers.login(Identity::Admin),
            controller_listener: security.controllers.listener_name().into(),
            access: probe::Access::new(security),
            connections: Default::default(),
        })
    }
}
