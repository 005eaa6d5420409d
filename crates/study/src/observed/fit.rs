//! `observed` in a run's summary. `docs/observed.md` defines each key.

use std::ops::Range;

use serde::Serialize;
use trace::Time;

/// How a run compares with `[observed]`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fit {
    #[serde(rename = "fit")]
    pub grade: Grade,
    /// The median over the readings in which the observed lag was in its band.
    pub usual_lag: Option<Pair<i64>>,
    /// The one that has the observed peak.
    pub episode: Option<Episode>,
    /// Other observed episodes whose peak is far off, and simulated ones that were not observed. The worst are first.
    pub missed: Vec<Peak>,
    pub unobserved: Vec<Peak>,
    /// The longest time in which the sizes differ, if that is too long to lie between two readings.
    pub members: Option<Headcount>,
}

/// From the least that is wrong to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// The scenario is not what was observed, so nothing is an error.
    WhatIf,
    Close,
    /// Nothing disagrees, but no episode was observed.
    Unconfirmed,
    Rough,
    Poor,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Pair<T> {
    pub observed: T,
    pub simulated: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Episode {
    pub start_ms: i64,
    pub peak_lag: Pair<i64>,
    /// Errors are above zero if the simulated value is the larger. A what-if has none.
    pub peak_error_percent: Option<i64>,
    /// From `start_ms` until lag is back in its band. `None` if it is not by the last reading.
    pub recovery_ms: Pair<Option<i64>>,
    /// Zero within `step_ms`.
    pub recovery_error_percent: Option<i64>,
    /// How far apart the readings are where the observed lag comes back.
    pub step_ms: i64,
    pub last_lag: Pair<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Peak {
    pub at_ms: i64,
    pub peak_lag: Pair<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Headcount {
    pub from_ms: i64,
    pub to_ms: i64,
    #[serde(flatten)]
    pub members: Pair<i64>,
}

impl Episode {
    /// Until both curves have recovered, unless the simulated one takes several times as long.
    pub(crate) fn span(&self) -> Option<Range<Time>> {
        let observed = self.recovery_ms.observed?;
        let length = self.recovery_ms.simulated.unwrap_or(i64::MAX).clamp(observed, 4 * observed);
        Some(Time::from_ms(self.start_ms)..Time::from_ms(self.start_ms + length))
    }
}

impl Grade {
    /// The largest errors that are still close, and rough.
    pub const CLOSE_PERCENT: i64 = 15;
    pub const ROUGH_PERCENT: i64 = 35;

    pub(super) fn of(error_percent: i64) -> Self {
        match error_percent.saturating_abs() {
            error if error <= Self::CLOSE_PERCENT => Self::Close,
            error if error <= Self::ROUGH_PERCENT => Self::Rough,
            _ => Self::Poor,
        }
    }
}

impl Pair<i64> {
    pub(super) fn rounded(observed: f64, simulated: f64) -> Self {
        Self { observed: observed.round() as i64, simulated: simulated.round() as i64 }
    }

    pub(super) fn difference(self) -> i64 {
        self.simulated - self.observed
    }

    pub(super) fn error_percent(self) -> i64 {
        self.percent_of(self.observed)
    }

    pub(super) fn percent_of(self, whole: i64) -> i64 {
        (100.0 * self.difference() as f64 / whole.max(1) as f64).round() as i64
    }
}
