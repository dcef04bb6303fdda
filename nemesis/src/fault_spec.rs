//! Reads one fault of a suite, in `faults` or in a script.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use serde_json::{Map, Value};

use crate::spec::{Fields, Under};
use crate::target::{Aim, Names};
use crate::{Claim, Fault, FaultKind, Length, NodeName, Registry, Scope, SpecError, Target};

/// One fault as a suite asks for it. It may be injected many times.
#[derive(Debug)]
pub(crate) struct FaultSpec {
    pub(crate) kind: FaultKind,
    pub(crate) options: Map<String, Value>,
    pub(crate) label: String,
    pub(crate) claims: &'static [Claim],
    pub(crate) length: Length,
    pub(crate) candidates: Vec<NodeName>,
    /// How many different sets of nodes it takes to hit every candidate.
    pub(crate) choices: usize,
    pub(crate) duration: Option<Duration>,
    pub(crate) aim: Aim,
}

impl FaultSpec {
    /// Reads what is left of `fields`.
    pub(crate) fn read(
        mut fields: Fields,
        registry: &Registry,
        names: &Names,
        labels: &mut Labels,
    ) -> Result<Self, SpecError> {
        let kind = read_kind(&mut fields, registry)?;
        let asked: Option<Target> = fields.take("target")?;
        let from: Option<Target> = if kind.has_peers() { fields.take("from")? } else { None };
        let key = fields.take_key(names.setting)?;
        let duration = fields.take_time("duration")?;
        let label: Option<String> = fields.take("label")?;
        let own: Vec<_> = kind.options.iter().map(|option| option.name.as_str()).collect();
        let options = fields.finish(&own)?;
        let fault = kind.build(&options)?;

        let target = asked.clone().unwrap_or_else(|| fault.default_target(names.setting));
        let (target, from) = (names.with_roles(target), from.map(|it| names.with_roles(it)));
        let reach = names.reach(&target).under("target")?;
        let candidates: Vec<_> = reach.candidates.iter().map(|node| node.name.clone()).collect();
        let refuse = |reason| SpecError::new(format!("`{}` cannot work: {reason}", kind.name));
        if kind.has_peers() {
            let peers = names.reach(from.as_ref().unwrap_or(&Target::new("servers")));
            let peers = peers.under("from")?.candidates;
            if candidates.len() == 1 && peers == reach.candidates {
                let only = &candidates[0];
                return Err(refuse(format!("{only} has no other side; try `from: clients`")));
            }
        }
        let scope = Scope {
            setting: names.setting,
            candidates: reach.candidates,
            count: reach.count,
            has_from: from.is_some(),
        };
        fault.check(&scope).map_err(|reason| refuse(format!("{reason:#}")))?;
        let length = fault.length(&scope);
        if duration.is_some() && matches!(length, Length::Once(_)) {
            let message = format!("`{}` happens once, and takes no duration", kind.name);
            return Err(SpecError::new(message).under("duration"));
        }
        let label = label.unwrap_or_else(|| {
            let words = [Some(kind.name.clone()), fault.variant(), asked.map(|t| t.to_string())];
            labels.unique(words.into_iter().flatten().join(" "))
        });
        let (claims, choices) = (fault.claims(), candidates.len().div_ceil(scope.count));
        let aim = Aim { target, from, except: None, key, pin: None };
        Ok(Self { kind, options, label, claims, length, candidates, choices, duration, aim })
    }

    /// A fresh value of the fault.
    pub(crate) fn fault(&self) -> Box<dyn Fault> {
        self.kind.build(&self.options).expect("these options have been read before")
    }
}

fn read_kind(fields: &mut Fields, registry: &Registry) -> Result<FaultKind, SpecError> {
    let name: String = fields.require("kind")?;
    let known = registry.iter().map(|kind| &kind.name);
    let kind = registry.get(&name).cloned();
    kind.ok_or_else(|| SpecError::unknown("variant", &name, known).under("kind"))
}

/// Keeps labels apart. A pass needs one effect for each label, so two requests that shared one
/// would let either go untested.
#[derive(Default)]
pub(crate) struct Labels(BTreeMap<String, u32>);

impl Labels {
    pub(crate) fn unique(&mut self, label: String) -> String {
        match *self.0.entry(label.clone()).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => label,
            uses => format!("{label} #{uses}"),
        }
    }
}
