//! A run in full, for plots, stories and CSV files. Spans are cut to the run: from t = 0 to its end.

use std::ops::Range;

use trace::{ConsumerId, Event, Exit, GroupState, Message, PartitionId, PoolId, Setup, Time, Timeout, Trigger};

use crate::{DuplicateCause, Holdings, MemberState, PartitionLags, Stalls, Wait};

#[derive(Clone, Debug)]
pub struct History {
    /// The duration, the logs (which name the partitions), the pools' names and the alert.
    pub setup: Setup,
    /// The run had too many stalls and rebalances to keep, and went on after `setup.duration`.
    pub is_cut: bool,
    /// By [`ConsumerId`].
    pub lives: Vec<Life>,
    /// In order of start, like the other lists where nothing else is said.
    pub rebalances: Vec<Rebalance>,
    pub stalls: Stalls,
    pub holdings: Holdings,
    pub evictions: Vec<Eviction>,
    pub repeats: Vec<Repeat>,
    pub coordinator: Vec<Span<GroupState>>,
    /// While the coordinator was moving.
    pub outages: Vec<Range<Time>>,
    pub replicas: Vec<Replicas>,
    pub rollouts: Vec<Rollout>,
    /// These two are filled in where a run is held against readings: from when the coordinator counted how many
    /// members, and the episode that the run is judged by.
    pub group_size: Vec<(Time, u32)>,
    pub episode: Option<Range<Time>>,
    pub actions: Vec<Action>,
    /// From t = 0 to the end, in a few thousand points at most. They are not evenly spaced: every peak and dip is kept.
    pub timeline: Vec<Point>,
    pub partition_lags: PartitionLags,
    /// The partition of the record that waited longest, finished or not. `None` if no record stood out.
    pub most_delayed: Option<PartitionId>,
    /// The trace, those events before t = 0 too. Its messages are with the rebalances.
    pub events: Vec<(Time, Event)>,
    /// From then on the trace has only what the story tells, changes of pace and the coordinator's states.
    pub trace_cut_at: Option<Time>,
}

impl History {
    pub fn name_of(&self, consumer: ConsumerId) -> &str {
        &self.lives[consumer.index()].name
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span<T> {
    pub start: Time,
    pub end: Time,
    pub state: T,
}

/// One consumer, from the start of its process to the end.
#[derive(Clone, Debug, PartialEq)]
pub struct Life {
    pub name: String,
    /// Its place in [`Summary::members`](crate::Summary). Lives with one name share it.
    pub member: usize,
    pub pool: PoolId,
    pub started: Time,
    pub exit: Option<(Time, Exit)>,
    /// With no gap. After its exit it is `Down` until the next life of that name starts, or the run ends.
    pub states: Vec<Span<MemberState>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rebalance {
    /// From the coordinator's start until every member has applied its assignment, as in `longest_rebalance_ms`.
    pub start: Time,
    pub end: Time,
    /// False if the run ended first.
    pub finished: bool,
    pub trigger: Trigger,
    /// Who joined, left, was evicted or subscribed.
    pub consumer: Option<ConsumerId>,
    /// The timer whose firing started it.
    pub timer: Option<Timeout>,
    /// How many generations or epochs it took, and the last of them.
    pub rounds: u32,
    pub generation: i32,
    pub leader: Option<ConsumerId>,
    /// The longest wait for one member.
    pub held_up: Option<HoldUp>,
    pub phases: Phases,
    pub partitions_moved: i64,
    /// For a sequence diagram, with the times of sending. In a large run only the longest rebalances have any, and
    /// only those of the leader, the trigger and the slowest member.
    pub messages: Vec<(Time, Message)>,
}

impl Rebalance {
    /// `barrier + sync + callbacks`.
    pub fn length(&self) -> Time {
        self.end - self.start
    }

    /// When the fault that led to it began.
    pub fn began(&self) -> Time {
        self.start - self.phases.detection
    }

    /// When the last member that gained partitions had records again. The five phases span `began()..resumed()`.
    pub fn resumed(&self) -> Time {
        self.end + self.phases.first_fetch
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HoldUp {
    pub consumer: ConsumerId,
    /// What it did for most of `waited`.
    pub doing: Wait,
    pub waited: Time,
    /// Set if it never came, and this timer ended the wait.
    pub timer: Option<Timeout>,
}

/// Detection lies before the coordinator's start, and the first fetch after the end. Rounds are summed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Phases {
    pub detection: Time,
    pub barrier: Time,
    pub sync: Time,
    pub callbacks: Time,
    pub first_fetch: Time,
}

impl Phases {
    pub fn named(&self) -> [(&'static str, Time); 5] {
        [
            ("detection", self.detection),
            ("barrier", self.barrier),
            ("sync", self.sync),
            ("callbacks", self.callbacks),
            ("first fetch", self.first_fetch),
        ]
    }

    pub fn total(&self) -> Time {
        self.detection + self.barrier + self.sync + self.callbacks + self.first_fetch
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Eviction {
    pub at: Time,
    pub consumer: ConsumerId,
    pub timer: Timeout,
    /// When that timer last started.
    pub since: Time,
    /// What the member was doing, and from when. `Polling` means a batch that took too long.
    pub state: MemberState,
    pub state_since: Time,
}

/// Duplicates that one consumer processed for one cause, in one stretch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Repeat {
    pub start: Time,
    pub end: Time,
    pub consumer: ConsumerId,
    pub records: i64,
    pub cause: DuplicateCause,
    /// The member whose work was not committed.
    pub after: Option<ConsumerId>,
}

/// A pool's pods from this moment on. `running` includes terminating pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Replicas {
    pub at: Time,
    pub pool: PoolId,
    pub desired: u32,
    pub ready: u32,
    pub running: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rollout {
    pub pool: PoolId,
    pub start: Time,
    /// `None` if it never finished.
    pub end: Option<Time>,
}

/// One of the scenario's events.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub at: Time,
    pub until: Option<Time>,
    pub label: String,
    /// An index into the scenario's events.
    pub event: usize,
    pub hit: Vec<ConsumerId>,
}

/// Join the points with straight lines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub at: Time,
    /// Records a second, over the second before `at`. `throughput` counts duplicates too.
    pub produced: f64,
    pub throughput: f64,
    pub lag: i64,
    pub committed_lag: i64,
}
