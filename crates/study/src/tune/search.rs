//! Tries every single change, then pairs, and so on. Where there are too many to try, it extends those that came
//! closest.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use scenario::Scenario;
use trace::Assignor;

use super::case::Case;
use super::price::{self, Disruption, Harm};
use crate::check::MET;
use crate::{Change, Progress};

/// More changes than this are no longer one decision.
const MOST_CHANGES: usize = 5;
/// Beyond this many, the search goes on only while each further change brings the goal nearer.
const FREE_CHANGES: usize = 3;
/// The simulated work for pairs, which is enough for all of them in most scenarios, and for each larger number.
const PAIRS_BUDGET: u64 = 30_000_000;
const BUDGET: u64 = 4_000_000;
/// Checking a scenario costs about as much as this many steps.
const SETUP_STEPS: u64 = 500;
const LEAST_PARENTS: usize = 3;
const MOST_ALTERNATIVES: usize = 3;
/// The near misses that are run on every seed to find the closest.
const FINALISTS: usize = 8;
/// A further change has to bring the goal this much nearer to count as closer.
const WORTH_A_CHANGE: f64 = 1.05;

/// Changes that met the goal on every seed of the search and then on fresh ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Cure {
    pub changes: Vec<Change>,
    /// They also work when each number is taken back towards the old one by a factor of 1.25.
    pub has_margin: bool,
    /// The first of the fresh seeds.
    pub confirmed_from: u64,
    /// As far as they are known: a cure that ranks below one with none is not put through the drill.
    pub disruptions: Vec<Disruption>,
}

impl Cure {
    pub(super) fn harm(&self) -> Harm {
        Harm::of(&self.disruptions)
    }
}

#[derive(Clone)]
struct Trial {
    changes: Vec<Change>,
    /// On each file's hardest seed.
    shortfall: f64,
    steps: u64,
}

impl Trial {
    fn settings(&self) -> Vec<Change> {
        self.changes.iter().map(|change| change.setting()).collect()
    }

    fn distance(&self) -> f64 {
        self.changes.iter().fold(self.shortfall, |distance, _| distance * WORTH_A_CHANGE)
    }
}

pub(super) struct Search<'a> {
    pub cases: Vec<Case>,
    /// No choice has yet depended on this seed or a later one.
    pub fresh_from: u64,
    pub fresh_count: u32,
    /// How many sets of changes were run.
    pub tried: usize,
    pub progress: &'a dyn Progress,
}

