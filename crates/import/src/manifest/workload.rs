//! A Deployment or a StatefulSet: how its pods are replaced, and which container is the consumer.

use super::object::{Manifests, Object, amount, seconds};
use super::{container, lifecycle};
use crate::account::Account;
use crate::config::Settings;
use crate::config::reader::count;
use crate::evidence::{Evidence, Key, Severity, Trust, name};
use crate::tree::Node;
use crate::{Error, Fate, pattern};

/// A workload with its autoscaler, or either alone, or a Compose service.
#[derive(Default)]
pub(crate) struct Application {
    pub name: String,
    pub evidence: Evidence,
    /// The settings of the container that holds the consumer.
    pub settings: Settings,
    /// The autoscaler's part of the account.
    pub scaler: Account,
    /// The group ids in the settings or the autoscaler.
    pub groups: Vec<String>,
    pub has_consumer: bool,
    /// How many of its variables are meant for the settings files that were given beside it.
    pub affinity: usize,
    /// A broker, a database or a Connect worker, whatever its variables are called.
    pub is_server: bool,
}

impl Application {
    pub fn new(evidence: Evidence) -> Self {
        let groups = evidence.group_name().map(str::to_owned).into_iter().collect();
        let name = evidence.workload.clone().unwrap_or_default();
        Self { name, groups, has_consumer: evidence.is_of_a_consumer(), evidence, ..Self::default() }
    }

    pub fn of_container(settings: Settings, container: &Node, loose: &Settings, profile: Option<&str>) -> Self {
        // A doubt about the profile is raised later, if this proves to be the application that is wanted.
        let found = settings.read(profile);
        let has_consumer = found.as_ref().map_or(true, |found| found.iter().any(Evidence::is_of_a_consumer));
        let groups: Vec<String> = found.iter().flatten().filter_map(Evidence::group_name).map(str::to_owned).collect();
        let server = pattern!(
            r"(?:^|/)(?:cp-)?(?:kafka(?:-native|-ui)?|cp-server|zookeeper|redpanda|schema-registry|kafdrop|akhq|postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|redis)(?:[:@]|$)"
        );
        let is_server = groups.is_empty() && container.text_at("image").is_some_and(|image| server.is_match(image))
            || settings.environment.iter().any(|entry| entry.key.ends_with("OFFSET_STORAGE_TOPIC"));
        let affinity = loose.affinity(&settings.environment);
        Self { settings, groups, has_consumer, affinity, is_server, ..Self::default() }
    }

    pub fn merge(&mut self, other: Self) {
        self.evidence.merge(other.evidence);
        self.settings.extend(other.settings);
        self.groups.extend(other.groups);
        self.has_consumer |= other.has_consumer;
        self.affinity += other.affinity;
    }

    /// Enters all of it in `rest`, as having no effect.
    pub fn set_aside(mut self, why: &str, rest: &mut Evidence) {
        let entries = self.settings.documents.iter().flat_map(|one| &one.entries).chain(&self.settings.environment);
        entries.for_each(|entry| self.evidence.account.enter(entry, Fate::Taken));
        rest.account.set_aside(self.evidence.account, why);
    }
}

pub(super) fn read(
    object: &Object,
    manifests: &Manifests,
    loose: &Settings,
    profile: Option<&str>,
) -> Result<Application, Error> {
    let sidecar =
        pattern!(r"(?i)proxy|linkerd|envoy|fluent|filebeat|promtail|otel|datadog|agent|daprd|exporter|sidecar|nginx");
    let mut candidates = Vec::new();
    for container in object.node.items("spec.template.spec.containers") {
        let mut evidence = Evidence::default();
        let settings = container::settings(container, object, manifests, &mut evidence)?;
        let one = Application { evidence, ..Application::of_container(settings, container, loose, profile) };
        let is_sidecar = one.is_server
            || ["name", "image"].iter().filter_map(|key| container.text_at(key)).any(|text| sidecar.is_match(text));
        let is_namesake = container.text_at("name") == Some(&object.name);
        candidates.push((
            (!one.groups.is_empty(), !is_sidecar, one.has_consumer, one.affinity, is_namesake),
            container,
            one,
        ));
    }
    candidates.sort_by_key(|(score, ..)| std::cmp::Reverse(*score));
    let is_tied = matches!(&candidates[..], [first, second, ..] if first.0 == second.0);
    let mut candidates = candidates.into_iter();
    let (container, mut application) =
        candidates.next().map(|(_, container, one)| (Some(container), one)).unwrap_or_default();
    let evidence = &mut application.evidence;
    for (_, container, other) in candidates {
        let how = "another container can delay readiness, or cut the consumer's network when the pod stops";
        object.not_modelled(container, if other.has_consumer { "this container may hold more consumers" } else { how });
    }
    evidence.workload = Some(object.name.clone());
    read_updates(object, evidence);
    if let Some(container) = container {
        lifecycle::read(object, container, evidence);
        if is_tied {
            let name = container.text_at("name").and_then(name).unwrap_or_default();
            evidence.warn(
                &object.origin_of(container),
                format!("nothing tells which container has the consumer; {name} is taken"),
            );
        }
    }
    object.enter_fields(evidence);
    Ok(Application { name: object.name.clone(), ..application })
}

fn read_updates(object: &Object, evidence: &mut Evidence) {
    let origin = object.origin_of(object.node.child("kind").unwrap_or(&object.node));
    evidence.set(Key::Kubernetes("kind"), object.kind.to_lowercase(), &origin, Trust::Deployed);
    object.take_all(&object.node, &["kind"]);
    let mut copy = |path, key, read| object.copy(&object.node, path, key, read, evidence);
    copy("spec.replicas", Key::Replicas, count);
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
        object.is_default(strategy, "type", "RollingUpdate");
        object.is_default(strategy, "rollingUpdate.partition", "0");
        for field in ["type", "rollingUpdate.partition"].iter().filter_map(|field| strategy.get(field)) {
            object.not_modelled(field, "a rollout is played on every pod, so a real one may restart fewer");
        }
    }
}
