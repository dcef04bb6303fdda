//! Images for machines that have no Docker engine of ours.

use anyhow::{Context, Result};
use bollard::query_parameters::{PushImageOptions, TagImageOptions};
use sha2::{Digest, Sha256};

use super::{agent_recipe, build, credentials, lock_builds};
use crate::archive::archive;
use crate::docker::engine::{DockerEngine, STEP_LIMIT, call, follow};
use crate::{Prepared, Progress, program};

impl DockerEngine {
    /// The agents' image with the executable in it, which starts by the image's `command`.
    pub(crate) async fn program_image(&self, progress: Progress<'_>) -> Result<Prepared> {
        let program::Pack { archive: pack, command } = program::pack(&self.executable).await?;
        let dockerfile =
            format!("FROM {}\nADD pack.tar {}", build::tag(&agent_recipe()), program::FOLDER);
        let hash = Sha256::new_with_prefix(&dockerfile).chain_update(&pack).finalize();
        let tag = format!("shakedown/program:{hash:.12x}");
        let _lock = lock_builds(progress).await?;
        if self.image_id(&tag).await?.is_none() {
            let context = archive([("Dockerfile", dockerfile.into_bytes()), ("pack.tar", pack)])?;
            self.build_context(&tag, context, None, progress).await?;
        }
        Ok(Prepared { command, ..self.prepared(&tag).await? })
    }

    /// Pushes an image as `repository:tag`, with the credentials from `docker login`.
    pub(crate) async fn push(&self, image: &Prepared, repository: &str, tag: &str) -> Result<()> {
        let name = &format!("{repository}:{tag}");
        let options = TagImageOptions { repo: Some(repository.into()), tag: Some(tag.into()) };
        call("tag an image as", name, self.api.tag_image(&image.id, Some(options))).await?;
        let (stored, lack) = credentials::look_up(name).await?;
        let options = PushImageOptions { tag: Some(tag.into()), ..Default::default() };
        let api = self.api.clone().with_timeout(STEP_LIMIT);
        let pushed = follow(api.push_image(repository, Some(options), stored), drop).await;
        pushed.with_context(|| format!("cannot push {name}{lack}"))
    }
}
