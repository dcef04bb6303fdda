//! `pause`: a process stands still, as in a long garbage collection.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;

use crate::process::{freeze, prove_state, warn_if_too_short};
use crate::{Ability, Fault, FaultKind, Hit, Proof, State, Timing};

pub(crate) fn kind() -> FaultKind {
    FaultKind::new::<Pause>("pause", "Freezes a process, and later lets it go on")
}

#[derive(Deserialize)]
struct Pause {}

#[async_trait]
impl Fault for Pause {
    async fn inject(&mut self, hit: &Hit) -> Result<()> {
        hit.each(|node| freeze(hit, node)).await.map(drop)
    }

    async fn verify(&mut self, hit: &Hit) -> Result<Proof> {
        prove_state(hit, |state| state == State::Paused).await
    }

    async fn heal(&mut self, hit: &Hit) -> Result<()> {
        let thawed = hit.each(async |node| {
            if hit.nodes.state(node).await? == State::Paused {
                hit.nodes.resume(node).await?;
                ensure!(hit.nodes.state(node).await? != State::Paused, "{node} is still paused");
            }
            Ok(())
        });
        thawed.await.map(drop)
    }

    fn warning(&self, length: Duration, timing: &Timing) -> Option<String> {
        warn_if_too_short(length, timing)
    }

    fn takes(&self) -> Option<Ability> {
        Some(Ability::Pause)
    }
}
