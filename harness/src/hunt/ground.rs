//! Where a hunt may go: the settings that it varies, and the moves that are fair under them.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use shakedown_checker::clues::SettingClue;
use shakedown_nemesis::{NodeKind, Plan, Registry};
use shakedown_reports::FORMAT;
use shakedown_reports::hunt::{Move, Quarry};

use super::repertoire::{Action, Habit, Repertoire, Trigger, When};
use super::script::{self, Script};
use crate::suite::{Test, merge};

/// The option of each setting that a cluster has.
pub(super) type Choices = BTreeMap<String, String>;

/// A system's `hunt.yaml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Variety {
    settings: IndexMap<String, Setting>,
    actions: IndexMap<String, Action>,
    hooks: Vec<Hooks>,
    /// Patterns of log lines that stand in for hooks.
    lines: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Setting {
    /// Keys of a test, by the option's name.
    options: IndexMap<String, Value>,
    /// How often some options are chosen, against 1 for the others.
    #[serde(default)]
    weights: BTreeMap<String, f64>,
    /// It does not vary if the suite has one of these keys, or a key of any option.
    #[serde(default)]
    also_fixed_by: Vec<String>,
}

#[derive(Deserialize)]
struct Hooks {
    names: Vec<String>,
    #[serde(flatten)]
    habit: Habit,
    /// The options without which they are rare.
    #[serde(default)]
    needs: Choices,
    /// Only a workload with transactions reaches them.
    #[serde(default)]
    transactions: bool,
}

pub(crate) struct Ground {
    /// What the suite fixes.
    fixed: Map<String, Value>,
    variety: Variety,
    faults: Registry,
}

impl Ground {
    /// Refuses a test whose own settings promise nothing.
    pub(crate) fn new(test: &Test, faults: &Registry) -> Result<Self> {
        Self::with(test, faults, [include_str!("actions.yaml"), test.kind.hunt])
    }

    pub(crate) fn with(test: &Test, faults: &Registry, [common, own]: [&str; 2]) -> Result<Self> {
        if let Some(SettingClue { name, why, .. }) = voiding(test).find(|it| it.faults.is_empty()) {
            bail!("under `{name}` {why}, so a hunt would find no bug; change it, or the guarantee");
        }
        let mut own: serde_yaml::Value = serde_yaml::from_str(own)?;
        own.apply_merge()?;
        let mut variety: Variety = serde_yaml::from_value(own)?;
        let mut actions = serde_yaml::from_str::<Variety>(common)?.actions;
        actions.append(&mut variety.actions);
        let mut fixed = test.tree.clone();
        let own = [
            "bug",
            "budgets",
            "description",
            "duration",
            "expect",
            "faults",
            "schedule",
            "script",
            "seed",
        ];
        fixed.retain(|key, _| !own.contains(&key.as_str()));
        let whole = Value::Object(fixed.clone());
        variety.settings.retain(|_, it| !it.is_fixed_in(&whole));
        Ok(Self { fixed, variety: Variety { actions, ..variety }, faults: faults.clone() })
    }

    pub(crate) fn quarry(&self, test: &Test) -> Quarry {
        let hooks = self.triggers(&Choices::new(), test).into_keys();
        Quarry {
            format: FORMAT,
            system: test.system_name().into(),
            version: test.system.version.clone(),
            hooks: hooks.sorted().collect(),
            actions: self.variety.actions.keys().cloned().collect(),
        }
    }

    /// Takes the option of least `cost` for its weight for each setting, of those that fit the ones before.
    pub(super) fn choose(
        &self,
        mut cost: impl FnMut(&str, &str) -> u64,
    ) -> Result<(Choices, Test)> {
        let (mut choices, mut test) =
            (Choices::new(), self.test(self.fixed.clone(), json!({ "faults": [] }))?);
        for (name, Setting { options, weights, .. }) in &self.variety.settings {
            let varies = options.len() > 1;
            let mut options = Vec::from_iter(options);
            let weight = |option| weights.get(option).unwrap_or(&1.0);
            options.sort_by_cached_key(|(it, _)| (cost(name, it) as f64 / weight(*it)) as u64);
            let fitting = |(option, keys): (&String, &Value)| {
                let varied = self.test(test.tree.clone(), keys.clone()).ok()?;
                // A setting of the suite's may be harmless under one workload, and not under another.
                let is_fair = voiding(&varied).all(|it| !it.faults.is_empty());
                is_fair.then(|| (option.clone(), varied))
            };
            if let Some((option, varied)) = options.into_iter().find_map(fitting) {
                choices.extend(varies.then(|| (name.clone(), option)));
                test = varied;
            }
        }
        Ok((choices, test))
    }

