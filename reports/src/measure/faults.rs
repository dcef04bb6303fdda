//! How many of the planned faults took effect, and what followed them.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use shakedown_checker::event::{FaultStage, Note, Replication};
use shakedown_checker::{Operation, Timeline};

use super::service::Latency;
use super::window::FaultWindow;
use super::work::{Load, Recovery, ended, is_success, seconds};

/// What the faults of a run did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Faults {
    /// Totals for each kind, such as `kill`.
    pub kinds: BTreeMap<String, Coverage>,
    /// Totals for each of the suite's requests, such as `kill leader`.
    pub labels: BTreeMap<String, Coverage>,
    /// Each fault that started.
    pub windows: Vec<FaultWindow>,
    /// How many writes began and succeeded between the first one's start and the last one's heal.
    pub writes_succeeded: Option<u64>,
}

/// Totals over some faults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    pub planned: u64,
    pub took_effect: u64,
    /// The transactions that were open when one started.
    pub open_transactions: u64,
    /// The changes of leader that followed.
    pub leader_changes: u64,
    /// The shrinks of an in-sync set that followed.
    pub in_sync_shrinks: u64,
    /// Of the successful writes that began while one was active.
    pub latency: Option<Latency>,
}

impl Faults {
    pub(crate) fn of(timeline: &Timeline) -> Self {
        let windows = windows(timeline);
        let writes = timeline.operations.iter().filter(|it| it.sends > 0 && is_success(it));
        let writes = writes.collect_vec();
        let mut kinds = totals(&windows, &writes, |it| &it.kind);
        let mut labels = totals(&windows, &writes, |it| &it.label);
        let mut add = |kind: &str, label: &str, planned: u64, took_effect: u64| {
            for totals in [kinds.entry(kind.into()), labels.entry(label.into())] {
                let totals = totals.or_default();
                totals.planned += planned;
                totals.took_effect += took_effect;
            }
        };
        // From the events, since a script's wait takes effect without a window.
        let events = timeline.faults.iter().map(|(_, event)| event);
        let effects = events.clone().filter(|it| it.stage == FaultStage::Effect);
        for event in effects.unique_by(|it| it.id) {
            add(&event.kind, &event.label, 0, 1);
        }
        if let Some(header) = &timeline.header {
            let kind_of =
                BTreeMap::from_iter(events.clone().map(|it| (&it.label, it.kind.as_str())));
            // A hunt chooses its faults as it goes.
            let unplanned = events.filter(|_| header.faults.is_empty()).unique_by(|it| it.id);
            unplanned.for_each(|it| add(&it.kind, &it.label, 1, 0));
            for (label, &planned) in &header.faults {
                // A label begins with its kind, which is all we know of one that never came up.
                let kind = kind_of.get(label).copied().or(label.split(' ').next());
                add(kind.unwrap_or(label), label, planned.into(), 0);
            }
        } else {
            // A history from elsewhere has no plan.
            windows.iter().for_each(|window| add(&window.kind, &window.label, 1, 0));
        }
        let writes_succeeded = windows.first().map(|first| {
            let end = windows.iter().map(FaultWindow::end).fold(0.0, f64::max);
            let begun = writes.iter().filter(|it| seconds(it.invoked_ns) >= first.start_seconds);
            begun.filter(|it| ended(it) <= end).count() as u64
        });
        Self { kinds, labels, windows, writes_succeeded }
    }

    pub(crate) fn took_effect(&self) -> usize {
        self.windows.iter().filter(|window| window.took_effect).count()
    }

    /// A warning for each label of which only some faults took effect.
    pub(crate) fn shortfalls(&self) -> impl Iterator<Item = String> {
        // A label that never took effect is a reason to withhold the pass, and is reported as one.
        let partial =
            self.labels.iter().filter(|(_, it)| (1..it.planned).contains(&it.took_effect));
        partial.map(|(label, Coverage { planned, took_effect, .. })| {
            format!("only {took_effect} of the {planned} planned `{label}` faults took effect")
        })
    }

    /// The longest recovery, counting none of the time after another fault came.
    pub(crate) fn slowest_recovery(&self) -> Option<Recovery> {
        let recoveries = self.windows.iter().filter_map(|window| window.recovery);
        recoveries.max_by(|a, b| a.undisturbed_seconds.total_cmp(&b.undisturbed_seconds))
    }

