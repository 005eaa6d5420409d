//! `roundrobin`: one cursor circles the members in static order, passing over those that do not subscribe.

use crate::group::Group;
use crate::holders::Holders;

pub(crate) fn assign(group: &Group) -> Holders {
    let mut holders = Holders::vacant(group);
    let order = group.static_order();
    if group.same_subscriptions {
        for (slot, &member) in holders.slots().zip(order.iter().cycle()) {
            holders.set(slot, member);
        }
        return holders;
    }

    let mut cursor = 0;
    for (topic, places) in group.subscribers(order.iter().copied()).iter().enumerate() {
        let (passed, ahead) = places.split_at(places.partition_point(|&place| place < cursor));
        for (slot, &place) in holders.slots_of(topic).zip(ahead.iter().chain(passed).cycle()) {
            holders.set(slot, order[place as usize]);
            cursor = place + 1;
        }
    }
    holders
}
