//! Whether a group has formed, and why it will not.

use std::collections::BTreeSet;

use trace::{GroupState, Protocol, Time};

use super::Group;
use super::consumers::{Consumers, RealConsumer};
use crate::clock::wall_clock;

/// A group has formed when it is stable and nothing has happened for this long.
const QUIET_TIME: Time = Time::from_ms(700);
/// It never will if nothing happens for this long beyond its own timers.
const PATIENCE: Time = Time::from_secs(30);
const MOST_NAMED: usize = 5;

impl Group<'_> {
    pub fn has_formed(&self) -> bool {
        wall_clock() - self.last_change > QUIET_TIME && self.lack().is_none()
    }

    /// Why it has to be given up, if it has. `is_late` if the time for forming is over.
    pub fn why_not_formed(&self, is_late: bool) -> Option<String> {
        if let Some(error) = &self.fatal_while_forming {
            return Some(format!("a consumer failed with {error} while the group formed"));
        }
        let scenario = self.consumers().run.scenario;
        let heartbeat = scenario.pools.iter().map(|pool| pool.config.heartbeat(&scenario.broker)).max()?;
        let patience = PATIENCE + heartbeat + scenario.broker.initial_rebalance_delay;
        if wall_clock() - self.last_change > patience {
            Some(format!("the group did not form: {}, and nothing has changed for {patience}", self.lack()?))
        } else {
            (is_late && !self.has_formed()).then(|| "the group did not form: it keeps rebalancing".to_owned())
        }
    }

    /// The first thing that keeps it from being a formed group.
    fn lack(&self) -> Option<String> {
        let Consumers { run, traffic, all, coordinator, .. } = self.consumers();
        // Under KIP-848 some clients have no callback for an empty assignment.
        let has_joined = |real: &RealConsumer| {
            let is_known = || real.ids.last().is_some_and(|(_, id)| coordinator.has_member(id));
            real.has_joined || real.config.protocol == Protocol::Consumer && is_known()
        };
        let absent = Vec::from_iter(all.iter().filter(|real| !has_joined(real)).map(|real| real.name.as_str()));
        let topics: BTreeSet<_> = all.iter().flat_map(|real| &run.scenario.pool(real.pool).topics).collect();
        let wanted: u32 = topics.into_iter().map(|&topic| traffic.logs.width(topic, Time::ZERO)).sum();
        let held: usize = all.iter().map(|real| real.holds.len()).sum();
        if absent.len() > MOST_NAMED {
            Some(format!("{} of its {} members never joined", absent.len(), all.len()))
        } else if !absent.is_empty() {
            Some(format!("{} never joined", absent.join(", ")))
        } else if !all.is_empty() && coordinator.state() != GroupState::Stable {
            Some(format!("its state is {:?}", coordinator.state()))
        } else if held != wanted as usize {
            Some(format!("its members hold {held} of {wanted} partitions"))
        } else {
            (self.rehearsals.unfinished > 0).then(|| "a consumer that only warms its client up never joined".to_owned())
        }
    }
}
