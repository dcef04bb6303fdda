//! The suite that asks whether a user's application is exactly-once.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::{Draft, Inputs, paths_from, render};
use crate::kafka::formats::app::{BROKERS, Program, Sketch};

pub(super) fn draft(app: &str, inputs: &Inputs, out: &Path) -> Result<Draft> {
    let mut sketch = Sketch::default();
    // Compose files come first, since the others' placeholders take their variables.
    for path in inputs.files.iter().sorted_by_key(|it| !it.to_string_lossy().contains("compose")) {
        sketch.add(app, path, inputs.profile, inputs.load)?;
    }
    if sketch.app.image.is_none() && sketch.app.build.is_none() {
        match Path::new(app).join("Dockerfile").is_file() {
            true => sketch.app.build = Some(app.into()),
            false => sketch.app.image = Some(app.into()),
        }
    }
    let has_brokers = sketch.app.env.0.values().any(|it| it == BROKERS);
    let unknown = [
        (!has_brokers, "the variable that gives it its brokers"),
        (sketch.group.is_none(), "its group"),
        (sketch.inputs.is_empty(), "its input topic"),
        (sketch.outputs.is_empty(), "its output topic"),
        (true, "what an input looks like, and where an output names it"),
    ];
    let services = sketch.services.iter().map(|(name, it)| Ok((name.clone(), keys(it, out)?)));
    let scope = json!({
        "app": keys(&sketch.app, out)?,
        // `scale` adds one, and there are four partitions.
        "instances": sketch.instances.unwrap_or(2).clamp(1, 3),
        "has_brokers": has_brokers,
        "services": services.collect::<Result<Map<_, _>>>()?,
        "group": sketch.group,
        "inputs": sketch.inputs,
        "outputs": sketch.outputs,
        "dead_letters": sketch.dead_letters,
    });
    shakedown_secrets::learn(&scope);
    let scope = shakedown_secrets::refer(&scope);
    let mut unset = scope.clone();
    shakedown_secrets::resolve(&mut unset, |_| None);
    let secrets = shakedown_secrets::missing(&unset);
    sketch.notes.extend(secrets.iter().map(|(variable, key)| {
        format!("The suite holds no secret: export {variable} for `{key}`.")
    }));
    let unknown = unknown.iter().filter(|it| it.0).map(|it| it.1).join("; ");
    sketch.notes.push(format!("Before you run it, fill in the lines marked TODO: {unknown}."));
    Ok(Draft { text: render(include_str!("app.yaml.jinja"), scope)?, notes: sketch.notes })
}

/// A program, as the suite `out` gives it.
fn keys(
    Program { image, build, command, env, files, data, port }: &Program,
    out: &Path,
) -> Result<Value> {
    let path = paths_from(out)?;
    let files = files.iter().map(|(target, it)| (target.clone(), json!({ "file": path(it) })));
    let mut keys = json!({
        "image": image, "build": build.as_deref().map(&path), "command": command,
        "files": Map::from_iter(files), "data": data, "port": port, "env": env,
    });
    if let Some(keys) = keys.as_object_mut() {
        keys.retain(|_, it| ![json!(null), json!([]), json!({})].contains(it));
    }
    Ok(keys)
}
