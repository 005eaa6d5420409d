//! The answers to "why". Each has a key for files and a few words for people (`Display`).

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! causes {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $key:literal, $words:literal;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $key)] $variant,)*
        }

        impl $name {
            pub const ALL: [Self; [$($key),*].len()] = [$(Self::$variant),*];

            pub fn key(self) -> &'static str {
                [$($key),*][self as usize]
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad([$($words),*][*self as usize])
            }
        }
    };
}

causes! {
    /// Why nobody serves a partition.
    StallCause {
        NoHolder = "no_holder", "no holder";
        Dead = "dead", "holder dead";
        Paused = "paused", "holder paused";
        Blocked = "blocked", "handler blocked";
        Poisoned = "poisoned", "poison record";
        Disconnected = "disconnected", "holder cut off";
        Callback = "callback", "rebalance callback";
        /// Its holder is blocked in a commit or a lookup of the coordinator, and reads nothing.
        Coordinator = "coordinator", "waiting for the coordinator";
        Retry = "retry", "retrying a record";
        /// Its leader is away, or waits for a dead follower.
        Broker = "broker", "broker away";
    }
}

causes! {
    /// Why records were processed again: what became of the member that had processed them and not committed.
    DuplicateCause {
        Crash = "crash", "a member died before it committed";
        Killed = "killed", "a process was killed before it committed";
        Eviction = "eviction", "an evicted member could not commit";
        FailedCommit = "failed_commit", "a commit was refused";
        /// A revoke or a close whose commit left out some of the work, as a cooperative one does under auto-commit.
        Handover = "handover", "a partition was handed over with work uncommitted";
        OffsetReset = "offset_reset", "auto.offset.reset went back";
    }
}

causes! {
    /// Why records will never be processed.
    LossCause {
        CommittedEarly = "committed_early", "they were committed before they were processed";
        OffsetReset = "offset_reset", "auto.offset.reset skipped them";
        Retention = "retention", "retention deleted them";
    }
}

causes! {
    /// What a consumer is doing.
    MemberState {
        Starting = "starting", "starting";
        Polling = "polling", "polling";
        /// It knows of a rebalance and has not yet applied the result.
        Joining = "joining", "joining";
        Callback = "callback", "in a callback";
        Paused = "paused", "paused";
        Blocked = "blocked", "hung";
        Poisoned = "poisoned", "on a poison record";
        Disconnected = "disconnected", "cut off";
        AwaitingCoordinator = "awaiting_coordinator", "waiting for the coordinator";
        Retrying = "retrying", "retrying a record";
        Closing = "closing", "closing";
        Down = "down", "down";
    }
}

causes! {
    /// What a rebalance was waiting for in the member that held it up.
    Wait {
        /// It learns of a rebalance from the answer to its next heartbeat.
        Heartbeat = "heartbeat", "waiting for its next heartbeat";
        /// It knew, and had to get back to `poll()`.
        Batch = "batch", "finishing its batch";
        Callback = "callback", "in a callback";
        Paused = "paused", "paused";
        Blocked = "blocked", "hung";
        Poisoned = "poisoned", "on a poison record";
        Disconnected = "disconnected", "cut off";
        AwaitingCoordinator = "awaiting_coordinator", "waiting for the coordinator";
        Retrying = "retrying", "retrying a record";
        Closing = "closing", "closing";
        Down = "down", "down";
        /// Nobody was late: an empty group waits `group.initial.rebalance.delay.ms` for more members.
        InitialDelay = "initial_delay", "waiting out the initial delay";
    }
}
