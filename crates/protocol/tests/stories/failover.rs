//! The coordinator moves to another broker.

use trace::{ConsumerConfig, GroupState};

use crate::harness::*;

#[test]
fn a_failover_alone_causes_no_rebalance() {
    let mut group = Group::stable(2, eager());
    group.at(0.5).fail_over(3.0).at(5.5).assert_settled(&[3, 3]);
    assert_eq!(group.rebalances(), NEVER);
    // The heartbeat that met the old broker is repeated as soon as the new one is found.
    assert!(group.times("a -> Heartbeat")[1] < 1.4);
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn loading_for_longer_than_a_session_evicts_nobody_and_gives_the_dead_a_new_session() {
    for (config, evicted_at) in [(eager(), 45.0), (kip848(), 50.0)] {
        let mut group = Group::stable(2, config);
        group.at(2.5).crash("b").at(5.0).fail_over(30.0).at(60.0).assert_settled(&[6]);
        assert_eq!((group.evictions(), group.times("a -> FindCoordinator").len()), (vec![evicted_at], 1));
    }
}

#[test]
fn a_second_move_while_loading_ends_with_the_later_of_the_two() {
    for (second, loaded_at) in [(10.0, 12.0), (1.0, 5.0)] {
        let mut group = Group::stable(1, eager());
        group.fail_over(5.0).at(2.0).fail_over(second).at(20.0).assert_settled(&[6]);
        assert_eq!(group.when("coordinator has loaded"), loaded_at);
    }
}

#[test]
fn an_unfinished_rebalance_is_forgotten_and_a_member_that_left_during_it_is_back() {
    let mut group = Group::stable(3, eager());
    group.work("b", 4.0).close("c").at(2.5).fail_over(1.0).at(2.6);
    assert_eq!(group.when("a <- JoinGroup NOT_COORDINATOR"), 2.5);
    assert_eq!((group.state(), group.view().members.len()), (GroupState::Stable, 3));
    // a's retried join starts the rebalance again, which now waits for c's session.
    group.at(14.0).assert_settled(&[3, 3]);
    assert!((3.5..3.7).contains(&group.rebalances()[1]));
    assert_eq!(group.times("evicted c: Session"), [13.5]);
}

#[test]
fn a_finished_rebalance_a_static_restart_and_an_emptied_group_survive() {
    let mut group = Group::stable(1, eager());
    group.start("b", made_static(eager())).at(2.0).fail_over(1.0).at(6.0);
    group.crash("b").start("b", made_static(eager())).at(7.0).fail_over(1.0).at(30.0).assert_settled(&[3, 3]);
    assert_eq!(group.rebalances(), [0.0]);

    let mut group = Group::stable(1, eager());
    assert_eq!(group.close("a").at(1.0).fail_over(1.0).at(3.0).state(), GroupState::Empty);
}

#[test]
fn a_failover_during_the_initial_delay_of_a_group_that_was_kip848_starts_afresh() {
    let mut group = Group::stable(1, kip848());
    group.close("a").at(1.0).start("b", made_static(eager())).at(2.0).fail_over(5.0).at(11.0).assert_settled(&[6]);
}

#[test]
fn kip848_heartbeats_back_off_from_100_ms_to_a_second() {
    let mut group = Group::stable(1, kip848());
    group.fail_over(8.0).at(10.0).assert_settled(&[6]);
    let sent = group.times("a -> ConsumerGroupHeartbeat");
    let gaps: Vec<f64> = sent.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(gaps[1] < 0.35 && (0.25..0.55).contains(&gaps[2]), "{gaps:?}");
    assert!(gaps[4..].iter().all(|gap| (0.75..1.25).contains(gap)), "{gaps:?}");
    assert_eq!(group.generation(), 2);
}

#[test]
fn a_member_that_is_revoking_gets_a_whole_new_rebalance_timeout() {
    let mut group = Group::stable(1, ConsumerConfig { max_poll_interval: secs(30.0), ..kip848() });
    group.keep_busy("a", 25.0).start("b", kip848()).at(10.0).fail_over(2.0).at(45.0);
    assert_eq!(group.times("evicted a: Rebalance"), [42.0]);
}

#[test]
fn a_new_owner_asks_for_its_offsets_until_the_group_is_loaded() {
    let mut group = Group::stable(2, eager());
    group.close("b").at(1.0105).fail_over(2.0).at(3.0);
    assert_eq!((group.holds("a").len(), group.delivers("a")), (6, vec![]));
    assert!((8..25).contains(&group.times("a -> OffsetFetch").len()));
    group.at(3.5).assert_settled(&[6]);
}
