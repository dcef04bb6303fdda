//! What an image holds, and whether it is still what its sources would build.
//!
//! An image that was loaded from another machine is no cache for a build, and may get another id.
//! So it is known by its content, and carries a hash of its sources as a label.

use std::path::Path;

use anyhow::{Context, Result, bail};
use bollard::models::ImageInspect;
use serde_json::json;
use sha2::{Digest, Sha256};
use shakedown_systems::description::{Image, Recipe};

use super::folder;
use crate::Prepared;
use crate::docker::engine::{DockerEngine, call, if_exists};

pub(super) const SOURCES_LABEL: &str = "shakedown.sources";

impl DockerEngine {
    async fn look_for(&self, name: &str) -> Result<Option<ImageInspect>> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
        if name.is_empty() || !name.chars().all(plain) || name.contains("..") {
            bail!("{name:?} is not the name of an image");
        }
        if_exists(call("look for the image", name, self.api.inspect_image(name)).await)
    }

    pub(in crate::docker) async fn image_id(&self, name: &str) -> Result<Option<String>> {
        Ok(self.look_for(name).await?.and_then(|image| image.id))
    }

    pub(super) async fn prepared(&self, tag: &str) -> Result<Prepared> {
        self.look_for(tag).await?.and_then(prepared).with_context(|| format!("{tag} has vanished"))
    }

    /// Whether the engine has it, and a build would give nothing new.
    pub(super) async fn is_current(&self, tag: &str, image: &Image) -> Result<bool> {
        let Some(found) = self.look_for(tag).await? else { return Ok(false) };
        let sources = match image {
            Image::Built(recipe) if !recipe.borrowed.is_empty() => self.sources_of(recipe).await?,
            Image::Folder(folder) => self.sources_of_folder(folder).await?,
            // The tag says it all.
            Image::Built(_) | Image::Named(_) => return Ok(true),
        };
        let label = found.config.and_then(|it| it.labels?.remove(SOURCES_LABEL));
        Ok(sources.is_some() && label == sources)
    }

    pub(super) async fn sources_of(&self, recipe: &Recipe) -> Result<Option<String>> {
        match recipe.borrowed.is_empty() {
            true => Ok(None),
            false => {
                self.hash("", recipe.borrowed.iter().map(|it| it.image.clone()).collect()).await
            }
        }
    }

    /// `None` if they cannot be told without a build.
    pub(super) async fn sources_of_folder(&self, folder: &Path) -> Result<Option<String>> {
        let dockerfile = std::fs::read(folder.join("Dockerfile")).unwrap_or_default();
        match folder::images_in(&String::from_utf8_lossy(&dockerfile)) {
            Some(images) => self.hash(&folder::hash(folder)?, images).await,
            None => Ok(None),
        }
    }

    async fn hash(&self, files: &str, images: Vec<String>) -> Result<Option<String>> {
        let mut hash = Sha256::new_with_prefix(files);
        for image in images {
            let found = self.look_for(&image).await?.and_then(prepared);
            hash.update(found.map_or(image, |it| it.content));
        }
        Ok(Some(format!("{:x}", hash.finalize())))
    }
}

fn prepared(image: ImageInspect) -> Option<Prepared> {
    let config = image.config.unwrap_or_default();
    let command = [config.entrypoint, config.cmd].into_iter().flatten().flatten().collect();
    let [user, folder] = [config.user, config.working_dir].map(Option::unwrap_or_default);
    let held =
        json!([image.root_fs?.layers, command, config.env.unwrap_or_default(), user, folder]);
    Some(Prepared {
        id: image.id?,
        content: format!("{:x}", Sha256::digest(held.to_string())),
        command,
    })
}
