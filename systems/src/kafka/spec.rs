//! A test's `system`, for Kafka.

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_nemesis::{SpecError, Text};
use shakedown_workloads::{Properties, Supplied};
use smart_default::SmartDefault;

use super::image::{self, Build};
use super::properties::{QUORUM_SERVERS, VOTERS, items};
use crate::common::Release;
use crate::system::{check_count, refuse};

pub(super) const BROKERS: [&str; 9] = ["n1", "n2", "n3", "n4", "n5", "n6", "n7", "n8", "n9"];
pub(super) const CONTROLLERS: [&str; 5] =
    ["controller1", "controller2", "controller3", "controller4", "controller5"];

/// Where a broker listens for the workload's clients.
pub(super) const BROKER_PORT: u16 = 9092;
pub(super) const CONTROLLER_PORT: u16 = 9093;
/// A separate controller's node id is this plus its number; a broker's is just its number.
pub(super) const CONTROLLER_IDS: i32 = 100;

const MAX_DISKS: u32 = 8;
/// The first release that has a level above 0 of each feature.
const FEATURES: [(&str, Release); 6] = [
    ("kraft.version", DYNAMIC_QUORUM),
    ("transaction.version", Release(4, 0, 0)),
    ("group.version", Release(4, 0, 0)),
    ("eligible.leader.replicas.version", Release(4, 0, 0)),
    ("share.version", Release(4, 1, 0)),
    ("streams.version", Release(4, 1, 0)),
];
/// The first release in which a KRaft broker can have several log folders.
pub(super) const SEVERAL_DISKS: Release = Release(3, 7, 0);
pub(super) const DYNAMIC_QUORUM: Release = Release(3, 9, 0);

/// How servers know the controllers.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Quorum {
    /// From `controller.quorum.voters`.
    Static,
    /// From the metadata log, so that they can change.
    Dynamic,
}

/// A broker, a controller, or both.
#[derive(Clone, Copy)]
pub(super) struct Server {
    pub(super) name: &'static str,
    pub(super) id: i32,
    pub(super) is_broker: bool,
    /// Whether it is in the quorum of controllers.
    pub(super) is_voter: bool,
}

