//! Feeds the application, and follows its outputs and its groups.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Itertools;
use parking_lot::Mutex;
use shakedown_checker::event::app::{Content, Group, Record, Yield};
use shakedown_checker::event::{Key, Note, Offset, Outcome, Value};
use shakedown_nemesis::NodeName;
use tokio::time::{Instant, sleep, sleep_until};

use super::NOTE_RECORDS;
use super::inputs::{Inputs, Made};
use super::keys::App;
use super::outputs::Outputs;
use super::tally::Tally;
use crate::layout::Layout;
use crate::live::{GroupState, LiveRun};
use crate::protocol::Request;
use crate::run::{Unsettled, pause};

const TICK: Duration = Duration::from_millis(50);
/// After the faults, each partition gets about this many more inputs.
const CLOSING_INPUTS: usize = 8;
/// The user's records are sent no faster than would use up the rest in this time, so they never run out.
const RECORDS_LAST_SECONDS: f64 = 30.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Starting,
    Feeding,
    /// The faults are over, and the last inputs are due.
    Closing,
    Closed,
    Over,
}

pub(super) struct Watcher<'a> {
    app: &'a App,
    layout: &'a Layout,
    inputs: &'a Inputs<'a>,
    outputs: &'a Outputs<'a>,
    run: &'a dyn LiveRun,
    pub(super) input_keys: Vec<Key>,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub(super) stage: Stage,
    pub(super) tally: Tally,
    /// The first output that had a record which could not be read, and why.
    pub(super) unreadable: Option<(usize, String)>,
    /// Why the last inputs were not acknowledged, or the last listing failed.
    trouble: Option<String>,
    groups: BTreeMap<String, Group>,
    /// The instances that hold a partition; `None` until one has.
    holders: Option<BTreeSet<NodeName>>,
    /// When each input key last had progress.
    advanced: BTreeMap<Key, Instant>,
    /// The keys that have been given work since.
    waiting: BTreeSet<Key>,
}

impl State {
    pub(super) fn have_later_groups_joined(&self, app: &App) -> bool {
        app.group
            .iter()
            .skip(1)
            .all(|name| self.groups.get(name).is_some_and(|it| !it.holders.is_empty()))
    }

    /// Why the faults cannot begin yet.
    pub(super) fn obstacle(&self, app: &App) -> Option<String> {
        let has_committed = |name: &&String| {
            self.groups.get(*name).is_some_and(|it| it.offsets.iter().any(|it| it.1 > 0))
        };
        let idle = app.group.iter().find(|name| !has_committed(name));
        let trouble = self.trouble.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        Some(match (self.tally.silent_output(), idle) {
            (None, None) => return None,
            (Some(output), None) => format!("`{output}` has nothing{trouble}"),
            (Some(output), Some(group)) if self.holders.is_none() => {
                format!("`{output}` has nothing{trouble}, and no instance has joined `{group}`")
            }
            (Some(output), Some(group)) => {
                format!("`{output}` has nothing{trouble}, and `{group}` has committed nothing")
            }
            (None, Some(group)) => format!(
                "`{group}` has committed nothing; if the offsets are kept elsewhere, leave `group` out"
            ),
        })
    }
}

impl<'a> Watcher<'a> {
    pub(super) fn new(
        app: &'a App,
        layout: &'a Layout,
        inputs: &'a Inputs<'a>,
        outputs: &'a Outputs<'a>,
        run: &'a dyn LiveRun,
    ) -> Self {
        let streams = layout
            .streams
            .iter()
            .filter(|stream| app.input.iter().any(|it| it.topic == stream.name));
        let state = State {
            stage: Stage::Starting,
            tally: Tally::new(outputs.declared()),
            unreadable: None,
            trouble: None,
            groups: BTreeMap::new(),
            holders: None,
            advanced: BTreeMap::new(),
            waiting: BTreeSet::new(),
        };
        Self {
            app,
            layout,
            inputs,
            outputs,
            run,
            input_keys: streams.flat_map(|it| it.keys.clone()).collect(),
            state: state.into(),
        }
    }

