//! Reads what each record of an output says, in a topic or in a service's listing.

use anyhow::Result;
use itertools::Itertools;
use shakedown_checker::event::Key;
use shakedown_checker::event::app::{Content, Output, Record};
use shakedown_nemesis::NodeName;

use super::inputs::{Inputs, whole};
use super::keys::{App, OutputKeys, decoder};
use super::locator::Locator;
use crate::layout::Layout;
use crate::live::LiveRun;
use crate::message::{Binary, Message, Placed};
use crate::run::Answer;

pub(super) struct Outputs<'a> {
    keys: &'a [OutputKeys],
    inputs: &'a Inputs<'a>,
}

impl<'a> Outputs<'a> {
    pub(super) fn new(app: &'a App, inputs: &'a Inputs<'a>) -> Self {
        Self { keys: &app.output, inputs }
    }

    /// As the history has them.
    pub(super) fn declared(&self) -> Vec<Output> {
        let declare = |it: &OutputKeys| Output {
            name: it.name().into(),
            ordered: it.ordered,
            instead_of: self
                .keys
                .iter()
                .positions(|other| it.instead_of.iter().any(|it| it == other.name()))
                .collect(),
        };
        self.keys.iter().map(declare).collect()
    }

    /// The keys of one output's topic.
    pub(super) fn keys_of(&self, output: usize, layout: &Layout) -> std::ops::Range<Key> {
        let stream =
            layout.streams.iter().find(|it| Some(&it.name) == self.keys[output].topic.as_ref());
        stream.map_or(0..0, |it| it.keys.clone())
    }

    /// The records of each output that has any among these messages.
    pub(super) async fn of_topics(
        &self,
        layout: &Layout,
        messages: &[Placed],
        run: &dyn LiveRun,
    ) -> Result<Vec<(usize, Vec<Record>)>> {
        let mut all = Vec::new();
        for (output, keys) in self.keys.iter().enumerate() {
            let range = self.keys_of(output, layout);
            let own = messages.iter().filter(|it| range.contains(&it.0)).collect_vec();
            let mut decoded = Vec::new().into_iter();
            if keys.decode.is_some() {
                let lines =
                    own.iter().filter_map(|it| Some(it.2.value.clone()?.into())).collect_vec();
                decoded = run.convert(&decoder(output), &lines).await?.into_iter();
            }
            let records = own.into_iter().map(|(key, offset, message)| {
                let content = match message.value.as_ref().and_then(|_| decoded.next()) {
                    Some(line) => self.read(
                        output,
                        &Message { value: Some(Binary(line.into())), ..message.clone() },
                    ),
                    None => self.read(output, message),
                };
                Record(Some(*key), *offset, content)
            });
            all.push((output, records.collect_vec()));
        }
        all.retain(|it| !it.1.is_empty());
        Ok(all)
    }

    /// The outputs that a command lists.
    pub(super) fn listings(&self) -> Vec<usize> {
        self.keys.iter().positions(|it| it.service.is_some()).collect()
    }

    pub(super) async fn list(&self, output: usize, run: &dyn LiveRun) -> Answer<Vec<Record>> {
        let OutputKeys { service, command, .. } = &self.keys[output];
        let (service, words) = (
            NodeName(service.clone().unwrap_or_default()),
            command.iter().map(|it| it.0.clone()).collect_vec(),
        );
        let listing = run.command(&service, &words).await;
        let listing = listing
            .map_err(|why| format!("the effects in {service} could not be listed: {why}"))?;
        let lines = (1..).zip(listing.lines().map(str::trim)).filter(|it| !it.1.is_empty());
        let message =
            |line: &str| Message { value: Some(Binary(line.into())), ..Message::default() };
        Ok(lines
            .map(|(number, line)| Record(None, number, self.read(output, &message(line))))
            .collect())
    }

    pub(super) fn read(&self, output: usize, message: &Message) -> Content {
        let OutputKeys { id, part, total, of, .. } = &self.keys[output];
        let read = || {
            if let Some(total) = total {
                let (name, total) =
                    (of.as_ref().unwrap_or(&Locator::Key).find(message)?, total.find(message)?);
                let number = whole(&total)
                    .ok_or_else(|| format!("the total {:.80?} is no whole number", total))?;
                return Ok(Content::Total(name, number));
            }
            let id = self.inputs.id_in(&id.as_ref().unwrap_or(&Locator::Value).find(message)?)?;
            part.as_ref()
                .map_or(Ok(Content::Of(id)), |it| Ok(Content::PartOf(id, it.find(message)?)))
        };
        read().unwrap_or_else(Content::Unreadable)
    }
}
