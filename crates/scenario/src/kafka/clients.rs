//! The client libraries, as data. To add one, add a [`Profile`].

use std::cmp::Ordering;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use trace::Assignor::{self, CooperativeSticky, Range, RoundRobin, ServerRange, Sticky, Uniform};
use trace::{
    CommitMidJoin, Committable, Dialect, ErrorPolicy, HeartbeatAfterJoin, Heartbeats, Policies, PollLimit,
    SessionClock, Time, WaitsForApp,
};

use super::consumer_properties::{JAVA_INERT, JAVA_PROPERTIES, LIBRDKAFKA_INERT, LIBRDKAFKA_PROPERTIES, LOG_ENDS};
use super::property::PropertyKind::{Assignors, OffsetReset, Whole, Word};
use super::property::{Definition, INT, RESETS, listed, property};
use crate::OnCommitFailure;

/// A client library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Client {
    Java,
    Spring,
    Librdkafka,
    KafkaPython,
    FranzGo,
    Sarama,
    Kafkajs,
    KafkaGo,
    Aiokafka,
}

pub(super) struct Profile {
    /// Clients that are set up in code go by Java's property names.
    base: &'static [Definition],
    /// Where its defaults differ from those of `base`. An empty one is unset.
    defaults: &'static [(&'static str, &'static str)],
    /// Properties of `base` that it has nothing like. One that is among the `defaults` is fixed at that value.
    lacks: &'static [&'static str],
    /// Properties that `base` has nothing like, or that take other values.
    own: &'static [Definition],
    /// Real properties that change nothing here.
    inert: &'static str,
    assignors: &'static [Assignor],
    pub policies: Policies,
    /// The most records in a poll, if no property says.
    pub batch: u32,
    /// It refuses a heartbeat interval that compares so with the session timeout, and any longer one.
    pub refuses_heartbeat: Option<Ordering>,
    mixes_assignors: bool,
    /// What the loop in its README does with an error.
    pub on_error: OnCommitFailure,
}

const CLASSIC: &[Assignor] = &[Range, RoundRobin, Sticky, CooperativeSticky];

const JAVA: Profile = Profile {
    base: JAVA_PROPERTIES,
    defaults: &[],
    lacks: &[],
    own: &[],
    inert: JAVA_INERT,
    assignors: &Assignor::ALL,
    policies: Policies::JAVA,
    batch: INT as u32,
    refuses_heartbeat: Some(Ordering::Equal),
    mixes_assignors: true,
    on_error: OnCommitFailure::Continue,
};

/// The Go clients heartbeat and commit from goroutines, and never watch the application.
const GO: Policies = {
    let mut go = Policies::JAVA.committing_in_background();
    (go.membership.poll_limit, go.membership.rejoins_with_refused_id) = (PollLimit::None, true);
    (go.fetch.blocks_on_lookup, go.close.finds_coordinator) = (false, true);
    go.close.finishes_join = true;
    (go.commit.after_revoke, go.close.heartbeats_while_revoking) = (true, true);
    go
};

