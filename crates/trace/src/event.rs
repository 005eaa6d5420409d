use serde::{Deserialize, Serialize};

use crate::{ConsumerId, ErrorCode, Message, Offset, Pace, PartitionId, PoolId, Time, TopicId};

/// Something that happened at one moment.
///
/// A stable start opens with events before t = 0 that set the scene: `Started`, `Subscribed`, the assign callback,
/// `Generation` or `Epoch`, and `State`.
///
/// Recordings store events by these names, so a renamed one needs an alias, and a new field a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// One of the scenario's `[[events]]` fired. `label` is for people: "crash worker-3".
    Action {
        label: String,
        until: Option<Time>,
        /// Its place among them, and the running consumers that its `target` named.
        event: usize,
        hit: Vec<ConsumerId>,
    },

    /// The process started. It first polls `startup_time` later.
    Started {
        consumer: ConsumerId,
        name: String,
        pool: PoolId,
        /// Boxed, as a report keeps millions of events.
        pace: Box<Pace>,
    },
    Subscribed {
        consumer: ConsumerId,
        topics: Vec<TopicId>,
    },
    /// A `slow` event began or ended.
    PaceChanged {
        consumer: ConsumerId,
        pace: Box<Pace>,
    },
    FaultBegan {
        consumer: ConsumerId,
        fault: Fault,
    },
    FaultEnded {
        consumer: ConsumerId,
        fault: Fault,
    },
    /// A partition's own handler took a poison record, or finished it. The consumer's other partitions go on.
    HandlerStuck {
        consumer: ConsumerId,
        partition: PartitionId,
        stuck: bool,
    },
    /// The same for a handler that hangs.
    HandlerHung {
        consumer: ConsumerId,
        partition: PartitionId,
        hung: bool,
    },
    /// One of a pool's workers took a poison record, or finished it. The others go on with all partitions.
    WorkerStuck {
        consumer: ConsumerId,
        partition: PartitionId,
        /// The record fails and is retried, rather than being slow.
        failing: bool,
        stuck: bool,
    },
    /// A record of this partition has begun its first attempt, which fails, or its last. Until then the partition gets
    /// no further, and if the retries `hold_all`, nor do the consumer's others. Routine failures are only counted.
    Retrying {
        consumer: ConsumerId,
        partition: PartitionId,
        holds_all: bool,
        ongoing: bool,
    },
    /// Attempts have failed: so many with another to follow, and so many that were a record's last.
    AttemptsFailed {
        consumer: ConsumerId,
        retries: u64,
        given_up: u64,
    },
    /// It has not polled for as long as its pod's liveness probe allows. Kubernetes stops the container, unless it is
    /// doing so already.
    LivenessFailed {
        consumer: ConsumerId,
    },
    /// The application took its last batch and polls no more.
    Closing {
        consumer: ConsumerId,
    },
    /// The process is gone. It stays the dead holder of whatever it had not revoked.
    Exited {
        consumer: ConsumerId,
        exit: Exit,
    },

    /// The client learnt that it must rejoin (classic) or got a changed assignment to reconcile (KIP-848).
    Rejoining {
        consumer: ConsumerId,
    },
    /// The client's own timer ran out, so it dropped out of the group. The coordinator may never hear of that.
    GaveUp {
        consumer: ConsumerId,
        timer: Timeout,
    },
    /// The client's request timeout ended a JoinGroup that the coordinator may still have been holding.
    JoinTimedOut {
        consumer: ConsumerId,
    },
    /// The library handed an error to the application's loop. If that ends the loop, [`Exit::Fatal`] follows.
    ClientError {
        consumer: ConsumerId,
        error: ErrorCode,
    },
    /// The client counted one rebalance in its own metrics, with this `rebalance-latency`.
    Rebalanced {
        consumer: ConsumerId,
        latency: Time,
    },
    /// The client has applied its assignment and has no further round of its own to start.
    Rejoined {
        consumer: ConsumerId,
    },
    CallbackBegan {
        consumer: ConsumerId,
        callback: Callback,
        partitions: Vec<PartitionId>,
    },
    CallbackEnded {
        consumer: ConsumerId,
        callback: Callback,
        partitions: Vec<PartitionId>,
    },
    /// The consumer will read on from this offset: the committed one, or else where `auto.offset.reset` put it.
    Positioned {
        consumer: ConsumerId,
        partition: PartitionId,
        offset: Offset,
        reset: bool,
    },
    /// The first records since an assign callback with partitions reached the application.
    FirstFetch {
        consumer: ConsumerId,
    },
    /// The highest `records-lag-max` that the client has measured so far.
    RecordsLagMax {
        consumer: ConsumerId,
        records: i64,
    },
    CommitsFailed {
        consumer: ConsumerId,
        error: ErrorCode,
        count: u64,
    },

    /// The coordinator entered PreparingRebalance, or (KIP-848) is about to raise the group epoch.
    RebalanceStarted {
        trigger: Trigger,
        consumer: Option<ConsumerId>,
    },
    /// The barrier opened. `last` is whom it waited for: the last to join, leave or be evicted.
    Generation {
        generation: i32,
        members: u32,
        leader: Option<ConsumerId>,
        last: Option<ConsumerId>,
    },
    Epoch {
        epoch: i32,
    },
    State(GroupState),
    /// A member was removed for a timeout. `since` is when that timer last started.
    Evicted {
        consumer: ConsumerId,
        timer: Timeout,
        since: Time,
    },
    /// The coordinator began or finished moving to another broker.
    CoordinatorOutage {
        ongoing: bool,
    },
    #[serde(skip)]
    Message(Message),

    /// A broker went away or came back.
    Broker {
        broker: u32,
        away: bool,
    },
    /// These partitions give no new record, or do again: their leader is away, or waits for a dead follower. Such
    /// times may overlap.
    Unavailable {
        partitions: Vec<PartitionId>,
        ongoing: bool,
    },

    /// A pool on Kubernetes changed. `running` includes terminating pods.
    Replicas {
        pool: PoolId,
        desired: u32,
        ready: u32,
        running: u32,
    },
    Rollout {
        pool: PoolId,
        finished: bool,
    },
    /// Kubernetes started a container again in place.
    Restarted {
        pool: PoolId,
    },
    /// Why Kubernetes has just started this consumer. Its settings are those of the pool's `rollouts`-th rollout, or the
    /// pool's own if that is 0.
    PodStarted {
        consumer: ConsumerId,
        cause: PodCause,
        rollouts: u32,
    },
    /// Its container got SIGTERM.
    PodStopping {
        consumer: ConsumerId,
        cause: PodCause,
    },
}

