//! Values as `scenario.toml` writes them.

use toml_edit::{Key, Table, Value};
use trace::Time;

use crate::{Property, format_micros};

/// TOML's integers end at 2^63, so a larger seed is a string.
pub(crate) fn whole(whole: impl Into<i128>) -> Value {
    let whole = whole.into();
    i64::try_from(whole).map_or_else(|_| whole.to_string().into(), Value::from)
}

/// A number with no fraction is written as an integer.
pub(crate) fn number(number: f64) -> Value {
    number.to_string().parse::<i64>().map_or(number.into(), Value::from)
}

/// Text that is a whole number or a flag needs no quotes.
pub(crate) fn scalar(text: &str) -> Value {
    let whole = text.parse::<i64>().ok().filter(|whole| whole.to_string() == text).map(Value::from);
    whole.or(text.parse::<bool>().ok().map(Value::from)).unwrap_or_else(|| text.into())
}

pub(crate) fn time(time: Time) -> Value {
    format_micros(time.micros_f64()).into()
}

/// Tables such as `[topics.NAME]`, with no header for `[topics]` itself.
pub(crate) fn named<'a>(tables: impl Iterator<Item = (&'a String, Table)>) -> Option<Table> {
    let mut parent: Table = tables.collect();
    parent.set_implicit(true);
    Some(parent)
}

/// Defaults are comments: a client can refuse a property that is set, even to its default.
pub(crate) fn properties(properties: &[Property]) -> impl Iterator<Item = (Key, Value)> {
    properties.iter().map(|Property { name, value, given }| {
        let mut key = Key::new(*name);
        key.leaf_decor_mut().set_prefix(if *given { "" } else { "# " });
        (key, scalar(value))
    })
}

pub(crate) fn config(config: &[Property]) -> Table {
    properties(config).collect()
}
