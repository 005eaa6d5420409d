//! A Kafka Connect sink as a plain group, after `Worker.baseConsumerConfigs` and `WorkerSinkTask`. Its tasks are the
//! members. How Connect deals tasks to workers is not modelled.

use super::document::Entry;
use super::property::{self, Spelling, concurrency};
use super::reader::{Reader, count};
use crate::evidence::{Key, Trust};
use crate::listener::PATTERN;
use crate::{Error, pattern};

pub(super) fn is_in(entries: &[Entry]) -> bool {
    let sign = pattern!(r"^(?:(?:config\.)?connector\.class|offset\.storage\.(?:topic|file\.filename))$");
    entries
        .iter()
        .any(|entry| sign.is_match(&entry.key) || entry.key == "kind" && entry.value.as_deref() == Ok("KafkaConnector"))
}

/// Reads a connector, as properties, as the REST API's JSON or as Strimzi's resource, or else a worker's properties.
pub(super) fn read(entries: &[&Entry], reader: &mut Reader) -> Result<(), Error> {
    let setting = |entry: &Entry| pattern!(r"^(?:spec\.)?(?:config\.)?|^").replace(&entry.key, "").into_owned();
    let get = |keys: &[&str]| entries.iter().copied().rfind(|entry| keys.contains(&&*setting(entry)));
    let class = get(&["connector.class", "class"]);
    let Some(origin) = class.or(entries.first().copied()).map(|entry| &entry.origin) else { return Ok(()) };
    // A connector's overrides win over its worker's file, in whichever order they are given.
    let (prefix, trust) =
        if class.is_some() { ("consumer.override.", Trust::Deployed) } else { ("consumer.", Trust::File) };
    reader.trust = trust;
    reader.evidence.set(Key::Client, "java", origin, Trust::File).remark("under Kafka Connect");
    reader.default(Key::Config("enable.auto.commit"), false, origin, "Connect's default");
    reader.default(Key::Config(property::RESET), "earliest", origin, "Connect's default");
    reader.default(Key::Pool("commit"), "auto", origin, "a sink task commits on a timer, between polls");
    let interval = Key::Config("auto.commit.interval.ms");
    reader.default(interval, 60_000, origin, "Connect's offset.flush.interval.ms");
    // `errors.tolerance` covers converters and transforms only. Any other error of `put` ends the task.
    let retried = "a sink retries a RetriableException from put(), and skips nothing";
    reader.default(Key::Errors("retry"), "pause", origin, retried);
    reader.default(Key::Errors("attempts"), "unlimited", origin, retried);
    // `RETRY_BACKOFF_MS_DEFAULT` in kafka-connect-jdbc's `JdbcSinkConfig`.
    let backoff = "assumed: each connector has its own, and this is the JDBC sink's default";
    reader.default(Key::Errors("backoff"), "3s", origin, backoff);
    let auto_commit = get(&[&format!("{prefix}enable.auto.commit")]).and_then(|entry| entry.value.as_deref().ok());
    let commits_itself = auto_commit.is_some_and(|text| text.eq_ignore_ascii_case("true"));
    let text = "a Kafka Connect sink is read as a plain group of its tasks; Connect's own rebalances, which move \
        tasks between workers, can lengthen a restart";
    reader.evidence.account.not_modelled(&(origin, "connect.rebalances"), text);

    if let Some(class) = class {
        match (get(&["topics"]), get(&["topics.regex"])) {
            (Some(topics), _) => reader.topics(topics),
            (_, Some(pattern)) => reader.evidence.account.not_modelled(pattern, PATTERN),
            _ => return Err(Error::OtherKind(origin.clone(), "a Kafka Connect connector that reads no topics".into())),
        }
        reader.evidence.account.take(class);
        if let Some(entry) = get(&["name", "metadata.name"]) {
            let group = |name: String| if name.is_empty() { name } else { format!("connect-{name}") };
            property::take_group(reader.scope.resolve(entry).map(group), entry, &mut reader.evidence);
        }
        reader.default(Key::Replicas, 1, origin, "Connect's default for tasks.max");
        reader.take(get(&["tasksMax"]).or(get(&["tasks.max"])), Key::Replicas, concurrency);
    } else {
        reader.take(get(&["offset.flush.interval.ms"]), interval, count);
    }
    for &entry in entries {
        let key = setting(entry);
        match key.strip_prefix(prefix) {
            Some("group.id") => {
                reader.evidence.group = None;
                reader.group(entry);
            }
            Some("auto.commit.interval.ms") if !commits_itself => {
                reader.evidence.account.no_effect(entry, "a sink commits by its worker's offset.flush.interval.ms");
            }
            Some(name) => {
                property::named(name).into_iter().for_each(|name| reader.property(name, entry, Spelling::Java))
            }
            None if pattern!(r"^(?:errors|consumer)\.|flush|shutdown|rebalance|batch|retr").is_match(&key) => {}
            None => {
                let why = format!("of Connect's settings, only those under `{prefix}` reach a sink's consumer");
                reader.evidence.account.no_effect(entry, why);
            }
        }
    }
    Ok(())
}
