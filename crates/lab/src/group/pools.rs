//! When a group's processes start and stop, in a plain pool and on Kubernetes.

use std::collections::BTreeMap;

use kubernetes::{Effect, PodId, Revision, Workload};
use scenario::{Action, Start};
use trace::{ConsumerId, Event, Exit, Offset, OffsetReset, PartitionId, PoolId, Purpose, Time, TopicId, stream};

use super::agenda::{Agenda, Task};
use super::consumers::{Consumers, Process};
use crate::Error;
use crate::clock::wall_clock;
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
            Some(spec) if pool.runs_in.is_none() => {
                let chance = stream(run.seed, Purpose::Kubernetes, id);
                Replicas::Pods(Box::new(Workload::new(PoolId(id), spec, pool.autoscale.as_ref(), chance)))
            }
            _ => Replicas::Plain { count: 0 },
        };
        let replicas = (0..).zip(&run.scenario.pools).map(replicas).collect();
        Self { consumers, agenda: Agenda::new(run.scenario.duration), committed: BTreeMap::new(), replicas }
    }

    pub fn start_all(&mut self, testbed: &mut Testbed) -> Result<(), Error> {
        let scenario = self.consumers.run.scenario;
        for (id, pool) in (0..).map(PoolId).zip(&scenario.pools).filter(|(_, pool)| pool.runs_in.is_none()) {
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
            match self.consumers.find(|process| (process.pool, process.number) == (pool, number)) {
                // A member that is still closing from an earlier scale-in starts again as soon as it has closed.
                Some(process) if count > before => self.consumers.processes[process].restart_at = Some(wall_clock()),
                Some(process) => self.stop(process, testbed),
                None if count > before => self.start(pool, number, None, 0, testbed)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Starts a plain member again, unless its pool has since shrunk below its number.
    pub fn restart(&mut self, pool: PoolId, number: u32, testbed: &mut Testbed) -> Result<(), Error> {
        let has_place = matches!(self.replicas[pool.index()], Replicas::Plain { count } if number < count);
        if has_place && self.consumers.find(|process| (process.pool, process.number) == (pool, number)).is_none() {
            self.start(pool, number, None, 0, testbed)?;
        }
        Ok(())
    }

    /// SIGTERM. Under Spring it begins the shutdown phase.
    pub fn stop(&mut self, process: usize, testbed: &Testbed) {
        self.consumers.stop(process, testbed);
        let scenario = self.consumers.run.scenario;
        for pool in scenario.pools_in(self.consumers.processes[process].pool) {
            self.agenda.plan(wall_clock() + scenario.pool(pool).shutdown_phase, Task::Halt(process));
        }
    }

    /// A host's JVM serves many processes and cannot halt, so one that has not closed in time is killed.
    pub fn halt(&mut self, process: usize, testbed: &mut Testbed) -> Result<(), Error> {
        if !self.consumers.is_running(process) {
            return Ok(());
        }
        self.consumers.kill(process, Exit::ShutdownPhase, testbed);
        self.ended(process, testbed)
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
            Effect::Start { pod, ordinal, revision, cause, rollouts } => {
                let first = self.consumers.all.len() as u32;
                self.start(pool, ordinal, Some(pod), revision, testbed)?;
                for consumer in (first..self.consumers.all.len() as u32).map(ConsumerId) {
                    self.consumers.trace(Event::PodStarted { consumer, cause, rollouts });
                }
            }
            Effect::Terminate(pod, cause) => {
                if let Some(process) = container(pod) {
                    for consumer in self.consumers.processes[process].consumers.clone() {
                        self.consumers.trace(Event::PodStopping { consumer, cause });
                    }
                    self.stop(process, testbed);
                }
            }
            Effect::Kill(pod) => {
                container(pod).into_iter().for_each(|process| self.consumers.kill(process, Exit::Killed, testbed))
            }
            Effect::SetTimer { at, timer } => self.agenda.plan(self.consumers.zero + at, Task::Kubernetes(pool, timer)),
            Effect::Trace(event) => self.consumers.trace(event),
            Effect::ReadLag => {
                let watched = self.consumers.run.scenario.watched_topics(pool);
                let lags: Vec<_> = watched.iter().map(|topics| self.lag(pool, topics, now)).collect();
                self.drive(pool, testbed, |workload, now, out| workload.observe_lag(now, &lags, out))?;
            }
        }
        Ok(())
    }

    /// The lag that a trigger of the pool's KEDA reads from these topics, and their partitions.
    fn lag(&self, pool: PoolId, topics: &[TopicId], now: Time) -> (i64, u32) {
        let (logs, scaler) = (&self.consumers.traffic.logs, &self.consumers.run.scenario.pool(pool).autoscale);
        let from_earliest = scaler.as_ref().is_some_and(|scaler| scaler.offset_reset_policy == OffsetReset::Earliest);
        let lags = topics.iter().flat_map(|&topic| logs.partitions_of(topic, now)).map(|partition| {
            match self.committed.get(&partition) {
                Some(done) => logs.end(partition, now) - done,
                None if from_earliest => logs.end(partition, now),
                None => 1,
            }
        });
        lags.fold((0, 0), |(sum, partitions), lag| (sum + lag, partitions + 1))
    }

    fn start(
        &mut self,
        pool: PoolId,
        number: u32,
        pod: Option<PodId>,
        revision: Revision,
        testbed: &mut Testbed,
    ) -> Result<(), Error> {
        let (scenario, process) = (self.consumers.run.scenario, self.consumers.processes.len());
        self.consumers.processes.push(Process { pool, number, pod, consumers: Vec::new(), restart_at: None });
        for pool in scenario.pools_in(pool) {
            for name in scenario.pool(pool).member_names(number) {
                let consumer = self.consumers.start(process, pool, name, revision, testbed)?;
                self.hit_newcomer(consumer, pool, testbed)?;
            }
        }
        Ok(())
    }

    /// Arranges a process's restart, once its last consumer has exited.
    pub fn ended(&mut self, process: usize, testbed: &mut Testbed) -> Result<(), Error> {
        let Process { pool, number, pod, restart_at, .. } = self.consumers.processes[process];
        match (pod, restart_at) {
            (Some(pod), _) => {
                let after = restart_at.map(|at| (at - wall_clock()).max(Time::ZERO));
                return self.drive(pool, testbed, |workload, now, out| workload.container_exited(now, pod, after, out));
            }
            (None, Some(at)) => self.agenda.plan(at.max(wall_clock()), Task::Restart { pool, number }),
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

    /// Tells Kubernetes once all the consumers of a pod have begun to poll.
    pub fn report_consuming(&mut self, process: usize, testbed: &mut Testbed) -> Result<(), Error> {
        match self.consumers.processes[process] {
            Process { pool, pod: Some(pod), ref consumers, .. }
                if consumers.iter().all(|id| self.consumers.all[id.index()].consuming_since.is_some()) =>
            {
                self.drive(pool, testbed, |workload, now, out| workload.set_consuming(now, pod, out))
            }
            _ => Ok(()),
        }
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

    /// A consumer that starts while its whole pool is slow or failing is hit too.
    fn hit_newcomer(&mut self, consumer: ConsumerId, pool: PoolId, testbed: &mut Testbed) -> Result<(), Error> {
        let mut faults = Vec::new();
        for task in self.agenda.tasks_mut() {
            if let Task::End(occurrence, hit) = task
                && let action @ (Action::Slow { target, .. } | Action::Fail { target, .. }) =
                    self.consumers.run.action(occurrence)
                && target.pools().any(|whole| whole == pool)
            {
                hit.push(consumer);
                faults.push(action);
            }
        }
        faults.into_iter().try_for_each(|action| self.consumers.set_fault(action, true, &[consumer], testbed))
    }
}
