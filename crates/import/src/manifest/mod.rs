//! Kubernetes objects, from manifests or as `kubectl get -o yaml` or `-o json` lists them.

mod container;
mod scaler;
mod workload;

use std::rc::Rc;

use crate::Error;
use crate::config::Settings;
use crate::config::document::Document;
use crate::evidence::{Evidence, Flaw, Key, Origin, Severity, Trust, name};
use crate::tree::Node;

/// Secrets, and all other kinds that say nothing of a consumer, are never kept.
const KINDS: [&str; 5] = ["Deployment", "StatefulSet", "ConfigMap", "HorizontalPodAutoscaler", "ScaledObject"];
/// Kinds that a user may well take to be read.
const UNREAD: [&str; 5] = ["Rollout", "DeploymentConfig", "DaemonSet", "ScaledJob", "KafkaTopic"];
const MOST_OBJECTS: usize = 5_000;

#[derive(Default)]
pub(crate) struct Manifests {
    objects: Vec<Object>,
}

struct Object {
    kind: &'static str,
    name: String,
    namespace: Option<String>,
    /// The workload that an autoscaler scales.
    target: String,
    node: Rc<Node>,
    origin: Origin,
}

/// A workload with its autoscaler, or either alone.
pub(crate) struct Application {
    pub evidence: Evidence,
    /// Of the container that holds the consumer.
    pub settings: Settings,
    /// From the settings or the autoscaler.
    pub groups: Vec<String>,
    pub has_consumer: bool,
}

pub(crate) fn is_object(node: &Node) -> bool {
    let has = |key: &&str| node.child(key).is_some();
    node.text_at("kind").is_some() && ["apiVersion", "metadata", "items"].iter().any(has)
        || ["apiVersion", "metadata"].iter().all(has)
}

/// The kind to read an object as. A slip in it is forgiven, with a warning.
fn kind(node: &Node, origin: &Origin, remarks: &mut Evidence) -> Option<&'static str> {
    let Some(written) = node.text_at("kind") else {
        remarks.warn(origin, "this object has no `kind`, so it is left out; check that key's spelling");
        return None;
    };
    // Other projects' kinds may be a letter or two from Kubernetes' own.
    let is_custom = node.text_at("apiVersion").is_some_and(|api| api.contains('.') && !api.starts_with("keda."));
    let is_near = |kind: &&str| {
        written.len().abs_diff(kind.len()) <= 2
            && strsim::damerau_levenshtein(&written.to_lowercase(), &kind.to_lowercase())
                <= if is_custom { 0 } else { 2 }
    };
    let kind = KINDS.into_iter().chain(UNREAD).find(is_near)?;
    if UNREAD.contains(&kind) {
        remarks.warn(origin, format!("a {kind} is not read"));
        return None;
    }
    if written != kind {
        remarks.warn(origin, format!("this object is read as a {kind}, but Kubernetes needs exactly `kind: {kind}`"));
    }
    Some(kind)
}

impl Manifests {
    /// Takes an object, or a list of them.
    pub fn add(&mut self, node: &Rc<Node>, file: &Origin, remarks: &mut Evidence) -> Result<(), Error> {
        if let Some(kind) = kind(node, &file.at(node.line), remarks) {
            if self.objects.len() == MOST_OBJECTS {
                return Err(Error::Malformed(file.at(node.line), "there are more than 5,000 objects; list fewer"));
            }
            let text = |path| node.text_at(path).and_then(name).map(str::to_owned);
            let target = text("spec.scaleTargetRef.name").or(text("spec.scaleTargetRef.deploymentName"));
            self.objects.push(Object {
                kind,
                name: text("metadata.name").unwrap_or_default(),
                namespace: text("metadata.namespace"),
                target: target.unwrap_or_default(),
                node: Rc::clone(node),
                origin: file.at(node.line),
            });
        }
        node.shared_items("items")
            .iter()
            .filter(|item| item.child("kind").is_some())
            .try_for_each(|item| self.add(item, file, remarks))
    }

