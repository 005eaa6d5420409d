//! Looks for the values that bring a run closest to the readings.
//!
//! A run is a step function of its values and its timers' phases, so there is no slope to follow. Each round varies the
//! best trials so far. The best at each level of each value is kept among them, so that the search also learns
//! which levels fit nearly as well.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use trace::scramble;

const ROUND: usize = 32;
const FINE_LEVELS: f64 = 48.0;
const LEVELS: f64 = 12.0;
/// Seeds are written in the scenario, so they are kept short.
const SEEDS: u64 = 9_999;
/// A trial fits nearly as well as the best if it is within this share of its distance, or this many seconds.
const NEARLY: (f64, f64) = (0.25, 0.3);

#[derive(Clone, Debug)]
pub(super) struct Trial {
    /// Each is from 0 to 1.
    pub values: Vec<f64>,
    pub seed: u64,
    pub distance: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub trials: usize,
    pub steps: u64,
}

/// All trials, the closest first. `first` is tried whatever the budget, and only the values in `free` change. `play`
/// gives a distance and the steps that it took.
pub(super) fn search(
    first: Trial,
    free: &[usize],
    budget: Budget,
    play: impl Fn(&Trial) -> (f64, u64) + Sync,
) -> Vec<Trial> {
    let mut dice = Dice(0);
    let (mut trials, mut steps, mut next) = (Vec::<Trial>::new(), 0, vec![first.clone()]);
    while !next.is_empty() {
        let played: Vec<(f64, u64)> = next.par_iter().map(&play).collect();
        steps += played.iter().map(|played| played.1).sum::<u64>();
        trials.extend(next.into_iter().zip(played).map(|(trial, (distance, _))| Trial { distance, ..trial }));
        trials.sort_by(|one, other| one.distance.total_cmp(&other.distance));

        let each = (steps / trials.len() as u64).max(1);
        let left =
            ((budget.steps.saturating_sub(steps) / each) as usize).min(budget.trials.saturating_sub(trials.len()));
        let mut best = BTreeMap::new();
        for (rank, trial) in trials.iter().enumerate() {
            let level = |index: usize| (trial.values[index] * if index == 0 { FINE_LEVELS } else { LEVELS }) as usize;
            free.iter().for_each(|&index| _ = best.entry((index, level(index))).or_insert(rank));
        }
        let parents = Vec::from_iter(BTreeSet::from_iter(best.into_values().chain([0])));
        // The first quarter of the trials look everywhere.
        let explores = trials.len() * 3 < left;
        let child = |_| match explores {
            true => dice.anywhere(&first, free),
            false => {
                let rank = (dice.share().powi(3) * parents.len() as f64) as usize;
                dice.near(&trials[parents[rank]], free)
            }
        };
        next = (0..left.min(ROUND).min(left / 4 + 2)).map(child).collect();
    }
    trials
}

/// The trials that fit nearly as well as the first, with so many times the usual `room`.
pub(super) fn close(trials: &[Trial], room: f64) -> &[Trial] {
    let limit = trials[0].distance + room * (NEARLY.0 * trials[0].distance).max(NEARLY.1);
    &trials[..trials.partition_point(|trial| trial.distance <= limit)]
}

struct Dice(u64);

impl Dice {
    fn share(&mut self) -> f64 {
        self.0 += 1;
        (scramble([self.0]) >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn seed(&mut self) -> u64 {
        1 + (self.share() * SEEDS as f64) as u64
    }

    fn anywhere(&mut self, first: &Trial, free: &[usize]) -> Trial {
        let mut trial = Trial { seed: self.seed(), ..first.clone() };
        free.iter().for_each(|&index| trial.values[index] = self.share());
        trial
    }

    /// Moves about two values, by anything from a hundredth of their range to all of it.
    fn near(&mut self, parent: &Trial, free: &[usize]) -> Trial {
        let mut trial = parent.clone();
        for &index in free {
            if self.share() * (free.len() as f64) < 2.0 {
                let reach = libm::pow(100.0, -self.share());
                let moved = trial.values[index] + reach * (2.0 * self.share() - 1.0);
                trial.values[index] = if (0.0..1.0).contains(&moved) { moved } else { self.share() };
            }
        }
        if trial.values == parent.values || self.share() < 0.25 {
            trial.seed = self.seed();
        }
        trial
    }
}
