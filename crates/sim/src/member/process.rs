//! One member's process: the application, the consumer that it calls, and the faults that hit them.

use std::rc::Rc;

use protocol::Client;
use protocol::client::{ClientSpec, Output, PendingCommit, Skipped};
use protocol::wire::Topics;
use scenario::{OnCommitFailure, Pool, Scenario};
use trace::{Callback, CommitMode, ConsumerConfig, ErrorCode, Event, Exit, Fault, Logs, PoolId, Purpose, Time, stream};

use super::acks::Acks;
use super::application::{Application, State};
use super::consumer::Consumer;
use super::costs::{CostModel, Costs};
use super::effects::{Context, Effect, Probe};
use super::faults::Faults;
use super::handlers::{Handlers, Layout};
use super::retries::Retries;
use super::steps::{Downstream, Input, Step};

pub struct Member<'a> {
    pub application: Application<'a>,
    pub consumer: Consumer,
    faults: Faults,
    /// The rest of what a thread has begun. It comes after the client's outputs, and before any other thread's step.
    unfinished: Option<Step>,
    /// A commit that the client has asked for, and whose offsets have yet to be taken.
    commit: Option<PendingCommit>,
    /// The same, if they are taken only once this poll has returned its records.
    commit_after_poll: Option<PendingCommit>,
    /// The client's deadline as of the last time that all threads had come to rest.
    client_deadline: Time,
}

/// What the members of one pool are started from.
pub struct Template<'a> {
    pub pool_id: PoolId,
    scenario: &'a Scenario,
    seed: u64,
    topics: Topics,
    costs: CostModel,
}

impl<'a> Template<'a> {
    pub fn new(scenario: &'a Scenario, logs: &Logs, pool_id: PoolId, seed: u64) -> Self {
        let pool = scenario.pool(pool_id);
        let (topics, costs) = (pool.topics.as_slice().into(), CostModel::new(pool, scenario, logs));
        Self { pool_id, scenario, seed, topics, costs }
    }

    pub fn pool(&self) -> &'a Pool {
        self.scenario.pool(self.pool_id)
    }
}

impl<'a> Member<'a> {
    pub fn new(name: &str, config: Rc<ConsumerConfig>, template: &Template<'a>, cx: &mut Context) -> Self {
        let (id, pool, scenario) = (cx.id, template.pool(), template.scenario);
        let (pace, chance) = (pool.pace(&config, scenario), |purpose| stream(template.seed, purpose, id.0));
        cx.trace(Event::Started { consumer: id, name: name.to_owned(), pool: template.pool_id, pace: Box::new(pace) });
        cx.trace(Event::Subscribed { consumer: id, topics: pool.topics.clone() });
        let layout = match pool.workers {
            0 if config.policies.fetch.handler_per_partition => Layout::PerPartition,
            0 => Layout::Inline,
            workers => Layout::Workers(workers as usize),
        };
        let costs = Costs::new(template.costs, chance(Purpose::Cost));
        // Finished work starts the next commit, so a worker must not take more at once than a commit lasts.
        let commit = if config.commit == CommitMode::Sync { scenario.broker.log_write } else { Time::NEVER };
        let at_once = scenario.resolution.min(commit / 2);
        let retries = Retries::new(pool, layout, template.seed, chance(Purpose::Failure));
        let (mut handlers, acks) =
            (Handlers::new(layout, pool.call_timeout, at_once, costs, retries), Acks::new(pool.counted_acks(&config)));
        handlers.awaits_commits = layout == Layout::PerPartition && config.commit == CommitMode::Sync;
        let client = Client::new(ClientSpec {
            consumer: id,
            name,
            config: config.clone(),
            topics: template.topics.clone(),
            broker: cx.cluster.config,
            logs: cx.cluster.logs,
            chance: chance(Purpose::Client),
        });
        Self {
            application: Application::new(pool, pace, handlers, acks, chance(Purpose::Lifecycle)),
            consumer: Consumer::new(config, client, pool.poll_timeout),
            faults: Faults::default(),
            unfinished: None,
            commit: None,
            commit_after_poll: None,
            client_deadline: Time::NEVER,
        }
    }

    /// For a stable start: the client was assigned its partitions long ago, and all up to t = 0 has been read.
    pub fn hold_from_start(&mut self, cx: &mut Context) {
        let (consumer, callback, partitions) = (cx.id, Callback::Assign, self.consumer.client.assigned().clone());
        cx.trace(Event::CallbackBegan { consumer, callback, partitions: partitions.to_vec() });
        cx.trace(Event::CallbackEnded { consumer, callback, partitions: partitions.to_vec() });
        self.consumer.assign(&partitions, cx);
        self.consumer.fetcher.start_at_zero();
        cx.push(Effect::Acquired(partitions));
    }

