//! The states that an episode reached. They are few and abstract, so that a new one means something.

use std::collections::BTreeMap;

use itertools::Itertools;
use shakedown_checker::event::Replication;
use shakedown_nemesis::{NodeName, Observation};
use shakedown_systems::hooks::HELD;

const WARNING: &str = "warning: ";
const WORDS: usize = 8;

/// Each state, with the mark of the observation that first showed it.
pub(super) fn reached(
    observations: &[(usize, Observation)],
    servers: &[NodeName],
) -> BTreeMap<String, usize> {
    let (mut states, mut keys) = (BTreeMap::new(), BTreeMap::new());
    for (mark, observation) in observations {
        let state = match observation {
            Observation::Replication(it) => {
                keys.insert(it.key, health(it));
                Some(format!("a key with {}", health(it)))
            }
            Observation::Logged { node, line } if servers.contains(node) => {
                match line.strip_prefix(HELD) {
                    Some(held) => {
                        let hook = held.split(" at ").nth(1).and_then(|it| it.split(',').next());
                        let worst = keys.values().max().unwrap_or(&Health::Whole);
                        hook.map(|hook| format!("{hook} with {worst}"))
                    }
                    None => kind_of(line),
                }
            }
            _ => None,
        };
        if let Some(state) = state {
            states.entry(state).or_insert(*mark);
        }
    }
    states
}

/// Whether a state is a server's complaint, and so may be a near miss.
pub(super) fn is_warning(state: &str) -> bool {
    state.starts_with(WARNING)
}

#[derive(PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Health {
    #[strum(to_string = "all replicas in sync")]
    Whole,
    #[strum(to_string = "a replica out of sync")]
    Reduced,
    #[strum(to_string = "only its leader in sync")]
    Alone,
    #[strum(to_string = "no leader")]
    Leaderless,
}

fn health(Replication { leader, replicas, in_sync, .. }: &Replication) -> Health {
    match in_sync.len() {
        _ if leader.is_none() => Health::Leaderless,
        count if count >= replicas.len() => Health::Whole,
        0 | 1 => Health::Alone,
        _ => Health::Reduced,
    }
}

/// A text without its names, numbers and ids.
pub(super) fn plain_words(text: &str) -> impl Iterator<Item = &str> {
    let is_plain = |word: &&str| {
        word.starts_with(char::is_alphabetic) && word.chars().skip(1).all(char::is_lowercase)
    };
    text.split(' ').map(|it| it.trim_end_matches(['.', ',', ':'])).filter(is_plain)
}

/// A line that continues another, such as a stack frame, is of no kind.
fn kind_of(line: &str) -> Option<String> {
    let words = plain_words(line).take(WORDS).join(" ");
    let level = if shakedown_reports::is_warning(line) { WARNING } else { "" };
    (!words.is_empty() && !line.starts_with(char::is_whitespace))
        .then(|| shakedown_secrets::hide(&format!("{level}{words}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_differ_only_in_names_and_numbers_are_one_state() {
        let kinds = [
            "WARN [Log id=1] Cut log-0 to 17, said xK3f.",
            "WARN [Log id=2] Cut log-1 to 5, said aB",
        ];
        assert_eq!(kinds.map(|it| kind_of(it).unwrap()), ["warning: Cut to said"; 2]);
        assert_eq!(kind_of("\tat some frame"), None);
    }
}
