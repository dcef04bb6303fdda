//! Feeds the application, follows its outputs and its groups, and keeps what they show of its progress.

mod feed;
mod groups;
mod records;

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use shakedown_checker::event::Key;
use shakedown_checker::event::app::Group;
use shakedown_nemesis::NodeName;
use tokio::time::Instant;

use super::inputs::Inputs;
use super::keys::App;
use super::outputs::Outputs;
use super::tally::Tally;
use crate::layout::Layout;
use crate::live::LiveRun;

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
    /// The first output that had a record which the suite does not explain, and why.
    pub(super) misfit: Option<(usize, String)>,
    /// Why the last inputs were not acknowledged, or the last listing failed.
    trouble: Option<String>,
    groups: BTreeMap<String, Group>,
    /// The groups in which a member has held a partition, of any topic.
    joined: BTreeSet<String>,
    /// The instances that hold a partition; `None` until one has.
    holders: Option<BTreeSet<NodeName>>,
    /// When each input key last had progress.
    advanced: BTreeMap<Key, Instant>,
    /// The keys that have been given work since.
    waiting: BTreeSet<Key>,
}

impl State {
    pub(super) fn have_later_groups_joined(&self, app: &App) -> bool {
        app.group.iter().skip(1).all(|name| self.joined.contains(name))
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
                format!(
                    "`{output}` has nothing{trouble}, and no instance has joined `{group}`; does it get `{{{{ brokers }}}}` where it looks for them?"
                )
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
            misfit: None,
            joined: BTreeSet::new(),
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
}
