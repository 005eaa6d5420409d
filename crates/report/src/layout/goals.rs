//! The limits of `[goal]` and `[expect]` that can be drawn.

use itertools::Itertools;
use measure::History;
use scenario::{Expectation, Scenario, Wanted};
use serde::Serialize;
use trace::{Figure, Time};

use super::holders::RowOf;

/// The stalls that outlast the limit on the longest.
#[derive(Serialize)]
pub struct Overdue {
    limit: f64,
    /// Each one's row, and the moment at which it passed the limit.
    marks: Vec<(u32, i64)>,
}

/// The scenario's lines on a figure, each once.
pub fn lines(scenario: &Scenario, figure: Figure) -> impl Iterator<Item = &Expectation> {
    scenario.own_goal().iter().chain(&scenario.expect).filter(move |line| line.figure == figure).dedup()
}

/// The lowest limit on it. A line with two bounds says what a run gives, and is no goal.
pub fn ceiling(scenario: &Scenario, figure: Figure) -> Option<f64> {
    let ceiling = |line: &Expectation| match line.wanted {
        Wanted::Between { min: None, max } => max,
        _ => None,
    };
    lines(scenario, figure).filter_map(ceiling).reduce(f64::min)
}

pub fn overdue(scenario: &Scenario, history: &History, row_of: &RowOf, most: usize) -> Option<Overdue> {
    let limit = ceiling(scenario, Figure::LongestStall)?;
    let allowed = Time::from_micros_f64(limit * 1e3);
    let stalls = history.stalls.iter().filter(|stall| stall.end - stall.start > allowed);
    let marks = stalls.filter_map(|stall| Some((row_of[stall.partition.index()]?.0, (stall.start + allowed).ms())));
    Some(Overdue { limit, marks: marks.unique().take(most).collect() })
}
