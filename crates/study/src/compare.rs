use measure::Outcome;
use scenario::Scenario;

use crate::Sample;

/// Scenarios to be read side by side, all on the same seeds: assignors, files, the incidents of a drill, or a group
/// before and after tuning.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub variants: Vec<Variant>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Clone, Debug)]
pub struct Variant {
    /// A few words for a table's row or a plot's title: `cooperative-sticky`, `range + static`, `GC pause`.
    pub label: String,
    pub scenario: Scenario,
    /// The run of the sample's first seed, with its history if that was asked for.
    pub outcome: Outcome,
    pub sample: Sample,
}

/// A variant that could not be run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub label: String,
    pub reason: String,
}
