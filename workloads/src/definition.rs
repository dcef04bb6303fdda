//! What the module of a workload provides.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use shakedown_checker::event::{Guarantee, Model};
use shakedown_nemesis::{SpecError, parse};

use crate::generator::Generator;
use crate::kinds::Application;
use crate::layout::{ClientSpec, Layout};
use crate::live::LiveRun;
use crate::options::Options;
use crate::protocol::{Request, Session};
use crate::run::HealedRun;
use crate::sentinels::{self, Sentinels};

/// What a workload does. The type that implements this holds the workload's own options.
#[async_trait]
pub(crate) trait Definition: Send + Sync + 'static {
    /// Refuses options that cannot work.
    fn validate(&self) -> Result<(), SpecError> {
        Ok(())
    }

    /// Those options of every workload that would mislead in this one.
    fn unused_options(&self) -> &'static [&'static str] {
        &[]
    }

    fn layout(&self, options: &Options) -> Layout;

    /// The user's application, if that is what it tests.
    fn application(&self) -> Option<Application> {
        None
    }

    /// What the controller does itself, before the faults, during them and after them.
    async fn accompany(&self, _options: &Options, run: &dyn LiveRun) -> Result<()> {
        run.undergo_faults().await;
        Ok(())
    }

    /// Puts those of its options that a client obeys into that client's session.
    fn session(&self, _client: &ClientSpec, session: Session) -> Session {
        session
    }

    /// A client's next operation.
    fn next(&self, client: &mut Generator) -> Request;

    /// Brings the cluster to a state that no longer changes. Unless a workload says otherwise, its
    /// clients stop and each key gets a sentinel.
    async fn settle(&self, layout: &Layout, run: &mut dyn HealedRun) -> Result<Sentinels> {
        run.stop(&layout.clients).await?;
        sentinels::write(run, &layout.keys()).await
    }

    /// Reads all that the cluster holds, and notes whether that read was complete.
    async fn final_read(
        &self,
        _layout: &Layout,
        ends: &Sentinels,
        run: &mut dyn HealedRun,
    ) -> Result<()> {
        sentinels::read_through(run, ends).await
    }
}

/// What is known of a workload before its options are read.
pub(crate) struct Entry {
    pub(crate) summary: &'static str,
    pub(crate) model: Model,
    pub(crate) guarantee: Guarantee,
    /// Its own options.
    pub(crate) schema: fn(&mut SchemaGenerator) -> Schema,
    pub(crate) read: fn(&Value) -> Result<Arc<dyn Definition>, SpecError>,
    /// Whether these options only repeat its defaults.
    pub(crate) is_default: fn(&Value) -> bool,
}

impl Entry {
    pub(crate) fn of<T>(model: Model, guarantee: Guarantee, summary: &'static str) -> Self
    where
        T: Definition + DeserializeOwned + JsonSchema + PartialEq,
    {
        Self {
            summary,
            model,
            guarantee,
            schema: T::json_schema,
            read: |keys| Ok(Arc::new(parse::<T>(keys)?)),
            is_default: |keys| parse::<T>(keys).is_ok_and(|it| parse(&json!({})).ok() == Some(it)),
        }
    }
}
