//! What the settings say outright, with no need of a run.

use trace::{Assignor, PoolId};

use super::{Advice, Reviewer};

impl Reviewer<'_> {
    pub(super) fn idle_members(&mut self, id: PoolId) -> Option<Advice> {
        let (scenario, pool) = (self.scenario, self.scenario.pool(id));
        let partitions = scenario.partitions_of(pool);
        // A pool that also reads other topics may find its work there.
        let is_rival = |other: &&scenario::Pool| other.topics.iter().all(|it| pool.topics.binary_search(it).is_ok());
        let members: u32 = scenario.pools.iter().filter(is_rival).map(scenario::Pool::members).sum();
        let idle = members.checked_sub(partitions).filter(|&idle| idle > 0)?;
        let s = if partitions == 1 { "" } else { "s" };
        let problem = format!(
            "{members} members share {partitions} partition{s}, so {idle} will hold none, yet join every rebalance."
        );
        let change = format!("run at most {partitions} member{s}, or add partitions");
        Some(Advice::new("idle_members", problem, Vec::new(), &change))
    }

    pub(super) fn eager_list(&mut self, id: PoolId) -> Option<Advice> {
        let (pool, config) = (self.scenario.pool(id), &self.scenario.pool(id).config);
        if !config.is_eager() || !config.assignors.contains(&Assignor::CooperativeSticky) {
            return None;
        }
        let (problem, change) = match config.assignors.iter().find(|&&assignor| assignor != Assignor::CooperativeSticky)
        {
            Some(eager) if !config.policies.membership.always_eager => (
                format!(
                    "The assignor list names cooperative-sticky but also {eager}, so it is eager: every rebalance \
                     stops all partitions."
                ),
                "set partition.assignment.strategy to cooperative-sticky alone, once every member lists it",
            ),
            _ => (
                format!("{} stops all partitions in every rebalance, even with cooperative-sticky.", pool.client),
                "use sticky, which needs one round rather than two",
            ),
        };
        Some(Advice::new("eager_list", problem, Vec::new(), change))
    }
}
