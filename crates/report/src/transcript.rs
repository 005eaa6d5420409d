//! A trace's events in Kafka's words, one a line: for `--trace` and `trace.csv`.

use std::fmt::Write;

use trace::{
    Callback, Commit, ConsumerId, Event, Exit, Fault, Leg, Logs, Message, PartitionId, PodCause, Setup, Sink, Time,
    Timeout, Trigger, Work,
};

use crate::escape;

/// Words events in the order of a trace, from which it learns the consumers' names.
pub(crate) struct Transcript {
    setup: Setup,
    /// By [`ConsumerId`]: the name and the pool's.
    names: Vec<(String, String)>,
}

pub(crate) struct Entry<'a> {
    pub who: &'a str,
    pub event: String,
    pub detail: String,
}

impl Transcript {
    pub fn new(setup: Setup) -> Self {
        Self { setup, names: Vec::new() }
    }

    pub fn learn(&mut self, event: &Event) {
        if let Event::Started { consumer, name, pool, .. } = event {
            self.names.resize(self.names.len().max(consumer.index() + 1), Default::default());
            self.names[consumer.index()] = (name.clone(), self.setup.pools[pool.index()].clone());
        }
    }

    fn name(&self, consumer: ConsumerId) -> &str {
        self.names.get(consumer.index()).map_or("", |(name, _)| name)
    }

    /// `None` for an event that only feeds a metric.
    pub fn entry(&self, at: Time, event: &Event) -> Option<Entry<'_>> {
        let logs = &*self.setup.logs;
        let named = |word: &str, consumer: &Option<ConsumerId>| {
            consumer.map(|it| format!(", {word} {}", self.name(it))).unwrap_or_default()
        };
        let none = String::new;
        let (word, detail) = match event {
            Event::Message(message) => return Some(self.message(message)),
            Event::RecordsLagMax { .. } => return None,
            Event::Action { label, .. } => ("action", label.clone()),
            Event::Started { .. } => ("started", none()),
            Event::Subscribed { topics, .. } => {
                ("subscribed", topics.iter().map(|&topic| logs.plan(topic).name.as_str()).collect::<Vec<_>>().join(" "))
            }
            Event::PaceChanged { pace, .. } => ("pace", format!("{} a record", Time::from_micros_f64(pace.per_record))),
            Event::FaultBegan { fault, .. } => (fault_words(*fault).0, none()),
            Event::FaultEnded { fault, .. } => (fault_words(*fault).1, none()),
            Event::Retrying { partition, ongoing, .. }
            | Event::WorkerStuck { partition, stuck: ongoing, failing: true, .. } => {
                (if *ongoing { "retrying" } else { "retrying_over" }, logs.name_of(*partition))
            }
            Event::AttemptsFailed { retries, given_up, .. } => {
                ("attempts_failed", format!("retries {retries}, given up {given_up}"))
            }
            Event::HandlerStuck { partition, stuck, .. } | Event::WorkerStuck { partition, stuck, .. } => {
                let (began, ended) = fault_words(Fault::Poisoned);
                (if *stuck { began } else { ended }, logs.name_of(*partition))
            }
            Event::HandlerHung { partition, hung, .. } => {
                let (began, ended) = fault_words(Fault::Blocked);
                (if *hung { began } else { ended }, logs.name_of(*partition))
            }
            Event::JoinTimedOut { .. } => ("join_timed_out", none()),
            Event::ClientError { error, .. } => ("client_error", error.to_string()),
            Event::LivenessFailed { .. } => ("liveness_failed", none()),
            Event::Closing { .. } => ("closing", none()),
            Event::Exited { exit, .. } => ("exited", exit_words(*exit)),
            Event::Rejoining { .. } => ("rejoining", none()),
            Event::Rebalanced { latency, .. } => ("rebalanced", format!("rebalance-latency {latency}")),
            Event::GaveUp { timer, .. } => ("gave_up", timer_key(*timer).to_owned()),
            Event::PodStarted { .. } if at < Time::ZERO => return None,
            Event::PodStarted { cause, .. } => ("pod_started", cause_key(*cause).to_owned()),
            Event::PodStopping { cause, .. } => ("sigterm", cause_key(*cause).to_owned()),
            Event::Rejoined { .. } => ("rejoined", none()),
            Event::CallbackBegan { callback, partitions, .. } => {
                (callback_words(*callback).0, assignment(logs, partitions))
            }
            Event::CallbackEnded { callback, partitions, .. } => {
                (callback_words(*callback).1, assignment(logs, partitions))
            }
            Event::Positioned { partition, offset, reset, .. } => (
                if *reset { "offset_reset" } else { "positioned" },
                format!("{} at offset {offset}", logs.name_of(*partition)),
            ),
            Event::FirstFetch { .. } => ("first_fetch", none()),
            Event::CommitsFailed { error, count: 1, .. } => ("commit_failed", error.to_string()),
            Event::CommitsFailed { error, count, .. } => ("commit_failed", format!("{error}, {count} times")),
            Event::RebalanceStarted { trigger, consumer } => {
                ("rebalance", format!("{}{}", trigger_key(*trigger), named("by", consumer)))
            }
            Event::Generation { generation, members, leader, last } => (
                "generation",
                format!("{generation}, members {members}{}{}", named("leader", leader), named("last", last)),
            ),
            Event::Epoch { epoch } => ("epoch", epoch.to_string()),
            Event::State(state) => ("state", format!("{state:?}")),
            Event::Evicted { timer, since, .. } => ("evicted", format!("{} after {}", timer_key(*timer), at - *since)),
            Event::CoordinatorOutage { ongoing } => (if *ongoing { "moving" } else { "loaded" }, none()),
            Event::Broker { broker, away } => (if *away { "broker_away" } else { "broker_back" }, broker.to_string()),
            Event::Unavailable { partitions, ongoing } => {
                (if *ongoing { "unavailable" } else { "available" }, assignment(logs, partitions))
            }
            Event::Replicas { pool, desired, ready, running } => (
                "replicas",
                format!("{}: desired {desired}, ready {ready}, running {running}", self.setup.pools[pool.index()]),
            ),
            Event::Rollout { pool, finished } => {
                (if *finished { "rolled_out" } else { "rollout" }, self.setup.pools[pool.index()].clone())
            }
            Event::Restarted { pool } => ("restart", self.setup.pools[pool.index()].clone()),
        };
        let who = match (event, concerns(event)) {
            (Event::Action { .. }, _) => "scenario",
            (Event::Replicas { .. } | Event::Rollout { .. } | Event::Restarted { .. }, _) => "kubernetes",
            (Event::Broker { .. } | Event::Unavailable { .. }, _) => "cluster",
            (Event::RebalanceStarted { .. }, _) | (_, None) => "coordinator",
            (_, Some(consumer)) => self.name(consumer),
        };
        Some(Entry { who, event: word.to_owned(), detail })
    }

    fn message(&self, message: &Message) -> Entry<'_> {
        let (arrow, outcome) = match message.leg {
            Leg::Request => ("->", None),
            Leg::Response(error) => ("<-", Some(error.map_or("OK".to_owned(), |error| error.to_string()))),
        };
        let counter = counter(message);
        let details: Vec<String> =
            outcome.into_iter().chain(message.generation.map(|it| format!("{counter} {it}"))).collect();
        Entry {
            who: self.name(message.consumer),
            event: format!("{arrow} {:?}", message.api),
            detail: details.join(", "),
        }
    }
}

