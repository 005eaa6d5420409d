//! `[expect]` and `[goal]`.

use std::fmt;

use toml_edit::Value;
use trace::{Figure, Unit, Verdict};

use crate::document::Node;
use crate::error::Checked;
use crate::keys::{NEVER, Shape};
use crate::table::{Field, custom, keys};
use crate::units::parse_number;
use crate::write;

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

keys! {
    static BOUNDS: Table<[Option<f64>; 2], Figure> {
        /// The least that passes.
        min => end::<0>();
        /// The most that passes.
        max => end::<1>();
    }
}

fn end<const END: usize>() -> Field<[Option<f64>; 2], Figure> {
    custom(
        Shape::Size,
        |ends, node, &figure| bound(node, figure).map(|bound| ends[END] = Some(bound)),
        |ends, _| ends[END].map(write::number),
    )
}

/// A number, or a time or a size if that is the figure's unit.
fn bound(node: &Node, figure: Figure) -> Checked<f64> {
    match parse_number(node.text()?) {
        None if figure.is_time() => Ok(node.micros()? / 1e3),
        None if figure.unit() == Unit::Bytes => node.size(),
        _ => node.number(-1e19..=1e19),
    }
}

pub(crate) fn read_all(table: &Node) -> Checked<Vec<Expectation>> {
    table.entries()?.iter().map(read).collect()
}

pub(crate) fn read(entry: &Node) -> Checked<Expectation> {
    let known = ["verdict"].iter().chain(Figure::KEYS).copied();
    let figure = Figure::from_key(&entry.key).ok_or_else(|| entry.key_at.unknown("result", &entry.key, known))?;
    let wanted = if figure == Figure::Verdict {
        let verdicts = Verdict::ALL.map(|verdict| (verdict.key(), verdict));
        let words = entry.items()?.iter().map(|word| word.choice(&verdicts)).collect::<Checked<Vec<_>>>()?;
        if words.is_empty() {
            return Err(entry.fault("is empty").help("name a verdict, such as \"healthy\""));
        }
        Wanted::OneOf(words)
    } else if entry.is_table() {
        match BOUNDS.read_whole([None; 2], entry, &figure)? {
            [None, None] => return Err(entry.fault("has no bounds").help("give `min`, `max` or both")),
            [Some(min), Some(max)] if min > max => return Err(entry.min_above_max()),
            [min, max] => Wanted::Between { min, max },
        }
    } else if entry.says(NEVER) {
        Wanted::Never
    } else {
        let exact = Some(bound(entry, figure)?);
        Wanted::Between { min: exact, max: exact }
    };
    Ok(Expectation { figure, wanted })
}

/// The table is left out if a file without it means the same, which is `implied`.
pub(crate) fn write_all(all: &[Expectation], implied: &[Expectation]) -> Option<toml_edit::Table> {
    let value = |line: &Expectation| match line.wanted {
        Wanted::Between { min, max } => BOUNDS.write(&[min, max], &line.figure).into_inline_table().into(),
        Wanted::OneOf(ref verdicts) => Value::from_iter(verdicts.iter().map(|verdict| verdict.key())),
        Wanted::Never => "never".into(),
    };
    (all != implied).then(|| all.iter().map(|line| (line.figure.key(), value(line))).collect())
}
