//! When a group's processes start and stop, in a plain pool and on Kubernetes.

use std::collections::BTreeMap;

use kubernetes::{Effect, PodId, Revision, Workload};
use scenario::{Action, Start};
use trace::{ConsumerId, Event, Exit, Offset, PartitionId, PoolId, Purpose, Time, stream};

use super::agenda::{Agenda, Task};
use super::consumers::{Consumers, Process};
use crate::Error;
use crate::clock::wall_clock;
use crate::host::key::HostKey;
use crate::testbed::Testbed;

/// Times are the wall clock's, except those that go to and from Kubernetes.
pub struct Pools<'a> {
    pub consumers: Consumers<'a>,
    pub agenda: Agenda,
    /// The group's committed offsets, from which the autoscaler's lag is worked out.
    pub committed: BTreeMap<PartitionId, Offset>,
    /// The replicas of each pool, by [`PoolId`].
    replicas: Vec<Replicas>,
}

enum Replicas {
    Plain { count: u32 },
    Pods(Box<Workload>),
}

impl<'a> Pools<'a> {
    pub fn new(consumers: Consumers<'a>) -> Self {
        let run = consumers.run;
        let replicas = |(id, pool): (u32, &scenario::Pool)| match &pool.kubernetes {
            Some(spec) => {
                let chance = stream(run.seed, Purpose::Kubernetes, id);
                Replicas::Pods(Box::new(Workload::new(PoolId(id), &pool.name, spec, pool.autoscale.as_ref(), chance)))
            }
            None => Replicas::Plain { count: 0 },
        };
        let replicas = (0..).zip(&run.scenario.pools).map(replicas).collect();
        Self { consumers, agenda: Agenda::new(run.scenario.duration), committed: BTreeMap::new(), replicas }
    }

    pub fn start_all(&mut self, testbed: &mut Testbed) -> Result<(), Error> {
        let scenario = self.consumers.run.scenario;
        for (id, pool) in (0..).map(PoolId).zip(&scenario.pools) {
            match (&pool.kubernetes, scenario.start) {
                (None, _) => self.scale(id, pool.count, testbed)?,
                (_, Start::Cold) => self.drive(id, testbed, |workload, _, out| workload.start(pool.count, out))?,
                (_, Start::Stable) => {
                    self.drive(id, testbed, |workload, _, out| workload.start_stable(pool.count, out))?
                }
            }
        }
        Ok(())
    }

