//! The images that a cluster needs, built or pulled on first use.

mod build;
mod credentials;
mod download;
mod folder;
mod identity;
mod mirror;
mod push;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bollard::query_parameters::{CreateImageOptions, TagImageOptions};
use futures::future::try_join_all;
use shakedown_nemesis::Needs;
use shakedown_systems::description::{Image, NodeSpec, Recipe};
use tokio::time::sleep;

pub(super) use self::{build::BASE, download::cache_folder};
use super::engine::{DockerEngine, STEP_LIMIT, call, follow};
use crate::{Images, Progress, program};

/// What becomes [`BASE`], unless `scripts/engine` has made that.
pub(super) const DEBIAN: &str = "debian:trixie-slim";
pub(super) const NO_BASE: &str =
    "let the engine reach Docker Hub, or make the base image with `make engine` in a checkout";

pub(crate) fn tag(image: &Image) -> String {
    match image {
        Image::Built(recipe) => build::tag(recipe),
        Image::Folder(folder) => folder::tag(folder),
        Image::Named(name) => name.clone(),
    }
}

/// The tags of these nodes' own images. It builds nothing, and needs no engine.
pub fn image_tags(nodes: impl IntoIterator<Item = NodeSpec>) -> BTreeSet<String> {
    let mut images = Vec::new();
    for node in nodes {
        // A tag is a hash of all the image's files, so each is worked out once.
        let image = node.payload.program().map(|program| program.image.clone());
        images.extend(image.filter(|image| !images.contains(image)));
    }
    images.iter().map(tag).collect()
}

/// The image of agents and clients.
pub(crate) fn agent_recipe() -> Recipe {
    let packages = "busybox curl e2fsprogs inotify-tools iproute2 iptables iputils-ping libfaketime \
                    mount nftables patchelf procps socat strace";
    let clock = Needs::CLOCK_FOLDER;
    Recipe {
        name: "agent".to_owned(),
        packages: packages.split_whitespace().map(str::to_owned).collect(),
        files: [(format!("{clock}/offset"), "+0\n".to_owned())].into(),
        commands: vec![
            format!("set -- {clock}/libfaketime.so\n{}", include_str!("libfaketime.sh")),
            format!("ln -s {} /usr/local/bin/shakedown", program::LAUNCHER),
        ],
        ..Recipe::default()
    }
}

impl DockerEngine {
    /// Builds or pulls whichever of these nodes' images the engine lacks, and the agents' image.
    pub(super) async fn build_or_pull(
        &self,
        nodes: &[NodeSpec],
        progress: Progress<'_>,
    ) -> Result<Images> {
        let agent = Image::Built(agent_recipe());
        let servers = nodes.iter().flat_map(|spec| spec.payload.images());
        let wanted: BTreeMap<_, _> = servers.chain([&agent]).map(|it| (tag(it), it)).collect();

        if !self.missing(&wanted).await?.is_empty() {
            let _lock = lock_builds(progress).await?;
            let (mut recipes, mut folders) = (Vec::new(), Vec::new());
            for image in self.missing(&wanted).await? {
                match image {
                    Image::Built(recipe) => recipes.push(recipe),
                    Image::Folder(folder) => folders.push(folder),
                    Image::Named(name) => self.pull(name, progress).await?,
                }
            }
            for source in recipes.iter().flat_map(|recipe| &recipe.borrowed) {
                self.pull(&source.image, progress).await?;
            }
            if !recipes.is_empty() {
                self.ensure_base(progress).await.context(NO_BASE)?;
                try_join_all(recipes.iter().map(|it| self.build(it, progress))).await?;
            }
            for folder in folders {
                let (context, sources) =
                    (folder::context(folder)?, self.sources_of_folder(folder).await?);
                self.build_context(&folder::tag(folder), context, sources, progress).await?;
            }
        }

        let mut ids = BTreeMap::new();
        for (tag, image) in wanted {
            let prepared = self.prepared(&tag).await?;
            if let Image::Built(recipe) = image {
                let repo = Some(build::repository(recipe));
                let latest = TagImageOptions { repo, tag: Some("latest".to_owned()) };
                call("tag", &tag, self.api.tag_image(&prepared.id, Some(latest))).await?;
            }
            ids.insert(tag, prepared);
        }
        Ok(ids)
    }

    async fn ensure_base(&self, progress: Progress<'_>) -> Result<()> {
        if self.image_id(BASE).await?.is_some() {
            return Ok(());
        }
        self.pull(DEBIAN, progress).await?;
        let options = TagImageOptions { repo: Some(BASE.to_owned()), tag: None };
        call("tag", DEBIAN, self.api.tag_image(DEBIAN, Some(options))).await
    }

    async fn missing<'a>(&self, wanted: &BTreeMap<String, &'a Image>) -> Result<Vec<&'a Image>> {
        let mut missing = Vec::new();
        for (tag, &image) in wanted {
            if !self.is_current(tag, image).await? {
                missing.push(image);
            }
        }
        Ok(missing)
    }

    /// Pulls an image, unless the engine has it.
    async fn pull(&self, name: &str, progress: Progress<'_>) -> Result<()> {
        if self.image_id(name).await?.is_some() {
            return Ok(());
        }
        progress(&format!("pulling {name}"));
        // Given no tag, the engine would pull every one.
        let tagged = name.rsplit('/').next().is_some_and(|last| last.contains(':'));
        let options = CreateImageOptions {
            from_image: Some(name.to_owned()),
            tag: (!tagged).then(|| "latest".to_owned()),
            ..Default::default()
        };
        let (stored, lack) = credentials::look_up(name).await?;
        let reports = self.api.create_image(Some(options), None, stored);
        follow(reports, drop).await.with_context(|| format!("cannot pull the image {name}{lack}"))
    }
}

/// Keeps runs that start together from building the same image twice.
async fn lock_builds(progress: Progress<'_>) -> Result<File> {
    let path = cache_folder()?.join("build.lock");
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    for waited_secs in 0..STEP_LIMIT.as_secs() {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
            Err(TryLockError::WouldBlock) if waited_secs == 0 => {
                progress("waiting for another run to build its images");
            }
            Err(TryLockError::WouldBlock) => {}
        }
        sleep(Duration::from_secs(1)).await;
    }
    bail!("another run has held {} for {STEP_LIMIT:?}", path.display())
}
