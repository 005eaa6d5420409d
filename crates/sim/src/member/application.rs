//! The application thread: start, then poll, work and commit in a loop, and at last close.

use protocol::client::{PassKind, PollOutcome};
use protocol::wire::{Partitions, Topics};
use rand::RngExt;
use scenario::{OnCommitFailure, Pool, Ready};
use trace::{
    Callback, CommitMode, CommitTimer, Committable, ErrorCode, Event, Exit, Heartbeats, Offset, OffsetRange, Pace,
    PartitionId, Stream, Time,
};

use super::acks::Acks;
use super::backoff::Backoff;
use super::consumer::Consumer;
use super::effects::{Context, Effect, Probe};
use super::handlers::{Handlers, Layout};
use super::listener::RunningCallback;
use super::retries::Outcome;
use super::steps::Step;

/// How many records may wait for a partition's own handler: sarama's `ChannelBufferSize`.
pub const PARTITION_QUEUE: i64 = 256;

pub struct Application<'a> {
    pub pool: &'a Pool,
    /// With no `slow` event in force.
    pub pace: Pace,
    pub handlers: Handlers<'a>,
    pub acks: Acks,
    pub state: State,
    /// The application closes after the batch in hand, and then exits this way.
    pub stopping: Option<Exit>,
    pub next_subscription: Option<Topics>,
    /// Workers have finished records since the application last committed.
    pub uncommitted: bool,
    /// How often the application itself has tried to commit.
    pub commits: i64,
    /// How long its start-up took in a real run.
    pub pinned_startup: Option<Time>,
    /// A callback that the client has handed over, and that is about to begin.
    next_callback: Option<(Callback, Partitions)>,
    callback: Option<RunningCallback>,
    /// Partitions that are paused because their own handler is behind, or their fetch is held up.
    paused: Vec<PartitionId>,
    backoff: Backoff,
    /// Draws the lengths of the start-up, the callbacks and the shutdown.
    chance: Stream,
}

/// Where the application thread is. A time says until when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Starting(Time),
    /// Making a pass of the loop inside `poll()`.
    Polling(PassKind),
    /// Inside `poll()`, unless something wakes it sooner.
    Waiting(Time),
    InCallback,
    /// The library commits the records before it returns them.
    HandingOver,
    /// `batch_time`.
    Preparing(Time),
    Working,
    Committing,
    /// Between two polls: a back-off, or `idle_between_polls`. A stop ends it.
    Sleeping(Time),
    /// `shutdown_time`.
    ShuttingDown(Time),
    Closing,
    /// The client has closed, and waits for the last fetch to come back.
    Exiting(Time),
    Exited,
}

impl State {
    fn deadline(self) -> Time {
        use State::{Exiting, Preparing, ShuttingDown, Sleeping, Starting, Waiting};
        match self {
            Starting(at) | Waiting(at) | Preparing(at) | Sleeping(at) | ShuttingDown(at) | Exiting(at) => at,
            _ => Time::NEVER,
        }
    }
}

impl<'a> Application<'a> {
    pub fn new(pool: &'a Pool, pace: Pace, handlers: Handlers<'a>, acks: Acks, chance: Stream) -> Self {
        let (stopping, next_subscription, uncommitted, next_callback, callback, paused) = Default::default();
        let state = State::Starting(Time::NEVER);
        Self {
            pool,
            pace,
            handlers,
            acks,
            backoff: Backoff::default(),
            state,
            stopping,
            next_subscription,
            uncommitted,
            commits: 0,
            pinned_startup: None,
            next_callback,
            callback,
            paused,
            chance,
        }
    }

    pub fn start(&mut self, now: Time) {
        let drawn = self.pool.startup_time.draw_time(&mut self.chance);
        self.state = State::Starting(now + self.pinned_startup.unwrap_or(drawn));
    }

