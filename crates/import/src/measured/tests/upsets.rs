//! Resets, gaps, repeats and all else that real offsets have in them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn a_recreated_topic_goes_on_from_the_old_end() {
    let read = evidence(&answer(&log("", &[9_000, 9_100, 40, 140, 240], &[8_990, 9_090, 9_090, -1, 230])));
    assert_eq!(read.logs(), [(vec![9_000, 9_100, 9_140, 9_240, 9_340], vec![10, 10, -1, -1, 10])]);
    read.says("a at 2027-01-02T10:00:20Z: its end offsets fall");
}

#[test]
fn the_repeats_of_a_server_that_was_down_are_a_gap_and_a_quiet_topic_is_none() {
    let ends = [100, 200, 300, 400, 400, 400, 400, 400, 400, 1_000, 1_100, 1_200, 1_300];
    let stale = evidence(&answer(&log("", &ends, &ends.map(|end| end - 50))));
    assert_eq!(stale.seconds(), [0, 10, 20, 30, 90, 100, 110, 120]);
    stale.says("nothing was measured for");
    assert_eq!(evidence(&answer(&log("", &ends, &ends))).seconds().len(), ends.len());
}

#[test]
fn an_end_that_falls_and_comes_back_is_no_reset() {
    let ends = [9_000, 0, 0, 0, 0, 0, 9_600, 9_590, 9_800];
    let read = evidence(&answer(&log("", &ends, &[9_000; 9])));
    assert_eq!(read.logs()[0].0, Vec::from_iter((9_000..=9_800).step_by(100)));
    assert_eq!(read.notes, []);
}

#[test]
fn offsets_that_an_operator_moved_are_told_of() {
    let ends = [9_000, 9_100, 9_200, 9_300, 9_400];
    let rewound = evidence(&answer(&log("", &ends, &[8_990, 9_090, 100, 900, 1_700])));
    assert_eq!(rewound.logs()[0].1, [10, 10, -1, 8_400, 7_700]);
    rewound.says("a at 2027-01-02T10:00:20Z: the group's offsets were reset");
    let members = series("kafka_consumergroup_members", "consumergroup=g", [1, 0, 0, 0, 1]);
    let skipped = evidence(&answer(&[log("", &ends, &[10, 20, 20, 9_300, 9_390]), vec![members]].concat()));
    skipped.says("a at 2027-01-02T10:00:30Z: the group's offsets were reset");
}

#[test]
fn gaps_are_bridged_for_the_end_and_left_for_the_commit() {
    let read = evidence(&answer(&log("", &["100", "NaN", "-1", "400", "500"], &["-1", "190", "-1", "410", "490"])));
    assert_eq!(read.logs(), [(vec![100, 200, 300, 400, 500], vec![-1, 10, -1, 0, 10])]);
    let apart = |name, labels| series_at(name, labels, [0, 10, 20, 620, 630].map(|at| (at, at)));
    let read = evidence(&answer(&[
        apart(END, "topic=a partition=0"),
        apart(COMMITTED, "consumergroup=g topic=a partition=0"),
    ]));
    read.says("nothing was measured for 600 s after 2027-01-02T10:00:20Z");
}

#[test]
fn a_partition_that_is_added_is_quiet_until_then() {
    let late = |name, labels| series_at(name, labels, [(50, 5), (60, 15)]);
    let added = vec![late(END, "topic=a partition=1"), late(COMMITTED, "consumergroup=g topic=a partition=1")];
    let read = evidence(&answer(&[log("", &[1; 7], &[1; 7]), added].concat()));
    assert_eq!(read.logs()[1], (vec![5, 5, 5, 5, 5, 5, 15], vec![-1, -1, -1, -1, -1, 0, 0]));
    read.says("a at 2027-01-02T10:00:50Z: a partition is first seen");
}

#[test]
fn a_partition_that_lacks_its_end_or_its_commit_is_told_of() {
    let lone = vec![series(END, "topic=a partition=2", [5, 9])];
    let read = evidence(&answer(&[log("", &[1, 2], &[1, 2]), lone].concat()));
    read.says("partition 1 of a: no end offset is known");
    read.says("partition 2 of a: no commit is known");
}

#[test]
fn series_on_other_times_are_brought_to_the_groups_where_both_were_read() {
    let committed = series(COMMITTED, "consumergroup=g topic=a partition=0", [0, 100, 200, 300, 400, 500]);
    let end = |times: [i64; 3]| series_at(END, "topic=a partition=0", times.map(|at| (at, at * 10 + 7)));
    let read = evidence(&answer(&[committed.clone(), end([4, 24, 44])]));
    assert_eq!(
        (read.series().start.as_second() - START, read.logs()),
        (10, vec![(vec![107, 207, 307, 407], vec![7; 4])])
    );
    assert!(
        refusal(&answer(&[committed, end([100, 110, 120])]), &Options::default())
            .contains("not read at the same times")
    );
}

/// The seconds of the readings, when a server answers every `step` with the last scrape of this log.
fn readings(step: usize, scrape: i64, end: fn(i64) -> i64) -> Vec<i64> {
    let samples = || (0..=120).step_by(step).map(|at| (at, end(at / scrape * scrape)));
    let both = [
        series_at(END, "topic=a partition=0", samples()),
        series_at(COMMITTED, "consumergroup=g topic=a partition=0", samples()),
    ];
    evidence(&answer(&both)).seconds()
}

#[test]
fn readings_that_repeat_a_scrape_are_dropped_but_not_those_of_a_quiet_topic() {
    let every = |step| Vec::from_iter((0..=120).step_by(step));
    assert_eq!(readings(1, 15, |at| at * 50), every(15));
    assert_eq!(readings(2, 15, |at| at * 50), [0, 14, 28, 44, 58, 74, 88, 104, 118]);
    assert_eq!(readings(5, 10, |at| (at.min(40) + (at - 70).max(0)) * 50), every(10), "a pause keeps its readings");
    assert_eq!(readings(5, 5, |at| at / 20), every(5), "a record now and then");
    assert_eq!(readings(5, 5, |_| 7), every(5));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn whatever_the_samples_ends_never_fall_and_times_rise(
        samples in prop::collection::vec(
            prop::collection::vec((0..200i64, prop_oneof![-2..50i64, 0..100_000i64, any::<i64>()]), 1..30), 4),
    ) {
        let names = [END, COMMITTED, "kafka_consumergroup_lag", "kafka_consumergroup_members"];
        let all = names.into_iter().zip(samples).map(|(name, samples)| series_at(name, "consumergroup=g topic=a partition=0", samples));
        if let Ok(read @ Evidence { measured: Some(_), .. }) = attempt(&[answer(&Vec::from_iter(all))], &Options::default()) {
            let times = read.seconds();
            prop_assert!(times.len() >= 2 && times[0] == 0 && times.is_sorted_by(|a, b| a < b));
            prop_assert!(read.logs().iter().all(|(ends, _)| ends.len() == times.len() && ends.is_sorted()));
        }
    }
}
