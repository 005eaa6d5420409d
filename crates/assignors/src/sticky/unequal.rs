//! The sticky assignors when subscriptions differ: fill the lightest members, then move partitions until none can go
//! to a member that is lighter by two.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::Handover;
use crate::group::Group;
use crate::holders::Holders;

/// Moving a partition back in place of another need not improve the balance, so sweeps that do so could circle for
/// ever. After this many, only plain moves are made, and each of those does improve it.
const SWEEPS_WITHOUT_SWAPS: usize = 1_000;

pub(super) fn assign(group: &Group, mut holders: Holders, handover: Handover) -> Holders {
    let mut topics: Vec<usize> = group.live_topics().collect();
    topics.sort_by_key(|&topic| group.topics[topic].subscribers);

    let dropped_a_claim = drop_unsubscribed(group, &mut holders);
    let free: Vec<_> = topics.iter().map(|&topic| (topic, holders.free(holders.slots_of(topic)))).collect();
    let mut balance = Balance::new(group, holders);
    let kept_a_claim = balance.loads.iter().any(|&load| load > 0);
    for (topic, slots) in &free {
        balance.fill(*topic, slots);
    }

    let shared = |topic: usize| group.topics[topic].subscribers > 1;
    let mut sweeper = Sweeper::new(group, balance);
    if !dropped_a_claim {
        sweeper.settle(free.iter().filter(|(topic, _)| shared(*topic)).map(|(t, slots)| (*t, slots.iter().copied())));
    }
    let all: Vec<_> = topics.iter().filter(|&&t| shared(t)).map(|&t| (t, sweeper.origins.slots_of(t))).collect();
    let moved = sweeper.settle(all.into_iter());

    let Sweeper { balance, origins, .. } = sweeper;
    let undo = moved && kept_a_claim && unevenness(group, &balance.holders) >= unevenness(group, &origins);
    let mut holders = if undo { origins } else { balance.holders };
    if handover == Handover::AfterRevoke {
        withhold(group, &mut holders);
    }
    holders
}

/// Frees what members own of topics that they have left, and says whether there was any.
fn drop_unsubscribed(group: &Group, holders: &mut Holders) -> bool {
    let mut dropped = false;
    for (index, member) in group.members.iter().enumerate() {
        for &partition in member.owned.iter().filter(|partition| !member.subscribes_to(partition.topic)) {
            if let Some(slot) = holders.slot(partition).filter(|&slot| holders.get(slot) == Some(index)) {
                holders.clear(slot);
                dropped = true;
            }
        }
    }
    dropped
}

/// Takes back each partition that somebody claims, in any generation, and its new holder does not.
fn withhold(group: &Group, holders: &mut Holders) {
    for (index, member) in group.members.iter().enumerate() {
        for &partition in member.owned {
            let Some(slot) = holders.slot(partition) else { continue };
            let is_new =
                |holder: usize| holder != index && group.members[holder].owned.binary_search(&partition).is_err();
            if holders.get(slot).is_some_and(is_new) {
                holders.clear(slot);
            }
        }
    }
}

/// The sum of the differences in load over all pairs of members, less those whose topics are theirs alone.
fn unevenness(group: &Group, holders: &Holders) -> usize {
    let is_shared =
        |&topic: &u32| group.topics.get(topic as usize).is_some_and(|t| t.partitions > 0 && t.subscribers > 1);
    let members = holders.loads(group.members.len()).into_iter().zip(group.members);
    let mut loads: Vec<usize> = members.filter(|(_, m)| m.topics.iter().any(is_shared)).map(|(load, _)| load).collect();
    loads.sort_unstable();
    let (mut lighter, mut sum) = (0, 0);
    for (count, load) in loads.into_iter().enumerate() {
        sum += count * load - lighter;
        lighter += load;
    }
    sum
}

