//! What the clients that are set up in code call Java's properties.

use super::Client;

/// A property, and its name in franz-go's `kgo`, in sarama's `Config`, in KafkaJS and in kafka-go's `ReaderConfig`.
/// An empty name is unknown there.
const OPTIONS: [(&str, [&str; 4]); 13] = [
    ("session.timeout.ms", ["SessionTimeout", "Consumer.Group.Session.Timeout", "sessionTimeout", "SessionTimeout"]),
    (
        "heartbeat.interval.ms",
        ["HeartbeatInterval", "Consumer.Group.Heartbeat.Interval", "heartbeatInterval", "HeartbeatInterval"],
    ),
    (
        "max.poll.interval.ms",
        ["RebalanceTimeout", "Consumer.Group.Rebalance.Timeout", "rebalanceTimeout", "RebalanceTimeout"],
    ),
    (
        "auto.commit.interval.ms",
        ["AutoCommitInterval", "Consumer.Offsets.AutoCommit.Interval", "autoCommitInterval", "CommitInterval"],
    ),
    ("group.instance.id", ["InstanceID", "Consumer.Group.InstanceId", "", ""]),
    ("partition.assignment.strategy", ["Balancers", "Consumer.Group.Rebalance.GroupStrategies", "", "GroupBalancers"]),
    (
        "max.partition.fetch.bytes",
        ["FetchMaxPartitionBytes", "Consumer.Fetch.Default", "maxBytesPerPartition", "MaxBytes"],
    ),
    ("fetch.max.bytes", ["FetchMaxBytes", "Consumer.Fetch.MaxBytes", "maxBytes", ""]),
    ("fetch.min.bytes", ["FetchMinBytes", "Consumer.Fetch.Min", "minBytes", "MinBytes"]),
    ("fetch.max.wait.ms", ["FetchMaxWait", "Consumer.MaxWaitTime", "maxWaitTimeInMs", "MaxWait"]),
    (
        "metadata.max.age.ms",
        ["MetadataMaxAge", "Metadata.RefreshFrequency", "metadataMaxAge", "PartitionWatchInterval"],
    ),
    ("request.timeout.ms", ["RequestTimeoutOverhead", "Net.ReadTimeout", "", ""]),
    ("retry.backoff.ms", ["", "Consumer.Group.Rebalance.Retry.Backoff", "", "JoinGroupBackoff"]),
];

impl Client {
    /// Its own name for a property, where that is not Java's in another spelling.
    pub fn option(self, property: &str) -> Option<&'static str> {
        let column = [Self::FranzGo, Self::Sarama, Self::Kafkajs, Self::KafkaGo].iter().position(|&one| one == self)?;
        let (_, options) = OPTIONS.iter().find(|(name, _)| *name == property)?;
        Some(options[column]).filter(|option| !option.is_empty())
    }
}
