//! Spring Boot's `spring.kafka` settings, in properties or YAML, with profiles.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use serde_yaml::Value;
use shakedown_workloads::Properties;

use super::placeholders::{self, Syntax};
use super::{AtLine, Contents, Load, Role, Section, java, streams, yaml};

const KAFKA: &str = "spring.kafka.";
const GROUP: &str = "spring.profiles.group.";
const IMPORT: &str = "spring.config.import";
const BASE: &str = "application";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "properties"];
/// The profile in force when none is.
const DEFAULT: &str = "default";

/// Spring's names that are not Kafka's with hyphens.
const RENAMED: [(&str, &str); 6] = [
    ("auto.commit.interval", "auto.commit.interval.ms"),
    ("fetch.max.wait", "fetch.max.wait.ms"),
    ("fetch.min.size", "fetch.min.bytes"),
    ("heartbeat.interval", "heartbeat.interval.ms"),
    ("max.poll.interval", "max.poll.interval.ms"),
    ("transaction.id.prefix", "transactional.id"),
];

pub(super) fn is_properties(text: &str) -> bool {
    // Spring's deserializers take these from a client's plain properties.
    let is_plain =
        |line: &str| ["spring.json.", "spring.deserializer."].iter().any(|it| line.starts_with(it));
    text.lines().map(str::trim_start).any(|line| line.starts_with("spring.") && !is_plain(line))
}

pub(super) fn is_yaml(documents: &[Value]) -> bool {
    documents
        .iter()
        .flat_map(|it| yaml::flatten(it).0.into_keys())
        .any(|it| it.starts_with("spring."))
}

/// Settings, and the profiles of which one must be active for them.
struct Document {
    profiles: Vec<String>,
    /// The one in its file's name.
    file_profile: Option<String>,
    settings: Properties,
}

/// Every setting in force, and the profile that was chosen.
pub(super) fn settings(
    path: &Path,
    profile: Option<&str>,
    load: Load,
) -> Result<(Properties, String)> {
    let mut documents = documents(path, None, load)?;
    for (sibling, profile) in profile_files(path)? {
        let more = self::documents(&sibling, Some(&profile), load);
        documents.extend(more.map_err(|error| anyhow!("{}: {error}", sibling.display()))?);
    }
    let profile = choose(&documents, profile)?;
    let active = with_implied(&documents, &profile);
    let place = |name: &String| active.iter().position(|it| it == name);
    let all = documents
        .iter()
        .filter(|it| it.profiles.is_empty() || it.profiles.iter().any(|it| place(it).is_some()))
        .filter(|it| it.file_profile.iter().all(|it| place(it).is_some()))
        .sorted_by_key(|it| it.file_profile.as_ref().and_then(place))
        .fold(Properties::default(), |all, it| all.overlaid(&it.settings));
    Ok((all, profile))
}

pub(super) fn read(path: &Path, profile: Option<&str>, load: Load) -> Result<Contents> {
    let (all, profile) = settings(path, profile, load)?;
    ensure!(
        !all.0.keys().any(|name| name.starts_with(IMPORT)),
        "`{IMPORT}` may bring settings that are not here; give a copy that has them in its place, \
         or the configuration that the clients log"
    );
    let is_binder = |name: &String| name.starts_with("spring.cloud.stream.");
    ensure!(
        !all.0.keys().any(is_binder),
        "Spring Cloud Stream has defaults of its own; give the configuration that its clients log"
    );

    let own =
        all.0.iter().filter_map(|(name, it)| Some((name.strip_prefix(KAFKA)?.into(), it.clone())));
    let mut kafka = Properties(own.collect());
    ensure!(!kafka.0.is_empty(), "it has no `spring.kafka` setting");
    let notes = placeholders::fill(&mut kafka, Syntax::Spring, &all);
    let mut contents = clients(&kafka)?;
    contents.notes.extend(notes);
    Ok(Contents {
        format: "a Spring configuration",
        profile: Some(profile),
        is_java: true,
        ..contents
    })
}

