//! When each fault was active, and so under which faults something happened.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use shakedown_checker::Timeline;
use shakedown_checker::event::FaultStage;

use super::work::{Recovery, Span, seconds};
use crate::text;

/// For how long after its heal a fault is still named, if no other is active.
const AFTERMATH_SECONDS: f64 = 10.0;

/// One fault, from its start to its heal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FaultWindow {
    /// The fault's name, such as `kill`.
    pub kind: String,
    /// The suite's request that it answers, such as `kill leader`.
    pub label: String,
    pub nodes: Vec<String>,
    pub start_seconds: f64,
    /// When its effect was proved.
    pub effect_seconds: Option<f64>,
    pub healed_seconds: Option<f64>,
    pub took_effect: bool,
    /// The proof of its effect, or why it had none.
    pub detail: Option<String>,
    /// Why injecting or healing it failed.
    pub error: Option<String>,
    /// The transactions that were open when it started.
    pub open_transactions: u64,
    /// How often a key got another leader, during it and its aftermath.
    pub leader_changes: u64,
    /// How often a key's in-sync set lost a member, during it and its aftermath.
    pub in_sync_shrinks: u64,
    /// The longest of the outages that overlap it or its aftermath.
    pub outage_seconds: f64,
    pub recovery: Option<Recovery>,
}

impl FaultWindow {
    /// Every fault that started, in order, with only what its own events tell.
    pub(super) fn all(timeline: &Timeline) -> Vec<Self> {
        let mut windows = Vec::new();
        let mut positions = BTreeMap::new();
        for (time, event) in &timeline.faults {
            if event.stage == FaultStage::Start {
                positions.insert(event.id, windows.len());
                windows.push(Self {
                    kind: event.kind.clone(),
                    label: event.label.clone(),
                    start_seconds: seconds(*time),
                    ..Self::default()
                });
            }
            let Some(&position) = positions.get(&event.id) else { continue };
            let window = &mut windows[position];
            if event.stage == FaultStage::Effect && !event.nodes.is_empty() {
                // It may have watched several nodes, and hit only one.
                window.nodes.clear();
            }
            window.nodes = window.nodes.iter().chain(&event.nodes).unique().cloned().collect();
            match event.stage {
                FaultStage::Effect | FaultStage::Missed | FaultStage::NotApplicable => {
                    window.took_effect |= event.stage == FaultStage::Effect;
                    window.effect_seconds = window.took_effect.then(|| seconds(*time));
                    window.detail.clone_from(&event.detail);
                }
                FaultStage::Healed => window.healed_seconds = Some(seconds(*time)),
                FaultStage::Error => window.error = Some(event.detail.clone().unwrap_or_default()),
                _ => {}
            }
        }
        windows
    }

    /// When it was healed; never, if it was not.
    pub(crate) fn end(&self) -> f64 {
        self.healed_seconds.unwrap_or(f64::INFINITY)
    }

    /// The time in which its effects are counted: until a little after its heal, or until the next
    /// of all `windows` starts.
    pub(super) fn with_aftermath(&self, windows: &[Self]) -> Span {
        let next = windows.get(windows.partition_point(|it| it.start_seconds < self.end()));
        let next = next.map_or(f64::INFINITY, |it| it.start_seconds);
        Span { start: self.start_seconds, end: next.min(self.end() + AFTERMATH_SECONDS) }
    }
}

/// The faults under which some cases of an anomaly arose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Circumstance {
    /// The labels of the faults that were active.
    pub faults: Vec<String>,
    /// Whether none was active, and `faults` names the one healed just before.
    pub after: bool,
    pub cases: u64,
}

impl fmt::Display for Circumstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.faults.is_empty(), self.after) {
            (true, _) => f.write_str("with no fault active"),
            (false, true) => write!(f, "just after {}", text::list(&self.faults)),
            (false, false) => write!(f, "during {}", text::list(&self.faults)),
        }
    }
}

/// Sorts cases, given by their times in order, by the faults active then. The commonest is first.
pub(crate) fn circumstances(times_ns: &[u64], windows: &[FaultWindow]) -> Vec<Circumstance> {
    let mut to_come = windows.iter().filter(|it| it.took_effect).peekable();
    // The latest end of each label that is active, or else was healed just before.
    let (mut ends, mut cases) = (BTreeMap::<&String, f64>::new(), BTreeMap::<_, u64>::new());
    for time in times_ns.iter().copied().map(seconds) {
        while let Some(window) = to_come.next_if(|it| it.start_seconds <= time) {
            let end = ends.entry(&window.label).or_default();
            *end = end.max(window.end());
        }
        let last_heal = ends.values().copied().fold(0.0, f64::max);
        ends.retain(|_, end| *end >= last_heal.clamp(time - AFTERMATH_SECONDS, time));
        let labels = BTreeSet::from_iter(ends.keys().copied());
        *cases.entry((labels, ends.values().any(|&end| end < time))).or_default() += 1;
    }
    let all = cases.into_iter().map(|((labels, after), cases)| {
        let faults = labels.into_iter().cloned().collect();
        Circumstance { faults, after, cases }
    });
    all.sorted_by_key(|circumstance| std::cmp::Reverse(circumstance.cases)).collect()
}
