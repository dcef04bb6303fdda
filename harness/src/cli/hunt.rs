//! `hunt`: find the bugs that nobody has scripted.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use humantime::parse_duration;
use serde_json::json;
use shakedown_reports::hunt::Hunt;
use shakedown_reports::{FORMAT, Status};

use super::engine::{self, EngineFlags, Jobs};
use super::{CommandResult, Context, Failure, print, print_json};
use crate::hunt::{self, Ground, Options};
use crate::series::Shard;
use crate::suite::{Override, Suite, require_secrets};

#[derive(Args)]
pub(super) struct Arguments {
    /// The suite whose build, settings and workload to keep [default: the default Kafka]
    suite: Option<PathBuf>,
    /// The test to take them from [default: the first]
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// Start no episode after this much time
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    length: Duration,
    /// Fixes the search's own choices, but not what it learns [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Fix a key, such as system.version=3.9.2
    #[arg(long = "set", value_name = "PATH=VALUE")]
    overrides: Vec<Override>,
    /// Use random faults in place of the search, with the same variety of settings
    #[arg(long)]
    unguided: bool,
    /// Be part I of N of one hunt
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Its memory and findings. It goes on from what is there
    #[arg(long, value_name = "DIR", default_value = "results/hunt")]
    out: PathBuf,
    /// Fail only for a finding that is not a known bug
    #[arg(long)]
    allow_known: bool,
    /// Print JSON in place of the summary
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    engine: EngineFlags,
}

pub(super) async fn hunt(args: &Arguments, context: &Context) -> CommandResult {
    let (faults, chosen) = (&context.faults, args.test.as_slice());
    let suite = Suite::load_or_default(args.suite.as_deref(), chosen, &args.overrides, faults)?;
    let test = suite.choose(chosen)?[0];
    require_secrets(&[test])?;
    let ground = Ground::new(test, faults).map_err(Failure::Input)?;
    let runner = args.engine.runner(false, context).await?;
    engine::admit(args.jobs.jobs, &[test], &*runner.engine).await?;
    let mut hunt = Hunt::open(&args.out, ground.quarry(test)).map_err(Failure::Input)?;
    let options = Options {
        length: args.length,
        seed: args.seed.unwrap_or_else(rand::random),
        shard: args.shard.unwrap_or(Shard::WHOLE),
        jobs: args.jobs.jobs,
        is_guided: !args.unguided,
        command: crate::suite::command_line(
            std::env::args().skip(1).collect::<Vec<_>>().iter().map(String::as_str),
        ),
    };
    let earlier = hunt.entries.len();
    hunt::hunt(&mut hunt, &ground, &runner, faults, &options).await?;

    let (tally, page) = (hunt.tally(earlier), hunt.write_page()?);
    let found =
        Vec::from_iter(hunt.findings.iter().filter(|it| tally.findings.contains_key(&it.name)));
    let fails = |name: &str| !(args.allow_known && hunt.is_known(name));
    let status =
        if context.stop.is_cancelled() { Status::Interrupted } else { tally.status(fails) };
    if args.json {
        print_json(
            &json!({ "format": FORMAT, "status": status, "tally": tally, "findings": found }),
        );
        return Ok(status);
    }
    print(format!("{} hunt: {tally}", status.to_string().to_uppercase()));
    for finding in found {
        let (kind, runs) =
            (if finding.is_known { "known" } else { "new" }, tally.findings[&finding.name].runs);
        let suite = hunt.folder_of(&finding.name).with_added_extension("yaml");
        print(format!(
            "  {} ({kind}, in {runs} of its runs): {}\n    {}",
            finding.name,
            finding.summary,
            suite.display()
        ));
    }
    print(format!("Report: {}", page.display()));
    Ok(status)
}
