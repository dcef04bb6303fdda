//! From a stored run to a reproduction: its faults again, or the fewest of them that matter.

mod search;
mod shrink;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use shakedown_checker::History;
use shakedown_checker::event::{FaultEvent, FaultStage};
use shakedown_nemesis::{FaultStep, Registry};
use shakedown_reports::{HISTORY_FILE, LOGS_FOLDER, TEST_FILE};

pub(crate) use shrink::{Limits, shrink};

use crate::run::{PLAN_FILE, SavedPlan};
use crate::suite::{Override, Suite, Test, fill_in_secrets, require_secrets};

/// A run's folder, read back.
pub(crate) struct OriginalRun {
    folder: PathBuf,
    suite: Suite,
    /// The faults that it started, in the order in which it did.
    faults: Vec<StartedFault>,
    /// Whether its script waits for conditions.
    has_conditions: bool,
}

/// One fault of a stored run.
#[derive(Clone, Debug)]
struct StartedFault {
    id: u32,
    /// A script step that does the same, at the time at which it really started.
    step: FaultStep,
    /// When it started and when it was healed, in the history's time.
    span_ns: std::ops::Range<u64>,
}

impl OriginalRun {
    pub(crate) fn load(folder: &Path, overrides: &[Override], faults: &Registry) -> Result<Self> {
        let test = folder.join(TEST_FILE);
        ensure!(test.is_file(), "{} is no run's folder: it has no {TEST_FILE}", folder.display());
        let suite = Suite::load(&test, overrides, faults)?;
        require_secrets(&[&suite.tests[0]])?;
        let path = folder.join(PLAN_FILE);
        let plan = || {
            let mut plan = serde_json::from_slice(&std::fs::read(&path)?)?;
            fill_in_secrets(&mut plan);
            anyhow::Ok(serde_json::from_value::<SavedPlan>(plan)?)
        };
        let steps = plan().with_context(|| format!("cannot read {}", path.display()))?.steps;
        let has_conditions = suite.tests[0].plan(0)?.has_conditions();
        let faults = as_they_happened(steps, &fault_events(folder)?, has_conditions);
        Ok(Self { folder: folder.into(), suite, faults, has_conditions })
    }

    fn test(&self) -> &Test {
        &self.suite.tests[0]
    }

    /// The test, with its faults at the times at which they really came. A script that waits for
    /// conditions stays as it is, since they say more than the times at which they once held.
    /// Nothing is expected, so the anomaly fails the replay, and a fix passes it.
    pub(crate) fn replay(mut self) -> Result<Suite> {
        let script = (!self.has_conditions).then_some("script");
        for key in ["faults", "schedule"].into_iter().chain(script) {
            ensure!(
                !self.suite.overrules(key),
                "--set {key}: a replay has the stored run's faults. For others, run its {TEST_FILE}"
            );
        }
        if !self.suite.overrules("expect") {
            self.suite.tests[0].expect.clear();
            self.suite.tests[0].tree.shift_remove("expect");
        }
        if !self.has_conditions {
            let steps: Vec<_> = self.faults.iter().map(|it| it.step.clone()).collect();
            self.suite.tests[0] = self.test().scripted(&steps, self.test().duration)?;
        }
        self.suite.derive("replay", ["replay", &self.folder.to_string_lossy()]);
        Ok(self.suite)
    }
}

fn fault_events(folder: &Path) -> Result<Vec<(u64, FaultEvent)>> {
    let path = folder.join(HISTORY_FILE);
    let history = History::read(&path).with_context(|| path.display().to_string())?;
    Ok(history.timeline().faults)
}

