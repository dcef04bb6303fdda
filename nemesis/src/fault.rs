//! What a fault is.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use crate::{Ability, Check, Claim, Excuse, Hit, Needs, Node, Nodes, Setting, Target, Timing};

/// One way to hurt a cluster.
///
/// A value is made from the suite's options for each occurrence, so it can keep state between its
/// calls in `#[serde(skip)]` fields. The runner adds targets, deadlines, timing and recording.
#[async_trait]
pub trait Fault: Send + Sync {
    /// Puts the fault in force.
    async fn inject(&mut self, hit: &Hit) -> Result<()>;

    /// Measures whether it took effect. Called again, for as long as the fault lasts, while the answer is
    /// [`Proof::Pending`].
    async fn verify(&mut self, hit: &Hit) -> Result<Proof>;

    /// Undoes the harm, and checks that it is gone. Also called after an `inject` that failed half
    /// way. Start a payload with [`Hit::restart`], and the runner waits until it is ready.
    async fn heal(&mut self, hit: &Hit) -> Result<()>;

    /// Checks that the harm is gone, where that shows only once the servers that `heal` restarted
    /// are ready. It is not called if one of them does not come back.
    async fn verify_healed(&mut self, _hit: &Hit) -> Result<()> {
        Ok(())
    }

    /// Refuses, with the reason, what cannot work. No cluster exists yet.
    fn check(&self, _scope: &Scope) -> Result<()> {
        Ok(())
    }

    /// Whom it hits if the suite does not say.
    fn default_target(&self, _setting: &Setting) -> Target {
        Target::ONE
    }

    /// What it must have to itself on each target.
    fn claims(&self) -> &'static [Claim] {
        &[Claim::PROCESS]
    }

    /// The exits of its targets that are no `node-crash`, from `inject` until `heal` returns.
    /// Those that it brings about with [`Nodes::kill`] or [`Nodes::stop`] need no excuse.
    fn excuses(&self) -> Option<Excuse> {
        None
    }

    /// The checks that a run leaves out once this fault has started.
    fn disables(&self) -> Vec<Check> {
        Vec::new()
    }

    /// Whether to aim it again if it misses. Not so if a miss is the system's doing, which another
    /// try would hide.
    fn may_retry(&self) -> bool {
        true
    }

    /// Whether it watches all its targets, and hits only the one that it gives to [`Hit::strike`].
    #[doc(hidden)]
    fn strikes_first(&self) -> bool {
        false
    }

    /// What its targets must be given before they first start.
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// What it asks of the engine, besides its [`needs`](Self::needs).
    #[doc(hidden)]
    fn takes(&self) -> Option<Ability> {
        None
    }

    /// Readies the nodes, before any client connects. Of each kind of fault, only the plan's first
    /// is asked.
    async fn prepare(&self, _nodes: &dyn Nodes) -> Result<()> {
        Ok(())
    }

    /// Saves, in the run's folder for logs, what `prepare` has had the nodes gather.
    async fn collect(&self, _nodes: &dyn Nodes, _logs: &Path) -> Result<()> {
        Ok(())
    }

    /// How long it lasts if the suite does not say.
    fn length(&self, _scope: &Scope) -> Length {
        Length::Outage
    }

    /// How long each of `inject`, `verify` and `heal` may take.
    fn deadline(&self, hit: &Hit) -> Duration {
        Duration::from_secs(60) + hit.timing.recovery
    }

    /// A word for its label that tells this use from others, such as a partition's shape.
    fn variant(&self) -> Option<String> {
        None
    }

    /// Why an occurrence of this length would prove little.
    fn warning(&self, _length: Duration, _timing: &Timing) -> Option<String> {
        None
    }
}

/// What [`Fault::verify`] saw. The text goes into the history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Proof {
    /// It took effect, and this is the measurement.
    Effect(String),
    /// It has had no effect yet. If it never has, it has missed.
    Pending(String),
    /// It will have no effect, and can be healed at once.
    Missed(String),
    /// This shows that it can have nothing to act on, and the suite has said that this is no miss.
    NotApplicable(String),
}

/// How long a fault lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Length {
    /// Long enough to be noticed: 1.5 to 2 times [`Timing::detection`].
    Outage,
    /// This long.
    Usually(Duration),
    /// `inject` does it all, in about this time, and healing follows at once. It takes no
    /// `duration`.
    Once(Duration),
}

/// What is known about a fault's use before the cluster starts.
#[derive(Debug)]
#[non_exhaustive]
pub struct Scope<'a> {
    pub setting: &'a Setting,
    /// Every node that it may hit.
    pub candidates: Vec<&'a Node>,
    /// How many of them it hits at once.
    pub count: usize,
    /// Whether the suite gave `from`.
    pub(crate) has_from: bool,
}
