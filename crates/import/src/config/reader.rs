//! Takes a framework's settings: resolves each, sets its fact and marks it in the account.

use scenario::format_micros;
use toml::Value;
use trace::Time;

use super::document::{Entry, normalize};
use super::placeholder::Scope;
use super::property::{Spelling, duration, take_group, take_topics, unresolved};
use crate::Origin;
use crate::evidence::{Evidence, Key, Severity, Trust, Unusable};

pub(crate) type Parser = fn(&str) -> Option<Value>;

pub(crate) struct Reader<'a, 's> {
    pub scope: &'s mut Scope<'a>,
    pub trust: Trust,
    pub evidence: Evidence,
}

impl<'a> Reader<'a, '_> {
    /// The first of these keys that is set.
    pub fn first(&self, keys: &[String]) -> Option<&'a Entry> {
        keys.iter().find_map(|key| self.scope.get(key))
    }

    /// Gives the fact the entry's value, as `read` understands it.
    pub fn take(&mut self, entry: Option<&Entry>, key: Key, read: impl Fn(&str) -> Option<Value>) {
        let Some(entry) = entry else { return };
        let unknown = || Unusable(Severity::Refused, format!("is given by `{}`, which takes no such value", entry.key));
        let text = self.scope.resolve(entry).map_err(|source| unresolved(&source));
        self.evidence.set_checked(
            key,
            text.and_then(|text| read(&text).ok_or_else(unknown)),
            &entry.origin,
            self.trust,
        );
        self.evidence.account.take_as(entry, key);
    }

    /// The value of a setting that steers the reading, if `read` understands it.
    pub fn choice<T>(&mut self, entry: Option<&Entry>, read: impl Fn(&str) -> Option<T>) -> Option<T> {
        let value = read(&self.scope.resolve(entry?).ok()?)?;
        self.evidence.account.take(entry?);
        Some(value)
    }

    pub fn switch(&mut self, entry: Option<&Entry>) -> Option<bool> {
        self.choice(entry, |text| text.to_lowercase().parse().ok())
    }

    pub fn property(&mut self, name: &'static str, entry: &Entry, spelling: Spelling) {
        let value = self.scope.resolve(entry);
        self.evidence.take_property(name, entry, value, spelling, self.trust);
    }

    pub fn group(&mut self, entry: &Entry) {
        take_group(self.scope.resolve(entry), entry, &mut self.evidence);
    }

    pub fn topics(&mut self, entry: &Entry) {
        take_topics(self.scope.resolve(entry), entry, &mut self.evidence);
    }

    /// What the framework does unless told otherwise.
    pub fn default(&mut self, key: Key, value: impl Into<Value>, origin: &Origin, remark: &str) {
        self.evidence.set(key, value, origin, Trust::Guess).remark(remark);
    }

    /// Reads one of several consumers, on top of what they share.
    pub fn branch<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> (Evidence, T) {
        let shared = self.evidence.clone();
        let outcome = read(self);
        (std::mem::replace(&mut self.evidence, shared), outcome)
    }
}

/// A plain number is in milliseconds.
pub(crate) fn time(text: &str) -> Option<Value> {
    let time = text.parse().ok().map(|ms: u32| Time::from_ms(ms.into())).or_else(|| duration(text))?;
    Some(format_micros(time.micros_f64()).into())
}

pub(crate) fn count(text: &str) -> Option<Value> {
    text.parse::<u32>().ok().map(Into::into)
}

pub(crate) fn factor(text: &str) -> Option<Value> {
    text.parse::<f64>().ok().filter(|factor| factor.is_finite()).map(Into::into)
}

pub(crate) fn ack_mode(text: &str) -> Option<Value> {
    let modes = ["record", "batch", "time", "count", "count_time", "manual", "manual_immediate"];
    modes.into_iter().find(|mode| normalize(mode) == normalize(text)).map(Into::into)
}
