//! The application thread: poll, work, commit, and at last close.

use protocol::client::{Pass, PassKind, Step};
use protocol::wire::Topics;
use trace::{CommitMode, Event, Exit, Heartbeats, OffsetRange, Time};

use super::handlers::{Layout, take_records};
use super::{Consumer, brokers};
use crate::world::World;

/// How many records may wait for a partition's own handler: sarama's `ChannelBufferSize`.
const LANE_QUEUE: i64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum App {
    Starting(Time),
    /// About to make a pass of `poll()`.
    Polling(PassKind),
    /// Inside `poll()`, until something wakes it or this time comes.
    Waiting(Time),
    InCallback,
    /// `batch_time`.
    Preparing(Time),
    Working,
    Committing,
    /// `shutdown_time`.
    ShuttingDown(Time),
    Closing,
    /// The client has closed, and the last fetch comes back then.
    Exiting(Time),
    Gone,
}

impl App {
    pub fn deadline(self) -> Time {
        match self {
            Self::Starting(at)
            | Self::Waiting(at)
            | Self::Preparing(at)
            | Self::ShuttingDown(at)
            | Self::Exiting(at) => at,
            _ => Time::NEVER,
        }
    }
}

impl Consumer<'_> {
    /// Returns whether the thread did anything.
    pub(super) fn advance_app(&mut self, world: &mut World) -> bool {
        let (now, next_poll) = (world.now, App::Polling(PassKind::First));
        match self.app {
            App::Polling(kind) => self.pass(kind, world),
            App::InCallback if self.callback.is_none() => self.app = App::Polling(PassKind::Resumed),
            App::Working if !self.handlers.is_running() => self.work(world),
            App::Committing if !self.client.is_committing() => {
                // An exception ends the loop over the batch.
                if self.is_inline() && matches!(self.stopping, Some(Exit::Fatal(_))) {
                    self.abandon_queue();
                }
                let unfinished = self.is_inline() && self.handlers.waiting > 0;
                self.app = if unfinished { self.start_handler(world) } else { next_poll };
            }
            App::Starting(_) if self.stopping.is_some() => self.exit(Exit::Closed, world),
            app if app.deadline() > now => return false,
            App::Starting(_) => self.app = next_poll,
            App::Waiting(_) => self.app = App::Polling(PassKind::Woken),
            App::Preparing(_) => self.hand_over(world),
            App::ShuttingDown(_) => {
                self.app = App::Closing;
                self.wake(world);
                self.client.close(now);
                self.drain_outputs(world);
            }
            _ => self.exit(self.stopping.unwrap_or(Exit::Closed), world),
        }
        true
    }

    pub(super) fn is_inline(&self) -> bool {
        self.handlers.layout() == Layout::Inline
    }

    /// Has a thread that waits inside `poll()` look again.
    pub(super) fn nudge(&mut self) {
        if matches!(self.app, App::Waiting(_)) {
            self.app = App::Polling(PassKind::Woken);
        }
    }

    fn pass(&mut self, kind: PassKind, world: &mut World) {
        let now = world.now;
        if self.stopping.is_some() && kind != PassKind::Resumed && self.callback.is_none() {
            return self.shut_down(world);
        }
        if kind == PassKind::First {
            self.begin_poll(world);
        }
        let had_records = self.fetcher.has_records();
        self.receive_fetches(world);
        let timeout = self.pool.poll_timeout;
        // Polls that returned nothing, and changed nothing, were not played.
        let timed_out = (self.poll_began + timeout).next_on_grid(timeout, now);
        let buffered = self.fetcher.has_queued_fetches(self.mid_chunk);
        let fed = kind == PassKind::Woken && self.fetcher.has_records() && !had_records;
        if fed {
            // Idle passes that changed nothing were not played.
            let every =
                if self.client.polls_in_background() { self.config.retry_backoff } else { self.config.fetch_max_wait };
            let every = every.clamp(Time::from_ms(1), timeout);
            self.client.set_last_poll(Some((self.last_pass + every).next_on_grid(every, now) - every));
        }
        let step = self
            .client
            .poll(now, Pass { kind: if fed { PassKind::Fed } else { kind }, buffered, last: timed_out == now });
        self.drain_outputs(world);
        // A heartbeat cuts one of the background consumer's waits in two, on average in half.
        let cut = if std::mem::take(&mut self.woken_early) { self.config.retry_backoff / 2 } else { Time::ZERO };
        if fed
            || kind != PassKind::Woken
            || !self.client.is_steady()
            || self.fetcher.is_seeking()
            || self.fetcher.has_records()
        {
            self.last_pass = now - cut;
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
        if self.stopping.is_some() && self.callback.is_none() {
            self.shut_down(world);
        } else if awaits_return && timed_out == now {
            self.end_batch(world);
        } else {
            self.wait(if awaits_return { timed_out } else { Time::NEVER }, blocked, now);
        }
    }

    fn begin_poll(&mut self, world: &mut World) {
        self.poll_began = world.now;
        self.batch.clear();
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
            until = until.min(self.client.next_pass(now, self.last_pass, self.fetcher.is_seeking()));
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
        self.batch.clear();
        if self.has_room() {
            let (fresh, mut most);
            most = self.records_per_step(world);
            // Java's background thread wakes the application as soon as it has buffered one partition's records.
            // KafkaJS takes and commits one partition at a time, which is played where the work outweighs the commit.
            let by_partition = self.config.behaviour.heartbeats == Heartbeats::BetweenRecords
                && self.fetcher.first_chunk() as f64 * self.pace.per_record >= self.pace.per_batch;
            if by_partition || (fed && self.client.polls_in_background()) {
                most = most.min(self.fetcher.first_chunk());
            }
            (fresh, self.mid_chunk) = self.fetcher.take(most, &mut self.batch);
            if fresh {
                world.trace(Event::FirstFetch { consumer: self.id });
            }
        }
        self.fetcher.send(now, now, brokers(&self.config, world));
        if self.fetcher.is_seeking() || !self.paused.is_empty() {
            self.fetcher.finish_long_polls(now, brokers(&self.config, world));
        }
        if self.batch.is_empty() {
            return false;
        }
        self.handlers.push(&self.batch);
        self.app = App::Preparing(now + self.handlers.costs.draw(&self.pool.batch_time));
        true
    }

    /// Polls that follow one another within the resolution, with nothing between them, are one step.
    fn records_per_step(&self, world: &World) -> i64 {
        let each = i64::from(self.config.max_poll_records);
        let plain = self.pace.per_batch == 0.0 && self.is_inline() && self.config.commit == CommitMode::Auto;
        let polls = world.scenario.resolution.micros_f64() / (self.handlers.costs.mean() * each as f64);
        match self.handlers.layout() {
            Layout::PerPartition => LANE_QUEUE,
            _ if plain && polls >= 2.0 && self.client.delivers_freely() => each.saturating_mul(polls as i64),
            _ => each,
        }
    }

    /// An application with a pool pauses its partitions while the queue is full, and polls on.
    fn has_room(&mut self) -> bool {
        match self.handlers.layout() {
            Layout::Inline => true,
            Layout::Workers(_) => self.handlers.waiting < i64::from(self.pool.queue.max(1)),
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
        self.paused = self
            .fetcher
            .held
            .iter()
            .zip(queued)
            .filter(|&(_, queued)| queued >= LANE_QUEUE)
            .map(|(held, _)| held.id)
            .collect();
        self.fetcher.withhold(&self.paused);
    }

    fn hand_over(&mut self, world: &mut World) {
        if self.is_inline() {
            self.app = self.start_handler(world);
        } else {
            self.handlers.start(i64::MAX, world);
            self.end_batch(world);
        }
    }

    fn start_handler(&mut self, world: &mut World) -> App {
        self.handlers.start(if self.pool.commit_each_record { 1 } else { i64::MAX }, world);
        self.keep_one_poll();
        App::Working
    }

    /// The handler on the polling thread has returned.
    fn work(&mut self, world: &mut World) {
        // KafkaJS learns of a rebalance between two records, and drops the rest of the batch.
        if self.config.behaviour.heartbeats == Heartbeats::BetweenRecords && !self.client.is_steady() {
            self.abandon_queue();
        }
        if self.handlers.waiting == 0 || self.pool.commit_each_record {
            self.end_batch(world);
        } else {
            self.start_handler(world);
        }
    }

    pub(super) fn abandon_queue(&mut self) {
        self.give_back(0);
    }

    /// All that is queued, after the first `keep` records, goes back to the fetcher.
    fn give_back(&mut self, keep: i64) {
        self.handlers.abandon(keep).into_iter().rev().for_each(|range| self.fetcher.rewind(range));
    }

    fn batch_records(&self) -> i64 {
        self.batch.iter().map(OffsetRange::records).sum()
    }

    /// Whether the batch stands for several polls.
    pub(super) fn has_merged_polls(&self) -> bool {
        self.is_inline() && self.batch_records() > i64::from(self.config.max_poll_records)
    }

    /// Once something holds the handler up, several polls are no longer one step: it has only the present one's records.
    pub(super) fn keep_one_poll(&mut self) {
        if self.handlers.waiting == 0 || !self.has_merged_polls() {
            return;
        }
        let started = self.batch_records() - self.handlers.waiting;
        let keep = (-started).rem_euclid(self.config.max_poll_records.into());
        self.give_back(keep);
        let mut merged = std::mem::take(&mut self.batch).into();
        take_records(&mut merged, started + keep, &mut self.batch);
    }

    /// `poll()` has returned, and what it returned has been dealt with.
    fn end_batch(&mut self, world: &mut World) {
        let worth_committing =
            if self.is_inline() { !self.batch.is_empty() } else { std::mem::take(&mut self.uncommitted) };
        match self.config.commit {
            CommitMode::Sync if worth_committing => self.client.commit_sync(world.now),
            CommitMode::Async if worth_committing => self.client.commit_async(world.now),
            _ => {}
        }
        self.drain_outputs(world);
        self.app = App::Committing;
    }

    pub(super) fn handlers_finished(&mut self, world: &mut World) {
        let was_full = self.handlers.waiting >= i64::from(self.pool.queue.max(1)) || !self.paused.is_empty();
        self.handlers.finish(world);
        if !self.is_inline() {
            self.handlers.start(i64::MAX, world);
            let newly = self.config.commit != CommitMode::Auto && !std::mem::replace(&mut self.uncommitted, true);
            if was_full || newly {
                self.nudge();
            }
        }
    }

    /// It takes the new subscription at its next poll.
    pub fn subscribe(&mut self, topics: Topics, world: &mut World) {
        self.leave_flow(world);
        self.next_subscription = Some(topics);
        self.nudge();
        self.run(world);
    }

    /// It finishes the batch in hand and closes the consumer.
    pub fn stop(&mut self, world: &mut World) {
        self.leave_flow(world);
        self.stopping = self.stopping.or(Some(Exit::Closed));
        self.nudge();
        self.run(world);
    }

    fn shut_down(&mut self, world: &mut World) {
        self.leave_flow(world);
        world.trace(Event::Closing { consumer: self.id });
        self.client.ensure_poll_timer(world.now);
        self.app = App::ShuttingDown(world.now + self.pool.shutdown_time.draw_time(&mut self.lifecycle));
    }

    /// The process is gone at once. What it has not committed, it never will.
    pub fn exit(&mut self, exit: Exit, world: &mut World) {
        self.report_metrics(world);
        self.handlers.tell_progress(self.clock(world), world);
        self.wake(world);
        self.fall_silent(world);
        world.trace(Event::Exited { consumer: self.id, exit });
        self.app = App::Gone;
    }
}
