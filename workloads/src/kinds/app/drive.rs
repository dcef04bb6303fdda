//! One run of an application: it warms up, works under faults, and catches up. Meanwhile
//! [`Watcher`] feeds it and follows its progress.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::try_join4;
use humantime::format_duration;
use shakedown_checker::event::Note;
use shakedown_checker::event::app::Pipeline;
use tokio::time::Instant;

use super::inputs::Inputs;
use super::keys::App;
use super::outputs::Outputs;
use super::tally::Missing;
use super::watch::{Stage, Watcher};
use crate::layout::Layout;
use crate::live::{Deadline, LiveRun};
use crate::run::{Unsettled, pause};

/// How long nothing new must appear before the application has caught up, with nothing missing.
const QUIET: Duration = Duration::from_secs(1);

pub(super) async fn drive(app: &App, layout: &Layout, rate: f64, run: &dyn LiveRun) -> Result<()> {
    let inputs = Inputs::new(app)?;
    let outputs = Outputs::new(app, &inputs);
    let topics = layout.streams.iter().map(|it| (it.name.clone(), it.keys.clone())).collect();
    run.note(Note::Pipeline(Pipeline { topics, outputs: outputs.declared() }));
    let watcher = &Watcher::new(app, layout, &inputs, &outputs, run);
    for group in app.group.iter() {
        // As in production, where `auto.offset.reset=latest` skips nothing.
        run.start_group(group, &watcher.input_keys).await?;
    }
    run.start_instances().await?;
    let stages = async {
        warm_up(app, watcher, run).await?;
        let mut patience = Patience::new(watcher, run.deadline(app.recovers_within));
        undergo_faults(&mut patience, run).await?;
        watcher.state.lock().stage = Stage::Closing;
        catch_up(app, &mut patience, run).await?;
        watcher.state.lock().stage = Stage::Over;
        Ok(())
    };
    try_join4(watcher.feed(rate), watcher.follow_groups(), watcher.follow_listings(), stages)
        .await?;
    run.stop_instances().await
}

/// A deadline that each step of the application's progress starts again.
struct Patience<'a> {
    watcher: &'a Watcher<'a>,
    deadline: Box<dyn Deadline>,
    progress: u64,
    since: Instant,
}

impl<'a> Patience<'a> {
    fn new(watcher: &'a Watcher<'a>, deadline: Box<dyn Deadline>) -> Self {
        Self { watcher, deadline, progress: 0, since: Instant::now() }
    }

    async fn has_run_out(&mut self, is_excused: bool) -> Result<bool> {
        let progress = self.watcher.state.lock().tally.progress;
        if std::mem::replace(&mut self.progress, progress) != progress || is_excused {
            self.deadline.reset();
            self.since = Instant::now();
        }
        self.deadline.has_passed().await
    }
}

/// Waits until every output has a record and every group has committed.
async fn warm_up(app: &App, watcher: &Watcher<'_>, run: &dyn LiveRun) -> Result<()> {
    let (mut deadline, began) = (run.deadline(app.starts_within), Instant::now());
    loop {
        let obstacle = {
            let state = &mut *watcher.state.lock();
            // A later stage that starts at the end of its topic would skip what came before it joined.
            if state.have_later_groups_joined(app) || began.elapsed() > app.starts_within / 2 {
                state.stage = Stage::Feeding;
            }
            if let Some((output, why)) = &state.misfit {
                run.note(Note::Doubt(format!(
                    "the suite does not fit `{}`: {why}",
                    app.output[*output].name()
                )));
                bail!(Unsettled);
            }
            state.obstacle(app)
        };
        let Some(obstacle) = obstacle else { return Ok(()) };
        if deadline.has_passed().await? {
            run.note(Note::Doubt(run.last_words().await));
            let limit = format_duration(app.starts_within);
            run.note(match deadline.verdict(&obstacle) {
                starved @ Note::Starved(_) => starved,
                _ => Note::Doubt(format!(
                    "the application did not get going in {limit} (`starts_within`): {obstacle}"
                )),
            });
            bail!(Unsettled);
        }
        pause().await;
    }
}

/// Faults wait for an instance that works, so they end early if none does any more.
async fn undergo_faults(patience: &mut Patience<'_>, run: &dyn LiveRun) -> Result<()> {
    let end_if_stuck = async {
        while !patience.has_run_out(run.is_fault_active()).await? {
            pause().await;
        }
        run.end_faults();
        std::future::pending().await
    };
    tokio::select! {
        () = run.undergo_faults() => Ok(()),
        error = end_if_stuck => error,
    }
}

/// Notes how far the application has got once it has nothing left to do, or else that it is stuck.
async fn catch_up(app: &App, patience: &mut Patience<'_>, run: &dyn LiveRun) -> Result<()> {
    let (watcher, closing) = (patience.watcher, Instant::now());
    let before = watcher.state.lock().tally.progress;
    loop {
        pause().await;
        let has_run_out = patience.has_run_out(false).await?;
        let (stage, missing) = {
            let state = watcher.state.lock();
            (state.stage, state.tally.missing())
        };
        // What is missing may only be late, and the more so if nothing later has come.
        let quiet = match missing {
            Missing::Nothing => QUIET,
            Missing::Earlier => app.recovers_within / 12,
            Missing::Part | Missing::Latest => app.recovers_within / 4,
        };
        let obstacle = match run.no_backlog().await? {
            _ if stage == Stage::Closing => "the brokers had not taken its last inputs".into(),
            Err(backlog) => backlog,
            Ok(()) if missing == Missing::Latest && app.group.is_empty() => {
                "its last inputs had no outputs".into()
            }
            Ok(()) if patience.since.max(closing).elapsed() < quiet => continue,
            Ok(()) => break,
        };
        if has_run_out && closing.elapsed() > app.recovers_within / 12 {
            // Some applications commit only with a later record, and that loses nothing.
            if missing == Missing::Nothing && stage == Stage::Closed && patience.progress > before {
                run.warn(format!("all outputs were there, but {obstacle}"));
                break;
            }
            return give_up(&*patience.deadline, &obstacle, run).await;
        }
    }
    let ends = watcher.state.lock().tally.ends();
    run.note(Note::CaughtUp(ends));
    Ok(())
}

async fn give_up(deadline: &dyn Deadline, obstacle: &str, run: &dyn LiveRun) -> Result<()> {
    let what = format!("the application had made no progress: {obstacle}");
    match run.open_transactions().await?.unwrap_or_default().first() {
        // Its own time-out has not passed, so this proves no stall.
        Some(id) => run.note(Note::Doubt(format!("{what}, and the transaction of `{id}` was still open; raise `recovers_within` above its time-out"))),
        None => run.give_up(deadline.verdict(&what)),
    }
    run.note(Note::Doubt(run.last_words().await));
    Ok(())
}
