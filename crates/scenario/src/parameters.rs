//! How a scenario spells a [`Distribution`]: as a time, or as a table of parameters.

use toml_edit::Value;

use crate::document::Node;
use crate::error::Checked;
use crate::format::Format;
use crate::keys::Shape;
use crate::table::table;
use crate::{Distribution, format_micros, limits};

table! {
    /// Each is in microseconds.
    pub struct Parameters {}
    static PARAMETERS: Table<Parameters> {
        /// Log-normal: the median.
        p50: Option<f64> = None => micros();
        /// Log-normal: the 99th percentile.
        p99: Option<f64> = None => micros();
        /// Uniform: the shortest.
        min: Option<f64> = None => micros();
        /// Uniform: the longest.
        max: Option<f64> = None => micros();
        /// Exponential: the mean.
        mean: Option<f64> = None => micros();
    }
}

fn micros() -> Format<Option<f64>> {
    Format::new(Shape::Time, Node::micros, |&micros| format_micros(micros)).optional()
}

pub(crate) fn distribution() -> Format<Distribution> {
    Format::new(Shape::Distribution, read, write)
}

pub(crate) fn read(node: &Node) -> Checked<Distribution> {
    if !node.is_table() {
        return node.micros().map(Distribution::Constant);
    }
    let Parameters { p50, p99, min, max, mean } = PARAMETERS.read_whole(Parameters::default(), node, &())?;
    match (p50, p99, min, max, mean) {
        (Some(p50), Some(p99), None, None, None) if p99 < p50 || p99 > p50 * limits::FACTOR => Err(node
            .fault("has percentiles that no log-normal distribution fits")
            .help(format!("`p99` must be from 1 to {} times `p50`", limits::FACTOR))),
        (Some(p50), Some(p99), None, None, None) => Ok(Distribution::from_percentiles(p50, p99)),
        (None, None, Some(min), Some(max), None) if max < min => Err(node.min_above_max()),
        (None, None, Some(min), Some(max), None) if max == min => Ok(Distribution::Constant(min)),
        (None, None, Some(min), Some(max), None) => Ok(Distribution::Uniform { min, max }),
        (None, None, None, None, Some(0.0)) => Ok(Distribution::ZERO),
        (None, None, None, None, Some(mean)) => Ok(Distribution::Exponential { mean }),
        _ => Err(node.fault("is not a distribution").help("give `p50` and `p99`, or `min` and `max`, or `mean` alone")),
    }
}

fn write(distribution: &Distribution) -> Value {
    let (none, quantile) = (Parameters::default(), |share| Some(distribution.quantile(share)));
    let parameters = match *distribution {
        Distribution::Constant(micros) => return format_micros(micros).into(),
        Distribution::LogNormal { .. } => Parameters { p50: quantile(0.5), p99: quantile(0.99), ..none },
        Distribution::Uniform { min, max } => Parameters { min: Some(min), max: Some(max), ..none },
        Distribution::Exponential { mean } => Parameters { mean: Some(mean), ..none },
    };
    PARAMETERS.write(&parameters, &()).into_inline_table().into()
}
