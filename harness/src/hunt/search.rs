//! Which episode to try next. All that it knows comes from the journal, and no rule names a bug.
//!
//! It takes the least-tried move. A sequence that reached a new state is kept, and grown.
//! Whatever led to a finding is avoided, so that one bug does not hide the next.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use shakedown_reports::hunt::{Entry, Episode, HuntEvent, Move};

use super::ground::{Action, Choices};
use super::script::{Repertoire, Trigger, When};
use crate::series::Shard;

const MOST_MOVES: usize = 5;
/// The share of episodes that grow a kept sequence.
const GROWN_SHARE: f64 = 0.5;
/// The least number of moves. An episode's recovery is most of its cost, so none has just one.
const LENGTHS: [usize; 5] = [2, 3, 3, 4, 4];
/// The share of first moves, and of later ones, that wait for no hook.
const UNHOOKED_SHARES: [f64; 2] = [0.1, 0.4];
/// A finding counts as so many more tries of its moves, and of its settings.
const PENALTY: u32 = 2;

/// What a move follows: the start of a workload, or an action that is in force or has been healed.
#[derive(Clone, PartialEq, Eq, Hash)]
enum After {
    Calm { workload: Option<String> },
    Action { name: String, is_healed: bool },
}

#[derive(Clone, Copy, Default)]
struct Reach {
    hits: u32,
    misses: u32,
}

struct Kept {
    moves: Vec<Move>,
    promise: f64,
}

#[derive(Default)]
pub(super) struct Memory {
    pub(super) states: BTreeSet<String>,
    /// How often each move was made after each sequence.
    sequences: HashMap<Vec<Move>, u32>,
    /// How often each sequence was the start of a longer one.
    growths: HashMap<Vec<Move>, u32>,
    pairs: HashMap<(Option<String>, String), u32>,
    hooks: HashMap<Option<String>, u32>,
    actions: HashMap<String, u32>,
    reach: HashMap<(After, String), Reach>,
    /// The same, after any action.
    reach_at_all: HashMap<String, Reach>,
    options: HashMap<(String, String), u32>,
    kept: Vec<Kept>,
    /// For each run that has not ended: its settings, and the moves made in each episode.
    runs: BTreeMap<String, (Choices, Vec<Vec<Move>>)>,
}

fn after(earlier: &[Move], in_recovery: bool, choices: &Choices) -> After {
    match earlier.last() {
        Some(last) => After::Action { name: last.action.clone(), is_healed: in_recovery },
        None => After::Calm { workload: choices.get("workload").cloned() },
    }
}

impl Memory {
    pub(super) fn learn(&mut self, Entry { run, event, .. }: &Entry) {
        match event {
            HuntEvent::Start { settings } => {
                self.count_options(settings, 1);
                self.runs.insert(run.clone(), (settings.clone(), Vec::new()));
            }
            HuntEvent::Episode(episode) => {
                let (choices, episodes) = self.runs.entry(run.clone()).or_default();
                let made = &episode.moves[..episode.made.min(episode.moves.len())];
                episodes.push(made.into());
                let choices = choices.clone();
                self.learn_episode(episode, made, &choices);
            }
            HuntEvent::End { finding, episode, .. } => {
                if let (Some((choices, episodes)), Some(_)) = (self.runs.remove(run), finding) {
                    let moves =
                        episode.and_then(|it| episodes.get(it).cloned()).unwrap_or_default();
                    self.count_options(&choices, PENALTY);
                    self.count_moves(&moves, PENALTY);
                    self.kept.retain(|it| moves.is_empty() || !it.moves.starts_with(&moves));
                }
            }
            HuntEvent::Confirmed => {}
        }
    }

    /// The runs of a hunt that was killed.
    pub(super) fn open_runs(&self) -> Vec<String> {
        self.runs.keys().cloned().collect()
    }

    fn learn_episode(&mut self, episode: &Episode, made: &[Move], choices: &Choices) {
        let Episode { moves, commits, states, near_misses, .. } = episode;
        for (at, it) in moves.iter().enumerate().take(made.len() + 1) {
            *self.growths.entry(moves[..at].into()).or_default() += 1;
            let Some(hook) = &it.hook else { continue };
            let here =
                self.reach.entry((after(&moves[..at], it.in_recovery, choices), hook.clone()));
            let anywhere = (at > 0).then(|| self.reach_at_all.entry(hook.clone()).or_default());
            for reach in anywhere.into_iter().chain([here.or_default()]) {
                *(if at < made.len() { &mut reach.hits } else { &mut reach.misses }) += 1;
            }
        }
        if *commits == 0 {
            return;
        }
        self.count_moves(made, 1);
        let new = states.iter().filter(|it| self.states.insert((*it).clone())).count();
        // The first episodes see every ordinary line, so a flood of states counts for little.
        self.keep(made, (1.0 + new as f64).ln().min(2.0));
        for (&end, count) in near_misses.iter().counts().into_iter().sorted() {
            // Which of the moves before it mattered is not known, so each ending of them is kept.
            let before = &made[..end.min(made.len())];
            for start in 0..before.len() {
                self.keep(&before[start..], 4.0 * (count as f64).min(2.0));
            }
        }
    }

    fn keep(&mut self, moves: &[Move], promise: f64) {
        if promise > 0.0 && (1..MOST_MOVES).contains(&moves.len()) {
            let mut moves = moves.to_vec();
            moves[0].in_recovery = false;
            self.kept.push(Kept { moves, promise });
        }
    }

    fn count_options(&mut self, choices: &Choices, count: u32) {
        for choice in choices.clone() {
            *self.options.entry(choice).or_default() += count;
        }
    }

