//! One assigned partition's position, after the Java client's `SubscriptionState.TopicPartitionState`.

use trace::{Offset, PartitionId, Time};

use crate::cluster::Brokers;

#[derive(Clone, Copy, Debug)]
pub struct AssignedPartition {
    pub id: PartitionId,
    /// The next offset to hand to the application.
    pub position: Offset,
    /// Where the next fetch starts: after what is buffered.
    pub fetched: Offset,
    /// An offset and when its record is produced, kept so that a fetch need not look at every partition's log.
    pub(super) next: (Offset, Time),
    pub(super) state: FetchState,
    /// The partition is about to be revoked, the application has paused it, or its reset was refused.
    pub withheld: bool,
    /// The most records that one fetch brings.
    pub fetch_limit: i64,
    /// An index into the fetcher's leaders.
    pub leader: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FetchState {
    /// The committed offset is not known yet.
    Initializing,
    /// The committed offset has to be checked with the partition's leader.
    AwaitValidation,
    /// The leader's answer, to that check or to a reset, comes at this time.
    AwaitLeader {
        until: Time,
        reset: bool,
    },
    Fetching,
}

impl AssignedPartition {
    pub(super) fn new(id: PartitionId, brokers: Brokers) -> Self {
        let fetch_limit = (brokers.config.max_partition_fetch_bytes / brokers.record_size(id)).max(1) as i64;
        let next = (Offset::MIN, Time::ZERO);
        Self {
            id,
            position: 0,
            fetched: 0,
            next,
            state: FetchState::Initializing,
            withheld: false,
            fetch_limit,
            leader: 0,
        }
    }

    /// With nothing buffered.
    pub fn move_to(&mut self, offset: Offset) {
        (self.position, self.fetched) = (offset, offset);
    }

    /// Whether an earlier fetch has found that no record comes by then. Rounding can leave that time a little late.
    #[inline]
    pub(super) fn is_known_empty(&self, at: Time) -> bool {
        self.next.0 == self.fetched && self.next.1 > at + Time(16)
    }

    /// From `now` on, when a fetch finds a record.
    #[inline]
    pub(super) fn next_record(&mut self, now: Time, brokers: Brokers) -> Time {
        if !self.is_known_empty(now) {
            if brokers.visible_end(self.id, now) > self.fetched {
                return now;
            }
            self.next = (self.fetched, brokers.logs.produced_at(self.id, self.fetched));
        }
        brokers.visible_at(self.id, self.next.1)
    }

    pub fn is_fetchable(&self) -> bool {
        self.state == FetchState::Fetching && !self.withheld
    }

    pub(super) fn has_position(&self) -> bool {
        !matches!(self.state, FetchState::Initializing | FetchState::AwaitLeader { reset: true, .. })
    }

    /// Moves to where `auto.offset.reset` says. If that refuses, nothing more is fetched.
    pub(super) fn reset(&mut self, at: Time, brokers: Brokers) -> (PartitionId, Option<Offset>) {
        let offset = brokers.reset_offset(self.id, at);
        self.move_to(offset.unwrap_or(self.position));
        self.withheld |= offset.is_none();
        (self.id, offset)
    }

    /// Takes the leader's answer, if it has come. Returns the outcome of a reset.
    pub(super) fn receive_position(&mut self, now: Time, brokers: Brokers) -> Option<(PartitionId, Option<Offset>)> {
        let FetchState::AwaitLeader { until, reset } = self.state else { return None };
        if until > now {
            return None;
        }
        let outcome = reset.then(|| self.reset(until - brokers.latency, brokers));
        // A refused reset leaves no position, so closing must not commit one.
        self.state = if reset && self.withheld { FetchState::Initializing } else { FetchState::Fetching };
        outcome
    }
}
