//! How a pod starts and stops: its probes, its preStop hook and how long it tolerates a lost node.

use super::object::{Object, seconds};
use crate::evidence::{Evidence, Key, Trust};
use crate::pattern;
use crate::tree::Node;

pub(super) fn read(object: &Object, container: &Node, evidence: &mut Evidence) {
    read_probes(object, container, evidence);
    read_pre_stop(object, container, evidence);
    read_tolerations(object, evidence);
}

fn read_probes(object: &Object, container: &Node, evidence: &mut Evidence) {
    let probes: Vec<&Node> = ["startupProbe", "readinessProbe"].iter().filter_map(|kind| container.get(kind)).collect();
    if let Some(&last) = probes.last() {
        let fact = evidence.set(Key::Kubernetes("ready"), "consuming", &object.origin_of(last), Trust::Deployed);
        fact.remark("the probe is taken to pass once the application is up");
        object.copy(last, "periodSeconds", Key::Kubernetes("probe_period"), seconds, evidence);
        let delay =
            |probe: &Node| probe.text_at("initialDelaySeconds").map(|text| text.parse::<u32>().unwrap_or(u32::MAX));
        let slowest = probes.iter().copied().max_by_key(|probe| delay(probe)).unwrap_or(last);
        object.copy(slowest, "initialDelaySeconds", Key::Kubernetes("probe_delay"), seconds, evidence);
        for probe in probes {
            for field in ["periodSeconds", "initialDelaySeconds"].iter().filter_map(|field| probe.get(field)) {
                object.no_effect(field, "the pod is ready by its other probe's timing");
            }
            object.is_default(probe, "successThreshold", "1");
        }
    }
    if let Some(probe) = container.get("livenessProbe")
        && (probe.get("tcpSocket").is_some()
            || probe.text_at("httpGet.path").is_some_and(|path| path.ends_with("/actuator/health/liveness")))
    {
        object.no_effect(probe, "this probe does not look at the consumer");
    }
}

fn read_pre_stop(object: &Object, container: &Node, evidence: &mut Evidence) {
    let Some(hook) = container.get("lifecycle.preStop") else { return };
    let command = hook.items("exec.command").filter_map(Node::text).collect::<Vec<_>>().join(" ");
    let sleeps = pattern!(r"\bsleep\s+(\d{1,6}(?:\.\d{1,3})?)(m\b)?")
        .captures_iter(&command)
        .filter_map(|sleep| Some(sleep[1].parse::<f64>().ok()? * if sleep.get(2).is_some() { 60.0 } else { 1.0 }));
    // A sleep in a loop, or for as long as a variable says, may be of any length.
    let is_plain =
        !pattern!(r#"\b(?:while|until|for)\b.*\bdo\b|\bsleep\s+["']?\$"#).is_match(&command.replace('\n', " "));
    let slept = sleeps.reduce(|sum, one| sum + one).filter(|_| is_plain);
    let (origin, key) = (object.origin_of(hook), Key::Kubernetes("pre_stop"));
    match hook.text_at("sleep.seconds").and_then(|text| text.parse::<u32>().ok()).map(f64::from).or(slept) {
        Some(sleep) => {
            evidence.set(key, format!("{sleep}s"), &origin, Trust::Deployed).remark("part of the grace period");
            let only_sleeps = pattern!(r"^(?:\S*sh +-\w*c +)?(?:\S*sleep +\S+[\s;&]*)*$").is_match(command.trim());
            match hook.get("sleep.seconds").or(hook.get("exec.command")) {
                Some(node) if only_sleeps => object.take(node),
                _ => object.not_modelled(
                    hook,
                    "only its sleeps count; the rest can lengthen the hook or stop the consumer early",
                ),
            }
        }
        None => object.not_modelled(hook, "the files cannot tell how long the preStop hook takes; set `pre_stop`"),
    }
}

/// The taint manager evicts a pod by the first toleration that matches the taint.
fn read_tolerations(object: &Object, evidence: &mut Evidence) {
    let mut is_open = true;
    for toleration in object.node.items("spec.template.spec.tolerations") {
        let matches = toleration.text_at("key").is_none_or(|key| matches!(key, "" | "node.kubernetes.io/unreachable"))
            && toleration.text_at("effect").is_none_or(|effect| matches!(effect, "" | "NoExecute"));
        if !(matches && std::mem::take(&mut is_open)) {
            object.no_effect(toleration, "it does not decide when a lost node's pods are replaced");
        } else if toleration.get("tolerationSeconds").is_some() {
            object.copy(toleration, "tolerationSeconds", Key::Kubernetes("node_toleration"), seconds, evidence);
            object.take_all(toleration, &["key", "operator", "effect"]);
        } else {
            object.not_modelled(toleration, "with no tolerationSeconds, a lost node's pods are never replaced");
        }
    }
}
