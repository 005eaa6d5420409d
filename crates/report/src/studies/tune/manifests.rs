//! Kubernetes' and KEDA's fields for the settings of a pool.

use scenario::{Amount, Autoscale, Kubernetes, Pool, Ready};
use trace::Time;

use super::yaml::Yaml;

const CONTAINER: &str = "spec.template.spec.containers.- name: CONTAINER";
const BEHAVIOR: &str = "spec.advanced.horizontalPodAutoscalerConfig.behavior";

/// The path of a map, and a line in it.
type Field = (String, String);

/// What differs in the Deployment or the StatefulSet.
pub(super) fn workload(old: &Pool, new: &Pool) -> Vec<String> {
    let fields = |pool: &Pool| pool.kubernetes.as_ref().map(|pods| workload_fields(pool.count, pods));
    changed(fields(old), fields(new))
}

/// What differs in the ScaledObject.
pub(super) fn scaled_object(old: &Pool, new: &Pool) -> Vec<String> {
    changed(old.autoscale.as_ref().map(scaler_fields), new.autoscale.as_ref().map(scaler_fields))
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
    vec![
        field("spec", "replicas", replicas),
        field("spec", "minReadySeconds", seconds(pods.min_ready)),
        field("spec.strategy.rollingUpdate", "maxSurge", amount(pods.max_surge)),
        field("spec.strategy.rollingUpdate", "maxUnavailable", amount(pods.max_unavailable)),
        field("spec.template.spec", "terminationGracePeriodSeconds", seconds(pods.grace_period)),
        match seconds(pods.pre_stop) {
            0 => field(&format!("{CONTAINER}.lifecycle"), "preStop", "null"),
            wait => field(&format!("{CONTAINER}.lifecycle.preStop.sleep"), "seconds", wait),
        },
        match pods.ready {
            Ready::Started => field(CONTAINER, "readinessProbe", "null"),
            Ready::After(wait) => field(&format!("{CONTAINER}.readinessProbe"), "initialDelaySeconds", seconds(wait)),
            Ready::Assigned => {
                let probe = "{ path: /ready, port: 8080 } # to pass only once the consumer holds a partition";
                field(&format!("{CONTAINER}.readinessProbe"), "httpGet", probe)
            }
        },
    ]
}

fn scaler_fields(scaler: &Autoscale) -> Vec<Field> {
    let window = |direction: &str, window: Option<Time>| {
        Some(field(&format!("{BEHAVIOR}.{direction}"), "stabilizationWindowSeconds", seconds(window?)))
    };
    let fields = [
        field("spec", "minReplicaCount", scaler.min),
        field("spec", "maxReplicaCount", scaler.max),
        field("spec", "pollingInterval", seconds(scaler.polling_interval)),
        field("spec", "cooldownPeriod", seconds(scaler.cooldown)),
        field("spec.triggers.- type: kafka.metadata", "lagThreshold", format_args!("\"{}\"", scaler.lag_threshold)),
    ];
    let windows = [window("scaleDown", scaler.scale_down_window), window("scaleUp", scaler.scale_up_window)];
    fields.into_iter().chain(windows.into_iter().flatten()).collect()
}
