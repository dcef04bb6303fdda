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
use shakedown_nemesis::{Environment, FaultStep, Observation, Report};
use shakedown_reports::HISTORY_FILE;
use shakedown_systems::hooks::HOLD;
use tokio::time::{Instant, sleep};

use super::live::Live;
use super::{Run, heal, save_steps, save_test};

/// A script that takes this many times the detection time waits for what will not come.
const LONGEST_IN_DETECTIONS: u32 = 12;

/// Chooses a cluster's episodes, and learns from them.
pub(crate) trait Episodes {
    /// The next script, if the cluster is to go on.
    fn next(&mut self) -> Option<Vec<Value>>;
    fn ended(&mut self, episode: &Ended) -> Result<()>;
}

/// What came of one episode.
pub(crate) struct Ended {
    pub(crate) faults: Vec<FaultEvent>,
    /// Each with how many of `faults` had come before it.
    pub(crate) observations: Vec<(usize, Observation)>,
    /// How many values were committed during it and its recovery.
    pub(crate) commits: u64,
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
        let waits = Arc::new(Mutex::new(0..u32::MAX));
        while let Some(next) = episodes.next().filter(|_| !live.faults.must_end.is_cancelled()) {
            let plan = self.test.plan_of(&next, self.info.seed.wrapping_add(steps.len() as u64))?;
            let first_id = steps.len() as u32;
            steps.extend(plan.fault_steps());
            script.extend(plan.script_with_only(&Vec::from_iter(0..steps.len() as u32 - first_id)));
            save_test(self.folder, &self.test.with_script(&script, self.info.seed))?;
            save_steps(self.folder, steps.clone())?;

            let (stop, faults) =
                (live.faults.must_end.child_token(), Arc::new(Mutex::new(Vec::new())));
            let _stop_when_dropped = stop.clone().drop_guard();
            let record = {
                let (stop, faults, waits, recorder) =
                    (stop.clone(), faults.clone(), waits.clone(), live.recorder.clone());
                move |mut fault: FaultEvent| {
                    let is_wait = fault.kind == "wait";
                    if is_wait {
                        // A plan numbers its waits after its faults, where the next plan's faults are.
                        fault.id = waits.lock().next_back().unwrap_or_default();
                    }
                    // The later steps were meant for a moment that has not come.
                    if fault.stage == FaultStage::Missed && (is_wait || fault.kind == HOLD) {
                        stop.cancel();
                    }
                    faults.lock().push(fault.clone());
                    recorder.record(&Event::Fault(fault));
                }
            };
            let environment =
                Environment { first_id, stop: stop.clone(), ..self.environment(live, record) };
            let (mut observed, mut observations) = (live.recorder.observations(), Vec::new());
            let watched = observed
                .by_ref()
                .inspect(|it| observations.push((faults.lock().len(), it.clone())))
                .boxed();
            let overdue = async {
                sleep(self.test.timing.detection * LONGEST_IN_DETECTIONS).await;
                stop.cancel();
                std::future::pending().await
            };
            let report = tokio::select! {
                report = shakedown_nemesis::run_with(&plan, plan.scheduler(), watched, environment) => report?,
                never = overdue => never,
            };
            super::note_report(live, &report).await?;
            all.disabled.extend(&report.disabled);

            let recovery = Instant::now();
            let has_recovered = heal::heal(live, &report).await?;
            live.workers.resume();
            let pause = Duration::from_secs(recovery.elapsed().as_secs() + 1);
            script.push(json!({ "wait": humantime::format_duration(pause).to_string() }));
            observed.close();
            let faults = faults.lock().clone();
            observations.extend(observed.map(|it| (faults.len(), it)).collect::<Vec<_>>().await);
            let analysis = check(self.folder.join(HISTORY_FILE)).await?;
            let before = std::mem::replace(&mut committed, analysis.counts.values_committed);
            let commits = committed.saturating_sub(before);
            episodes.ended(&Ended { faults, observations, commits })?;
            if !has_recovered
                || analysis.forbidden().next().is_some()
                || !self.in_logs.sightings().is_empty()
            {
                break;
            }
        }
        Ok(all)
    }
}

/// The history so far. Clients work on meanwhile.
async fn check(history: PathBuf) -> Result<Analysis> {
    let check = move || shakedown_checker::check(&History::read(&history)?, &Options::default());
    Ok(tokio::task::spawn_blocking(check).await??)
}
