//! What a file says by its layout is read, or else named in a warning.

use rebalance_sim_import::{Options, Severity};

use crate::support::{group, import, import_with, refusal};

#[test]
fn a_slip_in_a_manifests_kind_is_named() {
    let with = |head: &str| {
        let manifest = format!("{head}\nmetadata: {{name: app}}\nspec: {{replicas: 5}}");
        import_with(&[("c.properties", "group.id=g"), ("app.yaml", &manifest)], &Options::default())
    };
    for kind in ["deployment", "DEPLOYMENT", "Deploymnet"] {
        let run = with(&format!("apiVersion: apps/v1\nkind: {kind}"));
        assert_eq!(run.members(), 5);
        run.says("exactly `kind: Deployment`");
    }
    with("apiVersion: apps/v1\nKind: Deployment").says("app.yaml:1: this object has no `kind`");
    assert_eq!(with("apiVersion: example.org/v1\nkind: XDeployment").members(), 1);
}

#[test]
fn a_map_of_topics_gives_those_that_are_not_outputs() {
    let spring = "spring.kafka.consumer.group-id: g\napp.topics:\n  payments: paid\n  refunds: {name: refunded}\n  \
        dlq: dead\n  partitions: 3\n  password: FAKE-SECRET";
    let run = import("application.yml", spring);
    assert_eq!(run.topic_names(), ["paid", "refunded"]);
    run.says("left out: `app.topics.dlq`;");
    let dotnet = r#"{"Kafka": {"GroupId": "g", "Topics": {"Orders": "placed"}}}"#;
    assert_eq!(import("appsettings.json", dotnet).topic_names(), ["placed"]);
}

#[test]
fn a_map_of_topics_gives_way_to_the_consumers_own_topic() {
    let run = import("app.yml", "kafka: {group-id: g, topic: placed}\napp.topics.audit: audited");
    assert_eq!(run.topic_names(), ["placed"]);
    run.says("left out: `app.topics.audit`");
}

#[test]
fn micronauts_sections_are_groups() {
    let text = "kafka:\n  bootstrap.servers: b:9092\n  consumers:\n    default: {max.poll.records: 50}\n    \
        order-group: {session.timeout.ms: 20000}\n    audit: {max.poll.records: 7}";
    let files = [("application.yml", text)];
    assert!(refusal(&files, &Options::default()).contains("audit, order-group"));
    assert_eq!(import_with(&files, &group("order-group")).limits(), [20_000, 3_000, 300_000, 50]);
    assert_eq!(import_with(&files, &group("audit")).limits(), [45_000, 3_000, 300_000, 7]);
}

#[test]
fn compose_replicas_count_for_their_own_service() {
    let web = "services:\n  web: {deploy: {replicas: 9}}\n  app:\n    environment: [KAFKA_GROUP_ID=g]\n";
    let run = import("compose.yml", &format!("{web}    deploy:\n      replicas: ${{N:-4}}"));
    assert_eq!((run.members(), run.notes(Severity::Warning)), (4, vec![]));
    assert!(import("compose.yml", web).fate("services.web.deploy.replicas").contains("shows no consumer"));
}

#[test]
fn described_topics_give_partition_counts_and_no_subscription() {
    let list = "Topic: placed\tTopicId: abc\tPartitionCount: 7\tReplicationFactor: 3\tConfigs: \n\
        \tTopic: placed\tPartition: 0\tLeader: 1\tReplicas: 1\tIsr: 1\n\
        Topic:other\tPartitionCount:5\tReplicationFactor:1\tConfigs:";
    let with = |settings, options: &Options| import_with(&[("topics.txt", list), ("c.properties", settings)], options);
    let run = with("group.id=g\ntopic=placed", &Options::default());
    assert_eq!(run.topics(), [("placed", 7, 0)]);
    assert!(run.line("partitions").contains("topics.txt:1"));
    with("group.id=g", &Options::default()).says("topics.txt is left out");
    let rated = Options { rates: vec![(Some("other".into()), 10.0)], ..Options::default() };
    assert_eq!(with("group.id=g", &rated).topics(), [("other", 5, 0)]);
}

#[test]
fn a_consumers_section_that_is_tied_to_no_group_is_named() {
    let run = import("app.toml", "[kafka]\ngroup_id = \"g\"\n[consumers.x]\nsession_timeout_ms = 9000");
    run.says("`consumers.x.session_timeout_ms` is left out");
}
