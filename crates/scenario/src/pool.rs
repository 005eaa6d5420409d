//! `[consumers.NAME]`.

use std::sync::LazyLock;

use trace::{CommitMode, ConsumerConfig, OnClose, Time, TopicId};

use crate::document::Node;
use crate::error::Checked;
use crate::format::{choice, flag, interval, limit, time, whole};
use crate::keys::{Shape, Words};
use crate::parameters::distribution;
use crate::table::{Field, custom, section, table};
use crate::{Autoscale, Client, Distribution, Kubernetes, Property, Topic, limits, topic, write};

table! {
    /// Consumers that run the same code with the same settings.
    pub struct Pool {
        name: String = String::new(),
        /// The subscription, in order.
        topics: Vec<TopicId> = Vec::new(),
        /// The longest `transaction_interval` among those topics, or zero.
        transaction_interval: Time = Time::ZERO,
        config: ConsumerConfig = ConsumerConfig::default(),
        /// The same settings under the client's own names.
        properties: Vec<Property> = Vec::new(),
        usage: Usage = Usage::default(),
        /// Spring's `RECORD` ack mode: [`CommitMode::Sync`] after each record rather than each batch.
        commit_each_record: bool = false,
    }
    static POOL: Table<Pool, [Topic]> {
        /// Members at t = 0, or pods on Kubernetes.
        count: u32 = 0 => whole(0..=limits::MEMBERS), required("3");
        /// The subscription. Default: all topics.
        topics => custom(
            Shape::Names,
            |pool, names, all| topic::read_list(all, names).map(|topics| pool.topics = topics),
            |pool, all| (pool.topics.len() < all.len()).then(|| topic::write_list(all, &pool.topics)),
        );
        /// The client library. Default java.
        client: Client = Client::Java => choice(&CLIENTS);
        /// Work for each record.
        process_time: Distribution = Distribution::ZERO => distribution();
        /// Work before the records of each poll that returns any.
        batch_time: Distribution = Distribution::ZERO => distribution();
        /// The handler gives up on a record after this long.
        call_timeout: Option<Time> = None => limit();
        /// Handlers in a pool behind the polling thread.
        workers: u32 = 0 => whole(0..=limits::MEMBERS);
        /// Polling pauses when this many records wait for a worker.
        queue: u32 = 0 => whole(0..=i32::MAX as u32);
        /// How long a revoke waits for the workers.
        drain_timeout: Time = Time::ZERO => time();
        /// How offsets are committed. Default: by enable.auto.commit.
        commit => choice(COMMITS).optional().at(|pool| &mut pool.usage.commit), early();
        /// What the application does. Default continue.
        on_commit_failure: OnCommitFailure = OnCommitFailure::Continue => choice(COMMIT_FAILURES);
        /// Work in an assign callback that is handed partitions.
        on_assign: Distribution = Distribution::ZERO => distribution();
        /// Work in a revoke callback that is handed partitions.
        on_revoke: Distribution = Distribution::ZERO => distribution();
        /// Adds to on_assign.
        on_assign_per_partition: Distribution = Distribution::ZERO => distribution();
        /// Adds to on_revoke.
        on_revoke_per_partition: Distribution = Distribution::ZERO => distribution();
        /// From the start of the process to the first poll.
        startup_time: Distribution = Distribution::ZERO => distribution();
        /// From the last batch to close().
        shutdown_time: Distribution = Distribution::ZERO => distribution();
        /// The argument of poll(). Default 1s, or 5s for spring.
        poll_timeout: Time = Time::from_secs(1) => time();
        /// Whether close() leaves the group. By default, unless static.
        on_close => choice(CLOSES).at(|pool| &mut pool.usage.on_close), early();
        /// spring: when the container commits. Default batch.
        ack_mode => choice(ACK_MODES).at(|pool| &mut pool.usage.ack_mode), only(Client::Spring);
        /// spring: the interval of the time ack mode. Default 5s.
        ack_time => interval().at(|pool| &mut pool.usage.ack_time), only(Client::Spring);
        /// librdkafka: the most records that one call returns. Default 1.
        batch_size => whole(1..=i32::MAX as u32).optional().at(|pool| &mut pool.usage.batch_size),
            only(Client::Librdkafka);
        /// librdkafka: rebalances wait for a poll, as in most bindings. Default true.
        rebalance_callback => flag().at(|pool| &mut pool.usage.rebalance_callback), only(Client::Librdkafka);
        /// franz-go: rebalances wait for the batch in hand. Default false.
        block_rebalance_on_poll => flag().at(|pool| &mut pool.usage.block_rebalance_on_poll), only(Client::FranzGo);
        /// Overrides [config] for this pool.
        config => section(Shape::ConsumerProperties, |pool, _| Some(write::config(&pool.properties)));
        /// Runs the pool as pods.
        kubernetes: Option<Kubernetes> = None => Kubernetes::format().optional();
        /// KEDA's Kafka scaler over an HPA.
        autoscale: Option<Autoscale> = None => Autoscale::format().optional();
    }
}

