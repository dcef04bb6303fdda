//! Takes a scheduler's steps one at a time, and gives each fault a task of its own.

mod lifecycle;
mod targets;
mod wait;

use std::any::Any;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::channel::mpsc;
use futures::stream::{self, BoxStream, Stream, StreamExt};
use parking_lot::Mutex;
use shakedown_checker::event::{FaultEvent, FaultStage};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use self::lifecycle::Lifecycle;
use self::targets::Resolver;
use self::wait::Waiter;
use crate::claims::Signals;
use crate::cluster::{Nodes, Service};
use crate::hit::Hit;
use crate::plan::Plan;
use crate::report::Report;
use crate::scheduler::{Next, Observation, Scheduler};
use crate::step::{Action, FaultStep, Injection, Step, When};

type SavePlan = dyn Fn(&[FaultStep]) -> Result<()> + Send + Sync;

/// The cluster on which a plan is carried out, and where its events go.
pub struct Environment {
    pub nodes: Arc<dyn Nodes>,
    pub service: Arc<dyn Service>,
    /// What a system's own faults get from [`Hit::extension`].
    pub extension: Arc<dyn Any + Send + Sync>,
    /// Is told of each stage of each fault, as it happens.
    pub record: Arc<dyn Fn(FaultEvent) + Send + Sync>,
    /// Is given every fault, in the order of their ids, whenever one is added to the plan.
    pub save_plan: Box<SavePlan>,
    /// The folder for the output of commands.
    pub logs: PathBuf,
    /// Is added to the id of each fault, for a plan that follows others on the same cluster.
    pub first_id: u32,
    /// Cuts the plan short: all is undone at once, and restarted servers are not waited for.
    pub stop: CancellationToken,
}

impl Environment {
    /// One that has no extension, saves no plan, and is never stopped.
    pub fn new(
        nodes: Arc<dyn Nodes>,
        service: Arc<dyn Service>,
        logs: PathBuf,
        record: impl Fn(FaultEvent) + Send + Sync + 'static,
    ) -> Self {
        let (extension, record, save_plan) =
            (Arc::new(()), Arc::new(record), Box::new(|_: &_| Ok(())));
        Self {
            nodes,
            service,
            extension,
            record,
            save_plan,
            logs,
            first_id: 0,
            stop: CancellationToken::new(),
        }
    }
}

/// Carries a plan out, and returns when all is healed.
///
/// A fault that cannot be injected or healed ends the plan. The others are healed, and the first
/// error is returned. A server that does not come back ends the plan too, but is in the [`Report`].
pub async fn run(plan: &Plan, environment: Environment) -> Result<Report> {
    run_with(plan, plan.scheduler(), stream::empty().boxed(), environment).await
}

/// As [`run`], with a scheduler that is also told what is observed of the system and the workload.
/// A wait for a log line needs that too.
pub async fn run_with(
    plan: &Plan,
    mut scheduler: Box<dyn Scheduler>,
    observations: BoxStream<'_, Observation>,
    environment: Environment,
) -> Result<Report> {
    let (observe, of_faults) = mpsc::unbounded();
    let abort = environment.stop.child_token();
    let stop = abort.child_token();
    let mut runner = Runner {
        plan,
        environment: &environment,
        began: Instant::now(),
        resolver: Resolver::new(plan, &*environment.nodes, &*environment.service),
        waiter: Waiter::new(plan, &environment),
        script: plan.fault_steps(),
        previous: None,
        faults: JoinSet::new(),
        report: Arc::default(),
        observe,
        abort,
        stop: stop.clone(),
    };
    let logs = runner.waiter.logs.clone();
    let observations = observations.inspect(|it| logs.observe(it));
    let followed = tokio::select! {
        biased;
        () = stop.cancelled() => Ok(()),
        done = runner.follow(&mut *scheduler, stream::select(of_faults, observations)) => done,
    };
    if followed.is_err() {
        runner.abort.cancel();
    }
    runner.faults.join_all().await.into_iter().chain([followed]).collect::<Result<()>>()?;
    let mut report = runner.report.lock().clone();
    for node in environment.nodes.roster() {
        let exits = environment.nodes.excuses(&node.name)?.take_excused();
        report.caveats.extend(exits.iter().map(|exit| format!("excused as no crash: {exit}")));
    }
    Ok(report)
}

struct Runner<'a> {
    plan: &'a Plan,
    environment: &'a Environment,
    began: Instant,
    resolver: Resolver<'a>,
    waiter: Waiter<'a>,
    /// The planned faults, and those added since.
    script: Vec<FaultStep>,
    /// Cancelled when the step before is done.
    previous: Option<CancellationToken>,
    faults: JoinSet<Result<()>>,
    report: Arc<Mutex<Report>>,
    observe: mpsc::UnboundedSender<Observation>,
    /// Ends all faults, with no wait for restarted servers.
    abort: CancellationToken,
    /// Ends all faults. `abort` cancels it too.
    stop: CancellationToken,
}

