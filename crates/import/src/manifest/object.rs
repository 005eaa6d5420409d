//! The Kubernetes objects that are kept, and how their fields are read.

use std::rc::Rc;

use crate::evidence::{Evidence, Key, Severity, Trust, Unusable, name};
use crate::tree::Node;
use crate::{Error, Origin};

/// Secrets, and all other kinds that say nothing of a consumer, are never kept.
const KINDS: [&str; 5] = ["Deployment", "StatefulSet", "ConfigMap", "HorizontalPodAutoscaler", "ScaledObject"];
/// Kinds that a user may well take to be read.
const UNREAD: [&str; 5] = ["Rollout", "DeploymentConfig", "DaemonSet", "ScaledJob", "KafkaTopic"];
const MOST_OBJECTS: usize = 5_000;

#[derive(Default)]
pub(crate) struct Manifests {
    objects: Vec<Object>,
}

pub struct Object {
    pub kind: &'static str,
    pub name: String,
    namespace: Option<String>,
    /// The workload that an autoscaler scales.
    pub target: String,
    pub node: Rc<Node>,
    pub origin: Origin,
}

pub(crate) fn is_object(node: &Node) -> bool {
    let has = |key: &&str| node.child(key).is_some();
    node.text_at("kind").is_some() && ["apiVersion", "metadata", "items"].iter().any(has)
        || ["apiVersion", "metadata"].iter().all(has)
}

/// The kind to read an object as. A misspelt kind is accepted, with a warning.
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

    pub fn workloads(&self) -> impl Iterator<Item = &Object> {
        self.of_kind("Deployment").chain(self.of_kind("StatefulSet"))
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.kind == kind)
    }

    pub fn config_map(&self, name: &str, user: &Object) -> Option<&Object> {
        self.objects.iter().rfind(|map| map.name == name && map.kind == "ConfigMap" && map.shares_namespace(user))
    }
}

impl Object {
    /// An object with no namespace may be in any.
    pub fn shares_namespace(&self, other: &Self) -> bool {
        self.namespace.as_ref().zip(other.namespace.as_ref()).is_none_or(|(ours, theirs)| ours == theirs)
    }

    pub fn origin_of(&self, node: &Node) -> Origin {
        self.origin.at(node.line)
    }

    /// Sets `key` from the field at `path` under `parent`, if there is one.
    pub fn copy(&self, parent: &Node, path: &str, key: Key, read: Reader, evidence: &mut Evidence) {
        if let Some(node) = parent.get(path) {
            let unusable = || {
                Unusable(Severity::Warning, format!("is left out: `{path}` has a value that Kubernetes would not take"))
            };
            let value = node.text().and_then(|text| read(text.trim())).ok_or_else(unusable);
            evidence.set_checked(key, value, &self.origin_of(node), Trust::Deployed);
        }
    }
}

type Reader = fn(&str) -> Option<toml::Value>;

pub fn number(text: &str) -> Option<toml::Value> {
    text.parse::<u32>().ok().map(Into::into)
}

pub fn seconds(text: &str) -> Option<toml::Value> {
    text.parse::<u32>().ok().map(|seconds| format!("{seconds}s").into())
}
