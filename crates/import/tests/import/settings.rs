//! Settings files and tables as other projects write them, alone and together.

use rebalance_sim_import::{Options, Severity};
use scenario::Client;
use trace::Protocol;

use crate::support::{attempt, file, group, import, import_with, refusal, secs};

const DESCRIBE: &str = "\
GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID
orders placed 0 5 9 4 a-1 /10.0.0.1 a
orders placed 1 5 5 0 a-2 /10.0.0.2 a
audit placed 0 5 9 4 b-1 /10.0.0.3 b
";

fn profile(name: &str) -> Options {
    Options { profile: Some(name.into()), ..Options::default() }
}

#[test]
fn any_spelling_of_the_same_settings_gives_the_same_consumer() {
    let files = [
        ("app.env", "export KAFKA_CONSUMER_GROUP=\"orders\"\nKAFKA_SESSION_TIMEOUT_SECONDS=20 # short\nGROUP_ID=1000"),
        ("config.toml", "[db]\nsession_timeout_ms = 5\n[kafka]\ngroup_id = 'orders'\n\"session.timeout.ms\" = 20000"),
        (
            "appsettings.json",
            r#"{"Bus": {"BootstrapServers": "b", "GroupId": "orders", "SessionTimeout": "00:00:20",},}"#,
        ),
        ("values.yaml", "base: &base\n  sessionTimeoutMs: 20000\nkafka:\n  <<: *base\n  groupId: orders"),
        (
            "compose.yml",
            "services:\n  app:\n    environment:\n    - KAFKA_GROUP_ID=${G:-orders}\n    - KAFKA_SESSION_TIMEOUT_MS=20000",
        ),
        (
            "connect.properties",
            "consumer.group.id=orders\nconsumer.session.timeout.ms=20000\nproducer.request.timeout.ms=1",
        ),
        (
            "application.properties",
            "mp.messaging.incoming.in.group.id=orders\n%prod.kafka.session.timeout.ms=20000\n%dev.kafka.session.timeout.ms=7000",
        ),
        (
            "application.yml",
            "spring.cloud.stream:\n  bindings.in-0: {group: orders, destination: placed}\n  kafka.binder.configuration:\n    session.timeout.ms: 20000",
        ),
        (
            "stdin",
            "spring:\n  kafka.consumer:\n    groupId: orders\n    properties:\n      [session.timeout.ms]: 20000",
        ),
    ];
    for (name, text) in files {
        let run = import(name, text);
        assert_eq!((run.group(), run.config().session_timeout), ("orders", secs(20)), "{name}");
        assert!(run.imported.notes.is_empty() && !run.sets("request.timeout.ms"), "{}", run.imported.text);
    }
}

#[test]
fn a_byte_order_mark_utf16_and_line_ends_change_nothing() {
    for name in ["java-basic.properties", "spring-basic.yml", "librdkafka-appsettings.json", "client-rebalance.log"] {
        let clean = file("samples", name);
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let text = |bytes: &[u8]| attempt(&[(name, bytes)], &Options::default()).unwrap().text;
        for saved in [windows.as_bytes(), &utf16, clean.replace('\n', "\r").as_bytes()] {
            assert_eq!(text(saved), text(clean.as_bytes()));
        }
    }
}

#[test]
fn a_number_with_no_unit_in_its_key_is_not_guessed_at() {
    let run = import("app.env", "KAFKA_GROUP_ID=orders\nKAFKA_SESSION_TIMEOUT=30\nKAFKA_HEARTBEAT_INTERVAL=2000");
    assert_eq!(run.limits()[..2], [45_000, 2_000]);
    assert!(run.notes(Severity::Warning)[0].contains("30 could be seconds or milliseconds"));
}

