//! A script's waits for a condition.

use std::collections::BTreeMap;

use itertools::Itertools;
use shakedown_checker::event::{FaultEvent, FaultStage, Key, Replication};
use tokio::time::{sleep, timeout};

use crate::cluster::Service;
use crate::hit::POLL;
use crate::plan::Plan;
use crate::spec::format_time;
use crate::step::{Action, Condition, Step, Wait};

pub(super) struct Waiter<'a> {
    plan: &'a Plan,
    service: &'a dyn Service,
    /// The leaders that a new one must differ from: those before the present faults, or those
    /// that the last such wait found.
    leaders: BTreeMap<Key, String>,
}

impl<'a> Waiter<'a> {
    pub(super) fn new(plan: &'a Plan, service: &'a dyn Service) -> Self {
        Self { plan, service, leaders: BTreeMap::new() }
    }

    pub(super) async fn note_leaders(&mut self) {
        let needs_them = |step: &Step| {
            matches!(step.action, Action::Wait(Wait { condition: Condition::NewLeader, .. }))
        };
        if self.plan.steps.iter().any(needs_them)
            && let Ok(Ok(keys)) =
                timeout(self.plan.setting.timing.recovery, self.service.replication()).await
        {
            self.remember(keys);
        }
    }

    /// Gives the event that says how the wait ended.
    pub(super) async fn wait(&mut self, wait: &Wait) -> FaultEvent {
        let mut seen = String::from("no answer");
        let met = timeout(wait.limit, self.until_met(wait, &mut seen)).await;
        let limit = format_time(wait.limit);
        let (stage, detail) = match met {
            Ok(()) => (FaultStage::Effect, seen),
            Err(_) => (FaultStage::Missed, format!("not within {limit}: {seen}")),
        };
        let (id, kind, label) = (wait.id, "wait".into(), wait.label.clone());
        FaultEvent { id, kind, label, stage, nodes: Vec::new(), detail: Some(detail) }
    }

    async fn until_met(&mut self, wait: &Wait, seen: &mut String) {
        loop {
            match self.service.replication().await {
                Ok(mut keys) => {
                    keys.retain(|held| wait.key.is_none_or(|key| key == held.key));
                    *seen = keys.iter().map(describe).join("; ");
                    if self.is_met(wait.condition, &keys) {
                        if wait.condition == Condition::NewLeader {
                            self.remember(keys);
                        }
                        return;
                    }
                }
                Err(error) => *seen = format!("{error:#}"),
            }
            sleep(POLL).await;
        }
    }

    fn is_met(&self, condition: Condition, keys: &[Replication]) -> bool {
        let has_moved = |held: &Replication| {
            let leaders = held.leader.as_ref().zip(self.leaders.get(&held.key));
            leaders.is_some_and(|(now, before)| now != before)
        };
        !keys.is_empty()
            && match condition {
                Condition::InSync(size) => keys.iter().all(|held| held.in_sync.len() == size),
                Condition::Leader => keys.iter().all(|held| held.leader.is_some()),
                Condition::NewLeader => keys.iter().any(has_moved),
            }
    }

    fn remember(&mut self, keys: Vec<Replication>) {
        self.leaders.extend(keys.into_iter().filter_map(|held| Some((held.key, held.leader?))));
    }
}

fn describe(held: &Replication) -> String {
    let leader = held.leader.as_deref().unwrap_or("none");
    format!("key {}: leader {leader}, in sync [{}]", held.key, held.in_sync.join(", "))
}
