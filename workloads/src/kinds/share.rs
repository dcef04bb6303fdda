//! Queues whose readers are a share group: each message is locked for one of them at a time.
//!
//! **Operations.** Each writer enqueues one value at a time. A reader acquires a message, tells of
//! it, and then accepts, releases or rejects it, or holds it until its lock has expired.
//!
//! **The end.** As for any queue. The auditor joins the group, and accepts all that is left.
//!
//! **Promises.** An acknowledged value is delivered until it is accepted or rejected, or reaches the
//! delivery limit, and never after that.
//!
//! **Anomalies.** Above all `lost-write` and `redelivery`.

use anyhow::Result;
use async_trait::async_trait;
use rand::Rng;
use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_checker::event::{Disposition, Guarantee, Model};
use shakedown_nemesis::SpecError;

use super::queue::{self, Queue};
use crate::definition::{Definition, Entry};
use crate::generator::Generator;
use crate::layout::Layout;
use crate::options::{Options, check};
use crate::protocol::Request;
use crate::run::HealedRun;
use crate::sentinels::Sentinels;

pub(super) fn entry() -> Entry {
    let summary = "writers enqueue, and a share group accepts, releases and rejects";
    Entry::of::<Share>(Model::Queue, Guarantee::AtLeastOnce, summary)
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Share {
    /// The share of deliveries that are released.
    releases: f64,
    /// The share that are rejected.
    rejects: f64,
    /// The share that are held until their lock has expired.
    expiries: f64,
}

impl Default for Share {
    fn default() -> Self {
        Self { releases: 0.2, rejects: 0.05, expiries: 0.003 }
    }
}

#[async_trait]
impl Definition for Share {
    fn validate(&self) -> Result<(), SpecError> {
        check("releases", self.releases, 0.0..=1.0)?;
        check("rejects", self.rejects, 0.0..=1.0 - self.releases)?;
        check("expiries", self.expiries, 0.0..=1.0 - self.releases - self.rejects)
    }

    fn layout(&self, options: &Options) -> Layout {
        let mut layout = Queue {}.layout(options);
        for reader in layout.clients.iter_mut().filter(|it| it.writes.is_empty()) {
            reader.group = Some(reader.node_group.into());
        }
        layout
    }

    fn next(&self, client: &mut Generator) -> Request {
        if !client.spec.writes.is_empty() {
            return Queue {}.next(client);
        }
        let then = match client.random.random::<f64>() {
            draw if draw < self.releases => Disposition::Release,
            draw if draw < self.releases + self.rejects => Disposition::Reject,
            draw if draw < self.releases + self.rejects + self.expiries => Disposition::Expire,
            _ => Disposition::Accept,
        };
        Request::Acquire { then }
    }

    async fn settle(&self, layout: &Layout, run: &mut dyn HealedRun) -> Result<Sentinels> {
        Queue {}.settle(layout, run).await
    }

    async fn final_read(
        &self,
        layout: &Layout,
        _: &Sentinels,
        run: &mut dyn HealedRun,
    ) -> Result<()> {
        queue::empty(run, &layout.keys(), &Request::Acquire { then: Disposition::Accept }).await
    }
}
