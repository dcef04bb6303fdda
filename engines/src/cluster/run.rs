//! What a cluster and its containers both know.

use std::collections::BTreeMap;
use std::fmt::Display;

use anyhow::{Context, Result};
use shakedown_nemesis::{Needs, NodeName};
use shakedown_systems::description::{Image, NodeSpec, Payload};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::clock;
use crate::docker::{agent_recipe, image_tag};
use crate::{ClusterSpec, Prepared};

/// The label on everything that a cluster is made of. Its value is the cluster's id.
pub(crate) const RUN_LABEL: &str = "shakedown.run";

pub(crate) struct Run {
    pub(crate) id: String,
    pub(crate) spec: ClusterSpec,
    /// Set when the run is over: nothing more is started, and no exit is reported.
    pub(crate) closing: CancellationToken,
    /// The first time that the harness lost sight of a node, or could not keep its log.
    pub(super) trouble: SetOnce<String>,
}

impl Run {
    pub(super) fn new(spec: ClusterSpec) -> Self {
        let id = format!("{:010x}", rand::random::<u64>() >> 24);
        Self { id, spec, closing: CancellationToken::new(), trouble: SetOnce::new() }
    }

    pub(crate) fn image(&self, image: &Image) -> Result<&Prepared> {
        let tag = image_tag(image);
        self.spec.images.get(&tag).with_context(|| format!("{tag} was not prepared"))
    }

    pub(crate) fn agent_image(&self) -> Result<&Prepared> {
        self.image(&Image::Built(agent_recipe()))
    }

    pub(crate) fn needs(&self, node: &NodeName) -> Needs {
        self.spec.needs.get(node).copied().unwrap_or_default()
    }

    /// A node's place in the roster.
    pub(crate) fn index(&self, node: &NodeName) -> Result<usize> {
        let index = self.spec.nodes.iter().position(|it| it.node.name == *node);
        index.with_context(|| format!("there is no node named {node}"))
    }

    /// What a payload gets besides the variables of its image.
    pub(crate) fn environment(&self, spec: &NodeSpec) -> BTreeMap<String, String> {
        let mut env = spec.payload.program().map(|it| it.env.clone()).unwrap_or_default();
        if matches!(spec.payload, Payload::Server(_)) && self.needs(&spec.node.name).clock {
            env.extend(clock::variables());
        }
        env
    }

    /// Only the first is kept.
    pub(crate) fn report_trouble(&self, of: impl Display, error: &anyhow::Error) {
        if !self.closing.is_cancelled() {
            let _ = self.trouble.set(format!("the harness lost track of {of}: {error:#}"));
        }
    }
}
