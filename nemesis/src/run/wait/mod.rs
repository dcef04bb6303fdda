//! A script's waits for a condition.

mod log;
mod replicas;

use std::collections::BTreeMap;

use shakedown_checker::event::{FaultEvent, FaultStage};
use tokio::time::timeout;

use self::log::LogWatch;
use self::replicas::ReplicaWatch;
use super::Environment;
use super::targets::Resolver;
use crate::claims::Signals;
use crate::plan::Plan;
use crate::spec::format_time;
use crate::step::{Condition, Wait};

pub(super) struct Waiter<'a> {
    pub(super) replicas: ReplicaWatch<'a>,
    pub(super) logs: LogWatch,
    /// The faults that have started, by id.
    pub(super) faults: BTreeMap<u32, Signals>,
}

impl<'a> Waiter<'a> {
    pub(super) fn new(plan: &'a Plan, environment: &'a Environment) -> Self {
        Self {
            replicas: ReplicaWatch::new(plan, &*environment.service),
            logs: LogWatch::new(plan),
            faults: BTreeMap::new(),
        }
    }

    /// Gives the event that says how the wait ended.
    pub(super) async fn wait(&mut self, wait: &Wait, resolver: &mut Resolver<'_>) -> FaultEvent {
        let (mut seen, mut node) = (String::from("no answer"), None);
        let is_met = async {
            match &wait.condition {
                Condition::Replicas(wanted, key) => {
                    self.replicas.until(*wanted, *key, &mut seen).await;
                }
                Condition::Effect(id) => return self.until_effect(*id, &mut seen).await,
                Condition::Log(line) => {
                    let nodes = resolver.named(&line.target);
                    node = Some(self.logs.until(line, &nodes, &mut seen).await);
                }
            }
            true
        };
        let (stage, detail) = match timeout(wait.limit, is_met).await.ok() {
            Some(true) => (FaultStage::Effect, seen),
            Some(false) => (FaultStage::Missed, seen),
            None => (FaultStage::Missed, format!("not within {}: {seen}", format_time(wait.limit))),
        };
        let nodes = node.iter().map(ToString::to_string).collect();
        if let Condition::Log(line) = &wait.condition
            && let Some(name) = &line.name
        {
            resolver.name(name, node);
        }
        let (id, kind, label) = (wait.id, "wait".into(), wait.label.clone());
        FaultEvent { id, kind, label, stage, nodes, detail: Some(detail) }
    }

    async fn until_effect(&self, id: u32, seen: &mut String) -> bool {
        *seen = "the fault has had no effect".into();
        let Some(signals) = self.faults.get(&id) else { return false };
        let took_effect = *signals.took_effect.wait().await;
        if took_effect {
            *seen = "the fault has taken effect".into();
        }
        took_effect
    }
}
