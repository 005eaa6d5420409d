use scenario::{Amount, Autoscale, Kubernetes, Policy, Trigger};
use trace::Time;

use crate::cluster::{Cluster, secs};

fn scaled(replicas: u32, autoscale: Autoscale, lag: i64, partitions: u32) -> Cluster {
    let mut cluster = Cluster::empty(&Kubernetes::default(), Some(&autoscale), 1).running(replicas);
    (cluster.lag, cluster.partitions) = (lag, partitions);
    cluster.advance(secs(1_000));
    cluster
}

fn counts(cluster: &Cluster) -> Vec<u32> {
    cluster.desired().iter().map(|step| step.1).collect()
}

/// Between one change and the next.
fn gaps(cluster: &Cluster) -> Vec<Time> {
    cluster.desired()[1..].windows(2).map(|pair| pair[1].0 - pair[0].0).collect()
}

#[test]
fn without_a_behavior_block_it_grows_to_four_and_then_doubles() {
    let cluster = scaled(1, Autoscale::default(), 300, 100);
    assert_eq!(counts(&cluster), [1, 4, 8, 16, 30]);
    assert_eq!(gaps(&cluster), [secs(15); 3]);
}

#[test]
fn any_behavior_setting_brings_the_documented_limits() {
    let autoscale = Autoscale { scale_down_window: Some(secs(60)), ..Autoscale::default() };
    assert_eq!(counts(&scaled(1, autoscale, 300, 100)), [1, 5, 10, 20, 30]);
}

#[test]
fn without_a_behavior_block_it_climbs_on_towards_a_peak_that_has_passed() {
    for (scale_down_window, expected) in [(None, vec![1, 4, 8, 16, 1]), (Some(secs(300)), vec![1, 5, 1])] {
        let autoscale = Autoscale { scale_down_window, ..Autoscale::default() };
        let mut cluster = Cluster::empty(&Kubernetes::default(), Some(&autoscale), 1).running(1);
        cluster.lag = 160;
        cluster.advance(secs(15));
        cluster.lag = 1;
        cluster.advance(secs(400));
        assert_eq!(counts(&cluster), expected);
    }
}

#[test]
fn a_tenth_either_way_changes_nothing() {
    for (lag, last) in [(89, 9), (90, 10), (110, 10), (111, 12)] {
        assert_eq!(scaled(10, Autoscale::default(), lag, 100).workload.replicas(), last, "lag {lag}");
    }
}

#[test]
fn partitions_cap_the_pods_though_not_exactly() {
    let last = |replicas, autoscale, lag| scaled(replicas, autoscale, lag, 12).workload.replicas();
    assert_eq!(last(1, Autoscale::default(), 5_000), 12);
    assert_eq!(last(1, Autoscale::default(), 125), 13);
    assert_eq!(last(11, Autoscale::default(), 5_000), 11);
    assert_eq!(last(1, Autoscale { allow_idle_consumers: true, max: 40, ..Autoscale::default() }, 5_000), 40);
}

#[test]
fn scaling_down_waits_out_the_window() {
    for (scale_down_window, wait) in [(None, 300), (Some(secs(60)), 60)] {
        let cluster = scaled(10, Autoscale { scale_down_window, min: 2, ..Autoscale::default() }, 0, 100);
        assert_eq!(counts(&cluster), [10, 2]);
        assert!((secs(wait)..=secs(wait + 15)).contains(&cluster.desired()[1].0));
    }
}

#[test]
fn policies_count_from_the_start_of_their_period() {
    let autoscale = Autoscale {
        min: 2,
        scale_up: Some(vec![Policy { change: Amount::Pods(3), every: secs(30) }]),
        scale_down: Some(vec![Policy { change: Amount::Percent(20), every: secs(60) }]),
        ..Autoscale::default()
    };
    let up = scaled(2, autoscale.clone(), 140, 100);
    assert_eq!((counts(&up), gaps(&up)), (vec![2, 5, 8, 11, 14], vec![secs(30); 3]));
    let down = scaled(14, autoscale, 0, 100);
    assert_eq!((counts(&down), gaps(&down)), (vec![14, 11, 8, 6, 4, 3, 2], vec![secs(60); 5]));
}

#[test]
fn it_goes_to_zero_after_the_cooldown_and_wakes_above_the_activation_lag() {
    let autoscale = Autoscale { cooldown: secs(90), activation_lag: 5, ..Autoscale::default() };
    let mut cluster = scaled(3, autoscale, 5, 12);
    assert_eq!(counts(&cluster), [3, 0]);
    assert!((secs(90)..=secs(120)).contains(&cluster.desired()[1].0));
    assert!(cluster.processes.is_empty());
    cluster.lag = 6;
    cluster.advance(secs(30));
    assert_eq!((counts(&cluster), cluster.processes.len()), (vec![3, 0, 1], 1));
}

#[test]
fn the_trigger_that_asks_for_most_wins_and_any_wakes_the_pool() {
    let trigger = |lag_threshold, activation_lag| Trigger { topic: None, lag_threshold, activation_lag };
    let autoscale = Autoscale { triggers: vec![trigger(100, 500), trigger(10, 20)], ..Autoscale::default() };
    for (first, second, last) in [(300, 20, 0), (300, 21, 3), (300, 50, 5), (700, 0, 7), (0, 900, 6)] {
        let mut cluster = Cluster::empty(&Kubernetes::default(), Some(&autoscale), 1).running(0);
        (cluster.lag, cluster.other_lags) = (first, vec![(second, 6)]);
        cluster.advance(secs(1_000));
        assert_eq!(cluster.workload.replicas(), last, "lags {first} and {second}");
    }
}

#[test]
fn an_idle_pool_goes_from_its_minimum_to_zero_and_back() {
    let mut cluster = scaled(3, Autoscale { min: 3, idle: Some(0), ..Autoscale::default() }, 0, 12);
    assert_eq!(counts(&cluster), [3, 0]);
    cluster.lag = 1;
    cluster.advance(secs(30));
    assert_eq!(counts(&cluster), [3, 0, 3]);
}