/// Gives planned steps their true times, and drops those that never started.
fn as_they_happened(
    steps: Vec<FaultStep>,
    events: &[(u64, FaultEvent)],
    has_conditions: bool,
) -> Vec<StartedFault> {
    let time_of = |id, stage| {
        events.iter().find(|(_, it)| it.id == id && it.stage == stage).map(|&(time, _)| time)
    };
    let mut faults: Vec<_> = (0..)
        .zip(steps)
        .filter_map(|(id, mut step)| {
            let start = time_of(id, FaultStage::Start)?;
            let end = time_of(id, FaultStage::Healed);
            // A script's waits decide how long its faults last, so the plan only guessed.
            if let (true, Some(end), Some(duration)) = (has_conditions, end, &mut step.duration) {
                *duration = whole_millis(end.saturating_sub(start));
            }
            Some(StartedFault { id, step, span_ns: start..end.unwrap_or(u64::MAX) })
        })
        .collect();
    faults.sort_by_key(|it| it.span_ns.start);
    if let Some(first) = faults.first().cloned() {
        for fault in &mut faults {
            fault.step.at = first.step.at + whole_millis(fault.span_ns.start - first.span_ns.start);
        }
    }
    faults
}

fn whole_millis(nanos: u64) -> Duration {
    Duration::from_millis(nanos / 1_000_000)
}

/// Each stage of a run's faults with its proof, and what any commands printed.
pub(crate) fn fault_report(folder: &Path, fault: &str) -> Result<String> {
    let mut report = String::new();
    for (time, FaultEvent { label, stage, nodes, detail, .. }) in fault_events(folder)? {
        let (seconds, stage) = (Duration::from_nanos(time).as_secs_f64(), stage.to_string());
        let detail = detail.map(|it| format!(": {it}")).unwrap_or_default();
        writeln!(report, "{seconds:6.1}s  {stage:7}{label} on {}{detail}", nodes.join(", "))?;
    }
    // Only faults made of commands leave one.
    let log = folder.join(LOGS_FOLDER).join(format!("fault-{fault}.log"));
    if log.exists() {
        let output =
            std::fs::read(&log).with_context(|| format!("cannot read {}", log.display()))?;
        report.push_str(&String::from_utf8_lossy(&output));
    }
    Ok(report)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn replay(sets: &[&str]) -> Result<Suite> {
        let mut suite =
            Suite::from_text("{ name: a, seed: 1, faults: [kill], expect: [lost-write] }");
        suite.overrides = sets.iter().map(|text| text.parse().unwrap()).collect();
        OriginalRun { folder: "run".into(), suite, faults: Vec::new(), has_conditions: false }
            .replay()
    }

    #[test]
    fn a_replay_expects_nothing() {
        let test = replay(&["workload.producer.acks=all"]).unwrap().tests.remove(0);
        assert!(test.expect.is_empty() && test.tolerate.is_empty());
        assert!(test.resolved(1).get("expect").is_none());
    }

    #[test]
    fn a_replay_refuses_other_faults() {
        for set in ["faults=[pause]", "schedule.overlap=2", "script=[]"] {
            assert!(replay(&[set]).err().unwrap().to_string().contains("the stored run's faults"));
        }
    }

    #[test]
    fn a_replay_has_the_true_times_and_only_the_faults_that_started() {
        let event = |seconds: u64, id, stage| {
            let (kind, label) = ("kill".to_owned(), "kill".to_owned());
            (
                seconds * 1_000_000_000,
                FaultEvent { id, kind, label, stage, nodes: vec![], detail: None },
            )
        };
        let step = |at: &str, duration: &str| -> FaultStep {
            let step = json!({ "at": at, "kind": "kill", "label": "kill", "target": "n1", "duration": duration, "seed": 1 });
            serde_json::from_value(step).unwrap()
        };
        let steps = ["2s", "4s", "6s"].map(|at| step(at, "3s")).to_vec();
        let events = [
            event(12, 0, FaultStage::Start),
            event(14, 1, FaultStage::Missed),
            event(17, 0, FaultStage::Healed),
            event(21, 2, FaultStage::Start),
        ];
        let replayed = |has_conditions| -> Vec<_> {
            as_they_happened(steps.clone(), &events, has_conditions)
                .iter()
                .map(|it| it.step.clone())
                .collect()
        };
        assert_eq!(replayed(false), [step("2s", "3s"), step("11s", "3s")]);
        assert_eq!(replayed(true), [step("2s", "5s"), step("11s", "3s")]);
    }
}
