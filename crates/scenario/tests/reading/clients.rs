use rebalance_sim_scenario::{Client, OnCommitFailure, Pool, Scenario};
use trace::{Assignor, CommitMode, Committable, OffsetReset, PollLimit, Time, Version, WaitsForApp};

use crate::{assert_repeats, assert_says, complaint, parse, secs, small};

#[track_caller]
fn pool(client: &str, more: &str) -> Pool {
    let scenario = small(&format!("client = '{client}'\n{more}"));
    assert_repeats(&scenario);
    scenario.pools[0].clone()
}

#[test]
fn each_client_has_its_own_defaults() {
    let expected = [
        (45, 300, Assignor::Range, CommitMode::Auto),
        (45, 300, Assignor::Range, CommitMode::Sync),
        (45, 300, Assignor::Range, CommitMode::Auto),
        (45, 300, Assignor::Range, CommitMode::Auto),
        (45, 60, Assignor::CooperativeSticky, CommitMode::Auto),
        (10, 60, Assignor::Range, CommitMode::Auto),
        (30, 60, Assignor::RoundRobin, CommitMode::Sync),
        (30, 30, Assignor::Range, CommitMode::Sync),
        (10, 300, Assignor::RoundRobin, CommitMode::Auto),
    ];
    for (client, (session, poll, assignor, commit)) in Client::ALL.into_iter().zip(expected) {
        let config = pool(&client.to_string(), "").config;
        let found = (config.session_timeout, config.max_poll_interval, config.assignors[0], config.commit);
        assert_eq!(found, (secs(session), secs(poll), assignor, commit), "{client}");
        for definition in client.properties() {
            definition.default.inspect(|default| assert_eq!(definition.check(default).unwrap(), *default));
        }
    }
}

#[test]
fn librdkafka_goes_by_its_own_names() {
    assert_eq!(pool("librdkafka", "").config.policies.commit.committable, Committable::Delivered);
    let config = pool(
        "librdkafka",
        "[config]\nenable.auto.offset.store = false\nfetch.wait.max.ms = 20\nauto.offset.reset = 'smallest'\n\
         topic.metadata.refresh.interval.ms = -1\nauto.commit.interval.ms = 0\nmax.poll.records = 50",
    )
    .config;
    assert_eq!(
        (config.policies.commit.committable, config.auto_offset_reset),
        (Committable::Processed, OffsetReset::Earliest)
    );
    assert_eq!((config.fetch_max_wait, config.max_poll_records), (Time::from_ms(20), 1));
    assert_eq!((config.metadata_max_age, config.auto_commit_interval), (Time::NEVER, Time::NEVER));
}

#[test]
fn librdkafka_under_kip_848_leaves_only_after_its_callback() {
    let policies = pool("librdkafka", "config.group.protocol = 'consumer'").config.policies;
    assert_eq!(
        (policies.membership.poll_limit, policies.membership.gives_up_when_cut_off),
        (PollLimit::LeaveAfterRevoke, false)
    );
    let policies = pool("librdkafka", "rebalance_callback = false\nconfig.group.protocol = 'consumer'").config.policies;
    assert_eq!(
        (policies.membership.poll_limit, policies.membership.waits_for_app),
        (PollLimit::LeaveAfterRevoke, WaitsForApp::Nothing)
    );
}

#[test]
fn blocking_rebalances_changes_only_what_franz_go_waits_for() {
    let mut policies = pool("franz-go", "").config.policies;
    policies.membership.waits_for_app = WaitsForApp::Rejoin;
    assert_eq!(pool("franz-go", "block_rebalance_on_poll = true").config.policies, policies);
}

