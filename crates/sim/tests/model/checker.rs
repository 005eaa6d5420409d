//! Checks what Kafka promises, from the trace alone. What it merely allows, such as an evicted member finishing its
//! batch, is measured instead.

use std::collections::BTreeMap;

use scenario::Scenario;
use trace::{
    Api, Callback, Commit, ConsumerId, Event, Leg, Logs, Message, Offset, PartitionId, Protocol, Sink, Time, Trigger,
    Work,
};

/// Passes everything on to `inner`, and keeps the first violation.
pub struct Checker<'a, S> {
    pub inner: S,
    pub violation: Option<String>,
    scenario: &'a Scenario,
    logs: &'a Logs,
    now: Time,
    checkpoint: Time,
    /// The last generation or epoch. A failover or a change of protocol may set it back.
    epoch: Option<i32>,
    pub members: Vec<Member>,
    pub partitions: Vec<Book>,
    /// Processings after a record's first.
    pub repeats: i64,
}

#[derive(Debug)]
pub struct Member {
    pub alive: bool,
    /// Its name, if it is a static member.
    instance: Option<String>,
    /// The coordinator may give its partitions away without asking.
    fenced: bool,
    /// A classic static member that misses the barrier stays in the group, and is not asked either.
    may_be_passed_over: bool,
    /// Of its last answered join, or heartbeat under KIP-848.
    generation: i32,
}

#[derive(Debug, Default)]
pub struct Book {
    pub holder: Option<ConsumerId>,
    /// The processed offsets, as disjoint runs by their starts.
    done: BTreeMap<Offset, Offset>,
    pub highest_commit: Offset,
}

impl Book {
    /// Returns how many were new.
    fn add(&mut self, mut from: Offset, mut to: Offset) -> i64 {
        let mut known = 0;
        while let Some((&start, &end)) = self.done.range(..=to).next_back().filter(|&(_, &end)| end >= from) {
            self.done.remove(&start);
            (known, from, to) = (known + end - start, from.min(start), to.max(end));
        }
        self.done.insert(from, to);
        to - from - known
    }

    pub fn processed(&self) -> i64 {
        self.done.iter().map(|(from, to)| to - from).sum()
    }

    /// Everything below this has been processed.
    pub fn contiguous(&self) -> Offset {
        self.done.get(&0).copied().unwrap_or(0)
    }

    pub fn furthest(&self) -> Offset {
        self.done.values().next_back().copied().unwrap_or(0)
    }
}

impl<'a, S> Checker<'a, S> {
    pub fn new(scenario: &'a Scenario, logs: &'a Logs, inner: S) -> Self {
        let partitions = logs.partitions().map(|_| Book::default()).collect();
        let (now, checkpoint) = (-Time::NEVER, Time::ZERO);
        Self {
            inner,
            violation: None,
            scenario,
            logs,
            now,
            checkpoint,
            epoch: None,
            members: Vec::new(),
            partitions,
            repeats: 0,
        }
    }

    fn require(&mut self, holds: bool, promise: impl FnOnce() -> String) {
        if !holds && self.violation.is_none() {
            self.violation = Some(format!("at {} ms: {}", self.now.ms(), promise()));
        }
    }

    /// A grant follows the last holder's release, or its fencing.
    fn grant(&mut self, partition: PartitionId, to: ConsumerId) {
        let new = &self.members[to.index()];
        let holder = self.partitions[partition.index()].holder.filter(|&holder| holder != to);
        let old = holder.map(|holder| &self.members[holder.index()]).filter(|old| old.alive && !old.fenced);
        // An evicted member can still apply an assignment that was on its way.
        if new.fenced || old.is_some_and(|old| new.may_be_passed_over && new.generation < old.generation) {
            return;
        }
        let replaces = |old: &Member| old.instance.is_some() && old.instance == new.instance;
        let free = old.is_none_or(|old| replaces(old) || (old.may_be_passed_over && old.generation < new.generation));
        self.require(free, || format!("{partition:?} was granted to {to:?} while {holder:?} had it"));
        self.partitions[partition.index()].holder = Some(to);
    }

