//! Each exporter's metrics, and each pair that tells the offsets.

use super::*;

const ENDS: [i64; 3] = [100, 200, 300];
const COMMITS: [i64; 3] = [90, 190, 250];
const LAGS: [i64; 3] = [10, 10, 50];

#[test]
fn any_two_of_end_commit_and_lag_give_the_third() {
    let (own, minion) = ("consumergroup=g topic=a partition=0", "group_id=g topic_name=a partition_id=0");
    let (committed, lag) = (series(COMMITTED, own, COMMITS), series("kafka_consumergroup_lag", own, LAGS));
    let minion_lag = series("kminion_kafka_consumer_group_topic_partition_lag", minion, LAGS);
    let broker =
        |name, ends| series("kafka_log_Log_LogEndOffset", &format!("topic=a partition=0 instance={name}"), ends);
    let sets = [
        vec![committed.clone(), lag.clone()],
        vec![lag.clone(), series(END, "topic=a partition=0", ENDS)],
        vec![committed.clone(), lag, series(END, "topic=a partition=0", ENDS)],
        vec![minion_lag, series("kminion_kafka_topic_partition_high_water_mark", "topic_name=a partition_id=0", ENDS)],
        vec![committed, broker("follower", [20, 30, 40]), broker("leader", ENDS)],
    ];
    for set in sets {
        let read = evidence(&answer(&set));
        assert_eq!(read.logs(), [(ENDS.into(), LAGS.into())], "{set:?}");
        assert_eq!(read.series().topics["a"].value.logs[0].partition, Some(0));
    }
}

#[test]
fn sums_stand_in_for_partitions() {
    let minion = |name: &str, labels: &str, values| {
        series(&format!("kminion_kafka_{name}"), &format!("topic_name=a {labels}"), values)
    };
    let lag = minion("consumer_group_topic_lag", "group_id=g", LAGS);
    let half = |partition| minion("topic_partition_high_water_mark", partition, [50, 100, 150]);
    let own = |name, values| series(name, "consumergroup=g topic=a", values);
    let sets = [
        (
            vec![
                lag.clone(),
                minion("topic_high_water_mark_sum", "", ENDS),
                minion("topic_info", "partition_count=6", [1; 3]),
            ],
            Some(6),
        ),
        (vec![lag.clone(), minion("consumer_group_topic_offset_sum", "group_id=g", COMMITS)], None),
        (vec![lag, half("partition_id=0"), half("partition_id=1")], Some(2)),
        (
            vec![
                own("kafka_consumergroup_lag_sum", LAGS),
                own("kafka_consumergroup_current_offset_sum", COMMITS),
                series("kafka_topic_partitions", "topic=a", [3, 3, 4]),
            ],
            Some(4),
        ),
    ];
    for (set, partitions) in sets {
        let read = evidence(&answer(&set));
        let topic = &read.series().topics["a"].value;
        assert_eq!(
            (read.logs(), topic.partitions, topic.logs[0].partition),
            (vec![(ENDS.into(), LAGS.into())], partitions, None)
        );
    }
}

#[test]
fn brokers_counts_add_up_through_a_restart_and_each_counts_once() {
    let count = |labels, values| series("kafka_server_brokertopicmetrics_messagesin_total", labels, values);
    let read = evidence(&answer(&[
        series("kafka_consumergroup_lag_sum", "consumergroup=g topic=a", LAGS),
        count("topic=a instance=1 prometheus_replica=0", [1_000, 1_040, 1_080]),
        count("topic=a instance=1 prometheus_replica=1", [1_000, 1_040, 1_080]),
        count("topic=a instance=2", [5_000, 5_060, 60]),
        count("instance=2", [9_000, 19_000, 29_000]),
    ]));
    assert_eq!(read.logs(), [(vec![50, 150, 250], LAGS.into())]);
}

