//! The table that the assignors work on: who holds each partition.

use std::ops::Range;

use crate::group::Group;
use crate::{Assignment, TopicPartition};

/// A member for each partition, or none. A partition's *slot* is its place in (topic, number) order.
#[derive(Clone)]
pub(crate) struct Holders {
    /// Each topic's first slot, and then the number of slots.
    starts: Vec<usize>,
    members: Vec<u32>,
}

/// Half the size of an `Option`, which counts with a million partitions.
const NOBODY: u32 = u32::MAX;

impl Holders {
    pub fn vacant(group: &Group) -> Self {
        let mut starts = Vec::with_capacity(group.topics.len() + 1);
        let mut slots = 0;
        for topic in &group.topics {
            starts.push(slots);
            slots += topic.partitions;
        }
        starts.push(slots);
        Self { starts, members: vec![NOBODY; slots] }
    }

    pub fn slots(&self) -> Range<usize> {
        0..self.members.len()
    }

    pub fn slots_of(&self, topic: usize) -> Range<usize> {
        self.starts[topic]..self.starts[topic + 1]
    }

    /// `None` if the partition does not exist or nobody subscribes to its topic.
    pub fn slot(&self, partition: TopicPartition) -> Option<usize> {
        let end = *self.starts.get((partition.topic as usize).checked_add(1)?)?;
        (self.starts[partition.topic as usize]..end).nth(partition.partition as usize)
    }

    pub fn get(&self, slot: usize) -> Option<usize> {
        let member = self.members[slot];
        (member != NOBODY).then_some(member as usize)
    }

    pub fn set(&mut self, slot: usize, member: usize) {
        self.members[slot] = member as u32;
    }

    pub fn clear(&mut self, slot: usize) {
        self.members[slot] = NOBODY;
    }

    pub fn free(&self, slots: Range<usize>) -> Vec<usize> {
        let mut free = Vec::with_capacity(slots.len());
        free.extend(slots.filter(|&slot| self.get(slot).is_none()));
        free
    }

    /// How many partitions each member holds.
    pub fn loads(&self, members: usize) -> Vec<usize> {
        let mut loads = vec![0; members];
        for member in self.slots().filter_map(|slot| self.get(slot)) {
            loads[member] += 1;
        }
        loads
    }

    /// A counting sort by member, which leaves each member's partitions ascending.
    pub fn into_assignment(self, members: usize) -> Assignment {
        let mut total = 0;
        let empty_span = |load| {
            let start = total;
            total += load;
            start..start
        };
        let mut spans: Vec<Range<usize>> = self.loads(members).into_iter().map(empty_span).collect();
        let mut partitions = vec![TopicPartition::default(); total];
        for (topic, bounds) in (0..).zip(self.starts.windows(2)) {
            for (partition, &member) in (0..).zip(&self.members[bounds[0]..bounds[1]]) {
                if let Some(span) = spans.get_mut(member as usize) {
                    partitions[span.end] = TopicPartition { topic, partition };
                    span.end += 1;
                }
            }
        }
        Assignment { partitions, spans }
    }
}
