//! One file of a search: its goal, and the seeds that settings must pass.

use measure::{Detail, Summary, Verdict};
use rayon::prelude::*;
use scenario::{Draft, Expectation, Scenario, Wanted};
use trace::Figure;

use crate::change::Hits;
use crate::check::{self, MET};
use crate::failures::hopeless;
use crate::worse::RISEN;
use crate::{Change, Found, Miss, Progress, Run, Sample, SeedRun, misses};

pub(super) struct Case {
    draft: Draft,
    pub before: Scenario,
    /// The goal, and that new settings break nothing on which the goal is silent.
    wanted: Vec<Expectation>,
    /// The hardest first.
    pub seeds: Vec<u64>,
    /// The file as it stands, on the first seeds of the search.
    pub today: Sample,
    /// On the first of them.
    hits: Hits,
}

impl Case {
    /// `sample` is the file as it stands, on the seeds of the search.
    pub fn new(draft: Draft, before: Scenario, mut sample: Sample, hits: Hits) -> Self {
        let (mut wanted, worst) = (before.goal.clone(), sample.worst().summary.verdict);
        let mut unless_named = |figure, line| {
            if before.goal.iter().all(|line| line.figure != figure) {
                wanted.push(Expectation { figure, wanted: line });
            }
        };
        unless_named(Figure::Verdict, Wanted::OneOf(Verdict::ALL[..=worst as usize].to_vec()));
        if sample.spread(Figure::Lost).max == Some(0.0) {
            unless_named(Figure::Lost, Wanted::Between { min: None, max: Some(0.0) });
        }
        // Fewer attempts end any stall that retries cause. A record that can never succeed may be given up, though.
        let highest = |figure| sample.spread(figure).max.unwrap_or_default();
        if let Some(hopeless) = hopeless(&before, highest(Figure::Produced)) {
            let most = (highest(Figure::GivenUp) * RISEN).max(hopeless);
            unless_named(Figure::GivenUp, Wanted::Between { min: None, max: Some(most.floor()) });
        }
        // A rollout that never gets anywhere disturbs nobody.
        if sample.spread(Figure::RolloutTime).max.is_some() {
            unless_named(Figure::RolloutTime, Wanted::Between { min: None, max: None });
        }
        let today = sample.clone();
        sample.runs.sort_by(|a, b| shortfall(&wanted, &b.summary).total_cmp(&shortfall(&wanted, &a.summary)));
        Self { draft, before, wanted, today, hits, seeds: sample.runs.iter().map(|run| run.seed).collect() }
    }

    pub fn draft_with(&self, changes: &[Change]) -> Result<Draft, scenario::Error> {
        Change::apply(changes, &self.draft, &self.before).map(|(draft, _)| draft)
    }

    /// `None` if the client or the broker refuses the changes.
    pub fn with(&self, changes: &[Change]) -> Option<Scenario> {
        self.draft_with(changes).and_then(|draft| draft.check()).ok()
    }

    /// The shortfall on one seed, which is infinite if an event lost a target, and the work that the run took.
    pub fn trial(&self, scenario: &Scenario, seed: u64) -> (f64, u64) {
        let Ok(run) = Run::new(scenario, seed, Detail::Summary) else { return (f64::INFINITY, 0) };
        // Today's settings may miss a target on this seed too, which takes a run to tell.
        let dodges = run.hits.are_fewer_than(&self.hits)
            && Run::new(&self.before, seed, Detail::Summary).is_ok_and(|today| run.hits.are_fewer_than(&today.hits));
        (if dodges { f64::INFINITY } else { shortfall(&self.wanted, &run.outcome.summary) }, run.steps)
    }

    /// The first of these seeds that misses.
    pub fn failure(&self, scenario: &Scenario, seeds: &[u64], progress: &dyn Progress) -> Option<u64> {
        let misses = |seed: &u64| crate::run::counted(progress, || self.trial(scenario, *seed).0) > MET;
        seeds.par_iter().copied().find_first(misses)
    }

    /// The runs on the seeds of the search, unless one of them misses.
    pub fn passes(&self, scenario: &Scenario, progress: &dyn Progress) -> Option<Sample> {
        let pass = |&seed: &u64| {
            let run = crate::run::counted(progress, || SeedRun::new(scenario, seed)).ok();
            run.filter(|run| shortfall(&self.wanted, &run.summary) == MET)
        };
        Some(Sample { runs: self.seeds.par_iter().map(pass).collect::<Option<_>>()? })
    }

    /// The highest shortfall over the seeds of the search.
    pub fn worst_shortfall(&self, scenario: &Scenario) -> f64 {
        self.seeds.par_iter().map(|&seed| self.trial(scenario, seed).0).reduce(|| MET, f64::max)
    }

    /// What the seeds of the search miss.
    pub fn misses(&self, scenario: &Scenario) -> Result<Vec<Miss>, sim::Error> {
        let runs = self.seeds.par_iter().map(|&seed| SeedRun::new(scenario, seed));
        Ok(misses(&self.wanted, &runs.collect::<Result<Vec<_>, _>>()?))
    }
}

fn shortfall(wanted: &[Expectation], summary: &Summary) -> f64 {
    check::shortfall(wanted, |figure| Found::of(summary, figure))
}
