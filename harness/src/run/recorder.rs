//! The one writer of the history, and the one clock.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use futures::channel::mpsc;
use parking_lot::Mutex;
use shakedown_checker::event::{Event, FaultStage, Header, Note, Phase};
use shakedown_nemesis::Observation;
use shakedown_secrets::hide_line;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Progress;

#[derive(Clone)]
pub(super) struct Recorder {
    state: Arc<Mutex<State>>,
    broken: CancellationToken,
    progress: Progress,
}

struct State {
    /// Unbuffered, so that a killed controller loses no line. `None` once closed or broken.
    file: Option<File>,
    error: Option<io::Error>,
    zero: Instant,
    events: u64,
    processes: u64,
    phase: Phase,
    observer: Option<mpsc::UnboundedSender<Observation>>,
    active_faults: BTreeSet<u32>,
    has_stalled: bool,
}

impl State {
    fn pass_on(&self, observation: Observation) {
        // Nobody listens once the faults are over.
        let _ = self.observer.as_ref().map(|it| it.unbounded_send(observation));
    }
}

impl Recorder {
    pub(super) fn create(path: &Path, header: &Header, progress: Progress) -> Result<Self> {
        let line = hide_line(&serde_json::to_string(header)?) + "\n";
        let file = File::create_new(path)
            .and_then(|mut file| file.write_all(line.as_bytes()).map(|()| file))
            .with_context(|| format!("cannot write {}", path.display()))?;
        let state = State {
            file: Some(file),
            error: None,
            zero: Instant::now(),
            events: 0,
            processes: 0,
            phase: Phase::Start,
            observer: None,
            active_faults: BTreeSet::new(),
            has_stalled: false,
        };
        progress.reset();
        Ok(Self { state: Arc::new(Mutex::new(state)), broken: CancellationToken::new(), progress })
    }

    /// Stamps an event and appends it, under one lock, so that order and time agree.
    pub(super) fn record(&self, event: &Event) {
        let mut state = self.state.lock();
        let mut line = event.to_json(state.events, state.zero.elapsed().as_nanos() as u64) + "\n";
        // Nearly all events are operations with no error, which have no free text.
        if !matches!(event, Event::Client(it) if it.details.error.is_none()) {
            line = hide_line(&line);
        }
        let Some(file) = &mut state.file else { return };
        if let Err(error) = file.write_all(line.as_bytes()) {
            // A history with a hole would accuse the broker, so it ends here.
            (state.file, state.error) = (None, Some(error));
            self.broken.cancel();
        }
        state.events += 1;
        match event {
            Event::Note(Note::Phase(phase)) => state.phase = *phase,
            Event::Fault(it) if it.stage == FaultStage::Start => {
                _ = state.active_faults.insert(it.id)
            }
            Event::Fault(it) if it.stage == FaultStage::Healed => {
                _ = state.active_faults.remove(&it.id)
            }
            _ => {}
        }
        Observation::of(event).into_iter().for_each(|it| state.pass_on(it));
        drop(state);
        self.progress.observe(event);
    }

    /// Passes on what is no part of the history.
    pub(super) fn observe(&self, observation: Observation) {
        self.state.lock().pass_on(observation);
    }

    pub(super) fn note(&self, note: Note) {
        self.record(&Event::Note(note));
    }

    /// What the events from now on show, for the scheduler of faults.
    pub(super) fn observations(&self) -> mpsc::UnboundedReceiver<Observation> {
        let (sender, receiver) = mpsc::unbounded();
        self.state.lock().observer = Some(sender);
        receiver
    }

    /// Records the verdict of a deadline. What follows from a stall is a doubt, not another stall.
    pub(super) fn give_up(&self, verdict: Note) {
        let is_stall = matches!(verdict, Note::Stalled(_));
        let had_stalled = self.has_stalled();
        self.state.lock().has_stalled |= is_stall;
        self.note(match verdict {
            Note::Stalled(what) if had_stalled => Note::Doubt(what),
            verdict => verdict,
        });
    }

    pub(super) fn has_stalled(&self) -> bool {
        self.state.lock().has_stalled
    }

    pub(super) fn is_fault_active(&self) -> bool {
        let state = self.state.lock();
        state.phase == Phase::Load && !state.active_faults.is_empty()
    }

    pub(super) fn phase(&self) -> Phase {
        self.state.lock().phase
    }

    pub(super) fn fresh_process(&self) -> u64 {
        let mut state = self.state.lock();
        state.processes += 1;
        state.processes - 1
    }

    /// Returns only if the history could not be written.
    pub(super) async fn failure(&self) -> anyhow::Error {
        self.broken.cancelled().await;
        self.close().err().unwrap_or_else(|| anyhow!("cannot write the history"))
    }

    /// Ends the history. Later events are dropped.
    pub(super) fn close(&self) -> Result<()> {
        let mut state = self.state.lock();
        let synced = state.file.take().map_or(Ok(()), |file| file.sync_all());
        state.error.take().map_or(synced, Err).context("cannot write the history")
    }
}
