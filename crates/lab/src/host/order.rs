//! What the driver tells a host to do, as lines of JSON on its standard input.

use std::collections::BTreeMap;

use scenario::{AckMode, Client, Pool, Property, Retry, Then};
use serde::Serialize;
use trace::{CommitMode, Committable, ConsumerConfig, Matcher, OnClose, Stream, Time};

use super::Host;

/// What a commit may take beside the network's latency. A retry waits for longer.
const COMMIT_SLACK: Time = Time::from_ms(50);
/// A host is told this many back-offs, and repeats the last.
const BACKOFFS: u32 = 1_000;

/// `Begin` follows once the group has formed: the consumer scatters its timers, and does real work from t = 0.
#[derive(Serialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum Order {
    Start(Box<App>),
    Begin { work_from: Time },
    Stop,
    Block { micros: Time },
    Slow { factor: f64 },
    Fail { share: f64 },
    Subscribe { topics: Vec<String> },
}

/// One consumer's application.
#[derive(Serialize)]
pub struct App {
    pub name: String,
    pub topics: Vec<String>,
    /// Who matches the topics' names, if they are subscribed to by a pattern.
    pub matcher: Option<&'static str>,
    pub errors: Errors,
    pub config: BTreeMap<&'static str, String>,
    pub work_from: Time,
    /// A commit that blocks for longer has not been answered at its first attempt.
    pub commit_patience: Time,
    /// Draws from each distribution, to be used in turn.
    costs: BTreeMap<&'static str, Vec<Time>>,
    commit: &'static str,
    on_close: &'static str,
    /// Whether a record may be committed before its work is done.
    commits_on_delivery: bool,
    store_offsets: bool,
    block_rebalance_on_poll: bool,
    blocks_event_loop: bool,
    max_records: u32,
    workers: u32,
    queue: u32,
    drain_timeout: Time,
    commit_interval: Time,
    poll_timeout: Time,
    call_timeout: Time,
    report_polls: bool,
    container: Container,
}

/// What fails, and what the application does then.
#[derive(Serialize)]
pub struct Errors {
    /// The real offsets of the records of `errors.rate`, by `topic:partition`.
    pub records: BTreeMap<String, Vec<i64>>,
    /// Whether their failures are only counted.
    routine: bool,
    attempts: u32,
    backoffs: Vec<Time>,
    retry: &'static str,
    exits: bool,
}

/// Spring's `ContainerProperties`.
#[derive(Serialize)]
struct Container {
    ack_mode: &'static str,
    ack_count: u32,
    ack_time: Time,
    sync_commits: bool,
    immediate_stop: bool,
    idle_between_polls: Time,
}

impl App {
    /// The caller adds the consumer's name, ids, topics and servers.
    pub fn new(pool: &Pool, settings: &ConsumerConfig, properties: &[Property], stream: &mut Stream) -> Self {
        // The properties are only those that the model reads, so never a server, a class to load or a secret. The rest
        // are left to the real client, which also tests the model's defaults.
        let given = properties.iter().filter(|property| property.given);
        let mut config: BTreeMap<_, _> = given.map(|property| (property.name, property.value.to_string())).collect();
        // The client would commit what workers have not finished, so their application keeps the timer itself.
        // So does Spring's container, under its `time` ack mode.
        let by_container =
            pool.client == Client::Spring && settings.policies.commit.committable == Committable::Processed;
        let by_client = settings.commit == CommitMode::Auto && pool.workers == 0 && !by_container;
        config.insert("enable.auto.commit", by_client.to_string());
        config.insert("enable.metrics.push", false.to_string());
        let auto_store = Host::of(pool.client).auto_offset_store;
        let turned_off = auto_store.filter(|_| settings.policies.commit.committable != Committable::Delivered);
        config.extend(turned_off.map(|property| (property, false.to_string())));
        let costs = [
            ("record", pool.process_time, 20_000),
            ("batch", pool.batch_time, 5_000),
            ("assign", pool.on_assign, 100),
            ("revoke", pool.on_revoke, 100),
            ("assign_each", pool.on_assign_per_partition, 1_000),
            ("revoke_each", pool.on_revoke_per_partition, 1_000),
            ("startup", pool.startup_time, 1),
            ("shutdown", pool.shutdown_time, 1),
        ];
        let costs = costs.map(|(name, cost, draws)| {
            let draws = if cost.constant().is_some() { 1 } else { draws };
            (name, (0..draws).map(|_| cost.draw_time(stream)).collect())
        });
        Self {
            name: String::new(),
            topics: Vec::new(),
            matcher: settings.pattern.map(|matcher| if matcher == Matcher::Broker { "broker" } else { "client" }),
            errors: Errors::of(pool),
            config,
            work_from: Time::NEVER,
            commit_patience: COMMIT_SLACK,
            costs: costs.into(),
            commit: match settings.commit {
                CommitMode::Auto => "auto",
                CommitMode::Sync => "sync",
                CommitMode::Async => "async",
            },
            on_close: match settings.on_close {
                OnClose::Default => "DEFAULT",
                OnClose::LeaveGroup => "LEAVE_GROUP",
                OnClose::RemainInGroup | OnClose::NoLeave => "REMAIN_IN_GROUP",
            },
            commits_on_delivery: settings.policies.commit.committable == Committable::Delivered,
            store_offsets: turned_off.is_some(),
            block_rebalance_on_poll: pool.usage.block_rebalance_on_poll,
            blocks_event_loop: pool.usage.blocks_event_loop,
            max_records: settings.max_poll_records,
            workers: pool.workers,
            queue: pool.queue,
            drain_timeout: pool.drain_timeout,
            commit_interval: settings.auto_commit_interval,
            poll_timeout: pool.poll_timeout,
            call_timeout: pool.call_timeout.unwrap_or(Time::NEVER),
            report_polls: pool.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.liveness.is_some()),
            container: Container::of(pool),
        }
    }
}

impl Errors {
    fn of(pool: &Pool) -> Self {
        // Real Spring rounds its sleeps by itself.
        let unrounded = Pool { client: Client::Java, ..pool.clone() };
        Self {
            records: BTreeMap::new(),
            routine: pool.fails_routinely(),
            attempts: pool.errors.attempts,
            backoffs: (1..=pool.errors.attempts.min(BACKOFFS)).map(|failures| unrounded.backoff(failures)).collect(),
            retry: match pool.errors.retry {
                Retry::Seek => "seek",
                Retry::InPlace => "in_place",
                Retry::Pause => "pause",
            },
            exits: pool.errors.then == Then::Exit,
        }
    }
}

impl Container {
    fn of(pool: &Pool) -> Self {
        Self {
            ack_mode: match pool.usage.ack_mode {
                AckMode::Batch => "BATCH",
                AckMode::Record => "RECORD",
                AckMode::Time => "TIME",
                AckMode::Count => "COUNT",
                AckMode::CountTime => "COUNT_TIME",
                AckMode::Manual => "MANUAL",
                AckMode::ManualImmediate => "MANUAL_IMMEDIATE",
            },
            ack_count: pool.ack_count,
            ack_time: pool.usage.ack_time,
            sync_commits: pool.usage.commit != Some(CommitMode::Async),
            immediate_stop: pool.immediate_stop,
            idle_between_polls: pool.idle_between_polls,
        }
    }
}
