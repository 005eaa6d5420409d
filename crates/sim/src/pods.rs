//! Drives the `kubernetes` crate: its pods become consumers, and their fate goes back to it.

use std::rc::Rc;

use kubernetes::{Effect, PodId, Workload};
use scenario::Pool;
use trace::{ConsumerConfig, ConsumerId, Event, Exit, OffsetReset, PoolId, Purpose, Time, stream};

use crate::consumer::Consumer;
use crate::processes::Home;
use crate::world::{Due, Life, World};

pub struct Pods {
    workload: Workload,
    pods: Vec<Pod>,
}

#[derive(Debug, Default)]
pub struct Pod {
    pub running: Vec<ConsumerId>,
    /// When a `stop` or `crash` with `for` has it start again.
    pub restart_at: Option<Time>,
}

#[derive(Clone, Copy, Debug)]
pub enum Probe {
    /// It came to hold partitions, or holds none any more.
    Readiness,
    /// It has not polled for too long.
    LivenessFailed,
}

impl Pods {
    pub fn new(pool: &Pool, id: PoolId, seed: u64) -> Option<Self> {
        let stream = stream(seed, Purpose::Kubernetes, id.0);
        let workload = Workload::new(id, &pool.name, pool.kubernetes.as_ref()?, pool.autoscale.as_ref(), stream);
        Some(Self { workload, pods: Vec::new() })
    }
}

impl World<'_> {
    /// Tells a pool's workload something, and does what it asks for.
    pub fn drive_pods(&mut self, pool: PoolId, input: impl FnOnce(&mut Workload, &mut Vec<Effect>)) {
        let Some(pods) = &mut self.pools[pool.index()].pods else { return };
        let mut effects = Vec::new();
        input(&mut pods.workload, &mut effects);
        self.apply_to_pods(pool, effects);
    }

    fn apply_to_pods(&mut self, pool: PoolId, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Start { pod, name, revision, cause, rollouts } => {
                    self.start_pod(pool, pod, &name, revision as usize);
                    for consumer in self.pod_mut(pool, pod).running.clone() {
                        self.trace(Event::PodStarted { consumer, cause, rollouts });
                    }
                }
                Effect::Terminate(pod, cause) => {
                    for id in self.pod_mut(pool, pod).running.clone() {
                        self.trace(Event::PodStopping { consumer: id, cause });
                        self.with(id, Consumer::stop);
                    }
                }
                Effect::Kill(pod) => {
                    for id in std::mem::take(&mut self.pod_mut(pool, pod).running) {
                        self.with(id, |consumer, world| consumer.exit(Exit::Killed, world));
                    }
                }
                Effect::SetTimer { at, timer } => self.schedule(at, Due::Pods(pool, timer)),
                Effect::ReadLag => {
                    let (now, (lag, partitions)) = (self.now, self.committed_lag(pool));
                    self.drive_pods(pool, |workload, out| workload.observe_lag(now, lag, partitions, out));
                }
                Effect::Trace(event) => self.trace(event),
            }
        }
    }

    pub fn roll_out(&mut self, pool: PoolId, config: &ConsumerConfig) {
        let (now, revisions) = (self.now, &mut self.pools[pool.index()].revisions);
        let revision = revisions.len() as u32;
        revisions.push(Rc::new(config.clone()));
        self.drive_pods(pool, |workload, out| workload.rollout(now, revision, out));
    }

    pub fn probe(&mut self, id: ConsumerId, probe: Probe) {
        let (now, Life { pool, home: Home::Pod(pod), .. }) = (self.now, &self.lives[id.index()]) else { return };
        let (pool, pod) = (*pool, *pod);
        let running = self.pod_mut(pool, pod).running.clone();
        if !running.contains(&id) {
            return;
        }
        let holds = |id: &ConsumerId| {
            self.lives[id.index()].consumer.as_ref().is_some_and(|one| !one.client.assigned().is_empty())
        };
        let assigned = running.iter().any(holds);
        self.drive_pods(pool, |workload, out| match probe {
            Probe::Readiness => workload.set_assigned(now, pod, assigned, out),
            Probe::LivenessFailed => workload.liveness_failed(now, pod, out),
        });
    }

    /// When one consumer ends, the application shuts the others down, and then the container exits.
    pub fn left_pod(&mut self, pool: PoolId, pod: PodId, id: ConsumerId) {
        let (now, state) = (self.now, self.pod_mut(pool, pod));
        let Some(place) = state.running.iter().position(|&one| one == id) else { return };
        state.running.remove(place);
        if state.running.is_empty() {
            let restart_after = state.restart_at.take().map(|at| (at - now).max(Time::ZERO));
            return self.drive_pods(pool, |workload, out| workload.container_exited(now, pod, restart_after, out));
        }
        for other in state.running.clone() {
            self.with(other, Consumer::stop);
        }
    }

    /// # Panics
    /// If the pool is not on Kubernetes.
    pub fn pod_mut(&mut self, pool: PoolId, pod: PodId) -> &mut Pod {
        let pods = &mut self.pools[pool.index()].pods.as_mut().expect("only a pool on Kubernetes has pods").pods;
        pods.resize_with(pods.len().max(pod.0 as usize + 1), Pod::default);
        &mut pods[pod.0 as usize]
    }

    fn start_pod(&mut self, pool: PoolId, pod: PodId, name: &str, revision: usize) {
        let state = &self.pools[pool.index()];
        let members = state
            .pods
            .iter()
            .flat_map(|pods| (0..state.pool.consumers_per_pod()).map(|k| pods.workload.member_name(name, k)));
        let names: Vec<String> = members.collect();
        let running = names.into_iter().map(|name| self.spawn(pool, name, Home::Pod(pod), revision)).collect();
        *self.pod_mut(pool, pod) = Pod { running, restart_at: None };
    }

    /// What KEDA's Kafka scaler reads, and over how many partitions.
    fn committed_lag(&mut self, pool: PoolId) -> (i64, u32) {
        self.each_consumer(|consumer, world| consumer.settle_commits(world));
        let pool = self.scenario.pool(pool);
        let partitions = pool.topics.iter().flat_map(|&topic| self.logs.partitions_of(topic, self.now));
        partitions.fold((0, 0), |(lag, count), partition| {
            let end = self.logs.end(partition, self.now);
            // The scaler's `offsetResetPolicy` is taken to match the consumer's.
            let uncommitted = if pool.config.auto_offset_reset == OffsetReset::Latest { 1 } else { end };
            (lag + self.coordinator.committed(partition).map_or(uncommitted, |offset| end - offset), count + 1)
        })
    }
}
