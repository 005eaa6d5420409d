//! Go and Python programs, and what kafka-go and aiokafka log.

use rebalance_sim_import::{Options, Severity};
use scenario::Client;
use trace::{CommitMode, OffsetReset, Time, Version};

use crate::cases::{case, case_with};
use crate::support::{Run, file, group, import, import_with, refusal, secs};

/// A case's file, with one piece of its text replaced.
fn edited(folder: &str, name: &str, from: &str, to: &str) -> Run {
    let text = file(&format!("cases/{folder}"), name);
    assert!(text.contains(from), "no `{from}` in {name}");
    import(name, &text.replace(from, to))
}

fn kafka_go(from: &str, to: &str) -> Run {
    edited("kafka-go", "main.go", from, to)
}

#[test]
fn a_kafka_go_reader_is_read_with_its_constants() {
    let run = case("kafka-go", "main.go");
    assert_eq!((run.pool().client, run.group()), (Client::KafkaGo, "billing"));
    assert_eq!((run.topic_names(), run.assignors().as_str()), (vec!["credits", "invoices"], "roundrobin"));
    assert_eq!(run.limits()[..3], [12_000, 2_000, 30_000]);
    let config = run.config();
    assert_eq!((config.max_partition_fetch_bytes, config.fetch_max_wait), (10_000_000, Time::from_ms(500)));
    assert_eq!((config.auto_offset_reset, run.unmodelled()), (OffsetReset::Latest, vec!["QueueCapacity"]));
}

#[test]
fn kafka_go_sees_new_partitions_only_if_it_watches() {
    let age = |to| kafka_go("WatchPartitionChanges: true,", to).config().metadata_max_age;
    assert_eq!(age("WatchPartitionChanges: true,"), secs(5));
    assert_eq!(age("PartitionWatchInterval: time.Minute, WatchPartitionChanges: true,"), secs(60));
    assert_eq!(age("PartitionWatchInterval: time.Minute,"), Time::NEVER);
    assert!(kafka_go("Changes: true", "Changes: cfg.Watch").unmodelled().contains(&"WatchPartitionChanges"));
}

#[test]
fn kafka_gos_calls_say_how_it_commits() {
    assert!(case("kafka-go", "main.go").line("commit = ").contains("\"sync\""));
    assert!(kafka_go("QueueCapacity:         1000", "CommitInterval: time.Second").line("commit = ").contains("async"));
    assert!(kafka_go("FetchMessage", "ReadMessage").config().policies.commit.before_handover);
    assert!(kafka_go("CommitMessages", "Stats").unmodelled().contains(&"FetchMessage"));
}

#[test]
fn what_the_code_computes_or_mistypes_is_left_out_with_a_warning() {
    for (value, reason) in [("cfg.Session", "no literal"), ("12000", "nanoseconds"), ("saslPassword", "no literal")] {
        let run = kafka_go("        session,", &format!("{value},"));
        assert!(run.notes(Severity::Warning)[0].contains(reason), "{}", run.imported.text);
        assert!(run.limits()[0] == 30_000 && run.unmodelled().contains(&"SessionTimeout"));
    }
    assert_eq!(kafka_go("GroupID:     group", "GroupID: saslPassword").group(), "");
    // A flag can change the variable.
    assert_eq!(kafka_go("\tdefer reader", "\tflag.StringVar(&group, \"g\", \"\", \"\")\n\tdefer reader").group(), "");
}

#[test]
fn a_reader_with_no_group_is_not_played() {
    let text = file("cases/kafka-go", "main.go").replace("GroupID:     group", "Partition: 3");
    assert!(refusal(&[("main.go", &text)], &Options::default()).contains("is not read"));
}

