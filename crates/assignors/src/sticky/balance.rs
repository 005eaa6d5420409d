//! The loads of members whose subscriptions differ.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::group::Group;
use crate::holders::Holders;

/// The holders and their loads, with a quick way to the lightest subscriber of one topic at a time.
pub(super) struct Balance {
    pub holders: Holders,
    pub loads: Vec<usize>,
    /// A member's *rank* is its place in this list, and breaks ties in load.
    by_id: Vec<usize>,
    ranks: Vec<u32>,
    /// Each topic's subscribers, as ranks.
    subscribers: Vec<Vec<u32>>,
    /// The (load, rank) of the current topic's subscribers. An entry is stale once its member's load has changed.
    queue: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Balance {
    pub fn new(group: &Group, holders: Holders) -> Self {
        let by_id = group.id_order();
        let mut ranks = vec![0; by_id.len()];
        for (rank, &member) in (0..).zip(&by_id) {
            ranks[member] = rank;
        }
        let subscribers = group.subscribers(by_id.iter().copied());
        Self { loads: holders.loads(by_id.len()), holders, by_id, ranks, subscribers, queue: BinaryHeap::new() }
    }

    pub fn fill(&mut self, topic: usize, slots: &[usize]) {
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

    pub fn least_load(&self, topic: usize) -> usize {
        self.subscribers[topic].iter().map(|&rank| self.load_of_rank(rank)).min().unwrap_or(0)
    }

    pub fn load_of_holder(&self, slot: usize) -> usize {
        self.holders.get(slot).map_or(0, |holder| self.loads[holder])
    }

    pub fn turn_to(&mut self, topic: usize) {
        self.queue =
            self.subscribers[topic].iter().map(|&rank| Reverse((self.load_of_rank(rank) as u32, rank))).collect();
    }

    pub fn lightest(&mut self) -> usize {
        loop {
            let &Reverse((load, rank)) = self.queue.peek().expect("every subscriber has a current entry");
            if load as usize == self.load_of_rank(rank) {
                return self.by_id[rank as usize];
            }
            self.queue.pop();
        }
    }

    /// Gives a partition of the current topic to one of its subscribers.
    pub fn give(&mut self, slot: usize, to: usize) {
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
