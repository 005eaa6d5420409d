//! One group as its measurements show it, whichever tool took them.

pub(crate) mod answer;
mod application;
mod clusters;
pub(crate) mod date;
mod feeds;
mod finish;
mod grid;
mod group;
mod intake;
mod lines;
mod mend;
mod metrics;
mod offsets;
mod packed;
mod queries;
mod scrape;
mod selector;
mod series;
mod store;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;
use trace::Time;

pub(crate) use self::finish::{Measurements, Wanted};
pub(crate) use self::intake::Intake;
pub(crate) use self::lines::Lines;
use self::packed::Packed;
pub use self::queries::{Query, Refusal, Server};
pub use self::selector::Selector;
use crate::Origin;

/// Every time in it counts from `start`.
#[derive(Clone, Debug)]
pub(crate) struct Measured {
    pub start: Timestamp,
    /// When the offsets were read, rising from zero. A reading that only repeats the last scrape is left out.
    pub times: Vec<Time>,
    pub topics: BTreeMap<String, Told<TopicOffsets>>,
    /// The group's size at each of `times`, where it is known.
    pub members: Option<Told<Vec<Option<u32>>>>,
    /// Each member id of `--describe`, or else each process with a consumer of this group.
    pub lives: Option<Told<Vec<Life>>>,
    pub application: Application,
}

/// A value with the file or server, and the metric or column, that it is from.
#[derive(Clone, Debug)]
pub(crate) struct Told<T> {
    pub value: T,
    pub origin: Origin,
    pub metric: String,
}

#[derive(Clone, Debug)]
pub(crate) struct TopicOffsets {
    /// `None` if only sums are known, and no metric counts the partitions.
    pub partitions: Option<u32>,
    /// One for each partition in order, or a single one for the topic's sums.
    pub logs: Vec<LogOffsets>,
}

/// It is packed, as a week of 1,000 partitions has 40 million offsets.
#[derive(Clone, Debug)]
pub(crate) struct LogOffsets {
    /// `None` for a topic's sums.
    pub partition: Option<u32>,
    ends: Packed,
    /// -1 where it is not known.
    lags: Packed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reading {
    /// It never falls: a reset is taken out, and a gap is bridged in a straight line.
    pub end: i64,
    /// On the same scale, and at most `end`. `None` before the first commit, and in a gap.
    pub committed: Option<i64>,
}

impl LogOffsets {
    pub fn new(partition: Option<u32>, readings: impl IntoIterator<Item = Reading>) -> Self {
        let (mut ends, mut lags) = (Packed::default(), Packed::default());
        for Reading { end, committed } in readings {
            ends.push(end);
            lags.push(committed.map_or(-1, |committed| (end - committed).max(0)));
        }
        Self { partition, ends, lags }
    }

    /// One for each of [`Measured::times`].
    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        self.ends
            .iter()
            .zip(self.lags.iter())
            .map(|(end, lag)| Reading { end, committed: (lag >= 0).then(|| end - lag) })
    }
}

/// One member id, or one run of a process.
#[derive(Clone, Debug)]
pub(crate) struct Life {
    /// When the process started, if a metric tells. It may be before zero.
    pub started: Option<Time>,
    pub first_seen: Time,
    pub last_seen: Time,
    /// Its consumers: 1 for a member id.
    pub consumers: u32,
}

/// What the application's own metrics and Kubernetes' tell.
#[derive(Clone, Debug, Default)]
pub(crate) struct Application {
    pub is_spring: bool,
    pub cost: Option<Told<Cost>>,
    /// From the start of a process to its first poll, for each start that was seen.
    pub startups: Option<Told<Vec<Time>>>,
    pub workload: Option<Told<Workload>>,
}

/// The time for a record, in microseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub mean: f64,
    /// The median and the 99th percentile.
    pub quantiles: Option<(f64, f64)>,
    /// How many records it rests on.
    pub records: u64,
    /// It follows from the share of time spent in `poll()`, and is no timer of the handler.
    pub is_rough: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub name: String,
    pub is_stateful: bool,
    /// The pods that it wants at first, and each change.
    pub replicas: Vec<(Time, u32)>,
    /// When its pod template changed.
    pub rollouts: Vec<Time>,
    /// When a container had been restarted in its pod.
    pub restarts: Vec<Time>,
}
