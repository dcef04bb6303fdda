//! `list`: what suites can name.

use std::io::{Write, stdout};

use itertools::Itertools;
use shakedown_checker::event::Model;
use shakedown_nemesis::{FaultKind, Registry};
use shakedown_reports::Status;
use shakedown_systems::{CUSTOM, CUSTOM_SUMMARY, SYSTEMS, Setup, System, SystemKind};
use shakedown_workloads::{Kind, Workload};
use strum::IntoEnumIterator;

use super::args::Listing;
use super::print;

pub(super) fn list(what: Listing, faults: &Registry) -> Status {
    match what {
        Listing::Faults => {
            faults.iter().for_each(fault);
            for system in SYSTEMS.iter().filter(|it| !(it.faults)().is_empty()) {
                print(format!("\nOnly for {}:", system.name));
                (system.faults)().iter().for_each(fault);
            }
            print("\nEvery fault also takes `target`, `key`, `duration` and `weight`.");
        }
        Listing::Hooks => SYSTEMS.iter().for_each(hooks),
        Listing::Workloads => Kind::iter().for_each(|kind| row(&kind.to_string(), kind.summary())),
        Listing::Systems => {
            SYSTEMS.iter().for_each(|it| system(it, faults));
            row(CUSTOM, CUSTOM_SUMMARY);
        }
        // Not through `print`, which would hide what follows the key `password`.
        Listing::Schema => drop(writeln!(stdout(), "{:#}", crate::suite::schema().as_value())),
    }
    Status::Passed
}

/// What a system has when a suite changes nothing.
fn by_default(kind: &SystemKind, workload: Kind) -> System {
    (kind.configure)(&Setup::new(&serde_json::json!({}), &Workload::of(workload)))
        .expect("a system's defaults work")
}

fn hooks(kind: &SystemKind) {
    let System { hooks, version, .. } = by_default(kind, kind.workloads[0]);
    if !hooks.known.is_empty() {
        print(format!("In {} {version}:", kind.name));
    }
    for (name, hook) in &hooks.known {
        let facts = hook.facts.keys().join(", ");
        let facts = if facts.is_empty() { facts } else { format!(" (where: {facts})") };
        print(format!("{name:22} {}{facts}", hook.about));
    }
}

fn system(kind: &SystemKind, faults: &Registry) {
    let systems: Vec<_> = kind.workloads.iter().map(|&it| by_default(kind, it)).collect();
    let promise = |workload: &Kind| match workload.model() {
        Model::Register => format!("{workload} (linearizable)"),
        _ => format!("{workload} ({})", workload.guarantee()),
    };
    let roles = systems.iter().flat_map(|it| &it.roles).sorted().dedup().join(", ");
    let refusal =
        |fault: &FaultKind| Some((fault.name.clone(), systems[0].refusals.get(&fault.name[..])?));
    let refusals: Vec<_> = faults.iter().filter_map(refusal).collect();
    let but = if refusals.is_empty() { "" } else { " but " };
    let refused = refusals.iter().map(|it| &it.0).join(", ");
    let own = if (kind.faults)().is_empty() { "" } else { ", and its own" };

    row(kind.name, kind.summary);
    row("", &format!("  workloads: {}", kind.workloads.iter().map(promise).join(", ")));
    row("", &format!("  roles: {roles}"));
    row("", &format!("  faults: all{but}{refused}{own}"));
    for (fault, reason) in refusals {
        row("", &format!("    no {fault}: {reason}"));
    }
}

fn fault(kind: &FaultKind) {
    row(&kind.name, &kind.summary);
    for option in &kind.options {
        row("", &format!("  {}: {}", option.name, option.doc));
    }
}

fn row(name: &str, text: &str) {
    print(format!("{name:16} {text}"));
}
