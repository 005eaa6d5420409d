use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use crate::history::{History, LogEvent, What, without_uuid};
use crate::{Moment, Origin};

/// Only this much of a log's end is replayed.
const LONGEST: Time = Time::from_secs(86_400);
/// The default `group.min.session.timeout.ms`.
pub const SHORTEST_SESSION: Time = Time::from_secs(6);

/// A group's joins, leaves and timeouts, in order of time.
pub(crate) struct Timeline {
    pub steps: Vec<Step>,
    pub by_broker: bool,
    pub truncated: bool,
}

pub struct Step {
    pub at: Time,
    pub moment: Option<Moment>,
    pub origin: Origin,
    pub who: String,
    pub what: What,
}

impl Timeline {
    /// A broker sees every member, so its log is preferred. The two kinds are never mixed, since clocks differ.
    pub fn new(history: &History) -> Self {
        let by_broker = !history.by_broker.is_empty();
        let mut events: Vec<&LogEvent> =
            if by_broker { &history.by_broker } else { &history.by_clients }.iter().collect();
        if events.iter().any(|one| one.when.is_some()) {
            events.retain(|one| one.when.is_some());
        }
        let at = |one: &LogEvent| one.when.map_or(Time::ZERO, |(at, _)| at);
        events.sort_by_key(|one| at(one));
        let end = events.last().map_or(Time::ZERO, |last| at(last));
        let skipped = events.partition_point(|one| at(one) + LONGEST < end);

        let instances: BTreeMap<&str, &str> =
            events.iter().filter_map(|one| Some((one.who.as_str(), one.instance.as_deref()?))).collect();
        let instance_ids: BTreeSet<&str> = instances.values().copied().collect();
        let withdrawn: BTreeSet<&str> =
            events.iter().filter(|one| one.what == What::Withdrawn).map(|one| one.who.as_str()).collect();
        let mut stale: BTreeMap<&str, u32> = BTreeMap::new();
        for one in history.by_clients.iter().filter(|one| by_broker && one.what == What::Stale) {
            *stale.entry(&one.who).or_default() += 1;
        }

        let steps = events[skipped..].iter().filter(|one| !withdrawn.contains(one.who.as_str())).map(|one| {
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

    /// The shortest time from a member's last join or poll to its `timeout`. The setting is at most this.
    pub fn bound(&self, timeout: What) -> Option<(Time, Origin)> {
        let (mut alive, mut rebalancing, mut all_alive) = (BTreeMap::new(), None, None);
        let gaps = self.steps.iter().filter_map(|step| {
            match step.what {
                What::Joined | What::Polled => _ = alive.insert(&step.who, step.at),
                What::Rebalancing => _ = rebalancing.get_or_insert(step.at),
                // A new generation restarts every session, and its members have polled since the rebalance began.
                What::Members(_) | What::Stabilized if self.by_broker => {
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
}
