//! The steps of a plan, and how they are written.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rand::Rng;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use shakedown_checker::event::Key;

use crate::cluster::NodeName;
use crate::fault::Length;
use crate::fault_spec::FaultSpec;
use crate::spec::format_time;
use crate::target::{Aim, Names, Target};

/// One thing for the nemesis to do, and when.
#[derive(Clone, Debug)]
pub struct Step {
    pub(crate) when: When,
    pub(crate) action: Action,
}

/// A fault with every random choice fixed, as a script or a run's `plan.json` has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FaultStep {
    /// When it starts, from the start of the load.
    #[serde(with = "humantime_serde")]
    pub at: Duration,
    /// The fault's name.
    pub kind: String,
    /// Its name in results.
    pub label: String,
    #[serde(flatten)]
    aim: Aim,
    /// How long it lasts, unless it happens at once.
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    pub duration: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    overlap: Option<u32>,
    seed: u64,
    /// The fault's own options.
    #[serde(flatten)]
    pub options: Map<String, Value>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum When {
    /// This long after the plan began.
    At(Duration),
    /// This long after the step before was done.
    After(Duration),
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Inject(Box<Injection>),
    /// Heals the faults with these ids, which the suite gave these names.
    Heal(Vec<u32>, Vec<String>),
    Wait(Wait),
    Sleep(Duration),
}

/// One occurrence of a fault.
#[derive(Clone, Debug)]
pub(crate) struct Injection {
    pub(crate) id: u32,
    pub(crate) spec: Arc<FaultSpec>,
    /// It has no random choice left.
    pub(crate) aim: Aim,
    /// The same, for a script that may lack the steps that `aim` names.
    pub(crate) standalone: Aim,
    /// `None` if it is held until a later step, or is done at once.
    pub(crate) length: Option<Duration>,
    pub(crate) seed: u64,
    /// Later steps know its nodes by this name.
    pub(crate) name: Option<String>,
    /// It waits until fewer faults than this are active, and none with its label.
    pub(crate) overlap: Option<u32>,
    /// If it follows misses: the nodes that they were aimed at.
    pub(crate) tried: Option<BTreeSet<NodeName>>,
    pub(crate) expected_start: Duration,
    pub(crate) expected_length: Duration,
}

#[derive(Clone, Debug)]
pub(crate) struct Wait {
    pub(crate) id: u32,
    pub(crate) label: String,
    pub(crate) condition: Condition,
    pub(crate) limit: Duration,
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// Of this key, or of all.
    Replicas(Replicas, Option<Key>),
    /// The fault with this id has taken effect.
    Effect(u32),
    Log(LogLine),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Replicas {
    InSync(usize),
    Leader,
    NewLeader,
}

#[derive(Clone, Debug)]
pub(crate) struct LogLine {
    pub(crate) pattern: Regex,
    /// Whose logs to read. It has only names.
    pub(crate) target: Target,
    /// How many lines must match.
    pub(crate) count: u32,
    /// Later steps know the node that logged the last of them by this name.
    pub(crate) name: Option<String>,
}

impl Step {
    /// The step of a script that only lets time pass.
    pub fn sleep(length: Duration) -> Value {
        json!({ "wait": format_time(length) })
    }

    pub(crate) fn label(&self) -> Option<&str> {
        match &self.action {
            Action::Inject(injection) => Some(&injection.spec.label),
            Action::Wait(wait) => Some(&wait.label),
            Action::Heal(..) | Action::Sleep(_) => None,
        }
    }

