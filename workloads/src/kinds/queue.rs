//! Queues, from which a message that was taken is gone.
//!
//! **Operations.** Each writer enqueues one value at a time. Readers dequeue from all queues, as
//! fast as messages come: they tell of a message, and then acknowledge it.
//!
//! **The end.** The writers stop, and then the readers. A message that a dead consumer held comes
//! back only when the broker notices the death, and a broker that does not know how long a queue is
//! may say that it is empty. So the auditor waits until it is every queue's only consumer, then
//! enqueues sentinels, and dequeues through them.
//!
//! **Promises.** An acknowledged value is dequeued at least once, by a reader or the final drain.
//!
//! **Anomalies.** Above all `lost-write`; `duplicate` is reported, and allowed by default.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_checker::event::{Activity, Guarantee, Key, Model, Note, Outcome, Value};

use crate::definition::{Definition, Entry};
use crate::generator::Generator;
use crate::layout::{ClientSpec, Layout};
use crate::options::Options;
use crate::protocol::{Request, is_sentinel};
use crate::run::{Access, Answer, HealedRun, give_up_reading, pause};
use crate::sentinels::Sentinels;

/// After this many in a row, a queue seems empty.
const EMPTY_DEQUEUES: u32 = 3;
/// Readers that get nothing for this long hold nothing.
const QUIET: Duration = Duration::from_secs(1);

pub(super) fn entry() -> Entry {
    let summary = "writers enqueue, readers dequeue and acknowledge, and a drain ends it";
    Entry::of::<Queue>(Model::Queue, Guarantee::AtLeastOnce, summary)
}

#[derive(PartialEq, Deserialize, JsonSchema)]
pub(super) struct Queue {}

#[async_trait]
impl Definition for Queue {
    fn layout(&self, options: &Options) -> Layout {
        let mut layout =
            Layout::writers_and_readers("queue", options, |it, keys| match it.writes.is_empty() {
                // A dequeue waits for its message, and so keeps the writers' pace.
                true => {
                    ClientSpec { competes: true, gap: Some(Duration::ZERO), ..it.reading(keys) }
                }
                false => it,
            });
        layout.activities.retain(|&it| it != Activity::Poll || options.readers > 0);
        layout
    }

    fn next(&self, client: &mut Generator) -> Request {
        client.skip_ending_and_length();
        match client.spec.writes.is_empty() {
            true => Request::Dequeue,
            false => Request::Enqueue { key: client.key_to_write(), value: client.fresh_value() },
        }
    }

    async fn settle(&self, layout: &Layout, run: &mut dyn HealedRun) -> Result<Sentinels> {
        let (readers, writers): (Vec<_>, Vec<_>) =
            layout.clients.iter().cloned().partition(|it| it.writes.is_empty());
        run.stop(&writers).await?;
        // A reader that acknowledges automatically would lose what is on its way to it when it is
        // stopped, and no fault would be to blame.
        run.reset_deadline();
        while run.since_dequeue().is_some_and(|it| it < QUIET) && !run.is_overdue().await? {
            pause().await;
        }
        run.stop(&readers).await.map(|()| Sentinels::new())
    }

    async fn final_read(
        &self,
        layout: &Layout,
        _: &Sentinels,
        run: &mut dyn HealedRun,
    ) -> Result<()> {
        empty(run, &layout.keys(), &Request::Dequeue).await
    }
}

/// Makes a final read with the request `take`. Tries with one consumer after another, for as long
/// as new messages come.
pub(super) async fn empty(run: &mut dyn HealedRun, keys: &[Key], take: &Request) -> Result<()> {
    let (mut taken, mut sentinel) = (Taken::new(), -1);
    run.reset_deadline();
    while let Err(obstacle) = drain(run, take, &mut taken, keys, sentinel).await? {
        if run.is_overdue().await? {
            return give_up_reading(run, &format!("the queues were not drained: {obstacle}"));
        }
        sentinel -= 1;
        pause().await;
    }
    run.note(Note::FinalRead { complete: true });
    Ok(())
}

/// The messages that the auditor has dequeued.
type Taken = BTreeSet<(Key, Value)>;

/// Says what stopped it, unless the queues are empty now.
async fn drain(
    run: &mut dyn HealedRun,
    take: &Request,
    taken: &mut Taken,
    keys: &[Key],
    sentinel: Value,
) -> Result<Answer<()>> {
    run.reconnect(Access::Both);
    // The same consumer waits for the others to go: a new one would be one more to wait for.
    loop {
        let seems_empty = |_: &Taken, empties| empties >= EMPTY_DEQUEUES;
        if let Err(error) = dequeue_until(run, take, taken, seems_empty).await? {
            return Ok(Err(error));
        }
        let obstacle = match run.consumers().await? {
            Ok(counts) if counts.iter().all(|&count| count == 1) => break,
            Ok(counts) if counts.contains(&0) => return Ok(Err("one has no consumer".into())),
            Ok(counts) => format!("they have {counts:?} consumers, not one each"),
            Err(why) => why,
        };
        if run.is_overdue().await? {
            return Ok(Err(obstacle));
        }
    }
    for &key in keys {
        let done = run.audit(&Request::Enqueue { key, value: sentinel }).await?.done;
        if done.outcome != Outcome::Ok {
            let error = done.error.unwrap_or_default();
            return Ok(Err(format!("queue {key} accepted no sentinel ({error})")));
        }
    }
    dequeue_until(run, take, taken, |taken, _| {
        keys.iter().all(|&key| taken.contains(&(key, sentinel)))
    })
    .await
}

/// `is_over` is given what has been taken, and how many dequeues in a row found nothing.
async fn dequeue_until(
    run: &mut dyn HealedRun,
    take: &Request,
    taken: &mut Taken,
    is_over: impl Fn(&Taken, u32) -> bool,
) -> Result<Answer<()>> {
    let mut empties = 0;
    while !is_over(taken, empties) {
        if run.is_overdue().await? {
            return Ok(Err("no new message came".into()));
        }
        let completion = run.audit(take).await?;
        empties += 1;
        if let Some((key, value)) = completion.key.zip(completion.message()) {
            empties = 0;
            // Each attempt brings sentinels of its own, so those are no progress.
            if taken.insert((key, value)) && !is_sentinel(value) {
                run.reset_deadline();
            }
        }
        if completion.done.spent {
            return Ok(Err(completion.done.error.unwrap_or_default()));
        }
    }
    Ok(Ok(()))
}
