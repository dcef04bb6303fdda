//! Follows who holds each partition, and what the groups have committed.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use shakedown_checker::event::Note;
use shakedown_checker::event::app::Group;

use super::{Stage, Watcher};
use crate::live::GroupState;
use crate::run::{Unsettled, pause};

impl Watcher<'_> {
    pub(crate) async fn follow_groups(&self) -> Result<()> {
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
                state.joined.insert(name.clone());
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
