//! Which Kafka runs: a JRE, and jars where `apache/kafka` has them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::common::Release;
use crate::common::jvm::{JRE, downloads};
use crate::description::{Borrowed, Fetched, Image, Recipe};

/// The folder of our own files in a server's container.
pub(super) const FOLDER: &str = "/opt/shakedown-kafka";

pub(super) const OLDEST: Release = Release(3, 6, 0);
pub(super) const DEFAULT: Release = Release(4, 4, 0);

/// The jars that `fetch.sh` finds for the most used releases, which so need no Maven.
const PINNED: [(Release, &str); 2] = [
    (DEFAULT, include_str!("files/jars-4.4.0.sha256")),
    (Release(3, 9, 2), include_str!("files/jars-3.9.2.sha256")),
];

/// Not under `/var/lib/kafka`: there `apache/kafka` has a volume of its own, which no fault reaches.
pub(super) const DATA: &str = "/var/lib/shakedown";

const LIBS: &str = "/opt/kafka/libs";

/// The last release that is known to share a release's first two numbers.
pub(super) fn latest_patch(Release(major, minor, _): Release) -> Release {
    let patch = match (major, minor) {
        (3, 8) => 1,
        _ if Release(major, minor, 0) < DEFAULT => 2,
        _ => 0,
    };
    Release(major, minor, patch)
}

/// A Kafka to test.
#[derive(Clone, Debug)]
pub(super) enum Build {
    /// Jars, from which an image is built.
    Jars { version: String, recipe: Box<Recipe> },
    /// The user's image.
    Image(String),
}

impl Build {
    /// From Maven Central.
    pub(super) fn of(release: Release) -> Self {
        let (version, mut jars) = (release.to_string(), Recipe::default());
        match PINNED.iter().find(|it| it.0 == release) {
            Some((_, checksums)) => jars.downloads = downloads(checksums, LIBS),
            None => {
                jars.fetched = Some(Box::new(Fetched {
                    tools: vec!["maven".into()],
                    script: include_str!("files/fetch.sh").into(),
                    version: version.clone(),
                    path: LIBS.into(),
                }));
            }
        }
        Self::from_jars(&version, format!("kafka-{version}"), jars)
    }

    /// The jars in a folder, or in its `libs`.
    pub(super) fn local(folder: &Path) -> Result<Self, String> {
        let libs = Some(folder.join("libs")).filter(|it| it.is_dir()).unwrap_or(folder.into());
        let paths = libs.read_dir().and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
        let paths: Vec<PathBuf> = paths.map_err(|error| format!("{}: {error}", libs.display()))?;
        let named = paths.iter().filter_map(|path| Some((path.file_name()?.to_str()?, path)));
        let jars: BTreeMap<_, _> = named.filter(|(name, _)| is_run(name)).collect();
        let servers = Vec::from_iter(jars.keys().filter_map(|name| {
            Some(name.strip_prefix("kafka_2.")?.strip_suffix(".jar")?.split_once('-')?.1)
        }));
        let [version] = servers[..] else {
            return Err(format!(
                "{} must have one kafka_2.*.jar and all that it needs, as a release's `libs` does; \
                 it has {}",
                libs.display(),
                servers.len()
            ));
        };
        let copies = jars.iter().map(|(name, &path)| (format!("{LIBS}/{name}"), path.clone()));
        let jars = Recipe { copies: copies.collect(), ..Recipe::default() };
        Ok(Self::from_jars(version, "kafka-local".into(), jars))
    }

    fn from_jars(version: &str, name: String, jars: Recipe) -> Self {
        let recipe = Recipe {
            name,
            packages: vec![JRE.into()],
            files: start_files(),
            commands: vec![include_str!("files/warm-up.sh").into()],
            ..jars
        };
        Self::Jars { version: version.into(), recipe: recipe.into() }
    }

    /// What to call it, if the suite does not say.
    pub(super) fn label(&self) -> &str {
        match self {
            Self::Jars { version: label, .. } | Self::Image(label) => label,
        }
    }

    /// The servers' image, and the files that it lacks.
    pub(super) fn servers(&self) -> (Image, BTreeMap<String, String>) {
        match self {
            Self::Jars { recipe, .. } => (Image::Built(Recipe::clone(recipe)), BTreeMap::new()),
            Self::Image(name) => (Image::Named(name.clone()), start_files()),
        }
    }

    /// A recipe that has its jars.
    pub(super) fn jars(&self) -> Recipe {
        match self {
            Self::Jars { recipe, .. } => Recipe::clone(recipe),
            Self::Image(image) => Recipe {
                name: "kafka-image".into(),
                borrowed: vec![Borrowed { image: image.clone(), path: LIBS.into() }],
                ..Recipe::default()
            },
        }
    }
}

/// Kafka's own start script leaves out the same.
fn is_run(file: &str) -> bool {
    let others = ["-test", "-sources", "-src", "-javadoc", "-scaladoc"];
    file.strip_suffix(".jar").is_some_and(|name| !others.iter().any(|end| name.ends_with(end)))
}

/// The files that start a server, in any image with a shell, `java` and the jars.
fn start_files() -> BTreeMap<String, String> {
    [
        ("start.sh", include_str!("files/start.sh")),
        ("log4j.properties", include_str!("files/log4j.properties")),
        ("log4j2.properties", include_str!("files/log4j2.properties")),
    ]
    .map(|(name, text)| (format!("{FOLDER}/{name}"), text.to_owned()))
    .into()
}
