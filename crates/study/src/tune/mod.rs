//! Searches for the fewest changes of settings that meet a goal, and works out what they cost.

mod case;
mod search;

use measure::Detail;
use rayon::prelude::*;
use scenario::{Draft, Scenario};

use case::Case;
pub use search::Cure;
use search::Search;

use crate::drill::{largest_pool, stage};
use crate::{Candidate, Change, Comparison, Incident, Miss, Run, Runs, Sample, Seeds, Variant};

/// The simulated work for one file's seeds, in the search and again in the confirmation.
const SEEDS_BUDGET: u64 = 1_000_000;
/// The fewest and the most seeds that settings must pass to be a candidate, and then to be confirmed.
const SEARCH_SEEDS: [u32; 2] = [3, 8];
const FRESH_SEEDS: [u32; 2] = [8, 100];
/// What new settings are priced under.
const PRICED: [Incident; 3] = [Incident::Crash, Incident::Hang, Incident::Rollout];

#[derive(Clone, Debug)]
pub struct Tuning {
    /// The best cure's changes, or else those that came closest. None are needed if the goal is already met.
    pub changes: Vec<Change>,
    /// The best first. Empty if nothing meets the goal.
    pub cures: Vec<Cure>,
    /// How many sets of changes were run, and on how many fresh seeds each cure was confirmed.
    pub tried: usize,
    pub fresh_seeds: u32,
    pub files: Vec<TunedFile>,
    /// Each file before and, if there are changes, after them. It starts at the best cure's first fresh seed.
    pub comparison: Comparison,
    /// For the first file's group.
    pub price: Vec<Price>,
}

#[derive(Clone, Debug)]
pub struct TunedFile {
    pub name: String,
    pub before: Scenario,
    pub after: Scenario,
    /// On the seeds of the search.
    pub missed_before: Vec<Miss>,
    pub missed_after: Vec<Miss>,
}

/// One standard incident under the old and the new settings.
#[derive(Clone, Debug)]
pub struct Price {
    pub incident: Incident,
    pub before: Variant,
    pub after: Variant,
}

#[derive(Debug, thiserror::Error)]
pub enum TuneError {
    #[error("there is no [goal] to tune for")]
    NoGoal,
    #[error(transparent)]
    Scenario(#[from] scenario::Error),
    #[error(transparent)]
    Simulation(#[from] sim::Error),
}

impl Tuning {
    /// `runs.seeds` is the number of fresh seeds. A file without a goal only has to get no worse.
    pub fn run(files: Vec<(String, Draft)>, runs: Runs) -> Result<Self, TuneError> {
        let scenarios = files.iter().map(|(_, draft)| draft.check()).collect::<Result<Vec<_>, _>>()?;
        if scenarios.iter().all(|scenario| scenario.goal.is_empty()) {
            return Err(TuneError::NoGoal);
        }
        let (mut names, mut cases, mut steps) = (Vec::new(), Vec::new(), 0);
        for ((name, draft), scenario) in files.into_iter().zip(scenarios) {
            let first = Run::new(&scenario, runs.first_seed, Detail::Summary)?;
            let seeds = Seeds::Exactly(affordable(SEARCH_SEEDS, first.steps));
            let sample = Sample::after(&first, &scenario, seeds, runs.progress)?;
            steps += first.steps;
            names.push(name);
            cases.push(Case::new(draft, scenario, sample));
        }
        let fresh_seeds = match runs.seeds {
            Seeds::Exactly(count) => count,
            Seeds::Affordable => affordable(FRESH_SEEDS, steps),
        };
        let fresh_from = runs.first_seed.wrapping_add(SEARCH_SEEDS[1].into());
        let mut search = Search { cases, fresh_from, fresh_count: fresh_seeds, tried: 0, progress: runs.progress };
        let (changes, cures) = match search.run() {
            Ok(cures) => (cures[0].changes.clone(), cures),
            Err(closest) => (closest, Vec::new()),
        };

        let mut files = Vec::new();
        for (name, case) in names.into_iter().zip(&search.cases) {
            let (before, after) = (case.before.clone(), case.draft_with(&changes)?.check()?);
            files.push(TunedFile {
                name,
                missed_before: case.misses(&before)?,
                missed_after: if cures.is_empty() { case.misses(&after)? } else { Vec::new() },
                before,
                after,
            });
        }
        let first_seed = cures.first().map_or(runs.first_seed, |cure| cure.confirmed_from);
        let runs = Runs { first_seed, seeds: Seeds::Affordable, ..runs };
        let comparison = Comparison::run(before_and_after(&files, !changes.is_empty()), runs);
        let price = if changes.is_empty() { Vec::new() } else { price(&search.cases[0], &changes, runs)? };
        Ok(Self { changes, cures, tried: search.tried, fresh_seeds, files, comparison, price })
    }
}

fn affordable([fewest, most]: [u32; 2], steps: u64) -> u32 {
    Seeds::Affordable.within(SEEDS_BUDGET, most, steps).max(fewest)
}

fn before_and_after(files: &[TunedFile], changed: bool) -> Vec<Candidate> {
    let candidate = |file: &TunedFile, when: &str, scenario: &Scenario| Candidate {
        label: if files.len() > 1 { format!("{}: {when}", file.name) } else { when.to_owned() },
        scenario: Ok(scenario.clone()),
    };
    let pair = |file: &TunedFile| [candidate(file, "now", &file.before), candidate(file, "tuned", &file.after)];
    files.iter().flat_map(|file| pair(file).into_iter().take(if changed { 2 } else { 1 })).collect()
}

/// An incident that cannot be staged has no price.
fn price(case: &Case, changes: &[Change], runs: Runs) -> Result<Vec<Price>, scenario::Error> {
    let (old, new) = (case.draft_with(&[])?, case.draft_with(changes)?);
    let groups = [(&old, &case.before), (&new, &new.check()?)];
    let staged = |incident: Incident| Some((incident, stage(incident, groups, largest_pool(&case.before), runs).ok()?));
    let mut candidates = Vec::new();
    for (incident, pair) in PRICED.into_par_iter().filter_map(staged).collect::<Vec<_>>() {
        candidates.extend(pair.map(|scenario| Candidate { label: incident.to_string(), scenario: Ok(scenario) }));
    }
    let mut variants = Comparison::run(candidates, Runs { detail: Detail::Summary, ..runs }).variants;
    let priced = |incident: Incident| {
        let mut pair = variants.extract_if(.., |variant| variant.label == incident.to_string());
        Some(Price { incident, before: pair.next()?, after: pair.next()? })
    };
    Ok(PRICED.into_iter().filter_map(priced).collect())
}
