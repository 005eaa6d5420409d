//! Signs of what is not modelled: share groups and Kafka Streams, which get no answer, and racks.

use scenario::other_kind_of_group;

use crate::config::document::Entry;
use crate::evidence::{Evidence, Key, Trust};
use crate::{Error, Origin, pattern};

pub(crate) const SHARE: &str = "share";
pub(crate) const STREAMS: &str = "streams";

impl Evidence {
    /// Its group is of this `group.type`.
    pub fn saw_group_type(&mut self, name: &str, origin: &Origin) {
        self.saw_other_kind("group.type", name, origin);
    }

    /// Whether the property shows that its group is no consumer group.
    pub fn saw_other_kind(&mut self, property: &str, value: &str, origin: &Origin) -> bool {
        let kind = other_kind_of_group(property, value.trim_matches(['[', ']']));
        kind.map(|kind| self.set(Key::OtherKind, kind, origin, Trust::File)).is_some()
    }

    pub fn saw_rack(&mut self, origin: &Origin) {
        self.warn(
            origin,
            "racks are not modelled: every member fetches from the leader, and no assignor looks at racks",
        );
    }

    /// Looks at a setting under any prefix, also as a variable.
    pub fn look_for_unmodelled(&mut self, entry: &Entry) {
        let (key, value) = (entry.key.to_lowercase().replace(['_', '-'], "."), entry.value.as_deref());
        if pattern!(r"(?:^|\.)(?:client|broker)\.rack$").is_match(&key) && value != Ok("") {
            self.saw_rack(&entry.origin);
            self.account.not_modelled(entry, "fetches from a near replica may be a little faster");
        } else if let Some(property) = pattern!(r"\b(?:group\.type|share\.ac\w+\.mode)$").find(&key) {
            self.saw_other_kind(property.as_str(), value.unwrap_or_default(), &entry.origin);
        } else if let Some(kind) = streams_setting(entry) {
            // The same application may have a plain consumer too, so this is only a hint. The id names the group.
            let id = value.ok().filter(|_| key.ends_with("application.id"));
            if id.is_some() || self.fact(Key::OtherKind).is_none() {
                self.set(Key::OtherKind, kind, &entry.origin, Trust::Guess).remark(id.unwrap_or_default());
            }
        }
    }

    /// Fails if the group is of another kind. `consumers` is its name, if the user or the settings gave it as a plain
    /// consumer's.
    pub fn refuse_other_kinds(&mut self, consumers: Option<&str>) -> Result<(), Error> {
        let Some(fact) = self.fact(Key::OtherKind).cloned() else { return Ok(()) };
        let kind = self.text(Key::OtherKind).unwrap_or_default().to_owned();
        if fact.trust > Trust::Guess || consumers.is_none_or(|group| group == fact.remark) {
            return Err(Error::OtherKind(fact.origin, kind));
        }
        self.warn(&fact.origin, format!("this shows {kind}, which is not modelled: only the plain consumer is read"));
        Ok(())
    }
}

/// The kind of group, if the entry is a setting of Kafka Streams.
pub(crate) fn streams_setting(entry: &Entry) -> Option<&'static str> {
    match pattern!(r"(?i)kafka[._-]?streams[._]").is_match(&entry.key) {
        true => other_kind_of_group("group.type", STREAMS),
        false => other_kind_of_group(&entry.key, ""),
    }
}