#[test]
fn each_consumer_of_an_application_is_a_group_of_its_own() {
    let text = r#"{"Kafka": {"SessionTimeoutMs": 20000,
        "Orders": {"GroupId": "orders", "Topic": "placed", "MaxPollIntervalMs": 60000},
        "Audit": {"GroupId": "audit", "Topic": "trail"}, "Producer": {"Topic": "sent"}}}"#;
    assert!(refusal(&[("appsettings.json", text)], &Options::default()).contains("several groups: audit, orders"));
    assert!(refusal(&[("appsettings.json", text)], &group("order")).contains("no group `order`, only audit, orders"));
    let run = import_with(&[("appsettings.json", text)], &group("audit"));
    assert_eq!((run.topic_names(), run.limits()[0], run.limits()[2]), (vec!["trail"], 20_000, 300_000));
}

#[test]
fn each_cloud_stream_binding_is_a_group_of_its_own() {
    let text = "version: @project.version@\nspring.cloud.stream.bindings:\n  a-in-0: {group: a, destination: x}\n  \
        b-in-0: {group: b, destination: y, consumer.concurrency: 3}\n  b-out-0: {destination: z}";
    assert!(refusal(&[("application.yml", text)], &Options::default()).contains("several groups: a, b"));
    let run = import_with(&[("application.yml", text)], &group("b"));
    assert_eq!((run.topic_names(), run.members(), run.pool().client), (vec!["y"], 3, Client::Spring));
}

#[test]
fn a_topic_under_any_key_counts_if_it_is_the_only_one_and_the_group_does_not_deny_it() {
    let text = "KAFKA_GROUP_ID=orders\nSHOP_TOPIC=old\nKAFKA_REPLY_TOPIC=answers\n";
    assert_eq!(import("app.env", text).topic_names(), ["old"]);
    import("app.env", &format!("{text}BILLING_TOPIC=other")).says("the files name no topic");
    let run = import_with(&[("app.env", text), ("all.txt", DESCRIBE)], &Options::default());
    assert_eq!(run.topic_names(), ["placed"]);
    run.says("app.env:2: conflict: the running group does not read old");
}

#[test]
fn the_settings_choose_the_group_in_a_table_of_all() {
    let run = import_with(&[("all.txt", DESCRIBE), ("c.properties", "group.id=orders")], &Options::default());
    assert_eq!((run.members(), run.topics()), (2, vec![("placed", 2, 4)]));
    run.says("other groups: audit");
}

#[test]
fn the_running_group_wins_a_conflict_and_both_places_are_named() {
    let log = file("samples", "config-dump-spring.log");
    let properties = "group.id=tariff-cache\nsession.timeout.ms=50000\nmax.poll.records=80";
    let run = import_with(&[("app.log", &log), ("c.properties", properties)], &Options::default());
    assert_eq!(run.config().session_timeout, secs(36));
    let conflict = "c.properties:2: conflict: session.timeout.ms is 50000 here and 36000 at app.log:51, which is taken";
    assert_eq!(run.notes(Severity::Warning), [conflict]);
}

#[test]
fn flags_give_what_the_files_do_not_tell() {
    let options = Options {
        rates: vec![(None, 50.0), (Some("labels.export".into()), 7.5)],
        partitions: vec![(None, 30)],
        process_time: Some(3e3),
        startup_time: Some(9e6),
        consumers: Some(6),
        client: Some(Client::FranzGo),
        ..Options::default()
    };
    let run = import_with(&[("d.yaml", &file("samples", "k8s-deployment.yaml"))], &options);
    let rates: Vec<f64> = run.imported.scenario.topics.iter().map(|topic| topic.rates[0].1).collect();
    assert_eq!((rates, run.topics()[1].1, run.members()), (vec![50.0, 7.5], 30, 6));
    assert_eq!((run.pool().process_time.mean(), run.pool().client), (3e3, Client::FranzGo));
    assert!(run.imported.assumed.is_empty());
    assert!(
        refusal(&[("all.txt", DESCRIBE)], &Options { group: Some("audit".into()), ..options }).contains("no topic")
    );
}

