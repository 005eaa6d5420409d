//! What each assignor promises, on random groups.

use std::collections::BTreeSet;

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rebalance_sim_assignors::{Assignor, Member, TopicPartition};

const BALANCING: [Assignor; 3] = [Assignor::Sticky, Assignor::CooperativeSticky, Assignor::Uniform];

#[derive(Clone, Debug)]
struct Group {
    topics: Vec<u32>,
    consumers: Vec<Consumer>,
}

#[derive(Clone, Debug)]
struct Consumer {
    id: String,
    instance_id: Option<String>,
    topics: Vec<u32>,
    owned: Vec<TopicPartition>,
    generation: i32,
}

impl Group {
    fn assign(&self, assignor: Assignor) -> Vec<Vec<TopicPartition>> {
        let members: Vec<Member> = (self.consumers.iter())
            .map(|Consumer { id, instance_id, topics, owned, generation }| Member {
                id,
                instance_id: instance_id.as_deref(),
                topics,
                owned,
                generation: *generation,
            })
            .collect();
        let assignment = assignor.assign(&self.topics, &members);
        (0..members.len()).map(|member| assignment.of(member).collect()).collect()
    }

    /// Assigns, and has every member own what it was given.
    fn rebalance(&mut self, assignor: Assignor) {
        let given = self.assign(assignor);
        for (consumer, owned) in self.consumers.iter_mut().zip(given) {
            consumer.owned = owned;
            consumer.generation = 100;
        }
    }

    /// Rebalances until nothing is withheld.
    fn settle(&mut self, assignor: Assignor) {
        for _ in 0..10 {
            self.rebalance(assignor);
            if self.loads().sum::<usize>() == self.subscribed().len() {
                return;
            }
        }
        panic!("{assignor:?} still withholds partitions");
    }

    fn loads(&self) -> impl Iterator<Item = usize> {
        self.consumers.iter().map(|consumer| consumer.owned.len())
    }

    fn subscribed(&self) -> Vec<TopicPartition> {
        let topics =
            (0..).zip(&self.topics).filter(|(topic, _)| self.consumers.iter().any(|c| c.topics.contains(topic)));
        topics
            .flat_map(|(topic, &count)| (0..count).map(move |partition| TopicPartition { topic, partition }))
            .collect()
    }

    fn subscribing_alike(mut self) -> Self {
        let topics = self.consumers[0].topics.clone();
        self.consumers.iter_mut().for_each(|consumer| consumer.topics.clone_from(&topics));
        self
    }
}

/// Claims overlap, come from several generations, and name topics and partitions that do not exist.
fn unequal_group() -> impl Strategy<Value = Group> {
    let claim = (0..5u32, 0..12u32).prop_map(|(topic, partition)| TopicPartition { topic, partition });
    let consumer = (any::<u8>(), any::<Option<u8>>(), btree_set(0..5u32, 0..5), btree_set(claim, 0..20), -1..3);
    (vec(0..12u32, 0..5), vec(consumer, 1..9)).prop_map(|(topics, consumers)| {
        let consumers =
            consumers.into_iter().enumerate().map(|(index, (id, instance, topics, owned, generation))| Consumer {
                id: format!("{id}-{index}"),
                instance_id: instance.map(|instance| format!("{instance}-{index}")),
                topics: Vec::from_iter(topics),
                owned: Vec::from_iter(owned),
                generation,
            });
        Group { topics, consumers: consumers.collect() }
    })
}

fn equal_group() -> impl Strategy<Value = Group> {
    unequal_group().prop_map(Group::subscribing_alike)
}

