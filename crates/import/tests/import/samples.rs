//! Invented files in the layouts that users have, each with its own oddities. Every scenario is also run.

use rebalance_sim_import::{Options, Severity};
use scenario::{AckMode, Amount, Autoscale, Client, Kind, Kubernetes, PodManagement, Policy, Ready, Start};
use trace::{CommitMode, Committable, OffsetReset, Protocol, Time};

use crate::support::{Run, file, group, import_with, refusal, secs};

#[track_caller]
fn sample_with(name: &str, options: &Options) -> Run {
    import_with(&[(name, &file("samples", name))], options)
}

#[track_caller]
fn sample(name: &str) -> Run {
    sample_with(name, &Options::default())
}

#[test]
fn java_basic() {
    let run = sample("java-basic.properties");
    assert_eq!((run.group(), run.limits()), ("invoice-mailer", [20_000, 3_000, 300_000, 120]));
    assert_eq!(run.assignors(), "range,cooperative-sticky");
    assert_eq!((run.config().protocol, run.config().commit), (Protocol::Classic, CommitMode::Sync));
    assert!(!run.sets("group.instance.id") && !run.sets("heartbeat.interval.ms"));
    assert!(run.line("\"session.timeout.ms\"").ends_with("# java-basic.properties:10"));
    assert!(["rate", "partitions", "process_time", "count"].iter().all(|key| run.line(key).contains("assumed")));
}

#[test]
fn java_syntax() {
    let run = sample("java-syntax.properties");
    assert_eq!((run.group(), run.limits()), ("stock:sync", [75_000, 4_000, 240_000, 500]));
    assert_eq!(run.assignors(), "sticky,roundrobin");
    assert_eq!(run.config().instance_id.as_deref(), Some("stock-sync-east-1"));
    assert_eq!((run.config().commit, run.config().auto_commit_interval.ms()), (CommitMode::Auto, 2_500));
    assert_eq!(run.imported.scenario.broker.initial_rebalance_delay, secs(3));
}

#[test]
fn java_rejected() {
    let run = sample("java-rejected.properties");
    assert_eq!((run.group(), run.config().protocol), ("fraud-screen", Protocol::Consumer));
    assert_eq!(run.assignors(), "server-range");
    let refused = run.notes(Severity::Refused);
    let expected = [(6, "session.timeout.ms"), (7, "partition.assignment.strategy"), (8, "`10m`"), (9, "`#`")];
    assert_eq!(refused.len(), expected.len());
    for (note, (line, words)) in refused.iter().zip(expected) {
        assert!(note.starts_with(&format!("java-rejected.properties:{line}: ")) && note.contains(words), "{note}");
    }
}

#[test]
fn librdkafka_sections() {
    let run = sample("librdkafka-sections.ini");
    assert_eq!((run.group(), run.pool().client), ("meter-readings", Client::Librdkafka));
    assert_eq!((run.limits(), run.assignors().as_str()), ([18_000, 3_000, 90_000, 1], "cooperative-sticky"));
    let config = run.config();
    assert_eq!((config.commit, config.auto_commit_interval), (CommitMode::Auto, secs(5)));
    assert_eq!(
        (config.policies.commit.committable, config.auto_offset_reset),
        (Committable::Processed, OffsetReset::Earliest)
    );
}

#[test]
fn librdkafka_appsettings() {
    let run = sample("librdkafka-appsettings.json");
    assert_eq!((run.group(), run.pool().client), ("door-audit", Client::Librdkafka));
    assert_eq!((run.limits(), run.assignors().as_str()), ([12_000, 3_000, 420_000, 1], "roundrobin"));
    assert_eq!((run.config().commit, run.topic_names()), (CommitMode::Sync, vec!["badge-swipes"]));
    assert!(run.line("partitions").contains("assumed"));
}

#[test]
fn spring_basic() {
    let run = sample("spring-basic.yml");
    assert_eq!((run.group(), run.limits(), run.members()), ("refund-worker-v3", [25_000, 5_000, 180_000, 40], 3));
    assert_eq!((run.pool().client, run.pool().usage.ack_mode), (Client::Spring, AckMode::Batch));
    assert_eq!((run.config().commit, &run.config().instance_id), (CommitMode::Sync, &None));
    assert_eq!((run.pool().poll_timeout, run.config().request_timeout), (Time::from_ms(1_500), secs(30)));
    let warnings = run.notes(Severity::Warning);
    assert!(warnings[0].contains(":25: `spring.kafka.consumer.session-timeout-ms` has no effect"), "{warnings:?}");
    assert!(warnings[1].contains(":30: group.instance.id is empty, which the Java client refuses"), "{warnings:?}");
}

#[test]
fn spring_profiles() {
    let staging = Options { profile: Some("staging".into()), ..Options::default() };
    for (options, name, records, members) in
        [(Options::default(), "ledger-poster", 25, 4), (staging, "ledger-poster-trial", 1, 1)]
    {
        let run = sample_with("spring-profiles.yml", &options);
        assert_eq!((run.group(), run.limits(), run.members()), (name, [70_000, 2_000, 450_000, records], members));
        assert_eq!(run.assignors(), "cooperative-sticky");
        assert_eq!((run.config().instance_id.as_deref(), run.config().commit), (Some("{member}"), CommitMode::Sync));
        assert!(!run.pool().commit_each_record, "a batch listener acknowledges once a batch");
        run.says("MANUAL_IMMEDIATE in a batch listener");
    }
}

