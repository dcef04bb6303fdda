//! One run of one test, from an empty folder to its result.
//!
//! start → load, under faults → heal → settle → final read → check → report

mod app;
mod client;
mod codec;
mod deadline;
mod end;
mod episodes;
mod heal;
mod jobs;
mod json_lines;
mod live;
mod logs;
mod probe;
mod progress;
mod recorder;
mod start;
mod watch;
mod workers;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use shakedown_checker::event::{self, Cleanup, Event, FaultEvent, Header, Note, Phase};
use shakedown_nemesis::{Check, Environment, FaultStep, Plan, Report};
use shakedown_reports::{
    HISTORY_FILE, LOGS_FOLDER, RunInfo, RunResult, Sharing, Status, TEST_FILE, finish_run,
};
use shakedown_workloads::{Clients, Stream, Unsettled};
use tokio_util::sync::CancellationToken;

pub(crate) use episodes::{Ended, Episodes};
pub(crate) use logs::quote;
pub(crate) use progress::Progress;

use crate::suite::{self, READERS, Test};
use live::Live;
use recorder::Recorder;
use shakedown_engines::{ClusterSpec, DidNotStart, Engine};
use workers::Misbehaved;

/// The planned faults as script steps, in a run's folder.
pub(crate) const PLAN_FILE: &str = "plan.json";

/// What [`PLAN_FILE`] holds.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedPlan {
    format: u32,
    /// Each fault's id is its position.
    pub(crate) steps: Vec<FaultStep>,
}

/// How long the faults wait for every client to get going.
const WARM_UP_LIMIT: Duration = Duration::from_secs(20);

/// What all runs of one command share.
pub(crate) struct Runner {
    pub(crate) engine: Arc<dyn Engine>,
    pub(crate) progress: Progress,
    pub(crate) interrupt: CancellationToken,
    /// Leave a cluster up if its test did not pass.
    pub(crate) keep: bool,
    /// How many clusters the command runs at once.
    pub(crate) jobs: u32,
}

/// One run, as planned.
struct Run<'a> {
    test: &'a Test,
    plan: Plan,
    folder: &'a Path,
    info: RunInfo,
    in_logs: logs::Findings,
}

impl Runner {
    pub(crate) fn new(engine: Arc<dyn Engine>, interrupt: CancellationToken) -> Self {
        Self { engine, progress: Progress::new(), interrupt, keep: false, jobs: 1 }
    }

    /// Runs a test in `folder`, which it makes. `origin` says where the test came from. Trouble in
    /// the run becomes its status; an error means that not even that could be saved.
    pub(crate) async fn run(
        &self,
        test: &Test,
        folder: &Path,
        origin: RunInfo,
    ) -> Result<RunResult> {
        self.run_with(test, folder, origin, None).await
    }

    /// With `episodes`, the test's own faults only say what the nodes must be ready for.
    pub(crate) async fn run_with(
        &self,
        test: &Test,
        folder: &Path,
        origin: RunInfo,
        episodes: Option<&mut dyn Episodes>,
    ) -> Result<RunResult> {
        let began = Instant::now();
        let plan = test.plan(origin.seed)?;
        let (mut info, in_logs) = (describe(test, origin), logs::Findings::new(test));
        info.sharing = Some(Sharing { engine: self.engine.name().into(), jobs: self.jobs });
        if episodes.is_none() {
            info.warnings.extend(plan.warnings());
        }
        let mut run = Run { test, plan, folder, info, in_logs };
        run.save_plan()?;
        if let Err(error) = self.conduct(&mut run, episodes).await {
            let earlier = run.info.error.take().map(|it| it + "; then ").unwrap_or_default();
            run.info.error = Some(format!("{earlier}{error:#}"));
        }
        logs::hide_secrets(&folder.join(LOGS_FOLDER), test).context("cannot read the logs")?;
        run.info.sightings = run.in_logs.sightings();
        self.progress.doing("checking the history");
        run.info.seconds = began.elapsed().as_secs_f64();
        let result = finish_run(folder, run.info, READERS);
        self.progress.idle();
        result
    }