#[test]
fn saramas_settings_are_its_consumers_and_its_release_is_the_modules() {
    let run = case("sarama", "consumer.go go.mod");
    assert_eq!((run.pool().client, run.pool().client_version()), (Client::Sarama, Some(Version(1, 43))));
    assert_eq!(
        (run.group(), run.topic_names(), run.assignors().as_str()),
        ("shipping", vec!["parcels"], "sticky,range")
    );
    let config = run.config();
    assert_eq!((config.request_timeout, config.max_poll_interval), (secs(90), secs(120)));
    assert_eq!((config.max_partition_fetch_bytes, config.instance_id.as_deref()), (2 << 20, Some("{member}")));
    assert_eq!(run.unmodelled(), ["Consumer.MaxProcessingTime", "Consumer.Offsets.Initial"]);
}

#[test]
fn a_field_that_is_set_in_a_roundabout_way_is_reported() {
    for (line, field) in [
        ("flag.DurationVar(&config.Consumer.MaxWaitTime, name, 0, help)", "Consumer.MaxWaitTime"),
        ("settings := &config.Consumer.Group", "Consumer.Group"),
        ("config.Consumer.Fetch.Min, other = 5, 6", "Consumer.Fetch.Min"),
        ("if slow { config.Consumer.Fetch.Min = 5 }", "Consumer.Fetch.Min"),
    ] {
        let run = edited("sarama", "consumer.go", "config.Consumer.MaxProcessingTime = time.Second", line);
        assert_eq!(run.unmodelled(), [field, "Consumer.Offsets.Initial"]);
    }
}

#[test]
fn a_module_names_the_client_and_says_so_if_its_release_is_not_played() {
    let old = edited("sarama", "go.mod", "IBM/sarama v1.43.3", "Shopify/sarama v1.38.1");
    assert_eq!((old.pool().client, old.pool().client_version()), (Client::Sarama, Some(Version(1, 40))));
    old.says("sarama 1.38 is not modelled");
    edited("sarama", "go.mod", " // indirect", "").says("several Kafka clients");
    let other = case_with("sarama", "go.mod", &Options { client: Some(Client::Java), ..Options::default() });
    assert!(other.fate("sarama").contains("another client"));
}

#[test]
fn franz_gos_options_are_read() {
    let run = case("franz-go", "client.go");
    assert_eq!(
        (run.pool().client, run.group(), run.topic_names()),
        (Client::FranzGo, "audit", vec!["logins", "logouts"])
    );
    assert_eq!((run.assignors().as_str(), run.limits()[0]), ("cooperative-sticky,range", 20_000));
    assert_eq!((run.config().commit, run.config().auto_offset_reset), (CommitMode::Sync, OffsetReset::Latest));
    assert_eq!((run.pool().usage.block_rebalance_on_poll, run.unmodelled()), (true, vec!["MaxConcurrentFetches"]));
}

#[test]
fn franz_gos_first_balancer_decides_about_kip_848() {
    let under = |first: &str| {
        let options = format!("kgo.ServerSideBalancer(),\n\t\tkgo.Balancers(kgo.{first}Balancer(),");
        edited("franz-go", "client.go", "kgo.Balancers(kgo.CooperativeStickyBalancer(),", &options)
    };
    for (first, assignors) in [("Sticky", "uniform"), ("Range", "server-range"), ("RoundRobin", "roundrobin,range")] {
        let run = under(first);
        assert_eq!((run.assignors().as_str(), run.notes(Severity::Refused).len()), (assignors, 0));
    }
}

#[test]
fn franz_gos_polls_are_read_and_its_producers_are_not() {
    let more = "func more() {\n\tp, _ := kgo.NewClient(kgo.SeedBrokers(s...), kgo.RequestTimeoutOverhead(2*time.Second))\n\
                \tcl.PollRecords(ctx, 100)\n}\n\nfunc connect";
    let run = edited("franz-go", "client.go", "func connect", more);
    assert_eq!((run.config().request_timeout, run.config().max_poll_records), (secs(10), 100));
    assert!(run.line("on_client_error = ").contains("assumed"));
}

#[test]
fn terms_are_added_and_an_unknown_commit_interval_leaves_the_commits_assumed() {
    assert_eq!(kafka_go("        session,", "time.Minute + 30*time.Second,").limits()[0], 90_000);
    let unknown = kafka_go("QueueCapacity:         1000", "CommitInterval: cfg.Interval");
    assert!(unknown.line("commit = \"").contains("assumed"));
}

