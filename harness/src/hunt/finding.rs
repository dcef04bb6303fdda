//! From a run that failed to a finding that is replayed, shrunk, and saved as a suite.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use fs_extra::dir::CopyOptions;
use minijinja::context;
use serde_json::{Value, json};
use shakedown_reports::hunt::{Hunt, HuntFinding};
use shakedown_reports::{Cause, RunInfo, RunResult, TEST_FILE, rebuild};
use tokio::time::Instant;

use super::{Job, naming};
use crate::reproduce::{Limits, OriginalRun, shrink};
use crate::suite::{self, READERS, Suite, Test};

/// How often a suite is run before it is taken not to bite.
const REPLAYS: u32 = 3;

/// Keeps the first run that showed a finding, with a suite of `keys` or else of its whole test.
pub(super) fn keep(
    hunt: &mut Hunt,
    finding: HuntFinding,
    run: &Path,
    keys: Option<Value>,
) -> Result<()> {
    let folder = hunt.folder_of(&finding.name);
    let keys = match keys {
        Some(keys) => keys,
        None => serde_yaml::from_str(&fs::read_to_string(run.join(TEST_FILE))?)?,
    };
    write_suite(hunt, &finding, keys)?;
    copy_run(run, &folder)?;
    hunt.save(finding)
}

/// Replays a finding's episode, or else its whole run, and shrinks the one that bites.
pub(super) async fn confirm(job: &Job<'_, '_>, mut finding: HuntFinding) -> Result<()> {
    let &Job { hunter, runner, faults, deadline, .. } = job;
    let folder = hunter.lock().hunt.folder_of(&finding.name);
    let trials = tempfile::tempdir_in(&hunter.lock().hunt.dir)
        .context("cannot make a folder for the trials")?;
    let load = |path: &Path| anyhow::Ok(Suite::load(path, &[], faults)?.tests.remove(0));
    let [mut best, whole] =
        [load(&folder.with_added_extension("yaml"))?, load(&folder.join(TEST_FILE))?];
    let (mut bitten, mut runs) = (None, 0);
    // A known bug has a script of its own already, so it gets less time.
    let replays = if finding.is_known { 1 } else { REPLAYS + 1 };
    while bitten.is_none() && runs < replays {
        if job.is_over() {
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
        runner.run(test, &run, origin).await?;
        bitten = cause_in(&run, &finding)?.map(|cause| (run, cause));
        runs += 1;
    }
    if runner.interrupt.is_cancelled() {
        return Ok(());
    }
    finding.bites = Some((u32::from(bitten.is_some()), runs.min(REPLAYS)));
    if let Some((run, _)) = &bitten {
        if runs > REPLAYS {
            (best, finding.bites) = (whole, Some((1, 1)));
        }
        let original = OriginalRun::load(run, &[], faults)?;
        let (most, tries) = if finding.is_known { (30, 1) } else { (600, 2) };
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
        // Fewer faults may give the same anomaly through another bug.
        if let (Some(suite), Some(run)) = (&shrunk.suite, shrunk.run)
            && let Some(cause) = cause_in(&run, &finding)?
        {
            (best, finding.bites) = (load(suite)?, Some((shrunk.score.hits, shrunk.score.runs)));
            bitten = Some((run, cause));
        }
    }
    let mut evidence = folder.clone();
    let cause = match bitten {
        Some((run, cause)) => {
            evidence.add_extension("replayed");
            copy_run(&run, &evidence)?;
            Some(cause)
        }
        // It gets no draft.
        None if finding.is_known => None,
        None => cause_in(&folder, &finding)?,
    };
    let hunt = &mut hunter.lock().hunt;
    write_suite(hunt, &finding, best.resolved(best.seed.unwrap_or_default()))?;
    if !finding.is_known {
        hunt.write(&finding.name, "md", &draft(&finding, &best, &evidence, cause)?)?;
    }
    hunt.save(finding)
}

/// The finding's cause in a run, if that shows it.
fn cause_in(run: &Path, finding: &HuntFinding) -> Result<Option<Cause>> {
    let result = RunResult::load(run)?;
    if result.analysis.forbidden().all(|it| it.0 != finding.anomaly) {
        return Ok(None);
    }
    // The name of a bug that is not known can change with the faults around it.
    let is_alike = |it: &HuntFinding| it.name == finding.name || !(it.is_known || finding.is_known);
    let alike = naming::of(&result, run)?.into_iter().filter(|it| is_alike(&it.0));
    Ok(alike.min_by_key(|it| it.0.anomaly != finding.anomaly).map(|it| it.1))
}

fn copy_run(run: &Path, to: &Path) -> Result<()> {
    // A hunt that was killed here has left a run that no finding counts on.
    let _ = fs::remove_dir_all(to);
    fs::create_dir_all(to)?;
    fs_extra::dir::copy(run, to, &CopyOptions::new().content_only(true))
        .with_context(|| format!("cannot copy a run to {}", to.display()))?;
    rebuild(&[to.into()], READERS).map(drop)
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
fn draft(finding: &HuntFinding, test: &Test, run: &Path, cause: Option<Cause>) -> Result<String> {
    let result = RunResult::load(run)?;
    let keys = test.resolved(test.seed.unwrap_or_default());
    let mut templates = minijinja::Environment::new();
    templates.set_trim_blocks(true);
    templates.add_filter("one_line", |text: &str| text.replace(char::is_control, " "));
    let values = context! {
        finding,
        folder => run.file_name().map(|it| it.to_string_lossy()),
        meaning => finding.anomaly.meaning(),
        guarantee => test.guarantee.to_string(),
        run => result.run,
        cause,
        setup => suite::to_text(&json!({ "system": keys["system"], "workload": keys["workload"] })),
        steps => test.plan(test.seed.unwrap_or_default())?.to_string(),
    };
    Ok(shakedown_secrets::hide(&templates.render_str(include_str!("draft.md.jinja"), values)?))
}
