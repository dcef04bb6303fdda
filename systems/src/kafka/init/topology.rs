//! The cluster that the user's files describe, at a size that a test can have.

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::{Value, json};
use shakedown_nemesis::SpecError;
use shakedown_workloads::Properties;

use super::files::{Files, Source};
use super::paths_from;
use crate::common::Release;
use crate::kafka::formats::{Reference, Role};
use crate::kafka::image::{OLDEST, latest_patch};
use crate::kafka::properties::{
    MIN_IN_SYNC, PARTITIONS, QUORUM_SERVERS, REPLICAS, ROLES, UNCLEAN_ELECTION, VOTERS, is_on,
    items, number,
};
use crate::kafka::settings::INTERNAL_REPLICAS;
use crate::kafka::settings::topics::is_name;
use crate::kafka::spec::{BROKERS, CONTROLLERS};

const DEFAULT_REPLICAS: &str = "default.replication.factor";
const MAX_TOPICS: usize = 8;
/// Of all topics together. More would only make each test slower.
const MAX_PARTITIONS: usize = 64;
/// Stands for each topic that the files do not name.
const OTHER_TOPIC: &str = "any-other";

/// Properties at one place in a test.
struct Placed {
    keys: Vec<String>,
    source: Option<Source>,
    /// What the suite itself says there.
    own: Properties,
}

#[derive(Default)]
pub(super) struct Topology {
    /// The keys of `system` that are no properties.
    shape: serde_json::Map<String, Value>,
    placed: Vec<Placed>,
    /// What differs from the user's cluster, or had to be assumed.
    pub(super) notes: Vec<String>,
}

fn is_combined(server: &Source) -> bool {
    items(&server.properties, ROLES).contains(&"controller")
}

/// One for each server, at most `most`. Each kind keeps one for as long as it can.
fn servers<'a>(kinds: &[&'a Source], most: usize) -> Vec<&'a Source> {
    let all = kinds.iter().enumerate().flat_map(|(kind, it)| {
        (0..it.count.unwrap_or(1).min(most as u32))
            .map(move |number| (!is_combined(it), number, kind))
    });
    let kept =
        all.sorted_by_key(|&(is_plain, number, _)| (number > 0, is_plain, number)).take(most);
    kept.sorted_by_key(|&(is_plain, _, kind)| (is_plain, kind)).map(|it| kinds[it.2]).collect()
}

impl Topology {
    pub(super) fn new(files: &Files) -> Result<Self> {
        let mut topology = Self::default();
        topology.choose_version(files.version.as_deref())?;
        topology.place_servers(files);
        topology.place_topics(files);
        for role in [Role::Producer, Role::Consumer] {
            files.client(role)?.inspect(|it| topology.place(&["workload", &role.to_string()], it));
        }
        Ok(topology)
    }

    fn place(&mut self, keys: &[&str], source: &Source) {
        let keys = keys.iter().map(|&it| it.into()).collect();
        self.placed.push(Placed { keys, source: Some(source.clone()), own: Properties::default() });
    }

    fn choose_version(&mut self, given: Option<&str>) -> Result<()> {
        let Some(given) = given else {
            self.notes
                .push("Nothing says what version it is, so the tests run the default one.".into());
            return Ok(());
        };
        let first = Release::parse(given).or(Release::parse(&format!("{given}.0")));
        let Some(first) = first else {
            self.notes.push(format!("{given:?} is no release, so the tests run the default one."));
            return Ok(());
        };
        ensure!(
            first >= OLDEST,
            "this is Kafka {given}, and only releases from {OLDEST} on can be run"
        );
        let release = Release::parse(given).unwrap_or(latest_patch(first));
        if release.to_string() != given {
            self.notes
                .push(format!("The version is only known as {given}, so the tests run {release}."));
        }
        self.shape.insert("version".into(), json!(release.to_string()));
        Ok(())
    }