/// In the order of [`Client::ALL`].
static PROFILES: [Profile; Client::ALL.len()] = [
    JAVA,
    // Spring for Apache Kafka 4.2
    Profile { defaults: &[("enable.auto.commit", "false")], ..JAVA },
    // librdkafka 2.15
    Profile {
        base: LIBRDKAFKA_PROPERTIES,
        inert: LIBRDKAFKA_INERT,
        assignors: &[Range, RoundRobin, CooperativeSticky, Uniform, ServerRange],
        policies: {
            let mut it = Policies::JAVA.rebalancing_in_background(WaitsForApp::Callbacks).committing_in_background();
            it.membership.heartbeat_after_join = HeartbeatAfterJoin::AsDue;
            it.membership.gives_up_when_cut_off = true;
            it.membership.poll_timer_tick = Some(Time::from_ms(500));
            it.membership.join_gap = Time::from_secs(1);
            (it.membership.all_watch_metadata, it.membership.leader_refreshes_metadata) = (true, true);
            it.commit.committable = Committable::Delivered;
            (it.commit.after_revoke, it.close.heartbeats_while_revoking) = (true, true);
            it.commit.mid_join = CommitMidJoin::Queues;
            // `RD_KAFKA_REQUEST_DEFAULT_RETRIES`.
            it.commit.retries = Some(2);
            (it.fetch.prefetches, it.fetch.pending_callback_pauses_all) = (true, true);
            it.errors.poll_timeout = true;
            it
        },
        batch: 1,
        refuses_heartbeat: None,
        mixes_assignors: false,
        ..JAVA
    },
    // kafka-python 3
    Profile {
        defaults: &[("partition.assignment.strategy", "range,roundrobin")],
        lacks: &["default.api.timeout.ms", "retry.backoff.max.ms"],
        assignors: CLASSIC,
        policies: {
            let mut it = Policies::JAVA;
            it.membership.callbacks_block_client = true;
            // The heartbeat loop sleeps from one heartbeat to the next.
            (it.membership.poll_timer_tick, it.membership.static_leader_leads_on) = (Some(Time::NEVER), false);
            // A listener cannot wait for the thread that it runs on.
            it.commit.in_revoke_callback = false;
            (it.fetch.blocks_on_join, it.fetch.refills_singly) = (true, true);
            it.fetch.only_fetches_wake_poll = true;
            (it.fetch.follows_leader_hints, it.close.awaits_fetches) = (false, false);
            it
        },
        mixes_assignors: false,
        ..JAVA
    },
    // franz-go 1.22
    Profile {
        defaults: &[
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("max.poll.interval.ms", "60000"),
            ("max.poll.records", ""),
            ("auto.offset.reset", "earliest"),
            ("request.timeout.ms", "10000"),
            ("retry.backoff.ms", "250"),
            ("retry.backoff.max.ms", "5000"),
        ],
        lacks: &["default.api.timeout.ms"],
        own: &[
            property("auto.commit.interval.ms", Whole(100, INT), "5000"),
            property("fetch.max.wait.ms", Whole(10, INT), "5000"),
            property("metadata.max.age.ms", Whole(10, 3_600_000), "300000"),
        ],
        policies: {
            let mut it = GO.rebalancing_in_background(WaitsForApp::Nothing);
            it.membership.heartbeat_after_join = HeartbeatAfterJoin::Early(Time::from_ms(500));
            (it.membership.session_clock, it.membership.gives_up_when_cut_off) = (SessionClock::FromFirstTry, true);
            (it.membership.retries_heartbeats, it.membership.revokes_nothing_first) = (true, true);
            (it.membership.dialect, it.membership.forgets_revoked) = (Dialect::FranzGo, true);
            (it.close.finishes_in_close, it.close.awaits_fetches) = (true, false);
            it.fetch.times_out_in_pause = false;
            (it.commit.mid_join, it.commit.in_revoke_callback) = (CommitMidJoin::Waits, false);
            it.errors = ErrorPolicy { refused_join: true, failed_heartbeat: true, backs_off: true, ..it.errors };
            it
        },
        refuses_heartbeat: Some(Ordering::Greater),
        on_error: OnCommitFailure::Exit,
        ..JAVA
    },
    // sarama 1.62
    Profile {
        defaults: &[
            ("partition.assignment.strategy", "range"),
            ("session.timeout.ms", "10000"),
            ("max.poll.interval.ms", "60000"),
            ("metadata.max.age.ms", "600000"),
            ("retry.backoff.ms", "2000"),
        ],
        lacks: &["max.poll.records", "default.api.timeout.ms", "retry.backoff.max.ms"],
        own: &[
            property("auto.offset.reset", Word(LOG_ENDS), "latest"),
            property("auto.commit.interval.ms", Whole(1, INT), "1000"),
            property("fetch.min.bytes", Whole(1, INT), "1"),
            property("fetch.max.wait.ms", Whole(1, INT), "500"),
            property("fetch.max.bytes", Whole(1, INT), "52428800"),
            property("max.partition.fetch.bytes", Whole(1, INT), "1048576"),
        ],
        assignors: CLASSIC,
        policies: {
            let mut it = GO.rebalancing_in_background(WaitsForApp::Nothing);
            // `Metadata.Retry`: three more tries, 250 ms apart.
            (it.membership.session_clock, it.membership.rejoins_after_failures) = (SessionClock::None, Some(4));
            (it.membership.retries_heartbeats, it.membership.lookup_backoff) = (true, Some(Time::from_ms(250)));
            it.membership.heartbeat_after_join = HeartbeatAfterJoin::AsDue;
            (it.membership.learns_from_commits, it.membership.has_lost_callback) = (false, false);
            (it.membership.join_has_request_timeout, it.membership.backs_off_between_rounds) = (true, true);
            (it.membership.leader_refreshes_metadata, it.membership.static_leader_leads_on) = (true, false);
            (it.membership.watches_cached_metadata, it.membership.dialect) = (true, Dialect::Sarama);
            (it.commit.committable, it.commit.mid_join) = (Committable::Processed, CommitMidJoin::Waits);
            // `Offsets.Retry`, likewise.
            it.commit.retries_for = Some(Time::from_ms(750));
            (it.fetch.handler_per_partition, it.fetch.shares_connections) = (true, true);
            (it.close.revokes_first, it.close.awaits_fetches) = (true, false);
            (it.errors.timed_out_join, it.errors.refused_join) = (true, true);
            // `Rebalance.Retry.Max` is 4.
            it.errors.failed_joins = Some(5);
            it
        },
        batch: 1,
        on_error: OnCommitFailure::Exit,
        ..JAVA
    },
    // KafkaJS 2.2
    Profile {
        defaults: &[
            ("partition.assignment.strategy", "roundrobin"),
            ("session.timeout.ms", "30000"),
            ("max.poll.interval.ms", "60000"),
            ("auto.commit.interval.ms", ""),
            ("isolation.level", "read_committed"),
            ("fetch.max.wait.ms", "5000"),
            ("fetch.max.bytes", "10485760"),
            ("retry.backoff.ms", "300"),
            ("retry.backoff.max.ms", "30000"),
        ],
        lacks: &["max.poll.records", "group.instance.id", "default.api.timeout.ms"],
        assignors: &[RoundRobin],
        policies: {
            let mut it = Policies::JAVA;
            it.membership.heartbeats = Heartbeats::BetweenRecords;
            it.membership.heartbeat_after_join = HeartbeatAfterJoin::AtOnce;
            (it.membership.poll_limit, it.membership.session_clock) = (PollLimit::None, SessionClock::None);
            // `isRebalancing` is also true of NOT_COORDINATOR.
            (it.membership.rejoins_after_failures, it.commit.retries_for) = (Some(1), Some(Time::ZERO));
            (it.membership.doubles_join_backoff, it.membership.backs_off_between_rounds) = (true, true);
            (it.membership.always_eager, it.membership.tells_generation) = (true, false);
            (it.membership.all_watch_metadata, it.membership.leader_refreshes_metadata) = (true, true);
            it.commit.committable = Committable::Processed;
            it.commit.in_revoke_callback = false;
            (it.close.finishes_rebalance, it.close.awaits_fetches) = (true, false);
            (it.fetch.blocks_on_lookup, it.fetch.follows_leader_hints) = (false, false);
            it.fetch.pending_callback_pauses_all = true;
            (it.fetch.batch_per_partition, it.fetch.rebalance_drops_batch) = (true, true);
            it
        },
        ..JAVA
    },
    // kafka-go 0.4.51, through its `Reader`
    Profile {
        defaults: &[
            ("partition.assignment.strategy", "range,roundrobin"),
            ("session.timeout.ms", "30000"),
            ("max.poll.interval.ms", "30000"),
            ("auto.commit.interval.ms", ""),
            ("fetch.max.wait.ms", "10000"),
            ("max.partition.fetch.bytes", "1000000"),
            // Each partition has a fetch of its own.
            ("fetch.max.bytes", "2147483647"),
            ("request.timeout.ms", "5000"),
            ("retry.backoff.ms", "5000"),
            ("retry.backoff.max.ms", "1000"),
            ("metadata.max.age.ms", ""),
        ],
        lacks: &[
            "group.instance.id",
            "max.poll.records",
            "fetch.max.bytes",
            "request.timeout.ms",
            "default.api.timeout.ms",
            "retry.backoff.max.ms",
        ],
        own: &[property("auto.offset.reset", Word(LOG_ENDS), "earliest")],
        assignors: &[Range, RoundRobin],
        policies: {
            let mut it = GO.rebalancing_in_background(WaitsForApp::Nothing);
            (it.membership.all_watch_metadata, it.membership.leader_refreshes_metadata) = (true, true);
            (it.commit.committable, it.commit.mid_join) = (Committable::Delivered, CommitMidJoin::Waits);
            (it.membership.session_clock, it.membership.rejoins_after_failures) = (SessionClock::None, Some(1));
            (it.membership.learns_from_commits, it.membership.has_lost_callback) = (false, false);
            (it.membership.seeks_missing_topics, it.membership.sync_waits_a_session) = (false, true);
            (it.membership.timers_keep_step, it.membership.dialect) = (true, Dialect::KafkaGo);
            it.membership.tells_generation = false;
            // `commitOffsetsWithRetry` waits 100 ms and 400 ms.
            (it.commit.retries_blindly, it.commit.retries_for) = (true, Some(Time::from_ms(500)));
            (it.commit.assignment_restarts_timer, it.commit.in_revoke_callback) = (true, false);
            (it.fetch.prefetches, it.fetch.follows_leader_hints) = (true, false);
            (it.fetch.times_out_in_pause, it.fetch.revoke_awaits_fetches) = (false, true);
            (it.fetch.interleaves, it.close.awaits_fetches) = (true, false);
            (it.close.finishes_rebalance, it.close.finishes_in_close) = (true, true);
            // `MaxAttempts`.
            it.errors.failed_joins = Some(3);
            it
        },
        batch: 1,
        refuses_heartbeat: None,
        on_error: OnCommitFailure::Exit,
        ..JAVA
    },
    // aiokafka 0.15
    Profile {
        defaults: &[
            ("partition.assignment.strategy", "roundrobin"),
            ("session.timeout.ms", "10000"),
            ("max.poll.records", ""),
            ("request.timeout.ms", "40000"),
        ],
        lacks: &["default.api.timeout.ms", "retry.backoff.max.ms"],
        own: &[property("rebalance.timeout.ms", Whole(1, INT), "")],
        assignors: &[Range, RoundRobin, Sticky],
        policies: {
            let mut it = Policies::JAVA.rebalancing_in_background(WaitsForApp::Nothing).committing_in_background();
            (it.membership.retries_heartbeats, it.membership.all_watch_metadata) = (true, true);
            (it.membership.heartbeats, it.membership.session_clock) =
                (Heartbeats::BetweenBatches, SessionClock::FromFirstTry);
            (it.membership.static_leader_leads_on, it.membership.has_lost_callback) = (false, false);
            (it.membership.join_has_request_timeout, it.membership.tells_generation) = (true, false);
            it.close.runs_revoke_callback = false;
            (it.close.finishes_join, it.close.awaits_fetches) = (true, false);
            (it.commit.committable, it.commit.mid_join) = (Committable::Delivered, CommitMidJoin::Queues);
            (it.commit.failure_advances_timer, it.commit.in_revoke_callback) = (true, false);
            (it.fetch.refills_singly, it.fetch.follows_leader_hints) = (true, false);
            it
        },
        refuses_heartbeat: None,
        on_error: OnCommitFailure::Exit,
        ..JAVA
    },
];

