//! How far the application has come. This says only when to go on; the checker gives the verdict.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use shakedown_checker::event::app::{Content, Input, Output, Yield};
use shakedown_checker::event::{Key, Offset, Value};

pub(super) struct Tally {
    outputs: Vec<Output>,
    /// How many records of each output and input have not appeared, and that input's key.
    missing: HashMap<(usize, Value), (u32, Key)>,
    totals: HashMap<(usize, String), Total>,
    /// For each output and input key, the last acknowledged input that should yield a record.
    tails: BTreeMap<(usize, Key), Value>,
    /// The outputs that should have something, and whether they do.
    has_begun: BTreeMap<usize, bool>,
    /// For each input key, the offset after the last input that was acknowledged or committed.
    ends: BTreeMap<Key, Offset>,
    /// The id of the last input.
    last: Value,
    /// Counts the steps forward. A record that repeats another is none.
    pub(super) progress: u64,
}

#[derive(Default)]
struct Total {
    owed: i128,
    seen: i128,
    /// The keys of the inputs that have not shown in it.
    keys: BTreeSet<Key>,
    /// Whether it has grown since its last input.
    has_grown: bool,
}

/// What of the application's work has not appeared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Missing {
    Nothing,
    /// Some, although later inputs of the same partitions have come through.
    Earlier,
    /// A part of a total that has grown since its last input.
    Part,
    /// That of the last input of some partition or total.
    Latest,
}

impl Tally {
    pub(super) fn new(outputs: Vec<Output>) -> Self {
        let (missing, totals, tails, has_begun, ends) = Default::default();
        Self { outputs, missing, totals, tails, has_begun, ends, last: 0, progress: 0 }
    }

    /// Before the input is sent, since its outputs may come before its acknowledgement.
    pub(super) fn expect(&mut self, key: Key, Input(id, _, yields): &Input) {
        self.last = *id;
        for (output, owed) in yields.iter().enumerate() {
            match owed {
                Yield::Records(0) => continue,
                &Yield::Records(count) => _ = self.missing.insert((output, *id), (count, key)),
                Yield::Adds(name, amount) => {
                    let total = self.totals.entry((output, name.clone())).or_default();
                    total.owed += i128::from(*amount);
                    total.keys.insert(key);
                    total.has_grown = false;
                }
            }
            self.has_begun.entry(output).or_default();
        }
    }

    /// After the input's send. With no offset it may not exist, so nobody waits for it.
    pub(super) fn sent(&mut self, key: Key, offset: Option<Offset>, Input(id, _, yields): &Input) {
        offset.into_iter().for_each(|offset| self.reach(key, offset + 1));
        for (output, owed) in yields.iter().enumerate() {
            match (owed, offset) {
                (Yield::Records(0), _) | (Yield::Adds(..), Some(_)) => {}
                (Yield::Records(_), Some(_)) => _ = self.tails.insert((output, key), *id),
                (Yield::Records(_), None) => _ = self.missing.remove(&(output, *id)),
                (Yield::Adds(name, amount), None) => {
                    self.totals.entry((output, name.clone())).or_default().owed -=
                        i128::from(*amount);
                }
            }
        }
    }

    pub(super) fn reach(&mut self, key: Key, end: Offset) {
        let known = self.ends.entry(key).or_default();
        *known = end.max(*known);
    }

    /// Why no input so far can have caused a record.
    pub(super) fn misfit(&self, output: usize, content: &Content) -> Option<String> {
        match content {
            Content::Unreadable(why) => Some(why.clone()),
            Content::Total(name, total) => (*total != 0
                && !self.totals.contains_key(&(output, name.clone())))
            .then(|| format!("it has a total of {name:.80?}, to which no input adds")),
            Content::Of(id) | Content::PartOf(id, _) => (!(1..=self.last).contains(id))
                .then(|| format!("a record names input {id}, and there is no such input")),
        }
    }

    /// Takes a record, and gives the input keys on which it shows progress.
    pub(super) fn saw(&mut self, output: usize, content: &Content) -> Vec<Key> {
        self.has_begun.insert(output, true);
        let mut keys = Vec::new();
        if let Content::Total(name, seen) = content
            && let Some(total) = self.totals.get_mut(&(output, name.clone()))
            && i128::from(*seen) > total.seen
        {
            (total.seen, total.has_grown) = ((*seen).into(), true);
            keys.extend(&total.keys);
            if total.seen >= total.owed {
                total.keys.clear();
            }
        }
        if let Some(id) = content.input() {
            let diverted = self.outputs[output].instead_of.iter();
            keys.extend(diverted.filter_map(|&it| Some(self.missing.remove(&(it, id))?.1)));
            if let Some((count, key)) = self.missing.remove(&(output, id)) {
                self.missing.extend((count > 1).then_some(((output, id), (count - 1, key))));
                keys.push(key);
            }
        }
        self.progress += u64::from(!keys.is_empty());
        keys
    }

    /// An output that should have something by now, and has nothing; or any, before the first record.
    pub(super) fn silent_output(&self) -> Option<&str> {
        let silent = self.has_begun.iter().find(|it| !it.1).map(|it| *it.0);
        silent.or(self.has_begun.is_empty().then_some(0)).map(|it| self.outputs[it].name.as_str())
    }

    pub(super) fn missing(&self) -> Missing {
        let lacks_tail =
            self.tails.iter().any(|(&(output, _), &id)| self.missing.contains_key(&(output, id)));
        let short = || self.totals.values().filter(|it| it.seen < it.owed);
        match lacks_tail || short().any(|it| !it.has_grown) {
            true => Missing::Latest,
            false if short().next().is_some() => Missing::Part,
            false if self.missing.is_empty() => Missing::Nothing,
            false => Missing::Earlier,
        }
    }

    pub(super) fn ends(&self) -> Vec<(Key, Offset)> {
        self.ends.clone().into_iter().collect()
    }
}
