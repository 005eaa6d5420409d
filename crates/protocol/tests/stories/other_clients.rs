//! The switches that make other client libraries of the same state machine. Each story turns only those that it needs.

use trace::{
    Assignor, CommitMidJoin, CommitMode, ConsumerConfig, HeartbeatAfterJoin, Policies, PollLimit, WaitsForApp,
};

use crate::harness::*;

const JAVA: Policies = Policies::JAVA;
/// librdkafka with a rebalance callback, and without.
const CALLBACKS: Policies = {
    let mut it = JAVA.rebalancing_in_background(WaitsForApp::Callbacks);
    it.membership.poll_timer_tick = Some(trace::Time::from_ms(500));
    it
};
const UNATTENDED: Policies = CALLBACKS.rebalancing_in_background(WaitsForApp::Nothing);
/// franz-go with `BlockRebalanceOnPoll`.
const BLOCKING: Policies = JAVA.rebalancing_in_background(WaitsForApp::Rejoin);

fn behaving(policies: Policies, config: ConsumerConfig) -> ConsumerConfig {
    ConsumerConfig { policies, ..config }
}

#[test]
fn with_a_callback_a_busy_eager_member_holds_the_barrier_and_without_one_it_does_not() {
    for (policies, opened_at) in [(CALLBACKS, 8.0), (UNATTENDED, 1.0)] {
        let mut group = Group::stable(1, behaving(policies, eager()));
        group.work("a", 8.0).start("b", eager()).at(9.0).assert_settled(&[3, 3]);
        assert_eq!(group.when("generation 2"), opened_at);
    }
}

