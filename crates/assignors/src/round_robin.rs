//! `roundrobin`: one cursor circles the members in static order, passing over those that do not subscribe.

use crate::Dialect;
use crate::group::Group;
use crate::holders::Holders;

pub(crate) fn assign(group: &Group, dialect: Dialect) -> Holders {
    let mut holders = Holders::vacant(group);
    let mut order = group.static_order();
    if dialect == Dialect::Sarama {
        group.sort_by_id(&mut order);
    } else if group.same_subscriptions {
        for (slot, &member) in holders.slots().zip(order.iter().cycle()) {
            holders.set(slot, member);
        }
        return holders;
    }

    let mut cursor = 0;
    for (topic, places) in group.subscribers(order.iter().copied()).iter().enumerate() {
        let (passed, ahead) = places.split_at(places.partition_point(|&place| place < cursor));
        let (first, mut slots) = (holders.slots_of(topic).start, Vec::from_iter(holders.slots_of(topic)));
        if dialect == Dialect::Sarama {
            slots.sort_by_cached_key(|slot| (slot - first).to_string());
        }
        for (slot, &place) in slots.into_iter().zip(ahead.iter().chain(passed).cycle()) {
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
