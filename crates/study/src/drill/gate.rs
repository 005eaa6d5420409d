//! The drill against the limits of `[drill]`, and the changes with which it would pass.

use measure::Detail;
use rayon::prelude::*;
use scenario::{Draft, Given, Scenario};
use trace::{Figure, PoolId};

use super::{Incident, replay};
use crate::budget::Budget;
use crate::{Comparison, Findings, Found, LeftOut, Miss, Run, SeedRun, Variant, misses};

/// How many of the failed incidents are searched for changes.
const MOST_SEARCHED: usize = 3;
const MOST_CANDIDATES: usize = 16;
const MOST_REMEDIES: usize = 4;
/// Each change gets this many times the work of the judged runs, within these bounds.
const DRILLS: u64 = 6;
const STEPS: [u64; 2] = [2_000_000, 10_000_000];

#[derive(Clone, Debug)]
pub struct Gate {
    /// Every seed that was played is judged, so that the table shows no miss in a drill that passes.
    pub seeds: usize,
    pub failures: Vec<Failure>,
    /// Incidents that have limits and could not be played. They fail too.
    pub unplayed: Vec<LeftOut>,
    /// The best first, each of other settings.
    pub remedies: Vec<Remedy>,
    /// The flags of the changes that the budget did not reach.
    pub untried: Vec<Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub incident: Incident,
    pub misses: Vec<Miss>,
}

/// A change under which the drill was played again, on the same seeds.
#[derive(Clone, Debug)]
pub struct Remedy {
    pub flags: Vec<String>,
    /// The lines of the user's files that it overrides.
    pub replaces: Vec<Given>,
    /// The first miss that it mends. `drill` with these flags gives exactly `to` on that seed.
    pub incident: Incident,
    pub seed: u64,
    pub figure: Figure,
    pub from: Found,
    pub to: Found,
    /// The incidents that miss a limit with it.
    pub failing: Vec<Incident>,
    /// Those that the budget did not reach.
    pub unplayed: Vec<Incident>,
}

/// The `--set` pairs of one change.
type Settings = Vec<(String, String)>;

pub(super) struct Judge<'a> {
    pub draft: &'a Draft,
    pub scenario: &'a Scenario,
    pub pool: Option<PoolId>,
    pub comparison: &'a Comparison,
}

enum Trial {
    Mends(Box<Remedy>),
    NoHelp,
    TooCostly,
}

impl Gate {
    pub fn passes(&self) -> bool {
        self.failures.is_empty() && self.unplayed.is_empty()
    }
}

impl Remedy {
    pub fn passes(&self) -> bool {
        self.failing.is_empty() && self.unplayed.is_empty()
    }
}

