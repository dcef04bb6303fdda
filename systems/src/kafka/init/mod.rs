//! Suites that Shakedown writes: one to start from, and those that test a user's Kafka settings or
//! application.

mod app;
mod files;
mod live;
mod topology;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use serde_json::{Value, json};
use shakedown_checker::Guarantee;

use super::Kafka;
use super::formats::{Load, Role, read_properties};
use super::properties::{MIN_IN_SYNC, UNCLEAN_ELECTION, acks, is_on, number};
use super::security::Login;
use super::settings::topics::is_any_compacted;
use crate::description::jinja;
use crate::system::read;
use crate::{Setup, Treatment};
use files::Files;
use live::Snapshot;
use topology::Topology;

/// In order of preference: a `.properties` file is most often a Java program's.
const CLIENTS: [&str; 2] = ["java", "librdkafka"];

/// Shakedown's own settings are safe ones, so a pass says nothing about those that were not given.
const ASSUMED: [(Role, &str); 3] = [
    (Role::Broker, "min.insync.replicas=2, no unclean election, and short time-outs"),
    (Role::Producer, "acks=all, idempotence, and retries without end"),
    (Role::Consumer, "one that loses and repeats nothing"),
];

/// A suite's text, and what to tell the user about it.
pub struct Draft {
    /// YAML.
    pub text: String,
    /// Whole lines.
    pub notes: Vec<String>,
}

/// Where a user's settings are.
pub struct Inputs<'a> {
    /// The application that the files are about, if they are.
    pub app: Option<&'a str>,
    pub files: &'a [PathBuf],
    /// Each as `ROLE=FILE`.
    pub files_with_roles: &'a [String],
    pub profile: Option<&'a str>,
    pub cluster: Option<&'a str>,
    pub command_config: Option<&'a Path>,
    pub client: Option<&'a str>,
    pub load: Load,
}

/// The help of `init` for each field.
impl Inputs<'_> {
    pub const APP: &'static str = "Test this application: an image, a folder with a Dockerfile, or a Compose file's \
        service. --from then takes Compose files, and Streams or Spring configurations";
    pub const FILES: &'static str = "Settings of Kafka's servers, topics and clients: .properties, env, Compose, \
        Strimzi, Helm or Spring files, the output of --describe, or a client's log";
    pub const FILES_WITH_ROLES: &'static str =
        "A file to take for a broker, controller, topic, producer or consumer";
    pub const PROFILE: &'static str = "Spring's active profiles, with commas between them";
    pub const CLUSTER: &'static str =
        "Read brokers and topics from a live cluster, which is only asked";
    pub const COMMAND_CONFIG: &'static str = "TLS and SASL for that, as for Kafka's own tools";
    pub const CLIENT: &'static str =
        "The client that reads them: java or librdkafka [default: the one that knows more of them]";
}

/// A suite, to be saved as `out`, that asks which faults cost data with these settings. With none,
/// it is a suite to start from. A live cluster's settings are saved in a new folder beside it.
pub fn draft(inputs: &Inputs, out: &Path) -> Result<Draft> {
    if let Some(app) = inputs.app {
        return app::draft(app, inputs, out);
    }
    let (mut files, &Inputs { profile, load, .. }) = (Files::default(), inputs);
    for path in inputs.files {
        files.add(path, None, profile, load)?;
    }
    for text in inputs.files_with_roles {
        let (path, role) = files::with_role(text)?;
        files.add(&path, Some(role), profile, load)?;
    }
    let Some(address) = inputs.cluster else {
        return match files.sources.is_empty() {
            true => Ok(Draft { text: include_str!("starter.yaml").into(), notes: Vec::new() }),
            false => draft_of(files, inputs.client, out),
        };
    };
    ensure!(
        files.of(Role::Broker).next().is_none(),
        "the brokers' settings can come from files or from a cluster, not both"
    );
    let folder = out.with_extension("cluster");
    ensure!(
        !folder.exists(),
        "{} exists; remove it, or name another suite with --out",
        folder.display()
    );
    let login = inputs.command_config.map(|path| {
        let config = read_properties(path, &[], load).map_err(|error| anyhow!(error))?;
        Login::of_command_config(&config, load).with_context(|| path.display().to_string())
    });
    let snapshot = Snapshot::take(address, &login.transpose()?.unwrap_or_default())?;
    snapshot.save(&folder, &mut files, load)?;
    draft_of(files, inputs.client, out)
}

