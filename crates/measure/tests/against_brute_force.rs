//! The closed forms, held against counting record by record and tick by tick.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use trace::*;

use crate::script::*;

fn config() -> ProptestConfig {
    ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

fn assert_near(name: &str, ours: f64, counted: f64, slack: f64) {
    assert!((ours - counted).abs() <= slack, "{name}: {ours} against {counted}");
}

/// How many of these sorted moments are no later than `at`.
fn by(moments: &[f64], at: f64) -> f64 {
    moments.partition_point(|&moment| moment <= at) as f64
}

proptest! {
    #![proptest_config(config())]

    /// Each batch has a wait before it, a cost, and for each partition a rewind and a number of records.
    #[test]
    fn work_gives_the_figures_of_its_records(
        backlog in 0..900i64, first_rate in 300.0..900.0, second_rate in 500.0..600.0,
        batches in vec((prop_oneof![Just(0.0), 0.0..0.6], 0.0005..0.002, vec((-150..40i64, 1..120i64), 3)), 5..40),
    ) {
        const END: f64 = 10.0;
        let rates = vec![(Time::ZERO, first_rate), (secs(4.0), second_rate)];
        let mut script = Script::new(END, TopicPlan { backlog, rates, ..topic(3, 0.0) });
        let [consumer] = script.stable(PACE, [&[0, 1, 2]]);
        let (mut now, mut positions, mut finished, mut firsts) = (0.0, [0; 3], Vec::new(), BTreeMap::new());
        for (turn, (wait, cost, takes)) in batches.into_iter().enumerate() {
            let start = now + wait;
            let range = |(partition, (rewind, records)): (u32, (i64, i64))| {
                let from = (positions[partition as usize] - rewind.max(0)).max(0);
                (partition, from, (from + records).min(script.end(partition, start)))
            };
            let ranges: Vec<_> = (0..).zip(takes).map(range).collect();
            if start + cost * 360.0 > END {
                break;
            }
            now = start;
            for &(partition, from, to) in &ranges {
                positions[partition as usize] = to;
                for offset in from..to {
                    now += cost;
                    finished.push(now);
                    firsts.entry((partition, offset)).or_insert(now);
                }
            }
            script.batch(start, now, consumer, &ranges);
            if turn % 7 == 0 {
                script.caught_up(now);
            }
        }

        let logs = script.logs.clone();
        let born = |&(partition, offset): &(u32, i64)| logs.produced_at(PartitionId(partition), offset).secs_f64();
        let all = (0..3).flat_map(|partition| (0..script.end(partition, END)).map(move |offset| (partition, offset)));
        let sorted = |mut values: Vec<f64>| { values.sort_by(f64::total_cmp); values };
        let produced = sorted(all.map(|record| born(&record)).collect());
        let done = sorted(firsts.values().copied().collect());
        let delays = sorted(firsts.iter().map(|(record, at)| (at - born(record)) * 1e3).collect());
        let ticks = || (0..=5_000).map(|tick| f64::from(tick) * 0.002);
        let lag_at = |at| by(&produced, at) - by(&done, at);
        let dip_at = |at: f64| {
            let came = by(&produced, at) - by(&produced, at - 1.0);
            100.0 * (1.0 - (by(&finished, at) - by(&finished, at - 1.0)) / came)
        };

        let (summary, _) = script.finish();
        prop_assert_eq!((summary.produced, summary.processed), (produced.len() as i64, finished.len() as i64));
        prop_assert_eq!(summary.duplicates, (finished.len() - firsts.len()) as i64);
        prop_assert_eq!(summary.produced, summary.processed - summary.duplicates + summary.lost + summary.final_lag);
        assert_near("peak lag", summary.peak_lag as f64, ticks().map(lag_at).fold(0.0, f64::max), 6.0);
        assert_near("dip", summary.throughput_dip_percent, ticks().skip(500).map(dip_at).fold(0.0, f64::max), 2.5);
        if let Some(&longest) = delays.last() {
            let p99 = delays[delays.len() * 99 / 100];
            assert_near("longest delay", summary.max_delay_ms as f64, longest, 1.0);
            assert_near("p99", summary.p99_delay_ms as f64, p99, 5.0 + p99 * 0.016);
        }
    }

    /// Each member commits every 5 s from its own phase, some share of its traffic, for a while.
    #[test]
    fn skipping_commits_keeps_the_peak_and_the_alert(
        members in vec((0.1..5.0f64, 1..120u64, prop_oneof![Just(500i64), 300..520i64]), 1..5),
        lag in 0..12_000i64, lasting in prop_oneof![Just(0.0), 5.0..200.0],
    ) {
        let rate = 100.0 * members.len() as f64;
        let alert = Alert { lag, lasting: secs(lasting) };
        let mut script = Script::with(600.0, vec![topic(members.len() as u32, rate)], alert);
        let [consumer] = script.stable(PACE, [&[0]]);
        let mut drops = vec![(600.0, 0.0)];
        for (partition, &(phase, count, each)) in (0..).zip(&members) {
            script.commits(phase + 5.0 * (count - 1) as f64, count, 5.0, consumer, &[(partition, each * count as i64)]);
            drops.extend((0..count).map(|step| (phase + 5.0 * step as f64, each as f64)));
        }
        script.caught_up(333.0);
        drops.sort_by(|a, b| a.0.total_cmp(&b.0));

        let threshold = lag as f64 + 0.5;
        let (mut committed, mut peak, mut above_since, mut fires) = (0.0, 0.0, None, None);
        for (at, records) in drops {
            peak = f64::max(peak, rate * at - committed);
            let since = *above_since.get_or_insert((threshold + committed) / rate);
            fires = fires.or((since + lasting <= at).then_some(since + lasting));
            committed += records;
            above_since = above_since.filter(|_| rate * at - committed > threshold);
        }

        let (summary, history) = script.finish();
        assert_near("peak", summary.peak_committed_lag as f64, peak, 1.0);
        assert_near("alert", summary.alert_at_ms.unwrap_or(-9) as f64, fires.map_or(-9.0, |at| at * 1e3), 1.0);
        prop_assert_eq!(history.timeline.iter().map(|point| point.committed_lag).max(), Some(summary.peak_committed_lag));
    }

    /// One thing happens each second, in any order at all. `Script::outcome` checks that the phases add up.
    #[test]
    fn stalls_and_phases_hold_for_any_events(steps in vec((0..11u32, 0..3u32, 0..4u32), 1..80)) {
        let mut script = Script::new(steps.len() as f64, topic(4, 0.0));
        script.stable(PACE, [&[0, 1], &[2], &[3]]);
        let mut holders = [0, 0, 1, 2].map(|holder| BTreeSet::from([holder]));
        let (mut paused, mut in_callback) = ([false; 3], [false; 3]);
        let (mut open, mut longest, mut total, mut pause) = ([0; 4], 0, 0, 0);
        for (second, (kind, who, partition)) in (0..).zip(steps) {
            let (at, consumer, index) = (f64::from(second), ConsumerId(who), who as usize);
            let (callback, partitions) = (Callback::Assign, vec![PartitionId(partition)]);
            match kind {
                0 | 1 if in_callback[index] => {
                    script.event(at, Event::CallbackEnded { consumer, callback, partitions });
                    holders[partition as usize].insert(who);
                    in_callback[index] = false;
                }
                0 => {
                    script.event(at, Event::CallbackBegan { consumer, callback, partitions });
                    in_callback[index] = true;
                }
                1 | 2 if !in_callback[index] => {
                    script.revoke(at, consumer, &[partition]);
                    holders[partition as usize].remove(&who);
                }
                3 => {
                    if paused[index] { script.heal(at, consumer, Fault::Paused) } else { script.fault(at, consumer, Fault::Paused) }
                    paused[index] ^= true;
                }
                4 => script.trigger(at, [Trigger::Join, Trigger::SecondRound][partition as usize % 2], consumer),
                5 => script.evict(at, consumer, Timeout::Session, at - 3.0),
                6 => script.generation(at, second, partition, Some(consumer)),
                7 => script.event(at, Event::Epoch { epoch: second }),
                8 => script.event(at, Event::State([GroupState::Stable, GroupState::Reconciling][index % 2])),
                9 => script.event(at, [Event::Rejoining { consumer }, Event::Rejoined { consumer }][partition as usize % 2].clone()),
                _ => script.event(at, Event::FirstFetch { consumer }),
            }
            for (open, holders) in open.iter_mut().zip(&holders) {
                let is_stalled = holders.iter().all(|&holder| paused[holder as usize] || in_callback[holder as usize]);
                *open = if is_stalled { *open + 1_000 } else { 0 };
                total += i64::from(is_stalled) * 1_000;
                longest = longest.max(*open);
            }
            pause += i64::from(open.iter().all(|&open| open > 0)) * 1_000;
        }
        let (summary, _) = script.finish();
        prop_assert_eq!((summary.longest_stall_ms, summary.stalled_partition_ms, summary.group_pause_ms), (longest, total, pause));
    }
}
