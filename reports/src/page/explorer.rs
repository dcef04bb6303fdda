//! The operations and logs that a run's page carries for its script, `explorer.js`.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use shakedown_checker::Operation;
use shakedown_secrets::hide;

use crate::measure::seconds;
use crate::run::{RunResult, Sources};
use crate::{plot, text};

/// These keep a page under 5 MB. A longer run is shown around its first cause, or else its middle.
const OPERATIONS: usize = 20_000;
const ACCESSES: usize = 200_000;
const LOG_LINES_EACH_WAY: usize = 2500;

/// The type `Run` of `explorer.js`, as JSON in gzip in Base64.
pub(super) fn data(result: &RunResult, sources: &Sources) -> Result<Option<String>> {
    let Sources { history, timeline, logs, .. } = sources;
    let all = &timeline.operations;
    let Some(middle) = all.get(all.len() / 2).filter(|_| timeline.timed) else { return Ok(None) };
    let first_moment = result.causes.first().and_then(|it| it.story.first());
    let focus = first_moment.map_or(seconds(middle.invoked_ns), |it| it.seconds);
    let at = all.partition_point(|it| seconds(it.invoked_ns) < focus);
    let from = at.saturating_sub(OPERATIONS / 2).min(all.len().saturating_sub(OPERATIONS));
    let shown = &all[from..all.len().min(from + OPERATIONS)];

    let mut accesses: HashMap<u32, Vec<_>> = shown.iter().map(|it| (it.id, Vec::new())).collect();
    let mut room = ACCESSES;
    for access in history.accesses() {
        if let Some(own) = accesses.get_mut(&access.operation).filter(|_| room > 0) {
            let [key, value] = [access.record.key, access.record.value]
                .map(|it| text::shortened(&hide(&it.to_string()), 80));
            own.push((access.is_read, key, value, access.offset));
            room -= 1;
        }
    }
    let operation = |it: &Operation| {
        let who =
            it.node.as_deref().map_or_else(|| format!("process {}", it.process), String::from);
        let error = history.error_of(it.id).map(|it| text::shortened(&hide(&it), 300));
        let (start, end) = (seconds(it.invoked_ns), it.completed_ns.map(seconds));
        json!([start, end, who, *it.function, it.outcome, it.line, error, accesses[&it.id]])
    };
    let faults = result.fault_windows().iter();
    let faults =
        faults.map(|it| (it.start_seconds, it.healed_seconds, hide(&it.label), it.nodes.join(" ")));
    let lines = logs.around(focus, [LOG_LINES_EACH_WAY; 2], |_| true);
    let run = json!({
        "operations": Vec::from_iter(shown.iter().map(operation)),
        "faults": Vec::from_iter(faults),
        "lines": Vec::from_iter(lines.iter().map(|it| (it.seconds, &it.node, &it.text, it.is_warning))),
        "axis": plot::time_axis(timeline),
        "isWhole": shown.len() == all.len() && room > 0,
    });
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&serde_json::to_vec(&run)?)?;
    Ok(Some(BASE64_STANDARD.encode(gzip.finish()?)))
}
