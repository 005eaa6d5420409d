//! Holds runs against `[expect]` and `[goal]`.

use std::fmt;

use measure::{Summary, Verdict};
use scenario::Expectation;
use serde_json::json;

use crate::SeedRun;

/// A line of `[expect]` or `[goal]` that did not hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Miss {
    pub expectation: Expectation,
    /// The first seed that broke it, and what that run gave.
    pub seed: u64,
    pub found: Found,
    /// How many of the seeds broke it.
    pub seeds: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Figure(Option<f64>),
    Verdict(Verdict),
}

/// The expectations that any of the runs misses, in their own order.
pub fn misses(expectations: &[Expectation], runs: &[SeedRun]) -> Vec<Miss> {
    let miss = |expectation: &Expectation| {
        let mut broken = runs.iter().filter_map(|run| Some((run.seed, breach(expectation, &run.summary)?)));
        let (seed, found) = broken.next()?;
        Some(Miss { expectation: expectation.clone(), seed, found, seeds: 1 + broken.count() })
    };
    expectations.iter().filter_map(miss).collect()
}

/// What the run gave, if that is not what was wanted.
pub(crate) fn breach(expectation: &Expectation, summary: &Summary) -> Option<Found> {
    let (found, value) = match summary.figure(expectation.key) {
        Some(figure) => (Found::Figure(figure), json!(figure)),
        None => (Found::Verdict(summary.verdict), json!(summary.verdict)),
    };
    (!expectation.holds(&json!({ expectation.key: value }))).then_some(found)
}

/// As a scenario would write it.
impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Figure(Some(figure)) => write!(f, "{figure}"),
            Self::Figure(None) => f.write_str("never"),
            Self::Verdict(verdict) => f.write_str(verdict.key()),
        }
    }
}

/// `longest_stall_ms at most 10000, but seed 3 gave 12050`.
impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, but seed {} gave {}", self.expectation, self.seed, self.found)
    }
}
