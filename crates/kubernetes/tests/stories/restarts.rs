use rebalance_sim_kubernetes::PodId;
use scenario::Kubernetes;
use trace::{Event, Time};

use crate::cluster::{Cluster, secs};

/// Crashes the only pod, and gives the whole seconds until it runs again.
fn crash(cluster: &mut Cluster, restart_after: Option<Time>) -> i64 {
    let crashed = cluster.now;
    cluster.exit(PodId(0), restart_after);
    while cluster.processes.is_empty() {
        assert!(cluster.step(Time::NEVER), "it never came back");
    }
    (cluster.now - crashed).0 / 1_000_000
}

#[test]
fn the_backoff_doubles_up_to_five_minutes_and_a_long_run_resets_it() {
    let mut cluster = Cluster::stable(1, Kubernetes::default());
    let waits: Vec<_> = (0..8).map(|_| crash(&mut cluster, None)).collect();
    assert_eq!(waits, [0, 10, 20, 40, 80, 160, 300, 300]);
    cluster.advance(secs(600));
    assert_eq!(crash(&mut cluster, None), 300);
    cluster.advance(secs(601));
    assert_eq!(crash(&mut cluster, None), 0);
    assert_eq!(cluster.names("start"), ["w-0"; 10]);
    assert_eq!(cluster.trace.iter().filter(|(_, event)| matches!(event, Event::Restarted { .. })).count(), 10);
}

#[test]
fn a_given_delay_replaces_the_backoff() {
    assert_eq!(crash(&mut Cluster::stable(1, Kubernetes::default()), Some(secs(42))), 42);
}

#[test]
fn a_failed_liveness_probe_ends_a_hung_container_and_starts_it_again() {
    let mut cluster = Cluster::stable(1, Kubernetes { pre_stop: secs(5), ..Kubernetes::default() });
    cluster.shutdown_time = Time::NEVER;
    for _ in 0..2 {
        cluster.tell(|workload, now, out| workload.liveness_failed(now, PodId(0), out));
        cluster.advance(secs(20));
    }
    assert_eq!((cluster.times("term"), cluster.times("kill"), cluster.times("start")), (vec![5], vec![30], vec![30]));
}

#[test]
fn a_container_that_closed_in_time_leaves_no_sigkill_for_the_next() {
    let mut cluster = Cluster::stable(1, Kubernetes::default());
    cluster.tell(|workload, now, out| workload.liveness_failed(now, PodId(0), out));
    cluster.advance(secs(100));
    assert_eq!((cluster.times("start"), cluster.times("kill")), (vec![1], vec![]));
}

#[test]
fn a_pod_deleted_during_its_backoff_never_starts() {
    let mut cluster = Cluster::stable(2, Kubernetes::default());
    cluster.exit(PodId(0), Some(secs(10)));
    cluster.scale(1);
    cluster.advance(secs(100));
    assert_eq!((cluster.times("start"), cluster.times("term")), (vec![], vec![]));
}
