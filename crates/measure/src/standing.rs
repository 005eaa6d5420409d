//! How the group stands at one moment: the facts that a verdict is made from.

use trace::{ConsumerId, Exit, Offset, PartitionId, PoolId, Time};

use crate::loops::Loop;
use crate::members::{Process, percent};
use crate::ownership::OpenStall;
use crate::recovery::{SLACK, oldest_age};
use crate::{Diagnosis, Measure, StallCause};

/// A round of a rebalance takes a heartbeat interval or two. One that has gone on this long is not about to end.
pub const PATIENCE: Time = Time::from_secs(30);

/// What one member has to do at the end of the run.
#[derive(Clone, Copy, Debug)]
pub struct Share<'a> {
    pub pool: PoolId,
    /// When its process started, which decides the rollout that it came with.
    pub started: Time,
    /// The product of the `slow` events in force.
    pub slowdown: f64,
    pub partitions: &'a [PartitionId],
}

/// What a member does with its share when nothing is wrong. A trace cannot tell that, so it is measured apart.
pub trait Baseline {
    /// The share of its time that the traffic needs.
    fn load(&self, share: Share) -> f64;
    /// The longest that a record waits, from its production.
    fn wait(&self, share: Share) -> Time;

    /// The longest wait that is on time. An overloaded member has no normal wait.
    fn allowed(&self, share: Share) -> Time {
        if percent(self.load(share)) > 100.0 { SLACK } else { SLACK + self.wait(share) }
    }
}

pub struct Standing {
    pub at: Time,
    /// The members that hold partitions, in order of consumer.
    pub holders: Vec<Holder>,
    /// By partition: the records that nobody has processed, lost ones too.
    pub unprocessed: Vec<i64>,
    pub lag: i64,
    /// The part of it that the same members have with no fault.
    pub normal_lag: i64,
    /// The partitions that no member of the group holds, and whose records are overdue.
    pub orphans: Vec<PartitionId>,
    pub stalls: Vec<(PartitionId, OpenStall)>,
    /// Those of the stalls that no rebalance is about to end.
    pub stalled: Option<Diagnosis>,
    /// The poison records that workers have in hand.
    pub stuck: Vec<(PartitionId, Offset, ConsumerId)>,
    pub loops: Vec<Loop>,
    pub may_loop: bool,
    pub may_restart: bool,
}

pub struct Holder {
    pub consumer: ConsumerId,
    pub partitions: Vec<PartitionId>,
    /// Records a second.
    pub rate: f64,
    pub load_percent: f64,
    /// How much its lag can vary while it keeps up.
    pub noise: f64,
    /// The seconds of each batch in which it finishes no record.
    pub batch_wait: f64,
    pub has_random_costs: bool,
    /// Its oldest record is overdue, which random costs can explain.
    pub is_late: bool,
    /// It has been late ever since it was last disturbed.
    pub is_behind: bool,
    pub disturbed_at: Time,
}

impl Process {
    pub(crate) fn share<'a>(&self, partitions: &'a [PartitionId]) -> Share<'a> {
        Share { pool: self.pool, started: self.started, slowdown: self.pace.slowdown, partitions }
    }
}

