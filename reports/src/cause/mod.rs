//! Why an anomaly happened, as far as the history, the logs and the settings show it.
//!
//! For one case of an anomaly, `trail` follows its record through the history, `suspects`
//! finds the faults that struck it, `clues` the log lines and settings that bear on it, and `story`
//! puts all that in order. No verdict rests on a cause.

mod clues;
mod story;
mod suspects;
mod trail;

use itertools::{Either, Itertools};
use serde::{Deserialize, Serialize};
use shakedown_checker::clues::Clues;
use shakedown_checker::{Anomaly, History, Timeline};
use shakedown_secrets::hide;

use crate::logs::{LogLine, Logs};
use crate::measure::{FaultWindow, seconds};
use crate::text;
use trail::Trail;

/// What one or more anomalies of a run have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    /// The story is that of the first one's first case.
    pub anomalies: Vec<Anomaly>,
    /// The fault that caused them, and then those that were in force with it.
    pub faults: Vec<Suspect>,
    pub basis: Basis,
    /// Whether some cases came long after those faults, and so may have a cause of their own.
    #[serde(default)]
    pub has_later_cases: bool,
    /// What happened, in one sentence.
    pub summary: String,
    pub story: Vec<Moment>,
    /// The kinds of deciding log line that the story has.
    pub clues: Vec<String>,
    /// Other warnings about the record, or from the time of the faults.
    pub warnings: Vec<LogLine>,
    /// The settings that allowed it.
    pub settings: Vec<Culprit>,
}

/// One case of an anomaly, traced by itself.
pub struct Case {
    pub anomaly: Anomaly,
    /// The key, if it concerns just one.
    pub key: Option<String>,
    pub cause: Cause,
}

/// A fault that had a part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    pub label: String,
    pub nodes: Vec<String>,
    pub start_seconds: f64,
}

/// Why those faults are named, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// They struck the nodes concerned, at the time concerned.
    Struck,
    /// None did, and this was the last before.
    LastBefore,
    /// No fault had begun yet.
    NoFault,
    /// A setting allows it without any.
    Setting,
    /// No fault that is known to have taken effect fits.
    Unknown,
}

/// One step of a story.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub seconds: f64,
    /// What happened, as the history or a log has it.
    pub text: String,
    /// The line of the history that shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The log line that shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logged: Option<String>,
}

/// A setting that allowed an anomaly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    pub name: String,
    pub why: String,
    /// Arguments of `--set`.
    pub cure: Vec<String>,
}

/// All that is known of a run.
pub(crate) struct Evidence<'a> {
    pub(crate) history: &'a History,
    pub(crate) timeline: &'a Timeline,
    pub(crate) windows: &'a [FaultWindow],
    pub(crate) logs: &'a Logs,
    pub(crate) clues: &'a Clues,
    pub(crate) analysis: &'a shakedown_checker::Analysis,
}

/// The causes of these anomalies' first cases, in their order. Those of one origin share a cause.
pub(crate) fn causes(anomalies: &[Anomaly], evidence: &Evidence) -> Vec<Cause> {
    let mut causes = Vec::<Cause>::new();
    for &anomaly in anomalies {
        let first = evidence.analysis.anomalies[&anomaly].examples.first();
        let Some(trail) = first.and_then(|it| Trail::of(anomaly, it, evidence)) else { continue };
        let cause = Cause::of(anomaly, &trail, evidence);
        match causes.iter_mut().find(|it| it.has_origin_of(&cause)) {
            Some(same) => {
                same.anomalies.extend(cause.anomalies);
                let others = cause.settings.into_iter().filter(|it| !same.settings.contains(it));
                same.settings.extend(Vec::from_iter(others));
                same.has_later_cases |= cause.has_later_cases;
            }
            None => causes.push(cause),
        }
    }
    causes
}

/// An anomaly's forbidden examples. What one operation sent to one key has one fate, and is one case.
pub(crate) fn cases(anomaly: Anomaly, evidence: &Evidence) -> Vec<Case> {
    let forbidden = evidence.analysis.anomalies[&anomaly].examples.iter().filter(|it| !it.allowed);
    let trails = forbidden.filter_map(|it| Trail::of(anomaly, it, evidence));
    let distinct = trails.unique_by(|it| match &it.send {
        Some(send) => Either::Left((send.by.id, send.access.record.key.clone())),
        None => Either::Right(&it.example.sentence),
    });
    let case = |trail: Trail| Case {
        anomaly,
        key: trail.example.key.clone(),
        cause: Cause::of(anomaly, &trail, evidence),
    };
    distinct.map(case).collect()
}