impl Judge<'_> {
    pub fn gate(&self) -> Gate {
        let seeds = self.comparison.variants.first().map_or(0, |variant| variant.sample.runs.len());
        let failure = |(incident, variant): (Incident, &Variant)| Failure {
            incident,
            misses: variant.sample.misses(&variant.scenario.expect),
        };
        let failures: Vec<_> = self.judged().map(failure).filter(|failure| !failure.misses.is_empty()).collect();
        let limited = Incident::ALL.into_iter().filter(|incident| !self.scenario.drill.of(incident.key()).is_empty());
        let left_out = |incident: Incident| self.comparison.left_out.iter().find(|it| it.label == incident.to_string());
        let unplayed: Vec<_> = limited.filter_map(left_out).cloned().collect();

        let mut candidates = self.candidates(&failures);
        let beyond = candidates.split_off(candidates.len().min(MOST_CANDIDATES));
        let work: u64 = self.judged().map(|(_, variant)| Budget::price(variant.steps) * seeds as u64).sum();
        let steps = (work * DRILLS).clamp(STEPS[0], STEPS[1]);
        let trials: Vec<_> = candidates.par_iter().map(|it| self.trial(it, &failures, Budget::new(steps))).collect();
        let (mut found, mut untried) = (Vec::new(), Vec::new());
        for (settings, trial) in candidates.iter().zip(trials) {
            match trial {
                Trial::Mends(remedy) => found.push((&settings[0].0, *remedy)),
                Trial::NoHelp => {}
                Trial::TooCostly => untried.push(flags(settings)),
            }
        }
        untried.extend(beyond.iter().map(flags));
        found.sort_by_key(|(_, it)| (it.failing.len() + it.unplayed.len(), it.replaces.is_empty()));
        let is_first = |index: &usize| found[..*index].iter().all(|earlier| earlier.0 != found[*index].0);
        let best = (0..found.len()).filter(is_first).take(MOST_REMEDIES).map(|index| found[index].1.clone());
        let with_unplayed = |mut remedy: Remedy| {
            let is_left_out = |it: &Incident| unplayed.iter().any(|left| left.label == it.to_string());
            remedy.unplayed.extend(Incident::ALL.into_iter().filter(is_left_out));
            remedy
        };
        let remedies = best.map(with_unplayed).collect();
        Gate { seeds, failures, unplayed, remedies, untried }
    }

    /// The incidents that were played and have limits.
    fn judged(&self) -> impl Iterator<Item = (Incident, &Variant)> {
        Incident::played_in(self.comparison).filter(|(_, variant)| !variant.scenario.expect.is_empty())
    }

    /// What the failed incidents' traces point to, and then each imported property back at its default.
    fn candidates(&self, failures: &[Failure]) -> Vec<Settings> {
        let search = |failure: &Failure| {
            let (_, variant) = self.judged().find(|(incident, _)| *incident == failure.incident)?;
            let scenario = Scenario { assumed: Vec::new(), ..variant.scenario.clone() };
            let draft = Draft::parse(&scenario.name, &scenario.to_toml()).ok()?;
            let run = Run::new(&scenario, failure.misses[0].seed, Detail::Full).ok()?;
            Some(Findings::of(&draft, &scenario, &run).findings)
        };
        let findings: Vec<_> = failures.par_iter().take(MOST_SEARCHED).filter_map(search).flatten_iter().collect();
        let pair = |flag: &String| flag.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned()));
        let pointed_to = findings.iter().map(|finding| finding.flags.iter().filter_map(pair).collect());
        let imported = if failures.is_empty() { Vec::new() } else { self.draft.imported_properties() };
        let mut all: Vec<Settings> = Vec::new();
        for settings in pointed_to.chain(imported.into_iter().map(|given| vec![(given.key, "null".to_owned())])) {
            if !all.contains(&settings) && self.changed(&settings).is_some() {
                all.push(settings);
            }
        }
        all
    }

    fn changed(&self, settings: &Settings) -> Option<(Draft, Scenario)> {
        let mut draft = self.draft.clone();
        settings.iter().try_for_each(|(key, value)| draft.set(key, value)).ok()?;
        draft.check().ok().map(|scenario| (draft, scenario))
    }

    /// The failed incidents go first. The others are played only if one of those is mended.
    fn trial(&self, settings: &Settings, failures: &[Failure], mut budget: Budget) -> Trial {
        let Some((draft, scenario)) = self.changed(settings) else { return Trial::NoHelp };
        let failure_of = |incident: Incident| failures.iter().find(|failure| failure.incident == incident);
        let mut incidents: Vec<_> = self.judged().collect();
        incidents.sort_by_key(|&(incident, _)| failure_of(incident).is_none());
        let (mut mended, mut failing, mut unplayed) = (None, Vec::new(), Vec::new());
        for (incident, variant) in incidents {
            if mended.is_none() && failure_of(incident).is_none() {
                break;
            }
            let Some(runs) = self.play(incident, variant, (&draft, &scenario), &mut budget) else {
                unplayed.push(incident);
                continue;
            };
            match failure_of(incident) {
                _ if !misses(&variant.scenario.expect, &runs).is_empty() => failing.push(incident),
                Some(Failure { misses, .. }) if mended.is_none() => {
                    let run = runs.iter().find(|run| run.seed == misses[0].seed).expect("the seeds are the same");
                    mended = Some((incident, &misses[0], Found::of(&run.summary, misses[0].figure)));
                }
                _ => {}
            }
        }
        let Some((incident, &Miss { seed, figure, found: from, .. }, to)) = mended else {
            return if unplayed.is_empty() { Trial::NoHelp } else { Trial::TooCostly };
        };
        let replaces = settings.iter().flat_map(|(key, _)| self.draft.replaced_by(key)).collect();
        let flags = flags(settings);
        Trial::Mends(Box::new(Remedy { flags, replaces, incident, seed, figure, from, to, failing, unplayed }))
    }

    /// The incident for a changed group, on the seeds that `variant` was judged on.
    fn play(
        &self,
        incident: Incident,
        variant: &Variant,
        group: (&Draft, &Scenario),
        budget: &mut Budget,
    ) -> Option<Vec<SeedRun>> {
        let seeds = &variant.sample.runs;
        let staged = replay(incident, group, self.pool, seeds[0].seed, budget)?;
        let play =
            |&SeedRun { seed, .. }: &SeedRun| Some(SeedRun::of(&budget.afford(&staged, seed, Detail::Summary)?));
        seeds.iter().map(play).collect()
    }
}

fn flags(settings: &Settings) -> Vec<String> {
    settings.iter().flat_map(|(key, value)| ["--set".to_owned(), format!("{key}={value}")]).collect()
}
