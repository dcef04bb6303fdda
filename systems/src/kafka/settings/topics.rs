//! Each topic's properties: its partitions, retention and compaction, and what has to be scaled down.

use itertools::Itertools;
use shakedown_nemesis::SpecError;
use shakedown_workloads::{Client, Kind, Properties, StreamShape, Supplied, Workload};

use super::given::{Part, classify, kept};
use crate::kafka::properties::{PARTITIONS, items, number};
use crate::kafka::spec::Spec;
use crate::system::{check_count, refuse};
use crate::{Given, Treatment};

const POLICY: &str = "cleanup.policy";
const RETENTION: &str = "retention.ms";
const LAG: &str = "min.compaction.lag.ms";
const TOMBSTONES: &str = "delete.retention.ms";
const NAMES: &str = "a topic's name has up to 200 letters, digits and `._-`, and no `__` first";
const MAX_TOPICS: usize = 16;
const MAX_PARTITIONS: u64 = 256;
/// A sentinel must last until the final read gets to it.
const SHORTEST_RETENTION_MS: u64 = 20_000;
/// A broker's retention, in the order in which Kafka prefers them, with each one's unit.
const BROKER_RETENTION: [(&str, i64); 3] = [
    ("log.retention.ms", 1),
    ("log.retention.minutes", 60_000),
    ("log.retention.hours", 3_600_000),
];

/// What makes a log compact within seconds. It keeps tombstones no shorter: with less,
/// a replica could miss one through an outage that the user's cluster would outlast.
pub(crate) const PROMPT_COMPACTION: [(&str, &str); 3] =
    [("segment.ms", "2000"), ("min.cleanable.dirty.ratio", "0.01"), (LAG, "0")];
pub(super) const SCALED_DOWN: &str = "it is scaled down, so that compaction runs during a test";

pub(crate) struct Topic {
    /// What reports call its properties.
    pub(crate) section: String,
    /// Its keys in a test.
    pub(crate) path: Vec<String>,
    pub(crate) properties: Properties,
    pub(crate) shape: StreamShape,
}

/// The topics, and what became of the properties given for them.
pub(super) fn read(
    spec: &Spec,
    workload: &Workload,
) -> Result<(Vec<Topic>, Vec<Given>), SpecError> {
    check_count("topics", spec.topics.len(), 0, MAX_TOPICS)?;
    let (mut topics, broker) = (Vec::new(), spec.broker_config());
    let mut given = classify(Part::Topic, &["system", "topic"], &spec.topic)?;
    let (of_app, none) =
        (workload.application().map(|it| it.topics).unwrap_or_default(), Supplied::default());
    if let Some(name) = of_app.iter().find(|it| !is_name(it)) {
        return refuse(&["workload"], format!("{name:?} cannot be a topic: {NAMES}"));
    }
    for name in of_app.iter().chain(spec.topics.keys()).unique() {
        let own = spec.topics.get(name).unwrap_or(&none);
        let topic = Topic::new(Some(name), &spec.topic.overlaid_with(own), &broker, workload)?;
        let own = classify(Part::Topic, &["system", "topics", name], own)?.into_iter();
        given.extend(own.map(|it| Given { section: topic.section.clone(), ..it }));
        topics.push(topic);
    }
    if topics.is_empty() {
        topics.push(Topic::new(None, &spec.topic, &broker, workload)?);
    }
    if topics.iter().map(|it| u64::from(it.shape.partitions)).sum::<u64>() > MAX_PARTITIONS {
        let message = format!("they can have at most {MAX_PARTITIONS} partitions in all");
        return refuse(&["system", "topics"], message);
    }
    given.iter_mut().for_each(|it| place(it, &topics, workload));
    Ok((topics, given))
}

