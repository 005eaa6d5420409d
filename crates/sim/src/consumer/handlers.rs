//! The application's handlers: one on the polling thread, or a pool behind it. They work on ranges of offsets.

use std::collections::{BTreeSet, VecDeque};

use trace::{ConsumerId, Event, Fault, OffsetRange, Order, PartitionId, Time, Work};

use super::costs::Costs;
use crate::world::World;

#[derive(Debug)]
pub struct Handlers {
    consumer: ConsumerId,
    layout: Layout,
    call_timeout: Time,
    pub costs: Costs,
    queue: VecDeque<OffsetRange>,
    /// The records in the queue.
    pub waiting: i64,
    /// In order of their ends.
    lanes: VecDeque<Lane>,
    /// Under [`Layout::PerPartition`], the partitions whose handler is at work.
    busy: BTreeSet<PartitionId>,
    /// The lists of lanes that have ended, to be used again.
    spare: Vec<Vec<OffsetRange>>,
    /// A `block` that starts with the next record, and when the one that has started ends.
    block: Option<Time>,
    hung_until: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The polling thread does the work.
    Inline,
    Workers(usize),
    PerPartition,
}

/// What is next in the queue.
enum Ahead {
    /// A poison record of this cost.
    Poison(Time),
    /// This many that are not.
    Records(i64),
}

/// One handler's run of records at an even pace.
#[derive(Debug)]
struct Lane {
    ranges: Vec<OffsetRange>,
    records: i64,
    start: Time,
    end: Time,
    poisoned: bool,
}

impl Lane {
    /// When its `count`-th record is done.
    fn end_of(&self, count: i64) -> Time {
        self.start + Time((i128::from((self.end - self.start).0) * i128::from(count) / i128::from(self.records)) as i64)
    }

    fn done_by(&self, now: Time) -> i64 {
        if now >= self.end {
            return self.records;
        }
        (i128::from((now - self.start).0.max(0)) * i128::from(self.records)
            / i128::from((self.end - self.start).0.max(1))) as i64
    }

    /// Keeps its first `count` records and returns the others.
    fn split_off(&mut self, count: i64) -> Vec<OffsetRange> {
        let mut rest: VecDeque<OffsetRange> = self.ranges.drain(..).collect();
        take_records(&mut rest, count, &mut self.ranges);
        (self.end, self.records) = (self.end_of(count), count);
        rest.into()
    }

    fn tell(&self, consumer: ConsumerId, world: &mut World) {
        world.tell_work(Work {
            consumer,
            start: self.start,
            end: self.end,
            ranges: &self.ranges,
            order: Order::InTurn,
        });
    }
}

