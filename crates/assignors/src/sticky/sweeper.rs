//! The sweeps that even out members whose subscriptions differ.

use std::collections::BTreeSet;

use super::balance::Balance;
use crate::group::Group;
use crate::holders::Holders;

/// Moving a partition back in place of another need not improve the balance, and Kafka's sweeps can circle for
/// ever. After this many, only plain moves are made, and each of those does improve it.
const SWEEPS_WITHOUT_SWAPS: usize = 1_000;

/// Moves partitions from heavy members to light ones.
pub(super) struct Sweeper {
    pub balance: Balance,
    /// The holders before the first sweep.
    pub origins: Holders,
    /// Each partition's newest claimant from before the group's latest generation, which gets the first offer.
    former_owners: Holders,
    /// The (origin, holder, slot) of each partition that is away from its origin.
    away: BTreeSet<(usize, usize, usize)>,
    sweeps: usize,
}

impl Sweeper {
    pub fn new(group: &Group, balance: Balance) -> Self {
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

    /// Sweeps these slots of these topics until nothing moves.
    pub fn settle<Slots>(&mut self, topics: impl Iterator<Item = (usize, Slots)> + Clone)
    where
        Slots: Iterator<Item = usize> + Clone,
    {
        while topics.clone().fold(false, |moved, (topic, slots)| self.sweep(topic, slots) | moved) {
            self.sweeps += 1;
        }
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
    /// Of several, Java's hash order picks one, most often the highest.
    fn avoid_swap(&self, topic: usize, slot: usize, taker: usize) -> usize {
        let Some(origin) = self.origins.get(slot).filter(|_| self.sweeps < SWEEPS_WITHOUT_SWAPS) else { return slot };
        let slots = self.origins.slots_of(topic);
        self.away
            .range((taker, origin, slots.start)..(taker, origin, slots.end))
            .next_back()
            .map_or(slot, |moved| moved.2)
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
