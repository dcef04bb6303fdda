//! The properties in force: the user's, over our defaults or, where there is a file, Kafka's.
//!
//! `given` decides which of the user's properties can be kept.
//! `servers`, `topics`, `groups` and `library` lay those over the defaults, and `timing` derives the deadlines.

mod given;
mod groups;
mod library;
mod servers;
mod timing;
pub(super) mod topics;

use std::collections::BTreeMap;

use itertools::Itertools;
use shakedown_checker::Guarantee;
use shakedown_nemesis::SpecError;
use shakedown_workloads::protocol::Session;
use shakedown_workloads::{Properties, Workload};

pub(super) use groups::{GroupProtocol, STATIC_ID, ShareGroup};
pub(super) use library::Library;

use super::client;
use super::properties::{REPLICAS, has_weak_acks, is_on, number};
use super::security::{Identity, Security};
use super::spec::{BROKERS, Spec};
use crate::system::refuse;
use crate::{Given, Settings, Setup, Treatment};
use given::{Part, classify, kept};
use servers::Servers;
use topics::Topic;

/// Room for the headers of a record and its batch.
const RECORD_OVERHEAD_BYTES: u64 = 128;
const DEFAULT_MIN_SESSION_MS: u64 = 6000;
pub(super) const INTERNAL_REPLICAS: [&str; 3] = [
    "offsets.topic.replication.factor",
    "transaction.state.log.replication.factor",
    "share.coordinator.state.topic.replication.factor",
];

pub(super) struct Config {
    pub(super) library: Library,
    pub(super) transactions: bool,
    /// Whether some consumer joins a group.
    pub(super) joins: bool,
    /// An application has clients of its own, whose properties are not known.
    has_clients: bool,
    pub(super) protocol: GroupProtocol,
    /// By node.
    pub(super) servers: BTreeMap<String, Properties>,
    pub(super) topics: Vec<Topic>,
    pub(super) producer: Properties,
    pub(super) consumer: Properties,
    pub(super) security: Security,
    given: Vec<Given>,
    /// The sections for which the user gave nothing.
    assumed: Vec<&'static str>,
    servers_warning: Option<String>,
}

impl Config {
    pub(super) fn new(spec: &Spec, setup: &Setup) -> Result<Self, SpecError> {
        let (workload, layout) = (setup.workload, setup.workload.layout());
        let (library, transactions) = (Library::of(workload)?, layout.transactions);
        let joins = layout.clients.iter().any(|it| it.group.is_some());
        let is_described = setup.brokers.is_some();
        let security = security(spec, workload, is_described)?;
        let protocol = GroupProtocol::of(spec, workload, library)?;
        let (topics, of_topics) = topics::read(spec, workload)?;
        let Servers { properties: servers, mut given, warning } =
            Servers::new(spec, &security, protocol, topics::is_any_compacted(&topics))?;
        given.iter_mut().for_each(|it| topics::place_default(it, &topics, workload));
        let has_clients = !layout.clients.is_empty();
        let assumed = [
            (!is_described && given.is_empty()).then_some("broker"),
            (has_clients && workload.producer.0.is_empty()).then_some("producer"),
            (has_clients && workload.consumer.0.is_empty()).then_some("consumer"),
        ];
        given.extend(of_topics);
        let mut keep = |part, path: &[&str], supplied| {
            let classified = classify(part, path, supplied)?;
            given.extend_from_slice(&classified);
            Ok::<_, SpecError>(kept(&classified))
        };
        let client = Part::Client { library, joins };
        let producer = keep(client, &["workload", "producer"], &workload.producer)?;
        let consumer = keep(client, &["workload", "consumer"], &workload.consumer)?;

        let mut config = Self {
            library,
            transactions,
            joins,
            has_clients,
            servers,
            servers_warning: warning,
            assumed: assumed.into_iter().flatten().collect(),
            topics,
            protocol,
            producer: match workload.producer.has_file() {
                true => library.producer_of_file(&producer, transactions),
                false => library.producer(&producer, transactions),
            },
            consumer: match workload.consumer.has_file() {
                true => library.consumer_of_file(&consumer, transactions),
                false => library.consumer(&consumer),
            },
            security,
            given,
        };
        config.keep_static_members(workload);
        config.fit_clients();
        let shortest = config.largest("group.min.session.timeout.ms", DEFAULT_MIN_SESSION_MS);
        config.fit_session(&consumer, if is_described { DEFAULT_MIN_SESSION_MS } else { shortest });
        config.check_clients(workload)?;
        if !is_described {
            config.check_replicas(spec.nodes as usize)?;
        }
        Ok(config)
    }

