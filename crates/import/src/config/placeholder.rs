//! `${name:default}`, as Spring and its like resolve it.

use std::collections::BTreeMap;

use super::document::{Entry, LONGEST_VALUE, normalize};
use crate::account::{Account, Named};
use crate::evidence::name;
use crate::{Origin, pattern};

/// The most lookups for one value. References can loop, or double at each level.
const MOST_LOOKUPS: u32 = 50;

/// What [`Scope::resolve`] says of a value with `${random.uuid}` or the like in it.
pub(crate) const RANDOM: &str = "a random value, new at every start";

pub(crate) struct Scope<'a> {
    /// By normalized key, in rising order of precedence.
    entries: BTreeMap<String, Vec<&'a Entry>>,
    /// The entries that are being resolved. A placeholder in one of them means another entry, or its default.
    open: Vec<(Origin, String)>,
    /// The entries that some placeholder has read.
    pub used: Account,
}

/// Whether a key may hold a secret. Its value is then never put into another's.
pub(crate) fn is_secret(key: &str) -> bool {
    secret_from(key).is_some()
}

/// Where the first word that hints at a secret starts.
pub(crate) fn secret_from(key: &str) -> Option<usize> {
    pattern!(r"(?i)pass(?:word|wd|phrase)|pwd|secret|token|credential|jaas|key$|user.?(?:name|info)|connection.?string")
        .find(key)
        .map(|word| word.start())
}

impl<'a> Scope<'a> {
    /// Later entries win.
    pub fn new(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut scope = Self { entries: BTreeMap::new(), open: Vec::new(), used: Account::default() };
        entries.into_iter().for_each(|entry| scope.entries.entry(normalize(&entry.key)).or_default().push(entry));
        scope
    }

    pub fn get(&self, key: &str) -> Option<&'a Entry> {
        self.entries.get(&normalize(key))?.last().copied()
    }

    /// The value, or else a phrase for what it lacks.
    pub fn resolve(&mut self, entry: &Entry) -> Result<String, String> {
        let text = entry.value.as_ref()?;
        // After a colon it is only a default.
        if pattern!(r"(?:^|[^:])\$\{random\.").is_match(text) {
            return Err(RANDOM.into());
        }
        self.open = vec![entry.place()];
        self.expand(text, &mut { MOST_LOOKUPS })
    }

    fn expand(&mut self, mut text: &str, lookups: &mut u32) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            *lookups = lookups.checked_sub(1).ok_or("placeholders that never end")?;
            let mut depth = 1;
            let end = rest.find(|c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                depth == 0
            });
            let end = end.ok_or("a placeholder with no closing brace")?;
            expanded += before;
            expanded += &self.look_up(&rest[..end], lookups)?;
            text = &rest[end + 1..];
        }
        if expanded.len() + text.len() > LONGEST_VALUE {
            return Err("a text that is too long".into());
        }
        Ok(expanded + text)
    }

    fn look_up(&mut self, placeholder: &str, lookups: &mut u32) -> Result<String, String> {
        let (key, default) = match placeholder.split_once(':') {
            // The shell writes `:-`, and no setting of ours is negative.
            Some((key, default)) => {
                (key, Some(default.strip_prefix('-').unwrap_or(default)).filter(|text| !text.starts_with('?')))
            }
            None => (placeholder, None),
        };
        if is_secret(key) {
            return Err("a secret, which is never read".into());
        }
        // `${a.b}` finds the variable `A_B`, but `${A_B}` does not find `a.b`.
        let is_variable = |key: &str| !key.contains('.') && !key.contains(char::is_lowercase);
        let alike = self.entries.get(&normalize(key)).into_iter().flatten().rev().copied();
        let meant: Vec<&Entry> = alike.filter(|entry| !is_variable(key) || entry.key == key).take(100).collect();
        match (meant.iter().find(|entry| !self.open.contains(&entry.place())), default) {
            (Some(&entry), _) => {
                self.used.take(entry);
                self.open.push(entry.place());
                let value = self.expand(entry.value.as_ref()?, lookups);
                self.open.pop();
                value
            }
            (None, None) if !meant.is_empty() && !is_variable(key) => Err("placeholders that never end".into()),
            (None, Some(default)) => self.expand(default, lookups),
            (None, None) => Err(format!("${{{}}}, which the files do not define", name(key).unwrap_or_default())),
        }
    }
}
