//! What went into the application, and what came out.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use crate::InputError;
use crate::event::app::{Content, Input, Pipeline, Record, Yield};
use crate::event::{FaultStage, Key, Note, Offset, Outcome, Value};
use crate::history::{Atom, Datum, Flags, History, Position};

pub(super) struct Ledger<'a> {
    pub(super) history: &'a History,
    pub(super) pipeline: &'a Pipeline,
    /// In the order in which they were sent.
    pub(super) inputs: Vec<Fed<'a>>,
    places: HashMap<Value, usize>,
    /// What the final read holds of each output, in order.
    pub(super) outputs: Vec<Vec<Held<'a>>>,
    /// Each output and input for which a dead letter stands in.
    diverted: HashSet<(usize, Value)>,
    /// Each output and input with a record that appeared and that the final read lacks, and when it
    /// appeared.
    pub(super) vanished: HashMap<(usize, Value), Position>,
    pub(super) has_caught_up: bool,
    /// Where each fault took effect, in order.
    effects: Vec<Position>,
}

/// An input, and what became of it in its topic.
pub(super) struct Fed<'a> {
    pub(super) id: Value,
    pub(super) record_key: Option<&'a str>,
    pub(super) yields: &'a [Yield],
    /// The start and the end of its send, unless that failed.
    pub(super) sent: Option<(Position, Position)>,
    pub(super) acknowledged: Option<Position>,
    /// Where the final read first has it.
    pub(super) place: Option<(Key, Offset)>,
    /// How often the final read has it.
    copies: u64,
    /// Whether the application has got past it.
    pub(super) is_due: bool,
    /// When a record that names it first appeared.
    pub(super) first_named: Option<Position>,
}

/// A record in the final read.
#[derive(Clone, Copy)]
pub(super) struct Held<'a> {
    pub(super) record: &'a Record,
    /// When it first appeared.
    pub(super) at: Position,
}

impl Fed<'_> {
    /// How many times its work may rightly show. An input that the broker lost may have been
    /// processed before that, and one that it stored twice may be processed twice.
    pub(super) fn times(&self) -> RangeInclusive<u64> {
        self.is_due.into()..=self.copies.max(self.sent.is_some().into())
    }
}

impl<'a> Ledger<'a> {
    /// `None` if the history describes no application.
    pub(super) fn new(history: &'a History) -> Result<Option<Self>, InputError> {
        let Some(pipeline) = history.run.notes.iter().find_map(|(_, note)| match note {
            Note::Pipeline(pipeline) => Some(pipeline),
            _ => None,
        }) else {
            return Ok(None);
        };
        let effects = history.run.faults.iter().filter(|it| it.1.stage == FaultStage::Effect);
        let mut ledger = Self {
            history,
            pipeline,
            inputs: Vec::new(),
            places: HashMap::default(),
            outputs: vec![Vec::new(); pipeline.outputs.len()],
            diverted: HashSet::default(),
            vanished: HashMap::default(),
            has_caught_up: false,
            effects: effects.map(|it| it.0).collect(),
        };
        ledger.add_inputs()?;
        ledger.place_inputs();
        ledger.add_outputs()?;
        Ok(Some(ledger))
    }

    fn add_inputs(&mut self) -> Result<(), InputError> {
        for (at, note) in &self.history.run.notes {
            let Note::Inputs(inputs) = note else { continue };
            for Input(id, record_key, yields) in inputs {
                if yields.len() != self.outputs.len() {
                    return Err(self
                        .history
                        .error(*at, format!("input {id} needs one yield for each output")));
                }
                if self.places.insert(*id, self.inputs.len()).is_some() {
                    return Err(self.history.error(*at, format!("two inputs have the id {id}")));
                }
                self.inputs.push(Fed {
                    id: *id,
                    record_key: record_key.as_deref(),
                    yields,
                    sent: None,
                    acknowledged: None,
                    place: None,
                    copies: 0,
                    is_due: false,
                    first_named: None,
                });
            }
        }
        Ok(())
    }

