//! What the brokers would answer.

use trace::{ConsumerConfig, Logs, Offset, OffsetReset, PartitionId, Time};

use super::Held;

/// What fetching depends on.
#[derive(Clone, Copy)]
pub struct Brokers<'a> {
    pub logs: &'a Logs,
    pub config: &'a ConsumerConfig,
    pub latency: Time,
}

impl Brokers<'_> {
    /// How often a transaction makes this partition's records visible, if the consumer waits for that.
    pub fn transaction_interval(&self, partition: PartitionId) -> Option<Time> {
        self.logs.plan(self.logs.topic_of(partition)).transaction_interval.filter(|_| self.config.read_committed)
    }

    /// The high watermark, or under `read_committed` the last stable offset.
    pub(super) fn visible_end(&self, partition: PartitionId, at: Time) -> Offset {
        let at = self.transaction_interval(partition).map_or(at, |every| every * (at.0 / every.0));
        self.logs.end(partition, at)
    }

    pub(super) fn visible_at(&self, partition: PartitionId, offset: Offset) -> Time {
        let at = self.logs.produced_at(partition, offset);
        self.transaction_interval(partition).map_or(at, |every| Time::ZERO.next_on_grid(every, at))
    }

    pub(super) fn longest_wait(&self) -> Time {
        self.config.fetch_max_wait.max(Time::from_ms(1))
    }

    /// When the broker gives up the long poll that is open `at` that time, if one has followed another since `sent`.
    pub(super) fn long_poll_end(&self, sent: Time, at: Time) -> Time {
        (sent + self.latency + self.longest_wait()).next_on_grid(self.longest_wait() + self.latency * 2, at)
    }

    pub(super) fn record_size(&self, partition: PartitionId) -> u64 {
        self.logs.plan(self.logs.topic_of(partition)).record_size.max(1)
    }

    /// How much one partition can count towards `fetch.min.bytes`. A record that is cut off at the limit counts too.
    fn most_bytes(&self, partition: PartitionId) -> f64 {
        self.config.max_partition_fetch_bytes.max(self.record_size(partition)) as f64
    }

    pub(super) fn reset_offset(&self, partition: PartitionId, at: Time) -> Option<Offset> {
        let start = self.logs.start(partition, at).max(0);
        match self.config.auto_offset_reset {
            OffsetReset::Earliest => Some(start),
            OffsetReset::Latest => Some(self.visible_end(partition, at)),
            OffsetReset::ByDuration(back) => Some(self.logs.end(partition, at - back).max(start)),
            OffsetReset::None => None,
        }
    }
}

/// From `now` on, when these partitions have a record, and when they have `fetch.min.bytes` between them.
pub(super) fn arrivals<'a>(asked: impl Iterator<Item = &'a Held> + Clone, now: Time, brokers: Brokers) -> (Time, Time) {
    let wanted = brokers.config.fetch_min_bytes.min(brokers.config.fetch_max_bytes) as f64;
    let mut missing = wanted;
    for held in asked.clone() {
        let end = brokers.visible_end(held.id, now);
        let bytes = (end - held.fetched).max(0) as f64 * brokers.record_size(held.id) as f64;
        missing -= bytes.min(brokers.most_bytes(held.id));
        if missing <= 0.0 && missing < wanted {
            return (now, now);
        }
    }
    let next = |held: &Held| brokers.visible_at(held.id, brokers.visible_end(held.id, now).max(held.fetched));
    let next = asked.clone().map(next).min().unwrap_or(Time::NEVER);
    let first = if missing < wanted { now } else { next };
    if missing <= 1.0 {
        return (first, next);
    }
    if asked.clone().map(|held| brokers.most_bytes(held.id)).sum::<f64>() < wanted {
        return (first, Time::NEVER);
    }
    let rate = |held: &Held| brokers.logs.rate(held.id, next) * brokers.record_size(held.id) as f64;
    (first, next.max(now + Time::from_micros_f64(missing / asked.map(rate).sum::<f64>() * 1e6)))
}
