use measure::Detail;
use scenario::Scenario;
use sim::Limits;

use crate::Run;

/// Changing a scenario, checking it and measuring its run cost about as much as this many steps.
const SETUP_STEPS: u64 = 1_500;

/// Simulated work that experiments share. It is counted, not timed, so it runs out at the same point on every machine.
pub(crate) struct Budget {
    left: u64,
}

impl Budget {
    pub fn new(steps: u64) -> Self {
        Self { left: steps }
    }

    /// What a run of this many steps takes from a budget.
    pub fn price(steps: u64) -> u64 {
        steps + SETUP_STEPS
    }

    pub fn left(&self) -> u64 {
        self.left
    }

    /// `None` if the run takes more than `most` steps, which it then costs, or cannot be played at all.
    pub fn play(&mut self, scenario: &Scenario, seed: u64, detail: Detail, most: u64) -> Option<Run> {
        let run = Run::within(Limits { steps: most, ..Limits::default() }, scenario, seed, detail, |_| {});
        // One whose sequel met the limit has a verdict, but maybe not the one that a replay would give.
        let run = run.ok().filter(|run| run.steps <= most);
        self.left = self.left.saturating_sub(Self::price(run.as_ref().map_or(most, |run| run.steps)));
        run
    }

    /// The same within what is left.
    pub fn afford(&mut self, scenario: &Scenario, seed: u64, detail: Detail) -> Option<Run> {
        let is_too_large = Self::price(scenario.partitions().into()) > self.left;
        if is_too_large { None } else { self.play(scenario, seed, detail, self.left) }
    }
}
