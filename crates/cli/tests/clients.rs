//! Where the Go clients and aiokafka differ from Java's: the figures, the story's cause and the cure.

use serde_json::Value;

use crate::findings::{assert_has, flags, one_line, replayed};
use crate::support::Sandbox;

const LONG_JOIN: &str = include_str!("clients/sarama-long-join.toml");
const SLOW_REVOKE: &str = include_str!("clients/franz-go-slow-revoke.toml");
const NEW_PARTITIONS: &str = include_str!("clients/kafka-go-new-partitions.toml");
const LARGE_BATCHES: &str = include_str!("clients/aiokafka-large-batches.toml");

fn case(scenario: &str) -> Sandbox {
    Sandbox::holding("case.toml", scenario)
}

fn summary(scenario: &str, flags: &str) -> Value {
    case(scenario).json(&format!("run case.toml --json --no-files {flags}"))
}

fn answer(scenario: &str, flags: &str) -> String {
    one_line(&case(scenario).ok(&format!("run case.toml --no-files --seeds 1 {flags}")))
}

/// Three members of this client on six partitions, and these events.
fn group(client: &str, events: &str) -> String {
    format!(
        "duration = '3m'\ntopics.orders = {{ partitions = 6, rate = 30 }}\n\
         consumers.app = {{ count = 3, client = '{client}', process_time = '5ms' }}\nevents = [{events}]\n"
    )
}

#[test]
fn saramas_join_ends_at_its_read_timeout_and_so_does_a_loop_that_exits_on_errors() {
    let (answer, findings) = replayed(&case(LONG_JOIN), "");
    assert_has(&answer, "died of REQUEST_TIMED_OUT");
    assert_has(&answer, "a join outlasted sarama's Net.ReadTimeout, request.timeout.ms (30 s)");
    assert_has(&answer, "request.timeout.ms=70000 (Net.ReadTimeout)");
    assert_eq!(flags(&findings[0]), "--set 'request.timeout.ms=70000'");
    assert_eq!([&findings[0]["from"], &findings[0]["to"]], ["stalled", "healthy"]);
}

#[test]
fn a_sarama_loop_that_goes_on_joins_again() {
    let answer = answer(LONG_JOIN, "--set on_client_error=continue");
    assert_has(&answer, "timed out in a join");
    assert_has(&answer, "Healthy again");
}

#[test]
fn a_hang_with_a_join_kills_saramas_healthy_members() {
    let events = "{ at = '5s', action = 'block', target = 'app-0' }, { at = '10s', action = 'scale', count = 4 }";
    let scenario = group("sarama", events);
    assert_has(&answer(&scenario, ""), "3 consumers died of REQUEST_TIMED_OUT");
    assert_has(&one_line(&case(&scenario).ok("check case.toml")), "the healthy members of app exit on that error");
    assert!(!answer(&scenario, "--set request.timeout.ms=70000").contains("died"));
}

#[test]
fn franz_gos_revoke_before_a_rejoin_gets_it_evicted_though_it_reads_on() {
    let answer = answer(SLOW_REVOKE, "");
    assert_has(&answer, "were evicted at 90.0 s: a rebalance waited for a callback until the rebalance timeout");
    assert!(answer.starts_with("2 consumers exited on a client error and did not come back"), "{answer}");
    assert_eq!(summary(SLOW_REVOKE, "")["evictions"], 2);
    assert_eq!(summary(SLOW_REVOKE, "--set on_revoke=20s")["evictions"], 0);
}

#[test]
fn kafka_go_finds_new_partitions_only_if_it_watches_for_them() {
    let (answer, findings) = replayed(&case(NEW_PARTITIONS), "");
    assert_has(&answer, "4 new partitions of invoices waited for a rebalance from 10.0 s to the end");
    assert_has(&answer, "metadata.max.age.ms=30000 (WatchPartitionChanges");
    assert_eq!([&findings[0]["from"], &findings[0]["to"]], ["stalled", "healthy"]);
}