    fn place_inputs(&mut self) {
        let history = self.history;
        let mut ends = HashMap::<Key, Offset>::default();
        for (_, note) in &history.run.notes {
            if let Note::CaughtUp(offsets) = note {
                self.has_caught_up = true;
                ends.extend(offsets.iter().copied());
            }
        }
        let number = |atom: Atom| match history.logs.atoms.datum(atom) {
            Datum::Integer(number) => Some(number),
            _ => None,
        };
        for log in &history.logs.keys {
            let Some(key) = number(log.name) else { continue };
            let place = |value| self.places.get(&number(value)?).copied();
            for send in &log.sends {
                let (Some(place), op) = (place(send.value), history.op(send.op)) else { continue };
                let input = &mut self.inputs[place];
                input.sent = (op.outcome != Outcome::Fail).then_some((op.invoked, op.last_event()));
                input.acknowledged = send.offset().map(|_| op.last_event());
            }
            for read in log.reads.iter().filter(|it| history.op(it.op).has(Flags::LAST_ATTEMPT)) {
                let Some(place) = place(read.value) else { continue };
                let input = &mut self.inputs[place];
                input.place.get_or_insert((key, read.offset));
                input.copies += 1;
                input.is_due |= ends.get(&key).is_some_and(|&end| read.offset < end);
            }
        }
    }

    fn add_outputs(&mut self) -> Result<(), InputError> {
        // A listing's lines have no lasting place, so its nth like line is dated by the nth that appeared.
        let mut appeared = HashMap::<_, Position>::default();
        let mut like_lines = HashMap::<_, Offset>::default();
        for (at, note) in &self.history.run.notes {
            let (is_final, output, records) = match note {
                Note::Outputs { output, records } => (false, *output, records),
                Note::FinalOutputs { output, records } => (true, *output, records),
                _ => continue,
            };
            let Some(declared) = self.pipeline.outputs.get(output) else {
                return Err(self.history.error(*at, format!("there is no output {output}")));
            };
            for record @ Record(key, offset, content) in records {
                let mut nth = || {
                    *like_lines
                        .entry((is_final, output, content))
                        .and_modify(|it| *it += 1)
                        .or_default()
                };
                let identity = (output, *key, if key.is_some() { *offset } else { nth() }, content);
                if is_final {
                    self.outputs[output]
                        .push(Held { record, at: appeared.remove(&identity).unwrap_or(*at) });
                    let others = declared.instead_of.iter();
                    self.diverted.extend(others.filter_map(|&it| Some((it, content.input()?))));
                } else {
                    appeared.entry(identity).or_insert(*at);
                    if let Some(place) = self.place_of(content) {
                        self.inputs[place].first_named.get_or_insert(*at);
                    }
                }
            }
        }
        for ((output, .., content), at) in appeared {
            let Some(id) = content.input() else { continue };
            self.vanished.entry((output, id)).and_modify(|it| *it = at.min(*it)).or_insert(at);
        }
        Ok(())
    }

    /// The position among the inputs of the one that a record names.
    pub(super) fn place_of(&self, content: &Content) -> Option<usize> {
        self.places.get(&content.input()?).copied()
    }

    pub(super) fn is_diverted(&self, output: usize, input: &Fed) -> bool {
        self.diverted.contains(&(output, input.id))
    }

    /// Whether a record may be there that could not be read, so that nothing is known to be missing.
    pub(super) fn is_obscure(&self, output: usize) -> bool {
        let outputs = self.pipeline.outputs.iter().zip(&self.outputs).enumerate();
        let related =
            outputs.filter(|(at, (it, _))| *at == output || it.instead_of.contains(&output));
        related
            .flat_map(|(_, (_, held))| held)
            .any(|it| matches!(it.record.2, Content::Unreadable(_)))
    }

    /// The first fault that took effect between two events.
    pub(super) fn fault_between(&self, from: Position, to: Position) -> Option<Position> {
        self.effects
            .get(self.effects.partition_point(|&it| it < from))
            .copied()
            .filter(|&it| it < to)
    }

    /// The last one. An input may wait out one fault, and only be hurt by the next.
    pub(super) fn last_fault_between(&self, from: Position, to: Position) -> Option<Position> {
        let before = &self.effects[..self.effects.partition_point(|&it| it < to)];
        before.last().copied().filter(|&it| it >= from)
    }

    /// A key as Kafka's tools name it, such as `orders-2`.
    pub(super) fn partition(&self, key: Key) -> String {
        let topic = self.pipeline.topics.iter().find(|(_, keys)| keys.contains(&key));
        topic.map_or(format!("key {key}"), |(name, keys)| {
            format!("{name}-{}", key.abs_diff(keys.start))
        })
    }

    /// Such as `input 17 (orders-2, offset 88)`.
    pub(super) fn describe(&self, input: &Fed) -> String {
        let place =
            input.place.map(|(key, offset)| format!(" ({}, offset {offset})", self.partition(key)));
        format!("input {}{}", input.id, place.unwrap_or_default())
    }

    /// Such as `offset 31 of invoices-0`.
    pub(super) fn locate(&self, Record(key, offset, _): &Record) -> String {
        match key {
            Some(key) => format!("offset {offset} of {}", self.partition(*key)),
            None => format!("line {offset} of the listing"),
        }
    }
}
