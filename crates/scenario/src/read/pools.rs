use trace::{CommitMode, PoolId, Time, TopicId};

use super::{Findings, pods, topics};
use crate::document::Node;
use crate::error::{Checked, quote};
use crate::kafka::{Broker, Settings};
use crate::{AckMode, Client, Distribution, Kubernetes, OnCommitFailure, Pool, Topic, Usage, keys, limits};

/// The keys that only one client has.
const CLIENT_KEYS: [(&str, Client); 5] = [
    ("ack_mode", Client::Spring),
    ("ack_time", Client::Spring),
    ("batch_size", Client::Librdkafka),
    ("rebalance_callback", Client::Librdkafka),
    ("block_rebalance_on_poll", Client::FranzGo),
];

/// Each pool, with the settings that its rollouts will build on.
pub(super) fn read(
    root: &Node,
    topics: &[Topic],
    broker: &Broker,
    findings: &mut Findings,
) -> Checked<Vec<(Pool, Settings)>> {
    let tables = super::named_tables(root, "consumers", limits::POOLS, "[consumers.worker] with count = 3")?;
    let client = |table: &Node| table.or("client", Client::Java, |client| client.choice(keys::CLIENTS));
    let clients = tables.iter().map(client).collect::<Checked<Vec<_>>>()?;
    let sharers: Vec<Client> = Client::ALL.into_iter().filter(|client| clients.contains(client)).collect();
    for client in sharers.iter().filter(|client| !client.is_recorded()) {
        findings.note(format!("The {client} client's profile was read from its source; no recording checks it."));
    }
    let mut pools = Vec::new();
    for (table, client) in tables.iter().zip(clients) {
        table.only(keys::POOL)?;
        check_name(table, tables)?;
        let usage = usage(table, client, findings)?;
        let mut settings = Settings::new(client, usage);
        settings.apply(root.get("config"), &sharers, findings);
        settings.apply(table.get("config"), &[], findings);
        settings.apply_commit(&table.get("commit").unwrap_or(table).at, findings);
        let config = settings.config();
        findings.faults.extend(settings.refusals(&config, broker, &table.key));

        let cost = |key| table.or(key, Distribution::ZERO, Node::distribution);
        let workers = table.or("workers", 0, |workers| workers.whole(0..=limits::MEMBERS))?;
        let autoscale = table.optional("autoscale", pods::autoscale)?;
        let kubernetes = table.optional("kubernetes", |table| pods::kubernetes(table, findings))?;
        let all_topics = || (0..topics.len() as u32).map(TopicId).collect();
        let subscribed = table.optional("topics", |names| topics::list(topics, names))?.unwrap_or_else(all_topics);
        let transactions = subscribed.iter().filter_map(|id| topics[id.index()].transaction_interval);
        let usual_poll_timeout = Time::from_secs(if client == Client::Spring { 5 } else { 1 });
        let pool = Pool {
            name: table.key.clone(),
            count: table.required("count", "3")?.whole(0..=limits::MEMBERS)?,
            transaction_interval: transactions.max().unwrap_or_default(),
            topics: subscribed,
            client,
            properties: settings.properties(),
            usage,
            process_time: cost("process_time")?,
            batch_time: cost("batch_time")?,
            call_timeout: table.or("call_timeout", None, Node::limit)?,
            workers,
            queue: table.or("queue", 0, |queue| queue.whole(0..=i32::MAX as u32))?.max(workers.min(1)),
            drain_timeout: table.or("drain_timeout", Time::ZERO, Node::time)?,
            commit_each_record: usage.ack_mode == AckMode::Record && config.commit == CommitMode::Sync,
            on_commit_failure: table
                .or("on_commit_failure", OnCommitFailure::Continue, |word| word.choice(keys::COMMIT_FAILURES))?,
            on_assign: cost("on_assign")?,
            on_revoke: cost("on_revoke")?,
            on_assign_per_partition: cost("on_assign_per_partition")?,
            on_revoke_per_partition: cost("on_revoke_per_partition")?,
            startup_time: cost("startup_time")?,
            shutdown_time: cost("shutdown_time")?,
            // A loop around `poll(0)` spins, and Kafka's clock counts milliseconds.
            poll_timeout: table.or("poll_timeout", usual_poll_timeout, Node::time)?.max(Time::from_ms(1)),
            kubernetes: kubernetes.or_else(|| autoscale.is_some().then(Kubernetes::default)),
            autoscale,
            config,
        };
        pools.push((pool, settings));
    }
    Ok(pools)
}

