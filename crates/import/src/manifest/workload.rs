//! A Deployment or a StatefulSet: how its pods are replaced, and which container is the consumer.

use super::container;
use super::object::{Manifests, Object, number, seconds};
use crate::config::Settings;
use crate::evidence::{Evidence, Key, Severity, Trust};
use crate::tree::Node;
use crate::{Error, pattern};

/// A workload with its autoscaler, or either alone.
pub(crate) struct Application {
    pub evidence: Evidence,
    /// The settings of the container that holds the consumer.
    pub settings: Settings,
    /// The group ids in the settings or the autoscaler.
    pub groups: Vec<String>,
    pub has_consumer: bool,
}

impl Application {
    pub fn new(evidence: Evidence) -> Self {
        let groups = evidence.group_name().map(str::to_owned).into_iter().collect();
        Self { settings: Settings::default(), groups, has_consumer: evidence.is_of_a_consumer(), evidence }
    }

    pub fn merge(&mut self, other: Self) {
        self.evidence.merge(other.evidence);
        self.settings.extend(other.settings);
        self.groups.extend(other.groups);
        self.has_consumer |= other.has_consumer;
    }
}

pub(super) fn read(object: &Object, manifests: &Manifests, profile: Option<&str>) -> Result<Application, Error> {
    let mut best = None;
    for container in object.node.items("spec.template.spec.containers") {
        let mut application = Application::new(Evidence::default());
        application.settings = container::settings(container, object, manifests, &mut application.evidence)?;
        // A doubt about the profile is raised later, if this proves to be the application that is wanted.
        let found = application.settings.read(profile);
        application.has_consumer = found.as_ref().map_or(true, |found| found.iter().any(Evidence::is_of_a_consumer));
        let found = found.unwrap_or_default();
        application.groups = found.iter().filter_map(Evidence::group_name).map(str::to_owned).collect();
        let facts: usize = found.iter().map(|evidence| evidence.facts.len()).sum();
        let is_namesake = container.text_at("name") == Some(&object.name);
        let score = (application.has_consumer, !application.groups.is_empty(), facts, is_namesake);
        if best.as_ref().is_none_or(|(best, _, _)| score > *best) {
            best = Some((score, container, application));
        }
    }
    let (container, mut application) = match best {
        Some((_, container, application)) => (Some(container), application),
        None => (None, Application::new(Evidence::default())),
    };
    let evidence = &mut application.evidence;
    evidence.workload = Some(object.name.clone());
    read_updates(object, evidence);
    if let Some(container) = container {
        read_lifecycle(object, container, evidence);
    }
    Ok(application)
}

fn read_updates(object: &Object, evidence: &mut Evidence) {
    let origin = object.origin_of(object.node.child("kind").unwrap_or(&object.node));
    evidence.set(Key::Kubernetes("kind"), object.kind.to_lowercase(), &origin, Trust::Deployed);
    let mut copy = |path, key, read| object.copy(&object.node, path, key, read, evidence);
    copy("spec.replicas", Key::Replicas, number);
    copy("spec.minReadySeconds", Key::Kubernetes("min_ready"), seconds);
    copy("spec.template.spec.terminationGracePeriodSeconds", Key::Kubernetes("grace_period"), seconds);
    if object.kind == "Deployment" {
        copy("spec.strategy.type", Key::Kubernetes("strategy"), |text| match text {
            "RollingUpdate" => Some("rolling".into()),
            "Recreate" => Some("recreate".into()),
            _ => None,
        });
        copy("spec.strategy.rollingUpdate.maxSurge", Key::Kubernetes("max_surge"), amount);
        copy("spec.strategy.rollingUpdate.maxUnavailable", Key::Kubernetes("max_unavailable"), amount);
        return;
    }
    copy("spec.podManagementPolicy", Key::Kubernetes("pod_management"), |text| match text {
        "OrderedReady" => Some("ordered".into()),
        "Parallel" => Some("parallel".into()),
        _ => None,
    });
    copy("spec.updateStrategy.rollingUpdate.maxUnavailable", Key::Kubernetes("max_unavailable"), amount);
    if let Some(strategy) = object.node.get("spec.updateStrategy") {
        if let Some(limit) = strategy.get("rollingUpdate.maxUnavailable").filter(|limit| limit.text() != Some("1")) {
            let text = "before Kubernetes 1.37, a StatefulSet's maxUnavailable needs a feature gate, or else it is 1";
            evidence.note(Severity::Info, Some(&object.origin_of(limit)), text);
        }
        let partial = strategy.text_at("rollingUpdate.partition").is_some_and(|partition| partition != "0");
        if partial || strategy.text_at("type") == Some("OnDelete") {
            let text = "`OnDelete` and `partition` are not modelled: a rollout replaces every pod";
            evidence.warn(&object.origin_of(strategy), text);
        }
    }
}

fn amount(text: &str) -> Option<toml::Value> {
    match text.strip_suffix('%') {
        Some(percent) => percent.parse::<u32>().ok().map(|percent| format!("{percent}%").into()),
        None => number(text),
    }
}

fn read_lifecycle(object: &Object, container: &Node, evidence: &mut Evidence) {
    let delays = ["startupProbe", "readinessProbe"].into_iter().filter_map(|probe| {
        let delay = container.get(probe)?.get("initialDelaySeconds")?;
        Some((delay.text()?.parse::<u32>().ok()?, object.origin_of(delay)))
    });
    if let Some((delay, origin)) = delays.max() {
        let fact = evidence.set(Key::Kubernetes("ready"), format!("{delay}s"), &origin, Trust::Deployed);
        fact.remark("the probe's initial delay, so at the earliest");
    }
    let Some(hook) = container.get("lifecycle.preStop") else { return };
    let command = hook.items("exec.command").filter_map(Node::text).collect::<Vec<_>>().join(" ");
    let sleeps = pattern!(r"\bsleep\s+(\d{1,6}(?:\.\d{1,3})?)(m\b)?")
        .captures_iter(&command)
        .filter_map(|sleep| Some(sleep[1].parse::<f64>().ok()? * if sleep.get(2).is_some() { 60.0 } else { 1.0 }));
    // A sleep in a loop, or for as long as a variable says, may be of any length.
    let is_plain =
        !pattern!(r#"\b(?:while|until|for)\b.*\bdo\b|\bsleep\s+["']?\$"#).is_match(&command.replace('\n', " "));
    let slept = sleeps.reduce(|sum, one| sum + one).filter(|_| is_plain);
    let origin = object.origin_of(hook);
    match hook.text_at("sleep.seconds").and_then(|text| text.parse::<u32>().ok()).map(f64::from).or(slept) {
        Some(sleep) => {
            let fact = evidence.set(Key::Kubernetes("pre_stop"), format!("{sleep}s"), &origin, Trust::Deployed);
            fact.remark("part of the grace period");
        }
        None => evidence.warn(&origin, "cannot tell how long the preStop hook takes; set `pre_stop`"),
    }
}
