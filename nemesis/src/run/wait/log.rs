//! Waits for a line in the nodes' logs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::sleep;

use crate::cluster::NodeName;
use crate::plan::Plan;
use crate::step::{Condition, LogLine, conditions};

/// Short, since the next step is meant to land just after the line.
const POLL: Duration = Duration::from_millis(20);

pub(in crate::run) struct LogWatch<'a> {
    folder: &'a Path,
    /// For each node, the byte of its log from which lines count.
    marks: BTreeMap<NodeName, u64>,
}

impl<'a> LogWatch<'a> {
    pub(super) fn new(plan: &Plan, folder: &'a Path) -> Self {
        let is_needed = conditions(&plan.steps).any(|it| matches!(it, Condition::Log(_)));
        let nodes = plan.setting.roster.iter().filter(|_| is_needed);
        let mut watch = Self { folder, marks: nodes.map(|it| (it.name.clone(), 0)).collect() };
        watch.mark();
        watch
    }

    /// From now on, only later lines count.
    pub(in crate::run) fn mark(&mut self) {
        for (node, mark) in &mut self.marks {
            *mark = path(self.folder, node).metadata().map_or(0, |it| it.len());
        }
    }

    /// Gives the node that logged the last of the lines. Its earlier lines then count no more.
    pub(super) async fn until(
        &mut self,
        wanted: &LogLine,
        nodes: &[NodeName],
        seen: &mut String,
    ) -> Result<NodeName> {
        let (mut read, mut found) = (self.marks.clone(), 0);
        loop {
            for (node, position) in read.iter_mut().filter(|it| nodes.contains(it.0)) {
                let path = path(self.folder, node);
                let unread = || format!("cannot read {}", path.display());
                while let Some(line) = next_match(&path, position, wanted).with_context(unread)? {
                    found += 1;
                    if found == wanted.count {
                        *seen = format!("{node} logged: {line:.500}");
                        self.marks.insert(node.clone(), *position);
                        return Ok(node.clone());
                    }
                }
            }
            *seen = format!("{found} of {} lines matched `{}`", wanted.count, wanted.pattern);
            sleep(POLL).await;
        }
    }
}

fn path(folder: &Path, node: &NodeName) -> PathBuf {
    folder.join(format!("{node}.log"))
}

/// Moves `position` past the whole lines that it reads.
fn next_match(path: &Path, position: &mut u64, wanted: &LogLine) -> io::Result<Option<String>> {
    // A node that has not started yet has no log.
    if !path.try_exists()? {
        return Ok(None);
    }
    let (mut log, mut bytes) = (BufReader::new(File::open(path)?), Vec::new());
    log.seek(SeekFrom::Start(*position))?;
    while log.read_until(b'\n', &mut bytes)? > 0 && bytes.ends_with(b"\n") {
        *position += bytes.len() as u64;
        let stamped = String::from_utf8_lossy(&bytes);
        let (_time, line) = stamped.split_once(' ').unwrap_or_default();
        if wanted.pattern.is_match(line.trim_end()) {
            return Ok(Some(line.trim_end().into()));
        }
        bytes.clear();
    }
    Ok(None)
}
