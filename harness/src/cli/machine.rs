//! The commands that prepare, check and clean the machine's engine.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use itertools::Itertools;
use shakedown_engines::{Check, ENGINES, connect, try_faults};
use shakedown_nemesis::Registry;
use shakedown_reports::{RunInfo, Status};

use super::running::runner;
use super::{CommandResult, Context, print};
use crate::run::Progress;
use crate::suite::{Suite, Test};

pub(super) async fn images(suite: Option<PathBuf>, faults: &Registry) -> CommandResult {
    let suite = Suite::load_or_default(suite.as_deref(), &[], &[], faults)?;
    let nodes: Vec<_> = suite.tests.iter().flat_map(Test::all_specs).collect();
    let progress = Progress::new();
    let say = |line: &str| progress.say(line);
    for (name, id) in connect().await?.prepare_images(&nodes, &say).await? {
        print(format!("{name} {id}"));
    }
    Ok(Status::Passed)
}

/// Ends as an error if the suite `quick` could not run.
pub(super) async fn doctor(context: &Context) -> CommandResult {
    let checks = (ENGINES[0].doctor)().await;
    checks.iter().for_each(|check| show(check, "MISSING"));
    if !checks.iter().all(|check| check.ok) {
        return Ok(Status::Error);
    }
    let Some(lacking) = context.stop.run_until_cancelled(lacking_faults()).await.transpose()?
    else {
        return Ok(Status::Interrupted);
    };
    let quick = Suite::load(Path::new("quick"), &[], &context.faults)?;
    for test in &quick.tests {
        let steps = test.plan(0).map_err(anyhow::Error::from)?.fault_steps();
        if let Some(step) = steps.iter().find(|it| lacking.contains(&it.kind)) {
            print(format!("\n`quick` cannot run here, since it needs the fault {}.", step.kind));
            return Ok(Status::Error);
        }
    }
    try_cluster(context).await
}

async fn lacking_faults() -> anyhow::Result<Vec<String>> {
    print("\nFaults on this engine, each tried on two small servers:");
    let (progress, mut lacking) = (Progress::new(), Vec::new());
    try_faults(&*connect().await?, &|line| progress.say(line), |check| {
        show(&check, "NO");
        lacking.extend((!check.ok).then_some(check.name));
    })
    .await?;
    print("The others in `shakedown list faults` are made of these, or need only the broker.");
    Ok(lacking)
}

async fn try_cluster(context: &Context) -> CommandResult {
    print("\nA real cluster, with no faults:");
    let text = "tests: [{ name: doctor, workload: { kind: transactions, clients: 1 }, duration: 2s, faults: [] }]";
    let suite = Suite::from_yaml(Path::new("doctor"), text, &[], &context.faults)?;
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let origin = RunInfo { suite: "doctor".into(), ..RunInfo::default() };
    let result = runner(false, context).await?.run(&suite.tests[0], folder.path(), origin).await?;
    let (ok, summary) = (result.status == Status::Passed, result.summary());
    let detail = summary.lines().take(if ok { 1 } else { usize::MAX }).join("\n");
    let fix = (!ok).then(|| format!("its logs are in {}", folder.keep().display()));
    show(&Check { name: "kafka".into(), ok, detail, fix }, "NO");
    Ok(result.status)
}

fn show(check: &Check, if_failed: &str) {
    print(format!("{:8}{}: {}", if check.ok { "ok" } else { if_failed }, check.name, check.detail));
    check.fix.iter().for_each(|fix| print(format!("{:8}{fix}", "")));
}

pub(super) async fn clean() -> CommandResult {
    print(connect().await?.clean(true).await?);
    Ok(Status::Passed)
}
