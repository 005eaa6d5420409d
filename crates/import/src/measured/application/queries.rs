//! What to ask a server, which may hold a thousand other services. Each round is narrowed by the answers before it.

use std::collections::BTreeSet;

use regex::escape;

use super::owners::{Owners, services};
use super::threads::{self, Claim, GROUP_LABEL, without_dots};
use super::{Store, Subject, metrics, workload};
use crate::evidence::Evidence;
use crate::measured::metrics::CLIENT_IDS;

pub const ROUNDS: usize = 4;
/// More services than this read the group's topics only where the search has gone wrong.
const MOST_SERVICES: usize = 8;

pub struct Query {
    pub metrics: Vec<&'static str>,
    /// Labels, each with a regular expression for the whole value.
    pub matchers: Vec<(&'static str, String)>,
    /// A few hundred points over the range are enough.
    pub is_coarse: bool,
}

pub fn queries(round: usize, store: &Store, subject: &Subject) -> Vec<Query> {
    let owners = Owners::find(store, subject, &mut Evidence::default());
    match round {
        0 => search(subject),
        // Without the clients' metrics, only its count gives a listener away.
        1 if owners.members().is_empty() => vec![coarse(&[metrics::CALLS], Vec::new())],
        1 => Vec::new(),
        2 => processes(store, subject, &owners),
        _ => workload::names(subject, owners.members()).into_iter().flat_map(kubernetes).collect(),
    }
}

fn coarse(metrics: &[&'static str], matchers: Vec<(&'static str, String)>) -> Query {
    Query { metrics: metrics.to_vec(), matchers, is_coarse: true }
}

fn search(subject: &Subject) -> Vec<Query> {
    let group = escape(subject.group);
    let topics: BTreeSet<_> =
        subject.topics.iter().flat_map(|topic| [escape(topic), escape(&without_dots(topic))]).collect();
    let mut queries = vec![
        coarse(&[metrics::CALLS], vec![(GROUP_LABEL, group.clone())]),
        coarse(metrics::CONSUMED, vec![("topic", Vec::from_iter(topics).join("|"))]),
    ];
    queries.extend(CLIENT_IDS.map(|label| coarse(metrics::CONSUMED, vec![(label, format!("consumer-{group}-.+"))])));
    queries
}

/// All of the services that are the group's. If that is open, of those that may be, as the finer count may settle it.
fn processes(store: &Store, subject: &Subject, owners: &Owners) -> Vec<Query> {
    let mut wanted = services(owners.clients.iter().chain(&owners.listeners));
    let clients = threads::clients(store, subject);
    if wanted.is_empty() {
        wanted = services(clients.iter().filter(|one| matches!(one.claim, Claim::NamesIt | Claim::ReadsItsTopics)));
    }
    let mut places = BTreeSet::new();
    for service in wanted.into_iter().take(MOST_SERVICES) {
        places.insert(match service.pod_label {
            Some(label) => vec![(label, format!("{}(-.+)?", escape(service.name)))],
            None => vec![("job", escape(service.name)), ("application", escape(service.application))],
        });
    }
    if let Some(name) = subject.workload.filter(|_| places.is_empty()).map(escape) {
        places.extend([vec![("pod", format!("{name}-.+"))], vec![("job", name)]]);
    }
    let both = |matchers: Vec<_>| {
        let fine = Query { metrics: metrics::of_processes().collect(), matchers: matchers.clone(), is_coarse: false };
        [fine, coarse(metrics::OF_DISTRIBUTIONS, matchers)]
    };
    places.into_iter().flat_map(both).collect()
}

fn kubernetes(name: &str) -> Vec<Query> {
    let (name, parts) = (escape(name), format!("{}-.+", escape(name)));
    let fine = |metrics: &[&'static str], label, value: &str| Query {
        metrics: metrics.to_vec(),
        matchers: vec![(label, value.to_owned())],
        is_coarse: false,
    };
    let mut queries = vec![
        fine(&[metrics::DEPLOYMENT_REPLICAS], "deployment", &name),
        fine(metrics::OF_REPLICA_SETS, "replicaset", &parts),
        fine(metrics::OF_STATEFUL_SETS, "statefulset", &name),
    ];
    queries.extend(workload::POD.map(|label| fine(metrics::OF_PODS, label, &parts)));
    queries
}
