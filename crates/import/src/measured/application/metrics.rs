//! The names. A Kafka client's metric is spelt as by Micrometer, by the JMX exporter with no rules, and by its rules
//! for Kafka Connect, which are widely copied; some of these coincide. From 1.0 the exporter drops `_total` from
//! what it does not know for a counter.

/// Spring's timer of a listener's calls, whether plain or from observations.
pub const CALLS: &str = "spring_kafka_listener_seconds_count";
pub const SECONDS: &str = "spring_kafka_listener_seconds_sum";
pub const BUCKETS: &str = "spring_kafka_listener_seconds_bucket";
pub const QUANTILES: &str = "spring_kafka_listener_seconds";

pub const CONSUMED: &[&str] = &[
    "kafka_consumer_fetch_manager_records_consumed_total",
    "kafka_consumer_consumer_fetch_manager_metrics_records_consumed_total",
    "kafka_consumer_fetch_manager_records_consumed",
    "kafka_consumer_consumer_fetch_manager_metrics_records_consumed",
];
pub const POLL_IDLE: &[&str] =
    &["kafka_consumer_poll_idle_ratio_avg", "kafka_consumer_consumer_metrics_poll_idle_ratio_avg"];
pub const IO_WAIT: &[&str] = &[
    "kafka_consumer_io_wait_time_ns_total",
    "kafka_consumer_consumer_metrics_io_wait_time_ns_total",
    "kafka_consumer_io_wait_time_ns",
    "kafka_consumer_consumer_metrics_io_wait_time_ns",
];
/// Only a consumer under KIP-848 has it.
pub const NETWORK_THREAD: &[&str] = &[
    "kafka_consumer_time_between_network_thread_poll_avg",
    "kafka_consumer_consumer_metrics_time_between_network_thread_poll_avg",
];
/// It has a value for as long as the consumer exists, which the averages do not.
pub const LAST_POLL: &[&str] =
    &["kafka_consumer_last_poll_seconds_ago", "kafka_consumer_consumer_metrics_last_poll_seconds_ago"];
/// When a client was made, and the seconds in the metric's unit.
pub const CLIENT_STARTS: [(&str, f64); 3] = [
    ("kafka_app_info_start_time_ms", 1e-3),
    ("kafka_consumer_app_info_start_time_ms", 1e-3),
    ("kafka_consumer_start_time_seconds", 1.0),
];

pub const PROCESS_START: &str = "process_start_time_seconds";
/// Micrometer's and the JMX exporter's. They differ at every scrape of a process that lives.
pub const PULSES: &[&str] = &["process_uptime_seconds", "process_cpu_seconds_total"];
/// Spring Boot's, counted from `SpringApplication.run`. Listeners start before either ends.
pub const BOOT_TIMES: &[&str] = &["application_started_time_seconds", "application_ready_time_seconds"];

pub const DEPLOYMENT_REPLICAS: &str = "kube_deployment_spec_replicas";
pub const REPLICA_SET_REPLICAS: &str = "kube_replicaset_spec_replicas";
pub const REPLICA_SET_CREATED: &str = "kube_replicaset_created";
pub const STATEFUL_SET_REPLICAS: &str = "kube_statefulset_replicas";
pub const STATEFUL_SET_REVISION: &str = "kube_statefulset_status_update_revision";
pub const CONTAINER_RESTARTS: &str = "kube_pod_container_status_restarts_total";
pub const CONTAINER_STARTED: &str = "kube_pod_container_state_started";
pub const POD_READY: &str = "kube_pod_status_ready_time";

pub fn of_clients() -> impl Iterator<Item = &'static str> {
    [LAST_POLL, CONSUMED, POLL_IDLE, IO_WAIT, NETWORK_THREAD].into_iter().flatten().copied()
}

/// Those of a process that are needed at every step.
pub fn of_processes() -> impl Iterator<Item = &'static str> {
    let starts = CLIENT_STARTS.into_iter().map(|(name, _)| name);
    of_clients().chain([CALLS, SECONDS, PROCESS_START]).chain(starts).chain(PULSES.iter().chain(BOOT_TIMES).copied())
}

pub const OF_DISTRIBUTIONS: &[&str] = &[BUCKETS, QUANTILES];
pub const OF_REPLICA_SETS: &[&str] = &[REPLICA_SET_REPLICAS, REPLICA_SET_CREATED];
pub const OF_STATEFUL_SETS: &[&str] = &[STATEFUL_SET_REPLICAS, STATEFUL_SET_REVISION];
pub const OF_PODS: &[&str] = &[CONTAINER_RESTARTS, CONTAINER_STARTED, POD_READY];

pub fn of_kubernetes() -> impl Iterator<Item = &'static str> {
    [&[DEPLOYMENT_REPLICAS], OF_REPLICA_SETS, OF_STATEFUL_SETS, OF_PODS].into_iter().flatten().copied()
}

pub fn is_read(metric: &str) -> bool {
    OF_DISTRIBUTIONS.contains(&metric) || of_processes().chain(of_kubernetes()).any(|name| name == metric)
}