    pub fn has_exited(&self) -> bool {
        self.application.state == State::Exited
    }

    /// Whether the application reads on as before when one of its commits fails.
    pub fn survives_failed_commits(&self) -> bool {
        self.application.pool.on_commit_failure == OnCommitFailure::Continue
            && !self.consumer.config.policies.commit.before_handover
    }

    pub fn is_paused(&self) -> bool {
        self.faults.paused.is_some()
    }

    /// The time as far as the process has lived it.
    pub fn clock(&self, now: Time) -> Time {
        self.faults.paused.map_or(now, |(since, _)| since)
    }

    /// Returns whether any thread may now have something to do.
    #[inline]
    pub fn accept(&mut self, input: Input, cx: &mut Context) -> bool {
        let (now, clock) = (cx.now, self.clock(cx.now));
        let Self { application, consumer, faults, .. } = self;
        match input {
            Input::Start => application.start(now),
            Input::Timer => {}
            Input::Response(correlation, response) => consumer.connection.inbox.push_back((correlation, response)),
            Input::TopicGrew => consumer.client.topic_grew(now),
            Input::Subscribe(topics) => {
                application.next_subscription = Some(topics);
                application.wake_poll();
            }
            Input::Stop => {
                application.stop(Exit::Closed);
                faults.halts_at.get_or_insert(now + application.pool.shutdown_phase);
                if application.stops_immediately() {
                    application.handlers.interrupt(clock, cx);
                }
            }
            Input::Kill(exit) => self.exit(exit, cx),
            Input::Pause(until) => self.pause(until, cx),
            Input::Disconnect(until) => consumer.disconnect(until, cx),
            Input::Block(length) => {
                application.handlers.interrupt(clock, cx);
                application.handlers.block(length);
            }
            Input::DownstreamBegins(downstream) => self.change_downstream(downstream, true, cx),
            Input::DownstreamEnds(downstream) => self.change_downstream(downstream, false, cx),
        }
        !self.has_exited()
    }

    fn pause(&mut self, until: Time, cx: &mut Context) {
        self.report_progress(cx);
        if !self.is_paused() {
            self.consumer.finish_long_polls(cx);
            cx.trace(Event::FaultBegan { consumer: cx.id, fault: Fault::Paused });
            self.note_waiting_poll(cx.now);
        }
        let (_, end) = self.faults.paused.get_or_insert((cx.now, until));
        *end = until.max(*end);
    }

    /// A thread that waits inside `poll()` makes passes that are not played.
    fn note_waiting_poll(&mut self, now: Time) {
        if self.application.is_waiting() {
            self.consumer.poll.last_pass = now;
        }
    }

    fn change_downstream(&mut self, downstream: Downstream, begins: bool, cx: &mut Context) {
        self.application.handlers.interrupt(self.clock(cx.now), cx);
        match downstream {
            Downstream::Failing(share) => self.application.handlers.retries.change_outage(share, begins),
            Downstream::Slow(factor) => {
                self.application.handlers.costs.factor =
                    self.faults.change_slowdown(factor, if begins { 1 } else { -1 });
                cx.trace(Event::PaceChanged { consumer: cx.id, pace: Box::new(self.application.present_pace()) });
            }
        }
    }

    #[inline]
    pub fn end_faults(&mut self, cx: &mut Context) {
        self.consumer.connection.come_up_if_due(&self.consumer.client, cx);
        if let Some((since, _)) = self.faults.paused.take_if(|&mut (_, until)| until <= cx.now) {
            cx.trace(Event::FaultEnded { consumer: cx.id, fault: Fault::Paused });
            self.consumer.fetcher.time_out(cx.now, &self.consumer.config);
            self.consumer.loops.resume(since, cx.now, cx.cluster.brokers(&self.consumer.config));
            if self.consumer.config.policies.fetch.shares_connections {
                self.consumer.hold_overdue_heartbeat(cx);
            }
            self.note_waiting_poll(cx.now);
            self.application.resume(since, cx.now);
        }
    }

