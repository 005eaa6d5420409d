use std::cell::RefCell;
use std::sync::Arc;

use crate::{ConsumerId, Event, Logs, Offset, Pace, PartitionId, Quantiles, Time};

/// A run is played on past its end for this long at most, which is over three times the longest run.
pub const LONGEST_SEQUEL: Time = Time::from_secs(4 * 366 * 86_400);

/// Takes a trace as it comes.
///
/// Events come in time order. Work and commits are told afterwards, so that a quiet hour is one call: each consumer's
/// in its own order, and all that was done to a partition so far before another consumer comes to hold it.
pub trait Sink {
    fn event(&mut self, at: Time, event: Event);
    fn work(&mut self, work: &Work);
    fn commit(&mut self, commit: &Commit);

    /// All work and commits up to `at` have been told, and none told later starts before it. This comes often
    /// enough that a sink need not remember what lies before it, and last at the end of the run.
    fn caught_up(&mut self, at: Time);

    /// Whether to trace [`Event::Message`] too.
    fn wants_messages(&self) -> bool {
        false
    }
}

/// Lets the sink's owner read it between two stretches of a run.
impl<S: Sink> Sink for &RefCell<S> {
    fn event(&mut self, at: Time, event: Event) {
        self.borrow_mut().event(at, event);
    }

    fn work(&mut self, work: &Work) {
        self.borrow_mut().work(work);
    }

    fn commit(&mut self, commit: &Commit) {
        self.borrow_mut().commit(commit);
    }

    fn caught_up(&mut self, at: Time) {
        self.borrow_mut().caught_up(at);
    }

    fn wants_messages(&self) -> bool {
        self.borrow().wants_messages()
    }
}

/// What a sink must know before the first event.
#[derive(Clone, Debug)]
pub struct Setup {
    pub duration: Time,
    pub logs: Arc<Logs>,
    /// Names by [`PoolId`](crate::PoolId).
    pub pools: Vec<String>,
    pub alert: Alert,
}

/// Fires once committed lag has been above `lag` for `lasting`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alert {
    pub lag: i64,
    pub lasting: Time,
}

/// The records `from..to` of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffsetRange {
    pub partition: PartitionId,
    pub from: Offset,
    pub to: Offset,
}

impl OffsetRange {
    #[inline]
    pub fn records(&self) -> i64 {
        self.to - self.from
    }
}

/// Records that one consumer finished at an even pace: of n, the k-th at `start + (end - start) * k / n`.
#[derive(Clone, Copy, Debug)]
pub struct Work<'a> {
    pub consumer: ConsumerId,
    pub start: Time,
    pub end: Time,
    pub ranges: &'a [OffsetRange],
    pub order: Order,
}

impl Work<'_> {
    /// For each range of work done in turn: its records, and the delays of its first and last in microseconds.
    pub fn delays(&self, logs: &Logs) -> impl Iterator<Item = (f64, [f64; 2])> {
        let records: i64 = self.ranges.iter().map(OffsetRange::records).sum();
        let (mut clock, each) = (self.start.micros_f64(), (self.end - self.start).micros_f64() / records as f64);
        self.ranges.iter().map(move |range| {
            let (first, records) = (clock + each, range.records() as f64);
            clock += each * records;
            let produced = |offset| logs.produced_micros(range.partition, offset);
            (records, [first - produced(range.from), clock - produced(range.to - 1)])
        })
    }

    /// The part of a record's delay that is no wait. In a pool of workers, a slow record holds up no others.
    #[inline]
    pub fn own_cost(&self, pace: &Pace) -> Time {
        let records = || self.ranges.iter().map(OffsetRange::records).sum::<i64>().max(1);
        if pace.handlers > 1 && self.order == Order::InTurn { (self.end - self.start) / records() } else { Time::ZERO }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// One range after another.
    InTurn,
    /// All ranges side by side, as a caught-up consumer takes them. These are their delays from production. No
    /// rate changes within such a span.
    AsProduced(Quantiles),
}

/// Commits that the coordinator accepted. From what was committed before, the offsets came to these in `count` equal
/// steps, `every` apart, of which the last was at `at`. A single commit has a `count` of 1.
#[derive(Clone, Copy, Debug)]
pub struct Commit<'a> {
    pub consumer: ConsumerId,
    pub at: Time,
    pub count: u64,
    pub every: Time,
    pub offsets: &'a [(PartitionId, Offset)],
}
