//! Offsets as functions of time. No record is an event: a log's end, and its inverse, are worked out on demand.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Offset, PartitionId, Time, TopicId};

/// All that will happen to one topic.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicPlan {
    pub name: String,
    /// From when the topic has how many partitions, in order. The first entry is at t = 0, and has none if the topic
    /// is created later.
    pub widths: Vec<(Time, u32)>,
    /// From when it gets how many records a second, in order. The first entry is at t = 0 and also holds before.
    pub rates: Vec<(Time, f64)>,
    /// Relative traffic of the first partitions; the rest weigh 1. Their sum is above zero. Weights beyond the width
    /// stand for partitions that are left out, with their traffic.
    pub weights: Vec<f64>,
    /// Shares of the traffic that each go to one partition, the first to partition 0. The weights divide the rest.
    pub hot_keys: Vec<f64>,
    pub backlog: i64,
    /// How the backlog is divided among the first partitions. If empty, as the traffic is.
    pub backlog_weights: Vec<f64>,
    pub record_size: u64,
    pub retention: Option<Time>,
    pub transaction_interval: Option<Time>,
}

impl TopicPlan {
    /// Each partition's weight while the topic is this wide, hot keys included, and the sum of them all.
    pub fn spread(&self, width: u32) -> (Vec<f64>, f64) {
        let weight = |number: usize| self.weights.get(number).copied().unwrap_or(1.0);
        let total: f64 = (0..self.weights.len().max(width as usize)).map(weight).sum();
        let rest = (1.0 - self.hot_keys.iter().sum::<f64>()).max(0.0);
        let mut weights: Vec<f64> = (0..width as usize).map(|number| weight(number) * rest).collect();
        for (share, number) in self.hot_keys.iter().zip((0..width as usize).cycle()) {
            weights[number] += share * total;
        }
        (weights, total)
    }
}

/// Every partition's log, for the whole run.
#[derive(Debug)]
pub struct Logs {
    topics: Vec<Topic>,
    partitions: Vec<Partition>,
}

#[derive(Debug)]
struct Topic {
    plan: TopicPlan,
    first: u32,
    periods: Vec<RatePeriod>,
    /// The periods that were last found by time and by records, which are mostly asked for again.
    last_found: [AtomicUsize; 2],
}

/// A stretch of time at one rate.
#[derive(Clone, Copy, Debug)]
struct RatePeriod {
    start: Time,
    per_micro: f64,
    micros_each: f64,
    /// Records that the topic got between t = 0 and `start`.
    before: f64,
}

#[derive(Debug)]
struct Partition {
    topic: TopicId,
    backlog: i64,
    /// The share that it starts with, and those after its topic has grown.
    share: TrafficShare,
    later: Vec<TrafficShare>,
    /// Its topic's records a microsecond, if neither that nor its share ever changes. Most are like that.
    steady: Option<f64>,
}

/// A partition's part of its topic's traffic, from the moment when the topic has got `from` records.
#[derive(Clone, Copy, Debug)]
struct TrafficShare {
    start: Time,
    from: f64,
    /// The partition's records by then. Each whole number that this passes is a record.
    level: f64,
    fraction: f64,
    one_in: f64,
}

impl TrafficShare {
    #[inline]
    fn level_at(&self, topic_records: f64) -> f64 {
        self.level + self.fraction * (topic_records - self.from)
    }
}

impl Topic {
    /// The last period that has begun, or else the first.
    #[inline]
    fn period(&self, last_found: &AtomicUsize, has_begun: impl Fn(&RatePeriod) -> bool) -> &RatePeriod {
        let mut index = last_found.load(Ordering::Relaxed);
        if index > 0 && !has_begun(&self.periods[index]) || self.periods.get(index + 1).is_some_and(&has_begun) {
            index = self.periods[1..].partition_point(has_begun);
            last_found.store(index, Ordering::Relaxed);
        }
        &self.periods[index]
    }

    #[inline]
    fn period_at(&self, at: Time) -> &RatePeriod {
        self.period(&self.last_found[0], |period| period.start <= at)
    }

