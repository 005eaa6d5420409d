//! Throughput with the normal waits taken out. Transactions, `fetch.min.bytes` and slow batches make records come in
//! bursts, and the gaps between those are no dip. So here a record that waited no longer than is normal counts as
//! processed when it was produced, or at the end of the stall that it met.

use std::ops::Range;

use trace::{Pace, PartitionId, Time};

use crate::throughput::{Amounts, Throughput};

/// Shorter waits than this many microseconds are too small a part of the window to be worth a second count.
const NOTICEABLE_WAIT: f64 = 5_000.0;

#[derive(Clone)]
pub struct Punctual {
    pub throughput: Throughput,
    /// The longest normal wait. Whether a record is on time is known only that long after it was produced.
    pub horizon: Time,
    /// Whether a broker holds records back from some member.
    pub is_held_back: bool,
}

/// Records of one partition that were produced, and finished, at an even pace.
pub struct Finished {
    pub partition: PartitionId,
    pub records: f64,
    pub produced: Range<Time>,
    pub finished: Range<Time>,
    /// The partition's last stall.
    pub stall: Range<Time>,
}

impl Punctual {
    pub fn is_needed(pace: &Pace) -> bool {
        pace.per_batch + pace.round_trip + pace.held_back > NOTICEABLE_WAIT
    }

    /// `normal` is the longest that they wait when nothing is wrong.
    pub fn add(&mut self, Finished { partition, records, produced, finished, stall }: Finished, normal: Time) {
        let done = |records: f64| Amounts { processed: records, lag: -records, ..Amounts::default() };
        self.horizon = self.horizon.max(normal);
        if (finished.start - produced.start).max(finished.end - produced.end) > normal {
            return self.throughput.add(finished.start, finished.end, done(records));
        }
        let [from, to] = [stall.start, stall.end].map(|at| at.clamp(produced.start, produced.end));
        if from == to {
            return self.throughput.add_in_turn(partition.index(), produced.start, produced.end, done(records));
        }
        let share =
            |from: Time, to: Time| records * (to - from).micros_f64() / (produced.end - produced.start).micros_f64();
        self.throughput.add(produced.start, from, done(share(produced.start, from)));
        self.throughput.add(stall.end, stall.end, done(share(from, to)));
        self.throughput.add(to, produced.end, done(share(to, produced.end)));
    }
}
