use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use scenario::{Amount, Kind, Kubernetes, PodManagement, Ready};
use trace::Time;

use crate::cluster::{Cluster, secs};

fn amount() -> impl Strategy<Value = Amount> {
    prop_oneof![(0..6u32).prop_map(Amount::Pods), (0..=100u32).prop_map(Amount::Percent)]
}

fn share(amount: Amount, replicas: u32, round: fn(f64) -> f64) -> usize {
    match amount {
        Amount::Pods(pods) => pods as usize,
        Amount::Percent(percent) => round(f64::from(percent * replicas) / 100.0) as usize,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// The books are the driver's own: which processes run, since when, and which got SIGTERM.
    #[test]
    fn surge_and_availability_limits_always_hold(
        (replicas, max_surge, max_unavailable) in (1..40u32, amount(), amount()),
        (stateful, ready, min_ready, shutdown) in (any::<bool>(), 0..20i64, 0..10i64, 0..40i64),
        (pauses, seed) in (prop::collection::vec(0..60i64, 0..3), any::<u64>()),
    ) {
        let kind = if stateful { Kind::StatefulSet } else { Kind::Deployment };
        let (ready, min_ready) = (secs(ready), secs(min_ready));
        let spec =
            Kubernetes { kind, max_surge, max_unavailable, min_ready, ready: Ready::After(ready), ..Default::default() };
        let mut cluster = Cluster::empty(&spec, None, seed).running(replicas);
        cluster.shutdown_time = secs(shutdown);
        let (surge, unavailable) = match (share(max_surge, replicas, f64::ceil), share(max_unavailable, replicas, f64::floor)) {
            (0, 0) => (0, 1),
            (_, unavailable) if stateful => (0, unavailable.max(1)),
            limits => limits,
        };
        let mut revision = 0;
        for pause in pauses.into_iter().chain([10_000]) {
            revision += 1;
            cluster.rollout(revision);
            let end = cluster.now + secs(pause);
            loop {
                let active = || cluster.processes.values().filter(|one| !one.terminating);
                let available = active().filter(|one| one.revision == 0 || one.started + ready + min_ready <= cluster.now);
                prop_assert!(active().count() <= replicas as usize + surge);
                prop_assert!(available.count() + unavailable >= replicas as usize);
                if !cluster.step(end) {
                    break;
                }
            }
        }
        prop_assert_eq!((cluster.count_of(revision), cluster.processes.len()), (replicas as usize, replicas as usize));
        prop_assert!(!cluster.workload.is_rolling_out());
    }

    #[test]
    fn any_mix_of_scaling_rollouts_crashes_drains_and_lost_nodes_settles(
        (shape, max_surge, max_unavailable) in (0..4, amount(), amount()),
        steps in prop::collection::vec((0..5, 0..20u32, 0..30_000i64), 1..12),
    ) {
        let spec = Kubernetes {
            kind: if shape < 2 { Kind::Deployment } else { Kind::StatefulSet },
            strategy: if shape == 1 { scenario::Strategy::Recreate } else { scenario::Strategy::Rolling },
            pod_management: if shape == 3 { PodManagement::Parallel } else { PodManagement::Ordered },
            ready: Ready::After(secs(7)),
            pre_stop: secs(2),
            max_surge,
            max_unavailable,
            ..Default::default()
        };
        let mut cluster = Cluster::stable(6, spec);
        let (mut revision, mut replicas) = (0, 6);
        for (what, number, pause) in steps {
            if what == 0 {
                replicas = number as usize;
                cluster.scale(number);
            } else if what == 1 {
                revision += 1;
                cluster.rollout(revision);
            } else if let Some(&pod) = cluster.processes.keys().nth(number as usize) {
                match what {
                    2 => cluster.exit(pod, None),
                    3 => cluster.drain(&[pod.0]),
                    _ => cluster.lose_node(pod.0, Some(secs(400))),
                }
            }
            cluster.advance(Time::from_ms(pause));
        }
        cluster.advance(secs(10_000));
        prop_assert_eq!((cluster.count_of(revision), cluster.processes.len()), (replicas, replicas));
        prop_assert!(!cluster.workload.is_rolling_out());
    }
}
