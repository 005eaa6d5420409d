//! When records waited longer than they normally do.
//!
//! The normal wait is measured only after the run, so the long waits are kept for a whole ladder of lengths.
//! Random costs make records wait long now and then with no fault at all. So a wait counts only from a disturbance
//! until the consumer is next on time with all that it holds.

use std::cmp::Reverse;
use std::ops::Range;

use trace::{ConsumerId, Logs, PoolId, Time, Work};

use crate::ledger::Ledger;
use crate::members::Process;
use crate::records::Done;
use crate::topics;

/// Real clients' threads wake this often, so a wait that is this much above the normal one is on time.
pub const SLACK: Time = Time::from_ms(100);
/// Each doubling of a wait has 2^3 rungs on the ladder.
const RUNG_SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - 3;

#[derive(Default)]
pub struct Recovery {
    /// By consumer.
    standings: Vec<Standing>,
    /// When the traffic of some partition changes, in order.
    changes: Vec<Time>,
    all_disturbed_at: Time,
    has_backlog: bool,
    long_waits: Vec<LongWait>,
}

#[derive(Default)]
struct Standing {
    disturbed_at: Time,
    next_change: Time,
    /// The least that its oldest record has waited since the disturbance before `least_at`.
    least_age: Time,
    least_at: Time,
    /// Its latest entry in [`Recovery::long_waits`].
    long_wait: usize,
}

/// A time in which some record of this pool was waiting, whose whole wait reached this rung.
#[derive(Clone)]
struct LongWait {
    pool: PoolId,
    rung: u64,
    span: Range<Time>,
}

fn rung(wait: Time) -> u64 {
    wait.micros_f64().to_bits() >> RUNG_SHIFT
}

/// How long the oldest of these records has waited. A backlog is overdue however slow its records are.
pub fn oldest_age<'a>(ledgers: impl Iterator<Item = &'a Ledger>, logs: &Logs, at: Time) -> Time {
    let age = |ledger: &Ledger| match ledger.next < logs.backlog(ledger.partition) {
        true => Time::NEVER,
        false => ledger.queue_age(logs, at),
    };
    ledgers.map(age).max().unwrap_or_default()
}

impl Recovery {
    pub fn new(logs: &Logs) -> Self {
        let mut changes: Vec<Time> = logs.topics().flat_map(|topic| topics::changes(logs, topic)).collect();
        changes.sort();
        Self { changes, has_backlog: logs.topics().any(|topic| logs.plan(topic).backlog > 0), ..Self::default() }
    }

    /// A member of a stable start is on time already, unless there is a backlog.
    pub fn add_consumer(&mut self, is_stable: bool) {
        let least_at = Time((is_stable && !self.has_backlog).into());
        self.standings.push(Standing { least_at, ..Standing::default() });
    }

    pub fn disturb(&mut self, at: Time, consumer: ConsumerId) {
        let standing = &mut self.standings[consumer.index()];
        standing.disturbed_at = standing.disturbed_at.max(at);
    }

    pub fn disturb_all(&mut self, at: Time) {
        self.all_disturbed_at = at;
    }

    /// When something last happened to this consumer or to the traffic.
    #[inline]
    pub fn disturbed_at(&mut self, consumer: ConsumerId, now: Time) -> Time {
        let standing = &mut self.standings[consumer.index()];
        if now > standing.next_change {
            let next = self.changes.partition_point(|&change| change < now);
            standing.next_change = self.changes.get(next).copied().unwrap_or(Time::NEVER);
            standing.disturbed_at = standing.disturbed_at.max(self.changes[..next].last().copied().unwrap_or_default());
        }
        standing.disturbed_at.max(self.all_disturbed_at)
    }

    /// The least that its oldest record has waited since it was last disturbed.
    #[inline]
    pub fn least_age(&mut self, consumer: ConsumerId, now: Time) -> Time {
        let disturbed_at = self.disturbed_at(consumer, now);
        let standing = &self.standings[consumer.index()];
        if standing.least_at > disturbed_at { standing.least_age } else { Time::NEVER }
    }

