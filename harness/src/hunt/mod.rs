//! `shakedown hunt`: a search over faults, the moments at which they land, and settings.
//!
//! `ground` gives each cluster its settings and its fair moves. `search` chooses the moves of each
//! episode, `script` turns them into steps, and `states` says what they reached. Each cluster is an
//! ordinary run, and one that fails becomes a `finding`.

mod finding;
mod ground;
mod script;
mod search;
mod states;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use shakedown_checker::event::FaultStage;
use shakedown_nemesis::{NodeName, Registry};
use shakedown_reports::hunt::{Entry, Episode, Hunt, HuntEvent, Move};
use shakedown_reports::{RunInfo, RunResult, Status};
use tokio::time::Instant;

pub(crate) use ground::Ground;

use crate::run::{Ended, Episodes, Runner};
use crate::series::Shard;
use ground::Choices;
use script::Repertoire;
use search::Memory;

/// How long one cluster's load lasts. Its start and its final read take a sixth of that again.
const CLUSTER_LIFE: Duration = Duration::from_secs(100);
/// After this many errors in a row, the machine or the suite is broken.
const MOST_ERRORS_IN_A_ROW: usize = 3;

pub(crate) struct Options {
    pub(crate) length: Duration,
    pub(crate) seed: u64,
    pub(crate) shard: Shard,
    pub(crate) is_guided: bool,
    /// For each run's result.
    pub(crate) command: String,
}

/// One start of a hunt.
struct Hunter<'a> {
    hunt: &'a mut Hunt,
    runner: &'a Runner,
    options: &'a Options,
    memory: Memory,
    rng: ChaCha8Rng,
    /// The name of its journal, and the start of its runs' names.
    name: String,
    first_entry: usize,
    last_entry: Instant,
    deadline: Instant,
}

/// Hunts until the time is up. All that comes of it is added to `hunt`.
pub(crate) async fn hunt(
    hunt: &mut Hunt,
    ground: &Ground,
    runner: &Runner,
    faults: &Registry,
    options: &Options,
) -> Result<()> {
    let mut hunter = Hunter::new(hunt, runner, options);
    let mut errors = 0;
    for number in 1.. {
        hunter.confirm_findings(faults).await?;
        if hunter.is_over() || errors == MOST_ERRORS_IN_A_ROW {
            break;
        }
        let status = hunter.try_cluster(ground, format!("{}-{number}", hunter.name)).await?;
        errors = if status == Status::Error { errors + 1 } else { 0 };
        hunter.hunt.write_page()?;
    }
    Ok(())
}

impl<'a> Hunter<'a> {
    fn new(hunt: &'a mut Hunt, runner: &'a Runner, options: &'a Options) -> Self {
        let mut memory = Memory::default();
        hunt.entries.iter().for_each(|it| memory.learn(it));
        let (mut rng, first_entry) = (ChaCha8Rng::seed_from_u64(options.seed), hunt.entries.len());
        // Neither another shard nor a later night repeats these choices.
        rng.set_stream((first_entry as u64) << 16 | u64::from(options.shard.number));
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        let name = format!("{time}-{:06x}", rand::random_range(0..1 << 24));
        let (last_entry, length) =
            (Instant::now(), options.length.min(Duration::from_hours(24 * 365)));
        Self {
            hunt,
            runner,
            options,
            memory,
            rng,
            name,
            first_entry,
            last_entry,
            deadline: last_entry + length,
        }
    }

    fn is_over(&self) -> bool {
        self.runner.interrupt.is_cancelled() || Instant::now() >= self.deadline
    }

    fn note(&mut self, run: &str, event: HuntEvent) -> Result<()> {
        let seconds =
            std::mem::replace(&mut self.last_entry, Instant::now()).elapsed().as_secs_f64();
        let entry = Entry { time: jiff::Timestamp::now(), seconds, run: run.into(), event };
        self.memory.learn(&entry);
        self.hunt.append(&self.name, entry)
    }

    /// Those of an earlier start too, if its time ran out.
    async fn confirm_findings(&mut self, faults: &Registry) -> Result<()> {
        for finding in self.hunt.findings.clone().into_iter().filter(|it| it.bites.is_none()) {
            if !self.is_over() {
                let name = finding.name.clone();
                finding::confirm(self.hunt, finding, self.runner, faults, self.deadline).await?;
                self.note(&name, HuntEvent::Confirmed)?;
            }
        }
        Ok(())
    }

