//! One file of a search: its goal, and the seeds that settings must pass.

use measure::{Detail, Summary, Verdict};
use rayon::prelude::*;
use scenario::{Draft, Expectation, Scenario, Wanted};

use crate::check::breach;
use crate::{Change, Found, Miss, Progress, Run, Sample, SeedRun, misses};

/// The shortfall of a run that meets its goal. Shortfalls multiply.
pub(super) const MET: f64 = 1.0;
/// What a missed line counts for where no ratio says how far off it was.
const FAR: f64 = 10.0;

pub(super) struct Case {
    draft: Draft,
    pub before: Scenario,
    /// The goal, and that new settings break nothing on which the goal is silent.
    wanted: Vec<Expectation>,
    /// The hardest first.
    pub seeds: Vec<u64>,
}

impl Case {
    /// `sample` is the file as it stands, on the seeds of the search.
    pub fn new(draft: Draft, before: Scenario, mut sample: Sample) -> Self {
        let mut wanted = before.goal.clone();
        let silent_on = |key| before.goal.iter().all(|line| line.key != key);
        if silent_on("verdict") {
            let worst = sample.worst().summary.verdict;
            let no_worse = Verdict::ALL.into_iter().filter(|&verdict| verdict <= worst).map(Verdict::key);
            wanted.push(Expectation { key: "verdict", wanted: Wanted::OneOf(no_worse.collect()) });
        }
        if silent_on("lost") && sample.spread("lost").max == Some(0.0) {
            wanted.push(Expectation { key: "lost", wanted: Wanted::Between { min: None, max: Some(0.0) } });
        }
        sample.runs.sort_by(|a, b| shortfall(&wanted, &b.summary).total_cmp(&shortfall(&wanted, &a.summary)));
        Self { draft, before, wanted, seeds: sample.runs.iter().map(|run| run.seed).collect() }
    }

    pub fn draft_with(&self, changes: &[Change]) -> Result<Draft, scenario::Error> {
        Change::apply(changes, &self.draft, &self.before).map(|(draft, _)| draft)
    }

    /// `None` if the client or the broker refuses the changes.
    pub fn with(&self, changes: &[Change]) -> Option<Scenario> {
        self.draft_with(changes).and_then(|draft| draft.check()).ok()
    }

    /// The shortfall on one seed, and the work that the run took.
    pub fn trial(&self, scenario: &Scenario, seed: u64) -> (f64, u64) {
        Run::new(scenario, seed, Detail::Summary)
            .map_or((f64::INFINITY, 0), |run| (shortfall(&self.wanted, &run.outcome.summary), run.steps))
    }

    /// The first of these seeds that misses.
    pub fn failure(&self, scenario: &Scenario, seeds: &[u64], progress: &dyn Progress) -> Option<u64> {
        let misses = |seed: &u64| crate::run::counted(progress, || self.trial(scenario, *seed).0) > MET;
        seeds.par_iter().copied().find_first(misses)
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

/// Each missed line counts double, times the factor by which it is off.
fn shortfall(wanted: &[Expectation], summary: &Summary) -> f64 {
    let off = |line: &Expectation| {
        Some(match (breach(line, summary)?, &line.wanted) {
            (Found::Figure(Some(found)), Wanted::Between { min, max }) => {
                let bound = max.filter(|&max| found > max).or(*min).unwrap_or(found);
                (found.max(bound).abs() + 1.0) / (found.min(bound).max(0.0) + 1.0)
            }
            (Found::Verdict(verdict), _) => FAR * f64::from(1 << verdict as u8),
            _ => FAR,
        })
    };
    wanted.iter().filter_map(off).map(|factor| 2.0 * factor).product()
}