/// Which lines to keep.
pub struct Filter {
    /// Names of members or pools. With none, all lines are kept.
    pub members: Vec<String>,
    pub from: Time,
    pub until: Time,
}

/// A sink that hands each line of the transcript, with its newline, to `print`.
pub struct Tracer<Print> {
    transcript: Transcript,
    filter: Filter,
    print: Print,
}

impl<Print: FnMut(&str)> Tracer<Print> {
    pub fn new(setup: Setup, filter: Filter, print: Print) -> Self {
        Self { transcript: Transcript::new(setup), filter, print }
    }

    /// A name in the filter that no consumer has had so far, with some that they have had.
    pub fn unknown_member(&self) -> Option<(&str, String)> {
        let names = &self.transcript.names;
        let unknown = self
            .filter
            .members
            .iter()
            .find(|&wanted| !names.iter().any(|(name, pool)| name == wanted || pool == wanted))?;
        let known: Vec<&str> = names.iter().take(4).map(|(name, _)| name.as_str()).collect();
        Some((unknown, known.join(", ") + if names.len() > known.len() { " and so on" } else { "" }))
    }

    fn keeps(&self, at: Time, event: &Event) -> bool {
        let Filter { members, from, until } = &self.filter;
        let names = concerns(event).and_then(|consumer| self.transcript.names.get(consumer.index()));
        (*from..=*until).contains(&at)
            && (members.is_empty()
                || names.is_some_and(|(name, pool)| members.contains(name) || members.contains(pool)))
    }
}

impl<Print: FnMut(&str)> Sink for Tracer<Print> {
    fn event(&mut self, at: Time, event: Event) {
        self.transcript.learn(&event);
        if self.keeps(at, &event)
            && let Some(Entry { who, event, detail }) = self.transcript.entry(at, &event)
        {
            let line = format!("{:>10.4}  {who:<12}  {event:<25}  {detail}", at.secs_f64());
            (self.print)(&(escape::line(line.trim_end()) + "\n"));
        }
    }

    fn work(&mut self, _: &Work) {}
    fn commit(&mut self, _: &Commit) {}
    fn caught_up(&mut self, _: Time) {}

    fn wants_messages(&self) -> bool {
        true
    }
}

