//! The classic join and sync, with eager members.

use rebalance_sim_protocol::wire::Request;
use trace::{ConsumerConfig, ErrorCode, GroupState};

use crate::harness::*;

#[test]
fn a_join_stops_everyone_though_the_default_list_names_cooperative_sticky() {
    let mut group = Group::stable(2, eager());
    group.start("c", eager()).at(1.5);
    // a has heard and revoked everything. b has not heard yet, and reads on.
    assert_eq!((group.delivers("a"), group.delivers("b")), (vec![], vec![3, 4, 5]));
    group.at(3.0).assert_settled(&[2, 2, 2]);
    assert_eq!((group.when("b runs Revoke [3, 4, 5]"), group.when("generation 2 of 3 led by a after b")), (2.0, 2.0));
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn the_barrier_waits_for_the_slowest_members_next_poll() {
    let mut group = Group::stable(2, eager());
    group.work("b", 18.0).start("c", eager()).at(19.0);
    assert_eq!(group.when("generation 2 of 3"), 18.0);
    // a was parked for longer than its session, and sent no heartbeat meanwhile.
    assert_eq!(group.times("a -> Heartbeat"), [1.0]);
    assert_eq!(group.evictions(), NEVER);
    // The client's own metric runs from its JoinGroup, so it shows nothing for the member that held everyone up.
    assert_eq!(
        (group.when("a counts a rebalance of 17.0 s"), group.when("b counts a rebalance of 9 ms")),
        (18.0, 18.0)
    );
}

#[test]
fn a_dead_member_holds_the_barrier_only_until_its_session_ends() {
    let mut group = Group::stable(2, eager());
    group.at(2.5).crash("b").start("c", eager()).at(13.0);
    assert_eq!(group.when("evicted b: Session timer, since 2.0"), 12.0);
    assert_eq!(group.when("generation 2 of 2 led by a after b"), 12.0);
    group.assert_settled(&[3, 3]);
}

#[test]
fn a_member_that_dies_while_parked_gets_partitions_and_a_whole_session() {
    let mut group = Group::stable(2, eager());
    group.work("a", 15.0).start("c", eager()).at(3.0).crash("b").at(30.0);
    assert_eq!(group.when("generation 2 of 3"), 15.0);
    assert_eq!(group.times("evicted b: Session"), [25.0]);
    group.assert_settled(&[3, 3]);
}

#[test]
fn the_barrier_ends_at_the_largest_poll_interval_from_when_it_began() {
    let patient = ConsumerConfig { max_poll_interval: secs(25.0), ..eager() };
    let mut group = Group::of(&[patient, eager()]);
    // Once b has heard of the rebalance, it keeps its session alive in an endless revoke callback.
    group.member("b").revoke_time = secs(100.0);
    group.at(0.5).start("c", eager()).at(2.5);
    group.member("b").client.set_last_poll(None);
    // A member with a longer interval, which comes later, extends nothing.
    group.start("d", ConsumerConfig { max_poll_interval: secs(60.0), ..eager() }).at(26.0);
    assert_eq!(group.when("evicted b: Rebalance timer, since 0.5"), 25.5);
    assert_eq!(group.when("generation 2 of 3 led by a after b"), 25.5);
}

#[test]
fn the_initial_delay_grows_by_whole_windows() {
    let formed_at = |starts: &[f64]| {
        let mut group = Group::empty(broker(), 1);
        for (&at, name) in starts.iter().zip(["a", "b", "c", "d"]) {
            group.at(at).start(name, ConsumerConfig { max_poll_interval: secs(10.0), ..eager() });
        }
        group.at(12.0).times("generation")
    };
    assert_eq!(formed_at(&[0.0]), [3.0]);
    assert_eq!(formed_at(&[0.0, 0.0]), [6.0]);
    assert_eq!(formed_at(&[0.0, 2.0, 5.0]), [9.0]);
    // The first member's rebalance timeout is the limit.
    assert_eq!(formed_at(&[0.0, 2.0, 5.0, 8.0]), [10.0]);
}

#[test]
fn the_initial_delay_returns_whenever_the_group_empties() {
    let mut group = Group::stable(1, eager());
    group.close("a").at(1.0);
    assert_eq!((group.state(), group.generation()), (GroupState::Empty, 2));
    group.start("b", eager()).at(5.0).assert_settled(&[6]);
    assert_eq!(group.when("generation 3 of 1 led by b"), 4.0);
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn a_rebalance_lines_the_heartbeats_up() {
    let mut group = Group::stable(2, eager());
    group.start("c", eager()).at(9.0);
    assert_eq!(group.times("a -> Heartbeat 2"), [5.0, 8.0]);
    assert_eq!(group.times("b -> Heartbeat 2"), [5.0, 8.0]);
}

#[test]
fn a_member_with_an_id_that_never_joins_holds_the_barrier_for_a_session() {
    let mut group = Group::stable(2, eager());
    // c dies between asking for an id and hearing it, which starts no rebalance.
    group.start("c", eager()).at(0.0335).crash("c").at(1.5);
    assert_eq!(group.rebalances(), NEVER);
    group.close("b").at(11.0).assert_settled(&[6]);
    assert_eq!(group.when("generation 2"), 10.0);
}

#[test]
fn a_new_members_first_join_is_turned_away_after_five_minutes() {
    let patient = ConsumerConfig { max_poll_interval: secs(600.0), ..eager() };
    let mut group = Group::stable(1, patient.clone());
    group.work("a", 400.0).start("b", patient).at(401.0);
    assert_eq!(group.times("evicted b: FirstJoin"), [300.0]);
    assert_eq!(group.times("b <- JoinGroup MEMBER_ID_REQUIRED"), [0.0, 300.0]);
    group.assert_settled(&[3, 3]);
}

#[test]
fn the_next_leader_is_whoever_is_left() {
    let mut group = Group::stable(2, eager());
    group.close("a").at(3.0).assert_settled(&[6]);
    assert_eq!(group.when("generation 2 of 1 led by b"), 2.0);
    assert_eq!(group.coordinator.leader(), Some(group.identity("b").id.consumer));
}

/// a leads and is parked from 1 s. It is paused from 1.5 s, so b's sync is parked from 2 s.
fn leader_paused_for(seconds: f64) -> Group {
    let patient = ConsumerConfig { session_timeout: secs(60.0), max_poll_interval: secs(50.0), ..eager() };
    let mut group = Group::of(&[patient, eager()]);
    group.start("c", eager()).at(1.5).pause("a", seconds);
    group
}

#[test]
fn a_parked_sync_that_times_out_is_repeated_in_the_same_generation() {
    let mut group = leader_paused_for(38.5);
    // Heartbeats that go missing do no harm either, while the sync is parked.
    group.at(3.0).cut_off("c", 8.0).at(41.0).assert_settled(&[2, 2, 2]);
    assert_eq!(group.times("b -> SyncGroup 2").len(), 2);
    assert_eq!((group.rebalances(), group.evictions()), (vec![0.0], vec![]));
}

#[test]
fn a_leader_that_never_syncs_is_removed_after_the_rebalance_timeout() {
    let mut group = leader_paused_for(100.0);
    group.at(53.0);
    assert_eq!(group.times("evicted a: Rebalance timer, since 2.0"), [52.0]);
    assert_eq!(group.evictions().len(), 1);
    assert_eq!((group.when("b <- SyncGroup REBALANCE_IN_PROGRESS"), group.when("generation 3 of 2")), (52.0, 52.0));
}

#[test]
fn commits_pass_while_preparing_and_fail_while_completing() {
    let mut group = leader_paused_for(5.0);
    assert_eq!((group.state(), group.commit_refusal("b", 1, 3)), (GroupState::PreparingRebalance, None));
    group.at(3.0);
    assert_eq!(group.state(), GroupState::CompletingRebalance);
    assert_eq!(group.commit_refusal("b", 2, 3), Some(ErrorCode::RebalanceInProgress));
    assert_eq!(group.commit_refusal("b", 1, 3), Some(ErrorCode::IllegalGeneration));
    let member = group.identity("b");
    assert_eq!(group.refusal_of(Request::Heartbeat { member, generation: 2 }), None);
    // Nobody checks who owns the partition.
    assert_eq!(group.at(7.0).commit_refusal("b", 2, 0), None);
}

#[test]
fn a_repeated_join_in_a_stable_group_starts_a_rebalance_only_if_it_is_the_leaders() {
    for (name, rebalances) in [("a", 2), ("b", 1)] {
        let mut group = Group::stable(3, ConsumerConfig { session_timeout: secs(60.0), ..eager() });
        // The answer to its sync is lost, and it joins again after the request timeout.
        group.close("c").at(2.0045).cut_off(name, 0.1).at(40.0).assert_settled(&[3, 3]);
        assert_eq!((group.times(&format!("{name} -> JoinGroup")).len(), group.rebalances().len()), (2, rebalances));
    }
}
