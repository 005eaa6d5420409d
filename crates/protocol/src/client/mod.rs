//! The consumer client: everything between the application's calls and the coordinator, but not fetching.
//!
//! `handle_*` is its background thread, and `poll`, `commit_*` and `close` are the application's. The two fail
//! separately, and an evicted member does not know it until one of them is told.

mod async_poll;
mod classic;
mod closing;
mod commits;
mod committing;
mod consumer;
mod core;
mod link;
mod metadata;
mod poll;
mod races;
mod routine;
mod stable_start;

use std::rc::Rc;
use std::sync::Arc;

use rand::{Rng, RngExt};
use trace::{
    Api, BrokerConfig, Callback, CommitTimer, ConsumerConfig, ConsumerId, ErrorCode, Logs, PartitionId, Protocol,
    Stream, Time, Trigger, WaitsForApp,
};

use self::classic::ClassicMembership;
use self::closing::Closing;
use self::commits::Reason;
use self::consumer::ConsumerMembership;
use self::core::Core;
pub use self::core::{Output, PendingCommit};
use self::link::{Due, Sent};
pub use self::poll::{Pass, PassKind, PollOutcome};
pub use self::races::JoinRace;
pub use self::routine::Series;
pub use self::stable_start::StartingState;
use crate::member_ids::MemberIds;
use crate::wire::{MemberId, Partitions, Request, Response, Topics};

/// Each host's share of `timer_slack`. No two are late alike, so heartbeats that a rebalance lined up slowly part again.
const SLACK_SPREAD: std::ops::Range<f64> = 0.5..1.5;

#[derive(Debug)]
pub struct Client {
    core: Core,
    membership: Membership,
    closing: Option<Closing>,
    /// `close()` has been called, and waits for a rebalance.
    is_to_close: bool,
    pause_in_close: Time,
    connect_time: Time,
    started: bool,
    /// Set if the last OffsetFetch failed: there is no other before this time.
    offset_fetch_backoff: Option<Time>,
}

#[derive(Debug)]
enum Membership {
    Classic(ClassicMembership),
    Consumer(ConsumerMembership),
}

/// What the driver takes as read, so that the client needs no timer for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Skipped {
    pub heartbeats: bool,
    pub commits: bool,
}

/// What a client is built from.
pub struct ClientSpec<'a> {
    pub consumer: ConsumerId,
    /// Stands for `{member}` in its ids.
    pub name: &'a str,
    pub config: Rc<ConsumerConfig>,
    pub topics: Topics,
    pub broker: &'a BrokerConfig,
    pub logs: &'a Arc<Logs>,
    pub chance: Stream,
}

impl Client {
    pub fn new(spec: ClientSpec) -> Self {
        let ClientSpec { consumer, name, config, topics, broker, logs, chance } = spec;
        let mut core = Core::new(consumer, name, config, topics, logs, chance);
        let membership = match core.config.protocol {
            Protocol::Classic => Membership::Classic(ClassicMembership::new(&core)),
            Protocol::Consumer => {
                let id = MemberId::new(consumer, "member", core.chance.next_u64());
                Membership::Consumer(ConsumerMembership::new(
                    core.identity(id),
                    core.config.policies.fetch.asynchronous_poll,
                ))
            }
        };
        let slack = Time::from_micros_f64(broker.timer_slack.micros_f64() * core.chance.random_range(SLACK_SPREAD));
        let slack = if core.config.policies.membership.timers_keep_step { Time::ZERO } else { slack };
        core.heartbeat_period = slack + core.config.heartbeat(broker);
        Self {
            core,
            membership,
            closing: None,
            is_to_close: false,
            pause_in_close: Time::ZERO,
            connect_time: broker.connect_time,
            started: false,
            offset_fetch_backoff: None,
        }
    }

