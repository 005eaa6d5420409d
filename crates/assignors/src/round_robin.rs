//! `roundrobin`: one cursor circles the members in static order, passing over those that do not subscribe.

use std::ops::Range;

use crate::group::Group;
use crate::holders::Holders;

pub(crate) fn assign(group: &Group) -> Holders {
    let order = group.static_order();
    if !group.same_subscriptions {
        return deal(group, &order, |slots| slots);
    }
    let mut holders = Holders::vacant(group);
    for (slot, &member) in holders.slots().zip(order.iter().cycle()) {
        holders.set(slot, member);
    }
    holders
}

pub(crate) fn assign_as_sarama(group: &Group) -> Holders {
    deal(group, &group.id_order(), |slots| {
        let mut as_text = Vec::from_iter(slots.clone());
        as_text.sort_by_cached_key(|slot| (slot - slots.start).to_string());
        as_text
    })
}

/// `in_turn` puts one topic's slots in the order in which they are dealt.
fn deal<S: IntoIterator<Item = usize>>(group: &Group, order: &[usize], in_turn: impl Fn(Range<usize>) -> S) -> Holders {
    let (mut holders, mut cursor) = (Holders::vacant(group), 0);
    for (topic, places) in group.subscribers(order.iter().copied()).iter().enumerate() {
        let (passed, ahead) = places.split_at(places.partition_point(|&place| place < cursor));
        for (slot, &place) in in_turn(holders.slots_of(topic)).into_iter().zip(ahead.iter().chain(passed).cycle()) {
            holders.set(slot, order[place as usize]);
            cursor = place + 1;
        }
    }
    holders
}

#[cfg(test)]
mod tests {
    use crate::{Assignor, Dialect, Member};

    /// As in the recording `seen-5037-sarama-roundrobin`.
    #[test]
    fn sarama_deals_partition_10_before_partition_2() {
        let members = ["a", "b", "c", "d", "e"].map(|id| Member::new(id, &[0, 1]));
        let assignment = Assignor::RoundRobin.assign_in(Dialect::Sarama, &[12, 3], &members);
        let share = |member| Vec::from_iter(assignment.of(member).map(|one| one.topic * 100 + one.partition));
        assert_eq!([0, 1, 2, 3, 4].map(share), [[0, 3, 8], [1, 4, 9], [5, 10, 100], [6, 11, 101], [2, 7, 102]]);
    }
}
