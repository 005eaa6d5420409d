//! Members that crash, hang, pause or are cut off, under both protocols.

use rebalance_sim_protocol::wire::Request;
use trace::{ConsumerConfig, ErrorCode};

use crate::harness::*;

#[test]
fn a_crash_is_noticed_a_session_after_the_last_heartbeat() {
    let mut group = Group::stable(2, eager());
    group.at(4.5).crash("b").at(14.0).assert_settled(&[6]);
    assert_eq!((group.when("evicted b: Session"), group.when("a runs Assign")), (12.0, 13.0));
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn a_stuck_dynamic_member_leaves_by_itself_and_returns_as_a_stranger() {
    let mut group = Group::stable(2, eager());
    let before = group.identity("b").id;
    group.work("b", 24.0).at(24.0).at(26.0).assert_settled(&[3, 3]);
    assert_eq!((group.when("b -> LeaveGroup"), group.when("evicted b: Poll timer, since 0.0")), (20.0, 20.0));
    assert_eq!(group.when("b runs Lost [3, 4, 5]"), 24.0);
    assert_ne!(group.identity("b").id, before);
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn the_heartbeat_thread_looks_at_the_poll_timer_every_retry_backoff() {
    let mut group = Group::stable(1, ConsumerConfig { retry_backoff: secs(0.4), ..eager() });
    // The last heartbeat before the limit is at 19 s.
    assert_eq!(group.work("a", 30.0).at(30.0).when("a -> LeaveGroup"), 20.2);
}

#[test]
fn waiting_inside_poll_never_counts_against_the_poll_interval_but_a_callback_does() {
    let mut group = Group::stable(2, eager());
    assert_eq!(group.at(99.5).evictions(), NEVER);
    group.member("b").revoke_time = secs(30.0);
    group.close("a").at(125.0);
    assert_eq!((group.when("b runs Revoke"), group.when("b -> LeaveGroup")), (101.0, 121.1));
}

#[test]
fn a_paused_member_learns_that_it_is_out_only_from_the_coordinator() {
    let mut group = Group::stable(2, cooperative());
    group.at(2.5).pause("b", 12.0).at(14.4);
    assert_eq!((group.delivers("a").len(), group.delivers("b").len()), (6, 3));
    group.at(25.0).assert_settled(&[3, 3]);
    assert_eq!(group.when("b <- Heartbeat UNKNOWN_MEMBER_ID"), group.when("b runs Lost"));
}

#[test]
fn a_cut_off_java_member_never_gives_up_its_partitions_by_itself() {
    for config in [eager(), kip848()] {
        let mut group = Group::stable(2, config);
        group.cut_off("b", 200.0).at(199.0);
        assert_eq!((group.delivers("a").len(), group.delivers("b").len()), (6, 3));
        group.at(250.0).assert_settled(&[3, 3]);
        assert_eq!(group.times("b runs Lost").len(), 1);
    }
}

#[test]
fn a_silent_session_makes_a_classic_member_look_for_the_coordinator() {
    let mut group = Group::stable(2, eager());
    group.at(2.5).cut_off("b", 9.0).at(13.0);
    assert!((12.0..12.2).contains(&group.when("b -> FindCoordinator")));
}

#[test]
fn after_a_reconnection_the_heartbeat_usually_loses_its_race_with_the_next_fetch() {
    let is_late = |seed| {
        let mut group = Group::empty(broker(), seed).with(&[eager()]);
        group.pause("a", 12.0).at(13.0);
        group.when("a -> Heartbeat") > group.when("a <- FindCoordinator") + 0.05
    };
    let late = (0..100).filter(|&seed| is_late(seed)).count();
    assert!((55..90).contains(&late), "{late}");
}

#[test]
fn a_kip848_crash_costs_the_session_and_the_wait_for_a_survivors_heartbeat() {
    let mut group = Group::stable(2, kip848());
    group.at(2.5).crash("b").at(22.0).assert_settled(&[6]);
    assert_eq!((group.when("evicted b: Session timer, since 2.0"), group.when("a runs Assign")), (17.0, 21.0));
}

#[test]
fn a_stuck_kip848_member_leaves_at_its_next_heartbeat_and_returns_with_the_same_id() {
    let mut group = Group::stable(2, kip848());
    let before = group.identity("b").id;
    group.work("b", 27.0).at(23.0);
    assert_eq!((group.when("evicted b: Poll timer, since 0.0"), group.delivers("b")), (22.0, vec![]));
    group.at(33.0).assert_settled(&[3, 3]);
    assert_eq!((group.when("b runs Lost"), group.identity("b").id), (27.0, before));
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn a_stuck_kip848_member_with_a_backlog_leaves_only_once() {
    let mut group = Group::stable(2, kip848());
    group.member("b").backlog = true;
    group.work("b", 27.0).at(40.0).assert_settled(&[3, 3]);
    assert_eq!(group.times("b -> ConsumerGroupHeartbeat -1"), [22.0]);
}

#[test]
fn a_wrong_epoch_is_fenced_without_removal_and_a_lost_answer_is_forgiven() {
    let mut group = Group::stable(2, kip848());
    let held = group.holds("a");
    // a goes from epoch 3 to 4, and holds everything.
    group.close("b").at(2.0);
    let mut refusal = |epoch, owned: Option<&[u32]>| {
        let heartbeat = group.heartbeat_of("a", epoch, owned);
        group.refusal_of(Request::ConsumerGroupHeartbeat(Box::new(heartbeat)))
    };
    assert_eq!(refusal(3, Some(&held)), None);
    assert_eq!(refusal(0, Some(&[])), None);
    for (epoch, owned) in [(3, None), (3, Some(&[9][..])), (2, Some(&held)), (5, Some(&held))] {
        assert_eq!(refusal(epoch, owned), Some(ErrorCode::FencedMemberEpoch));
    }
    group.at(20.0).assert_settled(&[6]);
    assert_eq!(group.generation(), 4);
}

#[test]
fn a_lost_kip848_heartbeat_blocks_the_next_for_the_request_timeout() {
    let mut group = Group::stable(2, kip848());
    // The cut is over at once, but only one heartbeat is ever in flight.
    group.at(1.9).cut_off("b", 0.2);
    assert_eq!([31.9, 32.05].map(|at| group.at(at).member("b").client.awaits(1)), [true, false]);
    group.at(45.0).assert_settled(&[3, 3]);
    assert_eq!(group.times("evicted b: Session"), [12.0]);
    assert!((32.0..32.4).contains(&group.when("b <- ConsumerGroupHeartbeat UNKNOWN_MEMBER_ID")));
}
