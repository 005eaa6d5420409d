//! Small files that were once misread, each for a kind of fault.

use rebalance_sim_import::{Options, Severity, Source};
use scenario::{AckMode, Amount, Client, Ready};
use trace::{CommitMode, OffsetReset};

use crate::support::{Run, file, import_with, refusal, secs};

fn with_files<T>(folder: &str, names: &str, read: impl Fn(&[(&str, &str)]) -> T) -> T {
    let texts: Vec<_> = names.split(' ').map(|name| (name, file(&format!("cases/{folder}"), name))).collect();
    read(&texts.iter().map(|(name, text)| (*name, text.as_str())).collect::<Vec<_>>())
}

pub fn case_with(folder: &str, names: &str, options: &Options) -> Run {
    with_files(folder, names, |files| import_with(files, options))
}

pub fn case(folder: &str, names: &str) -> Run {
    case_with(folder, names, &Options::default())
}

#[test]
fn probes_keep_a_slow_start_from_stopping_the_group() {
    let source = |run: &Run| {
        run.imported.values.iter().find(|value| value.path == "consumers.orders.startup_time").unwrap().source.clone()
    };
    let slow = Options { startup_time: Some(35e6), shutdown_time: Some(1e6), ..Options::default() };
    let run = case_with("probes", "application.yml deploy.yaml", &slow);
    assert_eq!(run.pool().kubernetes.as_ref().unwrap().ready, Ready::Consuming);
    assert!(run.summary.longest_stall_ms < 8_000 && run.summary.rollout_ms.is_some(), "{:?}", run.summary);
    assert_eq!((source(&run), run.pool().shutdown_time.mean()), (Source::Flag("--startup-time"), 1e6));
    assert_eq!(run.unmodelled(), [""; 0]);

    let run = case("probes", "application.yml deploy.yaml");
    assert!(source(&run) == Source::Assumed && run.pool().startup_time.mean() > 0.0);
    assert!(run.line("assumed = ").contains("consumers.orders.startup_time"));
}

#[test]
fn a_sidecar_does_not_hide_the_application() {
    let run = case("sidecar", "application.yml deploy.yaml");
    assert_eq!((run.limits()[2], run.pool().kubernetes.as_ref().unwrap().pre_stop), (10_000, secs(10)));
    assert_eq!(run.unmodelled(), ["spec.template.spec.containers[0]"]);
}

#[test]
fn each_listener_has_its_own_consumers() {
    let run = case("listeners", "Listeners.java application.yml deploy.yaml");
    assert_eq!(run.readers(), [("orders", 6), ("payments", 6), ("shipments", 6)]);
    for pool in &run.imported.scenario.pools {
        assert_eq!((pool.errors.attempts, pool.errors.backoff), (6, secs(2)));
    }
    assert_eq!((run.pool().count, run.unmodelled()), (2, vec![]));
    case("listeners", "application.yml deploy.yaml").says("for one listener");
}

#[test]
fn a_placeholder_named_like_its_own_key_has_its_default() {
    let run = case("placeholders", "application.yml");
    assert_eq!((run.group(), run.topic_names(), run.members(), run.limits()[3]), ("billing", vec!["invoices"], 4, 20));
}

#[test]
fn an_active_profile_wins_over_an_included_one() {
    let run = case("profiles", "application-prod.properties application-common.properties application.properties");
    assert_eq!(run.limits()[3], 10);
}

#[test]
fn cloud_stream_has_its_own_defaults_and_ignores_boots_container() {
    assert_eq!(case("cloud-stream", "named-group.properties").config().auto_offset_reset, OffsetReset::Earliest);

    let run = case("cloud-stream", "two-destinations.properties");
    assert_eq!(run.readers(), [("orders", 3), ("refunds", 3)]);
    assert!(run.imported.scenario.pools.iter().all(|pool| pool.usage.ack_mode == AckMode::Record));

    let run = case("cloud-stream", "boot-keys.properties");
    assert_eq!((run.members(), run.pool().usage.ack_mode, run.config().commit), (1, AckMode::Batch, CommitMode::Sync));
    for key in ["consumer.enable-auto-commit", "listener.concurrency", "listener.ack-mode"] {
        assert!(run.fate(&format!("spring.kafka.{key}")).contains("binder ignores it"), "{}", run.imported.text);
    }
}

