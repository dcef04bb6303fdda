//! Known bugs. Each is a test of `suites/bugs.yaml`, whose `bug` says how to recognise it.

mod signature;
mod survey;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use shakedown_checker::Anomaly;
use shakedown_reports::{Case, RunResult};
use shakedown_systems::Release;

pub(crate) use signature::Lookout;
pub(crate) use survey::Survey;

/// A test's `bug`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Bug {
    /// What goes wrong, in one clause.
    about: String,
    /// The anomalies that it can cause.
    shows: Vec<Anomaly>,
    /// Those without which its signature counts for nothing.
    #[serde(default)]
    always: Vec<Anomaly>,
    /// The first release that has it, if that is known.
    #[schemars(with = "Option<String>")]
    since: Option<Release>,
    /// The first release of each series that has the fix.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    fixed: Vec<Release>,
    /// Lines that one node logs in this order. Each is part of a line, with `*` for any text.
    #[schemars(with = "Vec<String>", length(min = 1))]
    signature: signature::Signature,
    /// The setting by which a hunt knows it, in place of its signature.
    setting: Option<String>,
}

/// The first known bug that a case's cause points to, and that can give its anomaly.
/// Their suite has those with the plainest signatures first.
pub(crate) fn behind(Case { anomaly, cause, .. }: &Case, run: &RunResult) -> Option<&'static str> {
    let fits = |known: &&Known| {
        let Bug { shows, always, setting, .. } = &known.bug;
        let is_pointed_to = match setting {
            Some(name) => cause.settings.iter().any(|it| it.name == *name),
            None => run.known_bugs().any(|it| it.bug == known.name() && it.tells(cause)),
        };
        is_pointed_to
            && shows.contains(anomaly)
            && always.iter().all(|it| run.analysis.anomalies.contains_key(it))
    };
    KNOWN.iter().find(fits).map(Known::name)
}

impl Bug {
    /// A build that is no release may have any bug.
    fn may_be_in(&self, release: Option<Release>) -> bool {
        let has_it =
            |it: Release| self.since.is_none_or(|since| it >= since) && !it.has_fix(&self.fixed);
        release.is_none_or(has_it)
    }
}

/// A bug, with the keys of the test that sets it off.
#[derive(Clone)]
struct Known {
    bug: Bug,
    test: Map<String, Value>,
}

impl Known {
    fn name(&self) -> &str {
        self.test["name"].as_str().expect("a test has a name")
    }

    fn is_of(&self, system: &str) -> bool {
        self.test["system"]["kind"] == system
    }
}

/// Read without making the tests, which every run would pay for.
static KNOWN: LazyLock<Vec<Known>> = LazyLock::new(|| {
    let known = |test: Map<String, Value>| {
        let bug = Bug::deserialize(test.get("bug")?).expect("shipped suites are tested");
        Some(Known { bug, test })
    };
    crate::suite::shipped_tests("bugs").into_iter().filter_map(known).collect()
});
