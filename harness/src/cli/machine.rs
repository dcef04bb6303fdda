//! The commands that prepare, check and clean the machine's engine.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use itertools::Itertools;
use shakedown_engines::{Check, Engine, Owner, try_faults};
use shakedown_nemesis::Registry;
use shakedown_reports::{RunInfo, Status};

use super::engine::EngineFlags;
use super::{CommandResult, Context, Failure, print};
use crate::run::{Progress, Runner};
use crate::suite::{Suite, Test};

pub(super) async fn images(
    suite: Option<PathBuf>,
    engine: &EngineFlags,
    faults: &Registry,
) -> CommandResult {
    let suite = Suite::load_or_default(suite.as_deref(), &[], &[], faults)?;
    let nodes: Vec<_> = suite.tests.iter().flat_map(Test::all_specs).collect();
    let progress = Progress::new();
    let say = |line: &str| progress.say(line);
    for (name, image) in engine.connect().await?.prepare_images(&nodes, &say).await? {
        print(format!("{name} {}", image.id));
    }
    Ok(Status::Passed)
}

/// Ends as an error if the suite `quick` could not run.
pub(super) async fn doctor(flags: &EngineFlags, context: &Context) -> CommandResult {
    let engine = match flags.connect().await {
        Err(Failure::Harness(error)) => {
            show(&Check::new("engine", Err(error), "docs/setup.md says how to get one"), "MISSING");
            return Ok(Status::Error);
        }
        connected => connected?,
    };
    let mut checks = engine.checks().await;
    checks.push(Check::new("leftovers", leftovers(&*engine).await, "run `shakedown clean`"));
    checks.iter().for_each(|check| show(check, "MISSING"));
    if !checks.iter().all(|check| check.ok) {
        return Ok(Status::Error);
    }
    let Some(lacking) =
        context.stop.run_until_cancelled(lacking_faults(&*engine)).await.transpose()?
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
    try_cluster(&Runner::new(engine, context.stop.clone()), context).await
}

async fn leftovers(engine: &dyn Engine) -> anyhow::Result<String> {
    let dead = engine.clusters().await?.iter().filter(|it| it.1 == Owner::Nobody).count();
    anyhow::ensure!(dead == 0, "clusters whose controllers have died: {dead}");
    Ok("none".into())
}

async fn lacking_faults(engine: &dyn Engine) -> anyhow::Result<Vec<String>> {
    print("\nFaults on this engine, each tried on two small servers:");
    let (progress, mut lacking) = (Progress::new(), Vec::new());
    try_faults(engine, &|line| progress.say(line), |check| {
        show(&check, "NO");
        lacking.extend((!check.ok).then_some(check.name));
    })
    .await?;
    print("The others in `shakedown list faults` are made of these, or need only the broker.");
    Ok(lacking)
}

async fn try_cluster(runner: &Runner, context: &Context) -> CommandResult {
    print("\nA real cluster, with no faults:");
    let text = "tests: [{ name: doctor, workload: { kind: transactions, clients: 1 }, duration: 2s, faults: [] }]";
    let suite = Suite::from_yaml(Path::new("doctor"), text, &[], &context.faults)?;
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let origin = RunInfo { suite: "doctor".into(), ..RunInfo::default() };
    let result = runner.run(&suite.tests[0], folder.path(), origin).await?;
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

pub(super) async fn clean(engine: &EngineFlags) -> CommandResult {
    print(engine.connect().await?.clean(true).await?);
    Ok(Status::Passed)
}
