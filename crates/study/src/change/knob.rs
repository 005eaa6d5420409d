//! The settings that take a number.

use scenario::{AckMode, Action, Amount, Client, Kind, Pool, Scenario, Strategy, UNLIMITED, format_micros};
use trace::{CommitMode, PoolId, Protocol, Time};

use super::Home::{self, Application, Autoscaler, Broker, Consumer, Kubernetes};
use super::{SCALE_DOWN_WINDOW, most_processes, own_pods};
use crate::failures::can_fail;

/// A setting with a number. Times are in milliseconds, and a limit that is not set is [`Knob::UNLIMITED`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Knob {
    BatchSize,
    CommitInterval,
    Heartbeat,
    PollInterval,
    Session,
    /// Where it is not the poll interval.
    RebalanceTimeout,
    /// Where it limits a join.
    RequestTimeout,
    PartitionFetchBytes,
    FetchMaxBytes,
    FetchMinBytes,
    FetchWait,
    MetadataAge,
    /// KIP-848 keeps these two on the broker.
    GroupSession,
    GroupHeartbeat,
    InitialDelay,
    /// How long the controller takes to notice that a broker has died.
    BrokerSession,
    Workers,
    Queue,
    CallTimeout,
    DrainTimeout,
    Attempts,
    Backoff,
    MaxBackoff,
    AckCount,
    IdleBetweenPolls,
    ShutdownPhase,
    /// Its mean length.
    Callback(Callback),
    /// The members or pods of one pool, or its members in each process of another.
    Replicas(PoolId),
    /// These two are shares of the replicas. For a StatefulSet, 0 stands for its least, which is one pod.
    Surge,
    Unavailable,
    MinReady,
    GracePeriod,
    PreStop,
    Liveness,
    NodeToleration,
    MinReplicas,
    MaxReplicas,
    LagThreshold,
    ScaleDownWindow,
    ScaleUpWindow,
    PollingInterval,
    Cooldown,
}

/// What the application does when its partitions change, at once or for each of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callback {
    Assign,
    AssignEach,
    Revoke,
    RevokeEach,
}

impl Callback {
    pub const ALL: [Self; 4] = [Self::Assign, Self::AssignEach, Self::Revoke, Self::RevokeEach];
}

/// How a value is written.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    Length,
    Percent,
}

const MIB: i64 = 1 << 20;

impl Knob {
    pub const UNLIMITED: i64 = Time::NEVER.0 / 1_000;

    /// Every knob, whether or not this scenario has a use for it.
    pub fn all(scenario: &Scenario) -> impl Iterator<Item = Self> + use<> {
        use Knob::*;
        let callbacks = self::Callback::ALL.map(Knob::Callback);
        let client = [
            BatchSize,
            CommitInterval,
            Heartbeat,
            PollInterval,
            Session,
            RebalanceTimeout,
            RequestTimeout,
            MetadataAge,
        ];
        let fetching = [PartitionFetchBytes, FetchMaxBytes, FetchMinBytes, FetchWait];
        let broker = [GroupSession, GroupHeartbeat, InitialDelay, BrokerSession];
        let application = [Workers, Queue, CallTimeout, DrainTimeout];
        let retries = [Attempts, Backoff, MaxBackoff];
        let spring = [AckCount, IdleBetweenPolls, ShutdownPhase];
        let pods = [Surge, Unavailable, MinReady, GracePeriod, PreStop, Liveness, NodeToleration];
        let scaling =
            [MinReplicas, MaxReplicas, LagThreshold, ScaleDownWindow, ScaleUpWindow, PollingInterval, Cooldown];
        [&client[..], &fetching, &broker, &application, &retries, &spring, &callbacks, &pods, &scaling]
            .concat()
            .into_iter()
            .chain(scenario.pool_ids().map(Replicas))
    }

