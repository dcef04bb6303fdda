//! A record of an application's own, whose bytes mean nothing to a client.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use shakedown_checker::event::{Key, Offset};

/// A record of an application's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub record_key: Option<Binary>,
    /// `None` in a tombstone.
    pub value: Option<Binary>,
    pub headers: Vec<(String, Binary)>,
}

/// A message, after where it stands.
pub type Placed = (Key, Offset, Message);

/// Bytes, which are Base64 as text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Binary(pub Vec<u8>);

impl TryFrom<String> for Binary {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        BASE64_STANDARD
            .decode(text.trim())
            .map(Self)
            .map_err(|it| format!("it is not Base64: {it}"))
    }
}

impl From<Binary> for String {
    fn from(Binary(bytes): Binary) -> Self {
        BASE64_STANDARD.encode(bytes)
    }
}
