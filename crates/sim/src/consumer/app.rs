//! The application thread: poll, work, commit, and at last close.

use protocol::client::PassKind;
use protocol::wire::Topics;
use trace::{CommitMode, Event, Exit, Heartbeats, Time};

use super::Consumer;
use super::handlers::Layout;
use crate::world::World;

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

    pub(super) fn queue_is_full(&self) -> bool {
        self.handlers.waiting >= i64::from(self.pool.queue.max(1))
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
    pub(super) fn give_back(&mut self, keep: i64) {
        self.handlers.abandon(keep).into_iter().rev().for_each(|range| self.fetcher.rewind(range));
    }

    /// `poll()` has returned, and what it returned has been dealt with.
    pub(super) fn end_batch(&mut self, world: &mut World) {
        let worth_committing =
            if self.is_inline() { !self.poll.batch.is_empty() } else { std::mem::take(&mut self.uncommitted) };
        match self.config.commit {
            CommitMode::Sync if worth_committing => self.client.commit_sync(world.now),
            CommitMode::Async if worth_committing => self.client.commit_async(world.now),
            _ => {}
        }
        self.drain_outputs(world);
        self.app = App::Committing;
    }

    pub(super) fn handlers_finished(&mut self, world: &mut World) {
        let was_full = self.queue_is_full() || !self.paused.is_empty();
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

    pub(super) fn shut_down(&mut self, world: &mut World) {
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
