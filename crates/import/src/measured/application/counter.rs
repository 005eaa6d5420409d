//! A counter as what it gained from each sample to the next.

use std::collections::BTreeMap;

use trace::Time;

use super::{Series, Store, Subject};

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub from: Time,
    pub to: Time,
    pub count: f64,
    /// The time that a timer's calls took.
    pub seconds: f64,
    /// The counter began again from zero.
    pub is_reset: bool,
}

impl Step {
    /// In seconds.
    pub fn length(&self) -> f64 {
        (self.to - self.from).secs_f64()
    }
}

/// A time, a count and a timer's seconds.
pub type Sample = (Time, f64, f64);

/// Reads the counters of some metrics.
#[derive(Clone, Copy)]
pub struct Counters {
    start: Time,
    end: Time,
    /// They were scraped once, so each stands for all that its process has done.
    are_totals: bool,
}

impl Counters {
    pub fn new(store: &Store, subject: &Subject, metrics: &[&str]) -> Self {
        let mut all = metrics.iter().flat_map(|metric| store.series(metric));
        Self { start: subject.start, end: subject.end, are_totals: all.all(|one| one.samples().nth(1).is_none()) }
    }

    pub fn read(self, series: &Series) -> Vec<Step> {
        self.steps(series.samples().map(|(at, count)| (at, count, 0.0)))
    }

    pub fn steps(self, samples: impl IntoIterator<Item = Sample>) -> Vec<Step> {
        let samples = samples.into_iter().filter(|&(_, count, seconds)| count >= 0.0 && seconds >= 0.0);
        if self.are_totals {
            return samples
                .map(|(to, count, seconds)| Step { from: to, to, count, seconds, is_reset: false })
                .collect();
        }
        let mut last = None;
        let step = |(to, count, seconds): Sample| {
            let (from, old_count, old_seconds) = last.replace((to, count, seconds))?;
            let is_reset = count < old_count || seconds < old_seconds;
            let (count, seconds) = if is_reset { (count, seconds) } else { (count - old_count, seconds - old_seconds) };
            Some(Step { from, to, count, seconds, is_reset })
        };
        samples.filter(|&(at, ..)| (self.start..=self.end).contains(&at)).filter_map(step).collect()
    }
}

/// One counter from its copies, as two Prometheus replicas keep them. Their samples cannot be mixed, since they
/// scrape at different moments and the mix would seem to fall. The fullest counts, and the others fill in for it.
pub fn merge(mut copies: Vec<Vec<Step>>) -> Vec<Step> {
    copies.sort_by_key(|steps| std::cmp::Reverse(steps.len()));
    let mut taken: BTreeMap<Time, Step> = BTreeMap::new();
    for step in copies.into_iter().flatten() {
        let overlaps = taken.range(..step.to).next_back().is_some_and(|(_, before)| before.to > step.from);
        if !overlaps {
            taken.entry(step.from).or_insert(step);
        }
    }
    taken.into_values().collect()
}

pub fn total<'a>(steps: impl IntoIterator<Item = &'a Step>) -> f64 {
    steps.into_iter().map(|step| step.count).sum()
}