impl Server {
    pub(super) fn group(&self) -> &'static str {
        if self.is_broker { "brokers" } else { "controllers" }
    }

    /// Its `process.roles`.
    pub(super) fn roles(&self) -> &'static str {
        match (self.is_broker, self.is_voter) {
            (true, true) => "broker,controller",
            (true, false) => "broker",
            (false, _) => "controller",
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Spec {
    /// How many brokers, from 1 to 9.
    #[default(3)]
    pub(super) nodes: u32,
    /// Up to 5 separate controllers.
    pub(super) controllers: u32,
    /// How many of the brokers are controllers too. By default three, unless some are separate.
    combined: Option<u32>,
    /// By default, as `config` has it, or else static.
    quorum: Option<Quorum>,
    /// How many log folders each broker has, up to 8. By default, as many as `config` has.
    disks: Option<u32>,
    /// How many racks, which the brokers take in turn.
    pub(super) racks: u32,
    /// A release from 3.6.0 on; with your own build, only a label.
    #[schemars(with = "Option<Text>")]
    pub(super) version: Option<String>,
    /// Your own image.
    image: Option<String>,
    /// A folder of your own build's jars.
    jars: Option<PathBuf>,
    /// Broker properties.
    pub(super) config: Supplied,
    /// Properties over `config`, by group and then by node.
    pub(super) node_config: BTreeMap<String, Supplied>,
    /// Topic properties.
    pub(super) topic: Supplied,
    /// Several topics by name, each with properties over `topic`.
    pub(super) topics: BTreeMap<String, Supplied>,
    /// Feature levels that the cluster is formatted with.
    pub(super) features: Properties,
}

impl Spec {
    pub(super) fn validate(&self) -> Result<(), SpecError> {
        check_count("nodes", self.nodes as usize, 1, BROKERS.len())?;
        check_count("controllers", self.controllers as usize, 0, CONTROLLERS.len())?;
        check_count("racks", self.racks as usize, 0, self.nodes as usize)?;
        let fewest = usize::from(self.controllers == 0);
        check_count("combined", self.combined() as usize, fewest, self.nodes as usize)?;
        check_count("disks", self.disks() as usize, 1, MAX_DISKS as usize)?;
        if self.disks() > 1 {
            self.require(SEVERAL_DISKS, &["system", "disks"])?;
        }
        if self.quorum() == Quorum::Dynamic {
            self.require(DYNAMIC_QUORUM, &["system", "quorum"])?;
        }
        for (name, first) in FEATURES {
            if self.features.get(name).is_some_and(|level| level != "0") {
                self.require(first, &["system", "features", name])?;
            }
        }
        let (groups, nodes): (Vec<_>, Vec<_>) =
            self.servers().map(|it| (it.group(), it.name)).unzip();
        let known = nodes.into_iter().chain(groups).dedup().collect_vec();
        if let Some(name) = self.node_config.keys().find(|name| !known.contains(&name.as_str())) {
            let path = ["system", "node_config", name];
            return Err(SpecError::unknown("node", name, known).at(&path));
        }
        Ok(())
    }

    /// Refuses what stands at `path` in a test, if the release is older than this.
    pub(super) fn require(&self, release: Release, path: &[&str]) -> Result<(), SpecError> {
        match self.is_before(release) {
            true => refuse(path, format!("this needs Kafka {release} or later")),
            false => Ok(()),
        }
    }

    /// What the suite gives the first broker.
    pub(super) fn broker_config(&self) -> Supplied {
        self.servers().next().map(|it| self.supplied(&it)).unwrap_or_default()
    }

    /// The most log folders that the suite gives any broker.
    pub(super) fn log_folders(&self) -> u32 {
        let count = |config: Supplied| {
            ["log.dirs", "log.dir"]
                .into_iter()
                .map(|name| items(&config, name).count())
                .find(|&it| it > 0)
        };
        let brokers = self.servers().filter(|it| it.is_broker);
        brokers.filter_map(|it| count(self.supplied(&it))).max().unwrap_or(1) as u32
    }

    pub(super) fn disks(&self) -> u32 {
        let most = if self.is_before(SEVERAL_DISKS) { 1 } else { MAX_DISKS };
        self.disks.unwrap_or(self.log_folders().min(most))
    }

    pub(super) fn quorum(&self) -> Quorum {
        let has = |name| items(&self.broker_config(), name).count() > 0;
        let is_dynamic = has(QUORUM_SERVERS) && !has(VOTERS) && !self.is_before(DYNAMIC_QUORUM);
        self.quorum.unwrap_or(if is_dynamic { Quorum::Dynamic } else { Quorum::Static })
    }

    pub(super) fn combined(&self) -> u32 {
        self.combined.unwrap_or(if self.controllers == 0 { self.nodes.min(3) } else { 0 })
    }

    /// Brokers first.
    pub(super) fn servers(&self) -> impl Iterator<Item = Server> {
        let combined = self.combined() as i32;
        let broker =
            move |(id, name)| Server { name, id, is_broker: true, is_voter: id <= combined };
        let controller = |(id, name)| Server { name, id, is_broker: false, is_voter: true };
        let brokers = (1..).zip(BROKERS).take(self.nodes as usize).map(broker);
        let controllers = (CONTROLLER_IDS + 1..).zip(CONTROLLERS).take(self.controllers as usize);
        brokers.chain(controllers.map(controller))
    }

    /// The servers that can be the active controller.
    pub(super) fn voters(&self) -> impl Iterator<Item = Server> {
        self.servers().filter(|it| it.is_voter)
    }

    /// What the suite gives a server: `config`, and over that its `node_config`.
    pub(super) fn supplied(&self, server: &Server) -> Supplied {
        self.config.overlaid_with(&self.own_config(server))
    }

    pub(super) fn own_config(&self, server: &Server) -> Supplied {
        let own =
            [server.group(), server.name].into_iter().filter_map(|it| self.node_config.get(it));
        own.fold(Supplied::default(), |all, next| all.overlaid_with(next))
    }

    /// Whether the cluster may track eligible leader replicas, as new ones do from Kafka 4.1.
    pub(super) fn has_eligible_leaders(&self) -> bool {
        !self.is_before(Release(4, 0, 0))
            && self.features.get("eligible.leader.replicas.version") != Some("0")
    }

    /// Whether it is known to be older than a release. The user's own build is not.
    pub(super) fn is_before(&self, release: Release) -> bool {
        let version = self.version.as_deref().filter(|_| !self.is_own_build());
        version.and_then(Release::parse).is_some_and(|it| it < release)
    }

    /// Whether the user brings the Kafka, which may then have classes that Apache's has not.
    pub(super) fn is_own_build(&self) -> bool {
        self.image.is_some() || self.jars.is_some()
    }

    pub(super) fn build(&self) -> Result<Build, SpecError> {
        match (&self.image, &self.jars) {
            (Some(_), Some(_)) => refuse(&["system", "jars"], "give `image` or `jars`, not both"),
            (Some(name), None) => Ok(Build::Image(name.clone())),
            (None, Some(jars)) => {
                Build::local(jars).or_else(|why| refuse(&["system", "jars"], why))
            }
            (None, None) => {
                let named = self
                    .version
                    .as_deref()
                    .map(|it| Release::of_test(it, image::OLDEST, image::DEFAULT));
                Ok(Build::of(named.transpose()?.unwrap_or(image::DEFAULT)))
            }
        }
    }
}
