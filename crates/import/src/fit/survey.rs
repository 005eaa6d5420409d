//! A stretch of the readings: the group's lag and size, what lag is usual, and where partitions fell behind.

use std::collections::BTreeMap;
use std::ops::Range;

use trace::Time;

use crate::Origin;
use crate::measured::{LogOffsets, Measured, Reading};

/// A total lag counts if this share of the partitions has a committed offset.
const ENOUGH_KNOWN: f64 = 0.9;
/// Fewer records than this beyond the usual lag make no episode.
const LEAST_EXCESS: f64 = 10.0;

/// Its times count from its own first reading.
pub(super) struct Survey<'a> {
    pub measured: &'a Measured,
    pub range: Range<usize>,
    /// Its zero, among the measured times.
    pub from: Time,
    pub times: Vec<Time>,
    /// The median time between readings.
    pub step: Time,
    /// The records that each topic has got since zero.
    pub produced: BTreeMap<&'a str, Vec<i64>>,
    pub lag: Vec<Option<i64>>,
    /// Empty if nothing tells the group's size. A gap keeps the last value.
    pub members: Vec<u32>,
    /// The lag in seconds of traffic, at the median reading.
    pub median_wait: Option<Time>,
    /// How long a record may wait for its commit while nothing is wrong.
    pub usual: Time,
    /// The records that have waited for longer.
    pub excess: Vec<f64>,
    pub stalls: Vec<Stall<'a>>,
}

/// How long records wait for their commits, by the settings.
#[derive(Clone, Copy)]
pub(super) struct Commits {
    /// Zero for a group that commits as it goes.
    pub interval: Time,
    /// Records that have waited for longer than this are behind, however long it has been so.
    pub longest: Time,
}

/// Partitions that fell behind together.
#[derive(Clone, Debug)]
pub(super) struct Stall<'a> {
    /// The reading that first shows it.
    pub seen: usize,
    /// When the first record that waited was produced.
    pub begin: Time,
    /// The last reading at which the committed offset had still not moved.
    pub end: Time,
    pub partitions: u32,
    /// The one with the most traffic, which the times are of.
    pub busiest: (&'a str, Option<u32>),
    records: i64,
}

impl<'a> Survey<'a> {
    pub fn new(measured: &'a Measured, range: Range<usize>, commits: Commits) -> Self {
        let from = measured.times[range.start];
        let times: Vec<Time> = measured.times[range.clone()].iter().map(|&at| at - from).collect();
        let step = quantile(times.windows(2).map(|pair| (pair[1] - pair[0]).micros_f64()).collect(), 0.5);
        let mut survey = Self {
            measured,
            from,
            step: Time::from_micros_f64(step),
            produced: BTreeMap::new(),
            lag: Vec::new(),
            members: members(measured, range.clone()),
            median_wait: None,
            usual: Time::ZERO,
            excess: vec![0.0; times.len()],
            stalls: Vec::new(),
            range,
            times,
        };
        survey.add_up();
        survey.find_usual(commits);
        survey.find_stalls();
        survey
    }

