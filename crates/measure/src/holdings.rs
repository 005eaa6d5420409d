//! Who held each partition when.

use trace::{ConsumerId, PartitionId, Time};

use crate::Span;
use crate::packed::Packed;

#[derive(Clone, Debug, Default)]
pub struct Holdings {
    spans: Packed,
    /// For each partition, the last assign callback that began with it. One that never ended led to no holding.
    pub last_assigned: Vec<Option<(Time, ConsumerId)>>,
}

/// A dead member's holding lasts until another comes to hold the partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Holding {
    pub partition: PartitionId,
    pub consumer: ConsumerId,
    pub start: Time,
    pub end: Time,
}

impl Holdings {
    pub(crate) fn new(partitions: usize) -> Self {
        Self { spans: Packed::new(partitions), last_assigned: vec![None; partitions] }
    }

    pub fn len(&self) -> usize {
        self.spans.len
    }

    pub fn is_empty(&self) -> bool {
        self.spans.len == 0
    }

    /// By partition, then start.
    pub fn iter(&self) -> impl Iterator<Item = Holding> {
        self.spans.partitions().flat_map(|partition| self.of(partition))
    }

    /// In order of start. Two overlap where an evicted member has not yet noticed.
    pub fn of(&self, partition: PartitionId) -> impl Iterator<Item = Holding> + use<> {
        let holding =
            |Span { start, end, state }| Holding { partition, consumer: ConsumerId(state as u32), start, end };
        let mut holdings: Vec<_> = self.spans.of(partition).map(holding).collect();
        holdings.sort_by_key(|holding| holding.start);
        holdings.into_iter()
    }

    pub(crate) fn push(&mut self, Holding { partition, consumer, start, end }: Holding) {
        self.spans.push(partition, Span { start, end, state: consumer.0.into() });
    }
}
