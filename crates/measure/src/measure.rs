//! Takes the trace and hands each part of it to the book that it belongs in.

use std::collections::BTreeMap;

use trace::{
    Callback, Commit, ConsumerId, Event, Exit, PartitionId, Setup, Sink, Time, Timeout, TopicId, Trigger, Work,
};

use crate::loops::Loops;
use crate::members::{Members, Process};
use crate::ownership::Ownership;
use crate::pods::Pods;
use crate::rebalances::Rebalances;
use crate::records::Records;
use crate::recovery::Recovery;
use crate::topics::Topics;
use crate::{Action, Eviction, History, Replicas, StallCause};

/// After this many events, only those that the rest of the history is made from are kept.
const TRACED_EVENTS: usize = 500_000;
/// A history ends at this many rows, so that no length of run can exhaust the memory.
const HISTORY_ROWS: usize = 8_000_000;

/// How much to remember.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The summary alone, in memory that does not grow with simulated time.
    Summary,
    /// Also the [`History`](crate::History), with only those events that the story and the plots need.
    Plots,
    /// The same with the trace, which is most of a history's size.
    Full,
}

/// Takes one run's trace. [`Measure::finish`] gives the figures.
pub struct Measure {
    pub(crate) setup: Setup,
    pub(crate) detail: Detail,
    pub(crate) members: Members,
    pub(crate) ownership: Ownership,
    pub(crate) rebalances: Rebalances,
    pub(crate) records: Records,
    pub(crate) recovery: Recovery,
    pub(crate) loops: Loops,
    /// How many of a consumer's workers are on a poison record of a partition.
    pub(crate) stuck_workers: BTreeMap<(ConsumerId, PartitionId), u32>,
    pub(crate) pods: Pods,
    topics: Topics,
    /// When topics gain partitions, the earliest last.
    growth: Vec<(Time, TopicId)>,
    grew_at: Time,
    /// A callback that has just begun. Most take no time, so the stall of its member's partitions is booked only once
    /// it is known to.
    fresh_callback: Option<(Time, ConsumerId)>,
    pub(crate) failed_commits: i64,
    pub(crate) retries: i64,
    pub(crate) given_up: i64,
    /// How many consumers of a pool each of the scenario's events has hit, over all its firings.
    pub hits: BTreeMap<(usize, trace::PoolId), u64>,
    /// These three are empty under [`Detail::Summary`].
    pub(crate) evictions: Vec<Eviction>,
    pub(crate) actions: Vec<Action>,
    pub(crate) events: Vec<(Time, Event)>,
    pub(crate) trace_cut_at: Option<Time>,
    events_dropped: usize,
    history_rows: usize,
    /// The history up to where it grew too large to go on with.
    pub(crate) cut_history: Option<History>,
}

impl Measure {
    pub fn new(setup: &Setup, detail: Detail) -> Self {
        let (logs, full) = (&setup.logs, detail != Detail::Summary);
        let widths = |topic| logs.plan(topic).widths.iter().map(move |&(at, _)| (at, topic));
        let mut growth: Vec<_> = logs.topics().flat_map(widths).collect();
        growth.sort_by(|a, b| b.cmp(a));
        Self {
            setup: setup.clone(),
            detail,
            members: Members::new(full),
            ownership: Ownership::new(logs.partitions().len(), full),
            rebalances: Rebalances::new(full),
            records: Records::new(setup, full),
            recovery: Recovery::new(logs),
            loops: Loops::default(),
            stuck_workers: BTreeMap::new(),
            pods: Pods::new(setup.pools.len(), full),
            topics: Topics::new(logs),
            growth,
            grew_at: Time::ZERO,
            fresh_callback: None,
            failed_commits: 0,
            retries: 0,
            given_up: 0,
            hits: BTreeMap::new(),
            evictions: Vec::new(),
            actions: Vec::new(),
            events: Vec::new(),
            trace_cut_at: None,
            events_dropped: 0,
            history_rows: HISTORY_ROWS,
            cut_history: None,
        }
    }

