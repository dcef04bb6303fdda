//! `result.json`, and the status that follows from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use shakedown_checker::event::{ExitCause, Note, Rescue};
use shakedown_checker::{Analysis, Anomaly, Blame, Finding, Model, Timeline, Verdict};

use crate::cause::Cause;
use crate::measure::{Circumstance, FaultWindow, Faults, Measures, circumstances};
use crate::record::{RunInfo, Sighting, Status};
use crate::{files, secrets, text};

/// An anomaly that occurred, its cases, and what it means for the test.
type RatedFinding<'a> = (Anomaly, &'a Finding, Severity);

const TESTED_LITTLE: &str = "this run tested little: no write that began after the first fault's \
                             start succeeded before the last one's heal";

/// `result.json`: what one run, or one history, showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunResult {
    pub format: u32,
    pub status: Status,
    #[serde(flatten)]
    pub analysis: Analysis,
    /// For each anomaly, the faults under which its cases arose.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub circumstances: BTreeMap<Anomaly, Vec<Circumstance>>,
    /// Why the anomalies that are not allowed happened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measures: Option<Measures>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub faults: Option<Faults>,
    /// How often the harness helped a client, and how.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rescues: BTreeMap<Rescue, u64>,
    #[serde(default, rename = "ending", skip_serializing_if = "Option::is_none")]
    pub(super) end_state: Option<EndState>,
    /// `None` if the history is not from a run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunInfo>,
    /// The run folder that has just been checked, for the commands in a summary.
    #[serde(skip)]
    pub(crate) folder: Option<PathBuf>,
}

impl RunResult {
    pub fn load(run_dir: &Path) -> Result<Self> {
        let mut result: Self = files::read_json(&run_dir.join(files::RESULT))?;
        secrets::hide_in_quotations(&mut result.analysis, result.faults.as_mut());
        Ok(result)
    }

    pub(crate) fn new(
        mut analysis: Analysis,
        timeline: Option<&Timeline>,
        run: Option<RunInfo>,
    ) -> Self {
        let timeline = timeline.filter(|timeline| timeline.timed);
        let mut faults = timeline.map(Faults::of);
        secrets::hide_in_quotations(&mut analysis, faults.as_mut());
        let circumstances = faults.iter().flat_map(|Faults { windows, .. }| {
            // A wrong total may show long after its cause.
            let findings = analysis
                .anomalies
                .iter()
                .filter(|it| !matches!(it.0, Anomaly::Undercount | Anomaly::Overcount));
            findings.map(move |(&anomaly, it)| (anomaly, circumstances(&it.times_ns, windows)))
        });
        let mut rescues = BTreeMap::new();
        for (_, note) in timeline.iter().flat_map(|timeline| &timeline.notes) {
            if let Note::Rescue { how, .. } = note {
                *rescues.entry(*how).or_default() += 1;
            }
        }
        let mut result = Self {
            format: files::FORMAT,
            status: Status::Unknown,
            circumstances: circumstances.collect(),
            causes: Vec::new(),
            folder: None,
            analysis,
            rescues,
            measures: timeline.map(Measures::of),
            faults,
            end_state: timeline.map(EndState::of),
            run,
        };
        result.status = result.decide();
        result
    }

    /// Whether another run may stand in for this one: it has no answer, and the system under test
    /// is not why.
    pub fn may_be_retried(&self) -> bool {
        matches!(self.status, Status::Error | Status::Unknown)
            && self.analysis.blame() != Some(Blame::System)
    }

    fn decide(&self) -> Status {
        if self.run.as_ref().is_some_and(|run| run.interrupted) {
            Status::Interrupted
        } else if self.violations().next().is_some() {
            Status::Failed
        } else {
            self.status_without_violations()
        }
    }

    /// What the status would be if every forbidden anomaly were accepted.
    pub fn status_without_violations(&self) -> Status {
        let expects = self.run.as_ref().is_some_and(|run| !run.expect.is_empty());
        if self.run.as_ref().is_some_and(|run| run.error.is_some()) {
            Status::Error
        } else if expects && self.shows_what_it_expects() {
            Status::Passed
        } else if !self.analysis.reasons.is_empty() {
            Status::Unknown
        } else if expects {
            Status::Failed
        } else {
            Status::Passed
        }
    }

    /// An expected anomaly may itself leave doubts, such as unread values. If the run was whole,
    /// those do not withhold the pass.
    fn shows_what_it_expects(&self) -> bool {
        let is_expected = |anomaly| self.severity(anomaly) == Severity::Expected;
        let EndState { final_read, end, out_of_memory } = self.end_state.unwrap_or_default();
        let mut labels = self.faults.iter().flat_map(|faults| faults.labels.values());
        let is_whole = end
            && !out_of_memory
            && (final_read || is_expected(Anomaly::Stalled))
            && labels.all(|label| label.planned == 0 || label.took_effect > 0);
        let excuses_doubts = is_whole && self.analysis.forbidden().any(|(it, _)| is_expected(it));
        self.missing_anomalies().next().is_none()
            && (self.analysis.reasons.is_empty() || excuses_doubts)
    }

