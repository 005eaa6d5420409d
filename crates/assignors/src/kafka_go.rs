//! kafka-go's `range` and `roundrobin`, which have the names of Kafka's and give other answers.

use crate::Assignor;
use crate::group::Group;
use crate::holders::Holders;

pub(crate) fn assign(assignor: Assignor, group: &Group) -> Holders {
    let order = group.id_order();
    let mut holders = Holders::vacant(group);
    for (topic, places) in group.subscribers(order.iter().copied()).iter().enumerate() {
        let (slots, takers) = (holders.slots_of(topic), places.len());
        for (number, slot) in slots.clone().enumerate() {
            let taker = match assignor {
                // A run starts at `taker * partitions / takers`, rounded down.
                Assignor::Range => ((number + 1) * takers - 1) / slots.len(),
                _ => number % takers,
            };
            holders.set(slot, order[places[taker] as usize]);
        }
    }
    holders
}

#[cfg(test)]
mod tests {
    use crate::{Assignor, Dialect, Member};

    fn shares(assignor: Assignor, topics: &[u32], ids: &[&str]) -> Vec<Vec<u32>> {
        let members: Vec<_> = ids.iter().map(|id| Member::new(id, &[0, 1])).collect();
        let assignment = assignor.assign_in(Dialect::KafkaGo, topics, &members);
        (0..ids.len())
            .map(|member| assignment.of(member).map(|one| one.topic * 100 + one.partition).collect())
            .collect()
    }

    #[test]
    fn range_gives_the_last_members_the_spare_partitions() {
        assert_eq!(shares(Assignor::Range, &[8], &["c", "a", "b"]), [&[5, 6, 7][..], &[0, 1], &[2, 3, 4]]);
        assert_eq!(shares(Assignor::Range, &[2], &["a", "b", "c", "d"]), [&[][..], &[0], &[], &[1]]);
    }

    #[test]
    fn roundrobin_gives_the_first_member_the_spare_partition_of_every_topic() {
        assert_eq!(shares(Assignor::RoundRobin, &[3, 3], &["a", "b"]), [&[0, 2, 100, 102][..], &[1, 101]]);
    }
}