#[test]
fn an_assumed_load_causes_no_trouble_of_its_own() {
    let heavy = Options { rates: vec![(None, 1e6)], ..Options::default() };
    let slow = Options { process_time: Some(400e3), ..Options::default() };
    for options in [heavy, slow] {
        let imported = attempt(&[("c.properties", "group.id=orders")], &options).unwrap();
        let draft = scenario::Draft::parse("c.toml", &imported.text).unwrap();
        assert!(study::Review::of(&draft, &imported.scenario).advice.iter().all(|advice| advice.id == "eager_list"));
    }
}

#[test]
fn profiles_are_asked_for_only_when_the_files_leave_them_open() {
    let base = "spring.kafka.consumer: {group-id: orders, max-poll-records: 10}\nspring.profiles.group.live: [eu]";
    let [eu, us] = [20, 30].map(|records| format!("spring.kafka.consumer.max-poll-records={records}"));
    let all = [("application-eu.properties", &*eu), ("application.yml", base), ("application-us.properties", &us)];
    assert!(refusal(&all, &Options::default()).contains("several profiles: eu, us\nchoose with --profile"));
    assert!(refusal(&all, &profile("asia")).contains("no profile `asia`"));
    for (name, records) in [("default", 10), ("us", 30), ("us,eu", 20), ("live", 20)] {
        assert_eq!(import_with(&all, &profile(name)).limits()[3], records, "{name}");
    }
    assert_eq!(import_with(&all[..2], &Options::default()).limits()[3], 20);

    let text = format!("{base}\n---\nspring.profiles: 'a & !(b | c)'\nspring.kafka.consumer.max-poll-records: 40");
    for (name, records) in [("a", 40), ("a,c", 10), ("b", 10)] {
        assert_eq!(import_with(&[("application.yml", &text)], &profile(name)).limits()[3], records, "{name}");
    }
}

#[test]
fn what_the_client_the_broker_or_spring_would_refuse_is_set_aside() {
    for (name, text, words) in [
        ("c.properties", "group.id=g\nsession.timeout.ms=2000", "INVALID_SESSION_TIMEOUT"),
        ("c.properties", "session.timeout.ms=9000\nheartbeat.interval.ms=9000", "not below"),
        ("c.properties", "max.poll.records=\"5\"", "quotes"),
        ("c.properties", "key.deserializer=X\npartition.assignment.strategy=range", "must name classes"),
        ("c.properties", "key.deserializer=X\nauto.offset.reset=smallest", "smallest"),
        ("c.ini", "[consumer]\nqueued.min.messages=1\nmax.poll.interval.ms=9000", "librdkafka refuses"),
        ("a.yml", "spring.kafka.listener: {type: batch, ack-mode: record}", "batch listener"),
        ("a.yml", "spring.kafka: {listener.ack-mode: MANUAL, consumer.enable-auto-commit: true}", "cannot be manual"),
    ] {
        let refused = import(name, text).notes(Severity::Refused);
        assert!(refused.iter().any(|note| note.contains(words)), "{text}: {refused:?}");
    }
}

#[test]
fn a_brokers_own_properties_move_its_bounds() {
    let files = [
        ("c.properties", "group.id=g\nsession.timeout.ms=4000"),
        ("server.properties", "node.id=1\ngroup.min.session.timeout.ms=1000\nrequest.timeout.ms=5"),
    ];
    let run = import_with(&files, &Options::default());
    assert_eq!((run.config().session_timeout, run.config().request_timeout), (secs(4), secs(30)));
}