    /// Makes the cluster and the history, and puts both away however the run ends.
    async fn conduct(&self, run: &mut Run<'_>, episodes: Option<&mut dyn Episodes>) -> Result<()> {
        self.progress.reset();
        if let Some(refusal) = self.engine.refusal(&run.plan) {
            bail!(refusal);
        }
        let say = |line: &str| self.progress.say(line);
        let removed =
            self.engine.clean(false).await.context("cannot remove what earlier runs left")?;
        if removed.clusters > 0 {
            say(&removed.to_string());
        }
        let nodes = run.test.all_specs();
        let images = self.engine.prepare_images(&nodes, &say);
        let Some(images) = self.interrupt.run_until_cancelled(images).await.transpose()? else {
            run.info.interrupted = true;
            return Ok(());
        };
        for (tag, image) in &images {
            run.info.images.insert(tag.clone(), image.id.clone());
            run.info.image_contents.insert(tag.clone(), image.content.clone());
        }
        let history = run.folder.join(HISTORY_FILE);
        let planned = if episodes.is_some() { BTreeMap::new() } else { run.plan.planned() };
        let recorder = Recorder::create(&history, &run.header(planned), self.progress.clone())?;
        let spec = ClusterSpec {
            nodes: run.test.nodes.clone(),
            variants: run.test.variants.clone(),
            images,
            needs: run.plan.needs(),
            logs: run.in_logs.watch(&run.folder.join(LOGS_FOLDER), run.test, recorder.clone()),
        };
        let (cluster, exits) = self.engine.create(spec);
        let live = Arc::new(Live::new(run.test, cluster.clone(), recorder.clone()));

        let ending = tokio::select! {
            biased;
            () = self.interrupt.cancelled() => None,
            error = watch::exits(exits, &live) => Some(Err(error)),
            error = recorder.failure() => Some(Err(error)),
            trouble = cluster.troubled() => Some(Err(anyhow!("{trouble}"))),
            done = run.phases(&live, episodes) => Some(done),
        };
        run.info.interrupted = ending.is_none();
        // Whatever else failed may have failed because of that.
        let ending = ending
            .map(|it| it.map_err(|error| cluster.trouble().map_or(error, |it| anyhow!("{it}"))));
        if let Some(Err(error)) = &ending
            && (error.is::<DidNotStart>() || error.is::<Misbehaved>())
            && deadline::is_starved(&*cluster).await.is_ok_and(|is_starved| !is_starved)
        {
            recorder.note(Note::Doubt(format!("{error}, though the engine and machine were well")));
        }
        run.info.machines = cluster.machines().into_iter().map(|(node, it)| (node.0, it)).collect();
        run.info.client_version = live.workers.version.get().cloned();
        run.info.warnings.extend(live.warnings());
        let ending = ending.unwrap_or(Ok(())).and(recorder.close());
        run.info.error = ending.err().map(|error| format!("{error:#}"));

        let has_passed = || {
            let info = RunInfo { sightings: run.in_logs.sightings(), ..run.info.clone() };
            finish_run(run.folder, info, READERS).is_ok_and(|it| it.status == Status::Passed)
        };
        if self.keep && !run.info.interrupted && !has_passed() {
            cluster.keep(&run.folder.join("data")).await.map(|hint| say(&hint))
        } else {
            self.progress.doing("removing the cluster");
            cluster.remove().await
        }
    }
}

