use rebalance_sim_measure::{Diagnosis, StallCause, Verdict};
use trace::*;

use crate::script::*;

fn verdict(script: Script) -> Verdict {
    let (summary, _) = script.finish();
    if summary.verdict != Verdict::Healthy {
        assert_eq!((summary.caught_up_at_ms, summary.drain_ms), (None, None));
    }
    summary.verdict
}

/// One member whose full batch takes 12.5 s, with a poll interval of 10 s. Each turn takes 15 s.
fn slow_batches(turns: i32, duration: f64) -> (Script, ConsumerId) {
    let mut script = Script::new(duration, TopicPlan { backlog: 5_000, ..topic(1, 1.0) });
    let [a] = script.stable(PACE, [&[0]]);
    for turn in 0..turns {
        let at = f64::from(turn) * 15.0;
        script.evict(at + 10.0, a, Timeout::Poll, at);
        script.generation(at + 10.0, 2 + 2 * turn, 0, Some(a));
        script.batch(at, at + 12.5, a, &[(0, 0, 500)]);
        script.callback(at + 12.5, at + 12.5, a, Callback::Lost, &[0]);
        script.trigger(at + 12.5, Trigger::Join, a);
        script.generation(at + 15.0, 3 + 2 * turn, 1, None);
        script.assign(at + 15.0, a, &[0]);
    }
    (script, a)
}

#[test]
fn two_turns_make_a_livelock_and_one_does_not() {
    assert_eq!(verdict(slow_batches(1, 20.0).0), Verdict::CatchingUp);
    let expected = Diagnosis::Livelock { partition: PartitionId(0), since: Time::ZERO, turns: 2 };
    assert_eq!(slow_batches(2, 35.0).0.outcome().diagnosis, expected);
}

#[test]
fn a_livelock_ends_with_a_commit() {
    let (mut script, a) = slow_batches(3, 50.0);
    script.commit(49.0, a, &[(0, 100)]);
    assert_eq!(verdict(script), Verdict::CatchingUp);
}

/// A poison record takes two members, one after the other.
fn poisoned_twice(duration: f64) -> (Script, [ConsumerId; 2]) {
    let mut script = Script::new(duration, topic(1, 10.0));
    let [a, b] = script.stable(PACE, [&[0], &[]]);
    script.fault(1.0, a, Fault::Poisoned);
    script.evict(301.0, a, Timeout::Poll, 1.0);
    script.generation(302.0, 2, 1, Some(b));
    script.assign(302.0, b, &[0]);
    script.fault(302.0, b, Fault::Poisoned);
    (script, [a, b])
}

#[test]
fn a_poison_record_is_a_livelock_only_while_members_come_back() {
    let run = |comes_back| {
        let (mut script, [a, b]) = poisoned_twice(700.0);
        if comes_back {
            script.heal(421.0, a, Fault::Poisoned);
        }
        script.evict(602.0, b, Timeout::Poll, 302.0);
        script.generation(602.0, 3, 0, Some(b));
        verdict(script)
    };
    assert_eq!((run(true), run(false)), (Verdict::Livelock, Verdict::Stalled));
}

#[test]
fn members_that_die_together_are_no_livelock() {
    let mut script = Script::new(60.0, topic(3, 10.0));
    let consumers = script.stable(PACE, [&[0], &[1], &[2]]);
    consumers.into_iter().for_each(|consumer| script.exit(5.0, consumer, Exit::Crashed));
    consumers.into_iter().for_each(|consumer| script.evict(50.0, consumer, Timeout::Session, 5.0));
    script.generation(50.0, 2, 0, None);
    assert_eq!(verdict(script), Verdict::Stalled);
}

#[test]
fn a_pod_that_is_refused_again_and_again_is_a_livelock() {
    let mut script = Script::new(40.0, topic(1, 10.0));
    let [a] = script.stable(PACE, [&[0]]);
    script.exit(5.0, a, Exit::Crashed);
    for at in [6.0, 16.0, 36.0] {
        let again = script.start(at, "worker-0", PACE);
        script.exit(at + 0.1, again, Exit::Fatal(ErrorCode::UnreleasedInstanceId));
    }
    assert_eq!(verdict(script), Verdict::Livelock);
}

