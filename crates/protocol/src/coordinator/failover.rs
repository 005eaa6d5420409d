//! The coordinator moves to another broker, which loads the group from the log.

use std::collections::BTreeSet;

use trace::{Api, ConsumerId, ErrorCode, Time};

#[derive(Debug, Default)]
pub struct Failover {
    /// When the last move ends, if there has been one.
    pub loaded_at: Option<Time>,
    /// Until then no broker leads the group's partition of the offsets topic, so lookups fail.
    pub elected_at: Time,
    /// Who has looked the coordinator up since. The others still talk to the old broker.
    found: BTreeSet<ConsumerId>,
}

impl Failover {
    /// Returns when the group will be loaded, which an earlier move may delay.
    pub fn begin(&mut self, until: Time) -> Time {
        self.found.clear();
        *self.loaded_at.insert(self.loaded_at.map_or(until, |earlier| until.max(earlier)))
    }

    pub fn is_loading(&self, now: Time) -> bool {
        Some(now) <= self.loaded_at
    }

    pub fn check(&mut self, now: Time, consumer: ConsumerId, api: Api) -> Result<(), ErrorCode> {
        if self.loaded_at.is_none() {
            Ok(())
        } else if now < self.elected_at {
            Err(ErrorCode::NotCoordinator)
        } else if api == Api::FindCoordinator {
            self.found.insert(consumer);
            Ok(())
        } else if !self.found.contains(&consumer) {
            Err(ErrorCode::NotCoordinator)
        } else if self.is_loading(now) {
            Err(ErrorCode::CoordinatorLoadInProgress)
        } else {
            Ok(())
        }
    }
}
