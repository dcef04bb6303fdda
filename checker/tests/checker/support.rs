//! A shorthand for histories, and for what is expected of them.

use std::collections::HashSet;

use proptest::test_runner::{Config, RngSeed};
use shakedown_checker::{Analysis, Guarantee, History, InputError, Options, check};

/// Turns lines of `process type f value more-fields` into EDN.
///
/// A completion that has no invocation gets one just before it. `header`, `note` and `fault` lines
/// give the rest of one of our own histories.
pub(crate) fn story(script: &str) -> String {
    let mut open = HashSet::new();
    let mut edn = String::new();
    for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (first, rest) = line.split_once(' ').unwrap();
        edn += &match first {
            "header" => format!(
                "{{:format 1 :model :log :guarantee :exactly-once :transactions true {rest}}}\n"
            ),
            "note" => {
                let (name, value) = rest.split_once(' ').unwrap_or((rest, "nil"));
                format!("{{:process :harness :type :info :f :{name} :value {value}}}\n")
            }
            "fault" => {
                let (stage, label) = rest.split_once(' ').unwrap();
                let value = format!(
                    "{{:id {} :kind :kill :label \"{label}\" :stage :{stage} :nodes [:n1]}}",
                    label.bytes().map(u64::from).sum::<u64>()
                );
                format!("{{:process :nemesis :type :info :f :kill :value {value}}}\n")
            }
            process => {
                let [kind, f, value] = rest.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                    panic!("{line}")
                };
                let event = |kind, value| {
                    format!("{{:process {process} :type :{kind} :f :{f} :value {value}}}\n")
                };
                if kind == "invoke" {
                    open.insert(process);
                    event(kind, value)
                } else if open.remove(process) {
                    event(kind, value)
                } else {
                    let is_told =
                        matches!(f, "send" | "poll" | "txn" | "read" | "dequeue" | "drain");
                    event("invoke", if is_told { "nil" } else { value }) + &event(kind, value)
                }
            }
        };
    }
    edn
}

pub(crate) fn try_check(text: impl AsRef<[u8]>, options: &Options) -> Result<Analysis, InputError> {
    check(&History::parse(text.as_ref())?, options)
}

pub(crate) fn analyse(text: impl AsRef<[u8]>) -> Analysis {
    try_check(text, &Options::default()).unwrap()
}

/// The message with which a history is refused.
pub(crate) fn refusal(text: impl AsRef<[u8]>) -> String {
    try_check(text, &Options::default()).unwrap_err().to_string()
}

/// The verdict and each anomaly with its count, the allowed ones in brackets.
pub(crate) fn summary(analysis: &Analysis) -> String {
    let anomalies = analysis.anomalies.iter().map(|(name, finding)| match finding.allowed {
        true => format!(" ({name} {})", finding.count),
        false => format!(" {name} {}", finding.count),
    });
    analysis.verdict.to_string() + &anomalies.collect::<String>()
}

/// The summary of a [`story`].
pub(crate) fn judge(script: &str) -> String {
    summary(&analyse(story(script)))
}

pub(crate) fn judge_as(guarantee: Guarantee, script: &str) -> String {
    summary(&try_check(story(script), &options(|it| it.guarantee = Some(guarantee))).unwrap())
}

pub(crate) fn options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

/// Property tests try the same cases on every run.
pub(crate) fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