    /// The step as it is `written` in a script, for one that has only the faults with these ids.
    /// `gone` are the names of the others. A step that goes leaves its delay.
    pub(crate) fn rewrite(&self, written: &Value, ids: &[u32], gone: &[&String]) -> Value {
        let mut step =
            if written.is_string() { json!({ "kind": written }) } else { written.clone() };
        match &self.action {
            Action::Inject(it) if ids.contains(&it.id) => {
                (step["target"], step["seed"]) = (json!(it.aim.target), json!(it.seed));
                step["label"] = json!(it.spec.label);
                if let Some(from) = &it.aim.from {
                    step["from"] = json!(from);
                }
                if let Some(except) = &it.aim.except {
                    let names = except.parts().into_iter().map(ToString::to_string);
                    let kept = Vec::from_iter(names.filter(|it| !gone.contains(&it)));
                    step["except"] = if kept.is_empty() { Value::Null } else { json!(kept) };
                    step.as_object_mut()
                        .into_iter()
                        .for_each(|it| it.retain(|_, it| !it.is_null()));
                }
            }
            Action::Heal(_, names) if names.iter().any(|it| !gone.contains(&it)) => {
                step["heal"] = names.iter().filter(|it| !gone.contains(it)).cloned().collect();
            }
            Action::Wait(Wait { condition: Condition::Effect(id), .. }) if ids.contains(id) => {}
            Action::Inject(_)
            | Action::Heal(..)
            | Action::Wait(Wait { condition: Condition::Effect(_), .. }) => {
                step = match self.when {
                    When::At(time) => json!({ "at": format_time(time), "wait": "0s" }),
                    When::After(time) => Self::sleep(time),
                };
            }
            Action::Wait(_) | Action::Sleep(_) => {}
        }
        step
    }
}

pub(crate) fn injections(steps: &[Step]) -> impl Iterator<Item = &Injection> {
    steps.iter().filter_map(|step| match &step.action {
        Action::Inject(injection) => Some(&**injection),
        _ => None,
    })
}

pub(crate) fn conditions(steps: &[Step]) -> impl Iterator<Item = &Condition> {
    steps.iter().filter_map(|step| match &step.action {
        Action::Wait(wait) => Some(&wait.condition),
        _ => None,
    })
}

impl Injection {
    /// Makes the random choices of one occurrence, and takes the targets of least `cost`.
    pub(crate) fn new(
        spec: &Arc<FaultSpec>,
        names: &Names,
        cost: &dyn Fn(&NodeName) -> u8,
        rng: &mut impl Rng,
    ) -> Self {
        let target = names.choose(&spec.aim.target, cost, rng);
        let hit = names.certain(&target);
        let from = spec.aim.from.as_ref();
        let from = from.map(|from| names.choose(from, &|node| hit.contains(node).into(), rng));
        let aim = Aim { target, from, ..spec.aim.clone() };
        Self {
            id: 0,
            spec: spec.clone(),
            standalone: aim.clone(),
            aim,
            length: spec.duration,
            seed: rng.random::<u32>().into(),
            name: None,
            overlap: None,
            tried: None,
            expected_start: Duration::ZERO,
            expected_length: match spec.length {
                Length::Once(time) => time,
                _ => spec.duration.unwrap_or_default(),
            },
        }
    }

    /// One occurrence, which keeps out of the way of `others` as far as it can.
    pub(crate) fn beside(
        others: &[&Self],
        spec: &Arc<FaultSpec>,
        names: &Names,
        rng: &mut impl Rng,
    ) -> Self {
        let cost = |node: &NodeName| {
            let there = others.iter().filter(|it| names.certain(&it.aim.target).contains(node));
            there.map(|other| 1 + u8::from(other.shares_claim(spec))).max().unwrap_or(0)
        };
        Self::new(spec, names, &cost, rng)
    }

    /// Whether the two are sure to want the same part of one node.
    pub(crate) fn clashes(&self, other: &Self, names: &Names) -> bool {
        let covers = |a: &Self, b: &Self| {
            let hits = names.certain(&a.aim.target);
            b.spec.candidates.iter().all(|node| hits.contains(node))
                || names.certain(&b.aim.target).iter().any(|node| hits.contains(node))
                || (a.name.iter()).any(|name| b.aim.target == Target::Named(name.clone()))
        };
        let spares_some = self.aim.except.is_some() || other.aim.except.is_some();
        !spares_some
            && self.shares_claim(&other.spec)
            && (covers(self, other) || covers(other, self))
    }

    fn shares_claim(&self, other: &FaultSpec) -> bool {
        self.spec.claims.iter().any(|claim| other.claims.contains(claim))
    }

    pub(crate) fn expected_end(&self) -> Duration {
        self.expected_start + self.expected_length
    }

    pub(crate) fn is_once(&self) -> bool {
        matches!(self.spec.length, Length::Once(_))
    }

    pub(crate) fn is_held(&self) -> bool {
        self.length.is_none() && !self.is_once()
    }

    pub(crate) fn to_step(&self) -> FaultStep {
        FaultStep {
            at: self.expected_start,
            kind: self.spec.kind.name.clone(),
            label: self.spec.label.clone(),
            aim: self.standalone.clone(),
            duration: (!self.is_once()).then_some(self.expected_length),
            overlap: self.overlap,
            seed: self.seed,
            options: self.spec.options.clone(),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let when = match self.when {
            When::At(time) => format!("at {}", seconds(time)),
            When::After(Duration::ZERO) => "then".into(),
            When::After(time) => format!("{} later", seconds(time)),
        };
        write!(f, "{when:>11}  ")?;
        match &self.action {
            Action::Inject(injection) => injection.fmt(f),
            Action::Heal(_, names) => write!(f, "heal {}", names.join(", ")),
            Action::Wait(wait) => write!(f, "{}, up to {}", wait.label, seconds(wait.limit)),
            Action::Sleep(time) => write!(f, "wait {}", seconds(*time)),
        }
    }
}

impl fmt::Display for Injection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.spec.label, self.aim.target)?;
        if let Some(except) = &self.aim.except {
            write!(f, " except {except}")?;
        }
        if let Some(from) = &self.aim.from {
            write!(f, " from {from}")?;
        }
        if let Some(key) = self.aim.key {
            write!(f, ", key {key}")?;
        }
        match self.length {
            Some(length) => write!(f, ", for {}", seconds(length))?,
            None if self.is_held() => write!(f, ", until healed")?,
            None => {}
        }
        self.name.iter().try_for_each(|name| write!(f, " ({name})"))
    }
}

fn seconds(time: Duration) -> String {
    format!("{}s", time.as_millis() as f64 / 1000.0)
}
