//! `bugs`: which known bugs bite this set-up?

use anyhow::anyhow;
use shakedown_reports::Status;

use super::running::print_plan;
use super::{CommandResult, Context, Failure, args, print, print_json, say};
use crate::bugs::Survey;
use crate::series::Series;
use crate::suite::{Suite, require_secrets};

pub(super) async fn bugs(args: &args::Bugs, context: &Context) -> CommandResult {
    let (common, faults, chosen) = (&args.common, &context.faults, args.test.as_slice());
    let mut suite =
        Suite::load_or_default(args.suite.as_deref(), chosen, &common.overrides, faults)?;
    let subject = suite.choose(chosen)?[0];
    let mut survey = Survey::new(subject, &args.bugs, faults)
        .map_err(|error| Failure::Input(anyhow!(error.message)))?;
    let (name, path) = (subject.name.clone(), args.suite.as_ref().map(|it| it.to_string_lossy()));
    let source = path.iter().flat_map(|path| [path, "--test", &name]);
    suite.derive("bugs", ["bugs"].into_iter().chain(source));
    suite.waivers.clear();
    suite.tests = survey.open_tests(faults);
    require_secrets(&Series::once(&suite).tests)?;
    if common.dry_run {
        survey.untried().for_each(say);
        if suite.tests.is_empty() {
            return Ok(Status::Unknown);
        }
        print_plan(&Series::once(&suite), common.json)?;
        return Ok(Status::Passed);
    }
    for _ in 0..args.tries {
        if suite.tests.is_empty() || context.stop.is_cancelled() {
            break;
        }
        let runner = common.engine.runner(common.keep, context).await?;
        let (folder, ran) = Series::once(&suite).run(&runner, &common.out, |_, _| ()).await?;
        for run in ran.runs.iter().filter(|it| it.status.is_some()) {
            survey.record(&run.test, folder.join(run.folder()));
        }
        if common.keep && ran.status != Some(Status::Passed) {
            break;
        }
        suite.tests = survey.open_tests(faults);
    }
    if common.json {
        print_json(&survey.to_json());
    } else {
        print(&survey);
    }
    Ok(if context.stop.is_cancelled() { Status::Interrupted } else { survey.status() })
}
