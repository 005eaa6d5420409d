//! Static membership (KIP-345), under both protocols.

use trace::{Assignor, ConsumerConfig, GroupState};

use crate::harness::*;

#[test]
fn a_static_leader_that_is_back_within_its_session_causes_no_rebalance() {
    let mut group = Group::stable(2, made_static(eager()));
    group.at(1.5).close("a").at(6.0).start("a", made_static(eager())).at(7.0).assert_settled(&[3, 3]);
    assert_eq!((group.rebalances(), group.when("a <- JoinGroup ok 1 leader")), (vec![], 6.0));
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn a_second_process_with_the_same_instance_id_fences_the_first() {
    let mut group = Group::stable(2, made_static(eager()));
    group.start("b", made_static(eager())).at(3.0).assert_settled(&[3, 3]);
    assert_eq!((group.when("b dies of FENCED_INSTANCE_ID"), group.rebalances()), (2.0, vec![]));
}

#[test]
fn a_stuck_static_member_takes_the_poll_interval_and_then_the_session() {
    let mut group = Group::stable(2, made_static(eager()));
    // Its last heartbeat is at 17 s, since at 20 s it finds its poll timer run out.
    group.work("b", 60.0).at(30.0);
    assert_eq!((group.times("evicted b: Session"), group.times("b -> LeaveGroup")), (vec![27.0], vec![]));
}

#[test]
fn a_restart_during_a_rebalance_counts_as_the_members_join() {
    let mut group = Group::stable(2, made_static(eager()));
    group.crash("b").start("c", eager()).at(4.0).start("b", made_static(eager())).at(5.0).assert_settled(&[2, 2, 2]);
    assert_eq!(group.times("generation"), [4.0]);
}

#[test]
fn a_restart_that_turns_the_vote_rebalances() {
    let mut group = Group::stable(1, made_static(listing(&[Assignor::Range, Assignor::RoundRobin])));
    group.crash("a").start("a", made_static(listing(&[Assignor::RoundRobin]))).at(1.0).assert_settled(&[6]);
    assert_eq!((group.generation(), group.view().assignor), (2, Some(Assignor::RoundRobin)));
}

#[test]
fn a_restart_with_one_more_topic_goes_unnoticed_and_one_with_fewer_rejoins() {
    let restarted = |topics: &[u32]| {
        let mut group = Group::stable(2, made_static(eager()));
        group.crash("b").start("b", made_static(eager())).subscribe("b", topics).at(5.0);
        (group.holds("b"), group.times("rebalance: Subscription of b").len())
    };
    assert_eq!(restarted(&[0, 1]), (vec![3, 4, 5], 0));
    assert_eq!(restarted(&[1]), (vec![8, 9], 1));
}

#[test]
fn an_absent_static_member_gets_partitions_at_the_rebalance_timeout_but_loses_the_lead() {
    let lasting = ConsumerConfig { session_timeout: secs(60.0), ..made_static(eager()) };
    let mut group = Group::stable(2, lasting);
    group.crash("a").start("c", eager()).at(21.0);
    assert_eq!((group.when("generation 2 of 3"), group.holds("b").len(), group.holds("c").len()), (20.0, 2, 2));
    assert_eq!(group.times("generation 2 of 3 led by a"), NEVER);
    // It has not synced either, and that does remove it.
    group.at(45.0).assert_settled(&[3, 3]);
    assert_eq!(group.times("evicted a: Rebalance"), [40.0]);
}

#[test]
fn a_restart_between_join_and_sync_causes_a_rebalance_one_rebalance_timeout_later() {
    let mut group = Group::stable(3, made_static(eager()));
    // b's join is parked when it dies, and the leader holds the barrier until 5 s.
    group.work("a", 5.0).start("d", eager()).at(4.0).crash("b");
    group.at(8.0).start("b", made_static(eager())).at(24.0).assert_settled(&[1, 1, 2, 2]);
    assert_eq!(group.times("generation"), [5.0]);
    group.at(30.0).assert_settled(&[1, 1, 2, 2]);
    assert_eq!((group.times("evicted b: Rebalance"), group.generation()), (vec![25.0], 3));
}

#[test]
fn with_only_absent_static_members_the_rebalance_timeout_repeats() {
    let lasting = ConsumerConfig { session_timeout: secs(60.0), ..made_static(eager()) };
    let mut group = Group::of(&[lasting.clone(), eager()]);
    assert_eq!(group.crash("a").close("b").at(45.0).state(), GroupState::PreparingRebalance);
    group.start("a", lasting).at(46.0).assert_settled(&[6]);
    assert_eq!(group.generation(), 2);
}

#[test]
fn a_static_member_with_an_old_generation_loses_its_partitions_but_keeps_its_id() {
    let lasting = ConsumerConfig { session_timeout: secs(60.0), ..made_static(cooperative()) };
    let mut group = Group::stable(2, lasting);
    let before = group.identity("b").id;
    group.pause("b", 25.0).start("c", cooperative()).at(40.0).assert_settled(&[2, 2, 2]);
    assert_eq!((group.when("b <- Heartbeat ILLEGAL_GENERATION"), group.when("b runs Lost")), (25.0, 25.0));
    assert_eq!(group.identity("b").id, before);
}

#[test]
fn a_static_kip848_member_that_said_goodbye_gets_its_partitions_back_with_no_new_epoch() {
    let mut group = Group::stable(2, made_static(kip848()));
    let held = group.holds("b");
    group.at(2.5).close("b").at(7.0).start("b", made_static(kip848())).at(8.0).assert_settled(&[3, 3]);
    assert_eq!((group.holds("b"), group.generation()), (held, 3));
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn a_static_kip848_member_that_is_back_with_other_topics_raises_the_epoch() {
    let mut group = Group::stable(2, made_static(kip848()));
    group.close("b").at(0.5).start("b", made_static(kip848())).subscribe("b", &[1]).at(12.0);
    assert_eq!((group.holds("a").len(), group.holds("b"), group.generation()), (6, vec![8, 9], 4));
}

#[test]
fn a_crashed_static_kip848_member_is_locked_out_until_its_session_ends() {
    let mut group = Group::stable(2, made_static(kip848()));
    group.at(2.5).crash("b").start("b", made_static(kip848())).at(17.5).start("b", made_static(kip848())).at(22.0);
    assert_eq!(group.times("b dies of UNRELEASED_INSTANCE_ID"), [2.5]);
    group.assert_settled(&[3, 3]);
}

#[test]
fn a_static_kip848_member_whose_join_answer_was_lost_locks_itself_out() {
    let impatient = ConsumerConfig { request_timeout: secs(5.0), ..made_static(kip848()) };
    let mut group = Group::empty(broker(), 1);
    group.start("a", impatient).at(0.0335).cut_off("a", 1.0).at(6.0);
    assert_eq!(group.times("a dies of UNRELEASED_INSTANCE_ID").len(), 1);
}

#[test]
fn a_static_goodbye_starts_no_fresh_session() {
    let mut group = Group::stable(2, made_static(kip848()));
    group.at(6.0).close("b").at(22.0).assert_settled(&[6]);
    assert_eq!((group.when("b -> ConsumerGroupHeartbeat -2"), group.evictions()), (6.0, vec![17.0]));
}

#[test]
fn a_stuck_static_kip848_member_keeps_its_partitions_reserved() {
    let mut group = Group::stable(2, made_static(kip848()));
    group.work("b", 28.0).at(27.0);
    assert_eq!((group.times("evicted b: Poll"), group.holds("a").len()), (vec![22.0], 3));
    group.at(29.0).assert_settled(&[3, 3]);
    assert_eq!(group.generation(), 3);
}