    /// Where it is set, its name there (a property's is Java's), its form, and its [effort](super::Change::effort).
    fn entry(self) -> (Home, &'static str, Form, u32) {
        use Form::{Length, Percent, Plain};
        match self {
            Self::BatchSize => (Consumer, "max.poll.records", Plain, 1),
            Self::CommitInterval => (Consumer, "auto.commit.interval.ms", Plain, 1),
            Self::Heartbeat => (Consumer, "heartbeat.interval.ms", Plain, 2),
            Self::PollInterval => (Consumer, "max.poll.interval.ms", Plain, 3),
            Self::Session => (Consumer, "session.timeout.ms", Plain, 3),
            Self::RebalanceTimeout => (Consumer, "rebalance.timeout.ms", Plain, 3),
            Self::RequestTimeout => (Consumer, "request.timeout.ms", Plain, 2),
            Self::PartitionFetchBytes => (Consumer, "max.partition.fetch.bytes", Plain, 1),
            Self::FetchMaxBytes => (Consumer, "fetch.max.bytes", Plain, 1),
            Self::FetchMinBytes => (Consumer, "fetch.min.bytes", Plain, 1),
            Self::FetchWait => (Consumer, "fetch.max.wait.ms", Plain, 1),
            Self::MetadataAge => (Consumer, "metadata.max.age.ms", Plain, 1),
            Self::GroupSession => (Broker, "group.consumer.session.timeout.ms", Plain, 5),
            Self::GroupHeartbeat => (Broker, "group.consumer.heartbeat.interval.ms", Plain, 5),
            Self::InitialDelay => (Broker, "group.initial.rebalance.delay.ms", Plain, 6),
            Self::BrokerSession => (Broker, "broker.session.timeout.ms", Plain, 6),
            Self::Workers => (Application, "workers", Plain, 7),
            Self::Queue => (Application, "queue", Plain, 2),
            Self::CallTimeout => (Application, "call_timeout", Length, 7),
            Self::DrainTimeout => (Application, "drain_timeout", Length, 3),
            Self::Attempts => (Application, "errors.attempts", Plain, 3),
            Self::Backoff => (Application, "errors.backoff", Length, 3),
            Self::MaxBackoff => (Application, "errors.max_backoff", Length, 3),
            Self::AckCount => (Application, "ack_count", Plain, 1),
            Self::IdleBetweenPolls => (Application, "idle_between_polls", Length, 2),
            Self::ShutdownPhase => (Application, "shutdown_phase", Length, 2),
            Self::Callback(Callback::Assign) => (Application, "on_assign", Length, 8),
            Self::Callback(Callback::AssignEach) => (Application, "on_assign_per_partition", Length, 8),
            Self::Callback(Callback::Revoke) => (Application, "on_revoke", Length, 8),
            Self::Callback(Callback::RevokeEach) => (Application, "on_revoke_per_partition", Length, 8),
            Self::Replicas(_) => (Application, "count", Plain, 6),
            Self::Surge => (Kubernetes, "max_surge", Percent, 2),
            Self::Unavailable => (Kubernetes, "max_unavailable", Percent, 2),
            Self::MinReady => (Kubernetes, "min_ready", Length, 2),
            Self::GracePeriod => (Kubernetes, "grace_period", Length, 2),
            Self::PreStop => (Kubernetes, "pre_stop", Length, 2),
            Self::Liveness => (Kubernetes, "liveness", Length, 4),
            Self::NodeToleration => (Kubernetes, "node_toleration", Length, 3),
            Self::MinReplicas => (Autoscaler, "min", Plain, 4),
            Self::MaxReplicas => (Autoscaler, "max", Plain, 4),
            Self::LagThreshold => (Autoscaler, "lag_threshold", Plain, 2),
            Self::ScaleDownWindow => (Autoscaler, "scale_down_window", Length, 2),
            Self::ScaleUpWindow => (Autoscaler, "scale_up_window", Length, 2),
            Self::PollingInterval => (Autoscaler, "polling_interval", Length, 2),
            Self::Cooldown => (Autoscaler, "cooldown", Length, 2),
        }
    }

    pub fn is_time(self) -> bool {
        let (_, name, form, _) = self.entry();
        form == Form::Length || name.ends_with(".ms")
    }

    pub(super) fn effort(self) -> u32 {
        self.entry().3
    }

    /// Where this pool sets it, and under which name. Some clients leave to the application what Java has a property for.
    pub fn place(self, pool: &Pool) -> (Home, &'static str) {
        let (home, name, ..) = self.entry();
        match self {
            Self::BatchSize if pool.client == Client::Librdkafka => (Application, "batch_size"),
            Self::CommitInterval if pool.usage.ack_mode == AckMode::Time => (Application, "ack_time"),
            _ if home == Consumer => (home, property(pool, name).unwrap_or(name)),
            _ => (home, name),
        }
    }