    fn stage(&self) -> Stage {
        self.state.lock().stage
    }

    /// Sends inputs, and between two sends reads the output topics.
    pub(super) async fn feed(&self, rate: f64) -> Result<()> {
        let keys = (0..self.app.output.len()).flat_map(|it| self.outputs.keys_of(it, self.layout));
        let mut positions = BTreeMap::from_iter(keys.map(|key| (key, 0)));
        let (limit, closing) = (
            self.inputs.limit().unwrap_or(Value::MAX),
            (CLOSING_INPUTS * self.input_keys.len()) as Value,
        );
        let most = if rate > 0.0 {
            rate.min(NOTE_RECORDS as f64 / TICK.as_secs_f64())
        } else {
            f64::INFINITY
        };
        let (mut sent, mut due, mut last) = (0, 0.0, Instant::now());
        while self.stage() != Stage::Over {
            let (stage, left, passed) = (self.stage(), limit - sent, last.elapsed().as_secs_f64());
            last = Instant::now();
            let spare = (left - closing.min(limit / 4)).max(0) as f64;
            due = (due + passed.min(1.0) * most.min(spare / RECORDS_LAST_SECONDS))
                .min(NOTE_RECORDS as f64);
            let count = match stage {
                Stage::Feeding => due as Value,
                Stage::Closing => closing,
                _ => 0,
            };
            due = due.fract();
            let is_acknowledged = self.send(sent, count.min(left)).await?;
            sent += count.min(left);
            if stage == Stage::Closing && is_acknowledged {
                let state = &mut self.state.lock().stage;
                *state = if *state == Stage::Closing { Stage::Closed } else { *state };
            }
            self.read_topics(&mut positions).await?;
            sleep_until(last + TICK).await;
        }
        Ok(())
    }

    /// Sends the `count` inputs that follow the first `sent`.
    async fn send(&self, sent: Value, count: Value) -> Result<bool> {
        if count == 0 {
            return Ok(true);
        }
        let mut batch: Vec<Made> =
            (sent + 1..=sent + count).map(|id| self.inputs.make(id)).try_collect()?;
        self.inputs.encode(&mut batch, self.run).await?;
        let (mut inputs, mut expected) = (Vec::new(), Vec::new());
        for made in batch {
            let key = self.inputs.key_of(&made, self.layout)?;
            self.state.lock().tally.expect(key, &made.input);
            inputs.push((key, made.input.0, made.message));
            expected.push((key, made.input));
        }
        self.run.note(Note::Inputs(expected.iter().map(|it| it.1.clone()).collect()));
        let completion = self.run.feeder(&Request::Feed { inputs }).await?;
        let state = &mut *self.state.lock();
        for ((key, input), offset) in expected.iter().zip(completion.sent()) {
            state.tally.sent(*key, offset, input);
            if offset.is_some() && input.2.iter().any(|it| *it != Yield::Records(0)) {
                state.waiting.insert(*key);
            }
        }
        if let Some(error) = completion.done.error {
            state.trouble = Some(format!("an input was not acknowledged: {error}"));
        }
        Ok(completion.done.outcome == Outcome::Ok)
    }

