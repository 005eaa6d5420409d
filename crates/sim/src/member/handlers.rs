//! The application's handlers: one on the polling thread, or a pool behind it. They work on ranges of offsets.

use std::collections::{BTreeSet, VecDeque};

use scenario::Retry;
use trace::{Event, Fault, Offset, OffsetRange, Order, PartitionId, Time};

use super::costs::{Costs, Failures};
use super::effects::Context;
use super::retries::{Outcome, Retries};
use crate::cluster::Cluster;

#[derive(Debug)]
pub struct Handlers<'a> {
    layout: Layout,
    call_timeout: Time,
    /// A handler that is not the polling thread takes as many records at once as cost this much.
    resolution: Time,
    pub costs: Costs,
    pub retries: Retries<'a>,
    pub counts: Counts,
    /// The last attempt's outcome, if the polling thread has to act on it. Until it has, no record is begun.
    pub setback: Option<Outcome>,
    queue: VecDeque<OffsetRange>,
    /// The records in the queue.
    pub waiting: i64,
    /// In order of their ends.
    tasks: VecDeque<Task>,
    /// Under [`Layout::PerPartition`], the partitions whose handler is at work.
    busy: BTreeSet<PartitionId>,
    /// Whether each of those handlers waits for a commit after each record.
    pub awaits_commits: bool,
    /// Those that wait, in order of when their commits come back.
    committing: VecDeque<(Time, PartitionId)>,
    /// The lists of tasks that have ended, to be used again.
    spare: Vec<Vec<OffsetRange>>,
    /// The length of a `block` that starts with the next record.
    block: Option<Time>,
    /// When the `block` that has started ends.
    hung_until: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The polling thread does the work.
    Inline,
    Workers(usize),
    PerPartition,
}

/// The records that the handlers have passed.
#[derive(Debug, Default)]
pub struct Counts {
    /// Since the application last looked.
    pub finished: i64,
    pub given_up: i64,
}

/// What is next in the queue.
enum Ahead {
    /// A poison record of this cost.
    Poison(Time),
    /// One that has failed or will. True if it is a poison record.
    Suspect(bool),
    /// This many that are neither.
    Records(i64),
}

/// Records that one handler has taken, and finishes at an even pace.
#[derive(Debug)]
struct Task {
    ranges: Vec<OffsetRange>,
    records: i64,
    start: Time,
    end: Time,
    poisoned: bool,
    /// It is one partition's handler, which hangs until the start.
    hung: bool,
    outcome: Outcome,
}

impl Task {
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

    fn report(&self, counts: &mut Counts, cx: &mut Context) {
        if let Outcome::Done | Outcome::Skip = self.outcome {
            counts.finished += self.records;
            cx.report_work(self.start, self.end, &self.ranges, Order::InTurn);
        }
        let (retries, given_up) = match self.outcome {
            Outcome::Done => return,
            Outcome::Retry(_) => (1, 0),
            Outcome::Skip | Outcome::Exit => (0, self.records as u64),
        };
        counts.given_up += given_up as i64;
        cx.trace(Event::AttemptsFailed { consumer: cx.id, retries, given_up });
    }
}