    pub(crate) fn pin_ids(&mut self, all: &mut MemberIds, ids: &[String], members: u32) {
        let core = &self.core;
        all.pin(core.consumer, ids, members);
        // Under KIP-848 a client makes its own.
        if let Membership::Consumer(membership) = &mut self.membership
            && let Some(id) = all.next_pinned(core.consumer, Protocol::Consumer)
        {
            *membership = ConsumerMembership::new(core.identity(id), membership.async_poll.is_some());
        }
    }

    pub fn config(&self) -> &ConsumerConfig {
        &self.core.config
    }

    pub fn client_id(&self) -> &Rc<str> {
        &self.core.client_id
    }

    pub fn topics(&self) -> &Topics {
        &self.core.topics
    }

    pub fn assigned(&self) -> &Partitions {
        &self.core.assigned
    }

    /// The next thing that the client wants done.
    #[inline]
    pub fn peek_output(&self) -> Option<&Output> {
        self.core.out.front()
    }

    #[inline]
    pub fn next_output(&mut self) -> Option<Output> {
        self.core.out.pop_front()
    }

    /// Whether it still waits for the answer to that request.
    pub fn awaits(&self, correlation: u32) -> bool {
        self.core.link.awaits_correlation(correlation)
    }

    pub fn subscribe(&mut self, now: Time, topics: Topics) {
        self.core.metadata.drop_pattern();
        if std::mem::replace(&mut self.core.topics, topics) != self.core.topics {
            self.core.metadata.refreshed = now;
            self.subscription_changed();
        }
    }

    fn subscription_changed(&mut self) {
        match &mut self.membership {
            Membership::Classic(classic) => classic.request_rejoin(&mut self.core, Trigger::Subscription),
            Membership::Consumer(consumer) => consumer.subscription_changed(),
        }
    }

    /// A classic leader will see this at its next refresh of the metadata.
    pub fn topic_grew(&mut self, now: Time) {
        if let Membership::Classic(_) = self.membership {
            self.core.metadata.topic_grew(now);
        }
    }

    /// Asks for the committed offsets of partitions with no position. [`Output::Offsets`] brings them.
    pub fn fetch_committed_offsets(&mut self, now: Time, partitions: impl FnOnce() -> Vec<PartitionId>) {
        if self.core.link.is_known()
            && !self.core.link.awaits(Api::OffsetFetch)
            && self.offset_fetch_backoff <= Some(now)
        {
            self.core.send(now, Request::OffsetFetch { partitions: partitions() });
        }
    }

    /// The application waits for as long as [`Client::is_committing`].
    pub fn commit_sync(&mut self, now: Time) {
        self.core.commit(now, Reason::Application, self.core.config.default_api_timeout);
        self.wake_background(now);
    }

    pub fn commit_async(&mut self, now: Time) {
        self.core.commit_async(now, false);
        self.wake_background(now);
    }

    fn wake_background(&mut self, now: Time) {
        if let Membership::Consumer(ConsumerMembership { async_poll: Some(poll), .. }) = &mut self.membership {
            poll.wake_background(now);
        }
    }

    pub fn is_committing(&self) -> bool {
        self.core.commits.blocks_application()
    }

    /// Whether a commit that the application or a rebalance waits for takes more than its round trip.
    pub fn is_commit_delayed(&self) -> bool {
        self.core.commits.is_delayed()
    }

    /// Whether it has asked for committed offsets in vain.
    pub fn is_offset_fetch_delayed(&self) -> bool {
        self.offset_fetch_backoff.is_some()
    }

    /// A callback that needs no `poll()`: the one in `close()`, or one for which the client does not wait for the
    /// application.
    pub fn take_callback(&mut self) -> Option<(Callback, Partitions)> {
        let free = match self.core.config.policies.membership.waits_for_app {
            WaitsForApp::Join | WaitsForApp::Callbacks => false,
            WaitsForApp::Rejoin => self.core.callback.as_ref().is_some_and(|it| it.callback == Callback::Assign),
            WaitsForApp::Nothing => true,
        };
        if free || self.closing.is_some() { self.core.start_callback() } else { None }
    }

    pub fn is_closing(&self) -> bool {
        self.closing.is_some()
    }

