//! Kafka's settings as the model reads them. The `scenario` crate fills them in, with each client's defaults.

pub use assignors::{Assignor, Dialect, Protocol};

use crate::{PartitionId, Policies, Time, Version};

#[derive(Clone, Debug, PartialEq)]
pub struct ConsumerConfig {
    pub protocol: Protocol,
    /// Classic: `partition.assignment.strategy`, in order. KIP-848: `group.remote.assignor`, or empty.
    pub assignors: Vec<Assignor>,
    /// Both ids may hold `{member}`.
    pub client_id: Option<String>,
    pub instance_id: Option<String>,
    /// These two are for the classic protocol. KIP-848 takes the broker's.
    pub session_timeout: Time,
    pub heartbeat_interval: Time,
    /// For clients with no poll limit it is only the rebalance timeout.
    pub max_poll_interval: Time,
    /// Set if the rebalance timeout is not `max_poll_interval`.
    pub rebalance_timeout: Option<Time>,
    pub max_poll_records: u32,
    pub commit: CommitMode,
    /// Zero commits at every poll; [`Time::NEVER`] has no timer.
    pub auto_commit_interval: Time,
    pub auto_offset_reset: OffsetReset,
    pub read_committed: bool,
    pub fetch_min_bytes: u64,
    pub fetch_max_wait: Time,
    pub max_partition_fetch_bytes: u64,
    pub fetch_max_bytes: u64,
    pub request_timeout: Time,
    pub default_api_timeout: Time,
    pub retry_backoff: Time,
    pub retry_backoff_max: Time,
    pub metadata_max_age: Time,
    pub on_close: OnClose,
    /// Set if the subscription is a pattern.
    pub pattern: Option<Matcher>,
    pub policies: Policies,
}

impl ConsumerConfig {
    /// `retry.backoff.ms`, but never zero.
    pub fn shortest_backoff(&self) -> Time {
        self.retry_backoff.max(Time::from_ms(1))
    }

    /// How long the coordinator waits for it in a rebalance.
    pub fn rebalance_timeout(&self) -> Time {
        self.rebalance_timeout.unwrap_or(self.max_poll_interval)
    }

    /// The session timeout in force: its own, or under KIP-848 the broker's.
    pub fn session(&self, broker: &BrokerConfig) -> Time {
        match self.protocol {
            Protocol::Classic => self.session_timeout,
            Protocol::Consumer => broker.consumer_session_timeout,
        }
    }

    /// The heartbeat interval in force: its own, or under KIP-848 the broker's.
    pub fn heartbeat(&self, broker: &BrokerConfig) -> Time {
        match self.protocol {
            Protocol::Classic => self.heartbeat_interval,
            Protocol::Consumer => broker.consumer_heartbeat_interval,
        }
    }

    /// A classic member is cooperative only if all its assignors are, whichever wins the vote.
    pub fn is_eager(&self) -> bool {
        self.protocol == Protocol::Classic
            && (self.policies.membership.always_eager
                || self.assignors.iter().any(|&one| one != Assignor::CooperativeSticky))
    }
}

/// The Java client's defaults.
impl Default for ConsumerConfig {
    fn default() -> Self {
        Self {
            protocol: Protocol::Classic,
            assignors: vec![Assignor::Range, Assignor::CooperativeSticky],
            client_id: None,
            instance_id: None,
            session_timeout: Time::from_secs(45),
            heartbeat_interval: Time::from_secs(3),
            max_poll_interval: Time::from_secs(300),
            rebalance_timeout: None,
            max_poll_records: 500,
            commit: CommitMode::Auto,
            auto_commit_interval: Time::from_secs(5),
            auto_offset_reset: OffsetReset::Latest,
            read_committed: false,
            fetch_min_bytes: 1,
            fetch_max_wait: Time::from_ms(500),
            max_partition_fetch_bytes: 1 << 20,
            fetch_max_bytes: 50 << 20,
            request_timeout: Time::from_secs(30),
            default_api_timeout: Time::from_secs(60),
            retry_backoff: Time::from_ms(100),
            retry_backoff_max: Time::from_secs(1),
            metadata_max_age: Time::from_secs(300),
            on_close: OnClose::Default,
            pattern: None,
            policies: Policies::JAVA,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitMode {
    Auto,
    /// After each batch, and at the end of the revoke callback.
    Sync,
    Async,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetReset {
    Earliest,
    Latest,
    None,
    /// `by_duration:…`: this long before now.
    ByDuration(Time),
}

/// Who holds a pattern against the topics' names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matcher {
    /// At each refresh of its metadata.
    Client,
    /// Once, when it subscribes.
    ClientAtStart,
    /// The coordinator, under KIP-848.
    Broker,
}

/// Java's `CloseOptions.GroupMembershipOperation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnClose {
    /// A dynamic member leaves; a static one keeps its place.
    Default,
    LeaveGroup,
    RemainInGroup,
    /// Not one of Java's. It stands for a member whose instance id is new at every start.
    NoLeave,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BrokerConfig {
    pub version: Version,
    pub count: u32,
    pub min_session_timeout: Time,
    pub max_session_timeout: Time,
    pub initial_rebalance_delay: Time,
    pub max_size: u32,
    pub consumer_session_timeout: Time,
    pub consumer_heartbeat_interval: Time,
    pub consumer_assignment_interval: Time,
    /// `group.consumer.assignors`: the first is the default.
    pub consumer_assignors: Vec<Assignor>,
    pub consumer_max_size: u32,
    pub migration_policy: MigrationPolicy,
    /// How long the coordinator takes to write a commit or an assignment to its log.
    pub log_write: Time,
    /// How long a broker that becomes the coordinator takes to load the group.
    pub load_time: Time,
    /// How long the controller waits for a silent broker.
    pub broker_session_timeout: Time,
    /// How often the controller gives partitions back to their preferred leaders.
    pub election_interval: Time,
    /// How long a client takes to set up its connection to the coordinator.
    pub connect_time: Time,
    /// How late a client's heartbeat timer fires. It restarts at each send, so this adds up.
    pub timer_slack: Time,
}

impl BrokerConfig {
    /// The preferred leader: the brokers take the partitions in turn.
    pub fn leader_of(&self, partition: PartitionId) -> u32 {
        partition.0 % self.count
    }
}

/// Kafka 4.4's defaults.
impl Default for BrokerConfig {
    fn default() -> Self {
        Self {
            version: Version::NEWEST,
            count: 3,
            min_session_timeout: Time::from_secs(6),
            max_session_timeout: Time::from_secs(1800),
            initial_rebalance_delay: Time::from_secs(3),
            max_size: i32::MAX as u32,
            consumer_session_timeout: Time::from_secs(45),
            consumer_heartbeat_interval: Time::from_secs(5),
            consumer_assignment_interval: Time::from_secs(1),
            consumer_assignors: vec![Assignor::Uniform, Assignor::ServerRange],
            consumer_max_size: i32::MAX as u32,
            migration_policy: MigrationPolicy::Bidirectional,
            log_write: Time::from_ms(5),
            load_time: Time::from_ms(100),
            broker_session_timeout: Time::from_secs(9),
            election_interval: Time::from_secs(300),
            connect_time: Time::from_ms(30),
            timer_slack: Time::from_ms(1),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MigrationPolicy {
    Bidirectional,
    Upgrade,
    Downgrade,
    Disabled,
}
