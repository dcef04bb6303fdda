//! The lines that nodes logged around given moments.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use crate::measure::seconds;
use crate::{files, text};

/// How far from a moment a line may be.
const NEAR_SECONDS: f64 = 5.0;
const LINES_PER_NODE: usize = 6;
const LINES_PER_MOMENT: usize = 24;
const LINE_CHARACTERS: usize = 320;
const LINE_BYTES: u64 = 1 << 16;

/// By the time of the history, in nanoseconds, that they are near.
pub(super) type LinesByMoment = BTreeMap<u64, Vec<LogLine>>;

#[derive(Clone, Serialize)]
pub(super) struct LogLine {
    node: String,
    /// On the history's clock.
    seconds: f64,
    text: String,
    is_warning: bool,
}

/// Each node's log in a run folder, unless it is empty.
pub(super) fn all(run_dir: &Path) -> BTreeMap<String, PathBuf> {
    let entries = fs::read_dir(run_dir.join(files::LOGS)).into_iter().flatten().flatten();
    let paths =
        entries.map(|it| it.path()).filter(|it| !it.metadata().is_ok_and(|it| it.len() == 0));
    let logs = paths.filter(|path| path.extension().is_some_and(|it| it == "log"));
    logs.filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path))).collect()
}

/// For each moment of the history, the warnings and errors, and the nearest other lines, in order of time.
pub(super) fn around<'a>(
    moments_ns: &[u64],
    logs: impl IntoIterator<Item = (&'a String, &'a PathBuf)>,
    epoch_ms: u64,
) -> LinesByMoment {
    let mut found = BTreeMap::from_iter(moments_ns.iter().map(|&it| (it, Vec::new())));
    for (node, path) in logs.into_iter().filter(|_| !moments_ns.is_empty()) {
        let read =
            read(node, path, epoch_ms, |time| moments_ns.iter().any(|&it| is_near(time, it)));
        for (&moment, lines) in &mut found {
            lines.extend(match &read {
                Ok(all) => best(all.iter(), moment, LINES_PER_NODE),
                Err(error) => {
                    let text = format!("(this log cannot be read: {error})");
                    let seconds = seconds(moment);
                    vec![LogLine { node: node.clone(), seconds, text, is_warning: true }]
                }
            });
        }
    }
    for (&moment, lines) in &mut found {
        *lines = best(lines.iter(), moment, LINES_PER_MOMENT);
        lines.sort_by(|first, second| first.seconds.total_cmp(&second.seconds));
    }
    found
}

/// The last lines that each node logged before a moment, and the first after it, at any distance.
pub(super) fn before_and_after<'a>(
    moment_ns: u64,
    logs: impl IntoIterator<Item = (&'a String, &'a PathBuf)>,
    epoch_ms: u64,
) -> Vec<LogLine> {
    let excerpt = |(node, path): (&String, &PathBuf)| {
        let lines = read(node, path, epoch_ms, |_| true).unwrap_or_default();
        let split = lines.partition_point(|it| it.seconds <= seconds(moment_ns));
        lines
            .into_iter()
            .take(split + LINES_PER_NODE)
            .skip(split.saturating_sub(2 * LINES_PER_NODE))
    };
    logs.into_iter()
        .flat_map(excerpt)
        .sorted_by(|first, second| first.seconds.total_cmp(&second.seconds))
        .collect()
}

fn is_near(time: f64, moment_ns: u64) -> bool {
    (time - seconds(moment_ns)).abs() <= NEAR_SECONDS
}

/// A server in trouble repeats itself, so of its lines that differ only in numbers, one is kept.
fn best<'a>(lines: impl Iterator<Item = &'a LogLine>, moment: u64, most: usize) -> Vec<LogLine> {
    let distance_ms = |line: &LogLine| ((line.seconds - seconds(moment)).abs() * 1e3) as u64;
    let near = lines.filter(|it| is_near(it.seconds, moment));
    let ranked = near.sorted_by_key(|it| (!it.is_warning, distance_ms(it)));
    let distinct = ranked.unique_by(|&it| (&it.node, it.text.replace(char::is_numeric, "")));
    distinct.take(most).cloned().collect()
}

/// The lines whose time, on the history's clock, is `wanted`.
fn read(
    node: &str,
    path: &Path,
    epoch_ms: u64,
    wanted: impl Fn(f64) -> bool,
) -> io::Result<Vec<LogLine>> {
    let mut reader = BufReader::new(File::open(path)?);
    let (mut lines, mut bytes) = (Vec::new(), Vec::new());
    while reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
        if let Some((stamp, line)) = String::from_utf8_lossy(&bytes).trim_end().split_once(' ')
            && let Ok(time) = stamp.parse::<Timestamp>()
            && let seconds = time.as_millisecond().saturating_sub_unsigned(epoch_ms) as f64 / 1e3
            && wanted(seconds)
        {
            let text = text::shortened(&shakedown_secrets::hide(line), LINE_CHARACTERS);
            lines.push(LogLine { node: node.into(), seconds, text, is_warning: is_warning(line) });
        }
        bytes.clear();
    }
    Ok(lines)
}

fn is_warning(line: &str) -> bool {
    let levels = ["WARN", "ERROR", "FATAL", "[WRN]", "[ERR]", "[warning]", "[error]"];
    levels.iter().any(|level| line.contains(level))
}
