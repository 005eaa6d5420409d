//! Cooperative rebalancing (KIP-429), and the way there from an eager assignor.

use trace::Assignor::{CooperativeSticky, Range, Sticky};

use crate::harness::*;

#[test]
fn the_second_round_waits_a_whole_heartbeat_interval_for_those_that_revoked_nothing() {
    let mut group = Group::stable(2, cooperative());
    group.start("c", cooperative()).at(4.0);
    // What stays is read all along, and what moves by nobody.
    assert_eq!([group.delivers("a").len(), group.delivers("b").len(), group.delivers("c").len()], [2, 2, 0]);
    group.at(5.5).assert_settled(&[2, 2, 2]);
    assert_eq!((group.when("rebalance: SecondRound"), group.when("generation 3 of 3 led by a after c")), (2.0, 5.0));
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn a_leave_takes_one_round_and_revokes_nothing() {
    let mut group = Group::stable(2, cooperative());
    group.close("b").at(10.0).assert_settled(&[6]);
    assert_eq!(group.times("a runs"), [1.0]);
    assert_eq!(group.rebalances(), [0.0]);
}

#[test]
fn a_member_reads_on_during_its_join_but_cannot_commit() {
    let mut group = Group::stable(2, cooperative());
    group.start("c", cooperative()).at(1.5).commit_sync("a").at(1.6);
    assert_eq!(group.delivers("a").len(), 3);
    assert_eq!(group.when("a is told that its commit failed: REBALANCE_IN_PROGRESS"), 1.5);
    assert_eq!(group.times("a -> OffsetCommit"), NEVER);
}

#[test]
fn a_batch_that_outlasts_the_barrier_by_a_session_gets_a_live_member_evicted() {
    let mut group = Group::stable(2, cooperative());
    // Only the application thread can read the join answer, and heartbeats are off until it does.
    group.start("c", cooperative()).at(1.5).work("a", 15.0).at(30.0);
    assert_eq!(group.times("evicted a: Session timer, since 2.0"), [12.0]);
    assert_eq!(group.when("a runs Lost"), 16.5);
    group.assert_settled(&[2, 2, 2]);
}

#[test]
fn auto_commit_misses_what_was_read_before_a_cooperative_revoke_but_not_an_eager_one() {
    // a commits before its join at 1 s, and b holds the barrier until 4 s.
    for (config, read_until) in [(cooperative(), 4.0), (eager(), 1.0)] {
        let mut group = Group::stable(2, auto_committing(config.clone()));
        let held = group.holds("a");
        group.work("b", 4.0).start("c", config).at(4.5);
        let moved = held.into_iter().find(|partition| !group.holds("a").contains(partition)).unwrap();
        assert_eq!((group.committed(moved), group.when("a runs Revoke")), (Some(1_002), read_until));
    }
}

#[test]
fn now_and_then_a_straggler_makes_a_third_round() {
    let rounds = |seed, config: trace::ConsumerConfig| {
        let mut group = Group::empty(broker(), seed).with(&[config.clone(), config.clone()]);
        group.start("c", config).at(12.0).assert_settled(&[2, 2, 2]);
        group.times("b <- SyncGroup REBALANCE_IN_PROGRESS").len()
    };
    let refused: usize = (0..150).map(|seed| rounds(seed, cooperative())).sum();
    assert!((1..15).contains(&refused), "{refused}");
}

#[test]
fn two_rolls_take_a_group_from_eager_to_cooperative() {
    let both = listing(&[CooperativeSticky, Range]);
    let mut group = Group::stable(2, listing(&[Range]));
    for (at, name) in [(0.0, "a"), (10.0, "b")] {
        group.at(at).close(name).at(at + 0.1).start(name, both.clone());
    }
    // The vote has turned, but a member that lists an eager assignor still revokes everything.
    assert_eq!(group.at(20.0).view().assignor, Some(CooperativeSticky));
    assert_eq!(group.times("a runs Revoke [0, 1, 2]").len(), 2);
    for (at, name) in [(20.0, "a"), (30.0, "b")] {
        group.at(at).close(name).at(at + 0.1).start(name, cooperative()).at(at + 9.0).assert_settled(&[3, 3]);
    }
    group.start("c", cooperative());
    assert!((400..500).all(|tenth| group.at(f64::from(tenth) / 10.0).delivers("a").len() >= 2));
    group.assert_settled(&[2, 2, 2]);
}

#[test]
fn nothing_is_withheld_for_an_eager_member_which_would_never_start_the_second_round() {
    let mut group = Group::of(&[cooperative(), listing(&[CooperativeSticky, Range]), cooperative()]);
    // Only b, the eager one, has more than its new share.
    group.subscribe("a", &[1]).subscribe("c", &[1]).at(10.0);
    assert_eq!(group.holds("b").len(), 6);
    group.start("d", cooperative()).at(20.0);
    assert_eq!((group.holds("b").len(), group.holds("d").len()), (3, 3));
}

#[test]
fn eager_sticky_members_get_back_what_they_revoked() {
    let mut group = Group::stable(3, listing(&[Sticky]));
    let (a, c) = (group.holds("a"), group.holds("c"));
    group.close("b").at(4.0).assert_settled(&[3, 3]);
    assert!(a.iter().all(|one| group.holds("a").contains(one)) && c.iter().all(|one| group.holds("c").contains(one)));
    assert_eq!(group.when("a runs Revoke"), 1.0);
}
