//! Where a new partition starts: its committed offset, checked with its leader, or else `auto.offset.reset`.

use trace::{Offset, PartitionId, Time};

use super::{Brokers, Fetcher, Held, Seek};

impl Held {
    /// Moves to where `auto.offset.reset` says. If that refuses, nothing more is fetched.
    pub(super) fn reset(&mut self, at: Time, brokers: Brokers) -> (PartitionId, Option<Offset>) {
        let offset = brokers.reset_offset(self.id, at);
        self.move_to(offset.unwrap_or(self.position));
        self.withheld |= offset.is_none();
        (self.id, offset)
    }
}

impl Fetcher {
    /// For a stable start, where everything before t = 0 has been read.
    pub fn start_at_zero(&mut self) {
        self.held.iter_mut().for_each(|held| held.state = Seek::Ready);
        (self.unready, self.fresh) = (0, None);
    }

    pub fn is_seeking(&self) -> bool {
        self.unready > 0
    }

    pub fn without_offsets(&self) -> impl Iterator<Item = PartitionId> {
        self.held.iter().filter(|held| held.state == Seek::Unknown && !held.withheld).map(|held| held.id)
    }

    /// Takes one answer of OffsetFetch, and returns whether it was wanted.
    pub fn set_committed(&mut self, partition: PartitionId, offset: Option<Offset>, now: Time, latency: Time) -> bool {
        let Some(slot) = self.slot(partition).filter(|&slot| self.held[slot].state == Seek::Unknown) else {
            return false;
        };
        match offset {
            Some(offset) => {
                self.held[slot].move_to(offset);
                self.held[slot].state = Seek::Unvalidated;
            }
            None => self.ask_leader(slot, true, now, latency),
        }
        true
    }

    pub fn validate_positions(&mut self, now: Time, latency: Time) {
        for slot in 0..self.held.len() {
            if self.held[slot].state == Seek::Unvalidated {
                self.ask_leader(slot, false, now, latency);
            }
        }
    }

    /// The question shares a connection with the fetches, so it waits behind a long poll. By the time of its answer
    /// the partitions that were kept have begun another.
    fn ask_leader(&mut self, slot: usize, reset: bool, now: Time, latency: Time) {
        let free = self.leaders[self.held[slot].leader].fetch.map_or(now, |fetch| fetch.arrives + latency);
        let until = (now.max(self.offline_until) + latency).max(free) + latency;
        self.held[slot].state = Seek::Asking { until, reset };
    }

    /// When the next position becomes valid. Java's KIP-848 consumer fetches straight after a reset, but after a
    /// validation only at its next pass.
    pub fn next_position(&self, resets_only: bool) -> Time {
        let asking = self.held.iter().take(if self.is_seeking() { usize::MAX } else { 0 });
        let answer = |held: &Held| match held.state {
            Seek::Asking { until, reset } if reset || !resets_only => until,
            _ => Time::NEVER,
        };
        asking.map(answer).min().unwrap_or(Time::NEVER)
    }

    pub(super) fn receive_positions(&mut self, now: Time, brokers: Brokers) {
        for held in &mut self.held {
            let Seek::Asking { until, reset } = held.state else { continue };
            if until > now {
                continue;
            }
            if reset {
                self.resets.push(held.reset(until - brokers.latency, brokers));
                if held.withheld {
                    // It has no position, so closing must not commit one.
                    held.state = Seek::Unknown;
                    continue;
                }
            }
            held.state = Seek::Ready;
            self.unready -= 1;
        }
    }
}
