//! Whom a fault hits.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;
use rand::Rng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;
use shakedown_checker::event::Key;
use strum::{Display, EnumString};

use crate::{Node, NodeKind, NodeName, Role, Setting, SpecError};

/// Whom a fault hits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// Some of the brokers (`one`), or of a group (`one of controllers`).
    Share(Share, Option<String>),
    /// Whoever holds a role at the moment of the fault.
    Role(Role),
    /// A node; all of a group, or of `brokers`, `servers` or `clients`; what an earlier step hit;
    /// or a role of the system's own.
    Named(String),
    /// All of these.
    List(Vec<Target>),
}

/// How many of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Share {
    One,
    /// As many as leave a majority.
    Minority,
    /// Just over half.
    Majority,
    All,
    /// Those in one rack.
    Rack,
}

const SHARES: [&str; 6] = ["one", "minority", "majority", "all", "rack", "client"];
const KINDS: [&str; 3] = ["brokers", "servers", "clients"];

impl Target {
    /// Any one broker.
    pub const ONE: Self = Self::Share(Share::One, None);

    /// Reads a target as a suite gives it.
    pub fn new(text: &str) -> Self {
        let text = if text == "client" { "one of clients" } else { text };
        let (share, group) = match text.split_once(" of ") {
            Some((share, group)) => (share, Some(group.into())),
            None => (text, None),
        };
        let mut roles = [Role::Leader, Role::Follower, Role::Controller].into_iter();
        match (share.parse(), roles.find(|role| role.to_string() == text)) {
            (Ok(share), _) => Self::Share(share, group),
            (_, Some(role)) => Self::Role(role),
            _ => Self::Named(text.into()),
        }
    }

    /// Whether it needs neither a random choice nor a question to the cluster.
    pub(crate) fn has_only_names(&self) -> bool {
        self.parts().iter().all(|part| matches!(part, Self::Named(_)))
    }

    /// The targets in a list, or else this one.
    pub(crate) fn parts(&self) -> Vec<&Self> {
        match self {
            Self::List(targets) => targets.iter().flat_map(Self::parts).collect(),
            _ => vec![self],
        }
    }
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.parts()[..] {
            [only] => serializer.collect_str(only),
            ref parts => serializer.collect_seq(parts.iter().map(ToString::to_string)),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Share(Share::One, Some(group)) if group == "clients" => f.write_str("client"),
            Self::Share(share, Some(group)) => write!(f, "{share} of {group}"),
            Self::Share(share, None) => share.fmt(f),
            Self::Role(role) => role.fmt(f),
            Self::Named(name) => name.fmt(f),
            Self::List(targets) => f.write_str(&targets.iter().join(", ")),
        }
    }
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let words = Vec::<&str>::deserialize(&value).unwrap_or_default();
        match value.as_str() {
            Some(word) => Ok(Self::new(word)),
            None if !words.is_empty() => Ok(Self::List(words.into_iter().map(Self::new).collect())),
            None => Err(de::Error::custom(format!(
                "expected a target or a list of targets, not {value}"
            ))),
        }
    }
}

/// The keys of a step that say whom it hits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Aim {
    pub(crate) target: Target,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<Target>,
    /// Nodes that it spares. It has only names.
    #[serde(skip)]
    pub(crate) except: Option<Target>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<Key>,
    /// Faults with the same pin hit the nodes that the first of them found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pin: Option<String>,
}

impl Aim {
    /// Every single target in `target` and `from`.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Target> {
        [&self.target].into_iter().chain(&self.from).flat_map(Target::parts)
    }
}

/// The nodes that a name stands for. The probe is never among them.
pub(crate) fn members<'a>(roster: &'a [Node], name: &str) -> Vec<&'a Node> {
    let belongs = |node: &&Node| match name {
        "brokers" => node.kind == NodeKind::Broker,
        "servers" => node.kind != NodeKind::Client,
        "clients" => node.kind == NodeKind::Client && node.group != Node::SPARE,
        _ => node.name.0 == name || node.group == name,
    };
    roster.iter().filter(|node| node.kind != NodeKind::Probe).filter(belongs).collect()
}

/// The nodes that a target may stand for, and how many it takes at once.
pub(crate) struct Reach<'a> {
    pub(crate) candidates: Vec<&'a Node>,
    pub(crate) count: usize,
}

/// What names mean while a plan is made.
pub(crate) struct Names<'a> {
    pub(crate) setting: &'a Setting,
    /// The named steps so far, with their targets.
    pub(crate) steps: BTreeMap<String, Target>,
    /// Those of them that come to stand for just one of their targets.
    pub(crate) narrowed: BTreeSet<String>,
}

impl<'a> Names<'a> {
    pub(crate) fn new(setting: &'a Setting) -> Self {
        Self { setting, steps: BTreeMap::new(), narrowed: BTreeSet::new() }
    }

    /// Every word that is a target here.
    pub(crate) fn known(&self) -> BTreeSet<String> {
        let nodes = self.setting.roster.iter().filter(|node| node.kind != NodeKind::Probe);
        (SHARES.into_iter().chain(KINDS).map(String::from))
            .chain(self.setting.roles.iter().map(Role::to_string))
            .chain(nodes.flat_map(|node| [node.name.0.clone(), node.group.clone()]))
            .chain(self.steps.keys().cloned())
            .collect()
    }