    async fn try_cluster(&mut self, ground: &Ground, run: String) -> Result<Status> {
        let (runner, folder) = (self.runner, self.hunt.dir.join("runs").join(&run));
        let (choices, test) =
            ground.choose(|name, option| self.memory.cost_of(name, option, &mut self.rng))?;
        let repertoire = ground.repertoire(&choices, &test);
        ensure!(!repertoire.actions.is_empty(), "no fault both works and is fair on this system");
        runner.progress.say(&format!(
            "new cluster: {}",
            choices.iter().map(|(name, it)| format!("{name} {it}")).join(", ")
        ));
        self.note(&run, HuntEvent::Start { settings: choices.clone() })?;
        let (seed, command) = (self.rng.random_range(0..1_000_000), self.options.command.clone());
        let origin = RunInfo { suite: "hunt".into(), seed, command, ..RunInfo::default() };

        let (result, keys) = if self.options.is_guided {
            let test = ground.ready_for(&test, &repertoire)?;
            let servers = test.servers().cloned().collect();
            let mut cluster = Cluster {
                hunter: self,
                run: &run,
                choices,
                repertoire,
                servers,
                until: None,
                moves: Vec::new(),
                count: 0,
            };
            let result = runner.run_with(&test, &folder, origin, Some(&mut cluster)).await?;
            let last = script::of(&cluster.moves, &cluster.repertoire, 1);
            (result, test.with_script(&[vec![json!({ "wait": "1s" })], last].concat(), seed))
        } else {
            let length = CLUSTER_LIFE.min(self.deadline.saturating_duration_since(Instant::now()));
            let test = ground.unguided(&test, &repertoire, length)?;
            let result = runner.run(&test, &folder, origin).await?;
            self.note(&run, HuntEvent::Episode(as_one_episode(&result)))?;
            (result, test.resolved(seed))
        };

        let (status, found) = (result.status, finding::of(&result));
        let name = found.as_ref().map(|it| it.name.clone());
        if status != Status::Passed {
            runner.progress.say(result.summary().trim_end());
        }
        match found {
            Some(new) if self.hunt.findings.iter().all(|it| it.name != new.name) => {
                finding::keep(self.hunt, new, &folder, keys)?
            }
            // Hours of these would fill the disk, and the journal has what they tried.
            None if status == Status::Passed => std::fs::remove_dir_all(&folder)?,
            _ => {}
        }
        self.note(&run, HuntEvent::End { status, finding: name })?;
        Ok(status)
    }
}

fn as_one_episode(result: &RunResult) -> Episode {
    let windows = result.faults.iter().flat_map(|it| &it.windows);
    let (faults, commits) = (
        windows.filter(|it| it.took_effect).count() as u64,
        result.analysis.counts.values_committed,
    );
    Episode { moves: Vec::new(), made: 0, faults, commits, states: Vec::new() }
}

/// The episodes of one cluster.
struct Cluster<'a, 'b> {
    hunter: &'a mut Hunter<'b>,
    run: &'a str,
    choices: Choices,
    repertoire: Repertoire,
    servers: Vec<NodeName>,
    until: Option<Instant>,
    /// Those of the latest episode. Once it has ended, only those that were made.
    moves: Vec<Move>,
    count: u32,
}

impl Episodes for Cluster<'_, '_> {
    fn next(&mut self) -> Option<Vec<Value>> {
        let until = *self.until.get_or_insert(Instant::now() + CLUSTER_LIFE);
        if self.count > 0 && (Instant::now() >= until || self.hunter.is_over()) {
            return None;
        }
        let Hunter { memory, options, rng, .. } = self.hunter;
        self.moves = memory.next(&self.repertoire, &self.choices, options.shard, rng);
        self.count += 1;
        Some(script::of(&self.moves, &self.repertoire, self.count))
    }

    fn ended(&mut self, Ended { faults, observations, commits }: &Ended) -> Result<()> {
        let reached = states::reached(observations, &self.servers);
        let states = Vec::from_iter(reached.difference(&self.hunter.memory.states).cloned());
        let effects =
            faults.iter().filter(|it| it.stage == FaultStage::Effect && it.kind != "wait");
        let (moves, made) = (self.moves.clone(), script::moves_made(&self.moves, faults));
        let unreached = moves
            .get(made)
            .and_then(|it| it.hook.as_ref())
            .map(|it| format!("{it} was not reached"));
        let told = moves[..made].iter().map(Move::to_string).chain(unreached).join(", then ");
        self.moves.truncate(made);
        let episode =
            Episode { moves, made, faults: effects.count() as u64, commits: *commits, states };
        self.hunter.note(self.run, HuntEvent::Episode(episode))?;
        let tally = self.hunter.hunt.tally(self.hunter.first_entry);
        self.hunter.runner.progress.say(&format!("episode: {told}\n  so far: {tally}"));
        Ok(())
    }
}