#[test]
fn with_a_callback_a_busy_cooperative_member_passes_one_round_and_blocks_the_next() {
    let mut group = Group::stable(1, behaving(CALLBACKS, cooperative()));
    group.work("a", 8.0).start("b", cooperative()).at(11.0).assert_settled(&[3, 3]);
    assert_eq!((group.when("generation 2"), group.when("rebalance: SecondRound")), (1.0, 8.0));
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn a_member_that_blocks_rebalances_holds_the_first_round_though_it_revokes_nothing() {
    let mut group = Group::stable(1, behaving(BLOCKING, cooperative()));
    group.work("a", 8.0).start("b", cooperative()).at(12.0).assert_settled(&[3, 3]);
    assert_eq!(group.when("generation 2"), 8.0);
}

#[test]
fn a_leader_that_blocks_rebalances_syncs_during_its_next_batch() {
    for (policies, stable_at) in [(BLOCKING, 5.0), (JAVA, 10.0)] {
        let mut group = Group::stable(2, behaving(policies, cooperative()));
        group.work("b", 5.0).start("c", cooperative()).at(2.0).work("a", 8.0).at(15.0).assert_settled(&[2, 2, 2]);
        assert_eq!(group.when("c <- SyncGroup"), stable_at);
    }
}

#[test]
fn under_kip848_the_acknowledgement_waits_for_a_poll_only_with_a_callback() {
    for (policies, acknowledged_at) in [(CALLBACKS, 8.0), (BLOCKING, 8.0), (UNATTENDED, 1.0)] {
        let mut group = Group::stable(1, behaving(policies, kip848()));
        group.work("a", 8.0).start("b", kip848()).at(11.0).assert_settled(&[3, 3]);
        assert_eq!(group.when("a -> ConsumerGroupHeartbeat 2 owns"), acknowledged_at);
    }
}

#[test]
fn a_pending_callback_can_pause_the_kept_partitions_too() {
    for (pending_callback_pauses_all, delivered) in [(true, 0), (false, 3)] {
        let mut group = Group::stable(
            1,
            behaving(
                changed(CALLBACKS, |it| it.fetch.pending_callback_pauses_all = pending_callback_pauses_all),
                kip848(),
            ),
        );
        assert_eq!(group.work("a", 8.0).start("b", kip848()).at(2.0).delivers("a").len(), delivered);
    }
}

#[test]
fn a_member_that_left_for_a_poll_timeout_rejoins_only_after_a_poll() {
    let mut group = Group::stable(2, behaving(UNATTENDED, eager()));
    group.at(0.2).work("b", 40.0).at(45.0).assert_settled(&[3, 3]);
    // It finds out at the next tick of its main thread.
    assert_eq!((group.times("b -> LeaveGroup"), group.when("b -> JoinGroup")), (vec![20.5], 40.2));
}

#[test]
fn with_no_poll_limit_a_stuck_application_keeps_its_partitions() {
    for config in [eager(), kip848()] {
        let mut group =
            Group::stable(2, behaving(changed(UNATTENDED, |it| it.membership.poll_limit = PollLimit::None), config));
        group.work("b", 500.0).at(400.0).assert_settled(&[3, 3]);
        assert_eq!(group.rebalances(), NEVER);
    }
}

fn leaving_after_revoke(base: Policies, stuck_for: f64) -> Group {
    let policies = changed(base, |it| {
        it.membership.poll_limit = PollLimit::LeaveAfterRevoke;
        it.commit.after_revoke = true;
        it.close.heartbeats_while_revoking = true;
    });
    let mut group = Group::stable(1, behaving(policies, auto_committing(kip848())));
    group.work("a", stuck_for).at(stuck_for + 1.0).assert_settled(&[6]);
    group
}

#[test]
fn a_leave_that_waits_for_the_revoke_commits_first_while_the_epoch_holds() {
    let group = leaving_after_revoke(CALLBACKS, 25.0);
    assert_eq!((group.committed(0), group.times("evicted a: Poll timer, since 0.0")), (Some(25_000), vec![25.0]));
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn a_leave_that_waits_for_the_revoke_puts_the_session_on_top_of_the_poll_interval() {
    let group = leaving_after_revoke(CALLBACKS, 60.0);
    assert_eq!((group.committed(0), group.times("evicted a: Session")), (None, vec![31.0]));
    // With no callback there is nothing to wait for.
    let group = leaving_after_revoke(UNATTENDED, 60.0);
    assert_eq!((group.committed(0), group.times("evicted a: Poll")), (Some(20_000), vec![20.0]));
    assert_eq!(group.when("a -> ConsumerGroupHeartbeat 0"), 60.0);
}

#[test]
fn a_background_timer_commits_whatever_the_application_does_and_keeps_its_beat() {
    let config = behaving(
        changed(CALLBACKS.committing_in_background(), |it| {
            it.commit.after_revoke = true;
            it.close.heartbeats_while_revoking = true;
        }),
        auto_committing(eager()),
    );
    let mut group = Group::stable(1, config);
    // The tick at 11.5 s falls into a rebalance, which commits at 13 s, and the one at 21.5 s fails.
    group.work("a", 13.0).at(8.0).start("b", eager()).at(20.0).fail_over(3.0).at(27.0);
    assert_eq!(group.times("a -> OffsetCommit"), [1.5, 6.5, 13.0, 16.5, 21.5, 26.5]);
}

#[test]
fn a_commit_on_revoke_comes_after_the_callback_and_covers_what_moves() {
    let mut group = Group::stable(
        1,
        behaving(
            changed(JAVA, |it| {
                it.commit.after_revoke = true;
                it.close.heartbeats_while_revoking = true;
            }),
            auto_committing(cooperative()),
        ),
    );
    group.member("a").revoke_time = secs(2.0);
    group.start("b", cooperative()).at(3.5);
    assert_eq!(group.times("a -> OffsetCommit"), [3.0]);
    assert!((0..6).all(|partition| group.committed(partition) > Some(3_000)));
    // It beats on through its last callback, and commits after that too.
    group.at(10.0).member("a").revoke_time = secs(15.0);
    let kept = group.holds("a")[0];
    group.close("a").at(26.0);
    assert_eq!((group.committed(kept), group.evictions()), (Some(25_000), vec![]));
}

#[test]
fn a_client_that_gives_up_declares_its_partitions_lost_after_a_silent_session() {
    let config = behaving(changed(CALLBACKS, |it| it.membership.gives_up_when_cut_off = true), eager());
    let mut group = Group::stable(2, config.clone());
    group.at(2.5).cut_off("b", 20.0).at(50.0).assert_settled(&[3, 3]);
    assert_eq!(group.times("b runs Lost"), [12.0]);
    // A loading coordinator answers heartbeats blindly, which is good enough for a session, time after time.
    let mut group = Group::stable(1, config);
    assert_eq!(group.at(1.5).fail_over(9.0).at(19.5).fail_over(9.0).at(40.5).rebalances(), NEVER);
    // If it takes longer, the member gives up, and the rebalance then waits for its old id.
    group.fail_over(15.0).at(70.0).assert_settled(&[6]);
    assert_eq!((group.times("a is rejoining"), group.times("evicted a: Session")), (vec![52.0], vec![65.5]));
}

#[test]
fn an_always_eager_client_stops_everything_once_whatever_its_assignor() {
    let config =
        behaving(changed(JAVA, |it| it.membership.always_eager = true), listing(&[Assignor::CooperativeSticky]));
    let mut group = Group::stable(2, config.clone());
    let held = group.holds("a");
    assert_eq!(group.start("c", config).at(1.5).delivers("a").len(), 0);
    group.at(9.0).assert_settled(&[2, 2, 2]);
    assert_eq!(group.generation(), 2);
    // The assignor is told only what each member owns, which by then is nothing.
    assert!(group.holds("a").iter().any(|partition| !held.contains(partition)));
}

#[test]
fn the_first_heartbeat_after_a_join_sets_how_soon_a_second_round_is_noticed() {
    use HeartbeatAfterJoin::{AsDue, Early, Interval};
    for (heartbeat_after_join, config, first) in [
        (Interval, cooperative(), 5.0),
        (AsDue, cooperative(), 4.0),
        (Early(secs(0.5)), cooperative(), 2.5),
        (Early(secs(0.5)), eager(), 5.0),
    ] {
        let mut group = Group::stable(
            3,
            behaving(changed(UNATTENDED, |it| it.membership.heartbeat_after_join = heartbeat_after_join), config),
        );
        assert_eq!(group.close("c").at(6.0).when("a -> Heartbeat 2"), first);
    }
}

/// librdkafka with a rebalance callback and automatic commits.
fn ticking(config: ConsumerConfig) -> ConsumerConfig {
    let policies = changed(CALLBACKS.committing_in_background(), |it| {
        (it.membership.heartbeat_after_join, it.membership.gives_up_when_cut_off) = (HeartbeatAfterJoin::AsDue, true);
    });
    auto_committing(behaving(policies, config))
}

#[test]
fn an_assignment_moves_the_heartbeat_to_the_next_check_of_the_poll_interval() {
    let mut group = Group::of(&[ticking(eager()), eager()]);
    // The barrier opens at 2.2 s. The heartbeat is due at 4 s, and the checks come at 2.7 s, 3.2 s and so on.
    group.work("b", 2.2).start("c", eager()).at(5.0).assert_settled(&[2, 2, 2]);
    assert_eq!(group.times("a -> Heartbeat 2"), [4.2]);
}

#[test]
fn a_heartbeat_that_is_overdue_after_a_join_waits_for_the_sync() {
    let mut group = Group::stable(2, cooperative());
    // The leader reads its join answer only after its next batch.
    group.start("c", ticking(cooperative())).at(1.5).work("a", 4.0).at(6.0);
    assert_eq!((group.when("c -> SyncGroup"), group.when("c -> Heartbeat")), (2.0, 5.5));
}

#[test]
fn a_member_that_wakes_to_an_ended_session_has_its_next_heartbeat_an_interval_later() {
    let mut group = Group::stable(2, ticking(eager()));
    group.pause("a", 15.2).at(20.0).assert_settled(&[3, 3]);
    assert_eq!(group.when("a -> Heartbeat 3"), 18.2);
}

#[test]
fn a_heartbeat_clock_that_a_join_does_not_reset_runs_on_while_the_lost_callback_waits() {
    // The commit timer fires at 1.5 s, so the clock moves to the half second: 22.5 s, 25.5 s and so on.
    // With no callback it stands still, and the heartbeat is overdue when the join ends at 41 s.
    for (base, first) in [(CALLBACKS, 43.5), (UNATTENDED, 41.0)] {
        let policies = changed(base.committing_in_background(), |it| {
            it.membership.heartbeat_after_join = HeartbeatAfterJoin::AsDue
        });
        let config = auto_committing(behaving(policies, cooperative()));
        let mut group = Group::stable(2, config);
        group.at(0.2).work("a", 40.5).at(50.0).assert_settled(&[3, 3]);
        assert!((group.when("a -> Heartbeat 3") - first).abs() < 0.05, "{}", group.transcript());
    }
}

#[test]
fn a_commit_in_mid_join_can_queue_with_the_old_generation_or_wait_for_the_new() {
    for (commit_mid_join, committed) in [(CommitMidJoin::Queues, false), (CommitMidJoin::Waits, true)] {
        for commit in [CommitMode::Sync, CommitMode::Async] {
            let config = ConsumerConfig { commit, ..cooperative() };
            let mut group =
                Group::stable(3, behaving(changed(UNATTENDED, |it| it.commit.mid_join = commit_mid_join), config));
            let partition = group.holds("a")[0];
            group.close("c").at(1.5);
            assert!(!group.member("a").client.delivers_freely());
            if commit == CommitMode::Sync {
                group.commit_sync("a")
            } else {
                group.commit_async("a")
            };
            group.at(3.0).assert_settled(&[3, 3]);
            assert_eq!(group.when("a returns from its commit"), if commit == CommitMode::Sync { 2.0 } else { 1.5 });
            assert_eq!(group.committed(partition).is_some(), committed);
            assert_eq!(group.times("a is told that its commit failed: ILLEGAL_GENERATION").is_empty(), committed);
        }
    }
}

#[test]
fn a_join_gap_holds_after_an_error_and_after_a_heartbeat_but_not_after_a_revoke() {
    let policies = changed(UNATTENDED, |it| {
        it.membership.join_gap = secs(1.0);
        it.membership.heartbeat_after_join = HeartbeatAfterJoin::Early(secs(0.5));
    });
    let config = behaving(policies, cooperative());
    let mut group = Group::stable(1, config.clone());
    group.at(0.9).start("b", config.clone()).at(3.0).assert_settled(&[3, 3]);
    assert_eq!((group.times("a -> JoinGroup"), group.times("b -> JoinGroup")), (vec![1.0, 1.0], vec![0.9, 0.9, 1.9]));

    let mut group = Group::empty(broker(), 1);
    group.fail_over(3.0).start("a", config).at(5.0);
    assert_eq!(group.times("a -> JoinGroup"), [0.0, 2.0, 4.0, 4.0]);
}

#[test]
fn a_close_after_a_poll_timeout_is_still_an_eviction() {
    let policies = changed(CALLBACKS, |it| it.membership.poll_limit = PollLimit::LeaveAfterRevoke);
    let mut group = Group::stable(1, behaving(policies, kip848()));
    group.work("a", 25.0).at(24.0).close("a").at(25.0);
    assert_eq!(group.times("evicted a: Poll timer, since 0.0"), [24.0]);
}

#[test]
fn only_javas_kip848_consumer_leaves_the_work_of_poll_to_a_background_thread() {
    let configs = [kip848(), eager(), behaving(CALLBACKS, kip848())];
    assert_eq!(
        configs.map(|config| Group::stable(1, config).member("a").client.polls_asynchronously()),
        [true, false, false]
    );
}