    #[inline]
    fn records_by(&self, at: Time) -> f64 {
        let period = self.period_at(at);
        period.before + period.per_micro * (at - period.start).micros_f64()
    }

    /// When the topic passes this many records, in microseconds.
    #[inline]
    fn moment_of(&self, records: f64) -> f64 {
        let period = self.period(&self.last_found[1], |period| period.before <= records);
        if period.per_micro > 0.0 {
            period.start.micros_f64() + (records - period.before) * period.micros_each
        } else if records < 0.0 {
            0.0
        } else {
            f64::INFINITY
        }
    }
}

impl Partition {
    #[inline]
    fn share_at(&self, at: Time) -> &TrafficShare {
        self.later.iter().rev().find(|share| share.start <= at).unwrap_or(&self.share)
    }
}

impl Logs {
    /// The plans come in order of name.
    pub fn new(plans: Vec<TopicPlan>) -> Self {
        let mut logs = Self { topics: Vec::new(), partitions: Vec::new() };
        for plan in plans {
            let mut periods: Vec<RatePeriod> = Vec::with_capacity(plan.rates.len());
            for &(start, rate) in &plan.rates {
                let before =
                    periods.last().map_or(0.0, |last| last.before + last.per_micro * (start - last.start).micros_f64());
                periods.push(RatePeriod { start, per_micro: rate / 1e6, micros_each: 1e6 / rate, before });
            }
            let topic = Topic { plan, first: logs.partitions.len() as u32, periods, last_found: Default::default() };
            logs.add_partitions(&topic);
            logs.topics.push(topic);
        }
        logs
    }

    /// Records go to the partitions in turn, so each partition starts a little later than the one before.
    fn add_partitions(&mut self, topic: &Topic) {
        let id = TopicId(self.topics.len() as u32);
        let plan = &topic.plan;
        let steady = (topic.periods.len() == 1 && plan.widths.len() == 1).then(|| topic.periods[0].per_micro);
        for (turn, &(start, width)) in plan.widths.iter().enumerate() {
            let ((weights, total), from) = (plan.spread(width), topic.records_by(start));
            let (parts, whole) = match &plan.backlog_weights {
                own if own.is_empty() => (&weights, total),
                own => (own, own.iter().sum()),
            };
            let backlog = if turn == 0 { plan.backlog as f64 } else { 0.0 };
            let backlog_of = |parts: f64| (backlog * parts / whole).round() as i64;
            let (mut before, mut parts_before) = (0.0, 0.0);
            for (number, weight) in weights.iter().enumerate() {
                let (fraction, part) = (weight / total, parts.get(number).copied().unwrap_or(0.0));
                let level = if fraction > 0.0 { -(before / total + fraction / 2.0) } else { 0.0 };
                let share = TrafficShare { start, from, level, fraction, one_in: 1.0 / fraction };
                match self.partitions.get_mut(topic.first as usize + number) {
                    Some(old) => old.later.push(TrafficShare { level: old.share_at(start).level_at(from), ..share }),
                    None => {
                        let backlog = backlog_of(parts_before + part) - backlog_of(parts_before);
                        self.partitions.push(Partition { topic: id, backlog, share, later: Vec::new(), steady });
                    }
                }
                (before, parts_before) = (before + weight, parts_before + part);
            }
        }
    }

    pub fn topics(&self) -> impl ExactSizeIterator<Item = TopicId> + use<> {
        (0..self.topics.len() as u32).map(TopicId)
    }

    #[inline]
    pub fn plan(&self, topic: TopicId) -> &TopicPlan {
        &self.topics[topic.index()].plan
    }

    /// Every partition that the run will ever have.
    pub fn partitions(&self) -> impl ExactSizeIterator<Item = PartitionId> + use<> {
        (0..self.partitions.len() as u32).map(PartitionId)
    }

    /// How many partitions the topic has at that moment.
    pub fn width(&self, topic: TopicId, at: Time) -> u32 {
        let widths = &self.plan(topic).widths;
        widths[widths[1..].partition_point(|&(from, _)| from <= at)].1
    }

