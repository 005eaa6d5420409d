//! Kubernetes' and KEDA's fields for the settings of a pool.

use scenario::{Amount, Autoscale, Kind, Kubernetes, Pool, Ready, Scenario};
use trace::Time;

use super::yaml::Yaml;

const CONTAINER: &str = "spec.template.spec.containers.- name: CONTAINER";
const BEHAVIOR: &str = "spec.advanced.horizontalPodAutoscalerConfig.behavior";

/// The path of a map, and a line in it.
type Field = (String, String);

/// What differs in the Deployment or the StatefulSet. A pool that runs in another has none of its own.
pub(super) fn workload(old: &Pool, new: &Pool) -> Vec<String> {
    let fields = |pool: &Pool| {
        pool.kubernetes.as_ref().filter(|_| pool.runs_in.is_none()).map(|pods| workload_fields(pool.count, pods))
    };
    changed(fields(old), fields(new))
}

/// What differs in the ScaledObject.
pub(super) fn scaled_object(scenario: &Scenario, old: &Pool, new: &Pool) -> Vec<String> {
    let fields = |pool: &Pool| pool.autoscale.as_ref().map(|scaler| scaler_fields(scenario, scaler));
    changed(fields(old), fields(new))
}

fn changed(old: Option<Vec<Field>>, new: Option<Vec<Field>>) -> Vec<String> {
    let (old, mut yaml) = (old.unwrap_or_default(), Yaml::default());
    new.into_iter().flatten().filter(|field| !old.contains(field)).for_each(|(path, line)| yaml.add(&path, line));
    yaml.lines()
}

fn field(path: &str, key: &str, value: impl std::fmt::Display) -> Field {
    (path.to_owned(), format!("{key}: {value}"))
}

fn seconds(time: Time) -> i64 {
    time.ms() / 1_000
}

fn workload_fields(replicas: u32, pods: &Kubernetes) -> Vec<Field> {
    let amount = |amount| match amount {
        Amount::Pods(number) | Amount::Percent(number @ 0) => number.to_string(),
        Amount::Percent(percent) => format!("{percent}%"),
    };
    let probe = format!("{CONTAINER}.readinessProbe");
    let endpoint = |passes: &str| {
        field(&probe, "httpGet", format_args!("{{ path: /ready, port: 8080 }} # to pass only once {passes}"))
    };
    let strategy = match pods.kind {
        Kind::Deployment => vec![
            field("spec.strategy.rollingUpdate", "maxSurge", amount(pods.max_surge)),
            field("spec.strategy.rollingUpdate", "maxUnavailable", amount(pods.max_unavailable)),
        ],
        Kind::StatefulSet => {
            let value = format!("{} # needs the MaxUnavailableStatefulSet feature gate", amount(pods.max_unavailable));
            vec![field("spec.updateStrategy.rollingUpdate", "maxUnavailable", value)]
        }
    };
    let readiness = match pods.ready {
        Ready::Started => vec![field(CONTAINER, "readinessProbe", "null")],
        Ready::After(wait) => vec![field(&probe, "initialDelaySeconds", seconds(wait))],
        Ready::Assigned => vec![endpoint("the consumer holds a partition")],
        Ready::Consuming => vec![
            endpoint("the consumers poll"),
            field(&probe, "initialDelaySeconds", seconds(pods.probe_delay)),
            field(&probe, "periodSeconds", seconds(pods.probe_period)),
        ],
    };
    let toleration = |taint: &str| {
        let seconds = seconds(pods.node_toleration);
        let line = format!(
            "- {{ key: node.kubernetes.io/{taint}, operator: Exists, effect: NoExecute, tolerationSeconds: {seconds} }}"
        );
        ("spec.template.spec.tolerations".to_owned(), line)
    };
    let counts = vec![field("spec", "replicas", replicas), field("spec", "minReadySeconds", seconds(pods.min_ready))];
    let stopping = vec![
        toleration("unreachable"),
        toleration("not-ready"),
        field("spec.template.spec", "terminationGracePeriodSeconds", seconds(pods.grace_period)),
        match seconds(pods.pre_stop) {
            0 => field(&format!("{CONTAINER}.lifecycle"), "preStop", "null"),
            wait => field(&format!("{CONTAINER}.lifecycle.preStop.sleep"), "seconds", wait),
        },
    ];
    [counts, strategy, stopping, readiness].concat()
}

fn scaler_fields(scenario: &Scenario, scaler: &Autoscale) -> Vec<Field> {
    let window = |direction: &str, window: Option<Time>| {
        Some(field(&format!("{BEHAVIOR}.{direction}"), "stabilizationWindowSeconds", seconds(window?)))
    };
    let fields = [
        field("spec", "minReplicaCount", scaler.min),
        field("spec", "maxReplicaCount", scaler.max),
        field("spec", "pollingInterval", seconds(scaler.polling_interval)),
        field("spec", "cooldownPeriod", seconds(scaler.cooldown)),
    ];
    let triggers = scaler.effective_triggers().into_iter().map(|trigger| match trigger.topic {
        None => {
            field("spec.triggers.- type: kafka.metadata", "lagThreshold", format_args!("\"{}\"", trigger.lag_threshold))
        }
        Some(topic) => {
            let (topic, threshold) = (&scenario.topic(topic).name, trigger.lag_threshold);
            let line = format!("- {{ type: kafka, metadata: {{ topic: {topic:?}, lagThreshold: \"{threshold}\" }} }}");
            ("spec.triggers".to_owned(), line)
        }
    });
    let windows = [window("scaleDown", scaler.scale_down_window), window("scaleUp", scaler.scale_up_window)];
    fields.into_iter().chain(triggers).chain(windows.into_iter().flatten()).collect()
}
