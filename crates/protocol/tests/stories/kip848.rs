//! Reconciliation under the consumer protocol.

use trace::{ConsumerConfig, ErrorCode, GroupState};

use crate::harness::*;

#[test]
fn a_freed_partition_waits_for_its_new_owners_heartbeat() {
    let mut group = Group::stable(1, kip848());
    group.start("b", kip848()).at(4.0);
    assert_eq!((group.holds("a").len(), group.holds("b").len(), group.state()), (3, 0, GroupState::Reconciling));
    group.at(6.5).assert_settled(&[3, 3]);
    // Each acknowledgement goes at once, and the next heartbeat comes a whole interval after it.
    assert_eq!(group.times("a -> ConsumerGroupHeartbeat"), [1.0, 1.2, 6.2]);
    // The partitions stood still for 4 s, of which the clients' own metric shows a fraction.
    assert_eq!((group.when("a runs Revoke"), group.when("b runs Assign [3, 4, 5]")), (1.1, 5.1));
    assert_eq!(group.when("a counts a rebalance of 200 ms"), 1.2);
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn the_first_member_takes_everything_at_once_in_epoch_2() {
    let mut group = Group::empty(broker(), 1);
    group.start("a", kip848()).start("b", kip848()).at(1.0);
    assert_eq!(group.when("a <- ConsumerGroupHeartbeat ok 2 [0, 1, 2, 3, 4, 5]"), 0.0);
    // The assignment interval has passed, but no timer computes the next target.
    assert_eq!(group.at(4.9).state(), GroupState::Assigning);
    group.at(11.0).assert_settled(&[3, 3]);
}

#[test]
fn a_leave_raises_the_epoch_but_only_a_heartbeat_computes_the_target() {
    let mut group = Group::stable(2, kip848());
    group.at(1.5).close("b").at(5.9);
    assert_eq!((group.generation(), group.state()), (4, GroupState::Assigning));
    group.at(6.5).assert_settled(&[6]);
}

#[test]
fn a_heartbeat_within_the_assignment_interval_misses_the_latest_change() {
    let mut group = Group::stable(3, kip848());
    // a computes a target at 1 s. b's heartbeat at 2 s is just in time for another.
    group.at(0.5).subscribe("a", &[0, 1]).at(1.5).close("c").at(2.5);
    assert_eq!(group.when("b <- ConsumerGroupHeartbeat ok 6"), 2.0);

    let broker = trace::BrokerConfig { consumer_assignment_interval: secs(1.1), ..broker() };
    let mut group = Group::empty(broker, 1).with(&[kip848(), kip848(), kip848()]);
    group.at(0.5).subscribe("a", &[0, 1]).at(1.5).close("c").at(5.0);
    assert_eq!(group.state(), GroupState::Assigning);
}

#[test]
fn an_emptied_group_computes_at_once() {
    let mut group = Group::empty(broker(), 1);
    group.start("a", kip848()).at(0.3).close("a").at(0.4);
    assert_eq!(group.state(), GroupState::Empty);
    group.start("b", kip848()).at(0.9).assert_settled(&[6]);
}

#[test]
fn a_member_that_must_revoke_gains_nothing_until_it_acknowledges() {
    let mut group = Group::stable(1, kip848());
    group.member("a").revoke_time = secs(7.0);
    group.subscribe("a", &[1]).at(9.0);
    assert_eq!(group.when("a <- ConsumerGroupHeartbeat ok 2 []"), 1.0);
    assert_eq!(group.when("a <- ConsumerGroupHeartbeat ok 3 [8, 9]"), 8.3);
}

#[test]
fn reconciling_takes_polls_and_delivery_stops_before_the_callback() {
    let mut group = Group::stable(1, kip848());
    group.keep_busy("a", 2.0).start("b", kip848()).at(1.9);
    assert_eq!(group.delivers("a").len(), 6);
    // One poll starts it, the next revokes, and only the third, which assigns nothing, lets the partitions go.
    assert_eq!(group.at(2.1).delivers("a").len(), 3);
    group.at(7.0);
    assert_eq!((group.when("a runs Revoke"), group.when("a runs Assign []")), (4.0, 6.0));
    assert_eq!(group.when("a -> ConsumerGroupHeartbeat 2 owns"), 6.0);
}

#[test]
fn gaining_takes_one_poll_or_two_with_auto_commit() {
    for (config, assigned_at) in [(kip848(), 2.0), (auto_committing(kip848()), 4.0)] {
        let mut group = Group::stable(2, config);
        group.keep_busy("a", 2.0).close("b").at(7.0);
        assert_eq!(group.when("a runs Assign"), assigned_at);
        // That poll's event came before the callback, so the offsets wait for the next.
        assert_eq!(group.when("a -> OffsetFetch"), assigned_at + 2.0);
    }
}

#[test]
fn a_member_misses_the_rebalance_timeout_with_every_batch_inside_the_poll_interval() {
    let mut group = Group::stable(1, kip848());
    group.keep_busy("a", 8.0).start("b", kip848()).at(23.0);
    assert_eq!(group.times("evicted a: Rebalance timer, since 1.0"), [21.0]);
}

#[test]
fn the_rebalance_timeout_runs_only_while_revoking() {
    let mut group = Group::stable(2, auto_committing(kip848()));
    group.keep_busy("a", 15.0).close("b").at(50.0).assert_settled(&[6]);
    assert_eq!((group.when("a runs Assign"), group.evictions()), (30.0, vec![]));
}

#[test]
fn under_backlog_two_batches_must_fit_in_the_poll_interval() {
    for (backlog, evicted) in [(false, false), (true, true)] {
        let mut group = Group::stable(1, kip848());
        group.member("a").backlog = backlog;
        assert_eq!(!group.keep_busy("a", 13.0).at(60.0).evictions().is_empty(), evicted);
    }
}

#[test]
fn a_grant_that_is_taken_back_before_the_next_poll_is_acknowledged_at_once() {
    let patient = ConsumerConfig { max_poll_interval: secs(60.0), ..auto_committing(kip848()) };
    let mut group = Group::stable(1, patient);
    // While a works it is granted a second topic and loses it again, so it has nothing to reconcile.
    group.subscribe("a", &[0, 1]).work("a", 30.0).at(2.0);
    let now = group.now;
    group.member("a").client.subscribe(now, [trace::TopicId(0)].into());
    group.at(7.0).assert_settled(&[6]);
    assert_eq!(group.at(100.0).evictions(), NEVER);
}

#[test]
fn an_old_epoch_fails_a_commit_only_for_partitions_gained_or_lost_since() {
    let mut group = Group::stable(2, kip848());
    let (kept, gained) = (group.holds("a")[0], group.holds("b")[0]);
    group.close("b").at(2.0);
    assert_eq!(group.commit_refusal("a", 3, kept), None);
    assert_eq!(group.commit_refusal("a", 3, gained), Some(ErrorCode::StaleMemberEpoch));
    assert_eq!(group.commit_refusal("a", 3, 9), Some(ErrorCode::StaleMemberEpoch));
    assert_eq!(group.commit_refusal("a", 5, kept), Some(ErrorCode::StaleMemberEpoch));
    // In the current epoch nobody checks who owns the partition.
    assert_eq!(group.commit_refusal("a", 4, 9), None);
}