    pub fn logs(&self) -> impl Iterator<Item = (&'a str, &'a LogOffsets)> + use<'a> {
        self.measured.topics.iter().flat_map(|(name, topic)| topic.value.logs.iter().map(|log| (name.as_str(), log)))
    }

    pub fn readings(&self, log: &LogOffsets) -> Vec<Reading> {
        log.readings().skip(self.range.start).take(self.times.len()).collect()
    }

    /// Where the offsets are from.
    pub fn origin(&self) -> &'a Origin {
        &self.measured.topics.values().next().expect("a measured group has a topic").origin
    }

    pub fn duration(&self) -> Time {
        self.times[self.times.len() - 1]
    }

    /// The first reading at or after that time, or else the last.
    pub fn index(&self, at: Time) -> usize {
        self.times.partition_point(|&time| time < at).min(self.times.len() - 1)
    }

    /// Records a second in all topics, between two readings.
    pub fn rate(&self, first: usize, last: usize) -> f64 {
        let records: i64 = self.produced.values().map(|produced| produced[last] - produced[first]).sum();
        records as f64 / (self.times[last] - self.times[first]).secs_f64().max(1e-3)
    }

    /// The runs of readings in which the group is behind by more than chance would have it.
    pub fn episodes(&self) -> Vec<Range<usize>> {
        let (mut episodes, mut start) = (Vec::new(), 0);
        let members = f64::from(self.members.first().map_or(4, |&members| members.max(1)));
        for run in self.excess.chunk_by(|&one, &next| (one >= LEAST_EXCESS) == (next >= LEAST_EXCESS)) {
            let episode = start..start + run.len();
            start = episode.end;
            // As much again as a member usually has.
            let rate = self.rate(episode.start.saturating_sub(1), episode.end.min(self.times.len() - 1));
            if self.peak(episode.clone()) >= LEAST_EXCESS.max(0.5 * rate * self.usual.secs_f64() / members) {
                episodes.push(episode);
            }
        }
        episodes
    }

    pub fn peak(&self, readings: Range<usize>) -> f64 {
        self.excess[readings].iter().copied().fold(0.0, f64::max)
    }

    /// The records of one log that have waited for longer than is usual, less what chance explains.
    pub fn excess_of(&self, readings: &[Reading], index: usize) -> f64 {
        let Reading { end, committed: Some(committed) } = readings[index] else { return 0.0 };
        let lag = (end - committed) as f64;
        let since = self.times[index] - self.usual;
        // Before the first reading, traffic is taken to have been as it was after it.
        let steps_back = (self.usual.0 / self.step.0.max(1)) as usize + 2;
        let window = index.saturating_sub(steps_back);
        let next = (window + self.times[window..=index].partition_point(|&at| at <= since)).max(1);
        let (before, after) = (next - 1, next.min(readings.len() - 1));
        let share = (since - self.times[before]).micros_f64() / (self.times[after] - self.times[before]).micros_f64();
        let then = readings[before].end as f64 + share * (readings[after].end - readings[before].end) as f64;
        let recent = (end as f64 - then).max(0.0);
        if lag > recent + 2.0 + 2.0 * recent.sqrt() { lag - recent } else { 0.0 }
    }

    fn add_up(&mut self) {
        let count = self.times.len();
        let (mut lag, mut known, mut committing) = (vec![0_i64; count], vec![0_u32; count], 0);
        for (topic, log) in self.logs() {
            let readings = self.readings(log);
            let produced = self.produced.entry(topic).or_insert_with(|| vec![0; count]);
            for (index, reading) in readings.iter().enumerate() {
                produced[index] = produced[index].saturating_add(reading.end - readings[0].end);
                if let Some(committed) = reading.committed {
                    lag[index] = lag[index].saturating_add(reading.end - committed);
                    known[index] += 1;
                }
            }
            committing += u32::from(readings.iter().any(|reading| reading.committed.is_some()));
        }
        let counts = |known: u32| known > 0 && f64::from(known) >= ENOUGH_KNOWN * f64::from(committing);
        self.lag = lag.into_iter().zip(known).map(|(lag, known)| counts(known).then_some(lag)).collect();
    }

    /// Commits leave a sawtooth, whose mean over the members is about half its height.
    fn find_usual(&mut self, Commits { interval, longest }: Commits) {
        let last = self.times.len() - 1;
        let wait = |index: usize| {
            let rate = self.rate(index.saturating_sub(2), (index + 2).min(last));
            Some(self.lag[index]? as f64 / rate).filter(|_| rate > 0.0)
        };
        let waits: Vec<f64> = (0..=last).filter_map(wait).collect();
        let [low, middle] = [0.1, 0.5].map(|share| quantile(waits.clone(), share));
        let usual = match interval.secs_f64() {
            // A group that is behind throughout shows nothing of what is usual.
            interval if low <= interval || low > longest.secs_f64() => interval,
            _ => 2.0 * middle.min(2.0 * low),
        };
        self.median_wait = (!waits.is_empty()).then(|| Time::from_micros_f64(middle * 1e6));
        self.usual = Time::from_micros_f64((usual * 1.05 + 0.5).max(1.0) * 1e6).min(longest);
    }

    fn find_stalls(&mut self) {
        let mut onsets: Vec<Option<Stall>> = vec![None; self.times.len()];
        for (topic, log) in self.logs() {
            let (readings, mut was_behind) = (self.readings(log), false);
            let records = readings[readings.len() - 1].end - readings[0].end;
            for (index, reading) in readings.iter().enumerate().filter(|(_, reading)| reading.committed.is_some()) {
                let excess = self.excess_of(&readings, index);
                self.excess[index] += excess;
                if excess > 0.0 && !was_behind {
                    let still = readings[index..].iter().take_while(|later| later.committed == reading.committed);
                    let (begin, end) = (self.produced_at(&readings, index), self.times[index + still.count() - 1]);
                    let stall =
                        Stall { seen: index, begin, end, partitions: 1, busiest: (topic, log.partition), records };
                    onsets[index] = Some(onsets[index].take().into_iter().fold(stall, Stall::with));
                }
                was_behind = excess > 0.0;
            }
        }
        // A quiet partition shows the same stall a reading later than a busy one.
        for stall in onsets.into_iter().flatten() {
            let is_same = |last: &mut Stall| (stall.begin - last.begin).0.abs() <= self.usual.max(self.step / 2).0;
            let earlier = self.stalls.pop_if(is_same);
            self.stalls.push(earlier.into_iter().fold(stall, Stall::with));
        }
    }

    /// When the record at that reading's committed offset was produced. One from before zero counts as at zero.
    fn produced_at(&self, readings: &[Reading], index: usize) -> Time {
        let offset = readings[index].committed.unwrap_or_default();
        let after = readings[..index].partition_point(|reading| reading.end <= offset);
        let Some(before) = after.checked_sub(1) else { return Time::ZERO };
        let share = (offset - readings[before].end) as f64 / (readings[after].end - readings[before].end) as f64;
        self.times[before] + Time::from_micros_f64(share * (self.times[after] - self.times[before]).micros_f64())
    }
}

