//! Topics that grow, and subscriptions that change.

use trace::{Behaviour, ConsumerConfig};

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
    let config = ConsumerConfig { behaviour: Behaviour { all_watch_metadata: true, ..Behaviour::JAVA }, ..eager() };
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