    /// Whether the load ended before clients were seen to recover from the last fault.
    pub(crate) fn recovery_is_open(&self) -> bool {
        let effective = self.windows.iter().filter(|window| window.took_effect);
        let last = effective.max_by(|first, second| first.end().total_cmp(&second.end()));
        last.is_some_and(|window| !window.recovery.is_some_and(|recovery| recovery.complete))
    }
}

/// What followed the faults of each name. `windows` and `writes` are in the order of their start.
fn totals(
    windows: &[FaultWindow],
    writes: &[&Operation],
    name: impl Fn(&FaultWindow) -> &String,
) -> BTreeMap<String, Coverage> {
    let groups = windows.iter().into_group_map_by(|window| name(window).clone());
    let total = |windows: Vec<&FaultWindow>| {
        let mut later = writes;
        let during = windows.iter().flat_map(|window| {
            let before = |time| later.partition_point(|it| seconds(it.invoked_ns) < time);
            let (from, to) = (before(window.start_seconds), before(window.end()));
            let during = &later[from.min(to)..to];
            later = &later[to..];
            during
        });
        Coverage {
            open_transactions: windows.iter().map(|it| it.open_transactions).sum(),
            leader_changes: windows.iter().map(|it| it.leader_changes).sum(),
            in_sync_shrinks: windows.iter().map(|it| it.in_sync_shrinks).sum(),
            latency: Latency::of(during.copied()),
            ..Coverage::default()
        }
    };
    groups.into_iter().map(|(name, windows)| (name, total(windows))).collect()
}

fn windows(timeline: &Timeline) -> Vec<FaultWindow> {
    let load = Load::of(timeline);
    let all = FaultWindow::all(timeline);
    let (begun, finished) = transaction_times(timeline);
    let (elections, shrinks) = replication_changes(timeline);
    // The start of each fault that took effect, and the latest heal of it and those before it.
    let effective = all.iter().filter(|it| it.took_effect).scan(0.0, |latest, window| {
        *latest = window.end().max(*latest);
        Some((window.start_seconds, *latest))
    });
    let effective: Vec<_> = effective.collect();
    let complete = |window: &FaultWindow| {
        let span = window.with_aftermath(&all);
        let until = |times: &[f64], time| times.partition_point(|&it| it <= time) as u64;
        let within = |times| until(times, span.end).saturating_sub(until(times, span.start));
        let next = effective.get(effective.partition_point(|it| it.1 <= window.end()));
        let recovery = load.recovery(window.end(), next.map_or(f64::INFINITY, |it| it.0));
        FaultWindow {
            open_transactions: until(&begun, span.start)
                .saturating_sub(until(&finished, span.start)),
            leader_changes: within(&elections),
            in_sync_shrinks: within(&shrinks),
            outage_seconds: load.longest_outage(span),
            recovery: recovery.filter(|_| window.took_effect),
            ..window.clone()
        }
    };
    all.iter().map(complete).collect()
}

/// When the transactions that wrote began, and when they ended, each in order.
fn transaction_times(timeline: &Timeline) -> (Vec<f64>, Vec<f64>) {
    let transactional = timeline.header.as_ref().is_none_or(|header| header.transactions);
    let transactions = (timeline.operations.iter())
        .filter(|it| transactional && it.sends > 0 && matches!(&*it.function, "send" | "txn"));
    let (begun, mut finished): (_, Vec<_>) =
        transactions.map(|it| (seconds(it.invoked_ns), ended(it))).unzip();
    finished.sort_by(f64::total_cmp);
    (begun, finished)
}

/// When a key got another leader, and when an in-sync set lost a member.
fn replication_changes(timeline: &Timeline) -> (Vec<f64>, Vec<f64>) {
    let (mut elections, mut shrinks) = (Vec::new(), Vec::new());
    let (mut leaders, mut sets) = (BTreeMap::new(), BTreeMap::new());
    for (time, note) in &timeline.notes {
        let Note::Replication(Replication { key, leader, in_sync, .. }) = note else { continue };
        if let Some(leader) = leader
            && leaders.insert(key, leader).is_some_and(|former| former != leader)
        {
            elections.push(seconds(*time));
        }
        let former = sets.insert(key, in_sync);
        if former.into_iter().flatten().any(|node| !in_sync.contains(node)) {
            shrinks.push(seconds(*time));
        }
    }
    (elections, shrinks)
}