    /// For a stable start. If `batch_time` keeps the application busy from one batch to the next and it has its
    /// `own_phase`, it is anywhere in a batch. `rate` is that of its partitions.
    pub fn start_in_mid_loop(&mut self, rate: f64, own_phase: bool, cx: &mut Context) {
        let (batch_time, batch) =
            (Time::from_micros_f64(self.pool.batch_time.mean()), self.pace.steady_batch(rate, 1.0));
        self.state = if own_phase && rate * batch_time.secs_f64() >= 1.0 && batch < Time::NEVER {
            State::Preparing(Time::from_micros_f64(batch.micros_f64() * self.chance.random::<f64>()))
        } else {
            State::Polling(PassKind::First)
        };
        self.report_probe(Ready::Assigned, Probe::Readiness, cx);
    }

    pub fn deadline(&self) -> Time {
        let callback = self.callback.as_ref().map_or(Time::NEVER, RunningCallback::deadline);
        callback.min(self.state.deadline()).min(self.handlers.deadline())
    }

    /// Whether it keeps the event loop or the thread that it shares with the client.
    #[inline]
    pub fn blocks_client(&self, consumer: &Consumer) -> bool {
        let is_in_batch = || match self.state {
            State::Preparing(_) => true,
            State::Working => !self.handlers.is_awaiting(),
            _ => false,
        };
        let policy = &consumer.config.policies.membership;
        let shares_loop = policy.heartbeats == Heartbeats::BetweenBatches;
        shares_loop && is_in_batch()
            || (shares_loop || policy.callbacks_block_client)
                && self.callback.as_ref().is_some_and(RunningCallback::is_working)
    }

    /// What the thread can do now, if anything.
    #[inline]
    pub fn next_step(&mut self, consumer: &mut Consumer, now: Time) -> Option<Step> {
        match &self.callback {
            Some(running) if running.can_continue(consumer, &self.handlers, now) => {
                return Some(Step::ContinueCallback);
            }
            None if !self.blocks_client(consumer)
                && let Some(callback) = consumer.client.take_callback() =>
            {
                let has_partitions = !self.next_callback.insert(callback).1.is_empty();
                return Some(Step::BeginCallback { has_partitions });
            }
            _ => {}
        }
        Some(match self.state {
            State::Polling(kind) if kind == PassKind::Resumed || !self.may_shut_down(consumer) => Step::Poll(kind),
            State::Polling(_) => Step::ContinueLoop,
            State::InCallback if self.callback.is_none() => Step::ContinueLoop,
            State::Working if !self.handlers.is_running() => Step::ContinueLoop,
            State::Committing | State::HandingOver if !consumer.client.is_committing() => Step::ContinueLoop,
            State::Starting(_) if self.stopping.is_some() => Step::Exit(Exit::Closed),
            State::Sleeping(_) if self.stopping.is_some() => Step::ContinueLoop,
            state if state.deadline() > now => return None,
            State::ShuttingDown(_) => Step::Close,
            State::Exiting(_) => Step::Exit(self.stopping.unwrap_or(Exit::Closed)),
            _ => Step::ContinueLoop,
        })
    }

