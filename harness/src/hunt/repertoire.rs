//! The moves that can be made on one cluster: its actions, and the triggers that time them.

use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use shakedown_reports::hunt::{Move, Scene};
use smart_default::SmartDefault;

use super::ground::Choices;

/// Longer than a long poll, so that no answer is still under way, and too short to be noticed.
pub(super) const MOMENT: Duration = Duration::from_millis(600);

/// How long a server takes to start.
const BOOT: Duration = Duration::from_secs(4);
/// How long a node takes to react, once it has noticed a fault or been started.
pub(super) const REACTION: Duration = Duration::from_secs(2);

pub(super) struct Repertoire {
    pub(super) actions: IndexMap<String, Action>,
    /// The hooks on one node are in the order in which they are best armed.
    pub(super) triggers: IndexMap<String, Trigger>,
    pub(super) detection: Duration,
    pub(super) brokers: usize,
}

#[derive(Clone, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Action {
    pub(super) step: Value,
    /// The options under which it is fair.
    pub(super) needs: Choices,
    /// It has nothing to hit without them.
    pub(super) transactions: bool,
    /// How often it is chosen, against the others, where no fault is in force.
    #[default(1.0)]
    pub(super) opens: f64,
    /// The same, on top of another fault.
    #[default(1.0)]
    pub(super) follows: f64,
    /// How long it takes at least.
    #[serde(with = "humantime_serde")]
    #[default(MOMENT)]
    pub(super) lasts: Duration,
    /// It is fair, or can be healed, only as the one fault of its episode.
    pub(super) alone: bool,
    /// It needs a cluster that works.
    pub(super) calm: bool,
    /// A held thread would keep it from taking effect.
    pub(super) unhooked: bool,
}

/// Whom an action hits, seen from the node that its episode is about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aim {
    Here,
    Another,
    Rest,
    /// Whoever has some role.
    Server,
    /// Clients, or nobody in particular.
    Elsewhere,
}

#[derive(Clone, PartialEq)]
pub(super) enum Trigger {
    Hook(Habit),
    /// A regular expression.
    Line(String),
}

/// When and where a hook is likely to be reached.
#[derive(Clone, PartialEq, Deserialize, SmartDefault)]
#[serde(default)]
pub(super) struct Habit {
    #[default(When::Rarely)]
    pub(super) when: When,
    /// The nodes to watch. For calm hooks that is one node, which is held at several at once.
    pub(super) on: Option<String>,
    /// How often it is chosen, against the others.
    #[default(1.0)]
    pub(super) weight: f64,
}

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

impl Action {
    pub(super) fn aim(&self) -> Aim {
        match self.step["target"].as_str() {
            Some("here") => Aim::Here,
            Some("another") => Aim::Another,
            Some("rest") => Aim::Rest,
            None | Some("client" | "clients") => Aim::Elsewhere,
            Some(_) => Aim::Server,
        }
    }

    pub(super) fn hits_a_server(&self) -> bool {
        self.aim() != Aim::Elsewhere
    }

    pub(super) fn restarts(&self) -> bool {
        self.hits_a_server() && ["kill", "stop", "wipe"].iter().any(|it| self.step["kind"] == *it)
    }

    /// Only one fault can have a server's process. One that restarts it has it until it is ready.
    fn takes_a_process(&self) -> bool {
        self.restarts() || (self.hits_a_server() && self.step["kind"] == "pause")
    }

    /// It would wait in vain for a process that another fault has, or be wasted on its node.
    pub(super) fn needs_a_free_node(&self) -> bool {
        self.takes_a_process() || self.aim() == Aim::Another
    }
}

impl Trigger {
    pub(super) fn is(&self, wanted: When) -> bool {
        self.habit().is_some_and(|it| it.when == wanted)
    }

    /// Whether a move can wait for it. Before any fault, only calm hooks come.
    pub(super) fn can_time(&self, is_first: bool) -> bool {
        !is_first || self.is(When::Calm)
    }

    pub(super) fn habit(&self) -> Option<&Habit> {
        match self {
            Self::Hook(habit) => Some(habit),
            Self::Line(_) => None,
        }
    }
}

/// Where the moves begin that are still in force after these.
pub(super) fn wave_start(moves: &[Move]) -> usize {
    moves.iter().rposition(|it| it.in_recovery).unwrap_or(0)
}

impl Repertoire {
    pub(super) fn of(&self, it: &Move) -> &Action {
        &self.actions[&it.action]
    }