    async fn read_topics(&self, positions: &mut BTreeMap<Key, Offset>) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let starts = positions.clone().into_iter().collect();
        let messages = self.run.feeder(&Request::Watch { starts }).await?.messages;
        positions.extend(messages.iter().map(|it| (it.0, it.1 + 1)));
        for (output, records) in self.outputs.of_topics(self.layout, &messages, self.run).await? {
            self.saw(output, &records);
        }
        Ok(())
    }

    /// Each listing has all that went before, so only the lines beyond those count.
    pub(super) async fn follow_listings(&self) -> Result<()> {
        let mut known = HashMap::<(usize, Content), usize>::new();
        while self.stage() != Stage::Over {
            let began = Instant::now();
            for output in self.outputs.listings() {
                let listed = self.outputs.list(output, self.run).await;
                self.state.lock().trouble = listed.as_ref().err().cloned();
                let (mut records, mut counts) =
                    (listed.unwrap_or_default(), HashMap::<_, usize>::new());
                records.retain(|Record(_, _, content)| {
                    let count =
                        *counts.entry(content.clone()).and_modify(|it| *it += 1).or_insert(1);
                    let known = known.entry((output, content.clone())).or_default();
                    std::mem::replace(known, count.max(*known)) < count
                });
                self.saw(output, &records);
            }
            // Listing may take no more than a third of the time.
            sleep((2 * began.elapsed()).clamp(5 * TICK, 100 * TICK)).await;
        }
        Ok(())
    }

    fn saw(&self, output: usize, records: &[Record]) {
        let (state, mut keys) = (&mut *self.state.lock(), BTreeSet::new());
        for records in records.chunks(NOTE_RECORDS) {
            self.run.note(Note::Outputs { output, records: records.into() });
        }
        for Record(_, _, content) in records {
            if let Content::Unreadable(why) = content {
                state.unreadable.get_or_insert_with(|| (output, why.clone()));
            }
            let advanced = state.tally.saw(output, content);
            // A total may come from several keys, and commits tell which of those advanced.
            if content.input().is_some() || self.app.group.is_empty() {
                keys.extend(advanced);
            }
        }
        self.credit(state, &keys);
    }

    /// After progress on these input keys, tells the faults since when all keys have had some.
    fn credit(&self, state: &mut State, keys: &BTreeSet<Key>) {
        if keys.is_empty() {
            return;
        }
        let now = Instant::now();
        state.advanced.extend(keys.iter().map(|&key| (key, now)));
        state.waiting.retain(|key| !keys.contains(key));
        let since = state
            .waiting
            .iter()
            .map(|key| state.advanced.get(key).copied())
            .min()
            .unwrap_or(Some(now));
        since.into_iter().for_each(|since| self.run.saw_work(state.holders.as_ref(), since));
    }

    pub(super) async fn follow_groups(&self) -> Result<()> {
        while self.stage() != Stage::Over {
            if let Ok(groups) = self.run.groups().await? {
                self.saw_groups(&groups)?;
            }
            pause().await;
        }
        Ok(())
    }

    fn saw_groups(&self, groups: &[GroupState]) -> Result<()> {
        let (state, mut holders) = (&mut *self.state.lock(), BTreeSet::new());
        let mut advanced = BTreeSet::new();
        for GroupState { name, members, offsets } in groups {
            let mut group =
                Group { name: name.clone(), holders: Vec::new(), offsets: offsets.clone() };
            for member in members.iter().filter(|it| !it.holds.is_empty()) {
                let Some(instance) = self.run.instance_at(member.address) else { continue };
                group
                    .holders
                    .extend(member.holds.iter().flatten().map(|&key| (key, instance.to_string())));
                holders.insert(instance);
            }
            group.holders.sort();
            let before = state.groups.insert(name.clone(), group.clone()).unwrap_or_default();
            for &(key, offset) in offsets.iter().filter(|it| self.input_keys.contains(&it.0)) {
                if !self.app.group.contains(name) {
                    self.run.note(Note::Doubt(format!(
                        "the group `{name}` reads the input, so `group` must name it"
                    )));
                    bail!(Unsettled);
                }
                state.tally.reach(key, offset);
                if offset > before.offsets.iter().find(|it| it.0 == key).map_or(0, |it| it.1) {
                    advanced.insert(key);
                }
            }
            if before != group {
                self.run.note(Note::Group(group));
            }
        }
        if state.holders.is_some() || !holders.is_empty() {
            state.holders = Some(holders);
        }
        state.tally.progress += advanced.len() as u64;
        self.credit(state, &advanced);
        Ok(())
    }
}