    /// The same, with room for this many rows of history.
    pub fn within(self, history_rows: usize) -> Self {
        Self { history_rows, ..self }
    }

    /// Committed lag is to be read at these moments, which rise and lie within the run.
    pub fn read_lag_at(&mut self, moments: Vec<Time>) {
        self.records.committed.to_read = moments.into();
    }

    /// Those readings, as far as the trace has been told.
    pub fn lag_readings(&self) -> &[(Time, f64)] {
        &self.records.committed.readings
    }

    /// Books what happens by itself up to that moment.
    #[inline]
    fn advance(&mut self, to: Time) {
        if let Some((at, consumer)) = self.fresh_callback.take() {
            self.ownership.review_holder(at, consumer, &self.members);
        }
        while let Some((at, topic)) = self.growth.pop_if(|next| next.0 <= to) {
            self.grew_at = at;
            self.recount(at, topic);
        }
    }

    fn keep(&mut self, at: Time, event: Event) {
        if self.events.len() >= TRACED_EVENTS || self.detail == Detail::Plots {
            self.trace_cut_at.get_or_insert(at);
        }
        if let Event::Action { ref label, until, event, ref hit } = event {
            self.actions.push(Action { at, until, label: label.clone(), event, hit: hit.clone() });
        }
        if let Event::CallbackBegan { consumer, callback: Callback::Assign, partitions } = &event
            && let Some(books) = &mut self.ownership.books
        {
            partitions.iter().for_each(|one| books.holdings.last_assigned[one.index()] = Some((at, *consumer)));
        }
        let needed = matches!(
            event,
            Event::Started { .. }
                | Event::PaceChanged { .. }
                | Event::State(_)
                | Event::CoordinatorOutage { .. }
                | Event::LivenessFailed { .. }
                | Event::Subscribed { .. }
                | Event::FaultBegan { .. }
                | Event::FaultEnded { .. }
                | Event::HandlerStuck { .. }
                | Event::HandlerHung { .. }
                | Event::WorkerStuck { .. }
                | Event::Retrying { .. }
                | Event::Broker { .. }
                | Event::Unavailable { .. }
                | Event::Closing { .. }
                | Event::GaveUp { .. }
                | Event::JoinTimedOut { .. }
                | Event::ClientError { .. }
                | Event::PodStarted { .. }
                | Event::PodStopping { .. }
        );
        if needed || self.trace_cut_at.is_none() {
            self.events.push((at, event));
        } else {
            self.events_dropped += 1;
        }
    }

    fn is_full(&self) -> bool {
        let Some(books) = &self.ownership.books else { return false };
        // These are small and reach no table. A dropped event may still have left a member's state behind.
        let small = books.stalls.parts.len + books.holdings.len() + self.events_dropped;
        2 * self.events.len() + self.actions.len() + books.stalls.len() + small / 6 > self.history_rows
    }

    fn recount(&mut self, at: Time, topic: TopicId) {
        for partition in self.setup.logs.partitions_of(topic, at) {
            self.ownership.set_counts(at, partition, self.topics.counts(topic), &self.members);
        }
    }