    /// The forbidden anomalies that the test neither expects nor tolerates.
    pub fn violations(&self) -> impl Iterator<Item = (Anomaly, &Finding)> {
        (self.analysis.forbidden()).filter(|&(it, _)| self.severity(it) == Severity::Forbidden)
    }

    /// The expected anomalies that did not occur.
    pub(crate) fn missing_anomalies(&self) -> impl Iterator<Item = &String> {
        let occurred = |name: &str| self.analysis.anomalies.keys().any(|it| it.to_string() == name);
        self.run.iter().flat_map(|run| &run.expect).filter(move |name| !occurred(name))
    }

    /// The known bugs of which it has both the signature and an anomaly.
    pub fn known_bugs(&self) -> impl Iterator<Item = &Sighting> {
        let occurred = Vec::from_iter(self.analysis.anomalies.keys().map(ToString::to_string));
        let is_borne_out = move |sighting: &&Sighting| {
            self.analysis.forbidden().any(|(it, _)| sighting.anomalies.contains(&it.to_string()))
                && sighting.always.iter().all(|it| occurred.contains(it))
        };
        self.run.iter().flat_map(|run| &run.sightings).filter(is_borne_out)
    }

    /// The bug that the test is about, if no log has its signature.
    fn missing_signature(&self) -> Option<&String> {
        let run = self.run.as_ref()?;
        run.bug.as_ref().filter(|&bug| run.sightings.iter().all(|it| it.bug != *bug))
    }

    /// Which known bugs its anomalies look like, or do not.
    fn likenesses(&self) -> impl Iterator<Item = String> {
        let likeness = |it: &Sighting| {
            let Sighting { bug, about, node, line, .. } = it;
            let (cure, line) = (it.cure(), text::abridged(line, 240));
            format!("This looks like the known bug {bug}: {about}. {cure} {node} logged: {line}")
        };
        let missing = self.missing_signature().filter(|_| self.violations().next().is_some());
        let missing = missing
            .map(|it| format!("No log has the signature of {it}, so the cause may be another."));
        // In a long run, harmless events complete other signatures.
        let tells = |bug: &Sighting| self.causes.iter().any(|cause| bug.tells(cause));
        let is_allowed =
            !self.causes.is_empty() && self.causes.iter().all(|it| !it.settings.is_empty());
        let is_told = is_allowed || self.known_bugs().any(tells);
        self.known_bugs().filter(move |it| !is_told || tells(it)).map(likeness).chain(missing)
    }

    pub(crate) fn severity(&self, anomaly: Anomaly) -> Severity {
        let name = anomaly.to_string();
        match &self.run {
            Some(run) if run.expect.contains(&name) && self.missing_signature().is_none() => {
                Severity::Expected
            }
            _ if self.analysis.anomalies.get(&anomaly).is_some_and(|it| it.allowed) => {
                Severity::Allowed
            }
            _ if anomaly == Anomaly::Unseen => Severity::Doubtful,
            Some(run) if run.tolerate.contains(&name) => Severity::Tolerated,
            _ => Severity::Forbidden,
        }
    }

