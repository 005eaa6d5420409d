//! A broker's `server.properties`.

use scenario::broker_properties;

use super::document::Entry;
use crate::evidence::{Evidence, Key, Severity, Trust, Unusable, release};
use crate::pattern;

const VERSION: Key = Key::Broker("version");

pub(crate) fn read(entries: &[&Entry]) -> Evidence {
    let mut evidence = Evidence::default();
    let given = |key: &str| entries.iter().copied().rfind(|entry| entry.key == key && entry.value.as_deref() != Ok(""));
    if let Some(rack) = given("broker.rack") {
        evidence.look_for_unmodelled(rack);
    }
    if let Some(entry) = given("zookeeper.connect") {
        evidence.set(VERSION, "3.9", &entry.origin, Trust::Guess).remark("the last release with ZooKeeper");
        evidence.account.take(entry);
    }
    if let Some(entry) = given("inter.broker.protocol.version") {
        match entry.value.as_deref().ok().and_then(release) {
            Some(version) => {
                evidence.set(VERSION, version, &entry.origin, Trust::Guess).remark("inter.broker.protocol.version");
                evidence.account.take(entry);
            }
            None => evidence.account.not_modelled(entry, "only brokers from 3.0 on are, so a newer one stands in"),
        }
    }
    let storage = pattern!(
        r"^(?:log\.|num\.|socket\.|zookeeper\.|transaction\.|controller\.|inter\.broker\.|(?:advertised\.)?listener|(?:broker|node)\.id$|process\.roles$)"
    );
    for &entry in entries {
        if let Some(definition) = broker_properties().iter().find(|definition| definition.name == entry.key) {
            let value = entry.value.as_ref().ok().and_then(|text| definition.check(text).ok());
            let value = value.map(|text| text.parse::<i64>().map_or(text.into(), Into::into));
            let unusable = || Unusable(Severity::Warning, "is left out: its value is not one that is modelled".into());
            evidence.set_checked(Key::Broker(definition.name), value.ok_or_else(unusable), &entry.origin, Trust::File);
            evidence.account.take_as(entry, Key::Broker(definition.name));
        } else if storage.is_match(&entry.key) {
            evidence.account.no_effect(entry, "it concerns the broker's storage, threads or addresses, not its groups");
        }
    }
    evidence
}
