//! The settings that take a word.

use std::collections::BTreeSet;

use scenario::{
    AckMode, Amount, Client, Kind, OnCommitFailure, PodManagement, Pool, Ready, Retry, Scenario, Strategy, Then,
    Trigger,
};
use trace::{CommitMode, Committable, ErrorPolicy, Heartbeats, OffsetReset, OnClose, TopicId};

use super::Home::{self, Application, Autoscaler, Consumer, Kubernetes};
use crate::failures::can_fail;

macro_rules! choices {
    ($($name:ident = $entry:expr;)*) => {
        /// A setting together with its new word.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Choice {
            $($name,)*
        }

        impl Choice {
            pub const ALL: [Self; [$(Self::$name),*].len()] = [$(Self::$name),*];

            /// Where it is set, its name there, the word, and its [effort](super::Change::effort).
            pub(super) fn entry(self) -> (Home, &'static str, &'static str, u32) {
                [$($entry),*][self as usize]
            }
        }
    };
}

choices! {
    CommitAuto = (Application, "commit", "auto", 4);
    CommitAsync = (Application, "commit", "async", 3);
    CommitSync = (Application, "commit", "sync", 4);
    AckBatch = (Application, "ack_mode", "batch", 2);
    AckRecord = (Application, "ack_mode", "record", 2);
    StoreAfterWork = (Consumer, "enable.auto.offset.store", "false", 4);
    ResetEarliest = (Consumer, "auto.offset.reset", "earliest", 2);
    SurviveFailedCommit = (Application, "on_commit_failure", "continue", 4);
    SurviveClientError = (Application, "on_client_error", "continue", 4);
    AwaitInHandlers = (Application, "blocks_event_loop", "false", 7);
    LeaveOnClose = (Application, "on_close", "leave_group", 4);
    BlockRebalanceOnPoll = (Application, "block_rebalance_on_poll", "true", 4);
    ReadyWhenAssigned = (Kubernetes, "ready", "assigned", 4);
    ReadyWhenConsuming = (Kubernetes, "ready", "consuming", 4);
    ReadyWhenStarted = (Kubernetes, "ready", "started", 3);
    StatefulSet = (Kubernetes, "kind", "statefulset", 6);
    RollingUpdate = (Kubernetes, "strategy", "rolling", 2);
    ParallelPods = (Kubernetes, "pod_management", "parallel", 4);
    OneAtATime = (Kubernetes, "disruption_budget", "{max_unavailable=1}", 2);
    ImmediateStop = (Application, "immediate_stop", "true", 1);
    RetryPause = (Application, "errors.retry", "pause", 4);
    RetrySeek = (Application, "errors.retry", "seek", 4);
    SkipAfterRetries = (Application, "errors.then", "skip", 5);
    WatchAllTopics = (Autoscaler, "topics", "", 2);
    TriggerForEachTopic = (Autoscaler, "triggers", "", 2);
    ScalerEarliest = (Autoscaler, "offset_reset_policy", "earliest", 2);
}

impl Choice {
    /// A trigger for every topic. A file has one of the two keys, and refuses the other.
    pub(crate) const TRIGGERS: [Self; 2] = [Self::WatchAllTopics, Self::TriggerForEachTopic];

