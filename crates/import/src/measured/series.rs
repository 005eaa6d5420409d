//! One metric with one set of labels, over time.

use std::collections::BTreeMap;

use trace::Time;

use super::packed::Packed;
use crate::Origin;

pub(crate) type Labels = BTreeMap<String, String>;

/// The time of a sample from a scrape that has none.
pub(crate) const UNDATED: Time = Time::ZERO;

#[derive(Clone, Debug, Default)]
pub(crate) struct Series {
    pub labels: Labels,
    /// The metric's first line in the first file that has this series.
    pub origin: Origin,
    /// It is from a server's answer, which repeats a scrape at each step until the next.
    pub(super) may_repeat: bool,
    millis: Packed,
    wholes: Packed,
    millionths: Packed,
    len: usize,
    /// Samples that came out of order, until `settle`.
    late: Vec<(Time, f64)>,
}

impl Series {
    pub fn new(labels: Labels, origin: Origin) -> Self {
        Self { labels, origin, ..Self::default() }
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(String::as_str)
    }

    /// Times are since the Unix epoch, rising. No NaN. Fractions are kept to a millionth.
    pub fn samples(&self) -> impl Iterator<Item = (Time, f64)> {
        let values = self.wholes.iter().zip(self.millionths.iter());
        self.times().zip(values.map(|(whole, millionths)| whole as f64 + millionths as f64 / 1e6))
    }

    pub(super) fn times(&self) -> impl Iterator<Item = Time> {
        self.millis.iter().map(Time::from_ms)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn has_several_times(&self) -> bool {
        self.times().filter(|&at| at != UNDATED).nth(1).is_some()
    }

    /// The first and the last time.
    pub(super) fn span(&self) -> Option<(Time, Time)> {
        Some((self.times().next()?, Time::from_ms(self.millis.last())))
    }

    /// The usual time between two samples.
    pub(super) fn step(&self) -> Option<Time> {
        usual_step(&Vec::from_iter(self.times().filter(|&at| at != UNDATED).take(200)))
    }

    pub(super) fn has_times_of(&self, other: &Self) -> bool {
        self.millis == other.millis
    }

    pub(super) fn bytes(&self) -> usize {
        self.millis.bytes() + self.wholes.bytes() + self.millionths.bytes() + self.late.capacity() * 16
    }

    /// Of two samples at one time, the later to come counts. With a `spacing`, only the first in each is kept.
    pub(super) fn push(&mut self, at: Time, value: f64, spacing: Option<Time>) {
        let last = Time::from_ms(self.millis.last());
        if self.len > 0 && at.ms() <= last.ms() {
            self.late.push((at, value));
            // Often enough to bound the memory, and seldom enough to take linear time.
            if self.late.len() > 16 + self.len / 16 {
                self.settle(spacing);
            }
        } else if self.len == 0 || spacing.is_none_or(|spacing| at.0 / spacing.0 > last.0 / spacing.0) {
            let whole = value as i64;
            self.millis.push(at.ms());
            self.wholes.push(whole);
            self.millionths.push(((value - whole as f64) * 1e6 + 0.5f64.copysign(value)) as i64);
            self.len += 1;
        }
    }

    /// Sorts in the samples that came out of order, and thins all to `spacing`.
    pub(super) fn settle(&mut self, spacing: Option<Time>) {
        if self.late.is_empty() && spacing.is_none() {
            return;
        }
        let mut samples = std::mem::take(&mut self.late);
        samples.reverse();
        samples.extend(self.samples());
        samples.sort_by_key(|(at, _)| at.ms());
        samples.dedup_by_key(|(at, _)| at.ms());
        (self.millis, self.wholes, self.millionths, self.len) = Default::default();
        samples.into_iter().for_each(|(at, value)| self.push(at, value, spacing));
    }
}

/// The median of the steps between rising times.
pub(super) fn usual_step(times: &[Time]) -> Option<Time> {
    median(times.windows(2).map(|pair| pair[1] - pair[0]))
}

/// The lower one of two.
pub(super) fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = Vec::from_iter(values);
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(middle).1)
}
