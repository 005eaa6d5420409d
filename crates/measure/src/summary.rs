use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace::{Figure, PartitionId, Time};

use crate::{DuplicateCause, LossCause, StallCause, Verdict};

pub const FORMAT_VERSION: u32 = 1;

/// The type of a summary's field, as a number that may be `null`.
trait Number {
    fn number(self) -> Option<f64>;
}

impl Number for i64 {
    fn number(self) -> Option<f64> {
        Some(self as f64)
    }
}

impl Number for f64 {
    fn number(self) -> Option<f64> {
        Some(self)
    }
}

impl Number for Option<i64> {
    fn number(self) -> Option<f64> {
        self.and_then(Number::number)
    }
}

macro_rules! summary {
    ($($(#[$doc:meta])* $key:ident: $kind:ty = $figure:ident,)*) => {
        /// `summary.json`. `docs/results.md` defines each key.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct Summary {
            pub format_version: u32,
            pub verdict: Verdict,
            $($(#[$doc])* pub $key: $kind,)*
            /// The three breakdowns leave out causes that did not occur.
            pub stalled_partition_ms_by_cause: BTreeMap<StallCause, i64>,
            pub duplicates_by_cause: BTreeMap<DuplicateCause, i64>,
            pub lost_by_cause: BTreeMap<LossCause, i64>,
            /// One for each name, in order of first start.
            pub members: Vec<MemberSummary>,
        }

        impl Summary {
            /// `None` is `null`: it never happened. The verdict counts as its [rank](Verdict::rank).
            pub fn number(&self, figure: Figure) -> Option<f64> {
                match figure {
                    $(Figure::$figure => self.$key.number(),)*
                    Figure::Verdict => Some(self.verdict.rank()),
                }
            }
        }
    };
}

summary! {
    generations: i64 = Generations,
    rebalances: i64 = Rebalances,
    longest_rebalance_ms: i64 = LongestRebalance,
    longest_handover_ms: i64 = LongestHandover,
    partitions_moved: i64 = PartitionsMoved,
    settled_at_ms: i64 = SettledAt,
    longest_stall_ms: i64 = LongestStall,
    stalled_partition_ms: i64 = StalledPartitionTime,
    group_pause_ms: i64 = GroupPause,
    throughput_dip_percent: f64 = ThroughputDip,
    peak_lag: i64 = PeakLag,
    peak_lag_bytes: i64 = PeakLagBytes,
    peak_lag_at_ms: i64 = PeakLagAt,
    peak_committed_lag: i64 = PeakCommittedLag,
    final_lag: i64 = FinalLag,
    max_delay_ms: i64 = MaxDelay,
    p99_delay_ms: i64 = P99Delay,
    oldest_waiting_ms: i64 = OldestWaiting,
    /// 0 if lag never left its normal level; `None` unless the run ends healthy with its rollouts finished.
    caught_up_at_ms: Option<i64> = CaughtUpAt,
    /// From the peak of lag until it was back at its normal level. `None` when `caught_up_at_ms` is.
    drain_ms: Option<i64> = DrainTime,
    alert_at_ms: Option<i64> = AlertAt,
    produced: i64 = Produced,
    processed: i64 = Processed,
    duplicates: i64 = Duplicates,
    lost: i64 = Lost,
    late_records: i64 = LateRecords,
    evictions: i64 = Evictions,
    failed_commits: i64 = FailedCommits,
    /// The highest [`MemberSummary::load_percent`].
    max_load_percent: f64 = MaxLoad,
    /// 0 without a rollout; `None` if one never finished.
    rollout_ms: Option<i64> = RolloutTime,
    restarts: i64 = Restarts,
    peak_replicas: i64 = PeakReplicas,
    final_replicas: i64 = FinalReplicas,
    pod_seconds: i64 = PodSeconds,
    #[serde(default)]
    retries: i64 = Retries,
    #[serde(default)]
    given_up: i64 = GivenUp,
}

impl Summary {
    /// The value of each of [`Figure::NUMBERS`].
    pub fn numbers(&self) -> impl Iterator<Item = Option<f64>> {
        Figure::NUMBERS.iter().map(|&figure| self.number(figure))
    }
}

/// All the lives of one member name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberSummary {
    pub name: String,
    /// Whether its process runs at the end.
    pub running: bool,
    /// What it holds at the end.
    pub partitions: i64,
    /// The traffic of those partitions, in records a second.
    pub rate: f64,
    /// The share of its time that this traffic needs. Above 100 it falls behind.
    pub load_percent: f64,
    pub processed: i64,
    pub evictions: i64,
    /// Kafka's own client metrics, over the whole run. Latencies are in milliseconds, and `None` where Kafka has NaN.
    #[serde(rename = "rebalance-total")]
    pub rebalance_total: i64,
    #[serde(rename = "rebalance-latency-avg")]
    pub rebalance_latency_avg: Option<i64>,
    #[serde(rename = "rebalance-latency-max")]
    pub rebalance_latency_max: Option<i64>,
    #[serde(rename = "rebalance-rate-per-hour")]
    pub rebalance_rate_per_hour: f64,
    #[serde(rename = "records-lag-max")]
    pub records_lag_max: i64,
}

/// The evidence for the verdict. `Logs::name_of` names a partition.
#[derive(Clone, Debug, PartialEq)]
pub enum Diagnosis {
    Healthy,
    /// Up to `normal` records would wait with no fault. A run that cannot be played on has no outlook.
    CatchingUp {
        normal: i64,
        outlook: Option<Outlook>,
    },
    FallingBehind {
        /// The member with the highest load, if that is above 100%.
        overloaded: Option<(String, f64)>,
        /// The busiest of the partitions that fall behind.
        partition: PartitionId,
        /// Records go on being lost, so lag itself may not grow.
        keeps_losing: bool,
    },
    /// A worker never finishes a record of this partition, while the others go on.
    Stuck {
        partition: PartitionId,
        holder: String,
    },
    /// `partitions` are stalled. The rest describes the oldest stall that has a holder at fault, or else the oldest.
    Stalled {
        partitions: usize,
        partition: PartitionId,
        since: Time,
        cause: StallCause,
        holder: Option<String>,
    },
    /// This partition's commit has stood still `since` then, while its holders were lost `turns` times.
    Livelock {
        partition: PartitionId,
        since: Time,
        turns: u32,
    },
    /// This member has ended `turns` times on a client error or a failed liveness probe, and goes on doing so.
    CrashLoop {
        member: String,
        turns: u32,
    },
}

/// What came of a group that was catching up, when it was played on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outlook {
    CaughtUp { at: Time },
    Behind { at: Time, lag: i64 },
}

impl Diagnosis {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Healthy => Verdict::Healthy,
            Self::CatchingUp { .. } => Verdict::CatchingUp,
            Self::FallingBehind { .. } => Verdict::FallingBehind,
            Self::Stalled { .. } | Self::Stuck { .. } => Verdict::Stalled,
            Self::Livelock { .. } | Self::CrashLoop { .. } => Verdict::Livelock,
        }
    }
}
