//! What skipping has to know about a whole group.

use std::collections::BTreeSet;

use trace::Time;

pub struct Calm {
    pub resolution: Time,
    /// The end of the run, or of the stretch after it that is being played.
    pub end: Time,
    /// Times at which something is known to disturb the group.
    disturbances: BTreeSet<Time>,
}

impl Calm {
    pub fn new(resolution: Time, end: Time, disturbances: BTreeSet<Time>) -> Self {
        Self { resolution, end, disturbances }
    }

    pub fn expect_disturbance(&mut self, at: Time) {
        self.disturbances.insert(at);
    }

    /// Until when nothing is known to disturb the group.
    pub fn until(&self, now: Time) -> Time {
        self.disturbances.range(now..).next().copied().unwrap_or(Time::NEVER).min(self.end)
    }

    pub fn forget_before(&mut self, now: Time) {
        self.disturbances = self.disturbances.split_off(&now);
    }
}
