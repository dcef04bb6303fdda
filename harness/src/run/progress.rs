//! What a run is doing, on standard error: one live line on a terminal, plain lines elsewhere.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use shakedown_checker::event::{Event, ExitCause, FaultEvent, FaultStage, Note, Outcome};

const REDRAW: Duration = Duration::from_millis(125);
const PLAIN_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Progress(Arc<Mutex<State>>);

struct State {
    /// Which of several it tells of. Those get no live line.
    job: Option<u32>,
    bar: Option<ProgressBar>,
    began: Instant,
    shown: Instant,
    doing: String,
    outcomes: BTreeMap<Outcome, u64>,
    faults: BTreeMap<u32, String>,
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(State::new(None))))
    }

    pub(super) fn of_job(number: u32) -> Self {
        Self(Arc::new(Mutex::new(State::new(Some(number)))))
    }

    /// Prints a line that stays.
    pub(crate) fn say(&self, line: &str) {
        self.0.lock().say(line);
    }

    /// Starts the clock and the counts again.
    pub(super) fn reset(&self) {
        self.idle();
        let mut state = self.0.lock();
        *state = State::new(state.job);
    }

    pub(super) fn doing(&self, what: &str) {
        let mut state = self.0.lock();
        state.doing = what.into();
        state.faults.clear();
        state.show();
    }

    /// Clears the live line, so that results can be printed.
    pub(super) fn idle(&self) {
        if let Some(bar) = self.0.lock().bar.take() {
            bar.finish_and_clear();
        }
    }

    pub(super) fn observe(&self, event: &Event) {
        match event {
            Event::Client(event) => {
                let Some(outcome) = event.outcome else { return };
                let mut state = self.0.lock();
                *state.outcomes.entry(outcome).or_default() += 1;
                let interval = if state.bar.is_some() { REDRAW } else { PLAIN_INTERVAL };
                if state.shown.elapsed() >= interval {
                    state.show();
                }
            }
            Event::Fault(fault) => self.0.lock().fault(fault),
            Event::Note(Note::Phase(phase)) => self.doing(&phase.to_string()),
            Event::Note(Note::NodeExit { node, code, cause }) if *cause != ExitCause::Fault => {
                let remark = if *cause == ExitCause::Design {
                    ", and is started again".into()
                } else {
                    format!(" ({cause})")
                };
                self.0.lock().timed(&format!("{node} exited with code {code}{remark}"));
            }
            Event::Note(_) => {}
        }
    }
}

impl State {
    fn new(job: Option<u32>) -> Self {
        Self {
            job,
            bar: None,
            began: Instant::now(),
            shown: Instant::now(),
            doing: String::new(),
            outcomes: BTreeMap::new(),
            faults: BTreeMap::new(),
        }
    }

    fn fault(&mut self, fault: &FaultEvent) {
        let (label, nodes) = (&fault.label, fault.nodes.join(", "));
        let is_told = nodes.is_empty() || label.split(' ').any(|word| word == nodes);
        let name = if is_told { label.clone() } else { format!("{label} on {nodes}") };
        let news = match fault.stage {
            FaultStage::Start => {
                self.faults.insert(fault.id, name.clone());
                "starts"
            }
            FaultStage::Effect => "took effect",
            FaultStage::Missed => "missed",
            FaultStage::NotApplicable => "does not apply",
            FaultStage::Healed | FaultStage::Error => {
                self.faults.remove(&fault.id);
                if fault.stage == FaultStage::Healed { "healed" } else { "failed" }
            }
            _ => return,
        };
        let detail = fault.detail.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        if self.bar.is_some() {
            self.show();
        }
        if self.bar.is_none()
            || matches!(
                fault.stage,
                FaultStage::Missed | FaultStage::NotApplicable | FaultStage::Error
            )
        {
            self.timed(&format!("{name} {news}{detail}"));
        }
    }

    fn show(&mut self) {
        self.shown = Instant::now();
        let mut parts = vec![self.doing.clone()];
        if !self.outcomes.is_empty() {
            let count = |outcome| self.outcomes.get(&outcome).copied().unwrap_or(0);
            let counts = [Outcome::Ok, Outcome::Fail, Outcome::Info];
            parts.push(counts.map(|it| format!("{} {it}", count(it))).join(", "));
        }
        parts.extend(self.faults.values().cloned());
        let line = parts.join(" | ");
        let is_dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
        if is_dumb || self.job.is_some() || !std::io::stderr().is_terminal() {
            return self.timed(&line);
        }
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("  {spinner} {elapsed:>4} {wide_msg}");
            let bar = ProgressBar::new_spinner().with_style(style.expect("the template is fixed"));
            bar.enable_steady_tick(REDRAW);
            bar
        });
        bar.set_message(shakedown_secrets::hide(&line));
    }

    fn timed(&self, line: &str) {
        self.say(&format!("{:6.1}s  {line}", self.began.elapsed().as_secs_f64()));
    }

    fn say(&self, line: &str) {
        let job = self.job.map(|number| format!("[{number}] ")).unwrap_or_default();
        let line = job + &shakedown_secrets::hide(line);
        match &self.bar {
            Some(bar) => bar.println(line),
            // A closed pipe must not end a run, nor its clean-up.
            None => drop(writeln!(std::io::stderr(), "{line}")),
        }
    }
}
