//! How one client library differs from another. All are one state machine under these switches, and each switch
//! decides one thing, so no code has to ask which client it is.

use crate::{Dialect, Time, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policies {
    pub membership: MembershipPolicy,
    pub commit: CommitPolicy,
    pub fetch: FetchPolicy,
    pub close: ClosePolicy,
    pub errors: ErrorPolicy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MembershipPolicy {
    pub heartbeats: Heartbeats,
    /// The rebalance callbacks run on the thread that sends them.
    pub callbacks_block_client: bool,
    pub heartbeat_after_join: HeartbeatAfterJoin,
    /// A classic heartbeat that did not reach the coordinator is sent again after a backoff, not a whole interval.
    pub retries_heartbeats: bool,
    pub session_clock: SessionClock,
    /// When that clock runs out, the client declares its partitions lost by itself.
    pub gives_up_when_cut_off: bool,
    /// Once this many connections to the coordinator have failed in a row, it gives everything up and joins again.
    pub rejoins_after_failures: Option<u32>,
    /// The wait before it looks for a lost coordinator, if that is not the usual back-off.
    pub lookup_backoff: Option<Time>,
    /// A refused commit tells it that it has to rejoin, as a heartbeat does.
    pub learns_from_commits: bool,
    /// It drops its member id only when a join is refused, and not when a heartbeat is.
    pub rejoins_with_refused_id: bool,
    /// Without one, a member that was evicted runs the revoke callback.
    pub has_lost_callback: bool,
    /// The revoke callback also runs before each rejoin or reconciliation that takes nothing away.
    pub revokes_nothing_first: bool,
    /// A JoinGroup has the plain request timeout, though the coordinator may hold it for a rebalance timeout.
    pub join_has_request_timeout: bool,
    /// A SyncGroup waits a session longer than other requests.
    pub sync_waits_a_session: bool,
    pub waits_for_app: WaitsForApp,
    pub poll_limit: PollLimit,
    /// How often the background thread looks at the poll timer, if not every `retry.backoff.ms`.
    pub poll_timer_tick: Option<Time>,
    /// The least time between two joins, unless the member has revoked since. A failed join waits twice as long.
    pub join_gap: Time,
    /// After a failed join or sync it waits this long, and then joins as a new member.
    pub starts_afresh_after: Option<Time>,
    /// The back-off doubles with each failed join.
    pub doubles_join_backoff: bool,
    /// It also backs off when its sync is refused because the next round has begun.
    pub backs_off_between_rounds: bool,
    /// Each generation starts its timers, the metadata's too, and they never drift. So all members' fire together.
    pub timers_keep_step: bool,
    pub dialect: Dialect,
    /// It tells the sticky assignor only what it still owns, which after an eager revoke is nothing.
    pub forgets_revoked: bool,
    /// Its JoinGroup names its generation and partitions under any assignor, and not only a sticky one. Without
    /// those, a follower that joins again has no news for the coordinator, and starts no rebalance.
    pub tells_generation: bool,
    /// Every rebalance stops all partitions, whatever the assignor.
    pub always_eager: bool,
    /// Every member rejoins when it sees new partitions, and not only the leader.
    pub all_watch_metadata: bool,
    /// One timer refreshes its metadata, and another of the same period looks there for new partitions.
    pub watches_cached_metadata: bool,
    /// While a topic that it names does not exist, it asks again after each back-off.
    pub seeks_missing_topics: bool,
    /// The leader asks for metadata before it assigns.
    pub leader_refreshes_metadata: bool,
    /// A static leader that restarts, and has nothing to assign, takes itself to lead and so watches the metadata.
    pub static_leader_leads_on: bool,
    /// Under KIP-848 a revoke begins only in `poll()`, even with no automatic commit to make.
    pub revoke_awaits_poll: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommitPolicy {
    pub committable: Committable,
    /// Which thread watches `auto.commit.interval.ms`.
    pub timer: CommitTimer,
    /// A new assignment restarts that timer.
    pub assignment_restarts_timer: bool,
    /// An automatic commit that may succeed next time brings that timer forward to the end of a backoff.
    pub failure_advances_timer: bool,
    /// The automatic commit comes after each revoke callback, and not before the rebalance.
    pub after_revoke: bool,
    /// The call that returns a record first commits it, and waits for the answer.
    pub before_handover: bool,
    pub mid_join: CommitMidJoin,
    /// How often the application's commit is retried while the coordinator loads. `None` is until its time is up.
    pub retries: Option<u32>,
    /// How long a commit goes on once it has failed or finds no coordinator, if not until its time is up.
    pub retries_for: Option<Time>,
    /// It retries whatever the error, and never looks for another coordinator.
    pub retries_blindly: bool,
    /// An application that commits by itself also does so in its revoke callback.
    pub in_revoke_callback: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FetchPolicy {
    /// Under KIP-848, `poll()` only sends events to a background thread, as in Java's `AsyncKafkaConsumer`.
    pub asynchronous_poll: bool,
    /// Each pass of such a `poll()` waits until its event is handled. With no records it then sleeps until its timeout
    /// or the next heartbeat.
    pub awaits_poll_event: bool,
    /// A classic `poll()` returns no records while it looks for the coordinator.
    pub blocks_on_lookup: bool,
    /// Nor does it during a rebalance, even from kept partitions or when its time is up.
    pub blocks_on_join: bool,
    /// A `poll()` that waits for records sleeps through a refused heartbeat, until a fetch comes back.
    pub only_fetches_wake_poll: bool,
    /// `poll()` asks for missing positions only once the rebalance is over.
    pub positions_await_rebalance: bool,
    /// Fetches go on whatever the application does, until one shared queue is full.
    pub prefetches: bool,
    /// A broker is asked for its drained partitions while records of its others are still buffered.
    pub refills_singly: bool,
    /// It takes a partition's new leader from the old one's answer, with no back-off and no metadata request.
    pub follows_leader_hints: bool,
    /// A callback that waits for the application stops delivery from kept partitions too.
    pub pending_callback_pauses_all: bool,
    /// Each partition has a handler of its own. A revoke waits for those, and a cooperative one that outlasts the
    /// rebalance timeout is an error for the application's loop.
    pub handler_per_partition: bool,
    /// Partitions with a backlog take turns record by record, and not fetch by fetch.
    pub interleaves: bool,
    /// A batch has the records of one partition.
    pub batch_per_partition: bool,
    /// A rebalance ends the batch after the record in hand.
    pub rebalance_drops_batch: bool,
    /// After a long pause, a fetch times out before its answer is read.
    pub times_out_in_pause: bool,
    /// Each partition has a fetch of its own, and giving it up waits for that to come back.
    pub revoke_awaits_fetches: bool,
    /// It has one connection to each broker, so the coordinator's is also that of the fetches from its broker.
    pub shares_connections: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClosePolicy {
    /// The longest that `close()` waits for the coordinator, if `request.timeout.ms` is not shorter.
    pub timeout: Time,
    /// A classic member goes on with its heartbeats during the last revoke callback.
    pub heartbeats_while_revoking: bool,
    /// It looks for a lost coordinator in order to leave.
    pub finds_coordinator: bool,
    /// It waits for the fetches in flight, in order to close their sessions.
    pub awaits_fetches: bool,
    /// A rebalance that it has heard of runs to its end first.
    pub finishes_rebalance: bool,
    /// So does a join that it has sent, with its sync.
    pub finishes_join: bool,
    /// Those waits are inside `close()`, so they come after the application's shutdown.
    pub finishes_in_close: bool,
    /// The application gives its partitions up before its own shutdown, and leaves after that.
    pub revokes_first: bool,
    pub runs_revoke_callback: bool,
}

/// The errors that the library hands to the application's loop, and from which it recovers if the loop goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ErrorPolicy {
    pub poll_timeout: bool,
    /// A join or a sync that gets no answer in time.
    pub timed_out_join: bool,
    /// A join or a sync that finds it evicted while it still holds partitions.
    pub refused_join: bool,
    /// The last of so many failed attempts to join in a row.
    pub failed_joins: Option<u32>,
    /// A heartbeat that finds it evicted, or that it gives up on.
    pub failed_heartbeat: bool,
    /// It backs off before it joins again.
    pub backs_off: bool,
}

impl ErrorPolicy {
    pub const NONE: Self = Self {
        poll_timeout: false,
        timed_out_join: false,
        refused_join: false,
        failed_joins: None,
        failed_heartbeat: false,
        backs_off: false,
    };
}

impl Policies {
    pub const JAVA: Self = Self {
        membership: MembershipPolicy {
            heartbeats: Heartbeats::Background,
            callbacks_block_client: false,
            heartbeat_after_join: HeartbeatAfterJoin::Interval,
            retries_heartbeats: true,
            session_clock: SessionClock::FromLastAnswer,
            gives_up_when_cut_off: false,
            rejoins_after_failures: None,
            lookup_backoff: None,
            learns_from_commits: true,
            rejoins_with_refused_id: false,
            has_lost_callback: true,
            revokes_nothing_first: false,
            join_has_request_timeout: false,
            sync_waits_a_session: false,
            waits_for_app: WaitsForApp::Join,
            poll_limit: PollLimit::Leave,
            poll_timer_tick: None,
            join_gap: Time::ZERO,
            starts_afresh_after: None,
            doubles_join_backoff: false,
            backs_off_between_rounds: false,
            timers_keep_step: false,
            dialect: Dialect::Kafka,
            forgets_revoked: false,
            tells_generation: true,
            always_eager: false,
            all_watch_metadata: false,
            watches_cached_metadata: false,
            seeks_missing_topics: true,
            leader_refreshes_metadata: false,
            static_leader_leads_on: true,
            revoke_awaits_poll: true,
        },
        commit: CommitPolicy {
            committable: Committable::NextPoll,
            timer: CommitTimer::InPoll,
            assignment_restarts_timer: true,
            failure_advances_timer: true,
            after_revoke: false,
            before_handover: false,
            mid_join: CommitMidJoin::Fails,
            retries: None,
            retries_for: None,
            retries_blindly: false,
            in_revoke_callback: true,
        },
        fetch: FetchPolicy {
            asynchronous_poll: true,
            awaits_poll_event: false,
            blocks_on_lookup: true,
            blocks_on_join: false,
            only_fetches_wake_poll: false,
            positions_await_rebalance: true,
            prefetches: false,
            refills_singly: false,
            follows_leader_hints: true,
            pending_callback_pauses_all: false,
            handler_per_partition: false,
            interleaves: false,
            batch_per_partition: false,
            rebalance_drops_batch: false,
            times_out_in_pause: true,
            revoke_awaits_fetches: false,
            shares_connections: false,
        },
        close: ClosePolicy {
            timeout: Time::from_secs(30),
            heartbeats_while_revoking: false,
            finds_coordinator: false,
            awaits_fetches: true,
            finishes_rebalance: false,
            finishes_join: false,
            finishes_in_close: false,
            revokes_first: false,
            runs_revoke_callback: true,
        },
        errors: ErrorPolicy::NONE,
    };

    /// The Java client of that release.
    pub fn java(version: Version) -> Self {
        let mut java = Self::JAVA;
        java.membership.static_leader_leads_on = version >= Version::KIP_814;
        java.membership.revoke_awaits_poll = version >= Version(4, 3);
        java.fetch.awaits_poll_event = version < Version(4, 2);
        java.fetch.refills_singly = version < Version(4, 0);
        java.fetch.follows_leader_hints = version >= Version::KIP_951;
        java
    }

    /// Takes the group work out of `poll()`, but for these steps.
    pub const fn rebalancing_in_background(mut self, waits_for_app: WaitsForApp) -> Self {
        self.membership = MembershipPolicy { waits_for_app, retries_heartbeats: false, ..self.membership };
        self.fetch = FetchPolicy {
            asynchronous_poll: false,
            blocks_on_lookup: false,
            positions_await_rebalance: false,
            ..self.fetch
        };
        self
    }

    /// Gives the automatic commits to a background timer, which nothing moves.
    pub const fn committing_in_background(mut self) -> Self {
        let timer = CommitTimer::Background;
        self.commit =
            CommitPolicy { timer, assignment_restarts_timer: false, failure_advances_timer: false, ..self.commit };
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heartbeats {
    Background,
    /// Only when the handler returns, or a fetch comes back empty. The first refusal ends them.
    BetweenRecords,
    /// The client shares an event loop with handlers that do not yield. It does nothing at all during a batch or a
    /// callback, unless the handler waits for something.
    BetweenBatches,
}

/// From when a classic member counts a session of silence from its coordinator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionClock {
    FromLastAnswer,
    /// From the first heartbeat or lookup that is still unanswered, so a pause does not count.
    FromFirstTry,
    None,
}

/// When a classic member sends its first heartbeat in a new generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeartbeatAfterJoin {
    /// A whole interval later, so that all members then beat in phase.
    Interval,
    /// When it was due anyway, or at once if that has passed.
    AsDue,
    AtOnce,
    /// A cooperative member checks this soon for a second round.
    Early(Time),
}

/// What becomes of the application's commit while a classic member joins and syncs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitMidJoin {
    /// At once, without being sent.
    Fails,
    /// It queues behind the join with the generation of that moment, which is usually over by then.
    Queues,
    /// It waits, and carries the new generation.
    Waits,
}

/// Which steps of a rebalance need the application to poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitsForApp {
    /// Joining, syncing and the callbacks.
    Join,
    /// The start of a classic join, even with nothing to revoke, and the callbacks that give partitions up.
    Rejoin,
    Callbacks,
    Nothing,
}

/// What the client does after `max.poll.interval.ms` without a poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PollLimit {
    Leave,
    /// It stops its heartbeats, and leaves only once the application has revoked.
    LeaveAfterRevoke,
    None,
}

/// When a record's offset may be committed automatically.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committable {
    NextPoll,
    /// As soon as it is handed to the application, so a crash can lose it.
    Delivered,
    Processed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitTimer {
    InPoll,
    Background,
}
