//! Loops: members are evicted or restarted again and again, with no fault of the scenario's to set each turn off.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use trace::{Logs, PartitionId, Time};

use crate::ledger::Ledger;
use crate::members::{Members, Process};
use crate::ownership::Ownership;

/// The kubelet forgets a container's restarts once it has run for this long.
const SOUND_LIFE: Time = Time::from_secs(600);
/// Its first restart comes at once, and its second after this.
const FIRST_BACKOFF: Time = Time::from_secs(10);

#[derive(Clone, Default)]
pub struct Loops {
    /// For each partition, the holders that it lost while its commit stood still.
    partitions: BTreeMap<PartitionId, Turns>,
    /// For each member name, its ends on a client error or a failed liveness probe, and whether the last came after
    /// it had held a partition.
    restarts: BTreeMap<usize, (Turns, bool)>,
    /// When a process last started, or an evicted member got free.
    pub comeback_at: Time,
}

#[derive(Clone, Copy, Debug)]
pub struct Turns {
    pub count: u32,
    pub first: Time,
    before_last: Time,
    pub last: Time,
    longest_gap: Time,
}

#[derive(Clone, Copy, Debug)]
pub enum Subject {
    /// Its commit has stood still since then.
    Partition(PartitionId, Time),
    /// By its place in [`Members::names`].
    Member(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub subject: Subject,
    pub turns: Turns,
}

impl Turns {
    fn after(earlier: Option<&Self>, at: Time) -> Self {
        let (count, first, before_last, longest_gap) = match earlier {
            Some(earlier) => (earlier.count + 1, earlier.first, earlier.last, earlier.longest_gap),
            None => (1, at, at, Time::ZERO),
        };
        Self { count, first, before_last, last: at, longest_gap: longest_gap.max(at - before_last) }
    }

    /// When the next turn is overdue. A restart's backoff doubles, so the wait for it may be over twice the last.
    fn lapses_at(&self) -> Time {
        self.last + self.longest_gap * 5 / 2 + FIRST_BACKOFF
    }

    fn go_on(&self, now: Time) -> bool {
        self.count >= 2 && now <= self.lapses_at()
    }
}

impl Loops {
    /// The holder of these partitions was evicted or died.
    pub fn turn(&mut self, at: Time, partitions: &[PartitionId], ledgers: &[Ledger]) {
        for &partition in partitions {
            let advanced_at = ledgers[partition.index()].advanced_at;
            let earlier = self.partitions.get(&partition).filter(|turns| advanced_at <= Some(turns.last));
            self.partitions.insert(partition, Turns::after(earlier, at));
        }
    }

    /// Its process ended on a client error or a failed liveness probe.
    pub fn failed(&mut self, at: Time, consumer: &Process) {
        let earlier = self.restarts.get(&consumer.member).map(|(turns, _)| turns);
        let earlier = earlier.filter(|turns| turns.go_on(at) || turns.count == 1 && at - consumer.started < SOUND_LIFE);
        let has_held = !consumer.held.is_empty() || !consumer.left.is_empty() || consumer.processed > 0;
        self.restarts.insert(consumer.member, (Turns::after(earlier, at), has_held));
    }

    /// A member that was refused has been let in.
    #[inline]
    pub fn committed(&mut self, at: Time, member: usize) {
        if self.restarts.get(&member).is_some_and(|&(turns, has_held)| !has_held && at > turns.last) {
            self.restarts.remove(&member);
        }
    }

    /// Whether a turn has been taken that another could yet follow.
    pub fn may_go_on(&self, now: Time, ledgers: &[Ledger]) -> bool {
        let stands_still =
            |(partition, turns): (&PartitionId, &Turns)| ledgers[partition.index()].advanced_at <= Some(turns.last);
        self.may_restart(now) || self.partitions.iter().any(stands_still)
    }

    /// Whether a member that failed has yet to prove sound.
    pub fn may_restart(&self, now: Time) -> bool {
        self.restarts.values().any(|(turns, _)| now - turns.last < SOUND_LIFE)
    }

    /// How many turns this loop had taken, as far as these books go.
    pub fn turns_of(&self, subject: Subject) -> u32 {
        let turns = match subject {
            Subject::Partition(partition, _) => self.partitions.get(&partition),
            Subject::Member(member) => self.restarts.get(&member).map(|(turns, _)| turns),
        };
        turns.map_or(0, |turns| turns.count)
    }

    /// The loops that are still turning, the most telling first.
    pub fn find(
        &self,
        now: Time,
        logs: &Logs,
        ledgers: &[Ledger],
        ownership: &Ownership,
        members: &Members,
    ) -> Vec<Loop> {
        let anyone_left = members.consumers.iter().any(|one| one.exit.is_none() && !(one.evicted && one.is_stuck()));
        let stands_still = |partition: PartitionId, turns: &Turns| {
            let ledger = &ledgers[partition.index()];
            ledger.advanced_at <= Some(turns.before_last) && ledger.committed < logs.end(partition, turns.last)
        };
        let of_partitions = self.partitions.iter().filter(|&(&partition, turns)| {
            let has_taker = anyone_left || self.comeback_at > turns.first;
            turns.go_on(now) && has_taker && ownership.counts(partition) && stands_still(partition, turns)
        });
        let of_members = self.restarts.iter().filter(|(_, (turns, _))| turns.go_on(now));

        let mut loops: Vec<Loop> = of_partitions
            .map(|(&partition, &turns)| {
                let since = ledgers[partition.index()].advanced_at.unwrap_or_default().max(Time::ZERO);
                Loop { subject: Subject::Partition(partition, since), turns }
            })
            .chain(of_members.map(|(&member, &(turns, _))| Loop { subject: Subject::Member(member), turns }))
            .collect();
        loops.sort_by_key(|one| match one.subject {
            Subject::Partition(_, since) => (false, Reverse(one.turns.count), since),
            Subject::Member(_) => (true, Reverse(one.turns.count), one.turns.first),
        });
        loops
    }
}