#[test]
fn each_client_has_its_own_refusals() {
    let cases = [
        ("librdkafka", "max.poll.interval.ms = 30000", "below `session.timeout.ms`"),
        ("librdkafka", "partition.assignment.strategy = 'range,cooperative-sticky'", "mixes eager and cooperative"),
        ("librdkafka", "partition.assignment.strategy = 'sticky'", "no `sticky` assignor"),
        ("librdkafka", "fetch.max.wait.ms = 1", "did you mean `fetch.wait.max.ms`?"),
        ("librdkafka", "fetch.min.bytes = 0", "100000000"),
        ("librdkafka", "fetch.min.bytes = 100000001", "100000000"),
        ("kafka-python", "partition.assignment.strategy = 'cooperative-sticky,range'", "mixes eager and cooperative"),
        ("kafka-python", "fetch.max.wait.ms = 30000", "not below `request.timeout.ms`"),
        ("kafka-go", "fetch.min.bytes = 1000001", "above `max.partition.fetch.bytes`"),
        ("sarama", "auto.commit.interval.ms = 0", "2147483647"),
        ("franz-go", "metadata.max.age.ms = 3600001", "3600000"),
        ("franz-go", "heartbeat.interval.ms = 45001", "above `session.timeout.ms`"),
        ("java", "heartbeat.interval.ms = 45000", "not below `session.timeout.ms`"),
        ("java", "share.acknowledgement.mode = 'explicit'", "share group"),
        ("java", "enable.auto.offset.store = false", "client = \"librdkafka\""),
        ("kafka-python", "group.protocol = 'consumer'", "KIP-848"),
        ("sarama", "group.protocol = 'consumer'", "KIP-848"),
        ("kafka-go", "group.instance.id = '{member}'", "has no `group.instance.id`"),
        ("kafka-go", "partition.assignment.strategy = 'cooperative-sticky'", "choose from range, roundrobin"),
        ("aiokafka", "partition.assignment.strategy = 'cooperative-sticky'", "no `cooperative-sticky` assignor"),
        ("aiokafka", "group.protocol = 'consumer'", "KIP-848"),
        ("kafkajs", "group.instance.id = '{member}'", "has no `group.instance.id`"),
    ];
    for (client, property, reason) in cases {
        assert_says(&complaint(parse(&format!("client = '{client}'\n[config]\n{property}"))), &["test.toml:9", reason]);
    }
    pool("librdkafka", "config.heartbeat.interval.ms = 60000");
    pool("franz-go", "config.heartbeat.interval.ms = 45000");
    pool("kafka-python", "config.partition.assignment.strategy = 'cooperative-sticky'");
}

#[test]
fn an_old_sarama_lacks_what_came_later() {
    for (version, property, since) in [
        ("1.50", "partition.assignment.strategy = 'cooperative-sticky'", "1.60"),
        ("1.48", "fetch.max.bytes = 9000", "1.49"),
    ] {
        let old = parse(&format!("client = 'sarama'\nclient_version = '{version}'\nconfig.{property}"));
        assert_says(&complaint(old), &[&format!("which came in {since}")]);
        pool("sarama", &format!("client_version = '{since}'\nconfig.{property}"));
    }
}

#[test]
fn kafkajs_reads_committed_records_in_smaller_fetches_and_backs_off_longer() {
    let config = pool("kafkajs", "").config;
    assert_eq!((config.read_committed, config.fetch_max_bytes), (true, 10 << 20));
    assert_eq!((config.retry_backoff, config.retry_backoff_max), (Time::from_ms(300), secs(30)));
}

#[test]
fn a_scenario_takes_words_in_any_letter_case() {
    let config = pool("java", "[config]\nauto.offset.reset = 'EARLIEST'\nisolation.level = 'READ_COMMITTED'").config;
    assert_eq!((config.auto_offset_reset, config.read_committed), (OffsetReset::Earliest, true));
}

#[test]
fn a_shared_property_may_belong_to_one_pools_client() {
    let scenario = small("[consumers.python]\ncount = 1\nclient = 'librdkafka'\n[config]\nfetch.wait.max.ms = 20");
    let waits: Vec<_> = scenario.pools.iter().map(|pool| pool.config.fetch_max_wait.ms()).collect();
    assert_eq!(waits, [500, 20]);
    assert_says(&scenario.notes[0], &["no effect on the java client: fetch.wait.max.ms"]);
}

#[test]
fn springs_ack_mode_decides_its_commits() {
    assert!(pool("spring", "ack_mode = 'MANUAL_IMMEDIATE'").commit_each_record);
    let counting = pool("spring", "ack_mode = 'COUNT_TIME'\nack_count = 40");
    assert_eq!(counting.counted_acks(&counting.config), Some((40, trace::Time::from_secs(5))));
    let timed = pool("spring", "ack_mode = 'time'\nack_time = '2s'").config;
    assert_eq!((timed.commit, timed.auto_commit_interval), (CommitMode::Auto, secs(2)));
    assert_eq!(pool("spring", "config.enable.auto.commit = true").config, pool("java", "").config);
}

