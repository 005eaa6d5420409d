use rebalance_sim_kubernetes::PodId;
use scenario::{Amount, Distribution, Kind, Kubernetes, PodManagement, Ready, Strategy};
use trace::{Event, PoolId, Time};

use crate::cluster::{Cluster, secs};

fn ready_in_10s() -> Kubernetes {
    Kubernetes { ready: Ready::After(secs(10)), ..Kubernetes::default() }
}

fn stateful() -> Kubernetes {
    Kubernetes { kind: Kind::StatefulSet, max_unavailable: Amount::Pods(1), ..ready_in_10s() }
}

fn rolled(replicas: u32, spec: Kubernetes, after: i64) -> Cluster {
    let mut cluster = Cluster::stable(replicas, spec);
    cluster.rollout(1);
    cluster.advance(secs(after));
    cluster
}

#[test]
fn ten_pods_start_five_and_stop_two_before_any_is_ready() {
    let mut cluster = rolled(10, ready_in_10s(), 0);
    assert_eq!(cluster.names("start"), ["w-10", "w-11", "w-12", "w-13", "w-14"]);
    assert_eq!(cluster.times("term"), [0, 0]);
    // Terminating pods count for nothing, so more run than replicas and surge together.
    let replicas = Event::Replicas { pool: PoolId(0), desired: 10, ready: 8, running: 15 };
    assert_eq!(cluster.trace.last().unwrap().1, replicas);

    cluster.advance(secs(60));
    assert_eq!(cluster.times("term"), [0, 0, 10, 10, 10, 10, 10, 20, 20, 20]);
    assert_eq!((cluster.count_of(1), cluster.processes.len()), (10, 10));
    assert_eq!(cluster.rolled_out_at(), Some(secs(20)));
}

#[test]
fn three_pods_surge_by_one_and_lose_none() {
    let cluster = rolled(3, ready_in_10s(), 60);
    assert_eq!(cluster.times("start"), [0, 10, 20]);
    assert_eq!(cluster.times("term"), [10, 20, 30]);
}

#[test]
fn limits_that_both_round_to_zero_allow_one_unavailable() {
    let cluster = rolled(3, Kubernetes { max_surge: Amount::Pods(0), ..ready_in_10s() }, 60);
    assert_eq!(cluster.times("term"), [0, 10, 20]);
}

#[test]
fn pods_without_a_probe_are_all_replaced_at_once() {
    assert_eq!(rolled(10, Kubernetes::default(), 60).rolled_out_at(), Some(Time::ZERO));
}

#[test]
fn scheduling_and_min_ready_lengthen_each_step() {
    let spec = Kubernetes { min_ready: secs(5), schedule_time: Distribution::Constant(2e6), ..ready_in_10s() };
    let cluster = rolled(2, spec, 60);
    assert_eq!(cluster.times("start"), [2, 19]);
    assert_eq!(cluster.times("term"), [17, 34]);
}

#[test]
fn recreate_waits_for_the_last_old_pod() {
    let mut cluster = Cluster::stable(3, Kubernetes { strategy: Strategy::Recreate, ..ready_in_10s() });
    cluster.shutdown_time = secs(7);
    cluster.rollout(1);
    cluster.advance(secs(60));
    assert_eq!(cluster.times("term"), [0, 0, 0]);
    assert_eq!(cluster.times("start"), [7, 7, 7]);
}

#[test]
fn the_grace_period_covers_the_hook_but_sigterm_always_gets_two_seconds() {
    for (pre_stop, term, kill) in [(0, 0, 30), (8, 8, 30), (29, 29, 31), (50, 30, 32)] {
        let mut cluster = Cluster::stable(1, Kubernetes { pre_stop: secs(pre_stop), ..Kubernetes::default() });
        cluster.shutdown_time = secs(99);
        cluster.scale(0);
        cluster.advance(secs(200));
        assert_eq!((cluster.times("term"), cluster.times("kill")), (vec![term], vec![kill]));
        assert!(cluster.times("start").is_empty());
    }
}

#[test]
fn a_new_pod_that_gets_no_partition_stops_the_rollout() {
    let mut cluster = Cluster::stable(2, Kubernetes { ready: Ready::Assigned, ..Kubernetes::default() });
    cluster.set_assigned(0, true);
    cluster.set_assigned(1, true);
    cluster.rollout(1);
    cluster.advance(secs(900));
    assert!(cluster.workload.is_rolling_out());
    assert!(cluster.times("term").is_empty());
    cluster.set_assigned(2, true);
    assert_eq!(cluster.times("term"), [900]);
}

#[test]
fn readiness_outlasts_a_short_rebalance_but_not_three_probes() {
    let ready = |cluster: &Cluster| matches!(cluster.trace.last().unwrap().1, Event::Replicas { ready: 1, .. });
    let mut cluster = Cluster::stable(1, Kubernetes { ready: Ready::Assigned, ..Kubernetes::default() });
    cluster.set_assigned(0, true);
    cluster.set_assigned(0, false);
    cluster.advance(secs(20));
    cluster.set_assigned(0, true);
    cluster.set_assigned(0, false);
    cluster.advance(secs(29));
    assert!(ready(&cluster));
    cluster.advance(secs(1));
    assert!(!ready(&cluster));
}

