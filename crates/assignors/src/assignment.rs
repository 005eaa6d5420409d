//! An assignor's answer.

use std::ops::Range;

/// The partitions that each member is given.
#[derive(Clone, Debug, Default)]
pub struct Assignment {
    pub(crate) partitions: Vec<TopicPartition>,
    /// Each member's stretch of `partitions`.
    pub(crate) spans: Vec<Range<usize>>,
}

impl Assignment {
    /// The partitions of the member at this index of the `members` that were passed, ascending.
    pub fn of(&self, member: usize) -> impl ExactSizeIterator<Item = TopicPartition> {
        self.partitions[self.spans.get(member).cloned().unwrap_or_default()].iter().copied()
    }
}

/// One partition of one topic. Sorts by topic, then number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    /// An index into the `topics` passed to [`Assignor::assign`](crate::Assignor::assign).
    pub topic: u32,
    /// The partition's number, from 0.
    pub partition: u32,
}
