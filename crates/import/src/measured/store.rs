//! The series that were read, in bounded memory.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use trace::Time;

use super::series::{Labels, Series, median};
use crate::{Error, Origin};

pub(super) const MOST_SERIES: usize = 100_000;
/// Past either of these, all series are thinned.
const MOST_SAMPLE_BYTES: usize = 128 << 20;
pub(super) const MOST_SAMPLES_EACH: usize = 200_000;
const MOST_LABEL_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(crate) struct Store {
    /// Names are in lower case.
    metrics: Vec<(String, Vec<Series>)>,
    by_hash: BTreeMap<u64, Vec<Id>>,
    count: usize,
    sample_bytes: usize,
    label_bytes: usize,
    /// Once it has thinned, each series has at most one sample in so long.
    pub(super) spacing: Option<Time>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Id(usize, usize);

impl Store {
    /// The name is in lower case.
    pub fn series(&self, metric: &str) -> impl Iterator<Item = &Series> {
        self.position(metric).into_iter().flat_map(|index| &self.metrics[index].1)
    }

    /// Finds the series, or starts it.
    pub(super) fn open(&mut self, metric: &str, labels: Labels, origin: &Origin) -> Result<Id, Error> {
        let index = self.position(metric).unwrap_or_else(|| {
            self.metrics.push((metric.to_owned(), Vec::new()));
            self.metrics.len() - 1
        });
        let all = &mut self.metrics[index].1;
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((index, &labels));
        let is_same = |id: &&Id| id.0 == index && all.get(id.1).is_some_and(|series| series.labels == labels);
        if let Some(&id) = self.by_hash.get(&hash).and_then(|ids| ids.iter().find(is_same)) {
            return Ok(id);
        }
        let bytes: usize = labels.iter().map(|(name, value)| name.len() + value.len() + 16).sum();
        if self.count >= MOST_SERIES || self.label_bytes + bytes > MOST_LABEL_BYTES {
            return Err(Error::TooManySeries(origin.file.clone()));
        }
        (self.count, self.label_bytes) = (self.count + 1, self.label_bytes + bytes);
        all.push(Series::new(labels, origin.clone()));
        Ok(*self.by_hash.entry(hash).or_default().push_mut(Id(index, all.len() - 1)))
    }

    pub(super) fn get_mut(&mut self, Id(metric, index): Id) -> &mut Series {
        &mut self.metrics[metric].1[index]
    }

    pub(super) fn push(&mut self, Id(metric, index): Id, at: Time, value: f64) {
        // NaN fails this too.
        if value.abs() < 1e18 {
            let series = &mut self.metrics[metric].1[index];
            self.sample_bytes -= series.bytes();
            series.push(at, value, self.spacing);
            self.sample_bytes += series.bytes();
            if self.sample_bytes > MOST_SAMPLE_BYTES || series.len() > MOST_SAMPLES_EACH {
                self.thin();
            }
        }
    }

    /// To be called between pushing and reading.
    pub(super) fn settle(&mut self) {
        self.sample_bytes = 0;
        for series in self.metrics.iter_mut().flat_map(|(_, all)| all) {
            series.settle(self.spacing);
            self.sample_bytes += series.bytes();
        }
    }

    /// Hands a metric's series over, so that each can be dropped once it has been used.
    pub(super) fn remove(&mut self, metric: &str) -> Vec<Series> {
        let all = self.position(metric).map(|index| std::mem::take(&mut self.metrics[index].1)).unwrap_or_default();
        self.sample_bytes -= all.iter().map(Series::bytes).sum::<usize>();
        self.count -= all.len();
        all
    }

    fn position(&self, metric: &str) -> Option<usize> {
        self.metrics.iter().position(|(name, _)| name == metric)
    }

    #[cold]
    fn thin(&mut self) {
        let all = self.metrics.iter().flat_map(|(_, all)| all);
        let step = self.spacing.or_else(|| median(all.filter_map(Series::step))).unwrap_or(Time::from_secs(1));
        self.spacing = Some((step * 2).min(Time::NEVER));
        self.settle();
    }
}