/// Each `application-PROFILE` file beside an `application` file.
fn profile_files(path: &Path) -> Result<Vec<(PathBuf, String)>> {
    let profile = |path: &Path| {
        let is_config = EXTENSIONS.contains(&path.extension()?.to_str()?);
        path.file_stem()?
            .to_str()?
            .strip_prefix(BASE)?
            .strip_prefix('-')
            .filter(|_| is_config)
            .map(String::from)
    };
    let mut bases = EXTENSIONS.iter().map(|it| path.with_file_name(format!("{BASE}.{it}")));
    if let Some((profile, base)) = profile(path).zip(bases.find(|it| it.is_file())) {
        bail!("Spring lays it over {0}; give `{0}#{profile}`", base.display());
    }
    if path.file_stem() != Some(BASE.as_ref()) {
        return Ok(Vec::new());
    }
    let beside = path
        .with_file_name(".")
        .read_dir()?
        .map_ok(|it| it.path())
        .collect::<Result<Vec<_>, _>>()?;
    Ok(beside
        .into_iter()
        .sorted()
        .filter_map(|it| profile(&it).map(|profile| (it, profile)))
        .collect())
}

fn documents(path: &Path, profile: Option<&str>, load: Load) -> Result<Vec<Document>> {
    let bytes = load(path).map_err(|error| anyhow!(error))?;
    let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let is_named_yaml = path.extension().is_some_and(|it| it == "yml" || it == "yaml");
    let parts: Vec<_> = if is_named_yaml || text.lines().any(|line| line.trim_end() == "spring:") {
        yaml::documents(&text)?.iter().map(yaml::flatten).collect()
    } else {
        text.split("\n#---\n")
            .map(|it| java::parse_any(it.as_bytes()).map_err(AtLine::from))
            .try_collect()?
    };
    let document = |settings: Properties| {
        let named =
            settings.get("spring.config.activate.on-profile").or(settings.get("spring.profiles"));
        let named = named.or(profile).unwrap_or_default().to_owned();
        let has_kafka = settings.0.keys().any(|name| name.starts_with(KAFKA));
        ensure!(
            !has_kafka || !named.contains(['!', '&', '(']),
            "the profile expression {named:?} is not read"
        );
        let profiles = named.split([',', '|']).map(str::trim).filter(|it| !it.is_empty());
        Ok(Document {
            profiles: profiles.map(String::from).collect(),
            file_profile: profile.map(String::from),
            settings,
        })
    };
    parts.into_iter().map(document).collect()
}

/// The profiles that were asked for, or else those that the file makes active.
fn choose(documents: &[Document], asked: Option<&str>) -> Result<String> {
    let known = documents
        .iter()
        .flat_map(|it| &it.profiles)
        .map(String::as_str)
        .chain(
            documents
                .iter()
                .flat_map(|it| it.settings.0.keys())
                .filter_map(|it| it.strip_prefix(GROUP)?.split('[').next()),
        )
        .chain([DEFAULT])
        .unique()
        .collect_vec();
    let has_choice =
        documents.iter().any(|it| !it.profiles.is_empty() && !it.settings.0.is_empty());
    let unconditional = documents.iter().filter(|it| it.profiles.is_empty());
    let active =
        unconditional.filter_map(|it| it.settings.get("spring.profiles.active")).next_back();
    let names = known.join(", ");
    match (asked, active.filter(|it| !it.contains("${"))) {
        (Some(asked), _) if !asked.split(',').all(|it| known.contains(&it.trim())) => {
            bail!("it has no profile {asked:?}, only {names}")
        }
        (Some(profile), _) | (None, Some(profile)) => Ok(profile.into()),
        _ if has_choice => bail!(
            "choose one of its profiles ({names}) with `--profile NAME`, or in a suite with `PATH#NAME`"
        ),
        _ => Ok(DEFAULT.into()),
    }
}

/// The chosen profiles, after those that are always included, each followed by its group.
/// A later one wins.
fn with_implied(documents: &[Document], chosen: &str) -> Vec<String> {
    let settings =
        || documents.iter().filter(|it| it.profiles.is_empty()).flat_map(|it| &it.settings.0);
    let listed = |key: &str| {
        let lists = settings().filter(|(name, _)| name.split('[').next() == Some(key));
        lists.flat_map(|(_, list)| list.split(',')).collect_vec()
    };
    let mut pending =
        listed("spring.profiles.include").into_iter().chain(chosen.split(',')).rev().collect_vec();
    let mut active = Vec::new();
    while let Some(name) = pending.pop().map(|it| it.trim().to_owned()) {
        if !active.contains(&name) {
            pending.extend(listed(&format!("{GROUP}{name}")).into_iter().rev());
            active.push(name);
        }
    }
    active
}

