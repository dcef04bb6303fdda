//! `shakedown bugs`: the known bugs' scripts on the user's own build and settings.

use std::fmt;
use std::path::PathBuf;

use itertools::Itertools;
use serde_json::{Map, Value, json};
use shakedown_nemesis::{Registry, SpecError};
use shakedown_reports::{REPORT_FILE, RunResult, Status};
use shakedown_systems::Release;

use super::{KNOWN, Known};
use crate::suite::{Test, merge};

/// What is known so far of each bug, on one system.
pub(crate) struct Survey {
    subject: String,
    rows: Vec<Row>,
}

struct Row {
    known: &'static Known,
    /// The keys of the test to run, or why there is none.
    test: Result<Map<String, Value>, Untried>,
    runs: Vec<Try>,
}

struct Try {
    folder: PathBuf,
    result: anyhow::Result<RunResult>,
}

enum Untried {
    NotApplicable(String),
    /// The script and the user's settings do not go together.
    Refused(SpecError),
}

impl Survey {
    /// Of the bugs with these names, or of all.
    pub(crate) fn new(of: &Test, names: &[String], faults: &Registry) -> Result<Self, SpecError> {
        if let Some(name) = names.iter().find(|&name| KNOWN.iter().all(|it| it.name() != name)) {
            return Err(SpecError::unknown("bug", name, KNOWN.iter().map(Known::name)));
        }
        let row = |known| {
            let check = |keys: Map<_, _>| Test::new(keys.clone(), faults).map(|_| keys);
            let test = adapt(known, of).and_then(|keys| check(keys).map_err(Untried::Refused));
            Row { known, test, runs: Vec::new() }
        };
        let chosen =
            KNOWN.iter().filter(|it| names.is_empty() || names.contains(&it.name().into()));
        let subject =
            format!("{} {}, as the test `{}` has it", of.system_name(), of.system.version, of.name);
        Ok(Self { subject, rows: chosen.map(row).collect() })
    }

    /// The tests of the bugs that can be tried, and have broken nothing yet.
    pub(crate) fn open_tests(&self, faults: &Registry) -> Vec<Test> {
        let open = self.rows.iter().filter(|it| it.status() != Some(Status::Failed));
        let tests = open.filter_map(|it| it.test.as_ref().ok());
        tests.map(|it| Test::new(it.clone(), faults).expect("it has been checked")).collect()
    }

    /// A line for each bug that has no test to run.
    pub(crate) fn untried(&self) -> impl Iterator<Item = String> {
        self.rows.iter().filter(|it| it.test.is_err()).map(|row| {
            let (outcome, detail) = row.outcome();
            format!("{}: {outcome}: {detail}", row.known.name())
        })
    }

    pub(crate) fn record(&mut self, bug: &str, folder: PathBuf) {
        if let Some(row) = self.rows.iter_mut().find(|it| it.known.name() == bug) {
            row.runs.push(Try { result: RunResult::load(&folder), folder });
        }
    }

    /// Unknown if no bug could be tried at all.
    pub(crate) fn status(&self) -> Status {
        self.rows.iter().filter_map(Row::status).max().unwrap_or(Status::Unknown)
    }

    pub(crate) fn to_json(&self) -> Value {
        let row = |row: &Row| {
            let ((outcome, detail), runs) = (row.outcome(), row.runs.iter().map(|it| &it.folder));
            json!({ "bug": row.known.name(), "outcome": outcome.to_string(), "detail": detail, "runs": Vec::from_iter(runs) })
        };
        json!({ "format": 1, "status": self.status(), "bugs": Vec::from_iter(self.rows.iter().map(row)) })
    }
}

/// What came of one bug.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Outcome {
    Bitten,
    Failed,
    #[strum(to_string = "not seen")]
    NotSeen,
    Unknown,
    #[strum(to_string = "not tried")]
    NotTried,
    #[strum(to_string = "not applicable")]
    NotApplicable,
}

impl Row {
    fn status(&self) -> Option<Status> {
        let of_run = |it: &Try| it.result.as_ref().map_or(Status::Error, |it| it.status);
        match self.outcome().0 {
            Outcome::NotApplicable => None,
            Outcome::Bitten | Outcome::Failed => Some(Status::Failed),
            Outcome::NotSeen => Some(Status::Passed),
            Outcome::Unknown | Outcome::NotTried => {
                Some(self.runs.iter().map(of_run).max().unwrap_or(Status::Unknown))
            }
        }
    }