    /// Points the clients at their listener and their kind of group, and sets aside what of theirs
    /// does not fit those.
    fn fit_clients(&mut self) {
        self.security.clients.impose(&mut self.producer);
        self.security.clients.impose(&mut self.consumer);
        self.set_aside_overruled("the brokers have no listener for that");
        if self.protocol == GroupProtocol::Share {
            self.consumer = self.share(self.consumer.clone());
            self.set_aside_overruled("the `share` workload cannot have that");
        }
    }

    fn set_aside_overruled(&mut self, reason: &str) {
        for (section, all) in [("producer", &self.producer), ("consumer", &self.consumer)] {
            let theirs = self.given.iter_mut().filter(|it| it.is_kept() && it.section == section);
            for given in theirs.filter(|it| all.get(&it.name) != Some(&it.wanted)) {
                given.set_aside(Treatment::Replaced, reason);
            }
        }
    }

    /// The producer's properties and the consumer's, with the run's credentials.
    pub(super) fn clients(&self) -> [Properties; 2] {
        let credentials = self.library.credentials(&self.security.clients, Identity::Client);
        [&self.producer, &self.consumer].map(|it| it.clone().overlaid(&credentials))
    }

    pub(super) fn auditor_library(&self) -> Library {
        if self.protocol == GroupProtocol::Share { Library::Java } else { Library::Librdkafka }
    }

    /// The auditor's producer and consumer, whose settings are the safest.
    pub(super) fn auditor(&self) -> [Properties; 2] {
        let (library, link) = (self.auditor_library(), &self.security.clients);
        let mut given = library.credentials(link, Identity::Admin);
        link.impose(&mut given);
        let producer = library.producer(&given, false);
        // Otherwise a truncated log would be a silent seek. Under retention it has to be.
        if self.topics.iter().all(|it| it.shape.retention_ms.is_none()) {
            given.set("auto.offset.reset", "error");
        }
        let consumer = library.consumer(&given);
        [
            producer,
            if self.protocol == GroupProtocol::Share { self.share(consumer) } else { consumer },
        ]
    }

    /// Our short session must be one that the user's brokers accept.
    fn fit_session(&mut self, given: &Properties, shortest: u64) {
        for name in ["session.timeout.ms", "max.poll.interval.ms"] {
            if given.get(name).is_none()
                && number(&self.consumer, name).is_some_and(|it| it < shortest)
            {
                self.consumer.set(name, shortest);
            }
        }
    }

    /// The largest value of a property on any server.
    pub(super) fn largest(&self, name: &str, default: u64) -> u64 {
        self.servers.values().map(|it| number(it, name).unwrap_or(default)).max().unwrap_or(default)
    }

    /// The same for one that has no effect on a separate controller.
    fn of_brokers(&self, name: &str, default: u64) -> u64 {
        let brokers = self.servers.iter().filter(|(node, _)| BROKERS.contains(&node.as_str()));
        brokers.map(|(_, it)| number(it, name).unwrap_or(default)).max().unwrap_or(default)
    }

    /// How many replicas a topic's partitions have.
    pub(super) fn replicas(&self, topic: &Topic) -> u64 {
        number(&topic.properties, REPLICAS).unwrap_or(self.largest("default.replication.factor", 1))
    }

    /// The same for any topic at most, Kafka's own included.
    pub(super) fn most_replicas(&self) -> u64 {
        let internal = INTERNAL_REPLICAS.iter().map(|name| self.largest(name, 1));
        self.topics.iter().map(|it| self.replicas(it)).chain(internal).max().unwrap_or(1)
    }

    fn check_replicas(&self, brokers: usize) -> Result<(), SpecError> {
        let mistake = |properties: &Properties, name| {
            let text = properties.get(name)?;
            let fits = text.parse().is_ok_and(|count| (1..=brokers).contains(&count));
            (!fits).then(|| {
                format!(
                    "must be from 1 to {brokers}, as there are that many brokers, and not `{text}`"
                )
            })
        };
        for topic in &self.topics {
            mistake(&topic.properties, REPLICAS).map_or(Ok(()), |it| topic.refuse(REPLICAS, it))?;
        }
        for name in ["default.replication.factor"].into_iter().chain(INTERNAL_REPLICAS) {
            let mistake = self.servers.values().find_map(|server| mistake(server, name));
            mistake.map_or(Ok(()), |it| refuse(&["system", "config", name], it))?;
        }
        Ok(())
    }

