use rebalance_sim_measure::{DuplicateCause, LossCause, Verdict};
use trace::*;

use crate::script::*;

/// 1,000 records a second, at 0.25 ms each, hang from 10 s to 40 s.
fn hang_and_drain(alert: Alert) -> Script {
    let mut script = Script::with(100.0, vec![topic(1, 1000.0)], alert);
    let [a] = script.stable(Pace { per_record: 250.0, ..PACE }, [&[0]]);
    script.keep_up(0.0, 10.0, a, &[0]);
    script.commits(10.0, 10_000, 0.001, a, &[(0, 10_000)]);
    script.fault(10.0, a, Fault::Blocked);
    script.caught_up(25.0);
    script.heal(40.0, a, Fault::Blocked);
    for batch in 0..80 {
        let (at, from) = (40.0 + batch as f64 / 8.0, 10_000 + batch * 500);
        script.batch(at, at + 0.125, a, &[(0, from, from + 500)]);
        script.commit(at + 0.125, a, &[(0, from + 500)]);
    }
    script.keep_up(50.0, 100.0, a, &[0]);
    script.commits(100.0, 50_000, 0.001, a, &[(0, 100_000)]);
    script
}

#[test]
fn a_backlog_drains_in_its_size_over_the_spare_capacity() {
    let (summary, history) = hang_and_drain(Alert { lag: 10_000, lasting: Time::ZERO }).finish();

    assert_eq!((summary.peak_lag, summary.peak_lag_bytes, summary.peak_lag_at_ms), (30_000, 30_000_000, 40_000));
    assert_eq!(
        (summary.verdict, summary.caught_up_at_ms, summary.drain_ms),
        (Verdict::Healthy, Some(50_000), Some(10_000))
    );
    assert_eq!((summary.max_delay_ms, summary.throughput_dip_percent), (30_000, 100.0));
    assert!((summary.p99_delay_ms - 29_250).abs() < 30, "{}", summary.p99_delay_ms);
    assert_eq!((summary.peak_committed_lag, summary.alert_at_ms), (30_125, Some(20_001)));
    assert_eq!((summary.produced, summary.processed, summary.final_lag), (100_000, 100_000, 0));
    assert_eq!(history.timeline.iter().map(|point| point.lag).max(), Some(30_000));
    assert_eq!(history.timeline.iter().map(|point| point.throughput.round() as i64).max(), Some(4_000));
}

#[test]
fn an_alert_waits_for_its_duration() {
    let alert_at = |lasting| hang_and_drain(Alert { lag: 10_000, lasting: secs(lasting) }).finish().0.alert_at_ms;
    assert_eq!((alert_at(20.0), alert_at(30.0)), (Some(40_001), None));
}

#[test]
fn a_day_of_auto_commits_is_a_saw_tooth_in_few_points() {
    let mut script = Script::new(86_400.0, topic(1, 1000.0));
    let [a] = script.stable(Pace { per_record: 100.0, ..PACE }, [&[0]]);
    script.keep_up(0.0, 86_400.0, a, &[0]);
    script.commits(86_400.0, 17_280, 5.0, a, &[(0, 86_400_000)]);
    let (summary, history) = script.finish();

    assert_eq!((summary.peak_committed_lag, summary.alert_at_ms, summary.caught_up_at_ms), (5_000, None, Some(0)));
    assert_eq!((summary.peak_lag, summary.p99_delay_ms, summary.throughput_dip_percent), (0, 3, 0.0));
    let teeth = history.timeline.iter().filter(|point| point.committed_lag == 5_000).count();
    assert!(teeth >= 500 && history.timeline.len() < 4_000, "{teeth} teeth in {}", history.timeline.len());
}

#[test]
fn a_record_now_and_then_is_no_dip_but_a_stall_is() {
    let run = |hangs: bool| {
        let mut script = Script::new(60.0, topic(1, 0.7));
        let [a] = script.stable(PACE, [&[0]]);
        for offset in 0..script.end(0, if hangs { 58.0 } else { 60.0 }) {
            let at = script.logs.produced_at(PartitionId(0), offset).secs_f64();
            script.batch(at + 0.001, at + 0.002, a, &[(0, offset, offset + 1)]);
        }
        if hangs {
            script.fault(58.0, a, Fault::Paused);
        }
        let (summary, _) = script.finish();
        (summary.verdict, summary.throughput_dip_percent)
    };
    assert_eq!((run(false), run(true)), ((Verdict::Healthy, 0.0), (Verdict::Stalled, 100.0)));
}

