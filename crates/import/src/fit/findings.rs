//! The order in which the simulator is asked, and what comes of it: a calm time bounds the cost, the incidents narrow it,
//! worst first, and the whole run gives the seed.

use std::collections::BTreeSet;

use super::Render;
use super::model::rounded;
use super::search::{Budget, Trial, close, search};
use super::stage::{self, Stage, Stretch};
use super::survey::Survey;
use super::unknowns::{COST, MIN_READY, SESSION, STARTUP, STRATEGY, Span, Unknowns};
use crate::evidence::Evidence;

/// The simulated steps of all trials together. They take some seconds.
const STEPS: u64 = 40_000_000;
/// The incidents, worst first, that are asked what a record costs.
const STAGES_FOR_COST: usize = 3;
/// Added to each distance before it is doubted, so that of two perfect fits the likelier wins.
const LEAST_DISTANCE: f64 = 1.0;
/// A cost that is only bounded is taken as this share of its bound, so that it causes no trouble of its own.
const SHARE_OF_BOUND: f64 = 0.2;

pub(super) struct Fit<'a> {
    pub survey: &'a Survey<'a>,
    pub evidence: &'a Evidence,
    pub render: Render<'a>,
}

impl Fit<'_> {
    /// Leaves one value for each of the unknowns.
    pub fn run(&self, unknowns: &mut Unknowns, mut stretches: Vec<Stretch>) -> Findings {
        let survey = self.survey;
        let mut findings = Findings::new(unknowns);
        let calm = stage::busiest_calm(survey, &stretches).filter(|_| unknowns.spans[COST].is_some());
        let whole = Stretch::whole(survey, &stretches, unknowns.suspects.len());
        stretches
            .sort_by(|one, other| survey.peak(other.readings.clone()).total_cmp(&survey.peak(one.readings.clone())));
        let (incidents, has_calm) = (stretches.len(), calm.is_some());
        let stages = stage::stages(survey, stretches.into_iter().chain([whole]).chain(calm).collect());

        if has_calm {
            let trials = self.search(unknowns, &stages[incidents + 1], Budget { trials: 96, steps: STEPS / 10 });
            // That a group kept up rules out no low cost.
            let most = unknowns.close_span(COST, close(&trials, 2.0), &trials);
            unknowns.spans[COST] = unknowns.spans[COST].zip(most).map(|(span, most)| Span { high: most.high, ..span });
        }
        let fits_cost = unknowns.spans[COST].is_some();
        let passes = |rank: usize| if rank == 0 || fits_cost && rank < STAGES_FOR_COST { 2 } else { 1 };
        // The worst incident is the one that `run` is held against.
        let shares = |rank: usize| if rank == 0 { 1 + incidents as u64 / 2 } else { 1 };
        let share = STEPS * 7 / 10 / (0..incidents).map(|rank| passes(rank) * shares(rank)).sum::<u64>().max(1);
        for (rank, stage) in stages[..incidents].iter().enumerate() {
            if rank == STAGES_FOR_COST {
                findings.settle_cost(unknowns);
            }
            for pass in (0..passes(rank)).rev() {
                let trials = self.search(unknowns, stage, Budget { trials: 600, steps: share * shares(rank) });
                let is_explained = stage.is_explained(trials[0].distance);
                unknowns.values.clone_from(&trials[0].values);
                // The first pass has few trials at each cost, so it rules out less.
                let fitting = close(&trials, if pass == 0 { 1.0 } else { 3.0 });
                if is_explained && let Some(span) = unknowns.close_span(COST, fitting, &trials) {
                    unknowns.set_span(COST, span);
                }
                if pass == 0 {
                    findings.settle(unknowns, stage, &trials, is_explained);
                }
            }
        }
        findings.settle_cost(unknowns);
        // The timers' phases at an incident follow from all that came before, so the seed is chosen on the whole run.
        if incidents > 0 {
            let trials = self.search(unknowns, &stages[incidents], Budget { trials: 400, steps: STEPS / 5 });
            if trials.len() > 1 && trials[0].distance.is_finite() {
                unknowns.values.clone_from(&trials[0].values);
                findings.seed = Some(trials[0].seed);
            }
        }
        findings
    }

    fn search(&self, unknowns: &Unknowns, stage: &Stage, budget: Budget) -> Vec<Trial> {
        let first = Trial { values: unknowns.values.clone(), seed: 1, distance: 0.0 };
        let budget = if stage.is_blind() { Budget { trials: 0, ..budget } } else { budget };
        search(first, &unknowns.free(stage), budget, |trial| {
            let Some(scenario) = (self.render)(self.evidence, &unknowns.trial(self.survey, stage, trial)) else {
                return (f64::INFINITY, 1);
            };
            let (distance, steps) = stage.distance(&scenario, budget.steps / 4);
            ((distance + LEAST_DISTANCE) * unknowns.doubt(stage, &trial.values) - LEAST_DISTANCE, steps)
        })
    }
}

