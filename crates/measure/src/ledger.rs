//! What has become of each record of one partition: waiting, processed or lost.

use trace::{ConsumerId, Logs, Offset, PartitionId, Time};

use crate::{DuplicateCause, LossCause};

/// Older losses than this many are final, which bounds memory.
const LOSSES_KEPT: usize = 16;

pub struct Ledger {
    pub partition: PartitionId,
    /// Every record below this is processed or in a gap, and none from it on.
    pub next: Offset,
    /// In order of offset.
    pub gaps: Vec<Gap>,
    pub lost: i64,
    pub record_size: f64,
    arrivals: Arrivals,
    pub committed: Offset,
    /// When the commit last moved forward; `None` if there has never been one.
    pub advanced_at: Option<Time>,
    /// Why records would be processed again now, and whose work they were.
    pub blame: Option<(DuplicateCause, ConsumerId)>,
    /// What `next` was when the partition last changed hands.
    pub handed_over_at: Offset,
    /// The present holder began where `auto.offset.reset` said.
    pub reset: bool,
}

/// Records that were passed over.
#[derive(Clone, Copy)]
pub struct Gap {
    pub from: Offset,
    pub to: Offset,
    /// `None` while they are still in hand: a pool of handlers finishes records out of order.
    pub lost: Option<(LossCause, Time)>,
}

/// The records `from..to`, which are produced at an even pace. Times are in microseconds.
#[derive(Clone, Copy, Default)]
pub struct Arrivals {
    from: Offset,
    pub to: Offset,
    first: f64,
    each: f64,
}

impl Arrivals {
    #[inline]
    pub fn is_backlog(&self) -> bool {
        self.first == 0.0 && self.each == 0.0
    }

    #[inline]
    pub fn of(&self, offset: Offset) -> f64 {
        self.first + self.each * (offset - self.from) as f64
    }
}

/// What some records were before they were processed.
#[derive(Clone, Copy)]
pub enum Past {
    Waiting,
    Lost(LossCause, Time),
    Processed,
}

impl Ledger {
    pub fn new(logs: &Logs, partition: PartitionId) -> Self {
        Self {
            partition,
            next: 0,
            gaps: Vec::new(),
            lost: 0,
            record_size: logs.plan(logs.topic_of(partition)).record_size as f64,
            arrivals: Arrivals::default(),
            committed: 0,
            advanced_at: None,
            blame: None,
            handed_over_at: 0,
            reset: false,
        }
    }

    /// The even run of arrivals that this record, at offset 0 or above, belongs to.
    #[inline]
    pub fn arrivals(&mut self, logs: &Logs, offset: Offset, duration: Time) -> Arrivals {
        if !(self.arrivals.from..self.arrivals.to).contains(&offset) {
            self.arrivals = arrivals_from(logs, self.partition, offset, duration);
        }
        self.arrivals
    }

    /// The run goes on past the end that the arrivals were worked out for.
    pub fn forget_arrivals(&mut self) {
        self.arrivals = Arrivals::default();
    }

    /// Marks as processed the first of the records `from..to` that share a past, where `from` is below `next`.
    /// Gives the end of those.
    pub fn revisit(&mut self, from: Offset, to: Offset) -> (Offset, Past) {
        let index = self.gaps.partition_point(|gap| gap.to <= from);
        let gap = match self.gaps.get(index) {
            Some(&gap) if gap.from <= from => gap,
            later => return (to.min(later.map_or(self.next, |gap| gap.from)), Past::Processed),
        };
        let to = to.min(gap.to);
        let rest = [Gap { to: from, ..gap }, Gap { from: to, ..gap }];
        self.gaps.splice(index..=index, rest.into_iter().filter(|gap| gap.from < gap.to));
        self.lost -= gap.lost.map_or(0, |_| to - from);
        (to, gap.lost.map_or(Past::Waiting, |(cause, at)| Past::Lost(cause, at)))
    }

    /// Passes over the records from `next` up to `to`.
    pub fn pass(&mut self, to: Offset, lost: Option<(LossCause, Time)>) {
        self.gaps.push(Gap { from: self.next, to, lost });
        self.lost += lost.map_or(0, |_| to - self.next);
        self.next = to;
        if lost.is_some() {
            let mut excess = self.gaps.iter().filter(|gap| gap.lost.is_some()).count().saturating_sub(LOSSES_KEPT);
            self.gaps.retain(|gap| {
                let dropped = excess > 0 && gap.lost.is_some();
                excess -= usize::from(dropped);
                !dropped
            });
        }
    }

    fn in_hand(&self) -> impl Iterator<Item = &Gap> {
        self.gaps.iter().filter(|gap| gap.lost.is_none())
    }

    /// The offset of the oldest record that is neither processed nor lost. It may not exist yet.
    pub fn oldest(&self) -> Offset {
        self.in_hand().next().map_or(self.next, |gap| gap.from)
    }

    pub fn waiting(&self, logs: &Logs, at: Time) -> i64 {
        (logs.end(self.partition, at) - self.next).max(0) + self.in_hand().map(|gap| gap.to - gap.from).sum::<i64>()
    }

    /// How long the oldest record that nothing has overtaken has waited by then.
    pub fn queue_age(&self, logs: &Logs, at: Time) -> Time {
        let known = (self.arrivals.from..self.arrivals.to).contains(&self.next) && self.arrivals.each > 0.0;
        let produced =
            if known { self.arrivals.of(self.next) } else { logs.produced_micros(self.partition, self.next) };
        Time::from_micros_f64(at.micros_f64() - produced)
    }

    /// How long the oldest record has waited by then.
    pub fn age(&self, logs: &Logs, at: Time) -> Time {
        Time::from_micros_f64(at.micros_f64() - logs.produced_micros(self.partition, self.oldest()))
    }
}

#[cold]
fn arrivals_from(logs: &Logs, partition: PartitionId, from: Offset, duration: Time) -> Arrivals {
    let backlog = logs.backlog(partition);
    if from < backlog {
        return Arrivals { from, to: backlog, first: 0.0, each: 0.0 };
    }
    let first = logs.produced_micros(partition, from);
    if first >= duration.micros_f64() {
        return Arrivals { from, to: Offset::MAX, first: duration.micros_f64(), each: 0.0 };
    }
    let change = logs.next_change(logs.topic_of(partition), Time(first as i64)).min(duration);
    // The record next to a change could round to either side of it, so it gets a run of its own.
    let last = (logs.end(partition, change) - 2).max(from);
    let each = (logs.produced_micros(partition, last) - first) / (last - from).max(1) as f64;
    Arrivals { from, to: last + 1, first, each }
}