/// The holders and their loads, with a quick way to the lightest subscriber of one topic at a time.
struct Balance {
    holders: Holders,
    loads: Vec<usize>,
    /// A member's *rank* is its place in this list, and breaks ties in load.
    by_id: Vec<usize>,
    ranks: Vec<u32>,
    /// Each topic's subscribers, as ranks.
    subscribers: Vec<Vec<u32>>,
    /// The (load, rank) of the current topic's subscribers. An entry is stale once its member's load has changed.
    queue: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Balance {
    fn new(group: &Group, holders: Holders) -> Self {
        let mut by_id: Vec<usize> = (0..group.members.len()).collect();
        group.sort_by_id(&mut by_id);
        let mut ranks = vec![0; by_id.len()];
        for (rank, &member) in (0..).zip(&by_id) {
            ranks[member] = rank;
        }
        let subscribers = group.subscribers(by_id.iter().copied());
        Self { loads: holders.loads(by_id.len()), holders, by_id, ranks, subscribers, queue: BinaryHeap::new() }
    }

    fn fill(&mut self, topic: usize, slots: &[usize]) {
        if !slots.is_empty() {
            self.turn_to(topic);
        }
        for &slot in slots {
            let lightest = self.lightest();
            self.give(slot, lightest);
        }
    }

    fn load_of_rank(&self, rank: u32) -> usize {
        self.loads[self.by_id[rank as usize]]
    }

    fn least_load(&self, topic: usize) -> usize {
        self.subscribers[topic].iter().map(|&rank| self.load_of_rank(rank)).min().unwrap_or(0)
    }

    fn load_of_holder(&self, slot: usize) -> usize {
        self.holders.get(slot).map_or(0, |holder| self.loads[holder])
    }

    fn turn_to(&mut self, topic: usize) {
        self.queue =
            self.subscribers[topic].iter().map(|&rank| Reverse((self.load_of_rank(rank) as u32, rank))).collect();
    }

    fn lightest(&mut self) -> usize {
        loop {
            let &Reverse((load, rank)) = self.queue.peek().expect("every subscriber has a current entry");
            if load as usize == self.load_of_rank(rank) {
                return self.by_id[rank as usize];
            }
            self.queue.pop();
        }
    }

    /// Gives a partition of the current topic to one of its subscribers.
    fn give(&mut self, slot: usize, to: usize) {
        if let Some(from) = self.holders.get(slot) {
            self.set_load(from, self.loads[from] - 1);
        }
        self.holders.set(slot, to);
        self.set_load(to, self.loads[to] + 1);
    }

    fn set_load(&mut self, member: usize, load: usize) {
        self.loads[member] = load;
        self.queue.push(Reverse((load as u32, self.ranks[member])));
    }
}

/// Moves partitions from heavy members to light ones.
struct Sweeper {
    balance: Balance,
    /// The holders before the first sweep.
    origins: Holders,
    /// Each partition's newest claimant from before the group's latest generation, which gets the first offer.
    former_owners: Holders,
    /// The (origin, holder, slot) of each partition that is away from its origin.
    away: BTreeSet<(usize, usize, usize)>,
    sweeps: usize,
}

impl Sweeper {
    fn new(group: &Group, balance: Balance) -> Self {
        let latest = group.members.iter().map(|member| member.generation).max();
        let mut former_owners = Holders::vacant(group);
        for (index, member) in group.members.iter().enumerate().filter(|(_, m)| Some(m.generation) < latest) {
            // Kafka does not check the subscription here, and can hand a member a topic that it has left.
            for &partition in member.owned.iter().filter(|partition| member.subscribes_to(partition.topic)) {
                let Some(slot) = former_owners.slot(partition) else { continue };
                if former_owners.get(slot).is_none_or(|rival| group.members[rival].generation < member.generation) {
                    former_owners.set(slot, index);
                }
            }
        }
        Self { origins: balance.holders.clone(), balance, former_owners, away: BTreeSet::new(), sweeps: 0 }
    }

    /// Sweeps these slots of these topics until nothing moves, and says whether anything did.
    fn settle<Slots>(&mut self, topics: impl Iterator<Item = (usize, Slots)> + Clone) -> bool
    where
        Slots: Iterator<Item = usize> + Clone,
    {
        let before = self.sweeps;
        while topics.clone().fold(false, |moved, (topic, slots)| self.sweep(topic, slots) | moved) {
            self.sweeps += 1;
        }
        self.sweeps > before
    }

    fn sweep(&mut self, topic: usize, slots: impl Iterator<Item = usize> + Clone) -> bool {
        let heaviest = slots.clone().map(|slot| self.balance.load_of_holder(slot)).max();
        if heaviest.is_none_or(|load| load < self.balance.least_load(topic) + 2) {
            return false;
        }
        self.balance.turn_to(topic);
        for slot in slots {
            let load = self.balance.load_of_holder(slot);
            let mut takers = self.former_owners.get(slot).into_iter().chain([self.balance.lightest()]);
            if let Some(taker) = takers.find(|&taker| load >= self.balance.loads[taker] + 2) {
                self.move_to(taker, self.avoid_swap(topic, slot, taker));
            }
        }
        true
    }

    /// Two members never trade partitions of one topic: if one went the other way, it goes back instead.
    fn avoid_swap(&self, topic: usize, slot: usize, taker: usize) -> usize {
        let Some(origin) = self.origins.get(slot).filter(|_| self.sweeps < SWEEPS_WITHOUT_SWAPS) else { return slot };
        let slots = self.origins.slots_of(topic);
        self.away.range((taker, origin, slots.start)..(taker, origin, slots.end)).next().map_or(slot, |moved| moved.2)
    }

    fn move_to(&mut self, taker: usize, slot: usize) {
        if let (Some(origin), Some(holder)) = (self.origins.get(slot), self.balance.holders.get(slot)) {
            self.away.remove(&(origin, holder, slot));
            if taker != origin {
                self.away.insert((origin, taker, slot));
            }
        }
        self.balance.give(slot, taker);
    }
}
