//! The commands that start clusters.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use itertools::Itertools;
use serde_json::{Value, json};
use shakedown_nemesis::NodeKind;
use shakedown_reports::{GivenProperty, Status, prune, suite_summary, trace_listing};
use shakedown_systems::{read_traffic, trace};

use super::{CommandResult, Context, Failure, args, engine, print, print_json, say};
use crate::reproduce::{self, OriginalRun};
use crate::series::{Series, Shard};
use crate::suite::{self, Suite, require_secrets};

pub(super) async fn run(args: &args::Run, context: &Context) -> CommandResult {
    let suite = Suite::load_for(&args.suite, &args.tests, &args.common.overrides, &context.faults)?;
    let series = Series {
        suite: &suite,
        tests: suite.choose(&args.tests)?,
        seed: args.seed,
        rounds: args.repeat,
        at_least: args.at_least.unwrap_or_default(),
        shard: args.shard.unwrap_or(Shard::WHOLE),
        retries: args.retries,
        jobs: args.jobs.jobs,
    };
    let (status, ran) = run_series(&series, &args.common, context).await?;
    if let Some(age) = args.retain.filter(|_| !ran.is_empty()) {
        say(prune(&args.common.out, age)?);
    }
    Ok(status)
}

pub(super) async fn replay(args: &args::Replay, context: &Context) -> CommandResult {
    let original = OriginalRun::load(&args.run, &args.common.overrides, &context.faults)
        .map_err(Failure::Input)?;
    let suite = original.replay().map_err(Failure::Input)?;
    let series = Series { rounds: args.repeat, ..Series::once(&suite) };
    Ok(run_series(&series, &args.common, context).await?.0)
}

pub(super) async fn shrink(args: &args::Shrink, context: &Context) -> CommandResult {
    let original = OriginalRun::load(&args.run, &[], &context.faults).map_err(Failure::Input)?;
    let goal = original.goal(args.anomaly).map_err(Failure::Input)?;
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    let out = args.out.clone().unwrap_or_else(|| args.run.join(format!("shrink-{time}")));
    let runner = args.engine.runner(false, context).await?;
    let limits = reproduce::Limits { budget: args.budget, tries: args.tries };
    let shrunk = reproduce::shrink(&original, &goal, &runner, &out, limits).await?;
    print(&shrunk);
    Ok(match shrunk.suite {
        _ if runner.interrupt.is_cancelled() => Status::Interrupted,
        Some(_) => Status::Passed,
        None => Status::Unknown,
    })
}

pub(super) async fn try_fault(args: &args::Try, context: &Context) -> CommandResult {
    let chosen = args.test.as_slice();
    let mut suite = Suite::load_for(&args.suite, chosen, &args.common.overrides, &context.faults)?;
    let tests = suite.choose(chosen)?;
    let test =
        tests.iter().find(|test| test.item_of_fault(&args.fault).is_some()).unwrap_or(&tests[0]);
    let test =
        test.with_only(&args.fault).map_err(|error| Failure::Input(anyhow!(error.message)))?;
    suite.derive("try", ["try", &args.suite.to_string_lossy(), &args.fault, "--test", &test.name]);
    suite.tests = vec![test];

    let (status, ran) = run_series(&Series::once(&suite), &args.common, context).await?;
    for folder in ran.iter().filter(|_| !args.common.json) {
        print(reproduce::fault_report(folder, &args.fault)?);
    }
    Ok(status)
}

/// An ordinary run of a built-in suite, and so checked, stored and drawn like any other.
pub(super) async fn trace(args: &args::Trace, context: &Context) -> CommandResult {
    let fault = args.fault.as_deref().map(|action| (action, args.api.as_str()));
    let text = trace::suite(&args.client, fault);
    let mut suite =
        Suite::from_yaml(Path::new("trace"), &text, &args.common.overrides, &context.faults)?;
    let flags = fault.into_iter().flat_map(|(action, api)| ["--fault", action, "--api", api]);
    suite.derive("trace", ["trace", "--client", &args.client].into_iter().chain(flags));
    let (status, ran) = run_series(&Series::once(&suite), &args.common, context).await?;
    let Some(folder) = ran.first() else { return Ok(status) };
    match trace_listing(folder, read_traffic) {
        Ok(_) if args.common.json => {}
        Ok(listing) => print(format!("\n{listing}")),
        Err(error) => {
            say(format!("{error:#}"));
            return Ok(status.max(Status::Unknown));
        }
    }
    Ok(status)
}

