//! What a Compose file, or a Streams or Spring configuration, says of how to run an application.
//! Topics and groups are guessed from the names of settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use regex_lite::Regex;
use serde_yaml::Value;
use shakedown_workloads::Properties;

use super::compose::Compose;
use super::placeholders::{self, Syntax};
use super::{AtLine, Load, Role, env, java, spring, streams, text_of, yaml};

pub(crate) const BROKERS: &str = "{{ brokers }}";
const INSTANCE: &str = "{{ node.name }}";
/// The ports of well-known images, which a Compose file need not state.
const PORTS: [(&str, u16); 7] = [
    ("postgres", 5432),
    ("mysql", 3306),
    ("mariadb", 3306),
    ("redis", 6379),
    ("valkey", 6379),
    ("mongo", 27017),
    ("schema-registry", 8081),
];

/// An application, as far as its files tell.
#[derive(Default)]
pub(crate) struct Sketch {
    pub(crate) app: Program,
    pub(crate) instances: Option<u32>,
    pub(crate) services: BTreeMap<String, Program>,
    pub(crate) group: Option<String>,
    pub(crate) inputs: Vec<String>,
    pub(crate) outputs: Vec<String>,
    pub(crate) dead_letters: Vec<String>,
    /// Whole lines.
    pub(crate) notes: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Program {
    pub(crate) image: Option<String>,
    pub(crate) build: Option<PathBuf>,
    pub(crate) command: Vec<String>,
    pub(crate) env: Properties,
    /// The files that are mounted in it, by their paths there.
    pub(crate) files: BTreeMap<String, PathBuf>,
    pub(crate) data: Option<String>,
    pub(crate) port: Option<u16>,
}

impl Sketch {
    /// `app` is an image, a folder, or a Compose file's service. An error names the file.
    pub(crate) fn add(
        &mut self,
        app: &str,
        path: &Path,
        profile: Option<&str>,
        load: Load,
    ) -> Result<()> {
        let bytes = load(path).map_err(|error| anyhow!(error))?;
        let text = &text_of(&bytes);
        let documents = yaml::documents(text);
        let is_yaml = path.extension().is_some_and(|it| it == "yml" || it == "yaml");
        let mut read = || match documents.as_deref() {
            Ok([root]) if root["services"].is_mapping() => {
                self.add_compose(app, path, &Compose::new(path, root, load)?)
            }
            Err(error) if is_yaml => bail!("{error:#}"),
            documents if documents.is_ok_and(spring::is_yaml) || spring::is_properties(text) => {
                self.add_spring(&spring::settings(path, profile, load)?.0);
                Ok(())
            }
            _ => match java::parse(&bytes).map_err(AtLine::from) {
                Ok(properties) if streams::is_one(&properties) => {
                    self.add_settings(&properties, Syntax::Either);
                    Ok(())
                }
                _ => bail!(
                    "with --app, give a Compose file, or a configuration of Streams or Spring"
                ),
            },
        };
        read().with_context(|| path.display().to_string())
    }

    fn add_spring(&mut self, settings: &Properties) {
        self.add_settings(settings, Syntax::Spring);
        let literals = settings.0.iter().filter(|it| !it.1.contains("${"));
        for (name, value) in literals.filter(|it| is_identity(&spring::dotted(it.0))) {
            self.tell_apart(&spring::dotted(name).replace('.', "_").to_uppercase(), value);
        }
        if !self.app.env.0.values().any(|it| it == BROKERS) {
            self.app.env.set("SPRING_KAFKA_BOOTSTRAP_SERVERS", BROKERS);
        }
    }

    /// Instances with one transactional or static id would fence each other.
    fn tell_apart(&mut self, variable: &str, default: &str) {
        let value = self.app.env.0.entry(variable.into()).or_insert(default.into());
        if !value.contains(INSTANCE) {
            value.push_str(INSTANCE);
        }
    }

    /// A placeholder in a setting names the variable that gives it.
    fn add_settings(&mut self, settings: &Properties, syntax: Syntax) {
        let variable = Regex::new(r"\$\{(?:env:)?([A-Z][A-Z0-9_]*)").expect("it is valid");
        for (name, value) in &settings.0 {
            let (name, Some(found)) = (spring::dotted(name), variable.captures(value)) else {
                continue;
            };
            if name.ends_with("bootstrap.servers") {
                self.app.env.set(&found[1], BROKERS);
            } else if is_identity(&name) {
                self.tell_apart(&found[1], "");
            }
        }
        let mut filled = settings.clone();
        placeholders::fill(&mut filled, syntax, &settings.clone().overlaid(&self.app.env));
        self.guess(&filled);
    }

