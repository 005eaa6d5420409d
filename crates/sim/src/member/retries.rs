//! Which attempts fail, and what the application's error handling makes of each.

use std::collections::BTreeMap;

use scenario::{FailingRecords, Pool, Retry, Then, UNLIMITED};
use trace::{Event, Fault, Offset, OffsetRange, PartitionId, Stream, Time};

use super::costs::gap;
use super::effects::Context;
use super::handlers::Layout;

#[derive(Debug)]
pub struct Retries<'a> {
    pool: &'a Pool,
    layout: Layout,
    failing: Option<FailingRecords>,
    is_routine: bool,
    /// The shares of the `fail` events in force.
    outages: Vec<f64>,
    /// How many attempts they let through before the next that fails.
    successes: i64,
    /// The records that have failed and have attempts left.
    records: BTreeMap<(PartitionId, Offset), FailedRecord>,
    chance: Stream,
}

#[derive(Clone, Copy, Debug)]
struct FailedRecord {
    failures: u32,
    /// False once its partition is revoked. Spring's `FailedRecordTracker` goes on counting if it comes back.
    is_held: bool,
    is_traced: bool,
}

/// What comes of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// Another attempt follows after this back-off.
    Retry(Time),
    /// It was the last, and the record is passed.
    Skip,
    /// It was the last, and the application exits.
    Exit,
}

impl<'a> Retries<'a> {
    pub fn new(pool: &'a Pool, layout: Layout, seed: u64, chance: Stream) -> Self {
        let (failing, is_routine) = (pool.errors.failing_records(seed), pool.fails_routinely());
        Self {
            pool,
            layout,
            failing,
            is_routine,
            outages: Vec::new(),
            successes: i64::MAX,
            records: BTreeMap::new(),
            chance,
        }
    }

    pub fn mode(&self) -> Retry {
        self.pool.errors.retry
    }

    /// Counts a `fail` event in or out.
    pub fn change_outage(&mut self, share: f64, begins: bool) {
        match self.outages.iter().position(|&one| one == share) {
            Some(place) if !begins => _ = self.outages.remove(place),
            _ => self.outages.push(share),
        }
        self.draw_successes();
    }

    fn outage_share(&self) -> f64 {
        1.0 - self.outages.iter().map(|share| 1.0 - share).product::<f64>()
    }

    fn draw_successes(&mut self) {
        self.successes = gap(self.outage_share(), &mut self.chance);
    }

    /// Whether every record is passed after one failed attempt, which takes no longer than one that succeeds.
    pub fn skips_all(&self) -> bool {
        let errors = &self.pool.errors;
        self.outage_share() >= 1.0 && errors.attempts == 1 && errors.then == Then::Skip && errors.retry != Retry::Seek
    }

    /// Whether an outage makes the polls unlike the usual ones.
    pub fn is_in_outage(&self) -> bool {
        !self.outages.is_empty() && !self.skips_all()
    }

    pub fn is_retrying(&self) -> bool {
        self.records.values().any(|record| record.is_held)
    }

    /// Whether any record has to be looked at singly.
    #[inline]
    pub fn has_suspects(&self) -> bool {
        self.failing.is_some() || !self.records.is_empty()
    }

    /// The first record of `errors.rate` in the range.
    pub fn first_failing(&self, range: OffsetRange) -> Option<Offset> {
        self.failing.map(|failing| failing.next(range.partition, range.from)).filter(|&offset| offset < range.to)
    }

    /// The first record in the range that has to be attempted singly.
    pub fn first_suspect(&self, range: OffsetRange) -> Option<Offset> {
        // The polling thread takes a partition in order, so an earlier record that it has not finished is gone.
        let from = if self.layout == Layout::Inline { Offset::MIN } else { range.from };
        let failed = self.records.range((range.partition, from)..(range.partition, range.to)).next();
        failed.map(|(&(_, offset), _)| offset.max(range.from)).into_iter().chain(self.first_failing(range)).min()
    }

