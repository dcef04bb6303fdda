//! Hides secrets in a result, so that no summary or page that is made from it has them.

use anyhow::Result;
use serde_json::{from_value, json, to_value};
use shakedown_checker::Analysis;
use shakedown_secrets::{HIDDEN, hide, hide_json, is_secret, learn};

use crate::measure::Faults;
use crate::record::RunInfo;

/// Hides the values of secret settings, and wherever the run's other texts repeat them.
pub(crate) fn hide_in_run(info: &RunInfo) -> Result<RunInfo> {
    learn(&json!(info.settings));
    Ok(from_value(hide_json(to_value(info)?))?)
}

/// Hides secrets wherever a result quotes a client, a server or a fault.
pub(crate) fn hide_in_quotations(analysis: &mut Analysis, faults: Option<&mut Faults>) {
    let examples = analysis.anomalies.values_mut().flat_map(|finding| &mut finding.examples);
    let examples = examples.flat_map(|example| {
        let record = example.record.iter_mut().flat_map(|(key, value)| [key, value]);
        example
            .events
            .iter_mut()
            .map(|event| &mut event.text)
            .chain([&mut example.sentence])
            .chain(record)
    });
    let windows = faults.into_iter().flat_map(|faults| &mut faults.windows);
    let windows = windows.flat_map(|window| window.detail.iter_mut().chain(&mut window.error));
    let doubts = analysis.doubts.iter_mut().map(|doubt| &mut doubt.reason);
    let moments = analysis.story.iter_mut().flat_map(|it| &mut it.moments).map(|it| &mut it.text);
    for text in
        analysis.reasons.iter_mut().chain(doubts).chain(examples).chain(windows).chain(moments)
    {
        *text = hide(text);
    }
}

/// Hides all of the value in one `name=value`, if the name is a secret's.
pub(crate) fn hide_in_assignment(assignment: &str) -> String {
    match assignment.split_once('=') {
        Some((name, _)) if is_secret(name) => format!("{name}={HIDDEN}"),
        _ => hide(assignment),
    }
}