    pub fn applications(&self, profile: Option<&str>) -> Result<Vec<Application>, Error> {
        let mut applications: Vec<(&Object, Application)> = Vec::new();
        for object in self.workloads() {
            let new = workload::read(object, self, profile)?;
            // A second one of the same name is a patch, as Kustomize has them.
            match applications.iter_mut().find(|(other, _)| other.name == object.name && other.is_near(object)) {
                Some((_, old)) => old.absorb(new),
                None => applications.push((object, new)),
            }
        }
        // KEDA makes an HPA of its own, which says less than the ScaledObject does.
        let mut scaled: Vec<&Object> = Vec::new();
        for scaler in self.of_kind("ScaledObject").chain(self.of_kind("HorizontalPodAutoscaler")) {
            let target = scaler.target.as_str();
            if scaled.iter().any(|other| other.target == target && other.is_near(scaler)) {
                continue;
            }
            scaled.push(scaler);
            let evidence = scaler::read(scaler);
            let index = applications.iter().position(|(object, _)| object.name == target && object.is_near(scaler));
            let (_, application) = match index {
                Some(index) => &mut applications[index],
                None => applications.push_mut((scaler, Application::new(scaler::target(scaler)))),
            };
            application.absorb(Application::new(evidence));
        }
        Ok(applications.into_iter().map(|(_, application)| application).collect())
    }

    /// With no workload to say how ConfigMaps are used, each is read both as variables and as files.
    pub fn loose_documents(&self) -> Result<Vec<Document>, Error> {
        let mut documents = Vec::new();
        for map in self.of_kind("ConfigMap").filter(|_| self.workloads().next().is_none()) {
            documents.push(Document {
                name: map.name.clone(),
                verbatim: false,
                entries: container::variables(map, ""),
            });
            documents.extend(container::files(map)?);
        }
        documents.retain(|document| !document.entries.is_empty());
        Ok(documents)
    }

    fn workloads(&self) -> impl Iterator<Item = &Object> {
        self.of_kind("Deployment").chain(self.of_kind("StatefulSet"))
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.kind == kind)
    }

    fn config_map(&self, name: &str, user: &Object) -> Option<&Object> {
        self.objects.iter().rfind(|map| map.name == name && map.kind == "ConfigMap" && map.is_near(user))
    }
}

impl Application {
    fn new(evidence: Evidence) -> Self {
        let groups = evidence.group_name().map(str::to_owned).into_iter().collect();
        Self { settings: Settings::default(), groups, has_consumer: evidence.is_of_a_consumer(), evidence }
    }

    fn absorb(&mut self, other: Self) {
        self.evidence.absorb(other.evidence);
        self.settings.extend(other.settings);
        self.groups.extend(other.groups);
        self.has_consumer |= other.has_consumer;
    }
}

impl Object {
    /// In the same namespace, as far as can be told.
    fn is_near(&self, other: &Self) -> bool {
        self.namespace.as_ref().zip(other.namespace.as_ref()).is_none_or(|(ours, theirs)| ours == theirs)
    }

    fn origin_of(&self, node: &Node) -> Origin {
        self.origin.at(node.line)
    }

    /// Sets `key` from the field at `path` under `parent`, if there is one.
    fn copy(&self, parent: &Node, path: &str, key: Key, read: Reader, evidence: &mut Evidence) {
        if let Some(node) = parent.get(path) {
            let flaw =
                || Flaw(Severity::Warning, format!("is left out: `{path}` has a value that Kubernetes would not take"));
            let value = node.text().and_then(|text| read(text.trim())).ok_or_else(flaw);
            evidence.set_checked(key, value, &self.origin_of(node), Trust::Deployed);
        }
    }
}

type Reader = fn(&str) -> Option<toml::Value>;

fn number(text: &str) -> Option<toml::Value> {
    text.parse::<u32>().ok().map(Into::into)
}

fn seconds(text: &str) -> Option<toml::Value> {
    text.parse::<u32>().ok().map(|seconds| format!("{seconds}s").into())
}