fn concerns(event: &Event) -> Option<ConsumerId> {
    match *event {
        Event::Started { consumer, .. }
        | Event::Subscribed { consumer, .. }
        | Event::PaceChanged { consumer, .. }
        | Event::FaultBegan { consumer, .. }
        | Event::FaultEnded { consumer, .. }
        | Event::HandlerStuck { consumer, .. }
        | Event::WorkerStuck { consumer, .. }
        | Event::Retrying { consumer, .. }
        | Event::AttemptsFailed { consumer, .. }
        | Event::Closing { consumer }
        | Event::Exited { consumer, .. }
        | Event::Rejoining { consumer }
        | Event::Rebalanced { consumer, .. }
        | Event::Rejoined { consumer }
        | Event::CallbackBegan { consumer, .. }
        | Event::CallbackEnded { consumer, .. }
        | Event::Positioned { consumer, .. }
        | Event::FirstFetch { consumer }
        | Event::RecordsLagMax { consumer, .. }
        | Event::LivenessFailed { consumer }
        | Event::GaveUp { consumer, .. }
        | Event::HandlerHung { consumer, .. }
        | Event::JoinTimedOut { consumer }
        | Event::ClientError { consumer, .. }
        | Event::PodStarted { consumer, .. }
        | Event::PodStopping { consumer, .. }
        | Event::CommitsFailed { consumer, .. }
        | Event::Evicted { consumer, .. }
        | Event::Message(Message { consumer, .. }) => Some(consumer),
        Event::RebalanceStarted { consumer, .. } => consumer,
        _ => None,
    }
}

/// As Kafka's tools write partitions: `orders:0,1;refunds:3`.
pub(crate) fn assignment(logs: &Logs, partitions: &[PartitionId]) -> String {
    let mut partitions = partitions.to_vec();
    partitions.sort();
    let mut text = String::new();
    for of_topic in partitions.chunk_by(|&one, &other| logs.topic_of(one) == logs.topic_of(other)) {
        let numbers: Vec<String> = of_topic.iter().map(|&partition| logs.number_of(partition).to_string()).collect();
        let separator = if text.is_empty() { "" } else { ";" };
        let _ = write!(text, "{separator}{}:{}", logs.plan(logs.topic_of(of_topic[0])).name, numbers.join(","));
    }
    text
}

/// What the message's number counts.
pub(crate) fn counter(message: &Message) -> &'static str {
    if message.api == trace::Api::ConsumerGroupHeartbeat { "epoch" } else { "generation" }
}

pub(crate) fn trigger_key(trigger: Trigger) -> &'static str {
    match trigger {
        Trigger::Join => "join",
        Trigger::Leave => "leave",
        Trigger::Evicted(_) => "eviction",
        Trigger::SecondRound => "second_round",
        Trigger::Subscription => "subscription",
        Trigger::Metadata => "metadata",
        Trigger::Rejoin => "rejoin",
        Trigger::Migration => "migration",
    }
}

pub(crate) fn timer_key(timer: Timeout) -> &'static str {
    match timer {
        Timeout::Session => "session_timeout",
        Timeout::Poll => "poll_timeout",
        Timeout::Rebalance => "rebalance_timeout",
        Timeout::FirstJoin => "first_join_timeout",
    }
}

fn cause_key(cause: PodCause) -> &'static str {
    match cause {
        PodCause::Scale => "scale",
        PodCause::Autoscaler => "autoscaler",
        PodCause::Rollout => "rollout",
        PodCause::Restart => "restart",
        PodCause::Drain => "drain",
        PodCause::NodeLoss => "node_loss",
    }
}

fn fault_words(fault: Fault) -> (&'static str, &'static str) {
    match fault {
        Fault::Paused => ("paused", "resumed"),
        Fault::Blocked => ("blocked", "unblocked"),
        Fault::Poisoned => ("poisoned", "poison_over"),
        Fault::Disconnected => ("disconnected", "reconnected"),
        Fault::AwaitingCoordinator => ("awaiting_coordinator", "coordinator_wait_over"),
        Fault::Retrying => ("backing_off", "back_off_over"),
    }
}

fn callback_words(callback: Callback) -> (&'static str, &'static str) {
    match callback {
        Callback::Assign => ("assigning", "assigned"),
        Callback::Revoke => ("revoking", "revoked"),
        Callback::Lost => ("losing", "lost"),
    }
}

fn exit_words(exit: Exit) -> String {
    match exit {
        Exit::Closed => "closed".to_owned(),
        Exit::Crashed => "crashed".to_owned(),
        Exit::Killed => "killed".to_owned(),
        Exit::Fatal(error) => error.to_string(),
        Exit::NoOffset => "no committed offset".to_owned(),
        Exit::GaveUp => "a record ran out of attempts".to_owned(),
        Exit::ShutdownPhase => "halted after the shutdown phase".to_owned(),
    }
}
