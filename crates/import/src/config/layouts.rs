//! Files that say something by where a key stands: maps of topics and Micronaut's groups.

use super::document::Entry;
use super::keys::is_output;
use super::placeholder::{Scope, is_secret};
use super::property::take_topics;
use crate::evidence::{Evidence, short_list};
use crate::pattern;

/// Whether this is one of a map of topics, such as `app.topics.payments` or `Topics:Orders`.
pub(super) fn is_in_topic_map(key: &str) -> bool {
    let found = pattern!(r"(?i)(?:(?:^|[._:])topics|[._:]topic)[._:]+([\w-]+)(?:\.name)?$").captures(key);
    let setting =
        pattern!(r"(?i)^(?:names?|.*(?:pattern|regex|prefix|suffix|policy|compression|type|strategy|format).*)$");
    found.is_some_and(|found| !setting.is_match(&found[1])) && !is_secret(key)
}

/// A map does not say which topics are read. If it `is_all_there_is`, those are taken whose keys do not mark them as
/// written to.
pub(super) fn read_topic_map(map: &[&Entry], is_all_there_is: bool, scope: &mut Scope, evidence: &mut Evidence) {
    let (mut taken, mut left) = (Vec::new(), Vec::new());
    for &entry in map.iter().take(1_000) {
        match scope.resolve(entry) {
            // A count, a time or a switch is a setting of the topics.
            Ok(value) if pattern!(r"(?i)^(?:[0-9.-]+[a-z]{0,2}|true|false|)$").is_match(&value) => {}
            Ok(value) if is_all_there_is && !is_output(&entry.key) && scenario::is_legal_name(&value) => {
                take_topics(Ok(value), entry, evidence);
                taken.push(entry);
            }
            _ => left.push(entry),
        }
    }
    let outcomes = [
        (taken, "the group is taken to read", "take out any topic that it only writes to"),
        (left, "nothing says that the group reads these topics, so they are left out:", "add any that it does read"),
    ];
    for (entries, outcome, help) in outcomes {
        let Some(first) = entries.first() else { continue };
        let keys = short_list(entries.iter().map(|entry| format!("`{}`", entry.key)), 10);
        evidence.warn(&first.origin, format!("{outcome} {keys}; {help}"));
    }
}

pub(super) fn is_micronaut(entries: &[&Entry]) -> bool {
    let sign = pattern!(r"^(?:micronaut\.|kafka\.bootstrap\.servers|kafka\.consumers\.default\.)");
    entries.iter().any(|entry| sign.is_match(&entry.key))
}

/// The group and the property in Micronaut's `kafka.consumers.GROUP.PROPERTY`.
pub(super) fn micronaut_group(key: &str) -> Option<(&str, &str)> {
    let (group, property) = key.strip_prefix("kafka.consumers.")?.split_once('.')?;
    (group != "default" && group.parse::<u32>().is_err()).then_some((group, property))
}
