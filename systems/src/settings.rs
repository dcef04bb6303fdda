//! The properties in force in a test's cluster, and what became of those that the user gave.

use std::collections::BTreeMap;

use itertools::Itertools;
use shakedown_workloads::Properties;

/// What a running cluster says of its properties, by server or by part. `None` stands for a
/// property that it does not know.
pub type ReadBack = BTreeMap<String, BTreeMap<String, Option<String>>>;

/// The settings of one test.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// What reports call the properties that most servers share.
    pub(crate) shared: &'static str,
    pub(crate) servers: BTreeMap<String, Properties>,
    /// The parts that are not servers, such as `producer`.
    pub(crate) parts: BTreeMap<String, Properties>,
    /// The sections for which the user gave nothing, so that our safe settings stand in.
    pub(crate) assumed: Vec<&'static str>,
    /// What else the test leaves out, in a few words each.
    pub omitted: Vec<&'static str>,
    /// The properties that the user gave.
    pub given: Vec<Given>,
}

/// A property that the user gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Given {
    /// Where it was given: a part, a server, a group of servers, or the shared section.
    pub section: String,
    pub name: String,
    pub treatment: Treatment,
    /// Why, unless it was kept.
    pub reason: Option<String>,
    /// The value that the user gave.
    pub(crate) wanted: String,
    /// What goes untested if it is not kept: its name, or a word for many, such as "security".
    pub(crate) subject: String,
    /// The servers, or the part, in which it counts.
    pub(crate) places: Vec<String>,
}

/// What became of a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Treatment {
    Kept,
    /// Another value is in force, or none.
    Replaced,
    /// The client or the server has no such property.
    Unsupported,
}

impl Given {
    pub(crate) fn kept(section: &str, name: &str, value: &str) -> Self {
        Self {
            section: section.into(),
            name: name.into(),
            treatment: Treatment::Kept,
            reason: None,
            wanted: value.into(),
            subject: name.into(),
            places: vec![section.into()],
        }
    }

    pub fn is_kept(&self) -> bool {
        self.treatment == Treatment::Kept
    }

    pub(crate) fn set_aside(&mut self, treatment: Treatment, reason: impl Into<String>) {
        (self.treatment, self.reason) = (treatment, Some(reason.into()));
    }
}

impl Settings {
    /// Adds a part, in which the user's `given` are kept.
    pub(crate) fn with_part(mut self, name: &str, all: Properties, given: &Properties) -> Self {
        self.parts.insert(name.into(), all);
        self.given.extend(given.0.iter().map(|(key, value)| Given::kept(name, key, value)));
        self
    }

    /// Takes in what the cluster says. Returns a warning for each given property that it lacks.
    pub fn confirm(&mut self, read_back: &ReadBack) -> Vec<String> {
        for (place, values) in read_back {
            let properties = match self.parts.get_mut(place) {
                Some(part) => part,
                None => self.servers.entry(place.clone()).or_default(),
            };
            for (name, value) in values {
                match value {
                    Some(value) => properties.set(name, value),
                    None => drop(properties.0.remove(name)),
                }
            }
        }
        let mut warnings = Vec::new();
        for given in self.given.iter_mut().filter(|it| it.is_kept()) {
            let Given { section, name, wanted, places, .. } = given.clone();
            let reported =
                places.iter().filter_map(|it| Some((it, read_back.get(it)?.get(&name)?)));
            let mut others =
                reported.filter(|(_, it)| !it.as_ref().is_some_and(|it| same_value(it, &wanted)));
            let Some((place, value)) = others.next() else { continue };
            given.places = vec![place.clone()];
            if value.is_some() {
                given.set_aside(Treatment::Replaced, format!("{place} reports another value"));
                warnings.push(format!("{place} overrules the {section} property `{name}`"));
            } else {
                given.set_aside(Treatment::Unsupported, format!("{place} does not know it"));
                warnings.push(format!("{place} does not know the {section} property `{name}`"));
            }
        }
        warnings
    }

    /// The value in force under a given property's name, where one is known.
    pub fn value(&self, given: &Given) -> Option<&str> {
        let place = given.places.first()?;
        self.parts.get(place).or(self.servers.get(place))?.get(&given.name)
    }

    /// As reports show them: a server has only those in which it differs from most.
    pub fn by_section(&self) -> BTreeMap<String, Properties> {
        let servers = || self.servers.values();
        let is_usual = |(name, value): &(&String, &String)| {
            2 * servers().filter(|it| it.0.get(*name) == Some(value)).count() > self.servers.len()
        };
        let usual = servers().flat_map(|it| &it.0).filter(is_usual);
        let shared = Properties(usual.map(|(name, it)| (name.clone(), it.clone())).collect());
        let mut sections = self.servers.clone();
        for own in sections.values_mut() {
            for name in shared.0.keys() {
                own.0.entry(name.clone()).or_insert_with(|| "(default)".into());
            }
            own.0.retain(|name, value| shared.get(name) != Some(value));
        }
        sections.retain(|_, own| !own.0.is_empty());
        sections.extend((!self.servers.is_empty()).then(|| (self.shared.into(), shared)));
        sections.extend(self.parts.clone());
        sections
    }

    /// Whether a given property of this name is in force anywhere.
    pub(crate) fn keeps(&self, name: &str) -> bool {
        self.given.iter().any(|it| it.is_kept() && it.name == name)
    }

    /// The given properties that are in force nowhere. A file for both producer and consumer has
    /// some that only one of them knows.
    pub(crate) fn left_out(&self) -> impl Iterator<Item = &Given> {
        let is_left_out =
            |it: &&Given| it.treatment == Treatment::Replaced || !self.keeps(&it.name);
        self.given.iter().filter(is_left_out)
    }

    /// What of the user's set-up a verdict says nothing about, in a few words each.
    pub fn not_tested(&self) -> Vec<String> {
        let assumed = self.assumed.iter().map(|section| format!("your own {section} settings"));
        let omitted = self.omitted.iter().map(ToString::to_string);
        self.left_out()
            .map(|it| it.subject.clone())
            .unique()
            .chain(assumed)
            .chain(omitted)
            .collect()
    }
}

/// A server spells a value in its own way: `1.0` for `1`, `a,b` for `a, b`, `2m` for `120s`.
fn same_value(first: &str, second: &str) -> bool {
    let number = |text: &str| {
        let seconds = humantime::parse_duration(text).ok().map(|it| it.as_secs_f64());
        text.parse::<f64>().ok().or(seconds)
    };
    let [first, second] = [first, second].map(|it| it.to_lowercase().replace(' ', ""));
    first == second || number(&first).is_some_and(|it| Some(it) == number(&second))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_cluster_confirms_stays_kept() {
        let given = Properties::from([("a", "2"), ("b", ".5"), ("c", "x, y"), ("d", "1")]);
        let mut settings = Settings::default().with_part("topic", given.clone(), &given);
        let reported =
            json!({ "topic": { "a": "1", "b": "0.5", "c": "x,y", "d": null, "e": "9" } });
        let warnings = settings.confirm(&serde_json::from_value(reported).unwrap());

        let found = settings.given.iter().map(|it| (it.treatment, settings.value(it)));
        let expected = [
            (Treatment::Replaced, Some("1")),
            (Treatment::Kept, Some("0.5")),
            (Treatment::Kept, Some("x,y")),
            (Treatment::Unsupported, None),
        ];
        assert_eq!(Vec::from_iter(found), expected);
        assert_eq!((warnings.len(), settings.not_tested()), (2, vec!["a".into(), "d".into()]));
        assert_eq!(settings.by_section()["topic"].get("e"), Some("9"));
    }
}
