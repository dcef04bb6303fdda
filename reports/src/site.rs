//! The results below one folder, with shards merged into nights.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::Timestamp;

use crate::gate::{self, Gate};
use crate::hunt::Hunt;
use crate::suite::{StoredRun, StoredSuite, SummaryTable, apply_reruns, are_of_one_night};

#[derive(Default)]
pub(crate) struct Site {
    /// The nights of each suite, the earliest first.
    pub(crate) suites: BTreeMap<String, Vec<Night>>,
    pub(crate) hunts: Vec<Hunt>,
    /// Runs that belong to no suite folder.
    pub(crate) lone_runs: Vec<PathBuf>,
    /// What could not be read.
    pub(crate) problems: Vec<String>,
}

/// One execution of a suite: its shards together.
pub(crate) struct Night {
    pub(crate) shards: Vec<StoredSuite>,
    pub(crate) gate: Gate,
}

pub(crate) fn nights_by_suite(shards: Vec<StoredSuite>) -> BTreeMap<String, Vec<Night>> {
    let mut nights = Vec::<Vec<StoredSuite>>::new();
    for shard in shards.into_iter().sorted_by_key(|shard| shard.record.started) {
        let fits = |other: &StoredSuite| are_of_one_night(&other.record, &shard.record);
        match nights.iter_mut().rfind(|night| night.iter().all(fits)) {
            Some(night) => night.push(shard),
            None => nights.push(vec![shard]),
        }
    }
    let nights = nights.into_iter().map(|mut shards| {
        apply_reruns(&mut shards);
        Night { gate: gate::of_night(&shards), shards }
    });
    BTreeMap::from_iter(nights.into_group_map_by(|night| night.shards[0].record.name.clone()))
}

impl Night {
    pub(crate) fn started(&self) -> Timestamp {
        self.shards[0].record.started
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = &StoredRun> {
        self.shards.iter().flat_map(|shard| &shard.runs)
    }

    pub(crate) fn table(&self, base: &Path) -> Option<SummaryTable> {
        SummaryTable::of(&self.shards[0].record, self.runs(), base)
    }
}