    /// The events that set the scene come here with `at` = 0, and count for nothing.
    fn take(&mut self, at: Time, is_scene: bool, event: &Event) {
        match *event {
            Event::Started { ref name, pool, ref pace, .. } => {
                self.members.start(at, name, pool, **pace);
                self.records.throughput.expect(pace);
                self.recovery.add_consumer(is_scene);
                self.loops.comeback_at = at;
            }
            Event::Subscribed { consumer, ref topics } => self.subscribed(at, consumer, topics),
            Event::PaceChanged { consumer, ref pace } => self.change(at, consumer, |one| one.pace = **pace),
            Event::FaultBegan { consumer, fault } => self.change(at, consumer, |one| one.doing.set_fault(fault, true)),
            Event::FaultEnded { consumer, fault } => {
                self.change(at, consumer, |one| one.doing.set_fault(fault, false));
                if self.members[consumer].evicted {
                    self.loops.comeback_at = at;
                }
            }
            Event::HandlerStuck { consumer, partition, stuck } => {
                self.ownership.set_stuck(at, partition, consumer, stuck.then_some(StallCause::Poisoned), &self.members);
                self.recovery.disturb(at, consumer);
            }
            Event::HandlerHung { consumer, partition, hung } => {
                self.ownership.set_stuck(at, partition, consumer, hung.then_some(StallCause::Blocked), &self.members);
                self.recovery.disturb(at, consumer);
            }
            Event::Retrying { consumer, holds_all: true, ongoing, .. } => self.change(at, consumer, |one| {
                let held = &mut one.doing.held_by_retries;
                *held = if ongoing { *held + 1 } else { held.saturating_sub(1) };
            }),
            Event::Retrying { consumer, partition, holds_all: false, ongoing } => {
                self.ownership.set_stuck(at, partition, consumer, ongoing.then_some(StallCause::Retry), &self.members);
                self.recovery.disturb(at, consumer);
            }
            Event::AttemptsFailed { retries, given_up, .. } => {
                (self.retries, self.given_up) = (self.retries + retries as i64, self.given_up + given_up as i64);
            }
            Event::Unavailable { ref partitions, ongoing } => {
                partitions.iter().for_each(|&one| self.ownership.set_unavailable(at, one, ongoing, &self.members));
                self.recovery.disturb_all(at);
            }
            Event::WorkerStuck { consumer, partition, stuck, .. } => {
                let count = self.stuck_workers.entry((consumer, partition)).or_default();
                *count = if stuck { *count + 1 } else { count.saturating_sub(1) };
                self.recovery.disturb(at, consumer);
            }
            Event::LivenessFailed { consumer } => {
                self.members[consumer].failed_probe = !self.members[consumer].is_hit()
            }
            Event::Closing { consumer } => self.change(at, consumer, |one| one.doing.closing = true),
            Event::Exited { consumer, exit } => self.exited(at, consumer, exit),
            Event::Rejoining { consumer } => self.change(at, consumer, |one| one.doing.rejoining = true),
            Event::Rejoined { consumer } => {
                self.change(at, consumer, |one| (one.doing.rejoining, one.doing.has_polled) = (false, true));
                self.rebalances.applied(at, consumer);
            }
            Event::CallbackBegan { consumer, callback, ref partitions } => {
                self.callback_began(at, consumer, callback, partitions);
            }
            Event::CallbackEnded { consumer, callback, ref partitions } => {
                self.change(at, consumer, |one| one.doing.in_callback = false);
                self.callback_ended(at, consumer, callback, partitions);
            }
            Event::Positioned { partition, offset, reset, .. } => self.records.position(at, partition, offset, reset),
            Event::FirstFetch { consumer } => self.rebalances.got_records(at, consumer),
            Event::RecordsLagMax { consumer, records } => {
                let most = &mut self.members.member_mut(consumer).records_lag_max;
                *most = records.max(*most);
            }
            Event::Generation { generation, members, leader, last } => {
                self.rebalances.generation(at, (generation, members), leader, last, &self.members);
            }
            Event::Epoch { epoch } => self.rebalances.epoch(at, epoch),
            Event::State(state) => self.rebalances.set_state(at, state, &self.members),
            Event::CoordinatorOutage { .. } | Event::Broker { .. } => self.recovery.disturb_all(at),
            Event::Replicas { pool, desired, ready, running } => {
                self.pods.set_replicas(Replicas { at, pool, desired, ready, running });
            }
            Event::Action { event, ref hit, .. } => {
                hit.iter().for_each(|&one| *self.hits.entry((event, self.members[one].pool)).or_default() += 1);
            }
            Event::Message(_) | Event::JoinTimedOut { .. } | Event::ClientError { .. } => {}
            Event::GaveUp { .. } | Event::PodStarted { .. } | Event::PodStopping { .. } => {}
            _ if is_scene => {}
            Event::Rebalanced { consumer, latency } => self.members.member_mut(consumer).rebalanced(at, latency),
            Event::CommitsFailed { consumer, count, .. } => {
                self.failed_commits += count as i64;
                self.change(at, consumer, |one| one.commit_failed_at = Some(at));
            }
            Event::RebalanceStarted { trigger, consumer } => {
                let began = self.cause_began(trigger, consumer).unwrap_or(at);
                self.rebalances.start(at, trigger, consumer, began, &self.members);
            }
            Event::Evicted { consumer, timer, since } => self.evicted(at, consumer, timer, since),
            Event::Rollout { pool, finished } => self.pods.rollout(at, pool, finished),
            Event::Restarted { .. } => self.pods.restarts += 1,
        }
        if is_scene {
            self.rebalances.first_generation = self.rebalances.generation;
        }
    }