#[test]
fn another_librarys_subscribe_is_not_the_consumers() {
    let code = "from kafka import KafkaConsumer\nc = KafkaConsumer(group_id='g')\nc.subscribe(['orders'])\n\
                ps = redis.Redis().pubsub()\nps.subscribe('cache')\ndf = df.assign(total=1)\n";
    let run = import("app.py", code);
    assert_eq!((run.topic_names(), run.unmodelled()), (vec!["orders"], vec![]));
}

#[test]
fn aiokafkas_arguments_are_read_through_modules_and_variables() {
    let run = case("aiokafka", "worker.py settings.py");
    assert_eq!((run.pool().client, run.group(), run.topic_names()), (Client::Aiokafka, "scoring", vec!["orders"]));
    assert_eq!((run.limits(), run.config().rebalance_timeout()), ([12_000, 3_000, 15_000, 50], secs(120)));
    assert_eq!((run.assignors().as_str(), run.config().commit, run.unmodelled()), ("range", CommitMode::Sync, vec![]));

    let [worker, settings] = ["worker.py", "settings.py"].map(|name| file("cases/aiokafka", name));
    let files = [("worker.py", &*worker), ("settings.py", &*settings), (".env", "SESSION_MS=25000\nORDERS_TOPIC=eu\n")];
    let run = import_with(&files, &Options::default());
    assert_eq!((run.limits()[0], run.topic_names()), (25_000, vec!["eu"]));
    assert_eq!(case("aiokafka", "worker.py").unmodelled(), ["topics", "session_timeout_ms"]);
}

#[test]
fn a_dictionary_is_unpacked_unless_the_code_changes_it() {
    let code = |client: &str, change: &str| {
        let start = "CONFIG = {\n    'group_id': 'g',\n    'max_poll_records': 7,\n}\n";
        import(
            "app.py",
            &format!(
                "from {client}Consumer\n{start}{change}\nc = {}Consumer('t', **CONFIG)\n",
                client.rsplit(' ').next().unwrap()
            ),
        )
    };
    let run = code("kafka import Kafka", "");
    assert_eq!((run.pool().client, run.group(), run.limits()[3]), (Client::KafkaPython, "g", 7));
    assert_eq!(code("kafka import Kafka", "CONFIG['group_id'] = 'h'").unmodelled(), ["CONFIG"]);
    assert!(code("aiokafka import AIOKafka", "").fate("max_poll_records").contains("only getmany()"));
}

#[test]
fn the_properties_in_a_librdkafka_program_are_reported() {
    let code = "from confluent_kafka import Consumer\nConsumer({'group.id': 'g', 'sasl.password': 'FAKE-SECRET'})\n";
    let run = import("app.py", code);
    assert_eq!((run.pool().client, run.unmodelled()), (Client::Librdkafka, vec!["group.id"]));
}

#[test]
fn two_consumers_in_one_file_are_two_groups() {
    let code = "import aiokafka\na = aiokafka.AIOKafkaConsumer('x', group_id='a', session_timeout_ms=7000)\n\
        b = aiokafka.AIOKafkaConsumer('y', group_id='b')\n";
    assert!(refusal(&[("-", code)], &Options::default()).contains("--group"));
    let run = import_with(&[("-", code)], &group("b"));
    assert_eq!((run.topic_names(), run.limits()[0]), (vec!["y"], 10_000));
    import("-", &code.replace("'b'", "'a'")).says("played as one");
}

#[test]
fn an_applications_rebalance_timeout_goes_to_the_property_that_its_client_has() {
    let read = |client| {
        let options = Options { client: Some(client), ..Options::default() };
        import_with(&[(".env", "KAFKA_GROUP_ID=g\nKAFKA_REBALANCE_TIMEOUT=70s\n")], &options)
    };
    for client in [Client::KafkaGo, Client::Sarama, Client::Aiokafka] {
        assert_eq!((read(client).config().rebalance_timeout(), read(client).unmodelled()), (secs(70), vec![]));
    }
    assert_eq!(read(Client::Java).config().rebalance_timeout(), secs(300));
}
