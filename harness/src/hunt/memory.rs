//! What a hunt has learnt. All of it comes from the journals.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use rand::Rng;
use shakedown_reports::hunt::{Attempt, Entry, Episode, HuntEvent, Move, Scene};

use super::ground::Choices;
use super::repertoire::wave_start;

/// A finding counts as so many more tries of its moves. Its settings count once more, since most
/// had no part in it.
const PENALTY: u32 = 2;
/// So many episodes see mostly ordinary lines for the first time, so their states count for less.
const EARLY_EPISODES: f64 = 20.0;
/// In a longer sequence, nobody knows which moves mattered.
const LONGEST_KEPT: usize = 4;

/// An action in its circumstances. With no `hook`, it stands for all its moments.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Try {
    scene: Scene,
    /// The action that it came on top of.
    after: Option<String>,
    hook: Option<String>,
    action: String,
}

#[derive(Clone, Copy, Default)]
struct Reach {
    hits: u32,
    misses: f64,
}

/// Moves that reached a new state.
pub(super) struct Kept {
    pub(super) moves: Vec<Move>,
    promise: f64,
}

#[derive(Default)]
pub(super) struct Memory {
    pub(super) states: BTreeSet<String>,
    pub(super) kept: Vec<Kept>,
    episodes: u32,
    tries: HashMap<Try, u32>,
    /// How often each sequence was the start of a longer one.
    growths: HashMap<Vec<Move>, u32>,
    reach: HashMap<(Scene, String), Reach>,
    options: HashMap<(String, String), u32>,
    /// For each run that has not ended: its settings, and each of its episodes.
    runs: BTreeMap<String, (Choices, Vec<Vec<Attempt>>)>,
}

/// The tries that the last of some moves is: one for all moments, and one for each hook that it or
/// a fault still in force was timed by.
fn tries_of(moves: &[Move], scene: Scene) -> Vec<Try> {
    let wave = &moves[wave_start(moves)..];
    let Some((last, earlier)) = wave.split_last() else { return Vec::new() };
    let hooks = wave.iter().flat_map(|it| it.hooks.iter().cloned().map(Some));
    let (after, action) = (earlier.last().map(|it| it.action.clone()), &last.action);
    let at = |hook| Try { scene, after: after.clone(), hook, action: action.clone() };
    [None].into_iter().chain(hooks.unique()).map(at).collect()
}

/// The moves that took effect. One that did not may still have healed those before it.
fn moves(attempts: &[Attempt]) -> Vec<Move> {
    let (mut made, mut is_healed) = (Vec::new(), false);
    for attempt in attempts {
        is_healed |= attempt.planned.in_recovery;
        if attempt.took_effect {
            let in_recovery = std::mem::take(&mut is_healed) && !made.is_empty();
            made.push(Move { in_recovery, ..attempt.reached() });
        }
    }
    made
}

impl Memory {
    pub(super) fn learn(&mut self, Entry { run, event, .. }: &Entry) {
        match event {
            HuntEvent::Start { settings } => {
                self.count_options(settings);
                self.runs.insert(run.clone(), (settings.clone(), Vec::new()));
            }
            HuntEvent::Episode(episode) => {
                self.runs.entry(run.clone()).or_default().1.push(episode.attempts.clone());
                self.learn_episode(episode);
            }
            HuntEvent::End { findings, .. } => {
                let (choices, episodes) = self.runs.remove(run).unwrap_or_default();
                if !findings.is_empty() {
                    self.count_options(&choices);
                }
                for attempts in findings.values().flatten().filter_map(|&it| episodes.get(it)) {
                    self.count_tries(attempts, PENALTY);
                    let moves = moves(attempts);
                    self.kept.retain(|it| {
                        !moves.windows(it.moves.len()).any(|part| is_alike(part, &it.moves))
                    });
                }
            }
            HuntEvent::Confirmed => {}
        }
    }

    /// The runs of a hunt that was killed.
    pub(super) fn open_runs(&self) -> Vec<String> {
        self.runs.keys().cloned().collect()
    }

