//! Topics that grow, and subscriptions that change.

use trace::{BrokerConfig, ConsumerConfig, GroupState, Policies, TopicId};

use crate::harness::*;

#[test]
fn only_the_leader_notices_new_partitions_at_its_next_refresh() {
    let watchful = ConsumerConfig { metadata_max_age: secs(7.0), ..eager() };
    let mut group = Group::of(&[eager(), watchful]);
    // The leader refreshes every 300 s, and so at 900 and 1200 s.
    group.at(GROWTH + 600.0).assert_settled(&[4, 4]);
    assert_eq!((group.times("rebalance: Metadata of a"), group.rebalances().len()), (vec![1200.0], 1));
}

#[test]
fn a_leader_assigns_from_its_cache_and_so_leaves_new_partitions_out() {
    let mut group = Group::stable(2, eager());
    group.at(GROWTH + 10.0).close("b").at(GROWTH + 20.0).assert_settled(&[6]);
    group.at(1201.0).assert_settled(&[8]);
}

#[test]
fn where_all_members_watch_the_first_to_refresh_starts_the_rebalance() {
    let config = ConsumerConfig {
        policies: changed(Policies::JAVA, |it| {
            (it.membership.all_watch_metadata, it.membership.leader_refreshes_metadata) = (true, true)
        }),
        ..eager()
    };
    let mut group = Group::of(&[config.clone(), ConsumerConfig { metadata_max_age: secs(7.0), ..config }]);
    // The leader asks for metadata before it assigns.
    group.at(GROWTH + 5.0).assert_settled(&[4, 4]);
    assert_eq!(
        (group.at(GROWTH + 600.0).times("rebalance: Metadata of b"), group.rebalances().len()),
        (vec![1001.0], 1)
    );
}

#[test]
fn under_kip848_the_next_heartbeat_from_anyone_brings_new_partitions() {
    let mut group = Group::stable(2, kip848());
    group.at(GROWTH + 3.0).assert_settled(&[4, 4]);
    assert_eq!(group.at(GROWTH + 30.0).rebalances(), [GROWTH + 1.0]);
}

#[test]
fn a_topic_that_nobody_reads_grows_unnoticed() {
    for config in [eager(), kip848()] {
        let mut group = Group::stable(1, config);
        assert_eq!(group.subscribe("a", &[1]).at(GROWTH + 400.0).rebalances().len(), 1);
    }
}

#[test]
fn a_leader_watches_the_topics_of_the_other_members_too() {
    let mut group = Group::stable(2, eager());
    assert_eq!(group.subscribe("a", &[1]).at(GROWTH + 400.0).holds("b").len(), 8);
}

#[test]
fn a_cooperative_member_revokes_only_the_topic_that_it_dropped_before_it_joins() {
    let mut group = Group::stable(1, cooperative());
    group.subscribe("a", &[0, 1]).at(1.0).subscribe("a", &[0]).at(2.0).assert_settled(&[6]);
    assert_eq!((group.times("a runs Revoke [8, 9]"), group.rebalances()), (vec![1.0], vec![0.0, 1.0]));
    // The same topics again are no change.
    assert_eq!(group.subscribe("a", &[0]).at(10.0).rebalances().len(), 2);
}

#[test]
fn a_dropped_topic_leaves_the_assignment_without_waiting_for_a_new_target() {
    let slow = BrokerConfig { consumer_assignment_interval: secs(15.0), ..broker() };
    let mut group = Group::empty(slow, 1).with(&[kip848()]);
    group.subscribe("a", &[0, 1]).at(2.0).subscribe("a", &[0]).at(7.0);
    assert_eq!((group.state(), group.when("a runs Revoke [8, 9]")), (GroupState::Assigning, 6.3));
    // The old target still has them, and must not give them back.
    assert_eq!(group.at(15.0).holds("a").len(), 6);
    group.at(30.0).assert_settled(&[6]);
}

#[test]
fn a_member_that_drops_a_topic_while_it_is_revoking_gives_up_both() {
    let mut group = Group::stable(1, kip848());
    group.subscribe("a", &[0, 1]).at(2.0).work("a", 15.0).start("b", kip848()).at(7.0);
    let now = group.now;
    group.member("a").client.subscribe(now, [TopicId(0)].into());
    let granted = |group: &Group| group.view().members.iter().map(|one| one.assignment.len()).sum::<usize>();
    assert_eq!((granted(&group), granted(group.at(12.0))), (4, 2));
    group.at(40.0).assert_settled(&[3, 3]);
}

#[test]
fn a_classic_member_of_a_consumer_group_is_not_handed_the_topic_that_it_dropped_in_mid_round() {
    let mut group = Group::of(&[cooperative(), kip848()]);
    group.subscribe("a", &[0, 1]).at(10.0).start("c", kip848()).start("d", kip848());
    // It drops the topic between its join, which made it revoke, and the answer.
    while group.times("a -> JoinGroup").last() < Some(&10.0) {
        group.at(group.now.secs_f64() + 0.001);
    }
    group.subscribe("a", &[0]).at(40.0).assert_settled(&[1, 1, 2, 2]);
    assert!(group.times("a -> JoinGroup").len() < 12);
}