#[test]
fn traffic_that_sets_in_is_no_dip() {
    let rates = vec![(Time::ZERO, 0.0), (secs(5.0), 10_000.0)];
    let mut script = Script::new(20.0, TopicPlan { rates, ..topic(1, 0.0) });
    let [a] = script.stable(Pace { per_record: 10.0, ..PACE }, [&[0]]);
    script.batch(5.002, 20.0, a, &[(0, 0, 149_980)]);
    assert!(script.finish().0.throughput_dip_percent < 0.5);
}

/// `worker-0` has processed 100 records and committed 60 when `worker-1` takes over and goes on to 200.
fn repeated_after(mishap: impl Fn(&mut Script, ConsumerId)) -> Vec<(DuplicateCause, i64)> {
    let mut script = Script::new(20.0, topic(1, 10.0));
    let [a, b] = script.stable(PACE, [&[0], &[]]);
    script.commit(6.0, a, &[(0, 60)]);
    script.keep_up(0.0, 10.0, a, &[0]);
    mishap(&mut script, a);
    script.assign(19.0, b, &[0]);
    script.batch(19.8, 20.0, b, &[(0, 60, 200)]);
    let (summary, history) = script.finish();
    assert_eq!((summary.processed, history.repeats[0].after), (240, Some(a)));
    summary.duplicates_by_cause.into_iter().collect()
}

#[test]
fn each_duplicate_has_a_cause() {
    let crash = repeated_after(|script, a| {
        script.exit(10.0, a, Exit::Crashed);
        script.evict(18.0, a, Timeout::Session, 9.0);
    });
    assert_eq!(crash, [(DuplicateCause::Crash, 40)]);
    assert_eq!(repeated_after(|script, a| script.exit(10.0, a, Exit::Killed)), [(DuplicateCause::Killed, 40)]);
    assert_eq!(
        repeated_after(|script, a| script.evict(18.0, a, Timeout::Poll, 10.0)),
        [(DuplicateCause::Eviction, 40)]
    );
    assert_eq!(repeated_after(|script, a| script.revoke(10.0, a, &[0])), [(DuplicateCause::Handover, 40)]);
    let closed = repeated_after(|script, consumer| {
        script.event(10.0, Event::Closing { consumer });
        script.callback(10.0, 10.0, consumer, Callback::Lost, &[0]);
    });
    assert_eq!(closed, [(DuplicateCause::Handover, 40)]);
    let refused = repeated_after(|script, consumer| {
        script.event(10.0, Event::CommitsFailed { consumer, error: ErrorCode::RebalanceInProgress, count: 1 });
        script.revoke(10.0, consumer, &[0]);
    });
    assert_eq!(refused, [(DuplicateCause::FailedCommit, 40)]);
}

#[test]
fn records_are_late_from_the_moment_another_holds_their_partition() {
    let mut script = Script::new(20.0, TopicPlan { backlog: 100, ..topic(1, 0.0) });
    let [a, b] = script.stable(PACE, [&[0], &[]]);
    script.assign(7.55, b, &[0]);
    script.batch(0.0, 10.0, a, &[(0, 0, 100)]);
    let (summary, _) = script.finish();

    assert_eq!((summary.late_records, summary.max_delay_ms, summary.peak_lag), (25, 10_000, 100));
}

#[test]
fn skipped_records_are_lost_unless_somebody_gets_to_them() {
    let run = |reset, zombie_wakes| {
        let mut script = Script::new(20.0, TopicPlan { backlog: 100, ..topic(1, 0.0) });
        let [a, b] = script.stable(PACE, [&[0], &[]]);
        script.assign(5.0, b, &[0]);
        script.position(5.0, b, 0, 100, reset);
        if zombie_wakes {
            script.batch(9.0, 10.0, a, &[(0, 20, 50)]);
        }
        let (summary, history) = script.finish();
        assert_eq!((summary.duplicates, summary.final_lag, history.timeline.last().unwrap().lag), (0, 0, 0));
        summary.lost_by_cause.into_iter().collect::<Vec<_>>()
    };
    assert_eq!(run(true, false), [(LossCause::OffsetReset, 100)]);
    assert_eq!(run(false, true), [(LossCause::CommittedEarly, 70)]);
}

