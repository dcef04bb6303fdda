//! What this machine lacks, and how to get it.

use anyhow::{Result, ensure};

use super::engine::{DockerEngine, call};
use super::images;
use crate::{Check, program};

/// Three brokers with their clients.
const MEMORY_WANTED_GIB: f64 = 3.0;

pub(super) async fn checks(engine: &DockerEngine) -> Vec<Check> {
    let cache = images::cache_folder().map(|folder| folder.display().to_string());
    let libraries = program::listing(&engine.executable).map(|_| "can be packed".into());
    vec![
        Check::new("cache folder", cache, "set XDG_CACHE_HOME to a folder that you can write"),
        Check::new("executable", libraries, "install `ldd`, or use the static executable"),
        Check::new(
            "engine",
            platform(engine).await,
            "point DOCKER_HOST at an engine like this host",
        ),
        Check::new("memory", memory(engine), "give the engine's machine more memory"),
        Check::new("base image", base_image(engine).await, images::NO_BASE),
    ]
}

/// This executable runs in the engine's containers.
async fn platform(engine: &DockerEngine) -> Result<String> {
    let info = call("describe", "itself", engine.api.info()).await?;
    let [version, os, arch] =
        [info.server_version, info.os_type, info.architecture].map(Option::unwrap_or_default);
    // Podman uses Go's names.
    let arch = arch.replace("amd64", "x86_64").replace("arm64", "aarch64");
    let ours = (std::env::consts::OS, std::env::consts::ARCH);
    ensure!(
        (os.as_str(), arch.as_str()) == ours,
        "it runs {os} on {arch}, and this executable is for {} on {}",
        ours.0,
        ours.1
    );
    let parts = call("name", "itself", engine.api.version()).await?.components;
    let is_podman = parts.iter().flatten().any(|it| it.name.starts_with("Podman"));
    Ok(format!("{} {version} at {}", if is_podman { "Podman" } else { "Docker" }, engine.host()))
}

fn memory(engine: &DockerEngine) -> Result<String> {
    let gib = engine.machine.room.mib as f64 / 1024.0;
    ensure!(gib >= MEMORY_WANTED_GIB, "{gib:.1} GiB, and a cluster wants {MEMORY_WANTED_GIB}");
    Ok(format!("{gib:.1} GiB"))
}

async fn base_image(engine: &DockerEngine) -> Result<String> {
    for name in [images::BASE, images::DEBIAN] {
        if engine.image_id(name).await?.is_some() {
            return Ok(name.to_owned());
        }
    }
    let name = images::DEBIAN;
    call("find", name, engine.api.inspect_registry_image(name, None)).await?;
    Ok(format!("{name} will be pulled on first use"))
}
