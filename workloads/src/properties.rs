//! Settings that are handed to a broker or a client library as text.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use shakedown_nemesis::Text;

const FILE: &str =
    "A file of settings, or a list of them; later ones win, and then the properties beside it.";

/// Property names and values. A suite may write a value as a number or a boolean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(with = "BTreeMap<String, Text>", extend("properties" = { "file": { "description": FILE } }))]
pub struct Properties(pub BTreeMap<String, String>);

impl Properties {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string());
    }

    /// These properties, with `others` winning over them.
    #[must_use]
    pub fn overlaid(mut self, others: &Self) -> Self {
        self.0.extend(others.0.clone());
        self
    }
}

impl<const N: usize> From<[(&str, &str); N]> for Properties {
    fn from(pairs: [(&str, &str); N]) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl<'de> Deserialize<'de> for Properties {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let scalars = BTreeMap::<String, Scalar>::deserialize(deserializer)?;
        Ok(Self(scalars.into_iter().map(|(name, Scalar(value))| (name, value)).collect()))
    }
}

/// What a suite gives for one part of a system: properties, of which `file` holds those of a file.
/// It dereferences to them all, with the suite's own winning.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
#[schemars(with = "Properties", description = "", inline)]
pub struct Supplied {
    all: Properties,
    own: Properties,
    has_file: bool,
}

impl Supplied {
    /// Whether there is a file. It is a whole configuration: where it is silent, it asks for the
    /// system's defaults rather than ours.
    pub fn has_file(&self) -> bool {
        self.has_file
    }

    /// Those that the suite itself sets.
    pub fn own(&self) -> &Properties {
        &self.own
    }

    /// These, with `others` winning. A file of theirs takes the place of this one.
    #[must_use]
    pub fn overlaid_with(&self, others: &Self) -> Self {
        let own = self.own.clone().overlaid(&others.own);
        let all = if others.has_file { &others.all } else { &self.all }.clone().overlaid(&own);
        Self { all, own, has_file: self.has_file || others.has_file }
    }
}

impl Deref for Supplied {
    type Target = Properties;

    fn deref(&self) -> &Properties {
        &self.all
    }
}

impl<'de> Deserialize<'de> for Supplied {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(WithFile)
    }
}

struct WithFile;

impl<'de> Visitor<'de> for WithFile {
    type Value = Supplied;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of properties, or `{ file: PATH }`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Supplied, A::Error> {
        let (mut file, mut own) = (None::<Properties>, Properties::default());
        while let Some(name) = entries.next_key::<String>()? {
            match name.as_str() {
                "file" => file = entries.next_value()?,
                name => own.set(name, entries.next_value::<Scalar>()?.0),
            }
        }
        let has_file = file.is_some();
        Ok(Supplied { all: file.unwrap_or_default().overlaid(&own), own, has_file })
    }
}

/// Text, which a suite may write as a number or a boolean.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Text", !try_from, inline)]
pub(crate) struct Scalar(pub(crate) String);

impl TryFrom<Value> for Scalar {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            // As `2`, where JSON would write `2.0`.
            Value::Number(it) if it.is_f64() => {
                Ok(Self(it.as_f64().unwrap_or_default().to_string()))
            }
            Value::Number(_) | Value::Bool(_) => Ok(Self(value.to_string())),
            _ => Err("invalid type: expected text, a number or a boolean"),
        }
    }
}