#[test]
fn scaling_down_takes_unready_pods_and_then_young_ones() {
    let mut cluster = Cluster::stable(3, ready_in_10s());
    cluster.scale(4);
    cluster.advance(secs(60));
    cluster.scale(5);
    cluster.advance(secs(1));
    cluster.scale(3);
    assert_eq!(cluster.names("term"), ["w-4", "w-3"]);
}

#[test]
fn scaling_in_mid_rollout_is_shared_in_proportion() {
    let spec = Kubernetes { max_surge: Amount::Pods(3), max_unavailable: Amount::Pods(2), ..ready_in_10s() };
    let mut cluster = rolled(10, spec, 1);
    assert_eq!((cluster.count_of(0), cluster.count_of(1)), (8, 5));
    cluster.scale(15);
    cluster.advance(secs(1));
    assert_eq!((cluster.count_of(0), cluster.count_of(1)), (11, 7));
}

#[test]
fn a_second_rollout_clears_away_the_unready_pods_of_the_first() {
    let mut cluster = rolled(10, ready_in_10s(), 1);
    cluster.rollout(2);
    cluster.advance(secs(1));
    assert_eq!((cluster.count_of(0), cluster.count_of(1), cluster.count_of(2)), (8, 0, 5));
    cluster.advance(secs(60));
    assert_eq!(cluster.trace.iter().filter(|(_, event)| matches!(event, Event::Rollout { .. })).count(), 2);
}

#[test]
fn a_stateful_set_replaces_one_pod_at_a_time_from_the_top() {
    for pod_management in [PodManagement::Ordered, PodManagement::Parallel] {
        let cluster = rolled(3, Kubernetes { pod_management, ..stateful() }, 60);
        assert_eq!(cluster.names("start"), ["w-2", "w-1", "w-0"]);
        assert_eq!((cluster.times("term"), cluster.times("start")), (vec![0, 11, 22], vec![1, 12, 23]));
        assert_eq!(cluster.rolled_out_at(), Some(secs(33)));
    }
}

#[test]
fn a_stateful_set_scales_in_order_unless_it_is_parallel() {
    for (pod_management, starts, stops) in
        [(PodManagement::Ordered, [0, 10, 20], [60, 61]), (PodManagement::Parallel, [0, 0, 0], [60, 60])]
    {
        let mut cluster = Cluster::empty(&Kubernetes { pod_management, ..stateful() }, None, 1);
        cluster.tell(|workload, _, out| workload.start(3, out));
        cluster.advance(secs(60));
        cluster.scale(1);
        cluster.advance(secs(60));
        assert_eq!((cluster.times("start"), cluster.times("term")), (starts.to_vec(), stops.to_vec()));
        assert_eq!(cluster.names("term"), ["w-2", "w-1"]);
    }
}

#[test]
fn ten_thousand_pods_roll_one_at_a_time() {
    let one_by_one = Kubernetes { max_surge: Amount::Pods(1), max_unavailable: Amount::Pods(0), ..ready_in_10s() };
    assert_eq!(rolled(10_000, one_by_one, 200_000).rolled_out_at(), Some(secs(100_000)));
    assert_eq!(rolled(10_000, stateful(), 200_000).rolled_out_at(), Some(secs(110_000)));
}

#[test]
fn a_stateful_set_replaces_as_many_as_may_be_unavailable() {
    let spec = |max_unavailable, pod_management| Kubernetes { max_unavailable, pod_management, ..stateful() };
    let parallel = rolled(5, spec(Amount::Percent(59), PodManagement::Parallel), 100);
    assert_eq!(parallel.names("term"), ["w-4", "w-3", "w-2", "w-1", "w-0"]);
    assert_eq!(parallel.times("term"), [0, 0, 11, 11, 22]);
    // In order, the two come back one after the other, and the next two wait for both.
    assert_eq!(rolled(5, spec(Amount::Pods(2), PodManagement::Ordered), 100).times("term"), [0, 0, 21, 21, 42]);
    assert_eq!(rolled(3, spec(Amount::Percent(10), PodManagement::Parallel), 100).times("term"), [0, 11, 22]);
}

#[test]
fn a_consuming_pod_is_ready_at_the_next_probe() {
    for (consuming, probe_delay, ready) in [(12, 0, 20), (10, 0, 10), (3, 25, 30)] {
        let spec = Kubernetes { ready: Ready::Consuming, probe_delay: secs(probe_delay), ..Kubernetes::default() };
        let mut cluster = rolled(1, spec, consuming);
        cluster.tell(|workload, now, out| workload.set_consuming(now, PodId(1), out));
        cluster.advance(secs(60));
        assert_eq!(cluster.times("term"), [ready]);
    }
}