    pub fn continue_loop(&mut self, consumer: &mut Consumer, cx: &mut Context) {
        self.state = match self.state {
            State::Polling(_) => self.shut_down(consumer, cx),
            State::Waiting(_) => State::Polling(PassKind::Woken),
            State::InCallback => State::Polling(PassKind::Resumed),
            State::HandingOver if self.handlers.waiting == 0 => State::Polling(PassKind::First),
            State::HandingOver => State::Preparing(cx.now + self.handlers.costs.batch_time()),
            State::Preparing(_) if self.is_inline() => self.start_handler(cx),
            State::Preparing(_) => {
                self.handlers.start(i64::MAX, cx);
                self.end_batch(consumer, cx.now)
            }
            State::Working if self.handlers.retries_in_place() => self.start_handler(cx),
            State::Working => {
                if let Some(outcome) = self.handlers.setback.take() {
                    self.backoff.take(outcome, &mut self.handlers, consumer, cx);
                }
                if Self::drops_batch(consumer) || self.stops_immediately() {
                    consumer.fetcher.rewind(self.handlers.abandon(0));
                }
                let commits = self.handlers.waiting == 0 || self.pool.commit_each_record;
                if commits { self.end_batch(consumer, cx.now) } else { self.start_handler(cx) }
            }
            State::Committing if self.is_inline() => {
                // An exception ends the loop over the batch.
                if matches!(self.stopping, Some(Exit::Fatal(_))) || self.stops_immediately() {
                    consumer.fetcher.rewind(self.handlers.abandon(0));
                }
                if self.handlers.waiting > 0 { self.start_handler(cx) } else { self.between_polls(consumer, cx) }
            }
            State::Committing => self.between_polls(consumer, cx),
            State::Sleeping(_) if self.backoff.end_sleep(cx) => self.between_polls(consumer, cx),
            State::Starting(_) => {
                self.report_probe(Ready::Consuming, Probe::Consuming, cx);
                State::Polling(PassKind::First)
            }
            _ => State::Polling(PassKind::First),
        };
    }

    fn between_polls(&mut self, consumer: &Consumer, cx: &mut Context) -> State {
        let idle = self.idles(consumer).then(|| self.pool.idle_time(&consumer.config, cx.now - consumer.poll.began));
        let sleep = self.backoff.begin_sleep(cx).or(idle).unwrap_or_default();
        if sleep > Time::ZERO { State::Sleeping(cx.now + sleep) } else { State::Polling(PassKind::First) }
    }

    /// Whether it sleeps before each poll.
    pub fn idles(&self, consumer: &Consumer) -> bool {
        self.pool.idle_between_polls > Time::ZERO && !consumer.client.assigned().is_empty()
    }

    /// Whether the batch ends after the record in hand, as the application is stopping.
    pub fn stops_immediately(&self) -> bool {
        self.stopping.is_some() && (self.pool.immediate_stop || self.pool.config.policies.fetch.rebalance_drops_batch)
    }

    /// Whether the polling thread does the work itself.
    pub fn is_inline(&self) -> bool {
        self.handlers.layout() == Layout::Inline
    }

    /// Whether a rebalance ends the batch after the record in hand.
    fn drops_batch(consumer: &Consumer) -> bool {
        consumer.config.policies.fetch.rebalance_drops_batch && !consumer.client.is_steady()
    }

    pub fn start_handler(&mut self, cx: &mut Context) -> State {
        self.handlers.start(if self.pool.commit_each_record { 1 } else { i64::MAX }, cx);
        State::Working
    }

    /// `poll()` has returned, and what it returned has been dealt with.
    fn end_batch(&mut self, consumer: &mut Consumer, now: Time) -> State {
        let finished = std::mem::take(&mut self.handlers.counts.finished);
        let has_worked = if self.is_inline() { finished > 0 } else { std::mem::take(&mut self.uncommitted) };
        self.acks.pending += finished;
        let worth_committing = self.acks.take_commit(has_worked, matches!(self.state, State::Polling(_)), now)
            && !consumer.config.policies.commit.before_handover;
        self.commits += i64::from(worth_committing);
        match consumer.config.commit {
            _ if !worth_committing => {}
            // A partition's own handler does the waiting, and tries once.
            CommitMode::Sync if !self.handlers.awaits_commits => consumer.client.commit_sync(now),
            CommitMode::Sync | CommitMode::Async => consumer.client.commit_async(now),
            CommitMode::Auto => {}
        }
        State::Committing
    }

    pub fn finish_handlers(&mut self, consumer: &mut Consumer, cx: &mut Context) {
        let was_full = self.queue_is_full() || !self.paused.is_empty();
        self.handlers.finish(|cx| consumer.commit_returns(cx), cx);
        if self.handlers.setback == Some(Outcome::Exit) {
            self.stop(Exit::GaveUp);
        }
        if !self.is_inline() {
            self.handlers.start(i64::MAX, cx);
            let has_new_work_to_commit =
                consumer.config.commit != CommitMode::Auto && !std::mem::replace(&mut self.uncommitted, true);
            if was_full || has_new_work_to_commit {
                self.wake_poll();
            }
        }
    }

