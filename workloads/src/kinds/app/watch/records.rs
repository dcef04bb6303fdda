//! Follows the records of the outputs as they appear.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;
use shakedown_checker::event::app::{Content, Record};
use shakedown_checker::event::{Key, Note, Offset};
use tokio::time::{Instant, sleep};

use super::{Stage, Watcher};
use crate::kinds::app::NOTE_RECORDS;
use crate::protocol::Request;

impl Watcher<'_> {
    pub(super) async fn read_topics(&self, positions: &mut BTreeMap<Key, Offset>) -> Result<()> {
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
    pub(crate) async fn follow_listings(&self) -> Result<()> {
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
            sleep((2 * began.elapsed()).clamp(Duration::from_millis(250), Duration::from_secs(5)))
                .await;
        }
        Ok(())
    }

    fn saw(&self, output: usize, records: &[Record]) {
        let (state, mut keys) = (&mut *self.state.lock(), BTreeSet::new());
        for records in records.chunks(NOTE_RECORDS) {
            self.run.note(Note::Outputs { output, records: records.into() });
        }
        for Record(_, _, content) in records {
            if state.misfit.is_none() {
                state.misfit = state.tally.misfit(output, content).map(|why| (output, why));
            }
            let advanced = state.tally.saw(output, content);
            // A total may come from several keys, and commits tell which of those advanced.
            if content.input().is_some() || self.app.group.is_empty() {
                keys.extend(advanced);
            }
        }
        self.credit(state, &keys);
    }
}
