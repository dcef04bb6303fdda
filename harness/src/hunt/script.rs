//! From an episode's moves to an ordinary script, which `replay` and `shrink` can take, and back.

use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};
use shakedown_checker::event::FaultStage;
use shakedown_nemesis::Step;
use shakedown_reports::hunt::{Attempt, Move, Scene};

use super::repertoire::{
    Action, Aim, Habit, MOMENT, REACTION, Repertoire, Trigger, When, wave_start,
};

/// Long enough for a request or two.
const BLINK: Duration = Duration::from_millis(250);
const STEADY_WAIT: Duration = Duration::from_secs(2);

/// An episode's moves on one cluster.
pub(super) struct Script<'a> {
    pub(super) moves: &'a [Move],
    pub(super) all: &'a Repertoire,
    /// Keeps the names of one cluster's episodes apart.
    pub(super) number: usize,
}

fn time(length: Duration) -> String {
    humantime::format_duration(length).to_string()
}

/// An action's step. `focus` names the node that the episode is about, once there is one.
pub(super) fn aimed(name: &str, action: &Action, focus: Option<&str>) -> Value {
    let mut step = action.step.clone();
    let (target, except) = match (action.aim(), focus) {
        (Aim::Here, Some(focus)) => (json!(focus), None),
        (Aim::Another, Some(_)) => (json!("one"), focus),
        (Aim::Rest, Some(_)) => (json!("brokers"), focus),
        (Aim::Here, None) => (json!("leader"), None),
        (Aim::Another, None) => (json!("one"), None),
        (Aim::Rest, None) => (json!("majority"), None),
        _ => (step["target"].take(), None),
    };
    let keys = step.as_object_mut().expect("an action is a map");
    keys.extend([
        ("target".into(), target),
        ("except".into(), json!(except)),
        ("label".into(), json!(name)),
    ]);
    keys.retain(|_, it| !it.is_null());
    step
}