    fn queue_is_full(&self) -> bool {
        self.handlers.waiting >= i64::from(self.pool.queue.max(1))
    }

    /// The offsets to commit: each position, less what the application has not dealt with as far as its client can
    /// tell. A commit that is sent `after_poll` covers the batch that has just been returned.
    pub fn committable(
        &mut self,
        after_poll: bool,
        consumer: &Consumer,
        cx: &mut Context,
    ) -> Vec<(PartitionId, Offset)> {
        let (policies, mut positions) = (consumer.config.policies, consumer.fetcher.positions());
        let automatic = consumer.config.commit == CommitMode::Auto && self.pool.workers == 0;
        let is_early = after_poll || policies.commit.committable == Committable::Delivered;
        if automatic && is_early || policies.commit.before_handover {
            return positions;
        }
        self.handlers.report_progress(cx.now, cx);
        let awaits_next_poll = automatic
            && policies.commit.committable == Committable::NextPoll
            && policies.commit.timer == CommitTimer::Background;
        let last_batch: &[OffsetRange] = if awaits_next_poll { &consumer.poll.batch } else { &[] };
        for range in self.handlers.unfinished().chain(last_batch) {
            if let Ok(place) = positions.binary_search_by_key(&range.partition, |&(partition, _)| partition) {
                positions[place].1 = positions[place].1.min(range.from);
            }
        }
        positions
    }

    pub fn poll(&mut self, kind: PassKind, consumer: &mut Consumer, cx: &mut Context) -> Step {
        if kind == PassKind::First {
            consumer.begin_poll(self.next_subscription.take(), cx);
        }
        let (outcome, no_offset) = consumer.begin_pass(kind, cx);
        if no_offset {
            self.stop(Exit::NoOffset);
        }
        if let PollOutcome::Callback(callback, partitions) = outcome {
            self.next_callback = Some((callback, partitions));
        }
        Step::Polled
    }

    pub fn polled(&mut self, consumer: &mut Consumer, cx: &mut Context) -> Step {
        consumer.continue_pass(cx);
        if let Some((_, partitions)) = &self.next_callback {
            self.state = State::InCallback;
            return Step::BeginCallback { has_partitions: !partitions.is_empty() };
        }
        if consumer.poll.updates_positions.is_some() { Step::TakeRecords } else { Step::EndPass }
    }

    /// Returns the next step if there are no records.
    pub fn take_records(&mut self, consumer: &mut Consumer, cx: &mut Context) -> Option<Step> {
        let while_paused = self.backoff.take_while_paused(cx.now);
        let most = match self.handlers.layout() {
            _ if while_paused.is_some() => while_paused.filter(|&kept| kept > 0),
            // An application with workers pauses its partitions while their queue is full, and polls on.
            Layout::Workers(_) if self.queue_is_full() => None,
            Layout::PerPartition => {
                self.pause_full_partitions(consumer, cx);
                Some(PARTITION_QUEUE)
            }
            _ => Some(consumer.config.max_poll_records.into()),
        };
        let first = consumer.fetcher.first_fetch_records();
        // Java's background thread wakes the application as soon as it has buffered one partition's records.
        let woken_by_first = consumer.poll.pass == PassKind::RecordsArrived && consumer.client.polls_asynchronously();
        // A batch for each partition is played only where the work outweighs the commit.
        let by_partition = consumer.config.policies.fetch.batch_per_partition
            && first as f64 * self.pace.per_record >= self.pace.per_batch;
        consumer.take_records(most.map(|most| if woken_by_first || by_partition { most.min(first) } else { most }), cx);
        // What was kept is gone if its partition was revoked.
        if while_paused.is_none_or(|kept| kept > 0 && consumer.poll.batch.is_empty()) {
            consumer.send_fetches(cx);
        }
        if consumer.fetcher.lacks_positions() || !self.paused.is_empty() {
            consumer.finish_long_polls(cx);
        }
        if consumer.poll.batch.is_empty() {
            return Some(Step::EndPass);
        }
        self.handlers.push(&consumer.poll.batch);
        if std::mem::take(&mut self.acks.was_refused) {
            self.commits += 1;
            consumer.client.commit_async(cx.now);
        }
        self.state = if consumer.config.policies.commit.before_handover {
            self.commits += 1;
            consumer.client.commit_sync(cx.now);
            State::HandingOver
        } else {
            State::Preparing(cx.now + self.handlers.costs.batch_time())
        };
        None
    }