impl Field<Pool, [Topic]> {
    /// Marks a key of [`Usage`] that only one client has.
    fn only(mut self, owner: Client) -> Self {
        self.ignored = Box::new(move |&Pool { client, .. }| {
            (client != owner).then(|| format!("has no effect on the {client} client; only {owner} has it."))
        });
        self.early()
    }
}

static CLIENTS: LazyLock<Vec<(&str, Client)>> =
    LazyLock::new(|| Client::ALL.map(|client| (&*client.to_string().leak(), client)).to_vec());
const COMMITS: Words<CommitMode> =
    &[("auto", CommitMode::Auto), ("sync", CommitMode::Sync), ("async", CommitMode::Async)];
const CLOSES: Words<OnClose> =
    &[("default", OnClose::Default), ("leave_group", OnClose::LeaveGroup), ("remain_in_group", OnClose::RemainInGroup)];

/// How the application uses its client, beyond properties. [`Pool::config`] already reflects all this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// How offsets are committed. With `None`, `enable.auto.commit` decides.
    pub commit: Option<CommitMode>,
    pub on_close: OnClose,
    pub ack_mode: AckMode,
    pub ack_time: Time,
    /// The count that a librdkafka application passes to a batch call.
    pub batch_size: Option<u32>,
    pub rebalance_callback: bool,
    pub block_rebalance_on_poll: bool,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            commit: None,
            on_close: OnClose::Default,
            ack_mode: AckMode::Batch,
            ack_time: Time::from_secs(5),
            batch_size: None,
            rebalance_callback: true,
            block_rebalance_on_poll: false,
        }
    }
}

/// When Spring's container commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AckMode {
    Batch,
    Record,
    Time,
}

const ACK_MODES: Words<AckMode> = &[
    ("batch", AckMode::Batch),
    ("record", AckMode::Record),
    ("time", AckMode::Time),
    ("manual", AckMode::Batch),
    ("manual_immediate", AckMode::Record),
    // With Spring's default count of 1, these commit between any two polls.
    ("count", AckMode::Batch),
    ("count_time", AckMode::Batch),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnCommitFailure {
    Continue,
    Exit,
}

const COMMIT_FAILURES: Words<OnCommitFailure> =
    &[("continue", OnCommitFailure::Continue), ("exit", OnCommitFailure::Exit)];

impl Pool {
    /// A pool with the name and the client of `table`, and that client's defaults.
    pub(crate) fn with_defaults(table: &Node, topics: &[Topic]) -> Checked<Self> {
        let client = table.or("client", Client::Java, |client| client.choice(&CLIENTS))?;
        let default = Self::default();
        let poll_timeout = if client == Client::Spring { Time::from_secs(5) } else { default.poll_timeout };
        let topics = (0..topics.len() as u32).map(TopicId).collect();
        Ok(Self { name: table.key.clone(), topics, client, poll_timeout, ..default })
    }

    pub fn consumers_per_pod(&self) -> u32 {
        self.kubernetes.as_ref().map_or(1, |kubernetes| kubernetes.consumers_per_pod)
    }

    /// Consumers at t = 0.
    pub fn members(&self) -> u32 {
        self.count * self.consumers_per_pod()
    }
}
