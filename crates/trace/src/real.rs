//! The trace of a run on real Kafka, where each record and each commit is seen singly.

use crate::{Commit, ConsumerId, Event, Offset, OffsetRange, Order, PartitionId, Sink, Time, Work};

/// How often the sink is told that it has everything so far.
const CATCH_UP: Time = Time::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub struct RealTrace {
    pub duration: Time,
    /// In order of time. Times are whole milliseconds, as in the broker's log.
    pub entries: Vec<(Time, Seen)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Event(Event),
    Processed(ConsumerId, PartitionId, Offset),
    Committed(ConsumerId, PartitionId, Offset),
}

impl RealTrace {
    pub fn feed(&self, sink: &mut impl Sink) {
        let mut told = Time::ZERO;
        for &(at, ref entry) in &self.entries {
            if at > told + CATCH_UP {
                told = at;
                sink.caught_up(at);
            }
            match *entry {
                Seen::Event(ref event) => sink.event(at, event.clone()),
                Seen::Processed(consumer, partition, from) => {
                    let ranges = &[OffsetRange { partition, from, to: from + 1 }];
                    sink.work(&Work { consumer, start: at, end: at, ranges, order: Order::InTurn });
                }
                Seen::Committed(consumer, partition, offset) => {
                    sink.commit(&Commit { consumer, at, count: 1, every: Time::ZERO, offsets: &[(partition, offset)] });
                }
            }
        }
        sink.caught_up(self.duration);
    }
}
