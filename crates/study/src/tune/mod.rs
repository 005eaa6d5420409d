//! Searches for the fewest changes of settings that meet a goal, and works out what they cost.

mod case;
mod price;
mod search;

use measure::Detail;
use scenario::{Draft, Scenario};
use trace::Version;

use case::Case;
use price::Harm;
pub use price::{Disruption, Price};
pub use search::Cure;
use search::Search;

use crate::change::before_kip_848;
use crate::{Candidate, Change, Comparison, LeftOut, Miss, Run, Runs, Sample, Seeds};

/// The simulated work for one file's seeds, in the search and again in the confirmation.
const SEEDS_BUDGET: u64 = 1_000_000;
/// The fewest and the most seeds that settings must pass to be a candidate, and then to be confirmed.
const SEARCH_SEEDS: [u32; 2] = [3, 8];
const FRESH_SEEDS: [u32; 2] = [8, 100];
/// The most seeds for each incident of the price.
const DRILL_SEEDS: u32 = 7;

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
    /// In each file, and then in the drill of the first file's group.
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
            cases.push(Case::new(draft, scenario, sample, first.hits));
        }
        let fresh_seeds = match runs.seeds {
            Seeds::Exactly(count) => count,
            Seeds::Affordable => affordable(FRESH_SEEDS, steps),
        };
        let fresh_from = runs.first_seed.wrapping_add(SEARCH_SEEDS[1].into());
        let mut search = Search { cases, fresh_from, fresh_count: fresh_seeds, tried: 0, progress: runs.progress };
        let (mut cures, closest) =
            search.run().map_or_else(|closest| (Vec::new(), closest), |cures| (cures, Vec::new()));
        let files: Vec<_> = names.into_iter().zip(&search.cases).collect();
        let runs = Runs { seeds: Seeds::Affordable, ..runs };

        // The drill is dear, so a cure goes through it only while it could still be the best.
        let mut best: Option<(usize, Harm, Shown)> = None;
        for (index, cure) in cures.iter_mut().enumerate() {
            if best.as_ref().is_some_and(|&(_, least, _)| least <= cure.harm()) {
                continue;
            }
            let shown = Shown::new(&files, &cure.changes, Runs { first_seed: cure.confirmed_from, ..runs })?;
            cure.disruptions = shown.price.iter().flat_map(Price::disruptions).collect();
            if best.as_ref().is_none_or(|&(_, least, _)| cure.harm() < least) {
                best = Some((index, cure.harm(), shown));
            }
        }
        let (changes, Shown { mut comparison, price }) = match best {
            Some((index, _, shown)) => {
                cures[..=index].rotate_right(1);
                cures[1..].sort_by_key(Cure::harm);
                (cures[0].changes.clone(), shown)
            }
            None => (closest.clone(), Shown::new(&files, &closest, runs)?),
        };

        if let Some(version) = files.iter().find_map(|(_, case)| before_kip_848(&case.before)) {
            let reason = format!("it is ready for production from Kafka {}, and this is {version}", Version::KIP_848);
            comparison.left_out.push(LeftOut { label: "KIP-848".into(), reason });
        }

        let tuned = |(name, case): (String, &Case)| -> Result<_, TuneError> {
            let (before, after) = (case.before.clone(), case.draft_with(&changes)?.check()?);
            let missed_after = if cures.is_empty() { case.misses(&after)? } else { Vec::new() };
            Ok(TunedFile { name, missed_before: case.misses(&before)?, missed_after, before, after })
        };
        let files = files.into_iter().map(tuned).collect::<Result<_, _>>()?;
        Ok(Self { changes, cures, tried: search.tried, fresh_seeds, files, comparison, price })
    }
}

fn affordable([fewest, most]: [u32; 2], steps: u64) -> u32 {
    Seeds::Affordable.within(SEEDS_BUDGET, most, steps).max(fewest)
}

/// The tables for one set of changes.
struct Shown {
    comparison: Comparison,
    price: Vec<Price>,
}

impl Shown {
    fn new(files: &[(String, &Case)], changes: &[Change], runs: Runs) -> Result<Self, scenario::Error> {
        let label = |name: &str, when: &str| if files.len() > 1 { format!("{name}: {when}") } else { when.to_owned() };
        let mut candidates = Vec::new();
        for (name, case) in files {
            candidates.push(Candidate { label: label(name, "now"), scenario: Ok(case.before.clone()) });
            if !changes.is_empty() {
                let scenario = Ok(case.draft_with(changes)?.check()?);
                candidates.push(Candidate { label: label(name, "tuned"), scenario });
            }
        }
        let comparison = Comparison::run(candidates, runs);
        let own = |(name, _): &(String, &Case)| {
            let find = |when| comparison.variants.iter().find(|variant| variant.label == label(name, when));
            Some(Price::new(None, name.clone(), find("now")?, find("tuned")?))
        };
        let mut price: Vec<_> = files.iter().filter_map(own).collect();
        if !changes.is_empty() {
            let seeds = price.first().map_or(1, |own| own.before.runs.len() as u32).min(DRILL_SEEDS);
            price.extend(price::in_drill(files[0].1, changes, Runs { seeds: Seeds::Exactly(seeds), ..runs })?);
        }
        Ok(Self { comparison, price })
    }
}
