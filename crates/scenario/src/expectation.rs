use std::fmt;

use trace::{Figure, Verdict};

/// One line of `[expect]` or `[goal]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    pub figure: Figure,
    pub wanted: Wanted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// A number within both bounds, which count as inside. A plain number is both.
    Between { min: Option<f64>, max: Option<f64> },
    /// One of these verdicts.
    OneOf(Vec<Verdict>),
    /// `"never"`: the figure is null, as the time of something that did not happen is.
    Never,
}

impl Expectation {
    /// Whether this value of its figure is as wanted. `None` is `null`, and a verdict counts as its rank.
    pub fn holds(&self, found: Option<f64>) -> bool {
        match (&self.wanted, found) {
            (Wanted::Between { min, max }, Some(found)) => {
                min.is_none_or(|min| found >= min) && max.is_none_or(|max| found <= max)
            }
            (Wanted::OneOf(verdicts), Some(rank)) => verdicts.iter().any(|verdict| verdict.rank() == rank),
            (wanted, found) => *wanted == Wanted::Never && found.is_none(),
        }
    }
}

/// `longest_stall_ms at most 10000`.
impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.figure, self.wanted)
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
            Self::OneOf(verdicts) => write!(f, "= {}", Vec::from_iter(verdicts.iter().map(|it| it.key())).join(" or ")),
            Self::Never => write!(f, "= never"),
        }
    }
}