impl Search<'_> {
    /// The cures with the fewest changes, the best first. Or else the changes that came closest.
    ///
    /// If all those cures add disruptions to the user's scenario, one more change is tried for a cure that does not.
    pub fn run(&mut self) -> Result<Vec<Cure>, Vec<Change>> {
        let changes = self.changes();
        let mut cures = Vec::new();
        let mut candidates = BTreeSet::from([Vec::new()]);
        let mut nearest: Vec<Trial> = Vec::new();
        for count in 0..=MOST_CHANGES {
            let mut trials = self.screen(candidates);
            trials.sort_by(|a, b| self.preference(a).partial_cmp(&self.preference(b)).expect("reaches are numbers"));
            let is_last_try = !cures.is_empty();
            cures.splice(..0, self.cures(&trials, !is_last_try));
            if is_last_try || cures.iter().any(|cure| cure.disruptions.is_empty()) {
                break;
            }
            trials.sort_by(|a, b| a.shortfall.total_cmp(&b.shortfall));
            let is_nearer = |new: &Trial| nearest.iter().all(|old| new.distance() < old.distance());
            if count >= FREE_CHANGES && !trials.first().is_some_and(is_nearer) {
                break;
            }
            nearest.extend(trials.iter().take(FINALISTS).cloned());
            candidates = extend(&trials, &changes, if count == 1 && cures.is_empty() { PAIRS_BUDGET } else { BUDGET });
            if let Some(closest) = trials.first().filter(|_| count > 1 && cures.is_empty()) {
                candidates.extend(other_values(&closest.changes, &changes));
            }
        }
        if !cures.is_empty() {
            return Ok(cures);
        }
        for trial in &mut nearest {
            let scenarios = self.scenarios(&trial.changes).expect("it has been run");
            trial.shortfall = self.cases.iter().zip(&scenarios).map(|(case, one)| case.worst_shortfall(one)).product();
        }
        let closest = nearest.into_iter().min_by(|a, b| a.distance().total_cmp(&b.distance()));
        Err(closest.map(|trial| trial.changes).unwrap_or_default())
    }

    /// Those that some file has a use for, as it is or under the other protocol.
    fn changes(&self) -> Vec<Change> {
        let versions = |case: &Case| {
            let others = [Assignor::Range, Assignor::Uniform].map(|assignor| case.with(&[Change::Assignor(assignor)]));
            others.into_iter().flatten().chain([case.before.clone()])
        };
        let versions: Vec<_> = self.cases.iter().flat_map(versions).collect();
        let searched = |case: &Case| {
            Vec::from_iter(Change::all(&case.before).into_iter().filter(|change| change.is_searched(&case.before)))
        };
        let all: BTreeSet<_> = self.cases.iter().flat_map(searched).collect();
        all.into_iter().filter(|change| versions.iter().any(|one| change.applies(one))).collect()
    }

    fn scenarios(&self, changes: &[Change]) -> Option<Vec<Scenario>> {
        self.cases.iter().map(|case| case.with(changes)).collect()
    }

    /// Runs each candidate that is accepted and sensible on one seed of each file.
    fn screen(&mut self, candidates: BTreeSet<Vec<Change>>) -> Vec<Trial> {
        self.progress.planned(candidates.len() as u64);
        let trial = |changes: Vec<Change>| {
            self.progress.finished(1);
            let scenarios = self.scenarios(&changes)?;
            let pairs = || self.cases.iter().zip(&scenarios);
            let sensible = |change: &Change| {
                pairs().any(|(case, after)| change.took_effect(&case.before, after))
                    && !self.cases.iter().any(|case| change.is_out_of_bounds(&case.before))
                    && !scenarios.iter().any(|after| change.is_unwise(after))
            };
            changes.iter().all(sensible).then(|| {
                let results = pairs().map(|(case, scenario)| case.trial(scenario, case.seeds[0]));
                let (shortfall, steps) =
                    results.fold((MET, 0), |all, one| (all.0 * one.0, all.1 + one.1 + SETUP_STEPS));
                Trial { changes: changes.clone(), shortfall, steps }
            })
        };
        let trials: Vec<_> = Vec::from_iter(candidates).into_par_iter().with_max_len(1).filter_map(trial).collect();
        self.tried += trials.len();
        trials
    }

    /// The least effort, and then the shortest way from today's values.
    fn preference(&self, trial: &Trial) -> (u32, f64) {
        let reach = trial.changes.iter().map(|change| change.reach(&self.cases[0].before)).product();
        (trial.changes.iter().map(|change| change.effort()).sum(), reach)
    }

    /// One for each set of settings: the least harmful first, and among equals those with a margin. `trials` are in
    /// order of preference.
    fn cures(&mut self, trials: &[Trial], may_disrupt: bool) -> Vec<Cure> {
        let (mut cures, mut cured) = (Vec::new(), BTreeSet::new());
        let (mut added, mut margins) = (BTreeMap::new(), BTreeMap::new());
        // Looking for harmless cures shows what degrees of harm there are.
        let mut harms = BTreeSet::from([Harm::default()]);
        while let Some(harm) = harms.pop_first() {
            let met = trials.iter().filter(|trial| trial.shortfall == MET);
            for (has_margin, trial @ Trial { changes, .. }) in
                met.clone().map(|trial| (true, trial)).chain(met.map(|trial| (false, trial)))
            {
                if cures.len() > MOST_ALTERNATIVES || cured.contains(&trial.settings()) {
                    continue;
                }
                let scenarios = self.scenarios(changes).expect("it has been run");
                let Some(disruptions) = added.entry(changes).or_insert_with(|| self.disruptions(&scenarios)).clone()
                else {
                    continue;
                };
                harms.extend(Some(Harm::of(&disruptions)).filter(|&own| may_disrupt && own > harm));
                if Harm::of(&disruptions) == harm
                    && *margins.entry(changes).or_insert_with(|| self.has_margin(changes, &scenarios)) == has_margin
                    && self.confirm(&scenarios)
                {
                    cured.insert(trial.settings());
                    let (changes, confirmed_from) = (changes.clone(), self.fresh_from);
                    cures.push(Cure { changes, has_margin, confirmed_from, disruptions });
                }
            }
        }
        cures
    }

    /// What these settings add to the user's files. `None` if a seed of the search misses the goal.
    fn disruptions(&self, scenarios: &[Scenario]) -> Option<Vec<Disruption>> {
        let mut added = Vec::new();
        for (case, scenario) in self.cases.iter().zip(scenarios) {
            let tuned = case.passes(scenario, self.progress)?;
            added.extend(price::disruptions(None, &case.today, &tuned));
        }
        Some(added)
    }

    fn has_margin(&self, changes: &[Change], scenarios: &[Scenario]) -> bool {
        let weakened: Vec<_> = changes.iter().map(|change| change.weakened(&self.cases[0].before)).collect();
        !changes.iter().any(|change| scenarios.iter().any(|scenario| change.is_tight(scenario)))
            && (weakened == changes || self.scenarios(&weakened).is_some_and(|scenarios| self.holds(&scenarios)))
    }

    fn holds(&self, scenarios: &[Scenario]) -> bool {
        self.cases.iter().zip(scenarios).all(|(case, one)| case.failure(one, &case.seeds, self.progress).is_none())
    }

    /// A fresh seed that fails joins the search, and the next candidate gets new ones.
    fn confirm(&mut self, scenarios: &[Scenario]) -> bool {
        let fresh: Vec<_> = (0..self.fresh_count).map(|nth| self.fresh_from.wrapping_add(nth.into())).collect();
        for (case, scenario) in self.cases.iter_mut().zip(scenarios) {
            if let Some(seed) = case.failure(scenario, &fresh, self.progress) {
                case.seeds.insert(0, seed);
                self.fresh_from = self.fresh_from.wrapping_add(self.fresh_count.into());
                return false;
            }
        }
        true
    }
}

