//! What the client has under either protocol: its assignment, its callbacks and its way out.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use rand::RngExt;
use trace::{
    Api, Callback, CommitMode, ConsumerConfig, ConsumerId, ErrorCode, Event, Logs, Matcher, Offset, OnClose,
    PartitionId, PollLimit, Stream, Time, Timeout, WaitsForApp,
};

use super::commits::Commits;
use super::link::Link;
use super::metadata::Metadata;
use crate::sets;
use crate::wire::{Identity, MemberId, Partitions, Request, Topics};

/// The coordinator may hold a JoinGroup for a whole rebalance timeout. Java's request waits this much longer.
const JOIN_TIMEOUT_MARGIN: Time = Time::from_secs(5);
/// What a backoff is multiplied by, as in KIP-580.
const BACKOFF_JITTER: std::ops::Range<f64> = 0.8..1.2;

/// What the client wants done, in order.
#[derive(Debug)]
pub enum Output {
    Send {
        correlation: u32,
        request: Request,
    },
    Commit(PendingCommit),
    /// These are the partitions to fetch. Kept ones keep their positions.
    Assign(Partitions),
    /// Deliver nothing from these until the next `Assign`.
    Withhold(Partitions),
    Offsets(Vec<(PartitionId, Option<Offset>)>),
    /// One of the application's own commits failed.
    CommitFailed(ErrorCode),
    /// An error for the application's loop. The client goes on if that does.
    Error(ErrorCode),
    /// `poll()` throws, and the client is of no further use.
    Fatal(ErrorCode),
    Closed,
    Trace(Event),
}

/// An OffsetCommit that has to be sent with the offsets that are committable now.
#[derive(Debug)]
pub struct PendingCommit {
    pub correlation: u32,
    pub member: Identity,
    pub generation: i32,
    /// The offsets are taken only once this poll has returned its records.
    pub after_poll: bool,
}

#[derive(Debug)]
pub struct Core {
    pub consumer: ConsumerId,
    pub config: Rc<ConsumerConfig>,
    pub client_id: Rc<str>,
    pub instance_id: Option<Rc<str>>,
    pub topics: Topics,
    pub metadata: Metadata,
    /// Its id and its generation or epoch, while it has both.
    pub member: Option<(Identity, i32)>,
    /// A classic member, from sending JoinGroup to reading the sync answer.
    pub mid_join: bool,
    pub assigned: Partitions,
    pub callback: Option<Queued>,
    pub link: Link,
    pub commits: Commits,
    pub next_heartbeat: Time,
    /// From one heartbeat to the next, with the timer's slack.
    pub heartbeat_period: Time,
    /// When the poll timer started. It does not run while the application waits inside `poll()`.
    pub last_poll: Option<Time>,
    rejoining: bool,
    /// See [`Client::expect_fetch`](super::Client::expect_fetch).
    pub has_small_fetch: bool,
    pub chance: Stream,
    /// A stream of its own, so that skipping routine commits shifts no other draw.
    pub snapshot_races: Stream,
    pub out: VecDeque<Output>,
}

/// A callback that waits for the application, or that it is running.
#[derive(Debug)]
pub struct Queued {
    pub callback: Callback,
    pub partitions: Partitions,
    /// The assignment once it has run.
    then: Partitions,
    pub running: bool,
}

impl Core {
    pub fn new(
        consumer: ConsumerId,
        name: &str,
        config: Rc<ConsumerConfig>,
        topics: Topics,
        logs: &Arc<Logs>,
        chance: Stream,
    ) -> Self {
        let mut metadata = Metadata::new(logs.clone(), config.metadata_max_age);
        let matches_itself = matches!(config.pattern, Some(Matcher::Client | Matcher::ClientAtStart));
        let topics = if matches_itself { metadata.follow_pattern(&topics) } else { topics };
        let named = |id: &String| Rc::from(id.replace("{member}", name));
        let mut snapshot_races = chance.clone();
        snapshot_races.set_stream(!chance.get_stream());
        Self {
            snapshot_races,
            consumer,
            client_id: config.client_id.as_ref().map_or_else(|| Rc::from("consumer"), named),
            instance_id: config.instance_id.as_ref().map(named),
            config,
            topics,
            metadata,
            member: None,
            mid_join: false,
            assigned: sets::none(),
            callback: None,
            link: Link::new(),
            commits: Commits::default(),
            next_heartbeat: Time::ZERO,
            heartbeat_period: Time::NEVER,
            last_poll: None,
            rejoining: false,
            has_small_fetch: false,
            chance,
            out: VecDeque::new(),
        }
    }

    /// Returns whether the subscription has changed.
    pub fn refresh_metadata(&mut self, now: Time) -> bool {
        if self.config.policies.membership.watches_cached_metadata {
            self.metadata.cache_refreshed.get_or_insert(now);
        }
        let has_changed = self.metadata.refresh(now, &self.topics).map(|topics| self.topics = topics).is_some();
        if self.config.pattern == Some(Matcher::ClientAtStart) {
            self.metadata.drop_pattern();
        }
        has_changed
    }

    pub fn generation(&self) -> Option<i32> {
        self.member.as_ref().map(|&(_, generation)| generation)
    }

