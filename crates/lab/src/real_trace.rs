//! Turns what the driver observed of a run into the trace that the simulator would give.

use std::collections::{BTreeMap, BTreeSet};

use scenario::Pin;
use trace::{
    Callback, ConsumerId, Event, Offset, PartitionId, PollLimit, Protocol, RealTrace, Seen, Time, Timeout, Trigger,
};

use crate::broker_log::{CoordinatorView, Logged};
use crate::group::consumers::{Consumers, Observation};

/// The time of the events that describe the initial state.
const BEFORE_START: Time = Time::from_ms(-1);

/// One run on real Kafka.
#[derive(Debug)]
pub struct PlayedRun {
    pub seed: u64,
    /// The members' state at t = 0 and their later starts, for the simulator to replay.
    pub pins: Vec<Pin>,
    /// The most that any thread or record came late during the run.
    pub worst_delay: Time,
    pub trace: RealTrace,
}

impl PlayedRun {
    pub(crate) fn new(mut group: Consumers, pins: Vec<Pin>, delays: &[(Time, Time)]) -> Self {
        let mut observed = std::mem::take(&mut group.observed);
        observed.retain(|&(at, _)| at <= group.end());
        observed.sort_by_key(|&(at, _)| at);
        let mut observed = observed.into_iter().peekable();
        let mut builder = TraceBuilder { now: BEFORE_START, ..TraceBuilder::default() };
        while let Some((at, observed)) = observed.next_if(|&(at, _)| at < group.zero) {
            builder.take(&group, at, observed);
        }
        builder.keep_initial_state(&group, &pins);
        observed.for_each(|(at, observed)| builder.take(&group, at, observed));
        let during = delays.iter().filter(|(at, _)| (group.zero..group.end()).contains(at));
        Self {
            seed: group.run.seed,
            worst_delay: during.map(|&(_, delay)| delay).max().unwrap_or_default(),
            trace: RealTrace { duration: group.run.scenario.duration, entries: builder.entries },
            pins: group.pin_starts(pins),
        }
    }
}

/// Fills in what neither the consumers nor the broker say outright.
#[derive(Default)]
struct TraceBuilder {
    entries: Vec<(Time, Seen)>,
    now: Time,
    coordinator: CoordinatorView,
    /// The last join or departure, which the rebalance that follows is put down to.
    cause: Option<(Trigger, Option<ConsumerId>)>,
    holders: BTreeMap<PartitionId, ConsumerId>,
    furthest: BTreeMap<PartitionId, Offset>,
    closing: BTreeSet<ConsumerId>,
    rejoining: BTreeSet<ConsumerId>,
    subscribed: BTreeMap<ConsumerId, Event>,
    resubscribed: BTreeSet<ConsumerId>,
    /// Cooperative members that have revoked partitions in this generation, and so start another rebalance.
    revoked: BTreeSet<ConsumerId>,
}

impl TraceBuilder {
    fn push(&mut self, event: Event) {
        self.entries.push((self.now, Seen::Event(event)));
    }

    /// Replaces the events of the group's forming with its state at t = 0.
    fn keep_initial_state(&mut self, group: &Consumers, pins: &[Pin]) {
        let (mut generation, mut commits) = (None, BTreeMap::new());
        for (_, entry) in std::mem::take(&mut self.entries) {
            match entry {
                Seen::Event(event @ (Event::Started { .. } | Event::Subscribed { .. } | Event::Replicas { .. })) => {
                    self.push(event);
                }
                Seen::Event(event @ (Event::Generation { .. } | Event::Epoch { .. })) => generation = Some(event),
                Seen::Committed(_, partition, _) => _ = commits.insert(partition, entry),
                _ => {}
            }
        }
        for (consumer, pin) in (0..).map(ConsumerId).zip(pins) {
            let held = pin.holds.iter().flatten().map(|&(topic, number)| group.traffic.logs.partition(topic, number));
            let (callback, partitions) = (Callback::Assign, held.collect::<Vec<_>>());
            self.push(Event::CallbackBegan { consumer, callback, partitions: partitions.clone() });
            self.push(Event::CallbackEnded { consumer, callback, partitions });
            self.push(Event::Rejoined { consumer });
        }
        if let Some(generation) = generation {
            self.push(generation);
            self.push(Event::State(self.coordinator.state()));
        }
        self.entries.extend(commits.into_values().map(|commit| (BEFORE_START, commit)));
    }

    fn take(&mut self, group: &Consumers, at: Time, observed: Observation) {
        self.now = if at < group.zero { BEFORE_START } else { Time::from_ms((at - group.zero).ms()) };
        match observed {
            Observation::Event(event) => self.event(group, event),
            Observation::Logged(logged) => self.logged(group, at, &logged),
            Observation::Processed(consumer, partition, offset) => {
                // A trace takes all that was produced before t = 0 as done, though the last of it is still on its way.
                let furthest = self.furthest.entry(partition).or_insert(Offset::MIN);
                if offset >= 0 || offset <= *furthest {
                    self.entries.push((self.now, Seen::Processed(consumer, partition, offset)));
                }
                *furthest = offset.max(*furthest);
            }
            Observation::Committed(partition, offset) => {
                let holder = self.holders.get(&partition).copied().unwrap_or(ConsumerId(0));
                self.entries.push((self.now, Seen::Committed(holder, partition, offset)));
            }
        }
    }

