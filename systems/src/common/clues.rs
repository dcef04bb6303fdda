//! A system's `clues.yaml`.

use shakedown_checker::clues::Clues;
use shakedown_checker::event::Key;

/// `keys` gives what the logs call each key.
pub(crate) fn read_clues(yaml: &str, keys: impl IntoIterator<Item = (Key, String)>) -> Clues {
    let clues = serde_yaml::from_str(yaml).expect("shipped clues are tested");
    Clues { keys: keys.into_iter().map(|(key, name)| (key.to_string(), name)).collect(), ..clues }
}