#[test]
fn clients_alone_give_the_traffic_and_no_commits() {
    let client =
        |name: &str, labels, values| series(&format!("kafka_consumer_fetch_manager_records_{name}"), labels, values);
    let text = answer(&[
        client("consumed_total", "client_id=consumer-g-1 instance=x topic=a_b", [0, 50, 100]),
        client("consumed_total", "client_id=consumer-g-1 instance=x", [0, 50, 100]),
        client("consumed_total", "client_id=consumer-g-1 instance=y topic=a_b", [700, 750, 760]),
        client("lag", "client_id=consumer-g-1 instance=y topic=a_b partition=1", [0, 0, 40]),
        client("consumed_total", "client_id=consumer-h-1 instance=z topic=a_b", [0, 900, 1_800]),
    ]);
    assert!(refusal(&text, &Options::default()).contains("several groups: g, h"));
    let read = attempt(&[&*text, "group.id=g\ntopics=a.b\n"], &Options::default()).unwrap();
    assert_eq!(
        (read.logs(), Vec::from_iter(read.topics.keys())),
        (vec![(vec![0, 100, 200], vec![-1; 3])], vec![&"a.b".to_owned()])
    );
    read.says("no committed offsets were measured");
}

#[test]
fn replicas_of_an_exporter_are_merged_and_never_added() {
    let members =
        |instance| series("kafka_consumergroup_members", &format!("consumergroup=g instance={instance}"), [4; 4]);
    let first = log("instance=x", &["100", "200", "NaN", "400"], &["90", "190", "NaN", "390"]);
    let second = log("instance=y", &[130, 230, 330, 430], &[120, 220, 320, 420]);
    let read = evidence(&answer(&[second, first, vec![members("x"), members("y")]].concat()));
    assert_eq!((read.logs(), read.sizes()), (vec![(vec![100, 200, 330, 400], vec![10; 4])], vec![Some(4); 4]));
}

#[test]
fn clusters_are_refused_until_a_selector_picks_one() {
    let far = [9_100, 9_200, 9_300];
    for (label, other) in [("cluster", ENDS), ("job", far), ("instance", far)] {
        let text = answer(
            &[log(&format!("{label}=eu pod=x"), &ENDS, &COMMITS), log(&format!("{label}=us pod=y"), &other, &other)]
                .concat(),
        );
        let message = refusal(&text, &Options::default());
        assert!(
            message
                .contains(&format!("{label}=\"eu\", {label}=\"us\"\nchoose one, as with --selector '{label}=\"eu\"'")),
            "{message}"
        );
        for selector in ["=\"eu\"", "=eu", "!='us'", "=~\"e.\""] {
            let read = attempt(&[&text], &selecting(&format!("{label}{selector}"))).unwrap();
            assert_eq!(read.logs(), [(ENDS.into(), LAGS.into())]);
        }
    }
}

#[test]
fn a_topic_of_the_same_name_where_the_group_is_not_is_ignored() {
    let elsewhere = series(END, "topic=a partition=0 job=a-test", [7, 7, 7]);
    let read = evidence(&answer(&[vec![elsewhere], log("job=prod", &ENDS, &COMMITS)].concat()));
    assert_eq!(read.logs(), [(ENDS.into(), LAGS.into())]);
}

#[test]
fn a_topic_with_only_old_offsets_is_left_out_and_a_quiet_one_is_not() {
    let others = [log("topic=old", &ENDS, &[5; 3]), log("topic=quiet", &[8; 3], &[7; 3])].concat();
    let read = evidence(&answer(&[log("", &ENDS, &COMMITS), others].concat()));
    assert_eq!(Vec::from_iter(read.series().topics.keys()), ["a", "quiet"]);
    read.says("reads nothing: old");
    assert_eq!(
        evidence(&answer(&log("", &ENDS, &[5; 3]))).logs()[0].1,
        [95, 195, 295],
        "a group that is down keeps its topic"
    );
}