#[test]
fn a_dead_holder_is_stalled_until_a_rebalance_comes_for_its_partitions() {
    let run = |duration, noticed| {
        let mut script = Script::new(duration, topic(2, 10.0));
        let [a, b] = script.stable(PACE, [&[0], &[1]]);
        script.keep_up(0.0, 5.0, b, &[1]);
        script.exit(5.0, b, Exit::Crashed);
        if noticed {
            script.evict(50.0, b, Timeout::Session, 5.0);
        }
        script.keep_up(0.0, duration, a, &[0]);
        script.outcome().diagnosis
    };
    let (partition, since, cause, holder) = (PartitionId(1), secs(5.0), StallCause::Dead, Some("worker-1".into()));
    assert_eq!(run(49.0, false), Diagnosis::Stalled { partitions: 1, partition, since, cause, holder });
    assert_eq!(run(51.0, true).verdict(), Verdict::CatchingUp);
    assert_eq!(run(200.0, true).verdict(), Verdict::Stalled);
}

#[test]
fn a_group_scaled_to_zero_is_healthy_until_records_wait() {
    let run = |later_rate| {
        let rates = vec![(Time::ZERO, 10.0), (secs(10.0), 0.0), (secs(50.0), later_rate)];
        let mut script = Script::new(60.0, TopicPlan { rates, ..topic(1, 0.0) });
        let [a] = script.stable(PACE, [&[0]]);
        script.keep_up(0.0, 10.0, a, &[0]);
        script.revoke(20.0, a, &[0]);
        script.exit(20.0, a, Exit::Closed);
        verdict(script)
    };
    assert_eq!((run(0.0), run(1.0)), (Verdict::Healthy, Verdict::Stalled));
}

#[test]
fn a_holder_with_too_much_traffic_falls_behind() {
    let run = |rate| {
        let mut script = Script::new(10.0, topic(2, rate));
        let [a] = script.stable(PACE, [&[0, 1]]);
        script.keep_up(0.0, 10.0, a, &[0, 1]);
        script.outcome().diagnosis
    };
    let (overloaded, partition) = (Some(("worker-0".into(), 150.0)), PartitionId(1));
    assert_eq!(run(1_500.0), Diagnosis::FallingBehind { overloaded, partition, keeps_losing: false });
    assert_eq!(run(1_000.0), Diagnosis::Healthy);
}

#[test]
fn a_slow_record_with_no_fault_is_not_catching_up() {
    let run = |pauses| {
        let mut script = Script::new(60.0, topic(1, 100.0));
        let [a] = script.stable(PACE, [&[0]]);
        script.keep_up(0.0, 59.0, a, &[0]);
        if pauses {
            script.fault(59.0, a, Fault::Paused);
            script.heal(59.9, a, Fault::Paused);
        }
        script.batch(59.0, 59.95, a, &[(0, 5_900, 5_901)]);
        let (summary, _) = script.finish();
        (summary.verdict, summary.caught_up_at_ms)
    };
    assert_eq!((run(false), run(true)), ((Verdict::Healthy, Some(0)), (Verdict::CatchingUp, None)));
}

#[test]
fn an_unfinished_rollout_has_no_recovery_time() {
    let mut script = Script::new(60.0, topic(1, 0.0));
    script.stable(PACE, [&[0]]);
    script.event(5.0, Event::Rollout { pool: PoolId(0), finished: false });
    let (summary, _) = script.finish();

    assert_eq!((summary.verdict, summary.rollout_ms, summary.caught_up_at_ms), (Verdict::Healthy, None, None));
}

#[test]
fn pods_that_are_killed_are_a_livelock_only_if_their_probes_failed() {
    let run = |probes_fail| {
        let mut script = Script::new(30.0, topic(1, 10.0));
        let [a, b, _] = script.stable(PACE, [&[0], &[], &[]]);
        for (at, consumer) in [(10.0, a), (20.0, b)] {
            script.assign(at - 5.0, consumer, &[0]);
            if probes_fail {
                script.event(at - 4.0, Event::LivenessFailed { consumer });
            }
            script.exit(at, consumer, Exit::Killed);
        }
        verdict(script)
    };
    assert_eq!((run(false), run(true)), (Verdict::Stalled, Verdict::Livelock));
}

#[test]
fn faults_that_the_scenario_repeats_are_no_livelock() {
    let mut script = Script::new(35.0, topic(1, 10.0));
    let [a] = script.stable(PACE, [&[0]]);
    for at in [0.0, 15.0] {
        script.fault(at, a, Fault::Paused);
        script.evict(at + 10.0, a, Timeout::Session, at);
        script.heal(at + 12.0, a, Fault::Paused);
        script.callback(at + 12.5, at + 12.5, a, Callback::Lost, &[0]);
        script.assign(at + 15.0, a, &[0]);
    }
    assert_eq!(verdict(script), Verdict::CatchingUp);
}

