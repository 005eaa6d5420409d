//! The Kubernetes objects that are kept, and how their fields are read.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::compose;
use super::fields::FIELDS;
use crate::account::{Named, UNKNOWN};
use crate::config::reader::{Parser, count};
use crate::evidence::{Evidence, Key, Severity, Trust, Unusable, name};
use crate::tree::{Content, Node};
use crate::{Error, Fate, Origin, pattern};

/// Secrets, and all other kinds that say nothing of a consumer, are never kept.
const KINDS: [&str; 6] =
    ["Deployment", "StatefulSet", "ConfigMap", "HorizontalPodAutoscaler", "ScaledObject", "PodDisruptionBudget"];
const MOST_OBJECTS: usize = 5_000;
/// A field with a longer path stands for all that is in it.
const LONGEST_PATH: usize = 200;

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
    /// What the readers have made of its fields, by their addresses. The first word on a field counts.
    marks: RefCell<BTreeMap<*const Node, Mark>>,
}

enum Mark {
    Fate(Fate),
    Gave(Key),
    /// It is among the container's settings, which account for it.
    HandedOver,
}

impl Named for Object {
    fn place(&self) -> (Origin, String) {
        (self.origin.clone(), format!("{}/{}", self.kind, self.name))
    }
}

pub(crate) fn is_object(node: &Node) -> bool {
    let has = |key: &&str| node.child(key).is_some();
    match node.text_at("kind") {
        // It is no workload, but a connector's settings.
        Some("KafkaConnector") => false,
        Some(_) => ["apiVersion", "metadata", "items"].iter().any(has),
        None => ["apiVersion", "metadata"].iter().all(has),
    }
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
    let Some(kind) = KINDS.into_iter().find(is_near) else {
        let harmless = pattern!(
            r"^(?:\w*List|Service\w*|Ingress|Route|Secret|Namespace|\w*Role(?:Binding)?|Persistent\w+|\w*TriggerAuthentication|PodMonitor|PrometheusRule|KafkaUser)$"
        );
        let fate = match harmless.is_match(written) {
            true => Fate::NoEffect("this kind of object neither starts nor stops a consumer".into()),
            false => {
                Fate::NotModelled("this kind of object is not read; it may set replicas, partitions or settings".into())
            }
        };
        remarks.account.enter(&(origin, written), fate);
        return None;
    };
    if written != kind {
        remarks.warn(origin, format!("this object is read as a {kind}, but Kubernetes needs exactly `kind: {kind}`"));
    }
    Some(kind)
}

impl Manifests {
    /// Takes an object, or a list of them.
    pub fn add(&mut self, node: &Rc<Node>, file: &Origin, remarks: &mut Evidence) -> Result<(), Error> {
        if let Some(kind) = kind(node, &file.at(node.line), remarks) {
            let text = |path| node.text_at(path).and_then(name).map(str::to_owned);
            let target = text("spec.scaleTargetRef.name").or(text("spec.scaleTargetRef.deploymentName"));
            self.push(Object {
                kind,
                name: text("metadata.name").unwrap_or_default(),
                namespace: text("metadata.namespace"),
                target: target.unwrap_or_default(),
                node: Rc::clone(node),
                origin: file.at(node.line),
                marks: RefCell::default(),
            })?;
        }
        node.shared_items("items")
            .iter()
            .filter(|item| item.child("kind").is_some())
            .try_for_each(|item| self.add(item, file, remarks))
    }

    pub fn add_compose(&mut self, node: &Node, file: &Origin, remarks: &mut Evidence) -> Result<(), Error> {
        for (key, section) in node.pairs().filter(|(key, _)| *key != "services") {
            let fate = match compose::is_section(key) {
                true => Fate::NoEffect("it counts only where a service uses it".into()),
                false => Fate::NotModelled(UNKNOWN.into()),
            };
            remarks.account.enter(&(&file.at(section.line), key), fate);
        }
        for (key, node) in node.child("services").map_or(&[][..], Node::shared_pairs) {
            self.push(Object {
                kind: compose::SERVICE,
                name: name(key).unwrap_or_default().to_owned(),
                namespace: None,
                target: String::new(),
                node: Rc::clone(node),
                origin: file.at(node.line),
                marks: RefCell::default(),
            })?;
        }
        Ok(())
    }

