//! The process that orders are about. A pod has no hold on its cgroups, so signals do their work.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::{Condvar, Mutex};

use super::protocol::Status;
use super::tree;

/// How often the use of the processor is looked at, under a limit.
const SLICE: Duration = Duration::from_millis(10);
/// Time that is not used lapses after this, as under a quota.
const PERIOD: Duration = Duration::from_millis(100);

/// Many threads can use much in one slice. Paying all of that back would be a pause, and no limit.
const LONGEST_STOP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Payload {
    state: Mutex<State>,
    limit_changed: Condvar,
}

#[derive(Default)]
struct State {
    pid: Option<Pid>,
    status: Status,
    memory_kills: u64,
    percent: Option<u32>,
    is_throttled: bool,
}

impl Payload {
    /// One that never ran counts as ended.
    pub(super) fn status(&self) -> Status {
        let State { pid, status, .. } = *self.state.lock();
        Status { code: pid.is_none().then(|| status.code.unwrap_or(0)), ..status }
    }

    pub(super) fn started(&self, pid: Pid) {
        let mut state = self.state.lock();
        *state = State {
            pid: Some(pid),
            memory_kills: tree::memory_kills(),
            percent: state.percent,
            ..State::default()
        };
    }

    pub(super) fn ended(&self, code: i64) {
        let mut state = self.state.lock();
        tree::end();
        let is_out_of_memory = tree::memory_kills() > state.memory_kills;
        state.status =
            Status { code: Some(code), is_out_of_memory, is_paused: false, ..state.status };
        state.pid = None;
    }

    pub(super) fn signal(&self, name: &str) -> Result<()> {
        let named = format!("SIG{}", name.to_ascii_uppercase().trim_start_matches("SIG")).parse();
        let signal: Option<Signal> =
            named.ok().or_else(|| name.parse::<i32>().ok()?.try_into().ok());
        let signal = signal.with_context(|| format!("there is no signal {name}"))?;
        let mut state = self.state.lock();
        let Some(pid) = state.pid else { return Ok(()) };
        if signal == Signal::SIGKILL {
            // No child may go on, nor see its parent die.
            tree::signal(signal);
            return Ok(());
        }
        let _ = kill(pid, signal);
        state.resume();
        Ok(())
    }

    pub(super) fn pause(&self) -> Result<()> {
        let mut state = self.state.lock();
        ensure!(state.pid.is_some(), "it does not run, so it cannot be paused");
        tree::stop();
        state.status.is_paused = true;
        Ok(())
    }

    pub(super) fn resume(&self) {
        self.state.lock().resume();
    }

    pub(super) fn limit_cpu(&self, percent: Option<u32>) {
        let mut state = self.state.lock();
        state.percent = percent;
        state.throttle(false);
        self.limit_changed.notify_one();
    }

    /// For ever: stops the process whenever it has used more than its limit has earned it.
    pub(super) fn keep_limit(&self) {
        loop {
            self.limit_changed.wait_while(&mut self.state.lock(), |it| it.percent.is_none());
            let (mut credit, mut used, mut looked) = (0.0, tree::processor_time(), Instant::now());
            loop {
                sleep(SLICE);
                let mut state = self.state.lock();
                let Some(share) = state.percent.map(|it| f64::from(it) / 100.0) else { break };
                let now_used = tree::processor_time();
                let earned =
                    std::mem::replace(&mut looked, Instant::now()).elapsed().as_secs_f64() * share;
                let spent = now_used.saturating_sub(std::mem::replace(&mut used, now_used));
                credit = (credit + earned - spent.as_secs_f64())
                    .clamp(-LONGEST_STOP.as_secs_f64() * share, PERIOD.as_secs_f64() * share);
                state.throttle(credit < 0.0);
            }
        }
    }
}

impl State {
    fn resume(&mut self) {
        if std::mem::take(&mut self.status.is_paused) && !self.is_throttled {
            tree::signal(Signal::SIGCONT);
        }
    }

    fn throttle(&mut self, is_over: bool) {
        let was_over = std::mem::replace(&mut self.is_throttled, is_over);
        self.status.times_throttled += u64::from(is_over && !was_over);
        if (is_over || was_over) && !self.status.is_paused {
            tree::signal(if is_over { Signal::SIGSTOP } else { Signal::SIGCONT });
        }
    }
}