#[test]
fn a_backlog_is_above_normal_however_slow_its_records() {
    let run = |done: i64| {
        let mut script = Script::new(700.0, TopicPlan { backlog: 2, ..topic(1, 0.0) });
        script.wait = secs(900.0);
        let [a] = script.stable(PACE, [&[0]]);
        script.batch(0.0, 300.0 * done as f64, a, &[(0, 0, done)]);
        let (summary, _) = script.finish();
        (summary.verdict, summary.caught_up_at_ms, summary.drain_ms)
    };
    assert_eq!((run(1), run(2)), ((Verdict::CatchingUp, None, None), (Verdict::Healthy, Some(600_000), Some(600_000))));
}

#[test]
fn a_pod_that_closes_on_a_fatal_error_takes_a_turn() {
    let mut script = Script::new(250.0, topic(1, 10.0));
    let [a, b, c] = script.stable(PACE, [&[0], &[], &[]]);
    for (at, consumer, next) in [(100.0, a, b), (200.0, b, c)] {
        script.event(at, Event::Closing { consumer });
        script.callback(at, at, consumer, Callback::Lost, &[0]);
        script.exit(at, consumer, Exit::Fatal(ErrorCode::UnknownMemberId));
        script.assign(at + 1.0, next, &[0]);
    }
    assert_eq!(verdict(script), Verdict::Livelock);
}

#[test]
fn a_slow_record_in_a_pool_is_normal_and_a_poison_record_is_not() {
    let run = |is_poison| {
        let mut script = Script::new(200.0, topic(1, 100.0));
        let [consumer] = script.stable(Pace { handlers: 32, ..PACE }, [&[0]]);
        if is_poison {
            script.event(0.0, Event::WorkerStuck { consumer, partition: PartitionId(0), failing: false, stuck: true });
        }
        script.keep_up(0.01, 200.0, consumer, &[0]);
        verdict(script)
    };
    assert_eq!((run(false), run(true)), (Verdict::Healthy, Verdict::Stalled));
}

#[test]
fn a_slow_first_record_is_chance_after_a_stable_start_but_not_after_a_cold_one() {
    let run = |started| {
        let mut script = Script::new(1.0, topic(1, 100.0));
        let a = script.start(started, "worker-0", PACE);
        script.assign(started, a, &[0]);
        script.batch(0.01, 0.95, a, &[(0, 0, 1)]);
        verdict(script)
    };
    assert_eq!((run(-1.0), run(0.0)), (Verdict::Healthy, Verdict::CatchingUp));
}

#[test]
fn traffic_that_rises_as_the_run_ends_overloads_nobody() {
    let rates = vec![(Time::ZERO, 100.0), (secs(10.0), 5_000.0)];
    let mut script = Script::new(10.0, TopicPlan { rates, ..topic(1, 0.0) });
    let [a] = script.stable(PACE, [&[0]]);
    script.keep_up(0.0, 10.0, a, &[0]);
    assert_eq!(verdict(script), Verdict::Healthy);
}

#[test]
fn catching_up_says_what_lag_would_be_normal() {
    let mut script = Script::new(10.0, topic(1, 100.0));
    let [a] = script.stable(PACE, [&[0]]);
    script.fault(0.0, a, Fault::Paused);
    script.heal(9.0, a, Fault::Paused);

    // The normal wait is 4 ms, with 100 ms of slack.
    let outcome = script.outcome();
    assert_eq!(outcome.diagnosis, Diagnosis::CatchingUp { normal: 10, outlook: None });
    assert_eq!(outcome.summary.final_lag, 1_000);
}

#[test]
fn a_client_that_gives_up_by_itself_takes_a_turn_and_one_that_revokes_does_not() {
    let run = |callback| {
        let mut script = Script::new(25.0, topic(1, 10.0));
        let [a] = script.stable(PACE, [&[0]]);
        for at in [10.0, 20.0] {
            script.callback(at, at, a, callback, &[0]);
            script.assign(at + 1.0, a, &[0]);
        }
        verdict(script)
    };
    assert_eq!((run(Callback::Lost), run(Callback::Revoke)), (Verdict::Livelock, Verdict::CatchingUp));
}

#[test]
fn a_pod_that_was_refused_and_then_commits_is_out_of_its_loop() {
    let mut script = Script::new(40.0, topic(2, 10.0));
    let [a] = script.stable(PACE, [&[0, 1]]);
    script.exit(5.0, a, Exit::Crashed);
    for at in [6.0, 16.0] {
        let again = script.start(at, "worker-0", PACE);
        script.exit(at + 0.1, again, Exit::Fatal(ErrorCode::UnreleasedInstanceId));
    }
    let back = script.start(36.0, "worker-0", PACE);
    script.assign(36.0, back, &[0]);
    script.commit(39.0, back, &[(0, 10)]);
    assert_eq!(verdict(script), Verdict::Stalled);
}
