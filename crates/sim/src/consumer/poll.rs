//! The application thread inside `poll()`: the client's pass, then records or a wait.

use protocol::client::{Pass, PassKind, Step};
use trace::{Event, Exit, Heartbeats, OffsetRange, Time};

use super::app::App;
use super::handlers::Layout;
use super::{Consumer, brokers};
use crate::world::World;

/// How many records may wait for a partition's own handler: sarama's `ChannelBufferSize`.
const LANE_QUEUE: i64 = 256;

/// The present call of `poll()`, or the last.
#[derive(Debug, Default)]
pub struct Poll {
    pub began: Time,
    /// When the application last made a pass of it.
    pub last_pass: Time,
    /// A heartbeat has cut its wait short.
    pub woken_early: bool,
    /// What it returned, and whether that left a chunk half drained.
    pub batch: Vec<OffsetRange>,
    pub mid_chunk: bool,
}

impl Consumer<'_> {
    /// Has a thread that waits inside `poll()` look again.
    pub(super) fn nudge(&mut self) {
        if matches!(self.app, App::Waiting(_)) {
            self.app = App::Polling(PassKind::Woken);
        }
    }

    pub(super) fn pass(&mut self, kind: PassKind, world: &mut World) {
        let now = world.now;
        if kind != PassKind::Resumed && self.may_shut_down() {
            return self.shut_down(world);
        }
        if kind == PassKind::First {
            self.begin_poll(world);
        }
        let had_records = self.fetcher.has_records();
        self.receive_fetches(world);
        let timeout = self.pool.poll_timeout;
        // Polls that returned nothing, and changed nothing, were not played.
        let timed_out = (self.poll.began + timeout).next_on_grid(timeout, now);
        let buffered = self.fetcher.has_queued_fetches(self.poll.mid_chunk);
        let fed = kind == PassKind::Woken && self.fetcher.has_records() && !had_records;
        if fed {
            self.skip_idle_passes(now);
        }
        let step = self
            .client
            .poll(now, Pass { kind: if fed { PassKind::Fed } else { kind }, buffered, last: timed_out == now });
        self.drain_outputs(world);
        // A heartbeat cuts one of the background consumer's waits in two, on average in half.
        let cut = if std::mem::take(&mut self.poll.woken_early) { self.config.retry_backoff / 2 } else { Time::ZERO };
        if fed || kind != PassKind::Woken || !self.is_idle() {
            self.poll.last_pass = now - cut;
        }
        let blocked = step == Step::Wait;
        let returned = match step {
            Step::Callback(callback, partitions) => {
                self.app = App::InCallback;
                self.begin_callback(callback, partitions, world);
                true
            }
            Step::Wait => false,
            Step::Records { seek } => self.look_for_records(seek, fed, world),
        };
        self.send_late_commit(world);
        if returned {
            return;
        }
        let awaits_return = blocked || self.next_subscription.is_some() || self.uncommitted;
        if self.may_shut_down() {
            self.shut_down(world);
        } else if awaits_return && timed_out == now {
            self.end_batch(world);
        } else {
            self.wait(if awaits_return { timed_out } else { Time::NEVER }, blocked, now);
        }
    }

    fn may_shut_down(&self) -> bool {
        self.stopping.is_some() && self.callback.is_none()
    }

    /// Whether a pass finds nothing to do.
    fn is_idle(&self) -> bool {
        self.client.is_steady() && !self.fetcher.is_seeking() && !self.fetcher.has_records()
    }

    /// Passes that changed nothing were not played, but the poll timer runs from the last of them.
    fn skip_idle_passes(&mut self, now: Time) {
        let every =
            if self.client.polls_in_background() { self.config.retry_backoff } else { self.config.fetch_max_wait };
        let every = every.clamp(Time::from_ms(1), self.pool.poll_timeout);
        self.client.set_last_poll(Some((self.poll.last_pass + every).next_on_grid(every, now) - every));
    }

    fn begin_poll(&mut self, world: &mut World) {
        self.poll.began = world.now;
        self.poll.batch.clear();
        if let Some(topics) = self.next_subscription.take() {
            world.trace(Event::Subscribed { consumer: self.id, topics: topics.to_vec() });
            self.wake(world);
            self.client.subscribe(world.now, topics);
        }
    }

    pub(super) fn wait(&mut self, at_most: Time, blocked: bool, now: Time) {
        self.client.set_last_poll(None);
        let mut until = at_most;
        if !blocked && !self.skips_commits() {
            until = until.min(self.client.next_pass(now, self.poll.last_pass, self.fetcher.is_seeking()));
        }
        if !blocked {
            let positions = self.fetcher.next_position(self.client.polls_in_background());
            until = until.min(self.fetcher.next_fetch()).min(positions);
        }
        self.app = App::Waiting(until.max(now + Time(1)));
    }

    fn receive_fetches(&mut self, world: &mut World) {
        self.fetcher.receive(world.now, brokers(&self.config, world));
        while let Some((partition, offset)) = self.fetcher.resets.pop() {
            match offset {
                Some(offset) => world.trace(Event::Positioned { consumer: self.id, partition, offset, reset: true }),
                None => self.stopping = self.stopping.or(Some(Exit::NoOffset)),
            }
        }
    }

    /// Returns whether the poll has records to return.
    fn look_for_records(&mut self, seek: bool, fed: bool, world: &mut World) -> bool {
        let now = world.now;
        if seek && self.fetcher.is_seeking() {
            self.fetcher.finish_long_polls(now, brokers(&self.config, world));
            self.fetcher.validate_positions(now, world.latency);
            if self.fetcher.without_offsets().next().is_some() {
                self.client.seek(now, || self.fetcher.without_offsets().collect());
                self.drain_outputs(world);
            }
        }
        if self.flow.is_some() || self.try_flow(world) {
            return false;
        }
        self.poll.batch.clear();
        if self.has_room() {
            let (fresh, mid_chunk) = self.fetcher.take(self.most_records(fed, world), &mut self.poll.batch);
            self.poll.mid_chunk = mid_chunk;
            if fresh {
                world.trace(Event::FirstFetch { consumer: self.id });
            }
        }
        self.fetcher.send(now, now, brokers(&self.config, world));
        if self.fetcher.is_seeking() || !self.paused.is_empty() {
            self.fetcher.finish_long_polls(now, brokers(&self.config, world));
        }
        if self.poll.batch.is_empty() {
            return false;
        }
        self.handlers.push(&self.poll.batch);
        self.app = App::Preparing(now + self.handlers.costs.draw(&self.pool.batch_time));
        true
    }

    /// How many records this poll may return.
    fn most_records(&self, fed: bool, world: &World) -> i64 {
        let in_lanes = self.handlers.layout() == Layout::PerPartition;
        let most = if in_lanes { LANE_QUEUE } else { self.records_per_step(world) };
        // Java's background thread wakes the application as soon as it has buffered one partition's records.
        let woken_by_first = fed && self.client.polls_in_background();
        // KafkaJS takes and commits one partition at a time, which is played where the work outweighs the commit.
        let by_partition = self.config.behaviour.heartbeats == Heartbeats::BetweenRecords
            && self.fetcher.first_chunk() as f64 * self.pace.per_record >= self.pace.per_batch;
        if woken_by_first || by_partition { most.min(self.fetcher.first_chunk()) } else { most }
    }

    /// An application with a pool pauses its partitions while the queue is full, and polls on.
    fn has_room(&mut self) -> bool {
        match self.handlers.layout() {
            Layout::Inline => true,
            Layout::Workers(_) => !self.queue_is_full(),
            Layout::PerPartition => {
                self.pause_full_lanes();
                true
            }
        }
    }

    fn pause_full_lanes(&mut self) {
        if !self.client.delivers_freely() || !self.client.is_steady() {
            return;
        }
        let mut queued = vec![0; self.fetcher.held.len()];
        for range in self.handlers.unfinished() {
            self.fetcher.slot(range.partition).into_iter().for_each(|slot| queued[slot] += range.records());
        }
        self.fetcher.held.iter_mut().for_each(|held| held.withheld = false);
        let full = self.fetcher.held.iter().zip(queued).filter(|&(_, queued)| queued >= LANE_QUEUE);
        self.paused = full.map(|(held, _)| held.id).collect();
        self.fetcher.withhold(&self.paused);
    }
}
