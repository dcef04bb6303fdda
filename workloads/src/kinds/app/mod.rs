//! The user's own application, unchanged.
//!
//! **Operations.** The feeder sends inputs, numbered from 1, and watches what comes out. The faults
//! begin once the application has done some work.
//!
//! **The end.** After the faults it gets a last few inputs. When it has caught up it is stopped, each
//! key gets a sentinel, and the final read has all inputs and outputs.
//!
//! **Promises.** Each input yields what the suite says, once.
//!
//! **Anomalies.** `lost-processing`, `duplicate-processing`, `undercount`, `overcount`,
//! `unexpected-output` and `reordered-processing`, and those of a log in the inputs.

mod drive;
mod inputs;
mod keys;
mod locator;
mod one_or_more;
mod outputs;
mod tally;
#[cfg(test)]
mod tests;
mod watch;

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Map, Value};
use shakedown_checker::event::{Guarantee, Model, Note};
use shakedown_nemesis::{NodeName, SpecError};

use crate::definition::{Definition, Entry};
use crate::generator::Generator;
use crate::layout::{Layout, Stream};
use crate::live::LiveRun;
use crate::options::Options;
use crate::protocol::Request;
use crate::run::{HealedRun, give_up_reading, pause};
use crate::sentinels::{self, Sentinels};
use inputs::Inputs;
use keys::App;
use outputs::Outputs;

/// The most records in one line of the history.
const NOTE_RECORDS: usize = 1000;

pub(super) fn entry() -> Entry {
    let summary = "your own application, unchanged, turns inputs into outputs";
    Entry::of::<App>(Model::App, Guarantee::ExactlyOnce, summary)
}

/// What a system must know of an application in order to run it. Programs are as the suite has them.
pub struct Application {
    /// The first key that it needs and the suite lacks.
    pub missing_key: Option<&'static str>,
    pub instances: Value,
    pub services: Map<String, Value>,
    /// Each encoder's and decoder's node, its keys under `workload`, and its program.
    pub codecs: Vec<(NodeName, Vec<String>, Value)>,
    /// Its input and output topics.
    pub topics: Vec<String>,
    pub groups: Vec<String>,
    /// Whether any of its outputs is a topic.
    pub produces: bool,
    /// How long it may make no progress.
    pub recovery: Duration,
}

#[async_trait]
impl Definition for App {
    fn validate(&self) -> Result<(), SpecError> {
        self.check()?;
        Inputs::new(self).map(drop)
    }

    fn unused_options(&self) -> &'static [&'static str] {
        &["client", "clients", "consumer", "payload_bytes", "producer", "readers"]
    }

    fn layout(&self, options: &Options) -> Layout {
        let streams = Stream::lay_out(options, 0, |name| name.unwrap_or("input").into());
        Layout {
            streams: streams.into_iter().map(|it| Stream { has_messages: true, ..it }).collect(),
            clients: Vec::new(),
            transactions: false,
            activities: Vec::new(),
        }
    }

    fn application(&self) -> Option<Application> {
        let required = [
            ("app", self.app.is_null()),
            ("input", self.input.is_empty()),
            ("output", self.output.is_empty()),
        ];
        Some(Application {
            missing_key: required
                .into_iter()
                .find_map(|(key, is_missing)| is_missing.then_some(key)),
            instances: self.app.clone(),
            services: self.services.clone(),
            codecs: self.codecs(),
            topics: self.topics().cloned().collect(),
            groups: self.group.to_vec(),
            produces: self.output.iter().any(|it| it.topic.is_some()),
            recovery: self.recovers_within,
        })
    }

    fn next(&self, _: &mut Generator) -> Request {
        unreachable!("it has no clients")
    }

    async fn accompany(&self, options: &Options, run: &dyn LiveRun) -> Result<()> {
        drive::drive(self, &self.layout(options), options.rate, run).await
    }

    async fn final_read(
        &self,
        layout: &Layout,
        ends: &Sentinels,
        run: &mut dyn HealedRun,
    ) -> Result<()> {
        let Some(messages) = sentinels::read(run, ends).await? else { return Ok(()) };
        let inputs = Inputs::new(self)?;
        let outputs = Outputs::new(self, &inputs);
        let mut all = outputs.of_topics(layout, &messages, run.live()).await?;
        for output in outputs.listings() {
            run.reset_deadline();
            let listed = loop {
                match outputs.list(output, run.live()).await {
                    Ok(records) => break records,
                    Err(why) if run.is_overdue().await? => return give_up_reading(run, &why),
                    Err(_) => pause().await,
                }
            };
            all.push((output, listed));
        }
        for (output, records) in all {
            for records in records.chunks(NOTE_RECORDS) {
                run.note(Note::FinalOutputs { output, records: records.into() });
            }
        }
        run.note(Note::FinalRead { complete: true });
        Ok(())
    }
}
