use rebalance_sim_import::{Options, Severity};

use crate::support::{group, import, import_with, refusal};

#[track_caller]
fn assert_refused(name: &str, text: &str, line: u32, kind: &str) {
    let message = refusal(&[(name, text)], &Options::default());
    assert!(message.starts_with(&format!("{name}:{line}: this shows {kind}")), "{message}");
}

#[test]
fn a_share_group_is_refused_by_name_in_settings_tables_and_logs() {
    let offsets = "GROUP TOPIC PARTITION LEADER-EPOCH START-OFFSET LAG\njobs work 0 0 17 4";
    let state = "$ kafka-share-groups.sh --describe --state --group jobs\n\n\
        GROUP COORDINATOR (ID) STATE #MEMBERS\njobs b:9092 (1) Stable 3";
    for (name, text, line) in [
        ("c.properties", "group.id=jobs\ngroup.type=share\nmax.poll.records=50", 2),
        (
            "application.yml",
            "spring.kafka.consumer:\n  group-id: jobs\n  properties.share.acknowledgement.mode: explicit",
            3,
        ),
        ("offsets.txt", offsets, 2),
        ("state.txt", state, 4),
        ("app.log", "ShareConsumerConfig values:\n\tgroup.id = jobs\n\tmax.poll.records = 7", 1),
    ] {
        assert_refused(name, text, line, "a share group");
    }
}

#[test]
fn a_plain_consumer_that_logs_the_keys_of_share_groups_is_read() {
    let log = "ConsumerConfig values:\n\tgroup.id = g\n\tshare.acknowledgement.mode = implicit";
    assert_eq!(import("app.log", log).group(), "g");
}

#[test]
fn kafka_streams_is_refused_by_name_in_settings_tables_and_logs() {
    let log = "ConsumerConfig values:\n\tgroup.id = count\n\
        \tpartition.assignment.strategy = [org.apache.kafka.streams.processor.internals.StreamsPartitionAssignor]";
    let offsets = "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID\n\
        count words 0 1 2 1 count-1-StreamThread-1-consumer-2 /10.0.0.1 count";
    for (name, text, line) in [
        ("s.properties", "application.id=count\nmax.poll.records=10", 1),
        ("s.properties", "num.stream.threads=4", 1),
        ("application.yml", "spring.kafka:\n  streams.application-id: count", 2),
        ("app.log", log, 3),
        ("offsets.txt", offsets, 2),
        ("offsets.txt", "GROUP TOPIC PARTITION OFFSET-LAG\ncount words 0 1", 2),
    ] {
        assert_refused(name, text, line, "a Kafka Streams application");
    }
}

#[test]
fn a_listener_beside_kafka_streams_is_read_and_the_streams_are_named() {
    let streams = "spring.kafka.streams.application-id=count\n";
    let both = import("application.properties", &format!("{streams}spring.kafka.consumer.group-id=audit"));
    assert!(both.group() == "audit" && both.notes(Severity::Warning)[0].contains("Kafka Streams"));
    let files = [("application.properties", streams)];
    import_with(&files, &group("audit")).says("Kafka Streams");
    assert!(refusal(&files, &group("count")).contains("Kafka Streams"));
}

#[test]
fn racks_are_named() {
    import("c.properties", "group.id=g\nclient.rack=FAKE-SECRET").says("c.properties:2: racks are not modelled");
    import("app.log", "ConsumerConfig values:\n\tclient.rack = a\n\tgroup.id = g").says("racks are not modelled");
    let files = [("c.properties", "group.id=g"), ("server.properties", "node.id=1\nbroker.rack=a")];
    import_with(&files, &Options::default()).says("server.properties:2: racks are not modelled");
}

#[test]
fn kip_848_is_refused_on_a_broker_that_is_too_old_for_it() {
    let broker = "broker.id=1\nzookeeper.connect=zk:2181\ninter.broker.protocol.version=3.5-IV2";
    let files = [("c.properties", "group.id=g\ngroup.protocol=consumer"), ("server.properties", broker)];
    let refused = import_with(&files, &Options::default()).notes(Severity::Refused);
    assert!(refused[0].contains("the 3.5 broker does not have the consumer protocol"), "{refused:?}");
}