/// Each of the most promising trials with one more change. `trials` are in order of shortfall.
///
/// Some changes help only together, as a longer session does with static membership. So the best of every set of
/// settings is extended before the second best of any.
fn extend(trials: &[Trial], changes: &[Change], budget: u64) -> BTreeSet<Vec<Change>> {
    let steps = trials.iter().map(|trial| trial.steps).sum::<u64>() / trials.len().max(1) as u64;
    let affordable = (budget / steps.max(1)) as usize;
    let mut seen = BTreeMap::<_, usize>::new();
    let mut parents: Vec<_> = trials
        .iter()
        .map(|trial| (*seen.entry(trial.settings()).and_modify(|n| *n += 1).or_default(), trial))
        .collect();
    parents.sort_by_key(|(place, _)| *place);

    let mut children = BTreeSet::new();
    for (index, (_, parent)) in parents.into_iter().enumerate() {
        if index >= LEAST_PARENTS && children.len() >= affordable {
            break;
        }
        let settings = parent.settings();
        for &change in changes.iter().filter(|change| !settings.contains(&change.setting())) {
            let mut child = [&parent.changes[..], &[change]].concat();
            child.sort();
            children.insert(child);
        }
    }
    children
}

/// The same settings, with another value for one of them. Where two incidents each miss the goal, one hides how far the
/// other's setting has to go, so the value that was extended may be too timid.
fn other_values(closest: &[Change], changes: &[Change]) -> impl Iterator<Item = Vec<Change>> {
    changes.iter().filter(|change| !closest.contains(change)).filter_map(|&change| {
        let mut other = closest.to_vec();
        *other.iter_mut().find(|one| one.setting() == change.setting())? = change;
        other.sort();
        Some(other)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Knob;

    #[test]
    fn the_closest_pair_is_tried_again_with_each_other_value_of_its_own_settings() {
        let [long, short] = [20_000, 10_000].map(|ms| Change::Number(Knob::Session, ms));
        let [poll, unrelated] = [Knob::PollInterval, Knob::Workers].map(|knob| Change::Number(knob, 60_000));
        let others: Vec<_> =
            other_values(&[long, poll], &[long, short, poll, unrelated]).map(BTreeSet::from_iter).collect();
        assert_eq!(others, [BTreeSet::from([short, poll])]);
    }
}