/// Why Kubernetes starts or stops a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PodCause {
    /// The scenario set the number of pods.
    Scale,
    Autoscaler,
    Rollout,
    /// The same pod gets a new container, after an exit or a failed liveness probe.
    Restart,
    /// The pod is evicted from its node, or takes the place of one that was.
    Drain,
    /// It takes the place of a pod whose node was lost.
    NodeLoss,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    Paused,
    Blocked,
    Poisoned,
    Disconnected,
    /// The application is blocked in a commit or a lookup while its coordinator is away, and no handler has work.
    AwaitingCoordinator,
    /// The polling thread is kept from `poll()` by a failing record: by all its retries in place, or by one back-off.
    Retrying,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Closed,
    Crashed,
    /// SIGKILL at the end of the grace period.
    Killed,
    /// The client threw an error that the application does not survive.
    Fatal(ErrorCode),
    /// `auto.offset.reset = "none"` found no offset.
    NoOffset,
    /// A record ran out of attempts, and the application exits on that.
    GaveUp,
    /// Spring stopped waiting for the listener at the end of its shutdown phase, and the JVM halted.
    ShutdownPhase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Callback {
    Assign,
    Revoke,
    Lost,
}

/// Why the coordinator started a rebalance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trigger {
    Join,
    Leave,
    Evicted(Timeout),
    /// A member rejoined after a cooperative revoke. This round belongs to the rebalance before it.
    SecondRound,
    Subscription,
    /// A subscribed topic gained partitions.
    Metadata,
    /// A known member joined again for another reason.
    Rejoin,
    /// The group changed between the classic and the consumer protocol.
    Migration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Timeout {
    /// `session.timeout.ms`, or the broker's `group.consumer.session.timeout.ms`.
    Session,
    /// The client left by itself after `max.poll.interval.ms`.
    Poll,
    /// The member did not join, sync or revoke within the rebalance timeout.
    Rebalance,
    /// A new classic member waited for its first join for 5 minutes, which no setting changes.
    FirstJoin,
}

/// The states that `kafka-consumer-groups.sh --state` prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupState {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Assigning,
    Reconciling,
    Stable,
}
