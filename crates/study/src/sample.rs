use std::cmp::Reverse;
use std::collections::BTreeMap;

use measure::{Detail, Summary, Verdict};
use rayon::prelude::*;
use scenario::{Expectation, Scenario};
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use trace::Figure;

use crate::{Fit, Found, Miss, Progress, Run, Spread, misses};

/// The most seeds that a study takes.
pub const MAX_SEEDS: u32 = 100_000;

/// The simulated work that an answer may take when nobody asked for a number of seeds.
const BUDGET: u64 = 400_000;
/// More seeds than this move a median or a range too little to be worth any wait.
pub(crate) const MOST_BY_DEFAULT: u32 = 25;

/// How many seeds to run. They count up from the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seeds {
    Exactly(u32),
    /// As many as fit a fixed budget of simulated work, so the number is the same on every machine.
    Affordable,
}

impl Seeds {
    /// `steps` is the work for one seed.
    pub fn count(self, steps: u64) -> u32 {
        self.within(BUDGET, MOST_BY_DEFAULT, steps)
    }

    pub(crate) fn within(self, budget: u64, most: u32, steps: u64) -> u32 {
        match self {
            Self::Exactly(count) => count.max(1),
            Self::Affordable => (budget / steps.max(1)).clamp(1, most.into()) as u32,
        }
    }
}

/// From `--seeds`.
impl From<Option<u32>> for Seeds {
    fn from(count: Option<u32>) -> Self {
        count.map_or(Self::Affordable, Self::Exactly)
    }
}

/// One scenario on several seeds. It serializes as `{"runs": [...], "median": {...}, "worst": {...}}`.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// At least one, in order of seed.
    pub runs: Vec<SeedRun>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SeedRun {
    pub seed: u64,
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Fit>,
}

impl SeedRun {
    pub fn new(scenario: &Scenario, seed: u64) -> Result<Self, sim::Error> {
        Run::new(scenario, seed, Detail::Summary).map(|run| Self::of(&run))
    }

    pub(crate) fn of(run: &Run) -> Self {
        Self { seed: run.seed, summary: run.outcome.summary.clone(), observed: run.observed.clone() }
    }
}

impl Sample {
    /// Runs `count` seeds from `first`, on all cores.
    pub fn new(scenario: &Scenario, first: u64, count: u32, progress: &dyn Progress) -> Result<Self, sim::Error> {
        Ok(Self { runs: play(scenario, first, count.max(1), progress)? })
    }

    /// Keeps a run that was made already, and adds the seeds that follow it.
    pub fn after(first: &Run, scenario: &Scenario, seeds: Seeds, progress: &dyn Progress) -> Result<Self, sim::Error> {
        let mut runs = play(scenario, first.seed.wrapping_add(1), seeds.count(first.steps) - 1, progress)?;
        runs.insert(0, SeedRun::of(first));
        Ok(Self { runs })
    }

    pub fn spread(&self, figure: Figure) -> Spread {
        Spread::of(self.runs.iter().map(|run| run.summary.number(figure)))
    }

    /// How many seeds gave each verdict, from best to worst.
    pub fn verdicts(&self) -> BTreeMap<Verdict, usize> {
        tally(self.runs.iter().map(|run| run.summary.verdict))
    }

    /// The run to replay: the worst by verdict, then by records lost, the longest stall, duplicates and lag.
    pub fn worst(&self) -> &SeedRun {
        let harm = |run: &&SeedRun| {
            let Summary { verdict, lost, longest_stall_ms, duplicates, peak_lag, .. } = run.summary;
            Reverse((verdict, lost, longest_stall_ms, duplicates, peak_lag))
        };
        self.runs.iter().min_by_key(harm).expect("at least one run")
    }

    /// The expectations that any seed misses.
    pub fn misses(&self, expectations: &[Expectation]) -> Vec<Miss> {
        misses(expectations, &self.runs)
    }

    pub fn median(&self) -> Figures {
        self.figures(self.runs.len() / 2, |spread, _| spread.median)
    }

    /// The verdict is that of the run at `place`, from best to worst.
    fn figures(&self, place: usize, pick: fn(&Spread, Figure) -> Option<f64>) -> Figures {
        let mut verdicts: Vec<_> = self.runs.iter().map(|run| run.summary.verdict).collect();
        verdicts.sort();
        let values =
            Figure::NUMBERS.iter().map(|&figure| (figure, Found::Figure(pick(&self.spread(figure), figure)))).collect();
        Figures { verdict: verdicts[place], values }
    }
}

pub(crate) fn tally(verdicts: impl Iterator<Item = Verdict>) -> BTreeMap<Verdict, usize> {
    verdicts.fold(BTreeMap::new(), |mut counts, verdict| {
        *counts.entry(verdict).or_default() += 1;
        counts
    })
}

fn play(scenario: &Scenario, first: u64, count: u32, progress: &dyn Progress) -> Result<Vec<SeedRun>, sim::Error> {
    progress.planned(count.into());
    let one = |index: u32| {
        let run = SeedRun::new(scenario, first.wrapping_add(index.into()));
        progress.finished(1);
        run
    };
    (0..count).into_par_iter().map(one).collect()
}

impl Serialize for Sample {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Sample", 5)?;
        object.serialize_field("format_version", &measure::FORMAT_VERSION)?;
        object.serialize_field("runs", &self.runs)?;
        object.serialize_field("median", &self.median())?;
        object.serialize_field("worst", &self.figures(self.runs.len() - 1, Spread::worst))?;
        object.serialize_field("worst_seed", &self.worst().seed)?;
        object.end()
    }
}

/// Each figure's own median or worst value, so they need not come from one seed.
#[derive(Serialize)]
pub struct Figures {
    verdict: Verdict,
    #[serde(flatten)]
    values: BTreeMap<Figure, Found>,
}
