//! The three ways to commit.

use rebalance_sim_protocol::wire::{ConsumerHeartbeat, Request};
use trace::{CommitMode, ConsumerConfig, Time, TopicId};

use crate::harness::*;

fn asynchronous() -> ConsumerConfig {
    ConsumerConfig { commit: CommitMode::Async, ..eager() }
}

#[test]
fn auto_commit_happens_in_poll_so_a_busy_application_commits_nothing() {
    for config in [eager(), kip848()] {
        let mut group = Group::stable(1, auto_committing(config));
        group.at(7.0).work("a", 12.0).at(25.0);
        // The timer restarts from the poll that found it due.
        assert_eq!(group.times("a -> OffsetCommit"), [1.5, 6.5, 19.0, 24.0]);
        assert_eq!(group.committed(0), Some(24_000));
    }
}

#[test]
fn a_rebalance_commits_first_and_restarts_the_auto_commit_timer() {
    let mut group = Group::stable(2, auto_committing(eager()));
    group.start("c", auto_committing(eager())).at(7.5);
    assert_eq!(group.times("a -> OffsetCommit"), [1.0, 7.0]);
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn a_failed_auto_commit_is_repeated_after_a_backoff_and_only_logged() {
    let mut group = Group::stable(1, auto_committing(eager()));
    group.fail_over(3.0).at(3.5);
    assert!(group.times("a fails to commit: COORDINATOR_LOAD_IN_PROGRESS").len() > 8);
    assert_eq!(group.times("a is told"), NEVER);
    assert!((3_000..3_130).contains(&group.committed(0).unwrap()));
}

#[test]
fn a_kip848_auto_commit_waits_for_the_one_in_flight() {
    let mut group = Group::stable(1, auto_committing(kip848()));
    assert_eq!(group.keep_busy("a", 1.0).cut_off("a", 25.0).at(25.0).times("a -> OffsetCommit"), [2.0]);
}

#[test]
fn a_third_of_kip848_auto_commits_include_the_batch_that_is_not_processed_yet() {
    for (config, expected) in [(kip848(), 40..80), (eager(), 0..1)] {
        let mut group = Group::stable(1, auto_committing(config));
        let early = group.at(900.0).times("a commits the batch that this poll returns").len();
        assert!(expected.contains(&early), "{early} of 180");
    }
}

#[test]
fn commit_sync_waits_for_the_write_and_retries_through_a_failover() {
    let mut group = Group::stable(1, eager());
    group.commit_sync("a").at(0.005);
    assert_eq!(group.times("a returns from its commit"), NEVER);
    group.at(0.1).fail_over(1.5).commit_sync("a").at(3.0);
    assert_eq!(group.times("a fails to commit"), NEVER);
    assert!(group.committed(0) > Some(1_600) && group.times("a returns from its commit")[1] > 1.5);
    insta::assert_snapshot!(group.transcript());
}

#[test]
fn commit_sync_gives_up_after_the_default_api_timeout() {
    let mut group = Group::stable(1, eager());
    group.cut_off("a", 100.0).commit_sync("a").at(70.0);
    assert_eq!(group.times("a is told that its commit failed: REQUEST_TIMED_OUT"), [60.0]);
}

#[test]
fn commit_async_neither_waits_nor_retries() {
    let mut group = Group::stable(1, asynchronous());
    group.commit_async("a").at(0.0);
    assert_eq!(group.times("a returns from its commit"), [0.0]);
    group.at(0.5).fail_over(1.0).commit_async("a").at(0.55).commit_async("a").at(10.0);
    // The second of those found no coordinator, and was not even sent.
    assert_eq!(group.times("a is told that its commit failed: NOT_COORDINATOR"), [0.5, 0.5]);
    assert_eq!((group.times("a -> OffsetCommit"), group.committed(0)), (vec![0.0, 0.5], Some(0)));
}

#[test]
fn a_removed_classic_member_learns_it_from_its_commit() {
    let mut group = Group::stable(2, eager());
    // An administrator removes it before its next heartbeat.
    let member = group.identity("b");
    assert_eq!(group.refusal_of(Request::LeaveGroup { member, last_poll: None }), None);
    group.at(0.5).commit_sync("b").at(1.0);
    assert_eq!(group.committed(3), None);
    assert_eq!(group.when("b is told that its commit failed: UNKNOWN_MEMBER_ID"), group.when("b runs Lost"));
}

#[test]
fn after_a_poll_timeout_a_commit_fails_without_being_sent() {
    for config in [eager(), kip848()] {
        let mut group = Group::stable(1, config);
        group.work("a", 30.0).at(29.0).commit_sync("a").at(29.5);
        assert_eq!(group.when("a is told that its commit failed: UNKNOWN_MEMBER_ID"), 29.0);
        assert_eq!(group.times("a -> OffsetCommit"), NEVER);
    }
}

#[test]
fn a_commit_renews_a_classic_session_but_not_a_kip848_one() {
    for (config, evicted_at) in [(eager(), 14.0), (kip848(), 16.0)] {
        let mut group = Group::stable(1, config);
        group.at(1.5).crash("a").at(4.0);
        assert_eq!(group.commit_refusal("a", group.generation(), 0), None);
        assert_eq!(group.at(20.0).evictions(), [evicted_at]);
    }
}

#[test]
fn an_auto_commit_with_no_interval_comes_only_with_a_rebalance_or_a_close() {
    let mut group = Group::stable(1, ConsumerConfig { auto_commit_interval: Time::NEVER, ..auto_committing(eager()) });
    group.at(20.0).subscribe("a", &[0, 1]).at(40.0).close("a").at(41.0);
    assert_eq!(group.times("a -> OffsetCommit"), [20.0, 40.0]);
}

#[test]
fn a_stale_epoch_fails_the_applications_commit_at_once_but_the_clients_own_is_repeated() {
    let mut group = Group::stable(1, auto_committing(kip848()));
    // The coordinator hears that a has dropped its topic and owns nothing, and a does not hear the answer.
    let heartbeat = ConsumerHeartbeat { topics: [TopicId(1)].into(), ..group.heartbeat_of("a", 2, Some(&[])) };
    assert_eq!(group.refusal_of(Request::ConsumerGroupHeartbeat(Box::new(heartbeat))), None);
    group.commit_sync("a").at(0.1);
    assert_eq!(group.times("a is told that its commit failed: STALE_MEMBER_EPOCH"), [0.0]);
    assert!(group.close("a").at(0.9).times("a <- OffsetCommit STALE_MEMBER_EPOCH").len() > 3);
}