fn draft_of(mut files: Files, client: Option<&str>, out: &Path) -> Result<Draft> {
    files.complete()?;
    let topology = Topology::new(&files)?;
    let kafka = best_configured(&topology, client.or(files.is_java.then_some(CLIENTS[0])))?;
    let (config, system) = (&kafka.config, kafka.system(Guarantee::AtLeastOnce));
    ensure!(
        acks(&config.producer) != Some("0"),
        "with acks=0 no write is acknowledged: any fault may lose data, and no test can say which"
    );
    let flushes = config.topics.iter().all(|it| {
        number(&it.properties, "flush.messages")
            .unwrap_or(config.largest("log.flush.interval.messages", u64::MAX))
            == 1
    });
    let session_ms =
        number(&config.consumer, "session.timeout.ms").unwrap_or(config.default_session_ms());
    let fencing_ms = config.largest("broker.session.timeout.ms", 9000);
    let assumed = (ASSUMED.iter().filter(|(role, _)| files.of(*role).next().is_none()))
        .map(|(role, ours)| format!("With no {role}'s file, the tests assume {ours}."));
    let compacts = is_any_compacted(&config.topics);
    let compaction = compacts.then(|| {
        "Scaled down: the segments of compacted topics, so that compaction runs during a test."
            .into()
    });
    let (folders, disks) = (kafka.spec.log_folders(), kafka.spec.disks());
    let fewer_disks =
        (folders > disks).then(|| format!("Scaled down: {folders} log folders to {disks}."));
    let differences = topology
        .notes
        .iter()
        .cloned()
        .chain(fewer_disks)
        .chain(compaction)
        .chain(assumed)
        .collect_vec();
    let (voters, racks) =
        (kafka.spec.voters().map(|it| it.name).collect_vec(), &system.description.groups[1].racks);
    // The tests hit the leader of the topic with most replicas, which leads in every other one too.
    let topics = config.topics.iter().zip(&kafka.layout.streams);
    let (topic, stream) =
        topics.min_by_key(|it| Reverse(config.replicas(it.0))).context("there is no topic")?;
    // One topic for each way in which they answer the loss of followers. Compaction could hide a loss.
    let replicated_topics = (config.topics.iter().filter(|it| config.replicas(it) > 1))
        .sorted_by_key(|it| it.shape.tombstone_retention_ms.is_some())
        .unique_by(|it| {
            (
                config.replicas(it),
                [MIN_IN_SYNC, UNCLEAN_ELECTION].map(|name| it.properties.get(name)),
            )
        })
        .map(|it| it.path.get(2))
        .collect_vec();
    let scope = json!({
        "key": stream.keys.start,
        "test": topology.with_paths(out)?,
        "differences": differences,
        "client": system.library,
        "transactions": config.transactions,
        "idempotent": is_on(&config.producer, "enable.idempotence"),
        "replicated": config.replicas(topic) > 1,
        "flushes": flushes,
        "compacts": compacts,
        "servers": kafka.spec.servers().count(),
        "voters": voters.len(),
        "most_voters": voters[..voters.len() / 2 + 1],
        "has_racks": !racks.iter().all_equal(),
        "disks": disks,
        "replicated_topics": replicated_topics,
        "detection_seconds": system.timing.detection.as_secs().min(600) + 1,
        "keys": kafka.layout.keys().len(),
        "absence_seconds": (fencing_ms / 1000 + 5).min(600),
        "freeze_seconds": (session_ms / 1000 + 5).min(600),
    });
    let text = render(include_str!("settings.yaml.jinja"), scope)?;

    let mut notes = files.notes.clone();
    notes.extend(topology.places().chain(differences));
    let settings = &system.settings;
    let [kept, replaced, unsupported] =
        [Treatment::Kept, Treatment::Replaced, Treatment::Unsupported]
            .map(|treatment| settings.given.iter().filter(|it| it.treatment == treatment).count());
    notes.push(format!(
        "Properties: {kept} kept, {replaced} replaced, {unsupported} unsupported by the {} client. \
         --dry-run lists them.",
        system.library
    ));
    notes.extend(system.warnings.iter().map(|it| format!("warning: {it}")));
    Ok(Draft { text, notes })
}

/// Gives a path as the suite `out` must have it: from its folder if it lies there, else absolute.
fn paths_from(out: &Path) -> Result<impl Fn(&Path) -> PathBuf> {
    let (here, out) = (std::env::current_dir()?, std::path::absolute(out)?);
    Ok(move |path: &Path| {
        let whole = PathBuf::from_iter(here.join(path).components());
        match out.parent().and_then(|folder| whole.strip_prefix(folder).ok()) {
            Some(near) if near == "" => ".".into(),
            near => near.unwrap_or(&whole).into(),
        }
    })
}

fn render(template: &str, scope: Value) -> Result<String> {
    let mut jinja = jinja();
    jinja.add_filter("flow", |value: minijinja::Value| flow(&json!(value)));
    Ok(jinja.render_str(template, scope)?)
}

/// A value as YAML on one line. Text stays in quotes.
fn flow(value: &Value) -> String {
    match value {
        Value::Object(map) => format!(
            "{{ {} }}",
            map.iter().map(|(key, it)| format!("{key}: {}", flow(it))).join(", ")
        ),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        scalar => scalar.to_string(),
    }
}

/// Kafka with these files, and with the client that supports most of their properties.
fn best_configured(topology: &Topology, client: Option<&str>) -> Result<Kafka> {
    let test = topology.with_properties();
    let has_clients = test["workload"] != json!({});
    let clients = match client {
        Some(client) => vec![Some(client)],
        None if has_clients => CLIENTS.map(Some).into(),
        None => vec![None],
    };
    let id = test["workload"]["producer"]["file"]["transactional.id"]
        .as_str()
        .unwrap_or_default()
        .trim();
    ensure!(
        !(id.starts_with("${") && id.ends_with('}')),
        "transactional.id is a `${{...}}` placeholder, so there may or may not be transactions; \
         put its value in a copy of the file"
    );
    let with = |kind: &str, client: Option<&str>| {
        let mut workload = test["workload"].clone();
        workload["kind"] = json!(kind);
        workload["transactions"] = json!(kind != "copy" || !id.is_empty());
        workload["client"] = json!(client);
        let workload = &read(&workload, &["workload"])?;
        Kafka::new(&Setup::new(&test["system"], workload))
    };
    // By name, since producer and consumer may share a file.
    let kept = |kafka: &Kafka| {
        let given = kafka.config.settings().given.into_iter().filter(|it| it.is_kept());
        given.map(|it| it.name).unique().count()
    };
    // A consumer's file is tested under `copy`, where its group has its say.
    let kind = if id.is_empty() { "log" } else { "transactions" };
    let tried =
        clients.into_iter().map(|client| with("copy", client).and_then(|_| with(kind, client)));
    let best =
        tried.min_by_key(|it| Reverse(it.as_ref().ok().map(kept))).expect("there is a client");
    best.map_err(|error| anyhow!(topology.locate(&error)))
}
