//! What a run does with its logs.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;
use shakedown_checker::event::Note;
use shakedown_engines::Logs;
use shakedown_nemesis::{NodeName, Observation};
use shakedown_reports::Sighting;
use shakedown_secrets::{hide, hide_line, in_bytes};

use super::recorder::Recorder;
use crate::bugs::Lookout;
use crate::suite::Test;

const MAX_QUOTED_CHARS: usize = 500;

/// What a run has found in its logs so far.
#[derive(Clone)]
pub(super) struct Findings(Arc<Mutex<Found>>);

struct Found {
    /// For each server and each pattern that the test forbids, the first line that matched.
    forbidden: BTreeMap<(NodeName, usize), Note>,
    signatures: Lookout,
}

impl Findings {
    pub(super) fn new(test: &Test) -> Self {
        let found = Found { forbidden: BTreeMap::new(), signatures: Lookout::new(test) };
        Self(Arc::new(Mutex::new(found)))
    }

    /// Lines are matched before they are saved, since a hidden secret must not change a verdict.
    pub(super) fn watch(&self, folder: &Path, test: &Test, recorder: Recorder) -> Logs {
        let (found, patterns) = (self.0.clone(), test.forbid_logs.clone());
        let servers = Vec::from_iter(test.servers().cloned());
        let observe = move |node: &NodeName, line: &str| {
            recorder
                .observe(Observation::Logged { node: node.clone(), line: line.trim_end().into() });
            let Found { forbidden, signatures } = &mut *found.lock();
            signatures.read(node, line);
            if !servers.contains(node) {
                return;
            }
            for (position, pattern) in patterns.iter().enumerate().filter(|it| it.1.is_match(line))
            {
                forbidden.entry((node.clone(), position)).or_insert_with(|| Note::ForbiddenLog {
                    node: node.to_string(),
                    pattern: hide(pattern.as_str()),
                    line: quote(&hide(line)),
                });
            }
        };
        Logs { folder: folder.into(), observer: Arc::new(observe) }
    }

    /// Looks for signatures in the logs that a run has left.
    pub(super) fn read_saved(&self, folder: &Path, test: &Test) -> io::Result<()> {
        for node in test.nodes.iter().map(|it| &it.node.name) {
            let path = folder.join(format!("{node}.log"));
            let log = if path.exists() { fs::read(path)? } else { Vec::new() };
            let signatures = &mut self.0.lock().signatures;
            String::from_utf8_lossy(&log)
                .lines()
                .for_each(|it| signatures.read(node, unstamped(it)));
        }
        Ok(())
    }

    pub(super) fn notes(&self) -> Vec<Note> {
        self.0.lock().forbidden.values().cloned().collect()
    }

    pub(super) fn sightings(&self) -> Vec<Sighting> {
        self.0.lock().signatures.sightings.clone()
    }
}

/// Hides secrets in the files that faults saved. The nodes' own logs never had any.
pub(super) fn hide_secrets(folder: &Path, test: &Test) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let (entry, nodes) = (entry?, &test.nodes);
        let is_node_log =
            nodes.iter().any(|it| entry.file_name() == *format!("{}.log", it.node.name));
        if entry.file_type()?.is_dir() {
            hide_secrets(&entry.path(), test)?;
        } else if entry.file_type()?.is_file() && !is_node_log {
            let bytes = fs::read(entry.path())?;
            let lines = bytes.split_inclusive(|&byte| byte == b'\n');
            let hidden = Vec::from_iter(lines.flat_map(|line| in_bytes(line, hide_line)));
            if hidden != bytes {
                fs::write(entry.path(), hidden)?;
            }
        }
    }
    Ok(())
}

/// Why a process ended, in its own words: the last lines that name an error, or else the last lines.
pub(super) fn last_words(tail: &str) -> String {
    let is_frame = |line: &&str| line.starts_with(char::is_whitespace) || line.is_empty();
    let lines: Vec<_> = tail.lines().map(unstamped).filter(|line| !is_frame(line)).collect();
    let names_error = |line: &&str| {
        !line.starts_with("INFO")
            && ["Exception", "ERROR", "FATAL", "Error", "panicked"]
                .iter()
                .any(|it| line.contains(it))
    };
    let mut chosen: Vec<_> = lines.iter().copied().filter(names_error).collect();
    if chosen.is_empty() {
        chosen = lines;
    }
    chosen.dedup();
    let last = &chosen[chosen.len().saturating_sub(3)..];
    if last.is_empty() {
        return "it logged nothing".into();
    }
    last.iter().map(|line| quote(line)).collect::<Vec<_>>().join("\n")
}

/// A line without the engine's timestamp.
fn unstamped(line: &str) -> &str {
    match line.split_once(' ') {
        Some((stamp, rest)) if stamp.parse::<jiff::Timestamp>().is_ok() => rest,
        _ => line,
    }
}

pub(crate) fn quote(line: &str) -> String {
    line.trim_end().chars().take(MAX_QUOTED_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn last_words_are_the_error_and_not_its_stack_or_the_shutdown() {
        let tail = [
            "INFO starting",
            "Exception in thread \"main\" ConfigException: Invalid value many",
            "\tat kafka.Kafka.main(Kafka.scala)",
            "INFO shutting down after an Error",
        ]
        .map(|line| format!("2026-01-01T00:00:00.5Z {line}\n"));
        let expected = "Exception in thread \"main\" ConfigException: Invalid value many";
        assert_eq!(last_words(&tail.concat()), expected);
    }
}
