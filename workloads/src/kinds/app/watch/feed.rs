//! Sends the inputs.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use shakedown_checker::event::app::Yield;
use shakedown_checker::event::{Note, Outcome, Value};
use tokio::time::{Instant, sleep_until};

use super::{Stage, Watcher};
use crate::kinds::app::NOTE_RECORDS;
use crate::kinds::app::inputs::Made;
use crate::protocol::Request;

const TICK: Duration = Duration::from_millis(50);
/// After the faults, each partition gets about this many more inputs.
const CLOSING_INPUTS: usize = 8;
/// The user's records are sent no faster than would use up the rest in this time, so they never run out.
const RECORDS_LAST_SECONDS: f64 = 30.0;

impl Watcher<'_> {
    /// Sends inputs, and between two sends reads the output topics.
    pub(crate) async fn feed(&self, rate: f64) -> Result<()> {
        let keys = (0..self.app.output.len()).flat_map(|it| self.outputs.keys_of(it, self.layout));
        let mut positions = BTreeMap::from_iter(keys.map(|key| (key, 0)));
        let (limit, closing) = (
            self.inputs.limit().unwrap_or(Value::MAX),
            (CLOSING_INPUTS * self.input_keys.len()) as Value,
        );
        let most = if rate > 0.0 {
            rate.min(NOTE_RECORDS as f64 / TICK.as_secs_f64())
        } else {
            f64::INFINITY
        };
        let (mut sent, mut due, mut last) = (0, 0.0, Instant::now());
        while self.stage() != Stage::Over {
            let (stage, left, passed) = (self.stage(), limit - sent, last.elapsed().as_secs_f64());
            last = Instant::now();
            let spare = (left - closing.min(limit / 4)).max(0) as f64;
            due = (due + passed.min(1.0) * most.min(spare / RECORDS_LAST_SECONDS))
                .min(NOTE_RECORDS as f64);
            let count = match stage {
                Stage::Feeding => due as Value,
                Stage::Closing => closing,
                _ => 0,
            };
            due = due.fract();
            let is_acknowledged = self.send(sent, count.min(left)).await?;
            sent += count.min(left);
            if stage == Stage::Closing && is_acknowledged {
                let state = &mut self.state.lock().stage;
                *state = if *state == Stage::Closing { Stage::Closed } else { *state };
            }
            self.read_topics(&mut positions).await?;
            sleep_until(last + TICK).await;
        }
        Ok(())
    }

    /// Sends the `count` inputs that follow the first `sent`.
    async fn send(&self, sent: Value, count: Value) -> Result<bool> {
        if count == 0 {
            return Ok(true);
        }
        let mut batch: Vec<Made> =
            (sent + 1..=sent + count).map(|id| self.inputs.make(id)).try_collect()?;
        self.inputs.encode(&mut batch, self.run).await?;
        let (mut inputs, mut expected) = (Vec::new(), Vec::new());
        for made in batch {
            let key = self.inputs.key_of(&made, self.layout)?;
            self.state.lock().tally.expect(key, &made.input);
            inputs.push((key, made.input.0, made.message));
            expected.push((key, made.input));
        }
        self.run.note(Note::Inputs(expected.iter().map(|it| it.1.clone()).collect()));
        let completion = self.run.feeder(&Request::Feed { inputs }).await?;
        let state = &mut *self.state.lock();
        for ((key, input), offset) in expected.iter().zip(completion.sent()) {
            state.tally.sent(*key, offset, input);
            if offset.is_some() && input.2.iter().any(|it| *it != Yield::Records(0)) {
                state.waiting.insert(*key);
            }
        }
        if let Some(error) = completion.done.error {
            state.trouble = Some(format!("an input was not acknowledged: {error}"));
        }
        Ok(completion.done.outcome == Outcome::Ok)
    }
}
