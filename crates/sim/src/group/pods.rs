//! A pool on Kubernetes. The `kubernetes` crate decides when pods start and stop; here they become members.

use kubernetes::{Effect, PodId, Workload};
use scenario::Scenario;
use trace::{ConsumerId, Event, Exit, OffsetReset, PoolId, Purpose, Time, TopicId, stream};

use super::launcher::{Launcher, Process};
use super::members::Members;
use crate::fast_forward::Gate;
use crate::member::{Input, Probe, State};
use crate::world::{Due, World};

pub struct Pods {
    workload: Workload,
    pods: Vec<Process>,
    /// The topics of each of the autoscaler's triggers.
    watched: Vec<Vec<TopicId>>,
}

impl Pods {
    pub fn new(scenario: &Scenario, id: PoolId, seed: u64) -> Option<Self> {
        let (pool, stream) = (scenario.pool(id), stream(seed, Purpose::Kubernetes, id.0));
        let workload = Workload::new(id, pool.kubernetes.as_ref()?, pool.autoscale.as_ref(), stream);
        Some(Self { workload, pods: Vec::new(), watched: scenario.watched_topics(id) })
    }

    pub fn pod(&mut self, number: usize) -> &mut Process {
        self.pods.resize_with(self.pods.len().max(number + 1), Process::default);
        &mut self.pods[number]
    }

    /// The pods vanish with all that runs in them, and Kubernetes hears nothing.
    pub fn vanish(&mut self, pods: &[PodId], members: &mut Members, world: &mut World) {
        for &PodId(pod) in pods {
            self.pod(pod as usize).running.drain(..).for_each(|id| members.send(id, Input::Kill(Exit::Crashed), world));
        }
    }

    /// Tells the workload something, and does what it asks for.
    pub fn drive<'a>(
        &mut self,
        (launcher, members, world): (&mut Launcher<'a>, &mut Members<'a>, &mut World),
        input: impl FnOnce(&mut Workload, &mut Vec<Effect>),
    ) {
        let mut effects = Vec::new();
        input(&mut self.workload, &mut effects);
        effects.into_iter().for_each(|effect| self.carry_out(effect, launcher, members, world));
    }

    fn carry_out<'a>(
        &mut self,
        effect: Effect,
        launcher: &mut Launcher<'a>,
        members: &mut Members<'a>,
        world: &mut World,
    ) {
        match effect {
            Effect::Start { pod: PodId(pod), ordinal, revision, cause, rollouts } => {
                let process = launcher.start((ordinal, pod as usize), revision as usize, members, world);
                process
                    .running
                    .iter()
                    .for_each(|&consumer| world.trace(Event::PodStarted { consumer, cause, rollouts }));
                *self.pod(pod as usize) = process;
            }
            Effect::Terminate(PodId(pod), cause) => {
                for &consumer in &self.pod(pod as usize).running {
                    world.trace(Event::PodStopping { consumer, cause });
                    members.send(consumer, Input::Stop, world);
                }
            }
            Effect::Kill(PodId(pod)) => {
                self.pod(pod as usize)
                    .running
                    .drain(..)
                    .for_each(|id| members.send(id, Input::Kill(Exit::Killed), world));
            }
            Effect::SetTimer { at, timer } => world.engine.schedule(at, Due::KubernetesTimer(launcher.host, timer)),
            Effect::ReadLag => {
                members.call_each(world, Gate::settle_commits);
                let (now, policy) = (world.now(), launcher.pool().autoscale.as_ref().map(|it| it.offset_reset_policy));
                let lags: Vec<_> =
                    self.watched.iter().map(|topics| committed_lag(topics, policy, members, world)).collect();
                self.drive((launcher, members, world), |workload, out| workload.observe_lag(now, &lags, out));
            }
            Effect::Trace(event) => world.trace(event),
        }
    }

    pub fn probe<'a>(
        &mut self,
        id: ConsumerId,
        probe: Probe,
        launcher: &mut Launcher<'a>,
        members: &mut Members<'a>,
        world: &mut World,
    ) {
        let (now, number) = (world.now(), members.all[id.index()].process.1);
        let (pod, running) = (PodId(number as u32), &self.pod(number).running);
        if running.contains(&id) {
            let all = || running.iter().filter_map(|&id| members.get(id));
            let assigned = all().any(|one| !one.consumer.client.assigned().is_empty());
            let is_up = all().all(|one| !matches!(one.application.state, State::Starting(_)));
            self.drive((launcher, members, world), |workload, out| match probe {
                Probe::Readiness => workload.set_assigned(now, pod, assigned, out),
                Probe::Consuming if is_up => workload.set_consuming(now, pod, out),
                Probe::Consuming => {}
                Probe::LivenessFailed => workload.liveness_failed(now, pod, out),
            });
        }
    }

    /// The container exits with its last consumer.
    pub fn exited<'a>(
        &mut self,
        id: ConsumerId,
        launcher: &mut Launcher<'a>,
        members: &mut Members<'a>,
        world: &mut World,
    ) {
        let (now, number) = (world.now(), members.all[id.index()].process.1);
        let pod = self.pod(number);
        if pod.member_exited(id, members, world) {
            let (pod, after) = (PodId(number as u32), pod.restart_at.take().map(|at| (at - now).max(Time::ZERO)));
            self.drive((launcher, members, world), |workload, out| workload.container_exited(now, pod, after, out));
        }
    }
}

/// What one of KEDA's triggers reads, and over how many partitions.
fn committed_lag(topics: &[TopicId], policy: Option<OffsetReset>, members: &Members, world: &World) -> (i64, u32) {
    let (logs, now) = (world.cluster.logs, world.now());
    topics.iter().flat_map(|&topic| logs.partitions_of(topic, now)).fold((0, 0), |(lag, count), partition| {
        let end = logs.end(partition, now);
        let uncommitted = if policy == Some(OffsetReset::Earliest) { end } else { 1 };
        (lag + members.shared.coordinator.committed(partition).map_or(uncommitted, |offset| end - offset), count + 1)
    })
}
