//! An armed fault: which requests it intercepts, and how far it has come.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::control::{ApiFilter, Release, Rule, RuleStatus};
use super::tap::{Frame, WireAction};

/// How long a request waits for a write to be held. A commit can overtake the writes of the very
/// records that it covers, and may be the last for which the client has anything new.
const WAIT_FOR_WRITE: Duration = Duration::from_secs(1);

pub(super) struct ArmedFault {
    pub(super) rule: Rule,
    /// The fault is over, so nothing waits for it any longer.
    pub(super) over: CancellationToken,
    /// Its victim is dead.
    pub(super) killed: CancellationToken,
    /// Until then, it holds writes.
    writes_due: Instant,
    has_held_a_write: CancellationToken,
    state: Mutex<State>,
}

struct State {
    status: RuleStatus,
    random: ChaCha8Rng,
    /// For the one request that it holds now.
    trigger: Option<Trigger>,
}

/// The later request at which a held one is released.
#[derive(Clone)]
pub(super) struct Trigger {
    pub(super) filter: ApiFilter,
    /// If it must be the resend: the partitions, of which it must name one.
    partitions: Vec<(String, i32)>,
    pub(super) is_before: bool,
    pub(super) due: CancellationToken,
    done: CancellationToken,
}

impl Trigger {
    fn matches(&self, request: &Frame) -> bool {
        let overlaps = partitions(request).iter().any(|it| self.partitions.contains(it));
        self.filter.matches(request) && (overlaps || self.partitions.is_empty())
    }

    /// Releases the held request, and waits until the broker has answered it.
    pub(super) async fn release(&self) {
        self.due.cancel();
        self.done.cancelled().await;
    }
}

impl ArmedFault {
    pub(super) fn new(rule: Rule) -> Arc<Self> {
        let random = ChaCha8Rng::seed_from_u64(rule.seed);
        let state = Mutex::new(State { status: RuleStatus::default(), random, trigger: None });
        let (over, killed, has_held_a_write) = Default::default();
        let writes_due = Instant::now() + rule.hold_writes;
        Arc::new(Self { writes_due, has_held_a_write, rule, over, killed, state })
    }

    pub(super) fn status(&self) -> RuleStatus {
        self.state.lock().status.clone()
    }

    /// Returns false if the fault ends with its victim alive.
    pub(super) async fn await_kill(&self) -> bool {
        self.over.run_until_cancelled(self.killed.cancelled()).await.is_some()
    }

    pub(super) fn holds_writes(&self) -> bool {
        Instant::now() < self.writes_due
    }

    /// Returns when a write may go on; or false, if its client was killed meanwhile.
    pub(super) async fn hold_write(&self) -> bool {
        self.has_held_a_write.cancel();
        timeout_at(self.writes_due, self.await_kill()).await != Ok(true)
    }

    /// Delays a request that it would hit, if only it held a write.
    pub(super) async fn await_write(&self, request: &Frame) {
        if self.rule.filter.as_ref().is_none_or(|filter| filter.matches(request)) {
            let due = self.writes_due.min(Instant::now() + WAIT_FOR_WRITE);
            let _ = timeout_at(due, self.has_held_a_write.cancelled()).await;
        }
    }

    /// The trigger of the held request, if this request matches it.
    pub(super) fn trigger(&self, request: &Frame) -> Option<Trigger> {
        self.state.lock().trigger.clone().filter(|trigger| trigger.matches(request))
    }

    pub(super) fn intercept(
        self: &Arc<Self>,
        request: &Frame,
        victim: Option<String>,
    ) -> Option<Interception> {
        let Rule { filter, skip, count, chance, action, release, .. } = &self.rule;
        if filter.as_ref().is_some_and(|filter| !filter.matches(request)) {
            return None;
        }
        let State { status, random, trigger } = &mut *self.state.lock();
        if self.holds_writes() && !self.has_held_a_write.is_cancelled() {
            return None;
        }
        status.matched = status.matched.saturating_add(1);
        let is_ready = status.matched > *skip && status.intercepted < *count && trigger.is_none();
        if !is_ready || !random.random_bool(*chance) {
            return None;
        }
        status.intercepted += 1;
        if *action == WireAction::Hold {
            let (filter, partitions) = match release {
                Release::AfterResend => (ApiFilter::from(request), partitions(request)),
                Release::After(filter) | Release::Before(filter) => (filter.clone(), Vec::new()),
            };
            let (is_before, due, done) =
                (matches!(release, Release::Before(_)), Default::default(), Default::default());
            *trigger = Some(Trigger { filter, partitions, is_before, due, done });
        }
        let what =
            format!("{} (v{}) to {}", ApiFilter::from(request), request.version, request.broker);
        let (armed, trigger) = (self.clone(), trigger.clone());
        Some(Interception { armed, what, victim, trigger, has_fired: false })
    }
}

/// A request that a fault has intercepted. If this is dropped before it fires, the request does not
/// count towards the rule's `count`.
pub(super) struct Interception {
    pub(super) armed: Arc<ArmedFault>,
    /// The request, in words.
    pub(super) what: String,
    pub(super) victim: Option<String>,
    pub(super) trigger: Option<Trigger>,
    has_fired: bool,
}

impl Interception {
    /// Records that the fault has taken effect. If it has a victim, the controller now kills that.
    pub(super) fn fire(&mut self, description: String) {
        self.has_fired = true;
        let status = &mut self.armed.state.lock().status;
        status.fired.get_or_insert(description);
        status.victim.clone_from(&self.victim);
    }
}

impl Drop for Interception {
    fn drop(&mut self) {
        let mut state = self.armed.state.lock();
        state.status.intercepted -= u32::from(!self.has_fired);
        if let Some(trigger) = state.trigger.take() {
            trigger.done.cancel();
        }
    }
}

fn partitions(request: &Frame) -> Vec<(String, i32)> {
    let partitions = request.fields.iter().flat_map(|fields| &fields.partitions);
    partitions.map(|it| (it.topic.clone(), it.partition)).collect()
}
