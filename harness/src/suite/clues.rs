//! A test's clues: its system's, with only the settings that are in force.

use std::path::Path;

use serde_json::Value;
use shakedown_checker::clues::{Clues, SettingClue};
use shakedown_nemesis::Registry;
use shakedown_reports::{Readers, TEST_FILE};

use super::{Suite, Test};

/// How reports read what only a system can.
pub(crate) const READERS: Readers =
    Readers { traffic: shakedown_systems::read_traffic, clues: of_run };

fn of_run(run_dir: &Path) -> anyhow::Result<Clues> {
    // Its faults may be another executable's, and have no bearing on the clues.
    let without_faults = ["faults=[]", "script=[]"].map(|it| it.parse().expect("it is a setting"));
    Ok(Suite::load(&run_dir.join(TEST_FILE), &without_faults, &Registry::builtin())?.tests[0]
        .clues())
}

impl Test {
    pub(crate) fn clues(&self) -> Clues {
        let mut clues = self.system.clues.clone();
        let is_in_force = |it: &SettingClue| {
            it.when.iter().all(|(name, values)| values.iter().any(|it| self.has(name, it)))
        };
        clues.settings.retain(is_in_force);
        let ids = self
            .layout
            .clients
            .iter()
            .filter_map(|it| Some((it.name.clone(), it.transactional_id.clone()?)));
        Clues { transactional_ids: ids.collect(), ..clues }
    }

    /// A name is `client`, a section of the settings and a property, or `workload` or `features` and a key.
    fn has(&self, name: &str, value: &str) -> bool {
        if let Some(other) = value.strip_prefix('!') {
            return !self.has(name, other);
        }
        let is_it = |it: &Value| match it {
            Value::Null => value.is_empty(),
            Value::String(it) => it == value,
            it => serde_json::from_str::<Value>(value).is_ok_and(|value| *it == value),
        };
        let key = |name| self.tree.get(name).unwrap_or(&Value::Null);
        match name.split_once('.').unwrap_or((name, "")) {
            ("client", _) => self.client_name() == value,
            ("transactions", _) => self.layout.transactions.to_string() == value,
            ("workload", name) => is_it(&key("workload")[name]),
            ("features", name) => is_it(&key("system")["features"][name]),
            (section, name) => (self.system.settings.by_section().iter())
                .filter(|it| it.0.split(' ').next() == Some(section))
                .any(|(_, properties)| properties.get(name).unwrap_or_default() == value),
        }
    }
}