/// Finds the topics that have a given property, and sets it aside if there is none.
fn place(given: &mut Given, topics: &[Topic], workload: &Workload) {
    let named = topics.iter().filter(|it| given.section == "topic" || given.section == it.section);
    let has_it = |it: &&Topic| it.properties.get(&given.name) == Some(&given.wanted);
    let (having, others): (Vec<_>, Vec<_>) = named.partition(has_it);
    if given.is_kept() && having.is_empty() {
        let (subject, reason) = match given.name.as_str() {
            POLICY => ("compaction", no_compaction(workload)),
            RETENTION => ("retention", no_retention(workload)),
            PARTITIONS | "num.partitions" => ("sizes", "the suite gives another number".into()),
            TOMBSTONES => ("sizes", format!("it makes up for `{LAG}`, which is scaled down")),
            name if PROMPT_COMPACTION.iter().any(|it| it.0 == name) => {
                ("sizes", SCALED_DOWN.into())
            }
            name => (name, "each of `topics` overrules it".into()),
        };
        given.subject = subject.into();
        given.set_aside(Treatment::Replaced, reason);
    }
    let places = if having.is_empty() { others } else { having };
    given.places = places.iter().map(|it| it.section.clone()).collect();
}

/// Sets a broker's default for topics aside, if the test cannot follow it.
pub(super) fn place_default(given: &mut Given, topics: &[Topic], workload: &Workload) {
    let is_retention = BROKER_RETENTION.iter().any(|it| it.0 == given.name) && given.wanted != "-1";
    let is_compaction = given.name == "log.cleanup.policy" && given.wanted.contains("compact");
    let retains = topics.iter().any(|it| it.properties.get(RETENTION) != Some("-1"));
    let (subject, reason) = match (is_retention, is_compaction) {
        (true, _) if !retains => ("retention", no_retention(workload)),
        (_, true) if !is_any_compacted(topics) => ("compaction", no_compaction(workload)),
        _ => return,
    };
    given.subject = subject.into();
    given.set_aside(Treatment::Replaced, reason);
}

pub(crate) fn is_any_compacted(topics: &[Topic]) -> bool {
    topics.iter().any(|it| it.shape.tombstone_retention_ms.is_some())
}

/// Whether its check can do without some of the records.
fn allows_cleanup(workload: &Workload) -> bool {
    matches!(workload.kind, Kind::Log | Kind::Transactions)
}

fn no_compaction(workload: &Workload) -> String {
    match workload.client {
        _ if !allows_cleanup(workload) => format!("`{}` needs every record", workload.kind),
        Some(Client::Own(_)) => {
            "your client may give records no key; if it does, write this in the suite".into()
        }
        _ => "the topic has a policy of its own".into(),
    }
}

fn no_retention(workload: &Workload) -> String {
    match allows_cleanup(workload) {
        true => format!(
            "a topic has its own, or it is under {SHORTEST_RETENTION_MS} ms, which the final read needs"
        ),
        false => no_compaction(workload),
    }
}

impl Topic {
    fn new(
        name: Option<&str>,
        supplied: &Supplied,
        broker: &Properties,
        workload: &Workload,
    ) -> Result<Self, SpecError> {
        let path = name.map_or(vec!["system", "topic"], |name| vec!["system", "topics", name]);
        if name.is_some_and(|it| !is_name(it)) {
            return refuse(&path, NAMES);
        }
        let mut topic = Self {
            section: ["topic"].into_iter().chain(name).join(" "),
            path: path.iter().map(|&it| it.into()).collect(),
            properties: kept(&classify(Part::Topic, &path, supplied)?),
            shape: StreamShape { name: name.map(String::from), ..StreamShape::default() },
        };
        topic.count_partitions(workload)?;
        topic.clean_up(supplied.own(), broker, workload)?;
        Ok(topic)
    }

    pub(super) fn refuse<T>(&self, name: &str, message: String) -> Result<T, SpecError> {
        refuse(&self.path.iter().map(String::as_str).chain([name]).collect_vec(), message)
    }

    fn count_partitions(&mut self, workload: &Workload) -> Result<(), SpecError> {
        self.shape.partitions = workload.partitions;
        for name in ["num.partitions", PARTITIONS] {
            let Some(text) = self.properties.get(name) else { continue };
            match text.parse() {
                _ if workload.has_own_partitions => self.properties.set(name, workload.partitions),
                Ok(count @ 1..=256) => self.shape.partitions = count,
                _ => return self.refuse(name, format!("must be from 1 to {MAX_PARTITIONS}")),
            }
        }
        Ok(())
    }