    fn pause_full_partitions(&mut self, consumer: &mut Consumer, cx: &Context) {
        let fetcher = &mut consumer.fetcher;
        let mut queued = vec![0; fetcher.assigned.len()];
        for range in self.handlers.unfinished() {
            fetcher.slot(range.partition).into_iter().for_each(|slot| queued[slot] += range.records());
        }
        for partition in &mut fetcher.assigned {
            partition.withheld &= self.paused.binary_search(&partition.id).is_err();
        }
        let full = (consumer.fetcher.assigned.iter().zip(queued)).filter(|&(one, queued)| {
            !one.withheld && (queued >= PARTITION_QUEUE || consumer.waits_behind_join(one.id, cx))
        });
        self.paused = full.map(|(partition, _)| partition.id).collect();
        consumer.fetcher.withhold(&self.paused);
    }

    /// The client holds these back, so the application cannot resume them.
    pub fn withhold(&mut self, partitions: &[PartitionId], consumer: &mut Consumer) {
        self.paused.retain(|partition| partitions.binary_search(partition).is_err());
        consumer.fetcher.withhold(partitions);
    }

    /// A new assignment resumes every partition.
    pub fn forget_paused(&mut self) {
        self.paused.clear();
    }

    pub fn end_pass(&mut self, consumer: &mut Consumer, cx: &mut Context) {
        let (blocked, times_out) = (consumer.poll.updates_positions.is_none(), consumer.poll.times_out);
        // An empty poll is played to its end only if the application then has something to do.
        let has_routine = !consumer.polls_are_skipped && (self.acks.are_waiting() || self.idles(consumer));
        let must_return = blocked || self.next_subscription.is_some() || self.uncommitted || has_routine;
        let resumes = self.backoff.resumes_at(cx.now).unwrap_or(Time::NEVER);
        self.state = if self.may_shut_down(consumer) {
            self.shut_down(consumer, cx)
        } else if must_return && times_out == cx.now {
            self.end_batch(consumer, cx.now)
        } else {
            State::Waiting(consumer.wait(if must_return { times_out.min(resumes) } else { resumes }, blocked, cx.now))
        };
    }

    /// Has a thread that waits inside `poll()` look again.
    pub fn wake_poll(&mut self) {
        if self.is_waiting() {
            self.state = State::Polling(PassKind::Woken);
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.state, State::Waiting(_))
    }

    /// The client has done something outside `poll()`.
    pub fn notice_client(&mut self, consumer: &mut Consumer, cx: &mut Context) {
        if Self::drops_batch(consumer) {
            self.handlers.interrupt(cx.now, cx);
        }
        if let State::Waiting(until) = self.state
            && let Some(at) = consumer.notices_rebalance_at(cx)
        {
            self.state = State::Waiting(until.min(at));
        } else if consumer.client.wakes_poll() {
            consumer.poll.woken_early = consumer.client.polls_asynchronously() && self.is_waiting();
            self.wake_poll();
        } else if let State::Waiting(until) = self.state {
            self.state = State::Waiting(consumer.wait(until, false, cx.now));
        }
    }

