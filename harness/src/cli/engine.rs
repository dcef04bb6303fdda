//! The flags that say where clusters run, and how many at once.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, anyhow};
use clap::builder::PossibleValuesParser;
use clap::{Args, value_parser};
use shakedown_engines::{Choice, ENGINES, Engine, Room};

use super::{Context, Failure, say};
use crate::run::Runner;
use crate::suite::Test;

#[derive(Args)]
#[command(next_help_heading = "Engine")]
pub(super) struct EngineFlags {
    /// Where clusters run
    #[arg(long, env = "SHAKEDOWN_ENGINE", default_value = ENGINES[0].name)]
    #[arg(value_parser = PossibleValuesParser::new(ENGINES.iter().map(|it| it.name)))]
    engine: String,
    /// For Kubernetes: the kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// For Kubernetes: the repository that images are pushed to, such as ghcr.io/you/shakedown
    #[arg(long, env = "SHAKEDOWN_REGISTRY", value_name = "REPOSITORY", value_parser = repository)]
    registry: Option<String>,
    /// For Kubernetes: a Docker config.json with which its machines may pull from there
    #[arg(long, value_name = "FILE")]
    pull_secret: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Jobs {
    /// Run this many clusters at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=256))]
    pub(super) jobs: u32,
}

/// A name with no host would be pushed to Docker Hub, and one with a tag cannot take ours.
fn repository(text: &str) -> Result<String, &'static str> {
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || "._-/".contains(it);
    let is_host = |it: &str| it.contains(['.', ':']) || it == "localhost";
    match text.trim().trim_end_matches('/').split_once('/') {
        Some((host, path))
            if is_host(host) && !host.ends_with(':') && path.chars().all(is_plain) =>
        {
            Ok(format!("{host}/{path}"))
        }
        _ => Err(
            "expected a host and a path in lower case, with no scheme or tag, such as ghcr.io/you/shakedown",
        ),
    }
}

impl EngineFlags {
    pub(super) async fn connect(&self) -> Result<Arc<dyn Engine>, Failure> {
        if self.engine == ENGINES[0].name && (self.context.is_some() || self.pull_secret.is_some())
        {
            return Err(Failure::Input(anyhow!(
                "--context and --pull-secret are for --engine kubernetes"
            )));
        }
        let choice = Choice {
            engine: self.engine.clone(),
            executable: std::env::current_exe().context("cannot find this program's own file")?,
            context: self.context.clone(),
            registry: self.registry.clone(),
            pull_secret: self.pull_secret.clone(),
        };
        let engine = choice.connect().await?;
        engine.notice().into_iter().for_each(say);
        Ok(engine)
    }

    pub(super) async fn runner(&self, keep: bool, context: &Context) -> Result<Runner, Failure> {
        if self.engine != ENGINES[0].name && self.registry.is_none() {
            return Err(Failure::Input(anyhow!(
                "--engine {} needs --registry, through which images reach its machines",
                self.engine
            )));
        }
        Ok(Runner { keep, ..Runner::new(self.connect().await?, context.stop.clone()) })
    }
}

/// Refuses more clusters of the largest of these tests than the engine has room for.
pub(super) async fn admit(jobs: u32, tests: &[&Test], engine: &dyn Engine) -> Result<(), Failure> {
    if jobs == 1 {
        return Ok(());
    }
    let (room, clusters) =
        (engine.room().await?, tests.iter().map(|it| Room::for_cluster(&it.nodes)));
    clusters
        .max_by_key(|it| it.mib)
        .map_or(Ok(()), |it| room.admit(jobs, it))
        .map_err(Failure::Input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_names_its_host_and_no_tag() {
        assert_eq!(repository(" 127.0.0.1:5000/a/b/").unwrap(), "127.0.0.1:5000/a/b");
        for bad in ["you/shakedown", "ghcr.io", "https://ghcr.io/a", "ghcr.io/a:1", "ghcr.io/You"] {
            assert!(repository(bad).is_err(), "{bad}");
        }
    }
}
