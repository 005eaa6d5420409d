//! What a log says happened to a group's members.

use std::collections::VecDeque;

use trace::Time;

use crate::{Moment, Origin, pattern};

#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    pub by_broker: VecDeque<LogEvent>,
    pub by_clients: VecDeque<LogEvent>,
    /// Earlier events were dropped to bound memory.
    pub truncated: bool,
    /// The lowest and the highest generation in the log.
    pub generations: Option<(u32, u32)>,
    pub epochs: Option<(u32, u32)>,
    pub failed_commits: u64,
    pub lost_partitions: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct LogEvent {
    /// `None` in a log without times.
    pub when: Option<(Time, Moment)>,
    pub origin: Origin,
    /// The member: its id in a broker's log, and its process and client id in a client's. It is never printed.
    pub who: String,
    pub instance: Option<String>,
    pub what: What,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum What {
    /// A consumer object was made. It may never join.
    Created,
    Joined,
    /// A consumer got a member id and never used it.
    Withdrawn,
    /// A static member's new process took the old one's place.
    Replaced,
    /// The application thread was in `poll()`.
    Polled,
    Rebalancing,
    /// A rebalance ended with so many members.
    Members(u32),
    /// A rebalance ended, on a broker too old to log how many members it has.
    Stabilized,
    Left,
    /// A member went `max.poll.interval.ms` without a poll, by its own clock or in a rebalance.
    PollTimeout,
    /// A client names the id that it had at a poll timeout, which the broker may log as a leave or an expiry.
    Stale,
    SessionExpired,
    /// The session of a static member that stopped its heartbeats at a poll timeout.
    StaleSessionExpired,
    /// A client found on its return that the group had dropped it.
    Expelled,
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.by_broker.is_empty() && self.by_clients.is_empty()
    }

    pub fn merge(&mut self, mut other: Self) {
        self.by_broker.append(&mut other.by_broker);
        self.by_clients.append(&mut other.by_clients);
        self.truncated |= other.truncated;
        self.failed_commits += other.failed_commits;
        self.lost_partitions += other.lost_partitions;
        for (ours, theirs) in [(&mut self.generations, other.generations), (&mut self.epochs, other.epochs)] {
            theirs.into_iter().flat_map(<[u32; 2]>::from).for_each(|number| widen(ours, number));
        }
    }
}

pub(crate) fn widen(range: &mut Option<(u32, u32)>, number: u32) {
    *range = Some(range.map_or((number, number), |(low, high)| (low.min(number), high.max(number))));
}

/// A classic member id is the instance id, or else the client id, with a UUID after it.
pub(crate) fn without_uuid(member: &str) -> &str {
    pattern!(r"-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
        .find(member)
        .map_or(member, |uuid| &member[..uuid.start()])
}