    /// Whether the application's shutdown has to wait for a rebalance.
    pub fn finishes_rebalance_first(&self) -> bool {
        !self.core.config.policies.close.finishes_in_close && self.has_rebalance_to_finish()
    }

    /// One that meets errors is given up.
    fn has_rebalance_to_finish(&self) -> bool {
        let Membership::Classic(classic) = &self.membership else { return false };
        let policy = self.core.config.policies.close;
        let is_under_way =
            policy.finishes_rebalance && classic.is_in_round() || policy.finishes_join && self.core.mid_join;
        is_under_way && classic.failures.joins == 0 && self.core.link.is_known()
    }

    /// How long the fetcher holds up a join that follows one which met a loading coordinator.
    pub fn set_rejoin_time(&mut self, time: Time) {
        if let Membership::Classic(classic) = &mut self.membership {
            classic.failures.rejoin_time = time;
        }
    }

    /// Whether the revoke at hand takes only what a cooperative round has moved.
    pub fn revokes_incrementally(&self) -> bool {
        matches!(&self.membership, Membership::Classic(classic) if classic.is_revoking()) && self.closing.is_none()
    }

    /// The handlers of the partitions that are being revoked have outlasted the rebalance timeout.
    pub fn revoke_timed_out(&mut self) {
        if let (Membership::Classic(classic), None) = (&mut self.membership, self.closing) {
            self.core.withhold(self.core.assigned.clone());
            classic.fail(&mut self.core, ErrorCode::RequestTimedOut);
        }
    }

    pub fn callback_done(&mut self, now: Time) {
        self.core.commit_after_callback(now);
        self.core.finish_callback();
        self.advance(now);
    }

    /// It ends with [`Output::Closed`]. On the way, [`Client::take_callback`] gives the last callback.
    pub fn close(&mut self, now: Time) {
        self.is_to_close = true;
        self.begin_closing(now);
        self.advance(now);
    }

    /// A round that it had to finish ends with the sync: it does not take the partitions.
    fn begin_closing(&mut self, now: Time) {
        let is_assigned = self.core.callback.as_ref().is_some_and(|queued| queued.callback == Callback::Assign);
        if !self.core.config.policies.close.finishes_in_close || is_assigned || !self.has_rebalance_to_finish() {
            (self.closing, self.is_to_close) = (Some(Closing::begin(&mut self.core, now, self.pause_in_close)), false);
        }
    }

    /// Has [`Client::close`] wait this long between its revoke and its leave.
    pub fn pause_in_close(&mut self, pause: Time) {
        self.pause_in_close = pause;
    }

    pub fn handle_response(&mut self, now: Time, correlation: u32, response: Response) {
        let Some(sent) = self.core.link.answered(correlation) else { return };
        let is_heeded = sent.api != Api::OffsetCommit || !self.core.config.policies.commit.retries_blindly;
        let moved = is_heeded && response.error() == Some(ErrorCode::NotCoordinator);
        self.answer(now, sent, response);
        if moved {
            self.lose_coordinator(now);
        }
        self.advance(now);
    }

    /// When [`Client::handle_timeout`] is next due.
    pub fn deadline(&self, skipped: Skipped) -> Time {
        let core = &self.core;
        let membership = match &self.membership {
            Membership::Classic(_) if self.has_stopped_beating() => Time::NEVER,
            Membership::Classic(classic) => classic.deadline(core, skipped.heartbeats),
            Membership::Consumer(consumer) => consumer.deadline(core, skipped.heartbeats),
        };
        let in_background = core.config.policies.commit.timer == CommitTimer::Background && !skipped.commits;
        let auto_commit = if in_background { core.commits.next_auto } else { Time::NEVER };
        let closing = self.closing.as_ref().map_or(Time::NEVER, Closing::deadline);
        let timers = membership.min(auto_commit).min(closing).min(self.new_topic_deadline());
        timers.min(core.link.deadline()).min(core.commit_deadline())
    }

    fn new_topic_deadline(&self) -> Time {
        if self.started && self.closing.is_none() { self.core.metadata.new_topic_at() } else { Time::NEVER }
    }

