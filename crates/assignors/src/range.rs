//! `range`, on the client and on the broker: a topic's subscribers take consecutive runs of it, in static order.

use std::ops::Range;

use crate::group::{Group, Topic};
use crate::{Assignment, TopicPartition};

/// Goes member by member rather than topic by topic, which writes the answer in its final order.
pub(crate) fn assign(group: &Group) -> Assignment {
    let total = group.partitions();
    let mut runs: Vec<Runs> = group.topics.iter().map(Runs::new).collect();
    let mut partitions = Vec::with_capacity(total);
    let mut spans = vec![0..0; group.members.len()];
    for member in group.static_order() {
        let start = partitions.len();
        if start == total {
            break;
        }
        for &topic in group.members[member].topics {
            if let Some(runs) = runs.get_mut(topic as usize) {
                partitions.extend(runs.take().map(|partition| TopicPartition { topic, partition }));
            }
        }
        spans[member] = start..partitions.len();
    }
    Assignment { partitions, spans }
}

/// Cuts one topic into a run for each subscriber. The first runs are one longer, to use up the remainder.
struct Runs {
    next: u32,
    length: u32,
    longer_until: u32,
}

impl Runs {
    fn new(topic: &Topic) -> Self {
        let subscribers = topic.subscribers.max(1);
        let (length, longer) = (topic.partitions / subscribers, topic.partitions % subscribers);
        Self { next: 0, length: length as u32, longer_until: (longer * (length + 1)) as u32 }
    }

    fn take(&mut self) -> Range<u32> {
        let start = self.next;
        self.next += self.length + u32::from(start < self.longer_until);
        start..self.next
    }
}