    /// The next step of whichever thread has one.
    #[inline]
    pub fn next_step(&mut self, now: Time) -> Option<Step> {
        if self.application.handlers.deadline() <= now {
            Some(Step::HandlersFinish)
        } else if self.faults.halts_at.is_some_and(|at| at <= now) {
            Some(Step::Exit(Exit::ShutdownPhase))
        } else if self.application.blocks_client(&self.consumer) {
            self.application.next_step(&mut self.consumer, now)
        } else if self.client_deadline <= now {
            Some(Step::ClientTimeout)
        } else if self.consumer.connection.has_response() {
            Some(Step::ReadResponse)
        } else {
            self.application.next_step(&mut self.consumer, now)
        }
    }

    /// What has to follow the last step before any other thread runs.
    #[inline]
    pub fn follow_up(&mut self) -> Option<Step> {
        if self.commit.is_some() {
            Some(Step::SendCommit)
        } else if self.consumer.client.peek_output().is_some() && !self.has_exited() {
            Some(Step::CarryOutOutput)
        } else if self.commit_after_poll.is_some() && matches!(self.unfinished, None | Some(Step::EndPass)) {
            Some(Step::SendCommit)
        } else {
            self.unfinished.take()
        }
    }

    #[inline(always)]
    pub fn take(&mut self, step: Step, cx: &mut Context) {
        let Self { application, consumer, unfinished, .. } = self;
        match step {
            Step::HandlersFinish => application.finish_handlers(consumer, cx),
            Step::ClientTimeout => {
                consumer.handle_timeout(cx);
                (self.client_deadline, *unfinished) = (Time::NEVER, Some(Step::NoticeClient));
            }
            Step::ReadResponse => {
                if let Some((correlation, response)) = consumer.connection.inbox.pop_front() {
                    consumer.client.handle_response(cx.now, correlation, response);
                }
                *unfinished = Some(Step::NoticeClient);
            }
            Step::NoticeClient => application.notice_client(consumer, cx),
            Step::CarryOutOutput => self.carry_out_output(cx),
            Step::SendCommit => self.commit(cx),
            Step::Poll(kind) => *unfinished = Some(application.poll(kind, consumer, cx)),
            Step::Polled => *unfinished = Some(application.polled(consumer, cx)),
            Step::TakeRecords => *unfinished = application.take_records(consumer, cx),
            Step::EndPass => application.end_pass(consumer, cx),
            Step::BeginCallback { .. } => application.begin_callback(consumer, cx),
            Step::ContinueCallback => *unfinished = application.continue_callback(consumer, cx),
            Step::ContinueLoop => application.continue_loop(consumer, cx),
            Step::Close => {
                application.state = State::Closing;
                consumer.client.close(cx.now);
            }
            Step::Exit(exit) => self.exit(exit, cx),
        }
    }

    fn carry_out_output(&mut self, cx: &mut Context) {
        let Self { application, consumer, .. } = self;
        let Some(output) = consumer.client.next_output() else { return };
        match output {
            Output::Send { correlation, request } => consumer.send(correlation, request, cx),
            Output::Commit(commit) if commit.after_poll => self.commit_after_poll = Some(commit),
            Output::Commit(commit) => self.commit = Some(commit),
            Output::Assign(partitions) if consumer.fetcher.has_exactly(&partitions) => {}
            Output::Assign(partitions) => {
                consumer.fetcher.sleep_through_resume(cx.now, consumer.client.next_heartbeat(), &consumer.config);
                if consumer.config.policies.fetch.shares_connections {
                    consumer.share_heartbeats_connection(&partitions, cx);
                }
                consumer.assign(&partitions, cx);
                application.forget_paused();
                application.handlers.retries.keep_only(&partitions, cx);
            }
            Output::Withhold(partitions) => {
                consumer.fetcher.catch_up(cx.now, cx.cluster.brokers(&consumer.config));
                application.withhold(&partitions, consumer);
            }
            Output::CommitFailed(error) if consumer.config.policies.commit.before_handover => {
                application.fail_handover(error, cx);
            }
            Output::Error(error) => application.take_error(error, cx),
            Output::Offsets(offsets) => consumer.set_committed(offsets, cx),
            Output::CommitFailed(error) if application.pool.on_commit_failure == OnCommitFailure::Continue => {
                application.acks.was_refused |=
                    error == ErrorCode::RebalanceInProgress && application.pool.repeats_commits();
            }
            Output::CommitFailed(error) | Output::Fatal(error) => application.stop(Exit::Fatal(error)),
            Output::Closed => application.state = State::Exiting(consumer.close_fetch_sessions(cx)),
            Output::Trace(event) => cx.trace(event),
        }
    }

