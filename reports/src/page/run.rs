//! `report.html`: one run.

use std::path::Path;

use anyhow::Result;
use minijinja::{Value, context};
use shakedown_checker::traffic::{Diagram, Traffic};
use shakedown_checker::{Example, Finding};

use super::explorer;
use crate::cause::Cause;
use crate::measure::{Faults, seconds};
use crate::plot::{self, Plot};
use crate::run::{Metric, RunResult, Severity, Sources};
use crate::traffic::{self, FIRST_DIAGRAM, WireFile, mermaid};
use crate::{files, logs, not_tested, text};

const EXAMPLES: usize = 3;
const EVENTS: usize = 12;
const WINDOWS: usize = 300;

/// Writes `plots/` and `report.html` into `dir`. Without sources, there are no plots and no logs.
pub(crate) fn write_run(dir: &Path, result: &RunResult, sources: Option<&Sources>) -> Result<()> {
    let timeline = sources.map(|it| &it.timeline);
    let run_dir = sources.and_then(|it| it.run_dir);
    let traffic =
        run_dir.map(|(dir, readers)| traffic::read(dir, readers.traffic)).transpose()?.flatten();
    let traffic = traffic.as_deref();
    if let Some(traffic) = traffic {
        let (faults, warnings) = (traffic.faults(), traffic.warnings());
        files::write_json(
            &dir.join(files::WIRE),
            &WireFile { format: files::FORMAT, faults, warnings },
        )?;
    }
    let plots = timeline.map_or(Vec::new(), |timeline| plot::over_time(result, timeline));
    plots.iter().try_for_each(|plot| save(dir, plot))?;
    let windows = result.fault_windows();
    let mut anomalies = Vec::new();
    for (anomaly, finding, severity) in result.findings() {
        let mut examples = Vec::new();
        for (number, example) in (1..).zip(shown(finding, severity)) {
            let picture = (example.picture.as_ref())
                .map(|it| Plot { name: format!("{anomaly}-{number}"), svg: plot::picture(it) });
            picture.iter().try_for_each(|plot| save(dir, plot))?;
            let traffic = traffic.filter(|_| severity != Severity::Allowed);
            let diagram = traffic.and_then(|it| it.diagram_of(anomaly, example));
            let sequence = save_diagram(dir, format!("{anomaly}-{number}-wire"), diagram)?;
            examples.push(context! { picture, sequence, ..describe(example) });
        }
        let circumstances = result.circumstances.get(&anomaly).into_iter().flatten().take(6);
        anomalies.push(context! {
            name => anomaly,
            meaning => text::sentence(anomaly.meaning()),
            count => finding.count,
            severity => severity.to_string(),
            circumstances => circumstances.map(|it| format!("{} {it}", text::count(it.cases))).collect::<Vec<_>>(),
            examples,
        });
    }
    let page = context! {
        status => result.status,
        analysis => result.analysis,
        pass_remark => result.pass_remark(),
        guarantee => result.guarantee_name(),
        measures => result.measures,
        run => result.run,
        started => result.run.as_ref().map(|run| super::minute(run.started)),
        reasons => Vec::from_iter(result.reasons().into_iter().chain(not_tested::line(&result.run))),
        warnings => result.warnings().chain(traffic.into_iter().flat_map(Traffic::warnings)).collect::<Vec<_>>(),
        anomalies,
        causes => Vec::from_iter(result.causes.iter().map(|it| describe_cause(it, result, dir))),
        story => story(result, sources),
        explorer => sources.and_then(|it| explorer::data(result, it).transpose()).transpose()?,
        plots,
        sequence => save_diagram(dir, FIRST_DIAGRAM.into(), traffic.and_then(Traffic::first_diagram))?,
        has_history => timeline.is_some(),
        coverage => result.faults.as_ref().map(|faults| &faults.labels),
        faults_with_effect => result.faults.as_ref().map(Faults::took_effect),
        availability => Metric::Availability.describe(result),
        p99 => Metric::P99.describe(result),
        recovery => Metric::Recovery.describe(result),
        windows => &windows[..windows.len().min(WINDOWS)],
        more_windows => windows.len().saturating_sub(WINDOWS),
        files => run_files(dir),
        can_replay => dir.join(files::HISTORY).is_file(),
        has_test => dir.join(files::TEST).is_file(),
    };
    super::write(&dir.join(files::REPORT), "run.html", page)
}

fn save(dir: &Path, Plot { name, svg }: &Plot) -> Result<()> {
    files::write(&dir.join(files::PLOTS).join(format!("{name}.svg")), svg)
}

/// Writes a diagram into `plots/`, as SVG and for Mermaid.
fn save_diagram(dir: &Path, name: String, diagram: Option<Diagram>) -> Result<Option<Plot>> {
    let Some(diagram) = diagram else { return Ok(None) };
    files::write(&dir.join(files::PLOTS).join(format!("{name}.mmd")), &mermaid(&diagram))?;
    let plot = Plot { name, svg: plot::sequence(&diagram) };
    save(dir, &plot)?;
    Ok(Some(plot))
}

fn shown(finding: &Finding, severity: Severity) -> impl Iterator<Item = &Example> {
    finding.examples.iter().take(if severity == Severity::Allowed { 1 } else { EXAMPLES })
}

fn describe(example: &Example) -> Value {
    let events = example.events.iter().take(EVENTS).map(|event| {
        context! { line => event.line, text => text::shortened(&event.text, 600) }
    });
    context! {
        sentence => text::shortened(&text::sentence(&example.sentence), 1000),
        time => example.time_ns.map(seconds),
        events => events.collect::<Vec<_>>(),
        more_events => example.events.len().saturating_sub(EVENTS),
    }
}

fn describe_cause(cause: &Cause, result: &RunResult, dir: &Path) -> Value {
    let elsewhere =
        result.folder.as_deref().map(files::real_path).filter(|it| *it != files::real_path(dir));
    context! {
        title => text::list(&cause.anomalies),
        verdict => cause.verdict(),
        advice => result.run.as_ref().map(|_| cause.advice()),
        command => cause.next_command(&elsewhere.as_ref().map_or(".".into(), |it| it.to_string_lossy())),
        is_here => elsewhere.is_none(),
        ..Value::from_serialize(cause)
    }
}

/// One input of an application, and what its instance logged before and after it went wrong.
fn story(result: &RunResult, sources: Option<&Sources>) -> Option<Value> {
    let story = result.analysis.story.as_ref()?;
    let is_own =
        |node: &str| story.instance.as_ref().map_or(node.starts_with("app"), |it| it == node);
    let log = sources.map(|it| it.logs.around(seconds(story.time_ns), [12, 6], is_own));
    let moments = story
        .moments
        .iter()
        .map(|it| context! { seconds => seconds(it.time_ns), line => it.line, text => it.text });
    Some(
        context! { title => text::sentence(&story.title), moments => moments.collect::<Vec<_>>(), instance => story.instance, log },
    )
}

/// The files beside the page, as names and links.
fn run_files(dir: &Path) -> Vec<(String, String)> {
    let own = [files::TEST, files::RESULT, files::HISTORY].map(|name| dir.join(name));
    let paths = own.into_iter().filter(|path| path.is_file()).chain(logs::paths(dir).into_values());
    let entry = |path: &Path| (path.to_string_lossy().into(), files::link(path));
    paths.filter_map(|path| path.strip_prefix(dir).ok().map(entry)).collect()
}