impl Runner<'_> {
    /// Takes the scheduler's steps, and passes observations on to it meanwhile.
    async fn follow(
        &mut self,
        scheduler: &mut dyn Scheduler,
        mut observations: impl Stream<Item = Observation> + Unpin,
    ) -> Result<()> {
        // A step's own event may stop the plan, and the next step might not yield before it acts.
        while !self.stop.is_cancelled() {
            match scheduler.next() {
                Next::Done => break,
                Next::Idle => {
                    scheduler.observe(&observations.next().await.expect("we hold a sender"))
                }
                Next::Step(step) => {
                    let mut taken = pin!(self.take(&step));
                    loop {
                        tokio::select! {
                            biased;
                            taken = &mut taken => break taken?,
                            Some(observation) = observations.next() => scheduler.observe(&observation),
                        }
                    }
                }
            }
        }
        Ok(())
    }

    async fn take(&mut self, Step { when, action }: &Step) -> Result<()> {
        match (*when, self.previous.take()) {
            (When::At(time), _) => sleep_until(self.began + time).await,
            (When::After(time), previous) => {
                if let Some(previous) = previous {
                    previous.cancelled().await;
                }
                sleep(time).await;
            }
        }
        if matches!(action, Action::Inject(_) | Action::Heal(..)) {
            self.waiter.logs.mark();
        }
        match action {
            Action::Inject(injection) => self.inject(injection).await?,
            // Servers are not waited for: they may need a later step to become ready.
            Action::Heal(ids, _) => {
                let faults = self.resolver.active.signals(ids);
                faults.iter().for_each(|fault| fault.release.cancel());
                for fault in faults {
                    fault.undone.cancelled().await;
                }
            }
            Action::Wait(wait) => {
                (self.environment.record)(self.waiter.wait(wait, &mut self.resolver).await);
            }
            Action::Sleep(time) => sleep(*time).await,
        }
        Ok(())
    }

    async fn inject(&mut self, injection: &Injection) -> Result<()> {
        let Environment { nodes, service, extension, record, save_plan, logs, first_id, .. } =
            self.environment;
        let Injection { id, ref spec, .. } = *injection;
        if id as usize >= self.script.len() {
            self.script.push(injection.to_step());
            save_plan(&self.script)?;
        }
        if injection.tried.is_some() {
            let caveat = format!("`{}` missed, and was aimed again", spec.label);
            self.report.lock().caveats.push(caveat);
        }
        if self.resolver.active.labels().is_empty() {
            self.waiter.replicas.note_leaders().await;
        }
        let (kind, label) = (spec.kind.name.clone(), spec.label.clone());
        let event = FaultEvent {
            id: first_id + id,
            kind,
            label,
            stage: FaultStage::Missed,
            nodes: vec![],
            detail: None,
        };
        let (targets, peers, lease) = match self.resolver.resolve(injection).await {
            Ok(found) => found,
            Err(reason) => {
                record(FaultEvent { detail: Some(format!("{reason:#}")), ..event });
                let overlapped = !self.resolver.active.labels().is_empty();
                let ended =
                    Observation::FaultEnded { id, targets: vec![], missed: true, overlapped };
                return Ok(self.observe.unbounded_send(ended)?);
            }
        };
        self.waiter.faults.insert(id, lease.signals.clone());
        let Signals { injected, undone, .. } = lease.signals.clone();
        self.previous = Some(if injection.is_once() { undone } else { injected });
        let lifecycle = Lifecycle {
            injection: injection.clone(),
            event: FaultEvent { nodes: targets.iter().map(ToString::to_string).collect(), ..event },
            hit: Hit {
                id: first_id + id,
                targets,
                peers,
                key: injection.aim.key,
                seed: injection.seed,
                nodes: nodes.clone(),
                service: service.clone(),
                timing: self.plan.setting.timing.clone(),
                logs: logs.clone(),
                stop: self.stop.clone(),
                extension: extension.clone(),
                lease,
                report: self.report.clone(),
                starting: Mutex::default(),
                remarks: Mutex::default(),
            },
            abort: self.abort.clone(),
            record: record.clone(),
            observe: self.observe.clone(),
        };
        self.faults.spawn(lifecycle.run());
        Ok(())
    }
}

/// Readies the nodes for the plan's faults. Clients must not have connected yet.
pub async fn prepare(plan: &Plan, nodes: &dyn Nodes) -> Result<()> {
    for (kind, fault) in plan.one_of_each_kind() {
        fault.prepare(nodes).await.with_context(|| format!("could not prepare for `{kind}`"))?;
    }
    Ok(())
}

/// Saves in `logs` what the plan's faults had the nodes gather. Clients must have finished.
pub async fn collect(plan: &Plan, nodes: &dyn Nodes, logs: &Path) -> Result<()> {
    for (kind, fault) in plan.one_of_each_kind() {
        let collected = fault.collect(nodes, logs).await;
        collected.with_context(|| format!("could not collect what `{kind}` saw"))?;
    }
    Ok(())
}
