//! The catalogue of a run's results. `docs/results.md` defines each one.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! figures {
    ($($name:ident = $key:literal, $unit:ident, $worse:ident, $label:literal;)*) => {
        /// One result of a run. It displays and serializes as its key in `summary.json`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub enum Figure {
            $(#[serde(rename = $key)] $name,)*
            /// The only figure that is not a number.
            #[serde(rename = "verdict")]
            Verdict,
        }

        impl Figure {
            /// Every figure but the verdict, in the order of `summary.json`. `figure as usize` is a place in this list.
            pub const NUMBERS: &[Self] = &[$(Self::$name),*];
            /// The keys of [`Figure::NUMBERS`].
            pub const KEYS: &[&str] = &[$($key),*];

            pub fn key(self) -> &'static str {
                [$($key,)* "verdict"][self as usize]
            }

            /// What people call the figure: "Longest stall".
            pub fn label(self) -> &'static str {
                [$($label,)* "Verdict"][self as usize]
            }

            pub fn unit(self) -> Unit {
                [$(Unit::$unit,)* Unit::Count][self as usize]
            }

            pub fn worse(self) -> Worse {
                [$(Worse::$worse,)* Worse::Higher][self as usize]
            }
        }
    };
}

figures! {
    Generations = "generations", Count, Higher, "Generations";
    Rebalances = "rebalances", Count, Higher, "Rebalances";
    LongestRebalance = "longest_rebalance_ms", Millis, Higher, "Longest rebalance";
    LongestHandover = "longest_handover_ms", Millis, Higher, "Longest handover";
    PartitionsMoved = "partitions_moved", Count, Higher, "Partitions moved";
    SettledAt = "settled_at_ms", Millis, Higher, "Settled at";
    LongestStall = "longest_stall_ms", Millis, Higher, "Longest stall";
    StalledPartitionTime = "stalled_partition_ms", PartitionMillis, Higher, "Stalls added up";
    GroupPause = "group_pause_ms", Millis, Higher, "Whole group paused";
    ThroughputDip = "throughput_dip_percent", Percent, Higher, "Throughput dip";
    PeakLag = "peak_lag", Count, Higher, "Peak lag";
    PeakLagBytes = "peak_lag_bytes", Bytes, Higher, "Peak lag in bytes";
    PeakLagAt = "peak_lag_at_ms", Millis, Higher, "Peak lag at";
    PeakCommittedLag = "peak_committed_lag", Count, Higher, "Peak committed lag";
    FinalLag = "final_lag", Count, Higher, "Final lag";
    MaxDelay = "max_delay_ms", Millis, Higher, "Longest delay";
    P99Delay = "p99_delay_ms", Millis, Higher, "Delay, p99";
    OldestWaiting = "oldest_waiting_ms", Millis, Higher, "Oldest waiting";
    CaughtUpAt = "caught_up_at_ms", Millis, Higher, "Caught up at";
    DrainTime = "drain_ms", Millis, Higher, "Time to drain";
    AlertAt = "alert_at_ms", Millis, Lower, "Lag alert at";
    Produced = "produced", Count, Higher, "Produced";
    Processed = "processed", Count, Lower, "Processed";
    Duplicates = "duplicates", Count, Higher, "Duplicates";
    Lost = "lost", Count, Higher, "Records lost";
    LateRecords = "late_records", Count, Higher, "Late records";
    Evictions = "evictions", Count, Higher, "Evictions";
    FailedCommits = "failed_commits", Count, Higher, "Failed commits";
    MaxLoad = "max_load_percent", Percent, Higher, "Highest load";
    RolloutTime = "rollout_ms", Millis, Higher, "Rollout";
    Restarts = "restarts", Count, Higher, "Restarts";
    PeakReplicas = "peak_replicas", Count, Higher, "Peak replicas";
    FinalReplicas = "final_replicas", Count, Higher, "Final replicas";
    PodSeconds = "pod_seconds", Count, Higher, "Pod seconds";
    Retries = "retries", Count, Higher, "Retries";
    GivenUp = "given_up", Count, Higher, "Records given up";
}

impl Figure {
    pub fn from_key(key: &str) -> Option<Self> {
        Self::NUMBERS.iter().copied().chain([Self::Verdict]).find(|figure| figure.key() == key)
    }

    pub fn is_time(self) -> bool {
        matches!(self.unit(), Unit::Millis | Unit::PartitionMillis)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.key())
    }
}

/// What a figure is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Millis,
    /// Time added up over partitions, which can be far longer than the run.
    PartitionMillis,
    Bytes,
    Percent,
    Count,
}

/// The direction in which a figure gets worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Worse {
    Higher,
    Lower,
}

/// How the group stands at the end of the run, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Healthy,
    CatchingUp,
    FallingBehind,
    Stalled,
    Livelock,
}

impl Verdict {
    pub const ALL: [Self; 5] = [Self::Healthy, Self::CatchingUp, Self::FallingBehind, Self::Stalled, Self::Livelock];

    pub fn key(self) -> &'static str {
        ["healthy", "catching_up", "falling_behind", "stalled", "livelock"][self as usize]
    }

    /// From 0 for healthy.
    pub fn rank(self) -> f64 {
        f64::from(self as u8)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.key().replace('_', " "))
    }
}
