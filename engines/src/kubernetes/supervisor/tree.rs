//! The processes that descend from this one. It signals no others.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

struct Stat {
    state: char,
    parent: i32,
    /// With that of the children that it has waited for.
    ticks: u64,
}

fn stat(folder: &Path) -> Option<Stat> {
    let text = String::from_utf8_lossy(&fs::read(folder.join("stat")).ok()?).into_owned();
    let fields = Vec::from_iter(text.rsplit_once(") ")?.1.split(' '));
    let ticks = fields.get(11..15)?.iter().filter_map(|it| it.parse::<u64>().ok()).sum();
    Some(Stat { state: fields[0].chars().next()?, parent: fields[1].parse().ok()?, ticks })
}

fn numbered(folder: &str) -> impl Iterator<Item = (i32, Stat)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|it| Some((it.file_name().to_str()?.parse().ok()?, stat(&it.path())?)))
}

fn descendants() -> Vec<(i32, Stat)> {
    let mut children = HashMap::<_, Vec<_>>::new();
    numbered("/proc").for_each(|it| children.entry(it.1.parent).or_default().push(it));
    let (mut found, mut parents) = (Vec::new(), vec![Pid::this().as_raw()]);
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            parents.push(child.0);
            found.push(child);
        }
    }
    found
}

pub(super) fn signal(signal: Signal) {
    descendants().iter().for_each(|it| _ = kill(Pid::from_raw(it.0), signal));
}

/// Sends a signal until every thread is dead or in one of these states, since one may be forking.
/// A thread that waits for a disk or for a stopped child takes the signal before it runs again.
fn signal_until(signal: Signal, states: &str) {
    let is_done =
        |pid: i32| numbered(&format!("/proc/{pid}/task")).all(|it| states.contains(it.1.state));
    loop {
        self::signal(signal);
        if descendants().iter().all(|it| is_done(it.0)) {
            return;
        }
        sleep(Duration::from_millis(1));
    }
}

pub(super) fn stop() {
    signal_until(Signal::SIGSTOP, "ZXTtD");
}

pub(super) fn end() {
    signal_until(Signal::SIGKILL, "ZX");
}

pub(super) fn processor_time() -> Duration {
    TICK * descendants().iter().map(|it| it.1.ticks).sum::<u64>() as u32
}

/// How often the kernel has killed a process of this container for lack of memory.
pub(super) fn memory_kills() -> u64 {
    let files = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];
    let text = String::from_iter(files.iter().filter_map(|it| fs::read_to_string(it).ok()));
    text.lines().find_map(|it| it.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
}
