use measure::{Detail, Outcome};
use rayon::iter::Either;
use rayon::prelude::*;
use scenario::{Draft, Scenario};
use serde::Serialize;
use trace::Assignor;

use crate::{Progress, Run, Sample, Seeds};

/// Variants share a budget of simulated work this many times that of a single scenario.
const BUDGETS: u64 = 4;

/// Scenarios to be read side by side, all on the same seeds: assignors, files, the incidents of a drill, or a group
/// before and after tuning.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub variants: Vec<Variant>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Clone, Debug)]
pub struct Variant {
    /// A few words for a table's row or a plot's title: `cooperative-sticky`, `range + static`, `GC pause`.
    pub label: String,
    pub scenario: Scenario,
    /// The run of the sample's first seed, with its history if that was asked for.
    pub outcome: Outcome,
    pub sample: Sample,
    /// The simulated work of the first seed's run.
    pub steps: u64,
}

/// A variant that could not be run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    pub label: String,
    pub reason: String,
}

/// A variant to run, or the reason why there is none.
pub struct Candidate {
    pub label: String,
    pub scenario: Result<Scenario, String>,
}

/// How to run each variant.
#[derive(Clone, Copy)]
pub struct Runs<'a> {
    pub first_seed: u64,
    pub seeds: Seeds,
    /// Of the first seed's run.
    pub detail: Detail,
    pub progress: &'a dyn Progress,
}

impl Comparison {
    /// A variant that the simulator gives up on is left out, like one that was refused.
    pub fn run(candidates: Vec<Candidate>, runs: Runs) -> Self {
        let first = |Candidate { label, scenario }| {
            let play = |scenario: Scenario| {
                let run = crate::run::counted(runs.progress, || Run::new(&scenario, runs.first_seed, runs.detail));
                Ok((scenario, run.map_err(|error| error.to_string())?))
            };
            (label, scenario.and_then(play))
        };
        let firsts: Vec<_> = candidates.into_par_iter().map(first).collect();
        let steps: u64 = firsts.iter().filter_map(|(_, first)| first.as_ref().ok()).map(|(_, run)| run.steps).sum();
        let seeds = Seeds::Exactly(runs.seeds.count(steps / BUDGETS));

        let variant = |(label, first): (String, Result<(Scenario, Run), String>)| {
            let sampled = first.and_then(|(scenario, run)| {
                let sample = Sample::after(&run, &scenario, seeds, runs.progress).map_err(|error| error.to_string())?;
                Ok(Variant { label: label.clone(), scenario, outcome: run.outcome, sample, steps: run.steps })
            });
            sampled.map_or_else(|reason| Either::Right(LeftOut { label, reason }), Either::Left)
        };
        let (variants, left_out) = firsts.into_par_iter().partition_map(variant);
        Self { variants, left_out }
    }
}

/// Each named file under each assignor, or as it is if there are none. `with_static` adds each again with instance
/// ids, or without them if the file has them.
pub fn lineup(files: &[(String, Draft)], assignors: &[Assignor], with_static: bool) -> Vec<Candidate> {
    let assignors: Vec<_> =
        if assignors.is_empty() { vec![None] } else { assignors.iter().copied().map(Some).collect() };
    let mut candidates = Vec::new();
    for (name, draft) in files {
        let original = draft.check();
        let pools = || original.iter().flat_map(|scenario| &scenario.pools);
        let memberships = if with_static { &[Some(false), Some(true)][..] } else { &[None] };
        for (&assignor, &is_static) in
            assignors.iter().flat_map(|one| memberships.iter().map(move |other| (one, other)))
        {
            let mut label = match assignor {
                Some(assignor) if files.len() > 1 => format!("{name}: {assignor}"),
                Some(assignor) => assignor.to_string(),
                None => name.clone(),
            };
            let mut draft = draft.clone();
            if let Some(assignor) = assignor {
                draft.set_assignor(assignor);
            }
            match is_static {
                Some(true) => {
                    label += " + static";
                    draft.make_static();
                }
                Some(false) => draft.unset("group.instance.id").expect("it is a consumer property"),
                None => {}
            }
            let lacking = pools().find(|pool| assignor.is_some_and(|one| !pool.client.assignors().contains(&one)));
            let scenario = match lacking {
                Some(pool) => Err(format!("not offered by the {} client", pool.client)),
                None => draft.check().map_err(|error| crate::reason(&error)),
            };
            candidates.push(Candidate { label, scenario });
        }
    }
    candidates
}
