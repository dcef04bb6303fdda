//! The nodes' logs, on the history's clock.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shakedown_checker::Timeline;

use crate::{files, text};

const LINE_CHARACTERS: usize = 700;
const LINE_BYTES: u64 = 1 << 16;

/// A line of a node's log, fit to be shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogLine {
    pub node: String,
    /// On the history's clock.
    pub seconds: f64,
    pub text: String,
    pub is_warning: bool,
}

/// A line as it stands in its file.
#[derive(Clone, Copy)]
pub(crate) struct RawLine<'a> {
    pub(crate) node: &'a str,
    pub(crate) seconds: f64,
    pub(crate) text: &'a str,
}

/// Whether a log line is a warning or worse.
pub fn is_warning(line: &str) -> bool {
    let levels = ["WARN", "ERROR", "FATAL", "[WRN]", "[ERR]", "[warning]", "[error]"];
    levels.iter().any(|level| line.contains(level))
}

impl RawLine<'_> {
    pub(crate) fn keep(self) -> LogLine {
        let text = text::abridged(&shakedown_secrets::hide(self.text), LINE_CHARACTERS);
        LogLine {
            node: self.node.into(),
            seconds: self.seconds,
            text,
            is_warning: is_warning(self.text),
        }
    }
}

/// Each node's log in a run folder, unless it is empty.
pub(crate) fn paths(run_dir: &Path) -> BTreeMap<String, PathBuf> {
    let entries = fs::read_dir(run_dir.join(files::LOGS)).into_iter().flatten().flatten();
    let paths =
        entries.map(|it| it.path()).filter(|it| !it.metadata().is_ok_and(|it| it.len() == 0));
    let logs = paths.filter(|path| path.extension().is_some_and(|it| it == "log"));
    logs.filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path))).collect()
}

/// The logs of one run. There are none unless its history says when it began.
#[derive(Default)]
pub(crate) struct Logs {
    paths: BTreeMap<String, PathBuf>,
    epoch_ms: u64,
}

impl Logs {
    pub(crate) fn of(run_dir: Option<&Path>, timeline: &Timeline) -> Self {
        let found = run_dir.zip(timeline.header.as_ref().and_then(|it| it.epoch_ms));
        found.map(|(dir, epoch_ms)| Self { paths: paths(dir), epoch_ms }).unwrap_or_default()
    }

    /// Node by node. A log that cannot be read gives one warning that says so, at `otherwise`.
    pub(crate) fn for_each(&self, otherwise: f64, mut visit: impl FnMut(RawLine)) {
        for (node, path) in &self.paths {
            if let Err(error) = self.read(node, path, &mut visit) {
                let text = &format!("(ERROR: this log cannot be read: {error})");
                visit(RawLine { node, seconds: otherwise, text });
            }
        }
    }

    /// Of each of some nodes, so many lines before a moment and so many after it, in order of time.
    /// A line says where a log goes on.
    pub(crate) fn around(
        &self,
        moment: f64,
        [before, after]: [usize; 2],
        wanted: impl Fn(&str) -> bool,
    ) -> Vec<LogLine> {
        let mut nodes = BTreeMap::<String, [VecDeque<(f64, String)>; 2]>::new();
        self.for_each(moment, |RawLine { node, seconds, text }| {
            if wanted(node) {
                let [earlier, later] = nodes.entry(node.into()).or_default();
                let rest =
                    || (seconds, format!("(the lines beyond this are only in logs/{node}.log)"));
                if seconds <= moment {
                    earlier.push_back((seconds, text.into()));
                    if earlier.len() > before + 1 {
                        earlier.pop_front();
                        earlier[0].1 = rest().1;
                    }
                } else if later.len() <= after {
                    later.push_back(if later.len() < after {
                        (seconds, text.into())
                    } else {
                        rest()
                    });
                }
            }
        });
        let lines = nodes.iter().flat_map(|(node, lines)| {
            lines
                .iter()
                .flatten()
                .map(move |(seconds, text)| RawLine { node, seconds: *seconds, text }.keep())
        });
        lines.sorted_by(|first, second| first.seconds.total_cmp(&second.seconds)).collect()
    }

    fn read(&self, node: &str, path: &Path, visit: &mut impl FnMut(RawLine)) -> io::Result<()> {
        let (mut reader, mut bytes) = (BufReader::new(File::open(path)?), Vec::new());
        while reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
            if let Some((stamp, text)) = String::from_utf8_lossy(&bytes).trim_end().split_once(' ')
                && let Ok(time) = stamp.parse::<Timestamp>()
            {
                let millis = time.as_millisecond().saturating_sub_unsigned(self.epoch_ms);
                visit(RawLine { node, seconds: millis as f64 / 1e3, text });
            }
            bytes.clear();
        }
        Ok(())
    }
}
