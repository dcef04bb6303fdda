//! From a recipe to an image.

use std::fs;

use anyhow::{Context, Result};
use bollard::query_parameters::BuildImageOptions;
use bytes::Bytes;
use serde_json::json;
use sha2::{Digest, Sha256};
use shakedown_systems::description::{Borrowed, Fetched, Recipe};

use super::download;
use super::identity::{SOURCES_LABEL, Sources};
use super::mirror::Mirror;
use crate::archive::archive;
use crate::docker::engine::{DockerEngine, STEP_LIMIT, follow};
use crate::{Progress, log};

/// The image that recipes start from.
pub(crate) const BASE: &str = "shakedown/debian:trixie";

/// Installs its arguments. The build has the host's network, so no package may start a service;
/// and Java's packages fail without the manual's folder, which slim images lack.
const INSTALL: &str = "printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
mkdir -p /usr/share/man/man1
apt-get -o Acquire::Retries=3 update
DEBIAN_FRONTEND=noninteractive apt-get -o Acquire::Retries=3 -o Dpkg::Options::=--force-unsafe-io \
install -y --no-install-recommends -- \"$@\"
apt-get clean
rm -rf /var/lib/apt/lists/*";

/// Has the tools that fetch trust whom this machine trusts, as a mirror or a proxy may need. Java
/// takes only one certificate from each file.
const TRUST: &str = "mkdir -p /usr/local/share/ca-certificates
csplit -sz -f /usr/local/share/ca-certificates/host -b %d.crt /trusted.pem '/BEGIN CERT/' '{*}'";

const PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "no_proxy"];

pub(super) fn repository(recipe: &Recipe) -> String {
    format!("shakedown/{}", recipe.name)
}

/// A tag that changes whenever what the recipe builds does.
pub(super) fn tag(recipe: &Recipe) -> String {
    let downloads: Vec<_> = recipe.downloads.iter().map(|it| [&it.path, &it.sha256]).collect();
    // A file that cannot be read is reported by the build.
    let digest = |source| fs::read(source).map(|it| format!("{:x}", Sha256::digest(it))).ok();
    let copies: Vec<_> = recipe.copies.iter().map(|(path, it)| (path, digest(it))).collect();
    let inputs = json!([dockerfile(recipe, None), recipe.files, downloads, copies]);
    let hash = format!("{:x}", Sha256::digest(inputs.to_string()));
    format!("{}:{}", repository(recipe), &hash[..12])
}

/// Packages come first, so that recipes with the same ones share that layer.
fn dockerfile(recipe: &Recipe, mirror: Option<&Mirror>) -> String {
    let run = |script: &str, arguments: &[String]| {
        let shell = ["/bin/sh", "-ec", script, "sh"].map(String::from);
        format!("RUN {}", json!([&shell, arguments].concat()))
    };
    let mut lines = Vec::new();
    if let Some(Fetched { tools, script, version, path }) = recipe.fetched.as_deref() {
        lines.extend([
            format!("FROM {BASE} AS fetch"),
            "COPY trusted.pem /".into(),
            run(TRUST, &[]),
            run(INSTALL, &[&["ca-certificates".into()], &tools[..]].concat()),
        ]);
        lines.extend(mirror.map(|_| "COPY maven.xml /root/.m2/settings.xml".into()));
        lines.push(run(script, &[path.clone(), version.clone()]));
    }
    lines.push(format!("FROM {BASE}"));
    if !recipe.packages.is_empty() {
        lines.push(run(INSTALL, &recipe.packages));
    }
    if let Some(Fetched { path, .. }) = recipe.fetched.as_deref() {
        lines.push(format!("COPY --from=fetch {}", json!([path, path])));
    }
    for Borrowed { image, path } in &recipe.borrowed {
        lines.push(format!("COPY --from={image} {}", json!([path, path])));
    }
    if !(recipe.files.is_empty() && recipe.downloads.is_empty() && recipe.copies.is_empty()) {
        lines.push("ADD files.tar /".to_owned());
    }
    lines.extend(recipe.commands.iter().map(|it| run(it, &[])));
    lines.join("\n")
}

impl DockerEngine {
    pub(super) async fn build(&self, recipe: &Recipe, progress: Progress<'_>) -> Result<()> {
        let (tag, mirror) = (tag(recipe), Mirror::from_environment()?);
        let mirror = mirror.as_ref();
        let texts = recipe.files.iter().map(|(path, text)| (path.as_str(), text.clone().into()));
        let mut files = Vec::from_iter(texts);
        files.extend(download::fetch(&recipe.downloads, mirror, progress).await?);
        for (path, source) in &recipe.copies {
            let unread = || format!("cannot read {}", source.display());
            files.push((path, Bytes::from(fs::read(source).with_context(unread)?)));
        }
        let mut context =
            vec![("Dockerfile", dockerfile(recipe, mirror).into()), ("files.tar", archive(files)?)];
        if recipe.fetched.is_some() {
            let trusted = openssl_probe::probe().cert_file;
            let trusted = trusted.context("no certificates are trusted here: set SSL_CERT_FILE")?;
            context.push(("trusted.pem", fs::read(trusted)?));
            context.extend(mirror.map(|it| ("maven.xml", it.settings().into())));
        }

        self.build_context(&tag, archive(context)?, self.sources_of(recipe).await?, progress).await
    }

    /// `context` is a tar archive that has a Dockerfile.
    pub(super) async fn build_context(
        &self,
        tag: &str,
        context: Vec<u8>,
        sources: Option<Sources>,
        progress: Progress<'_>,
    ) -> Result<()> {
        progress(&format!("building {tag}"));
        let proxies = PROXY_VARIABLES
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
        let options = BuildImageOptions {
            dockerfile: "Dockerfile".to_owned(),
            t: Some(tag.into()),
            networkmode: (!self.machine.is_remapped).then(|| "host".to_owned()),
            labels: sources.map(|it| [(SOURCES_LABEL.to_owned(), json!(it).to_string())].into()),
            buildargs: Some(proxies.collect()),
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let api = self.api.clone().with_timeout(STEP_LIMIT);
        let body = bollard::body_full(context.into());
        let (mut said, mut step) = (String::new(), String::new());
        let built = follow(api.build_image(options, None, Some(body)), |report| {
            let text = report.stream.unwrap_or_default();
            if let Some((number, _)) = text.strip_prefix("Step ").and_then(|it| it.split_once(' '))
            {
                step = number.into();
            } else if text.starts_with(" ---> Running in") {
                progress(&format!("building {tag}: step {step}"));
            }
            said += &text;
        });
        built.await.with_context(|| format!("cannot build {tag}:\n{}", log::tail(&said, 15)))
    }
}

#[cfg(test)]
mod tests {
    use shakedown_systems::description::Download;

    use super::*;

    #[test]
    fn the_tag_follows_the_content_and_not_where_it_is_fetched() {
        let download = Download { url: "a".into(), sha256: "1".into(), path: "/x".into() };
        let recipe = Recipe { name: "r".into(), downloads: vec![download], ..Recipe::default() };
        let changes = |edit: fn(&mut Recipe)| {
            let mut edited = recipe.clone();
            edit(&mut edited);
            tag(&edited) != tag(&recipe)
        };
        assert!(changes(|it| it.packages.push("socat".into())));
        assert!(changes(|it| it.commands.push("true".into())));
        assert!(changes(|it| drop(it.files.insert("/y".into(), String::new()))));
        assert!(changes(|it| it.downloads[0].sha256 = "2".into()));
        assert!(!changes(|it| it.downloads[0].url = "b".into()));
    }
}
