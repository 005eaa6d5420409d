//! A value over time: one number, a list of `[time, value]` steps, or a CSV file.

use toml_edit::Array;
use trace::Time;

use crate::document::{Node, Value};
use crate::error::Checked;
use crate::rate_csv::RateFiles;
use crate::{limits, write};

/// Each step's time and value, in order of time.
pub(crate) type Steps = Vec<(Time, f64)>;

/// What the values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Measure {
    /// Records a second, from t = 0 on.
    Rate,
    /// A number of records or members, first read at any time.
    Count,
}

impl Measure {
    pub fn noun(self) -> &'static str {
        if self == Self::Rate { "rate" } else { "count" }
    }

    pub fn most(self) -> f64 {
        if self == Self::Rate { limits::RATE } else { limits::RECORDS }
    }
}

pub(crate) fn read(node: &Node, measure: Measure, files: &RateFiles) -> Checked<Steps> {
    let example = "write steps such as [[\"0s\", 100], [\"1m\", 500]]";
    let items = match &node.value {
        Value::Scalar(_) => return Ok(vec![(Time::ZERO, node.divisor(measure.most())?)]),
        Value::Table(_) => return files.steps(node, measure),
        Value::List(items) if items.is_empty() => return Err(node.fault("is empty").help(example)),
        Value::List(items) => items,
    };
    let (mut steps, starts_at_zero) = (Steps::new(), measure == Measure::Rate);
    for item in items {
        let ([from, level], false) = (item.children(), item.is_table()) else {
            return Err(item.fault(format!("has a step that is not a time and a {}", measure.noun())).help(example));
        };
        let at = from.time()?;
        if steps.last().map_or(starts_at_zero && at != Time::ZERO, |&(last, _)| at <= last) {
            let start = if starts_at_zero { " from \"0s\"" } else { "" };
            return Err(from.fault(format!("has times that do not rise{start}")).help(example));
        }
        steps.push((at, level.divisor(measure.most())?));
    }
    Ok(steps)
}

/// One number, or a list with a step on each line.
pub(crate) fn write(steps: &[(Time, f64)]) -> toml_edit::Value {
    if let [(Time::ZERO, value)] = steps {
        return write::number(*value);
    }
    let step = |&(from, value): &(Time, f64)| toml_edit::Value::from_iter([write::time(from), write::number(value)]);
    let mut list: Array = steps.iter().map(|one| step(one).decorated("\n  ", "")).collect();
    list.set_trailing_comma(true);
    list.set_trailing("\n");
    list.into()
}
