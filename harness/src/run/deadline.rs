//! A wait for the system under test that a starved machine cannot use up.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use humantime::format_duration;
use shakedown_checker::event::Note;
use shakedown_engines::Cluster;
use tokio::time::Instant;

/// Time counts in full while a busy process gets this share of a core, and in proportion below it.
const FAIR_CPU_SHARE: f64 = 0.5;
/// A starved machine gets this many times the limit. Then the wait ends, and it is to blame.
const MOST_STRETCH: u32 = 4;
/// How often the machine is measured within the limit. A short wait measures nothing.
const MEASUREMENTS: u32 = 8;
/// However long each try takes, the system gets this many: the controller may have stood still.
const FEWEST_TRIES: u32 = 4;

pub(super) struct Deadline {
    cluster: Arc<dyn Cluster>,
    limit: Duration,
    waited: Duration,
    /// The part of `waited` in which the machine had processor time to give.
    counted: Duration,
    measured: Instant,
}

impl Deadline {
    pub(super) fn new(cluster: &Arc<dyn Cluster>, limit: Duration) -> Self {
        let (waited, counted) = Default::default();
        Self { cluster: cluster.clone(), limit, waited, counted, measured: Instant::now() }
    }

    /// Starts again, after progress.
    pub(super) fn reset(&mut self) {
        *self = Self::new(&self.cluster, self.limit);
    }

    /// To be asked after each try that got nowhere.
    pub(super) async fn has_passed(&mut self) -> Result<bool> {
        if self.measured.elapsed() >= self.limit / MEASUREMENTS {
            let weight = self.cluster.cpu_share().await? / FAIR_CPU_SHARE;
            let span = self.measured.elapsed().min(self.limit / FEWEST_TRIES);
            self.waited += span;
            self.counted += span.mul_f64(weight.min(1.0));
            self.measured = Instant::now();
        }
        Ok(self.counted >= self.limit || self.waited >= self.limit * MOST_STRETCH)
    }

    /// Whether it passed for lack of processor time.
    pub(super) fn is_starved(&self) -> bool {
        self.counted < self.limit && self.waited >= self.limit * MOST_STRETCH
    }

    /// What to record once it has passed, and `what` is still the case.
    pub(super) fn verdict(&self, what: &str) -> Note {
        let seconds = |time: Duration| format_duration(Duration::from_secs(time.as_secs()));
        if self.is_starved() {
            let share = 100.0 * FAIR_CPU_SHARE * self.counted.div_duration_f64(self.waited);
            let waited = seconds(self.waited);
            Note::Starved(format!(
                "after {waited}, {what}; the machine was starved, and gave a process {share:.0}% \
                 of a core"
            ))
        } else {
            let waited = seconds(self.waited.max(self.limit));
            Note::Stalled(format!("after {waited} on a machine that was not starved, {what}"))
        }
    }
}

#[async_trait]
impl shakedown_workloads::Deadline for Deadline {
    fn reset(&mut self) {
        self.reset();
    }

    async fn has_passed(&mut self) -> Result<bool> {
        self.has_passed().await
    }

    fn verdict(&self, what: &str) -> Note {
        self.verdict(what)
    }
}

/// What to record when the system overran a fault's own limit, which does not stretch.
pub(super) async fn doubt(cluster: &dyn Cluster, what: &str) -> Result<Note> {
    Ok(match cluster.cpu_share().await? < FAIR_CPU_SHARE {
        true => Note::Starved(format!("{what}; the machine was starved")),
        false => Note::Doubt(what.into()),
    })
}

/// Whether the machine is so short of processor time now that no deadline would blame the system.
pub(super) async fn is_starved(cluster: &dyn Cluster) -> Result<bool> {
    Ok(cluster.cpu_share().await? < FAIR_CPU_SHARE / f64::from(MOST_STRETCH))
}
