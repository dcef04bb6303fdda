//! `shrink`: trial runs with fewer and fewer faults, and the small suite that comes of them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use shakedown_checker::{Analysis, Anomaly};
use shakedown_nemesis::{SpecError, Step};
use shakedown_reports::{RunInfo, RunResult, Status, TEST_FILE};
use tokio::time::Instant;

use super::OriginalRun;
use super::search::{Search, Subset};
use crate::run::Runner;
use crate::suite::{self, Test};

/// The load before a trial's first fault, and the most that is kept of a quiet time between two.
const QUIET: Duration = Duration::from_secs(4);

pub(crate) struct Limits {
    pub(crate) budget: Duration,
    pub(crate) tries: u32,
}

/// The anomaly to keep, and when its first example occurred.
pub(crate) struct Goal {
    anomaly: Anomaly,
    first_ns: Option<u64>,
    /// Whether the original run forbade it. If so, a trial that allows it does not count.
    is_forbidden: bool,
}

impl Goal {
    fn pick(analysis: &Analysis, wanted: Option<Anomaly>, tolerated: &[Anomaly]) -> Option<Self> {
        // What the test merely tolerates is a side effect of what it looks for.
        let commonest =
            analysis.forbidden().max_by_key(|(name, it)| (!tolerated.contains(name), it.count));
        let anomaly = wanted.or(commonest.map(|(name, _)| name))?;
        let examples = &analysis.anomalies.get(&anomaly)?.examples;
        Some(Self {
            anomaly,
            first_ns: examples.iter().filter_map(|it| it.time_ns).min(),
            is_forbidden: analysis.forbidden().any(|(name, _)| name == anomaly),
        })
    }

    fn is_in(&self, analysis: &Analysis) -> bool {
        if self.is_forbidden {
            analysis.forbidden().any(|(name, _)| name == self.anomaly)
        } else {
            analysis.anomalies.contains_key(&self.anomaly)
        }
    }
}

pub(crate) struct Shrunk {
    anomaly: Anomaly,
    before: usize,
    labels: Vec<String>,
    pub(crate) score: Score,
    is_minimal: bool,
    /// `None` if no trial gave the anomaly.
    pub(crate) suite: Option<PathBuf>,
    /// The folder of a trial of that suite that gave it.
    pub(crate) run: Option<PathBuf>,
}

/// How often one set of faults gave the anomaly.
#[derive(Clone, Copy, Default)]
pub(crate) struct Score {
    pub(crate) hits: u32,
    pub(crate) runs: u32,
}

impl OriginalRun {
    /// The anomaly asked for, or else the run's commonest forbidden one.
    pub(crate) fn goal(&self, wanted: Option<Anomaly>) -> Result<Goal> {
        let analysis = RunResult::load(&self.folder)?.analysis;
        Goal::pick(&analysis, wanted, &self.test().tolerate).with_context(|| {
            let what = wanted.map_or("forbidden anomaly".into(), |it| it.to_string());
            format!("{} shows no {what}, so there is nothing to shrink", self.folder.display())
        })
    }

    /// The faults that were active at the first example, all that came before it, and then each active one alone.
    fn suspects(&self, goal: &Goal) -> Vec<Subset> {
        let Some(first) = &goal.first_ns else { return Vec::new() };
        let span = |at: usize| &self.faults[at].span_ns;
        let earlier = Vec::from_iter((0..self.faults.len()).filter(|&at| span(at).start <= *first));
        let active = Vec::from_iter(earlier.iter().copied().filter(|&at| span(at).contains(first)));
        let alone = active.iter().rev().map(|&at| vec![at]);
        [active.clone(), earlier].into_iter().chain(alone).filter(|it| !it.is_empty()).collect()
    }

    /// The test with only these faults. There is none if one of them cannot do without another.
    fn with_only(&self, subset: &Subset) -> Result<Test, SpecError> {
        let test = self.test();
        let plan = test.plan(test.seed.unwrap_or_default())?;
        if !plan.follows_events() {
            return self.at_fixed_times(subset);
        }
        let ids: Vec<_> = subset.iter().map(|&at| self.faults[at].id).collect();
        let script = without_empty_rounds(&plan.script_with_only(&ids));
        test.scripted(&with_waits_joined(&script), test.duration)
    }

