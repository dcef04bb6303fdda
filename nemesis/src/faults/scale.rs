//! `scale`: an application gets one more instance, and later loses it again.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;

use crate::process::{Grace, rejoin};
use crate::{Claim, Fault, FaultKind, Hit, Length, Node, Proof, Scope, Setting, Target, disk};

pub(crate) fn kind() -> FaultKind {
    let summary = "Adds an instance to an application, lets it work, and then removes it";
    FaultKind::new::<Scale>("scale", summary).option("grace", Grace::DOC)
}

#[derive(Deserialize)]
struct Scale {
    grace: Option<Grace>,
    #[serde(skip)]
    has_worked: bool,
}

#[async_trait]
impl Fault for Scale {
    async fn inject(&mut self, hit: &Hit) -> Result<()> {
        self.has_worked = rejoin(hit, &hit.targets[0]).await?;
        Ok(())
    }

    async fn verify(&mut self, hit: &Hit) -> Result<Proof> {
        let node = &hit.targets[0];
        Ok(match self.has_worked {
            true => Proof::Effect(format!("{node} joined, and got to work")),
            false => Proof::Missed(format!("{node} did not get to work")),
        })
    }

    async fn heal(&mut self, hit: &Hit) -> Result<()> {
        let node = &hit.targets[0];
        self.grace.unwrap_or_default().stop(hit, node).await?;
        if hit.node(node)?.data.is_some() {
            disk::erase(hit, node).await?;
        }
        Ok(())
    }

    fn check(&self, scope: &Scope) -> Result<()> {
        let is_fit = scope.candidates.iter().all(|it| it.is_instance() && it.group == Node::SPARE);
        ensure!(is_fit, "it is for the workload `app`, and takes no `target`");
        Ok(())
    }

    fn default_target(&self, setting: &Setting) -> Target {
        setting.group_or_clients(Node::SPARE)
    }

    /// Not the process, which does not run yet.
    fn claims(&self) -> &'static [Claim] {
        &[Claim::DISK]
    }

    fn length(&self, _: &Scope) -> Length {
        Length::Usually(Duration::from_secs(3))
    }

    fn deadline(&self, hit: &Hit) -> Duration {
        self.grace.unwrap_or_default().deadline(hit, 1)
    }

    fn may_retry(&self) -> bool {
        false
    }
}