    /// Sets a pool's size. When a plain pool shrinks, its highest-numbered members stop.
    pub fn scale(&mut self, pool: PoolId, count: u32, testbed: &mut Testbed) -> Result<(), Error> {
        let Replicas::Plain { count: size } = &mut self.replicas[pool.index()] else {
            return self.drive(pool, testbed, |workload, now, out| workload.scale(now, count, out));
        };
        let before = std::mem::replace(size, count);
        for number in before.min(count)..before.max(count) {
            let name = format!("{}-{number}", self.consumers.run.scenario.pool(pool).name);
            match self.consumers.find(|process| process.name == name) {
                // A member that is still closing from an earlier scale-in starts again as soon as it has closed.
                Some(process) if count > before => self.consumers.processes[process].restart_at = Some(wall_clock()),
                Some(process) => self.consumers.stop(process, testbed),
                None if count > before => self.start(pool, name, None, 0, testbed)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Starts a plain member again, unless its pool has since shrunk below its number.
    pub fn restart(&mut self, pool: PoolId, name: String, testbed: &mut Testbed) -> Result<(), Error> {
        let number = name.rsplit('-').next().and_then(|number| number.parse::<u32>().ok());
        let has_place = matches!(self.replicas[pool.index()], Replicas::Plain { count } if number < Some(count));
        if has_place && self.consumers.find(|process| process.name == name).is_none() {
            self.start(pool, name, None, 0, testbed)?;
        }
        Ok(())
    }

    /// Gives a pool's Kubernetes workload an input, and carries out the effects.
    pub fn drive(
        &mut self,
        pool: PoolId,
        testbed: &mut Testbed,
        input: impl FnOnce(&mut Workload, Time, &mut Vec<Effect>),
    ) -> Result<(), Error> {
        let Replicas::Pods(workload) = &mut self.replicas[pool.index()] else { return Ok(()) };
        let mut effects = Vec::new();
        let now = (wall_clock() - self.consumers.zero).max(Time::ZERO);
        input(workload, now, &mut effects);
        effects.into_iter().try_for_each(|effect| self.carry_out(pool, effect, now, testbed))
    }

    fn carry_out(&mut self, pool: PoolId, effect: Effect, now: Time, testbed: &mut Testbed) -> Result<(), Error> {
        let container = |pod| self.consumers.find(|process| process.pool == pool && process.pod == Some(pod));
        match effect {
            Effect::Start { pod, name, revision, cause, rollouts } => {
                let first = self.consumers.all.len() as u32;
                self.start(pool, name, Some(pod), revision, testbed)?;
                for consumer in (first..self.consumers.all.len() as u32).map(ConsumerId) {
                    self.consumers.trace(Event::PodStarted { consumer, cause, rollouts });
                }
            }
            Effect::Terminate(pod, cause) => {
                if let Some(process) = container(pod) {
                    for consumer in self.consumers.processes[process].consumers.clone() {
                        self.consumers.trace(Event::PodStopping { consumer, cause });
                    }
                    self.consumers.stop(process, testbed);
                }
            }
            Effect::Kill(pod) => {
                container(pod).into_iter().for_each(|process| self.consumers.kill(process, Exit::Killed, testbed))
            }
            Effect::SetTimer { at, timer } => self.agenda.plan(self.consumers.zero + at, Task::Kubernetes(pool, timer)),
            Effect::Trace(event) => self.consumers.trace(event),
            Effect::ReadLag => {
                let logs = &self.consumers.traffic.logs;
                let topics = self.consumers.run.scenario.pool(pool).topics.iter();
                let lags: Vec<i64> = (topics.flat_map(|&topic| logs.partitions_of(topic, now)))
                    // KEDA counts 1 for a partition with no commit.
                    .map(|partition| self.committed.get(&partition).map_or(1, |done| logs.end(partition, now) - done))
                    .collect();
                let (lag, partitions) = (lags.iter().sum(), lags.len() as u32);
                self.drive(pool, testbed, |workload, now, out| workload.observe_lag(now, lag, partitions, out))?;
            }
        }
        Ok(())
    }

    fn start(
        &mut self,
        pool: PoolId,
        name: String,
        pod: Option<PodId>,
        revision: Revision,
        testbed: &mut Testbed,
    ) -> Result<(), Error> {
        let (run, processes) = (self.consumers.run, &mut self.consumers.processes);
        let (host, process) = (testbed.host(HostKey::of(run, pool, &name))?, processes.len());
        processes.push(Process { name: name.clone(), pool, pod, host, consumers: Vec::new(), restart_at: None });
        for index in 0..run.scenario.pool(pool).consumers_per_pod() {
            let name = match &self.replicas[pool.index()] {
                Replicas::Pods(workload) => workload.member_name(&name, index),
                Replicas::Plain { .. } => name.clone(),
            };
            let consumer = self.consumers.start(process, name, revision, testbed);
            self.slow_newcomer(consumer, pool, testbed)?;
        }
        Ok(())
    }

    /// Arranges a process's restart, once its last consumer has exited.
    pub fn ended(&mut self, process: usize, testbed: &mut Testbed) -> Result<(), Error> {
        let Process { ref name, pool, pod, restart_at, .. } = self.consumers.processes[process];
        match (pod, restart_at) {
            (Some(pod), _) => {
                let after = restart_at.map(|at| (at - wall_clock()).max(Time::ZERO));
                return self.drive(pool, testbed, |workload, now, out| workload.container_exited(now, pod, after, out));
            }
            (None, Some(at)) => self.agenda.plan(at.max(wall_clock()), Task::Restart { pool, name: name.clone() }),
            (None, None) => {}
        }
        Ok(())
    }

    pub fn report_readiness(&mut self, process: usize, now: Time, testbed: &mut Testbed) -> Result<(), Error> {
        let Process { pool, pod: Some(pod), consumers: ref ids, .. } = self.consumers.processes[process] else {
            return Ok(());
        };
        let assigned = ids.iter().any(|id| !self.consumers.all[id.index()].holds.is_empty());
        self.drive(pool, testbed, |workload, _, out| workload.set_assigned(now, pod, assigned, out))
    }

    pub fn probe_liveness(&mut self, testbed: &mut Testbed) -> Result<(), Error> {
        for index in 0..self.consumers.all.len() {
            let real = &mut self.consumers.all[index];
            let limit = self.consumers.run.scenario.pool(real.pool).kubernetes.as_ref().and_then(|spec| spec.liveness);
            let overdue =
                |last: &mut Time| limit.is_some_and(|limit| wall_clock() > (*last).max(self.consumers.zero) + limit);
            if real.leaving.is_none()
                && real.last_poll.take_if(overdue).is_some()
                && let Process { pool, pod: Some(pod), .. } = self.consumers.processes[real.process]
            {
                self.consumers.trace(Event::LivenessFailed { consumer: ConsumerId(index as u32) });
                self.drive(pool, testbed, |workload, now, out| workload.liveness_failed(now, pod, out))?;
            }
        }
        Ok(())
    }

    /// A consumer that starts while its whole pool is slow is slow too.
    fn slow_newcomer(&mut self, consumer: ConsumerId, pool: PoolId, testbed: &mut Testbed) -> Result<(), Error> {
        let mut slowdowns = Vec::new();
        for task in self.agenda.tasks_mut() {
            if let Task::End(occurrence, hit) = task
                && let action @ Action::Slow { target, .. } = self.consumers.run.action(occurrence)
                && target.pools().any(|slowed| slowed == pool)
            {
                hit.push(consumer);
                slowdowns.push(action);
            }
        }
        slowdowns.into_iter().try_for_each(|action| self.consumers.set_fault(action, true, &[consumer], testbed))
    }
}
