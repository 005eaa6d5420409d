use std::collections::BTreeMap;
use std::fmt;

use scenario::Client;
use serde::{Deserialize, Serialize};

use super::{Recording, Score};

/// The score in one sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Headline {
    pub recordings: usize,
    /// All of them were drawn at random, and the model was changed for none.
    pub is_unseen: bool,
    pub figures: usize,
    /// These three to one decimal.
    pub within_percent: f64,
    pub median_error_percent: f64,
    pub within_percent_by_client: BTreeMap<Client, f64>,
}

/// This version's score on the unseen recordings, or `None` if it has not been published.
///
/// `verify --recordings --publish` writes it, and a test holds it to be current.
pub fn headline() -> Option<Headline> {
    serde_json::from_str(include_str!("headline.json")).ok()
}

impl Headline {
    pub fn new(recordings: &[Recording], score: &Score) -> Self {
        let total = score.total();
        let one_decimal = |percent: f64| (percent * 10.0).round() / 10.0;
        let by_client = score.by(|one| one.client).into_iter();
        Self {
            recordings: recordings.len(),
            is_unseen: recordings.iter().all(|recording| recording.is_unseen),
            figures: total.figures,
            within_percent: one_decimal(total.percent()),
            median_error_percent: one_decimal(100.0 * total.median_error.unwrap_or(0.0)),
            within_percent_by_client: by_client.map(|(client, it)| (client, one_decimal(it.percent()))).collect(),
        }
    }
}

impl fmt::Display for Headline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { recordings, within_percent, figures, median_error_percent, .. } = self;
        let which = if self.is_unseen {
            "drawn at random and played on real Kafka, which the model was never changed for"
        } else {
            "recorded from real Kafka"
        };
        let plural = if *recordings == 1 { "" } else { "s" };
        write!(
            f,
            "On {recordings} scenario{plural} {which}, {within_percent:.1}% of {figures} figures are within tolerance, and the \
             median error of the headline figures is {median_error_percent:.1}%."
        )
    }
}
