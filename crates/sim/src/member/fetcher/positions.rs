//! How a partition comes by a position to fetch from: its committed offset, validated by the leader, or a reset.

use trace::{Offset, PartitionId, Time};

use super::Fetcher;
use super::partition::{AssignedPartition, FetchState};
use crate::cluster::Brokers;

impl Fetcher {
    pub(super) fn count_unready(&mut self) {
        self.unready = self.assigned.iter().filter(|held| held.state != FetchState::Fetching).count();
    }

    /// Whether some partition has no valid position yet.
    pub fn lacks_positions(&self) -> bool {
        self.unready > 0
    }

    /// The partitions whose committed offsets have to be asked for.
    pub fn without_offsets(&self) -> impl Iterator<Item = PartitionId> {
        self.assigned.iter().filter(|held| held.state == FetchState::Initializing && !held.withheld).map(|held| held.id)
    }

    /// Takes one answer of OffsetFetch, and returns whether it was wanted.
    pub fn set_committed(
        &mut self,
        partition: PartitionId,
        offset: Option<Offset>,
        now: Time,
        brokers: Brokers,
    ) -> bool {
        let Some(slot) = self.slot(partition).filter(|&slot| self.assigned[slot].state == FetchState::Initializing)
        else {
            return false;
        };
        match offset {
            Some(offset) if !brokers.has_leader_epoch(partition, offset) => {
                self.assigned[slot].move_to(offset);
                self.assigned[slot].state = FetchState::Fetching;
                self.count_unready();
            }
            Some(offset) => {
                self.assigned[slot].move_to(offset);
                self.assigned[slot].state = FetchState::AwaitValidation;
                if brokers.config.policies.fetch.prefetches {
                    // Its background threads need no poll for that.
                    self.ask_leader(slot, false, now, brokers);
                }
            }
            None => self.ask_leader(slot, true, now, brokers),
        }
        true
    }

    pub fn validate_positions(&mut self, now: Time, brokers: Brokers) {
        for slot in 0..self.assigned.len() {
            if self.assigned[slot].state == FetchState::AwaitValidation {
                self.ask_leader(slot, false, now, brokers);
            }
        }
    }

    /// The question shares a connection with the fetches, so it waits behind a long poll. By the time of its answer
    /// the partitions that were kept have begun another.
    fn ask_leader(&mut self, slot: usize, reset: bool, now: Time, brokers: Brokers) {
        let (leader, latency) = (&self.leaders[self.assigned[slot].leader], brokers.cluster.latency);
        let free = leader.fetch.map_or(now, |fetch| fetch.arrives + latency);
        // TCP's, and ApiVersions.
        let handshake = if leader.connected { Time::ZERO } else { latency * 4 };
        let asked = now.max(self.offline_until) + handshake + latency;
        let until = brokers.served_at(leader.broker, asked.max(free)) + latency;
        self.assigned[slot].state = FetchState::AwaitLeader { until, reset };
    }

    /// When the next position becomes valid. Java's KIP-848 consumer fetches straight after a reset, but after a
    /// validation only at its next pass.
    pub fn next_position(&self, resets_only: bool) -> Time {
        let asking = self.assigned.iter().take(if self.lacks_positions() { usize::MAX } else { 0 });
        let answer = |held: &AssignedPartition| match held.state {
            FetchState::AwaitLeader { until, reset } if reset || !resets_only => until,
            _ => Time::NEVER,
        };
        asking.map(answer).min().unwrap_or(Time::NEVER)
    }

    /// Of the partitions that have one.
    pub fn positions(&self) -> Vec<(PartitionId, Offset)> {
        let mut positions = Vec::with_capacity(self.assigned.len());
        positions.extend(self.assigned.iter().filter(|held| held.has_position()).map(|held| (held.id, held.position)));
        positions
    }

    #[inline]
    pub(super) fn receive_positions(&mut self, now: Time, brokers: Brokers) {
        if self.lacks_positions() {
            self.resets.extend(self.assigned.iter_mut().filter_map(|held| held.receive_position(now, brokers)));
            self.count_unready();
        }
    }
}
