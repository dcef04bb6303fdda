//! Counts every case of an anomaly, and keeps the evidence for only a few.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Anomaly, Example, Finding, Picture, Witness};
use crate::event::Guarantee;
use crate::history::{History, Location, Position};
use crate::text::shorten;
use crate::{Options, Record};

const MAX_WITNESS_CHARACTERS: usize = 400;

/// An [`Example`] whose events have not been looked up yet.
pub(crate) struct Evidence {
    sentence: String,
    key: Option<String>,
    record: Option<Record>,
    events: Vec<Position>,
    picture: Option<Picture>,
}

impl Evidence {
    pub(crate) fn new(sentence: String, events: impl IntoIterator<Item = Position>) -> Self {
        Self {
            sentence,
            key: None,
            record: None,
            events: events.into_iter().collect(),
            picture: None,
        }
    }

    pub(crate) fn key(self, key: impl Into<Option<String>>) -> Self {
        Self { key: key.into(), ..self }
    }

    pub(crate) fn record(self, record: Record) -> Self {
        Self { record: Some(record), ..self }
    }

    pub(crate) fn picture(self, picture: Picture) -> Self {
        Self { picture: Some(picture), ..self }
    }

    fn into_example(self, history: &History, at: Position, allowed: bool) -> Example {
        Example {
            sentence: self.sentence,
            allowed,
            time_ns: history.timed.then(|| history.time(at)),
            key: self.key,
            record: self.record.map(|it| (it.key.name(), it.value.name())),
            events: self.events.iter().sorted().dedup().map(|&it| witness(history, it)).collect(),
            picture: self.picture,
        }
    }
}

fn witness(history: &History, at: Position) -> Witness {
    let Location { start, length, index, line, .. } = history.locations[at as usize];
    let longest = 4 * (MAX_WITNESS_CHARACTERS as u64 + 1);
    let range = start..start + longest.min(length.into());
    let text = match history.source.bytes(range, &mut Vec::new()) {
        Ok(bytes) => shorten(&String::from_utf8_lossy(bytes), MAX_WITNESS_CHARACTERS),
        Err(error) => format!("({error})"),
    };
    Witness { index, line: line.into(), text }
}

/// Orders cases as examples: excused ones last, and otherwise early before late.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    excused: bool,
    at: Position,
}

#[derive(Default)]
struct Cases {
    all: Vec<Position>,
    best: Vec<(Rank, Evidence)>,
}

impl Cases {
    fn offer(&mut self, rank: Rank, most: usize, evidence: impl FnOnce() -> Evidence) {
        let place = self.best.partition_point(|(other, _)| *other <= rank);
        if place < most {
            self.best.insert(place, (rank, evidence()));
            self.best.truncate(most);
        }
    }

    fn into_finding(self, history: &History, is_always_allowed: bool) -> Finding {
        let allowed = is_always_allowed || self.best.iter().all(|(rank, _)| rank.excused);
        let examples = self.best.into_iter().map(|(Rank { excused, at }, it)| {
            it.into_example(history, at, is_always_allowed || excused)
        });
        let times_ns = self.all.iter().map(|&at| history.time(at)).sorted_unstable().collect();
        Finding { count: self.all.len() as u64, allowed, examples: examples.collect(), times_ns }
    }
}

/// The anomalies found so far.
pub(crate) struct Findings {
    cases: BTreeMap<Anomaly, Cases>,
    most_examples: usize,
}

impl Findings {
    pub(crate) fn new(options: &Options) -> Self {
        Self { cases: BTreeMap::new(), most_examples: options.examples.get() }
    }

    /// Empty, for another thread to fill and [`merge`](Self::merge).
    pub(crate) fn fork(&self) -> Self {
        Self { cases: BTreeMap::new(), ..*self }
    }

    /// Counts a case. `evidence` runs only if the case may become an example.
    pub(crate) fn add(
        &mut self,
        anomaly: Anomaly,
        at: Position,
        evidence: impl FnOnce() -> Evidence,
    ) {
        self.add_excusable(anomaly, false, at, evidence);
    }

    /// Counts a case that is allowed, whatever its kind, if it is `excused`.
    pub(crate) fn add_excusable(
        &mut self,
        anomaly: Anomaly,
        excused: bool,
        at: Position,
        evidence: impl FnOnce() -> Evidence,
    ) {
        let cases = self.cases.entry(anomaly).or_default();
        cases.all.push(at);
        cases.offer(Rank { excused, at }, self.most_examples, evidence);
    }

    /// Ties go to `self`, so merging in a fixed order gives the same examples on every run.
    pub(crate) fn merge(&mut self, other: Self) {
        for (anomaly, theirs) in other.cases {
            let ours = self.cases.entry(anomaly).or_default();
            ours.all.extend(theirs.all);
            for (rank, evidence) in theirs.best {
                ours.offer(rank, self.most_examples, || evidence);
            }
        }
    }

    pub(crate) fn finish(
        self,
        history: &History,
        guarantee: Guarantee,
    ) -> BTreeMap<Anomaly, Finding> {
        let finish = |(anomaly, cases): (Anomaly, Cases)| {
            (anomaly, cases.into_finding(history, anomaly.is_allowed_by(guarantee)))
        };
        self.cases.into_iter().map(finish).collect()
    }
}
