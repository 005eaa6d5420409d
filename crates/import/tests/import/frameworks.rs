//! Listeners in code, and frameworks with rules of their own.

use rebalance_sim_import::Options;
use scenario::Amount;

use crate::support::{group, import, import_with, refusal, secs};

const SETTINGS: (&str, &str) = ("application.properties", "spring.kafka.consumer.group-id=g\nthreads=4\nin=a,b");

#[test]
fn a_listeners_attributes_are_read_from_literals_constants_and_placeholders() {
    let code = r##"class L {
  // @KafkaListener(topics = "old")
  @KafkaListener(topics = {Names.PAID, Names.PREFIX + "sent"}, concurrency = "${threads}",
      properties = {"max.poll.records=7"})
  void a() {}
  @KafkaListener(topics = "#{'${in}'.split(',')}") void b() {}
  @KafkaListener(id = "audit", topics = "trail") void c() {}
}"##;
    let names = r#"interface Names { String PREFIX = "x-"; String PAID = PREFIX + "paid"; }"#;
    let files = [SETTINGS, ("L.java", code), ("Names.java", names)];
    assert!(refusal(&files, &Options::default()).contains("several groups: audit, g"));
    let run = import_with(&files, &group("g"));
    assert_eq!(run.readers(), [("a", 1), ("b", 1), ("x-paid", 4), ("x-sent", 4)]);
    let pools = &run.imported.scenario.pools;
    assert_eq!(pools.iter().map(|pool| pool.config.max_poll_records).collect::<Vec<_>>(), [7, 7, 500]);
}

#[test]
fn kotlin_and_an_exponential_back_off_are_read() {
    let code = r#"@KafkaListener(topics = ["\${in}"], groupId = "k")
fun on() {}
fun handler() = DefaultErrorHandler(ExponentialBackOffWithMaxRetries(4).apply {
    initialInterval = 1_000L
    multiplier = 2.0
})"#;
    let run = import_with(&[SETTINGS, ("L.kt", code)], &Options::default());
    let errors = &run.pool().errors;
    assert_eq!((run.group(), run.topic_names()), ("k", vec!["a", "b"]));
    assert_eq!((errors.attempts, errors.backoff, errors.multiplier), (5, secs(1), 2.0));
}

#[test]
fn what_code_computes_is_reported() {
    let code = r##"@RetryableTopic(attempts = "3") @KafkaListener(topics = "#{names.all()}") void a() {}
  void b() { factory.setConcurrency(3); props.put(ConsumerConfig.MAX_POLL_RECORDS_CONFIG, 5); }
  Object c() { return new DefaultErrorHandler(new FixedBackOff(delay(), 2)); }"##;
    let run = import_with(&[SETTINGS, ("L.java", code)], &Options::default());
    let expected = [
        "@KafkaListener.topics",
        "@RetryableTopic",
        "ConsumerConfig.MAX_POLL_RECORDS_CONFIG",
        "setConcurrency",
        "DefaultErrorHandler",
        "FixedBackOff",
    ];
    assert_eq!(run.unmodelled(), expected);
}

#[test]
fn a_quarkus_channel_wins_over_the_connector_and_a_profile_over_the_rest() {
    let text = "quarkus.application.name=shop\nkafka.max.poll.records=1\nkafka.session.timeout.ms=9000
%prod.mp.messaging.incoming.in.topic=live\nmp.messaging.incoming.in.topic=t\n%dev.mp.messaging.incoming.in.topic=toy
mp.messaging.connector.smallrye-kafka.max.poll.records=2\nmp.messaging.incoming.in.max.poll.records=3";
    let run = import("application.properties", text);
    assert_eq!((run.group(), run.topic_names(), run.limits()), ("shop", vec!["live"], [9_000, 3_000, 300_000, 3]));
}