static PROPERTIES: LazyLock<[Vec<Definition>; Client::ALL.len()]> = LazyLock::new(|| {
    Client::ALL.map(|client| {
        let profile = client.profile();
        let is_kept = |name| !profile.lacks.contains(&name) && profile.own.iter().all(|own| own.name != name);
        let kept = profile.base.iter().filter(|definition| is_kept(definition.name)).chain(profile.own);
        let adapted = kept.map(|&definition| {
            let own = profile.defaults.iter().find(|&&(name, _)| name == definition.name);
            let definition = own.map_or(definition, |&(name, default)| property(name, definition.kind, default));
            match definition.kind {
                Assignors { .. } if !client.is_java() => {
                    Definition { kind: Assignors { classes: false }, ..definition }
                }
                OffsetReset if !client.is_java() => Definition { kind: Word(RESETS), ..definition },
                _ => definition,
            }
        });
        adapted.collect()
    })
});

impl Client {
    pub const ALL: [Self; 9] = [
        Self::Java,
        Self::Spring,
        Self::Librdkafka,
        Self::KafkaPython,
        Self::FranzGo,
        Self::Sarama,
        Self::Kafkajs,
        Self::KafkaGo,
        Self::Aiokafka,
    ];

    pub(super) fn profile(self) -> &'static Profile {
        &PROFILES[self as usize]
    }

    /// Whether it is, or wraps, Kafka's own client.
    pub fn is_java(self) -> bool {
        matches!(self, Self::Java | Self::Spring)
    }

    /// What the loop in its README does with an error.
    pub fn on_error(self) -> OnCommitFailure {
        self.profile().on_error
    }

    /// The values that it has for properties that cannot be set.
    pub(super) fn fixed(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let Profile { defaults, lacks, .. } = self.profile();
        defaults.iter().copied().filter(|(name, _)| lacks.contains(name))
    }

    pub fn assignors(self) -> &'static [Assignor] {
        self.profile().assignors
    }

    /// Whether it takes eager and cooperative assignors in one list, as a rollout from one to the other needs.
    pub fn mixes_assignors(self) -> bool {
        self.profile().mixes_assignors
    }

    /// Its properties that the model reads.
    pub fn properties(self) -> &'static [Definition] {
        &PROPERTIES[self as usize]
    }

    pub fn property(self, name: &str) -> Option<&'static Definition> {
        let alias = self == Self::Librdkafka && name == "fetch.message.max.bytes";
        let name = if alias { "max.partition.fetch.bytes" } else { name };
        self.properties().iter().find(|definition| definition.name == name)
    }

    /// Whether a scenario may set it, though it changes nothing here.
    pub fn ignores(self, name: &str) -> bool {
        let Profile { inert, lacks, .. } = self.profile();
        // To play a static member as a dynamic one would change the answer.
        listed(inert, name) || lacks.contains(&name) && name != "group.instance.id"
    }

    /// Every name that it takes, but for whole families such as `ssl.*`.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let inert = self.profile().inert.split_whitespace().filter(|name| !name.ends_with('.'));
        self.properties().iter().map(|definition| definition.name).chain(inert)
    }

    pub(super) fn knows(self, name: &str) -> bool {
        self.property(name).is_some() || self.ignores(name)
    }
}

impl std::fmt::Display for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Whether the Java client takes this property's words only as Kafka spells them. A scenario takes any letter case.
pub fn java_takes_verbatim(name: &str) -> bool {
    matches!(name, "auto.offset.reset" | "isolation.level" | "group.remote.assignor")
}

pub(crate) fn is_consumer_property(name: &str) -> bool {
    Client::ALL.iter().any(|client| client.knows(name))
}

/// Whether the model reads it for some client, which means that its value is no secret.
pub(crate) fn is_modelled(name: &str) -> bool {
    Client::ALL.iter().any(|client| client.property(name).is_some())
}
