use scenario::{Amount, DisruptionBudget, Kind, Kubernetes, Ready};
use trace::{Event, PodCause};

use crate::cluster::{Cluster, secs};

fn drained(kind: Kind, disruption_budget: Option<DisruptionBudget>) -> Cluster {
    let spec = Kubernetes { kind, disruption_budget, ready: Ready::After(secs(12)), ..Kubernetes::default() };
    let mut cluster = Cluster::stable(6, spec);
    cluster.drain(&[0, 1, 2]);
    cluster.advance(secs(100));
    cluster
}

fn at_most(missing: Amount) -> Option<DisruptionBudget> {
    Some(DisruptionBudget { max_unavailable: Some(missing), min_available: None })
}

fn started_by(cluster: &Cluster, cause: PodCause) -> Vec<&str> {
    cluster.processes.values().filter(|one| one.cause == cause).map(|one| one.name.as_str()).collect()
}

#[test]
fn a_drain_with_no_budget_evicts_all_at_once() {
    let cluster = drained(Kind::Deployment, None);
    assert_eq!((cluster.times("term"), cluster.times("start")), (vec![0; 3], vec![0; 3]));
    assert_eq!(started_by(&cluster, PodCause::Drain), ["w-6", "w-7", "w-8"]);
}

#[test]
fn a_refused_eviction_is_tried_every_five_seconds_until_the_replacement_is_ready() {
    assert_eq!(drained(Kind::Deployment, at_most(Amount::Pods(1))).times("term"), [0, 15, 30]);
    let stateful = drained(Kind::StatefulSet, at_most(Amount::Pods(1)));
    assert_eq!(stateful.times("start"), [1, 16, 31]);
    assert_eq!(started_by(&stateful, PodCause::Drain), ["w-0", "w-1", "w-2"]);
}

#[test]
fn a_budget_rounds_its_percentages_up() {
    assert_eq!(drained(Kind::Deployment, at_most(Amount::Percent(17))).times("term"), [0, 0, 15]);
    let at_least = |ready| Some(DisruptionBudget { max_unavailable: None, min_available: Some(ready) });
    assert_eq!(drained(Kind::Deployment, at_least(Amount::Percent(67))).times("term"), [0, 15, 30]);
    assert!(drained(Kind::Deployment, at_least(Amount::Percent(84))).times("term").is_empty());
}

#[test]
fn a_deployment_replaces_a_lost_pod_when_its_toleration_ends_or_its_node_is_removed() {
    for (removed_after, replaced) in [(None, 350), (Some(secs(900)), 350), (Some(secs(120)), 120)] {
        let mut cluster = Cluster::stable(3, Kubernetes::default());
        cluster.lose_node(1, removed_after);
        cluster.advance(secs(1_000));
        assert_eq!((cluster.times("start"), cluster.times("term")), (vec![replaced], vec![]));
        assert_eq!(started_by(&cluster, PodCause::NodeLoss), ["w-3"]);
        let unready = cluster.trace.iter().find(|(_, event)| matches!(event, Event::Replicas { ready: 2, .. }));
        assert_eq!(unready.unwrap().0, secs(50));
        assert!(matches!(cluster.trace.last().unwrap().1, Event::Replicas { ready: 3, running: 3, .. }));
    }
}

#[test]
fn a_stateful_set_waits_until_the_node_is_removed() {
    for (removed_after, replaced) in [(None, vec![]), (Some(secs(900)), vec![900]), (Some(secs(20)), vec![20])] {
        let mut cluster = Cluster::stable(3, Kubernetes { kind: Kind::StatefulSet, ..Kubernetes::default() });
        cluster.lose_node(1, removed_after);
        cluster.advance(secs(1_000));
        assert_eq!(started_by(&cluster, PodCause::NodeLoss), ["w-1"][..replaced.len()]);
        assert_eq!(cluster.times("start"), replaced);
    }
}