impl<'a> Handlers<'a> {
    pub fn new(
        layout: Layout,
        call_timeout: Option<Time>,
        resolution: Time,
        costs: Costs,
        retries: Retries<'a>,
    ) -> Self {
        let call_timeout = call_timeout.unwrap_or(Time::NEVER);
        let (counts, setback, queue, waiting, tasks, busy, spare, block, hung_until) = Default::default();
        Self {
            layout,
            call_timeout,
            resolution,
            costs,
            retries,
            counts,
            setback,
            queue,
            waiting,
            tasks,
            busy,
            awaits_commits: false,
            committing: VecDeque::new(),
            spare,
            block,
            hung_until,
        }
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn push(&mut self, batch: &[OffsetRange]) {
        self.waiting += batch.iter().map(OffsetRange::records).sum::<i64>();
        if !self.awaits_commits {
            return self.queue.extend(batch);
        }
        // Their queues stay long, and are looked through for each record.
        for &range in batch {
            match self.queue.iter_mut().rfind(|queued| queued.partition == range.partition) {
                Some(last) if last.to == range.from => last.to = range.to,
                _ => self.queue.push_back(range),
            }
        }
    }

    pub fn is_running(&self) -> bool {
        !self.tasks.is_empty() || self.hung_until.is_some()
    }

    /// Whether the handler waits for something, rather than works: in a hang, a poison record or a back-off.
    pub fn is_awaiting(&self) -> bool {
        let waits = |task: &Task| task.poisoned || matches!(task.outcome, Outcome::Retry(_));
        self.hung_until.is_some() || self.tasks.front().is_some_and(waits)
    }

    /// Nothing but ordinary records is in hand or lies ahead.
    pub fn is_ordinary(&self, now: Time) -> bool {
        let ordinary = |task: &Task| task.end <= now + self.resolution.max(Time::from_micros_f64(self.costs.ceiling()));
        self.block.is_none()
            && self.hung_until.is_none()
            && !self.retries.is_retrying()
            && self.tasks.back().is_none_or(ordinary)
    }

    /// When a handler next finishes.
    pub fn deadline(&self) -> Time {
        let committed = self.committing.front().map_or(Time::NEVER, |&(at, _)| at);
        self.tasks
            .front()
            .map_or(Time::NEVER, |task| task.end)
            .min(self.hung_until.unwrap_or(Time::NEVER))
            .min(committed)
    }

    /// The first moment from `at` on at which the handler has finished a record.
    pub fn next_gap(&self, at: Time) -> Time {
        match self.tasks.front() {
            Some(Task { outcome: Outcome::Retry(_), .. }) if self.retries.mode() == Retry::InPlace => Time::NEVER,
            Some(task) => task.end_of((task.done_by(at - Time(1)) + 1).min(task.records)).max(at),
            None => at,
        }
    }

    /// What is queued or in hand.
    pub fn unfinished(&self) -> impl Iterator<Item = &OffsetRange> {
        self.tasks.iter().flat_map(|task| &task.ranges).chain(&self.queue)
    }

    /// Gives free handlers their next records, at most `most` each.
    pub fn start(&mut self, most: i64, cx: &mut Context) {
        while self.waiting > 0 && self.hung_until.is_none() && self.setback.is_none() && self.bring_forward() {
            let mut most = most.min(self.share());
            let hang = self.block.take().map(|length| (cx.now + length.min(self.call_timeout)).min(Time::NEVER));
            let (start, hung) = (hang.unwrap_or(cx.now), hang.is_some() && self.layout == Layout::PerPartition);
            if hang.is_some() {
                (self.costs.surprises, most) = (self.costs.surprises + 1, 1);
                if hung {
                    cx.trace(Event::HandlerHung { consumer: cx.id, partition: self.queue[0].partition, hung });
                } else {
                    // What hangs one of a pool's workers hangs them all.
                    self.hung_until = hang;
                    cx.trace_fault(Fault::Blocked, true);
                }
            }
            let ahead = self.ahead(most, cx.cluster);
            let (most, outcome) = self.decide(&ahead, cx);
            let (records, mut cost, poisoned) = match ahead {
                Ahead::Poison(cost) => (1, cost.min(self.call_timeout), true),
                _ if self.costs.ordinary_left() == 0 => (1, self.costs.slow(), false),
                _ => {
                    let records = most.min(self.costs.ordinary_left());
                    (records, self.costs.ordinary(records), false)
                }
            };
            match outcome {
                Outcome::Done if matches!(ahead, Ahead::Records(_)) => self.retries.succeed(records),
                Outcome::Retry(backoff) => {
                    self.costs.records -= 1;
                    cost += if self.retries.mode() == Retry::InPlace { backoff } else { Time::ZERO };
                }
                _ => {}
            }
            if poisoned {
                self.costs.surprises += 1;
                self.trace_poison(self.queue[0].partition, true, cx);
            }
            let mut ranges = self.spare.pop().unwrap_or_default();
            take_records(&mut self.queue, records, &mut ranges);
            self.waiting -= records;
            let end = (start + cost).min(Time::NEVER);
            let place = self.tasks.partition_point(|task| task.end <= end);
            self.tasks.insert(place, Task { ranges, records, start, end, poisoned, hung, outcome });
        }
    }

    /// What will come of the next records, and how many of them at most share that.
    #[inline]
    fn decide(&mut self, ahead: &Ahead, cx: &mut Context) -> (i64, Outcome) {
        let is_poison = match *ahead {
            Ahead::Poison(_) => return (1, Outcome::Done),
            Ahead::Records(records) if self.retries.successes(records) > 0 => {
                return (self.retries.successes(records), Outcome::Done);
            }
            Ahead::Records(records) if self.retries.skips_all() => return (records, Outcome::Skip),
            Ahead::Records(_) => false,
            Ahead::Suspect(is_poison) => is_poison,
        };
        let (outcome, is_routine) = self.retries.attempt(self.queue[0].partition, self.queue[0].from, is_poison, cx);
        self.costs.surprises += u32::from(!is_routine || self.costs.model.failures == Failures::Played);
        (1, outcome)
    }

    /// The records in hand were really begun this much earlier.
    pub fn backdate(&mut self, by: Time, now: Time) {
        self.tasks.iter_mut().for_each(|task| (task.start, task.end) = (task.start - by, now.max(task.end - by)));
    }

    /// Whether a handler is free for the queue's first range, once one that it may take has been put there.
    fn bring_forward(&mut self) -> bool {
        match self.layout {
            Layout::Inline => self.tasks.is_empty(),
            Layout::Workers(workers) => self.tasks.len() < workers,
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
    fn share(&self) -> i64 {
        let quick = || ((self.resolution.micros_f64() / self.costs.mean()) as i64).max(1);
        match self.layout {
            Layout::Inline => self.waiting,
            Layout::Workers(workers) => quick().min((self.waiting - 1) / (workers - self.tasks.len()) as i64 + 1),
            Layout::PerPartition if self.awaits_commits => 1,
            Layout::PerPartition => quick().min(self.queue[0].records()),
        }
    }

    /// Looks at the next `most` records.
    fn ahead(&self, most: i64, cluster: &Cluster) -> Ahead {
        let mut before = 0;
        for &range in
            self.queue.iter().take(if cluster.has_poisons() || self.retries.has_suspects() { usize::MAX } else { 0 })
        {
            let poison =
                cluster.first_poison(range).map(|(at, cost)| (at, cost.map_or(Ahead::Suspect(true), Ahead::Poison)));
            let suspect = self.retries.first_suspect(range).map(|at| (at, Ahead::Suspect(false)));
            match poison.into_iter().chain(suspect).min_by_key(|&(offset, _)| offset) {
                Some((offset, first)) if before == 0 && offset == range.from => return first,
                Some((offset, _)) => return Ahead::Records(most.min(before + offset - range.from)),
                None if before >= most => break,
                None => before += range.records(),
            }
        }
        Ahead::Records(most)
    }

    /// A poison record stalls whatever its handler serves. In a pool the other workers serve everything.
    fn trace_poison(&self, partition: PartitionId, stuck: bool, cx: &mut Context) {
        let consumer = cx.id;
        match self.layout {
            Layout::Inline => cx.trace_fault(Fault::Poisoned, stuck),
            Layout::PerPartition => cx.trace(Event::HandlerStuck { consumer, partition, stuck }),
            Layout::Workers(_) => cx.trace(Event::WorkerStuck { consumer, partition, failing: false, stuck }),
        }
    }

    /// Ends what is due. `commit_returns` says until when a handler waits that commits now.
    pub fn finish(&mut self, mut commit_returns: impl FnMut(&Context) -> Time, cx: &mut Context) {
        let consumer = cx.id;
        if self.hung_until.take_if(|until| *until <= cx.now).is_some() {
            cx.trace(Event::FaultEnded { consumer, fault: Fault::Blocked });
        }
        while let Some((_, partition)) = self.committing.pop_front_if(|(at, _)| *at <= cx.now) {
            self.busy.remove(&partition);
        }
        while let Some(mut task) = self.tasks.pop_front_if(|task| task.end <= cx.now) {
            task.report(&mut self.counts, cx);
            let partition = task.ranges[0].partition;
            if let Outcome::Retry(_) | Outcome::Exit = task.outcome {
                self.queue.push_front(task.ranges[0]);
                self.waiting += 1;
            }
            match (task.outcome, self.retries.mode()) {
                (Outcome::Done, _)
                | (Outcome::Retry(_), Retry::InPlace)
                | (Outcome::Skip, Retry::InPlace | Retry::Pause) => {}
                (outcome, _) => self.setback = Some(outcome),
            }
            if task.poisoned {
                self.trace_poison(partition, false, cx);
            }
            if task.hung {
                cx.trace(Event::HandlerHung { consumer, partition, hung: false });
            }
            if self.awaits_commits && matches!(task.outcome, Outcome::Done | Outcome::Skip) {
                self.committing.push_back((commit_returns(cx), partition));
            } else if self.layout == Layout::PerPartition {
                self.busy.remove(&partition);
            }
            task.ranges.clear();
            self.spare.push(task.ranges);
        }
    }

    /// Reports the records that were done by `at`. Each handler keeps at least the one in hand.
    pub fn report_progress(&mut self, at: Time, cx: &mut Context) {
        for task in &mut self.tasks {
            let (done, records, end) = (task.done_by(at).min(task.records - 1), task.records, task.end);
            if done > 0 {
                let ranges = task.split_off(done);
                task.report(&mut self.counts, cx);
                *task = Task { ranges, records: records - done, start: task.end, end, ..*task };
            }
        }
    }

    /// Each handler stops after the record in hand, so that what comes next is decided afresh.
    pub fn interrupt(&mut self, at: Time, cx: &mut Context) {
        self.report_progress(at, cx);
        for task in self.tasks.iter_mut().rev().filter(|task| task.records > 1) {
            self.waiting += task.records - 1;
            task.split_off(1).into_iter().rev().for_each(|range| self.queue.push_front(range));
        }
        self.tasks.make_contiguous().sort_by_key(|task| task.end);
    }

    pub fn block(&mut self, length: Time) {
        self.block = Some(self.block.map_or(length, |other| other.max(length)));
    }

    /// The process was paused `since` then. Work stood still, but what a `block` waits for did not.
    pub fn resume(&mut self, since: Time, now: Time) {
        for task in &mut self.tasks {
            let waited_until = self
                .hung_until
                .or(task.hung.then_some(task.start))
                .filter(|&until| until == task.start)
                .unwrap_or(since);
            let by = (now - waited_until.max(since)).max(Time::ZERO);
            (task.start, task.end) = (task.start + by, (task.end + by).min(Time::NEVER));
        }
        self.tasks.make_contiguous().sort_by_key(|task| task.end);
    }

    /// Gives up what is queued, except the first `keep` records.
    pub fn abandon(&mut self, keep: i64) -> VecDeque<OffsetRange> {
        let mut kept = Vec::new();
        take_records(&mut self.queue, keep, &mut kept);
        self.waiting = self.waiting.min(keep);
        std::mem::replace(&mut self.queue, kept.into())
    }

    /// Roughly what it takes to keep the queue.
    pub fn queued_bytes(&self) -> usize {
        size_of::<OffsetRange>() * self.queue.len()
    }

    /// The first record in the range that skipping has to stop for.
    pub fn first_played(&self, range: OffsetRange, cluster: &Cluster) -> Option<Offset> {
        let failing = self.retries.first_failing(range).filter(|_| self.costs.model.failures == Failures::Played);
        cluster.first_poison(range).map(|(offset, _)| offset).into_iter().chain(failing).min()
    }

    /// Whether the next record is one whose handler is in the middle of its retries.
    pub fn retries_in_place(&self) -> bool {
        self.setback.is_none() && self.retries.mode() == Retry::InPlace && self.retries.is_retrying()
    }

    pub fn has_work_for(&self, partitions: &[PartitionId]) -> bool {
        self.unfinished().any(|range| partitions.binary_search(&range.partition).is_ok())
    }
}

/// Moves the first `count` records, or all there are.
fn take_records(from: &mut VecDeque<OffsetRange>, mut count: i64, into: &mut Vec<OffsetRange>) {
    while let Some(front) = from.front_mut().filter(|_| count > 0) {
        let taken = OffsetRange { to: front.from + count.min(front.records()), ..*front };
        (front.from, count) = (taken.to, count - taken.records());
        into.push(taken);
        if front.records() == 0 {
            from.pop_front();
        }
    }
}
