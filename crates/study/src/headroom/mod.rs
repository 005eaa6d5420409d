//! How far one value can move before the scenario breaks.
//!
//! A limit is the worst seed's. Bisecting every seed would be slow, so it bisects one, tries the rest at the value
//! found, and starts again from any that fails there. That takes about `ln(seeds)` bisections.

mod dial;
mod traffic;

use measure::{Detail, Verdict};
use rayon::prelude::*;
use scenario::{Draft, Expectation, Scenario, Wanted};
use trace::Figure;

pub use dial::Dial;
pub use traffic::Traffic;

use crate::{Miss, Progress, Run, SeedRun, Seeds, misses};

/// The simulated work for trying one value on many seeds. The limit of a pause is set by the one timer phase in a
/// hundred that is least lucky, so this is far more than other studies spend.
const BUDGET: u64 = 3_000_000;
const MOST_SEEDS: u32 = 1_000;
/// The walk goes no further from a value that took this much work, and ten times as much as the file's own.
const COSTLY: u64 = 2_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Headroom {
    pub dial: Dial,
    /// What must hold: the goal, and a healthy end unless the goal names a verdict.
    pub wanted: Vec<Expectation>,
    /// What goes wrong at the file's own value.
    pub failing_now: Option<Breach>,
    /// The ends of the range that holds, around the file's own value or nearest to it. `None` if no value holds.
    pub range: Option<[Limit; 2]>,
    /// The lowest and the highest value that the search could go to.
    pub bounds: [f64; 2],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    /// The last value that holds, and on how many seeds.
    pub holds: f64,
    pub seeds: u32,
    /// The next value and what goes wrong there. `None` if the search ended first.
    pub beyond: Option<(f64, Breach)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Breach {
    Missed(Vec<Miss>),
    /// The client, the broker or the simulator does not take the value.
    Refused(String),
}

impl Headroom {
    /// `bounds` are the lowest and the highest value to try, where the user gave them.
    pub fn find(
        draft: &Draft,
        scenario: &Scenario,
        dial: Dial,
        bounds: [Option<f64>; 2],
        seeds: Seeds,
        progress: &dyn Progress,
    ) -> Result<Self, sim::Error> {
        let mut wanted = scenario.goal.clone();
        if wanted.iter().all(|line| line.figure != Figure::Verdict) {
            wanted.push(Expectation { figure: Figure::Verdict, wanted: Wanted::OneOf(vec![Verdict::Healthy]) });
        }
        let bounds = [bounds[0].unwrap_or(0.0), bounds[1].unwrap_or_else(|| dial.highest(scenario))];
        let bounds = [bounds[0].min(dial.current), bounds[1].max(dial.current)];
        let costly = COSTLY.max(10 * Run::new(scenario, scenario.seed, Detail::Summary)?.steps);
        let search = Search { draft, dial: &dial, wanted: &wanted, first_seed: scenario.seed, seeds, costly, progress };

        let (start, failing_now) = match search.on_all_seeds(dial.current) {
            Ok(seeds) => (Some((dial.current, seeds)), None),
            Err((seed, breach)) => (search.nearest_that_holds(bounds, seed), Some(breach)),
        };
        let range = start.map(|(value, seeds)| bounds.map(|end| search.limit(value, seeds, end)));
        Ok(Self { dial, wanted, failing_now, range, bounds })
    }
}

struct Search<'a> {
    draft: &'a Draft,
    dial: &'a Dial,
    wanted: &'a [Expectation],
    first_seed: u64,
    seeds: Seeds,
    costly: u64,
    progress: &'a dyn Progress,
}

impl Search<'_> {
    fn scenario(&self, value: f64) -> Result<Scenario, Breach> {
        self.dial.turned(self.draft, value).map_err(|error| Breach::Refused(crate::reason(&error)))
    }

    /// The work that the run took, if it holds.
    fn play(&self, scenario: &Scenario, seed: u64) -> Result<u64, Breach> {
        let run = crate::run::counted(self.progress, || Run::new(scenario, seed, Detail::Summary))
            .map_err(|error| Breach::Refused(error.to_string()))?;
        let missed = misses(self.wanted, &[SeedRun::of(&run)]);
        if missed.is_empty() { Ok(run.steps) } else { Err(Breach::Missed(missed)) }
    }

    fn on_seed(&self, value: f64, seed: u64) -> Result<u64, Breach> {
        self.play(&self.scenario(value)?, seed)
    }

    /// How many seeds hold, or the first that does not.
    fn on_all_seeds(&self, value: f64) -> Result<u32, (u64, Breach)> {
        let first = |breach| (self.first_seed, breach);
        let scenario = self.scenario(value).map_err(first)?;
        let count = self.seeds.within(BUDGET, MOST_SEEDS, self.play(&scenario, self.first_seed).map_err(first)?);
        let seeds = (1..count).into_par_iter().map(|nth| self.first_seed.wrapping_add(nth.into()));
        let failure =
            seeds.by_exponential_blocks().find_map_first(|seed| Some((seed, self.play(&scenario, seed).err()?)));
        failure.map_or(Ok(count), Err)
    }

    /// Looks down and up in turn. `seed` is one that fails at the file's own value.
    fn nearest_that_holds(&self, bounds: [f64; 2], seed: u64) -> Option<(f64, u32)> {
        let walk = |end| self.dial.walk(self.dial.current, end).into_iter().enumerate();
        let mut values: Vec<_> = bounds.into_iter().flat_map(walk).collect();
        values.sort_by_key(|&(step, _)| step);
        values.into_par_iter().by_exponential_blocks().find_map_first(|(_, value)| {
            self.on_seed(value, seed).ok()?;
            Some((value, self.on_all_seeds(value).ok()?))
        })
    }

    /// Where it first breaks on the way to `end` from `start`, which holds on `seeds` seeds.
    fn limit(&self, start: f64, seeds: u32, end: f64) -> Limit {
        let (mut seed, mut end) = (self.first_seed, end);
        loop {
            let (holds, beyond) = self.limit_of_seed(start, end, seed);
            match if holds == start { Ok(seeds) } else { self.on_all_seeds(holds) } {
                Ok(seeds) => return Limit { holds, seeds, beyond },
                Err((failing, _)) => (seed, end) = (failing, holds),
            }
        }
    }

    fn limit_of_seed(&self, start: f64, end: f64, seed: u64) -> (f64, Option<(f64, Breach)>) {
        let mut holds = start;
        for value in self.dial.walk(start, end) {
            match self.on_seed(value, seed) {
                Ok(steps) if steps > self.costly && value != end => return (value, None),
                Ok(_) => holds = value,
                Err(breach) => {
                    let mut beyond = (value, breach);
                    while let Some(middle) = self.dial.between(holds, beyond.0) {
                        match self.on_seed(middle, seed) {
                            Ok(_) => holds = middle,
                            Err(breach) => beyond = (middle, breach),
                        }
                    }
                    return (holds, Some(beyond));
                }
            }
        }
        (holds, None)
    }
}
