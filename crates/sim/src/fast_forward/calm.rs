//! How long the scenario leaves the group alone.

use std::collections::BTreeSet;

use trace::Time;

pub struct Calm {
    pub resolution: Time,
    /// The end of the run, or of the stretch after it that is being played.
    pub end: Time,
    /// When the scenario's events begin and end.
    pub disturbances: BTreeSet<Time>,
}

impl Calm {
    pub fn until(&self, now: Time) -> Time {
        self.disturbances.range(now..).next().copied().unwrap_or(Time::NEVER).min(self.end)
    }
}