    fn change(&mut self, at: Time, id: ConsumerId, change: impl FnOnce(&mut Process)) {
        let before = self.members[id].stall_cause();
        self.members.change(at, id, change);
        if before != self.members[id].stall_cause() {
            self.ownership.review_holder(at, id, &self.members);
        }
        self.recovery.disturb(at, id);
        self.rebalances.review(at, &self.members);
    }

    fn subscribed(&mut self, at: Time, consumer: ConsumerId, topics: &[TopicId]) {
        let old = std::mem::replace(&mut self.members[consumer].topics, topics.to_vec());
        for topic in self.topics.subscribe(&old, topics) {
            self.recount(at, topic);
            if self.topics.counts(topic) {
                self.records.resume(topic, at);
            } else if at > Time::ZERO {
                self.records.supply(topic, at);
            }
        }
    }

    fn exited(&mut self, at: Time, id: ConsumerId, exit: Exit) {
        self.change(at, id, |one| one.exit = Some((at, exit)));
        let consumer = &self.members[id];
        self.topics.leave(&consumer.topics);
        // A crash, a stop or a rollout is the scenario's doing, and no turn of a loop.
        if consumer.failed_probe || matches!(exit, Exit::Fatal(_) | Exit::NoOffset | Exit::GaveUp) {
            self.loops.failed(at, consumer);
            if !consumer.evicted {
                self.loops.turn(at, &[&consumer.held[..], &consumer.left].concat(), &self.records.ledgers);
            }
        }
    }

    fn evicted(&mut self, at: Time, id: ConsumerId, timer: Timeout, since: Time) {
        let Process { state, state_since, evicted: was_evicted, .. } = self.members[id];
        let eviction = Eviction { at, consumer: id, timer, since, state, state_since };
        self.members[id].eviction = Some(eviction);
        self.rebalances.gave_up(at, id, &self.members);
        self.change(at, id, |one| one.evicted = true);
        self.members.member_mut(id).evictions += 1;
        let consumer = &self.members[id];
        // A dead member's turn was counted when it died, and one that is closing will not be back for another.
        if !consumer.is_hit() && !was_evicted && !consumer.doing.closing {
            self.loops.turn(at, &consumer.held, &self.records.ledgers);
        }
        if self.detail != Detail::Summary {
            self.evictions.push(eviction);
        }
    }

    /// When the thing happened that the coordinator has only now noticed.
    fn cause_began(&self, trigger: Trigger, consumer: Option<ConsumerId>) -> Option<Time> {
        match (trigger, consumer.map(|id| &self.members[id])) {
            (Trigger::Evicted(_), Some(one)) if one.is_stuck() => Some(one.state_since),
            (Trigger::Evicted(_), Some(one)) => one.eviction.map(|eviction| eviction.since),
            (Trigger::Metadata, _) if self.grew_at > Time::ZERO => Some(self.grew_at),
            _ => None,
        }
    }