    /// With the details.
    fn outcome(&self) -> (Outcome, String) {
        match &self.test {
            Err(Untried::NotApplicable(why)) => return (Outcome::NotApplicable, why.clone()),
            Err(Untried::Refused(why)) => {
                return (Outcome::NotTried, format!("its script does not fit: {why}"));
            }
            Ok(_) => {}
        }
        let results =
            || self.runs.iter().filter_map(|it| Some((it.result.as_ref().ok()?, it.report())));
        if let Some((result, report)) = results().find(|it| it.0.status == Status::Failed) {
            return match result.known_bugs().find(|it| it.bug == self.known.name()) {
                Some(it) => {
                    let (about, cure, needs) = (&it.about, it.cure(), needs(self.known));
                    (Outcome::Bitten, format!("{about}. {cure}\nwith {needs}\n{report}"))
                }
                None => (Outcome::Failed, format!("an anomaly that is not this bug's\n{report}")),
            };
        }
        // No later try makes up for a run that may have been bitten.
        if let Some(doubt) = self.runs.iter().find_map(Try::doubt) {
            return (Outcome::Unknown, doubt);
        }
        // Only a run in which every step took effect is a try.
        match results().filter(|it| it.0.status == Status::Passed).count() {
            0 => {
                let last = self.runs.last().map(|it| format!("\n{}", it.report()));
                (
                    Outcome::NotTried,
                    format!("no run carried its script out{}", last.unwrap_or_default()),
                )
            }
            1 => (Outcome::NotSeen, "in 1 try".into()),
            tries => (Outcome::NotSeen, format!("in {tries} tries")),
        }
    }
}

impl Try {
    fn report(&self) -> String {
        self.folder.join(REPORT_FILE).display().to_string()
    }

    fn doubt(&self) -> Option<String> {
        match &self.result {
            Err(error) => Some(format!("a run left no result: {error:#}")),
            Ok(it)
                if matches!(it.status, Status::Unknown | Status::Error) && !it.may_be_retried() =>
            {
                Some(format!("the system left a doubt\n{}", self.report()))
            }
            Ok(_) => None,
        }
    }
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Known bugs on {}:", self.subject)?;
        let width = self.rows.iter().map(|it| it.known.name().len()).max().unwrap_or(0);
        self.rows.iter().try_for_each(|row| {
            let (outcome, detail) = row.outcome();
            let detail = detail.lines().join(&format!("\n{:1$}", "", width + 20));
            writeln!(f, "  {:width$}  {outcome:16}{detail}", row.known.name())
        })
    }
}

/// What a bug's script needs of the system, whatever the user has.
fn needs(known: &Known) -> Value {
    let mut keys = known.test["system"].as_object().cloned().unwrap_or_default();
    keys.retain(|key, _| !["kind", "version"].contains(&key.as_str()));
    Value::Object(keys)
}

/// The user's system, with a script's needs over even its most specific settings.
fn system_for(needs: &Value, of: &Test) -> Value {
    let mut system = of.tree.get("system").cloned().filter(Value::is_object).unwrap_or(json!({}));
    merge(&mut system, &json!({ "kind": of.kind.name, "version": of.system.version }));
    // A script counts on one topic, with all the writers.
    let topics = system["topics"].take();
    if let Some(first) = topics.as_object().and_then(|it| it.values().next()) {
        merge(&mut system, &json!({ "topic": first }));
    }
    merge(&mut system, needs);
    if let (Some(nodes), Some(config)) =
        (system["node_config"].as_object_mut(), needs.get("config"))
    {
        nodes.values_mut().for_each(|own| merge(own, config));
    }
    system
}

/// A bug's test on the user's system. It expects nothing, so that a bite fails it.
fn adapt(known: &Known, of: &Test) -> Result<Map<String, Value>, Untried> {
    if !known.is_of(of.kind.name) {
        return Err(Untried::NotApplicable("it is another system's".into()));
    }
    let (mut test, mut system) = (known.test.clone(), system_for(&needs(known), of));
    let mut steps = test.get_mut("script").and_then(Value::as_array_mut).into_iter().flatten();
    // The bug of an upgrade is in the release that it leads to. A downgrade would break by design.
    if let Some(upgrade) = steps.find(|it| it["kind"] == "upgrade") {
        let first = known.test["system"]["version"].as_str().unwrap_or_default();
        if of.releases()[0] <= Release::parse(first) {
            let why = format!("it takes an upgrade from {first} to a named, newer release");
            return Err(Untried::NotApplicable(why));
        }
        upgrade["to"] = json!({ "version": of.system.version });
        merge(&mut system, &json!({ "version": first, "features": null }));
    }
    test.insert("system".into(), system);
    test.retain(|key, _| !["expect", "tolerate"].contains(&key.as_str()));
    Ok(test)
}
