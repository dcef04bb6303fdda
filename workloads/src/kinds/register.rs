//! Registers, each of which holds one value.
//!
//! **Operations.** Each writer reads, writes, or compares and sets: it expects the last value that
//! it saw there. Readers only read. No value is written twice, so a stale read cannot hide.
//!
//! **The end.** The clients stop. The auditor reads each register once more, so that the loss of
//! its last write cannot go unseen.
//!
//! **Promises.** Each operation takes effect at one instant between its start and its end.
//!
//! **Anomalies.** `nonlinearizable`.

use anyhow::Result;
use async_trait::async_trait;
use rand::Rng;
use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_checker::event::{Activity, Guarantee, Model, Note, Outcome};

use crate::definition::{Definition, Entry};
use crate::generator::Generator;
use crate::layout::{ClientSpec, Layout};
use crate::options::Options;
use crate::protocol::Request;
use crate::run::{Access, HealedRun, give_up_reading, pause};
use crate::sentinels::Sentinels;

const READ_SHARE: f64 = 0.4;

pub(super) fn entry() -> Entry {
    let summary = "reads, writes and compare-and-sets, which must be linearizable";
    Entry::of::<Register>(Model::Register, Guarantee::ExactlyOnce, summary)
}

#[derive(PartialEq, Deserialize, JsonSchema)]
struct Register {}

#[async_trait]
impl Definition for Register {
    fn layout(&self, options: &Options) -> Layout {
        let mut layout = Layout::writers_and_readers("register", options, ClientSpec::reading);
        layout.activities.push(Activity::Cas);
        layout
    }

    fn next(&self, client: &mut Generator) -> Request {
        client.skip_ending_and_length();
        let key = client.random.random_range(client.spec.reads.clone());
        if client.spec.writes.is_empty() || client.random.random_bool(READ_SHARE) {
            return Request::Read { key };
        }
        let value = client.fresh_value();
        match (client.random.random(), client.seen.get(&key)) {
            (true, Some(&old)) => Request::Cas { key, old, new: value },
            _ => Request::Write { key, value },
        }
    }

    async fn settle(&self, layout: &Layout, run: &mut dyn HealedRun) -> Result<Sentinels> {
        run.stop(&layout.clients).await.map(|()| Sentinels::new())
    }

    async fn final_read(
        &self,
        layout: &Layout,
        _: &Sentinels,
        run: &mut dyn HealedRun,
    ) -> Result<()> {
        run.reconnect(Access::Both);
        for key in layout.keys() {
            run.reset_deadline();
            while run.audit(&Request::Read { key }).await?.done.outcome != Outcome::Ok {
                if run.is_overdue().await? {
                    return give_up_reading(run, &format!("key {key} could not be read"));
                }
                pause().await;
            }
        }
        run.note(Note::FinalRead { complete: true });
        Ok(())
    }
}
