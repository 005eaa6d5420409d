//! The simulator against real Kafka: one scenario under `verify`, all the recordings, and the published page.

mod manual;
mod score;
mod verified;

pub use manual::{Published, publish};
pub use score::{score, score_json};
pub use verified::Verified;

use study::accuracy::{Comparison, Tally};

use crate::number::{Show, count};
use crate::table::Table;

/// A row for each group of figures.
fn tallies(title: &str, rows: impl IntoIterator<Item = (impl ToString, Tally)>) -> Table {
    let mut table = Table::new([title, "Figures", "Within tolerance", "Median error", "90th percentile"]).right_from(1);
    let error = |share: Option<f64>| share.map_or_else(String::new, |share| format!("{:.1}%", 100.0 * share));
    for (name, tally) in rows.into_iter().filter(|(_, tally)| tally.figures > 0) {
        let (figures, within) = (count(tally.figures as i64), format!("{:.1}%", tally.percent()));
        table.row([name.to_string(), figures, within, error(tally.median_error), error(tally.p90_error)]);
    }
    table
}

fn show(comparison: &Comparison, value: Option<f64>) -> String {
    value.map_or_else(|| "none".to_owned(), |value| comparison.figure.unit().show(value))
}
