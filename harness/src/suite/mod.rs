//! Suite files: from YAML to tests that are known to be able to run.

mod app;
mod clues;
mod entry;
mod hooks;
mod include;
mod matrix;
mod name;
mod schema;
mod secrets;
mod settings;
mod size;
mod source;
mod system;
mod test;
#[cfg(test)]
mod tests;
mod tree;
mod yaml;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use shakedown_checker::Anomaly;
use shakedown_nemesis::{Registry, SpecError, Text, mistake};
use shakedown_reports::{Table, Waiver};

pub(crate) use clues::READERS;
pub(crate) use entry::Override;
pub(crate) use include::read_plain_file;
pub(crate) use secrets::{fill_in_secrets, require_secrets};
pub(crate) use settings::{given, record_settings};
pub(crate) use source::SuiteError;
pub(crate) use system::{AUDITOR, FEEDER, PROBE};
pub(crate) use test::Test;
pub(crate) use tree::merge;
pub(crate) use yaml::to_text;

use entry::Entry;
use size::{MAX_TESTS, Size};
use source::Source;

/// A suite, with every matrix expanded and every test checked.
pub(crate) struct Suite {
    path: PathBuf,
    derived_by: Option<Vec<String>>,
    pub(crate) name: String,
    pub(crate) overrides: Vec<Override>,
    /// Its hash without the overrides, if there are any and the file can run without them.
    pub(crate) file_hash: Option<String>,
    pub(crate) tests: Vec<Test>,
    pub(crate) waivers: Vec<Waiver>,
    pub(crate) table: Option<Table>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a suite: a map with `name` and `tests`")]
#[schemars(title = "A Shakedown suite", extend("patternProperties" = { "^x-": {} }))]
struct File {
    /// By default, the file's.
    #[schemars(with = "Option<Text>")]
    name: Option<String>,
    /// For every test. Maps merge deeply, and lists replace.
    #[schemars(with = "Option<test::Keys>")]
    defaults: Option<Map<String, Value>>,
    #[schemars(with = "Vec<test::Keys>", length(min = 1))]
    tests: Vec<Map<String, Value>>,
    #[serde(default)]
    waivers: Vec<Waiver>,
    table: Option<Table>,
}

/// The JSON Schema of a suite.
pub(crate) fn schema() -> schemars::Schema {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<File>()
}

/// The keys of each test of a shipped suite, over its defaults, but not checked.
pub(crate) fn shipped_tests(name: &str) -> Vec<Map<String, Value>> {
    let (_, text) = source::SHIPPED.iter().find(|it| it.0 == name).expect("it is shipped");
    let root = Source::new(Path::new(name), text).expect("shipped suites are tested").document.root;
    let over_defaults = |own| {
        let mut tree = root["defaults"].clone();
        tree::merge(&mut tree, own);
        tree.as_object().cloned()
    };
    root["tests"].as_array().into_iter().flatten().filter_map(over_defaults).collect()
}

impl Suite {
    /// The suite at `path`, or else one test with the default system.
    pub(crate) fn load_or_default(
        path: Option<&Path>,
        chosen: &[String],
        overrides: &[Override],
        faults: &Registry,
    ) -> Result<Self, SuiteError> {
        match path {
            Some(path) => Self::load_for(path, chosen, overrides, faults),
            None => Self::from_yaml(
                Path::new("default"),
                "tests: [{ name: default }]",
                overrides,
                faults,
            ),
        }
    }

    /// Reads a suite, the shipped one of that name, or a stored run's `test.yaml` as a suite of one.
    pub(crate) fn load(
        path: &Path,
        overrides: &[Override],
        faults: &Registry,
    ) -> Result<Self, SuiteError> {
        Self::load_for(path, &[], overrides, faults)
    }

