//! Whether all results are of one build and one suite, from about the same time.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::SignedDuration;

use super::{Check, GateSuite, Row};
use crate::record::{RunInfo, Status};
use crate::suite::{StoredRun, StoredSuite};
use crate::text;

/// How far apart the folders of one gate may start. A job may be run again after a weekend.
const MAX_DAYS_APART: i64 = 7;

/// All that `--set` may change in a suite file's tests; `*` is any key. Anything else, even a
/// property, can hide a bug that the file's own test would show. The file's budgets hold anyway.
const MAY_BE_SET: [&str; 7] = [
    "system.version",
    "system.image",
    "system.groups.*.image",
    "seed",
    "description",
    "budgets",
    "budgets.*",
];

/// The keys that switch a check off or excuse a finding. No gate accepts a `--set` of these.
const EXCUSES: [&str; 9] = [
    "compare_replicas",
    "restart",
    "guarantee",
    "expect",
    "tolerate",
    "forbid_logs",
    "exits",
    "exit-log",
    "disables",
];

pub(super) fn check(name: &str, shards: &[StoredSuite], suite: Option<&GateSuite>) -> Vec<Row> {
    let records = || shards.iter().map(|shard| &shard.record);
    let mut problems: Vec<_> = mixed_builds(shards).chain(too_far_apart(shards)).collect();
    let ran_as = || records().map(|it| it.file_hash.as_ref().unwrap_or(&it.suite_hash));
    if suite.is_some_and(|suite| ran_as().any(|it| *it != suite.hash)) {
        problems.push("the suite file has changed since these runs".into());
    }
    let mut rows = Vec::new();
    for set in records().flat_map(|record| &record.overrides).collect::<BTreeSet<_>>() {
        if suite.map_or(!sets_excuse(set), |suite| may_be_set(set, suite)) {
            rows.push(Row::note(name, Check::Build, format!("ran with --set {set}")));
        } else {
            problems.push(format!(
                "not the suite file's tests: they ran with --set {set}, which does more than choose the build"
            ));
        }
    }
    rows.extend(problems.into_iter().map(|it| Row::new(Status::Unknown, name, Check::Build, it)));
    rows
}

fn sets_excuse(assignment: &str) -> bool {
    let (path, value) = assignment.split_once('=').unwrap_or_default();
    // A map has keys of its own, and so may a list.
    let keys = if value.contains([':', '{']) { assignment } else { path };
    let mut words = keys.split(|it: char| !it.is_alphanumeric() && !"_-".contains(it));
    words.any(|word| EXCUSES.contains(&word))
}

fn may_be_set(assignment: &str, suite: &GateSuite) -> bool {
    let path: Vec<_> = assignment.split('=').next().unwrap_or_default().split('.').collect();
    let own = suite.build_paths.iter().map(String::as_str);
    own.chain(MAY_BE_SET).any(|allowed| {
        let keys: Vec<_> = allowed.split('.').collect();
        keys.len() == path.len() && keys.iter().zip(&path).all(|(key, it)| *key == "*" || key == it)
    })
}

fn too_far_apart(shards: &[StoredSuite]) -> Option<String> {
    let (first, last) = shards.iter().minmax_by_key(|shard| shard.record.started).into_option()?;
    let apart = last.record.started.duration_since(first.record.started);
    let [first, last] = [first, last]
        .map(|it| format!("{} on {}", it.dir.display(), it.record.started.strftime("%F")));
    (apart > SignedDuration::from_hours(24 * MAX_DAYS_APART))
        .then(|| format!("the runs started over {MAX_DAYS_APART} days apart: {first}, and {last}"))
}

fn mixed_builds(shards: &[StoredSuite]) -> impl Iterator<Item = String> {
    let mut builds = BTreeMap::<String, BTreeSet<String>>::new();
    let mut add = |what: String, build: &str| {
        let short = build.trim_start_matches("sha256:").into();
        builds.entry(what).or_default().insert(short);
    };
    for shard in shards {
        add("the suite".into(), &shard.record.suite_hash);
        add("Shakedown".into(), &shard.record.harness_version);
        let infos = || shard.runs.iter().filter_map(StoredRun::info);
        for RunInfo { suite_hash, images, image_contents, .. } in infos() {
            add("the suite".into(), suite_hash);
            for (tag, id) in images {
                add(format!("the image {tag}"), image_contents.get(tag).unwrap_or(id));
            }
        }
        // A suite may use two builds on purpose, so each shard lists those of all its tests.
        let listed = || shard.record.images.iter();
        let listed_or_used = listed().chain(infos().flat_map(|info| info.images.keys()));
        for (image, hashes) in [built_images(listed()), built_images(listed_or_used)].concat() {
            add(format!("the image {image}"), &hashes);
        }
    }
    builds.into_iter().filter(|(_, builds)| builds.len() > 1).map(|(what, builds)| {
        let builds = text::some_of(builds.iter().map(|it| text::shortened(it, 26)));
        format!("the runs used different builds of {what}: {builds}")
    })
}

/// The hashes of each image that Shakedown built. It tags one with a hash of its contents, so
/// another build gives another tag, and not another id under the same tag.
fn built_images<'a>(tags: impl Iterator<Item = &'a String>) -> Vec<(&'a str, String)> {
    let built = tags.filter(|it| it.starts_with("shakedown/")).sorted().dedup();
    let images = built.filter_map(|tag| tag.split_once(':')).into_group_map();
    images.into_iter().map(|(image, hashes)| (image, hashes.join("+"))).collect()
}
