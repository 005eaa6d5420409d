//! A broker that leads some of the assigned partitions. A consumer has at most one fetch in flight to it. While it is
//! away, this stands for the broker that has taken them over.

use std::collections::BTreeMap;

use trace::{PartitionId, Time};

use super::partition::AssignedPartition;
use crate::cluster::Brokers;

#[derive(Debug)]
pub struct Leader {
    pub broker: u32,
    /// Its partitions' slots. Those that gave data move to the back, so a backlog is served in rotation.
    pub order: Vec<usize>,
    pub fetch: Option<Fetch>,
    /// The slots in that fetch.
    pub asked: Vec<usize>,
    /// How many of the buffer's completed fetches came from this broker.
    pub buffered: usize,
    /// The consumer has a connection to it.
    pub connected: bool,
    /// Its last fetch came back when there was nothing left to ask for.
    pub is_idle: bool,
    /// No fetch is sent before this time.
    pub asleep_until: Time,
    /// Each partition's place in the fetch session, if the consumer has given them all up and not fetched since.
    idle_session: BTreeMap<PartitionId, usize>,
}

/// A fetch, with the empty long polls that came before it.
#[derive(Clone, Copy, Debug)]
pub struct Fetch {
    /// When the first of them was sent.
    pub sent: Time,
    pub answered: Time,
    pub arrives: Time,
}

impl Leader {
    pub fn new(broker: u32) -> Self {
        let (order, fetch, asked, buffered, connected, is_idle, asleep_until, idle_session) = Default::default();
        Self { broker, order, fetch, asked, buffered, connected, is_idle, asleep_until, idle_session }
    }

    /// A consumer with no partitions sends no fetch, so the broker's session stays as it was.
    pub fn leave_session_idle(&mut self, assigned: &[AssignedPartition]) {
        if self.idle_session.is_empty() {
            self.idle_session = self.order.iter().map(|&slot| assigned[slot].id).zip(0..).collect();
        }
    }

    /// Partitions that come back keep their places, and the broker serves new ones after them (`FetchSession.update`).
    pub fn order_as_in_session(&mut self, partitions: &[PartitionId]) {
        if !self.idle_session.is_empty() {
            self.order.sort_by_cached_key(|&slot| self.idle_session.get(&partitions[slot]).unwrap_or(&usize::MAX));
        }
    }

    /// Sends a fetch `at` that time. Empty long polls have followed one another since `first_sent`.
    pub fn send(&mut self, assigned: &mut [AssignedPartition], at: Time, first_sent: Time, brokers: Brokers) {
        self.asked.clear();
        let is_due =
            |one: &AssignedPartition| one.fetched == one.position || !brokers.config.policies.fetch.refills_singly;
        self.asked.extend(self.order.iter().filter(|&&slot| assigned[slot].is_fetchable() && is_due(&assigned[slot])));
        if self.asked.is_empty() || at >= Time::NEVER {
            return;
        }
        let (at, first_sent) = (at.max(self.asleep_until), first_sent.max(self.asleep_until));
        (self.connected, self.is_idle) = (true, false);
        self.idle_session.clear();
        let (asked_at, mut first) = (at + brokers.latency, Time::NEVER);
        for &slot in &self.asked {
            first = first.min(assigned[slot].next_record(asked_at, brokers));
            if first == asked_at {
                break;
            }
        }
        let offsets = self.asked.iter().map(|&slot| (assigned[slot].id, assigned[slot].fetched));
        let enough = brokers.enough_at(offsets, asked_at, first);
        let answered = if enough <= first { enough } else { enough.min(brokers.long_poll_end(first_sent, first)) };
        // The next fetch may have more partitions, so this long poll is not followed by more of the same.
        let leaves_out = self.asked.len() < self.order.len() && brokers.config.policies.fetch.refills_singly;
        let answered = if leaves_out { answered.min(brokers.long_poll_end(first_sent, asked_at)) } else { answered };
        let answered = brokers.served_at(self.broker, answered);
        // No two brokers answer at the same instant, so a waiting poll returns the first one's records alone.
        // Handlers that each have a partition share no poll.
        let turn = if brokers.config.policies.fetch.handler_per_partition { 0 } else { self.broker };
        let arrives = (answered + brokers.latency + Time(turn.into())).min(Time::NEVER);
        self.fetch = Some(Fetch { sent: first_sent, answered, arrives });
    }

    pub fn finish_long_poll(&mut self, now: Time, offline_until: Time, brokers: Brokers) {
        if let Some(fetch) = self.fetch.as_mut().filter(|fetch| fetch.answered > now) {
            let end = brokers.long_poll_end(fetch.sent, now);
            fetch.sent = end - brokers.longest_wait() - brokers.latency;
            fetch.answered = fetch.answered.min(brokers.served_at(self.broker, end));
            fetch.arrives = fetch.answered.max(offline_until) + brokers.latency;
        }
    }

    pub fn disconnect(&mut self, now: Time, until: Time, brokers: Brokers) {
        if let Some(fetch) = self.fetch.as_mut().filter(|fetch| fetch.arrives > now) {
            if fetch.sent + brokers.config.request_timeout < until {
                (fetch.sent, fetch.answered) = (until, until + brokers.latency);
            }
            fetch.arrives = fetch.answered.max(until) + brokers.latency;
        }
    }
}