/// What the fit says beside its values.
pub(super) struct Findings {
    /// By the index of the value: all that was tried, and what fits about as well as the best.
    tried: [Option<Span>; STRATEGY],
    pub fitting: [Option<Span>; STRATEGY],
    pub verdicts: Vec<Verdict>,
    pub seed: Option<u64>,
}

#[derive(Clone, Default)]
pub(super) struct Verdict {
    pub is_explained: bool,
    /// What else would look about the same.
    pub others: BTreeSet<&'static str>,
}

impl Findings {
    fn new(unknowns: &Unknowns) -> Self {
        let verdicts = vec![Verdict::default(); unknowns.suspects.len()];
        Self { tried: unknowns.spans, fitting: [None; STRATEGY], verdicts, seed: None }
    }

    /// Takes the closest trial's word on all but the cost. Its values hang together, so no other mix of them would do.
    fn settle(&mut self, unknowns: &mut Unknowns, stage: &Stage, trials: &[Trial], is_explained: bool) {
        let (best, fitting, free) = (&trials[0].values, close(trials, 1.0), unknowns.free(stage));
        for number in stage.suspects.clone() {
            let noun = |values: &[f64]| unknowns.event(number, values).map(|event| event.action.noun());
            let others =
                fitting.iter().filter_map(|trial| noun(&trial.values)).filter(|&other| Some(other) != noun(best));
            self.verdicts[number] = Verdict { is_explained, others: others.collect() };
            let chosen = unknowns.explanation(number, best);
            let explanations = &mut unknowns.suspects[number].explanations;
            *explanations = vec![explanations.swap_remove(chosen)];
        }
        let still_free = unknowns.free(stage);
        for index in [STARTUP, SESSION, MIN_READY].into_iter().filter(|index| still_free.contains(index)) {
            self.fitting[index] = unknowns.close_span(index, fitting, trials).filter(|_| is_explained);
            // A session that explains nothing is no better than the default.
            unknowns.fix(index, unknowns.shared(index, best).filter(|_| is_explained || index != SESSION));
        }
        if free.contains(&STRATEGY) {
            unknowns.strategies = Vec::from_iter(unknowns.pace(best).map(|pace| pace.strategy));
        }
    }

    fn settle_cost(&mut self, unknowns: &mut Unknowns) {
        if let (Some(span), None) = (unknowns.spans[COST], self.fitting[COST]) {
            self.fitting[COST] = Some(span);
            let cost = if self.has_floor(COST) { span.at(0.5) } else { SHARE_OF_BOUND * span.high };
            unknowns.fix(COST, Some(rounded(cost, if self.has_floor(COST) { 3 } else { 2 })));
        }
    }

    /// Whether the lowest values that were tried do not fit.
    pub fn has_floor(&self, index: usize) -> bool {
        self.tried[index].zip(self.fitting[index]).is_some_and(|(tried, fitting)| fitting.low > 1.5 * tried.low)
    }
}
