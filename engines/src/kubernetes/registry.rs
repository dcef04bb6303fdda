//! How images reach the machines: a Docker engine builds or pulls each, and pushes it to a repository.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use shakedown_systems::description::NodeSpec;
use tokio::sync::{Mutex, OnceCell};

use crate::docker::DockerEngine;
use crate::{Choice, Engine, Images, Prepared, Progress};

pub(super) struct Registry {
    repository: Option<String>,
    /// The text of a `config.json`.
    pub(super) pull_secret: Option<String>,
    executable: PathBuf,
    builder: OnceCell<DockerEngine>,
    program: OnceCell<Prepared>,
    pushed: Mutex<BTreeSet<String>>,
}

impl Registry {
    pub(super) fn new(choice: &Choice) -> Result<Self> {
        let read = |path: &PathBuf| {
            let logins = || {
                let text = std::fs::read_to_string(path)?;
                let config: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
                ensure!(config["auths"].is_object(), "it has no `auths`");
                Ok(config.to_string())
            };
            logins().with_context(|| format!("cannot use {} as a pull secret", path.display()))
        };
        let (builder, program, pushed) = Default::default();
        Ok(Self {
            repository: choice.registry.clone(),
            pull_secret: choice.pull_secret.as_ref().map(read).transpose()?,
            executable: choice.executable.clone(),
            builder,
            program,
            pushed,
        })
    }

    pub(super) fn repository(&self) -> Result<&str> {
        self.repository
            .as_deref()
            .context("Kubernetes takes its images from a registry: give --registry")
    }

    pub(super) async fn builder(&self) -> Result<&DockerEngine> {
        self.builder.get_or_try_init(|| DockerEngine::connect_for(&self.executable)).await
    }

    /// The agents' image, with the executable.
    pub(super) fn program(&self) -> Result<&Prepared> {
        self.program.get().context("no images were prepared")
    }

    /// An image's name in the repository. Its tag follows the content, so no machine has a stale one.
    pub(super) fn reference(&self, image: &Prepared) -> Result<String> {
        Ok(format!("{}:{}", self.repository()?, tag(image)))
    }

    pub(super) async fn publish(
        &self,
        nodes: &[NodeSpec],
        progress: Progress<'_>,
    ) -> Result<Images> {
        let (repository, builder) = (self.repository()?, self.builder().await?);
        let images = builder.prepare_images(nodes, progress).await?;
        let program = self.program.get_or_try_init(|| builder.program_image(progress)).await?;
        let mut pushed = self.pushed.lock().await;
        let named = images.iter().map(|(name, it)| (name.as_str(), it));
        for (name, image) in named.chain([("Shakedown's executable", program)]) {
            if !pushed.contains(&image.content) {
                progress(&format!("pushing {name} as {}", self.reference(image)?));
                builder.push(image, repository, tag(image)).await?;
                pushed.insert(image.content.clone());
            }
        }
        Ok(images)
    }
}

fn tag(image: &Prepared) -> &str {
    &image.content[..24]
}