    fn check_clients(&self, workload: &Workload) -> Result<(), SpecError> {
        if self.transactions && has_weak_acks(&self.producer) {
            let message = "transactions need `acks: all`; for weaker ones use the `log` workload";
            return refuse(&["workload", "producer", "acks"], message);
        }
        let (limit, default) = match self.library {
            Library::Librdkafka => ("message.max.bytes", 1_000_000),
            Library::Java => ("max.request.size", 1_048_576),
        };
        let largest = number(&self.producer, limit).unwrap_or(default);
        if u64::from(workload.payload_bytes) + RECORD_OVERHEAD_BYTES > largest {
            let message = format!(
                "the producer's `{limit}` is {largest}; raise it, and the topic's \
                 `max.message.bytes`, to {RECORD_OVERHEAD_BYTES} more than this"
            );
            return refuse(&["workload", "payload_bytes"], message);
        }
        if self.library == Library::Librdkafka {
            let [producer, consumer] = &self.clients();
            return client::check(producer, consumer, self.transactions);
        }
        let renews = |client| Session::of(client, workload, serde_json::Value::Null).renew;
        if !workload.layout().clients.iter().all(renews) {
            return refuse(&["workload", "renew"], "only librdkafka has this");
        }
        Ok(())
    }

    /// Whether the library, and not the client, decides when offsets are committed.
    fn commits_automatically(&self) -> bool {
        self.joins && is_on(&self.consumer, "enable.auto.commit")
    }

    pub(super) fn warnings(&self, guarantee: Guarantee) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.servers_warning.clone());
        warnings.extend(self.security.warning());
        if !self.transactions
            && !is_on(&self.producer, "enable.idempotence")
            && guarantee != Guarantee::AtLeastOnce
        {
            let warning = "idempotence is off, so Kafka may duplicate messages; \
                           to allow that, set `guarantee: at-least-once`";
            warnings.push(warning.into());
        }
        if self.transactions && self.commits_automatically() {
            warnings.push("`enable.auto.commit` commits offsets outside their transaction".into());
        }
        let names_replicas = self.topics.iter().all(|it| it.properties.get(REPLICAS).is_some())
            || self.servers.values().any(|it| it.get("default.replication.factor").is_some());
        if !names_replicas {
            warnings.push(format!(
                "partitions have one replica, which is Kafka's default; if your topics have more, \
                 set `{REPLICAS}` in `system.topic`"
            ));
        }
        let settings = self.settings();
        if self.transactions
            && self.consumer.get("isolation.level") == Some("read_uncommitted")
            && !settings.keeps("isolation.level")
        {
            let warning = "Java's consumer reads aborted records unless it is given \
                           `isolation.level=read_committed`";
            warnings.push(warning.into());
        }
        let unsupported = settings.left_out().filter(|it| it.treatment == Treatment::Unsupported);
        let (client, names) =
            (self.library, unsupported.map(|it| it.name.escape_debug()).join(", "));
        if !names.is_empty() {
            warnings.push(format!("not tested, because the {client} client lacks them: {names}"));
        }
        warnings
    }

    pub(super) fn settings(&self) -> Settings {
        let clients = [("producer", &self.producer), ("consumer", &self.consumer)].into_iter();
        let clients = clients.filter(|_| self.has_clients);
        let parts = clients.chain(self.topics.iter().map(|it| (&it.section[..], &it.properties)));
        let mut parts = BTreeMap::from_iter(parts.map(|(name, it)| (name.into(), it.clone())));
        parts.extend(self.security.is_on().then(|| ("security".into(), self.security.summary())));
        Settings {
            omitted: Vec::new(),
            shared: "broker",
            servers: self.servers.clone(),
            parts,
            assumed: self.assumed.clone(),
            given: self.given.clone(),
        }
    }
}

/// Servers that a suite describes have not been given the run's credentials.
fn security(spec: &Spec, workload: &Workload, is_described: bool) -> Result<Security, SpecError> {
    let client = match is_described {
        true => Properties::default(),
        false => Properties::clone(&workload.consumer).overlaid(&workload.producer),
    };
    let [broker, controller] = [spec.servers().next(), spec.voters().next()]
        .map(|server| spec.supplied(&server.expect("a cluster has a broker and a controller")));
    Security::new(&broker, &controller, &client)
        .or_else(|(name, message)| refuse(&["system", "config", name], message))
}