    pub fn identity(&self, id: MemberId) -> Identity {
        Identity { id, instance_id: self.instance_id.clone() }
    }

    /// Whether a rebalance gets on only while the application polls.
    pub fn joins_in_poll(&self) -> bool {
        self.config.policies.membership.waits_for_app == WaitsForApp::Join
    }

    pub fn commits_automatically(&self) -> bool {
        self.config.commit == CommitMode::Auto
    }

    pub fn send(&mut self, now: Time, request: Request) {
        let mut timeout = self.config.request_timeout;
        if request.api() == Api::JoinGroup && !self.config.policies.membership.join_has_request_timeout {
            timeout = timeout.max(self.config.rebalance_timeout() + JOIN_TIMEOUT_MARGIN);
        }
        if request.api() == Api::SyncGroup && self.config.policies.membership.sync_waits_a_session {
            timeout += self.config.session_timeout;
        }
        let correlation = self.link.send(request.api(), self.generation(), now + timeout);
        self.out.push_back(Output::Send { correlation, request });
    }

    /// Queues the revoke or lost callback, if there is anything to give up.
    pub fn release(&mut self, callback: Callback, partitions: Partitions) {
        let callback = if self.config.policies.membership.has_lost_callback { callback } else { Callback::Revoke };
        if !partitions.is_empty() {
            self.withhold(partitions.clone());
            self.queue(callback, sets::without(&self.assigned, &partitions), partitions);
        }
    }

    /// Queues a revoke callback with no partitions, if the client has such. Returns whether it has.
    pub fn revoke_nothing(&mut self) -> bool {
        let revokes = self.config.policies.membership.revokes_nothing_first;
        if revokes {
            self.queue(Callback::Revoke, self.assigned.clone(), sets::none());
        }
        revokes
    }

    /// Queues the assign callback, which runs even if it brings nothing new.
    pub fn acquire(&mut self, assignment: Partitions) {
        let added = sets::without(&assignment, &self.assigned);
        self.queue(Callback::Assign, assignment, added);
    }

    pub fn withhold(&mut self, partitions: Partitions) {
        if !partitions.is_empty() {
            self.out.push_back(Output::Withhold(partitions));
        }
    }

    fn queue(&mut self, callback: Callback, then: Partitions, partitions: Partitions) {
        if self.config.policies.fetch.pending_callback_pauses_all {
            self.withhold(self.assigned.clone());
        }
        self.callback = Some(Queued { callback, partitions, then, running: false });
    }

    pub fn start_callback(&mut self) -> Option<(Callback, Partitions)> {
        let queued = self.callback.as_mut().filter(|queued| !queued.running)?;
        queued.running = true;
        Some((queued.callback, queued.partitions.clone()))
    }

    pub fn finish_callback(&mut self) {
        let Some(queued) = self.callback.take() else { return };
        self.assigned = queued.then;
        self.out.push_back(Output::Assign(self.assigned.clone()));
    }

    pub fn set_rejoining(&mut self, rejoining: bool) {
        let consumer = self.consumer;
        if std::mem::replace(&mut self.rejoining, rejoining) != rejoining {
            self.trace(if rejoining { Event::Rejoining { consumer } } else { Event::Rejoined { consumer } });
        }
    }

    pub fn gave_up(&mut self, timer: Timeout) {
        self.trace(Event::GaveUp { consumer: self.consumer, timer });
        if timer == Timeout::Poll && self.config.policies.errors.poll_timeout {
            self.out.push_back(Output::Error(ErrorCode::MaxPollExceeded));
        }
    }

    pub fn trace(&mut self, event: Event) {
        self.out.push_back(Output::Trace(event));
    }

    /// Doubles with each failure up to its maximum, with jitter.
    pub fn backoff(&mut self, failures: u32) -> Time {
        let plain = (self.config.retry_backoff * (1 << failures.min(16))).min(self.config.retry_backoff_max);
        Time::from_micros_f64(plain.micros_f64() * self.chance.random_range(BACKOFF_JITTER)).max(Time::from_ms(1))
    }

    /// The wait before the next attempt to reach the coordinator.
    pub fn lookup_backoff(&mut self) -> Time {
        self.config.policies.membership.lookup_backoff.unwrap_or_else(|| self.backoff(0))
    }

    /// When the background thread finds that the poll timer has run out. It looks with each heartbeat, and every
    /// `tick` after it.
    pub fn poll_deadline(&self, tick: Time) -> Time {
        let Some(last) = self.last_poll.filter(|_| self.config.policies.membership.poll_limit != PollLimit::None)
        else {
            return Time::NEVER;
        };
        let expiry = last + self.config.max_poll_interval;
        let beat = self.next_heartbeat.next_on_grid(self.heartbeat_period, expiry);
        (beat - self.heartbeat_period).next_on_grid(tick, expiry).min(beat)
    }

    /// Whether closing tells the coordinator that the member is gone for good.
    pub fn leaves_on_close(&self) -> bool {
        match self.config.on_close {
            OnClose::Default => self.instance_id.is_none(),
            OnClose::LeaveGroup => true,
            OnClose::RemainInGroup | OnClose::NoLeave => false,
        }
    }
}
