//! A KEDA ScaledObject, or a HorizontalPodAutoscaler on a lag metric.

use toml::Value;

use super::object::{Object, seconds};
use crate::config::reader::count;
use crate::evidence::{Evidence, Key, Trust, name};
use crate::pattern;
use crate::tree::Node;

/// KEDA's default.
const LAG_THRESHOLD: u32 = 10;
const OTHER_METRIC: &str = "only this group's lag is played; this may ask for more pods";

pub(super) fn read(object: &Object) -> Evidence {
    let mut evidence = Evidence::default();
    let on_lag =
        if object.kind == "ScaledObject" { read_keda(object, &mut evidence) } else { read_hpa(object, &mut evidence) };
    if on_lag.is_none() {
        evidence.facts.retain(|fact| !matches!(fact.key, Key::Autoscale(_)));
        let how = "only scaling on lag for each pod is, so the replicas stay fixed; real scaling brings rebalances";
        object.node.get("spec").into_iter().for_each(|spec| object.not_modelled(spec, how));
    }
    if let Some(least) = object.node.get("spec.minReplicas").or(object.node.get("spec.minReplicaCount"))
        && let Some(replicas @ 1..) = least.text().and_then(|text| text.parse::<u32>().ok())
    {
        evidence
            .set(Key::Replicas, replicas, &object.origin_of(least), Trust::Guess)
            .remark("the autoscaler's minimum");
    }
    object.enter_fields(&mut evidence);
    evidence
}

/// All that is known of a workload that is not among the files.
pub(super) fn target(object: &Object) -> Evidence {
    let mut evidence = Evidence { workload: Some(object.target.clone()), ..Evidence::default() };
    let reference = object.node.get("spec.scaleTargetRef").unwrap_or(&object.node);
    let kind = if reference.text_at("kind") == Some("StatefulSet") { "statefulset" } else { "deployment" };
    evidence.set(Key::Kubernetes("kind"), kind, &object.origin_of(reference), Trust::Deployed);
    evidence
}

fn read_keda(object: &Object, evidence: &mut Evidence) -> Option<()> {
    let spec = object.node.get("spec")?;
    let is_kafka = |trigger: &&Node| matches!(trigger.text_at("type"), Some("kafka" | "apache-kafka"));
    let mut triggers: Vec<&Node> =
        spec.items("triggers").filter(is_kafka).filter_map(|one| one.get("metadata")).collect();
    let first = *triggers.first()?;
    triggers.retain(|one| one.text_at("consumerGroup") == first.text_at("consumerGroup"));
    for trigger in &triggers {
        read_subject(object, trigger, &["consumerGroup"], evidence);
    }
    let modelled = read_triggers(object, &triggers, evidence).map_or(1, |()| triggers.len());
    for trigger in spec.items("triggers") {
        let is_modelled = |metadata: &&Node| triggers[..modelled].iter().any(|one| std::ptr::eq(*one, *metadata));
        let Some(metadata) = trigger.get("metadata").filter(is_modelled) else {
            object.not_modelled(trigger, OTHER_METRIC);
            continue;
        };
        object.take_all(trigger, &["type"]);
        object.is_default(trigger, "metricType", "AverageValue");
        if let Some(node) = trigger.get("metricType") {
            object.not_modelled(node, "the threshold is played for each pod; as a total it scales up much faster");
        }
        for (option, _) in metadata.pairs().filter(|(option, _)| !matches!(*option, "allowIdleConsumers" | "tls")) {
            object.is_default(metadata, option, "false");
        }
        if !std::ptr::eq(metadata, first) {
            object.take_all(metadata, &["lagThreshold", "activationLagThreshold"]);
            let is_same = |option: &&str| metadata.text_at(option) == first.text_at(option);
            object.take_all(
                metadata,
                &["allowIdleConsumers", "offsetResetPolicy"].into_iter().filter(is_same).collect::<Vec<_>>(),
            );
        }
    }
    evidence
        .set(Key::Autoscale("lag_threshold"), LAG_THRESHOLD, &object.origin_of(first), Trust::Guess)
        .remark("KEDA's default");
    let mut copy = |parent, path, key, read| object.copy(parent, path, Key::Autoscale(key), read, evidence);
    copy(first, "lagThreshold", "lag_threshold", count);
    copy(first, "activationLagThreshold", "activation_lag", count);
    copy(first, "allowIdleConsumers", "allow_idle_consumers", |text| {
        text.to_lowercase().parse().ok().map(Value::Boolean)
    });
    copy(first, "offsetResetPolicy", "offset_reset_policy", |text| {
        matches!(text, "earliest" | "latest").then(|| text.into())
    });
    copy(spec, "minReplicaCount", "min", count);
    copy(spec, "idleReplicaCount", "idle", count);
    copy(spec, "maxReplicaCount", "max", count);
    copy(spec, "pollingInterval", "polling_interval", seconds);
    copy(spec, "cooldownPeriod", "cooldown", seconds);
    if let Some(behavior) = spec.get("advanced.horizontalPodAutoscalerConfig.behavior") {
        read_behavior(object, behavior, evidence);
    }
    Some(())
}

