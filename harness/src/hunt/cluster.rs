//! The episodes of one cluster, as the run loop asks for them.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;
use shakedown_checker::event::FaultStage;
use shakedown_nemesis::{NodeName, Step};
use shakedown_reports::hunt::{Episode, HuntEvent, Move};
use tokio::time::Instant;

use super::repertoire::Repertoire;
use super::script::Script;
use super::search::Search;
use super::{Hunter, Job, states};
use crate::run::{Ended, Episodes};
use crate::suite::Test;

/// How long one cluster's load lasts. Its start and its final read take an eighth of that again.
pub(super) const LIFE: Duration = Duration::from_secs(150);
/// How often a finding's suite plays its episode. Which transaction or partition its faults meet
/// is luck, and another round costs less than another cluster.
const ROUNDS: usize = 2;

pub(super) struct Cluster<'a, 'b> {
    job: &'a Job<'a, 'b>,
    run: &'a str,
    repertoire: Repertoire,
    servers: Vec<NodeName>,
    until: Option<Instant>,
    episodes: Vec<Played>,
}

#[derive(Default)]
struct Played {
    /// Once it has ended, only those that began.
    moves: Vec<Move>,
    /// How many faults it started, holds included.
    started: usize,
    /// How long its recovery took.
    pause: Duration,
}

impl<'a, 'b> Cluster<'a, 'b> {
    pub(super) fn new(
        job: &'a Job<'a, 'b>,
        run: &'a str,
        repertoire: Repertoire,
        test: &Test,
    ) -> Self {
        let servers = test.servers().cloned().collect();
        Self { job, run, repertoire, servers, until: None, episodes: Vec::new() }
    }

    /// The number of the episode that started the run's fault of this number, or else of the last,
    /// and a script that plays it again.
    pub(super) fn episode_of(&self, fault: Option<usize>) -> Option<(usize, Vec<Value>)> {
        let mut started = self.episodes.iter().scan(0, |sum, it| {
            *sum += it.started;
            Some(*sum)
        });
        let number = fault.and_then(|fault| started.position(|it| it > fault));
        let number = number.or(self.episodes.len().checked_sub(1))?;
        let Played { moves, pause, .. } = &self.episodes[number];
        // A replica may not be back in sync after the same pause.
        let is_alone = moves.iter().any(|it| self.repertoire.of(it).alone);
        let rounds = (1..=if is_alone { 1 } else { ROUNDS }).flat_map(|round| {
            [Step::sleep(if round > 1 { *pause } else { Duration::from_secs(1) })]
                .into_iter()
                .chain(Script { moves, all: &self.repertoire, number: round }.steps())
        });
        Some((number, rounds.collect()))
    }
}

impl Episodes for Cluster<'_, '_> {
    fn next(&mut self) -> Option<Vec<Value>> {
        let until = *self.until.get_or_insert(Instant::now() + LIFE);
        if !self.episodes.is_empty() && (Instant::now() >= until || self.job.is_over()) {
            return None;
        }
        let Hunter { memory, rng, .. } = &mut *self.job.hunter.lock();
        let (all, shard) = (&self.repertoire, self.job.options.shard);
        let moves = Search { memory, all, shard, rng }.episode();
        let steps = Script { moves: &moves, all, number: self.episodes.len() + 1 }.steps();
        self.episodes.push(Played { moves, ..Played::default() });
        Some(steps)
    }

    fn ended(&mut self, Ended { stages, observations, commits, pause }: &Ended) -> Result<()> {
        let mut reached = states::reached(observations, &self.servers);
        let hunter = &mut *self.job.hunter.lock();
        reached.retain(|it, _| !hunter.memory.states.contains(it));
        let number = self.episodes.len();
        let played = self.episodes.last_mut().expect("an episode has begun");
        let script = Script { moves: &played.moves, all: &self.repertoire, number };
        let (attempts, begun) = (script.attempts(stages), script.begun(stages));
        let warnings = reached.iter().filter(|it| states::is_warning(it.0));
        let near_misses = warnings.map(|it| script.begun(&stages[..*it.1])).collect();
        played.moves.truncate(begun);
        played.started = stages.iter().filter(|it| it.1 == FaultStage::Start).count();
        played.pause = *pause;

        let told = attempts.iter().join("; ");
        let episode = Episode {
            faults: attempts.iter().filter(|it| it.took_effect).count() as u64,
            attempts,
            commits: *commits,
            states: reached.into_keys().collect(),
            near_misses,
        };
        hunter.note(self.run, HuntEvent::Episode(episode))?;
        let tally = hunter.hunt.tally(hunter.first_entry);
        self.job.runner.progress.say(&format!("episode: {told}\n  so far: {tally}"));
        Ok(())
    }
}
