use std::cell::RefCell;
use std::sync::Arc;

use measure::{Detail, Measure, Outcome, Verdict};
use scenario::Scenario;
use sim::{Limits, Simulation};
use trace::{Setup, Time};

use crate::baseline::cycles::evened_logs;
use crate::change::Hits;
use crate::observed::Yardstick;
use crate::{Baselines, Fit};

/// A run is played on for three times its own work, within these bounds, or for an eighth of it if that is more.
const SEQUEL_STEPS: [u64; 2] = [20_000, 200_000];

/// One run, with what it cost.
#[derive(Clone, Debug)]
pub struct Run {
    pub seed: u64,
    pub outcome: Outcome,
    /// The simulated work that it took, which is the same on every machine.
    pub steps: u64,
    /// How it compares with the scenario's `[observed]`.
    pub observed: Option<Fit>,
    pub(crate) hits: Hits,
}

impl Run {
    pub fn new(scenario: &Scenario, seed: u64, detail: Detail) -> Result<Self, sim::Error> {
        run_watched(scenario, seed, detail, |_| {})
    }

    /// Plays the scenario, and then as much more as its verdict needs.
    pub fn within(
        limits: Limits,
        scenario: &Scenario,
        seed: u64,
        detail: Detail,
        reached: impl FnMut(Time),
    ) -> Result<Self, sim::Error> {
        let setup = scenario.setup(seed);
        let run = Self::play(limits, scenario, &setup, seed, detail, reached)?;
        let is_behind = matches!(run.outcome.summary.verdict, Verdict::CatchingUp | Verdict::FallingBehind);
        let Some(logs) = is_behind.then(|| evened_logs(scenario, seed)).flatten() else { return Ok(run) };
        // Logs are fixed before a run starts, so another sequel takes the same run again.
        let setup = Setup { logs: Arc::new(logs), ..setup };
        let again = Self::play(limits, scenario, &setup, seed, Detail::Summary, |_| {})?;
        let outcome = Outcome { history: run.outcome.history, ..again.outcome };
        Ok(Self { outcome, steps: run.steps + again.steps, ..run })
    }

    fn play(
        limits: Limits,
        scenario: &Scenario,
        setup: &Setup,
        seed: u64,
        detail: Detail,
        reached: impl FnMut(Time),
    ) -> Result<Self, sim::Error> {
        let (measure, baselines) = (RefCell::new(Measure::new(setup, detail)), Baselines::new(scenario, &setup.logs));
        let (mut sink, yardstick) = (&measure, Yardstick::new(scenario, &setup.logs));
        measure.borrow_mut().read_lag_at(yardstick.as_ref().map(Yardstick::moments).unwrap_or_default());
        let mut simulation = Simulation::within(limits, scenario, setup, seed, &mut sink);
        if yardstick.is_some() {
            simulation.watch_size();
        }
        simulation.run_watched(Time::NEVER, reached)?;
        let own_steps = simulation.steps();
        simulation.finish()?;
        let sizes = simulation.take_sizes();
        let observed = yardstick.map(|yardstick| yardstick.judge(measure.borrow().lag_readings(), &sizes));

        let mut ending = measure.borrow_mut().close(&baselines);
        let budget = (own_steps * 3).clamp(SEQUEL_STEPS[0], SEQUEL_STEPS[1]).max(own_steps / 8);
        while let Some(until) = ending.next_look(simulation.steps() - own_steps > budget) {
            measure.borrow_mut().extend(until);
            // A sequel that passes a limit has told what it could. The run itself kept within them.
            if simulation.play_on(until).is_err() {
                break;
            }
            ending.look(&mut measure.borrow_mut(), &baselines);
        }
        let (steps, mut outcome) = (simulation.steps(), ending.outcome(&measure.borrow(), &baselines));
        if let Some(history) = &mut outcome.history {
            history.group_size = sizes;
            history.episode = observed.as_ref().and_then(|fit| fit.episode?.span());
        }
        // The simulator counts events. Setting up and each new assignment also touch every partition.
        let partitions = u64::from(scenario.partitions());
        let hits = Hits::of(scenario, &measure.borrow());
        let steps = steps + partitions * (1 + outcome.summary.generations.unsigned_abs());
        Ok(Self { seed, outcome, steps, observed, hits })
    }
}

/// Hears how a study of many runs is getting on. `()` does not listen.
pub trait Progress: Sync {
    /// This many more runs will be made.
    fn planned(&self, _runs: u64) {}
    fn finished(&self, _runs: u64) {}
}

impl Progress for () {}

/// Tells of a run that could not be planned ahead.
pub(crate) fn counted<T>(progress: &dyn Progress, run: impl FnOnce() -> T) -> T {
    progress.planned(1);
    let result = run();
    progress.finished(1);
    result
}

/// Plays a scenario on one seed and measures it.
pub fn run(scenario: &Scenario, seed: u64, detail: Detail) -> Result<Outcome, sim::Error> {
    Run::new(scenario, seed, detail).map(|run| run.outcome)
}

/// As [`run`], and tells `reached` the simulated time now and then.
pub fn run_watched(
    scenario: &Scenario,
    seed: u64,
    detail: Detail,
    reached: impl FnMut(Time),
) -> Result<Run, sim::Error> {
    Run::within(Limits::default(), scenario, seed, detail, reached)
}