#[test]
fn spring_relaxed() {
    let run = sample("spring-relaxed.properties");
    assert_eq!((run.group(), run.limits(), run.members()), ("seat-holds", [14_000, 2_500, 240_000, 75], 6));
    assert_eq!((run.config().commit, run.config().auto_commit_interval), (CommitMode::Auto, secs(1)));
    assert_eq!((run.assignors().as_str(), run.pool().idle_between_polls.ms()), ("range,cooperative-sticky", 250));
    assert!(run.notes(Severity::Warning)[0].contains("partition-assignment-strategy` has no effect"));
}

#[test]
fn config_dump_spring() {
    let run = sample("config-dump-spring.log");
    assert_eq!((run.group(), run.limits()), ("tariff-cache", [36_000, 9_000, 150_000, 80]));
    assert_eq!((run.assignors().as_str(), &run.config().instance_id), ("range,cooperative-sticky", &None));
    assert_eq!((run.config().commit, run.config().request_timeout), (CommitMode::Sync, secs(30)));
    assert_eq!(run.topic_names(), ["tariffs.day", "tariffs.night"]);
    run.says("version 3.7.1");
}

#[test]
fn config_dump_json() {
    let run = sample("config-dump-json.log");
    assert_eq!((run.group(), run.members(), run.assignors().as_str()), ("gate-events", 2, "uniform"));
    assert_eq!((&run.limits()[2..], run.config().auto_commit_interval), (&[200_000, 64][..], secs(3)));
    assert!(run.imported.notes.is_empty() && !run.sets("heartbeat.interval.ms") && !run.sets("group.instance.id"));
    run.says("The broker sets the session timeout (45000) and the heartbeat interval (5000)");
    run.says("version 4.1.1");
}

#[test]
fn describe_offsets() {
    let name = "describe-offsets.txt";
    let asked = refusal(&[(name, &file("samples", name))], &Options::default());
    assert!(asked.contains("basket-totals, nightly-export") && asked.contains("--group"), "{asked}");

    let active = sample_with(name, &group("basket-totals"));
    assert_eq!((active.members(), active.topics()), (3, vec![("basket.updates", 6, 1_550), ("coupon-grants", 2, 0)]));
    active.says("Never committed, so with no known lag: partition 1.");

    let empty = sample_with(name, &group("nightly-export"));
    assert_eq!((empty.members(), empty.topics()), (0, vec![("basket.updates", 5, 56_401)]));
    assert!(empty.line("partitions").contains("at least"));
}

#[test]
fn describe_offsets_no_group_column() {
    let run = sample("describe-offsets-no-group-column.txt");
    assert_eq!((run.group(), run.members()), ("pager-fanout", 4));
    assert_eq!((run.topics(), run.pool().topics.len()), (vec![("pages", 3, 315), ("pages-retired", 1, 0)], 1));
}

#[test]
fn describe_offsets_owner() {
    let run = sample("describe-offsets-owner.txt");
    assert_eq!((run.group(), run.members(), run.topics()), ("clickpath", 2, vec![("web_clicks", 4, 255)]));
    run.says("no known lag: partition 1.");
}

#[test]
fn describe_members_state() {
    let run = sample("describe-members-state.txt");
    assert_eq!((run.group(), run.topics()), ("route-planner", vec![("road-closures", 2, 0), ("van.positions", 8, 0)]));
    let pools = run.imported.scenario.pools.iter().map(|pool| (pool.count, pool.config.instance_id.is_some()));
    assert_eq!(pools.collect::<Vec<_>>(), [(2, true), (1, false)]);
    assert_eq!((run.assignors().as_str(), run.config().protocol), ("cooperative-sticky", Protocol::Classic));
    run.says("state was Stable");
}

#[test]
fn describe_members_state_4x() {
    let run = sample("describe-members-state-4x.txt");
    assert_eq!((run.group(), run.members(), run.assignors().as_str()), ("photo-resize", 3, "uniform"));
    assert_eq!(run.topics(), [("redo", 2, 0), ("uploads", 6, 0)]);
    run.says("state was Reconciling, at group epoch 12");
}

#[test]
fn k8s_deployment() {
    let run = sample("k8s-deployment.yaml");
    assert_eq!((run.group(), run.members(), run.limits()), ("label-printer", 10, [28_000, 7_000, 300_000, 30]));
    assert_eq!(run.topic_names(), ["labels.domestic", "labels.export"]);
    let pods = Kubernetes {
        min_ready: secs(5),
        ready: Ready::Consuming,
        probe_delay: secs(20),
        probe_period: secs(5),
        grace_period: secs(50),
        pre_stop: secs(8),
        ..Kubernetes::default()
    };
    assert_eq!(run.pool().kubernetes, Some(pods));
    assert!(run.notes(Severity::Warning)[0].contains("max.poll.interval.ms is unresolved"));
    assert!(!run.sets("max.poll.interval.ms") && run.summary.rollout_ms.is_some());
}