    /// As `load`, but the overrides need to fit only the tests that `choose` gives for these names.
    pub(crate) fn load_for(
        path: &Path,
        chosen: &[String],
        overrides: &[Override],
        faults: &Registry,
    ) -> Result<Self, SuiteError> {
        Self::from_source(&Source::read(path)?, chosen, overrides, faults)
    }

    /// Reads a suite as if it stood in the file at `path`.
    pub(crate) fn from_yaml(
        path: &Path,
        text: &str,
        overrides: &[Override],
        faults: &Registry,
    ) -> Result<Self, SuiteError> {
        Self::from_source(&Source::new(path, text)?, &[], overrides, faults)
    }

    #[cfg(test)]
    pub(crate) fn from_text(text: &str) -> Self {
        Self::from_yaml(Path::new("s.yaml"), text, &[], &Registry::builtin()).unwrap()
    }

    fn from_source(
        source: &Source,
        chosen: &[String],
        overrides: &[Override],
        faults: &Registry,
    ) -> Result<Self, SuiteError> {
        let suite = Self::expand(source, chosen, overrides, faults)?;
        let plain =
            (!overrides.is_empty()).then(|| Self::expand(source, &[], &[], faults).ok()).flatten();
        // `--set` can rename matrix cells, and waivers name the file's.
        plain.as_ref().unwrap_or(&suite).check_waivers().map_err(|error| source.locate(error))?;
        Ok(Self { file_hash: plain.map(|plain| plain.hash()), ..suite })
    }

    fn check_waivers(&self) -> Result<(), SpecError> {
        let names = self.tests.iter().map(|test| test.name.as_str());
        let names: BTreeSet<_> =
            names.flat_map(|name| [name, name.split_once('@').map_or(name, |it| it.0)]).collect();
        for (position, waiver) in self.waivers.iter().enumerate() {
            let position = position.to_string();
            shakedown_nemesis::parse::<Anomaly>(&json!(waiver.anomaly))
                .map_err(|error| mistake(&["waivers", &position, "anomaly"], error.message))?;
            if !names.contains(waiver.test.as_str()) {
                let path = ["waivers", &position, "test"];
                return Err(SpecError::unknown("test", &waiver.test, names).at(&path));
            }
        }
        Ok(())
    }

    fn expand(
        source: &Source,
        chosen: &[String],
        overrides: &[Override],
        faults: &Registry,
    ) -> Result<Self, SuiteError> {
        let locate = |error| source.locate(error);
        let refuse = |message: String| locate(mistake(&["tests"], message));
        let mut root = source.document.root.clone();
        shakedown_secrets::learn(&root);
        let is_lone_test = root.get("seed").is_some() && root.get("tests").is_none();
        if is_lone_test {
            root = json!({ "tests": [root] });
        } else if let Some(root) = root.as_object_mut() {
            // Room for anchors, as in a Compose file.
            root.retain(|key, _| !key.starts_with("x-"));
        }
        let file: File = shakedown_nemesis::parse(&root).map_err(locate)?;
        let stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = file.name.unwrap_or_else(|| name::sanitize(&stem));
        name::check(&name).map_err(locate)?;

        let defaults = Value::Object(file.defaults.unwrap_or_default());
        let (size, mut entries, mut count) = (Size::default(), Vec::new(), 0);
        for (position, own) in file.tests.into_iter().enumerate() {
            let origin =
                if is_lone_test { vec![] } else { vec!["tests".into(), position.to_string()] };
            let mut tree = defaults.clone();
            tree::merge(&mut tree, &Value::Object(own));
            size.add_tree(&tree).map_err(refuse)?;
            let entry = Entry::new(source, origin, overrides, tree)?;
            count += entry.cells()?.len();
            if count > MAX_TESTS {
                return Err(refuse(format!("there are more than {MAX_TESTS}")));
            }
            entries.push(entry);
        }
        if entries.is_empty() {
            return Err(refuse("there is no test".into()));
        }
        let tests = tests_of(&entries, chosen, faults)?;
        let (path, overrides) = (source.path.clone(), overrides.to_vec());
        let File { waivers, table, .. } = file;
        Ok(Self { path, derived_by: None, name, overrides, file_hash: None, tests, waivers, table })
    }

