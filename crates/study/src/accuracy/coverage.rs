//! Whether the range that `run` prints holds what real Kafka did. Nothing is pinned, as for a user's own scenario.

use rayon::prelude::*;

use super::{Comparison, Recording, compare};
use crate::sample::MOST_BY_DEFAULT;
use crate::{Sample, Spread};

/// Counts of real headline figures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Coverage {
    pub figures: usize,
    pub inside: usize,
    /// Inside, or within tolerance of one of its ends.
    pub near: usize,
}

impl Coverage {
    pub const SEEDS: u32 = MOST_BY_DEFAULT;

    pub fn of(recordings: &[Recording]) -> Self {
        let of_one = |recording: &Recording| {
            let sample = Sample::new(&recording.scenario, recording.scenario.seed, Self::SEEDS, &()).ok();
            let headline = compare(recording, |_, _| None).into_iter().filter(Comparison::is_headline);
            Vec::from_iter(headline.map(|one| (sample.as_ref().map(|sample| sample.spread(one.figure)), one)))
        };
        let mut coverage = Self::default();
        for (spread, comparison) in recordings.par_iter().flat_map(of_one).collect::<Vec<_>>() {
            comparison.pairs.iter().for_each(|&(real, _)| coverage.add(real, spread, &comparison));
        }
        coverage
    }

    fn add(&mut self, real: f64, spread: Option<Spread>, comparison: &Comparison) {
        // As in the score, a figure that is zero on both sides would only flatter.
        if real == 0.0 && spread.is_some_and(|spread| spread.max == Some(0.0)) {
            return;
        }
        let nearest = spread.and_then(|spread| Some(real.clamp(spread.min?, spread.max.unwrap_or(f64::INFINITY))));
        self.figures += 1;
        self.inside += usize::from(nearest == Some(real));
        self.near += usize::from(comparison.is_within((real, nearest)));
    }
}

#[cfg(test)]
mod tests {
    use scenario::Client;
    use trace::Figure;

    use super::*;
    use crate::accuracy::Family;

    #[test]
    fn a_real_figure_is_inside_the_range_or_near_it_or_neither() {
        let (family, client, figure) = (Family::Eager, Client::Java, Figure::LongestStall);
        let stall = Comparison { recording: String::new(), family, client, figure, slack: 300.0, pairs: Vec::new() };
        let range = |min: f64, max: f64| Some(Spread::of([min, max].map(Some)));
        let mut coverage = Coverage::default();
        for real in [1_000.0, 1_500.0, 2_300.0, 699.0, 0.0] {
            coverage.add(real, range(1_000.0, 2_000.0), &stall);
        }
        coverage.add(0.0, range(0.0, 0.0), &stall);
        coverage.add(0.0, None, &stall);
        assert_eq!(coverage, Coverage { figures: 6, inside: 2, near: 3 });
    }
}