    fn note(&mut self, event: &Event) {
        match *event {
            Event::Started { pool, ref name, .. } => {
                let config = &self.scenario.pool(pool).config;
                let may_be_passed_over = config.instance_id.is_some() && config.protocol == Protocol::Classic;
                let instance = config.instance_id.as_ref().map(|_| name.clone());
                self.members.push(Member { alive: true, instance, fenced: false, may_be_passed_over, generation: 0 });
            }
            Event::Exited { consumer, .. } => self.members[consumer.index()].alive = false,
            Event::Evicted { consumer, .. } => self.members[consumer.index()].fenced = true,
            Event::Message(Message {
                consumer,
                api: Api::JoinGroup | Api::ConsumerGroupHeartbeat,
                leg: Leg::Response(None),
                generation: Some(generation),
                ..
            }) if generation > 0 => {
                let member = &mut self.members[consumer.index()];
                (member.fenced, member.generation) = (false, generation);
            }
            Event::CallbackBegan { consumer, callback: Callback::Revoke | Callback::Lost, ref partitions } => {
                for partition in partitions {
                    self.partitions[partition.index()].holder.take_if(|holder| *holder == consumer);
                }
            }
            Event::CallbackEnded { consumer, callback: Callback::Assign, ref partitions } => {
                partitions.iter().for_each(|&partition| self.grant(partition, consumer));
            }
            Event::Generation { generation: epoch, .. } | Event::Epoch { epoch } => {
                let last = self.epoch.replace(epoch);
                let mixed = self
                    .scenario
                    .pools
                    .iter()
                    .any(|pool| pool.config.protocol != self.scenario.pools[0].config.protocol);
                self.require(mixed || last.is_none_or(|last| epoch == last + 1), || {
                    format!("epoch {epoch} follows {last:?}")
                });
            }
            Event::CoordinatorOutage { .. } => self.epoch = None,
            // A group that turns classic takes its epoch as the generation, which fences members that were behind.
            Event::RebalanceStarted { trigger: Trigger::Migration, .. } => {
                let epoch = self.epoch.take();
                self.members.iter_mut().for_each(|member| member.fenced |= Some(member.generation) < epoch);
            }
            _ => {}
        }
    }
}

impl<S: Sink> Sink for Checker<'_, S> {
    fn event(&mut self, at: Time, event: Event) {
        self.require(at >= self.now, || format!("time went back to {at} for {event:?}"));
        self.now = at;
        self.note(&event);
        self.inner.event(at, event);
    }

    fn work(&mut self, work: &Work) {
        let ordered = self.checkpoint <= work.start && work.start <= work.end && work.end <= self.scenario.duration;
        self.require(ordered, || format!("work is out of time: {work:?}"));
        for range in work.ranges {
            let exists = range.from < range.to && range.to <= self.logs.end(range.partition, work.end);
            self.require(exists, || format!("records were processed before they were produced: {work:?}"));
            self.repeats +=
                range.records() - self.partitions[range.partition.index()].add(range.from.max(0), range.to.max(0));
        }
        self.inner.work(work);
    }

    fn commit(&mut self, commit: &Commit) {
        self.require(commit.at < Time::ZERO || commit.at >= self.checkpoint, || {
            format!("a commit is out of time: {commit:?}")
        });
        for &(partition, offset) in commit.offsets {
            let book = &mut self.partitions[partition.index()];
            book.highest_commit = book.highest_commit.max(offset);
        }
        self.inner.commit(commit);
    }

    fn caught_up(&mut self, at: Time) {
        self.checkpoint = at;
        self.inner.caught_up(at);
    }

    fn wants_messages(&self) -> bool {
        true
    }
}
