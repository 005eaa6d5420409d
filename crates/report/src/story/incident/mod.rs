//! What the story tells, before it is put into words: the trace's incidents, gathered by kind and fate.

mod facts;
mod finder;
mod infrastructure;
mod longest_stall;
mod rebalances;
mod timers;

use measure::{Eviction, MemberState, Rebalance};
use scenario::Retry;
use trace::{ConsumerId, ErrorCode, Exit, Fault, PartitionId, PoolId, Time, Timeout, TopicId};

use self::finder::Finder;
use self::infrastructure::Drained;
use super::{Run, Setting};

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    ColdStart,
    Join,
    /// It took the place of a consumer whose node was lost.
    Replacement,
    /// A member started a rebalance, with no incident that explains it.
    Rejoin,
    Subscription(Vec<TopicId>),
    Fault(Fault),
    /// One of several handlers took a poison record.
    StuckHandler,
    /// One partition's handler hung.
    HungHandler,
    /// The client gave up on a join, and then tried again.
    JoinTimeout,
    /// The application's loop got this error, and went on.
    ClientError(ErrorCode),
    /// From a record's first failing attempt to its last.
    Retries(Retry),
    /// The same in one of a pool's workers. Several can be at it in one partition, so the lengths are not known.
    WorkerRetries,
    /// A rebalance callback that caused the longest stall.
    Callback,
    /// The longest stall waited for a process to start.
    Startup,
    /// The longest stall is that of a new partition, which the members had not heard of.
    Undiscovered,
    /// The same for a new topic, where the members match their pattern only when they start.
    Unmatched,
    Exit(Exit),
    /// It crashed with its node. `stranded` if a StatefulSet waits for that node's removal to the end.
    NodeLoss {
        stranded: bool,
    },
    /// It was still closing when the run ended.
    Closing,
    /// Its liveness probe failed.
    Probed,
    /// A timer ran out with no fault to blame, mostly in this state.
    Overrun(MemberState),
    Rollout(PoolId),
    Autoscale(PoolId),
    /// A step in the topics' own `rate`.
    Traffic,
    Outage,
    Broker {
        unclean: bool,
    },
    Drain,
    /// One of the scenario's events that leaves no mark on a member's state, by its index.
    Scripted(usize),
}

pub struct Incident<'a> {
    pub kind: Kind,
    pub at: Time,
    /// When the fault ended, the member started again, the rollout or drain finished or the new topic got a holder.
    pub over: Option<Time>,
    pub consumer: Option<ConsumerId>,
    pub partition: Option<PartitionId>,
    pub broker: Option<u32>,
    pub drained: Drained,
    /// The pods, or the records a second, before and after.
    pub change: Option<(f64, f64)>,
    pub fate: Fate,
    pub eviction: Option<&'a Eviction>,
    pub rebalances: Vec<&'a Rebalance>,
    /// How much of the longest stall it explains.
    pub stall: Time,
}

impl Incident<'_> {
    pub fn length(&self) -> Option<Time> {
        self.over.map(|over| over - self.at)
    }

    /// It has not ended, and nor has its consumer.
    pub fn goes_on(&self, run: Run) -> bool {
        self.over.is_none() && self.consumer.is_none_or(|consumer| run.exited_at(consumer).is_none())
    }
}

/// What came of an incident. It holds every setting that its line names, and each is that of a timer that fired.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fate {
    /// The client dropped out by itself.
    pub gave_up: Option<(Timeout, Setting)>,
    pub removal: Option<Removal>,
    /// The member stayed in the group throughout a fault.
    pub survived: bool,
    /// The grace period or shutdown phase that it outlasted, the probe that it failed, the toleration that it awaited or
    /// the timeout that ended its join.
    pub limit: Option<Setting>,
    /// How it ended after a failed probe.
    pub exit: Option<Exit>,
    /// Only every second poll of its client may count for the poll timer.
    pub skips_polls: bool,
    /// Its client sends no heartbeat during a batch.
    pub shares_event_loop: bool,
    /// It died of an error that its application could have survived.
    pub exits_on_error: bool,
    /// The coordinator was away because of a broker's restart.
    pub follows_broker: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Removal {
    pub timer: Timeout,
    /// `None` if none of the member's own has the length that the timer ran for.
    pub setting: Option<Setting>,
    pub start: TimerStart,
    /// A static member's place outlives its poll timer.
    pub keeps_place: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimerStart {
    /// Or with a dead member's exit. So the timer's length is how long the removal took.
    WithIncident,
    /// When a new coordinator had loaded the group.
    Reload,
    Other,
}

/// Incidents of one kind and with one fate, in order of time. It is never empty.
pub type Series<'a> = Vec<Incident<'a>>;

pub fn series(run: Run<'_>) -> Vec<Series<'_>> {
    let mut incidents = Finder::find(run);
    incidents.sort_by_key(|incident| incident.at);
    let mut all: Vec<Series> = Vec::new();
    for incident in incidents {
        let belongs = |series: &&mut Series| {
            series[0].kind == incident.kind && (series[0].fate == incident.fate || is_cut_short(run, series, &incident))
        };
        match all.iter_mut().find(belongs) {
            Some(series) => series.push(incident),
            None => all.push(vec![incident]),
        }
    }
    all
}

/// Whether these are a StatefulSet's lost pods, which nothing replaced.
pub fn is_stranded(series: &[Incident]) -> bool {
    series[0].kind == (Kind::NodeLoss { stranded: true }) && series.iter().all(|it| it.over.is_none())
}

/// Whether this is the next turn of a series of evictions, and only the run's end has spared it.
fn is_cut_short(run: Run, series: &Series, incident: &Incident) -> bool {
    let (first, goes_on) = (&series[0], incident.over.is_none() || !matches!(incident.kind, Kind::Fault(_)));
    let in_time = |eviction: &Eviction| run.end() - incident.at < eviction.at - first.at;
    series.len() >= 2
        && incident.eviction.is_none()
        && (incident.fate.limit, incident.fate.exit) == (first.fate.limit, first.fate.exit)
        && goes_on
        && first.eviction.is_some_and(in_time)
}
