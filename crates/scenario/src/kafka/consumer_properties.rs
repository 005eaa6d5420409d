//! The consumer properties of the Java client and of librdkafka, on which every client's profile is based.

use super::property::PropertyKind::{Assignors, Flag, OffsetReset, RemoteAssignor, Text, Whole, Word};
use super::property::{Definition, INT, PROTOCOLS, property};
use crate::keys::Words;

pub(super) const LOG_ENDS: Words<&str> = &[("earliest", "earliest"), ("latest", "latest")];
const ISOLATION: Words<&str> = &[("read_uncommitted", "read_uncommitted"), ("read_committed", "read_committed")];

/// Kafka 4.4's `ConsumerConfig`.
pub(super) const JAVA_PROPERTIES: &[Definition] = &[
    property("group.protocol", Word(PROTOCOLS), "classic"),
    property(
        "partition.assignment.strategy",
        Assignors { classes: true },
        "org.apache.kafka.clients.consumer.RangeAssignor,org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
    ),
    property("group.remote.assignor", RemoteAssignor, ""),
    property("client.id", Text, ""),
    property("group.instance.id", Text, ""),
    property("session.timeout.ms", Whole(1, INT), "45000"),
    property("heartbeat.interval.ms", Whole(1, INT), "3000"),
    property("max.poll.interval.ms", Whole(1, INT), "300000"),
    property("max.poll.records", Whole(1, INT), "500"),
    property("enable.auto.commit", Flag, "true"),
    property("auto.commit.interval.ms", Whole(0, INT), "5000"),
    property("auto.offset.reset", OffsetReset, "latest"),
    property("isolation.level", Word(ISOLATION), "read_uncommitted"),
    property("fetch.min.bytes", Whole(0, INT), "1"),
    property("fetch.max.wait.ms", Whole(0, INT), "500"),
    property("max.partition.fetch.bytes", Whole(0, INT), "1048576"),
    property("fetch.max.bytes", Whole(0, INT), "52428800"),
    property("request.timeout.ms", Whole(1, INT), "30000"),
    property("default.api.timeout.ms", Whole(0, INT), "60000"),
    property("retry.backoff.ms", Whole(1, INT), "100"),
    property("retry.backoff.max.ms", Whole(1, INT), "1000"),
    property("metadata.max.age.ms", Whole(1, i64::MAX), "300000"),
];

pub(super) const JAVA_INERT: &str = "allow.auto.create.topics auto.include.jmx.reporter bootstrap.resolve.timeout.ms \
    bootstrap.servers check.crcs client.dns.lookup client.rack config.providers config.providers. \
    connections.max.idle.ms enable.metrics.push exclude.internal.topics group.id interceptor.classes internal. \
    key.deserializer key.deserializer. metadata.cluster.check.enable metadata.recovery. metric.reporters metrics. \
    receive.buffer.bytes reconnect.backoff.max.ms reconnect.backoff.ms sasl. security.protocol security.providers \
    send.buffer.bytes share. socket.connection.setup. ssl. value.deserializer value.deserializer. \
    basic.auth. bearer.auth. schema.registry. specific. spring.deserializer. spring.json.";

const HOUR: i64 = 3_600_000;

const LIBRDKAFKA_RESETS: Words<&str> = &[
    ("earliest", "earliest"),
    ("smallest", "earliest"),
    ("beginning", "earliest"),
    ("latest", "latest"),
    ("largest", "latest"),
    ("end", "latest"),
    ("error", "error"),
];

pub(super) const LIBRDKAFKA_PROPERTIES: &[Definition] = &[
    property("group.protocol", Word(PROTOCOLS), "classic"),
    property("partition.assignment.strategy", Assignors { classes: false }, "range,roundrobin"),
    property("group.remote.assignor", RemoteAssignor, ""),
    property("client.id", Text, ""),
    property("group.instance.id", Text, ""),
    property("session.timeout.ms", Whole(1, HOUR), "45000"),
    property("heartbeat.interval.ms", Whole(1, HOUR), "3000"),
    property("max.poll.interval.ms", Whole(1, 24 * HOUR), "300000"),
    property("enable.auto.commit", Flag, "true"),
    property("enable.auto.offset.store", Flag, "true"),
    property("auto.commit.interval.ms", Whole(0, 24 * HOUR), "5000"),
    property("auto.offset.reset", Word(LIBRDKAFKA_RESETS), "latest"),
    property("isolation.level", Word(ISOLATION), "read_committed"),
    // 2.16 lets 0 to 2³¹-1 be set, and then makes no consumer with a value outside these bounds.
    property("fetch.min.bytes", Whole(1, 100_000_000), "1"),
    Definition { role: "fetch.max.wait.ms", ..property("fetch.wait.max.ms", Whole(0, 300_000), "500") },
    property("max.partition.fetch.bytes", Whole(1, 1_000_000_000), "1048576"),
    property("fetch.max.bytes", Whole(0, INT - 512), "52428800"),
    Definition { role: "request.timeout.ms", ..property("socket.timeout.ms", Whole(10, 300_000), "60000") },
    property("retry.backoff.ms", Whole(1, 300_000), "100"),
    property("retry.backoff.max.ms", Whole(1, 300_000), "1000"),
    Definition {
        role: "metadata.max.age.ms",
        ..property("topic.metadata.refresh.interval.ms", Whole(-1, HOUR), "300000")
    },
];

pub(super) const LIBRDKAFKA_INERT: &str = "allow.auto.create.topics api.version. bootstrap.servers broker.address. \
    broker.version.fallback builtin.features check.crcs client.dns.lookup client.rack client.software. \
    connections.max.idle.ms consume.callback.max.messages coordinator.query.interval.ms debug dotnet. \
    enable.metrics.push enable.partition.eof enable.random.seed enable.sasl. enable.ssl. fetch.error.backoff.ms \
    fetch.queue.backoff.ms go. group.id group.protocol.type https. internal. log. log_level max.in.flight \
    max.in.flight.requests.per.connection max.poll.records message.copy.max.bytes message.max.bytes \
    metadata.broker.list metadata.max.age.ms metadata.recovery. offset.store. plugin.library.paths \
    queued.max.messages.kbytes queued.min.messages receive.message.max.bytes reconnect.backoff. request.timeout.ms \
    sasl. security.protocol share. socket.connection.setup. socket.keepalive.enable socket.max.fails \
    socket.nagle.disable socket.receive.buffer.bytes socket.send.buffer.bytes ssl. statistics.interval.ms \
    topic.blacklist topic.metadata.propagation.max.ms topic.metadata.refresh.fast. topic.metadata.refresh.sparse";
