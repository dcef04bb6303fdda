//! The Java agent: how it gets into a server, and the files through which it is told what to hold.
//! Its source, in `hooks/`, is compiled when its image is built.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use include_dir::{Dir, include_dir};
use shakedown_nemesis::{Hit, NodeName};

use super::Hook;
use crate::common::jvm::{JRE, downloads, sources};
use crate::description::{Attached, Image, Recipe, Server};

/// How the agent starts the log line for a thread that it holds.
pub const HELD: &str = "shakedown hook: held ";

const FOLDER: &str = "/opt/shakedown-hooks";
const BYTE_BUDDY: &str = "bb78cc9d290d13e27e86fe89fb171521516a33c9822a528c0f151bece5790276  \
                          net/bytebuddy/byte-buddy/1.18.17/byte-buddy-1.18.17.jar";
/// Every JVM reads it. Images often set `JAVA_TOOL_OPTIONS`, which must stay as it is.
const OPTIONS: &str = "_JAVA_OPTIONS";

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../hooks/src/main/java/shakedown/hooks");

/// Makes a server's JVM load the agent, whatever its image and command.
pub fn attach(server: &mut Server) {
    let recipe = Recipe {
        name: "hooks".into(),
        packages: vec![JRE.into()],
        downloads: downloads(BYTE_BUDDY, FOLDER),
        files: sources(&SOURCES, FOLDER),
        commands: vec![include_str!("../../../hooks/build.sh").into()],
        ..Recipe::default()
    };
    server.attached = Some(Attached { image: Image::Built(recipe).into(), path: FOLDER });
    let options = server.program.env.entry(OPTIONS.into()).or_default();
    *options = format!("{options} -javaagent:{FOLDER}/agent.jar").trim_start().into();
}

/// What to hold: the first thread, after `skip`, that reaches a hook and meets the conditions.
pub(super) struct Rule<'a> {
    pub(super) name: &'a str,
    pub(super) hook: &'a Hook,
    pub(super) conditions: Vec<(String, String)>,
    pub(super) skip: u32,
    /// After this, the thread goes on by itself.
    pub(super) limit: Duration,
}

/// What the agent says of a rule, in a file beside it.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Answer {
    /// The method exists, and has its hook.
    Ready,
    /// A thread is held. The text says which, with the facts.
    Held,
    /// It was let go at the rule's limit.
    Expired,
}

fn rule_path(hit: &Hit) -> String {
    format!("{FOLDER}/rules/{}", hit.id)
}

/// The rule also holds for a JVM that starts later.
pub(super) async fn arm(hit: &Hit, node: &NodeName, rule: &Rule<'_>) -> Result<()> {
    let Rule { name, hook, conditions, skip, limit } = rule;
    let settings = BTreeMap::from([
        ("name", name.to_string()),
        ("class", Vec::from_iter(hook.class.split_whitespace()).join(" ")),
        ("method", hook.method.clone()),
        ("on", hook.on.to_string()),
        ("skip", skip.to_string()),
        ("limit-ms", limit.as_millis().to_string()),
    ]);
    let lines = settings.iter().map(|(key, value)| format!("set {key} {value}"));
    let facts = hook.facts.iter().map(|(fact, path)| format!("fact {fact} {path}"));
    let conditions = conditions.iter().map(|(fact, pattern)| format!("where {fact} {pattern}"));
    let text = Vec::from_iter(lines.chain(facts).chain(conditions)).join("\n");
    let write = r#"printf %s "$2" >"$1.new"; chmod a+r "$1.new"; mv "$1.new" "$1""#;
    hit.shell(node, write, &[&rule_path(hit), &text]).await.map(drop)
}

/// Lets any held thread go on.
pub(super) async fn disarm(hit: &Hit, node: &NodeName) -> Result<()> {
    hit.run(node, &["rm", "-f", &rule_path(hit)]).await.map(drop)
}

pub(super) async fn answer(hit: &Hit, node: &NodeName, answer: Answer) -> Result<Option<String>> {
    let path = format!("{}.{answer}", rule_path(hit));
    let text = hit.shell(node, r#"[ ! -e "$1" ] || cat "$1""#, &[&path]).await?;
    Ok(Some(text.trim_end().to_owned()).filter(|it| !it.is_empty()))
}

/// Waits for an answer, with no limit. Once dropped, it leaves a process for at most 5 s.
pub(super) async fn await_answer(hit: &Hit, node: &NodeName, answer: Answer) -> Result<String> {
    const WAIT: &str =
        r#"for _ in $(seq 100); do [ ! -s "$1" ] || exec cat "$1"; sleep 0.05; done"#;
    let path = format!("{}.{answer}", rule_path(hit));
    loop {
        let text = hit.shell(node, WAIT, &[&path]).await?;
        if !text.is_empty() {
            return Ok(text.trim_end().into());
        }
    }
}
