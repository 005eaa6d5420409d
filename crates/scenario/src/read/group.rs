//! Checks on the scenario as a whole.

use std::collections::BTreeSet;

use trace::{MigrationPolicy, Protocol};

use super::Diagnostics;
use crate::document::Node;
use crate::error::{Checked, quote};
use crate::kafka::Settings;
use crate::{Action, Client, Scenario, Start, limits};

/// A stable start claims that the group has formed, so the broker must have let all of its members in.
pub(super) fn check_start(scenario: &Scenario, root: &Node, settings: &[Settings]) -> Checked<()> {
    if scenario.start == Start::Cold {
        return Ok(());
    }
    let cold = "or set start = \"cold\" to see what happens";
    let present: Vec<_> = scenario.pools.iter().zip(settings).filter(|(pool, _)| pool.members() > 0).collect();
    let speaks = |protocol| present.iter().any(|(pool, _)| pool.config.protocol == protocol);
    let broker = |name| &root.get("broker").and_then(|broker| broker.get(name)).unwrap_or(root).at;

    let (mut ids, mut shared) = (BTreeSet::new(), trace::Assignor::ALL.to_vec());
    for (pool, settings) in &present {
        if let Some(id) = pool.config.instance_id.as_ref().filter(|id| !id.contains("{member}"))
            && (pool.members() > 1 || !ids.insert(id))
        {
            let message = format!("members that share the `group.instance.id` {} fence each other", quote(id));
            let fault = settings.origin(&["group.instance.id"]).fault(message);
            return Err(fault.help(format!("put {{member}} in it, which becomes each member's name; {cold}")));
        }
        if pool.config.protocol == Protocol::Classic {
            shared.retain(|assignor| pool.config.assignors.contains(assignor));
        }
        if shared.is_empty() {
            let message = format!("the broker refuses {} with INCONSISTENT_GROUP_PROTOCOL", quote(&pool.name));
            let fault = settings.origin(&["partition.assignment.strategy"]).fault(message);
            return Err(fault.help(format!("list one assignor that every pool has, {cold}")));
        }
    }
    if speaks(Protocol::Classic)
        && speaks(Protocol::Consumer)
        && scenario.broker.migration_policy == MigrationPolicy::Disabled
    {
        let fault =
            broker("group.consumer.migration.policy").fault("the broker refuses to mix the two protocols in a group");
        return Err(fault.help(format!("allow migration, {cold}")));
    }
    let (name, most) = match speaks(Protocol::Consumer) {
        true => ("group.consumer.max.size", scenario.broker.consumer_max_size),
        false => ("group.max.size", scenario.broker.max_size),
    };
    let members: u64 = present.iter().map(|(pool, _)| u64::from(pool.members())).sum();
    if members > u64::from(most) && members <= u64::from(limits::MEMBERS) {
        let fault = broker(name).fault(format!("the broker lets only {most} of the {members} members in"));
        return Err(fault.help(format!("raise {name}, {cold}")));
    }
    Ok(())
}

/// Groups that real KafkaJS breaks, and that are played as if its assignor were Java's.
pub(super) fn note_kafkajs(scenario: &Scenario, diagnostics: &mut Diagnostics) {
    let Some(own) = scenario.pools.iter().find(|pool| pool.client == Client::Kafkajs) else { return };
    let harm = if let Some(other) = scenario.pools.iter().find(|pool| pool.client != Client::Kafkajs) {
        format!("its assignor has a name of its own, so the broker refuses either it or {}", other.client)
    } else if let Some(other) = scenario.pools.iter().find(|pool| pool.topics != own.topics) {
        let (own, other) = (&own.name, &other.name);
        format!("its leader deals only its own topics, to {own} and {other} alike, so partitions go unread")
    } else {
        return;
    };
    diagnostics.note(format!("This group does not work with real KafkaJS, which the run does not show: {harm}."));
}

/// The limits on totals, which no single value breaks.
pub(super) fn check_size(scenario: &Scenario, root: &Node) -> Checked<()> {
    let within = |key: &str, total: f64, limit: f64, what: &str| {
        if total <= limit {
            return Ok(());
        }
        let fault = root.get(key).unwrap_or(root).at.fault(format!("the scenario has {total:.0} {what}"));
        Err(fault.help(format!("the limit is {limit:.0}")))
    };
    let counts = scenario.largest_counts().into_iter().zip(&scenario.pools);
    let members: Vec<f64> =
        counts.map(|(count, pool)| f64::from(count) * f64::from(pool.consumers_per_pod())).collect();
    within("consumers", members.iter().sum(), limits::MEMBERS.into(), "members")?;

    let mut partition_counts: Vec<f64> = scenario.topics.iter().map(|topic| topic.partitions.into()).collect();
    let mut peaks: Vec<f64> = scenario.topics.iter().map(|topic| topic.peak_rate()).collect();
    let (mut after_growth, mut most_topics) = (0.0, 0);
    for event in &scenario.events {
        match &event.action {
            &Action::AddPartitions { topic, partitions } => {
                partition_counts[topic.index()] = partition_counts[topic.index()].max(partitions.into());
                after_growth += f64::from(partitions);
            }
            &Action::SetRate { topic, rate, .. } => peaks[topic.index()] = peaks[topic.index()].max(rate),
            Action::Subscribe { topics, .. } => most_topics = most_topics.max(topics.len()),
            _ => {}
        }
    }
    let subscriptions =
        members.iter().zip(&scenario.pools).map(|(members, pool)| members * pool.topics.len().max(most_topics) as f64);
    within("consumers", subscriptions.sum(), limits::SUBSCRIPTIONS as f64, "subscriptions (members times topics)")?;
    within("topics", partition_counts.iter().sum(), limits::PARTITIONS.into(), "partitions")?;
    within("events", after_growth, 4.0 * f64::from(limits::PARTITIONS), "partitions over all `add_partitions` events")?;

    let (mut records, mut bytes) = (0.0, 0.0);
    for (topic, peak) in scenario.topics.iter().zip(peaks) {
        let most = peak * scenario.duration.secs_f64() + topic.backlog as f64;
        records += most;
        bytes += most * topic.record_size as f64;
    }
    within("topics", records, limits::RECORDS, "records at its peak rate")?;
    within("topics", bytes, limits::BYTES, "bytes at its peak rate")
}
