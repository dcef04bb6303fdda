//! A hunt's `index.html`: what it found, what it tried, and what it never reached.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};

use crate::hunt::{Attempt, Entry, Hunt, HuntEvent, Move};
use crate::record::Status;
use crate::{files, plot};

const NO_HOOK: &str = "(at any moment)";

pub(crate) fn write_hunt(hunt: &Hunt) -> Result<()> {
    let path = hunt.dir.join(files::INDEX);
    super::ensure_replaceable(&path)?;
    let (mut tries, mut misses, mut settings) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let mut doubtful = Vec::new();
    for Entry { event, run, .. } in &hunt.entries {
        match event {
            HuntEvent::Start { settings: chosen } => {
                for (name, option) in chosen {
                    *settings
                        .entry(name)
                        .or_insert_with(BTreeMap::new)
                        .entry(option)
                        .or_insert(0) += 1;
                }
            }
            HuntEvent::Episode(episode) => {
                let made =
                    episode.attempts.iter().filter(|it| it.took_effect).map(Attempt::reached);
                for Move { mut hooks, action, .. } in made.filter(|_| episode.commits > 0) {
                    hooks.extend(hooks.is_empty().then(|| NO_HOOK.into()));
                    for hook in hooks {
                        *tries.entry((hook, action.clone())).or_insert(0) += 1;
                    }
                }
                for hook in episode.attempts.iter().flat_map(|it| &it.unreached) {
                    *misses.entry(hook).or_insert(0) += 1;
                }
            }
            HuntEvent::End { status: status @ (Status::Unknown | Status::Error), .. } => {
                let link = files::link(&Path::new("runs").join(run).join(files::REPORT));
                doubtful.push(context! { name => run, status, link });
            }
            _ => {}
        }
    }
    let (hooks, actions) = (&hunt.quarry.hooks, &hunt.quarry.actions);
    let is_reached = |hook: &str| tries.keys().any(|it| it.0 == hook);
    let rows =
        [NO_HOOK].into_iter().chain(hooks.iter().map(String::as_str)).filter(|it| is_reached(it));
    let rows = rows.map(|hook| {
        let cells = actions
            .iter()
            .map(|action| tries.get(&(hook.into(), action.clone())).copied().unwrap_or(0));
        context! { hook, cells => Vec::from_iter(cells) }
    });
    let unreached = hooks.iter().filter(|it| !is_reached(it));
    let page = context! {
        states => plot::growth("States reached", &hunt.tally(0).states),
        actions,
        rows => Vec::from_iter(rows),
        unreached => Vec::from_iter(unreached.map(|it| (it, misses.get(it).copied().unwrap_or(0)))),
        settings,
        doubtful,
        hunt => describe_hunt(hunt, &hunt.dir),
    };
    super::write(&path, "hunt.html", page)
}

/// Its status and findings, with links from a page in `base`. New findings come first.
pub(super) fn describe_hunt(hunt: &Hunt, base: &Path) -> Value {
    let tally = hunt.tally(0);
    let link =
        |path: &Path| path.exists().then(|| files::link(path.strip_prefix(base).unwrap_or(path)));
    let findings = hunt.findings.iter().sorted_by_key(|it| (it.is_known, &it.name)).map(|it| {
        let folder = hunt.folder_of(&it.name);
        let [suite, draft] = ["yaml", "md"].map(|it| link(&folder.with_added_extension(it)));
        let (link, seen) = (link(&folder.join(files::REPORT)), tally.findings.get(&it.name));
        context! { link, suite, draft, seen, ..Value::from_serialize(it) }
    });
    context! {
        title => format!("hunt in {} {}", hunt.quarry.system, hunt.quarry.version),
        link => link(&hunt.dir.join(files::INDEX)),
        status => tally.status(|name| !hunt.is_known(name)),
        tally => tally.to_string(),
        findings => Vec::from_iter(findings),
    }
}
