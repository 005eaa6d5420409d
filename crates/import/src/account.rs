//! What became of each key and field of the user's files, and where each value of the scenario is from.
//!
//! A reader marks what it took. Every other key is entered too, so one that nobody thought of is reported.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::config::secret_from;
use crate::evidence::Key;
use crate::{Origin, pattern};

/// A key or a field of a file. Its value is never kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub origin: Origin,
    pub key: String,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// With the way in which it can move the answer.
    NotModelled(String),
    /// With the reason.
    NoEffect(String),
    Taken,
}

/// A value of the written scenario.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    /// As `--set` takes it.
    pub path: String,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    File(Origin),
    Flag(&'static str),
    Assumed,
}

pub(crate) const UNKNOWN: &str = "it is not read, and may move the answer either way";

/// Anything in a file that has a name and a line.
pub(crate) trait Named {
    fn place(&self) -> (Origin, String);
}

impl Named for (&Origin, &str) {
    fn place(&self) -> (Origin, String) {
        (self.0.clone(), self.1.to_owned())
    }
}

/// Of two marks on one key, the later in this order counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    /// No reader of this group had a word on it.
    Left(Reverse<Fate>),
    Elsewhere(String),
    NoEffect(String),
    /// With the fact that it gave, which may yet lose to another.
    Taken(Option<Key>),
    NotModelled(String),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Account(BTreeMap<(Origin, String), Mark>);

impl Account {
    pub fn take(&mut self, what: &impl Named) {
        self.mark(what.place(), Mark::Taken(None));
    }

    pub fn take_as(&mut self, what: &impl Named, key: Key) {
        self.mark(what.place(), Mark::Taken(Some(key)));
    }

    pub fn no_effect(&mut self, what: &impl Named, why: impl Into<String>) {
        self.mark(what.place(), Mark::NoEffect(why.into()));
    }

    pub fn not_modelled(&mut self, what: &impl Named, how: impl Into<String>) {
        self.mark(what.place(), Mark::NotModelled(how.into()));
    }

    /// The key has no effect, although it was taken.
    pub fn overrule(&mut self, what: &impl Named, why: &str) {
        self.0.insert(what.place(), Mark::NoEffect(why.to_owned()));
    }

    /// The key has this fate unless a reader marks it.
    pub fn enter(&mut self, what: &impl Named, fate: Fate) {
        self.mark(what.place(), Mark::Left(Reverse(fate)));
    }

    /// The key is set aside with this account, if that is. Otherwise any other word on it counts.
    pub fn claim(&mut self, what: &impl Named) {
        self.enter(what, Fate::Taken);
    }

    pub fn has(&self, what: &impl Named) -> bool {
        self.0.contains_key(&what.place())
    }

    pub fn is_taken(&self, what: &impl Named) -> bool {
        matches!(self.0.get(&what.place()), Some(Mark::Taken(_)))
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(place, mark)| self.mark(place, mark));
    }

    /// Takes in the account of a group or a workload that was not chosen.
    pub fn set_aside(&mut self, other: Self, why: &str) {
        other.0.into_keys().for_each(|place| self.mark(place, Mark::Elsewhere(why.to_owned())));
    }

    /// What `part` took is not played after all.
    pub fn withdraw(&mut self, part: Self, how: &str) {
        let taken = part.0.into_iter().filter(|(_, mark)| matches!(mark, Mark::Taken(_)));
        taken.for_each(|(place, _)| self.mark(place, Mark::NotModelled(how.to_owned())));
    }

    fn mark(&mut self, place: (Origin, String), mark: Mark) {
        // What is supplied here, such as a container's host name, is on no line.
        if place.0.line > 0 && self.0.get(&place).is_none_or(|old| *old < mark) {
            self.0.insert(place, mark);
        }
    }

    /// `outcome` tells what became of the fact that was taken from a line.
    pub fn items(&self, outcome: impl Fn(Key, &Origin) -> Fate) -> Vec<Item> {
        let item = |((origin, key), mark): (&(Origin, String), &Mark)| {
            let fate = match mark.clone() {
                Mark::Left(Reverse(fate)) => fate,
                Mark::Elsewhere(why) | Mark::NoEffect(why) => Fate::NoEffect(why),
                Mark::Taken(fact) => fact.map_or(Fate::Taken, |fact| outcome(fact, origin)),
                Mark::NotModelled(how) => Fate::NotModelled(how),
            };
            Item { origin: origin.clone(), key: shown(key), fate }
        };
        self.0.iter().map(item).collect()
    }
}

/// A broken line can turn a secret into a key, so a key is shown only as far as it looks like a name.
fn shown(key: &str) -> String {
    let odd = pattern!(r"[^\w.%/@,\[\]#-]|[A-Za-z0-9+/]{48}|[A-Za-z]+\d+[A-Za-z]+\d+[A-Za-z]|[A-Z]{2}[a-z][A-Z]{2}");
    let words = pattern!(r"^(?:(?:[A-Z]?[a-z]+)+(?:[-_][a-z]+)*|[A-Z_]+|\d+)(?:\[\d+\])?$");
    let run_on = secret_from(key).filter(|_| !key.split('.').all(|part| words.is_match(part)));
    match odd.find(key).map(|odd| odd.start()).into_iter().chain(run_on).min() {
        Some(end) => format!("{}*", &key[..end]),
        None => key.to_owned(),
    }
}

/// The fate that a table gives to a key. Each row is a pattern and what is said of the keys that match it.
pub(crate) struct Table(regex::RegexSet, Vec<Fate>);

impl Table {
    pub fn new(not_modelled: &[(&str, &str)], no_effect: &[(&str, &str)]) -> Self {
        let patterns = not_modelled.iter().chain(no_effect).map(|row| format!("(?ix){}", row.0));
        let fates = not_modelled.iter().map(|row| Fate::NotModelled(row.1.into()));
        let fates = fates.chain(no_effect.iter().map(|row| Fate::NoEffect(row.1.into())));
        Self(regex::RegexSet::new(patterns).expect("the patterns are valid"), fates.collect())
    }

    pub fn fate(&self, key: &str) -> Option<Fate> {
        self.0.matches(key).iter().next().map(|row| self.1[row].clone())
    }
}