    pub fn partitions_of(&self, topic: TopicId, at: Time) -> impl ExactSizeIterator<Item = PartitionId> + use<> {
        let first = self.topics[topic.index()].first;
        (first..first + self.width(topic, at)).map(PartitionId)
    }

    #[inline]
    pub fn partition(&self, topic: TopicId, number: u32) -> PartitionId {
        PartitionId(self.topics[topic.index()].first + number)
    }

    #[inline]
    pub fn topic_of(&self, partition: PartitionId) -> TopicId {
        self.partitions[partition.index()].topic
    }

    #[inline]
    pub fn number_of(&self, partition: PartitionId) -> u32 {
        partition.0 - self.topics[self.topic_of(partition).index()].first
    }

    /// Its share of its topic's traffic at that moment.
    pub fn share(&self, partition: PartitionId, at: Time) -> f64 {
        self.partitions[partition.index()].share_at(at).fraction
    }

    /// As Kafka writes it: `orders-3`.
    pub fn name_of(&self, partition: PartitionId) -> String {
        format!("{}-{}", self.plan(self.topic_of(partition)).name, self.number_of(partition))
    }

    pub fn created_at(&self, partition: PartitionId) -> Time {
        self.partitions[partition.index()].share.start
    }

    /// The records `0..backlog` are there at t = 0.
    #[inline]
    pub fn backlog(&self, partition: PartitionId) -> i64 {
        self.partitions[partition.index()].backlog
    }

    /// The log end offset.
    #[inline]
    pub fn end(&self, partition: PartitionId, at: Time) -> Offset {
        let partition = &self.partitions[partition.index()];
        let level = match partition.steady {
            Some(per_micro) => partition.share.level_at(per_micro * at.micros_f64()),
            None => self.changing_level(partition, at),
        };
        let whole = level as i64;
        whole + i64::from(level > whole as f64) + if at >= Time::ZERO { partition.backlog } else { 0 }
    }

    #[inline(never)]
    fn changing_level(&self, partition: &Partition, at: Time) -> f64 {
        let share = partition.share_at(at);
        let exists = share.start == Time::ZERO || at >= share.start;
        if exists { share.level_at(self.topics[partition.topic.index()].records_by(at)) } else { 0.0 }
    }

    /// The log start offset: what lies below it, retention has deleted. A broker deletes in steps; here they are a
    /// second apart.
    pub fn start(&self, partition: PartitionId, at: Time) -> Offset {
        match self.plan(self.topic_of(partition)).retention {
            Some(retention) => self.end(partition, Time::from_secs(at.0.div_euclid(1_000_000)) - retention),
            None => Offset::MIN,
        }
    }

    /// When that record is produced, in microseconds; infinite if it never is.
    #[inline]
    pub fn produced_micros(&self, partition: PartitionId, offset: Offset) -> f64 {
        let partition = &self.partitions[partition.index()];
        let level = match offset {
            ..0 => offset as f64,
            _ if offset < partition.backlog => return 0.0,
            _ => (offset - partition.backlog) as f64,
        };
        let share = partition.later.iter().rev().find(|share| share.level <= level).unwrap_or(&partition.share);
        if share.fraction == 0.0 {
            return f64::INFINITY;
        }
        self.topics[partition.topic.index()].moment_of(share.from + (level - share.level) * share.one_in)
    }

    /// The first moment at which [`Logs::end`] is past that record, or [`Time::NEVER`].
    #[inline]
    pub fn produced_at(&self, partition: PartitionId, offset: Offset) -> Time {
        let micros = self.produced_micros(partition, offset);
        if micros >= Time::NEVER.micros_f64() {
            return Time::NEVER;
        }
        // Rounding can leave the two functions a little apart.
        let (mut at, mut step) = (Time(micros as i64), Time(1));
        while at < Time::NEVER && self.end(partition, at) <= offset {
            at += step;
            step = step * 2;
        }
        at.min(Time::NEVER)
    }