impl Script<'_> {
    /// Each move waits for its hooks, acts, and lets the threads go on.
    pub(super) fn steps(&self) -> Vec<Value> {
        let (mut steps, mut focus) = (Vec::new(), None);
        for (at, it) in self.moves.iter().enumerate() {
            let action = self.all.of(it);
            if it.in_recovery {
                steps.extend(self.early_hold(at));
                let wave = (wave_start(&self.moves[..at])..at).map(|at| self.fault(at));
                steps.push(json!({ "heal": Vec::from_iter(wave) }));
                // With no gap, there would be no recovery to land in.
                steps.extend(it.hooks.is_empty().then(|| Step::sleep(MOMENT)));
            }
            steps.extend(self.await_hooks(at));
            if !it.hooks.is_empty() {
                focus = Some(self.hook(at, 0));
            }
            if self.moves.get(at + 1).is_some_and(|next| !next.in_recovery) {
                steps.extend(self.early_hold(at + 1));
            }
            steps.push(self.strike(at, focus.as_deref()));
            if focus.is_none() && action.aim() == Aim::Here {
                focus = Some(self.fault(at));
            }
            steps.push(Step::sleep(self.all.length_of(it)));
            if let Some(Trigger::Hook(..)) = self.trigger(at) {
                // Those that hold up the others go on first, and each is done before the next goes.
                for place in (0..it.hooks.len()).rev() {
                    steps.extend([json!({ "heal": self.hook(at, place) }), Step::sleep(BLINK)]);
                }
            }
        }
        steps.push(json!({ "heal": "all" }));
        steps
    }

    /// What came of each move, up to the first that never began.
    pub(super) fn attempts(&self, stages: &[(String, FaultStage)]) -> Vec<Attempt> {
        let has = |name: String, stage| stages.contains(&(name, stage));
        let begun = self.begun(stages);
        // A first hook is not even armed if nobody has the role that it is to watch.
        let is_awaited = |&(at, it): &(usize, &Move)| {
            let is_first_hook = at == 0 && !it.hooks.is_empty();
            at < begun
                || is_first_hook
                || (at == begun && has(self.hook(at, 0), FaultStage::Missed))
        };
        let attempt = |(at, it): (usize, &Move)| {
            let awaited = it.hooks.iter().enumerate().filter(|it| at < begun || it.0 == 0);
            let unreached = awaited.filter(|it| !has(self.hook(at, it.0), FaultStage::Effect));
            Attempt {
                planned: it.clone(),
                scene: self.scene(at),
                unreached: unreached.map(|it| it.1.clone()).collect(),
                took_effect: has(self.fault(at), FaultStage::Effect),
            }
        };
        self.moves.iter().enumerate().take_while(is_awaited).map(attempt).collect()
    }

    /// How many of the moves had come to their action by the last of these stages.
    pub(super) fn begun(&self, stages: &[(String, FaultStage)]) -> usize {
        let has_begun = |&at: &usize| stages.iter().any(|it| it.0 == self.fault(at));
        (0..self.moves.len()).take_while(has_begun).count()
    }

    fn fault(&self, at: usize) -> String {
        format!("fault-{}-{}", self.number, at + 1)
    }

    fn hook(&self, at: usize, place: usize) -> String {
        format!("hook-{}-{}-{}", self.number, at + 1, place + 1)
    }

    fn trigger(&self, at: usize) -> Option<&Trigger> {
        Some(&self.all.triggers[self.moves[at].hooks.first()?])
    }

    fn scene(&self, at: usize) -> Scene {
        self.all.scene(&self.moves[..at], self.moves[at].in_recovery)
    }

    /// Under a fault nobody may be able to say who has a role, and a step would wait for the answer.
    fn knows_roles(&self, at: usize) -> bool {
        matches!(self.scene(at), Scene::Calm | Scene::Recovering)
    }

    fn patience(&self, at: usize) -> Duration {
        let is_steady = self.trigger(at).is_some_and(|it| it.is(When::Calm));
        match self.scene(at) {
            Scene::Calm => STEADY_WAIT,
            _ if is_steady => STEADY_WAIT + REACTION,
            Scene::Restarting => self.all.restart_time(),
            _ => self.all.detection + REACTION,
        }
    }

    fn hold(&self, at: usize, place: usize, target: Option<&str>) -> Value {
        let (name, hook) = (self.hook(at, place), &self.moves[at].hooks[place]);
        // A wait follows the first, so that a miss ends the episode.
        let (ahead, within) = if place == 0 { (true, self.patience(at)) } else { (false, MOMENT) };
        let mut step = json!({ "kind": "hold", "name": name, "hook": hook, "label": format!("hold {hook}"), "ahead": ahead, "within": time(within) });
        if let Some(target) = target {
            step["target"] = json!(target);
        }
        step
    }

    /// A hook that only a fault leads to is armed before that fault, or before its heal.
    fn early_hold(&self, at: usize) -> Option<Value> {
        let Habit { when, on, .. } = self.trigger(at)?.habit()?;
        (*when != When::Calm).then(|| self.hold(at, 0, on.as_deref()))
    }

    fn await_hooks(&self, at: usize) -> Vec<Value> {
        let first = self.hook(at, 0);
        let reached = json!({ "wait": "effect", "of": first });
        match self.trigger(at) {
            None => Vec::new(),
            Some(Trigger::Line(pattern)) => {
                vec![
                    json!({ "wait": "log", "name": first, "pattern": pattern, "limit": time(self.patience(at)) }),
                ]
            }
            Some(Trigger::Hook(Habit { when: When::Calm, on, .. })) => {
                let role = on.as_deref().filter(|_| self.knows_roles(at));
                let others =
                    (1..self.moves[at].hooks.len()).map(|it| self.hold(at, it, Some(&first)));
                [self.hold(at, 0, role), reached].into_iter().chain(others).collect()
            }
            Some(Trigger::Hook(..)) => vec![reached],
        }
    }

    fn strike(&self, at: usize, focus: Option<&str>) -> Value {
        let it = &self.moves[at];
        let mut step = aimed(&it.action, self.all.of(it), focus);
        step["name"] = json!(self.fault(at));
        if step["target"] == "leader" && self.scene(at) == Scene::Faulty {
            step["target"] = json!("one");
        }
        let holders = self.all.holders(&self.moves[..at], it.in_recovery);
        if self.all.of(it).needs_a_free_node() && !holders.is_empty() {
            let spared = step["except"].as_str().map(String::from);
            let spared = spared.into_iter().chain(holders.into_iter().map(|at| self.fault(at)));
            step["except"] = json!(Vec::from_iter(spared.unique()));
            if step["target"] == "majority" {
                step["target"] = json!("brokers");
            }
        }
        step
    }
}
