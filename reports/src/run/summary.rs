//! A run in a few lines, for the terminal.

use shakedown_checker::event::Outcome;
use shakedown_checker::{Anomaly, Model, Moment};

use super::{Metric, RunResult, Severity};
use crate::cause::Cause;
use crate::measure::{Coverage, Measures, WorkMeasures, seconds};
use crate::record::RunInfo;
use crate::text::{self, count, counted, duration};

impl RunResult {
    /// The verdict and its reasons, then anomalies, operations, faults and warnings.
    pub fn summary(&self) -> String {
        let mut lines = vec![self.headline()];
        lines.extend(self.reasons().iter().map(|reason| format!("  {reason}")));
        if self.never_began() {
            return text::printable(&(lines.join("\n") + "\n"));
        }
        lines.extend(crate::not_tested::line(&self.run).map(|line| format!("  {line}")));
        let mut section = |title: &str, items: Vec<String>| {
            for (position, item) in items.iter().enumerate() {
                lines.push(format!("  {:11}{item}", if position == 0 { title } else { "" }));
            }
        };
        self.causes.iter().for_each(|cause| section("cause", self.cause_lines(cause)));
        section("anomalies", self.anomaly_lines());
        section("one input", self.story_lines());
        section("operations", self.operation_lines());
        if self.analysis.model == Model::App {
            section("processing", self.processing_line().into_iter().collect());
        } else {
            for (work, measures) in self.measures.iter().flat_map(|it| &it.work) {
                section(&work.to_string(), work_lines(measures));
            }
        }
        section("faults", self.fault_lines());
        section("warnings", self.warnings().collect());
        text::printable(&(lines.join("\n") + "\n"))
    }

    fn headline(&self) -> String {
        let verdict = format!("{} for {}", self.analysis.verdict, self.guarantee_name());
        let Some(RunInfo { test, workload, system, version, seed, .. }) = &self.run else {
            return format!("{verdict} ({} model)", self.analysis.model);
        };
        let status = self.status.to_string().to_uppercase();
        let remark = self.pass_remark().map_or(String::new(), |remark| format!(", {remark}"));
        format!(
            "{status} {test}: {verdict}{remark} ({workload} on {system} {version}, seed {seed})"
        )
    }

    /// The fault, what happened, and what to do next.
    fn cause_lines(&self, cause: &Cause) -> Vec<String> {
        let mut lines = vec![cause.verdict(), cause.summary.clone()];
        if let Some(folder) = &self.folder {
            let command = cause.next_command(&folder.to_string_lossy()).unwrap_or_default();
            lines.push(format!("{} {command}", cause.advice()).trim_end().into());
        }
        lines
    }

    fn anomaly_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut allowed = Vec::new();
        for (anomaly, finding, severity) in self.findings() {
            let name = format!("{} {anomaly}", count(finding.count));
            match finding.examples.first() {
                _ if severity == Severity::Allowed => allowed.push(name),
                Some(example) => lines.push(format!("{name}: {}", example.sentence)),
                None => lines.push(name),
            }
        }
        if !allowed.is_empty() {
            lines.push(format!("allowed by the guarantee: {}", text::list(allowed)));
        }
        lines
    }

    /// Only a run that found something tells it here.
    fn story_lines(&self) -> Vec<String> {
        let story =
            self.analysis.story.iter().filter(|_| self.findings_not_allowed().next().is_some());
        let tell = |it: &Moment| format!("{:6.2} s  {}", seconds(it.time_ns), it.text);
        story
            .flat_map(|it| [it.title.clone()].into_iter().chain(it.moments.iter().map(tell)))
            .collect()
    }

    fn operation_lines(&self) -> Vec<String> {
        if self.operation_count() == 0 {
            return Vec::new();
        }
        let counts = &self.analysis.counts;
        let refused = |it: &Measures| Some(it.operations.get("cas")?.get(&Outcome::Fail)?.count);
        let remark = match self.measures.as_ref().map(|it| (it.aborted_on_purpose, refused(it))) {
            Some((aborted @ 1.., _)) => format!(" ({} on purpose)", count(aborted)),
            Some((_, Some(refused))) => format!(" ({} of them cas)", count(refused)),
            _ => String::new(),
        };
        let (written, read) = (counts.values_committed, counts.values_read);
        let missing = [(Anomaly::LostWrite, "lost"), (Anomaly::Unseen, "never read")];
        let missing = text::list(missing.iter().filter_map(|(anomaly, what)| {
            Some(format!("{} {what}", count(self.analysis.anomalies.get(anomaly)?.count)))
        }));
        let values = if self.is_of_registers() {
            format!("{} and {} succeeded", counted(written, "write"), counted(read, "read"))
        } else if missing.is_empty() {
            format!("{} committed, {} read", counted(written, "value"), count(read))
        } else {
            // A value can be read and then lost, so the count of those read would mislead.
            format!("{} committed, of which {missing}", counted(written, "value"))
        };
        let [ok, fail, info] = [counts.ok, counts.fail, counts.info].map(count);
        vec![format!("{ok} ok, {fail} failed{remark}, {info} in doubt; {values}")]
    }

    /// An application's own latency. The figures of writing are only those of its inputs.
    fn processing_line(&self) -> Option<String> {
        let it = self.measures.as_ref()?.first_read?;
        let [p50, p99, max] = [it.p50_seconds, it.p99_seconds, it.max_seconds].map(duration);
        Some(format!("from an input to its first output: p50 {p50}, p99 {p99}, maximum {max}"))
    }

    fn fault_lines(&self) -> Vec<String> {
        let labels = self.faults.iter().flat_map(|faults| &faults.labels);
        let recovery =
            Metric::Recovery.describe(self).filter(|_| self.analysis.model != Model::App);
        let recovery = recovery.map(|it| format!("with no fault active, recovery took {it}"));
        labels.map(coverage_line).chain(recovery).collect()
    }
}

fn work_lines(work: &WorkMeasures) -> Vec<String> {
    let mut service = format!("available {} of the time", text::percent(work.availability));
    if work.longest_outage_seconds > 0.0 {
        service += &format!("; the longest outage took {}", duration(work.longest_outage_seconds));
    }
    let mut speed = format!("values a second: {}", text::number(work.values_per_second));
    if let Some(it) = work.latency {
        let [p50, p99, max] = [it.p50_seconds, it.p99_seconds, it.max_seconds].map(duration);
        speed += &format!("; p50 {p50}, p99 {p99}, maximum {max}");
    }
    vec![service, speed]
}

fn coverage_line((label, coverage): (&String, &Coverage)) -> String {
    let effects = [
        (coverage.open_transactions, "open transaction"),
        (coverage.leader_changes, "leader change"),
        (coverage.in_sync_shrinks, "in-sync shrink"),
    ];
    let effects = effects.iter().filter(|(number, _)| *number > 0);
    let effects: String =
        effects.map(|&(number, noun)| format!(", {}", counted(number, noun))).collect();
    format!("{label}: {} of {} took effect{effects}", coverage.took_effect, coverage.planned)
}
