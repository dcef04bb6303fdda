//! The site's `index.html`: tests by night, trends, and when each anomaly first appeared.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};

use super::hunt::describe_hunt;
use super::suite::describe_groups;
use crate::files;
use crate::plot::{TrendPoint, trend};
use crate::record::Status;
use crate::run::{Metric, RunResult, Severity, median};
use crate::site::{Night, Site};
use crate::suite::{EarlierFailures, StoredRun, TestRuns, group, tally};

const GRID_NIGHTS: usize = 21;
const TREND_NIGHTS: usize = 90;

pub(crate) fn write_site(dir: &Path, site: &Site) -> Result<()> {
    // The folder can be any, such as a project's root.
    let path = dir.join(files::INDEX);
    super::ensure_replaceable(&path)?;
    let mut suites: Vec<_> = site.suites.iter().collect();
    suites.sort_by_key(|(_, all)| Reverse(all.last().map(|it| (it.gate.status, it.started()))));
    let lone_runs = site.lone_runs.iter().map(|run_dir| {
        let path = run_dir.strip_prefix(dir).unwrap_or(run_dir);
        context! {
            name => path.to_string_lossy(),
            link => files::link(&path.join(files::REPORT)),
            status => RunResult::load(run_dir).ok().map(|result| result.status),
        }
    });
    let page = context! {
        suites => suites.iter().filter_map(|(name, nights)| describe_suite(name, nights, dir)).collect::<Vec<_>>(),
        lone_runs => lone_runs.collect::<Vec<_>>(),
        hunts => Vec::from_iter(site.hunts.iter().map(|it| describe_hunt(it, dir))),
        problems => site.problems,
    };
    let latest =
        suites.iter().filter_map(|(name, nights)| Some((name, nights.last()?.table(dir)?)));
    let tables: String = latest.map(|(name, table)| table.document(name)).collect();
    if !tables.is_empty() {
        files::write(&dir.join(files::TABLES), &tables)?;
    }
    super::write(&path, "site.html", page)
}

fn describe_suite(name: &str, nights: &[Night], base: &Path) -> Option<Value> {
    let latest = nights.last()?;
    let recent = |count: usize| &nights[nights.len().saturating_sub(count)..];
    let earlier =
        EarlierFailures::among(nights.iter().flat_map(|it| &it.shards), &latest.shards[0].record);
    let shards = recent(GRID_NIGHTS).iter().flat_map(|night| &night.shards);
    let tests: BTreeSet<_> = shards.flat_map(|shard| &shard.record.tests).collect();
    let tests = tests.into_iter().map(|test| {
        context! {
            name => test,
            cells => recent(GRID_NIGHTS).iter().map(|night| cell(night, test, base)).collect::<Vec<_>>(),
            trends => trends(recent(TREND_NIGHTS), test),
        }
    });
    Some(context! {
        name,
        latest => describe_night(latest, base),
        table => latest.table(base),
        groups => describe_groups(&group(latest.runs(), &earlier), base),
        nights => nights.iter().rev().map(|night| describe_night(night, base)).collect::<Vec<_>>(),
        grid_nights => GRID_NIGHTS,
        tests => tests.collect::<Vec<_>>(),
        anomaly_dates => anomaly_dates(nights, base),
    })
}

fn date(night: &Night) -> String {
    night.started().strftime("%F").to_string()
}

fn describe_night(night: &Night, base: &Path) -> Value {
    let shards = night.shards.iter().sorted_by_key(|shard| shard.record.shard).map(|shard| {
        let page = shard.dir.strip_prefix(base).unwrap_or(&shard.dir).join(files::INDEX);
        (shard.title(), files::link(&page))
    });
    context! {
        started => super::minute(night.started()),
        day => night.started().strftime("%b %-d").to_string(),
        time => night.started().strftime("%H:%M").to_string(),
        gate => night.gate,
        tally => tally(night.runs()),
        shards => shards.collect::<Vec<_>>(),
    }
}

/// The worst of a test's runs in one night.
fn cell(night: &Night, test: &str, base: &Path) -> Option<Value> {
    let test = TestRuns::among(test, night.runs());
    let worst = test.worst()?;
    let hint = format!("{}. {}", tally(test.runs), worst.reason());
    Some(context! { status => worst.status(), link => worst.link(base), hint })
}

fn trends(nights: &[Night], test: &str) -> Vec<(String, String)> {
    let plot = |metric: Metric| {
        let point = |night: &Night| {
            let test = TestRuns::among(test, night.runs());
            let value = median(test.results().filter_map(|result| metric.of(result)));
            let passed = test.runs.iter().all(|run| run.status() == Some(Status::Passed));
            TrendPoint { night: date(night), value, passed }
        };
        Some((metric.to_string(), trend(metric, &nights.iter().map(point).collect::<Vec<_>>())?))
    };
    [Metric::P99, Metric::Throughput, Metric::Recovery].into_iter().filter_map(plot).collect()
}

/// The first and the latest night on which each test showed each anomaly that is not allowed.
fn anomaly_dates(nights: &[Night], base: &Path) -> Vec<Value> {
    let mut seen = BTreeMap::<_, Vec<_>>::new();
    for (position, night) in nights.iter().enumerate() {
        for run in night.runs() {
            for (anomaly, _, severity) in
                run.result.iter().flat_map(RunResult::findings_not_allowed)
            {
                let sightings = seen.entry((anomaly, &run.planned.test)).or_default();
                sightings.push((position, run, severity));
            }
        }
    }
    let describe = |((anomaly, test), mut all): (_, Vec<(usize, &StoredRun, Severity)>)| {
        all.dedup_by_key(|&mut (night, ..)| night);
        let [first, latest] = [all[0], all[all.len() - 1]].map(
            |(night, run, _)| context! { name => date(&nights[night]), link => run.link(base) },
        );
        let severity = all[all.len() - 1].2.to_string();
        context! { anomaly, test, severity, first, latest, nights => all.len() }
    };
    seen.into_iter().map(describe).collect()
}
