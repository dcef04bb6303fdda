//! The commands that work from stored files, with no Docker.

use std::path::PathBuf;

use anyhow::anyhow;
use shakedown_checker::Options;
use shakedown_nemesis::Registry;
use shakedown_reports::{GateSuite, Status, check_path, prune, rebuild};
use shakedown_systems::SYSTEMS;

use super::{CommandResult, Failure, args, print, print_json};
use crate::suite::{READERS, Suite};

pub(super) fn check(args: &args::Check) -> CommandResult {
    let mut options = Options::default();
    (options.model, options.guarantee) = (args.model, args.guarantee);
    options.search_time = args.search_time.unwrap_or(options.search_time);
    if let Some(mib) = args.search_memory {
        options.search_memory_bytes = (mib as usize) << 20;
    }
    let checked = check_path(&args.history, &options, args.report.as_deref(), READERS);
    let result = checked.map_err(|error| match error.is_input() {
        true => Failure::Input(error.into()),
        false => Failure::Harness(error.into()),
    })?;
    if args.json {
        print_json(&result);
    } else {
        print(result.summary());
    }
    Ok(result.status)
}

pub(super) fn report(args: &args::Report) -> CommandResult {
    require_folders(&args.folders)?;
    if let Some(age) = args.retain {
        for folder in &args.folders {
            super::say(prune(folder, age)?);
        }
    }
    for page in rebuild(&args.folders, READERS).map_err(classify)? {
        print(page.display());
    }
    Ok(Status::Passed)
}

pub(super) fn gate(args: &args::Gate, faults: &Registry) -> CommandResult {
    require_folders(&args.folders)?;
    require_folders(args.baseline.as_slice())?;
    let suite = args.suite.as_ref().map(|path| Suite::load(path, &[], faults)).transpose()?;
    let suite = suite.map(|suite| GateSuite {
        hash: suite.hash(),
        name: suite.name,
        tests: suite.tests.into_iter().map(|test| (test.name, test.budgets)).collect(),
        waivers: suite.waivers,
        build_paths: SYSTEMS
            .iter()
            .flat_map(|it| it.keys.paths)
            .map(|it| format!("system.{it}"))
            .collect(),
    });
    let today = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).date();
    let gate = shakedown_reports::gate(&args.folders, suite, args.baseline.as_deref(), today);
    let gate = gate.map_err(classify)?;
    if args.json {
        print_json(&gate);
    } else {
        print(&gate);
    }
    Ok(gate.status)
}

fn require_folders(folders: &[PathBuf]) -> Result<(), Failure> {
    match folders.iter().find(|folder| !folder.is_dir()) {
        Some(folder) => Err(Failure::Input(anyhow!("{} is not a folder", folder.display()))),
        None => Ok(()),
    }
}

/// Stored files that are missing or make no sense are bad input; a disk that fails is not.
fn classify(error: anyhow::Error) -> Failure {
    use std::io::ErrorKind::{InvalidData, NotFound};
    match error.downcast_ref::<std::io::Error>() {
        Some(cause) if !matches!(cause.kind(), NotFound | InvalidData) => Failure::Harness(error),
        _ => Failure::Input(error),
    }
}