    fn place_servers(&mut self, files: &Files) {
        let [all_brokers, all_controllers] =
            [Role::Broker, Role::Controller].map(|it| files.of(it).collect_vec());
        let (brokers, controllers) =
            (servers(&all_brokers, BROKERS.len()), servers(&all_controllers, CONTROLLERS.len()));
        let total = |kinds: &[&Source]| {
            kinds.iter().map(|it| it.count.unwrap_or(1) as usize).sum::<usize>()
        };
        let listed = |it: &&Source| {
            [VOTERS, QUORUM_SERVERS]
                .map(|name| items(&it.properties, name).count())
                .into_iter()
                .find(|&it| it > 0)
        };
        let voters = files
            .voters
            .map(|it| it as usize)
            .or(brokers.iter().chain(&controllers).find_map(listed));

        let has_count = brokers.iter().any(|it| it.count.is_some());
        let combined = match brokers.iter().filter(|it| is_combined(it)).count() {
            given if given == 0 || has_count => given,
            given => voters.unwrap_or(3).saturating_sub(controllers.len()).max(given),
        }
        .min(BROKERS.len());
        let wanted = voters.unwrap_or(0).saturating_sub(combined).max(total(&all_controllers));
        let separate = wanted.clamp(usize::from(combined == 0), CONTROLLERS.len());
        // One file may stand for any number of brokers, unless they are the voters.
        let least = if has_count || (combined > 0 && voters.is_some()) { 1 } else { 3 };
        let nodes = [brokers.len(), combined, least, most_replicas(files)]
            .into_iter()
            .fold(0, usize::max)
            .min(BROKERS.len());
        for (what, had, has) in
            [("brokers", total(&all_brokers), nodes), ("controllers", wanted, separate)]
        {
            self.notes.extend((had > has).then(|| format!("Scaled down: {had} {what} to {has}.")));
        }
        if wanted + combined == 0 {
            self.notes.push("Nothing says what controllers there are, so the tests have one, apart from the brokers.".into());
        }
        let has =
            |name| brokers.iter().chain(&controllers).any(|it| it.properties.get(name).is_some());
        if files.voters.is_none() && has(QUORUM_SERVERS) && !has(VOTERS) && !has_count {
            let count = separate + combined;
            self.notes.push(format!("A dynamic quorum's size is in no file, so the tests assume {count}, as in `{QUORUM_SERVERS}`."));
        }
        if !brokers.iter().map(|it| listener_settings(&it.properties)).all_equal() {
            self.notes
                .push("The brokers' listeners differ, and all get those of the first.".into());
        }
        self.shape.extend(
            [("nodes", nodes), ("controllers", separate), ("combined", combined)]
                .map(|(key, it)| (key.into(), json!(it))),
        );

        let racks =
            brokers.iter().filter_map(|it| it.properties.get("broker.rack")).unique().collect_vec();
        let is_spelt_out =
            brokers.len() == nodes && racks.iter().all(|it| !it.contains(['$', '{', '%']));
        if !racks.is_empty() && !is_spelt_out {
            let count = racks.len().max(3).min(nodes);
            self.shape.insert("racks".into(), json!(count));
            self.notes.push(format!(
                "Not every broker's rack is given, so they take {count} racks in turn."
            ));
        }
        for (at, (name, source)) in BROKERS.iter().zip(&brokers).enumerate() {
            if at == 0 {
                self.place(&["system", "config"], source);
            } else if source.files != brokers[0].files {
                self.place(&["system", "node_config", name], source);
            }
        }
        for (at, (name, source)) in CONTROLLERS.iter().zip(&controllers).enumerate() {
            if at == 0 || source.files != controllers[0].files {
                self.place(
                    &["system", "node_config", if at == 0 { "controllers" } else { name }],
                    source,
                );
            }
        }
    }

