//! What the partition leaders would answer to a fetch or to ListOffsets.

use std::ops::Range;

use scenario::HandoverCause;
use trace::{ConsumerConfig, Logs, Offset, OffsetReset, PartitionId, Time, Version};

use super::Cluster;

#[derive(Clone, Copy)]
pub struct Brokers<'a> {
    pub logs: &'a Logs,
    pub cluster: &'a Cluster<'a>,
    pub config: &'a ConsumerConfig,
    pub latency: Time,
}

impl Brokers<'_> {
    /// How often a transaction makes this partition's records visible, if the consumer waits for that.
    pub fn transaction_interval(&self, partition: PartitionId) -> Option<Time> {
        if self.config.read_committed {
            self.logs.plan(self.logs.topic_of(partition)).transaction_interval
        } else {
            None
        }
    }

    /// The high watermark, or under `read_committed` the last stable offset.
    pub fn visible_end(&self, partition: PartitionId, at: Time) -> Offset {
        let at = self.frozen(partition, at).map_or(at, |span| span.start);
        let at = self.transaction_interval(partition).map_or(at, |every| every * (at.0 / every.0));
        self.logs.end(partition, at)
    }

    /// When a record that is produced `at` that time can be fetched.
    #[inline]
    pub fn visible_at(&self, partition: PartitionId, at: Time) -> Time {
        let at = self.transaction_interval(partition).map_or(at, |every| Time::ZERO.next_on_grid(every, at));
        self.frozen(partition, at).map_or(at, |span| span.end)
    }

    #[inline]
    fn frozen(&self, partition: PartitionId, at: Time) -> Option<&Range<Time>> {
        self.cluster.outages.frozen(|| self.cluster.config.leader_of(partition), at)
    }

    /// From `at` on, when the client is first answered for the partitions that prefer this broker. After a move it
    /// learns of the new leader, from the old one or by asking after each back-off, and has its positions validated.
    #[inline]
    pub fn served_at(&self, preferred: u32, mut at: Time) -> Time {
        while let Some(handover) = self.cluster.outages.last_move(preferred, at) {
            let has_hint =
                self.config.policies.fetch.follows_leader_hints && self.cluster.config.version >= Version::KIP_951;
            let found = match handover.cause {
                HandoverCause::Leaderless => self.first_retry_by(handover.from, handover.until),
                _ if has_hint => handover.until,
                _ => handover.until + self.config.retry_backoff,
            };
            match (found + self.latency * 4).min(Time::NEVER) {
                served if served > at => at = served,
                _ => break,
            }
        }
        at
    }

    /// The first try at `until` or later, of a client whose back-off has doubled since `from`.
    fn first_retry_by(&self, mut from: Time, until: Time) -> Time {
        let (mut backoff, most) = (self.config.shortest_backoff(), self.config.retry_backoff_max);
        while from < until && backoff < most {
            (from, backoff) = (from + backoff, backoff * 2);
        }
        from.next_on_grid(most, until)
    }

    pub fn longest_wait(&self) -> Time {
        self.config.fetch_max_wait.max(Time::from_ms(1))
    }

    /// When the broker gives up the long poll that is open `at` that time, if one has followed another since `sent`.
    pub fn long_poll_end(&self, sent: Time, at: Time) -> Time {
        (sent + self.latency + self.longest_wait()).next_on_grid(self.longest_wait() + self.latency * 2, at)
    }

    /// When the fetch for these partitions that is open `at` that time is answered, for a consumer that keeps up: with
    /// their next record, or at the end of a long poll of this length.
    pub fn next_answer(&self, partitions: impl Iterator<Item = PartitionId>, long_poll: Time, at: Time) -> Time {
        let (last, next) = partitions.fold((Time::ZERO, Time::NEVER), |(last, next), partition| {
            let produced = |place| self.logs.produced_at(partition, self.visible_end(partition, at) + place);
            (last.max(produced(-1)), next.min(self.visible_at(partition, produced(0))))
        });
        next.min(last.min(at).next_on_grid(long_poll, at + Time(1))).max(at)
    }

    pub fn record_size(&self, partition: PartitionId) -> u64 {
        self.logs.plan(self.logs.topic_of(partition)).record_size.max(1)
    }

    /// How much one partition can count towards `fetch.min.bytes`. A record that is cut off at the limit counts too.
    fn most_bytes(&self, partition: PartitionId) -> f64 {
        self.config.max_partition_fetch_bytes.max(self.record_size(partition)) as f64
    }

    /// Whether a commit of this offset names a leader epoch, which the next holder has to validate. A position takes
    /// its epoch from the record before it, so the start of a log has none.
    pub fn has_leader_epoch(&self, partition: PartitionId, offset: Offset) -> bool {
        offset > 0 || self.cluster.has_past && self.logs.created_at(partition) == Time::ZERO
    }

    pub fn reset_offset(&self, partition: PartitionId, at: Time) -> Option<Offset> {
        let start = self.logs.start(partition, at).max(0);
        match self.config.auto_offset_reset {
            OffsetReset::Earliest => Some(start),
            OffsetReset::Latest => Some(self.visible_end(partition, at)),
            OffsetReset::ByDuration(back) => Some(self.logs.end(partition, at - back).max(start)),
            OffsetReset::None => None,
        }
    }

    /// From `now` on, when a fetch from these offsets finds `fetch.min.bytes`. It finds its `first` record then.
    #[inline]
    pub fn enough_at(
        &self,
        asked: impl Iterator<Item = (PartitionId, Offset)> + Clone,
        now: Time,
        first: Time,
    ) -> Time {
        let wanted = self.config.fetch_min_bytes.min(self.config.fetch_max_bytes) as f64;
        if wanted <= 1.0 {
            return first;
        }
        let (mut missing, mut next) = (wanted, first);
        if first == now {
            for (partition, from) in asked.clone() {
                let records = (self.visible_end(partition, now) - from).max(0);
                missing -= (records as f64 * self.record_size(partition) as f64).min(self.most_bytes(partition));
                if missing <= 0.0 {
                    return now;
                }
            }
            let after_found = |(partition, from): (PartitionId, Offset)| {
                self.visible_at(partition, self.logs.produced_at(partition, self.visible_end(partition, now).max(from)))
            };
            next = asked.clone().map(after_found).min().unwrap_or(Time::NEVER);
        }
        if missing <= 1.0 {
            return next;
        }
        if asked.clone().map(|(partition, _)| self.most_bytes(partition)).sum::<f64>() < wanted {
            return Time::NEVER;
        }
        let rate = |(partition, _)| self.logs.rate(partition, next) * self.record_size(partition) as f64;
        next.max(now + Time::from_micros_f64(missing / asked.map(rate).sum::<f64>() * 1e6))
    }
}