impl Stall<'_> {
    fn with(self, other: Self) -> Self {
        let (seen, partitions) = (self.seen.min(other.seen), self.partitions + other.partitions);
        Self { seen, partitions, ..if other.records >= self.records { other } else { self } }
    }
}

/// From the metric, or else from the processes that were alive.
fn members(measured: &Measured, range: Range<usize>) -> Vec<u32> {
    if let Some(told) = &measured.members
        && let Some(mut last) = told.value[range.clone()].iter().flatten().next().copied()
    {
        let hold = |members: &Option<u32>| {
            last = members.unwrap_or(last);
            last
        };
        return told.value[range].iter().map(hold).collect();
    }
    let Some(lives) = &measured.lives else { return Vec::new() };
    let times = &measured.times[range];
    let mut members = vec![0; times.len()];
    // An application is not scraped at the same moments as the offsets.
    let slack = (times[times.len() - 1] - times[0]) / times.len() as i64;
    for life in &lives.value {
        let first = if life.first_seen <= times[0] + slack { Time::ZERO } else { life.first_seen };
        let alive = times.partition_point(|&at| at < first)..times.partition_point(|&at| at < life.last_seen + slack);
        members[alive].iter_mut().for_each(|members| *members += life.consumers);
    }
    members
}

/// Zero if there are none.
pub(super) fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((share * values.len().saturating_sub(1) as f64).round() as usize).copied().unwrap_or(0.0)
}