    fn event(&mut self, group: &Consumers, event: Event) {
        let mut then = None;
        match event {
            Event::Subscribed { consumer, .. } => match self.subscribed.insert(consumer, event.clone()) {
                Some(before) if before == event => return,
                Some(_) => _ = self.resubscribed.insert(consumer),
                None => {}
            },
            Event::Closing { consumer } => _ = self.closing.insert(consumer),
            Event::CallbackBegan { consumer, callback, ref partitions } if !self.closing.contains(&consumer) => {
                let config = group.all[consumer.index()].config;
                let is_cooperative = config.protocol == Protocol::Classic && !config.is_eager();
                if callback == Callback::Revoke && is_cooperative && !partitions.is_empty() {
                    self.revoked.insert(consumer);
                }
                if self.rejoining.insert(consumer) {
                    self.push(Event::Rejoining { consumer });
                }
            }
            Event::CallbackEnded { consumer, callback: Callback::Assign, ref partitions } => {
                self.holders.extend(partitions.iter().map(|&partition| (partition, consumer)));
                let again = self.revoked.contains(&consumer) && self.coordinator.leader.is_some();
                if !again && self.rejoining.remove(&consumer) {
                    then = Some(Event::Rejoined { consumer });
                }
            }
            _ => {}
        }
        self.push(event);
        then.into_iter().for_each(|event| self.push(event));
    }

    fn logged(&mut self, group: &Consumers, at: Time, logged: &Logged) {
        let consumer = |member: &str| group.consumer(member, at);
        let has_poll_limit =
            |id: ConsumerId| group.all[id.index()].config.policies.membership.poll_limit != PollLimit::None;
        match *logged {
            Logged::Joined(ref member) => self.cause = Some((Trigger::Join, consumer(member))),
            Logged::Left(ref member) => match consumer(member) {
                // A client with a poll limit leaves for no other reason, unless it is closing.
                Some(consumer) if !self.closing.contains(&consumer) && has_poll_limit(consumer) => {
                    self.evicted(group, consumer, Timeout::Poll)
                }
                consumer => self.cause = Some((Trigger::Leave, consumer)),
            },
            Logged::LeftTemporarily(ref member) => {
                if let Some(consumer) = consumer(member).filter(|consumer| !self.closing.contains(consumer)) {
                    self.evicted(group, consumer, Timeout::Poll);
                }
            }
            Logged::Removed(ref members, timer) => {
                let removed: Vec<_> = members.iter().filter_map(|member| consumer(member)).collect();
                removed.into_iter().for_each(|consumer| self.evicted(group, consumer, timer));
            }
            Logged::Preparing { ref reason } => {
                let member = reason.split(' ').find_map(consumer);
                self.start_rebalance(|builder| builder.trigger(reason, member));
            }
            Logged::Epoch(epoch) => {
                self.start_rebalance(|builder| match builder.resubscribed.pop_first() {
                    _ if builder.cause.is_some() => None,
                    Some(consumer) => Some((Trigger::Subscription, Some(consumer))),
                    None => Some((Trigger::Metadata, None)),
                });
                self.push(Event::Epoch { epoch });
            }
            Logged::Generation { generation, members } => {
                self.revoked.clear();
                self.resubscribed.clear();
                self.push(Event::Generation { generation, members, leader: None, last: None });
            }
            // The log names a generation's leader only once it has synced.
            Logged::Synced { leader: ref member } => {
                let latest = self.entries.iter_mut().rev().find_map(|(_, entry)| match entry {
                    Seen::Event(Event::Generation { leader, .. }) => Some(leader),
                    _ => None,
                });
                latest.into_iter().for_each(|leader| *leader = consumer(member));
            }
            Logged::Reconciled { .. } | Logged::Replaced { .. } => {}
        }
        let before = self.coordinator.state();
        self.coordinator.apply(logged);
        // The trace states after each new epoch whether the group is stable.
        if self.coordinator.state() != before || matches!(logged, Logged::Epoch(_)) {
            self.push(Event::State(self.coordinator.state()));
        }
    }

    /// The trigger behind the reason that a classic coordinator logs. `None` leaves it to the last departure.
    fn trigger(&mut self, reason: &str, member: Option<ConsumerId>) -> Option<(Trigger, Option<ConsumerId>)> {
        let trigger = match member {
            _ if reason.starts_with("Adding new member") => Trigger::Join,
            _ if reason.starts_with("Downgrade") => Trigger::Migration,
            _ if !reason.starts_with("Updating metadata") && !reason.starts_with("Leader") => return None,
            Some(consumer) if self.resubscribed.contains(&consumer) => Trigger::Subscription,
            Some(consumer) if self.revoked.contains(&consumer) => Trigger::SecondRound,
            _ if reason.contains("cached metadata has changed") => Trigger::Metadata,
            _ => Trigger::Rejoin,
        };
        Some((trigger, member))
    }

    fn start_rebalance(&mut self, own_cause: impl FnOnce(&mut Self) -> Option<(Trigger, Option<ConsumerId>)>) {
        let (trigger, consumer) = own_cause(self).or(self.cause.take()).unwrap_or((Trigger::Rejoin, None));
        self.push(Event::RebalanceStarted { trigger, consumer });
    }

    fn evicted(&mut self, group: &Consumers, consumer: ConsumerId, timer: Timeout) {
        let config = group.all[consumer.index()].config;
        let length = match timer {
            Timeout::Session => config.session(&group.run.scenario.broker),
            Timeout::Poll => config.max_poll_interval,
            _ => config.rebalance_timeout(),
        };
        self.cause = Some((Trigger::Evicted(timer), Some(consumer)));
        self.push(Event::Evicted { consumer, timer, since: self.now - length });
    }
}
