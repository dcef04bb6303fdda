//! Where something stands in a record.

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::message::{Binary, Message};

const FORMS: &str = "expected a JSON pointer such as `/order`; `key`, `value` or `long`; or \
    `{ key: POINTER }`, `{ header: NAME }` or `{ pattern: REGEX }`";
const QUOTED_CHARACTERS: usize = 200;

/// A JSON pointer into the value; `key`, `value` or `long`; or a map of `key`, `header` or `pattern`.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Value", !try_from, extend("type" = ["string", "object"]))]
pub(super) enum Locator {
    Value,
    Key,
    /// The value, as Kafka's `LongSerializer` or `IntegerSerializer` writes it.
    Long,
    InValue(String),
    InKey(String),
    Header(String),
    /// Its first group, or else all that it matches, in the value.
    Pattern(Regex),
}

impl TryFrom<Value> for Locator {
    type Error = String;

    fn try_from(given: Value) -> Result<Self, String> {
        let entry = given.as_object().filter(|it| it.len() == 1).and_then(|it| it.iter().next());
        let entry = entry.and_then(|(name, it)| Some((name.as_str(), it.as_str()?)));
        Ok(match (given.as_str(), entry) {
            (Some("value"), _) => Self::Value,
            (Some("key"), _) => Self::Key,
            (Some("long"), _) => Self::Long,
            (Some(pointer), _) if pointer.starts_with('/') => Self::InValue(pointer.into()),
            (_, Some(("key", pointer))) if pointer.starts_with('/') => Self::InKey(pointer.into()),
            (_, Some(("header", name))) => Self::Header(name.into()),
            (_, Some(("pattern", pattern))) => {
                Self::Pattern(Regex::new(pattern).map_err(|it| it.to_string())?)
            }
            _ => return Err(FORMS.into()),
        })
    }
}

impl PartialEq for Locator {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl std::fmt::Display for Locator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Value => write!(f, "value"),
            Self::Key => write!(f, "key"),
            Self::Long => write!(f, "integer of 4 or 8 bytes"),
            Self::InValue(pointer) => write!(f, "text or number at {pointer}"),
            Self::InKey(pointer) => write!(f, "text or number at {pointer} of its key"),
            Self::Header(name) => write!(f, "header `{name}`"),
            Self::Pattern(pattern) => write!(f, "match for `{pattern}`"),
        }
    }
}

impl Locator {
    /// An error quotes the record.
    pub(super) fn find(&self, message: &Message) -> Result<String, String> {
        self.text_in(message).ok_or_else(|| {
            let quoted = text(&message.value)
                .map(|it| String::from_iter(it.chars().take(QUOTED_CHARACTERS)));
            let record = quoted
                .map_or("a tombstone".into(), |it| format!("the record `{}`", printable(&it)));
            format!("{record} has no {self}")
        })
    }

    fn text_in(&self, Message { record_key, value, headers }: &Message) -> Option<String> {
        let at = |json: &Option<Binary>, pointer| match serde_json::from_slice::<Value>(
            &json.as_ref()?.0,
        )
        .ok()?
        .pointer(pointer)?
        {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        match self {
            Self::Value => text(value),
            Self::Key => text(record_key),
            Self::Long => {
                let bytes = &value.as_ref()?.0[..];
                let short = || bytes.try_into().map(|it| i32::from_be_bytes(it).into());
                Some(
                    bytes.try_into().map(i64::from_be_bytes).or_else(|_| short()).ok()?.to_string(),
                )
            }
            Self::InValue(pointer) => at(value, pointer),
            Self::InKey(pointer) => at(record_key, pointer),
            Self::Header(name) => {
                text(&headers.iter().rfind(|it| it.0 == *name).map(|it| it.1.clone()))
            }
            Self::Pattern(pattern) => {
                let value = text(value)?;
                let found = pattern.captures(&value)?;
                Some(found.get(1).or(found.get(0))?.as_str().into())
            }
        }
    }
}

fn text(bytes: &Option<Binary>) -> Option<String> {
    bytes.as_ref().map(|it| String::from_utf8_lossy(&it.0).into())
}

fn printable(text: &str) -> String {
    text.chars()
        .map(|it| if it.is_control() { it.escape_debug().to_string() } else { it.into() })
        .collect()
}