/// `None` unless each trigger names one topic. With none it watches all, as a scenario does by default.
fn read_triggers(object: &Object, triggers: &[&Node], evidence: &mut Evidence) -> Option<()> {
    let read = |trigger: &&Node| {
        let topic = trigger.text_at("topic").filter(|topic| scenario::is_legal_name(topic))?;
        let limit = |key, usual: u32| trigger.text_at(key).map_or(Some(usual.into()), count);
        Some((Value::from(topic), [limit("lagThreshold", LAG_THRESHOLD)?, limit("activationLagThreshold", 0)?]))
    };
    let all: Vec<_> = triggers.iter().map(read).collect::<Option<_>>()?;
    let table = |(topic, [lag, activation]): (Value, [Value; 2])| {
        let entries = [("topic", topic), ("lag_threshold", lag), ("activation_lag", activation)];
        Value::Table(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    };
    let (key, list): (_, Vec<Value>) = match all.iter().all(|(_, limits)| *limits == all[0].1) {
        true => ("topics", all.into_iter().map(|(topic, _)| topic).collect()),
        false => ("triggers", all.into_iter().map(table).collect()),
    };
    // As a guess it gives way if the running group does not read a topic, which has a warning of its own.
    evidence.set(Key::Autoscale(key), list, &object.origin_of(triggers[0]), Trust::Guess);
    Some(())
}

fn read_hpa(object: &Object, evidence: &mut Evidence) -> Option<()> {
    let spec = object.node.get("spec")?;
    let mut sources = spec
        .items("metrics")
        .filter_map(|metric| ["external", "object", "pods"].iter().find_map(|kind| metric.get(kind)));
    // The second of each pair of names is autoscaling/v2beta1's.
    let is_lag = |source: &Node| {
        let metric = source.text_at("metric.name").or(source.text_at("metricName"));
        metric.is_some_and(|metric| pattern!(r"(?i)lag|^s\d+-kafka").is_match(metric))
    };
    let source = sources.find(|source| is_lag(source))?;
    if let Some(labels) = source.get("metric.selector.matchLabels").or(source.get("metricSelector.matchLabels")) {
        let group_keys = ["consumergroup", "consumer_group", "consumerGroup", "group", "group_id"];
        read_subject(object, labels, &group_keys, evidence);
    }
    let target = ["target.averageValue", "targetAverageValue"].into_iter().find(|path| source.get(path).is_some())?;
    for metric in spec.items("metrics") {
        match metric.pairs().any(|(_, node)| std::ptr::eq(node, source)) {
            true => object.take_all(metric, &["type"]),
            false => object.not_modelled(metric, OTHER_METRIC),
        }
    }
    object.take_all(source, &["metric.name", "metricName", "target.type"]);
    evidence.set(Key::Autoscale("min"), 1, &object.origin, Trust::Guess).remark("an HPA's default");
    let idle = evidence.set(Key::Autoscale("allow_idle_consumers"), true, &object.origin, Trust::Deployed);
    idle.remark("an HPA knows nothing of partitions");
    object.copy(source, target, Key::Autoscale("lag_threshold"), quantity, evidence);
    object.copy(spec, "minReplicas", Key::Autoscale("min"), count, evidence);
    object.copy(spec, "maxReplicas", Key::Autoscale("max"), count, evidence);
    if let Some(behavior) = spec.get("behavior") {
        read_behavior(object, behavior, evidence);
    }
    Some(())
}

fn read_subject(object: &Object, labels: &Node, group_keys: &[&str], evidence: &mut Evidence) {
    if let Some(group) = group_keys.iter().find_map(|key| labels.get(key)) {
        evidence.name_group(group.text().filter(|text| !text.contains('$')).unwrap_or(""), &object.origin_of(group));
        evidence.group.iter().for_each(|_| object.take(group));
    }
    if let Some(topics) = labels.get("topic") {
        for topic in topics.text().unwrap_or("").split(',').filter_map(name) {
            evidence.topic(topic, &object.origin_of(topics)).into_iter().for_each(|_| object.take(topics));
        }
    }
}

fn read_behavior(object: &Object, behavior: &Node, evidence: &mut Evidence) {
    for (direction, window, key) in
        [("scaleUp", "scale_up_window", "scale_up"), ("scaleDown", "scale_down_window", "scale_down")]
    {
        let Some(rules) = behavior.get(direction) else { continue };
        object.copy(rules, "stabilizationWindowSeconds", Key::Autoscale(window), seconds, evidence);
        let policy = |policy: &Node| {
            let unit = ["pods", "percent"]
                .into_iter()
                .find(|unit| policy.text_at("type").is_some_and(|one| one.eq_ignore_ascii_case(unit)))?;
            let (value, every) = (count(policy.text_at("value")?)?, seconds(policy.text_at("periodSeconds")?)?);
            object.take_all(policy, &["type", "value", "periodSeconds"]);
            Some(Value::Table([(unit.to_owned(), value), ("every".to_owned(), every)].into_iter().collect()))
        };
        let policies: Vec<Value> = rules.items("policies").filter_map(policy).collect();
        object.is_default(rules, "selectPolicy", "Max");
        if policies.len() == 1 {
            object.is_default(rules, "selectPolicy", "Min");
        }
        if let Some(node) = rules.get("policies").filter(|_| !policies.is_empty()) {
            evidence.set(Key::Autoscale(key), policies, &object.origin_of(node), Trust::Deployed);
        }
    }
}

/// A Kubernetes quantity, such as `2k` or `1500m`, rounded up.
fn quantity(text: &str) -> Option<Value> {
    let units = [("m", 1e-3), ("k", 1e3), ("M", 1e6), ("G", 1e9), ("Ki", 1024.0), ("Mi", 1024.0 * 1024.0), ("", 1.0)];
    let amount =
        units.into_iter().find_map(|(unit, size)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * size))?;
    (0.0..1e15).contains(&amount).then(|| Value::Integer(amount.ceil() as i64))
}
