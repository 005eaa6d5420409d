use rebalance_sim_measure::{MemberState, StallCause, Verdict};
use trace::*;

use crate::script::*;

#[test]
fn a_crash_is_one_window_from_the_death_to_the_next_holder() {
    let mut script = Script::new(100.0, topic(4, 0.0));
    let [a, b] = script.stable(PACE, [&[0, 1], &[2, 3]]);
    script.exit(10.0, b, Exit::Crashed);
    script.evict(54.0, b, Timeout::Session, 9.0);
    script.revoke(56.0, a, &[0, 1]);
    script.generation(56.5, 2, 1, Some(a));
    script.assign(57.0, a, &[0, 1, 2, 3]);
    let (summary, history) = script.finish();

    assert_eq!((summary.longest_stall_ms, summary.stalled_partition_ms), (47_000, 96_000));
    assert_eq!((summary.group_pause_ms, summary.longest_handover_ms), (1_000, 1_000));
    assert_eq!((summary.partitions_moved, summary.settled_at_ms, summary.generations), (2, 57_000, 1));
    assert_eq!(
        summary.stalled_partition_ms_by_cause,
        [(StallCause::NoHolder, 2_000), (StallCause::Dead, 94_000)].into()
    );
    let first = history.stalls.iter().min_by_key(|stall| stall.start).unwrap();
    assert_eq!((first.cause, first.holder), (StallCause::Dead, Some(b)));
    let states: Vec<_> = history.lives[1].states.iter().map(|span| (span.state, span.end)).collect();
    assert_eq!(states, [(MemberState::Polling, secs(10.0)), (MemberState::Down, secs(100.0))]);
}

#[test]
fn a_window_keeps_each_of_its_causes() {
    let mut script = Script::new(30.0, topic(1, 0.0));
    let [a, b] = script.stable(PACE, [&[0], &[]]);
    script.fault(1.0, a, Fault::Blocked);
    script.fault(2.0, a, Fault::Paused);
    script.heal(3.0, a, Fault::Blocked);
    script.event(9.0, Event::CallbackBegan { consumer: a, callback: Callback::Lost, partitions: vec![PartitionId(0)] });
    script.assign(10.0, b, &[0]);
    let (_, history) = script.finish();

    let stall = history.stalls.iter().next().unwrap();
    let causes: Vec<_> = stall.parts.iter().map(|part| part.cause).collect();
    assert_eq!(causes, [StallCause::Blocked, StallCause::Paused, StallCause::NoHolder]);
    assert_eq!((history.stalls.len(), stall.cause), (1, StallCause::Paused));
}

#[test]
fn a_slow_callback_stalls_the_partitions_that_are_kept() {
    let mut script = Script::new(30.0, topic(2, 0.0));
    let [a, b] = script.stable(PACE, [&[0, 1], &[]]);
    script.callback(5.0, 7.0, a, Callback::Revoke, &[1]);
    script.callback(10.0, 11.0, b, Callback::Assign, &[1]);
    let (summary, _) = script.finish();

    let expected = [(StallCause::NoHolder, 6_000), (StallCause::Callback, 2_000)];
    assert_eq!(summary.stalled_partition_ms_by_cause, expected.into());
}

#[test]
fn a_holder_that_waits_for_the_coordinator_stalls_its_partitions() {
    let mut script = Script::new(60.0, topic(3, 0.0));
    let [a, _] = script.stable(PACE, [&[0, 1], &[2]]);
    script.fault(5.0, a, Fault::AwaitingCoordinator);
    script.heal(45.0, a, Fault::AwaitingCoordinator);
    let (summary, history) = script.finish();

    assert_eq!(summary.stalled_partition_ms_by_cause, [(StallCause::Coordinator, 80_000)].into());
    assert_eq!(history.lives[a.index()].states[1].state, MemberState::AwaitingCoordinator);
}

