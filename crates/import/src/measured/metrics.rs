//! The metrics that tell a group's offsets and size, as each exporter names and labels them.

use super::series::Series;
use crate::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Metric {
    pub name: &'static str,
    pub tool: Tool,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tool {
    Describe,
    KafkaExporter,
    KMinion,
    /// The JMX exporter on a broker.
    Broker,
    /// The Java client's own metrics, through Micrometer or the JMX exporter.
    Client,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Committed,
    Lag,
    CommittedSum,
    LagSum,
    End,
    EndSum,
    /// A broker's count of a topic's records since it started.
    Produced,
    /// A consumer's count of a topic's records since it started.
    Consumed,
    /// A consumer's lag in a partition, from its position and not from its commit.
    Behind,
    Partitions,
    Members,
    /// The members that hold a part of a topic.
    Readers,
    /// It has a sample whenever one member is there.
    Member,
}

use {Role::*, Tool::*};

const fn metric(name: &'static str, tool: Tool, role: Role) -> Metric {
    Metric { name, tool, role }
}

/// Of two that tell the same, the earlier is taken. The JMX exporter keeps capitals unless it is told not to, and a
/// server is asked for each spelling.
pub(super) const METRICS: &[Metric] = &[
    metric("CURRENT-OFFSET", Describe, Committed),
    metric("LOG-END-OFFSET", Describe, End),
    metric("CONSUMER-ID", Describe, Member),
    metric("CONSUMER-ID or #MEMBERS", Describe, Members),
    metric("TOPIC", Describe, Readers),
    metric("kafka_consumergroup_current_offset", KafkaExporter, Committed),
    metric("kafka_consumergroup_lag", KafkaExporter, Lag),
    metric("kafka_consumergroup_current_offset_sum", KafkaExporter, CommittedSum),
    metric("kafka_consumergroup_lag_sum", KafkaExporter, LagSum),
    metric("kafka_consumergroup_members", KafkaExporter, Members),
    metric("kafka_topic_partition_current_offset", KafkaExporter, End),
    metric("kafka_topic_partitions", KafkaExporter, Partitions),
    metric("kminion_kafka_consumer_group_topic_partition_lag", KMinion, Lag),
    metric("kminion_kafka_consumer_group_topic_offset_sum", KMinion, CommittedSum),
    metric("kminion_kafka_consumer_group_topic_lag", KMinion, LagSum),
    metric("kminion_kafka_consumer_group_members", KMinion, Members),
    metric("kminion_kafka_consumer_group_topic_members", KMinion, Readers),
    metric("kminion_kafka_topic_partition_high_water_mark", KMinion, End),
    metric("kminion_kafka_topic_high_water_mark_sum", KMinion, EndSum),
    metric("kminion_kafka_topic_info", KMinion, Partitions),
    metric("kafka_log_log_logendoffset", Broker, End),
    metric("kafka_log_Log_LogEndOffset", Broker, End),
    metric("kafka_log_log_logendoffset_value", Broker, End),
    metric("kafka_log_Log_LogEndOffset_Value", Broker, End),
    metric("kafka_server_brokertopicmetrics_messagesin_total", Broker, Produced),
    metric("kafka_server_BrokerTopicMetrics_MessagesIn_total", Broker, Produced),
    metric("kafka_server_brokertopicmetrics_messagesinpersec_count", Broker, Produced),
    metric("kafka_server_BrokerTopicMetrics_MessagesInPerSec_Count", Broker, Produced),
    metric("kafka_consumer_fetch_manager_records_consumed_total", Client, Consumed),
    metric("kafka_consumer_fetch_manager_metrics_records_consumed_total", Client, Consumed),
    metric("kafka_consumer_consumer_fetch_manager_metrics_records_consumed_total", Client, Consumed),
    // From 1.0 the JMX exporter drops `_total` from what it does not know for a counter.
    metric("kafka_consumer_fetch_manager_records_consumed", Client, Consumed),
    metric("kafka_consumer_consumer_fetch_manager_metrics_records_consumed", Client, Consumed),
    metric("kafka_consumer_fetch_manager_records_lag", Client, Behind),
    metric("kafka_consumer_fetch_manager_metrics_records_lag", Client, Behind),
    metric("kafka_consumer_consumer_fetch_manager_metrics_records_lag", Client, Behind),
];

pub(super) const CLIENT_IDS: [&str; 3] = ["client_id", "clientid", "clientId"];

impl Metric {
    pub fn named(name: &str) -> Option<Self> {
        METRICS.iter().copied().find(|metric| metric.tool != Describe && metric.name.eq_ignore_ascii_case(name))
    }

    pub fn all(tool: Tool, role: Role) -> impl Iterator<Item = Self> {
        METRICS.iter().copied().filter(move |metric| metric.tool == tool && metric.role == role)
    }

    /// Its name in the store.
    pub fn key(self) -> String {
        self.name.to_ascii_lowercase()
    }

    /// The label that names the group, if it is about one.
    pub fn group_label(self) -> Option<&'static str> {
        match (self.tool, self.role) {
            (Describe, _) => Some("group"),
            (Broker | Client, _) | (_, End | EndSum | Partitions) => None,
            (KafkaExporter, _) => Some("consumergroup"),
            (KMinion, _) => Some("group_id"),
        }
    }

    pub fn topic_label(self) -> &'static str {
        if self.tool == KMinion { "topic_name" } else { "topic" }
    }

    pub fn partition_label(self) -> Option<&'static str> {
        let label = if self.tool == KMinion { "partition_id" } else { "partition" };
        matches!(self.role, Committed | Lag | End | Behind).then_some(label)
    }

    /// Whether a label says what was measured, and not who measured it.
    pub fn is_about(self, label: &str) -> bool {
        [self.group_label(), Some(self.topic_label()), self.partition_label()].contains(&Some(label))
    }
}

impl Role {
    /// Whether it tells how far a group has read.
    pub fn is_progress(self) -> bool {
        matches!(self, Committed | Lag | CommittedSum | LagSum)
    }
}

pub(super) fn client_id(series: &Series) -> &str {
    CLIENT_IDS.into_iter().find_map(|label| series.label(label)).unwrap_or_default().trim_matches('"')
}

/// The Java client calls itself `consumer-GROUP-N` unless it is given an id.
pub(super) fn group_in_client_id(series: &Series) -> Option<&str> {
    Some(pattern!(r"^consumer-(.+)-[0-9]+$").captures(client_id(series))?.get(1)?.as_str())
}
