//! Packs an executable so that it runs in any image.
//!
//! Unless it is static, it was linked against the host's C library, which may be newer than the
//! image's. Its loader and libraries then travel with it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::archive::archive;

/// Where the pack is mounted.
pub(crate) const FOLDER: &str = "/opt/shakedown";
/// The script that starts the program. The agent image has a link to it on its path.
pub(crate) const LAUNCHER: &str = "/opt/shakedown/launch";

const IS_STATIC: bool = cfg!(target_feature = "crt-static");
/// Before 2.34, glibc opens this only when it looks up a name, so `ldd` does not list it.
const RESOLVER: &str = "libnss_files.so.2";

pub(crate) struct Pack {
    /// What to unpack in [`FOLDER`].
    pub(crate) archive: Vec<u8>,
    /// Starts the program where there is no shell.
    pub(crate) command: Vec<String>,
}

pub(crate) async fn pack(executable: &Path) -> Result<Pack> {
    let executable = executable.to_owned();
    tokio::task::spawn_blocking(move || pack_now(&executable)).await?
}

fn pack_now(executable: &Path) -> Result<Pack> {
    let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {path:?}"));
    let mut files = vec![("shakedown".to_owned(), read(executable)?)];
    let mut command = Vec::new();
    for (name, path) in libraries(&listing(executable)?) {
        files.push((format!("lib/{name}"), read(Path::new(path))?));
        if name.starts_with("ld-") {
            command = vec![
                format!("{FOLDER}/lib/{name}"),
                "--library-path".into(),
                format!("{FOLDER}/lib"),
            ];
        } else if name.starts_with("libc.")
            && let Ok(resolver) = fs::read(Path::new(path).with_file_name(RESOLVER))
        {
            files.push((format!("lib/{RESOLVER}"), resolver));
        }
    }
    command.push(format!("{FOLDER}/shakedown"));
    let launcher = format!("#!/bin/sh\nexec {} \"$@\"\n", command.join(" "));
    files.push(("launch".to_owned(), launcher.into()));
    Ok(Pack { archive: archive(files)?, command })
}

/// What `ldd` says of it.
pub(crate) fn listing(executable: &Path) -> Result<String> {
    if IS_STATIC {
        return Ok(String::new());
    }
    let listing = Command::new("ldd").arg(executable).output().context("cannot run `ldd`")?;
    Ok(String::from_utf8_lossy(&listing.stdout).into_owned())
}

/// The file names and paths in `ldd`'s output.
fn libraries(listing: &str) -> impl Iterator<Item = (&str, &str)> {
    listing.lines().filter_map(|line| {
        let (entry, _address) = line.trim().rsplit_once(" (")?;
        let (name, path) = entry.split_once(" => ").unwrap_or((entry, entry));
        path.starts_with('/').then_some((name.rsplit('/').next()?, path))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_and_the_loader_are_found_and_the_vdso_is_not() {
        let listing = "\tlinux-vdso.so.1 (0x7ffd)\n\
                       \tlibc.so.6 => /my libs/libc.so.6 (0x7f01)\n\
                       \t/lib64/ld-linux-x86-64.so.2 (0x7f02)\n";
        assert_eq!(
            libraries(listing).collect::<Vec<_>>(),
            [
                ("libc.so.6", "/my libs/libc.so.6"),
                ("ld-linux-x86-64.so.2", "/lib64/ld-linux-x86-64.so.2")
            ]
        );
    }
}
