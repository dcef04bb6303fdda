//! A load of episodes: short scripts on one cluster, each followed by a recovery and a check.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use shakedown_checker::event::{Event, FaultEvent, FaultStage};
use shakedown_checker::{Analysis, History, Options};
use shakedown_nemesis::{Environment, FaultStep, Observation, Plan, Report, Step};
use shakedown_reports::HISTORY_FILE;
use tokio::time::{Instant, sleep};

use super::live::Live;
use super::{Run, heal, save_steps, save_test};

/// A step that is this much later than the cluster's time-outs explain waits for what will not come.
const LONGEST_DELAY: Duration = Duration::from_secs(7);
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// Chooses a cluster's episodes, and learns from them.
pub(crate) trait Episodes {
    /// The next script, if the cluster is to go on. It ends at the first wait that runs out.
    fn next(&mut self) -> Option<Vec<Value>>;
    fn ended(&mut self, episode: &Ended) -> Result<()>;
}

/// What came of one episode.
pub(crate) struct Ended {
    /// The stages that its named steps went through, in order of time.
    pub(crate) stages: Vec<(String, FaultStage)>,
    /// Each with how many of `stages` had come before it.
    pub(crate) observations: Vec<(usize, Observation)>,
    /// How many values were committed during it and its recovery.
    pub(crate) commits: u64,
    /// How long that recovery took.
    pub(crate) pause: Duration,
}

/// What a cluster's scripts have done so far.
struct Trace {
    stages: Vec<(String, FaultStage)>,
    /// One more than the id of the last fault that has begun.
    begun: u32,
    /// When a fault last began, or showed its effect.
    last_step: Instant,
    /// A plan numbers its waits after its faults, where the next plan's faults are. These count down.
    last_wait_id: u32,
}

impl Run<'_> {
    /// Ends with the first episode after which anything is amiss, so that it is known which that was.
    /// The run's test and plan become those of one script that has them all.
    pub(super) async fn episodes(
        &self,
        episodes: &mut dyn Episodes,
        live: &Arc<Live>,
    ) -> Result<Report> {
        let (mut script, mut steps) = (Vec::<Value>::new(), Vec::<FaultStep>::new());
        let (mut committed, mut all) = (0, Report::default());
        let trace = Trace {
            stages: Vec::new(),
            begun: 0,
            last_step: Instant::now(),
            last_wait_id: u32::MAX,
        };
        let trace = Arc::new(Mutex::new(trace));
        while let Some(next) = episodes.next().filter(|_| !live.faults.must_end.is_cancelled()) {
            let plan = self.test.plan_of(&next, self.info.seed.wrapping_add(steps.len() as u64))?;
            let (first_id, first_step) = (steps.len() as u32, script.len());
            steps.extend(plan.fault_steps());
            script.extend(plan.script_before(steps.len() as u32 - first_id));
            self.save_script(&script, &steps)?;

            let (mut observed, mut observations) = (live.recorder.observations(), Vec::new());
            let mark =
                |it: &Observation| observations.push((trace.lock().stages.len(), it.clone()));
            let watched = observed.by_ref().inspect(mark).boxed();
            let environment = self.traced(live, &plan, first_id, &trace);
            let stop = environment.stop.clone();
            let _stop_when_dropped = stop.clone().drop_guard();
            let stuck = async {
                self.until_stuck(&trace, steps.len() as u32).await;
                stop.cancel();
                std::future::pending().await
            };
            let report = tokio::select! {
                report = shakedown_nemesis::run_with(&plan, plan.scheduler(), watched, environment) => report?,
                never = stuck => never,
            };
            super::note_report(live, &report).await?;
            all.disabled.extend(&report.disabled);
            // A replay must not inject the faults that this run never came to.
            let begun = trace.lock().begun;
            if (begun as usize) < steps.len() {
                steps.truncate(begun as usize);
                script.splice(first_step.., plan.script_before(begun - first_id));
                script.push(json!({ "heal": "all" }));
                self.save_script(&script, &steps)?;
            }

            let has_recovered = heal::heal(live, &report).await?;
            live.workers.resume();
            let pause = Duration::from_secs(trace.lock().last_step.elapsed().as_secs() + 1);
            script.push(Step::sleep(pause));
            observed.close();
            let stages = std::mem::take(&mut trace.lock().stages);
            observations.extend(observed.map(|it| (stages.len(), it)).collect::<Vec<_>>().await);
            let analysis = check(self.folder.join(HISTORY_FILE)).await?;
            let before = std::mem::replace(&mut committed, analysis.counts.values_committed);
            let commits = committed.saturating_sub(before);
            episodes.ended(&Ended { stages, observations, commits, pause })?;
            if !has_recovered || analysis.forbidden().next().is_some() {
                break;
            }
        }
        Ok(all)
    }

    fn save_script(&self, script: &[Value], steps: &[FaultStep]) -> Result<()> {
        save_test(self.folder, &self.test.with_script(script, self.info.seed))?;
        save_steps(self.folder, steps.into())
    }

    /// Returns if a fault fails to begin before all `count` have. Restarts may then take their time.
    async fn until_stuck(&self, trace: &Mutex<Trace>, count: u32) {
        trace.lock().last_step = Instant::now();
        let limit = self.test.timing.detection + LONGEST_DELAY;
        let is_stuck = |it: &Trace| it.begun < count && it.last_step.elapsed() > limit;
        while !is_stuck(&trace.lock()) {
            sleep(WATCH_INTERVAL).await;
        }
    }

    /// Where one script runs. Its events go to the trace as well as the history.
    fn traced(
        &self,
        live: &Arc<Live>,
        plan: &Plan,
        first_id: u32,
        trace: &Arc<Mutex<Trace>>,
    ) -> Environment {
        let (stop, recorder) = (live.faults.must_end.child_token(), live.recorder.clone());
        let (plan, trace, end) = (plan.clone(), trace.clone(), stop.clone());
        let record = move |mut fault: FaultEvent| {
            let (trace, is_wait) = (&mut *trace.lock(), fault.kind == "wait");
            let name = plan.name_of(if is_wait { fault.id } else { fault.id - first_id });
            trace.stages.extend(name.map(|it| (it.into(), fault.stage)));
            if fault.stage != FaultStage::Healed {
                trace.last_step = Instant::now();
            }
            if is_wait {
                trace.last_wait_id -= 1;
                fault.id = trace.last_wait_id;
            } else {
                trace.begun = trace.begun.max(fault.id + 1);
            }
            // The later steps were meant for a moment that has not come.
            if is_wait && fault.stage == FaultStage::Missed {
                end.cancel();
            }
            recorder.record(&Event::Fault(fault));
        };
        Environment { first_id, stop, ..self.environment(live, record) }
    }
}

/// The history so far. Clients work on meanwhile.
async fn check(history: PathBuf) -> Result<Analysis> {
    let check = move || shakedown_checker::check(&History::read(&history)?, &Options::default());
    Ok(tokio::task::spawn_blocking(check).await??)
}