fn any_group() -> impl Strategy<Value = Group> {
    prop_oneof![equal_group(), unequal_group()]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_partition_goes_to_one_subscriber(group in any_group()) {
        for assignor in Assignor::ALL {
            let mut group = group.clone();
            if assignor == Assignor::CooperativeSticky { group.settle(assignor) } else { group.rebalance(assignor) }
            for consumer in &group.consumers {
                prop_assert!(consumer.owned.is_sorted());
                prop_assert!(consumer.owned.iter().all(|partition| consumer.topics.contains(&partition.topic)));
            }
            let mut given: Vec<_> = group.consumers.iter().flat_map(|consumer| consumer.owned.clone()).collect();
            given.sort();
            prop_assert_eq!(given, group.subscribed(), "{:?}", assignor);
        }
    }

    #[test]
    fn equal_subscribers_end_within_one_partition_of_each_other(group in equal_group()) {
        for assignor in BALANCING.into_iter().chain([Assignor::RoundRobin]) {
            let mut group = group.clone();
            group.settle(assignor);
            prop_assert!(group.loads().max().unwrap() <= group.loads().min().unwrap() + 1, "{assignor:?}");
        }
    }

    #[test]
    fn a_fresh_group_has_no_partition_that_a_much_lighter_member_could_take(mut group in unequal_group()) {
        group.consumers.iter_mut().for_each(|consumer| consumer.owned.clear());
        for assignor in BALANCING {
            let mut group = group.clone();
            group.rebalance(assignor);
            for heavy in &group.consumers {
                for light in group.consumers.iter().filter(|light| light.owned.len() + 2 <= heavy.owned.len()) {
                    prop_assert!(heavy.owned.iter().all(|p| !light.topics.contains(&p.topic)), "{assignor:?}");
                }
            }
        }
    }

    #[test]
    fn a_leaver_takes_nothing_from_those_who_stay(group in equal_group()) {
        for assignor in BALANCING {
            let mut group = group.clone();
            group.settle(assignor);
            group.consumers.remove(0);
            for (consumer, given) in group.consumers.iter().zip(group.assign(assignor)) {
                prop_assert!(consumer.owned.iter().all(|partition| given.contains(partition)), "{assignor:?}");
            }
        }
    }

    #[test]
    fn a_joiner_is_the_only_member_to_gain(group in equal_group()) {
        for assignor in BALANCING {
            let mut group = group.clone();
            let joiner = Consumer { owned: Vec::new(), generation: -1, ..group.consumers.remove(0) };
            group.settle(assignor);
            group.consumers.push(joiner);
            for (consumer, given) in group.consumers.iter().zip(group.assign(assignor)).rev().skip(1) {
                prop_assert!(given.iter().all(|partition| consumer.owned.contains(partition)), "{assignor:?}");
            }
        }
    }

    /// The client refuses an assignment that breaks this rule of KIP-429.
    #[test]
    fn cooperative_sticky_never_hands_over_a_partition_that_is_still_owned(mut group in any_group()) {
        let mut claimed = BTreeSet::new();
        for consumer in &mut group.consumers {
            consumer.owned.retain(|&partition| claimed.insert(partition));
        }
        for (consumer, given) in group.consumers.iter().zip(group.assign(Assignor::CooperativeSticky)) {
            prop_assert!(given.iter().all(|partition| consumer.owned.contains(partition) || !claimed.contains(partition)));
        }
    }

    #[test]
    fn range_and_roundrobin_ignore_order_ownership_and_the_ids_of_static_members(group in any_group()) {
        let mut restarted = group.clone();
        restarted.consumers.reverse();
        for (index, consumer) in restarted.consumers.iter_mut().enumerate() {
            consumer.owned.clear();
            if consumer.instance_id.is_some() {
                consumer.id = format!("new-{index}");
            }
        }
        for assignor in [Assignor::Range, Assignor::ServerRange, Assignor::RoundRobin] {
            prop_assert!(group.assign(assignor).iter().eq(restarted.assign(assignor).iter().rev()), "{assignor:?}");
        }
    }

    #[test]
    fn lists_out_of_order_or_with_repeats_still_give_no_partition_twice(mut group in any_group(), turn in 0..7usize) {
        for consumer in &mut group.consumers {
            consumer.id.truncate(1);
            consumer.topics = consumer.topics.iter().rev().cycle().take(turn).copied().chain([u32::MAX]).collect();
            consumer.owned = consumer.owned.repeat(2);
            consumer.owned.push(TopicPartition { topic: u32::MAX, partition: u32::MAX });
        }
        for assignor in Assignor::ALL {
            let given = group.assign(assignor).concat();
            prop_assert_eq!(given.len(), BTreeSet::from_iter(&given).len(), "{:?}", assignor);
        }
    }
}

#[test]
fn a_group_without_members_gets_nothing() {
    for assignor in Assignor::ALL {
        assert_eq!(assignor.assign(&[3], &[]).of(0).len(), 0);
    }
}
