//! kafka-go's `range` and `roundrobin`, which have the names of Kafka's and give other answers.

use crate::group::Group;
use crate::holders::Holders;
use crate::{Assignment, Assignor, Member};

impl Assignor {
    /// As [`Self::assign`], for a leader that runs kafka-go. Its `range` spreads the longer runs evenly, and always
    /// gives one to the last member. Its `roundrobin` starts each topic at the first member.
    pub fn assign_as_kafka_go(self, topics: &[u32], members: &[Member]) -> Assignment {
        if members.is_empty() || !matches!(self, Self::Range | Self::RoundRobin) {
            return self.assign(topics, members);
        }
        let group = Group::new(topics, members);
        let mut order: Vec<usize> = (0..members.len()).collect();
        group.sort_by_id(&mut order);
        let mut holders = Holders::vacant(&group);
        for (topic, places) in group.subscribers(order.iter().copied()).iter().enumerate() {
            let (slots, takers) = (holders.slots_of(topic), places.len());
            for (number, slot) in slots.clone().enumerate() {
                // A run starts at `taker * partitions / takers`, rounded down.
                let taker = if self == Self::Range { ((number + 1) * takers - 1) / slots.len() } else { number % takers };
                holders.set(slot, order[places[taker] as usize]);
            }
        }
        holders.into_assignment(members.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(assignor: Assignor, topics: &[u32], ids: &[&str]) -> Vec<Vec<u32>> {
        let members: Vec<_> = ids.iter().map(|id| Member::new(id, &[0, 1])).collect();
        let assignment = assignor.assign_as_kafka_go(topics, &members);
        (0..ids.len()).map(|member| assignment.of(member).map(|one| one.topic * 100 + one.partition).collect()).collect()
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
