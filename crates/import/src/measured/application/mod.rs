//! What the application's own metrics and Kubernetes' tell about one group.

mod busy;
mod cost;
mod counter;
mod metrics;
mod owners;
mod processes;
mod quantiles;
mod queries;
mod target;
#[cfg(test)]
mod tests;
mod threads;
mod workload;

use trace::Time;

pub(super) use self::metrics::is_read;
use self::owners::Owners;
pub(super) use self::queries::{ROUNDS, queries};
use super::series::Series;
use super::store::Store;
use super::{Application, Life, Told};
use crate::evidence::Evidence;

/// The group, as its offsets show it. Times are since the Unix epoch.
pub(super) struct Subject<'a> {
    pub group: &'a str,
    pub topics: Vec<&'a str>,
    pub workload: Option<&'a str>,
    pub start: Time,
    pub end: Time,
    /// How many it committed from `start` to `end`.
    pub records: i64,
}

pub(super) fn read(store: &Store, subject: &Subject, remarks: &mut Evidence) -> (Application, Option<Told<Vec<Life>>>) {
    let owners = Owners::find(store, subject, remarks);
    let processes = processes::find(store, subject, owners.members());
    let workload = workload::find(store, subject, owners.members(), remarks);
    owners.mark_as_taken(store, remarks);
    let application = Application {
        is_spring: owners.is_spring(),
        cost: cost::timed(store, subject, &owners, &processes, remarks)
            .or_else(|| busy::cost(store, subject, &owners.clients)),
        startups: processes::startups(store, subject, &processes).or_else(|| workload.as_ref()?.startups(subject)),
        workload: workload.and_then(|found| found.read(subject)),
    };
    (application, processes::lives(subject, owners.members(), &processes))
}

impl Subject<'_> {
    fn samples<'a>(&self, series: &'a Series) -> impl Iterator<Item = (Time, f64)> + use<'a> {
        let (start, end) = (self.start, self.end);
        series.samples().skip_while(move |&(at, _)| at < start).take_while(move |&(at, _)| at <= end)
    }
}

fn told<T>(value: T, series: &Series, metric: &str) -> Told<T> {
    Told { value, origin: series.origin.clone(), metric: metric.to_owned() }
}

fn from_seconds(seconds: f64) -> Time {
    Time::from_micros_f64(seconds * 1e6)
}

/// The value with that share of the others below it.
fn percentile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let rank = (values.len().checked_sub(1)? as f64 * share) as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
