//! A running group goes from the classic protocol to KIP-848 and back.

use trace::{BrokerConfig, ConsumerConfig, GroupState, MigrationPolicy, Protocol};

use crate::harness::*;

fn under(migration_policy: MigrationPolicy, configs: &[ConsumerConfig]) -> Group {
    Group::empty(BrokerConfig { migration_policy, ..broker() }, 1).with(configs)
}

#[test]
fn the_first_kip848_join_converts_the_group_and_a_cooperative_member_joins_twice() {
    let mut group = Group::stable(1, cooperative());
    group.start("b", kip848()).at(6.0).assert_settled(&[3, 3]);
    // Epochs go on from the generation, and nobody leads.
    assert_eq!((group.view().protocol, group.generation()), (Protocol::Consumer, 2));
    assert_eq!((group.times("a -> JoinGroup"), group.coordinator.leader()), (vec![1.0, 1.0], None));
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn an_eager_member_that_had_to_wait_for_partitions_drops_everything_again() {
    let mut group = Group::stable(1, kip848());
    group.work("a", 5.0).start("b", eager()).at(7.0).assert_settled(&[3, 3]);
    // At 3 s a still has them, so b's heartbeat is answered as if all were well.
    assert_eq!((group.times("b <- Heartbeat ok"), group.times("b -> JoinGroup")), (vec![3.0], vec![0.0, 0.0, 6.0]));
}

#[test]
fn a_conversion_turns_parked_joins_away() {
    let mut group = Group::stable(2, eager());
    group.work("b", 5.0).start("c", eager()).at(3.0).start("d", kip848()).at(20.0).assert_settled(&[1, 1, 2, 2]);
    assert_eq!((group.when("a <- JoinGroup REBALANCE_IN_PROGRESS"), group.evictions()), (3.0, vec![]));
}

#[test]
fn a_classic_member_keeps_its_own_session_and_has_its_rebalance_timeout_to_join() {
    let mut group = Group::of(&[kip848(), eager()]);
    assert_eq!(group.at(2.5).crash("b").at(13.0).times("evicted b: Session"), [12.0]);

    let mut group = Group::of(&[kip848(), made_static(ConsumerConfig { session_timeout: secs(60.0), ..eager() })]);
    group.at(0.5).work("b", 100.0).start("c", kip848()).at(30.0);
    assert_eq!(group.times("evicted b: Rebalance timer, since 2.0"), [22.0]);
}

#[test]
fn a_classic_member_that_syncs_after_a_newer_target_joins_again() {
    let mut group = Group::of(&[kip848(), eager()]);
    group.start("c", kip848()).at(2.004).pause("b", 2.0).at(3.0).start("d", kip848()).at(20.0);
    assert_eq!(group.times("b <- SyncGroup REBALANCE_IN_PROGRESS"), [4.0]);
    group.assert_settled(&[1, 1, 2, 2]);
}

#[test]
fn a_classic_member_of_a_consumer_group_subscribes_commits_and_leaves() {
    let mut group = Group::of(&[kip848(), cooperative()]);
    group.subscribe("b", &[1]).at(10.0);
    assert_eq!((group.holds("b"), group.times("rebalance: Subscription of b")), (vec![8, 9], vec![0.0]));
    assert_eq!(group.commit_refusal("b", 3, 8), Some(trace::ErrorCode::IllegalGeneration));
    group.close("b").at(17.0).assert_settled(&[6]);
    assert_eq!(group.times("rebalance: Leave of b"), [10.0]);
}

#[test]
fn the_last_kip848_member_to_leave_turns_the_group_classic() {
    let mut group = Group::of(&[cooperative(), kip848()]);
    group.close("b").at(2.0).assert_settled(&[6]);
    // The epoch, 3, did not rise, so a's generation still held and it lost nothing.
    assert_eq!((group.view().protocol, group.generation()), (Protocol::Classic, 4));
    assert_eq!((group.times("rebalance: Migration"), group.rebalances().len()), (vec![0.0], 1));
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn a_classic_member_that_is_behind_at_the_downgrade_loses_its_partitions() {
    let mut group = Group::of(&[cooperative(), kip848(), kip848()]);
    // The first leave raises the epoch, which becomes the generation at the second.
    group.close("b").at(0.5).close("c").at(2.0).assert_settled(&[6]);
    assert_eq!((group.when("a <- Heartbeat ILLEGAL_GENERATION"), group.when("a runs Lost")), (1.0, 1.0));
}

#[test]
fn a_static_member_changes_protocol_both_ways_with_no_goodbye() {
    let mut group = Group::stable(2, made_static(eager()));
    group.crash("b").start("b", made_static(kip848())).at(8.0).assert_settled(&[3, 3]);
    assert_eq!(group.view().protocol, Protocol::Consumer);
    group.crash("b").start("b", made_static(eager())).at(30.0).assert_settled(&[3, 3]);
    assert_eq!((group.view().protocol, group.rebalances()), (Protocol::Classic, vec![]));
}

#[test]
fn the_migration_policy_can_forbid_either_way() {
    for policy in [MigrationPolicy::Downgrade, MigrationPolicy::Disabled] {
        let mut group = under(policy, &[eager()]);
        assert_eq!(group.start("b", kip848()).at(1.0).when("b dies of GROUP_ID_NOT_FOUND"), 0.0);
    }
    let mut group = under(MigrationPolicy::Disabled, &[kip848()]);
    assert_eq!(group.start("b", eager()).at(1.0).when("b dies of INCONSISTENT_GROUP_PROTOCOL"), 0.0);
    // With no KIP-848 member left to send a heartbeat, only a classic join computes the next target.
    let mut group = under(MigrationPolicy::Upgrade, &[eager(), kip848()]);
    assert_eq!(group.close("b").at(30.0).state(), GroupState::Assigning);
    group.start("c", eager()).at(40.0).assert_settled(&[3, 3]);
    assert_eq!(group.view().protocol, Protocol::Consumer);
}

#[test]
fn an_empty_group_takes_either_protocol_whatever_the_policy() {
    let mut group = under(MigrationPolicy::Disabled, &[eager()]);
    group.close("a").at(1.0).start("b", kip848()).at(2.0).assert_settled(&[6]);
    group.close("b").at(3.0).start("c", eager()).at(7.0).assert_settled(&[6]);
    assert_eq!(group.when("generation 1 of 1 led by c"), 6.0);
}

#[test]
fn a_static_restart_does_not_make_a_group_stable_while_another_member_revokes() {
    let mut group = Group::of(&[kip848(), made_static(cooperative())]);
    group.subscribe("a", &[0, 1]).at(20.0).member("a").revoke_time = secs(18.0);
    group.subscribe("a", &[0]).at(32.0).crash("b").start("b", made_static(cooperative())).at(33.0);
    assert_eq!(group.state(), GroupState::Reconciling);
    group.at(60.0).assert_settled(&[3, 3]);
}
