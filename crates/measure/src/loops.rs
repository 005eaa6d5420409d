//! Livelock: members are evicted or restarted again and again while some partition's commit stands still.

use std::collections::BTreeMap;

use trace::{Logs, PartitionId, Time};

use crate::ledger::Ledger;
use crate::members::{Consumer, Members};
use crate::ownership::Ownership;
use crate::{Diagnosis, MemberState};

#[derive(Default)]
pub struct Loops {
    /// For each partition, the holders that it lost while its commit stood still.
    partitions: BTreeMap<PartitionId, Turns>,
    /// For each member name, its exits on a client error since it last committed. It may never get to hold anything.
    refusals: BTreeMap<usize, Turns>,
    /// When a process last started, or an evicted member got free.
    pub comeback_at: Time,
}

#[derive(Clone, Copy)]
struct Turns {
    count: u32,
    first: Time,
    before_last: Time,
    last: Time,
    longest_gap: Time,
    /// If the last turn ended with a batch that took too long: the timer's length, and the cost of a full batch then.
    too_slow: Option<(Time, f64)>,
}

impl Turns {
    fn after(earlier: Option<&Self>, at: Time) -> Self {
        let (count, first, before_last, longest_gap) = match earlier {
            Some(earlier) => (earlier.count + 1, earlier.first, earlier.last, earlier.longest_gap),
            None => (1, at, at, Time::ZERO),
        };
        Self { count, first, before_last, last: at, longest_gap: longest_gap.max(at - before_last), too_slow: None }
    }

    /// The next turn may still come. A restart's backoff doubles, so the wait for it may be over twice the last.
    fn is_recent(&self, now: Time) -> bool {
        self.count >= 2 && now - self.last <= self.longest_gap * 5 / 2
    }
}

impl Loops {
    /// The holder of these partitions was evicted or died.
    pub fn turn(&mut self, at: Time, holder: &Consumer, partitions: &[PartitionId], ledgers: &[Ledger]) {
        let is_working = matches!(holder.state, MemberState::Polling | MemberState::Joining);
        let eviction = holder.eviction.filter(|one| one.at == at && one.timer.is_poll_interval() && is_working);
        let too_slow = eviction.map(|eviction| (at - eviction.since, holder.pace.full_batch()));
        for &partition in partitions {
            let advanced_at = ledgers[partition.index()].advanced_at;
            let earlier = self.partitions.get(&partition).filter(|turns| advanced_at <= Some(turns.last));
            self.partitions.insert(partition, Turns { too_slow, ..Turns::after(earlier, at) });
        }
    }

    pub fn refused(&mut self, at: Time, member: usize) {
        self.refusals.insert(member, Turns::after(self.refusals.get(&member), at));
    }

    #[inline]
    pub fn committed(&mut self, at: Time, member: usize) {
        if self.refusals.get(&member).is_some_and(|turns| at > turns.last) {
            self.refusals.remove(&member);
        }
    }

    pub fn diagnose(
        &self,
        end: Time,
        logs: &Logs,
        ledgers: &[Ledger],
        ownership: &Ownership,
        members: &Members,
    ) -> Option<Diagnosis> {
        let anyone_left = members.consumers.iter().any(|one| one.exit.is_none() && !(one.evicted && one.is_stuck()));
        let refused = self.refusals.values().filter(|turns| turns.is_recent(end)).max_by_key(|turns| turns.count);
        let looping = ownership.counted().filter_map(|(partition, stall)| {
            let is_cured = |turns: &Turns| {
                let batch = ownership.last_holder(partition).map(|holder| members[holder].pace.full_batch());
                turns.too_slow.zip(batch).is_some_and(|((limit, then), now)| now < then.min(limit.micros_f64()))
            };
            let own = self.partitions.get(&partition).filter(|turns| {
                turns.is_recent(end) && (anyone_left || self.comeback_at > turns.first) && !is_cured(turns)
            });
            let turns = own.or(refused.filter(|turns| stall.is_some_and(|stall| stall.start <= turns.before_last)))?;
            let ledger = &ledgers[partition.index()];
            let stands_still =
                ledger.advanced_at <= Some(turns.before_last) && ledger.committed < logs.end(partition, turns.last);
            stands_still.then(|| (turns.count, ledger.advanced_at.unwrap_or_default().max(Time::ZERO), partition))
        });
        let (turns, since, partition) = looping.min_by_key(|&(turns, since, _)| (std::cmp::Reverse(turns), since))?;
        Some(Diagnosis::Livelock { partition, since, turns })
    }
}
