//! `[consumers.NAME.errors]`: which records fail, and what the application does then.

use trace::{Offset, PartitionId, Time};

use crate::document::Node;
use crate::error::Checked;
use crate::format::{Format, choice, limit, number, share, time};
use crate::keys::{NEVER, Shape};
use crate::table::table;
use crate::{Client, Pool, limits, write};

pub const UNLIMITED: u32 = u32::MAX;
/// Failures of `rate` that are given up after less back-off than this are a cost, as slow records are, and no stall.
const ROUTINE_BACKOFF: Time = Time::from_secs(1);

table! {
    /// `[consumers.NAME.errors]`.
    pub struct Errors {}
    static ERRORS: Table<Errors> {
        /// The share of records that fail every attempt. Default 0.
        rate: f64 = 0.0 => share();
        /// Attempts for each record, the first included, or unlimited. Default 1, or 10 for spring.
        attempts: u32 = 1 => attempts();
        /// The wait before the second attempt. Default 0s.
        backoff: Time = Time::ZERO => time();
        /// Each wait is this many times the one before. Default 1.
        multiplier: f64 = 1.0 => number(1.0..=limits::FACTOR);
        /// No wait is longer.
        max_backoff: Option<Time> = None => limit();
        /// How a record is tried again. Default in_place, or seek for spring.
        retry: Retry = Retry::InPlace =>
            choice(&[("seek", Retry::Seek), ("in_place", Retry::InPlace), ("pause", Retry::Pause)]);
        /// What follows the last attempt. Default skip, which also stands for a dead-letter topic.
        then: Then = Then::Skip => choice(&[("skip", Then::Skip), ("exit", Then::Exit)]);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// The polling thread backs off, seeks back to the record and polls again.
    Seek,
    /// The handler backs off and tries again, with no poll.
    InPlace,
    /// The rest of the batch is kept, and the consumer is paused and polled meanwhile.
    Pause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Then {
    Skip,
    Exit,
}

fn attempts() -> Format<u32> {
    let read = |node: &Node| match node.says(&["unlimited"]) || node.says(NEVER) {
        true => Ok(UNLIMITED),
        false => node.whole(1..=UNLIMITED - 1).map_err(|fault| fault.help("give 1 or more, or \"unlimited\"")),
    };
    Format::new(Shape::Count, read, |&count| if count == UNLIMITED { "unlimited".into() } else { write::whole(count) })
}

impl Errors {
    /// Spring's are those of `DefaultErrorHandler`, which sees no failure of a worker's.
    pub(crate) fn default_for(pool: &Pool) -> Self {
        match pool.client {
            Client::Spring if pool.workers == 0 => Self { attempts: 10, retry: Retry::Seek, ..Self::default() },
            _ => Self::default(),
        }
    }

    /// Reads the table over the pool's defaults.
    pub(crate) fn read(pool: &Pool, table: &Node) -> Checked<Self> {
        let errors = ERRORS.read_whole(Self::default_for(pool), table, &())?;
        let blame = |key| table.get(key).unwrap_or(table);
        if errors.retry != Retry::InPlace && (pool.workers > 0 || pool.config.policies.fetch.handler_per_partition) {
            let fault =
                blame("retry").fault("needs the polling thread to do the work, and this pool has other handlers");
            return Err(fault.help("use retry = \"in_place\""));
        }
        if errors.max_backoff.is_some_and(|most| most < errors.backoff) {
            return Err(blame("max_backoff").fault("is below `backoff`").help("raise it, or leave it out"));
        }
        Ok(errors)
    }

    /// The records of `rate` under this seed.
    pub fn failing_records(&self, seed: u64) -> Option<FailingRecords> {
        (self.rate > 0.0).then_some(FailingRecords { one_in: 1.0 / self.rate, seed })
    }
}

impl Pool {
    /// The wait after a record's `failures`-th failure. No retry comes sooner than a millisecond, Kafka's least time.
    pub fn backoff(&self, failures: u32) -> Time {
        let Errors { backoff, multiplier, max_backoff, retry, .. } = self.errors;
        let grown = backoff.micros_f64() * libm::pow(multiplier, f64::from(failures - 1)).min(1e18);
        let wait = Time::from_micros_f64(grown).min(max_backoff.unwrap_or(limits::TIME));
        if retry == Retry::Seek { self.sleep(wait) } else { wait }.max(Time::from_ms(1))
    }

    /// All the waits of a record that fails every attempt.
    pub fn total_backoff(&self) -> Time {
        /// From here on the waits are taken to grow no more.
        const GROWING: u32 = 1_000;
        let retries = self.errors.attempts - 1;
        let first: f64 = (1..=retries.min(GROWING)).map(|failures| self.backoff(failures).micros_f64()).sum();
        Time::from_micros_f64(first + f64::from(retries.saturating_sub(GROWING)) * self.backoff(GROWING).micros_f64())
    }

    /// Whether the failures of `errors.rate` count as a cost and not as stalls.
    pub fn fails_routinely(&self) -> bool {
        self.errors.rate > 0.0 && self.errors.then == Then::Skip && self.total_backoff() < ROUTINE_BACKOFF
    }
}

/// Which records fail every attempt: one in each stretch of offsets, at a place that follows from the seed. So they
/// are the same for whoever takes them, and are found and counted without a look at the others.
#[derive(Clone, Copy, Debug)]
pub struct FailingRecords {
    one_in: f64,
    seed: u64,
}

impl FailingRecords {
    /// The first that is not before `from`.
    pub fn next(&self, partition: PartitionId, from: Offset) -> Offset {
        self.nth(partition, self.before(partition, from))
    }

    /// How many lie between offset 0 and this one.
    pub fn before(&self, partition: PartitionId, offset: Offset) -> i64 {
        let near = ((offset as f64 / self.one_in) as i64 - 1).max(0);
        (near..).find(|&nth| self.nth(partition, nth) >= offset).unwrap_or(near)
    }

    fn nth(&self, partition: PartitionId, nth: i64) -> Offset {
        let [from, to] = [nth, nth + 1].map(|nth| (nth as f64 * self.one_in) as i64);
        from + (trace::scramble([self.seed, partition.0.into(), nth as u64]) % (to - from).max(1) as u64) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failing_records_are_found_as_they_are_counted_and_make_up_their_share() {
        for rate in [1.0, 0.7, 0.013, 1e-4] {
            let records = Errors { rate, ..Errors::default() }.failing_records(7).unwrap();
            let (partition, end) = (PartitionId(3), 100_000);
            let all =
                std::iter::successors(Some(records.next(partition, 0)), |at| Some(records.next(partition, at + 1)));
            let count = all.take_while(|&at| at < end).count() as i64;
            assert_eq!(count, records.before(partition, end));
            assert!((count as f64 - rate * end as f64).abs() <= 1.0, "{count} at {rate}");
        }
    }
}
