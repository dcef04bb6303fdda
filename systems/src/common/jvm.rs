//! What images for a JVM are made of.

use std::collections::BTreeMap;

use include_dir::{Dir, File};

use crate::description::{Download, MAVEN_CENTRAL};

pub(crate) const JRE: &str = "openjdk-21-jre-headless";

/// The jars that `sha256sum` lines name by their paths on Maven Central, to put in `folder`.
pub(crate) fn downloads(checksums: &str, folder: &str) -> Vec<Download> {
    let download = |(sha256, path): (&str, &str)| Download {
        url: format!("{MAVEN_CENTRAL}/{path}"),
        sha256: sha256.into(),
        path: format!("{folder}/{}", path.rsplit('/').next().unwrap_or(path)),
    };
    checksums.lines().filter_map(|line| line.split_once("  ")).map(download).collect()
}

/// Source files that the executable carries, by their paths in an image's `folder`.
pub(crate) fn sources(files: &Dir<'static>, folder: &str) -> BTreeMap<String, String> {
    let source = |file: &File| {
        let text = String::from_utf8_lossy(file.contents());
        (format!("{folder}/{}", file.path().display()), text.into())
    };
    files.files().map(source).collect()
}
