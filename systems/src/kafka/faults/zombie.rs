//! `zombie`: a client wakes from a pause and commits, though a successor has taken its place.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use shakedown_nemesis::{
    Ability, Fault, FaultKind, Hit, Length, Proof, Refused, Scope, Setting, Share, State, Target,
    async_trait,
};

use super::clients;

pub(super) fn kind() -> FaultKind {
    let summary = "Pauses a client before a commit, lets another take over its id, then wakes it";
    FaultKind::new::<Zombie>("zombie", summary)
}

#[derive(Deserialize)]
struct Zombie {
    #[serde(skip)]
    is_held: bool,
}

#[async_trait]
impl Fault for Zombie {
    async fn inject(&mut self, hit: &Hit) -> Result<()> {
        let client = &hit.targets[0];
        let hold = clients(hit)?.hold_commit(client, hit.timing.recovery);
        // If the run is cut short meanwhile, the client may yet get to its commit.
        let held = hit.stop.run_until_cancelled(hold).await.transpose()?;
        self.is_held = held != Some(false);
        if held == Some(true) {
            hit.nodes.pause(client).await?;
            clients(hit)?.take_over(client).await.map_err(|error| Refused(format!("{error:#}")))?;
        }
        Ok(())
    }

    async fn verify(&mut self, hit: &Hit) -> Result<Proof> {
        let client = &hit.targets[0];
        Ok(match hit.nodes.state(client).await? {
            State::Paused => {
                Proof::Effect(format!("{client} is paused before a commit, and has a successor"))
            }
            State::Running => Proof::Missed(format!("{client} came to no commit")),
            state => Proof::Missed(format!("{client} is {state}")),
        })
    }

    async fn heal(&mut self, hit: &Hit) -> Result<()> {
        if self.is_held {
            let client = &hit.targets[0];
            if hit.nodes.state(client).await? == State::Paused {
                hit.nodes.resume(client).await?;
            }
            clients(hit)?.release_commit(client).await?;
        }
        Ok(())
    }

    fn check(&self, scope: &Scope) -> Result<()> {
        let transactional = &scope.setting.transactional;
        ensure!(!transactional.is_empty(), "the workload has no transactions");
        if let Some(node) = scope.candidates.iter().find(|n| !transactional.contains(&n.name)) {
            bail!("it may hit {}, which runs no transactions", node.name);
        }
        ensure!(scope.count == 1, "it hits one client at a time");
        Ok(())
    }

    fn default_target(&self, setting: &Setting) -> Target {
        let first = setting.roster.iter().find(|node| setting.transactional.contains(&node.name));
        Target::Share(Share::One, first.map(|node| node.group.clone()))
    }

    /// Short, so that the commit meets the successor and not the transaction's own time-out.
    fn length(&self, _: &Scope) -> Length {
        Length::Usually(Duration::from_millis(500))
    }

    fn deadline(&self, hit: &Hit) -> Duration {
        Duration::from_secs(60) + hit.timing.recovery * 3
    }

    fn takes(&self) -> Option<Ability> {
        Some(Ability::Pause)
    }
}
