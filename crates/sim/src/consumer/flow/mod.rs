//! Many polls as one step. While nothing depends on which poll is which, positions and commits are functions of
//! time, until something concerns the consumer.

mod catching_up;
mod commits;
mod keeping_up;
mod plan;
mod refusals;

use scenario::OnCommitFailure;
use trace::{CommitMode, Event, Offset, OffsetRange, Order, PartitionId, Time, Work};

use self::refusals::Sample;
use super::fetcher::Held;
use super::{Consumer, brokers};
use crate::world::World;

#[derive(Debug)]
pub struct Flow {
    began: Time,
    /// Positions are as of this time, and the work before it has been told.
    pub since: Time,
    pub committed_until: Time,
    /// When it stops being true: a rate changes, a backlog runs low, or a slow record comes.
    pub until: Time,
    /// From a record's production to the end of its processing, on partitions that are caught up.
    pub least_delay: Time,
    pub most_delay: Time,
    /// From one poll with records to the next.
    pub turn: Time,
    /// How long a timer that is checked in `poll()` waits for the next one, on average.
    pub poll_wait: Time,
    /// Its batches are longer than the resolution, so it lasts only while nothing can wait for one.
    pub coarse: bool,
    /// Its automatic commits may be refused, so they are played.
    pub plays_commits: bool,
    /// How many commits the client refuses for each record, if it refuses them.
    pub refusals: Option<f64>,
    /// For each held partition, the records a microsecond at which its backlog is read, or 0 if it has none.
    /// Empty if none has.
    pub speeds: Vec<f64>,
}

/// What a consumer remembers between two attempts at a flow.
#[derive(Debug, Default)]
pub struct Planning {
    not_before: Time,
    /// While it is behind, it is past its oldest records at this time.
    first_round_ends: Option<Time>,
    sample: Option<Sample>,
}

impl Flow {
    /// One that is busy all the time, with a poll every `turn`.
    fn new(now: Time, until: Time, turn: Time, coarse: bool) -> Self {
        let (least_delay, most_delay, poll_wait, speeds) = (turn, turn, turn / 2, Vec::new());
        Self {
            began: now,
            since: now,
            committed_until: now,
            until,
            least_delay,
            most_delay,
            turn,
            poll_wait,
            coarse,
            plays_commits: false,
            refusals: None,
            speeds,
        }
    }

    fn speed(&self, slot: usize) -> f64 {
        self.speeds.get(slot).copied().unwrap_or(0.0)
    }

    fn position(&self, slot: usize, held: &Held, at: Time, world: &World) -> Offset {
        let speed = self.speed(slot);
        if speed > 0.0 {
            // Counted from the flow's start, so that telling its progress often loses no part of a record.
            let read_by = |at: Time| (speed * (at - self.began).micros_f64()) as i64;
            held.position + read_by(at) - read_by(self.since)
        } else if !self.speeds.is_empty() {
            // Beside a backlog it gets what comes, and stays as far behind as it is.
            held.position + world.logs.end(held.id, at) - world.logs.end(held.id, self.since)
        } else {
            held.position.max(world.logs.end(held.id, at - (self.least_delay + self.most_delay) / 2))
        }
    }
}