#[test]
fn a_connectors_overrides_win_over_its_workers_and_a_source_is_refused() {
    let worker =
        "group.id=cluster\noffset.storage.topic=o\nconsumer.max.poll.records=5\nconsumer.session.timeout.ms=9000";
    let sink =
        r#"{"name": "s", "config": {"connector.class": "X", "topics": "t", "consumer.override.max.poll.records": 6}}"#;
    let run = import_with(&[("sink.json", sink), ("worker.properties", worker)], &Options::default());
    assert_eq!((run.group(), run.limits()), ("connect-s", [9_000, 3_000, 300_000, 6]));
    assert!(refusal(&[("s.properties", "name=s\nconnector.class=X")], &Options::default()).contains("Kafka Connect"));
}

#[test]
fn a_connectors_name_is_not_cut_or_lost_in_silence() {
    let sink = |name| import("s.json", &format!(r#"{{"name": {name}, "connector.class": "X", "topics": "t"}}"#));
    sink(r#""my sink""#).says("is read only up to those");
    for name in ["null", r#""""#] {
        assert!(sink(name).fate("name").contains("the group is not known"));
    }
}

#[test]
fn a_sink_skips_no_record_and_commits_by_its_workers_flush_interval() {
    let sink = ("s.properties", "name=s\nconnector.class=X\ntopics=t\nconsumer.override.auto.commit.interval.ms=1000");
    let worker = ("w.properties", "offset.storage.topic=o\noffset.flush.interval.ms=10000");
    for (files, interval) in [(&[sink][..], 60), (&[sink, worker], 10)] {
        let run = import_with(files, &Options::default());
        assert_eq!(run.config().auto_commit_interval, secs(interval));
        assert_eq!((run.pool().errors.attempts, run.pool().errors.retry), (u32::MAX, scenario::Retry::Pause));
    }
}

#[test]
fn the_binder_has_its_own_rules_for_acks_commits_and_concurrency() {
    let binding = |common: &str, kafkas: &str| {
        let text = format!(
            "spring.cloud.stream:\n  bindings.p-in-0: {{group: g, {common}}}\n  kafka.bindings.p-in-0.consumer: {{{kafkas}}}"
        );
        let wide = common.contains("wide").then(|| (Some("wide".into()), 12));
        let partitions = [(None, 4)].into_iter().chain(wide).collect();
        import_with(&[("application.yml", &text)], &Options { partitions, ..Options::default() })
    };
    let batches = binding("destination: t, consumer.batch-mode: true", "ack-mode: RECORD");
    assert!(batches.imported.notes.is_empty() && !batches.imported.text.contains("ack_mode ="));
    let automatic = binding("destination: t", "configuration.enable.auto.commit: true");
    assert_eq!(automatic.config().auto_commit_interval.ms(), 100);
    assert_eq!(binding("destination: t, consumer.concurrency: 10", "").members(), 4);
    assert_eq!(binding("destination: 't,wide', consumer.concurrency: 10", "").readers(), [("t", 4), ("wide", 10)]);
    assert_eq!(binding("destination: 't,u', consumer: {concurrency: 10, multiplex: true}", "").members(), 8);
}

#[test]
fn a_budget_and_a_toleration_give_their_keys() {
    let text = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec:\n  template:
    metadata: {labels: {app: a}}
    spec:
      tolerations: [{key: gpu}, {key: node.kubernetes.io/unreachable, effect: NoExecute, tolerationSeconds: 20}]
      containers: [{env: [{name: KAFKA_GROUP_ID, value: g}]}]
---\napiVersion: policy/v1\nkind: PodDisruptionBudget\nspec: {minAvailable: 50%, selector: {matchLabels: {app: a}}}
---\napiVersion: policy/v1\nkind: PodDisruptionBudget\nspec: {maxUnavailable: 9, selector: {matchLabels: {app: b}}}";
    let run = import("all.yaml", text);
    let pods = run.pool().kubernetes.as_ref().unwrap();
    assert_eq!(pods.node_toleration, secs(20));
    assert_eq!(pods.disruption_budget.as_ref().unwrap().min_available, Some(Amount::Percent(50)));
}

#[test]
fn a_compose_file_gives_its_brokers_settings_and_no_servers_group() {
    let text = "services:
  kafka: {image: apache/kafka, environment: {KAFKA_NODE_ID: 1, KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0}}
  connect: {image: c, environment: {BOOTSTRAP_SERVERS: k, GROUP_ID: cluster, OFFSET_STORAGE_TOPIC: o}}
  app: {build: ., scale: 2, environment: [BATCH=8]}";
    let settings = "spring.kafka.consumer: {group-id: g, max-poll-records: '${BATCH:1}'}";
    let run = import_with(&[("compose.yml", text), ("application.yml", settings)], &Options::default());
    assert_eq!((run.group(), run.members(), run.limits()[3]), ("g", 2, 8));
    assert_eq!(run.imported.scenario.broker.initial_rebalance_delay, secs(0));
}

#[test]
fn a_flag_that_would_be_ignored_is_an_error() {
    let refused = |options| refusal(&[SETTINGS], &options);
    assert!(refused(Options { no_replay: true, ..Options::default() }).contains("--no-replay"));
    assert!(refused(Options { profile: Some("prod".into()), ..Options::default() }).contains("no profile `prod`"));
}

#[test]
fn an_output_binding_with_a_group_is_no_member() {
    let text = "spring.cloud.stream.bindings:
  orders: {destination: a, group: g}
  check-out: {destination: b, group: g, consumer.concurrency: 2}
  ordersOutput: {destination: a, group: g}
  audit: {destination: c, group: g, producer.partition-count: 3}";
    let run = import("application.yml", text);
    assert_eq!(run.readers(), [("a", 1), ("b", 2)]);
    assert!(run.fate("spring.cloud.stream.bindings.ordersOutput.group").contains("looks like an output"));
}

#[test]
fn a_condition_on_a_listener_is_reported() {
    let code = r#"@Profile("eu") @ConditionalOnProperty("on") class L { @KafkaListener(topics = "t") void a() {} }"#;
    let run = import_with(&[SETTINGS, ("L.java", code)], &Options::default());
    assert_eq!(run.unmodelled(), ["@ConditionalOnProperty", "@Profile"]);
}

#[test]
fn an_empty_group_is_reported() {
    let run = import("application.properties", "spring.kafka.consumer.group-id=${GROUP:}");
    assert_eq!(run.unmodelled(), ["spring.kafka.consumer.group-id"]);
}

#[test]
fn groups_that_code_computes_are_not_merged() {
    let code = r##"@KafkaListener(topics = "a", groupId = "#{own.groups['a']}") void a() {}
  @KafkaListener(topics = "b", groupId = "#{own.groups['b']}") void b() {}"##;
    assert!(refusal(&[("L.java", code)], &Options::default()).contains("{own.groups.a}, {own.groups.b}"));
}

#[test]
fn the_binder_ignores_record_acks_in_batch_mode() {
    let text = "spring.cloud.stream:
  bindings.on-in-0: {destination: t, group: g, consumer.batch-mode: true}
  kafka.bindings.on-in-0.consumer.ack-mode: RECORD";
    let run = import("application.yml", text);
    assert!(run.imported.notes.is_empty(), "{:?}", run.imported.notes);
    run.says("the binder ignores RECORD in batch mode");
}

#[test]
fn a_binder_that_may_not_be_kafkas_gets_a_warning() {
    let text = "spring.cloud.stream.bindings.on-in-0: {destination: t, group: g}\nspring.rabbitmq.host: mq";
    import("application.yml", text).says("no setting shows that Cloud Stream's binder is Kafka's");
}

#[test]
fn the_default_profile_alone_needs_no_choice() {
    let text = "spring.config.activate.on-profile: default\nspring.kafka.consumer.group-id: g";
    assert_eq!(import("application.yml", text).group(), "g");
}
