//! Kubernetes' and KEDA's fields for the settings of a pool.

use scenario::{Amount, Autoscale, Kind, Kubernetes, Pool, Ready, Scenario, Trigger};
use trace::Time;

use super::yaml::Yaml;

const CONTAINER: &str = "spec.template.spec.containers.- name: CONTAINER";
const BEHAVIOR: &str = "spec.advanced.horizontalPodAutoscalerConfig.behavior";

/// The path of a map, and a line in it.
type Field = (String, String);

/// What differs in the Deployment or the StatefulSet.
pub(super) fn workload(old: &Pool, new: &Pool) -> Vec<String> {
    let fields = |pool: &Pool| own_pods(pool).map(|pods| workload_fields(pool.count, pods));
    changed(fields(old), fields(new))
}

/// What differs in the ScaledObject.
pub(super) fn scaled_object(scenario: &Scenario, old: &Pool, new: &Pool) -> Vec<String> {
    let triggers = |pool: &Pool| pool.autoscale.as_ref().map(|scaler| scaler.triggers.clone()).unwrap_or_default();
    let mut fields = new.autoscale.as_ref().map(scaler_fields);
    // A list is replaced as a whole, so all of it is shown.
    if let Some(fields) = fields.as_mut().filter(|_| triggers(old) != triggers(new)) {
        fields.extend(triggers(new).iter().filter_map(|trigger| trigger_field(scenario, trigger)));
    }
    changed(old.autoscale.as_ref().map(scaler_fields), fields)
}

/// What differs in the PodDisruptionBudget, which may have only one of its two limits.
pub(super) fn disruption_budget(old: &Pool, new: &Pool) -> Vec<String> {
    let fields = |pool: &Pool| {
        let budget = own_pods(pool)?.disruption_budget.clone().unwrap_or_default();
        let limit = |key, limit: Option<Amount>| field("spec", key, limit.map_or("null".to_owned(), amount));
        Some(vec![limit("maxUnavailable", budget.max_unavailable), limit("minAvailable", budget.min_available)])
    };
    changed(fields(old), fields(new))
}

/// A pool that runs in another has no manifests.
fn own_pods(pool: &Pool) -> Option<&Kubernetes> {
    pool.kubernetes.as_ref().filter(|_| pool.runs_in.is_none())
}

fn amount(amount: Amount) -> String {
    match amount {
        Amount::Pods(number) | Amount::Percent(number @ 0) => number.to_string(),
        Amount::Percent(percent) => format!("{percent}%"),
    }
}

fn trigger_field(scenario: &Scenario, trigger: &Trigger) -> Option<Field> {
    let (topic, Trigger { lag_threshold, activation_lag, .. }) = (&scenario.topic(trigger.topic?).name, trigger);
    let activation =
        if *activation_lag > 0 { format!(", activationLagThreshold: \"{activation_lag}\"") } else { String::new() };
    let metadata = format!("topic: {topic:?}, lagThreshold: \"{lag_threshold}\"{activation}");
    Some((
        "spec.triggers".to_owned(),
        format!("- {{ type: kafka, metadata: {{ {metadata} }} }} # and its other metadata"),
    ))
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

fn scaler_fields(scaler: &Autoscale) -> Vec<Field> {
    let window = |direction: &str, window: Option<Time>| {
        Some(field(&format!("{BEHAVIOR}.{direction}"), "stabilizationWindowSeconds", seconds(window?)))
    };
    let fields = [
        field("spec", "minReplicaCount", scaler.min),
        field("spec", "maxReplicaCount", scaler.max),
        field("spec", "pollingInterval", seconds(scaler.polling_interval)),
        field("spec", "cooldownPeriod", seconds(scaler.cooldown)),
    ];
    let threshold = format_args!("\"{}\"", scaler.lag_threshold);
    let only =
        scaler.triggers.is_empty().then(|| field("spec.triggers.- type: kafka.metadata", "lagThreshold", threshold));
    let windows = [window("scaleDown", scaler.scale_down_window), window("scaleUp", scaler.scale_up_window)];
    fields.into_iter().chain(only).chain(windows.into_iter().flatten()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pool `app` with these keys, and a pool `guest` in its pods.
    fn scenario(app: &str) -> Scenario {
        let topics = "topics = { a.partitions = 4, b.partitions = 4 }";
        let pools =
            format!("consumers.app = {{ count = 2, {app} }}\nconsumers.guest = {{ count = 1, runs_in = 'app' }}");
        Scenario::parse("it.toml", &format!("duration = '1m'\n{topics}\n{pools}")).unwrap()
    }

    #[test]
    fn a_statefulset_has_its_own_strategy_and_a_guest_has_no_manifest() {
        let [old, new] =
            [1, 2].map(|most| scenario(&format!("kubernetes = {{ kind = 'statefulset', max_unavailable = {most} }}")));
        let lines = workload(&old.pools[0], &new.pools[0]).join("\n");
        assert!(lines.starts_with("spec:\n  updateStrategy:\n    rollingUpdate:\n      maxUnavailable: 2 "), "{lines}");
        assert_eq!(workload(&old.pools[1], &new.pools[1]), [""; 0]);
    }

    #[test]
    fn a_budget_drops_the_limit_that_it_had() {
        let [old, new] = ["min_available", "max_unavailable"]
            .map(|limit| scenario(&format!("kubernetes.disruption_budget.{limit} = 1")));
        let lines = disruption_budget(&old.pools[0], &new.pools[0]);
        assert_eq!(lines, ["spec:", "  maxUnavailable: 1", "  minAvailable: null"]);
    }

    #[test]
    fn a_new_trigger_comes_with_the_whole_list() {
        let [old, new] = ["'a'", "'a', 'b'"].map(|topics| scenario(&format!("autoscale.topics = [{topics}]")));
        let lines = scaled_object(&new, &old.pools[0], &new.pools[0]).join("\n");
        assert!(lines.contains("topic: \"a\", lagThreshold: \"10\"") && lines.contains("topic: \"b\""), "{lines}");
    }
}
