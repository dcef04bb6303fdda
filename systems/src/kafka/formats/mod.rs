//! The files in which people keep Kafka's settings. Each format's module turns one into sections of
//! properties under Kafka's own names.

pub(super) mod app;
mod compose;
mod describe;
mod env;
mod helm;
mod java;
mod logged;
mod placeholders;
mod role;
mod spring;
mod streams;
mod strimzi;
#[cfg(test)]
mod tests;
mod yaml;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use shakedown_workloads::Properties;

pub(super) use role::Role;

use java::Refusal;
use placeholders::Syntax;

/// Reads a file, within the caller's limits. An error names the file.
pub type Load = fn(&Path) -> Result<Vec<u8>, String>;

/// `PATH`, or `PATH#NAME` for one service, pool, topic, client or profile in that file.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Reference {
    pub(super) path: PathBuf,
    pub(super) name: Option<String>,
}

/// What a file holds.
#[derive(Default)]
pub(super) struct Contents {
    /// Its format, as a sentence would name it.
    pub(super) format: &'static str,
    pub(super) sections: Vec<Section>,
    /// The Kafka that it runs: two numbers, or three.
    pub(super) version: Option<String>,
    /// The profile that it was read with. Its sections then have no names.
    pub(super) profile: Option<String>,
    /// Whether its clients can only be Java's.
    pub(super) is_java: bool,
    /// What its reader should know.
    pub(super) notes: Vec<String>,
}

/// The properties of one kind of server, one topic or one client.
#[derive(Clone, Default)]
pub(super) struct Section {
    /// `None` if the format does not say.
    pub(super) role: Option<Role>,
    pub(super) name: Option<String>,
    pub(super) properties: Properties,
    /// How many servers have them, if the format says.
    pub(super) count: Option<u32>,
    pub(super) extent: Extent,
}

/// How much of a server's configuration a section is.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Extent {
    #[default]
    Whole,
    /// Its servers have it over a whole one from another file.
    Pool,
    /// What was changed while servers ran: on the one that it names, or else on all.
    Changes,
}

impl Section {
    fn new(role: Role, name: Option<&str>, properties: Properties) -> Self {
        Self { role: Some(role), name: name.map(String::from), properties, ..Self::default() }
    }

    fn server(name: Option<&str>, properties: Properties) -> Self {
        Self::new(Role::of_server(&properties), name, properties)
    }
}

impl Contents {
    fn new(format: &'static str, sections: Vec<Section>) -> Self {
        Self { format, sections, ..Self::default() }
    }

    /// For a format that does not say what it configures.
    fn plain(format: &'static str, properties: Properties) -> Self {
        Self::new(format, vec![Section { properties, ..Section::default() }])
    }
}

impl Reference {
    /// A file whose own name has a `#` is taken whole.
    pub(super) fn new(path: &Path) -> Self {
        match path.to_str().and_then(|it| it.rsplit_once('#')).filter(|_| !path.exists()) {
            Some((path, name)) => Self { path: path.into(), name: Some(name.into()) },
            None => Self { path: path.into(), name: None },
        }
    }

    /// `profile` is for a file that has profiles, unless this names one. An error names the file.
    pub(super) fn read(&self, profile: Option<&str>, load: Load) -> Result<Contents> {
        let (path, name) = (&self.path, self.name.as_deref());
        let bytes = load(path).map_err(|error| anyhow!(error))?;
        let mut contents = parse(path, &bytes, name.or(profile), load).map_err(|error| {
            let line = error.downcast_ref().map(|AtLine(line, _)| format!(":{line}"));
            anyhow!("{}{}: {error:#}", path.display(), line.unwrap_or_default())
        })?;
        if let Some(name) = name.filter(|_| contents.profile.is_none()) {
            let known = contents.sections.iter().filter_map(|it| it.name.clone()).join(", ");
            contents.sections.retain(|it| it.name.as_deref() == Some(name));
            if contents.sections.is_empty() {
                bail!("{}: it has nothing named {name:?}; it has [{known}]", path.display());
            }
        }
        Ok(contents)
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.name.iter().try_for_each(|name| write!(f, "#{name}"))
    }
}

/// A mistake, with its line.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct AtLine(usize, String);

impl From<(usize, Refusal)> for AtLine {
    fn from((line, why): (usize, Refusal)) -> Self {
        Self(line, why.to_string())
    }
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// By its content, since files are copied under any name.
fn parse(path: &Path, bytes: &[u8], profile: Option<&str>, load: Load) -> Result<Contents> {
    let text = &text_of(bytes);
    let as_properties = java::parse(bytes);
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_yaml = ["yaml", "yml", "json"].contains(&&*extension)
        || matches!(java::parse(text.as_bytes()), Err((_, Refusal::Looks("YAML" | "JSON"))));
    Ok(match as_properties {
        Err(refusal) if bytes.contains(&0) => bail!(AtLine::from(refusal)),
        _ if logged::is_one(text) && !extension.starts_with('y') => logged::read(text),
        _ if describe::is_one(text) => describe::read(text)?,
        _ if is_yaml => match &yaml::documents(text)?[..] {
            documents if strimzi::is_one(documents) => strimzi::read(documents)?,
            [root] if root["services"].is_mapping() => compose::read(path, root, load)?,
            documents if spring::is_yaml(documents) => spring::read(path, profile, load)?,
            [root] if helm::is_one(root) => helm::read(root)?,
            _ => {
                bail!("this YAML is not Compose's, Strimzi's, Helm's or Spring's. {}", java::ADVICE)
            }
        },
        _ if spring::is_properties(text) => spring::read(path, profile, load)?,
        _ if env::is_one(text) => env::read(text)?,
        properties => {
            let mut properties = properties.map_err(AtLine::from)?;
            let notes = placeholders::fill(&mut properties, Syntax::Either, &Properties::default());
            let mut contents = match streams::is_one(&properties) {
                true => Contents { is_java: true, ..streams::read(&properties) },
                false => Contents::plain("a .properties file", properties),
            };
            contents.notes.extend(notes);
            contents
        }
    })
}

/// What a suite's `file` gives the properties at `place` in a test. An error names the file, and
/// never quotes a value, which may be a password.
pub fn read_properties(file: &Path, place: &[&str], load: Load) -> Result<Properties, String> {
    let (reference, role) = (Reference::new(file), Role::of_place(place));
    let Contents { format, mut sections, .. } =
        reference.read(None, load).map_err(|it| it.to_string())?;
    // A separate controller with no section of its own has the brokers'.
    let has = |role| sections.iter().any(|it| it.role == Some(role));
    let role = if role == Role::Controller && !has(role) { Role::Broker } else { role };
    sections.retain(|it| it.role.is_none_or(|it| it == role));
    let is_namesake =
        |it: &Section| role == Role::Topic && it.name.as_deref() == place.last().copied();
    if sections.iter().any(is_namesake) {
        sections.retain(is_namesake);
    }
    match sections.iter().map(|it| &it.properties).all_equal_value() {
        Ok(properties) => Ok(properties.clone()),
        Err(None) => Err(format!("{reference}: this is {format}, with no settings of a {role}")),
        Err(Some(_)) => {
            let names = sections
                .iter()
                .filter_map(|it| it.name.as_ref())
                .map(|it| format!("#{it}"))
                .join(", ");
            Err(format!(
                "{reference}: it has more than one {role}; end the path with one of {names}"
            ))
        }
    }
}
