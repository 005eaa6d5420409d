use rebalance_sim_import::{Options, Severity};
use scenario::{Amount, Strategy};

use crate::support::{group, import, import_with, refusal, secs};

/// As `kubectl get -o yaml` prints it.
const LIST: &str = r#"apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"env":[{"name":"KAFKA_PASSWORD","value":"FAKE-SECRET"}]}
    name: web
    resourceVersion: "1"
  spec:
    replicas: 9
    template: {spec: {containers: [{name: web, env: [{name: SESSION_TIMEOUT, value: "3600"}]}]}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: orders, namespace: shop}
  spec:
    replicas: 3
    strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
    template:
      spec:
        containers:
        - name: app
          args: [--spring.profiles.active=prod]
          env:
          - name: BATCH
            valueFrom: {configMapKeyRef: {name: orders, key: batch}}
          lifecycle: {preStop: {sleep: {seconds: 4}}}
          volumeMounts: [{name: config, mountPath: /config}]
        volumes: [{name: config, configMap: {name: orders}}]
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: orders, namespace: shop}
  data:
    batch: "25"
    application.yaml: |
      spring.kafka.consumer:
        group-id: orders-v2
        max-poll-records: ${BATCH:100}
    application-prod.properties: "spring.kafka.listener.concurrency=2\nspring.datasource.password=FAKE-SECRET\n"
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: orders, namespace: staging}
  data: {batch: "1"}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: keda-hpa-orders, namespace: shop}
  spec:
    scaleTargetRef: {name: orders}
    maxReplicas: 8
    metrics: [{external: {metric: {name: s0-kafka-placed}, target: {averageValue: "700"}}}]
- apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: orders, namespace: shop}
  spec:
    scaleTargetRef: {name: orders}
    minReplicaCount: 2
    maxReplicaCount: 8
    triggers: [{type: kafka, metadata: {consumerGroup: orders-v2, topic: placed, lagThreshold: "700"}}]
"#;

fn deployment(name: &str, spec: &str, container: &str) -> String {
    format!(
        r#"{{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {{"name": "{name}"}},
        "spec": {{{spec} "template": {{"spec": {{"containers": [{{{container}}}]}}}}}}}}"#
    )
}

#[test]
fn a_list_gives_the_one_consumer_with_its_config_map_and_scaler() {
    let run = import("stdin", LIST);
    assert_eq!((run.group(), run.pool().count, run.members()), ("orders-v2", 3, 6));
    assert_eq!((run.limits(), run.topic_names()), ([45_000, 3_000, 300_000, 25], vec!["placed"]));
    let (pods, scaler) = (run.pool().kubernetes.as_ref().unwrap(), run.pool().autoscale.as_ref().unwrap());
    assert_eq!((pods.max_surge, pods.max_unavailable, pods.pre_stop), (Amount::Pods(1), Amount::Pods(0), secs(4)));
    assert_eq!((scaler.min, scaler.max, scaler.lag_threshold, scaler.allow_idle_consumers), (2, 8, 700, false));
    assert!(run.line("\"max.poll.records\"").ends_with("# stdin:40"));
    assert!(run.notes(Severity::Warning).is_empty());
}