    pub fn handle_timeout(&mut self, now: Time) {
        while let Some(due) = self.core.link.handle_timeout(now) {
            match (due, &mut self.membership) {
                (Due::Lookup, _) => self.core.send(now, Request::FindCoordinator),
                (Due::RequestTimeout, _) => self.lose_coordinator(now),
                (Due::Connected, Membership::Classic(classic)) => classic.reconnected(&mut self.core, now),
                (Due::Connected, Membership::Consumer(_)) => {}
            }
        }
        if self.new_topic_deadline() <= now && self.core.refresh_metadata(now) {
            self.subscription_changed();
        }
        self.core.retry_commit(now);
        if self.core.auto_commit_is_due(now, CommitTimer::Background) {
            let (first, every) = (self.core.commits.next_auto, self.core.auto_commit_interval());
            self.core.commits.next_auto = first.next_on_grid(every, now + Time(1));
            if self.is_steady() {
                self.core.commit_async(now, false);
            }
        }
        let beating = !self.has_stopped_beating();
        match &mut self.membership {
            Membership::Classic(classic) => {
                if beating && classic.handle_timeout(&mut self.core, now) {
                    self.lose_coordinator(now);
                }
            }
            Membership::Consumer(consumer) => consumer.handle_timeout(&mut self.core, now),
        }
        self.advance(now);
    }

    /// A classic Java consumer stops its heartbeat thread before the last revoke callback.
    fn has_stopped_beating(&self) -> bool {
        self.closing.is_some_and(|closing| closing.step != closing::Step::Committing)
            && !self.core.config.policies.close.heartbeats_while_revoking
    }

    /// The first poll starts everything.
    fn start(&mut self, now: Time) {
        if !std::mem::replace(&mut self.started, true) {
            self.core.link.start(now);
            self.core.restart_auto_commit_timer(now);
            self.core.refresh_metadata(now);
        }
    }

    /// What the background may do about the group.
    fn advance(&mut self, now: Time) {
        if self.is_to_close
            && let Membership::Classic(classic) = &mut self.membership
        {
            classic.advance(&mut self.core, now, false);
            self.begin_closing(now);
        }
        match (&mut self.closing, &mut self.membership) {
            (Some(closing), membership) => closing.advance(&mut self.core, now, |core| match membership {
                Membership::Classic(classic) => classic.leave(core, now),
                Membership::Consumer(consumer) => consumer.leave(core, now),
            }),
            (None, Membership::Classic(classic)) => classic.advance(&mut self.core, now, false),
            (None, Membership::Consumer(consumer)) => consumer.advance(&mut self.core, now, false),
        }
    }

    fn answer(&mut self, now: Time, sent: Sent, response: Response) {
        match (sent.api, response) {
            (_, Response::FindCoordinator) => self.core.link.connect(now + self.connect_time),
            (_, Response::OffsetFetch(offsets)) => {
                self.offset_fetch_backoff = None;
                self.core.out.push_back(Output::Offsets(offsets));
            }
            (Api::OffsetFetch, _) => self.offset_fetch_backoff = Some(now + self.core.backoff(0)),
            (api, response) => {
                if api == Api::OffsetCommit {
                    self.core.commit_answered(now, sent.correlation, response.error());
                }
                match &mut self.membership {
                    Membership::Classic(classic) => classic.handle_response(&mut self.core, now, sent, response),
                    Membership::Consumer(consumer) => consumer.handle_response(&mut self.core, now, sent, response),
                }
            }
        }
    }

    /// It keeps its partitions, and consumes them, until a coordinator says otherwise.
    fn lose_coordinator(&mut self, now: Time) {
        let retry_at = now + self.core.lookup_backoff();
        for sent in self.core.link.lose(retry_at) {
            self.answer(now, sent, Response::Error(sent.api, ErrorCode::RequestTimedOut));
        }
        if let Membership::Classic(classic) = &mut self.membership {
            classic.connection_lost(&mut self.core, now);
        }
    }
}
