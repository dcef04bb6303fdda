//! One fault from start to end: inject, verify, hold, heal. Each has a deadline and is recorded.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use futures::channel::mpsc;
use shakedown_checker::event::{FaultEvent, FaultStage};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::excuse::Declared;
use crate::fault::{Fault, Proof};
use crate::hit::{Hit, POLL, all};
use crate::report::Refused;
use crate::scheduler::Observation;
use crate::spec::format_time;
use crate::step::Injection;

/// The longest gap between two looks for a fault's effect.
const SLOWEST_POLL: Duration = Duration::from_secs(2);

pub(super) struct Lifecycle {
    pub(super) injection: Injection,
    pub(super) hit: Hit,
    /// Cancelled by an error or an interrupt. Restarted servers are then not waited for.
    pub(super) abort: CancellationToken,
    /// What all its events have in common.
    pub(super) event: FaultEvent,
    pub(super) record: Arc<dyn Fn(FaultEvent) + Send + Sync>,
    pub(super) observe: mpsc::UnboundedSender<Observation>,
}

impl Lifecycle {
    pub(super) async fn run(self) -> Result<()> {
        let missed = self.inject_and_heal().await? == FaultStage::Missed;
        let (id, Hit { targets, lease, .. }) = (self.injection.id, self.hit);
        let ended =
            Observation::FaultEnded { id, targets, missed, overlapped: lease.has_overlapped() };
        drop(lease);
        // A scheduler that is done no longer listens.
        let _ = self.observe.unbounded_send(ended);
        Ok(())
    }

    /// Says whether the fault took effect, missed, or did not apply.
    async fn inject_and_heal(&self) -> Result<FaultStage> {
        let (hit, mut fault) = (&self.hit, self.injection.spec.fault());
        let limit = fault.deadline(hit);
        let declared = self.abort_on_error(self.declare(&*fault))?;
        self.record(FaultStage::Start, None);
        let injected = match self.inject_and_hold(&mut *fault, limit).await {
            Err(error) if error.is::<Refused>() => {
                self.record(FaultStage::Missed, Some(format!("{error:#}")));
                self.blame_system(&error);
                Ok(FaultStage::Missed)
            }
            result => self.abort_on_error(result),
        };
        self.hit.lease.signals.injected.cancel();
        let healed = async {
            guard("heal", limit, fault.heal(hit)).await?;
            hit.remarks.lock().extend(declared.into_iter().filter_map(|it| it.used.get().cloned()));
            self.recover(&mut *fault, limit).await
        };
        let healed = match healed.await {
            Err(error) if error.is::<Refused>() && self.blame_system(&error) => {
                hit.stop.cancel();
                Ok(())
            }
            result => self.abort_on_error(result),
        };
        self.hit.lease.mark_undone();
        injected.and_then(|stage| healed.map(|()| stage))
    }

    /// Puts in force what the fault disables, and what it excuses until the result is dropped.
    fn declare(&self, fault: &dyn Fault) -> Result<Vec<Arc<Declared>>> {
        let Hit { report, targets, nodes, .. } = &self.hit;
        let label = &self.event.label;
        for check in fault.disables() {
            let mut report = report.lock();
            if report.disabled.insert(check) {
                report.caveats.push(format!("`{label}` switched off the check `{check}`"));
            }
        }
        let Some(excuse) = fault.excuses() else { return Ok(Vec::new()) };
        targets.iter().map(|node| Ok(nodes.excuses(node)?.declare(excuse.clone()))).collect()
    }