    fn callback_began(&mut self, at: Time, id: ConsumerId, callback: Callback, partitions: &[PartitionId]) {
        if callback == Callback::Revoke {
            self.rebalances.gave_up(at, id, &self.members);
        }
        self.members.change(at, id, |one| {
            (one.doing.in_callback, one.doing.has_polled) = (true, true);
            match callback {
                Callback::Assign => one.evicted = false,
                // A close in the middle of a rebalance also calls it, with no eviction.
                Callback::Lost if !one.doing.closing => one.lost_at = Some(at),
                Callback::Lost | Callback::Revoke => {}
            }
        });
        if callback != Callback::Assign {
            let consumer = &mut self.members[id];
            if consumer.doing.closing {
                consumer.left.extend(partitions);
            } else if callback == Callback::Lost && !consumer.evicted {
                // The client gave up before the coordinator did.
                self.loops.turn(at, partitions, &self.records.ledgers);
            }
            self.ownership.release(at, id, partitions, &mut self.members);
            self.recovery.disturb(at, id);
        }
        self.fresh_callback = Some((at, id));
    }

    fn callback_ended(&mut self, at: Time, id: ConsumerId, callback: Callback, partitions: &[PartitionId]) {
        if callback != Callback::Assign {
            return;
        }
        let moved_before = self.ownership.moved;
        for &partition in partitions {
            if let Some(last) = self.ownership.last_holder(partition) {
                self.records.hand_over(partition, last, &self.members[last]);
            }
            self.ownership.take(at, id, partition, &mut self.members);
        }
        self.rebalances.assigned(at, id, partitions.len(), self.ownership.moved - moved_before, &self.members);
        // The callback itself outlasted a timer.
        if self.members[id].evicted {
            self.loops.turn(at, partitions, &self.records.ledgers);
        }
    }
}

impl Sink for Measure {
    fn event(&mut self, at: Time, event: Event) {
        if at > self.setup.duration {
            return;
        }
        let now = at.max(Time::ZERO);
        if let Event::Message(message) = event {
            self.rebalances.message(at, message, &self.members);
            return;
        }
        self.rebalances.advance(now, &self.members);
        match event {
            Event::CallbackEnded { consumer, callback, ref partitions }
                if self.fresh_callback == Some((now, consumer)) =>
            {
                self.fresh_callback = None;
                self.members.change(now, consumer, |one| one.doing.in_callback = false);
                self.recovery.disturb(now, consumer);
                self.callback_ended(now, consumer, callback, partitions);
            }
            _ => {
                self.advance(now);
                self.take(now, at < Time::ZERO, &event);
            }
        }
        if self.detail != Detail::Summary {
            self.keep(at, event);
            if self.is_full() {
                self.cut_history = self.take_history(now);
            }
        }
    }

    fn work(&mut self, work: &Work) {
        if work.end < Time::ZERO || work.end > self.setup.duration {
            return;
        }
        let worker = &mut self.members[work.consumer];
        let done = self.records.work(work, worker, &self.ownership);
        worker.processed += done.records;
        self.recovery.work(work, &done, worker, &self.records.ledgers, &self.setup.logs);
        if done.records > 0 {
            self.rebalances.got_records(work.start, work.consumer);
        }
    }

    fn commit(&mut self, commit: &Commit) {
        if commit.at <= self.setup.duration {
            self.records.commit(commit);
            self.loops.committed(commit.at, self.members[commit.consumer].member);
        }
    }

    fn caught_up(&mut self, at: Time) {
        let at = self.records.known_until(at.clamp(Time::ZERO, self.setup.duration));
        self.advance(at);
        for (at, stalled) in self.ownership.any_stalled.drain(..) {
            self.records.throughput.set_stalled(at, stalled);
        }
        self.records.play(at, |topic| self.topics.counts(topic));
        self.recovery.tidy(self.records.throughput.peak_lag_at);
    }

    fn wants_messages(&self) -> bool {
        self.detail != Detail::Summary
    }
}
