//! Which process, and which service, a series was scraped from.

use std::fmt;

use super::Series;
use crate::{evidence, pattern};

/// As the Prometheus operator and the usual relabelling rules call it.
const POD_LABELS: [&str; 3] = ["pod", "kubernetes_pod_name", "pod_name"];
const NAMESPACE_LABELS: [&str; 2] = ["namespace", "kubernetes_namespace"];

/// A place where a process runs, which outlasts its restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target<'a> {
    pub service: Service<'a>,
    /// A pod or an instance.
    pub place: &'a str,
    /// It is from a process's own page of metrics, which the user chose, and not from a Prometheus.
    pub is_given: bool,
}

/// The processes of one program. A label that is absent is empty, as in Prometheus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Service<'a> {
    pub cluster: &'a str,
    pub namespace: &'a str,
    /// The pods' workload, or else the job. One job often scrapes every pod of a cluster.
    pub name: &'a str,
    pub application: &'a str,
    pub pod_label: Option<&'static str>,
}

impl<'a> Target<'a> {
    pub fn of(series: &'a Series) -> Self {
        let label = |names: &[&str]| first_label(series, names).unwrap_or_default();
        let pod_label = POD_LABELS.into_iter().find(|name| series.label(name).is_some());
        let (name, application, place) = match pod_label {
            Some(pod) => (workload_of(label(&[pod])), "", label(&[pod])),
            None => (label(&["job"]), label(&["application"]), label(&["instance"])),
        };
        let (cluster, namespace) = (label(&["cluster"]), label(&NAMESPACE_LABELS));
        let is_given = label(&["instance"]) == &*series.origin.file;
        Self { service: Service { cluster, namespace, name, application, pod_label }, place, is_given }
    }
}

impl Service<'_> {
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.application == name
    }
}

impl fmt::Display for Service<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [self.cluster, self.namespace, self.name, self.application];
        let parts: Vec<_> = parts.into_iter().filter_map(evidence::name).collect();
        f.write_str(&if parts.is_empty() { "a process".to_owned() } else { parts.join("/") })
    }
}

pub fn first_label<'a>(series: &'a Series, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| series.label(name))
}

/// A Deployment's pod is `name-hash-xxxxx`, both in Kubernetes' alphabet without vowels. A StatefulSet's is `name-0`.
pub fn workload_of(pod: &str) -> &str {
    let suffix = pattern!(r"(-[bcdfghj-np-tv-xz24-9]{6,10})?-[bcdfghj-np-tv-xz24-9]{5}$|-\d+$").find(pod);
    &pod[..suffix.map_or(pod.len(), |suffix| suffix.start())]
}

/// The labels that the application gave, less `except`. Copies of a series from two scrapers have the same.
pub fn own_labels<'a>(series: &'a Series, except: &str) -> Vec<(&'a str, &'a str)> {
    let is_a_scrapers = |name: &str| {
        name.contains("replica") || ["prometheus", "job", "instance", "endpoint", "service"].contains(&name)
    };
    labels(series, except).into_iter().filter(|(name, _)| !is_a_scrapers(name)).collect()
}

/// All labels less `except`. The parts of one timer have the same.
pub fn labels<'a>(series: &'a Series, except: &str) -> Vec<(&'a str, &'a str)> {
    let all = series.labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    all.filter(|&(name, _)| name != except && name != "__name__").collect()
}
