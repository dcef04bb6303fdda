//! Compose files: each service that is a Kafka server, by its environment.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use serde_yaml::Value;
use shakedown_workloads::Properties;

use super::placeholders::{self, Syntax};
use super::{Contents, Load, Role, Section, env, yaml};
use crate::kafka::properties::ROLES;

/// A Compose file, with the variables of the `.env` beside it.
pub(super) struct Compose<'a> {
    path: &'a Path,
    root: &'a Value,
    load: Load,
    pub(super) known: Properties,
}

impl<'a> Compose<'a> {
    pub(super) fn new(path: &'a Path, root: &'a Value, load: Load) -> Result<Self> {
        let mut compose = Self { path, root, load, known: Properties::default() };
        if path.with_file_name(".env").is_file() {
            compose.known = compose.env_file(".env")?;
        }
        Ok(compose)
    }

    /// Each one's name, image and keys.
    pub(super) fn services(&self) -> impl Iterator<Item = (String, String, &'a Value)> {
        self.root["services"].as_mapping().into_iter().flatten().map(|(name, service)| {
            let mut image =
                Properties::from([("image", service["image"].as_str().unwrap_or_default())]);
            placeholders::fill(&mut image, Syntax::Shell, &self.known);
            (
                yaml::text(name).unwrap_or_default(),
                image.get("image").unwrap_or_default().to_owned(),
                service,
            )
        })
    }

    /// A service's own variables, over those of its files.
    pub(super) fn variables(&self, service: &Value) -> Result<Properties> {
        let mut files = env_files(self.path, service).map(|it| self.env_file(it));
        Ok(files
            .fold_ok(Properties::default(), |all, it| all.overlaid(&it))?
            .overlaid(&environment(service)))
    }

    fn env_file(&self, name: &str) -> Result<Properties> {
        let bytes = (self.load)(&self.path.with_file_name(name)).map_err(|error| anyhow!(error))?;
        env::variables(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'))
            .map_err(|error| anyhow!("{name}: {error}"))
    }
}

pub(super) fn read(path: &Path, root: &Value, load: Load) -> Result<Contents> {
    let compose = Compose::new(path, root, load)?;
    let (known, mut servers) = (&compose.known, Vec::new());
    for (name, image, service) in compose.services() {
        // Another service's files may be out of reach, and are of no concern.
        let variables = if is_kafka(&name) || is_kafka(&image) {
            compose.variables(service)?
        } else {
            environment(service)
        };
        let properties = env::properties(&variables).map_err(|error| anyhow!("{name}: {error}"))?;
        servers.extend(Role::is_server(&properties).then_some((name, image, service, properties)));
    }
    // An application's variables may look like a server's, but it has no place in the cluster.
    let is_member = |it: &Properties| {
        [ROLES, "node.id", "broker.id", "listeners"].iter().any(|name| it.get(name).is_some())
    };
    if servers.iter().any(|(.., properties)| is_member(properties)) {
        servers.retain(|(_, image, _, properties)| {
            is_member(properties) || is_public(image.rsplit_once(':').map_or(image, |it| it.0))
        });
    }
    ensure!(!servers.is_empty(), "no service has a Kafka server's `KAFKA_` variables");
    let mut contents = Contents::new("a Compose file", Vec::new());
    for (name, image, service, mut properties) in servers {
        check_is_whole(&name, service)?;
        contents.notes.extend(placeholders::fill(&mut properties, Syntax::Shell, known));
        let version = image.rsplit_once(':').filter(|(name, _)| is_public(name));
        contents.version =
            contents.version.or(version.and_then(|it| yaml::version_of_image(it.0, it.1)));
        let count = yaml::count(&service["deploy"]["replicas"]).or(yaml::count(&service["scale"]));
        contents.sections.push(Section { count, ..Section::server(Some(&name), properties) });
    }
    Ok(contents)
}

/// Refuses a server that has settings outside its environment.
fn check_is_whole(name: &str, service: &Value) -> Result<()> {
    ensure!(
        service["extends"].is_null(),
        "{name} extends another; give what `docker compose config` prints"
    );
    let mounts = ["volumes", "configs"].into_iter().flat_map(|it| yaml::items(&service[it]));
    let text = mounts
        .flat_map(|it| [it, &it["target"]])
        .chain([&service["command"], &service["entrypoint"]])
        .filter_map(yaml::text)
        .join(" ");
    let is_mounted = |it: &str| {
        text.contains(it) && !(service["volumes"].is_null() && service["configs"].is_null())
    };
    ensure!(
        !text.contains("--override")
            && !["server.properties", "/mnt/shared/config"].into_iter().any(is_mounted),
        "{name} has settings in its command or in a mounted file; give what it logs as \
         `KafkaConfig values:`, or use `--from-cluster`"
    );
    Ok(())
}

fn is_kafka(name: &str) -> bool {
    ["kafka", "broker", "controller", "cp-server"].iter().any(|it| name.contains(it))
}

/// The tag of anybody else's image need not be a version of Kafka.
fn is_public(image: &str) -> bool {
    let names =
        "apache/kafka apache/kafka-native bitnami/kafka bitnamilegacy/kafka cp-kafka cp-server";
    names.split(' ').any(|it| image.ends_with(it))
}

fn env_files<'a>(compose: &Path, service: &'a Value) -> impl Iterator<Item = &'a str> {
    let files = &service["env_file"];
    yaml::items(files).chain([files]).filter_map(|it| {
        let name = it.as_str().or(it["path"].as_str())?;
        (it["required"] != false || compose.with_file_name(name).exists()).then_some(name)
    })
}

/// From a map or a list. A name with no value takes that of the shell.
fn environment(service: &Value) -> Properties {
    let given = &service["environment"];
    let listed =
        yaml::items(given).filter_map(Value::as_str).map(|item| match item.split_once('=') {
            Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
            None => (item.to_owned(), None),
        });
    let mapped = given.as_mapping().into_iter().flatten();
    let mapped = mapped.filter_map(|(name, value)| Some((yaml::text(name)?, yaml::text(value))));
    let all =
        listed.chain(mapped).map(|(name, it)| (name.clone(), it.unwrap_or(format!("${{{name}}}"))));
    Properties(all.collect())
}