/// Runs a series, or only prints its plan. Returns the folders of its runs too.
async fn run_series(
    series: &Series<'_>,
    args: &args::Common,
    context: &Context,
) -> Result<(Status, Vec<PathBuf>), Failure> {
    require_secrets(&series.tests)?;
    if let Some(notice) = series.idle_notice() {
        say(notice);
    }
    if args.dry_run {
        print_plan(series, args.json)?;
        return Ok((Status::Passed, Vec::new()));
    }
    let runner = args.engine.runner(args.keep, context).await?;
    engine::admit(series.jobs, &series.tests, &*runner.engine).await?;
    series.refusals(&*runner.engine).for_each(say);
    let mut ran = Vec::new();
    let show = |result: &shakedown_reports::RunResult, folder: &Path| {
        ran.push(folder.to_owned());
        if !args.json {
            let report = folder.join(shakedown_reports::REPORT_FILE);
            print(format!("\n{}\n  report: {}\n ", result.summary().trim_end(), report.display()));
        }
    };
    let (folder, record) = series.run(&runner, &args.out, show).await?;
    if args.json {
        print_json(&record);
        runner.progress.say(&format!("results are in {}", folder.display()));
    } else {
        print(suite_summary(&folder, &record));
    }
    Ok((record.status.unwrap_or(Status::Error), ran))
}

fn given_line(GivenProperty { section, name, value, treatment, reason }: &GivenProperty) -> String {
    let value = value.as_ref().map(|it| format!("={}", it.escape_debug())).unwrap_or_default();
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{treatment:>11}  {section} {}{value}{reason}", name.escape_debug())
}

pub(super) fn print_plan(series: &Series, as_json: bool) -> anyhow::Result<()> {
    let (mut runs, mut shown) = (Vec::<Value>::new(), Vec::new());
    let planned = series.runs().take(series.planned_count());
    for (test, run) in planned.filter(|(_, run)| run.shard == series.shard.number) {
        let (plan, seed) = (test.plan(run.seed)?, run.seed);
        let given = suite::given(&test.system.settings);
        if as_json {
            let faults = shakedown_secrets::refer(&json!(plan.fault_steps()));
            runs.push(json!({
                "test": run.test, "seed": seed, "faults": faults,
                "warnings": test.warnings(&plan), "given": given,
            }));
            continue;
        }
        let (system, version) = (test.system_name(), &test.system.version);
        let (workload, guarantee) = (test.workload.kind, test.guarantee);
        let clients = test.nodes.iter().filter(|it| it.node.kind == NodeKind::Client);
        let clients = clients.map(|it| &it.node.name).join(" ");
        let length = humantime::format_duration(Duration::from_secs(test.duration.as_secs()));
        print(format!("{}, run {}, seed {seed}", run.test, run.number));
        print(format!("  {system} {version} on {}", test.servers().join(" ")));
        let length =
            if test.duration.is_zero() { "one of each fault".into() } else { length.to_string() };
        print(format!("  {workload} by {clients} for {length}, {guarantee}"));
        // Tests mostly share their settings, which can be many.
        if given != shown {
            given.iter().for_each(|property| print(format!("  {}", given_line(property))));
            shown = given;
        }
        plan.to_string().lines().for_each(|line| print(format!("  {line}")));
        test.warnings(&plan).iter().for_each(|warning| print(format!("  warning: {warning}")));
    }
    if as_json {
        print_json(&json!({ "format": 1, "runs": runs }));
    }
    Ok(())
}
