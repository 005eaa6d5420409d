//! What the driver saw of a run, told as the simulator would tell it.

use std::collections::{BTreeMap, BTreeSet};

use scenario::Pin;
use trace::{
    Callback, Commit, ConsumerId, Event, Offset, OffsetRange, Order, PartitionId, Protocol, Sink, Time, Timeout,
    Trigger, Work,
};

use crate::broker_log::{Books, Logged};
use crate::group::{Group, Seen};

/// When the events that set the scene are told.
const SCENE: Time = Time(-1);
/// How often a sink hears that it has been told everything so far.
const CATCH_UP: Time = Time::from_secs(1);

/// One run on real Kafka.
#[derive(Debug)]
pub struct RealTrace {
    pub seed: u64,
    /// Its state at t = 0, for the simulator to start from.
    pub pins: Vec<Pin>,
    /// The most that any thread or record came late during the run.
    pub worst_delay: Time,
    duration: Time,
    entries: Vec<(Time, Entry)>,
}

#[derive(Debug)]
enum Entry {
    Event(Event),
    Processed(ConsumerId, PartitionId, Offset),
    Committed(ConsumerId, PartitionId, Offset),
}

impl RealTrace {
    pub(crate) fn new(mut group: Group, delays: &[(Time, Time)]) -> Self {
        let mut seen = std::mem::take(&mut group.seen);
        seen.retain(|&(at, _)| at <= group.end());
        seen.sort_by_key(|&(at, _)| at);
        let mut seen = seen.into_iter().peekable();
        let mut teller = Teller::new(&group);
        while let Some((at, seen)) = seen.next_if(|&(at, _)| at < group.zero) {
            teller.take(at, seen);
        }
        teller.set_scene();
        seen.for_each(|(at, seen)| teller.take(at, seen));
        let during = delays.iter().filter(|(at, _)| (group.zero..group.end()).contains(at));
        Self {
            seed: group.run.seed,
            worst_delay: during.map(|&(_, delay)| delay).max().unwrap_or_default(),
            duration: group.run.scenario.duration,
            entries: teller.entries,
            pins: group.pins,
        }
    }

    pub fn feed(&self, sink: &mut impl Sink) {
        let mut told = Time::ZERO;
        for &(at, ref entry) in &self.entries {
            if at > told + CATCH_UP {
                told = at;
                sink.caught_up(at);
            }
            match *entry {
                Entry::Event(ref event) => sink.event(at, event.clone()),
                Entry::Processed(consumer, partition, from) => {
                    let ranges = &[OffsetRange { partition, from, to: from + 1 }];
                    sink.work(&Work { consumer, start: at, end: at, ranges, order: Order::InTurn });
                }
                Entry::Committed(consumer, partition, offset) => {
                    sink.commit(&Commit { consumer, at, count: 1, every: Time::ZERO, offsets: &[(partition, offset)] });
                }
            }
        }
        sink.caught_up(self.duration);
    }
}

/// Fills in what neither the consumers nor the broker say outright.
struct Teller<'a> {
    group: &'a Group<'a>,
    entries: Vec<(Time, Entry)>,
    now: Time,
    books: Books,
    /// The last join or departure, which the rebalance that follows is put down to.
    cause: Option<(Trigger, Option<ConsumerId>)>,
    holders: BTreeMap<PartitionId, ConsumerId>,
    furthest: BTreeMap<PartitionId, Offset>,
    closing: BTreeSet<ConsumerId>,
    rejoining: BTreeSet<ConsumerId>,
    subscribed: BTreeMap<ConsumerId, Event>,
    resubscribed: BTreeSet<ConsumerId>,
    /// Cooperative members that have revoked since the last barrier, and so start another round.
    revoked: BTreeSet<ConsumerId>,
}

impl<'a> Teller<'a> {
    fn new(group: &'a Group<'a>) -> Self {
        Self {
            group,
            entries: Vec::new(),
            now: SCENE,
            books: Books::default(),
            cause: None,
            holders: BTreeMap::new(),
            furthest: BTreeMap::new(),
            closing: BTreeSet::new(),
            rejoining: BTreeSet::new(),
            subscribed: BTreeMap::new(),
            resubscribed: BTreeSet::new(),
            revoked: BTreeSet::new(),
        }
    }

    fn tell(&mut self, event: Event) {
        self.entries.push((self.now, Entry::Event(event)));
    }

    /// Replaces the story of how the group formed with how it stands.
    fn set_scene(&mut self) {
        let (mut generation, mut commits) = (None, BTreeMap::new());
        for (_, entry) in std::mem::take(&mut self.entries) {
            match entry {
                Entry::Event(event @ (Event::Started { .. } | Event::Subscribed { .. } | Event::Replicas { .. })) => {
                    self.tell(event);
                }
                Entry::Event(event @ (Event::Generation { .. } | Event::Epoch { .. })) => generation = Some(event),
                Entry::Committed(_, partition, _) => _ = commits.insert(partition, entry),
                _ => {}
            }
        }
        for (consumer, pin) in (0..).map(ConsumerId).zip(&self.group.pins) {
            let held =
                pin.holds.iter().flatten().map(|&(topic, number)| self.group.traffic.logs.partition(topic, number));
            let (callback, partitions) = (Callback::Assign, held.collect::<Vec<_>>());
            self.tell(Event::CallbackBegan { consumer, callback, partitions: partitions.clone() });
            self.tell(Event::CallbackEnded { consumer, callback, partitions });
            self.tell(Event::Rejoined { consumer });
        }
        if let Some(generation) = generation {
            self.tell(generation);
            self.tell(Event::State(self.books.state()));
        }
        self.entries.extend(commits.into_values().map(|commit| (SCENE, commit)));
    }