#[test]
fn springs_container_settings_are_played() {
    assert_eq!(case("spring-listener", "idle.properties").summary.evictions, 0);
    assert!(case("spring-listener", "immediate-stop.properties").pool().immediate_stop);
    assert_eq!(case("spring-listener", "long-grace.yaml").pool().shutdown_phase, secs(30));
    let run = case("spring-listener", "mixed.properties");
    assert_eq!((run.pool().usage.ack_mode, run.pool().ack_count), (AckMode::Count, 10_000));
    assert_eq!((run.pool().shutdown_phase, run.limits()[3], run.sets("isolation.level")), (secs(5), 7, false));
    assert!(run.fate("spring.kafka.properties.isolation.level").contains("Boot's default"));
}

#[test]
fn quarkus_has_smallryes_defaults() {
    let run = case("quarkus", "application.properties");
    assert_eq!((run.group(), run.readers(), run.limits()[3]), ("g", vec![("orders", 4)], 50));
    assert_eq!((run.config().commit, run.pool().workers, run.pool().queue), (CommitMode::Async, 1, 100));
}

#[test]
fn compose_services_of_one_group_add_up() {
    assert_eq!(case("compose", "compose.yaml").readers(), [("invoices", 3)]);
}

#[test]
fn keda_counts_only_the_topic_of_its_trigger() {
    let options = Options { partitions: vec![(Some("orders".into()), 4)], ..Options::default() };
    let run = case_with("keda-topic", "manifests.yaml", &options);
    let triggers = &run.pool().autoscale.as_ref().unwrap().triggers;
    let watched: Vec<_> = triggers.iter().map(|one| run.imported.scenario.topic(one.topic.unwrap())).collect();
    assert!(matches!(watched[..], [only] if only.name == "orders" && only.partitions == 4));
}

#[test]
fn kedas_fields_are_played_or_reported() {
    let run = case("keda-fields", "keda.yaml");
    let scaler = run.pool().autoscale.as_ref().unwrap();
    assert_eq!((scaler.idle, scaler.offset_reset_policy), (Some(0), OffsetReset::Earliest));
    let mut fields: Vec<_> = run.unmodelled().iter().filter_map(|key| key.rsplit('.').next()).collect();
    fields.sort_unstable();
    assert_eq!(fields, ["metricType", "partitionLimitation", "scaleToZeroOnInvalidOffset", "tolerance"]);
}

#[test]
fn a_stateful_set_keeps_its_max_unavailable_and_reports_its_liveness_probe() {
    let run = case("statefulset", "sts.yaml");
    let pods = run.pool().kubernetes.as_ref().unwrap();
    assert_eq!((pods.max_unavailable, pods.probe_period), (Amount::Pods(3), secs(30)));
    assert_eq!(run.unmodelled(), ["spec.template.spec.containers[0].livenessProbe"]);
}

#[test]
fn lag_stays_on_its_partition() {
    assert!(case("hot-lag", "describe.txt").line("backlog").starts_with("backlog = [200000]"));
}

#[test]
fn rpks_description_is_read() {
    let run = case("rpk", "rpk.txt");
    assert_eq!((run.group(), run.members(), run.assignors().as_str()), ("billing", 3, "cooperative-sticky"));
    assert_eq!(run.topics(), [("invoices", 2, 9)]);
}

#[test]
fn only_consumer_keys_reach_a_connect_sink() {
    let run = case("connect-worker", "standalone.properties");
    assert_eq!(run.limits(), [45_000, 3_000, 300_000, 500]);
    assert!(run.fate("session.timeout.ms").contains("only those under `consumer.`"));
    let run = case("connector", "connector.yaml");
    assert_eq!((run.group(), run.readers(), run.limits()[3]), ("connect-archive", vec![("invoices", 6)], 80));
    assert_eq!((run.pool().client, run.config().auto_offset_reset), (Client::Java, OffsetReset::Earliest));
}

#[test]
fn what_is_unsupported_is_refused_by_name() {
    let refused = case("unsupported", "consumer-protocol.properties server.properties").notes(Severity::Refused);
    assert!(refused[0].contains("3.5 broker does not have the consumer protocol"), "{refused:?}");
    let refused = with_files("unsupported", "share.properties", |files| refusal(files, &Options::default()));
    assert!(refused.contains("a share group"));
}