    /// How many of a partition's records before this one are given up in polls that are like the usual ones.
    pub fn given_up_before(&self, partition: PartitionId, offset: Offset) -> i64 {
        if self.skips_all() { offset } else { self.failing.map_or(0, |failing| failing.before(partition, offset)) }
    }

    /// How many of these ordinary records the outages let through.
    #[inline]
    pub fn successes(&self, records: i64) -> i64 {
        records.min(self.successes)
    }

    #[inline]
    pub fn succeed(&mut self, records: i64) {
        self.successes = (self.successes - records).max(0);
    }

    /// Decides an attempt that begins now. Also returns whether it is one of a routine failure.
    pub fn attempt(
        &mut self,
        partition: PartitionId,
        offset: Offset,
        is_poison: bool,
        cx: &mut Context,
    ) -> (Outcome, bool) {
        while self.layout == Layout::Inline
            && let Some((&gone, _)) = self.records.range((partition, Offset::MIN)..(partition, offset)).next()
        {
            self.forget(gone, cx);
        }
        let is_of_rate = self.first_failing(OffsetRange { partition, from: offset, to: offset + 1 }).is_some();
        let (meets_outage, key) = (self.successes == 0, (partition, offset));
        if meets_outage {
            self.draw_successes()
        } else {
            self.succeed(1)
        }
        let before = self.records.get(&key).copied();
        let failures = before.map_or(0, |record| record.failures).saturating_add(1);
        let (errors, is_routine) =
            (&self.pool.errors, is_of_rate && self.is_routine && !is_poison && self.outages.is_empty());
        let outcome = match errors.then {
            _ if !(is_poison || is_of_rate || meets_outage) => Outcome::Done,
            _ if failures < errors.attempts || errors.attempts == UNLIMITED => {
                Outcome::Retry(self.pool.backoff(failures))
            }
            Then::Skip => Outcome::Skip,
            Then::Exit => Outcome::Exit,
        };
        if let Outcome::Retry(_) = outcome {
            let was_traced = before.is_some_and(|record| record.is_traced);
            self.records.insert(key, FailedRecord { failures, is_held: true, is_traced: was_traced || !is_routine });
            if !was_traced && !is_routine {
                self.trace(partition, true, cx);
            }
        } else {
            self.forget(key, cx);
        }
        (outcome, is_routine)
    }

    /// Whether a stall of this partition's retries has been traced.
    pub fn is_traced(&self, partition: PartitionId, offset: Offset) -> bool {
        self.records.get(&(partition, offset)).is_some_and(|record| record.is_traced)
    }

    /// The consumer has a new assignment. A retry in place goes on whatever that is.
    pub fn keep_only(&mut self, assigned: &[PartitionId], cx: &mut Context) {
        let is_lost = |&(partition, _): &(PartitionId, Offset)| assigned.binary_search(&partition).is_err();
        let all = self
            .records
            .keys()
            .copied()
            .filter(|_| self.mode() != Retry::InPlace || self.layout == Layout::PerPartition);
        for key in all.filter(is_lost).collect::<Vec<_>>() {
            let record = self.forget(key, cx).map(|record| FailedRecord { is_held: false, is_traced: false, ..record });
            self.records.extend(record.map(|record| (key, record)));
        }
    }

    fn forget(&mut self, key: (PartitionId, Offset), cx: &mut Context) -> Option<FailedRecord> {
        let record = self.records.remove(&key)?;
        if record.is_traced {
            self.trace(key.0, false, cx);
        }
        Some(record)
    }

    /// Retries stall whatever their handler serves, but for those that seek. In a pool the other workers serve all.
    fn trace(&self, partition: PartitionId, ongoing: bool, cx: &mut Context) {
        let (consumer, is_inline) = (cx.id, self.layout == Layout::Inline);
        if let Layout::Workers(_) = self.layout {
            return cx.trace(Event::WorkerStuck { consumer, partition, failing: true, stuck: ongoing });
        }
        cx.trace(Event::Retrying { consumer, partition, holds_all: is_inline && self.mode() != Retry::Seek, ongoing });
        if is_inline && self.mode() == Retry::InPlace {
            cx.trace_fault(Fault::Retrying, ongoing);
        }
    }
}