    /// What is known already stays, since a variable outranks a file.
    fn guess(&mut self, settings: &Properties) {
        let mut topics = [Vec::new(), Vec::new(), Vec::new()];
        for (name, value) in settings.0.iter().filter(|it| !it.1.is_empty() && !it.1.contains("${"))
        {
            let (name, value) = (spring::dotted(name), value.trim());
            let has = |words: &[&str]| name.split('.').any(|it| words.contains(&it));
            let ends = |endings: &[&str]| endings.iter().any(|it| name.ends_with(it));
            let is_topic =
                has(&["topic", "topics"]) && !value.starts_with(|it: char| it.is_ascii_digit());
            let list = value.split(',').map(|it| it.trim().to_owned());
            if ends(&["group.id", "application.id", "group"]) {
                self.group.get_or_insert(value.into());
            } else if ends(&["state.dir"]) && value.starts_with('/') {
                self.app.data.get_or_insert(value.into());
            } else if is_topic && has(&["dlq", "dlt", "dead", "deadletter"]) {
                topics[2].extend(list);
            } else if is_topic && has(&["in", "input", "source", "consume", "consumer", "from"]) {
                topics[0].extend(list);
            } else if is_topic
                && has(&["out", "output", "sink", "produce", "producer", "to", "target", "default"])
            {
                topics[1].extend(list);
            }
        }
        for (known, found) in
            [&mut self.inputs, &mut self.outputs, &mut self.dead_letters].into_iter().zip(topics)
        {
            if known.is_empty() {
                *known = found.into_iter().unique().collect();
            }
        }
    }

    fn add_compose(&mut self, app: &str, path: &Path, compose: &Compose) -> Result<()> {
        let all = compose.services().collect_vec();
        let is_app = |(name, image, service): &&(String, String, &Value)| {
            let is_folder = |folder: PathBuf| {
                folder.canonicalize().is_ok_and(|it| Path::new(app).canonicalize().ok() == Some(it))
            };
            name == app
                || image.trim_end_matches(":latest") == app.trim_end_matches(":latest")
                || build(path, service).is_some_and(is_folder)
        };
        let Some((own, image, service)) = all.iter().find(is_app) else {
            bail!(
                "no service has the name or the image {app}; there are {}",
                all.iter().map(|it| &it.0).join(", ")
            );
        };
        let is_broker = |(_, image, service): &&(String, String, &Value)| {
            let properties = compose.variables(service).and_then(|it| env::properties(&it));
            properties.is_ok_and(|it| Role::is_server(&it))
                || ["kafka", "kafka-native", "cp-kafka", "redpanda"].contains(&repository(image))
        };
        let brokers = all
            .iter()
            .filter(|it| it.0 != *own)
            .filter(is_broker)
            .map(|it| it.0.as_str())
            .collect_vec();
        let program = self.program(own, image, service, path, compose, &brokers)?;
        self.app = Program { port: None, ..program };
        self.instances =
            yaml::count(&service["deploy"]["replicas"]).or(yaml::count(&service["scale"]));
        let env = self.app.env.clone();
        for variable in env.0.keys().filter(|it| is_identity(&spring::dotted(it))) {
            self.tell_apart(variable, "");
        }
        self.guess(&env);

        let needs = &service["depends_on"];
        let needs = yaml::items(needs)
            .chain(needs.as_mapping().into_iter().flat_map(|it| it.keys()))
            .filter_map(Value::as_str)
            .collect_vec();
        for (name, image, service) in
            all.iter().filter(|it| it.0 != *own && !brokers.contains(&it.0.as_str()))
        {
            let hosts =
                self.app.env.0.values().flat_map(|it| {
                    it.split(|it: char| !it.is_alphanumeric() && !"-_".contains(it))
                });
            if !needs.contains(&name.as_str()) && !{ hosts }.contains(&name.as_str()) {
                continue;
            }
            let program = self.program(name, image, service, path, compose, &brokers)?;
            match program.port {
                Some(_) if !name.contains('_') => drop(self.services.insert(name.clone(), program)),
                _ => self.notes.push(format!(
                    "The service {name} is left out: it needs a port, and a name with no `_`."
                )),
            }
        }
        self.notes.push("The brokers are Shakedown's own. `system.config: { file: PATH }` gives them your settings.".into());
        Ok(())
    }

