//! Cases that franz-go 1.22.5's own balancers answered. Each line has the assignor, one topic's partition count, what
//! each member owned, and what each was given.

use rebalance_sim_assignors::{Assignor, Dialect, Member, TopicPartition};

fn shares(text: &str) -> Vec<Vec<TopicPartition>> {
    let partition = |number: &str| Some(TopicPartition { topic: 0, partition: number.parse().ok()? });
    text.split(' ').map(|share| share.split(',').filter_map(partition).collect()).collect()
}

#[test]
fn the_sticky_assignors_pick_the_partitions_that_franz_go_does() {
    for case in include_str!("data/franz-go.txt").lines() {
        let [name, count, owned, given] = case.split(" | ").collect::<Vec<_>>()[..] else { panic!("{case}") };
        let assignor = Assignor::ALL.into_iter().find(|one| one.name() == name).unwrap();
        let (owned, ids) = (shares(owned), ["0", "1", "2", "3", "4", "5", "6", "7"]);
        let members: Vec<_> =
            owned.iter().zip(ids).map(|(owned, id)| Member { owned, generation: 1, ..Member::new(id, &[0]) }).collect();
        let answer = assignor.assign_in(Dialect::FranzGo, &[count.parse().unwrap()], &members);
        let answer: Vec<Vec<_>> = (0..members.len()).map(|member| answer.of(member).collect()).collect();
        assert_eq!(answer, shares(given), "{case}");
    }
}