    /// Whether these moves, which another cluster has made, can be made here.
    pub(super) fn has(&self, moves: &[Move]) -> bool {
        let can_make = |(at, it): (usize, &Move)| {
            let fits = |trigger: &Trigger| {
                trigger.can_time(at == 0) && (it.hooks.len() == 1 || trigger.is(When::Calm))
            };
            self.actions.contains_key(&it.action)
                && it.hooks.iter().all(|it| self.triggers.get(it).is_some_and(fits))
        };
        moves.iter().enumerate().all(can_make)
    }

    /// What a move after `earlier` finds.
    pub(super) fn scene(&self, earlier: &[Move], in_recovery: bool) -> Scene {
        let (healed, in_force) =
            earlier.split_at(if in_recovery { earlier.len() } else { wave_start(earlier) });
        let hits = |it: &&Move| self.of(it).hits_a_server();
        if in_force.iter().any(|it| hits(&it)) {
            Scene::Faulty
        } else if healed.iter().any(|it| self.of(it).restarts()) {
            Scene::Restarting
        } else if healed.iter().filter(hits).any(|it| it.lingers) {
            Scene::Recovering
        } else {
            Scene::Calm
        }
    }

    /// How long a restart takes. A server may have to be missed before it is let in again.
    pub(super) fn restart_time(&self) -> Duration {
        self.detection.max(BOOT) + REACTION
    }

    /// How long a move's action lasts.
    pub(super) fn length_of(&self, it: &Move) -> Duration {
        self.of(it).lasts + self.detection * u32::from(it.lingers)
    }

    /// Whether a server that these moves restart is probably still away after them.
    pub(super) fn is_restarting_after(&self, moves: &[Move]) -> bool {
        let Some(last) = moves.iter().rposition(|it| self.of(it).restarts()) else { return false };
        let time =
            |it: &Move| self.length_of(it) + if it.hooks.is_empty() { MOMENT } else { REACTION };
        moves[last..].iter().map(time).sum::<Duration>() < self.restart_time()
    }

    /// The places of those of `earlier` that may still have a process when the next move comes.
    pub(super) fn holders(&self, earlier: &[Move], in_recovery: bool) -> Vec<usize> {
        let in_force = if in_recovery { earlier.len() } else { wave_start(earlier) };
        let holds = |&at: &usize| {
            let action = self.of(&earlier[at]);
            action.restarts() || (action.takes_a_process() && at >= in_force)
        };
        (0..earlier.len()).filter(holds).collect()
    }

    /// Whether a move is likely to find its nodes free after `earlier`, and to add something.
    pub(super) fn is_free(&self, earlier: &[Move], next: &Move) -> bool {
        let (holders, action) = (self.holders(earlier, next.in_recovery), self.of(next));
        let repeats = |it: &Move| {
            let other = self.of(it);
            other.step["kind"] == action.step["kind"]
                && other.aim() == action.aim()
                && other.aim() != Aim::Another
        };
        if !next.in_recovery
            && next.hooks.is_empty()
            && earlier[wave_start(earlier)..].iter().any(repeats)
        {
            return false;
        }
        // A hook moves the episode's attention to its own node.
        let hooks = Vec::from_iter(earlier.iter().chain([next]).map(|it| it.hooks.first()));
        let since = hooks.iter().rposition(Option::is_some).unwrap_or(0);
        let aims = holders.iter().map(|&at| (at, self.of(&earlier[at]).aim()));
        let (here, others): (Vec<_>, Vec<_>) =
            aims.partition(|&it| it.0 >= since && it.1 == Aim::Here);
        let others: usize =
            others.iter().map(|it| if it.1 == Aim::Rest { self.brokers - 1 } else { 1 }).sum();
        // Any hook that a fault leads to may be reached by a server on its way back.
        let is_back_here = hooks[since].is_some_and(|it| !self.triggers[it].is(When::Calm))
            && holders.iter().any(|&at| self.of(&earlier[at]).restarts());
        match action.aim() {
            Aim::Here if action.takes_a_process() => {
                here.is_empty() && !is_back_here && others < self.brokers
            }
            // A node that is frozen or starting notices nothing. It would only never get to recover.
            Aim::Here => here.is_empty(),
            Aim::Another => others + 1 < self.brokers,
            Aim::Rest => others == 0,
            Aim::Server | Aim::Elsewhere => true,
        }
    }
}
