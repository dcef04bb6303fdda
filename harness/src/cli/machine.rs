//! The commands that prepare, check and clean the machine's engine.

use std::path::PathBuf;

use shakedown_engines::{Check, ENGINES, connect, try_faults};
use shakedown_nemesis::Registry;
use shakedown_reports::Status;

use super::{CommandResult, print};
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

pub(super) async fn doctor() -> CommandResult {
    let checks = (ENGINES[0].doctor)().await;
    checks.iter().for_each(|check| show(check, "MISSING"));
    if !checks.iter().all(|check| check.ok) {
        return Ok(Status::Error);
    }
    print("\nFaults on this engine, each tried on two small servers:");
    let progress = Progress::new();
    try_faults(&*connect().await?, &|line| progress.say(line), |check| show(&check, "NO")).await?;
    print("The others in `shakedown list faults` are made of these, or need only the broker.");
    Ok(Status::Passed)
}

fn show(check: &Check, if_failed: &str) {
    print(format!("{:8}{}: {}", if check.ok { "ok" } else { if_failed }, check.name, check.detail));
    check.fix.iter().for_each(|fix| print(format!("{:8}{fix}", "")));
}

pub(super) async fn clean() -> CommandResult {
    print(connect().await?.clean(true).await?);
    Ok(Status::Passed)
}
