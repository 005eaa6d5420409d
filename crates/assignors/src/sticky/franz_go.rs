//! franz-go's sticky balancer, for members that subscribe alike. It is as even and as sticky as Kafka's, and picks
//! other partitions. The real one takes the topics in random order.

use std::collections::{BTreeMap, VecDeque};

use super::Handover;
use crate::TopicPartition;
use crate::group::Group;
use crate::holders::Holders;

/// Each member's partitions, in static order.
type Shares = Vec<Vec<TopicPartition>>;

pub(super) fn assign(group: &Group, owners: &Holders, handover: Handover) -> Holders {
    let order = group.static_order();
    let mut places = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &member)| places[member] = place);
    let (mut shares, mut free) = (vec![Vec::new(); order.len()], Vec::new());
    for topic in group.live_topics() {
        for (partition, slot) in (0..).zip(owners.slots_of(topic)) {
            let share = owners.get(slot).map_or(&mut free, |owner| &mut shares[places[owner]]);
            share.push(TopicPartition { topic: topic as u32, partition });
        }
    }
    deal(free, &mut shares);
    level(&mut shares);
    let mut holders = Holders::vacant(group);
    for (share, &member) in shares.iter().zip(&order) {
        for slot in share.iter().filter_map(|&partition| owners.slot(partition)) {
            if handover == Handover::AtOnce || owners.get(slot).is_none_or(|owner| owner == member) {
                holders.set(slot, member);
            }
        }
    }
    holders
}

/// Each goes to a member with the fewest. Which of several depends on the order of a binary heap.
fn deal(free: Vec<TopicPartition>, shares: &mut Shares) {
    let sink = |heap: &mut [usize], mut at: usize, shares: &Shares| {
        let load = |place: usize| shares[place].len();
        while let Some(child) = (2 * at + 1..heap.len()).take(2).min_by_key(|&child| load(heap[child]))
            && load(heap[child]) < load(heap[at])
        {
            heap.swap(at, child);
            at = child;
        }
    };
    let mut heap: Vec<usize> = (0..shares.len()).collect();
    (0..heap.len() / 2).rev().for_each(|at| sink(&mut heap, at, shares));
    for partition in free {
        shares[heap[0]].push(partition);
        sink(&mut heap, 0, shares);
    }
}

/// The fullest members give their highest numbers to the emptiest, and each then queues among those with its new load.
fn level(shares: &mut Shares) {
    let mut queues = BTreeMap::<usize, VecDeque<usize>>::new();
    for (place, share) in shares.iter_mut().enumerate() {
        share.sort_unstable_by_key(|one| (one.partition, one.topic));
        queues.entry(share.len()).or_default().push_back(place);
    }
    while let (Some((&least, takers)), Some((&most, givers))) = (queues.first_key_value(), queues.last_key_value())
        && most > least + 1
    {
        let pairs = takers.len().min(givers.len());
        let [takers, givers]: [Vec<usize>; 2] =
            [least, most].map(|load| queues.entry(load).or_default().drain(..pairs).collect());
        for (&taker, &giver) in takers.iter().zip(&givers) {
            let given = shares[giver].pop();
            shares[taker].extend(given);
        }
        queues.entry(least + 1).or_default().extend(takers);
        queues.entry(most - 1).or_default().extend(givers);
        queues.retain(|_, queue| !queue.is_empty());
    }
}