    pub fn begin_callback(&mut self, consumer: &mut Consumer, cx: &mut Context) {
        let begin = |callback| RunningCallback::begin(callback, self.pool, consumer, &mut self.handlers, cx);
        self.callback = self.next_callback.take().map(begin);
    }

    /// Returns the next step if the callback has returned.
    pub fn continue_callback(&mut self, consumer: &mut Consumer, cx: &mut Context) -> Option<Step> {
        let returned =
            self.callback.take_if(|running| running.advance(self.pool, &mut self.chance, consumer, &self.handlers, cx));
        let RunningCallback { callback, partitions, .. } = returned?;
        if callback == Callback::Assign {
            cx.push(Effect::Acquired(partitions.clone()));
            consumer.loops.restart(cx.now, cx.cluster.brokers(&consumer.config));
        }
        cx.trace(Event::CallbackEnded { consumer: cx.id, callback, partitions: partitions.to_vec() });
        consumer.client.callback_done(cx.now);
        if !partitions.is_empty() {
            self.report_probe(Ready::Assigned, Probe::Readiness, cx);
        }
        Some(Step::NoticeClient)
    }

    fn report_probe(&self, watched_under: Ready, probe: Probe, cx: &mut Context) {
        if self.pool.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.ready == watched_under) {
            cx.push(Effect::Probe(probe));
        }
    }

    /// The process was paused `since` then, and what the thread was doing takes that much longer.
    pub fn resume(&mut self, since: Time, now: Time) {
        self.handlers.resume(since, now);
        self.callback.iter_mut().for_each(|running| running.delay(now - since));
        if let State::Starting(at) | State::Preparing(at) | State::ShuttingDown(at) = &mut self.state {
            *at += now - since;
        }
        self.wake_poll();
    }

    /// The commit before a hand-over has failed, so the call returns the error in place of its record.
    pub fn fail_handover(&mut self, error: ErrorCode, cx: &mut Context) {
        self.handlers.abandon((self.handlers.waiting - 1).max(0));
        self.take_error(error, cx);
    }

    /// The library has handed an error to the loop, unless that is over.
    pub fn take_error(&mut self, error: ErrorCode, cx: &mut Context) {
        if self.stopping.is_none() {
            cx.trace(Event::ClientError { consumer: cx.id, error });
            if self.pool.on_client_error == OnCommitFailure::Exit {
                self.stop(Exit::Fatal(error));
            }
        }
    }

    /// The first reason to stop decides how the process exits.
    pub fn stop(&mut self, exit: Exit) {
        self.stopping.get_or_insert(exit);
        self.wake_poll();
    }

    fn may_shut_down(&self, consumer: &Consumer) -> bool {
        self.stopping.is_some() && self.callback.is_none() && !consumer.client.finishes_rebalance_first()
    }

    fn shut_down(&mut self, consumer: &mut Consumer, cx: &mut Context) -> State {
        cx.trace(Event::Closing { consumer: cx.id });
        consumer.client.ensure_poll_timer(cx.now);
        let length = self.pool.shutdown_time.draw_time(&mut self.chance);
        if consumer.config.policies.close.revokes_first {
            consumer.client.pause_in_close(length);
            return State::ShuttingDown(cx.now);
        }
        State::ShuttingDown(cx.now + length)
    }

    /// The pace under the `slow` events in force, which do not touch the round trip of a commit.
    pub fn present_pace(&self) -> Pace {
        let (pool, pace, slowdown) = (self.pool, self.pace, self.handlers.costs.factor);
        let extra = slowdown - 1.0;
        if extra == 0.0 {
            return pace;
        }
        let limit = pool.call_timeout.unwrap_or(Time::NEVER).micros_f64();
        let per_record = (pace.per_record + extra * pool.process_time.mean()).min(limit.max(pace.per_record));
        Pace { per_record, per_batch: pace.per_batch + extra * pool.batch_time.mean(), slowdown, ..pace }
    }
}