    fn push(&mut self, object: Object) -> Result<(), Error> {
        if self.objects.len() == MOST_OBJECTS {
            return Err(Error::Malformed(object.origin, "there are more than 5,000 objects; list fewer"));
        }
        self.objects.push(object);
        Ok(())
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
    pub fn copy(&self, parent: &Node, path: &str, key: Key, read: Parser, evidence: &mut Evidence) {
        if let Some(node) = parent.get(path) {
            let unusable = || {
                Unusable(Severity::Warning, format!("is left out: `{path}` has a value that Kubernetes would not take"))
            };
            let value = node.text().and_then(|text| read(text.trim())).ok_or_else(unusable);
            evidence.set_checked(key, value, &self.origin_of(node), Trust::Deployed);
            self.take_as(node, key);
        }
    }

    pub fn take(&self, node: &Node) {
        self.mark(node, Mark::Fate(Fate::Taken));
    }

    pub fn take_all(&self, parent: &Node, paths: &[&str]) {
        paths.iter().filter_map(|path| parent.get(path)).for_each(|node| self.take(node));
    }

    pub fn take_as(&self, node: &Node, key: Key) {
        self.mark(node, Mark::Gave(key));
    }

    pub fn hand_over(&self, node: &Node) {
        self.mark(node, Mark::HandedOver);
    }

    pub fn no_effect(&self, node: &Node, why: &str) {
        self.mark(node, Mark::Fate(Fate::NoEffect(why.into())));
    }

    pub fn not_modelled(&self, node: &Node, how: &str) {
        self.mark(node, Mark::Fate(Fate::NotModelled(how.into())));
    }

    /// For a field of which only the default is modelled.
    pub fn is_default(&self, parent: &Node, path: &str, default: &str) {
        if let Some(node) =
            parent.get(path).filter(|node| node.text().is_some_and(|text| text.eq_ignore_ascii_case(default)))
        {
            self.no_effect(node, "it has its default value");
        }
    }

    fn mark(&self, node: &Node, mark: Mark) {
        self.marks.borrow_mut().entry(node).or_insert(mark);
    }

    /// Enters every field in the account, once the readers are done.
    pub fn enter_fields(&self, evidence: &mut Evidence) {
        let root = if self.kind == compose::SERVICE { format!("services.{}", self.name) } else { String::new() };
        self.enter(&self.node, &root, &root, evidence);
    }

    /// `shape` is the path without its indices.
    fn enter(&self, node: &Node, path: &str, shape: &str, evidence: &mut Evidence) {
        let (origin, account) = (self.origin_of(node), &mut evidence.account);
        let place = (&origin, path);
        let is_root = std::ptr::eq(node, &*self.node);
        let fate = match self.marks.borrow().get(&std::ptr::from_ref(node)) {
            Some(Mark::HandedOver) => return,
            Some(Mark::Gave(key)) => return account.take_as(&place, *key),
            Some(Mark::Fate(fate)) => Some(fate.clone()),
            None => FIELDS.fate(shape).filter(|_| !is_root),
        };
        match (fate, &node.content) {
            (Some(Fate::Taken), _) => account.take(&place),
            // An empty field sets nothing.
            (_, Content::Null) => {}
            (Some(fate), _) => account.enter(&place, fate),
            (None, Content::Map(_)) if path.len() < LONGEST_PATH => {
                let dot = if path.is_empty() { "" } else { "." };
                for (key, child) in node.pairs() {
                    self.enter(child, &format!("{path}{dot}{key}"), &format!("{shape}{dot}{key}"), evidence);
                }
            }
            (None, Content::List(items)) if path.len() < LONGEST_PATH => {
                for (index, item) in items.iter().enumerate() {
                    self.enter(item, &format!("{path}[{index}]"), shape, evidence);
                }
            }
            (None, _) => account.enter(&place, Fate::NotModelled(UNKNOWN.into())),
        }
    }
}

/// Pods, or a percentage of them.
pub fn amount(text: &str) -> Option<toml::Value> {
    match text.strip_suffix('%') {
        Some(percent) => percent.parse::<u32>().ok().map(|percent| format!("{percent}%").into()),
        None => count(text),
    }
}

pub fn seconds(text: &str) -> Option<toml::Value> {
    text.parse::<u32>().ok().map(|seconds| format!("{seconds}s").into())
}