    /// As a scenario or a properties file has it.
    pub fn write(self, pool: &Pool, value: i64) -> String {
        match self.entry().2 {
            Form::Percent if value == 0 && is_stateful(pool) => "1".to_owned(),
            Form::Plain if self == Self::Attempts && value >= UNLIMITED.into() => "unlimited".to_owned(),
            Form::Percent => format!("{value}%"),
            Form::Plain if self.place(pool).1 != "ack_time" => value.to_string(),
            _ if value >= Self::UNLIMITED => "never".to_owned(),
            _ => format_micros(value as f64 * 1e3),
        }
    }

    /// `None` if the pool has no such setting, or it has no effect there.
    pub fn value(self, scenario: &Scenario, pool: &Pool) -> Option<i64> {
        let (config, broker) = (&pool.config, &scenario.broker);
        let (pods, scaler) = (own_pods(pool), pool.autoscale.as_ref());
        let (errors, spring) = (|| can_fail(scenario, pool).then_some(&pool.errors), pool.client == Client::Spring);
        let goes_to_zero = scaler.filter(|it| super::goes_to_zero(it));
        let rolling = pods.filter(|pods| pods.kind == Kind::Deployment && pods.strategy == Strategy::Rolling);
        let (classic, has_workers) = (config.protocol == Protocol::Classic, pool.workers > 0);
        let ms = |time: Time| time.ms().min(Self::UNLIMITED);
        let limit = |time: Option<Time>| time.map_or(Self::UNLIMITED, ms);
        let percent = |amount| match amount {
            Amount::Percent(share) => i64::from(share),
            Amount::Pods(pods) => i64::from(pods) * 100 / i64::from(pool.count.max(1)),
        };
        if let (Consumer, name) = self.place(pool) {
            pool.client.property(name)?;
        }
        match self {
            Self::BatchSize => Some(config.max_poll_records.into()),
            Self::CommitInterval => (config.commit == CommitMode::Auto).then(|| ms(config.auto_commit_interval)),
            Self::Heartbeat => classic.then(|| ms(config.heartbeat_interval)),
            Self::PollInterval => Some(ms(config.max_poll_interval)),
            Self::Session => classic.then(|| ms(config.session_timeout)),
            Self::RebalanceTimeout => config.rebalance_timeout.map(ms),
            Self::RequestTimeout => config.policies.errors.timed_out_join.then(|| ms(config.request_timeout)),
            Self::PartitionFetchBytes => Some(config.max_partition_fetch_bytes as i64),
            Self::FetchMaxBytes => Some(config.fetch_max_bytes as i64),
            Self::FetchMinBytes => Some(config.fetch_min_bytes as i64),
            Self::FetchWait => Some(ms(config.fetch_max_wait)),
            Self::MetadataAge => Some(ms(config.metadata_max_age)),
            Self::GroupSession => (!classic).then(|| ms(broker.consumer_session_timeout)),
            Self::GroupHeartbeat => (!classic).then(|| ms(broker.consumer_heartbeat_interval)),
            Self::InitialDelay => classic.then(|| ms(broker.initial_rebalance_delay)),
            Self::BrokerSession => {
                let kills =
                    |event: &scenario::Event| matches!(event.action, Action::BrokerRestart { unclean: true, .. });
                scenario.events.iter().any(kills).then(|| ms(broker.broker_session_timeout))
            }
            Self::Workers => Some(pool.workers.into()),
            Self::Queue => has_workers.then_some(pool.queue.into()),
            Self::CallTimeout => Some(limit(pool.call_timeout)),
            Self::DrainTimeout => has_workers.then(|| ms(pool.drain_timeout)),
            Self::Attempts => {
                errors().map(|it| if it.attempts == UNLIMITED { Self::UNLIMITED } else { it.attempts.into() })
            }
            Self::Backoff => errors().map(|errors| ms(errors.backoff)),
            Self::MaxBackoff => (pool.errors.multiplier > 1.0).then(|| limit(pool.errors.max_backoff)),
            Self::AckCount => {
                let counts = matches!(pool.usage.ack_mode, AckMode::Count | AckMode::CountTime);
                (counts && config.commit != CommitMode::Auto).then_some(pool.ack_count.into())
            }
            Self::IdleBetweenPolls => Some(ms(pool.idle_between_polls)).filter(|_| spring),
            Self::ShutdownPhase => spring.then(|| ms(pool.shutdown_phase)),
            Self::Callback(callback) => {
                let length = match callback {
                    Callback::Assign => &pool.on_assign,
                    Callback::AssignEach => &pool.on_assign_per_partition,
                    Callback::Revoke => &pool.on_revoke,
                    Callback::RevokeEach => &pool.on_revoke_per_partition,
                };
                Some(ms(Time::from_micros_f64(length.mean()))).filter(|&ms| ms > 0)
            }
            Self::Replicas(id) => {
                let is_it = scenario.pools.get(id.index()).is_some_and(|one| one.name == pool.name);
                (is_it && scaler.is_none()).then_some(pool.count.into())
            }
            Self::Surge => rolling.map(|pods| percent(pods.max_surge)),
            Self::Unavailable if is_stateful(pool) => pods
                .map(|pods| percent(pods.max_unavailable))
                .map(|share| if share * i64::from(pool.count) <= 100 { 0 } else { share }),
            Self::Unavailable => rolling.map(|pods| percent(pods.max_unavailable)),
            Self::MinReady => pods.map(|pods| ms(pods.min_ready)),
            Self::GracePeriod => pods.map(|pods| ms(pods.grace_period)),
            Self::PreStop => pods.map(|pods| ms(pods.pre_stop)),
            Self::Liveness => pods.map(|pods| limit(pods.liveness)),
            // A StatefulSet waits for the node to be removed, whatever its pods tolerate.
            Self::NodeToleration => {
                let loses_node = scenario.events.iter().any(|event| matches!(event.action, Action::NodeLoss(_)));
                pods.filter(|_| loses_node && !is_stateful(pool)).map(|pods| ms(pods.node_toleration))
            }
            Self::MinReplicas => scaler.map(|scaler| scaler.min.into()),
            Self::MaxReplicas => scaler.map(|scaler| scaler.max.into()),
            Self::LagThreshold => scaler
                .filter(|scaler| scaler.effective_triggers().iter().any(|it| it.lag_threshold == scaler.lag_threshold))
                .map(|scaler| scaler.lag_threshold),
            Self::ScaleDownWindow => scaler.map(|scaler| ms(scaler.scale_down_window.unwrap_or(SCALE_DOWN_WINDOW))),
            Self::ScaleUpWindow => scaler.map(|scaler| scaler.scale_up_window.map_or(0, ms)),
            Self::PollingInterval => goes_to_zero.map(|scaler| ms(scaler.polling_interval)),
            Self::Cooldown => goes_to_zero.map(|scaler| ms(scaler.cooldown)),
        }
    }

