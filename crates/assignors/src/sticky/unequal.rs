//! The sticky assignors when subscriptions differ: fill the lightest members, then move partitions until none can go
//! to a member that is lighter by two.

use super::Handover;
use super::balance::Balance;
use super::sweeper::Sweeper;
use crate::group::Group;
use crate::holders::Holders;

pub(super) fn assign(group: &Group, mut holders: Holders, handover: Handover) -> Holders {
    let mut topics: Vec<usize> = group.live_topics().collect();
    topics.sort_by_key(|&topic| group.topics[topic].subscribers);

    let dropped_a_claim = drop_unsubscribed(group, &mut holders);
    let free: Vec<_> = topics.iter().map(|&topic| (topic, holders.free(holders.slots_of(topic)))).collect();
    let mut balance = Balance::new(group, holders);
    for (topic, slots) in &free {
        balance.fill(*topic, slots);
    }

    let shared = |topic: usize| group.topics[topic].subscribers > 1;
    let mut sweeper = Sweeper::new(group, balance);
    if !dropped_a_claim {
        sweeper.settle(free.iter().filter(|(topic, _)| shared(*topic)).map(|(t, slots)| (*t, slots.iter().copied())));
    }
    let all: Vec<_> = topics.iter().filter(|&&t| shared(t)).map(|&t| (t, sweeper.origins.slots_of(t))).collect();
    sweeper.settle(all.into_iter());

    // Kafka undoes sweeps that leave the balance no better. None did in five million random groups, so we do not look.
    let mut holders = sweeper.balance.holders;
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
