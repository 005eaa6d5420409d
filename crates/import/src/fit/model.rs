//! What is worked out of the measurements, ready to be written as a scenario.

use std::collections::BTreeMap;

use trace::Time;

use crate::Origin;

#[derive(Clone, Debug, Default)]
pub(crate) struct Model {
    /// `None` if the group is described and its history is not replayed.
    pub replay: Option<Replay>,
    pub topics: BTreeMap<String, Traffic>,
    /// At t = 0.
    pub members: Option<Worked<u32>>,
    pub cost: Option<Worked<Cost>>,
    pub startup: Option<Worked<Time>>,
    pub session: Option<Worked<Time>>,
    pub pace: Option<Worked<Pace>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Replay {
    pub duration: Worked<Time>,
    pub seed: Option<Worked<u64>>,
    pub events: Vec<Worked<Event>>,
    pub lag: Worked<Vec<(Time, i64)>>,
    pub members: Worked<Vec<(Time, i64)>>,
    /// Flags have made another group of it than the one that was read.
    pub is_what_if: bool,
}

/// A value, with words on how it was found and how sure it is.
#[derive(Clone, Debug, Default)]
pub(crate) struct Worked<T> {
    pub value: T,
    /// `None` if the measurements only bound it, so that it is assumed.
    pub origin: Option<Origin>,
    pub how: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Traffic {
    /// The metrics or columns that it is from.
    pub metric: String,
    /// From when it is how many records a second.
    pub rate: Worked<Vec<(Time, f64)>>,
    /// These three are by partition, and leave out those that have the default.
    pub hot_keys: Worked<BTreeMap<u32, f64>>,
    pub weights: Worked<BTreeMap<u32, f64>>,
    pub backlog: Worked<BTreeMap<Option<u32>, i64>>,
}

/// The time for a record, in microseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cost {
    Constant(f64),
    Tailed { p50: f64, p99: f64 },
}

/// How a deploy replaces the pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pace {
    pub strategy: Strategy,
    pub min_ready: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Strategy {
    /// `max_surge` and `max_unavailable`.
    Rolling(&'static str, &'static str),
    Recreate,
    StatefulSet,
}

#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub at: Time,
    pub action: Action,
    pub lasting: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Crash(Whom),
    Stop(Whom),
    Hang(Whom),
    Pause(Whom),
    Slow(f64),
    CoordinatorOutage,
    Deploy,
    /// To so many members.
    Scale(u32),
}

/// So many members. If they are those of one process, it is the one that holds this partition.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Whom {
    pub members: u32,
    pub partition: Option<(String, u32)>,
}

impl<T> Worked<T> {
    pub fn from(origin: &Origin, value: T, how: impl Into<String>) -> Self {
        Self { value, origin: Some(origin.clone()), how: how.into() }
    }

    pub fn assumed(value: T, how: impl Into<String>) -> Self {
        Self { value, origin: None, how: how.into() }
    }

    /// For a trial, which nobody reads.
    pub fn bare(value: T) -> Self {
        Self::assumed(value, "")
    }
}

impl Action {
    /// What happened, after "a".
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Crash(_) => "crash",
            Self::Stop(_) => "clean stop",
            Self::Hang(_) => "hung handler",
            Self::Pause(_) => "pause of a whole process",
            Self::Slow(_) => "slowdown",
            Self::CoordinatorOutage => "coordinator outage",
            Self::Deploy => "deploy",
            Self::Scale(_) => "change of size",
        }
    }
}

/// To so many significant digits.
pub(crate) fn rounded(number: f64, digits: usize) -> f64 {
    format!("{number:.*e}", digits - 1).parse().unwrap_or(number)
}
