//! What an image holds, and whether it is still what its sources would build.
//!
//! An image that was loaded from another machine is no cache for a build, and may get another id.
//! So it is known by its content, and carries its sources in a label.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use bollard::models::ImageInspect;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use shakedown_systems::description::{Image, Recipe};

use super::folder;
use crate::Prepared;
use crate::docker::engine::{DockerEngine, call, if_exists};

pub(super) const SOURCES_LABEL: &str = "shakedown.sources";

/// What an image is built from, besides what its tag says.
#[derive(Serialize, Deserialize)]
pub(super) struct Sources {
    /// A hash of its folder.
    files: String,
    /// The content of each image that it takes from, if the engine has that.
    images: BTreeMap<String, String>,
}

impl Sources {
    /// An image that the engine lacks cannot have changed here.
    fn are_as_in(&self, built: &Self) -> bool {
        self.files == built.files
            && self.images.iter().all(|(name, it)| built.images.get(name) == Some(it))
    }
}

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
        let built = label.and_then(|it| serde_json::from_str(&it).ok());
        Ok(sources.zip(built).is_some_and(|(now, built)| now.are_as_in(&built)))
    }

    pub(super) async fn sources_of(&self, recipe: &Recipe) -> Result<Option<Sources>> {
        if recipe.borrowed.is_empty() {
            return Ok(None);
        }
        self.sources(String::new(), recipe.borrowed.iter().map(|it| it.image.clone()).collect())
            .await
            .map(Some)
    }

    /// `None` if they cannot be told without a build.
    pub(super) async fn sources_of_folder(&self, folder: &Path) -> Result<Option<Sources>> {
        let dockerfile = std::fs::read(folder.join("Dockerfile")).unwrap_or_default();
        match folder::images_in(&String::from_utf8_lossy(&dockerfile)) {
            Some(images) => self.sources(folder::hash(folder)?, images).await.map(Some),
            None => Ok(None),
        }
    }

    async fn sources(&self, files: String, names: Vec<String>) -> Result<Sources> {
        let mut images = BTreeMap::new();
        for name in names {
            let found = self.look_for(&name).await?.and_then(prepared);
            images.extend(found.map(|it| (name, it.content)));
        }
        Ok(Sources { files, images })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_that_has_changed_outdates_an_image_and_one_that_is_absent_does_not() {
        let sources = |files: &str, base: Option<&str>| Sources {
            files: files.into(),
            images: base.map(|it| ("base".into(), it.into())).into_iter().collect(),
        };
        let built = sources("a", Some("1"));
        let now = [("a", Some("1")), ("a", None), ("a", Some("2")), ("b", Some("1"))];
        assert_eq!(
            now.map(|(files, base)| sources(files, base).are_as_in(&built)),
            [true, true, false, false]
        );
    }
}
