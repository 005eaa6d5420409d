//! What the schema and the error messages know about a key. Each table declares its keys beside its type.

#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub doc: &'static str,
    /// For a required key, the value to suggest when it is missing.
    pub required: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Text,
    Flag,
    Whole,
    Number,
    Time,
    /// A time or a distribution.
    Distribution,
    Size,
    /// A number of pods or a percentage.
    Amount,
    /// A whole number, or a word for no limit.
    Count,
    Names,
    /// One for each partition: a list, or a table by number.
    Numbers,
    /// A whole number, or one for each partition.
    Backlog,
    /// A number, a list of steps, or a table with these keys.
    Rate(&'static [Key]),
    Holds,
    Choice(&'static [&'static str]),
    Table(&'static [Key]),
    /// Tables under names of the user's choosing.
    Named(&'static [Key]),
    List(&'static [Key]),
    ConsumerProperties,
    /// These keys, and the broker's properties.
    Broker(&'static [Key]),
    Expectations,
}

pub(crate) const fn key(name: &'static str, shape: Shape, doc: &'static str) -> Key {
    Key { name, shape, doc, required: None }
}

pub(crate) const fn required(name: &'static str, shape: Shape, example: &'static str, doc: &'static str) -> Key {
    Key { name, shape, doc, required: Some(example) }
}

/// The words that a key takes, with their meanings.
pub(crate) type Words<'a, T> = &'a [(&'static str, T)];

pub(crate) const NEVER: &[&str] = &["never", "none", "null", "forever"];

pub(crate) fn has(keys: &[Key], name: &str) -> bool {
    keys.iter().any(|key| key.name == name)
}