#[test]
fn k8s_statefulset() {
    let run = sample("k8s-statefulset.yaml");
    assert_eq!((run.group(), run.pool().count, run.members()), ("price-index", 4, 8));
    assert_eq!((run.limits(), run.assignors().as_str()), ([120_000, 10_000, 300_000, 150], "cooperative-sticky"));
    assert_eq!((run.config().instance_id.as_deref(), run.pool().commit_each_record), (Some("{member}"), true));
    let pods = Kubernetes {
        kind: Kind::StatefulSet,
        max_unavailable: Amount::Pods(1),
        pod_management: PodManagement::Parallel,
        consumers_per_pod: 2,
        ..Kubernetes::default()
    };
    assert_eq!((run.pool().name.as_str(), &run.pool().kubernetes), ("price-index", &Some(pods)));
    assert_eq!(run.summary.evictions, 0);
}

#[test]
fn k8s_helm_template() {
    let name = "k8s-helm-template.yaml";
    let said = refusal(&[(name, &file("samples", name))], &Options::default());
    assert!(said.contains(":4: this is an unrendered Helm template") && said.contains("helm template"), "{said}");
}

#[test]
fn k8s_hpa() {
    let run = sample("k8s-hpa.yaml");
    assert_eq!((run.group(), run.pool().name.as_str()), ("ticket-scan", "ticket-scan"));
    assert_eq!(run.topic_names(), ["gate.scans"]);
    let autoscale = Autoscale {
        min: 2,
        max: 14,
        lag_threshold: 2_000,
        allow_idle_consumers: true,
        scale_up: Some(vec![Policy { change: Amount::Pods(3), every: secs(30) }]),
        scale_down: Some(vec![Policy { change: Amount::Percent(20), every: secs(60) }]),
        scale_down_window: Some(secs(420)),
        ..Autoscale::default()
    };
    assert_eq!(run.pool().autoscale, Some(autoscale));
}

#[test]
fn keda_scaledobject() {
    let run = sample("keda-scaledobject.yaml");
    assert_eq!((run.group(), run.topic_names(), run.members()), ("thumbnailer", vec!["media.ingest"], 1));
    let autoscale = Autoscale {
        triggers: vec![scenario::Trigger { topic: Some(trace::TopicId(0)), lag_threshold: 250, activation_lag: 10 }],
        max: 24,
        lag_threshold: 250,
        activation_lag: 10,
        polling_interval: secs(10),
        cooldown: secs(90),
        offset_reset_policy: trace::OffsetReset::Earliest,
        scale_down_window: Some(secs(180)),
        ..Autoscale::default()
    };
    assert_eq!((&run.pool().autoscale, &run.pool().kubernetes), (&Some(autoscale), &Some(Kubernetes::default())));
}

#[test]
fn client_rebalance() {
    let run = sample("client-rebalance.log");
    assert_eq!((run.group(), run.members(), run.assignors().as_str()), ("depot-router", 3, "range"));
    assert_eq!((run.topics(), &run.config().instance_id), (vec![("depot-scans-01", 6, 0)], &None));
    assert!(run.line("\"max.poll.interval.ms\" = 120000").contains("an estimate"));
    assert_eq!((run.events(), run.summary.evictions), (vec!["block worker-2 at 30 for 148".to_owned()], 1));
    run.says("generations 14 to 16");
    run.says("1 poll timeout, 1 failed commit, 2 partitions lost");
    run.says("10:04:13.391");
}

#[test]
fn broker_rebalance() {
    let name = "broker-rebalance.log";
    assert!(refusal(&[(name, &file("samples", name))], &Options::default()).contains("console-consumer-40417"));
    let run = sample_with(name, &group("loyalty-points"));
    assert_eq!((run.members(), run.limits()[0], run.limits()[2]), (3, 24_000, 210_000));
    assert_eq!((run.assignors().as_str(), &run.config().instance_id), ("range,cooperative-sticky", &None));
    assert_eq!(run.events(), ["scale to 4 at 30", "stop worker-2 at 39", "crash worker-1 at 55"]);
    assert_eq!((run.summary.generations, run.summary.evictions), (3, 1));
    run.says("the files name no topic");
}

#[test]
fn broker_rebalance_4x() {
    let run = sample("broker-rebalance-4x.log");
    assert_eq!((run.group(), run.assignors().as_str()), ("sensor-rollup", "uniform"));
    assert_eq!((run.imported.scenario.start, run.members()), (Start::Cold, 1));
    assert_eq!(run.events(), ["scale to 2 at 3", "scale to 3 at 9", "crash worker-1 at 177", "stop worker-2 at 372"]);
    assert_eq!((run.summary.evictions, run.summary.lost), (1, 0));
    run.says("epochs 1 to 5, 3 joins, 1 clean leave, 1 session timeout; members: 3 at the peak, 1 at the end");
    run.says("the files name no topic");
}
