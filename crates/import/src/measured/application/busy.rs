//! A rough time for a record, from the share of time that the clients do not wait. It includes the client's own work.

use std::collections::BTreeMap;

use super::counter::{self, Counters, Step};
use super::threads::Thread;
use super::{Series, Store, Subject, Told, metrics, percentile, told};
use crate::measured::Cost;

pub fn cost(store: &Store, subject: &Subject, clients: &[Thread]) -> Option<Told<Cost>> {
    let counters = Counters::new(store, subject, metrics::IO_WAIT);
    let (mut seconds, mut records, mut source) = (0.0, 0.0, None);
    for client in clients {
        let of = |names: &[&str]| client.series.iter().find(|(metric, _)| names.contains(metric));
        // Under KIP-848 another thread does the waiting.
        let waits = of(metrics::IO_WAIT).filter(|_| of(metrics::NETWORK_THREAD).is_none());
        let by_waits = waits.and_then(|one| Some((outside_waits(one.1, counters)?, one)));
        let by_polls = || of(metrics::POLL_IDLE).and_then(|one| Some((outside_polls(one.1, subject)?, one)));
        let Some((busy, series)) = by_waits.or_else(by_polls) else { continue };
        // Each topic has steps of its own.
        let lengths: BTreeMap<_, _> = client.done.iter().map(|step| (step.from, step.length())).collect();
        seconds += busy * lengths.values().sum::<f64>();
        records += counter::total(&client.done);
        source = source.or(Some(series));
    }
    let cost = Cost { mean: 1e6 * seconds / records, quantiles: None, records: records as u64, is_rough: true };
    let (metric, series) = source?;
    (cost.mean.is_finite() && cost.mean > 0.0).then(|| told(cost, series, metric))
}

fn outside_waits(series: &Series, counters: Counters) -> Option<f64> {
    // Without the samples that repeat, a hang is one long step.
    let mut last = None;
    let changes = series.samples().filter(|&(_, nanos)| last.replace(nanos) != Some(nanos));
    let mut steps = counters.steps(changes.map(|(at, nanos)| (at, nanos, 0.0)));
    let usual = percentile(steps.iter().map(Step::length), 0.5)?;
    steps.retain(|step| !step.is_reset && step.length() <= 3.0 * usual);
    let busy = 1.0 - counter::total(&steps) / 1e9 / steps.iter().map(Step::length).sum::<f64>();
    (busy > 0.0).then_some(busy)
}

/// The client divides a poll's time by itself plus the time since the previous poll began, so idle is a half, not one.
/// It then averages over polls and not over time, which makes the result too high.
fn outside_polls(series: &Series, subject: &Subject) -> Option<f64> {
    let ratio = percentile(subject.samples(series).map(|(_, ratio)| ratio), 0.5)?.clamp(0.0, 0.5);
    Some(1.0 - ratio / (1.0 - ratio))
}
