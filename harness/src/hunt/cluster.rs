//! The episodes of one cluster, as the run loop asks for them.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};
use shakedown_checker::event::{FaultEvent, FaultStage};
use shakedown_nemesis::NodeName;
use shakedown_reports::hunt::{Episode, HuntEvent, Move};
use shakedown_systems::hooks::HOLD;
use tokio::time::Instant;

use super::ground::Choices;
use super::script::{self, Repertoire};
use super::{Hunter, Job, states};
use crate::run::{Ended, Episodes};
use crate::suite::Test;

/// How long one cluster's load lasts. Its start and its final read take a sixth of that again.
pub(super) const LIFE: Duration = Duration::from_secs(100);

pub(super) struct Cluster<'a, 'b> {
    job: &'a Job<'a, 'b>,
    run: &'a str,
    choices: Choices,
    repertoire: Repertoire,
    servers: Vec<NodeName>,
    until: Option<Instant>,
    /// Each episode's moves, and how many faults it started. Once it has ended, only the moves made.
    episodes: Vec<(Vec<Move>, usize)>,
}

impl<'a, 'b> Cluster<'a, 'b> {
    pub(super) fn new(
        job: &'a Job<'a, 'b>,
        run: &'a str,
        choices: Choices,
        repertoire: Repertoire,
        test: &Test,
    ) -> Self {
        let servers = test.servers().cloned().collect();
        Self { job, run, choices, repertoire, servers, until: None, episodes: Vec::new() }
    }

    /// The number and the script of the episode that started the run's fault of this number, or else
    /// of the last.
    pub(super) fn episode_of(&self, fault: Option<usize>) -> Option<(usize, Vec<Value>)> {
        let mut started = self.episodes.iter().scan(0, |sum, it| {
            *sum += it.1;
            Some(*sum)
        });
        let number = fault.and_then(|fault| started.position(|it| it > fault));
        let number = number.or(self.episodes.len().checked_sub(1))?;
        let script = script::of(&self.episodes[number].0, &self.repertoire, 1);
        Some((number, [vec![json!({ "wait": "1s" })], script].concat()))
    }
}

impl Episodes for Cluster<'_, '_> {
    fn next(&mut self) -> Option<Vec<Value>> {
        let until = *self.until.get_or_insert(Instant::now() + LIFE);
        if !self.episodes.is_empty() && (Instant::now() >= until || self.job.is_over()) {
            return None;
        }
        let Hunter { memory, rng, .. } = &mut *self.job.hunter.lock();
        let moves = memory.next(&self.repertoire, &self.choices, self.job.options.shard, rng);
        let script = script::of(&moves, &self.repertoire, self.episodes.len() as u32 + 1);
        self.episodes.push((moves, 0));
        Some(script)
    }

    fn ended(&mut self, Ended { faults, observations, commits }: &Ended) -> Result<()> {
        let mut reached = states::reached(observations, &self.servers);
        let hunter = &mut *self.job.hunter.lock();
        reached.retain(|it, _| !hunter.memory.states.contains(it));
        let is_action = |it: &&FaultEvent| it.kind != "wait" && it.kind != HOLD;
        let actions = |stage| faults.iter().filter(is_action).filter(move |it| it.stage == stage);
        let begun =
            |&count: &usize| faults[..count].iter().filter(is_action).unique_by(|it| it.id).count();
        let warnings = reached.iter().filter(|it| states::is_warning(it.0));
        let near_misses = warnings.map(|it| begun(it.1)).collect();
        let (planned, started) = self.episodes.last_mut().expect("an episode has begun");
        *started = faults.iter().filter(|it| it.stage == FaultStage::Start).count();
        let made = begun(&faults.len());
        let episode = Episode {
            moves: planned.clone(),
            made,
            missed: actions(FaultStage::Missed).map(|it| it.label.clone()).collect(),
            faults: actions(FaultStage::Effect).count() as u64,
            commits: *commits,
            states: reached.into_keys().collect(),
            near_misses,
        };
        let unreached = planned.split_off(made).into_iter().next().and_then(|it| it.hook);
        let unreached = unreached.map(|it| format!("{it} was not reached"));
        let told = planned.iter().map(Move::to_string).chain(unreached).join(", then ");
        hunter.note(self.run, HuntEvent::Episode(episode))?;
        let tally = hunter.hunt.tally(hunter.first_entry);
        self.job.runner.progress.say(&format!("episode: {told}\n  so far: {tally}"));
        Ok(())
    }
}
