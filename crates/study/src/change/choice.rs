//! The settings that take a word.

use scenario::{AckMode, Client, Kind, OnCommitFailure, PodManagement, Pool, Ready, Strategy};
use trace::{CommitMode, Committable, OffsetReset, OnClose};

use super::Home::{self, Application, Consumer, Kubernetes};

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
    LeaveOnClose = (Application, "on_close", "leave_group", 4);
    BlockRebalanceOnPoll = (Application, "block_rebalance_on_poll", "true", 4);
    ReadyWhenAssigned = (Kubernetes, "ready", "assigned", 4);
    ReadyWhenStarted = (Kubernetes, "ready", "started", 3);
    StatefulSet = (Kubernetes, "kind", "statefulset", 6);
    RollingUpdate = (Kubernetes, "strategy", "rolling", 2);
    ParallelPods = (Kubernetes, "pod_management", "parallel", 4);
}

impl Choice {
    /// Whether the pool has the setting, with another word today.
    pub fn alters(self, pool: &Pool) -> bool {
        let (config, spring) = (&pool.config, pool.client == Client::Spring);
        let pods = |test: fn(&scenario::Kubernetes) -> bool| pool.kubernetes.as_ref().is_some_and(test);
        // Spring's container commits for the application, unless auto-commit is on.
        let acks = spring && (config.commit != CommitMode::Auto || pool.usage.ack_mode == AckMode::Time);
        match self {
            Self::CommitAuto => !spring && config.commit != CommitMode::Auto,
            Self::CommitAsync => config.commit == CommitMode::Sync,
            Self::CommitSync => config.commit != CommitMode::Sync,
            Self::AckBatch => acks && pool.usage.ack_mode != AckMode::Batch,
            Self::AckRecord => acks && pool.usage.ack_mode != AckMode::Record,
            Self::StoreAfterWork => config.policies.commit.committable == Committable::Delivered,
            Self::ResetEarliest => config.auto_offset_reset != OffsetReset::Earliest,
            Self::SurviveFailedCommit => pool.on_commit_failure == OnCommitFailure::Exit,
            Self::LeaveOnClose => match config.on_close {
                OnClose::Default => config.instance_id.is_some(),
                other => other == OnClose::RemainInGroup,
            },
            Self::BlockRebalanceOnPoll => pool.client == Client::FranzGo && !pool.usage.block_rebalance_on_poll,
            Self::ReadyWhenAssigned => pods(|pods| pods.ready != Ready::Assigned),
            Self::ReadyWhenStarted => pods(|pods| pods.ready != Ready::Started),
            Self::StatefulSet => pods(|pods| pods.kind == Kind::Deployment),
            Self::RollingUpdate => pods(|pods| pods.strategy == Strategy::Recreate),
            Self::ParallelPods => {
                pods(|pods| pods.kind == Kind::StatefulSet && pods.pod_management == PodManagement::Ordered)
            }
        }
    }
}