    /// `own` are the properties that the suite itself has.
    fn clean_up(
        &mut self,
        own: &Properties,
        broker: &Properties,
        workload: &Workload,
    ) -> Result<(), SpecError> {
        let inherited =
            Properties::from([(POLICY, broker.get("log.cleanup.policy").unwrap_or("delete"))]);
        let wanted = inherited.overlaid(&self.properties);
        let [compacts, deletes] =
            ["compact", "delete"].map(|it| items(&wanted, POLICY).contains(&it));
        let has_keys =
            own.get(POLICY).is_some() || !matches!(workload.client, Some(Client::Own(_)));
        if compacts && !(has_keys && allows_cleanup(workload)) {
            if own.get(POLICY).is_some() {
                return self.refuse(POLICY, no_compaction(workload));
            }
            self.properties.set(POLICY, "delete");
        } else {
            self.properties.set(POLICY, wanted.get(POLICY).unwrap_or_default());
            if compacts {
                self.compact(own, broker);
            }
        }

        let millis = self.retention_ms(broker)?;
        let is_checked = |&it: &u64| it >= SHORTEST_RETENTION_MS && allows_cleanup(workload);
        if deletes && millis.is_some_and(|it| !is_checked(&it)) && own.get(RETENTION).is_some() {
            return self.refuse(RETENTION, no_retention(workload));
        }
        self.shape.retention_ms = millis.filter(|it| deletes && is_checked(it));
        // It has no effect on a topic that is only compacted.
        let is_idle = !deletes && self.shape.tombstone_retention_ms.is_some();
        let in_force = if is_idle { millis } else { self.shape.retention_ms };
        self.properties.set(RETENTION, in_force.map_or("-1".into(), |it| it.to_string()));
        self.properties.set("retention.bytes", -1);
        Ok(())
    }

    fn compact(&mut self, own: &Properties, broker: &Properties) {
        let lag_ms =
            number(&self.properties, LAG).or(number(broker, "log.cleaner.min.compaction.lag.ms"));
        let mut kept_ms =
            number(&self.properties, TOMBSTONES).unwrap_or(tombstone_retention_ms(broker));
        // The lag kept tombstones too.
        if let Some(lag_ms @ 1..) =
            lag_ms.filter(|_| own.get(LAG).or(own.get(TOMBSTONES)).is_none())
        {
            kept_ms = kept_ms.saturating_add(lag_ms).min(i64::MAX as u64);
            self.properties.set(TOMBSTONES, kept_ms);
        }
        self.shape.tombstone_retention_ms = Some(kept_ms);
        for (name, value) in PROMPT_COMPACTION.iter().filter(|it| own.get(it.0).is_none()) {
            self.properties.set(name, value);
        }
    }

    /// `None` if it has no limit, or none is given. No test lasts as long as Kafka's default.
    fn retention_ms(&self, broker: &Properties) -> Result<Option<u64>, SpecError> {
        let of_broker = BROKER_RETENTION.iter().filter_map(|&(name, unit)| {
            Some((broker.get(name).filter(|it| !it.contains("${"))?, unit))
        });
        let mut given =
            self.properties.get(RETENTION).map(|it| (it, 1)).into_iter().chain(of_broker);
        match given.next().map(|(text, unit)| (text.trim().parse::<i64>(), unit)) {
            None => Ok(None),
            Some((Ok(count), unit)) => Ok(count.saturating_mul(unit).try_into().ok()),
            Some((Err(_), _)) => self.refuse(
                RETENTION,
                "it, or the brokers' `log.retention`, is no whole number".into(),
            ),
        }
    }
}

/// For a topic that does not say.
pub(crate) fn tombstone_retention_ms(broker: &Properties) -> u64 {
    number(broker, "log.cleaner.delete.retention.ms").unwrap_or(86_400_000)
}

pub(crate) fn is_name(name: &str) -> bool {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
    is_plain && (1..=200).contains(&name.len()) && !name.starts_with("__")
}