    #[inline]
    pub fn work(&mut self, work: &Work, done: &Done, worker: &Process, ledgers: &[Ledger], logs: &Logs) {
        let at = work.end;
        if done.repeated {
            self.disturb(at, work.consumer);
        }
        let least_age = self.least_age(work.consumer, at);
        if least_age <= SLACK {
            return;
        }
        let delay = Time::from_micros_f64(done.longest_delay);
        let wait = if done.of_backlog { Time::NEVER } else { delay - work.own_cost(&worker.pace) };
        if wait > SLACK {
            self.add(
                work.consumer,
                LongWait { pool: worker.pool, rung: rung(wait.min(least_age)), span: work.start.min(at - delay)..at },
            );
        }
        if wait < least_age {
            let age = oldest_age(worker.held.iter().map(|partition| &ledgers[partition.index()]), logs, at);
            let standing = &mut self.standings[work.consumer.index()];
            (standing.least_age, standing.least_at) = (age.min(least_age), at);
        }
    }

    fn add(&mut self, consumer: ConsumerId, new: LongWait) {
        let latest = &mut self.standings[consumer.index()].long_wait;
        match self.long_waits.get_mut(*latest) {
            Some(old) if (old.pool, old.rung) == (new.pool, new.rung) && overlap(&old.span, &new.span) => {
                old.span = old.span.start.min(new.span.start)..old.span.end.max(new.span.end);
            }
            _ => {
                *latest = self.long_waits.len();
                self.long_waits.push(new);
            }
        }
    }

    /// Keeps two long waits at most for each pool and rung: the one around the peak of lag, and the last.
    pub fn tidy(&mut self, peak_at: Time) {
        let mut long_waits = std::mem::take(&mut self.long_waits);
        long_waits.sort_unstable_by_key(|long_wait| (long_wait.pool, Reverse(long_wait.rung)));
        for of_pool in long_waits.chunk_by(|a, b| a.pool == b.pool) {
            // A wait that reached one rung has passed all the lower ones.
            let mut spans = Vec::new();
            for of_rung in of_pool.chunk_by(|a, b| a.rung == b.rung) {
                spans.extend(of_rung.iter().map(|long_wait| long_wait.span.clone()));
                join(&mut spans);
                let kept = around(&spans, peak_at).into_iter().chain(spans.last());
                self.long_waits.extend(kept.map(|span| LongWait { span: span.clone(), ..of_rung[0] }));
            }
        }
    }

    /// The pools that have had a wait of any length.
    pub fn pools(&self) -> Vec<PoolId> {
        let mut pools: Vec<PoolId> = self.long_waits.iter().map(|long_wait| long_wait.pool).collect();
        pools.dedup();
        pools
    }

    /// When the last overdue record was done with, and how long after its peak lag was first back at its normal
    /// level. `allowed` is the longest wait that is on time, by pool.
    pub fn caught_up(&self, allowed: &[Time], peak_at: Time) -> (Time, Time) {
        let overdue = self.long_waits.iter().filter(|long_wait| long_wait.rung > rung(allowed[long_wait.pool.index()]));
        let mut spans: Vec<_> = overdue.map(|long_wait| long_wait.span.clone()).collect();
        join(&mut spans);
        let drained_at = around(&spans, peak_at).map_or(peak_at, |span| span.end);
        (spans.last().map_or(Time::ZERO, |span| span.end), drained_at - peak_at)
    }
}

fn overlap(one: &Range<Time>, other: &Range<Time>) -> bool {
    one.start <= other.end && other.start <= one.end
}

/// Sorts them, and joins those that overlap.
fn join(spans: &mut Vec<Range<Time>>) {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let joins = overlap(earlier, later);
        if joins {
            earlier.end = earlier.end.max(later.end);
        }
        joins
    });
}

fn around(spans: &[Range<Time>], at: Time) -> Option<&Range<Time>> {
    spans.iter().find(|span| overlap(span, &(at..at)))
}
