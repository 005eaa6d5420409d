//! The group's Deployment or StatefulSet, from kube-state-metrics.

use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use super::counter::{self, Counters};
use super::owners::services;
use super::processes::latest_starts;
use super::target::{Service, first_label, workload_of};
use super::threads::Thread;
use super::{Series, Store, Subject, Told, from_seconds, metrics, told};
use crate::evidence::{self, Evidence, short_list};
use crate::measured::Workload;

/// A scraper that does not honour the exporter's labels puts its own in their place, and renames them.
pub const POD: [&str; 2] = ["exported_pod", "pod"];
const NAMESPACE: [&str; 2] = ["exported_namespace", "namespace"];
const CONTAINER: [&str; 2] = ["exported_container", "container"];

/// For a Deployment and a StatefulSet: the metric of its replicas, and the label of its name.
const KINDS: [(&str, &str); 2] =
    [(metrics::DEPLOYMENT_REPLICAS, "deployment"), (metrics::STATEFUL_SET_REPLICAS, "statefulset")];

pub struct Found<'a> {
    store: &'a Store,
    object: Object<'a>,
    /// The application's container, if its own metrics name it.
    container: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Object<'a> {
    cluster: &'a str,
    namespace: &'a str,
    name: &'a str,
    is_stateful: bool,
}

/// The names that the group's workload may have.
pub fn names<'a>(subject: &Subject<'a>, members: &[Thread<'a>]) -> BTreeSet<&'a str> {
    let in_pods = services(members).into_iter().filter(|service| service.pod_label.is_some());
    let names: BTreeSet<_> = in_pods.map(|service| service.name).collect();
    if names.is_empty() { subject.workload.into_iter().collect() } else { names }
}

fn home(series: &Series) -> (&str, &str) {
    (series.label("cluster").unwrap_or_default(), first_label(series, &NAMESPACE).unwrap_or_default())
}

pub fn find<'a>(
    store: &'a Store,
    subject: &Subject,
    members: &[Thread<'a>],
    remarks: &mut Evidence,
) -> Option<Found<'a>> {
    let (names, services) = (names(subject, members), services(members));
    let is_near = |(cluster, namespace): (&str, &str)| {
        let fits = |ours: &str, theirs: &str| ours.is_empty() || theirs.is_empty() || ours == theirs;
        services.is_empty() || services.iter().any(|one| fits(one.cluster, cluster) && fits(one.namespace, namespace))
    };
    let mut objects = BTreeMap::new();
    for (is_stateful, (metric, label)) in [false, true].into_iter().zip(KINDS) {
        for series in store.series(metric).filter(|one| is_near(home(one))) {
            let (cluster, namespace) = home(series);
            let name = series.label(label).filter(|name| names.contains(name));
            objects.extend(name.map(|name| (Object { cluster, namespace, name, is_stateful }, series)));
        }
    }
    let (&object, series) = objects.first_key_value()?;
    if objects.len() > 1 {
        let shown = |&Object { cluster, namespace, name, .. }| Service {
            cluster,
            namespace,
            name,
            application: "",
            pod_label: None,
        };
        let all = short_list(objects.keys().map(shown), 5);
        let text = format!("Kubernetes' metrics are left out: they are of {all}. --workload or --selector picks one");
        remarks.warn(&series.origin, text);
        return None;
    }
    let found = Found { store, object, container: members.first().and_then(|one| one.series[0].1.label("container")) };
    for metric in metrics::of_kubernetes() {
        found.series(metric, |_| true).iter().for_each(|one| remarks.account.take(&(&one.origin, metric)));
    }
    Some(found)
}