    /// The least used option is the cheapest. Ties fall at random.
    pub(super) fn cost_of(&self, setting: &str, option: &str, rng: &mut impl Rng) -> u64 {
        let uses = self.options.get(&(setting.into(), option.into())).copied().unwrap_or(0);
        u64::from(uses) * 100 + rng.random_range(25..175)
    }

    /// How often the last of these moves has been made in such circumstances, on average.
    pub(super) fn tries(&self, moves: &[Move], scene: Scene) -> f64 {
        let tries = tries_of(moves, scene);
        let sum: u32 = tries.iter().filter_map(|it| self.tries.get(it)).sum();
        f64::from(sum) / tries.len().max(1) as f64
    }

    /// How often a hook has been reached in a scene.
    pub(super) fn hits(&self, scene: Scene, hook: &str) -> u32 {
        self.reach_of(scene, hook).hits
    }

    /// How likely a hook is to be reached. The guess counts as two tries.
    pub(super) fn chance(&self, scene: Scene, hook: &str, guess: f64) -> f64 {
        let Reach { hits, misses } = self.reach_of(scene, hook);
        (f64::from(hits) + 2.0 * guess) / (f64::from(hits + 2) + misses)
    }

    /// How much a sequence is worth growing once more.
    pub(super) fn promise(&self, kept: &Kept) -> f64 {
        kept.promise / f64::from(1 + self.growths.get(&kept.moves).unwrap_or(&0))
    }

    fn reach_of(&self, scene: Scene, hook: &str) -> Reach {
        self.reach.get(&(scene, hook.into())).copied().unwrap_or_default()
    }

    fn learn_episode(&mut self, Episode { attempts, commits, states, near_misses, .. }: &Episode) {
        let planned = Vec::from_iter(attempts.iter().map(|it| it.planned.clone()));
        for (at, attempt @ Attempt { scene, unreached, .. }) in attempts.iter().enumerate() {
            *self.growths.entry(planned[..=at].into()).or_default() += 1;
            for (place, hook) in attempt.planned.hooks.iter().enumerate() {
                let reach = self.reach.entry((*scene, hook.clone())).or_default();
                match unreached.contains(hook) {
                    // The hooks before it may have held every thread that would have come.
                    true => reach.misses += if place == 0 { 1.0 } else { 0.2 },
                    false => reach.hits += u32::from(attempt.has_come()),
                }
            }
        }
        if *commits == 0 {
            return;
        }
        self.episodes += 1;
        self.count_tries(attempts, 1);
        let new = states.iter().filter(|it| self.states.insert((*it).clone())).count();
        let surprise = (f64::from(self.episodes) / EARLY_EPISODES).min(1.0);
        self.keep(&moves(attempts), surprise * (1.0 + new as f64).ln().min(2.0));
        for (&end, count) in near_misses.iter().counts().into_iter().sorted() {
            // Which of the moves before it mattered is not known, so each ending of them is kept.
            let before = moves(&attempts[..end.min(attempts.len())]);
            for start in 0..before.len() {
                self.keep(&before[start..], surprise * 4.0 * (count as f64).min(2.0));
            }
        }
    }

    fn keep(&mut self, moves: &[Move], promise: f64) {
        let is_worth_it = promise > 0.0 && moves.len() <= LONGEST_KEPT;
        if let Some((first, rest)) = moves.split_first().filter(|_| is_worth_it) {
            let moves = [&[Move { in_recovery: false, ..first.clone() }], rest].concat();
            self.kept.push(Kept { moves, promise });
        }
    }

    fn count_options(&mut self, choices: &Choices) {
        for choice in choices.clone() {
            *self.options.entry(choice).or_default() += 1;
        }
    }

    fn count_tries(&mut self, attempts: &[Attempt], count: u32) {
        // An action that misses counts too, or it would be the least tried for ever.
        let moves = Vec::from_iter(attempts.iter().map(Attempt::reached));
        for (at, attempt) in attempts.iter().enumerate().filter(|it| it.1.has_come()) {
            for it in tries_of(&moves[..=at], attempt.scene) {
                *self.tries.entry(it).or_default() += count;
            }
        }
    }
}

fn is_alike(these: &[Move], those: &[Move]) -> bool {
    these.iter().zip(those).all(|(a, b)| (&a.hooks, &a.action) == (&b.hooks, &b.action))
}
