use measure::{Detail, Measure, Outcome};
use scenario::Scenario;
use sim::Simulation;
use trace::Time;

/// One run, with what it cost.
#[derive(Clone, Debug)]
pub struct Run {
    pub seed: u64,
    pub outcome: Outcome,
    /// The simulated work that it took, which is the same on every machine.
    pub steps: u64,
}

impl Run {
    pub fn new(scenario: &Scenario, seed: u64, detail: Detail) -> Result<Self, sim::Error> {
        run_watched(scenario, seed, detail, |_| {})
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
    let setup = scenario.setup(seed);
    let mut measure = Measure::new(&setup, detail);
    let mut simulation = Simulation::new(scenario, &setup, seed, &mut measure);
    simulation.run_watched(Time::NEVER, reached)?;
    let steps = simulation.steps();
    simulation.finish()?;
    let outcome = measure.finish();
    // The simulator counts events. Setting up and each new assignment also touch every partition.
    let partitions = u64::from(scenario.partitions());
    Ok(Run { seed, steps: steps + partitions * (1 + outcome.summary.generations.unsigned_abs()), outcome })
}
