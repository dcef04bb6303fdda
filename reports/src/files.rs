//! The names of stored files, and how they are read, written and found.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shakedown_secrets::{hide_in_name, hide_json};

/// The version of `result.json` and `suite.json` that this crate writes.
pub const FORMAT: u32 = 1;

pub(crate) const SUITE: &str = "suite.json";
pub(crate) const HUNT: &str = "hunt.json";
pub(crate) const GATE: &str = "gate.json";
pub(crate) const RESULT: &str = "result.json";
pub const HISTORY: &str = "history.jsonl";
/// A run's resolved test.
pub const TEST: &str = "test.yaml";
pub(crate) const WIRE: &str = "wire.json";
pub const REPORT: &str = "report.html";
pub(crate) const INDEX: &str = "index.html";
pub(crate) const TABLES: &str = "shakedown-tables.md";
pub(crate) const PLOTS: &str = "plots";
pub const LOGS: &str = "logs";
/// A run folder with this file is never thinned.
pub(crate) const KEEP: &str = "keep";

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let read = || {
        let text = fs::read_to_string(path)?;
        let text = text.trim_start_matches('\u{feff}');
        let Versioned { format } = serde_json::from_str(text)?;
        if format > FORMAT {
            bail!("it has format {format}, which needs a newer Shakedown");
        }
        Ok(serde_json::from_str(text)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, &format!("{:#}\n", hide_json(serde_json::to_value(value)?)))
}

/// Replaces a file in one step, so that a reader or a full disk never meets half of it.
pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&draft, hide_in_name(text)))
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// The folders at or below `root` that hold one of these files, in order and each once. It looks no
/// further into those. It follows links, and lists a broken one too, as it may have led to results.
pub(crate) fn folders_with(root: &Path, names: &[&str]) -> Result<Vec<PathBuf>> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    let mut pending = VecDeque::from([root.to_owned()]);
    while let Some(dir) = pending.pop_front() {
        if !seen.insert(real_path(&dir)) {
            continue;
        }
        if names.iter().any(|name| dir.join(name).is_file()) || is_broken_link(&dir) {
            found.push(dir);
            continue;
        }
        // Links wait, so that a folder is found under its own name if it can be.
        for below in subfolders(&dir)? {
            if below.is_symlink() { pending.push_back(below) } else { pending.push_front(below) }
        }
    }
    found.sort();
    Ok(found)
}

fn is_broken_link(path: &Path) -> bool {
    path.is_symlink() && !path.exists()
}

/// The same for every way to one folder.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

pub(crate) fn subfolders(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(dir).and_then(|it| it.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        entries.with_context(|| format!("cannot read the folder {}", dir.display()))?;
    paths.retain(|path| path.is_dir() || is_broken_link(path));
    Ok(paths)
}

/// A relative path as a URL, in which no character of a name has a meaning.
pub(crate) fn link(path: &Path) -> String {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    path.iter().map(|part| percent_encode(part.as_encoded_bytes(), ENCODED)).join("/")
}