    fn program(
        &mut self,
        name: &str,
        image: &str,
        service: &Value,
        path: &Path,
        compose: &Compose,
        brokers: &[&str],
    ) -> Result<Program> {
        let mut env = compose.variables(service)?;
        placeholders::fill(&mut env, Syntax::Shell, &compose.known);
        for (variable, value) in &mut env.0 {
            let host = |address: &str| {
                Some(address.trim().rsplit("://").next()?.rsplit_once(':')?.0.to_owned())
            };
            let is_named = ["BOOTSTRAP_SERVER", "BOOTSTRAP_SERVERS", "BROKERS", "BOOTSTRAPSERVERS"]
                .iter()
                .any(|it| variable.ends_with(it));
            if is_named
                || value
                    .split(',')
                    .all(|it| host(it).is_some_and(|it| brokers.contains(&it.as_str())))
            {
                *value = BROKERS.into();
            } else if value.contains("${") {
                self.notes.push(format!("{name}: give {variable} its value."));
            }
        }
        let mut program = Program { env, port: port(image, service), ..Program::default() };
        program.build = build(path, service).filter(|it| it.join("Dockerfile").is_file());
        let options = ["dockerfile", "dockerfile_inline", "target", "args"];
        let is_special = |key: &&str| {
            !service["build"][*key].is_null() && service["build"][*key] != "Dockerfile"
        };
        let mut image = image.to_owned();
        if let Some(option) = options.into_iter().find(is_special) {
            program.build = None;
            image = if image.is_empty() { name.into() } else { image };
            self.notes.push(format!(
                "{name}: a suite's `build` has no `{option}`, so build the image {image} yourself."
            ));
        }
        program.image = Some(image).filter(|it| program.build.is_none() && !it.is_empty());
        match (words(&service["entrypoint"]), words(&service["command"])) {
            (entry, command) if entry.is_empty() && !command.is_empty() => self.notes.push(format!(
                "{name}: its `command` is left out, since a suite's takes the place of the image's entry point too."
            )),
            (entry, command) => program.command = [entry, command].concat(),
        }
        for volume in yaml::items(&service["volumes"]) {
            let short = volume.as_str().and_then(|it| it.split(':').next_tuple());
            let Some((source, target)) =
                short.or(volume["source"].as_str().zip(volume["target"].as_str()))
            else {
                continue;
            };
            match path.with_file_name(source) {
                _ if !source.starts_with(['.', '/', '~']) && program.data.is_none() => {
                    program.data = Some(target.into())
                }
                file if file.is_file() && !source.starts_with('/') => {
                    drop(program.files.insert(target.into(), file))
                }
                _ => self.notes.push(format!("{name}: the mount of {target} is left out.")),
            }
        }
        Ok(program)
    }
}

/// Whether a setting, named in dotted form, must differ between instances.
fn is_identity(name: &str) -> bool {
    ["transaction.id.prefix", "transactional.id", "instance.id", "pod.name"]
        .iter()
        .any(|it| name.ends_with(it))
}

fn build(compose: &Path, service: &Value) -> Option<PathBuf> {
    let folder = service["build"].as_str().or(service["build"]["context"].as_str())?;
    Some(compose.with_file_name(".").join(folder))
}

/// `cp-kafka`, of `confluentinc/cp-kafka:7.6.0`.
fn repository(image: &str) -> &str {
    image.rsplit('/').next().and_then(|it| it.split([':', '@']).next()).unwrap_or(image)
}

fn port(image: &str, service: &Value) -> Option<u16> {
    let stated =
        yaml::items(&service["ports"]).chain(yaml::items(&service["expose"])).find_map(|it| {
            yaml::text(it)
                .or(yaml::text(&it["target"]))?
                .rsplit(':')
                .next()?
                .split('/')
                .next()?
                .parse()
                .ok()
        });
    stated.or(PORTS.iter().find(|it| repository(image).contains(it.0)).map(|it| it.1))
}

fn words(command: &Value) -> Vec<String> {
    let words = command
        .as_str()
        .and_then(shlex::split)
        .unwrap_or_else(|| yaml::items(command).filter_map(yaml::text).collect());
    words.iter().map(|it| it.replace("$$", "$")).collect()
}