    /// The first pool that has it, and its value there.
    pub fn today(self, scenario: &Scenario) -> Option<(&Pool, i64)> {
        scenario.pools.iter().find_map(|pool| Some((pool, self.value(scenario, pool)?)))
    }

    /// The lowest round value that is no less than `aim` and above the pool's own, or else the highest.
    pub(crate) fn raised(self, scenario: &Scenario, pool: &Pool, aim: i64) -> Option<i64> {
        let (now, values) = (self.value(scenario, pool)?, self.round_values(scenario));
        let higher = || values.iter().copied().filter(|&value| value > now);
        higher().find(|&value| value >= aim).or(higher().next_back())
    }

    /// Values that people write, in rising order. None is so short that it would load the broker or trip on an ordinary
    /// hiccup.
    pub fn round_values(self, scenario: &Scenario) -> Vec<i64> {
        let seconds = |values: &[i64]| values.iter().map(|value| value * 1_000).collect();
        match self {
            Self::BatchSize => vec![1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000],
            Self::CommitInterval => vec![100, 200, 500, 1_000, 2_000, 5_000, 10_000],
            Self::Heartbeat => vec![500, 1_000, 2_000, 3_000, 5_000, 10_000],
            Self::PollInterval => seconds(&[10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600, 900, 1_200, 1_800, 3_600]),
            Self::Session => seconds(&[6, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600]),
            Self::RebalanceTimeout => seconds(&[10, 30, 60, 120, 300, 600]),
            Self::RequestTimeout => seconds(&[30, 45, 70, 100, 130, 310, 610]),
            Self::PartitionFetchBytes => [1, 2, 5, 10, 20, 50].map(|size| size * MIB).into(),
            Self::FetchMaxBytes => [10, 50, 100, 200].map(|size| size * MIB).into(),
            Self::FetchMinBytes => vec![1],
            Self::FetchWait => vec![100, 500],
            Self::MetadataAge => seconds(&[10, 30, 60, 300]),
            Self::GroupSession => seconds(&[10, 15, 20, 30, 45, 60, 90, 120, 180, 300]),
            Self::GroupHeartbeat => seconds(&[1, 2, 3, 5]),
            Self::InitialDelay => seconds(&[0, 3, 10, 30]),
            Self::BrokerSession => seconds(&[3, 4, 6, 9]),
            Self::Workers => vec![2, 4, 8, 16, 32, 64, 128],
            Self::Queue => vec![10, 20, 50, 100, 200, 500, 1_000, 5_000],
            Self::CallTimeout => seconds(&[1, 2, 5, 10, 20, 30, 60, 120]),
            Self::DrainTimeout => seconds(&[0, 1, 5, 10, 30, 60]),
            Self::Attempts => vec![1, 3, 5, 10, 20, 50, 100, 200, 500, 1_000, Self::UNLIMITED],
            Self::Backoff => vec![0, 10, 100, 500, 1_000, 2_000, 5_000, 10_000, 30_000],
            Self::MaxBackoff => seconds(&[1, 5, 10, 30, 60]),
            Self::AckCount => vec![1, 10, 100, 1_000, 10_000],
            // A sleep is only ever shortened.
            Self::IdleBetweenPolls => {
                let longest = scenario.pools.iter().map(|pool| pool.idle_between_polls.ms()).max().unwrap_or_default();
                [0, 100, 500, 1_000, 5_000].into_iter().filter(|&ms| ms < longest).collect()
            }
            Self::ShutdownPhase => seconds(&[30, 45, 60, 90, 120, 180, 300, 600]),
            Self::NodeToleration => seconds(&[30, 60, 120, 300]),
            Self::Callback(_) => vec![1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000, 30_000],
            Self::Surge => vec![0, 25, 50, 100],
            Self::Unavailable => vec![0, 25, 50],
            Self::MinReady => seconds(&[0, 10, 30, 60]),
            Self::GracePeriod => seconds(&[10, 30, 45, 60, 90, 120, 180, 300, 600]),
            Self::PreStop => seconds(&[0, 5]),
            Self::Liveness => seconds(&[30, 60, 120, 300, 600, 1_200]),
            Self::LagThreshold => vec![10, 50, 100, 500, 1_000, 5_000, 10_000, 50_000, 100_000],
            Self::ScaleDownWindow => seconds(&[60, 300, 900, 1_800]),
            Self::ScaleUpWindow => seconds(&[0, 60, 180]),
            Self::PollingInterval => seconds(&[5, 10, 30]),
            Self::Cooldown => seconds(&[300, 900, 1_800]),
            Self::Replicas(_) | Self::MinReplicas | Self::MaxReplicas => {
                self.today(scenario).map(|(pool, now)| sizes(scenario, pool, now)).unwrap_or_default()
            }
        }
    }
}

fn is_stateful(pool: &Pool) -> bool {
    pool.kubernetes.as_ref().is_some_and(|pods| pods.kind == Kind::StatefulSet)
}

/// The client's own name for one of Java's properties.
fn property(pool: &Pool, role: &str) -> Option<&'static str> {
    pool.client.properties().iter().find(|definition| definition.role == role).map(|definition| definition.name)
}

/// Sizes of a pool around today's, up to a partition for each consumer.
fn sizes(scenario: &Scenario, pool: &Pool, now: i64) -> Vec<i64> {
    let most = i64::from(match pool.runs_in {
        Some(_) => scenario.partitions_of(pool).div_ceil(pool.processes().max(1)),
        None => most_processes(scenario, pool),
    });
    let mut sizes = [now / 2, now + 1, now * 4 / 3, now * 3 / 2, now * 2, now * 3, now * 4, most].to_vec();
    sizes.retain(|size| (1..=most).contains(size));
    sizes.sort();
    sizes.dedup();
    sizes
}
