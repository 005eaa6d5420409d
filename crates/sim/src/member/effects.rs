//! What a member is given to work with, and what it hands back.

use std::ops::Range;

use protocol::wire::{Partitions, Request};
use trace::{ConsumerId, Event, Fault, Offset, OffsetRange, Order, PartitionId, Time};

use crate::cluster::Cluster;

/// All that a member can reach beyond itself. It reads the cluster, and adds to the effects.
pub struct Context<'a> {
    pub id: ConsumerId,
    pub now: Time,
    pub cluster: &'a Cluster<'a>,
    pub effects: &'a mut Effects,
}

/// What a member wants done, in order.
#[derive(Debug, Default)]
pub struct Effects {
    pub list: Vec<Effect>,
    /// When to give the member [`Input::Timer`](super::Input::Timer).
    pub timer: Option<Time>,
    /// The records of every [`Effect::Work`], kept together to spare an allocation for each batch.
    pub ranges: Vec<OffsetRange>,
}

#[derive(Debug)]
pub enum Effect {
    /// A request for the coordinator, with its correlation id.
    Send(u32, Request),
    /// No later request reaches the coordinator before this time.
    ConnectionBusy(Time),
    /// The member now holds these partitions too.
    Acquired(Partitions),
    Probe(Probe),
    Trace(Event),
    /// As [`trace::Work`]. `ranges` is a part of [`Effects::ranges`].
    Work {
        start: Time,
        end: Time,
        ranges: Range<usize>,
        order: Order,
    },
    /// Commits that the coordinator took without a request, as [`trace::Commit`].
    Committed {
        at: Time,
        count: u64,
        every: Time,
        offsets: Vec<(PartitionId, Offset)>,
    },
}

/// Something that Kubernetes watches has changed.
#[derive(Clone, Copy, Debug)]
pub enum Probe {
    /// The member came to hold partitions, or holds none any more.
    Readiness,
    /// The application has started, and polls.
    Consuming,
    /// The application has not polled for too long.
    LivenessFailed,
}

impl Context<'_> {
    pub fn push(&mut self, effect: Effect) {
        self.effects.list.push(effect);
    }

    pub fn trace(&mut self, event: Event) {
        self.push(Effect::Trace(event));
    }

    pub fn trace_fault(&mut self, fault: Fault, begins: bool) {
        let consumer = self.id;
        self.trace(if begins { Event::FaultBegan { consumer, fault } } else { Event::FaultEnded { consumer, fault } });
    }

    pub fn report_work(&mut self, start: Time, end: Time, ranges: &[OffsetRange], order: Order) {
        let first = self.effects.ranges.len();
        self.effects.ranges.extend_from_slice(ranges);
        self.report_ranges_from(first, start, end, order);
    }

    /// The same, for what has been added to [`Effects::ranges`] from that place on.
    pub fn report_ranges_from(&mut self, first: usize, start: Time, end: Time, order: Order) {
        self.push(Effect::Work { start, end, ranges: first..self.effects.ranges.len(), order });
    }
}
