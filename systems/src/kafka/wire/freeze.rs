//! Stops a client at the moment of its death. The controller's SIGKILL takes a tenth of a second to
//! come, in which other threads would finish their work.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use shakedown_nemesis::SUPERVISOR;

/// Processes that go on when this is dropped, unless they were killed.
#[derive(Default)]
pub(super) struct Frozen(Vec<Pid>);

/// Only for a proxy in an agent. That shares its process ids with one other container, the client's,
/// and sees no others.
pub(super) fn other_container() -> Frozen {
    let mounts = |process: &str| fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
    let (own, entries) = (mounts("self"), fs::read_dir("/proc").into_iter().flatten().flatten());
    let names = entries.filter_map(|it| it.file_name().into_string().ok());
    let others = names.filter(|it| own.is_some() && mounts(it).is_some_and(|it| Some(it) != own));
    let name = |process: &str| fs::read_to_string(format!("/proc/{process}/comm"));
    let others = others.filter(|it| name(it).is_ok_and(|name| name.trim_end() != SUPERVISOR));
    let ids = others.filter_map(|it| Pid::from_raw(it.parse().ok()?));
    Frozen(ids.filter(|&it| kill_process(it, Signal::STOP).is_ok()).collect())
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.0.iter().for_each(|&it| _ = kill_process(it, Signal::CONT));
    }
}