#[test]
fn records_in_a_pool_of_handlers_are_not_lost_by_being_overtaken() {
    let mut script = Script::new(20.0, TopicPlan { backlog: 100, ..topic(1, 0.0) });
    let [a] = script.stable(Pace { handlers: 4, ..PACE }, [&[0]]);
    script.batch(0.0, 1.0, a, &[(0, 10, 100)]);
    let (summary, _) = script.finish();

    assert_eq!((summary.lost, summary.final_lag, summary.oldest_waiting_ms), (0, 10, 20_000));
}

#[test]
fn retention_turns_lag_into_lost_records() {
    let mut script = Script::new(100.0, TopicPlan { retention: Some(secs(30.0)), ..topic(2, 100.0) });
    let [a] = script.stable(PACE, [&[0, 1]]);
    script.fault(0.0, a, Fault::Blocked);
    script.caught_up(45.0);
    let (summary, _) = script.finish();

    assert_eq!((summary.lost_by_cause, summary.final_lag), ([(LossCause::Retention, 7_000)].into(), 3_000));
    assert!((3_000..=3_002).contains(&summary.peak_lag), "{}", summary.peak_lag);
}

#[test]
fn an_overtaken_record_is_lost_once_a_successor_starts_past_it() {
    let mut script = Script::new(20.0, TopicPlan { backlog: 100, ..topic(1, 0.0) });
    let [a, b] = script.stable(Pace { handlers: 4, ..PACE }, [&[0], &[]]);
    script.batch(0.0, 1.0, a, &[(0, 10, 100)]);
    script.assign(5.0, b, &[0]);
    script.position(5.0, b, 0, 100, false);
    let (summary, history) = script.finish();

    assert_eq!((summary.lost, summary.final_lag, history.timeline.last().unwrap().lag), (10, 0, 0));
}

#[test]
fn lag_in_bytes_peaks_apart_from_lag_in_records() {
    let small = TopicPlan { record_size: 10, backlog: 1_000, ..topic(1, 0.0) };
    let large = TopicPlan { name: "refunds".into(), record_size: 1_000, ..topic(1, 10.0) };
    let mut script = Script::with(20.0, vec![small, large], Alert { lag: 10_000, lasting: Time::ZERO });
    let [consumer] = script.stable(PACE, [&[0, 1]]);
    script.event(-1.0, Event::Subscribed { consumer, topics: vec![TopicId(0), TopicId(1)] });
    script.batch(0.0, 10.0, consumer, &[(0, 0, 1_000)]);
    script.batch(10.0, 11.0, consumer, &[(1, 0, 100)]);
    let (summary, _) = script.finish();

    assert_eq!((summary.peak_lag, summary.peak_lag_bytes), (1_000, 100_000));
}

#[test]
fn a_short_alert_fires_when_a_drifting_tooth_is_wide_enough() {
    let mut script = Script::with(3_000.0, vec![topic(1, 100.0)], Alert { lag: 1_000, lasting: secs(2.0) });
    let [a] = script.stable(PACE, [&[0]]);
    script.commits(3_000.0, 600, 5.0, a, &[(0, 600 * 498)]);

    // Each tooth is 2 records higher than the last. The 352nd is the first to be over 200 records above the alert.
    assert_eq!(script.finish().0.alert_at_ms, Some(1_759_985));
}

#[test]
fn a_lost_record_that_is_found_twice_is_a_duplicate() {
    let mut script = Script::new(20.0, TopicPlan { backlog: 100, ..topic(1, 0.0) });
    let [a, b] = script.stable(PACE, [&[0], &[]]);
    script.assign(5.0, b, &[0]);
    script.position(5.0, b, 0, 100, false);
    script.batch(9.0, 10.0, a, &[(0, 20, 50)]);
    script.batch(11.0, 12.0, a, &[(0, 30, 60)]);
    let (summary, _) = script.finish();

    assert_eq!((summary.lost, summary.duplicates), (60, 20));
}

