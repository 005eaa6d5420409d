//! Holds runs against `[expect]` and `[goal]`.

use std::fmt;

use measure::{Summary, Verdict};
use scenario::{Expectation, Wanted};
use serde::{Serialize, Serializer};
use trace::Figure;

use crate::SeedRun;

/// The shortfall of a run that meets its goal. Shortfalls multiply.
pub(crate) const MET: f64 = 1.0;
/// What a missed line counts for where no ratio says how far off it was.
const FAR: f64 = 10.0;

/// A line of `[expect]` or `[goal]` that did not hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Miss {
    pub expectation: Expectation,
    /// The first seed that broke it, and what that run gave.
    pub seed: u64,
    pub found: Found,
    /// The figure that was found. A limit on `max_delay_ms` may be broken by `oldest_waiting_ms`.
    pub figure: Figure,
    /// How many of the seeds broke it.
    pub seeds: usize,
}

/// A value of the summary. It serializes as `summary.json` has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Figure(Option<f64>),
    Verdict(Verdict),
}

impl Serialize for Found {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Figure(Some(whole)) if whole.fract() == 0.0 => (whole as i64).serialize(serializer),
            Self::Figure(other) => other.serialize(serializer),
            Self::Verdict(verdict) => verdict.serialize(serializer),
        }
    }
}

/// The expectations that any of the runs misses, in their own order.
pub fn misses(expectations: &[Expectation], runs: &[SeedRun]) -> Vec<Miss> {
    let miss = |expectation: &Expectation| {
        let mut broken = runs.iter().filter(|run| breach(expectation, &run.summary).is_some());
        let SeedRun { seed, summary, .. } = broken.next()?;
        let (figure, found) = judged(expectation, |figure| Found::of(summary, figure));
        Some(Miss { expectation: expectation.clone(), seed: *seed, found, figure, seeds: 1 + broken.count() })
    };
    expectations.iter().filter_map(miss).collect()
}

/// What the run gave, if that is not what was wanted.
pub(crate) fn breach(expectation: &Expectation, summary: &Summary) -> Option<Found> {
    Some(judged(expectation, |figure| Found::of(summary, figure)).1).filter(|found| !expectation.holds(found.number()))
}

/// The figure that a line is held against. A record that still waits has no delay yet, but one that is older than the
/// limit on delay is sure to break it.
fn judged(line: &Expectation, found: impl Fn(Figure) -> Found) -> (Figure, Found) {
    match (line.figure, &line.wanted, found(line.figure), found(Figure::OldestWaiting)) {
        (Figure::MaxDelay, &Wanted::Between { max: Some(max), .. }, Found::Figure(delay), Found::Figure(age))
            if age > Some(max) && age > delay =>
        {
            (Figure::OldestWaiting, Found::Figure(age))
        }
        (figure, _, own, _) => (figure, own),
    }
}

/// How far a run is from what is wanted: each missed line counts double, times the factor by which it is off.
pub(crate) fn shortfall(wanted: &[Expectation], found: impl Fn(Figure) -> Found) -> f64 {
    let off = |line: &Expectation| match (judged(line, &found).1, &line.wanted) {
        (found, _) if line.holds(found.number()) => None,
        (Found::Figure(Some(found)), Wanted::Between { min, max }) => {
            let bound = max.filter(|&max| found > max).or(*min).unwrap_or(found);
            Some((found.max(bound).abs() + 1.0) / (found.min(bound).max(0.0) + 1.0))
        }
        (Found::Verdict(verdict), _) => Some(FAR * f64::from(1 << verdict as u8)),
        _ => Some(FAR),
    };
    wanted.iter().filter_map(off).map(|factor| 2.0 * factor).product()
}

impl Found {
    pub(crate) fn of(summary: &Summary, figure: Figure) -> Self {
        if figure == Figure::Verdict { Self::Verdict(summary.verdict) } else { Self::Figure(summary.number(figure)) }
    }

    /// Higher is worse, and what never happened is the highest.
    pub(crate) fn level(self) -> f64 {
        self.number().unwrap_or(f64::INFINITY)
    }

    /// As [`Summary::number`] gives it.
    pub(crate) fn number(self) -> Option<f64> {
        match self {
            Self::Figure(figure) => figure,
            Self::Verdict(verdict) => Some(verdict.rank()),
        }
    }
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

impl Miss {
    /// The miss in words, when this many seeds were judged.
    pub fn expected(&self, judged: usize) -> String {
        let share = if judged > 1 { format!(" ({} of {judged} seeds miss it)", self.seeds) } else { String::new() };
        format!("expected {self}{share}")
    }
}

/// `longest_stall_ms at most 10000, but seed 3 gave 12050`.
impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { expectation, seed, found, figure, .. } = self;
        if *figure == expectation.figure {
            write!(f, "{expectation}, but seed {seed} gave {found}")
        } else {
            write!(f, "{expectation}, but seed {seed} ends with a record still waiting after {found} ms")
        }
    }
}