/// A pool's name must not be taken for another kind of target.
fn check_name(table: &Node, all: &[Node]) -> Checked<()> {
    let name = table.key.as_str();
    let complaint = if name.is_empty() || name.len() > 200 || name.contains(char::is_control) {
        "it must be one line of 1 to 200 bytes"
    } else if ["leader", "random"].iter().any(|word| word.eq_ignore_ascii_case(name)) {
        "that word is a target of its own"
    } else if all.iter().any(|other| numbers_after(&other.key, name).is_some()) {
        "it is the name of another pool's member"
    } else {
        return Ok(());
    };
    Err(table.key_at.fault(format!("a pool cannot be called {}: {complaint}", quote(name))).help("choose another name"))
}

fn usage(table: &Node, client: Client, findings: &mut Findings) -> Checked<Usage> {
    let default = Usage::default();
    let own = |key| table.get(key).filter(|_| CLIENT_KEYS.contains(&(key, client)));
    for (key, owner) in CLIENT_KEYS {
        if table.get(key).is_some() && owner != client {
            findings.note(format!("`{key}` has no effect on the {client} client; only {owner} has it."));
        }
    }
    if own("ack_mode").is_some_and(|mode| mode.says(&["count", "count_time"])) {
        findings.note(
            "Spring's counting ack modes commit after each batch here. An ack count above a batch repeats more records."
                .to_owned(),
        );
    }
    Ok(Usage {
        commit: table.optional("commit", |word| word.choice(keys::COMMITS))?,
        on_close: table.or("on_close", default.on_close, |word| word.choice(keys::CLOSES))?,
        ack_mode: own("ack_mode").map_or(Ok(default.ack_mode), |word| word.choice(keys::ACK_MODES))?,
        ack_time: own("ack_time").map_or(Ok(default.ack_time), Node::interval)?,
        batch_size: own("batch_size").map(|size| size.whole(1..=i32::MAX as u32)).transpose()?,
        rebalance_callback: own("rebalance_callback").map_or(Ok(default.rebalance_callback), Node::flag)?,
        block_rebalance_on_poll: own("block_rebalance_on_poll")
            .map_or(Ok(default.block_rebalance_on_poll), Node::flag)?,
    })
}

pub(super) fn named(pools: &[Pool], name: &str) -> Option<PoolId> {
    pools.iter().position(|pool| pool.name == name).map(|index| PoolId(index as u32))
}

/// A member's name, taken apart: `worker-3`, or in a pod with several consumers `worker-3-1`.
pub(super) struct MemberName {
    pub pool: PoolId,
    pub number: u32,
    pub in_pod: Option<u32>,
}

pub(super) fn member(pools: &[Pool], name: &str) -> Option<MemberName> {
    pools.iter().enumerate().find_map(|(index, pool)| {
        let ((number, in_pod), consumers) = (numbers_after(&pool.name, name)?, pool.consumers_per_pod());
        let exists = in_pod.is_none_or(|in_pod| consumers > 1 && in_pod < consumers);
        exists.then_some(MemberName { pool: PoolId(index as u32), number, in_pod })
    })
}

fn numbers_after(pool: &str, name: &str) -> Option<(u32, Option<u32>)> {
    let number = |digits: &str| digits.parse::<u32>().ok().filter(|number| number.to_string() == digits);
    let numbers = name.strip_prefix(pool)?.strip_prefix('-')?;
    match numbers.split_once('-') {
        Some((pod, consumer)) => Some((number(pod)?, Some(number(consumer)?))),
        None => Some((number(numbers)?, None)),
    }
}