    /// The long quiet times between the faults are cut out.
    fn at_fixed_times(&self, subset: &Subset) -> Result<Test, SpecError> {
        let (mut steps, mut busy_until, mut cut) = (Vec::new(), Duration::ZERO, Duration::ZERO);
        for step in subset.iter().map(|&at| &self.faults[at].step) {
            cut += step.at.saturating_sub(busy_until + QUIET);
            busy_until = busy_until.max(step.at + step.duration.unwrap_or_default());
            let mut step = step.clone();
            step.at -= cut;
            steps.push(step);
        }
        let duration = Duration::from_secs((busy_until - cut + QUIET).as_secs());
        self.test().scripted(&steps, duration)
    }
}

/// A round ends with `heal: all`. One that has lost all its faults would only take time.
fn without_empty_rounds(script: &[Value]) -> Vec<Value> {
    let ends_a_round = |step: &Value| step["heal"] == "all" || step["heal"] == json!(["all"]);
    let is_empty = |round: &[Value]| {
        round.last().is_some_and(ends_a_round) && round.iter().all(|it| it["kind"].is_null())
    };
    script.split_inclusive(ends_a_round).filter(|it| !is_empty(it)).flatten().cloned().collect()
}

/// Each step that goes leaves its delay, and a row of those would hide the steps that stay.
fn with_waits_joined(script: &[Value]) -> Vec<Value> {
    let length = |step: &Value| {
        let is_plain = step.as_object().is_some_and(|it| it.len() == 1);
        humantime::parse_duration(step["wait"].as_str().filter(|_| is_plain)?).ok()
    };
    let rows = script.chunk_by(|a, b| length(a).is_some() && length(b).is_some());
    let joined = rows.map(|row| match row.iter().map(length).sum::<Option<Duration>>() {
        Some(sum) => Step::sleep(sum),
        None => row[0].clone(),
    });
    joined.collect()
}

struct Trials<'a> {
    original: &'a OriginalRun,
    goal: &'a Goal,
    runner: &'a Runner,
    folder: &'a Path,
    deadline: Instant,
    count: u32,
    last_hit: Option<PathBuf>,
}

impl Trials<'_> {
    fn is_over(&self) -> bool {
        self.runner.interrupt.is_cancelled() || Instant::now() > self.deadline
    }

    /// Runs a subset up to `most` times, or until it has given the anomaly `enough` times.
    async fn score(&mut self, subset: &Subset, most: u32, enough: u32) -> Result<Score> {
        let mut score = Score::default();
        let (count, of) = (subset.len(), self.original.faults.len());
        let test = match self.original.with_only(subset) {
            Ok(test) => test,
            Err(why) => {
                self.runner
                    .progress
                    .say(&format!("skipped {count} of {of} faults, which make no test: {why}"));
                return Ok(score);
            }
        };
        while score.runs < most && score.hits < enough && !self.is_over() {
            self.count += 1;
            self.runner.progress.say(&format!("trial {}: {count} of {of} faults", self.count));
            let folder = self.folder.join(format!("trial-{}", self.count));
            let command = suite::command_line(["run", &folder.join(TEST_FILE).to_string_lossy()]);
            let seed = test.seed.unwrap_or_default();
            let origin = RunInfo { suite: "shrink".into(), seed, command, ..RunInfo::default() };
            let result = self.runner.run(&test, &folder, origin).await?;
            let hit = self.goal.is_in(&result.analysis);
            match result.status {
                Status::Interrupted => break,
                // Otherwise a broken run would count as a subset that does no harm.
                Status::Error if !hit => bail!("{}", result.summary()),
                _ => (score.runs, score.hits) = (score.runs + 1, score.hits + u32::from(hit)),
            }
            if hit {
                self.last_hit = Some(folder);
            }
            self.runner.progress.say(&format!(
                "{}{}",
                if hit { "" } else { "no " },
                self.goal.anomaly
            ));
        }
        Ok(score)
    }
}

