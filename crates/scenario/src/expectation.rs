use std::fmt;

use serde_json::Value;

/// The numbers in `summary.json`.
pub const FIGURES: &[&str] = &[
    "generations",
    "rebalances",
    "longest_rebalance_ms",
    "longest_handover_ms",
    "partitions_moved",
    "settled_at_ms",
    "longest_stall_ms",
    "stalled_partition_ms",
    "group_pause_ms",
    "throughput_dip_percent",
    "peak_lag",
    "peak_lag_bytes",
    "peak_lag_at_ms",
    "peak_committed_lag",
    "final_lag",
    "max_delay_ms",
    "p99_delay_ms",
    "oldest_waiting_ms",
    "caught_up_at_ms",
    "drain_ms",
    "alert_at_ms",
    "produced",
    "processed",
    "duplicates",
    "lost",
    "late_records",
    "evictions",
    "failed_commits",
    "max_load_percent",
    "rollout_ms",
    "restarts",
    "peak_replicas",
    "final_replicas",
    "pod_seconds",
];

pub(crate) const VERDICTS: [&str; 5] = ["healthy", "catching_up", "falling_behind", "stalled", "livelock"];

/// One line of `[expect]` or `[goal]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    /// A key of `summary.json`.
    pub key: &'static str,
    pub wanted: Wanted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// A number within both bounds, which count as inside. A plain number is both.
    Between { min: Option<f64>, max: Option<f64> },
    /// One of these verdicts.
    OneOf(Vec<&'static str>),
    /// `"never"`: the figure is null, as the time of something that did not happen is.
    Never,
}

impl Expectation {
    /// Whether a run with this `summary.json` meets it.
    pub fn holds(&self, summary: &Value) -> bool {
        let found = &summary[self.key];
        match &self.wanted {
            Wanted::Between { min, max } => found
                .as_f64()
                .is_some_and(|found| min.is_none_or(|min| found >= min) && max.is_none_or(|max| found <= max)),
            Wanted::OneOf(words) => found.as_str().is_some_and(|found| words.contains(&found)),
            Wanted::Never => found.is_null(),
        }
    }
}

/// `longest_stall_ms at most 10000`.
impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.key, self.wanted)
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Between { min: Some(min), max: Some(max) } if min == max => write!(f, "= {min}"),
            Self::Between { min: Some(min), max: Some(max) } => write!(f, "from {min} to {max}"),
            Self::Between { min: Some(min), max: None } => write!(f, "at least {min}"),
            Self::Between { min: None, max: Some(max) } => write!(f, "at most {max}"),
            Self::Between { min: None, max: None } => write!(f, "is a number"),
            Self::OneOf(words) => write!(f, "= {}", words.join(" or ")),
            Self::Never => write!(f, "= never"),
        }
    }
}