#[test]
fn a_crash_keeps_the_blame_until_a_successor_gets_further() {
    let blamed = |successor_gets_to| {
        let mut script = Script::new(20.0, TopicPlan { backlog: 200, ..topic(1, 0.0) });
        let [a, b, c] = script.stable(PACE, [&[0], &[], &[]]);
        script.batch(0.0, 1.0, a, &[(0, 0, 100)]);
        script.exit(1.0, a, Exit::Crashed);
        script.assign(5.0, b, &[0]);
        script.batch(5.0, 6.0, b, &[(0, 0, successor_gets_to)]);
        script.revoke(6.0, b, &[0]);
        script.assign(7.0, c, &[0]);
        script.batch(7.0, 8.0, c, &[(0, 0, 200)]);
        let last = *script.finish().1.repeats.last().unwrap();
        (last.cause, last.after)
    };
    assert_eq!(blamed(50), (DuplicateCause::Crash, Some(ConsumerId(0))));
    assert_eq!(blamed(150), (DuplicateCause::Handover, Some(ConsumerId(1))));
}

#[test]
fn going_back_over_an_overtaken_record_repeats_only_those_before_it() {
    let mut script = Script::new(20.0, TopicPlan { backlog: 100, ..topic(1, 0.0) });
    let [a] = script.stable(Pace { handlers: 4, ..PACE }, [&[0]]);
    script.batch(0.0, 1.0, a, &[(0, 0, 10), (0, 20, 100)]);
    script.batch(2.0, 3.0, a, &[(0, 5, 15)]);
    let (summary, _) = script.finish();

    assert_eq!((summary.duplicates, summary.final_lag), (5, 5));
}

#[test]
fn duplicates_are_one_stretch_until_a_pause_of_five_seconds() {
    let mut script = Script::new(30.0, TopicPlan { backlog: 100, ..topic(1, 0.0) });
    let [a] = script.stable(PACE, [&[0]]);
    script.batch(0.0, 1.0, a, &[(0, 0, 100)]);
    for (at, from) in [(2.0, 0), (8.0, 10), (14.5, 20)] {
        script.batch(at, at + 1.0, a, &[(0, from, from + 10)]);
    }
    let (_, history) = script.finish();

    let stretches: Vec<_> = history.repeats.iter().map(|one| (one.start.ms(), one.end.ms(), one.records)).collect();
    assert_eq!(stretches, [(2_000, 9_000, 20), (14_500, 15_500, 10)]);
}

#[test]
fn records_that_a_group_with_commits_skips_were_committed_early() {
    let mut script = Script::new(20.0, TopicPlan { backlog: 100, ..topic(1, 0.0) });
    let [a] = script.stable(PACE, [&[0]]);
    script.batch(0.0, 1.0, a, &[(0, 10, 100)]);

    assert_eq!(script.finish().0.lost_by_cause, [(LossCause::CommittedEarly, 10)].into());
}

#[test]
fn a_record_that_waited_for_a_pool_of_handlers_is_overdue() {
    let rates = vec![(Time::ZERO, 1.0), (secs(51.0), 0.0)];
    let mut script = Script::new(60.0, TopicPlan { rates, ..topic(1, 0.0) });
    let [a] = script.stable(Pace { handlers: 4, ..PACE }, [&[0]]);
    script.keep_up(0.0, 50.0, a, &[0]);
    script.fault(50.0, a, Fault::Paused);
    script.heal(55.0, a, Fault::Paused);
    script.batch(55.0, 55.001, a, &[(0, 50, 51)]);

    assert_eq!(script.finish().0.caught_up_at_ms, Some(55_001));
}

#[test]
fn a_checkpoint_before_the_first_transaction_ends_shows_no_dip() {
    let mut script = Script::new(10.0, topic(1, 100.0));
    let [a] = script.stable(Pace { held_back: 2e6, ..PACE }, [&[0]]);
    script.caught_up(1.5);
    for end in [2, 4, 6, 8] {
        script.batch(end as f64, end as f64 + 0.2, a, &[(0, end * 100 - 200, end * 100)]);
    }
    assert_eq!(script.finish().0.throughput_dip_percent, 0.0);
}