    /// The anomalies that occurred, those that matter most first.
    pub(crate) fn findings(&self) -> Vec<RatedFinding<'_>> {
        let all = self.analysis.anomalies.iter().map(|(&it, found)| (it, found, self.severity(it)));
        all.sorted_by_key(|&(.., severity)| severity).collect()
    }

    pub(crate) fn findings_not_allowed(&self) -> impl Iterator<Item = RatedFinding<'_>> {
        self.findings().into_iter().filter(|&(.., severity)| severity != Severity::Allowed)
    }

    pub(crate) fn fault_windows(&self) -> &[FaultWindow] {
        self.faults.as_ref().map_or(&[], |faults| &faults.windows)
    }

    /// An anomaly's name, with the fault that its first case came from.
    pub(crate) fn with_origin(&self, anomaly: Anomaly) -> String {
        let cause = self.causes.iter().find(|it| it.anomalies.contains(&anomaly));
        cause.map_or(anomaly.to_string(), |it| format!("{anomaly} {}", it.origin()))
    }

    pub(crate) fn operation_count(&self) -> u64 {
        let counts = &self.analysis.counts;
        counts.ok + counts.fail + counts.info
    }

    /// Why the status is what it is, a sentence each, the most important first.
    pub(crate) fn reasons(&self) -> Vec<String> {
        let run = self.run.as_ref();
        let mut reasons = Vec::new();
        if run.is_some_and(|run| run.interrupted) {
            reasons.push("The run was interrupted.".into());
        }
        reasons.extend(self.violations().map(|(anomaly, _)| self.describe(anomaly)));
        let error = run.and_then(|run| run.error.as_ref());
        reasons.extend(error.map(|error| format!("The run could not finish: {error}")));
        let blame = self.blame_sentence();
        if self.never_began() {
            reasons.extend(blame);
            return reasons;
        }
        let missing = self.missing_anomalies();
        reasons.extend(missing.map(|it| format!("{it} was expected, but did not occur.")));
        let mut doubts = self.analysis.reasons.iter().map(|reason| text::sentence(reason));
        if self.status != Status::Passed {
            reasons.extend(&mut doubts);
        }
        for (anomaly, _, severity) in self.findings() {
            if matches!(severity, Severity::Expected | Severity::Tolerated) {
                reasons.push(self.describe(anomaly));
            }
        }
        reasons.extend(self.likenesses().chain(doubts).chain(blame));
        if reasons.is_empty() && self.status == Status::Passed {
            let values = match self.is_of_registers() {
                true => text::counted(self.operation_count(), "operation"),
                false => text::counted(self.analysis.counts.values_committed, "committed value"),
            };
            let guarantee = self.guarantee_name();
            reasons.push(format!("Checked {values}, and found nothing that {guarantee} forbids."));
        }
        reasons
    }

    fn blame_sentence(&self) -> Option<String> {
        let has_no_answer = matches!(self.status, Status::Error | Status::Unknown);
        let has_doubts = self.run.is_some() && !self.analysis.doubts.is_empty();
        let blame = self.analysis.blame().filter(|_| has_no_answer && has_doubts)?;
        let retry = if self.may_be_retried() { "a retry may" } else { "no retry can" };
        Some(format!("The doubt is the {blame}'s, so {retry} replace this run."))
    }

    /// An error came before any operation, so all that is missing goes without saying.
    pub(crate) fn never_began(&self) -> bool {
        self.status == Status::Error && self.operation_count() == 0
    }

    /// A sentence about an anomaly that occurred.
    pub(crate) fn describe(&self, anomaly: Anomaly) -> String {
        let finding = &self.analysis.anomalies[&anomaly];
        let remark = match self.severity(anomaly) {
            Severity::Expected => ", as expected",
            Severity::Tolerated => ", tolerated",
            _ => "",
        };
        let cases = text::counted(finding.count, "case");
        format!("{cases} of {}{remark}: {}.", self.with_origin(anomaly), anomaly.meaning())
    }

    /// Why the test passed although its history is not `valid`.
    pub(crate) fn pass_remark(&self) -> Option<&'static str> {
        let expects = !self.run.as_ref()?.expect.is_empty();
        (self.status == Status::Passed && self.analysis.verdict != Verdict::Valid)
            .then_some(if expects { "as expected" } else { "but tolerated" })
    }

    /// What the history was held to.
    pub(crate) fn guarantee_name(&self) -> String {
        match self.is_of_registers() {
            true => "linearizability".into(),
            false => self.analysis.guarantee.to_string(),
        }
    }

    pub(crate) fn is_of_registers(&self) -> bool {
        matches!(self.analysis.model, Model::Register | Model::Kv)
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        let given = self.run.iter().flat_map(|run| &run.warnings).chain(&self.analysis.warnings);
        let tested_little = self.findings_not_allowed().next().is_none()
            && self.faults.as_ref().is_some_and(|faults| faults.writes_succeeded == Some(0));
        let tested_little = tested_little.then(|| TESTED_LITTLE.into());
        let shortfalls = self.faults.iter().flat_map(Faults::shortfalls);
        given.cloned().chain(shortfalls).chain(tested_little).chain(self.rescued())
    }

    fn rescued(&self) -> Option<String> {
        let rescues = self.rescues.iter().map(|(how, &times)| match how {
            Rescue::AbandonedCall => text::counted(times, "abandoned call"),
            Rescue::Restarted => text::counted(times, "restart") + " after a hang",
            _ => "a new producer and consumer ".to_owned() + &text::counted(times, "time"),
        });
        let rescues = Some(text::list(rescues)).filter(|rescues| !rescues.is_empty())?;
        Some(format!("clients were rescued, as a program of yours would not be: {rescues}"))
    }
}

/// What an anomaly that occurred means for a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Severity {
    Forbidden,
    Expected,
    Tolerated,
    /// It proves no failure, but withholds a pass.
    Doubtful,
    Allowed,
}

/// Whether a history is of a whole run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct EndState {
    /// The final read was complete.
    final_read: bool,
    /// The history has its `end`.
    end: bool,
    /// The host killed a node, which may have caused any anomaly.
    out_of_memory: bool,
}

impl EndState {
    fn of(timeline: &Timeline) -> Self {
        let has = |wanted: fn(&Note) -> bool| timeline.notes.iter().any(|(_, note)| wanted(note));
        Self {
            final_read: has(|it| *it == Note::FinalRead { complete: true }),
            end: has(|it| *it == Note::End),
            out_of_memory: has(|it| {
                matches!(it, Note::NodeExit { cause: ExitCause::OutOfMemory, .. })
            }),
        }
    }
}