    /// Tells the system's own roles from other names.
    pub(crate) fn with_roles(&self, target: Target) -> Target {
        if let Target::List(parts) = target {
            return Target::List(parts.into_iter().map(|part| self.with_roles(part)).collect());
        }
        let role = self.setting.roles.iter().find(|it| target == Target::Named(it.to_string()));
        role.cloned().map_or(target, Target::Role)
    }

    pub(crate) fn reach(&self, target: &Target) -> Result<Reach<'a>, SpecError> {
        let (candidates, count) = match target {
            Target::Share(share, group) => {
                let pool = self.pool(group.as_deref())?;
                let count = share_size(*share, &pool)?;
                (pool, count)
            }
            Target::Role(role) if !self.setting.roles.contains(role) => {
                return Err(SpecError::new(format!("this system and workload have no `{role}`")));
            }
            Target::Role(Role::Controller) => (self.pool(Some("servers"))?, 1),
            Target::Role(_) => (self.pool(None)?, 1),
            Target::Named(name) => match self.steps.get(name) {
                Some(target) if self.narrowed.contains(name) => (self.reach(target)?.candidates, 1),
                Some(target) => return self.reach(target),
                None => return self.reach(&Target::Share(Share::All, Some(name.clone()))),
            },
            Target::List(targets) => {
                let parts: Vec<_> = targets.iter().map(|part| self.reach(part)).try_collect()?;
                let is_in = |node: &&Node| parts.iter().any(|part| part.candidates.contains(node));
                let candidates: Vec<_> = self.setting.roster.iter().filter(is_in).collect();
                let count = candidates.len().min(parts.iter().map(|part| part.count).sum());
                (candidates, count)
            }
        };
        Ok(Reach { candidates, count })
    }

    /// Makes the random choices in a target that [`Self::reach`] has accepted, taking the nodes of
    /// least `cost`. What is left is names and roles.
    pub(crate) fn choose(
        &self,
        target: &Target,
        cost: &dyn Fn(&NodeName) -> u8,
        rng: &mut impl Rng,
    ) -> Target {
        if let Target::List(parts) = target {
            let mut taken = self.certain(target);
            let parts = parts.iter().map(|part| {
                let cost = |node: &_| if taken.contains(node) { u8::MAX } else { cost(node) };
                let chosen = self.choose(part, &cost, rng);
                taken.extend(self.certain(&chosen));
                chosen
            });
            return Target::List(parts.collect());
        }
        let &Target::Share(share, _) = target else { return target.clone() };
        let Reach { mut candidates, count } = self.reach(target).expect("it has been accepted");
        candidates.shuffle(rng);
        candidates.sort_by_key(|node| cost(&node.name));
        if share == Share::Rack {
            let rack = candidates.iter().find_map(|node| node.rack.clone());
            candidates.retain(|node| node.rack == rack);
        } else {
            candidates.truncate(count);
        }
        candidates.sort_by_key(|node| &node.name);
        Target::List(candidates.iter().map(|node| Target::Named(node.name.0.clone())).collect())
    }

    /// The nodes that a target is sure to hit.
    pub(crate) fn certain(&self, target: &Target) -> Vec<NodeName> {
        let reaches = target.parts().into_iter().filter_map(|part| self.reach(part).ok());
        let whole = reaches.filter(|reach| reach.count == reach.candidates.len());
        whole.flat_map(|reach| reach.candidates).map(|node| node.name.clone()).collect()
    }

    /// A target with the steps that it names replaced by their own targets.
    pub(crate) fn inline(&self, target: &Target) -> Target {
        let parts = target.parts().into_iter().map(|part| match part {
            Target::Named(name) => self.steps.get(name).unwrap_or(part).clone(),
            _ => part.clone(),
        });
        Target::List(parts.collect())
    }

    fn pool(&self, group: Option<&str>) -> Result<Vec<&'a Node>, SpecError> {
        let group = group.unwrap_or("brokers");
        match members(&self.setting.roster, group) {
            nodes if !nodes.is_empty() => Ok(nodes),
            _ if KINDS.contains(&group) => Err(SpecError::new(format!("this test has no {group}"))),
            _ => Err(SpecError::unknown("variant", group, self.known())),
        }
    }
}

fn share_size(share: Share, pool: &[&Node]) -> Result<usize, SpecError> {
    let in_rack = |rack| pool.iter().filter(|node| node.rack.as_ref() == Some(rack)).count();
    match share {
        Share::One => Ok(1),
        Share::Minority if pool.len() < 3 => {
            Err(SpecError::new(format!("a minority needs 3 nodes, and there are {}", pool.len())))
        }
        Share::Minority => Ok((pool.len() - 1) / 2),
        Share::Majority => Ok(pool.len() / 2 + 1),
        Share::All => Ok(pool.len()),
        Share::Rack => (pool.iter().filter_map(|node| node.rack.as_ref()).map(in_rack).min())
            .ok_or_else(|| SpecError::new("these nodes have no racks")),
    }
}