    /// Returns when it is time to heal.
    async fn inject_and_hold(&self, fault: &mut dyn Fault, limit: Duration) -> Result<FaultStage> {
        guard("inject", limit, fault.inject(&self.hit)).await?;
        self.hit.lease.signals.injected.cancel();
        let is_once = self.injection.is_once();
        let length = if is_once { Some(self.hit.timing.detection) } else { self.injection.length };
        let time_is_up = sleep(length.unwrap_or(Duration::MAX));
        let mut over = pin!(async {
            tokio::select! {
                () = self.hit.ended() => {}
                () = time_is_up => {}
            }
        });
        let (mut gap, mut is_over) = (POLL, false);
        let (stage, detail) = loop {
            let proof = match guard("verify", limit, fault.verify(&self.hit)).await {
                Err(error) if self.hit.lease.target_may_be_down() => {
                    Proof::Pending(format!("{error:#}"))
                }
                proof => proof?,
            };
            match proof {
                Proof::Pending(_) if !is_over => {
                    gap = SLOWEST_POLL.min(gap * 2);
                    is_over = tokio::select! { () = &mut over => true, () = sleep(gap) => false };
                }
                Proof::Pending(why) | Proof::Missed(why) => break (FaultStage::Missed, why),
                Proof::NotApplicable(evidence) => break (FaultStage::NotApplicable, evidence),
                Proof::Effect(measured) => break (FaultStage::Effect, measured),
            }
        };
        self.record(stage, Some(detail));
        if stage == FaultStage::Effect {
            // A scheduler that is done no longer listens.
            let _ =
                self.observe.unbounded_send(Observation::FaultTookEffect { id: self.injection.id });
            if !is_over && !is_once {
                over.await;
            }
        }
        Ok(stage)
    }

    /// Waits for the servers that the fault restarted, and records that it is healed.
    async fn recover(&self, fault: &mut dyn Fault, limit: Duration) -> Result<()> {
        self.hit.lease.mark_undone();
        let starting = self.hit.starting.lock().clone();
        let ready = all(starting.keys().map(|node| self.hit.await_ready(node)));
        match self.abort.run_until_cancelled(ready).await.transpose()? {
            Some(ready) if ready.contains(&false) => {}
            Some(_) => guard("heal", limit, fault.verify_healed(&self.hit)).await?,
            None if starting.is_empty() => {}
            None => self.hit.remark("restarted, but not waited for".into()),
        }
        let remarks = self.hit.remarks.lock().join("; ");
        self.record(FaultStage::Healed, Some(remarks).filter(|it| !it.is_empty()));
        Ok(())
    }

    /// Reports a refusal and returns true, unless another fault or the run's end may explain it.
    fn blame_system(&self, refusal: &anyhow::Error) -> bool {
        let is_to_blame = !self.hit.disturbed() && !self.hit.stop.is_cancelled();
        if is_to_blame {
            self.hit.report.lock().refusals.push(format!("{}: {refusal:#}", self.name()));
        }
        is_to_blame
    }

    fn abort_on_error<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(error) = &result {
            self.record(FaultStage::Error, Some(format!("{error:#}")));
            self.abort.cancel();
        }
        result.with_context(|| self.name())
    }

    fn name(&self) -> String {
        format!("fault `{}` on {}", self.event.label, self.event.nodes.join(", "))
    }

    fn record(&self, stage: FaultStage, detail: Option<String>) {
        let mut event = FaultEvent { stage, detail, ..self.event.clone() };
        let signals = &self.hit.lease.signals;
        if let Some(node) = signals.struck.get() {
            event.nodes = vec![node.to_string()];
        }
        let seized = self.hit.lease.seized().into_iter();
        event.nodes.extend(seized.filter(|it| !self.hit.targets.contains(it)).map(|it| it.0));
        (self.record)(event);
        if stage != FaultStage::Start {
            // Only the stage that follows the start is kept.
            let _ = signals.took_effect.set(stage == FaultStage::Effect);
        }
    }
}

/// Turns a fault that hangs or panics into an error, so that the rest is still healed.
async fn guard<T>(verb: &str, limit: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    match timeout(limit, AssertUnwindSafe(call).catch_unwind()).await {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err(anyhow!("it panicked")),
        Err(_) => Err(anyhow!("it took more than {}", format_time(limit))),
    }
    .with_context(|| format!("could not {verb}"))
}