impl Consumer<'_> {
    /// Of the partitions that have a position. `at` differs from now only in a flow.
    pub(super) fn positions_at(&self, at: Time, world: &World) -> Vec<(PartitionId, Offset)> {
        let position =
            |slot, held: &Held| self.flow.as_ref().map_or(held.position, |flow| flow.position(slot, held, at, world));
        let mut positions = Vec::with_capacity(self.fetcher.held.len());
        let known = self.fetcher.held.iter().enumerate().filter(|(_, held)| held.has_position());
        positions.extend(known.map(|(slot, held)| (held.id, position(slot, held))));
        positions
    }

    /// Whether the client would treat every poll and commit as it did the last.
    pub(super) fn may_flow(&self) -> bool {
        let survives =
            self.config.commit == CommitMode::Auto || self.pool.on_commit_failure == OnCommitFailure::Continue;
        self.client.delivers_freely() && (survives || self.client.local_commit_error().is_none())
    }

    /// What is left of a backlog on the partitions that count as caught up is less than a resolution's work.
    pub(super) fn enter_flow(&mut self, flow: Flow, world: &mut World) {
        let now = world.now;
        self.poll.batch.clear();
        for (slot, held) in self.fetcher.held.iter_mut().enumerate() {
            let range =
                OffsetRange { partition: held.id, from: held.position, to: flow.position(slot, held, now, world) };
            self.poll.batch.extend((range.records() > 0).then_some(range));
            self.handlers.costs.spend(range.records());
            held.move_to(range.to);
        }
        if self.fetcher.fresh.take().is_some() && (!self.poll.batch.is_empty() || !flow.speeds.is_empty()) {
            world.trace(Event::FirstFetch { consumer: self.id });
        }
        if !self.poll.batch.is_empty() {
            world.tell_work(Work {
                consumer: self.id,
                start: now,
                end: now,
                ranges: &self.poll.batch,
                order: Order::InTurn,
            });
        }
        self.poll.batch.clear();
        self.fetcher.forget_fetches();
        (self.flow, self.poll.mid_chunk, self.uncommitted) = (Some(flow), false, false);
    }

    /// Ends a flow that no longer holds. Returns whether it did.
    pub(super) fn check_flow(&mut self, world: &mut World) -> bool {
        let Some(flow) = &self.flow else { return false };
        let over = flow.until <= world.now
            || (flow.coarse && self.resting.is_none())
            || (flow.plays_commits && self.commits_are_sure(world))
            || flow.refusals.is_some() != self.refusal().is_some()
            || !self.may_flow();
        if over {
            self.leave_flow(world);
        }
        over
    }

    /// Back to single polls, as a consumer that waits inside one with its fetches in flight.
    pub fn leave_flow(&mut self, world: &mut World) {
        self.tell_flow(world);
        let Some(flow) = self.flow.take() else { return };
        let waiting_since = self.last_record_done(&flow, world.now, world);
        if flow.until > world.now {
            self.fetcher.order_by_last_record(world.logs);
        }
        self.poll.began = self.poll.began.max(waiting_since);
        self.poll.last_pass = self.poll.last_pass.max(waiting_since);
        self.fetcher.send(world.now, waiting_since, brokers(&self.config, world));
        if matches!(self.app, super::App::Waiting(_)) {
            self.wait(Time::NEVER, false, world.now);
            if flow.until <= world.now {
                self.nudge();
            }
        }
    }

    /// When the flow last finished a record, as of `at`.
    fn last_record_done(&self, flow: &Flow, at: Time, world: &World) -> Time {
        if !flow.speeds.is_empty() {
            return at;
        }
        let produced = |(slot, held): (usize, &Held)| {
            world.logs.produced_micros(held.id, flow.position(slot, held, at, world) - 1)
        };
        let last = self.fetcher.held.iter().enumerate().map(produced).fold(0.0, f64::max);
        (Time::from_micros_f64(last) + flow.least_delay).min(at)
    }

    /// Tells the work and the commits of the flow so far. It goes on.
    pub(super) fn tell_flow(&mut self, world: &mut World) {
        self.settle_commits(world);
        let now = world.now;
        let Some(flow) = self.flow.as_mut().filter(|flow| flow.since < now) else { return };
        let work = |ranges, order| Work { consumer: self.id, start: flow.since, end: now, ranges, order };
        let (mut caught_up, mut behind) = (Vec::with_capacity(self.fetcher.held.len()), Vec::new());
        for (slot, held) in self.fetcher.held.iter_mut().enumerate() {
            let range =
                OffsetRange { partition: held.id, from: held.position, to: flow.position(slot, held, now, world) };
            held.move_to(range.to);
            self.handlers.costs.spend(range.records());
            match range.records() {
                0 => {}
                _ if flow.speed(slot) > 0.0 => behind.push(range),
                _ => caught_up.push(range),
            }
        }
        if !caught_up.is_empty() {
            world.tell_work(work(
                &caught_up,
                Order::AsProduced { least_delay: flow.least_delay, most_delay: flow.most_delay },
            ));
        }
        for range in &behind {
            self.fetcher.lag_max = self.fetcher.lag_max.max(world.logs.end(range.partition, now) - range.to);
            world.tell_work(work(std::slice::from_ref(range), Order::InTurn));
        }
        flow.since = now;
    }
}
