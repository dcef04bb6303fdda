//! `expire-session`: a consumer stands still until its group has dropped it, however long its session
//! time-out is. It then wakes as a zombie, with whatever it had polled.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;
use shakedown_nemesis::{
    Ability, Fault, FaultKind, Hit, Length, NodeKind, Proof, Scope, Setting, State, Target,
    async_trait,
};
use tokio::time::{sleep, timeout};

use super::{Admin, ask, one_client, peek};

pub(super) fn kind() -> FaultKind {
    let summary = "Freezes a consumer until its group has dropped it, and for `duration` more";
    FaultKind::new::<ExpireSession>("expire-session", summary)
}

#[derive(Deserialize)]
struct ExpireSession {
    #[serde(skip)]
    proof: Option<Proof>,
}

impl ExpireSession {
    async fn expire(hit: &Hit) -> Result<Proof> {
        let node = &hit.targets[0];
        let address = hit.nodes.address(node)?;
        if !ask::<bool>(hit, Admin::IsMember(address)).await? {
            return Ok(Proof::Missed(format!("{node} is in no group")));
        }
        hit.nodes.pause(node).await?;
        let dropped = timeout(hit.timing.recovery, async {
            while peek(hit, Admin::IsMember(address)).await != Some(false) {
                sleep(Duration::from_millis(250)).await;
            }
        });
        Ok(match hit.stop.run_until_cancelled(dropped).await {
            Some(Ok(())) => {
                Proof::Effect(format!("{node} is frozen, and its group has dropped it"))
            }
            _ => Proof::Missed(format!("{node} is still in its group")),
        })
    }
}

#[async_trait]
impl Fault for ExpireSession {
    async fn inject(&mut self, hit: &Hit) -> Result<()> {
        self.proof = Some(Self::expire(hit).await?);
        Ok(())
    }

    async fn verify(&mut self, _: &Hit) -> Result<Proof> {
        Ok(self.proof.take().expect("it is verified once, after `inject`"))
    }

    async fn heal(&mut self, hit: &Hit) -> Result<()> {
        match hit.nodes.state(&hit.targets[0]).await? {
            State::Paused => hit.nodes.resume(&hit.targets[0]).await,
            _ => Ok(()),
        }
    }

    fn check(&self, scope: &Scope) -> Result<()> {
        let only_clients = scope.candidates.iter().all(|node| node.kind == NodeKind::Client);
        ensure!(only_clients && scope.count == 1, "its target must be one client or instance");
        Ok(())
    }

    fn default_target(&self, setting: &Setting) -> Target {
        one_client(setting)
    }

    /// Time for another member to take its work over.
    fn length(&self, _: &Scope) -> Length {
        Length::Usually(Duration::from_secs(4))
    }

    fn deadline(&self, hit: &Hit) -> Duration {
        3 * hit.timing.recovery
    }

    fn takes(&self) -> Option<Ability> {
        Some(Ability::Pause)
    }
}
