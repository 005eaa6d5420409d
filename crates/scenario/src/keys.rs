//! Every key of a scenario. The reader refuses others, and the JSON Schema is made from these tables.

use trace::{CommitMode, OnClose};

use crate::{AckMode, Client, Kind, OnCommitFailure, PodManagement, Start, Strategy};

pub(crate) struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub doc: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Text,
    Flag,
    Whole,
    Number,
    Time,
    /// A time or a distribution.
    Length,
    Size,
    /// A number of pods or a percentage.
    Amount,
    Names,
    Numbers,
    Rate,
    Holds,
    Choice(fn() -> Vec<&'static str>),
    Table(&'static [Key]),
    /// Tables under names of the user's choosing.
    Named(&'static [Key]),
    List(&'static [Key]),
    ConsumerProperties,
    Broker,
    Expectations,
}

const fn key(name: &'static str, shape: Shape, doc: &'static str) -> Key {
    Key { name, shape, doc }
}

/// The words that a key takes, with their meanings.
pub(crate) type Words<'a, T> = &'a [(&'static str, T)];

fn words<T>(words: Words<'_, T>) -> Vec<&'static str> {
    words.iter().map(|&(word, _)| word).collect()
}

pub(crate) const NEVER: &[&str] = &["never", "none", "null", "forever"];
pub(crate) const STARTS: Words<Start> = &[("stable", Start::Stable), ("cold", Start::Cold)];
pub(crate) const CLIENTS: Words<Client> = &[
    ("java", Client::Java),
    ("spring", Client::Spring),
    ("librdkafka", Client::Librdkafka),
    ("kafka-python", Client::KafkaPython),
    ("franz-go", Client::FranzGo),
    ("sarama", Client::Sarama),
    ("kafkajs", Client::Kafkajs),
];
pub(crate) const COMMITS: Words<CommitMode> =
    &[("auto", CommitMode::Auto), ("sync", CommitMode::Sync), ("async", CommitMode::Async)];
pub(crate) const COMMIT_FAILURES: Words<OnCommitFailure> =
    &[("continue", OnCommitFailure::Continue), ("exit", OnCommitFailure::Exit)];
pub(crate) const CLOSES: Words<OnClose> =
    &[("default", OnClose::Default), ("leave_group", OnClose::LeaveGroup), ("remain_in_group", OnClose::RemainInGroup)];
pub(crate) const ACK_MODES: Words<AckMode> = &[
    ("batch", AckMode::Batch),
    ("record", AckMode::Record),
    ("time", AckMode::Time),
    ("manual", AckMode::Batch),
    ("manual_immediate", AckMode::Record),
    // With Spring's default count of 1, these commit between any two polls.
    ("count", AckMode::Batch),
    ("count_time", AckMode::Batch),
];
pub(crate) const KINDS: Words<Kind> = &[("deployment", Kind::Deployment), ("statefulset", Kind::StatefulSet)];
pub(crate) const STRATEGIES: Words<Strategy> =
    &[("rolling", Strategy::Rolling), ("recreate", Strategy::Recreate), ("RollingUpdate", Strategy::Rolling)];
pub(crate) const POD_MANAGEMENTS: Words<PodManagement> = &[
    ("ordered", PodManagement::Ordered),
    ("parallel", PodManagement::Parallel),
    ("OrderedReady", PodManagement::Ordered),
];

/// Each action, and the keys that it takes besides `at`, `action` and `target`.
pub(crate) const ACTIONS: Words<&[&str]> = &[
    ("scale", &["count", "every", "until"]),
    ("stop", &["for", "every", "until"]),
    ("crash", &["for", "every", "until"]),
    ("gc_pause", &["for", "every", "until"]),
    ("block", &["for", "every", "until"]),
    ("slow", &["factor", "for", "every", "until"]),
    ("disconnect", &["for", "every", "until"]),
    ("subscribe", &["topics", "every", "until"]),
    ("add_partitions", &["partitions"]),
    ("set_rate", &["rate", "ramp", "for", "every", "until"]),
    ("poison", &["partition", "cost", "every", "until"]),
    ("coordinator_outage", &["for", "every", "until"]),
    ("rollout", &["config", "every", "until"]),
];

pub(crate) const TOP: &[Key] = &[
    key("description", Shape::Text, "One line on what the scenario shows."),
    key("duration", Shape::Time, "Simulated time after t = 0."),
    key("seed", Shape::Whole, "Decides timer phases and every other draw. Default 1."),
    key("start", Shape::Choice(|| words(STARTS)), "stable: the group has long been formed. cold: it starts at t = 0."),
    key("resolution", Shape::Time, "Polls closer together than this may be taken as one step. Default 10ms."),
    key("topics", Shape::Named(TOPIC), "The topics, by name."),
    key("consumers", Shape::Named(POOL), "Pools of consumers, by name. Members are NAME-0, NAME-1 and so on."),
    key("members", Shape::Named(PIN), "Pins members of a stable start, to replay a real run."),
    key("config", Shape::ConsumerProperties, "Consumer properties for all pools, under the client's own names."),
    key("broker", Shape::Broker, "The brokers and their group.* properties."),
    key("alert", Shape::Table(ALERT), "The lag alert whose firing time is reported."),
    key("network", Shape::Table(NETWORK), "The network between clients and brokers."),
    key("events", Shape::List(EVENT), "What happens."),
    key("expect", Shape::Expectations, "What this scenario gives. A miss exits with 1."),
    key("goal", Shape::Expectations, "What is wanted instead, for tune and headroom."),
];

pub(crate) const TOPIC: &[Key] = &[
    key("partitions", Shape::Whole, "How many partitions it has at t = 0."),
    key("rate", Shape::Rate, "Records a second: a number, a list of [time, rate] steps, or a CSV file. Default 0."),
    key("record_size", Shape::Size, "Bytes a record. Default 1KB."),
    key("backlog", Shape::Whole, "Records that wait at t = 0."),
    key("weights", Shape::Numbers, "Relative traffic of the first partitions. The rest weigh 1."),
    key("retention", Shape::Time, "Older records are deleted."),
    key("transaction_interval", Shape::Time, "How often the producer commits, which read_committed waits for."),
];

pub(crate) const RATE_FILE: &[Key] = &[
    key("csv", Shape::Text, "A file of times and rates, relative to the scenario."),
    key("column", Shape::Text, "The heading of the rate, if the file has several."),
    key("scale", Shape::Number, "Multiplies every rate. Default 1."),
];

pub(crate) const POOL: &[Key] = &[
    key("count", Shape::Whole, "Members at t = 0, or pods on Kubernetes."),
    key("topics", Shape::Names, "The subscription. Default: all topics."),
    key("client", Shape::Choice(|| words(CLIENTS)), "The client library. Default java."),
    key("process_time", Shape::Length, "Work for each record."),
    key("batch_time", Shape::Length, "Work before the records of each poll that returns any."),
    key("call_timeout", Shape::Time, "The handler gives up on a record after this long."),
    key("workers", Shape::Whole, "Handlers in a pool behind the polling thread."),
    key("queue", Shape::Whole, "Polling pauses when this many records wait for a worker."),
    key("drain_timeout", Shape::Time, "How long a revoke waits for the workers."),
    key("commit", Shape::Choice(|| words(COMMITS)), "How offsets are committed. Default: by enable.auto.commit."),
    key("on_commit_failure", Shape::Choice(|| words(COMMIT_FAILURES)), "What the application does. Default continue."),
    key("on_assign", Shape::Length, "Work in an assign callback that is handed partitions."),
    key("on_revoke", Shape::Length, "Work in a revoke callback that is handed partitions."),
    key("on_assign_per_partition", Shape::Length, "Adds to on_assign."),
    key("on_revoke_per_partition", Shape::Length, "Adds to on_revoke."),
    key("startup_time", Shape::Length, "From the start of the process to the first poll."),
    key("shutdown_time", Shape::Length, "From the last batch to close()."),
    key("poll_timeout", Shape::Time, "The argument of poll(). Default 1s, or 5s for spring."),
    key("on_close", Shape::Choice(|| words(CLOSES)), "Whether close() leaves the group. By default, unless static."),
    key("ack_mode", Shape::Choice(|| words(ACK_MODES)), "spring: when the container commits. Default batch."),
    key("ack_time", Shape::Time, "spring: the interval of the time ack mode. Default 5s."),
    key("batch_size", Shape::Whole, "librdkafka: the most records that one call returns. Default 1."),
    key(
        "rebalance_callback",
        Shape::Flag,
        "librdkafka: rebalances wait for a poll, as in most bindings. Default true.",
    ),
    key("block_rebalance_on_poll", Shape::Flag, "franz-go: rebalances wait for the batch in hand. Default false."),
    key("config", Shape::ConsumerProperties, "Overrides [config] for this pool."),
    key("kubernetes", Shape::Table(KUBERNETES), "Runs the pool as pods."),
    key("autoscale", Shape::Table(AUTOSCALE), "KEDA's Kafka scaler over an HPA."),
];

pub(crate) const KUBERNETES: &[Key] = &[
    key("kind", Shape::Choice(|| words(KINDS)), "Default deployment, whose new pods get new names."),
    key("strategy", Shape::Choice(|| words(STRATEGIES)), "How a Deployment replaces its pods. Default rolling."),
    key("max_surge", Shape::Amount, "Extra pods during a rolling update. Default 25%."),
    key("max_unavailable", Shape::Amount, "Missing pods during a rolling update. Default 25%."),
    key("min_ready", Shape::Time, "How long a pod is ready before it counts as available."),
    key("pod_management", Shape::Choice(|| words(POD_MANAGEMENTS)), "How a StatefulSet scales. Default ordered."),
    key("schedule_time", Shape::Length, "From a pod's creation to the start of its container."),
    key("grace_period", Shape::Time, "From a pod's deletion to SIGKILL. Default 30s."),
    key("pre_stop", Shape::Time, "The preStop hook, which runs before SIGTERM."),
    key("consumers_per_pod", Shape::Whole, "Group members in each pod. Default 1."),
    key("ready", Shape::Text, "When a pod is ready: started (the default), assigned, or a time after its start."),
    key("liveness", Shape::Time, "The container is restarted when a consumer has not polled for this long."),
];

pub(crate) const AUTOSCALE: &[Key] = &[
    key("lag_threshold", Shape::Whole, "Committed lag for each replica. Default 10."),
    key("min", Shape::Whole, "The fewest replicas. Default 0."),
    key("max", Shape::Whole, "The most replicas. Default 100."),
    key("scale_down_window", Shape::Time, "The HPA's stabilisation window for scaling down. Default 5m."),
    key("scale_up_window", Shape::Time, "The HPA's stabilisation window for scaling up. Default 0s."),
    key("scale_down", Shape::List(POLICY), "The HPA's policies for scaling down."),
    key("scale_up", Shape::List(POLICY), "The HPA's policies for scaling up."),
    key("cooldown", Shape::Time, "Time without lag before KEDA scales to zero. Default 5m."),
    key("polling_interval", Shape::Time, "How often KEDA checks whether to wake the pool. Default 30s."),
    key("activation_lag", Shape::Whole, "Lag above this wakes the pool from zero. Default 0."),
    key("allow_idle_consumers", Shape::Flag, "Lifts KEDA's cap at the partition count. Default false."),
];

pub(crate) const POLICY: &[Key] = &[
    key("pods", Shape::Whole, "The most pods to add or remove in a period."),
    key("percent", Shape::Whole, "The same, as a share of the replicas."),
    key("every", Shape::Time, "The period."),
];

pub(crate) const PIN: &[Key] = &[
    key("first_heartbeat", Shape::Time, "When it next sends a heartbeat."),
    key("first_commit", Shape::Time, "When its auto-commit timer next fires."),
    key("leader", Shape::Flag, "It leads the classic group."),
    key("holds", Shape::Holds, "Its partitions, by topic."),
];

pub(crate) const BROKER: &[Key] = &[
    key("count", Shape::Whole, "Partition leaders are dealt over this many brokers. Default 3."),
    key("log_write", Shape::Time, "How long the coordinator takes to store a commit or an assignment."),
];

pub(crate) const ALERT: &[Key] = &[
    key("lag", Shape::Whole, "Committed lag above which it fires. Default 10000."),
    key("for", Shape::Time, "How long lag must stay above that. Default 0s."),
];

pub(crate) const NETWORK: &[Key] = &[
    key("latency", Shape::Length, "One way. Default 500us."),
    key("connect_time", Shape::Time, "How long a client takes to connect to the coordinator."),
    key("timer_slack", Shape::Time, "How late a client's heartbeat timer fires."),
];

pub(crate) const EVENT: &[Key] = &[
    key("at", Shape::Time, "When it happens."),
    key("action", Shape::Choice(|| words(ACTIONS)), "What happens."),
    key("target", Shape::Names, "A member, a pool, a list of either, leader or random. For topic actions, a topic."),
    key("for", Shape::Length, "How long it lasts. Default: to the end."),
    key("every", Shape::Length, "Repeats it."),
    key("until", Shape::Time, "No repeat starts after this."),
    key("count", Shape::Whole, "scale: the pool's new size."),
    key("factor", Shape::Number, "slow: how many times as much processing costs."),
    key("topics", Shape::Names, "subscribe: the new subscription."),
    key("partitions", Shape::Whole, "add_partitions: the topic's new total."),
    key("rate", Shape::Number, "set_rate: records a second."),
    key("ramp", Shape::Time, "set_rate: how long the rate takes to get there."),
    key("partition", Shape::Whole, "poison: the partition's number."),
    key("cost", Shape::Time, "poison: how long the record takes, or forever."),
    key("config", Shape::ConsumerProperties, "rollout: properties that change in the new pods."),
];

pub(crate) const DISTRIBUTION: &[Key] = &[
    key("p50", Shape::Time, "Log-normal: the median."),
    key("p99", Shape::Time, "Log-normal: the 99th percentile."),
    key("min", Shape::Time, "Uniform: the shortest."),
    key("max", Shape::Time, "Uniform: the longest."),
    key("mean", Shape::Time, "Exponential: the mean."),
];

pub(crate) const BOUNDS: &[Key] =
    &[key("min", Shape::Size, "The least that passes."), key("max", Shape::Size, "The most that passes.")];

pub(crate) fn has(keys: &[Key], name: &str) -> bool {
    keys.iter().any(|key| key.name == name)
}

/// Where a key that is out of place should go.
pub(crate) fn home_of(name: &str) -> Option<&'static str> {
    let homes = [
        (TOP, "at the top of the file, before any [table]"),
        (TOPIC, "under [topics.NAME]"),
        (POOL, "under [consumers.NAME]"),
        (KUBERNETES, "under [consumers.NAME.kubernetes]"),
        (AUTOSCALE, "under [consumers.NAME.autoscale]"),
        (EVENT, "under [[events]]"),
        (PIN, "under [members.NAME]"),
        (NETWORK, "under [network]"),
    ];
    homes.into_iter().find(|(keys, _)| has(keys, name)).map(|(_, home)| home)
}
