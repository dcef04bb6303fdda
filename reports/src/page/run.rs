//! `report.html`: one run.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use minijinja::{Value, context};
use shakedown_checker::traffic::{Diagram, ReadTraffic, Traffic};
use shakedown_checker::{Example, Finding, Timeline};

use super::logs::{self, LinesByMoment};
use crate::measure::{FaultWindow, Faults, FaultsInOrder, seconds};
use crate::plot::{self, Plot};
use crate::run::{Metric, RunResult, Severity};
use crate::traffic::{self, FIRST_DIAGRAM, WireFile, mermaid};
use crate::{files, not_tested, text};

const EXAMPLES: usize = 3;
const EVENTS: usize = 12;
const WINDOWS: usize = 300;

/// Writes `plots/` and `report.html` into `dir`. `logs` is the run folder that has the nodes' logs,
/// and how to read the traffic in them. Without a timeline, there are no plots and no logs.
pub(crate) fn write_run(
    dir: &Path,
    result: &RunResult,
    timeline: Option<&Timeline>,
    logs: Option<(&Path, ReadTraffic)>,
) -> Result<()> {
    let (traffic, log_lines) = match timeline.zip(logs) {
        Some((timeline, (run_dir, read_traffic))) => {
            (traffic::read(run_dir, read_traffic)?, log_lines(result, timeline, run_dir))
        }
        None => (None, BTreeMap::new()),
    };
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
            examples.push(context! { picture, sequence, ..describe(example, windows, &log_lines) });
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
        story => story(result, timeline, logs.map(|it| it.0)),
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

fn describe(example: &Example, windows: &[FaultWindow], logs: &LinesByMoment) -> Value {
    let time = example.time_ns.map(seconds);
    let active = time.map_or(Vec::new(), |time| FaultsInOrder::new(windows).at(time).to_vec());
    let events = example.events.iter().take(EVENTS).map(|event| {
        context! { line => event.line, text => text::shortened(&event.text, 600) }
    });
    context! {
        sentence => text::shortened(&text::sentence(&example.sentence), 1000),
        time,
        faults => &active[..active.len().min(10)],
        events => events.collect::<Vec<_>>(),
        more_events => example.events.len().saturating_sub(EVENTS),
        logs => example.time_ns.and_then(|time| logs.get(&time)),
    }
}

/// The servers' log lines around each example that is shown and is not allowed.
fn log_lines(result: &RunResult, timeline: &Timeline, run_dir: &Path) -> LinesByMoment {
    let Some(header) = &timeline.header else { return BTreeMap::new() };
    let Some(epoch_ms) = header.epoch_ms else { return BTreeMap::new() };
    let examples = result.findings_not_allowed().flat_map(|(_, it, severity)| shown(it, severity));
    let moments: Vec<_> = examples.filter_map(|example| example.time_ns).collect();
    let all = logs::all(run_dir);
    logs::around(&moments, all.iter().filter(|(node, _)| header.nodes.contains(node)), epoch_ms)
}

/// One input of an application, and what its instance logged meanwhile.
fn story(result: &RunResult, timeline: Option<&Timeline>, run_dir: Option<&Path>) -> Option<Value> {
    let story = result.analysis.story.as_ref()?;
    let log = || {
        let (instance, epoch_ms) = (story.instance.as_ref(), timeline?.header.as_ref()?.epoch_ms?);
        let all = logs::all(run_dir?);
        let own = all
            .iter()
            .filter(|(node, _)| instance.map_or(node.starts_with("app"), |it| it == *node));
        Some(logs::before_and_after(story.time_ns, own, epoch_ms))
    };
    let moments = story
        .moments
        .iter()
        .map(|it| context! { seconds => seconds(it.time_ns), line => it.line, text => it.text });
    Some(
        context! { title => text::sentence(&story.title), moments => moments.collect::<Vec<_>>(), instance => story.instance, log => log() },
    )
}

/// The files beside the page, as names and links.
fn run_files(dir: &Path) -> Vec<(String, String)> {
    let own = [files::TEST, files::RESULT, files::HISTORY].map(|name| dir.join(name));
    let paths = own.into_iter().filter(|path| path.is_file()).chain(logs::all(dir).into_values());
    let entry = |path: &Path| (path.to_string_lossy().into(), files::link(path));
    paths.filter_map(|path| path.strip_prefix(dir).ok().map(entry)).collect()
}
