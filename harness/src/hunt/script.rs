//! From an episode's moves to an ordinary script, which `replay` and `shrink` can take.

use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};
use shakedown_reports::hunt::Move;

use super::ground::Action;

/// Long enough for a request or two, and too short to be noticed.
const MOMENT: Duration = Duration::from_millis(300);
const STEADY_WAIT: Duration = Duration::from_secs(2);
/// How long a node takes to react, after it has noticed a fault or been started.
const REACTION: Duration = Duration::from_secs(3);
const RESTART: Duration = Duration::from_secs(3);

/// The moves that can be made on one cluster.
pub(super) struct Repertoire {
    pub(super) actions: IndexMap<String, Action>,
    pub(super) triggers: BTreeMap<String, Trigger>,
    pub(super) detection: Duration,
}

pub(super) enum Trigger {
    Hook(When),
    /// A regular expression.
    Line(String),
}

/// When a hook is likely to be reached.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum When {
    Calm,
    /// As the cluster notices that a server is away.
    Fault,
    /// As that server comes back.
    Recovery,
    Rarely,
}

impl Repertoire {
    pub(super) fn is_steady(&self, hook: &str) -> bool {
        matches!(self.triggers.get(hook), Some(Trigger::Hook(When::Calm)))
    }

    pub(super) fn has(&self, it: &Move) -> bool {
        self.actions.contains_key(&it.action)
            && it.hook.iter().all(|it| self.triggers.contains_key(it))
    }
}

fn time(length: Duration) -> String {
    humantime::format_duration(length).to_string()
}

/// An action's step. `focus` names the node that the episode is about, once there is one.
pub(super) fn aimed(name: &str, action: &Action, focus: Option<&str>) -> Value {
    let mut step = action.step.clone();
    let (target, except) = match (step["target"].as_str(), focus) {
        (Some("here"), Some(focus)) => (json!(focus), None),
        (Some("another"), Some(_)) => (json!("one"), focus),
        (Some("rest"), Some(_)) => (json!("brokers"), focus),
        (Some("here"), None) => (json!("leader"), None),
        (Some("another"), None) => (json!("one"), None),
        (Some("rest"), None) => (json!("majority"), None),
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

/// Each move waits for its hook, acts, and lets the thread go on. `number` keeps the names of one
/// cluster's episodes apart.
pub(super) fn of(moves: &[Move], all: &Repertoire, number: u32) -> Vec<Value> {
    let name = |kind: &str, at: usize| format!("{kind}-{number}-{}", at + 1);
    let trigger = |at: usize| moves.get(at)?.hook.as_ref().map(|hook| (hook, &all.triggers[hook]));
    let restarts = |at: usize| {
        ["kill", "stop", "wipe"].iter().any(|it| all.actions[&moves[at].action].step["kind"] == *it)
    };
    let patience = |at: usize| {
        let is_restarting = at > 0 && moves[at].in_recovery && restarts(at - 1);
        time(all.detection + REACTION + if is_restarting { RESTART } else { Duration::ZERO })
    };
    let arm = |at: usize| {
        let (hook, Trigger::Hook(_)) = trigger(at)? else { return None };
        Some(
            json!({ "kind": "hold", "name": name("hook", at), "hook": hook, "ahead": true, "within": patience(at) }),
        )
    };
    let (mut script, mut focus, mut down) = (Vec::new(), None, Vec::<String>::new());
    for (at, Move { action, lingers, in_recovery, .. }) in moves.iter().enumerate() {
        // A hook that only a fault leads to is armed before that fault, or before its heal.
        let is_armed_early =
            |at| at > 0 && trigger(at).is_some_and(|(hook, _)| !all.is_steady(hook));
        if *in_recovery && at > 0 {
            script.extend(arm(at).filter(|_| is_armed_early(at)));
            script.push(json!({ "heal": name("fault", at - 1) }));
            down.retain(|it| restarts(at - 1) || *it != name("fault", at - 1));
        }
        let within = time(if at == 0 { STEADY_WAIT } else { STEADY_WAIT + all.detection });
        script.extend(trigger(at).map(|(hook, trigger)| match trigger {
            Trigger::Line(pattern) => json!({ "wait": "log", "name": name("hook", at), "pattern": pattern, "limit": patience(at) }),
            Trigger::Hook(_) if is_armed_early(at) => json!({ "wait": "effect", "of": name("hook", at) }),
            Trigger::Hook(_) => json!({ "kind": "hold", "name": name("hook", at), "hook": hook, "within": within }),
        }));
        focus = trigger(at).map(|_| name("hook", at)).or(focus);
        if moves.get(at + 1).is_some_and(|next| !next.in_recovery) && is_armed_early(at + 1) {
            script.extend(arm(at + 1));
        }

        let mut step = aimed(action, &all.actions[action], focus.as_deref());
        step["name"] = json!(name("fault", at));
        if restarts(at) || step["kind"] == "pause" {
            // Only one fault can have a process, and this one would wait for it in vain.
            let except = Vec::from_iter(
                step["except"].as_str().into_iter().chain(down.iter().map(String::as_str)).unique(),
            );
            if !except.is_empty() {
                step["except"] = json!(except);
                if step["target"] == "majority" {
                    step["target"] = json!("brokers");
                }
            }
            down.push(name("fault", at));
        }
        if focus.is_none() && all.actions[action].step["target"] == "here" {
            focus = Some(name("fault", at));
        }
        script.push(step);
        script
            .push(json!({ "wait": time(if *lingers { all.detection + MOMENT } else { MOMENT }) }));
        if let Some((_, Trigger::Hook(_))) = trigger(at) {
            script.push(json!({ "heal": name("hook", at) }));
        }
    }
    script.push(json!({ "heal": "all", "after": time(MOMENT) }));
    script
}
