//! `close()`: commit, revoke, leave.

use trace::{ConsumerConfig, OnClose};

use crate::harness::*;

#[test]
fn close_commits_revokes_and_leaves_in_that_order() {
    for (protocol, config) in [("classic", eager()), ("kip848", kip848())] {
        let mut group = Group::stable(1, auto_committing(config));
        group.member("a").revoke_time = secs(2.0);
        group.at(0.5).close("a").at(3.0);
        assert_eq!((group.committed(0), group.when("a runs Revoke")), (Some(500), 0.5));
        assert_eq!((group.when("rebalance: Leave of a"), group.when("a has closed")), (2.5, 2.5));
        insta::assert_snapshot!(format!("close_{protocol}"), group.transcript());
    }
}

#[test]
fn a_long_last_callback_outlasts_a_classic_session_but_not_a_kip848_one() {
    for (config, evictions) in [(eager(), vec![11.0]), (kip848(), vec![])] {
        let mut group = Group::stable(1, config);
        group.member("a").revoke_time = secs(25.0);
        group.at(1.5).close("a").at(30.0);
        assert_eq!((group.evictions(), group.when("a has closed")), (evictions, 26.5));
    }
}

#[test]
fn close_options_decide_who_leaves() {
    let leaves = |config: ConsumerConfig, on_close| {
        let mut group = Group::stable(2, ConsumerConfig { on_close, ..config });
        assert_eq!(group.close("b").at(0.5).when("b has closed"), 0.0);
        !group.rebalances().is_empty()
    };
    // As in the recording `seen-5031-java-uniform`.
    for (config, leaves_anyway) in [(eager(), false), (kip848(), true)] {
        let options = [OnClose::Default, OnClose::LeaveGroup, OnClose::RemainInGroup, OnClose::NoLeave];
        assert_eq!(options.map(|option| leaves(config.clone(), option)), [true, true, leaves_anyway, false]);
        assert_eq!(options.map(|option| leaves(made_static(config.clone()), option)), [false, true, false, false]);
    }
}

#[test]
fn a_close_in_mid_join_loses_its_partitions_and_leaves_only_after_the_barrier() {
    let mut group = Group::stable(2, auto_committing(cooperative()));
    group.work("b", 4.0).start("c", cooperative()).at(1.5).close("a").at(4.5);
    assert_eq!((group.when("a fails to commit: REBALANCE_IN_PROGRESS"), group.when("a runs Lost")), (1.5, 1.5));
    assert_eq!((group.when("a -> LeaveGroup"), group.rebalances()), (4.0, vec![0.0, 4.0]));
    group.assert_settled(&[3, 3]);
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn a_close_waits_for_a_parked_join_for_at_most_30_s_even_with_no_leave_to_send() {
    let patient = ConsumerConfig { max_poll_interval: secs(300.0), ..eager() };
    for config in [patient.clone(), made_static(patient)] {
        let mut group = Group::stable(2, config);
        group.work("b", 100.0).start("c", eager()).at(1.5).close("a").at(40.0);
        assert_eq!((group.when("a has closed"), group.times("a -> LeaveGroup")), (31.5, vec![]));
    }
}

#[test]
fn with_no_known_coordinator_there_is_no_leave() {
    for config in [eager(), kip848()] {
        let mut group = Group::stable(1, config);
        group.fail_over(0.5).at(1.01).close("a").at(2.0);
        assert_eq!((group.when("a has closed"), group.rebalances()), (1.0, vec![]));
    }
}

#[test]
fn a_close_drops_the_callback_that_was_waiting_for_a_poll() {
    let mut group = Group::stable(2, kip848());
    group.work("a", 10.0).close("b").at(2.0).close("a").at(3.0);
    assert_eq!((group.times("a runs"), group.times("a runs Revoke")), (vec![2.0], vec![2.0]));
}