/// `kafka` has the settings under `spring.kafka`.
fn clients(kafka: &Properties) -> Result<Contents> {
    let shared = client(kafka, "")?;
    let [producer, consumer, streams] =
        ["producer.", "consumer.", "streams."].map(|it| client(kafka, it));
    let (producer, mut consumer, streams) = (producer?, consumer?, streams?);
    if !streams.0.is_empty() && producer.0.is_empty() && consumer.0.is_empty() {
        return Ok(streams::read(&shared.overlaid(&streams)));
    }
    let mut contents = Contents::default();
    if !producer.0.is_empty() || consumer.0.is_empty() || Role::Producer.owns_any(&shared) {
        contents.sections.push(Section::new(
            Role::Producer,
            None,
            shared.clone().overlaid(&producer),
        ));
    }
    if !consumer.0.is_empty() || Role::Consumer.owns_any(&shared) {
        consumer = shared.overlaid(&consumer);
        // Spring's listeners commit for themselves unless told otherwise.
        consumer.0.entry("enable.auto.commit".into()).or_insert("false".into());
        contents.sections.push(Section::new(Role::Consumer, None, consumer));
    }
    contents
        .notes
        .extend((!streams.0.is_empty()).then(|| "`spring.kafka.streams` is left out".into()));
    Ok(contents)
}

/// The properties that the settings under a prefix give. Those under `properties` win.
fn client(kafka: &Properties, prefix: &str) -> Result<Properties> {
    let (mut named, mut plain) = (Properties::default(), Properties::default());
    for (name, value) in
        kafka.0.iter().filter_map(|(name, it)| Some((name.strip_prefix(prefix)?, it)))
    {
        if let Some(name) = name.strip_prefix("properties") {
            plain.set(name.trim_matches(['.', '[', ']']), value);
            continue;
        }
        let name = &dotted(name.split('[').next().unwrap_or(name));
        let is_shared =
            ["bootstrap.servers", "client.id", "security.protocol"].contains(&name.as_str());
        if !prefix.is_empty() || is_shared {
            let name = RENAMED.iter().find(|it| it.0 == name).map_or(name.as_str(), |it| it.1);
            named.set(
                name,
                kafka_value(name, value.trim()).with_context(|| format!("cannot read `{name}`"))?,
            );
        }
    }
    Ok(named.overlaid(&plain))
}

/// From `group-id`, `groupId` or `group_id`.
pub(super) fn dotted(name: &str) -> String {
    let letters = " ".chars().chain(name.chars()).tuple_windows().flat_map(|(before, it)| {
        let starts_word = before.is_lowercase() && it.is_uppercase();
        starts_word.then_some('.').into_iter().chain([it.to_ascii_lowercase()])
    });
    String::from_iter(letters).replace(['-', '_'], ".")
}

/// Spring's times and sizes have units, and its enums any spelling.
fn kafka_value(name: &str, value: &str) -> Option<String> {
    if value.starts_with(['"', '\'']) {
        // Spring would keep the quotes.
        return None;
    }
    if value.contains("${") || value.parse::<i64>().is_ok() {
        return Some(value.into());
    }
    let upper = value.to_uppercase();
    Some(match name {
        "isolation.level" => value.to_lowercase().replace('-', "_"),
        "batch.size" | "buffer.memory" | "fetch.min.bytes" => {
            let units = [("KB", 10), ("MB", 20), ("GB", 30), ("B", 0)];
            let (count, shift) =
                units.iter().find_map(|&(unit, shift)| Some((upper.strip_suffix(unit)?, shift)))?;
            count.trim().parse::<u64>().ok()?.checked_mul(1 << shift)?.to_string()
        }
        _ if name.ends_with(".ms") => {
            humantime::parse_duration(&upper.trim_start_matches("PT").to_lowercase())
                .ok()?
                .as_millis()
                .to_string()
        }
        _ => value.into(),
    })
}
