//! Several listeners in one process: `@KafkaListener`s, Cloud Stream's bindings or SmallRye's channels.

use crate::evidence::{Evidence, Fact, Key, Severity, Topic, Trust, Unusable};

/// Any more are left to the account, as not read.
pub(crate) const MOST_LISTENERS: usize = 200;
pub(crate) const PATTERN: &str =
    "the files do not tell which topics match, so one stands in; add them and set `pattern`";

#[derive(Clone, Debug)]
pub(crate) struct Listener {
    pub topics: Vec<String>,
    /// Only its facts are used.
    pub own: Evidence,
}

impl Listener {
    pub fn concurrency(&self, shared: &Evidence) -> u32 {
        self.own.number(Key::Concurrency).or(shared.number(Key::Concurrency)).map_or(1, |count| count as u32)
    }
}

impl Evidence {
    /// The same evidence, with its facts holding for one listener and not for the whole group.
    pub fn into_listener(mut self) -> Self {
        let own = Self { facts: std::mem::take(&mut self.facts), ..Self::default() };
        self.listeners.push(Listener { topics: self.topics.keys().cloned().collect(), own });
        self
    }

    /// Gives the group the facts that all its listeners share. A single listener is then the group itself.
    pub fn settle_listeners(&mut self) {
        let mut listeners = std::mem::take(&mut self.listeners);
        // The running group has the last word on what is read.
        let is_observed = self.topics.values().any(|topic| topic.complete);
        for listener in &mut listeners {
            listener.topics.retain(|topic| self.topics.contains_key(topic));
        }
        if is_observed && listeners.iter().any(|listener| !listener.topics.is_empty()) {
            listeners.retain(|listener| !listener.topics.is_empty());
        }
        let Some(first) = listeners.first() else { return };
        let same = |one: &Fact, other: &Fact| {
            let is_same_default = one.trust == Trust::Guess && other.trust == Trust::Guess || one.key == Key::Client;
            one.key == other.key
                && (one.origin == other.origin || is_same_default)
                && one.value.as_ref().ok() == other.value.as_ref().ok()
        };
        let is_shared = |fact: &&Fact| listeners.iter().all(|one| one.own.facts.iter().any(|own| same(own, fact)));
        let shared: Vec<Fact> = first.own.facts.iter().filter(is_shared).cloned().collect();
        for (listener, number) in listeners.iter_mut().zip(1..) {
            for fact in
                listener.own.facts.extract_if(.., |own| own.value.is_err() || shared.iter().any(|fact| same(own, fact)))
            {
                if let Err(Unusable(severity, text)) = &fact.value
                    && !shared.iter().any(|one| same(one, &fact))
                {
                    self.note(*severity, Some(&fact.origin), format!("{} {text}", fact.key));
                }
            }
            listener.own.facts.retain(|own| self.fact(own.key).is_none_or(|fact| fact.trust < Trust::Observed));
            if listener.topics.is_empty() && !is_observed {
                listener.topics.push(format!("unknown-{number}"));
            }
        }
        self.merge(Self { facts: shared, ..Self::default() });
        if listeners.len() == 1 || listeners.iter().any(|listener| listener.topics.is_empty()) {
            return;
        }
        for name in listeners.iter().flat_map(|listener| &listener.topics) {
            if !self.topics.contains_key(name) {
                self.note(
                    Severity::Warning,
                    None,
                    format!("a listener's topics are not known, so the topic {name} stands in"),
                );
                self.topics.insert(name.clone(), Topic::default());
            }
        }
        self.listeners = listeners;
    }
}
