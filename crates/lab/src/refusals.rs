//! What the lab cannot play, each with the way to check the rest.

use scenario::{Action, Client, Scenario, Target};
use trace::{PoolId, Protocol, Version};

use crate::Error;
use crate::host::Host;
use crate::load::{BROKERS, Load, MEMBERS, PARTITIONS};
use crate::release::{RELEASES, Release};

/// A broker's `message.max.bytes`, less the batch's own header.
const RECORD_SIZE: u64 = 1_000_000;

pub fn check(scenario: &Scenario) -> Result<(), Error> {
    check_release(scenario.broker.version, "the brokers have", "broker.version")?;
    scenario.pool_ids().try_for_each(|id| check_pool(scenario, id))?;
    check_restarts(scenario)?;
    let Load { members, partitions, .. } = Load::of(scenario);
    if members > MEMBERS || partitions > PARTITIONS {
        let why = format!(
            "one machine plays up to {MEMBERS} members on {PARTITIONS} partitions, and {} has {members} on {partitions}",
            scenario.name
        );
        return refuse(why, "verify a smaller group with the same settings, through --set");
    }
    match scenario.topics.iter().find(|topic| topic.record_size > RECORD_SIZE) {
        Some(topic) => refuse(
            format!("the records of `{}` are larger than a broker takes by default", topic.name),
            format!("add --set topics.{}.record_size=1MB", topic.name),
        ),
        None => Ok(()),
    }
}

fn check_pool(scenario: &Scenario, id: PoolId) -> Result<(), Error> {
    let pool = scenario.pool(id);
    let name = &pool.name;
    if let Some(limit) = Host::of(pool.client).limits.iter().find(|limit| (limit.applies)(pool)) {
        return refuse(limit.why.replace("{pool}", name), limit.help.replace("{pool}", name));
    }
    let mut oldest = scenario.broker.version;
    if pool.client.is_java() {
        check_release(pool.usage.version, &format!("`{name}` has"), &format!("consumers.{name}.client_version"))?;
        oldest = oldest.min(pool.usage.version);
    }
    let is_consumer_protocol = scenario.settings().any(|(of, it, _)| of == id && it.protocol == Protocol::Consumer);
    if is_consumer_protocol && oldest < Version::KIP_848 {
        let why = format!("verify does not play Kafka {oldest}'s preview of KIP-848, which `{name}` uses");
        return refuse(why, format!("raise `version` under [broker] and `client_version` to {}", Version::KIP_848));
    }
    let resubscribes = |action: &Action| matches!(action, Action::Subscribe { target, .. } if may_hit(target, id));
    let is_fixed = matches!(pool.client, Client::Spring | Client::KafkaGo | Client::Kafkajs) || pool.pattern.is_some();
    if is_fixed && scenario.events.iter().any(|event| resubscribes(&event.action)) {
        let why = format!(
            "a `subscribe` event may hit `{name}`, and Spring, kafka-go, KafkaJS and a pattern cannot change topics"
        );
        return refuse(why, "remove the event, or give that pool the Java client and a list of `topics`");
    }
    Ok(())
}

fn may_hit(target: &Target, pool: PoolId) -> bool {
    match target {
        Target::Named(names) => names.iter().any(|named| named.pool() == pool),
        Target::Share(share) => share.pool.is_none_or(|of| of == pool),
        Target::Leader | Target::Random | Target::Holders(_) => true,
    }
}

fn check_release(version: Version, who_has: &str, key: &str) -> Result<(), Error> {
    if Release::find(version).is_some() {
        return Ok(());
    }
    let played = RELEASES.map(|release| release.version);
    let next = played.into_iter().find(|&one| one > version).unwrap_or(Version::NEWEST);
    let why = format!("verify plays Kafka {}, and {who_has} {version}", list(played));
    refuse(why, format!("to check the rest of the scenario, add --set {key}={next}"))
}

fn check_restarts(scenario: &Scenario) -> Result<(), Error> {
    let has = |wanted: fn(&Action) -> bool| scenario.events.iter().any(|event| wanted(&event.action));
    if !has(|action| matches!(action, Action::BrokerRestart { .. })) {
        Ok(())
    } else if has(|action| *action == Action::CoordinatorOutage) {
        let why = "verify cannot stage a `coordinator_outage` on brokers that also have a `broker_restart`";
        refuse(why, "verify each in a scenario of its own")
    } else if scenario.broker.count > BROKERS {
        let why = format!("verify restarts up to {BROKERS} brokers, and there are {}", scenario.broker.count);
        refuse(why, format!("add --set broker.count={BROKERS}"))
    } else {
        Ok(())
    }
}

fn refuse(why: impl Into<String>, help: impl Into<String>) -> Result<(), Error> {
    Err(Error::Refused { why: why.into(), help: help.into() })
}

fn list<const N: usize>(items: [impl ToString; N]) -> String {
    let items = items.map(|item| item.to_string());
    format!("{} and {}", items[..N - 1].join(", "), items[N - 1])
}
