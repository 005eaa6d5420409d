//! Several outputs of `--describe` in one file.

use super::*;
use crate::evidence::Key;

const HEADER: &str = "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID";

fn dated(outputs: &[&str]) -> String {
    outputs
        .iter()
        .zip(0..)
        .map(|(rows, index)| format!("{}\n\n{}\n", START + index * 10, rows.replace('@', HEADER)))
        .collect()
}

#[test]
fn a_real_series_gives_each_members_life_and_no_backlog() {
    let read = evidence(DESCRIBES);
    let lives = &read.series().lives.as_ref().unwrap().value;
    let mut spans =
        Vec::from_iter(lives.iter().map(|life| (life.first_seen.ms() / 1_000, life.last_seen.ms() / 1_000)));
    assert_eq!(spans.drain(..4).collect::<Vec<_>>(), [(0, 80), (0, 225), (0, 225), (0, 225)]);
    assert!(matches!(spans[..], [(105..=120, 225)]), "{spans:?}");
    assert!(read.topics["invoices"].lag.is_none() && read.fact(Key::Members).is_none());
    assert_eq!((read.topics["invoices"].partitions, read.topics["invoices"].complete), (12, true));
}

#[test]
fn a_table_with_no_holder_is_an_empty_group_only_if_the_tool_says_so() {
    let read = evidence(&dated(&[
        "@\ng a 0 - 10 - m1 /10.0.0.1 c\ng a 1 5 10 5 m2 /10.0.0.2 c",
        "Warning: Consumer group 'g' is rebalancing.\n@\ng a 1 15 20 5 - - -",
        "Consumer group 'g' has no active members.\n@\ng a 0 8 30 22 - - -\ng a 1 15 30 15 - - -",
        "Error: Executing consumer group command failed",
        "@\ng a 0 50 50 0 m3 /10.0.0.1 c\ng a 1 50 50 0 m3 /10.0.0.1 c\n\
        GROUP COORDINATOR (ID) ASSIGNMENT-STRATEGY STATE #MEMBERS\ng kafka:9092 (1) range Stable 3",
    ]));
    assert_eq!((read.seconds(), read.sizes()), (vec![0, 10, 20, 40], vec![Some(2), None, Some(0), Some(3)]));
    assert_eq!(read.logs(), [(vec![10, 20, 30, 50], vec![-1, -1, 22, 0]), (vec![10, 20, 30, 50], vec![5, 5, 15, 0])]);
}

#[test]
fn all_groups_are_kept_apart_and_a_topic_that_nobody_holds_is_left_out() {
    let output =
        |end: i64| format!("@\ng a 0 {end} {end} 0 m /h c\ng old 0 1 {end} 9 - - -\n\n@\nh a 0 0 {end} {end} n /h c");
    let text = dated(&[&output(10), &output(20)]);
    let read = attempt(&[&text], &Options { group: Some("g".into()), ..Options::default() }).unwrap();
    assert_eq!(
        (read.logs(), Vec::from_iter(read.topics.keys())),
        (vec![(vec![10, 20], vec![0, 0])], vec![&"a".to_owned()])
    );
    read.says("reads nothing: old");
    assert!(refusal(&text, &Options::default()).contains("several groups: g, h"));
}

#[test]
fn one_table_or_undated_ones_give_the_last_lag() {
    let tables = ["@\ng a 0 5 10 5 m /h c", "@\ng a 0 5 12 7 m /h c"];
    let lag = |read: &Evidence| read.topics["a"].lag.as_ref().unwrap().0.total;
    let single = evidence(&dated(&tables[..1]));
    assert!(single.measured.is_none() && single.notes.is_empty() && lag(&single) == 5);
    let undated = evidence(&tables.join("\n").replace('@', HEADER));
    assert!(undated.measured.is_none() && lag(&undated) == 7);
    undated.says("of 2 tables of offsets the last is read");
    let until = Options { until: Some("10:00:05".parse().unwrap()), ..Options::default() };
    assert_eq!(lag(&attempt(&[dated(&tables)], &until).unwrap()), 5);
    let before = Options { until: Some("09:00".parse().unwrap()), ..Options::default() };
    assert!(refusal(&dated(&tables), &before).contains("nothing was measured within"));
}

#[test]
fn describes_beside_an_answer_still_give_the_lives() {
    let read = attempt(&[ANSWER, DESCRIBES], &Options::default()).unwrap();
    assert_eq!((read.series().lives.as_ref().unwrap().value.len(), read.logs()), (5, evidence(DESCRIBES).logs()));
}

#[test]
fn one_dated_table_counts_whenever_it_was_taken() {
    let log = "[2026-03-24 02:00:01,000] INFO [GroupCoordinator 1]: Stabilized group g generation 2 with 1 members";
    let (table, until) = (dated(&["@\ng a 0 5 10 5 m /h c"]), Some("2026-03-24 02:30".parse().unwrap()));
    let options = Options { until, ..Options::default() };
    assert!(attempt(&[log, &table], &options).unwrap().topics["a"].complete);
    assert!(refusal(&table, &options).contains("--until would have no effect"));
}

#[test]
fn a_table_counts_the_partitions_that_sums_do_not() {
    let sum = |name| series(&format!("kafka_consumergroup_{name}_sum"), "consumergroup=g topic=a", [5, 9]);
    let texts = [answer(&[sum("lag"), sum("current_offset")]), format!("{HEADER}\ng a 2 5 10 5 m /h c")];
    let topic = &attempt(&texts, &Options::default()).unwrap().topics["a"];
    assert_eq!((topic.partitions, topic.complete, topic.lag.is_some()), (3, true, false));
}
