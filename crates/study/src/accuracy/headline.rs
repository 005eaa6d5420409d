use std::collections::BTreeSet;
use std::fmt;

use scenario::Client;
use serde::{Deserialize, Serialize};

use super::{Recording, Score};

/// The score in one sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Headline {
    pub recordings: usize,
    pub figures: usize,
    /// Both to one decimal.
    pub within_percent: f64,
    pub median_error_percent: f64,
    /// The clients that have recordings. The others' profiles were read from their source.
    pub clients: BTreeSet<Client>,
}

/// This version's score on the bundled recordings, or `None` if it has not been published.
///
/// `verify --recordings --publish` writes it, and a test holds it to be current.
pub fn headline() -> Option<Headline> {
    serde_json::from_str(include_str!("headline.json")).ok()
}

impl Headline {
    pub fn new(recordings: &[Recording], score: &Score) -> Self {
        let total = score.total();
        let one_decimal = |percent: f64| (percent * 10.0).round() / 10.0;
        Self {
            recordings: recordings.len(),
            figures: total.figures,
            within_percent: one_decimal(total.percent()),
            median_error_percent: one_decimal(100.0 * total.median_error.unwrap_or(0.0)),
            clients: recordings.iter().map(Recording::client).collect(),
        }
    }
}

impl fmt::Display for Headline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "On {} scenarios recorded from real Kafka, {:.1}% of {} figures are within tolerance, and the median error \
             of the headline figures is {:.1}%.",
            self.recordings, self.within_percent, self.figures, self.median_error_percent
        )
    }
}
