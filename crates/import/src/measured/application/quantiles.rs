//! The median and the 99th percentile of a listener's calls.

use std::collections::BTreeMap;

use super::counter::{self, Counters};
use super::target::labels;
use super::threads::{Thread, parts_of};
use super::{Series, Store, Subject, metrics, percentile};

/// With fewer, the 99th percentile rests on a call or two.
const FEWEST_CALLS: f64 = 300.0;
/// A bucket that ends over so many times further than it begins says too little.
const WIDEST_BUCKET: f64 = 3.0;

/// In microseconds.
pub fn read(store: &Store, subject: &Subject, listeners: &[Thread]) -> Option<(f64, f64)> {
    let (median, p99) = from_buckets(store, subject, listeners).or_else(|| published(store, subject, listeners))?;
    (0.0 < median && median <= p99 && p99.is_finite()).then_some((median * 1e6, p99 * 1e6))
}

fn number(series: &Series, label: &str) -> Option<f64> {
    series.label(label)?.parse().ok()
}

/// Copies from two scrapers are simply added, as that changes no share.
fn from_buckets(store: &Store, subject: &Subject, listeners: &[Thread]) -> Option<(f64, f64)> {
    let counters = Counters::new(store, subject, &[metrics::BUCKETS]);
    let mut timers: BTreeMap<_, Vec<(f64, f64)>> = BTreeMap::new();
    for series in parts_of(store, metrics::BUCKETS, listeners) {
        let bucket = number(series, "le").map(|bound| (bound, counter::total(&counters.read(series))));
        timers.entry(labels(series, "le")).or_default().extend(bucket);
    }
    // A deploy may change the bounds, and only timers with the same ones add up.
    let mut by_bounds: BTreeMap<Vec<u64>, Vec<(f64, f64)>> = BTreeMap::new();
    for mut buckets in timers.into_values() {
        buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
        let bounds = buckets.iter().map(|(bound, _)| bound.to_bits()).collect();
        let add = |sums: &mut Vec<(f64, f64)>| sums.iter_mut().zip(&buckets).for_each(|(sum, one)| sum.1 += one.1);
        by_bounds.entry(bounds).and_modify(add).or_insert_with(|| buckets.clone());
    }
    let calls = |buckets: &[(f64, f64)]| buckets.last().filter(|last| last.0.is_infinite()).map_or(0.0, |last| last.1);
    let buckets = by_bounds.into_values().max_by(|a, b| calls(a).total_cmp(&calls(b)))?;
    let calls = Some(calls(&buckets)).filter(|&calls| calls >= FEWEST_CALLS)?;
    Some((interpolate(&buckets, 0.5 * calls)?, interpolate(&buckets, 0.99 * calls)?))
}

/// Each bucket counts the calls up to its bound.
fn interpolate(buckets: &[(f64, f64)], rank: f64) -> Option<f64> {
    let reached = buckets.iter().position(|&(_, calls)| calls >= rank)?;
    let ((low, below), (high, within)) = (buckets[reached.checked_sub(1)?], buckets[reached]);
    (high <= WIDEST_BUCKET * low).then(|| low + (high - low) * (rank - below) / (within - below))
}

/// Each covers one thread's last minutes, and is zero while that has no calls.
fn published(store: &Store, subject: &Subject, listeners: &[Thread]) -> Option<(f64, f64)> {
    let all = parts_of(store, metrics::QUANTILES, listeners);
    let usual = |quantile: f64| {
        let series = all.iter().filter(|one| number(one, "quantile") == Some(quantile));
        let is_taken = |one: &Series, at| (subject.start..=subject.end).contains(&at) || one.samples().nth(1).is_none();
        let samples = series.flat_map(|one| one.samples().filter(move |&(at, _)| is_taken(one, at)));
        percentile(samples.map(|(_, seconds)| seconds).filter(|&seconds| seconds > 0.0), 0.5)
    };
    Some((usual(0.5)?, usual(0.99)?))
}
