use measure::Outcome;

/// One run, with what it cost.
#[derive(Clone, Debug)]
pub struct Run {
    pub seed: u64,
    pub outcome: Outcome,
    /// The simulated work that it took, which is the same on every machine.
    pub steps: u64,
}

/// Hears how a study of many runs is getting on. `()` does not listen.
pub trait Progress: Sync {
    /// This many more runs will be made.
    fn planned(&self, _runs: u64) {}
    fn finished(&self, _runs: u64) {}
}

impl Progress for () {}
