//! KafkaJS's loops, one for each broker of the cluster. Each fetches, and waits until its records have been handled. One
//! whose broker leads none of the member's partitions sleeps for `fetch.max.wait.ms` instead.
//!
//! A loop that comes back empty sends the heartbeat if that is due, and the member rejoins or leaves only once all have
//! come back. Both moments are worked out from the logs, so they hold while polls are skipped.

use trace::{PartitionId, Time};

use super::fetcher::{AssignedPartition, Fetcher};
use crate::cluster::Brokers;

#[derive(Debug, Default)]
pub struct FetchLoops {
    /// When those that began with the last assignment first come back empty.
    pub first_wake: Time,
    /// When the member last sent a heartbeat or a commit in good faith. The refusal of that one stops the loops.
    pub last_request: Time,
}

/// One broker's loop.
#[derive(Clone, Copy)]
struct Loop {
    /// When the last record that it brought was produced, and the next.
    last: Time,
    next: Time,
    /// The handler has yet to finish its records.
    is_held: bool,
}

impl FetchLoops {
    pub fn restart(&mut self, now: Time, brokers: Brokers) {
        self.first_wake = now + brokers.longest_wait();
    }

    /// The process was paused `since` then, and a sleep that ran out meanwhile ends now.
    pub fn resume(&mut self, since: Time, now: Time, brokers: Brokers) {
        if self.first_wake.next_on_grid(brokers.longest_wait(), since) < now {
            self.first_wake = now;
        }
    }

    /// The first moment from `at` on at which a loop comes back empty.
    pub fn next_empty(
        &self,
        at: Time,
        fetcher: &Fetcher,
        is_in_hand: impl Fn(PartitionId) -> bool,
        brokers: Brokers,
    ) -> Time {
        let free = loops(fetcher, is_in_hand, brokers).into_iter().filter(|one| !one.is_held);
        let empty = |one: Loop| Some(self.times_out(one, at, brokers)).filter(|&end| end < one.next);
        free.filter_map(empty).min().unwrap_or(Time::NEVER)
    }

    /// When the last loop has come back, if the member `is_closing` or its last request was refused.
    pub fn stopped_at(&self, is_closing: bool, now: Time, fetcher: &Fetcher, brokers: Brokers) -> Time {
        // They do not start again after a join that closing has waited for.
        if is_closing && self.first_wake == now + brokers.longest_wait() {
            return now;
        }
        let since = if is_closing { now } else { self.last_request };
        let mut loops = loops(fetcher, |_| false, brokers);
        // The loop that sent that request has not fetched again.
        if !is_closing && loops.iter().all(|&one| self.times_out(one, since, brokers) > since) {
            loops.sort_by_key(|one| one.last);
            loops.pop_if(|one| one.last > -Time::NEVER);
        }
        loops.into_iter().map(|one| self.times_out(one, since, brokers).min(one.next)).fold(now, Time::max)
    }

    /// When some loop has nothing to fetch, each start of the loops costs its whole sleep.
    pub fn shortest_run(fetcher: &Fetcher, brokers: Brokers) -> Time {
        let has_idle = loops(fetcher, |_| false, brokers).iter().any(|one| one.next >= Time::NEVER);
        if has_idle { brokers.longest_wait() } else { Time::ZERO }
    }

    fn times_out(&self, one: Loop, at: Time, brokers: Brokers) -> Time {
        self.first_wake.max(one.last + brokers.longest_wait()).next_on_grid(brokers.longest_wait(), at)
    }
}

/// One loop stands for all the idle ones, which keep in step.
fn loops(fetcher: &Fetcher, is_in_hand: impl Fn(PartitionId) -> bool, brokers: Brokers) -> Vec<Loop> {
    const IDLE: Loop = Loop { last: Time(-Time::NEVER.0), next: Time::NEVER, is_held: false };
    let mut by_broker: Vec<&AssignedPartition> = fetcher.assigned.iter().collect();
    by_broker.sort_by_key(|one| one.leader);
    let add = |so_far: Loop, one: &&AssignedPartition| Loop {
        last: so_far.last.max(brokers.logs.produced_at(one.id, one.position - 1)),
        next: so_far.next.min(brokers.visible_at(one.id, brokers.logs.produced_at(one.id, one.position))),
        is_held: so_far.is_held || is_in_hand(one.id),
    };
    let groups = by_broker.chunk_by(|one, other| one.leader == other.leader);
    let mut loops: Vec<Loop> = groups.map(|partitions| partitions.iter().fold(IDLE, add)).collect();
    loops.extend((loops.len() < brokers.cluster.config.count as usize).then_some(IDLE));
    loops
}
