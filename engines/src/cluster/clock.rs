//! How a server gets a clock that can be moved: it loads libfaketime from the agents' image.

use anyhow::{Result, ensure};
use shakedown_nemesis::Needs;
use shakedown_systems::description::NodeSpec;

use super::Containers;

const FOLDER: &str = Needs::CLOCK_FOLDER;
/// glibc's loader, which every image with glibc has at this path.
const LOADER: &str = if cfg!(target_arch = "aarch64") {
    "/lib/ld-linux-aarch64.so.1"
} else {
    "/lib64/ld-linux-x86-64.so.2"
};

pub(super) fn variables() -> [(String, String); 7] {
    [
        ("LD_PRELOAD", format!("{FOLDER}/libfaketime.so").as_str()),
        ("FAKETIME_TIMESTAMP_FILE", &format!("{FOLDER}/offset")),
        ("FAKETIME_CACHE_DURATION", "1"),
        ("FAKETIME_DISABLE_SHM", "1"),
        ("NO_FAKE_STAT", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        // Without this a JVM spins, and never starts.
        ("FAKETIME_FORCE_MONOTONIC_FIX", "0"),
    ]
    .map(|(name, value)| (name.into(), value.into()))
}

/// Refuses an image in which the library does not load. Its server would seem unable to start.
pub(super) async fn check(containers: &dyn Containers, spec: &NodeSpec) -> Result<()> {
    let command = vec![LOADER.into(), "--list".into(), format!("{FOLDER}/libfaketime.so")];
    let output = containers.try_out(spec, command).await?;
    ensure!(
        output.code == 0,
        "the clock of {} cannot be moved: that takes glibc 2.34 or later in its image ({})",
        spec.node.name,
        output.stderr.lines().next().unwrap_or("it has no such loader")
    );
    Ok(())
}
