//! A group that was formed long before the story begins.

use rebalance_sim_protocol::StartingState;
use trace::{Assignor, BrokerConfig, ConsumerConfig, PartitionId, Protocol};

use crate::harness::*;

fn seat(holds: Option<&[u32]>, leader: bool) -> StartingState {
    let holds = holds.map(|holds| holds.iter().map(|&id| PartitionId(id)).collect());
    StartingState { first_heartbeat: secs(1.0), holds, leader, ..StartingState::default() }
}

#[test]
fn a_formed_group_of_any_kind_stays_as_it_is() {
    for configs in [[eager(), eager()], [cooperative(), cooperative()], [kip848(), kip848()], [eager(), kip848()]] {
        let mut group = Group::of(&configs);
        group.at(100.0).assert_settled(&[3, 3]);
        assert_eq!(group.rebalances(), NEVER);
        let view = group.view();
        for member in view.members {
            assert_eq!((member.epoch, member.assignment.len()), (view.generation, 3));
            assert_eq!(member.target.is_some(), view.protocol == Protocol::Consumer);
        }
    }
}

#[test]
fn a_member_that_dies_at_the_start_is_evicted_a_session_after_its_last_heartbeat_before_it() {
    for (config, evicted_at) in [(eager(), 8.0), (kip848(), 11.0)] {
        assert_eq!(Group::stable(1, config).crash("a").at(20.0).evictions(), [evicted_at]);
    }
}

#[test]
fn pinned_partitions_and_a_pinned_leader_overrule_the_assignor() {
    let founders = vec![(eager(), seat(Some(&[5]), false)), (eager(), seat(None, true)), (eager(), seat(None, false))];
    let mut group = Group::empty(broker(), 1).seating(founders);
    // What the assignor meant for a goes to the others.
    group.at(5.0).assert_settled(&[1, 2, 3]);
    assert_eq!((group.holds("a"), group.coordinator.leader()), (vec![5], Some(group.identity("b").id.consumer)));
}

#[test]
fn the_leaders_metadata_can_be_of_any_age() {
    let founders = vec![(eager(), StartingState { metadata_age: secs(100.0), ..seat(None, true) })];
    assert_eq!(Group::empty(broker(), 1).seating(founders).at(GROWTH + 150.0).rebalances(), [1100.0]);
}

#[test]
fn those_that_the_coordinator_would_have_refused_are_left_out() {
    let small = BrokerConfig { max_size: 1, consumer_max_size: 2, ..broker() };
    let twin = ConsumerConfig { instance_id: Some("twin".into()), ..kip848() };
    for (broker, configs, death) in [
        (small.clone(), vec![eager(), eager()], "b dies of GROUP_MAX_SIZE_REACHED"),
        (small, vec![kip848(), kip848(), kip848()], "c dies of GROUP_MAX_SIZE_REACHED"),
        (broker(), vec![eager(), listing(&[Assignor::RoundRobin])], "b dies of INCONSISTENT_GROUP_PROTOCOL"),
        (broker(), vec![twin.clone(), twin], "b dies of UNRELEASED_INSTANCE_ID"),
    ] {
        let mut group = Group::empty(broker, 1).with(&configs);
        assert_eq!(group.view().members.len(), configs.len() - 1);
        assert_eq!(group.at(1.0).when(death), 0.0);
    }
}
