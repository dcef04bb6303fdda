//! Finds the signatures of known bugs in a run's logs.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::Deserialize;
use shakedown_reports::Sighting;

use super::{KNOWN, Known};
use crate::run::{quote, unstamped};
use crate::suite::Test;

/// Parts of lines that one node logs in this order.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(super) struct Signature(Vec<String>);

impl TryFrom<Vec<String>> for Signature {
    type Error = &'static str;

    fn try_from(lines: Vec<String>) -> Result<Self, Self::Error> {
        let is_blank = |line: &String| line.trim_matches(['*', ' ']).is_empty();
        match lines.is_empty() || lines.iter().any(is_blank) {
            true => Err("it needs at least one line, and text in each"),
            false => Ok(Self(lines)),
        }
    }
}

impl Signature {
    /// Gives the line that completes it.
    fn find(&self, log: impl BufRead) -> io::Result<Option<String>> {
        let mut wanted = self.0.iter().peekable();
        for line in log.split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            if wanted.next_if(|it| has_parts(&line, it)).is_some() && wanted.peek().is_none() {
                return Ok(Some(quote(unstamped(&line))));
            }
        }
        Ok(None)
    }
}

fn has_parts(line: &str, pattern: &str) -> bool {
    pattern.split('*').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

/// Looks for the test's own bug and the known ones, as far as its releases may have them.
pub(crate) fn sightings(test: &Test, logs: &Path) -> io::Result<Vec<Sighting>> {
    let own = test.bug.clone().map(|bug| Known { bug, test: test.tree.clone() });
    let is_other =
        |it: &&Known| it.is_of(test.kind.name) && (own.is_none() || it.name() != test.name);
    let releases = test.releases();
    let may_bite = |known: &&Known| releases.iter().any(|&it| known.bug.may_be_in(it));
    let mut sightings = Vec::new();
    for known in own.iter().chain(KNOWN.iter().filter(is_other)).filter(may_bite) {
        for node in test.servers() {
            let path = logs.join(format!("{node}.log"));
            if path.exists()
                && let Some(line) = known.bug.signature.find(BufReader::new(File::open(path)?))?
            {
                sightings.push(Sighting {
                    bug: known.name().into(),
                    about: known.bug.about.clone(),
                    fixed: known.bug.fixed.iter().map(ToString::to_string).collect(),
                    anomalies: known.bug.shows.iter().map(ToString::to_string).collect(),
                    node: node.to_string(),
                    line,
                });
                break;
            }
        }
    }
    Ok(sightings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_and_their_parts_count_only_in_order() {
        let signature = Signature(vec!["sent * late".into(), "cut".into()]);
        let find = |log: &str| signature.find(log.as_bytes()).unwrap();
        assert_eq!(find("cut\nit sent 3 late\nother\nthen cut\n").unwrap(), "then cut");
        assert_eq!(find("cut\nit sent 3 late, and cut\n"), None);
        assert_eq!(find(" late, it sent 3\ncut\n"), None);
    }
}