    fn count_moves(&mut self, moves: &[Move], count: u32) {
        for (at, Move { hook, action, .. }) in moves.iter().enumerate() {
            *self.sequences.entry(moves[..=at].into()).or_default() += count;
            *self.pairs.entry((hook.clone(), action.clone())).or_default() += count;
            *self.hooks.entry(hook.clone()).or_default() += count;
            *self.actions.entry(action.clone()).or_default() += count;
        }
    }

    /// The least used is the cheapest. Ties fall at random.
    pub(super) fn cost_of(&self, setting: &str, option: &str, rng: &mut impl Rng) -> u64 {
        let uses = self.options.get(&(setting.into(), option.into())).copied().unwrap_or(0);
        u64::from(uses) * 100 + rng.random_range(0..150)
    }

    pub(super) fn next(
        &self,
        all: &Repertoire,
        choices: &Choices,
        shard: Shard,
        rng: &mut impl Rng,
    ) -> Vec<Move> {
        let can_grow =
            |moves: &[Move]| moves.iter().all(|it| all.has(it) && !all.actions[&it.action].alone);
        let can_begin = |it: &Move| it.hook.iter().all(|it| all.is_steady(it));
        let kept = self.kept.iter().filter(|it| can_grow(&it.moves) && can_begin(&it.moves[0]));
        let kept = Vec::from_iter(kept);
        let weight =
            |it: &&Kept| it.promise / f64::from(1 + self.growths.get(&it.moves).unwrap_or(&0));
        let parent =
            kept.choose_weighted(rng, weight).ok().filter(|_| rng.random_bool(GROWN_SHARE));
        let mut moves = parent.map(|it| it.moves.clone()).unwrap_or_default();
        let length = LENGTHS[rng.random_range(0..LENGTHS.len())];
        for _ in 0..length.saturating_sub(moves.len()).max(1) {
            if can_grow(&moves) {
                moves.extend(self.least_tried(&moves, all, choices, shard, rng));
            }
        }
        moves
    }

    fn least_tried(
        &self,
        earlier: &[Move],
        all: &Repertoire,
        choices: &Choices,
        shard: Shard,
        rng: &mut impl Rng,
    ) -> Option<Move> {
        let (lingers, in_recovery) =
            (rng.random_bool(0.5), !earlier.is_empty() && rng.random_bool(0.5));
        let hooks = all.triggers.keys().filter(|it| !earlier.is_empty() || all.is_steady(it));
        let weight = |hook: &&String| {
            let tries = f64::from(self.hooks.get(&Some((*hook).clone())).copied().unwrap_or(0));
            let guess = guess(&all.triggers[*hook], earlier, in_recovery, all);
            // A miss ends the episode, so the chance counts twice.
            self.chance(after(earlier, in_recovery, choices), hook, guess).powi(2)
                / (1.0 + tries).sqrt()
        };
        let hook = Vec::from_iter(hooks).choose_weighted(rng, weight).ok().map(|it| (*it).clone());
        let hook = hook.filter(|_| !rng.random_bool(UNHOOKED_SHARES[earlier.len().min(1)]));
        let is_held = hook.iter().any(|it| matches!(all.triggers[it], Trigger::Hook(_)));
        let fits = |it: &Action| {
            (earlier.is_empty() || !(it.alone || it.first)) && !(is_held && it.unhooked)
        };
        let mut actions = Vec::from_iter(all.actions.iter().enumerate().filter(|it| fits(it.1.1)));
        actions.shuffle(rng);
        let moves = actions.into_iter().map(|(place, (action, _))| {
            // Shards start their episodes with different actions.
            let is_anothers = earlier.is_empty() && place as u32 % shard.of + 1 != shard.number;
            (is_anothers, Move { hook: hook.clone(), action: action.clone(), lingers, in_recovery })
        });
        let least = moves.min_by_key(|(is_anothers, it)| {
            let sequence = [earlier, std::slice::from_ref(it)].concat();
            let pair = self.pairs.get(&(it.hook.clone(), it.action.clone()));
            (*is_anothers, self.sequences.get(&sequence), pair, self.actions.get(&it.action))
        });
        least.map(|it| it.1)
    }

    /// How likely a hook is to be reached. What holds after any action amends the guess for a new one.
    fn chance(&self, after: After, hook: &str, guess: f64) -> f64 {
        let estimate = |reach: Option<&Reach>, guess: f64| {
            let Reach { hits, misses } = reach.copied().unwrap_or_default();
            (f64::from(hits) + guess) / f64::from(hits + 2 * misses + 1)
        };
        let guess = match after {
            After::Calm { .. } => guess,
            After::Action { .. } => guess * estimate(self.reach_at_all.get(hook), 1.0),
        };
        estimate(self.reach.get(&(after, hook.into())), guess)
    }
}

/// How likely a trigger is to come after these moves, before that has been tried.
fn guess(trigger: &Trigger, earlier: &[Move], in_recovery: bool, all: &Repertoire) -> f64 {
    let Some(last) = earlier.last() else { return 1.0 };
    let is_away = all.actions[&last.action].hits_a_server();
    match trigger {
        Trigger::Hook(When::Calm) if is_away && !in_recovery => 0.5,
        Trigger::Hook(When::Calm) => 0.8,
        Trigger::Hook(When::Fault) if is_away && !in_recovery => 1.0,
        // A server that nobody missed has nothing to catch up on.
        Trigger::Hook(When::Recovery) if is_away && in_recovery && last.lingers => 1.0,
        Trigger::Line(_) if is_away => 0.5,
        _ => 0.1,
    }
}