impl Measure {
    pub(crate) fn standing(&mut self, baseline: &dyn Baseline) -> Standing {
        let (at, logs, ledgers) = (self.setup.duration, &*self.setup.logs, &self.records.ledgers);
        let (mut waiting, mut unprocessed) = (vec![0; ledgers.len()], vec![0; ledgers.len()]);
        for (partition, _) in self.ownership.counted() {
            let ledger = &ledgers[partition.index()];
            waiting[partition.index()] = ledger.waiting(logs, at);
            unprocessed[partition.index()] = waiting[partition.index()] + ledger.lost;
        }
        let (mut holders, mut is_held, mut normal_lag) = (Vec::new(), vec![false; ledgers.len()], 0);
        for (consumer, one) in (0..).map(ConsumerId).zip(&self.members.consumers) {
            if one.exit.is_some() || one.evicted || one.held.is_empty() {
                continue;
            }
            one.held.iter().for_each(|partition| is_held[partition.index()] = true);
            let (share, held) = (one.share(&one.held), || one.held.iter());
            let rate: f64 = held().map(|&partition| logs.rate(partition, at)).sum();
            let age = oldest_age(held().map(|partition| &ledgers[partition.index()]), logs, at);
            let allowed = if age > SLACK { baseline.allowed(share) } else { SLACK };
            let (load_percent, usual) = (percent(baseline.load(share)), rate * allowed.secs_f64());
            let in_hand = (one.held.len() + one.pace.handlers as usize) as f64;
            let lag: i64 = held().map(|partition| waiting[partition.index()]).sum();
            normal_lag += if age > allowed { lag.min(usual.round() as i64) } else { lag };
            holders.push(Holder {
                consumer,
                partitions: one.held.clone(),
                rate,
                load_percent,
                noise: in_hand + usual.max(rate * one.pace.held_back / 1e6),
                batch_wait: one.pace.per_batch / 1e6,
                has_random_costs: one.pace.variability > 0.0,
                is_late: age > allowed,
                // Traffic that changes at this very moment is a disturbance too.
                is_behind: age.min(self.recovery.least_age(consumer, at + Time(1))) > allowed,
                disturbed_at: self.recovery.disturbed_at(consumer, at),
            });
        }
        let is_orphan = |partition: &PartitionId| {
            !is_held[partition.index()] && oldest_age([&ledgers[partition.index()]].into_iter(), logs, at) > SLACK
        };
        let stuck = self.stuck_workers.iter().filter(|&(&(consumer, partition), &workers)| {
            workers > 0 && self.members[consumer].exit.is_none() && waiting[partition.index()] > 0
        });
        let stalls = self.open_stalls();
        Standing {
            at,
            holders,
            lag: waiting.iter().sum(),
            normal_lag,
            unprocessed,
            orphans: self.ownership.counted().map(|(partition, _)| partition).filter(is_orphan).collect(),
            stalled: self.stalled(stalls.iter().filter(|(_, stall)| !self.is_about_to_end(stall))),
            stalls,
            stuck: stuck
                .map(|(&(consumer, partition), _)| (partition, ledgers[partition.index()].oldest(), consumer))
                .collect(),
            loops: self.loops.find(at, logs, ledgers, &self.ownership, &self.members),
            may_loop: self.loops.may_go_on(at, ledgers),
            may_restart: self.loops.may_restart(at),
        }
    }

    /// The partitions that are still stalled. One with no records whose members all chose to leave is at rest, as
    /// after a scale to zero.
    fn open_stalls(&self) -> Vec<(PartitionId, OpenStall)> {
        let logs = &self.setup.logs;
        let mut attended = vec![false; logs.topics().len()];
        let is_missed = |one: &&Process| match one.exit {
            None => true,
            Some((_, exit)) => exit != Exit::Closed && !one.evicted && !one.held.is_empty(),
        };
        for topic in self.members.consumers.iter().filter(is_missed).flat_map(|one| &one.topics) {
            attended[topic.index()] = true;
        }
        let stalls = self.ownership.counted().filter_map(|(partition, stall)| Some((partition, stall?)));
        let is_at_rest = |partition: PartitionId| {
            !attended[logs.topic_of(partition).index()]
                && self.records.ledgers[partition.index()].waiting(logs, self.setup.duration) == 0
        };
        stalls.filter(|&(partition, _)| !is_at_rest(partition)).collect()
    }

    fn is_about_to_end(&self, stall: &OpenStall) -> bool {
        let (end, members) = (self.setup.duration, &self.members);
        let round_start = self.rebalances.open_since(members);
        match stall.holder.map(|holder| &members[holder]) {
            _ if matches!(stall.cause, StallCause::Callback | StallCause::Retry | StallCause::Broker) => {
                end - stall.part_start < PATIENCE
            }
            Some(holder) if !holder.evicted => false,
            _ if round_start.is_none() && end - stall.start >= PATIENCE && members.in_callback == 0 => false,
            // Between two cooperative rounds, or when a static member is back, only the members are at work.
            _ => round_start.map_or(members.rejoining > 0, |since| end - since < PATIENCE),
        }
    }

    pub(crate) fn stalled<'a>(&self, stalls: impl Iterator<Item = &'a (PartitionId, OpenStall)>) -> Option<Diagnosis> {
        let stalls: Vec<_> = stalls.collect();
        // A holder at fault explains more than the partitions that wait for it at the barrier.
        let &&(partition, stall) = stalls.iter().min_by_key(|(_, stall)| (stall.holder.is_none(), stall.start))?;
        let holder = stall.holder.map(|holder| self.members.name_of(holder).to_owned());
        Some(Diagnosis::Stalled { partitions: stalls.len(), partition, since: stall.start, cause: stall.cause, holder })
    }
}
