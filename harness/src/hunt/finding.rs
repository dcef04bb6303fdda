//! From a run that failed to a finding: named by its cause, replayed, shrunk, and saved as a suite.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use minijinja::context;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use shakedown_nemesis::Registry;
use shakedown_reports::hunt::{Hunt, HuntFinding};
use shakedown_reports::{FORMAT, RunInfo, RunResult, Status, TEST_FILE, rebuild};
use tokio::time::Instant;

use crate::reproduce::{Limits, OriginalRun, shrink};
use crate::run::Runner;
use crate::suite::{self, READERS, Suite, Test};

/// How often a suite is run before it is taken not to bite.
const REPLAYS: u32 = 3;

/// Runs with one cause get one name: a known bug's, or else one made of the anomaly and the kinds of
/// log line that decided it.
pub(super) fn of(result: &RunResult) -> Option<HuntFinding> {
    let cause = result.causes.first().filter(|_| result.status == Status::Failed)?;
    let (anomaly, known) = (cause.anomalies[0], result.known_bugs().next());
    let clues = std::collections::BTreeSet::from_iter(cause.clues.iter().map(String::as_str));
    let hash = format!("{:x}", Sha256::digest(Vec::from_iter(clues).join(" ")));
    Some(HuntFinding {
        format: FORMAT,
        name: known.map_or(format!("{anomaly}-{hash:.6}"), |it| it.bug.clone()),
        is_known: known.is_some(),
        anomaly,
        summary: cause.summary.clone(),
        bites: None,
    })
}

/// Keeps the first run that showed a finding, with a suite of `keys`. Nothing has been replayed yet.
pub(super) fn keep(hunt: &mut Hunt, finding: HuntFinding, run: &Path, keys: Value) -> Result<()> {
    let folder = hunt.folder_of(&finding.name);
    write_suite(hunt, &finding, keys)?;
    // A hunt that was killed here has left a run that no finding counts on.
    let _ = fs::remove_dir_all(&folder);
    fs::rename(run, &folder)
        .with_context(|| format!("cannot move a run to {}", folder.display()))?;
    rebuild(&[folder], READERS)?;
    hunt.save(finding)
}

/// Replays a finding's last episode, or else its whole run, and shrinks the one that bites.
pub(super) async fn confirm(
    hunt: &mut Hunt,
    mut finding: HuntFinding,
    runner: &Runner,
    faults: &Registry,
    deadline: Instant,
) -> Result<()> {
    let folder = hunt.folder_of(&finding.name);
    let trials = tempfile::tempdir_in(&hunt.dir).context("cannot make a folder for the trials")?;
    let load = |path: &Path| anyhow::Ok(Suite::load(path, &[], faults)?.tests.remove(0));
    let [mut best, whole] =
        [load(&folder.with_added_extension("yaml"))?, load(&folder.join(TEST_FILE))?];
    let is_over = || runner.interrupt.is_cancelled() || Instant::now() >= deadline;
    let (mut bitten, mut runs) = (None, 0);
    // A known bug has a script of its own already, so it gets less time.
    let replays = if finding.is_known { REPLAYS - 1 } else { REPLAYS + 1 };
    while bitten.is_none() && runs < replays {
        if is_over() {
            return Ok(());
        }
        let (test, run) =
            (if runs < REPLAYS { &best } else { &whole }, trials.path().join(runs.to_string()));
        runner.progress.say(&format!("replaying {}", finding.name));
        let origin = RunInfo {
            suite: "hunt".into(),
            seed: test.seed.unwrap_or_default(),
            ..RunInfo::default()
        };
        let result = runner.run(test, &run, origin).await?;
        bitten = result.analysis.forbidden().any(|it| it.0 == finding.anomaly).then_some(run);
        runs += 1;
    }
    if runner.interrupt.is_cancelled() {
        return Ok(());
    }
    finding.bites = Some((u32::from(bitten.is_some()), runs.min(REPLAYS)));
    if let Some(run) = bitten {
        if runs > REPLAYS {
            (best, finding.bites) = (whole, Some((1, 1)));
        }
        let original = OriginalRun::load(&run, &[], faults)?;
        let (most, tries) = if finding.is_known { (60, 1) } else { (600, 2) };
        let budget =
            Duration::from_secs(most).min(deadline.saturating_duration_since(Instant::now()));
        let goal = original.goal(Some(finding.anomaly))?;
        let shrunk = shrink(
            &original,
            &goal,
            runner,
            &trials.path().join("shrink"),
            Limits { budget, tries },
        )
        .await?;
        if let Some(suite) = &shrunk.suite {
            (best, finding.bites) = (load(suite)?, Some((shrunk.score.hits, shrunk.score.runs)));
        }
    }
    write_suite(hunt, &finding, best.resolved(best.seed.unwrap_or_default()))?;
    if !finding.is_known {
        hunt.write(&finding.name, "md", &draft(&finding, &best, &RunResult::load(&folder)?)?)?;
    }
    hunt.save(finding)
}

fn write_suite(
    hunt: &Hunt,
    HuntFinding { name, anomaly, bites, .. }: &HuntFinding,
    mut keys: Value,
) -> Result<()> {
    keys["name"] = json!(name);
    keys["description"] = json!(match bites {
        Some((hits, runs)) => format!("It gave {anomaly} in {hits} of {runs} runs."),
        None => format!("It gave {anomaly} in a hunt, and has not been replayed."),
    });
    hunt.write(name, "yaml", &suite::to_text(&json!({ "name": name, "tests": [keys] })))
}

/// A report for the system's maintainers, in Markdown.
fn draft(finding: &HuntFinding, test: &Test, result: &RunResult) -> Result<String> {
    let keys = test.resolved(test.seed.unwrap_or_default());
    let mut templates = minijinja::Environment::new();
    templates.set_trim_blocks(true);
    templates.add_filter("one_line", |text: &str| text.replace(char::is_control, " "));
    let values = context! {
        finding,
        meaning => finding.anomaly.meaning(),
        guarantee => test.guarantee.to_string(),
        run => result.run,
        cause => result.causes.first(),
        setup => suite::to_text(&json!({ "system": keys["system"], "workload": keys["workload"] })),
        steps => test.plan(test.seed.unwrap_or_default())?.to_string(),
    };
    Ok(shakedown_secrets::hide(&templates.render_str(include_str!("draft.md.jinja"), values)?))
}
