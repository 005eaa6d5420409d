//! Whether a change takes an event's targets away. A smaller pool may lack the member that was to fail, which cures
//! nothing.

use std::collections::BTreeMap;

use measure::Measure;
use scenario::{Scenario, Target};
use trace::PoolId;

/// For each event and pool of a run, how often a target that the event names was there to be hit.
#[derive(Clone, Debug)]
pub(crate) struct Hits(BTreeMap<(usize, PoolId), u64>);

impl Hits {
    pub fn of(scenario: &Scenario, measure: &Measure) -> Self {
        let named = |(&(event, pool), &count): (&(usize, PoolId), &u64)| {
            let target = scenario
                .events
                .get(event)?
                .action
                .target()
                .filter(|it| matches!(it, Target::Named(_) | Target::Holders(_)))?;
            // A pool is one target, whatever its size, and so are the holders of some partitions, however few.
            let is_one = matches!(target, Target::Holders(_)) || target.pools().any(|whole| whole == pool);
            Some(((event, pool), if is_one { 1 } else { count }))
        };
        Self(measure.hits.iter().filter_map(named).collect())
    }

    pub fn are_fewer_than(&self, before: &Self) -> bool {
        before.0.iter().any(|(key, count)| self.0.get(key).is_none_or(|now| now < count))
    }
}