    fn take(&mut self, at: Time, seen: Seen) {
        self.now = (at - self.group.zero).max(SCENE);
        match seen {
            Seen::Event(event) => self.event(event),
            Seen::Logged(logged) => self.logged(at, &logged),
            Seen::Processed(consumer, partition, offset) => {
                // A trace takes all that was produced before t = 0 as done, though the last of it is still on its way.
                let furthest = self.furthest.entry(partition).or_insert(Offset::MIN);
                if offset >= 0 || offset <= *furthest {
                    self.entries.push((self.now, Entry::Processed(consumer, partition, offset)));
                }
                *furthest = offset.max(*furthest);
            }
            Seen::Committed(partition, offset) => {
                let holder = self.holders.get(&partition).copied().unwrap_or(ConsumerId(0));
                self.entries.push((self.now, Entry::Committed(holder, partition, offset)));
            }
        }
    }

    fn event(&mut self, event: Event) {
        let mut then = None;
        match event {
            Event::Subscribed { consumer, .. } => match self.subscribed.insert(consumer, event.clone()) {
                Some(before) if before == event => return,
                Some(_) => _ = self.resubscribed.insert(consumer),
                None => {}
            },
            Event::Closing { consumer } => _ = self.closing.insert(consumer),
            Event::CallbackBegan { consumer, callback, .. } if !self.closing.contains(&consumer) => {
                let config = self.group.lives[consumer.index()].config;
                if callback == Callback::Revoke && config.protocol == Protocol::Classic && !config.is_eager() {
                    self.revoked.insert(consumer);
                }
                if self.rejoining.insert(consumer) {
                    self.tell(Event::Rejoining { consumer });
                }
            }
            Event::CallbackEnded { consumer, callback: Callback::Assign, ref partitions } => {
                self.holders.extend(partitions.iter().map(|&partition| (partition, consumer)));
                let again = self.revoked.contains(&consumer) && self.books.leader.is_some();
                if !again && self.rejoining.remove(&consumer) {
                    then = Some(Event::Rejoined { consumer });
                }
            }
            _ => {}
        }
        self.tell(event);
        then.into_iter().for_each(|event| self.tell(event));
    }

    fn logged(&mut self, at: Time, logged: &Logged) {
        let consumer = |member: &str| self.group.consumer(member, at);
        match *logged {
            Logged::Joined(ref member) => self.cause = Some((Trigger::Join, consumer(member))),
            Logged::Left(ref member) => match consumer(member) {
                // Only the poll timeout makes a member leave that is not closing.
                Some(consumer) if !self.closing.contains(&consumer) => self.evicted(consumer, Timeout::Poll),
                consumer => self.cause = Some((Trigger::Leave, consumer)),
            },
            Logged::Away(ref member) => {
                if let Some(consumer) = consumer(member).filter(|consumer| !self.closing.contains(consumer)) {
                    self.evicted(consumer, Timeout::Poll);
                }
            }
            Logged::Removed(ref members, timer) => {
                let removed: Vec<_> = members.iter().filter_map(|member| consumer(member)).collect();
                removed.into_iter().for_each(|consumer| self.evicted(consumer, timer));
            }
            Logged::Preparing { ref reason } => {
                let member = reason.split(' ').find_map(consumer);
                self.start_rebalance(|teller| teller.trigger(reason, member));
            }
            Logged::Epoch(epoch) => {
                self.start_rebalance(|teller| match teller.resubscribed.pop_first() {
                    _ if teller.cause.is_some() => None,
                    Some(consumer) => Some((Trigger::Subscription, Some(consumer))),
                    None => Some((Trigger::Metadata, None)),
                });
                self.tell(Event::Epoch { epoch });
            }
            Logged::Generation { generation, members } => {
                self.revoked.clear();
                self.resubscribed.clear();
                self.tell(Event::Generation { generation, members, leader: None, last: None });
            }
            // The log names a generation's leader only once it has synced.
            Logged::Synced { leader: ref member } => {
                let latest = self.entries.iter_mut().rev().find_map(|(_, entry)| match entry {
                    Entry::Event(Event::Generation { leader, .. }) => Some(leader),
                    _ => None,
                });
                latest.into_iter().for_each(|leader| *leader = consumer(member));
            }
            Logged::Reconciled { .. } | Logged::Replaced { .. } => {}
        }
        let before = self.books.state();
        self.books.enter(logged);
        // A new epoch needs its own word on whether the group is stable.
        if self.books.state() != before || matches!(logged, Logged::Epoch(_)) {
            self.tell(Event::State(self.books.state()));
        }
    }

    /// From the reason that a classic coordinator logs. `None` leaves it to the last departure.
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
        self.tell(Event::RebalanceStarted { trigger, consumer });
    }

    fn evicted(&mut self, consumer: ConsumerId, timer: Timeout) {
        let config = self.group.lives[consumer.index()].config;
        let length = match timer {
            Timeout::Session => config.session(&self.group.run.scenario.broker),
            _ => config.max_poll_interval,
        };
        self.cause = Some((Trigger::Evicted(timer), Some(consumer)));
        self.tell(Event::Evicted { consumer, timer, since: self.now - length });
    }
}
