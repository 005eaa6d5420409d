use std::fmt;

use serde_json::Value;
use trace::Figure;

/// One line of `[expect]` or `[goal]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    /// The key of a [`Figure`].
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
    pub fn new(figure: Figure, wanted: Wanted) -> Self {
        Self { key: figure.key(), wanted }
    }

    pub fn figure(&self) -> Figure {
        Figure::from_key(self.key).expect("an expectation is about a figure")
    }

    /// Whether its own figure in this `summary.json` is as wanted.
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
