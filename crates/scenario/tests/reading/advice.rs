use rebalance_sim_scenario::advice;

use crate::{assert_says, changed};

type Changes<'a> = &'a [(&'a str, &'a str)];

fn points(more: &str, changes: Changes) -> Vec<(&'static str, String)> {
    let changes = [&[("partition.assignment.strategy", "range")], changes].concat();
    let all = advice(&changed(more, &changes).unwrap());
    all.into_iter().map(|one| (one.id, format!("{} {}", one.problem, one.change))).collect()
}

/// `harm` draws exactly this point, and the change that it names silences it.
#[track_caller]
fn assert_advises(more: &str, harm: Changes, id: &str, says: &[&str], cure: Changes) {
    let found = points(more, harm);
    assert_eq!(found.iter().map(|point| point.0).collect::<Vec<_>>(), [id]);
    assert_says(&found[0].1, says);
    assert_eq!(points(more, &[harm, cure].concat()), []);
}

#[test]
fn a_batch_that_outlasts_the_poll_interval() {
    let harm = [("process_time", "700ms"), ("rate", "1")];
    let says = ["350 s (500 × 700 ms)", "max.poll.records to 214", "max.poll.interval.ms to 700000"];
    for cure in [("max.poll.records", "214"), ("max.poll.interval.ms", "700000"), ("workers", "1")] {
        assert_advises("", &harm, "slow_batch", &says, &[cure]);
    }
}

#[test]
fn kip_848_needs_room_for_several_batches() {
    let found =
        |protocol| advice(&changed("process_time = '360ms'", &[("rate", "1"), ("group.protocol", protocol)]).unwrap());
    assert_eq!((found("consumer")[0].id, found("classic")[0].id), ("slow_batch", "eager_list"));
}

#[test]
fn no_spare_capacity() {
    assert_advises(
        "",
        &[("process_time", "40ms")],
        "spare_capacity",
        &["100%", "never drains", "count to 6"],
        &[("count", "6")],
    );
    let hot = [("process_time", "20ms"), ("weights", "[11]")];
    assert_advises("", &hot, "spare_capacity", &["50 records a second", "14 ms"], &[("process_time", "14ms")]);
}

#[test]
fn more_members_than_partitions() {
    assert_advises("", &[("count", "15")], "idle_members", &["3 will hold none", "at most 12"], &[("count", "12")]);
}

#[test]
fn ranges_skew_over_topics() {
    let cure = [("partition.assignment.strategy", "roundrobin")];
    assert_advises(
        "[topics.b]\npartitions = 2",
        &[("count", "5")],
        "range_skew",
        &["gets 4 partitions and the last 2"],
        &cure,
    );
}

#[test]
fn instance_ids_on_a_deployment() {
    let harm = [("group.instance.id", "{member}"), ("kubernetes.kind", "deployment")];
    assert_advises("", &harm, "instance_ids", &["45 s", "StatefulSet"], &[("kubernetes.kind", "statefulset")]);
}

#[test]
fn a_grace_period_shorter_than_a_batch() {
    let harm = [("process_time", "100ms"), ("rate", "1"), ("kubernetes.pre_stop", "5s")];
    for cure in [("kubernetes.grace_period", "60s"), ("max.poll.records", "125")] {
        assert_advises("", &harm, "short_grace", &["55 s", "to 125", "to 60 s"], &[cure]);
    }
}

#[test]
fn a_list_that_names_cooperative_sticky_but_is_eager() {
    let key = "partition.assignment.strategy";
    assert_advises("", &[(key, "range,cooperative-sticky")], "eager_list", &["alone"], &[(key, "cooperative-sticky")]);
}

#[test]
fn timers_and_commits_that_only_some_settings_make_dangerous() {
    let key = "heartbeat.interval.ms";
    assert_advises("", &[(key, "30000")], "rare_heartbeat", &["15000"], &[(key, "15000")]);
    assert_advises("client = 'librdkafka'", &[], "early_store", &["loses"], &[("enable.auto.offset.store", "false")]);
    let kafkajs = changed("client = 'kafkajs'\nprocess_time = '40s'", &[("rate", "0.01")]).unwrap();
    assert_eq!(advice(&kafkajs).iter().map(|one| one.id).collect::<Vec<_>>(), ["slow_handler"]);
}
