//! The Java client. Its source, in `clients/java`, is compiled when its image is built.

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};

use crate::common::jvm::{JRE, downloads, sources};
use crate::description::{Image, Program, Recipe};

const FOLDER: &str = "/opt/shakedown-java";

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../clients/java/src/main/java/shakedown");

/// The client, on the `kafka-clients` that `jars` puts in `/opt/kafka/libs` with Jackson. Only its
/// sources of jars are used.
pub(super) fn program(jars: Recipe, shares: bool) -> Program {
    let mut files = sources(&SOURCES, FOLDER);
    // Older releases lack the classes that it needs.
    files.retain(|path, _| shares || !path.ends_with("/ShareClient.java"));
    let (name, main) = if shares { ("share", "ShareClient") } else { ("java", "Main") };
    let logger = downloads(include_str!("files/java-client.sha256"), FOLDER);
    let recipe = Recipe {
        name: format!("{name}-client-{}", jars.name),
        packages: vec![JRE.into()],
        downloads: jars.downloads.into_iter().chain(logger).collect(),
        files,
        commands: vec![include_str!("../../../clients/java/build.sh").into()],
        ..jars
    };
    Program {
        image: Image::Built(recipe),
        command: vec!["java".into(), format!("@{FOLDER}/options"), format!("shakedown.{main}")],
        env: BTreeMap::new(),
        files: BTreeMap::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Cargo notices a changed file, but not a new one.
    #[test]
    fn every_source_file_is_carried() {
        let folder =
            concat!(env!("CARGO_MANIFEST_DIR"), "/../clients/java/src/main/java/shakedown");
        let files = std::fs::read_dir(folder).unwrap();
        let mut names = Vec::from_iter(files.map(|it| it.unwrap().file_name()));
        names.sort();
        assert_eq!(names, Vec::from_iter(SOURCES.files().map(|it| it.path().as_os_str())));
    }
}
