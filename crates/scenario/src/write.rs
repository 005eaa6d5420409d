//! Values as `scenario.toml` writes them.

use toml_edit::{InlineTable, Key, Table, Value};
use trace::Time;

use crate::{Distribution, Expectation, Property, Wanted, format_micros};

/// A name as a key of TOML, in quotes if it needs them.
pub fn toml_key(name: &str) -> String {
    let bare = name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'));
    // A JSON string is also a TOML key, which TOML's own multi-line form is not.
    if bare { name.to_owned() } else { serde_json::Value::from(name).to_string() }
}

/// A key that the user chose, quoted as [`toml_key`] quotes it.
pub(crate) fn key(name: &str) -> Key {
    toml_key(name).parse().unwrap_or_else(|_| Key::new(name))
}

/// TOML's integers end at 2^63, so a larger seed is a string.
pub(crate) fn whole(whole: impl Into<i128>) -> Value {
    let whole = whole.into();
    i64::try_from(whole).map_or_else(|_| whole.to_string().into(), Value::from)
}

/// A number with no fraction is written as an integer.
pub(crate) fn number(number: f64) -> Value {
    number.to_string().parse::<i64>().map_or(number.into(), Value::from)
}

pub(crate) fn time(time: Time) -> Value {
    distribution(time.into())
}

pub(crate) fn distribution(distribution: Distribution) -> Value {
    let parameters = match distribution {
        Distribution::Constant(micros) => return format_micros(micros).into(),
        Distribution::LogNormal { .. } => {
            vec![("p50", distribution.quantile(0.5)), ("p99", distribution.quantile(0.99))]
        }
        Distribution::Uniform { min, max } => vec![("min", min), ("max", max)],
        Distribution::Exponential { mean } => vec![("mean", mean)],
    };
    parameters.into_iter().map(|(name, micros)| (name, format_micros(micros))).collect()
}

/// Tables such as `[topics.NAME]`, with no header for `[topics]` itself.
pub(crate) fn named<'a>(tables: impl Iterator<Item = (&'a String, Table)>) -> Option<Table> {
    let mut parent: Table = tables.map(|(name, table)| (key(name), table)).collect();
    parent.set_implicit(true);
    Some(parent)
}

/// Defaults are comments: a client can refuse a property that is set, even to its default.
pub(crate) fn properties(properties: &[Property]) -> impl Iterator<Item = (Key, Value)> {
    properties.iter().map(|Property { name, value, given }| {
        let mut key = Key::new(*name);
        key.leaf_decor_mut().set_prefix(if *given { "" } else { "# " });
        let whole = value.parse::<i64>().ok().filter(|whole| whole.to_string() == *value).map(Value::from);
        (key, whole.or(value.parse::<bool>().ok().map(Value::from)).unwrap_or_else(|| Value::from(&**value)))
    })
}

pub(crate) fn config(config: &[Property]) -> Table {
    properties(config).collect()
}

/// The table is left out if a file without it means the same, which is `implied`.
pub(crate) fn expectations(expectations: &[Expectation], implied: &[Expectation]) -> Option<Table> {
    let value = |wanted: &Wanted| match wanted {
        Wanted::Between { min, max } => {
            let bounds = [("min", *min), ("max", *max)].into_iter();
            bounds.filter_map(|(name, bound)| Some((name, number(bound?)))).collect::<InlineTable>().into()
        }
        Wanted::OneOf(verdicts) => Value::from_iter(verdicts.iter().map(|verdict| verdict.key())),
        Wanted::Never => "never".into(),
    };
    (expectations != implied).then(|| expectations.iter().map(|one| (one.figure.key(), value(&one.wanted))).collect())
}