#[test]
fn a_containers_variables_fill_the_placeholders_of_a_separate_file() {
    let spring = "spring.kafka.consumer:\n  group-id: ${KAFKA_GROUP_ID:local}-v2\n  properties.group.instance.id: ${HOSTNAME:dev}";
    let manifest = deployment("app", r#""replicas": 2,"#, r#""env": [{"name": "KAFKA_GROUP_ID", "value": "orders"}]"#);
    let run = import_with(&[("application.yml", spring), ("app.json", &manifest)], &Options::default());
    assert_eq!((run.group(), run.config().instance_id.as_deref()), ("orders-v2", Some("{member}")));
    assert!(run.pool().kubernetes.is_some() && run.members() == 2);
}

#[test]
fn several_workloads_are_told_apart_by_group_or_by_name() {
    let arguments = |group| format!(r#""args": ["--group", "{group}", "--consumer-property", "max.poll.records=9"]"#);
    let one = deployment("one", r#""strategy": {"type": "Recreate"},"#, &arguments("a"));
    let (two, canary) = (deployment("two", "", &arguments("b")), deployment("canary", "", &arguments("b")));
    let files = [("1.json", &*one), ("2.json", &two), ("3.json", &canary)];
    assert!(refusal(&files, &Options::default()).contains("several groups: a, b"));
    assert!(refusal(&files, &group("b")).contains("several workloads: two, canary"));
    let run = import_with(&files, &group("a"));
    assert_eq!((run.pool().kubernetes.as_ref().unwrap().strategy, run.limits()[3]), (Strategy::Recreate, 9));
    assert_eq!(import_with(&files, &Options { workload: Some("canary".into()), ..Options::default() }).group(), "b");
}

#[test]
fn members_and_replicas_give_the_consumers_in_a_pod_or_a_conflict() {
    let state = "GROUP COORDINATOR (ID) ASSIGNMENT-STRATEGY STATE #MEMBERS\ng b:9092 (1) range Stable 12";
    for (replicas, count, conflicts) in [(4, 4, 0), (5, 12, 1)] {
        let manifest = deployment("app", &format!(r#""replicas": {replicas},"#), "");
        let run = import_with(&[("app.json", &manifest), ("state.txt", state)], &Options::default());
        assert_eq!((run.pool().count, run.members(), run.notes(Severity::Warning).len()), (count, 12, conflicts));
    }
}

#[test]
fn one_instance_id_for_all_pods_is_reported() {
    let manifest =
        deployment("app", r#""replicas": 3,"#, r#""env": [{"name": "KAFKA_GROUP_INSTANCE_ID", "value": "x"}]"#);
    assert!(
        import("app.json", &manifest).notes(Severity::Refused)[0].contains("all 3 pods have the group.instance.id x")
    );
}

#[test]
fn a_config_map_alone_is_read_as_variables_and_as_files() {
    let text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  KAFKA_GROUP_ID: g\n  consumer.properties: |\n    acme=1\n    max.poll.records=9";
    let run = import("map.yaml", text);
    assert!(run.group() == "g" && run.line("\"max.poll.records\" = 9").ends_with("map.yaml:8"));
}

#[test]
fn scaling_on_cpu_is_said_to_be_left_out() {
    let hpa = "apiVersion: autoscaling/v1\nkind: HorizontalPodAutoscaler\nspec: {scaleTargetRef: {name: app}, minReplicas: 4}";
    let run = import_with(&[("app.json", &deployment("app", "", "")), ("hpa.yaml", hpa)], &Options::default());
    assert_eq!((run.members(), &run.pool().autoscale), (4, &None));
    run.says("the replicas stay fixed");
}

#[test]
fn a_stateful_set_has_its_own_max_unavailable() {
    let set = deployment("app", r#""updateStrategy": {"rollingUpdate": {"maxUnavailable": "50%"}},"#, "");
    let run = import("app.json", &set.replace("Deployment", "StatefulSet"));
    assert_eq!(run.pool().kubernetes.as_ref().unwrap().max_unavailable, Amount::Percent(50));
    run.says("before Kubernetes 1.37");
}

#[test]
fn keda_watches_the_topics_of_its_triggers_each_with_its_threshold() {
    for (second, key) in [(700, "topics"), (50, "triggers")] {
        let scaler = format!(
            "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nspec:\n  scaleTargetRef: {{name: app}}
  minReplicaCount: 2\n  idleReplicaCount: 0\n  triggers:
  - {{type: kafka, metadata: {{consumerGroup: g, topic: a, lagThreshold: '700', offsetResetPolicy: earliest}}}}
  - {{type: kafka, metadata: {{consumerGroup: g, topic: b, lagThreshold: '{second}'}}}}"
        );
        let run =
            import_with(&[("keda.yaml", &scaler), ("c.properties", "group.id=g\ntopics=a,b,c")], &Options::default());
        let (scaler, scenario) = (run.pool().autoscale.as_ref().unwrap(), &run.imported.scenario);
        let watched = scaler.triggers.iter().map(|it| (&*scenario.topic(it.topic.unwrap()).name, it.lag_threshold));
        assert_eq!(watched.collect::<Vec<_>>(), [("a", 700), ("b", second)]);
        assert_eq!((scaler.idle, scaler.offset_reset_policy), (Some(0), trace::OffsetReset::Earliest));
        assert!(run.line(key).contains("keda.yaml:8") && run.notes(Severity::Warning).is_empty());
    }
}

#[test]
fn an_autoscaler_on_another_groups_lag_is_not_played() {
    let text = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}
spec: {template: {spec: {containers: [{env: [{name: KAFKA_GROUP_ID, value: g}, {name: KAFKA_TOPIC, value: t}]}]}}}
---\napiVersion: keda.sh/v1alpha1\nkind: ScaledObject
spec: {scaleTargetRef: {name: a}, triggers: [{type: kafka, metadata: {consumerGroup: h, topic: u, lagThreshold: '5'}}]}";
    let run = import_with(&[("all.yaml", text)], &group("g"));
    assert_eq!((run.topic_names(), run.pool().autoscale.is_some()), (vec!["t"], false));
    assert!(run.unmodelled().contains(&"spec.triggers[0].metadata.lagThreshold"));
    run.says("it watches the group h, not g");
    import_with(&[("all.yaml", text)], &group("h")).says("the autoscaler watches h, but the settings name g");
}

#[test]
fn positional_arguments_are_reported() {
    let reported = |args: &str| {
        let text = format!(
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: a}}
spec: {{template: {{spec: {{containers: [{{args: [{args}], env: [{{name: KAFKA_GROUP_ID, value: g}}]}}]}}}}}}"
        );
        import("a.yaml", &text).unmodelled().contains(&"spec.template.spec.containers[0].args")
    };
    assert!(reported("java, -jar, a.jar, orders, '30000'"));
    assert!(!reported("java, -Xmx1g, -jar, a.jar, --port, '80', --debug=true"));
}
