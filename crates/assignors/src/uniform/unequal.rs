//! `uniform` when subscriptions differ, after Kafka's `UniformHeterogeneousAssignmentBuilder`: fill the lightest
//! members, then even out one topic at a time.

use super::line::Line;
use crate::group::Group;
use crate::holders::Holders;

/// Kafka stops after this many passes over the topics, balanced or not.
const MAX_CYCLES: usize = 16;

pub(super) fn assign(group: &Group, holders: Holders) -> Holders {
    let members = group.members.len();
    let subscribers = group.subscribers(0..members);
    let mut target = Target { loads: holders.loads(members), holders, held: vec![Vec::new(); members] };

    // The topics with the most partitions for each subscriber go first.
    let mut topics: Vec<usize> = (0..subscribers.len()).filter(|&topic| !subscribers[topic].is_empty()).collect();
    topics.sort_by(|&a, &b| {
        let (a, b) = (group.topics[a], group.topics[b]);
        (b.partitions * a.subscribers, a.subscribers).cmp(&(a.partitions * b.subscribers, b.subscribers))
    });
    for &topic in &topics {
        target.fill(topic, &subscribers[topic]);
    }

    topics.retain(|&topic| subscribers[topic].len() > 1);
    let mut last_changed = None;
    for &topic in topics.iter().cycle().take(MAX_CYCLES * topics.len()) {
        if last_changed == Some(topic) {
            break;
        }
        if target.even_out(topic, &subscribers[topic]) || last_changed.is_none() {
            last_changed = Some(topic);
        }
    }
    target.holders
}

struct Target {
    holders: Holders,
    loads: Vec<usize>,
    /// While a topic is evened out, the slots of it that each member can still give, ascending.
    held: Vec<Vec<usize>>,
}

impl Target {
    fn fill(&mut self, topic: usize, subscribers: &[u32]) {
        let free = self.holders.free(self.holders.slots_of(topic));
        if free.is_empty() {
            return;
        }
        let mut line = Line::new(subscribers, &self.loads);
        for slot in free {
            let taker = line.next_taker(&self.loads);
            self.give(slot, taker);
        }
    }

    /// Moves partitions of one topic from heavy subscribers to light ones, and says whether any moved.
    fn even_out(&mut self, topic: usize, subscribers: &[u32]) -> bool {
        let slots = self.holders.slots_of(topic);
        let heaviest = slots.clone().filter_map(|slot| self.holders.get(slot)).map(|holder| self.loads[holder]).max();
        let lightest = subscribers.iter().map(|&member| self.loads[member as usize]).min();
        if heaviest < lightest.map(|load| load + 2) {
            return false;
        }

        for &member in subscribers {
            self.held[member as usize].clear();
        }
        for slot in slots {
            if let Some(holder) = self.holders.get(slot) {
                self.held[holder].push(slot);
            }
        }
        let mut line = Line::new(subscribers, &self.loads);
        while let Some((giver, slot)) = line.next_gift(&self.loads, |giver| Some((giver, self.held[giver].pop()?))) {
            let taker = line.next_taker(&self.loads);
            if !line.is_uneven() {
                break;
            }
            self.loads[giver] -= 1;
            self.give(slot, taker);
        }
        true
    }

    fn give(&mut self, slot: usize, taker: usize) {
        self.holders.set(slot, taker);
        self.loads[taker] += 1;
    }
}
