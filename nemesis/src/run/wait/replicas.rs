//! Waits for leaders and in-sync sets.

use std::collections::BTreeMap;

use itertools::Itertools;
use shakedown_checker::event::{Key, Replication};
use tokio::time::{sleep, timeout};

use crate::cluster::Service;
use crate::hit::POLL;
use crate::plan::Plan;
use crate::step::{Condition, Replicas, conditions};

pub(in crate::run) struct ReplicaWatch<'a> {
    plan: &'a Plan,
    service: &'a dyn Service,
    /// The leaders that a new one must differ from: those before the present faults, or those
    /// that the last such wait found.
    leaders: BTreeMap<Key, String>,
}

impl<'a> ReplicaWatch<'a> {
    pub(super) fn new(plan: &'a Plan, service: &'a dyn Service) -> Self {
        Self { plan, service, leaders: BTreeMap::new() }
    }

    pub(in crate::run) async fn note_leaders(&mut self) {
        let needs_them = |it: &Condition| matches!(it, Condition::Replicas(Replicas::NewLeader, _));
        if conditions(&self.plan.steps).any(needs_them)
            && let Ok(Ok(keys)) =
                timeout(self.plan.setting.timing.recovery, self.service.replication()).await
        {
            self.remember(keys);
        }
    }

    pub(super) async fn until(&mut self, wanted: Replicas, key: Option<Key>, seen: &mut String) {
        loop {
            match self.service.replication().await {
                Ok(mut keys) => {
                    keys.retain(|held| key.is_none_or(|key| key == held.key));
                    *seen = keys.iter().map(describe).join("; ");
                    if self.is_met(wanted, &keys) {
                        if wanted == Replicas::NewLeader {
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

    fn is_met(&self, wanted: Replicas, keys: &[Replication]) -> bool {
        let has_moved = |held: &Replication| {
            let leaders = held.leader.as_ref().zip(self.leaders.get(&held.key));
            leaders.is_some_and(|(now, before)| now != before)
        };
        !keys.is_empty()
            && match wanted {
                Replicas::InSync(size) => keys.iter().all(|held| held.in_sync.len() == size),
                Replicas::Leader => keys.iter().all(|held| held.leader.is_some()),
                Replicas::NewLeader => keys.iter().any(has_moved),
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
