//! What the faults that end, freeze or restart a process share.

use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Itertools;
use shakedown_checker::event::Replication;
use smart_default::SmartDefault;
use tokio::time::{Instant, sleep, timeout};

use crate::cluster::{NodeName, State, Timing};
use crate::fault::Proof;
use crate::hit::{Hit, POLL};
use crate::report::Refused;
use crate::spec::{Time, format_time};

const OUTPUT_DELAY: Duration = Duration::from_secs(1);

/// How long a process has to end after SIGTERM.
#[derive(Clone, Copy, serde::Deserialize, SmartDefault)]
pub(crate) struct Grace(#[default(Time(Duration::from_secs(30)))] Time);

impl Grace {
    pub(crate) const DOC: &str = "how long to wait before SIGKILL (default: 30s)";

    pub(crate) async fn stop(self, hit: &Hit, node: &NodeName) -> Result<()> {
        hit.nodes.stop(node, self.0.0).await
    }

    /// How long `count` nodes may take to stop and be back, one after the other.
    pub(crate) fn deadline(self, hit: &Hit, count: usize) -> Duration {
        (self.0.0 + hit.timing.start_limit() * 2) * count as u32
    }
}

/// A process that had to be killed, or that crashed on its way out, has not shut down.
pub(crate) fn is_graceful(state: State) -> bool {
    const BY_SIGTERM: i64 = 128 + 15;
    matches!(state, State::Exited { code: 0 | BY_SIGTERM })
}

/// A server that stops alone and has the default time is itself to blame for not shutting down.
pub(crate) fn blame_shutdown(proof: Proof, grace: Option<Grace>) -> Result<Proof> {
    match (proof, grace) {
        (Proof::Missed(why), None) => bail!(Refused(format!("it did not shut down: {why}"))),
        (proof, _) => Ok(proof),
    }
}

/// An effect if every target's state is as wanted.
pub(crate) async fn prove_state(hit: &Hit, is_wanted: fn(State) -> bool) -> Result<Proof> {
    let states = hit.each(|node| hit.nodes.state(node)).await?;
    Ok(prove(&Vec::from_iter(hit.targets.iter().cloned().zip(states)), is_wanted))
}

pub(crate) fn prove(states: &[(NodeName, State)], is_wanted: fn(State) -> bool) -> Proof {
    let mut seen = states.iter().map(|(node, state)| match state {
        State::Exited { code } => format!("{node} exited with code {code}"),
        _ => format!("{node} is {state}"),
    });
    let seen = seen.join(", ");
    if states.iter().all(|it| is_wanted(it.1)) { Proof::Effect(seen) } else { Proof::Missed(seen) }
}

/// A server that has just crashed cannot be paused, which is no error of ours.
pub(crate) async fn freeze(hit: &Hit, node: &NodeName) -> Result<()> {
    match hit.nodes.pause(node).await {
        Err(_) if matches!(hit.nodes.state(node).await?, State::Exited { .. }) => Ok(()),
        paused => paused,
    }
}

/// Starts a node, and says whether it became ready and in sync, or as an instance got to work. Another
/// fault may keep it out for as long as it lasts. An operator would give up then, rather than take a
/// second node down.
pub(crate) async fn rejoin(hit: &Hit, node: &NodeName) -> Result<bool> {
    let lags = |key: &Replication| key.replicas.contains(&node.0) && !key.in_sync.contains(&node.0);
    let is_instance = hit.node(node)?.is_instance();
    let in_sync = async {
        // What it did before it ended may show a moment later.
        let started = Instant::now() + OUTPUT_DELAY;
        let is_idle = || {
            is_instance && hit.service.at_work_since(started).is_some_and(|it| !it.contains(node))
        };
        while is_idle()
            || hit.service.replication().await.map_or(true, |keys| keys.iter().any(lags))
        {
            sleep(POLL).await;
        }
    };
    let back = async {
        let ready = timeout(hit.timing.start_limit(), hit.await_ready(node)).await;
        let (is_ready, limit) = (ready.unwrap_or(Ok(false))?, hit.timing.recovery);
        if is_ready && timeout(limit, in_sync).await.is_err() {
            let state = if is_instance { "at work" } else { "back in sync" };
            bail!(Refused(format!("{node} was not {state} after {}", format_time(limit))));
        }
        Ok(is_ready)
    };
    hit.restart(node).await?;
    hit.stop.run_until_cancelled(back).await.unwrap_or(Ok(false))
}

/// The warning for a fault that shows only once the cluster notices a silent node.
pub(crate) fn warn_if_too_short(length: Duration, timing: &Timing) -> Option<String> {
    let Timing { detection, detection_setting, .. } = timing;
    (length < *detection).then(|| {
        let (length, detection) = (format_time(length), format_time(*detection));
        format!("lasts {length}, less than {detection_setting} ({detection}), so it proves nothing")
    })
}
