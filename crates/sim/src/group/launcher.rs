//! Starts the members of one process: those of its pool, and of the pools that run in it.

use std::rc::Rc;

use scenario::{Action, Pool, Scenario};
use trace::{ConsumerConfig, ConsumerId, PoolId, Time};

use super::members::Members;
use crate::member::{Downstream, Input, Template};
use crate::world::{Due, World};

pub struct Launcher<'a> {
    pub host: PoolId,
    /// The host first.
    pools: Vec<PoolLauncher<'a>>,
}

struct PoolLauncher<'a> {
    template: Template<'a>,
    /// The pool's own settings, and then each rollout's.
    revisions: Vec<Rc<ConsumerConfig>>,
    /// Each `slow` or `fail` event that named the whole pool, with its end. What hits a whole pool lies outside its
    /// processes, so one that starts meanwhile is hit too.
    downstream: Vec<(Downstream, Time)>,
}

/// The members of one process or pod, which live and die together.
#[derive(Debug, Default)]
pub struct Process {
    pub running: Vec<ConsumerId>,
    /// When a `stop` or `crash` with `for` has it start again.
    pub restart_at: Option<Time>,
}

impl Process {
    /// When one consumer ends, the application shuts the others down. Returns whether that was the last.
    pub fn member_exited(&mut self, id: ConsumerId, members: &mut Members, world: &mut World) -> bool {
        let Some(place) = self.running.iter().position(|&one| one == id) else { return false };
        self.running.remove(place);
        self.running.iter().for_each(|&other| members.send(other, Input::Stop, world));
        self.running.is_empty()
    }
}

impl<'a> Launcher<'a> {
    pub fn new(scenario: &'a Scenario, host: PoolId, seed: u64, world: &World) -> Self {
        let pools = scenario.pools_in(host).map(|pool| PoolLauncher {
            template: Template::new(scenario, world.cluster.logs, pool, seed),
            revisions: vec![Rc::new(scenario.pool(pool).config.clone())],
            downstream: Vec::new(),
        });
        Self { host, pools: pools.collect() }
    }

    pub fn pool(&self) -> &'a Pool {
        self.pools[0].template.pool()
    }

    /// Takes a rollout's settings, and returns the number of that revision.
    pub fn add_revision(&mut self, rollout: &Action) -> u32 {
        for (pool, (_, config, _)) in self.pools.iter_mut().zip(rollout.new_settings()) {
            pool.revisions.push(Rc::new(config.clone()));
        }
        self.pools[0].revisions.len() as u32 - 1
    }

    pub fn add_downstream(&mut self, pool: PoolId, downstream: Downstream, until: Time) {
        let own = self.pools.iter_mut().filter(|one| one.template.pool_id == pool);
        own.for_each(|pool| pool.downstream.push((downstream, until)));
    }

    /// `ordinal` is the number in the members' names. Before t = 0 they only come to exist, and the stable start gives
    /// them their past.
    pub fn start(
        &mut self,
        (ordinal, process): (u32, usize),
        revision: usize,
        members: &mut Members<'a>,
        world: &mut World,
    ) -> Process {
        let mut running = Vec::new();
        for PoolLauncher { template, revisions, downstream } in &mut self.pools {
            downstream.retain(|&(_, until)| until > world.now());
            for name in template.pool().member_names(ordinal) {
                let id = members.add(name, revisions[revision].clone(), template, (self.host, process), world);
                if world.now() >= Time::ZERO {
                    downstream.iter().for_each(|&(trouble, until)| hit_downstream(id, trouble, until, members, world));
                    members.send(id, Input::Start, world);
                }
                running.push(id);
            }
        }
        Process { running, restart_at: None }
    }
}

pub fn hit_downstream(id: ConsumerId, downstream: Downstream, until: Time, members: &mut Members, world: &mut World) {
    world.engine.steps += 1;
    members.send(id, Input::DownstreamBegins(downstream), world);
    world.engine.schedule(until, Due::DownstreamEnds(id, downstream));
}
