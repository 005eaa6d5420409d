use scenario::Draft;

use super::{Advice, Review};

type Changes<'a> = &'a [(&'a str, &'a str)];

const GROUP: &str = "duration = '1m'\nconfig.partition.assignment.strategy = 'range'
    topics.orders = { partitions = 12, rate = 100 }\n[consumers.worker]\ncount = 4\n";

fn draft(more: &str, changes: Changes) -> Draft {
    let mut draft = Draft::parse("test.toml", &format!("{GROUP}{more}")).unwrap();
    changes.iter().for_each(|(key, value)| draft.set(key, value).unwrap());
    draft
}

fn advice(draft: &Draft) -> Vec<Advice> {
    let review = Review::of(draft, &draft.check().unwrap());
    assert_eq!(review.untried, [""; 0]);
    review.advice
}

fn ids(draft: &Draft) -> Vec<&'static str> {
    advice(draft).iter().map(|advice| advice.id).collect()
}

/// `harm` draws exactly this point, and each cure that it names silences it.
#[track_caller]
fn assert_advises(more: &str, harm: Changes, id: &str, says: &[&str]) {
    let harmed = draft(more, harm);
    assert_eq!(ids(&harmed), [id]);
    let Advice { problem, change, cures, .. } = &advice(&harmed)[0];
    let text = format!("{problem} {change}");
    says.iter().for_each(|words| assert!(text.contains(words), "no `{words}` in: {text}"));
    for cure in cures {
        let mut cured = harmed.clone();
        cure.iter().for_each(|edit| cured.set(&edit.key, &edit.value).unwrap());
        assert_eq!(advice(&cured), [], "{cure:?}");
    }
}

#[test]
fn a_batch_that_outlasts_the_poll_interval() {
    let harm = [("process_time", "700ms"), ("rate", "1")];
    assert_advises("", &harm, "slow_batch", &["(500 × 700 ms)", "max.poll.records=200", "max.poll.interval.ms=900000"]);
    assert_eq!(ids(&draft("workers = 1", &harm)), [""; 0]);
}

#[test]
fn a_batch_that_large_records_keep_small_is_no_danger() {
    assert_eq!(ids(&draft("process_time = '700ms'", &[("rate", "1"), ("record_size", "500KB")])), [""; 0]);
}

#[test]
fn a_member_that_its_probe_kills_was_not_evicted_for_its_batch() {
    let probed = [("rate", "1"), ("kubernetes.liveness", "60s"), ("kubernetes.grace_period", "5s")];
    assert!(!ids(&draft("process_time = '400ms'", &probed)).contains(&"slow_batch"));
}

#[test]
fn kip_848_needs_room_for_several_batches() {
    let slow = [("rate", "1"), ("process_time", "360ms")];
    assert_eq!(ids(&draft("", &slow)), [""; 0]);
    let new = [slow[0], slow[1], ("partition.assignment.strategy", "null"), ("group.protocol", "consumer")];
    assert_advises("", &new, "slow_batch", &["add up to more than", "max.poll.records="]);
}

#[test]
fn a_client_with_no_poll_limit_is_in_danger_only_in_a_rebalance() {
    let group = "client = 'franz-go'\nblock_rebalance_on_poll = true\nprocess_time = '50ms'";
    assert_advises(group, &[("rate", "1")], "slow_batch", &["and a rebalance", "a whole fetch"]);
}

#[test]
fn no_spare_capacity() {
    assert_advises("", &[("process_time", "44ms")], "spare_capacity", &["110%", "cannot keep up", "count="]);
    let hot = [("process_time", "20ms"), ("weights", "[11]")];
    assert_advises("", &hot, "spare_capacity", &["orders-0 is a hot partition, with 50 a second", "workers="]);
}

#[test]
fn a_peak_that_only_an_event_brings_counts_too() {
    let peak = "process_time = '10ms'\n[[events]]\nat = '20s'\naction = 'set_rate'\nrate = 800\nfor = '5s'";
    assert_advises(peak, &[], "spare_capacity", &["200 records a second"]);
}

#[test]
fn capacity_that_the_run_itself_finds_is_not_said_to_be_lacking() {
    let grows = draft("process_time = '44ms'\n[[events]]\nat = '1s'\naction = 'scale'\ncount = 12", &[]);
    let scenario = grows.check().unwrap();
    let review = Review::of(&grows, &scenario);
    assert_eq!(review.advice.len(), 1);
    let summary = crate::run(&scenario, 1, measure::Detail::Summary).unwrap().summary;
    assert_eq!(review.held_against(&scenario, &summary).advice, []);
}

#[test]
fn more_members_than_partitions() {
    assert_advises("", &[("count", "15")], "idle_members", &["3 will hold none", "at most 12"]);
    assert_eq!(ids(&draft("", &[("count", "12")])), [""; 0]);
}

#[test]
fn ranges_skew_over_topics() {
    let says = ["gets 4 partitions and another 2", "partition.assignment.strategy=cooperative-sticky"];
    assert_advises("[topics.b]\npartitions = 2", &[("count", "5")], "range_skew", &says);
}

#[test]
fn instance_ids_on_a_deployment() {
    let harm = [("group.instance.id", "{member}"), ("kubernetes.kind", "deployment")];
    assert_advises("", &harm, "instance_ids", &["45 s", "kubernetes.kind=statefulset", "group.instance.id=null"]);
    let shared = [("group.instance.id", "one"), ("count", "1"), ("kubernetes.ready", "10s")];
    assert_advises("", &shared, "instance_ids", &["fences", "group.instance.id=null"]);
}

#[test]
fn a_grace_period_shorter_than_a_batch() {
    let harm = [("process_time", "100ms"), ("rate", "1"), ("kubernetes.pre_stop", "5s")];
    assert_advises("", &harm, "short_grace", &["(30 s)", "max.poll.records=100", "kubernetes.grace_period="]);
}

#[test]
fn a_list_that_names_cooperative_sticky_but_is_eager() {
    let key = "partition.assignment.strategy";
    assert_advises("", &[(key, "range,cooperative-sticky")], "eager_list", &["alone"]);
    assert_eq!(ids(&draft("", &[(key, "cooperative-sticky")])), [""; 0]);
}

#[test]
fn timers_and_commits_that_only_some_settings_make_dangerous() {
    let rare = [("heartbeat.interval.ms", "30000")];
    assert_advises("commit = 'sync'", &rare, "rare_heartbeat", &["heartbeat.interval.ms=15000"]);
    // Each automatic commit renews the session.
    assert_eq!(ids(&draft("", &rare)), [""; 0]);
    assert_advises(
        "client = 'librdkafka'",
        &[("kubernetes.liveness", "5s")],
        "early_store",
        &["is lost", "enable.auto.offset.store=false"],
    );
    let slow = [("rate", "0.01"), ("partition.assignment.strategy", "roundrobin")];
    assert_advises("client = 'kafkajs'\nprocess_time = '40s'", &slow, "slow_handler", &["session.timeout.ms=90000"]);
}