    /// Changes when what is run changes. Comments, budgets, waivers and secrets do not count.
    pub(crate) fn hash(&self) -> String {
        let mut hasher = Sha256::new();
        for test in &self.tests {
            let mut tree = test.tree.clone();
            tree.retain(|key, _| !["budgets", "description"].contains(&key.as_str()));
            let mut tree = shakedown_secrets::mask(&Value::Object(tree));
            tree.sort_all_objects();
            hasher.update(tree.to_string());
        }
        format!("{:x}", hasher.finalize())[..16].into()
    }

    /// Whether `--set` changed this key of its tests, or something below it.
    pub(crate) fn overrules(&self, key: &str) -> bool {
        self.overrides.iter().any(|it| it.path.first().is_some_and(|first| first == key))
    }

    /// Marks this as a suite that `command` made from the file, rather than the file's own.
    pub(crate) fn derive<'a>(&mut self, name: &str, command: impl IntoIterator<Item = &'a str>) {
        self.name = name.into();
        self.table = None;
        self.derived_by = Some(command.into_iter().map(str::to_owned).collect());
    }

    /// The command that runs one of its tests again.
    pub(crate) fn command(&self, test: &str, seed: u64) -> String {
        let (path, seed) = (self.path.to_string_lossy(), seed.to_string());
        let words = match &self.derived_by {
            Some(words) => words.iter().map(String::as_str).collect(),
            None => vec!["run", &path, "--test", test, "--seed", &seed],
        };
        let overrides = self.overrides.iter().flat_map(|it| ["--set", &it.text]);
        command_line(words.into_iter().chain(overrides))
    }

    /// The tests with these names, or all. A name without `@` stands for all its matrix cells.
    pub(crate) fn choose(&self, names: &[String]) -> Result<Vec<&Test>, SuiteError> {
        for name in names {
            if !self.tests.iter().any(|test| is_named(test, name)) {
                let known = self.tests.iter().map(|test| test.name.as_str());
                let error = source::describe(&SpecError::unknown("test", name, known));
                return Err(SuiteError(format!("{}: {error}", self.path.display())));
            }
        }
        Ok(self.tests.iter().filter(|test| is_chosen(test, names)).collect())
    }
}

fn is_named(test: &Test, name: &str) -> bool {
    test.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
}

fn is_chosen(test: &Test, names: &[String]) -> bool {
    names.is_empty() || names.iter().any(|name| is_named(test, name))
}

fn tests_of(
    entries: &[Entry],
    chosen: &[String],
    faults: &Registry,
) -> Result<Vec<Test>, SuiteError> {
    let (size, mut tests, mut names) = (Size::default(), Vec::new(), BTreeSet::new());
    for entry in entries {
        for cell in entry.cells()? {
            // Overrides go wherever they fit, so that the suite's hash does not depend on `chosen`.
            let test = entry.test(&cell, faults, &size).or_else(|error| {
                let plain = entry.without_overrides().test(&cell, faults, &size).ok();
                plain.filter(|it| !is_chosen(it, chosen)).ok_or_else(|| entry.locate(&cell, &error))
            })?;
            // Some filesystems take no notice of case.
            if !names.insert(test.name.to_lowercase()) {
                let error = mistake(&["name"], format!("two tests are named {}", test.name));
                return Err(entry.locate(&cell, &error));
            }
            tests.push(test);
        }
    }
    Ok(tests)
}

/// `shakedown` with these arguments, as a shell would need them.
pub(crate) fn command_line<'a>(arguments: impl IntoIterator<Item = &'a str>) -> String {
    shlex::try_join(["shakedown"].into_iter().chain(arguments)).expect("arguments hold no NUL")
}
