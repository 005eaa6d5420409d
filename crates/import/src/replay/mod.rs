//! From what a log says happened to a scenario's `[[events]]`.

mod stage;

use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use crate::evidence::Origin;
use crate::log::{Happening, History, Moment, What, without_uuid};

/// Only this much of a log's end is replayed.
const LONGEST: Time = Time::from_secs(86_400);

/// The least that a broker allows by default.
const SHORTEST_SESSION: Time = Time::from_secs(6);

/// A group's comings and goings, in order.
pub(crate) struct Story {
    steps: Vec<Step>,
    pub by_broker: bool,
    pub truncated: bool,
}

struct Step {
    at: Time,
    moment: Option<Moment>,
    origin: Origin,
    who: String,
    what: What,
}

#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    pub session: Time,
    pub heartbeat: Time,
    pub poll: Time,
}

pub(crate) struct Replay {
    /// The log's first line about the group.
    pub origin: Origin,
    /// Members at the start, at the most, and at the end.
    pub first: u32,
    pub peak: u32,
    pub last: u32,
    /// The log gives the group's size, and not only the members that it happens to name.
    pub counted: bool,
    /// In order, with t = 0 at the first join of a cold start, or a little before the first event.
    pub events: Vec<Event>,
    pub tally: Tally,
    pub cut_short: bool,
    /// The log has times, and more in it than a start-up and a shutdown.
    pub is_incident: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub joins: u64,
    pub leaves: u64,
    pub session_timeouts: u64,
    pub poll_timeouts: u64,
}

pub(crate) struct Event {
    pub at: Time,
    pub action: Action,
    /// The member's number; for a join, the number of the last new member.
    pub place: u32,
    pub until: Option<Time>,
    pub seen: What,
    pub moment: Option<Moment>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Scale,
    Stop,
    Crash,
    Block,
    GcPause,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Scale => "scale",
            Self::Stop => "stop",
            Self::Crash => "crash",
            Self::Block => "block",
            Self::GcPause => "gc_pause",
        }
    }
}

impl Replay {
    /// The members at t = 0. In a cold start, they are those that join within the broker's initial delay.
    pub fn founders(&self) -> u32 {
        let at_once =
            |event: &&Event| self.first == 0 && event.action == Action::Scale && event.at < Time::from_secs(3);
        self.first + self.events.iter().take_while(at_once).count() as u32
    }

    pub fn places(&self) -> u32 {
        self.first + self.events.iter().filter(|event| event.action == Action::Scale).count() as u32
    }
}

impl Story {
    /// A broker sees every member, so its account is taken if there is one. Clocks differ: the two are never mixed.
    pub fn new(history: &History) -> Self {
        let by_broker = !history.by_broker.is_empty();
        let mut happenings: Vec<&Happening> =
            if by_broker { &history.by_broker } else { &history.by_clients }.iter().collect();
        if happenings.iter().any(|one| one.when.is_some()) {
            happenings.retain(|one| one.when.is_some());
        }
        let at = |one: &Happening| one.when.map_or(Time::ZERO, |(at, _)| at);
        happenings.sort_by_key(|one| at(one));
        let end = happenings.last().map_or(Time::ZERO, |last| at(last));
        let skipped = happenings.partition_point(|one| at(one) + LONGEST < end);

        let instances: BTreeMap<&str, &str> =
            happenings.iter().filter_map(|one| Some((one.who.as_str(), one.instance.as_deref()?))).collect();
        let instance_ids: BTreeSet<&str> = instances.values().copied().collect();
        let withdrawn: BTreeSet<&str> =
            happenings.iter().filter(|one| one.what == What::Withdrawn).map(|one| one.who.as_str()).collect();
        let mut stale: BTreeMap<&str, u32> = BTreeMap::new();
        for one in history.by_clients.iter().filter(|one| by_broker && one.what == What::Stale) {
            *stale.entry(&one.who).or_default() += 1;
        }

        let steps = happenings[skipped..].iter().filter(|one| !withdrawn.contains(one.who.as_str())).map(|one| {
            let id = one.who.as_str();
            let who = *instances.get(id).or(instance_ids.get(without_uuid(id))).unwrap_or(&id);
            let mut was_stale = |id| stale.get_mut(id).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
            let what = match one.what {
                What::Left if was_stale(id) => What::PollTimeout,
                What::SessionExpired if was_stale(without_uuid(id)) => What::StaleSessionExpired,
                what => what,
            };
            let who = who.to_owned();
            Step { at: at(one), moment: one.when.map(|when| when.1), origin: one.origin.clone(), who, what }
        });
        Self { steps: steps.collect(), by_broker, truncated: history.truncated || skipped > 0 }
    }

    /// How many consumers each of the processes that wrote the client logs has.
    pub fn concurrency(history: &History) -> Option<(u32, Origin)> {
        let named = |wanted: &[What]| -> BTreeSet<&str> {
            history.by_clients.iter().filter(|one| wanted.contains(&one.what)).map(|one| one.who.as_str()).collect()
        };
        let joined = named(&[What::Joined, What::Polled, What::PollTimeout, What::Expelled]);
        let consumers = if joined.is_empty() { named(&[What::Created]) } else { joined };
        let processes: BTreeSet<_> = consumers.iter().map(|who| who.split('\n').next()).collect();
        let each = consumers.len().checked_div(processes.len())?;
        Some((each as u32, history.by_clients.front()?.origin.clone()))
    }

    /// The least time from a sign of a member's life to a `timeout` of its own. The setting is at most this.
    pub fn bound(&self, timeout: What) -> Option<(Time, Origin)> {
        let (mut alive, mut rebalancing, mut all_alive) = (BTreeMap::new(), None, None);
        let gaps = self.steps.iter().filter_map(|step| {
            match step.what {
                What::Joined | What::Polled => _ = alive.insert(&step.who, step.at),
                What::Rebalancing => _ = rebalancing.get_or_insert(step.at),
                // A new generation restarts every session, and its members have polled since the rebalance began.
                What::Members(_) if self.by_broker => {
                    all_alive = rebalancing.take().filter(|_| timeout == What::PollTimeout).or(Some(step.at));
                }
                _ => {}
            }
            let since = (step.what == timeout).then(|| alive.get(&step.who).copied().max(all_alive))??;
            Some((step.at - since, step.origin.clone()))
        });
        // Nothing times out at once: such a line repeats an earlier one.
        let least = if timeout == What::Expelled { SHORTEST_SESSION } else { Time::from_secs(1) };
        gaps.filter(|(gap, _)| *gap >= least).min()
    }

    pub fn has_times(&self) -> bool {
        self.steps.iter().any(|step| step.moment.is_some())
    }

    pub fn replay(&self, timeouts: Timeouts) -> Option<Replay> {
        let origin = self.steps.first()?.origin.clone();
        Some(stage::play(self, timeouts, origin))
    }
}