impl<'a> Found<'a> {
    fn series(&self, metric: &str, is_ours: impl Fn(&Series) -> bool) -> Vec<&'a Series> {
        let is_here = |one: &Series| home(one) == (self.object.cluster, self.object.namespace);
        self.store.series(metric).filter(|one| is_here(one) && is_ours(one)).collect()
    }

    fn named(&self, metric: &str, label: &str) -> Vec<&'a Series> {
        self.series(metric, |one| one.label(label) == Some(self.object.name))
    }

    fn of_pods(&self, metric: &str) -> Vec<&'a Series> {
        self.series(metric, |one| first_label(one, &POD).map(workload_of) == Some(self.object.name))
    }

    /// Leaves out sidecars, where the application's container can be told from them.
    fn of_containers(&self, metric: &str) -> Vec<&'a Series> {
        let all = self.of_pods(metric);
        let is_called = |one: &Series, name: &str| first_label(one, &CONTAINER) == Some(name);
        let mut names = self.container.into_iter().chain([self.object.name]);
        let own = names.find(|name| all.iter().any(|one| is_called(one, name)));
        all.into_iter().filter(|one| own.is_none_or(|name| is_called(one, name))).collect()
    }

    pub fn read(&self, subject: &Subject) -> Option<Told<Workload>> {
        let is_stateful = self.object.is_stateful;
        let (metric, label) = KINDS[usize::from(is_stateful)];
        let copies = self.named(metric, label);
        let since_start = |times: Vec<Time>| times.into_iter().map(|at| at - subject.start).collect();
        let mut replicas: Vec<_> =
            joined(&copies, subject).map(|(at, pods)| (at - subject.start, pods as u32)).collect();
        replicas.dedup_by_key(|&mut (_, pods)| pods);
        replicas.first_mut()?.0 = Time::ZERO;
        let workload = Workload {
            name: evidence::name(self.object.name)?.to_owned(),
            is_stateful,
            replicas,
            rollouts: since_start(if is_stateful { self.revisions(subject) } else { self.replica_sets(subject) }),
            restarts: since_start(self.restarts(subject)),
        };
        Some(told(workload, copies[0], metric))
    }

    /// When another ReplicaSet came to want pods. The Deployment's generation will not do, as scaling raises it too.
    fn replica_sets(&self, subject: &Subject) -> Vec<Time> {
        let is_ours = |one: &Series| {
            let owner = one.label("replicaset").and_then(|name| name.rsplit_once('-'));
            owner.is_some_and(|(owner, _)| owner == self.object.name)
        };
        let created = by_label(self.series(metrics::REPLICA_SET_CREATED, is_ours), "replicaset");
        let created = |set: &str| Some(from_seconds(created.get(set)?.first()?.samples().next()?.1));
        let mut rises = Vec::new();
        for (set, copies) in by_label(self.series(metrics::REPLICA_SET_REPLICAS, is_ours), "replicaset") {
            let mut had_pods = false;
            for (at, pods) in joined(&copies, subject) {
                if pods > 0.0 && !had_pods {
                    rises.push((at, created(set), set));
                }
                had_pods = pods > 0.0;
            }
        }
        rises.sort();
        rises.dedup_by_key(|&mut (.., set)| set);
        let first = rises.first().map(|&(at, ..)| at);
        let later = rises.windows(2).filter(|pair| Some(pair[1].0) > first);
        // A rollback brings an old one back.
        let moment = |before: Time, (at, created, _): (Time, Option<Time>, &str)| {
            created.filter(|&created| before.max(at - Time::from_secs(120)) < created && created <= at).unwrap_or(at)
        };
        later.map(|pair| moment(pair[0].0, pair[1])).collect()
    }

    /// When the revision that the StatefulSet moves to became another.
    fn revisions(&self, subject: &Subject) -> Vec<Time> {
        let mut present: BTreeMap<Time, BTreeSet<&str>> = BTreeMap::new();
        for (revision, copies) in by_label(self.named(metrics::STATEFUL_SET_REVISION, "statefulset"), "revision") {
            for (at, _) in joined(&copies, subject) {
                present.entry(at).or_default().insert(revision);
            }
        }
        // The old one may linger for a lookback beside the new.
        let pairs = present.values().zip(present.iter().skip(1));
        pairs.filter(|(before, (_, now))| !now.is_subset(before)).map(|(_, (&at, _))| at).collect()
    }

    fn restarts(&self, subject: &Subject) -> Vec<Time> {
        let counters = Counters::new(self.store, subject, &[metrics::CONTAINER_RESTARTS]);
        let mut containers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for series in self.of_containers(metrics::CONTAINER_RESTARTS) {
            let key = (first_label(series, &POD), first_label(series, &CONTAINER));
            containers.entry(key).or_default().push(counters.read(series));
        }
        let steps = containers.into_values().flat_map(counter::merge);
        let mut times: Vec<_> = steps.filter(|one| one.count > 0.0 && one.from < one.to).map(|one| one.to).collect();
        times.sort();
        times
    }

    /// Until a pod was ready, which is its first poll only as far as its probe waits for that.
    pub fn startups(&self, subject: &Subject) -> Option<Told<Vec<Time>>> {
        let (started, ready) = (self.of_containers(metrics::CONTAINER_STARTED), self.of_pods(metrics::POD_READY));
        let moments = |all: &[&'a Series]| {
            let mut pods: BTreeMap<_, BTreeSet<Time>> = BTreeMap::new();
            for one in all {
                pods.entry(first_label(one, &POD))
                    .or_default()
                    .extend(subject.samples(one).map(|(_, s)| from_seconds(s)));
            }
            pods
        };
        let (starts, mut startups) = (moments(&started), BTreeMap::new());
        for (pod, times) in moments(&ready) {
            for ready in times {
                // A pod that fails a probe becomes ready again with no start.
                if let Some(&started) = starts.get(&pod).and_then(|starts| starts.range(..=ready).next_back()) {
                    startups.entry((started, pod)).or_insert(ready - started);
                }
            }
        }
        // Without a probe, a pod is ready as soon as it runs.
        let probed = startups.into_iter().filter(|&(_, took)| took > Time::from_secs(1));
        let startups = latest_starts(probed.map(|((started, _), took)| (started, took)), subject)?;
        Some(told(startups, ready.first()?, metrics::POD_READY))
    }
}

fn by_label<'a>(series: Vec<&'a Series>, label: &str) -> BTreeMap<&'a str, Vec<&'a Series>> {
    let mut sets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for one in series {
        sets.entry(one.label(label).unwrap_or_default()).or_default().push(one);
    }
    sets
}

/// A gauge from its copies. Two that overlap would flicker at each change, so the later counts until it ends.
fn joined(copies: &[&Series], subject: &Subject) -> impl Iterator<Item = (Time, f64)> + use<> {
    let mut copies: Vec<Vec<_>> = copies.iter().map(|one| subject.samples(one).collect()).collect();
    copies.sort_by_key(|samples| samples.first().map(|&(at, _)| at));
    let mut all = BTreeMap::new();
    for samples in copies {
        if let (Some(&(first, _)), Some(&(last, _))) = (samples.first(), samples.last()) {
            all.retain(|at, _| !(first..=last).contains(at));
            all.extend(samples);
        }
    }
    all.into_iter()
}
