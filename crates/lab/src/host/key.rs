//! Which consumers share a host process.

use std::collections::BTreeSet;

use scenario::{Action, Client, Live, Target};
use trace::{PoolId, Time};

use super::Host;
use crate::run::{Run, most_processes};

/// Consumers share a process unless a GC pause, which freezes the process, may hit one and not the other.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostKey {
    pub client: Client,
    /// The scenario that has the process to itself, if one does.
    scenario: Option<usize>,
    pub pauses: Vec<(Time, Option<Time>)>,
    /// The seed and the name of a process whose pauses are decided as the run goes.
    alone: Option<(u64, String)>,
}

impl HostKey {
    /// The key of the process or pod with this name.
    pub fn of(run: &Run, pool: PoolId, name: &str) -> Self {
        let settings = run.scenario.pool(pool);
        let inside = (0..settings.consumers_per_pod()).map(|consumer| format!("{name}-{consumer}")).collect::<Vec<_>>();
        let live: Vec<_> = inside.iter().map(|name| Live { name, pool, leader: false }).collect();
        let mut key = Self { client: settings.client, scenario: None, pauses: Vec::new(), alone: None };
        for occurrence in &run.timetable {
            if let Action::GcPause(target) = run.action(occurrence)
                && !target.resolve(occurrence, &live).is_empty()
            {
                key.pauses.push((occurrence.at, occurrence.lasting));
                if !matches!(target, Target::Named(_)) {
                    key.alone = Some((run.seed, name.to_owned()));
                }
            }
        }
        key.scenario = (!Host::of(key.client).shared_by_scenarios || !key.pauses.is_empty()).then_some(run.index);
        key
    }

    /// The keys of all the processes or pods that a pool may have.
    pub fn of_pool(run: &Run, pool: PoolId) -> BTreeSet<Self> {
        let name = &run.scenario.pool(pool).name;
        (0..most_processes(run.scenario, pool)).map(|number| Self::of(run, pool, &format!("{name}-{number}"))).collect()
    }

    /// The host processes to start ahead of time.
    pub fn foreseen<'a>(runs: impl IntoIterator<Item = &'a Run<'a>>) -> BTreeSet<Self> {
        let pools = |run: &'a Run| run.scenario.pool_ids().map(move |pool| (run, pool));
        runs.into_iter().flat_map(pools).flat_map(|(run, pool)| Self::of_pool(run, pool)).collect()
    }
}
