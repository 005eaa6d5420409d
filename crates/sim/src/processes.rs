//! Starting and stopping the processes of a pool.

use std::rc::Rc;

use kubernetes::PodId;
use protocol::wire::Topics;
use scenario::{Action, Pool, Scenario, Start};
use trace::{ConsumerConfig, ConsumerId, Exit, PoolId, Time};

use crate::consumer::{Consumer, CostModel};
use crate::limits::Error;
use crate::pods::Pods;
use crate::world::{Due, Life, World};

pub struct PoolState<'a> {
    pub pool: &'a Pool,
    pub topics: Topics,
    pub costs: CostModel,
    /// The pool's own settings, and then each rollout's.
    pub revisions: Vec<Rc<ConsumerConfig>>,
    /// The factor and the end of each `slow` event that named the whole pool.
    pub slowdowns: Vec<(f64, Time)>,
    /// By number, for a pool that is not on Kubernetes.
    members: Vec<Member>,
    pub pods: Option<Pods>,
}

/// What runs a consumer.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    /// The pool's member with this number.
    Process(usize),
    Pod(PodId),
}

#[derive(Clone, Copy, Debug, Default)]
struct Member {
    running: Option<ConsumerId>,
    restart_at: Option<Time>,
}

impl<'a> PoolState<'a> {
    pub fn all(scenario: &'a Scenario, seed: u64) -> Vec<Self> {
        let state = |(pool, id): (&'a Pool, u32)| Self {
            pool,
            topics: pool.topics.as_slice().into(),
            costs: CostModel::new(pool, scenario.resolution),
            revisions: vec![Rc::new(pool.config.clone())],
            slowdowns: Vec::new(),
            members: Vec::new(),
            pods: Pods::new(pool, PoolId(id), seed),
        };
        scenario.pools.iter().zip(0..).map(state).collect()
    }
}

impl World<'_> {
    /// Sets up t = 0.
    pub fn begin(&mut self) {
        let stable = self.scenario.start == Start::Stable;
        if !self.timetable.is_empty() {
            self.schedule(self.timetable[0].at, Due::Action(0));
        }
        if stable {
            self.now = self.long_ago();
        }
        for (pool, id) in self.scenario.pools.iter().zip((0..).map(PoolId)) {
            match pool.kubernetes {
                Some(_) if stable => self.drive_pods(id, |workload, out| workload.start_stable(pool.count, out)),
                Some(_) => self.drive_pods(id, |workload, out| workload.start(pool.count, out)),
                None => self.scale(id, pool.count),
            }
        }
        if stable {
            self.form_group();
        }
    }

    /// Starts a consumer. Before t = 0 it only comes to exist, and [`World::form_group`] gives it its past.
    pub fn spawn(&mut self, pool: PoolId, name: String, home: Home, revision: usize) -> ConsumerId {
        let (id, name) = (ConsumerId(self.lives.len() as u32), Rc::from(name));
        let config = self.pools[pool.index()].revisions[revision].clone();
        let consumer = Box::new(Consumer::new(id, &name, pool, config, self));
        let client_id = consumer.client.client_id().clone();
        self.lives.push(Life { name, client_id, pool, home, consumer: Some(consumer), arrivals: [Time::ZERO; 2] });
        self.running.insert(id);
        if self.lives.len() > self.limits.starts {
            self.fail(Error::TooManyStarts { at: self.now, limit: self.limits.starts });
        }
        if self.now >= Time::ZERO {
            self.slow_newcomer(id, pool);
            self.with(id, Consumer::start);
        }
        id
    }

    /// The pool grows, or its highest-numbered members stop.
    pub fn scale(&mut self, pool: PoolId, count: u32) {
        let (now, state) = (self.now, &mut self.pools[pool.index()]);
        if state.pods.is_some() {
            return self.drive_pods(pool, |workload, out| workload.scale(now, count, out));
        }
        let (before, count) = (state.members.len(), count as usize);
        let surplus = state.members.split_off(count.min(before));
        state.members.resize(count, Member::default());
        (before..count).for_each(|number| self.start_member(pool, number));
        for id in surplus.iter().filter_map(|member| member.running) {
            self.with(id, Consumer::stop);
        }
    }

    /// Plays `stop` or `crash` on the process that runs this consumer.
    pub fn end_process(&mut self, id: ConsumerId, action: &Action, restart_at: Option<Time>) {
        let Life { pool, home, .. } = self.lives[id.index()];
        match home {
            Home::Pod(pod) => self.pod_mut(pool, pod).restart_at = restart_at,
            Home::Process(number) => {
                let members = &mut self.pools[pool.index()].members;
                if let Some(member) = members.get_mut(number).filter(|member| member.running == Some(id)) {
                    member.restart_at = restart_at;
                }
            }
        }
        for id in self.sharing_process(id) {
            self.with(id, |consumer, world| match action {
                Action::Stop(_) => consumer.stop(world),
                _ => consumer.exit(Exit::Crashed, world),
            });
        }
    }

    /// The consumers in one pod live and die together.
    pub fn sharing_process(&mut self, id: ConsumerId) -> Vec<ConsumerId> {
        match self.lives[id.index()] {
            Life { pool, home: Home::Pod(pod), .. } => self.pod_mut(pool, pod).running.clone(),
            _ => vec![id],
        }
    }

    pub fn exited(&mut self, id: ConsumerId) {
        let Life { pool, home, .. } = self.lives[id.index()];
        match home {
            Home::Pod(pod) => self.left_pod(pool, pod, id),
            Home::Process(number) => {
                let member = self.pools[pool.index()].members.get_mut(number);
                if let Some(member) = member.filter(|member| member.running == Some(id)) {
                    member.running = None;
                    if let Some(at) = member.restart_at {
                        self.schedule(at, Due::Restart(pool, number));
                    }
                }
            }
        }
    }

    /// Nothing starts if the pool has shrunk meanwhile.
    pub fn restart(&mut self, pool: PoolId, number: usize) {
        let member = self.pools[pool.index()].members.get(number);
        if member.is_some_and(|member| member.running.is_none() && member.restart_at.is_some_and(|at| at <= self.now)) {
            self.start_member(pool, number);
        }
    }

    fn start_member(&mut self, pool: PoolId, number: usize) {
        let name = format!("{}-{number}", self.scenario.pool(pool).name);
        let id = self.spawn(pool, name, Home::Process(number), 0);
        self.pools[pool.index()].members[number] = Member { running: Some(id), restart_at: None };
    }
}