    /// Records a second at that moment.
    #[inline]
    pub fn rate(&self, partition: PartitionId, at: Time) -> f64 {
        let partition = &self.partitions[partition.index()];
        if let Some(per_micro) = partition.steady {
            return per_micro * 1e6 * partition.share.fraction;
        }
        let share = partition.share_at(at);
        if share.start > at.max(Time::ZERO) { 0.0 } else { self.topic_rate(partition.topic, at) * share.fraction }
    }

    #[inline]
    pub fn topic_rate(&self, topic: TopicId, at: Time) -> f64 {
        self.topics[topic.index()].period_at(at).per_micro * 1e6
    }

    /// When the topic's rate or partition count next changes, or [`Time::NEVER`].
    pub fn next_change(&self, topic: TopicId, after: Time) -> Time {
        fn next<T>(changes: &[(Time, T)], after: Time) -> Time {
            changes.get(changes.partition_point(|change| change.0 <= after)).map_or(Time::NEVER, |change| change.0)
        }
        next(&self.plan(topic).rates, after).min(next(&self.plan(topic).widths, after))
    }

    /// Records that the topic got from t = 0 to that moment, backlog aside, as a smooth count.
    pub fn topic_records(&self, topic: TopicId, at: Time) -> f64 {
        self.topics[topic.index()].records_by(at)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn plan(widths: Vec<(Time, u32)>, rates: Vec<(Time, f64)>, weights: Vec<f64>, backlog: i64) -> Logs {
        Logs::new(vec![TopicPlan { widths, rates, weights, backlog, ..TopicPlan::default() }])
    }

    #[test]
    fn a_hot_key_stays_on_one_partition_when_the_topic_grows() {
        let (widths, rates) = (vec![(Time::ZERO, 2), (Time::from_secs(10), 8)], vec![(Time::ZERO, 100.0)]);
        let (hot_keys, backlog_weights) = (vec![0.2], vec![0.0, 1.0]);
        let logs =
            Logs::new(vec![TopicPlan { widths, rates, hot_keys, backlog: 7, backlog_weights, ..TopicPlan::default() }]);
        let ends = |at| logs.partitions().take(3).map(|partition| logs.end(partition, at)).collect::<Vec<_>>();
        assert_eq!(ends(Time::from_secs(10)), [600, 407, 0]);
        assert_eq!(ends(Time::from_secs(20)), [900, 507, 100]);
    }

    #[test]
    fn weights_divide_the_backlog_and_the_traffic() {
        let logs = plan(vec![(Time::ZERO, 3)], vec![(Time::ZERO, 100.0)], vec![3.0], 50);
        let ends = |at| logs.partitions().map(|partition| logs.end(partition, at)).collect::<Vec<_>>();
        assert_eq!(ends(Time::ZERO), [30, 10, 10]);
        assert_eq!(ends(Time::from_secs(10)), [630, 210, 210]);
    }

    #[test]
    fn a_topic_that_grows_keeps_its_rate() {
        let logs = plan(vec![(Time::ZERO, 2), (Time::from_secs(10), 4)], vec![(Time::ZERO, 100.0)], vec![], 0);
        let ends = |at| logs.partitions().map(|partition| logs.end(partition, at)).collect::<Vec<_>>();
        assert_eq!(ends(Time::from_secs(5)), [250, 250, 0, 0]);
        assert_eq!(ends(Time::from_secs(20)), [750, 750, 250, 250]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn production_time_is_the_inverse_of_the_log_end(
            width in 1..9u32, added in 0..5u32, first in 0.5..5000.0, last in 0.5..5000.0, weight in 0.1..9.0,
            backlog in 0..100i64, offset in 0..20_000i64,
        ) {
            let rates = vec![(Time::ZERO, first), (Time::from_secs(2), 0.0), (Time::from_secs(4), last)];
            let logs = plan(vec![(Time::ZERO, width), (Time::from_secs(5), width + added)], rates, vec![weight], backlog);
            for partition in logs.partitions() {
                let at = logs.produced_at(partition, offset);
                prop_assert!(logs.end(partition, at) > offset);
                prop_assert!(logs.end(partition, at - Time(3)) <= offset);
            }
        }
    }
}
