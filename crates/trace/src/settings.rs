//! Kafka's settings as the model reads them. The `scenario` crate fills them in, with each client's defaults.

pub use assignors::{Assignor, Protocol};

use crate::{PartitionId, Time};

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
    /// Also the rebalance timeout, and only that for clients with no poll limit.
    pub max_poll_interval: Time,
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
    pub behaviour: Behaviour,
}

impl ConsumerConfig {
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
            && (self.behaviour.always_eager || self.assignors.iter().any(|&one| one != Assignor::CooperativeSticky))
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
            behaviour: Behaviour::JAVA,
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

/// Java's `CloseOptions.GroupMembershipOperation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnClose {
    /// A dynamic member leaves; a static one keeps its place.
    Default,
    LeaveGroup,
    RemainInGroup,
}

/// How a client library differs from the others. All are one state machine under these switches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Behaviour {
    pub heartbeats: Heartbeats,
    pub waits_for_app: WaitsForApp,
    pub poll_limit: PollLimit,
    pub committable: Committable,
    pub commit_timer: CommitTimer,
    /// After a session with no good heartbeat, the client declares its partitions lost by itself.
    pub gives_up_when_cut_off: bool,
    /// A callback that waits for the application stops delivery from kept partitions too.
    pub pending_callback_pauses_all: bool,
    /// Each partition has a handler of its own.
    pub lane_per_partition: bool,
    /// Every rebalance stops all partitions, whatever the assignor.
    pub always_eager: bool,
    /// Automatic commits come after each revoke callback. Java's come before a rebalance instead.
    pub commits_on_revoke: bool,
    /// Every member rejoins when it sees new partitions, and the leader asks for metadata before it assigns.
    pub all_watch_metadata: bool,
    pub heartbeat_after_join: HeartbeatAfterJoin,
    pub commit_mid_join: CommitMidJoin,
    /// How often the application's commit is retried while the coordinator loads. `None` is until its time is up.
    pub commit_retries: Option<u32>,
    /// The least time between two joins, unless the member has revoked since. A failed join waits twice as long.
    pub join_gap: Time,
    /// How often the background thread looks at the poll timer, if not every `retry.backoff.ms`.
    pub tick: Option<Time>,
    /// Fetches go on whatever the application does, until one shared queue is full.
    pub prefetches: bool,
}

impl Behaviour {
    pub const JAVA: Self = Self {
        heartbeats: Heartbeats::Background,
        waits_for_app: WaitsForApp::Join,
        poll_limit: PollLimit::Leave,
        committable: Committable::NextPoll,
        commit_timer: CommitTimer::InPoll,
        gives_up_when_cut_off: false,
        pending_callback_pauses_all: false,
        lane_per_partition: false,
        always_eager: false,
        commits_on_revoke: false,
        all_watch_metadata: false,
        heartbeat_after_join: HeartbeatAfterJoin::Interval,
        commit_mid_join: CommitMidJoin::Fails,
        commit_retries: None,
        join_gap: Time::ZERO,
        tick: None,
        prefetches: false,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heartbeats {
    Background,
    /// Only when the handler returns, or a fetch comes back empty.
    BetweenRecords,
}

/// When a classic member sends its first heartbeat in a new generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeartbeatAfterJoin {
    /// A whole interval later, so that all members then beat in phase.
    Interval,
    /// When it was due anyway, or at once if that has passed.
    AsDue,
    /// A cooperative member checks this soon for a second round.
    Early(Time),
}

/// What becomes of the application's commit while a classic member joins and syncs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitMidJoin {
    /// At once, without being sent.
    Fails,
    /// It queues behind the join with the generation of that moment, which is usually over by then.
    Queues,
    /// It waits, and carries the new generation.
    Waits,
}

/// Which steps of a rebalance need the application to poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitsForApp {
    /// Joining, syncing and the callbacks.
    Join,
    Callbacks,
    Nothing,
}

/// What the client does after `max.poll.interval.ms` without a poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PollLimit {
    Leave,
    /// It stops its heartbeats, and leaves only once the application has revoked.
    LeaveAfterRevoke,
    None,
}

/// When a record's offset may be committed automatically.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committable {
    NextPoll,
    /// As soon as it is handed to the application, so a crash can lose it.
    Delivered,
    Processed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitTimer {
    InPoll,
    Background,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BrokerConfig {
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
    /// How long a client takes to set up its connection to the coordinator.
    pub connect_time: Time,
    /// How late a client's heartbeat timer fires. It restarts at each send, so this adds up.
    pub timer_slack: Time,
}

impl BrokerConfig {
    /// Partitions are dealt over the brokers in turn.
    pub fn leader_of(&self, partition: PartitionId) -> u32 {
        partition.0 % self.count
    }
}

/// Kafka 4.4's defaults.
impl Default for BrokerConfig {
    fn default() -> Self {
        Self {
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
