//! `redeploy`: an application's instances are replaced one by one. It is not undone.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::process::{Grace, rejoin};
use crate::{Fault, FaultKind, Hit, Length, Node, Proof, Scope, Setting, Target};

pub(crate) fn kind() -> FaultKind {
    let summary = "Replaces an application's instances one by one, each when the last is at work";
    FaultKind::new::<Redeploy>("redeploy", summary)
        .option(
            "to",
            "keys of `app` to change from the test's own, such as `image` (default: none)",
        )
        .option("grace", Grace::DOC)
}

#[derive(Deserialize)]
struct Redeploy {
    #[serde(default)]
    to: Map<String, Value>,
    grace: Option<Grace>,
    #[serde(skip)]
    changes: Vec<String>,
}

#[async_trait]
impl Fault for Redeploy {
    async fn inject(&mut self, hit: &Hit) -> Result<()> {
        for node in &hit.targets {
            self.grace.unwrap_or_default().stop(hit, node).await?;
            let change = format!("{node} has {}", hit.nodes.replace(node, &self.to).await?);
            if !rejoin(hit, node).await? {
                break;
            }
            self.changes.push(change);
        }
        Ok(())
    }

    async fn verify(&mut self, hit: &Hit) -> Result<Proof> {
        Ok(match hit.targets.get(self.changes.len()) {
            Some(node) => Proof::Missed(format!("cut short, as {node} is not at work")),
            None => Proof::Effect(self.changes.join(", ")),
        })
    }

    async fn heal(&mut self, hit: &Hit) -> Result<()> {
        hit.restart_targets().await
    }

    fn check(&self, scope: &Scope) -> Result<()> {
        let is_fit = scope.candidates.iter().all(|it| it.is_instance() && it.group == Node::APP);
        ensure!(is_fit, "it is for the instances of the workload `app`");
        Ok(())
    }

    fn default_target(&self, setting: &Setting) -> Target {
        setting.group_or_clients(Node::APP)
    }

    fn length(&self, scope: &Scope) -> Length {
        Length::Once(scope.setting.timing.detection * scope.count as u32)
    }

    fn deadline(&self, hit: &Hit) -> Duration {
        self.grace.unwrap_or_default().deadline(hit, hit.targets.len())
    }

    fn may_retry(&self) -> bool {
        false
    }
}
