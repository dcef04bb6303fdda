//! A list that a suite may give as its only item.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use shakedown_nemesis::SpecError;

/// Unlike an untagged enum, it keeps the place and the cause of a mistake in an item.
#[derive(PartialEq)]
pub(super) struct OneOrMore<T> {
    items: Vec<T>,
    is_list: bool,
}

impl<T> OneOrMore<T> {
    /// The path of an item's key, where the list stands at `list`.
    pub(super) fn path(&self, list: &str, item: usize, key: &str) -> Vec<String> {
        [Some(list.into()), self.is_list.then(|| item.to_string()), Some(key.into())]
            .into_iter()
            .flatten()
            .collect()
    }

    pub(super) fn mistake(
        &self,
        list: &str,
        item: usize,
        key: &str,
        why: impl Display,
    ) -> SpecError {
        SpecError { path: self.path(list, item, key), message: why.to_string() }
    }

    fn one(item: T) -> Self {
        Self { items: vec![item], is_list: false }
    }
}

impl<T> Default for OneOrMore<T> {
    fn default() -> Self {
        Self { items: Vec::new(), is_list: false }
    }
}

impl<T> Deref for OneOrMore<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Items(PhantomData))
    }
}

struct Items<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
    type Value = OneOrMore<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name, a map or a list")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(OneOrMore::default())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        T::deserialize(text.into_deserializer()).map(OneOrMore::one)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(OneOrMore::one)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Ok(OneOrMore { items: Vec::deserialize(SeqAccessDeserializer::new(list))?, is_list: true })
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMore<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMore{}", T::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Option<Vec<T>>>()] })
    }
}