impl Handlers {
    pub fn new(consumer: ConsumerId, layout: Layout, call_timeout: Option<Time>, costs: Costs) -> Self {
        let call_timeout = call_timeout.unwrap_or(Time::NEVER);
        let (queue, lanes, busy, spare) = Default::default();
        Self {
            consumer,
            layout,
            call_timeout,
            costs,
            queue,
            waiting: 0,
            lanes,
            busy,
            spare,
            block: None,
            hung_until: None,
        }
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn push(&mut self, batch: &[OffsetRange]) {
        self.waiting += batch.iter().map(OffsetRange::records).sum::<i64>();
        self.queue.extend(batch);
    }

    pub fn is_running(&self) -> bool {
        !self.lanes.is_empty() || self.hung_until.is_some()
    }

    /// Nothing waits, and nothing but ordinary records lies ahead.
    pub fn is_clear(&self, now: Time, resolution: Time) -> bool {
        let ordinary = |lane: &Lane| lane.end <= now + resolution.max(Time::from_micros_f64(self.costs.ceiling()));
        self.waiting == 0 && self.block.is_none() && self.hung_until.is_none() && self.lanes.back().is_none_or(ordinary)
    }

    /// When a handler next finishes.
    pub fn deadline(&self) -> Time {
        self.lanes.front().map_or(Time::NEVER, |lane| lane.end).min(self.hung_until.unwrap_or(Time::NEVER))
    }

    /// The first moment from `at` on at which the handler is between two records.
    pub fn next_gap(&self, at: Time) -> Time {
        match self.lanes.front() {
            Some(lane) if at > lane.start => lane.end_of((lane.done_by(at - Time(1)) + 1).min(lane.records)).max(at),
            Some(lane) if self.hung_until.is_some() => lane.end,
            _ => at,
        }
    }

    /// What is queued or in hand.
    pub fn unfinished(&self) -> impl Iterator<Item = &OffsetRange> {
        self.lanes.iter().flat_map(|lane| &lane.ranges).chain(&self.queue)
    }

    /// Gives free handlers their next records, at most `most` each.
    pub fn start(&mut self, most: i64, world: &mut World) {
        while self.waiting > 0 && self.hung_until.is_none() && self.bring_forward() {
            let mut most = most.min(self.share(world.scenario.resolution));
            // What hangs one handler of a pool hangs them all.
            if let Some(length) = self.block.take() {
                (self.hung_until, most) = (Some((world.now + length.min(self.call_timeout)).min(Time::NEVER)), 1);
                world.trace(Event::FaultBegan { consumer: self.consumer, fault: Fault::Blocked });
            }
            let start = self.hung_until.unwrap_or(world.now);
            let (records, cost, poisoned) = match self.ahead(most, world) {
                Ahead::Poison(cost) => (1, cost.min(self.call_timeout), true),
                Ahead::Records(_) if self.costs.ordinary_left == 0 => (1, self.costs.slow(), false),
                Ahead::Records(records) => {
                    let records = records.min(self.costs.ordinary_left);
                    (records, self.costs.ordinary(records), false)
                }
            };
            if poisoned {
                self.trace_poison(self.queue[0].partition, true, world);
            }
            let mut ranges = self.spare.pop().unwrap_or_default();
            take_records(&mut self.queue, records, &mut ranges);
            self.waiting -= records;
            let end = (start + cost).min(Time::NEVER);
            let place = self.lanes.partition_point(|lane| lane.end <= end);
            self.lanes.insert(place, Lane { ranges, records, start, end, poisoned });
        }
    }

    /// Whether a handler is free for the queue's first range, once one that it may take has been put there.
    fn bring_forward(&mut self) -> bool {
        match self.layout {
            Layout::Inline => self.lanes.is_empty(),
            Layout::Workers(workers) => self.lanes.len() < workers,
            Layout::PerPartition => {
                let free = self.queue.iter().position(|range| !self.busy.contains(&range.partition));
                let Some(range) = free.and_then(|place| self.queue.remove(place)) else { return false };
                self.busy.insert(range.partition);
                self.queue.push_front(range);
                true
            }
        }
    }

    /// How many records the next free handler takes. In a pool that is one, or a resolution's worth.
    fn share(&self, resolution: Time) -> i64 {
        let quick = || ((resolution.micros_f64() / self.costs.mean()) as i64).max(1);
        match self.layout {
            Layout::Inline => self.waiting,
            Layout::Workers(workers) => quick().min((self.waiting - 1) / (workers - self.lanes.len()) as i64 + 1),
            Layout::PerPartition => quick().min(self.queue[0].records()),
        }
    }

    /// Looks at the next `most` records.
    fn ahead(&self, most: i64, world: &World) -> Ahead {
        let mut before = 0;
        for range in self.queue.iter().take(if world.poisons.is_empty() { 0 } else { usize::MAX }) {
            match world.poisons.range((range.partition, range.from)..(range.partition, range.to)).next() {
                Some((&(_, offset), &cost)) if before == 0 && offset == range.from => return Ahead::Poison(cost),
                Some((&(_, offset), _)) => return Ahead::Records(most.min(before + offset - range.from)),
                None if before >= most => break,
                None => before += range.records(),
            }
        }
        Ahead::Records(most)
    }

    /// It stalls whatever that handler serves. In a pool the other workers serve everything.
    fn trace_poison(&self, partition: PartitionId, stuck: bool, world: &mut World) {
        let (consumer, fault) = (self.consumer, Fault::Poisoned);
        match self.layout {
            Layout::Inline if stuck => world.trace(Event::FaultBegan { consumer, fault }),
            Layout::Inline => world.trace(Event::FaultEnded { consumer, fault }),
            Layout::PerPartition => world.trace(Event::LaneStuck { consumer, partition, stuck }),
            Layout::Workers(_) => world.trace(Event::WorkerStuck { consumer, partition, stuck }),
        }
    }

    /// Ends what is due.
    pub fn finish(&mut self, world: &mut World) {
        let consumer = self.consumer;
        if self.hung_until.take_if(|until| *until <= world.now).is_some() {
            world.trace(Event::FaultEnded { consumer, fault: Fault::Blocked });
        }
        while let Some(mut lane) = self.lanes.pop_front_if(|lane| lane.end <= world.now) {
            lane.tell(consumer, world);
            let partition = lane.ranges[0].partition;
            if lane.poisoned {
                self.trace_poison(partition, false, world);
            }
            if self.layout == Layout::PerPartition {
                self.busy.remove(&partition);
            }
            lane.ranges.clear();
            self.spare.push(lane.ranges);
        }
    }

    /// Tells the records that were done by `at`. Each handler keeps at least the one in hand.
    pub fn tell_progress(&mut self, at: Time, world: &mut World) {
        for lane in &mut self.lanes {
            let (done, records, end) = (lane.done_by(at).min(lane.records - 1), lane.records, lane.end);
            if done > 0 {
                let ranges = lane.split_off(done);
                lane.tell(self.consumer, world);
                *lane = Lane { ranges, records: records - done, start: lane.end, end, poisoned: false };
            }
        }
    }

    /// Each handler stops after the record in hand, so that what comes next is decided afresh.
    pub fn interrupt(&mut self, at: Time, world: &mut World) {
        self.tell_progress(at, world);
        for lane in self.lanes.iter_mut().rev().filter(|lane| lane.records > 1) {
            self.waiting += lane.records - 1;
            lane.split_off(1).into_iter().rev().for_each(|range| self.queue.push_front(range));
        }
        self.lanes.make_contiguous().sort_by_key(|lane| lane.end);
    }

    pub fn block(&mut self, length: Time) {
        self.block = Some(self.block.map_or(length, |other| other.max(length)));
    }

    /// The process was frozen `since` then. Work stood still, but what a `block` waits for did not.
    pub fn thaw(&mut self, since: Time, now: Time) {
        for lane in &mut self.lanes {
            let waited_until = self.hung_until.filter(|&until| until == lane.start).unwrap_or(since);
            let by = (now - waited_until.max(since)).max(Time::ZERO);
            (lane.start, lane.end) = (lane.start + by, (lane.end + by).min(Time::NEVER));
        }
        self.lanes.make_contiguous().sort_by_key(|lane| lane.end);
    }

    /// Gives up what is queued, except the first `keep` records.
    pub fn abandon(&mut self, keep: i64) -> VecDeque<OffsetRange> {
        let mut kept = Vec::new();
        take_records(&mut self.queue, keep, &mut kept);
        self.waiting = self.waiting.min(keep);
        std::mem::replace(&mut self.queue, kept.into())
    }

    pub fn queued_ranges(&self) -> usize {
        self.queue.len()
    }

    pub fn has_work_for(&self, partitions: &[PartitionId]) -> bool {
        self.unfinished().any(|range| partitions.binary_search(&range.partition).is_ok())
    }
}

/// Moves the first `count` records, or all there are.
pub fn take_records(from: &mut VecDeque<OffsetRange>, mut count: i64, into: &mut Vec<OffsetRange>) {
    while let Some(front) = from.front_mut().filter(|_| count > 0) {
        let taken = OffsetRange { to: front.from + count.min(front.records()), ..*front };
        (front.from, count) = (taken.to, count - taken.records());
        into.push(taken);
        if front.records() == 0 {
            from.pop_front();
        }
    }
}
