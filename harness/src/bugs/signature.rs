//! Finds the signatures of known bugs in a run's logs, as they are written.

use std::collections::BTreeMap;

use serde::Deserialize;
use shakedown_checker::clues::has_parts;
use shakedown_nemesis::NodeName;
use shakedown_reports::Sighting;
use shakedown_secrets::hide;
use shakedown_systems::hooks::HELD;

use super::{KNOWN, Known};
use crate::run::quote;
use crate::suite::Test;

/// Parts of lines that one node logs in this order.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(super) struct Signature(Vec<String>);

impl TryFrom<Vec<String>> for Signature {
    type Error = &'static str;

    fn try_from(lines: Vec<String>) -> Result<Self, Self::Error> {
        let is_blank = |line: &String| line.trim_matches(['*', ' ']).is_empty();
        match lines.is_empty() || lines.iter().any(is_blank) {
            true => Err("it needs at least one line, and text in each"),
            false => Ok(Self(lines)),
        }
    }
}

impl Signature {
    /// Its hold if it has one, since its other lines are then common ones, and else its last line.
    fn telling(&self) -> Option<&String> {
        self.0.iter().find(|it| it.starts_with(HELD)).or(self.0.last())
    }
}

/// Looks for a test's own bug and the known ones, as far as its releases may have them.
pub(crate) struct Lookout {
    /// Those not seen yet, each with how many lines of its signature each node has logged.
    awaited: Vec<(Known, BTreeMap<NodeName, usize>)>,
    pub(crate) sightings: Vec<Sighting>,
}

impl Lookout {
    pub(crate) fn new(test: &Test) -> Self {
        let own = test.bug.clone().map(|bug| Known { bug, test: test.tree.clone() });
        let is_other =
            |it: &&Known| it.is_of(test.kind.name) && (own.is_none() || it.name() != test.name);
        let releases = test.releases();
        let may_bite = |known: &&Known| releases.iter().any(|&it| known.bug.may_be_in(it));
        let awaited = own.iter().chain(KNOWN.iter().filter(is_other)).filter(may_bite);
        let awaited = awaited.map(|it| (it.clone(), BTreeMap::new())).collect();
        Self { awaited, sightings: Vec::new() }
    }

    pub(crate) fn read(&mut self, node: &NodeName, line: &str) {
        let completed = self.awaited.extract_if(.., |(known, logged)| {
            let (Signature(wanted), at) = (&known.bug.signature, *logged.get(node).unwrap_or(&0));
            has_parts(line, &wanted[at]) && {
                logged.insert(node.clone(), at + 1);
                at + 1 == wanted.len()
            }
        });
        self.sightings.extend(completed.map(|(known, _)| Sighting {
            bug: known.name().into(),
            about: known.bug.about.clone(),
            fixed: known.bug.fixed.iter().map(ToString::to_string).collect(),
            anomalies: known.bug.shows.iter().map(ToString::to_string).collect(),
            always: known.bug.always.iter().map(ToString::to_string).collect(),
            node: node.to_string(),
            line: quote(&hide(line)),
            telling: known.bug.signature.telling().cloned(),
        }));
    }
}