#[test]
fn a_large_batch_ends_aiokafkas_session_and_500_records_a_poll_cure_it() {
    let (answer, findings) = replayed(&case(LARGE_BATCHES), "");
    assert_has(&answer, "a batch kept the event loop, so no heartbeat arrived for session.timeout.ms (60 s)");
    assert_has(&answer, "Behind, and not recovering");
    assert_eq!(flags(&findings[0]), "--set 'max.poll.records=500'");
    assert_has(&answer, "(in a getmany() loop that yields after each batch)");
    for cure in ["max.poll.records=500", "blocks_event_loop=false"] {
        assert_eq!(summary(LARGE_BATCHES, &format!("--set {cure}"))["evictions"], 0, "{cure}");
    }
    assert_has(&one_line(&case(LARGE_BATCHES).ok("check case.toml")), "as heartbeats share their event loop");
}

#[test]
fn after_a_pause_franz_go_and_kafka_go_hand_the_eviction_to_the_loop() {
    for client in ["franz-go", "kafka-go"] {
        let scenario = group(client, "{ at = '10s', action = 'gc_pause', target = 'app-0', for = '60s' }");
        let exits = answer(&scenario, "");
        assert_has(&exits, "app-0 died of UNKNOWN_MEMBER_ID at 70.");
        assert_has(&exits, "as the application exits on a client error");
        let goes_on = answer(&scenario, "--set on_client_error=continue");
        assert_has(&goes_on, "app-0 got UNKNOWN_MEMBER_ID from the client");
        assert!(!goes_on.contains("died"), "{goes_on}");
    }
}

#[test]
fn kafkajs_waits_for_its_fetches_and_not_for_a_callback() {
    let answer = answer(&group("kafkajs", "{ at = '10s', action = 'stop', target = 'app-0' }"), "");
    assert_has(&answer, "fetch.max.wait.ms=500");
    assert!(!answer.contains("callback"), "{answer}");
}

#[test]
fn aiokafkas_event_loop_is_not_blamed_for_heartbeats_that_are_too_rare() {
    let answer =
        answer(&group("aiokafka", ""), "--set heartbeat.interval.ms=20000 --set auto.commit.interval.ms=60000");
    assert_has(&answer, "no heartbeat arrived for session.timeout.ms");
    assert!(!answer.contains("kept the event loop"), "{answer}");
}

#[test]
fn a_librdkafka_loop_can_exit_on_its_poll_timeout() {
    let scenario = group("librdkafka", "{ at = '10s', action = 'block', target = 'app-0', for = '60s' }");
    let flags = "--set max.poll.interval.ms=45000";
    assert!(!answer(&scenario, flags).contains("MAX_POLL_EXCEEDED"));
    assert_has(&answer(&scenario, &format!("{flags} --set on_client_error=exit")), "died of MAX_POLL_EXCEEDED at 70.");
}

#[test]
fn the_cure_for_a_record_lost_in_a_crash_is_one_that_the_client_has() {
    for (client, cure) in [("kafka-go", "commit=sync (FetchMessage, then CommitMessages)"), ("aiokafka", "commit=sync")]
    {
        let advice = one_line(&case(&group(client, "")).ok("check case.toml"));
        assert_has(&advice, cure);
        assert!(!advice.contains("enable.auto.offset.store"), "{advice}");
    }
}

#[test]
fn sarama_stays_behind_if_it_commits_each_record() {
    let scenario = "duration = '2m'
        topics.orders = { partitions = 6, rate = 300 }
        consumers.app = { count = 3, client = 'sarama', process_time = '2ms', commit = 'sync' }
        events = [{ at = '10s', action = 'gc_pause', target = 'app-0', for = '5s' }]";
    let (answer, findings) = replayed(&case(scenario), "");
    assert_has(&answer, "Behind, and not recovering");
    assert_has(&answer, "commit=auto (MarkMessage alone, as each Commit waits behind a fetch)");
    assert_eq!([&findings[0]["from"], &findings[0]["to"]], ["catching_up", "healthy"]);
}
