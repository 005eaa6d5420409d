//! A pool on Kubernetes. The `kubernetes` crate decides when pods start and stop; here they become members.

use kubernetes::{Effect, PodId, Workload};
use scenario::Pool;
use trace::{ConsumerId, Event, Exit, OffsetReset, PoolId, Purpose, Time, stream};

use super::launcher::Launcher;
use super::members::Members;
use crate::fast_forward::Gate;
use crate::member::{Input, Probe};
use crate::world::{Due, World};

pub struct Pods {
    workload: Workload,
    pods: Vec<Pod>,
}

#[derive(Debug, Default)]
pub struct Pod {
    /// The members in one pod live and die together.
    pub running: Vec<ConsumerId>,
    /// When a `stop` or `crash` with `for` has the pod start again.
    pub restart_at: Option<Time>,
}

impl Pods {
    pub fn new(pool: &Pool, id: PoolId, seed: u64) -> Option<Self> {
        let stream = stream(seed, Purpose::Kubernetes, id.0);
        let workload = Workload::new(id, &pool.name, pool.kubernetes.as_ref()?, pool.autoscale.as_ref(), stream);
        Some(Self { workload, pods: Vec::new() })
    }

    pub fn pod(&mut self, number: usize) -> &mut Pod {
        self.pods.resize_with(self.pods.len().max(number + 1), Pod::default);
        &mut self.pods[number]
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
        let pool = launcher.template.pool();
        match effect {
            Effect::Start { pod: PodId(pod), name, revision, cause, rollouts } => {
                let names = (0..pool.consumers_per_pod()).map(|place| self.workload.member_name(&name, place));
                let running: Vec<_> =
                    names.map(|name| launcher.start(name, pod as usize, revision as usize, members, world)).collect();
                running.iter().for_each(|&consumer| world.trace(Event::PodStarted { consumer, cause, rollouts }));
                *self.pod(pod as usize) = Pod { running, restart_at: None };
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
            Effect::SetTimer { at, timer } => {
                world.engine.schedule(at, Due::KubernetesTimer(launcher.template.pool_id, timer))
            }
            Effect::ReadLag => {
                let (now, (lag, partitions)) = (world.now(), committed_lag(pool, members, world));
                self.drive((launcher, members, world), |workload, out| workload.observe_lag(now, lag, partitions, out));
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
        let (now, number) = (world.now(), members.all[id.index()].process);
        let (pod, running) = (PodId(number as u32), &self.pod(number).running);
        if running.contains(&id) {
            let assigned =
                running.iter().filter_map(|&id| members.get(id)).any(|one| !one.consumer.client.assigned().is_empty());
            self.drive((launcher, members, world), |workload, out| match probe {
                Probe::Readiness => workload.set_assigned(now, pod, assigned, out),
                Probe::LivenessFailed => workload.liveness_failed(now, pod, out),
            });
        }
    }

    /// When one consumer ends, the application shuts the others down, and then the container exits.
    pub fn exited<'a>(
        &mut self,
        id: ConsumerId,
        launcher: &mut Launcher<'a>,
        members: &mut Members<'a>,
        world: &mut World,
    ) {
        let (now, number) = (world.now(), members.all[id.index()].process);
        let pod = self.pod(number);
        let Some(place) = pod.running.iter().position(|&one| one == id) else { return };
        pod.running.remove(place);
        pod.running.iter().for_each(|&other| members.send(other, Input::Stop, world));
        if pod.running.is_empty() {
            let (pod, after) = (PodId(number as u32), pod.restart_at.take().map(|at| (at - now).max(Time::ZERO)));
            self.drive((launcher, members, world), |workload, out| workload.container_exited(now, pod, after, out));
        }
    }
}

/// What KEDA's Kafka scaler reads, and over how many partitions.
fn committed_lag(pool: &Pool, members: &mut Members, world: &mut World) -> (i64, u32) {
    members.call_each(world, Gate::settle_commits);
    let (logs, now) = (world.cluster.logs, world.now());
    pool.topics.iter().flat_map(|&topic| logs.partitions_of(topic, now)).fold((0, 0), |(lag, count), partition| {
        let end = logs.end(partition, now);
        // The scaler's `offsetResetPolicy` is taken to match the consumer's.
        let uncommitted = if pool.config.auto_offset_reset == OffsetReset::Latest { 1 } else { end };
        (lag + members.shared.coordinator.committed(partition).map_or(uncommitted, |offset| end - offset), count + 1)
    })
}
