//! Which episode to try next. No rule here names a bug.
//!
//! An episode is a few waves. Each wave opens at some hooks, may lay more faults over its first, and
//! is healed as the next begins. Every move is the least tried in its circumstances. Some episodes
//! begin with a sequence that has reached a new state.

use std::ops::RangeInclusive;
use std::time::Duration;

use rand::Rng;
use rand::seq::IndexedRandom;
use shakedown_reports::hunt::{Move, Scene};

use super::memory::Memory;
use super::repertoire::{Repertoire, Trigger, When, wave_start};
use crate::series::Shard;

/// An episode's recovery is much of its cost, so it has several moves.
const LENGTHS: RangeInclusive<usize> = 4..=7;
/// It goes on while a server restarts, since it must wait for that anyway.
const MOST_MOVES: usize = 12;
/// The share of episodes that grow a kept sequence.
const GROWN_SHARE: f64 = 0.2;
/// The chance that a wave ends after one move, two and three.
const WAVE_ENDS: [f64; 3] = [0.2, 0.7, 1.0];
/// The same after a kept sequence, whose state may last only as long as its faults.
const KEPT_WAVE_ENDS: [f64; 3] = [0.2, 0.2, 1.0];
/// One fault tries them all, at the price of one recovery.
const MOST_HOOKS: usize = 4;
/// A cluster that takes much longer than this to notice a fault is seldom waited for.
const NOTICE: Duration = Duration::from_secs(1);
/// A restart is the dearest fault, so a second in one episode is chosen less, but for the move that
/// grows a kept sequence.
const SECOND_RESTART: f64 = 0.05;

pub(super) struct Search<'a, R> {
    pub(super) memory: &'a Memory,
    pub(super) all: &'a Repertoire,
    pub(super) shard: Shard,
    pub(super) rng: &'a mut R,
}

