//! Files that are easily misread, and settings that do not do what they seem to.

use rebalance_sim_import::{Options, Severity};
use scenario::Client;

use crate::support::{file, group, import, import_with, refusal};

#[test]
fn hocon_blocks_keep_a_producers_settings_apart() {
    let text =
        "akka.kafka.consumer {\n  kafka-clients {\n    group.id = \"billing\"\n    max.poll.records = 100 # tuned
    session.timeout.ms = 20000 // too\n  }\n}\nakka.kafka.producer = {\n  request.timeout.ms = 5000\n}";
    let run = import("application.conf", text);
    assert_eq!((run.group(), run.limits()), ("billing", [20_000, 3_000, 300_000, 100]));
    assert!(!run.sets("request.timeout.ms") && run.imported.notes.len() == 1, "{}", run.imported.text);
    run.says("settings of Alpakka");
}

#[test]
fn toml_numbers_may_have_underscores() {
    assert_eq!(import("app.toml", "[kafka]\ngroup_id = \"g\"\nsession_timeout_ms = 10_000").limits()[0], 10_000);
}

#[test]
fn a_retry_section_is_a_consumer_if_it_names_a_group() {
    let text = "kafka:\n  main: {group-id: a, topic: in}\n  retry: {group-id: b, topic: again, max-poll-records: 1}";
    assert!(refusal(&[("a.yml", text)], &Options::default()).contains("several groups: a, b"));
    let run = import_with(&[("a.yml", text)], &group("b"));
    assert_eq!((run.topic_names(), run.limits()[3]), (vec!["again"], 1));
    let run = import("a.yml", &text.replace("group-id: b, ", ""));
    assert_eq!((run.topic_names(), run.limits()[3]), (vec!["in"], 500));
}

#[test]
fn a_random_instance_id_makes_a_restart_wait_out_the_session() {
    let restart = |id: &str| {
        let text = format!("spring.kafka.consumer.group-id=g\nspring.kafka.properties.group.instance.id={id}");
        import_with(
            &[("application.properties", &text)],
            &Options { consumers: Some(3), startup_time: Some(0.0), ..Options::default() },
        )
    };
    let random = restart("${HOSTNAME}-${random.uuid}");
    assert!(random.summary.longest_stall_ms > 40_000, "{}", random.imported.text);
    assert!(random.notes(Severity::Warning)[0].contains("new at every start"));
    assert!(restart("${HOSTNAME}").summary.longest_stall_ms < 11_000);
}

#[test]
fn a_key_that_kafka_would_ignore_is_named_and_left_out() {
    let own = "max.poll.intervall.ms=600000\nsession.timeout=10000\ngroup.id=g\nlinger.ms=5\n";
    let run = import("c.properties", &format!("{own}bootstrap.servers=b:9092\nkey.deserializer=a.B"));
    let warnings = run.notes(Severity::Warning);
    assert_eq!((run.limits(), warnings.len()), ([45_000, 3_000, 300_000, 500], 2), "{warnings:?}");
    assert!(warnings[0].contains("`max.poll.interval.ms`") && warnings[1].contains("`session.timeout.ms`"));
    assert_eq!(import("c.properties", own).limits()[0], 10_000, "an application's own file has its own spellings");
}

#[test]
fn a_web_servers_timeouts_are_not_taken_for_kafkas() {
    let run = import(".env", "KAFKA_GROUP_ID=g\nSESSION_TIMEOUT=900000\nREQUEST_TIMEOUT_MS=2000\nMAX_POLL_RECORDS=7");
    assert_eq!((run.limits(), run.sets("request.timeout.ms")), ([45_000, 3_000, 300_000, 7], false));
    run.says("`SESSION_TIMEOUT` is left out");
    assert!(!import(".env", "SPRING_KAFKA_CONSUMER_GROUP_ID=g\nREQUEST_TIMEOUT_MS=2000").sets("request.timeout.ms"));
}

#[test]
fn springs_variables_show_the_client_in_a_compose_file() {
    let text = "services:\n  app:\n    environment:\n      - SPRING_KAFKA_CONSUMER_GROUP_ID=g";
    assert_eq!(import("compose.yml", text).pool().client, Client::Spring);
}

#[test]
fn a_dotnet_environment_wins_over_the_base_file_in_any_order() {
    let files = [
        ("appsettings.Development.json", r#"{"Kafka": {"SessionTimeoutMs": 10000}}"#),
        ("appsettings.Production.json", r#"{"Kafka": {"SessionTimeoutMs": 20000}}"#),
        ("appsettings.json", r#"{"Kafka": {"GroupId": "g", "SessionTimeoutMs": 30000}}"#),
    ];
    let profile = |name: &str| Options { profile: Some(name.into()), ..Options::default() };
    assert_eq!(import_with(&files[1..], &Options::default()).limits()[0], 20_000);
    assert_eq!(import_with(&files, &profile("Development")).limits()[0], 10_000);
    assert_eq!(import_with(&files, &profile("default")).limits()[0], 30_000);
    assert!(refusal(&files, &Options::default()).contains("several profiles: development, production"));
}

#[test]
fn what_is_not_read_or_not_modelled_is_named() {
    import("c.properties", "offset.storage.topic=offsets\nmax.poll.records=10").says("Kafka Connect");
    let rollout = "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nspec: {replicas: 6}";
    let run = import_with(&[("c.properties", "group.id=g"), ("r.yaml", rollout)], &Options::default());
    assert_eq!(run.unmodelled(), ["Rollout"]);
    let joined = format!("group.id=g\n{}", file("samples", "describe-offsets-owner.txt"));
    import("stdin", &joined).says("as a file of their own");
}

#[test]
fn a_cloud_stream_binding_has_its_own_properties_over_the_defaults() {
    let text = "spring.cloud.stream:
  default.group: shared
  bindings: {f-in-0.destination: placed, f-out-0.destination: done}
  kafka:
    binder.configuration: {max.poll.records: 9, heartbeat.interval.ms: 1000}
    bindings.f-in-0.consumer.configuration: {max.poll.records: 7}
    bindings.other-in-0.consumer.configuration: {session.timeout.ms: 9000}
    default.consumer.configuration: {max.poll.records: 8, max.poll.interval.ms: 900000}";
    let run = import("application.yml", text);
    assert_eq!((run.group(), run.topic_names()), ("shared", vec!["placed"]));
    assert_eq!(run.limits(), [45_000, 1_000, 900_000, 7]);
}

#[test]
fn a_pre_stop_hook_counts_only_if_its_sleeps_are_plain() {
    let with = |script: &str| {
        let container = format!("{{name: a, lifecycle: {{preStop: {{exec: {{command: [sh, -c, '{script}']}}}}}}}}");
        let manifest =
            format!("apiVersion: v1\nkind: Deployment\nspec: {{template: {{spec: {{containers: [{container}]}}}}}}");
        import_with(&[("c.properties", "group.id=g"), ("d.yaml", &manifest)], &Options::default())
    };
    with("sleep 0.5; sleep 2").says("pre_stop = \"2.5s\"");
    with("while test -f busy; do sleep 1; done").says("cannot tell how long");
    with("sleep 1; sleep $DRAIN").says("cannot tell how long");
}