#[test]
fn a_zombie_that_notices_late_starts_no_handover() {
    let mut script = Script::new(60.0, topic(1, 0.0));
    let [a, b] = script.stable(PACE, [&[0], &[]]);
    script.fault(1.0, a, Fault::Blocked);
    script.assign(20.0, b, &[0]);
    script.heal(30.0, a, Fault::Blocked);
    script.callback(30.0, 30.0, a, Callback::Lost, &[0]);
    let (summary, history) = script.finish();

    assert_eq!((summary.longest_handover_ms, summary.longest_stall_ms), (0, 19_000));
    let holdings: Vec<_> = history.holdings.iter().map(|one| (one.consumer, one.start, one.end)).collect();
    assert_eq!(holdings, [(a, secs(0.0), secs(30.0)), (b, secs(20.0), secs(60.0))]);
}

#[test]
fn a_restart_under_the_same_name_moves_nothing() {
    let mut script = Script::new(60.0, topic(1, 0.0));
    let [old] = script.stable(PACE, [&[0]]);
    script.exit(5.0, old, Exit::Crashed);
    let new = script.start(8.0, "worker-0", PACE);
    script.assign(9.0, new, &[0]);
    let (summary, history) = script.finish();

    assert_eq!((summary.partitions_moved, summary.members.len()), (0, 1));
    assert_eq!(history.lives[0].states.last().unwrap().end, secs(8.0));
}

#[test]
fn a_new_partition_stalls_from_its_creation() {
    let widths = vec![(Time::ZERO, 1), (secs(10.0), 2)];
    let mut script = Script::new(60.0, TopicPlan { widths, ..topic(1, 0.0) });
    let [a] = script.stable(PACE, [&[0]]);
    script.trigger(40.0, Trigger::Metadata, a);
    script.generation(40.0, 2, 1, None);
    script.assign(41.0, a, &[1]);
    let (summary, history) = script.finish();

    assert_eq!((summary.longest_stall_ms, summary.group_pause_ms), (31_000, 0));
    assert_eq!(history.rebalances[0].phases.detection, secs(30.0));
}

#[test]
fn only_subscribed_topics_count() {
    let other = TopicPlan { name: "refunds".into(), backlog: 500, ..topic(1, 100.0) };
    let run = |subscribes: bool| {
        let alert = Alert { lag: 10_000, lasting: Time::ZERO };
        let mut script = Script::with(60.0, vec![topic(1, 0.0), other.clone()], alert);
        let [consumer] = script.stable(PACE, [&[0]]);
        if subscribes {
            script.event(50.0, Event::Subscribed { consumer, topics: vec![TopicId(0), TopicId(1)] });
        }
        let (summary, _) = script.finish();
        (summary.verdict, summary.longest_stall_ms, summary.peak_committed_lag, summary.produced)
    };
    assert_eq!(run(false), (Verdict::Healthy, 0, 0, 0));
    assert_eq!(run(true), (Verdict::Stalled, 10_000, 6_500, 6_500));
}

#[test]
fn pods_are_counted_over_time() {
    let mut script = Script::new(100.0, topic(1, 0.0));
    script.stable(PACE, [&[0]]);
    let pool = PoolId(0);
    let replicas = |running| Event::Replicas { pool, desired: 2, ready: 2, running };
    script.event(-1.0, replicas(2));
    script.event(10.0, Event::Rollout { pool, finished: false });
    script.event(10.0, replicas(3));
    script.event(20.0, Event::Restarted { pool });
    script.event(40.0, replicas(2));
    script.event(40.0, Event::Rollout { pool, finished: true });
    let (summary, history) = script.finish();

    assert_eq!((summary.rollout_ms, summary.restarts), (Some(30_000), 1));
    assert_eq!((summary.peak_replicas, summary.final_replicas, summary.pod_seconds), (3, 2, 230));
    assert_eq!(history.rollouts[0].end, Some(secs(40.0)));
}