pub(crate) async fn shrink(
    original: &OriginalRun,
    goal: &Goal,
    runner: &Runner,
    folder: &Path,
    Limits { budget, tries }: Limits,
) -> Result<Shrunk> {
    let anomaly = goal.anomaly;
    let deadline = Instant::now() + budget.min(Duration::from_hours(24 * 365));
    let mut trials = Trials { original, goal, runner, folder, deadline, count: 0, last_hit: None };
    let mut search = Search::new(original.faults.len(), original.suspects(goal));
    let mut score = Score::default();
    while !trials.is_over()
        && let Some(subset) = search.candidate()
    {
        let tried = trials.score(&subset, tries, 1).await?;
        if tried.hits > 0 {
            search.succeed(subset);
            score = tried;
        }
    }
    let is_minimal = !trials.is_over();
    let again = trials.score(search.best(), tries, tries).await?;
    let label = |&at: &usize| original.faults[at].step.label.clone();
    let mut shrunk = Shrunk {
        anomaly,
        before: original.faults.len(),
        labels: search.best().iter().map(label).collect(),
        score: Score { hits: score.hits + again.hits, runs: score.runs + again.runs },
        is_minimal,
        suite: None,
        run: trials.last_hit,
    };
    if shrunk.score.hits > 0 {
        let test = original.with_only(search.best())?;
        let mut keys = test.resolved(test.seed.unwrap_or_default());
        keys["description"] = json!(shrunk.finding());
        let path = folder.join("shrunk.yaml");
        std::fs::write(&path, suite::to_text(&json!({ "name": "shrunk", "tests": [keys] })))
            .with_context(|| format!("cannot write {}", path.display()))?;
        shrunk.suite = Some(path);
    }
    Ok(shrunk)
}

impl Shrunk {
    fn finding(&self) -> String {
        let Self { anomaly, before, labels, score: Score { hits, runs }, .. } = self;
        let which =
            if labels.is_empty() { String::new() } else { format!(" ({})", labels.join(", ")) };
        format!(
            "{} of {before} faults{which} gave {anomaly} in {hits} of {runs} runs.",
            labels.len()
        )
    }
}

impl fmt::Display for Shrunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(suite) = &self.suite else {
            return write!(
                f,
                "No trial gave {} again. Try more --tries or --budget.",
                self.anomaly
            );
        };
        writeln!(f, "{}", self.finding())?;
        if !self.is_minimal {
            writeln!(f, "The search was cut short, so fewer may do.")?;
        }
        write!(f, "To see it again: {}", suite::command_line(["run", &suite.to_string_lossy()]))
    }
}

#[cfg(test)]
mod tests {
    use shakedown_checker::{Guarantee, Model};

    use super::*;

    /// Each anomaly with its count, and whether it is allowed.
    fn showing(anomalies: &[(Anomaly, u64, bool)]) -> Analysis {
        let mut analysis = Analysis::unknown(Model::Log, Guarantee::ExactlyOnce, "");
        for &(anomaly, count, allowed) in anomalies {
            let finding = json!({ "count": count, "allowed": allowed, "examples": [] });
            analysis.anomalies.insert(anomaly, serde_json::from_value(finding).unwrap());
        }
        analysis
    }

    #[test]
    fn only_a_forbidden_finding_is_a_target_or_a_hit_unless_another_is_named() {
        let harmless = [(Anomaly::Unseen, 90, false), (Anomaly::Duplicate, 50, true)];
        assert!(Goal::pick(&showing(&harmless), None, &[]).is_none());
        let original = showing(&[harmless[0], harmless[1], (Anomaly::LostWrite, 1, false)]);
        let goal = Goal::pick(&original, None, &[]).unwrap();
        assert_eq!(goal.anomaly, Anomaly::LostWrite);
        assert!(goal.is_in(&original) && !goal.is_in(&showing(&[(Anomaly::LostWrite, 1, true)])));
        let named = Goal::pick(&original, Some(Anomaly::Duplicate), &[]).unwrap();
        assert!(named.is_in(&showing(&harmless)));
    }
}
