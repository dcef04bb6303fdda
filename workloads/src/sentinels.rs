//! How every workload on logs ends: a sentinel for each key, and a final read through them.
//!
//! A reader of committed records is told that a key ends at its first open transaction. So only a
//! record written after all others proves that everything was read.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use shakedown_checker::event::{Key, Note, Offset, Outcome, Step, Value};

use crate::message::Placed;
use crate::protocol::{Ending, Request};
use crate::run::{Access, HealedRun, Unsettled, give_up_reading, pause};

const FINAL_READ_ATTEMPTS: u32 = 3;

/// The last record of each key.
pub type Sentinels = BTreeMap<Key, (Offset, Value)>;

pub(crate) async fn write(run: &mut dyn HealedRun, keys: &[Key]) -> Result<Sentinels> {
    let mut sentinels = Sentinels::new();
    run.reconnect(Access::Write);
    for &key in keys {
        run.reset_deadline();
        for value in (1..).map(|attempt: Value| -attempt) {
            if run.is_overdue().await? {
                run.give_up(&format!("key {key} had accepted no sentinel"));
                bail!(Unsettled);
            }
            // One to an operation: the checker may take an operation for a transaction.
            let send = Request::Run { steps: vec![Step::send(key, value)], ending: Ending::Commit };
            let completion = run.audit(&send).await?;
            let offset = completion.sent().next().flatten();
            if let (Outcome::Ok, Some(offset)) = (completion.done.outcome, offset) {
                sentinels.insert(key, (offset, value));
                break;
            }
            pause().await;
        }
    }
    Ok(sentinels)
}

/// Makes the final read, and notes whether it was complete.
pub(crate) async fn read_through(run: &mut dyn HealedRun, sentinels: &Sentinels) -> Result<()> {
    if read(run, sentinels).await?.is_some() {
        run.note(Note::FinalRead { complete: true });
    }
    Ok(())
}

/// Reads every key from offset 0 through its sentinel. After an error, a new consumer starts over.
/// Gives what an application wrote there, or `None` after noting that the read is incomplete.
pub(crate) async fn read(
    run: &mut dyn HealedRun,
    sentinels: &Sentinels,
) -> Result<Option<Vec<Placed>>> {
    let mut error = String::new();
    for _ in 0..FINAL_READ_ATTEMPTS {
        let mut unfinished = Vec::from_iter(sentinels.keys().copied());
        let mut request =
            Request::Assign { starts: unfinished.iter().map(|&it| (it, 0)).collect() };
        let mut messages = Vec::new();
        run.reconnect(Access::Read);
        run.reset_deadline();
        error = loop {
            let completion = run.audit(&request).await?;
            if completion.done.outcome != Outcome::Ok {
                break completion.done.error.unwrap_or_default();
            }
            for (key, _, value) in completion.polled() {
                run.reset_deadline();
                if sentinels.get(&key).is_some_and(|sentinel| sentinel.1 == value) {
                    unfinished.retain(|&other| other != key);
                }
            }
            for message in completion.messages {
                run.reset_deadline();
                messages.push(message);
            }
            if unfinished.is_empty() {
                return Ok(Some(messages));
            }
            if run.is_overdue().await? {
                let what = format!("a reader had not reached the end of keys {unfinished:?}");
                return give_up_reading(run, &what).map(|()| None);
            }
            request = Request::Run { steps: vec![Step::Poll(None)], ending: Ending::Commit };
        };
        // What this attempt read must not vouch for what the next one misses.
        run.note(Note::FinalRead { complete: false });
    }
    run.note(Note::Doubt(format!("the final read failed: {error}")));
    Ok(None)
}