    fn commit(&mut self, cx: &mut Context) {
        let Some(commit) = self.commit.take().or_else(|| self.commit_after_poll.take()) else { return };
        let offsets = self.application.committable(commit.after_poll, &self.consumer, cx);
        self.consumer.send_commit(commit, offsets, cx);
    }

    fn exit(&mut self, exit: Exit, cx: &mut Context) {
        self.report_metrics(cx);
        self.report_progress(cx);
        cx.trace(Event::Exited { consumer: cx.id, exit });
        self.application.state = State::Exited;
    }

    pub fn report_metrics(&self, cx: &mut Context) {
        cx.trace(Event::RecordsLagMax { consumer: cx.id, records: self.consumer.fetcher.lag_max });
    }

    /// Reports the records that the handlers have finished of those in hand.
    pub fn report_progress(&mut self, cx: &mut Context) {
        self.application.handlers.report_progress(self.clock(cx.now), cx);
    }

    /// Once no thread has a step left, asks the client for its next deadline. Returns whether that has come already.
    pub fn client_is_due(&mut self, skips_heartbeats: bool, cx: &Context) -> bool {
        let consumer = &self.consumer;
        let deadline =
            consumer.client.deadline(Skipped { heartbeats: skips_heartbeats, commits: consumer.skips_commits() });
        self.client_deadline = if consumer.has_fetch_loops() { self.next_turn(deadline, cx) } else { deadline };
        self.client_deadline <= cx.now && !self.application.blocks_client(&self.consumer)
    }

    /// When a client that has no timer gets round to what is `due`: after a record, or a fetch that brings none.
    fn next_turn(&self, due: Time, cx: &Context) -> Time {
        let Self { application, consumer, .. } = self;
        let brokers = cx.cluster.brokers(&consumer.config);
        let is_reading = consumer.client.is_steady();
        let at_latest = match application.state {
            State::Preparing(until) | State::Sleeping(until) => due.max(until),
            State::Working => application.handlers.next_gap(due),
            State::Waiting(_)
                if is_reading && (!consumer.polls_are_skipped || consumer.fetcher.assigned.is_empty()) =>
            {
                due + brokers.longest_wait()
            }
            _ => return due,
        };
        if !is_reading || due > application.deadline() {
            return at_latest;
        }
        let is_in_hand = |partition| application.handlers.has_work_for(&[partition]);
        at_latest.min(consumer.loops.next_empty(due.max(cx.now), &consumer.fetcher, is_in_hand, brokers))
    }

    /// Reports what can be seen from outside, and sets the timer for what comes next, or for `at_latest`.
    pub fn sleep(&mut self, at_latest: Time, cx: &mut Context) {
        if !self.is_paused() {
            self.faults.set_awaits_coordinator(self.awaits_coordinator(), cx);
        }
        if self.liveness_deadline() <= cx.now {
            self.faults.liveness_failed = true;
            cx.trace(Event::LivenessFailed { consumer: cx.id });
            cx.push(Effect::Probe(Probe::LivenessFailed));
        }
        let at_latest = at_latest.min(self.faults.halts_at.unwrap_or(Time::NEVER));
        let client = if self.application.blocks_client(&self.consumer) { Time::NEVER } else { self.client_deadline };
        let threads = || at_latest.min(self.application.deadline()).min(client);
        let reconnects = self.consumer.connection.down_until.unwrap_or(Time::NEVER);
        let next =
            self.faults.paused.map_or_else(threads, |(_, until)| until).min(reconnects).min(self.liveness_deadline());
        cx.effects.timer = Some(next);
    }

    fn awaits_coordinator(&self) -> bool {
        let (client, state) = (&self.consumer.client, self.application.state);
        let in_commit = client.is_commit_delayed() && (client.is_committing() || state == State::Closing);
        let blocked = in_commit || self.application.is_waiting() && self.consumer.poll_awaits_coordinator();
        blocked && !self.application.handlers.is_running() && !client.assigned().is_empty()
    }

    /// When the liveness probe finds that the application has not polled for too long.
    fn liveness_deadline(&self) -> Time {
        let Some(limit) = self.application.pool.kubernetes.as_ref().and_then(|kubernetes| kubernetes.liveness) else {
            return Time::NEVER;
        };
        let polling = self.application.is_waiting() && !self.is_paused();
        let exempt = self.faults.liveness_failed || matches!(self.application.state, State::Starting(_));
        if polling || exempt { Time::NEVER } else { self.consumer.poll.last_pass + limit }
    }
}