    fn place_topics(&mut self, files: &Files) {
        let broker =
            files.of(Role::Broker).next().map(|it| it.properties.clone()).unwrap_or_default();
        let named = files.of(Role::Topic).filter(|it| !it.name.starts_with("__")).collect_vec();
        let settings = |it: &&Source| {
            Vec::from_iter(it.properties.0.clone().into_iter().filter(|it| it.0 != PARTITIONS))
        };
        let mut differing = named.clone();
        if differing.len() > MAX_TOPICS {
            differing = differing
                .into_iter()
                .unique_by(settings)
                .sorted_by_key(|it| safety(&broker.clone().overlaid(&it.properties)))
                .collect();
        }
        let mut topics = differing.iter().take(MAX_TOPICS).map(|&it| Some(it)).collect_vec();
        if topics.len() < named.len() {
            let (all, kinds, names) = (
                named.len(),
                differing.len(),
                topics.iter().flatten().map(|it| &it.name).join(", "),
            );
            self.notes.push(format!(
                "Scaled down: {all} topics, with {kinds} different settings, to {names}, the least safe first."
            ));
        }
        let creates_topics = broker.get("auto.create.topics.enable") != Some("false");
        if topics.is_empty() || creates_topics && number(&broker, DEFAULT_REPLICAS) > Some(1) {
            self.notes.extend((!topics.is_empty()).then(|| {
                format!(
                    "The brokers create topics on demand, so `{OTHER_TOPIC}` has their defaults."
                )
            }));
            topics.push(None);
        }
        let (most, mut names) = ((MAX_PARTITIONS / topics.len()) as u64, Vec::new());
        for topic in &topics {
            let name = topic.map_or(OTHER_TOPIC, |it| &it.name);
            let name = if is_name(name) && !names.contains(&name.into()) {
                name.into()
            } else {
                format!("topic{}", names.len() + 1)
            };
            let given = topic.and_then(|it| {
                number(&it.properties, PARTITIONS).or(number(&it.properties, "num.partitions"))
            });
            let wanted = given.or(number(&broker, "num.partitions")).unwrap_or(1);
            self.notes.extend(
                (wanted > most)
                    .then(|| format!("Scaled down: the {wanted} partitions of {name} to {most}.")),
            );
            let mut own = Properties::default();
            if given != Some(wanted.min(most)) {
                own.set(PARTITIONS, wanted.min(most));
            }
            let keys = if topics.len() == 1 {
                vec!["system", "topic"]
            } else {
                vec!["system", "topics", &name]
            };
            self.placed.push(Placed {
                keys: keys.into_iter().map_into().collect(),
                source: topic.cloned(),
                own,
            });
            names.push(name);
        }
    }

    /// A test's `system` and `workload`, with what `file` gives for each source.
    fn test(&self, file: impl Fn(&Source) -> Value) -> Value {
        let mut test = json!({ "system": self.shape, "workload": {} });
        for Placed { keys, source, own } in &self.placed {
            let place = keys.iter().fold(&mut test, |it, key| &mut it[key]);
            source.iter().for_each(|it| place["file"] = file(it));
            own.0.iter().for_each(|(name, it)| place[name] = crate::common::typed(it));
        }
        test
    }

    /// As if a suite's files had been read.
    pub(super) fn with_properties(&self) -> Value {
        self.test(|source| json!(source.properties))
    }

    /// As a suite at `out` names the files.
    pub(super) fn with_paths(&self, out: &Path) -> Result<Value> {
        let near = paths_from(out)?;
        let path = |Reference { path, name }: &Reference| {
            Reference { path: near(path), name: name.clone() }.to_string()
        };
        Ok(self.test(|source| match &source.files[..] {
            [only] => json!(path(only)),
            several => several.iter().map(path).collect(),
        }))
    }

    fn sources(&self) -> impl Iterator<Item = (&[String], &Source)> {
        self.placed.iter().filter_map(|it| Some((&it.keys[..], it.source.as_ref()?)))
    }

    /// Where each file went.
    pub(super) fn places(&self) -> impl Iterator<Item = String> {
        self.sources()
            .map(|(keys, source)| format!("{} is read as {}", source.label(), keys.join(".")))
    }

    /// Puts the file that caused an error in place of its keys in the test.
    pub(super) fn locate(&self, SpecError { path, message }: &SpecError) -> String {
        let (file, rest) = match self.sources().find(|(keys, _)| path.starts_with(keys)) {
            Some((keys, source)) => (source.label(), &path[keys.len()..]),
            None => (String::new(), &path[..]),
        };
        [file, rest.join("."), message.clone()].iter().filter(|it| !it.is_empty()).join(": ")
    }
}

/// Orders topics by how much they can outlast.
fn safety(properties: &Properties) -> (bool, Option<u64>, Option<u64>) {
    let replicas = number(properties, REPLICAS).or(number(properties, DEFAULT_REPLICAS));
    (
        !is_on(properties, UNCLEAN_ELECTION),
        number(properties, MIN_IN_SYNC).max(Some(1)).min(replicas.max(Some(1))),
        replicas,
    )
}

/// What decides a server's listeners, without their addresses.
fn listener_settings(properties: &Properties) -> Vec<&str> {
    let names = items(properties, "listeners").filter_map(|it| it.split("://").next());
    let names = names.filter(|it| !items(properties, "controller.listener.names").contains(it));
    names.sorted().chain(properties.get("sasl.enabled.mechanisms")).collect()
}

fn most_replicas(files: &Files) -> usize {
    let names = [REPLICAS, DEFAULT_REPLICAS].into_iter().chain(INTERNAL_REPLICAS);
    let counts = names
        .cartesian_product(&files.sources)
        .filter_map(|(name, it)| number(&it.properties, name));
    counts.max().unwrap_or(0) as usize
}