#[test]
fn java_gets_class_names_and_can_reset_by_duration() {
    let java = pool(
        "java",
        "[config]\npartition.assignment.strategy = 'RoundRobin'\nauto.offset.reset = 'by_duration:P1DT30M'",
    );
    assert_eq!(java.config.auto_offset_reset, OffsetReset::ByDuration(secs(88_200)));
    let given: Vec<_> =
        java.properties.iter().filter(|property| property.given).map(|property| &*property.value).collect();
    assert_eq!(given, ["org.apache.kafka.clients.consumer.RoundRobinAssignor", "by_duration:P1DT30M"]);
}

#[test]
fn loose_properties_are_refused_by_name() {
    let refusals = Client::Java.refusals([
        ("group.protocol", "consumer"),
        ("session.timeout.ms", "9000"),
        ("max.poll.records", "x"),
    ]);
    let names: Vec<_> = refusals.iter().map(|refusal| refusal.property.as_deref().unwrap()).collect();
    assert_eq!(names, ["max.poll.records", "session.timeout.ms"]);
}

#[test]
fn sarama_is_cooperative_from_1_61() {
    let cooperative =
        |more| pool("sarama", &format!("{more}\nconfig.partition.assignment.strategy = 'cooperative-sticky'"));
    assert_eq!(cooperative("").client_version(), Some(Version(1, 62)));
    let eager = ["", "client_version = 'v1.61.1'", "client_version = 1.60"].map(|it| cooperative(it).config.is_eager());
    assert_eq!(eager, [false, false, true]);
    assert_says(
        &complaint(parse("client = 'sarama'\nclient_version = '1.6'")),
        &["sarama 1.6", "\"1.40\" to \"1.62\""],
    );
    assert_says(&small("client = 'sarama'\nclient_version = '3.6'").notes[0], &["no effect on sarama"]);
}

#[test]
fn an_error_ends_the_loops_that_end_on_it_in_their_readmes() {
    let exits = |client: &Client| pool(&client.to_string(), "").on_client_error == OnCommitFailure::Exit;
    let exiting = Vec::from_iter(Client::ALL.into_iter().filter(exits));
    assert_eq!(exiting, [Client::FranzGo, Client::Sarama, Client::KafkaGo, Client::Aiokafka]);
    assert_eq!(pool("sarama", "on_client_error = 'continue'").on_client_error, OnCommitFailure::Continue);
}

#[test]
fn kafka_go_commits_each_record_first_unless_told_otherwise() {
    let commits = |more| {
        let config = pool("kafka-go", more).config;
        let policy = config.policies.commit;
        (config.commit, config.auto_commit_interval, policy.committable, policy.before_handover)
    };
    assert_eq!(commits(""), (CommitMode::Sync, Time::NEVER, Committable::Delivered, true));
    assert_eq!(
        commits("config.auto.commit.interval.ms = 2000"),
        (CommitMode::Auto, secs(2), Committable::Delivered, false)
    );
    assert_eq!(commits("commit = 'sync'"), (CommitMode::Sync, Time::NEVER, Committable::Processed, false));
    assert_eq!(commits("commit = 'async'"), (CommitMode::Auto, secs(1), Committable::Processed, false));
}

#[test]
fn aiokafkas_rebalance_timeout_follows_its_session() {
    let timeout = |more| pool("aiokafka", more).config.rebalance_timeout();
    assert_eq!(timeout("config.session.timeout.ms = 20000"), secs(20));
    assert_eq!(timeout("config.rebalance.timeout.ms = 70000"), secs(70));
}

#[test]
fn a_group_that_kafkajs_cannot_form_has_a_note() {
    let notes = |second: &str| {
        let text = format!(
            "duration = '1m'
            topics = {{ a = {{ partitions = 2 }}, b = {{ partitions = 2 }} }}
            config = {{ 'partition.assignment.strategy' = 'roundrobin' }}
            consumers.one = {{ count = 1, process_time = '1ms', client = 'kafkajs' }}
            consumers.two = {{ count = 1, process_time = '1ms', {second} }}"
        );
        Scenario::parse("test.toml", &text).unwrap().notes.join(" ")
    };
    assert_says(&notes("client = 'java'"), &["KafkaJS", "refuses either it or java"]);
    assert_says(&notes("client = 'kafkajs', topics = ['a']"), &["one and two", "go unread"]);
    assert_eq!(notes("client = 'kafkajs'"), "");
}