    /// The actions that work on a test's cluster, and under which it still promises its guarantee.
    pub(super) fn repertoire(
        &self,
        choices: &Choices,
        test: &Test,
        can_do: impl Fn(&Plan) -> bool,
    ) -> Repertoire {
        let unfair = Vec::from_iter(voiding(test).flat_map(|it| it.faults));
        let is_fair = |Action { step, needs, transactions, .. }: &Action| {
            has(choices, test, needs, *transactions) && !unfair.iter().any(|it| step["kind"] == *it)
        };
        let actions =
            self.variety.actions.clone().into_iter().filter(|it| is_fair(&it.1)).collect();
        let mut all = Repertoire {
            actions,
            triggers: self.triggers(choices, test),
            detection: test.timing.detection,
            brokers: test.nodes.iter().filter(|it| it.node.kind == NodeKind::Broker).count(),
        };
        let works =
            |name: &&String| test.plan_of(&at_once(name, &all, 0), 0).is_ok_and(|it| can_do(&it));
        let working = Vec::from_iter(all.actions.keys().filter(works).cloned());
        all.actions.retain(|name, _| working.contains(name));
        all
    }

    /// A test whose nodes are ready for every move.
    pub(super) fn ready_for(&self, test: &Test, all: &Repertoire) -> Result<Test> {
        let held = all.triggers.iter().filter(|it| matches!(it.1, Trigger::Hook(..)));
        let hooks = held.map(|(hook, _)| json!({ "kind": "hold", "hook": hook, "duration": "0s" }));
        let script =
            all.actions.keys().enumerate().flat_map(|(number, it)| at_once(it, all, number));
        self.test(
            test.tree.clone(),
            json!({ "duration": "1s", "script": Vec::from_iter(script.chain(hooks)) }),
        )
    }

    /// A test that has the same actions as random faults.
    pub(super) fn unguided(&self, test: &Test, all: &Repertoire, length: Duration) -> Result<Test> {
        let actions = all.actions.iter().filter(|it| !it.1.alone);
        let faults = actions.map(|(name, it)| script::aimed(name, it, None));
        let duration = format!("{}s", length.as_secs().max(1));
        self.test(
            test.tree.clone(),
            json!({ "duration": duration, "faults": Vec::from_iter(faults) }),
        )
    }

    fn test(&self, keys: Map<String, Value>, over: Value) -> Result<Test> {
        let mut keys = Value::Object(keys);
        merge(&mut keys, &over);
        Ok(Test::new(serde_json::from_value(keys)?, &self.faults)?)
    }

    /// A test's own hooks are taken to be reached while all is well.
    fn triggers(&self, choices: &Choices, test: &Test) -> IndexMap<String, Trigger> {
        let known = &test.system.hooks.known;
        let is_reached = |it: &&Hooks| has(choices, test, &it.needs, it.transactions);
        let mut triggers = IndexMap::new();
        for Hooks { names, habit, .. } in self.variety.hooks.iter().filter(is_reached) {
            let names = names.iter().filter(|it| known.contains_key(*it));
            triggers.extend(names.map(|it| (it.clone(), Trigger::Hook(habit.clone()))));
        }
        for name in known.keys() {
            triggers.entry(name.clone()).or_insert(Trigger::Hook(Habit::default()));
        }
        let own = test.tree.get("hooks").and_then(Value::as_object).into_iter().flatten();
        triggers.extend(own.map(|it| {
            (it.0.clone(), Trigger::Hook(Habit { when: When::Calm, ..Habit::default() }))
        }));
        let lines = self.variety.lines.iter();
        triggers.extend(lines.map(|(name, it)| (name.clone(), Trigger::Line(it.clone()))));
        triggers
    }
}

/// Whether a cluster has what an action or a hook needs.
fn has(choices: &Choices, test: &Test, options: &Choices, transactions: bool) -> bool {
    options.iter().all(|(name, option)| choices.get(name) == Some(option))
        && (!transactions || test.may_have_transactions())
}

/// The script of one action alone.
fn at_once(action: &str, all: &Repertoire, number: usize) -> Vec<Value> {
    Script { moves: &[Move { action: action.into(), ..Move::default() }], all, number }.steps()
}

/// The settings in force that allow what the test's guarantee forbids. Those that take one certain
/// request to break are left out, since that is a bug of the system's, which a hunt should find.
fn voiding(test: &Test) -> impl Iterator<Item = SettingClue> {
    let allows = |it: &SettingClue| {
        it.explains
            .iter()
            .any(|it| !it.is_allowed_by(test.guarantee) && !test.tolerate.contains(it))
    };
    test.clues().settings.into_iter().filter(move |it| it.proof.is_empty() && allows(it))
}

impl Setting {
    fn is_fixed_in(&self, suite: &Value) -> bool {
        let mut sections = self.options.values().filter_map(Value::as_object).flatten();
        sections.any(|(section, keys)| {
            let (mut ours, theirs) = (leaf_names(keys), all_names(&suite[section]));
            ours.extend(&self.also_fixed_by);
            // A file of settings leaves the rest to the system's own defaults.
            let has_file = keys
                .as_object()
                .into_iter()
                .flatten()
                .any(|it| suite[section][it.0].get("file").is_some());
            has_file || ours.iter().any(|it| theirs.contains(it))
        })
    }
}

fn leaf_names(keys: &Value) -> Vec<&String> {
    let entries = keys.as_object().into_iter().flatten();
    entries
        .flat_map(|(name, it)| if it.is_object() { leaf_names(it) } else { vec![name] })
        .collect()
}

fn all_names(keys: &Value) -> Vec<&String> {
    keys.as_object()
        .into_iter()
        .flatten()
        .flat_map(|(name, it)| [vec![name], all_names(it)].concat())
        .collect()
}