#[test]
fn a_secret_that_slips_into_a_known_key_stays_out() {
    for key in
        ["group.id", "group.instance.id", "session.timeout.ms", "partition.assignment.strategy", "auto.offset.reset"]
    {
        for value in
            ["a \\\n  sasl.password=FAKE-SECRET", "5 # FAKE-SECRET", "${sasl.password}", "${TOKEN:FAKE-SECRET}"]
        {
            let text = format!("max.poll.records=7\nsasl.password=FAKE-SECRET\n{key}={value}");
            assert_eq!(import("c.properties", &text).limits()[3], 7);
        }
    }
    for (name, text) in [("a.yml", "spring:\n  password: [FAKE-SECRET\n"), ("a.json", "{\"kafka\": FAKE-SECRET: }")] {
        assert!(refusal(&[(name, text)], &Options::default()).contains("is not valid"));
    }
}

#[test]
fn tables_of_other_versions_are_read() {
    let oldest = "GROUP, TOPIC, PARTITION, CURRENT OFFSET, LOG END OFFSET, LAG, OWNER\ng, t, 1, 5, 9, 4, c_/10.0.0.1";
    assert_eq!(import("d.txt", oldest).topics(), [("t", 2, 4)]);

    let verbose = "GROUP TOPIC PARTITION LEADER-EPOCH CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID\n\
        g t 0 3 5 9 4 uED4kbc1RfC3AlNgOc3m_g /10.0.0.1 my app";
    let run = import("d.txt", verbose);
    assert_eq!((run.topics(), run.config().protocol), (vec![("t", 1, 4)], Protocol::Consumer));

    // With one topic, the assignment does not name it.
    let members = "CONSUMER-ID HOST CLIENT-ID #PARTITIONS ASSIGNMENT\nrdkafka-1 /10.0.0.1 rdkafka 2 (0,1)\nrdkafka-2 /::1 rdkafka 1 (2)";
    let run = import("d.txt", members);
    assert_eq!((run.members(), run.topics()[0].1, run.pool().client), (2, 3, Client::Librdkafka));

    let coloured = DESCRIBE.replace("GROUP", "\x1b[01;31m\x1b[KGROUP\x1b[m\x1b[K");
    assert_eq!(import_with(&[("d.txt", &coloured)], &group("orders")).members(), 2);

    let watched = import_with(&[("d.txt", &DESCRIBE.repeat(3))], &group("orders"));
    assert_eq!((watched.members(), watched.topics()), (2, vec![("placed", 2, 4)]));
}

#[test]
fn any_other_file_gets_the_list_of_kinds() {
    for text in [
        "",
        "Dear Kafka,\nhow are you?",
        "a,b\n1,2",
        "{\"name\": \"x\"}",
        "<project><groupId>a</groupId></project>",
        "\0\u{1}",
    ] {
        assert!(refusal(&[("file", text)], &Options::default()).contains("these kinds of file are read"), "{text}");
    }
}

#[test]
fn input_past_the_limits_is_refused() {
    let doubling = (1..40).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}]\n", n - 1)).collect::<String>();
    let said = refusal(&[("a.yml", &format!("k0: &k0 kafka\n{doubling}"))], &Options::default());
    assert!(said.contains("more than 2,000,000 values"), "{said}");
    assert!(refusal(&[("a.yml", &format!("kafka: {}", "[".repeat(100_000)))], &Options::default()).contains("a.yml:1"));
    assert!(refusal(&[("a.yml", &"x".repeat(17 << 20))], &Options::default()).contains("at most 16 MiB"));
    let looping = import("a.properties", "group.id=g\na=${b}${b}\nb=${a}${a}\nmax.poll.records=${a}");
    assert!(looping.notes(Severity::Warning)[0].contains("never end"));
}

#[test]
fn springs_container_and_its_shutdown_are_read() {
    let text = "spring:\n  lifecycle.timeout-per-shutdown-phase: 2m\n  kafka.listener:
    {ack-mode: count, ack-count: 200, immediate-stop: true, idle-between-polls: 2s}";
    let run = import("application.yml", text);
    let pool = run.pool();
    assert_eq!((pool.ack_count, pool.immediate_stop), (200, true));
    assert_eq!([pool.idle_between_polls.ms(), pool.shutdown_phase.ms()], [2_000, 120_000]);
}