impl<R: Rng> Search<'_, R> {
    pub(super) fn episode(&mut self) -> Vec<Move> {
        let mut moves = self.parent();
        let kept = moves.len();
        let length = self.rng.random_range(LENGTHS).max(kept + 1);
        while (moves.len() < length || self.all.is_restarting_after(&moves))
            && self.can_grow(&moves)
            && let Some(next) = self.next(&moves, moves.len() == kept)
        {
            moves.push(next);
        }
        moves
    }

    fn can_grow(&self, moves: &[Move]) -> bool {
        moves.len() < MOST_MOVES && moves.iter().all(|it| !self.all.of(it).alone)
    }

    fn parent(&mut self) -> Vec<Move> {
        let kept = self.memory.kept.iter();
        let kept =
            Vec::from_iter(kept.filter(|it| self.all.has(&it.moves) && self.can_grow(&it.moves)));
        let parent = kept.choose_weighted(self.rng, |it| self.memory.promise(it)).ok();
        parent
            .filter(|_| self.rng.random_bool(GROWN_SHARE))
            .map(|it| it.moves.clone())
            .unwrap_or_default()
    }

    fn next(&mut self, earlier: &[Move], are_kept: bool) -> Option<Move> {
        let wave = earlier.len() - wave_start(earlier);
        let ends = if are_kept { KEPT_WAVE_ENDS } else { WAVE_ENDS };
        let in_recovery = wave > 0 && self.rng.random_bool(ends[wave.min(ends.len()) - 1]);
        let (scene, opens) = (self.all.scene(earlier, in_recovery), wave == 0 || in_recovery);
        let noticed_share = NOTICE.div_duration_f64(self.all.detection).powi(2).clamp(0.03, 0.5);
        let hooked_share = match scene {
            Scene::Calm if opens => 0.9,
            Scene::Recovering => 0.7,
            Scene::Restarting => 0.35,
            // What a fault leads to comes only once it is noticed.
            Scene::Calm | Scene::Faulty => noticed_share,
        };
        let is_hooked = self.rng.random_bool(hooked_share);
        let hooks = if is_hooked { self.hooks(scene, earlier.is_empty()) } else { Vec::new() };
        let lingers = self.rng.random_bool(noticed_share);
        let timed = Move { hooks, action: String::new(), lingers, in_recovery };
        let has_restart = earlier.iter().any(|it| self.all.of(it).restarts());
        let restart_weight = if has_restart && !are_kept { SECOND_RESTART } else { 1.0 };
        self.least_tried(earlier, &timed, scene, restart_weight)
    }

    /// Likely hooks that have seldom been held. Several only if they are reached all the time, by
    /// the same node.
    fn hooks(&mut self, scene: Scene, is_first: bool) -> Vec<String> {
        let Self { memory, all, .. } = *self;
        let chance = |hook: &str| memory.chance(scene, hook, guess(&all.triggers[hook], scene));
        // A miss wastes its wait and ends its episode, so the chance counts again and again.
        let weight = |hook: &&String| {
            let given = all.triggers[*hook].habit().map_or(1.0, |it| it.weight);
            given * chance(hook).powi(3) / f64::from(1 + memory.hits(scene, hook)).sqrt()
        };
        let usable = all.triggers.iter().filter(|it| it.1.can_time(is_first));
        let usable = Vec::from_iter(usable.map(|it| it.0));
        let chosen = usable.choose_weighted(self.rng, weight).ok();
        let Some(&chosen) = chosen.filter(|it| is_first || self.rng.random_bool(chance(it))) else {
            return Vec::new();
        };
        let trigger = &all.triggers[chosen];
        let mut hooks = vec![chosen];
        if trigger.is(When::Calm) && trigger.habit().is_some_and(|it| it.on.is_some()) {
            let is_kin = |it: &&String| *it != chosen && all.triggers[*it] == *trigger;
            let kin = Vec::from_iter(usable.into_iter().filter(is_kin));
            let others = kin.choose_multiple_weighted(self.rng, MOST_HOOKS - 1, weight);
            hooks.extend(others.into_iter().flatten());
        }
        hooks.sort_by_key(|it| all.triggers.get_index_of(*it));
        hooks.into_iter().cloned().collect()
    }

    /// `timed` with the action that has been tried least for its weight.
    fn least_tried(
        &mut self,
        earlier: &[Move],
        timed: &Move,
        scene: Scene,
        restart_weight: f64,
    ) -> Option<Move> {
        let Self { memory, all, shard, .. } = *self;
        let is_held = timed.hooks.iter().any(|it| matches!(all.triggers[it], Trigger::Hook(..)));
        let is_steady = timed.hooks.iter().all(|it| all.triggers[it].is(When::Calm));
        let opens = earlier.is_empty() || timed.in_recovery;
        let moves = all.actions.iter().enumerate().filter_map(|(place, (name, action))| {
            let mut next = Move { action: name.clone(), ..timed.clone() };
            if is_held && action.unhooked {
                next.hooks.clear();
            }
            let mut weight = if opens { action.opens } else { action.follows };
            if action.restarts() {
                weight *= restart_weight;
            }
            let fits = weight > 0.0
                && (earlier.is_empty() || !action.alone)
                && (!action.calm || (opens && scene == Scene::Calm && is_steady))
                && all.is_free(earlier, &next);
            let tries = memory.tries(&[earlier, std::slice::from_ref(&next)].concat(), scene);
            // Shards start their episodes with different actions.
            let is_anothers = earlier.is_empty() && place as u32 % shard.of + 1 != shard.number;
            fits.then(|| (is_anothers, (tries + self.rng.random::<f64>()) / weight, next))
        });
        moves.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|it| it.2)
    }
}

/// How likely a trigger is to come in a scene, before that has been tried.
fn guess(trigger: &Trigger, scene: Scene) -> f64 {
    match (trigger.habit().map(|it| it.when), scene) {
        (Some(When::Calm), Scene::Calm) => 0.9,
        (Some(When::Calm), Scene::Recovering) => 0.8,
        (Some(When::Calm), _) => 0.4,
        (Some(When::Fault), Scene::Faulty | Scene::Restarting) => 0.6,
        (Some(When::Recovery), Scene::Recovering | Scene::Restarting) => 0.7,
        (Some(_), _) | (None, Scene::Calm) => 0.05,
        // A log line.
        (None, _) => 0.5,
    }
}
