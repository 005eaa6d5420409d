//! How the group stands at the end of the run: the first of the five verdicts that fits.

use trace::{ConsumerId, Exit, PartitionId, Time};

use crate::members::{Consumer, percent};
use crate::ownership::OpenStall;
use crate::recovery::SLACK;
use crate::{Diagnosis, Measure, StallCause};

/// A round of a rebalance takes a heartbeat interval or two. One that has gone on this long is not about to end.
const PATIENCE: Time = Time::from_secs(30);
/// Rounding must not tip a load of exactly 100% over.
const FULL_LOAD: f64 = 1.0 + 1e-9;

impl Measure {
    pub(crate) fn diagnose(&mut self) -> Diagnosis {
        let (end, logs) = (self.setup.duration, &self.setup.logs);
        (self.loops.diagnose(end, logs, &self.records.ledgers, &self.ownership, &self.members))
            .or_else(|| self.stalled())
            .or_else(|| self.falling_behind())
            .or_else(|| self.catching_up())
            .unwrap_or(Diagnosis::Healthy)
    }

    /// The partitions that are still stalled. One with no records whose members all chose to leave is at rest, as
    /// after a scale to zero.
    pub(crate) fn open_stalls(&self) -> impl Iterator<Item = (PartitionId, OpenStall)> {
        let logs = &self.setup.logs;
        let mut attended = vec![false; logs.topics().len()];
        let is_missed = |one: &&Consumer| match one.exit {
            None => true,
            Some((_, exit)) => exit != Exit::Closed && !one.evicted && !one.held.is_empty(),
        };
        for topic in self.members.consumers.iter().filter(is_missed).flat_map(|one| &one.topics) {
            attended[topic.index()] = true;
        }
        self.ownership.counted().filter_map(move |(partition, stall)| {
            let stall = stall?;
            let is_at_rest = !attended[logs.topic_of(partition).index()]
                && self.records.ledgers[partition.index()].waiting(logs, self.setup.duration) == 0;
            (!is_at_rest).then_some((partition, stall))
        })
    }

    fn stalled(&self) -> Option<Diagnosis> {
        let (end, members) = (self.setup.duration, &self.members);
        let round_start = self.rebalances.open_since(members);
        // Between two cooperative rounds, or when a static member is back, only the members are at work.
        let is_rebalancing = round_start.map_or(members.rejoining > 0, |since| end - since < PATIENCE);
        let is_about_to_end = |stall: &OpenStall| match stall.holder.map(|holder| &members[holder]) {
            _ if stall.cause == StallCause::Callback => end - stall.part_start < PATIENCE,
            Some(holder) if !holder.evicted => false,
            _ if round_start.is_none() && end - stall.start >= PATIENCE && members.in_callback == 0 => false,
            _ => is_rebalancing,
        };
        let stalls: Vec<_> = self.open_stalls().filter(|(_, stall)| !is_about_to_end(stall)).collect();
        // A holder at fault explains more than the partitions that wait for it at the barrier.
        let &(partition, stall) = stalls.iter().min_by_key(|(_, stall)| (stall.holder.is_none(), stall.start))?;
        let holder = stall.holder.map(|holder| members.name_of(holder).to_owned());
        Some(Diagnosis::Stalled { partitions: stalls.len(), partition, since: stall.start, cause: stall.cause, holder })
    }

    fn falling_behind(&self) -> Option<Diagnosis> {
        let end = self.setup.duration;
        let consumers = (0..).map(ConsumerId).zip(&self.members.consumers);
        let (id, utilisation) = consumers
            .filter(|(_, consumer)| consumer.exit.is_none() && !consumer.evicted)
            .map(|(id, consumer)| {
                let load = consumer.load(&self.setup.logs, end - Time(1));
                let observed = || self.recovery.observed_utilisation(end, id, consumer, load.rate);
                (id, Some(load.utilisation()).filter(|&share| share > FULL_LOAD).or_else(observed).unwrap_or(0.0))
            })
            .filter(|&(_, utilisation)| utilisation > FULL_LOAD)
            .min_by(|a, b| b.1.total_cmp(&a.1))?;
        let (member, load_percent) = (self.members.name_of(id).to_owned(), percent(utilisation));
        Some(Diagnosis::FallingBehind { member, load_percent })
    }

    fn catching_up(&mut self) -> Option<Diagnosis> {
        let (end, logs) = (self.setup.duration, &*self.setup.logs);
        let (mut is_behind, mut stuck, mut lag, mut normal) = (false, None, 0, 0);
        for (partition, _) in self.ownership.counted() {
            let ledger = &self.records.ledgers[partition.index()];
            let holder = self.ownership.last_holder(partition);
            let (allowed, usual) = holder.map_or((SLACK, SLACK), |holder| {
                (self.recovery.allowed(end, holder, &self.members[holder], logs), self.recovery.normal(holder))
            });
            let waiting = ledger.waiting(logs, end);
            let is_stuck = holder.is_some_and(|holder| ledger.age(logs, end) > self.recovery.beyond_chance(holder));
            let is_overdue = ledger.queue_age(logs, end) > allowed;
            stuck = stuck.or((waiting > 0 && is_stuck).then_some(partition));
            is_behind |= waiting > 0 && (is_overdue || ledger.oldest() < logs.backlog(partition));
            lag += waiting;
            normal += waiting.min(logs.end(partition, end) - logs.end(partition, (end - usual).max(Time::ZERO)));
        }
        (is_behind || stuck.is_some()).then_some(Diagnosis::CatchingUp {
            lag,
            normal,
            stuck: stuck.filter(|_| !is_behind),
        })
    }
}
