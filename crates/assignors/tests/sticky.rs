//! Corners of the sticky assignors that Kafka's recorded answers cannot show.

use rebalance_sim_assignors::{Assignor, Member, TopicPartition};

fn loads(topics: &[u32], members: &[Member]) -> Vec<usize> {
    let assignment = Assignor::Sticky.assign(topics, members);
    (0..members.len()).map(|member| assignment.of(member).len()).collect()
}

fn owned(by_topic: &[(u32, &[u32])]) -> Vec<TopicPartition> {
    let topics = by_topic.iter();
    topics
        .flat_map(|&(topic, numbers)| numbers.iter().map(move |&partition| TopicPartition { topic, partition }))
        .collect()
}

#[test]
fn a_spare_partition_goes_to_the_lowest_id_whatever_the_order_of_the_members() {
    let members = ["w-2", "w-10", "w-3"].map(|id| Member::new(id, &[0]));
    assert_eq!(loads(&[1], &members), [0, 1, 0]);
}

#[test]
fn a_group_on_which_kafka_sweeps_for_ever_is_balanced() {
    let a = owned(&[(4, &[0, 1])]);
    let b = owned(&[(2, &[0, 1, 2]), (3, &[0, 2, 5]), (4, &[1])]);
    let c = owned(&[(1, &[0, 1, 2, 3, 4, 5, 7]), (3, &[1, 3, 4, 6, 7])]);
    let members = [
        Member { owned: &a, ..Member::new("a", &[4]) },
        Member { owned: &b, ..Member::new("b", &[2, 3, 4]) },
        Member { owned: &c, ..Member::new("c", &[1, 3]) },
        Member::new("d", &[1]),
        Member::new("e", &[1]),
        Member::new("f", &[0, 1, 2, 3, 4]),
    ];
    assert_eq!(loads(&[3, 8, 6, 8, 2], &members), [2, 6, 5, 4, 4, 6]);
}
