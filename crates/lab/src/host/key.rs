//! Which consumers share a host process.

use std::collections::BTreeSet;

use scenario::{Action, Client, Live, Pool, Target};
use trace::{PoolId, Time, Version};

use super::Host;
use crate::run::{Run, most_processes};

/// Consumers of one client share a process unless a GC pause, which freezes the process, may hit one and not the other.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostKey {
    pub client: Client,
    pub version: Version,
    /// The scenario that has the process to itself, if one does.
    scenario: Option<usize>,
    pub pauses: Vec<(Time, Option<Time>)>,
    /// The seed, the pool and the number of a process whose pauses are decided as the run goes.
    alone: Option<(u64, PoolId, u32)>,
}

impl HostKey {
    /// A client with only one modelled release has one host.
    pub fn version_of(pool: &Pool) -> Version {
        pool.client_version().unwrap_or(Version::NEWEST)
    }

    /// The key of a pool's members in the process or pod with this number.
    pub fn of(run: &Run, pool: PoolId, number: u32) -> Self {
        let (scenario, owner) = (run.scenario, run.scenario.host_of(pool));
        let names = |pool| scenario.pool(pool).member_names(number).map(move |name| (pool, name));
        let inside: Vec<_> = scenario.pools_in(owner).flat_map(names).collect();
        let live: Vec<_> = inside
            .iter()
            .map(|&(pool, ref name)| Live { name, pool, process: (owner, number), leader: false, holder: true })
            .collect();
        let (client, version) = (scenario.pool(pool).client, Self::version_of(scenario.pool(pool)));
        let mut key = Self { client, version, scenario: None, pauses: Vec::new(), alone: None };
        for occurrence in &run.timetable {
            if let Action::GcPause(target) = run.action(occurrence)
                && !target.resolve(occurrence, &live).is_empty()
            {
                key.pauses.push((occurrence.at, occurrence.lasting));
                if !matches!(target, Target::Named(_)) {
                    key.alone = Some((run.seed, owner, number));
                }
            }
        }
        key.scenario = (!Host::of(key.client).shared_by_scenarios || !key.pauses.is_empty()).then_some(run.index);
        key
    }

    /// The keys for all the processes or pods that a pool may have.
    pub fn of_pool(run: &Run, pool: PoolId) -> BTreeSet<Self> {
        (0..most_processes(run.scenario, pool)).map(|number| Self::of(run, pool, number)).collect()
    }

    /// The host processes to start ahead of time.
    pub fn foreseen<'a>(runs: impl IntoIterator<Item = &'a Run<'a>>) -> BTreeSet<Self> {
        let pools = |run: &'a Run| run.scenario.pool_ids().map(move |pool| (run, pool));
        runs.into_iter().flat_map(pools).flat_map(|(run, pool)| Self::of_pool(run, pool)).collect()
    }
}
