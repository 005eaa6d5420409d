//! What skipping has to know about a whole group.

use std::collections::BTreeSet;

use trace::{ConsumerId, Time};

pub struct Calm {
    pub resolution: Time,
    /// The end of the run, or of the stretch after it that is being played.
    pub end: Time,
    /// Times at which something is known to disturb the group.
    disturbances: BTreeSet<Time>,
    /// Members whose heartbeats were being skipped when they were listed, and whether each id is among them.
    skipping_heartbeats: Vec<ConsumerId>,
    is_listed: Vec<bool>,
}

impl Calm {
    pub fn new(resolution: Time, end: Time, disturbances: BTreeSet<Time>) -> Self {
        Self { resolution, end, disturbances, skipping_heartbeats: Vec::new(), is_listed: Vec::new() }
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

    pub fn list_as_skipping_heartbeats(&mut self, id: ConsumerId) {
        self.is_listed.resize(self.is_listed.len().max(id.index() + 1), false);
        if !std::mem::replace(&mut self.is_listed[id.index()], true) {
            self.skipping_heartbeats.push(id);
        }
    }

    /// The members that have to be told when the coordinator has news for all.
    pub fn take_skipping_heartbeats(&mut self) -> Vec<ConsumerId> {
        self.skipping_heartbeats.iter().for_each(|id| self.is_listed[id.index()] = false);
        std::mem::take(&mut self.skipping_heartbeats)
    }
}
