//! JSON values as people type them.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A whole number, whether written `3`, `3.0` or `"3"`.
#[derive(Clone, Copy)]
pub(super) struct Number<T>(pub T);

impl<'de, T: TryFrom<i64>> Deserialize<'de> for Number<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        let digits = text.trim_matches(['"', ' ']);
        let whole = digits.strip_suffix(".0").unwrap_or(digits).parse::<i64>();
        let whole = whole.map_err(|_| Error::custom(format!("expected a whole number, found {text:.40}")))?;
        T::try_from(whole).map(Self).map_err(|_| Error::custom(format!("{whole} is out of range")))
    }
}

/// An object that refuses a repeated key, where a plain map would silently keep the last value.
pub(super) struct Object<T>(pub BTreeMap<String, T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(PhantomData))
    }
}

struct Entries<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
    type Value = Object<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object in braces")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Object<T>, A::Error> {
        let mut entries = BTreeMap::new();
        while let Some(key) = access.next_key::<String>()? {
            if entries.contains_key(&key) {
                return Err(Error::custom(format!("the key {key:?} is repeated")));
            }
            entries.insert(key, access.next_value()?);
        }
        Ok(Object(entries))
    }
}