impl Run<'_> {
    /// May be dropped at any point: removing the cluster undoes every fault.
    async fn phases(
        &mut self,
        live: &Arc<Live>,
        episodes: Option<&mut dyn Episodes>,
    ) -> Result<()> {
        let Live { cluster, recorder, workers, .. } = &**live;

        recorder.note(Note::Phase(Phase::Start));
        self.promises().for_each(|note| recorder.note(note));
        cluster.launch().await?;
        shakedown_nemesis::prepare(&self.plan, &**cluster).await?;
        start::form(live, self.test.system.forms_within).await?;
        let settings = start::read_back(live, self.test.system.settings.clone()).await?;
        suite::record_settings(&settings, &mut self.info);
        cluster.sync_disks().await?;

        // These have their answer at a stall, and each later wait would only run out in turn.
        let ends_at_stall = self.test.bug.is_some() || episodes.is_some();
        let faults = async {
            live.faults.may_begin.cancelled().await;
            recorder.note(Note::Phase(Phase::Load));
            let _ = tokio::time::timeout(WARM_UP_LIMIT, live.workers.all_open()).await;
            let is_healed = episodes.is_some();
            let faults = match episodes {
                Some(episodes) => self.episodes(episodes, live).await?,
                None => self.load(live).await?,
            };
            recorder.note(Note::Phase(Phase::Heal));
            if !is_healed {
                heal::heal(live, &faults).await?;
            }
            workers.hurry();
            live.faults.are_healed.cancel();
            Ok(faults)
        };
        let rest = async {
            let faults = match tokio::try_join!(faults, self.test.workload.accompany(&**live)) {
                Err(error) if error.is::<Unsettled>() => return Ok(()),
                joined => joined?.0,
            };
            if ends_at_stall && recorder.has_stalled() {
                return Ok(());
            }
            let compares_replicas = self.test.system.compares_replicas
                && !faults.disabled.contains(&Check::CompareReplicas);
            end::end(live, self.test, compares_replicas).await
        };
        tokio::select! {
            biased;
            error = workers.work(self.test, self.info.seed, cluster, recorder) => return Err(error),
            error = watch::replication(live) => return Err(error),
            done = rest => done?,
        }

        live.is_audited.store(true, SeqCst);
        shakedown_nemesis::collect(&self.plan, &**cluster, &self.folder.join(LOGS_FOLDER)).await?;
        if let Some(trouble) = cluster.trouble() {
            bail!("{trouble}");
        }
        for note in self.in_logs.notes() {
            recorder.note(note);
        }
        recorder.note(Note::End);
        Ok(())
    }

    /// Lets the clients work until the test's time is up and every fault has come and gone.
    async fn load(&self, live: &Arc<Live>) -> Result<Report> {
        let end = tokio::time::Instant::now() + self.test.duration;
        let (stop, recorder) = (live.faults.must_end.child_token(), live.recorder.clone());
        let _stop_when_dropped = stop.clone().drop_guard();
        let folder = self.folder.to_owned();
        let environment = Environment {
            save_plan: Box::new(move |steps| save_steps(&folder, steps.into())),
            stop,
            ..self.environment(live, move |fault| recorder.record(&Event::Fault(fault)))
        };
        let (plan, observations) = (&self.plan, Box::pin(live.recorder.observations()));
        let report =
            shakedown_nemesis::run_with(plan, plan.scheduler(), observations, environment).await?;
        note_report(live, &report).await?;
        if report.not_back.is_empty() {
            live.faults.must_end.run_until_cancelled(tokio::time::sleep_until(end)).await;
        }
        Ok(report)
    }

    fn environment(
        &self,
        live: &Arc<Live>,
        record: impl Fn(FaultEvent) + Send + Sync + 'static,
    ) -> Environment {
        let logs = self.folder.join(LOGS_FOLDER);
        Environment {
            extension: Arc::new(live.clone() as Arc<dyn Clients>),
            ..Environment::new(live.cluster.clone(), live.clone(), logs, record)
        }
    }

    fn save_plan(&self) -> Result<()> {
        save_test(self.folder, &self.test.resolved(self.info.seed))?;
        save_steps(self.folder, self.plan.fault_steps())
    }

    /// What the system may remove by design.
    fn promises(&self) -> impl Iterator<Item = Note> {
        // Two clocks may each be off by up to a quarter of the retention.
        let margin = if self.plan.needs().values().any(|it| it.clock) { 2 } else { 1 };
        let streams = self.test.layout.streams.iter().filter(|it| !it.cleanup.keeps_all());
        let cleanups = streams.map(move |Stream { keys, cleanup, .. }| {
            let retention_ms = cleanup.retention_ms.map(|it| it / margin);
            Note::Cleanup {
                keys: keys.clone().collect(),
                policy: Cleanup { retention_ms, ..*cleanup },
            }
        });
        cleanups.chain(self.test.system.delivery_limit.map(Note::DeliveryLimit))
    }

    fn header(&self, faults: BTreeMap<String, u32>) -> Header {
        Header {
            format: event::FORMAT,
            model: self.test.workload.kind.model(),
            guarantee: self.test.guarantee,
            transactions: self.test.layout.transactions,
            activities: self.test.layout.activities.clone(),
            faults,
            nodes: self.test.servers().map(ToString::to_string).collect(),
            epoch_ms: jiff::Timestamp::now().as_millisecond().try_into().ok(),
        }
    }
}

async fn note_report(live: &Live, report: &Report) -> Result<()> {
    report.caveats.iter().for_each(|caveat| live.warn(caveat.clone()));
    for refusal in &report.refusals {
        live.recorder.note(deadline::doubt(&*live.cluster, refusal).await?);
    }
    Ok(())
}

fn save_test(folder: &Path, keys: &serde_json::Value) -> Result<()> {
    std::fs::create_dir_all(folder.join(LOGS_FOLDER))
        .and_then(|()| std::fs::write(folder.join(TEST_FILE), suite::to_text(keys)))
        .with_context(|| format!("cannot write to {}", folder.display()))
}

fn save_steps(folder: &Path, steps: Vec<FaultStep>) -> Result<()> {
    let (path, plan) = (folder.join(PLAN_FILE), serde_json::json!(SavedPlan { format: 1, steps }));
    let written = std::fs::write(&path, format!("{:#}\n", shakedown_secrets::refer(&plan)));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// The result of a run whose controller was killed, as far as its folder shows it.
pub(crate) fn finish_killed(test: &Test, folder: &Path, origin: RunInfo) -> Result<RunResult> {
    if let Ok(saved) = RunResult::load(folder) {
        return Ok(saved);
    }
    let in_logs = logs::Findings::new(test);
    in_logs.read_saved(&folder.join(LOGS_FOLDER), test).context("cannot read the logs")?;
    let info =
        RunInfo { interrupted: true, sightings: in_logs.sightings(), ..describe(test, origin) };
    finish_run(folder, info, READERS)
}

fn describe(test: &Test, origin: RunInfo) -> RunInfo {
    let mut info = RunInfo {
        test: test.name.clone(),
        started: jiff::Timestamp::now(),
        harness_version: crate::VERSION.into(),
        system: test.system_name().into(),
        version: test.system.version.clone(),
        workload: test.workload.kind.to_string(),
        client: test.client_name(),
        expect: test.expect.iter().map(ToString::to_string).collect(),
        tolerate: test.tolerate.iter().map(ToString::to_string).collect(),
        bug: test.bug.as_ref().map(|_| test.name.clone()),
        budgets: test.budgets.clone(),
        warnings: test.system.warnings.clone(),
        ..origin
    };
    suite::record_settings(&test.system.settings, &mut info);
    info
}