impl Cause {
    fn of(anomaly: Anomaly, trail: &Trail, evidence: &Evidence) -> Self {
        let (basis, faults) = suspects::find(trail, evidence);
        let lines = clues::lines(trail, &faults, evidence);
        let settings = clues::settings(trail.anomaly, &faults, &lines.deciding, evidence.clues);
        let is_enough = basis != Basis::NoFault && settings.iter().any(|it| it.needs_no_fault);
        let (basis, faults) =
            if is_enough { (Basis::Setting, Vec::new()) } else { (basis, faults) };
        let mut story = story::moments(trail, &faults, &lines.deciding, evidence);
        story.iter_mut().for_each(|it| it.text = hide(&it.text));
        let suspect = |it: &&FaultWindow| Suspect {
            label: it.label.clone(),
            nodes: it.nodes.clone(),
            start_seconds: it.start_seconds,
        };
        let end = match (basis, evidence.windows.first()) {
            (Basis::NoFault, Some(first)) => first.start_seconds,
            (Basis::NoFault | Basis::Setting, _) => f64::INFINITY,
            _ => {
                faults.iter().map(|it| it.end()).fold(trail.seconds, f64::max) + trail::NEAR_SECONDS
            }
        };
        let last_case = evidence.analysis.anomalies[&anomaly].times_ns.last();
        let culprits = settings.into_iter().cloned();
        Self {
            anomalies: vec![anomaly],
            faults: faults.iter().map(suspect).collect(),
            basis,
            has_later_cases: last_case.is_some_and(|&it| seconds(it) > end),
            summary: hide(&story::summary(trail, &lines.deciding, evidence)),
            story,
            clues: lines.deciding.iter().map(|it| it.clue.name.clone()).collect(),
            warnings: lines.warnings,
            settings: culprits
                .map(|it| Culprit { name: it.name, why: it.why, cure: it.cure })
                .collect(),
        }
    }

    /// Whether they share a fault, or lack one for the same reason.
    pub fn has_origin_of(&self, other: &Self) -> bool {
        self.faults.iter().any(|it| other.faults.contains(it))
            || (other.faults.is_empty() && self.basis == other.basis)
    }

    /// The words that follow an anomaly's name, such as `from kill leader`.
    pub(crate) fn origin(&self) -> String {
        match (self.faults.first(), self.basis) {
            (Some(fault), Basis::LastBefore) => format!("after {}", fault.label),
            (Some(fault), _) if self.has_later_cases => format!("at first from {}", fault.label),
            (Some(fault), _) => format!("from {}", fault.label),
            (None, Basis::Unknown) => "from no known fault".into(),
            (None, _) if self.has_later_cases => "at first with no fault needed".into(),
            (None, _) => "with no fault needed".into(),
        }
    }

    /// Which fault it was, and how sure that is.
    pub(crate) fn verdict(&self) -> String {
        let name = |it: &Suspect| {
            let (label, nodes) = (&it.label, it.nodes.join(", "));
            let is_told = label.ends_with(&nodes);
            if is_told { format!("`{label}`") } else { format!("`{label}` on {nodes}") }
        };
        let Some((first, others)) = self.faults.split_first() else {
            return match self.basis {
                Basis::NoFault => "No fault was needed: none had begun (proved).",
                Basis::Setting => "No fault was needed: a setting allows it (inferred).",
                _ => "No fault is known to have struck the nodes concerned at that time.",
            }
            .into();
        };
        let (fault, time) = (name(first), text::moment(first.start_seconds));
        let others = match others {
            [] => String::new(),
            others => format!(", together with {}", text::some_of(others.iter().map(name))),
        };
        match self.basis {
            Basis::LastBefore => format!("The last fault before it was {fault} at {time}{others}."),
            _ => format!("The fault was {fault} at {time}{others} (inferred from time and place)."),
        }
    }

    /// The arguments of `shakedown` that test the cure, or else prove the fault, for a run's folder.
    pub(crate) fn next_command(&self, folder: &str) -> Option<String> {
        let sets =
            self.settings.iter().flat_map(|it| &it.cure).unique().flat_map(|it| ["--set", it]);
        let anomaly = self.anomalies[0].to_string();
        let words = match (self.settings.is_empty(), self.faults.is_empty()) {
            (true, true) => return None,
            (true, false) => vec!["shakedown", "shrink", folder, "--anomaly", &anomaly],
            (false, _) => ["shakedown", "replay", folder].into_iter().chain(sets).collect(),
        };
        shlex::try_join(words).ok()
    }

    /// Which settings allowed it, and what the next command is for.
    pub(crate) fn advice(&self) -> String {
        let reasons =
            self.settings.iter().map(|it| format!("`{}` allowed it: {}.", it.name, it.why));
        match (self.settings.is_empty(), self.faults.is_empty()) {
            (true, true) => "No setting is known to allow it.".into(),
            (true, false) => {
                "No setting is known to allow it. To prove which faults it takes:".into()
            }
            (false, _) => Vec::from_iter(reasons).join(" ") + " To test the cure:",
        }
    }
}