    /// Whether the pool has the setting, with another word today.
    pub fn alters(self, scenario: &Scenario, pool: &Pool) -> bool {
        let (config, spring) = (&pool.config, pool.client == Client::Spring);
        let pods = |test: fn(&scenario::Kubernetes) -> bool| super::own_pods(pool).is_some_and(test);
        let retries = pool.errors.attempts > 1 || can_fail(scenario, pool);
        // kafka-go's `Reader` can neither pause nor, in a group, seek.
        let can_steer = pool.client != Client::KafkaGo && !config.policies.fetch.handler_per_partition;
        let retries_between_polls = retries && pool.workers == 0 && can_steer;
        // Spring's container commits for the application, unless auto-commit is on.
        let acks = spring && (config.commit != CommitMode::Auto || pool.usage.ack_mode == AckMode::Time);
        let commits_first = config.policies.commit.before_handover;
        match self {
            Self::CommitAuto => !spring && config.commit != CommitMode::Auto && !commits_first,
            Self::CommitAsync => config.commit == CommitMode::Sync && pool.client != Client::Sarama,
            // On a shared connection, each record would wait for a fetch.
            Self::CommitSync if config.policies.fetch.shares_connections => false,
            Self::CommitSync => config.commit != CommitMode::Sync || commits_first,
            Self::AckBatch => acks && pool.usage.ack_mode != AckMode::Batch,
            Self::AckRecord => acks && pool.usage.ack_mode != AckMode::Record,
            Self::StoreAfterWork => {
                config.policies.commit.committable == Committable::Delivered && pool.client == Client::Librdkafka
            }
            Self::ResetEarliest => config.auto_offset_reset != OffsetReset::Earliest,
            Self::SurviveFailedCommit => pool.on_commit_failure == OnCommitFailure::Exit,
            Self::SurviveClientError => {
                pool.on_client_error == OnCommitFailure::Exit && config.policies.errors != ErrorPolicy::NONE
            }
            Self::AwaitInHandlers => config.policies.membership.heartbeats == Heartbeats::BetweenBatches,
            // Only Java's `close` takes `CloseOptions`, and Spring's container passes none.
            Self::LeaveOnClose => match config.on_close {
                _ if pool.client != Client::Java => false,
                OnClose::Default => config.instance_id.is_some(),
                other => other != OnClose::LeaveGroup,
            },
            Self::BlockRebalanceOnPoll => pool.client == Client::FranzGo && !pool.usage.block_rebalance_on_poll,
            Self::ReadyWhenAssigned => pods(|pods| pods.ready != Ready::Assigned),
            Self::ReadyWhenConsuming => pods(|pods| pods.ready != Ready::Consuming),
            Self::ReadyWhenStarted => pods(|pods| pods.ready != Ready::Started),
            Self::StatefulSet => pods(|pods| pods.kind == Kind::Deployment),
            Self::RollingUpdate => pods(|pods| pods.strategy == Strategy::Recreate),
            Self::ParallelPods => {
                pods(|pods| pods.kind == Kind::StatefulSet && pods.pod_management == PodManagement::Ordered)
            }
            Self::OneAtATime => {
                pods(|pods| pods.disruption_budget.as_ref().and_then(|it| it.max_unavailable) != Some(Amount::Pods(1)))
            }
            Self::ImmediateStop => spring && !pool.immediate_stop,
            Self::RetryPause => retries_between_polls && pool.errors.retry != Retry::Pause,
            Self::RetrySeek => retries_between_polls && pool.errors.retry != Retry::Seek,
            Self::SkipAfterRetries => pool.errors.then == Then::Exit,
            Self::WatchAllTopics | Self::TriggerForEachTopic => !unwatched_topics(scenario, pool).is_empty(),
            Self::ScalerEarliest => {
                pool.autoscale.as_ref().is_some_and(|scaler| scaler.offset_reset_policy == OffsetReset::Latest)
            }
        }
    }

    /// What the word stands for in a client's own code, if that is not plain.
    pub(super) fn in_code(self, client: Client) -> Option<&'static str> {
        match (self, client) {
            (Self::CommitAuto, Client::KafkaGo) => Some("ReadMessage"),
            (Self::CommitAuto, Client::Sarama) => Some("MarkMessage alone, as each Commit waits behind a fetch"),
            (Self::CommitSync, Client::KafkaGo) => Some("FetchMessage, then CommitMessages"),
            (Self::CommitAsync, Client::KafkaGo) => Some("CommitMessages with a CommitInterval"),
            _ => None,
        }
    }

    /// The new word, which for KEDA's triggers is a list of the pool's own.
    pub(super) fn word(self, scenario: &Scenario, pool: &Pool) -> String {
        let own = pool.autoscale.iter().flat_map(|scaler| scaler.triggers.clone());
        let like_first = |topic| Some(Trigger { topic: Some(topic), ..own.clone().next()? });
        let triggers = own.clone().chain(unwatched_topics(scenario, pool).into_iter().filter_map(like_first));
        let named = triggers.filter_map(|trigger| Some((scenario.topic(trigger.topic?).name.as_str(), trigger)));
        let table = |(topic, Trigger { lag_threshold, activation_lag, .. })| {
            format!("{{topic=\"{topic}\",lag_threshold={lag_threshold},activation_lag={activation_lag}}}")
        };
        match self {
            Self::WatchAllTopics => named.map(|(topic, _)| topic).collect::<Vec<_>>().join(","),
            Self::TriggerForEachTopic => format!("[{}]", named.map(table).collect::<Vec<_>>().join(",")),
            _ => self.entry().2.to_owned(),
        }
    }
}

/// The topics that the pool's pods read and KEDA does not watch.
pub(crate) fn unwatched_topics(scenario: &Scenario, pool: &Pool) -> Vec<TopicId> {
    let Some(triggers @ [_, ..]) = pool.autoscale.as_ref().map(|scaler| &scaler.triggers[..]) else {
        return Vec::new();
    };
    let read: BTreeSet<TopicId> = super::in_processes_of(scenario, pool).flat_map(|one| &one.topics).copied().collect();
    read.into_iter().filter(|&topic| triggers.iter().all(|trigger| trigger.topic != Some(topic))).collect()
}
