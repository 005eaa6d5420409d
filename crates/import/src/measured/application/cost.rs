//! The time for a record, from Spring's timer.

use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use super::counter::{self, Step};
use super::owners::{Owners, committed_meanwhile};
use super::processes::Process;
use super::target::Target;
use super::threads::GROUP_LABEL;
use super::{Store, Subject, Told, from_seconds, metrics, percentile, quantiles, told};
use crate::Severity;
use crate::evidence::Evidence;
use crate::measured::Cost;

/// A JVM is slow for about this long, until it has compiled the handler.
const WARM_UP: Time = Time::from_secs(60);
/// A listener with fewer calls than this for each record takes batches.
const FEWEST_CALLS_FOR_A_RECORD: f64 = 0.85;
/// A call that takes so many seconds more than is usual may have hung.
const HUNG_RECORD: f64 = 5.0;
const HUNG_BATCH: f64 = 30.0;

pub fn timed(
    store: &Store,
    subject: &Subject,
    owners: &Owners,
    processes: &[Process],
    remarks: &mut Evidence,
) -> Option<Told<Cost>> {
    let listeners = &owners.listeners;
    let series = listeners.first()?.series[0].1;
    let mut note = |text: String| remarks.note(Severity::Info, Some(&series.origin), text);
    let done = || listeners.iter().flat_map(|one| one.done.iter().map(move |step| (one.target, *step)));
    let mut steps: Vec<_> = done().filter(|(_, step)| step.count > 0.0 && step.seconds > 0.0).collect();
    let calls = counter::total(steps.iter().map(|(_, step)| step));
    if steps.is_empty() {
        note(format!("the listener's timer tells no cost: {} does not rise for a successful call", metrics::SECONDS));
        return None;
    }
    let failed = counter::total(listeners.iter().flat_map(|one| &one.failed));
    if failed >= 0.01 * (calls + failed) {
        let percent = 100.0 * failed / (calls + failed);
        note(format!(
            "{percent:.0}% of the listener's calls failed. They are not in the cost; `errors.rate` plays them"
        ));
    }

    let records = records_given(subject, owners);
    if records.is_none() {
        note(
            "one scrape does not show whether the listener takes batches; each call is taken for one record".to_owned(),
        );
    }
    let in_batches = records.filter(|records| calls + failed < FEWEST_CALLS_FOR_A_RECORD * records);
    let excess: Vec<f64> = match in_batches {
        // A batch's time follows its size, which is not known, but a thread cannot work for longer than a step.
        Some(_) => steps.iter().map(|(_, step)| step.seconds - step.length()).collect(),
        None => {
            let usual = percentile(steps.iter().map(|(_, step)| step.seconds / step.count), 0.5)?;
            steps.iter().map(|(_, step)| step.seconds - usual * step.count).collect()
        }
    };
    // Slow calls that come in every tenth step are the tail of the cost, and no incident.
    let least = if in_batches.is_some() { HUNG_BATCH } else { HUNG_RECORD };
    let limit = least.max(5.0 * percentile(excess.iter().copied(), 0.9)?);
    let mut hung = 0.0;
    for ((_, step), excess) in steps.iter_mut().zip(excess).filter(|(_, excess)| *excess > limit) {
        step.seconds -= excess;
        hung += excess;
    }
    if hung > 0.0 {
        note(format!("{} in which a call of the listener hung are left out of the cost", from_seconds(hung)));
    }

    let (records, quantiles) = match in_batches {
        Some(records) => {
            let size = records / calls;
            note(format!(
                "the listener has one call for {size:.1} records, so its time is shared among a batch's records"
            ));
            (records, None)
        }
        None => {
            leave_out_warm_up(&mut steps, processes);
            (counter::total(steps.iter().map(|(_, step)| step)), quantiles::read(store, subject, listeners))
        }
    };
    let mean = 1e6 * steps.iter().map(|(_, step)| step.seconds).sum::<f64>() / records;
    let cost = Cost { mean, quantiles, records: records as u64, is_rough: false };
    mean.is_finite().then(|| told(cost, series, "spring_kafka_listener_seconds"))
}

/// How many records the listeners were given.
fn records_given(subject: &Subject, owners: &Owners) -> Option<f64> {
    let listeners = Vec::from_iter(&owners.listeners);
    // Spring observes single records only.
    if listeners.iter().flat_map(|one| &one.series).all(|(_, series)| series.label(GROUP_LABEL).is_some()) {
        return Some(counter::total(listeners.iter().flat_map(|one| &one.done)));
    }
    // The clients' own count holds also where only some processes are scraped.
    let timed: BTreeSet<_> = listeners.iter().map(|one| one.target).collect();
    let clients = owners.clients.iter().filter(|one| timed.contains(&one.target));
    let consumed = counter::total(clients.flat_map(|one| &one.done));
    if consumed > 0.0 { Some(consumed) } else { committed_meanwhile(&listeners, subject).map(|(records, _)| records) }
}

/// Unless that is most of what there is.
fn leave_out_warm_up(steps: &mut Vec<(Target, Step)>, processes: &[Process]) {
    let mut starts: BTreeMap<Target, Vec<Time>> = BTreeMap::new();
    for process in processes {
        starts.entry(process.target).or_default().extend(process.started);
    }
    let is_warm = |(target, step): &(Target, Step)| {
        let is_recent = |&started: &Time| started <= step.to && step.from < started + WARM_UP;
        !step.is_reset && !starts.get(target).is_some_and(|starts| starts.iter().any(is_recent))
    };
    let warm = counter::total(steps.iter().filter(|one| is_warm(one)).map(|(_, step)| step));
    if 2.0 * warm >= counter::total(steps.iter().map(|(_, step)| step)) {
        steps.retain(is_warm);
    }
}
