mod nodes;

use std::collections::{BTreeMap, BTreeSet};

use rand::Rng;
use scenario::{Autoscale, Kind, Kubernetes};
use trace::{Event, PodCause, PoolId, Stream, Time};

use crate::autoscaler::Autoscaler;
use crate::controller::{Desired, PodChange};
use crate::deployment::Deployment;
use crate::effect::{Due, Effect, PodId, Revision, Timer};
use crate::pod::{Kubelet, Pod, Status, Template};
use crate::stateful_set::StatefulSet;

/// The pods of one pool: a Deployment or a StatefulSet, with its autoscaler if it has one.
///
/// The first pods have the ordinals 0, 1, ... A Deployment never uses one twice; a StatefulSet's pods keep theirs.
/// Inputs about a pod that is gone are ignored.
#[derive(Debug)]
pub struct Workload {
    pool: PoolId,
    spec: Kubernetes,
    stream: Stream,
    desired: Desired,
    controller: Controller,
    autoscaler: Option<Autoscaler>,
    pods: BTreeMap<PodId, Pod>,
    /// Pods whose node has died and is still in the cluster.
    lost: BTreeSet<PodId>,
    /// Why a StatefulSet's pods were evicted, by ordinal, until they are replaced.
    evicted: BTreeMap<u32, PodCause>,
    created: u32,
    ready: u32,
    terminating: u32,
    rolling_out: bool,
    /// Who last changed the number of replicas.
    scaler: PodCause,
    last_traced: Option<Event>,
}

#[derive(Debug)]
enum Controller {
    Deployment(Deployment),
    StatefulSet(StatefulSet),
}

impl Workload {
    /// A workload with no pods. Call [`start`](Self::start) or [`start_stable`](Self::start_stable) next.
    pub fn new(pool: PoolId, spec: &Kubernetes, autoscale: Option<&Autoscale>, stream: Stream) -> Self {
        Self {
            pool,
            spec: spec.clone(),
            stream,
            desired: Desired::default(),
            controller: match spec.kind {
                Kind::Deployment => Controller::Deployment(Deployment::default()),
                Kind::StatefulSet => Controller::StatefulSet(StatefulSet::default()),
            },
            autoscaler: autoscale.map(Autoscaler::new),
            pods: BTreeMap::new(),
            lost: BTreeSet::new(),
            evicted: BTreeMap::new(),
            created: 0,
            ready: 0,
            terminating: 0,
            rolling_out: false,
            scaler: PodCause::Scale,
            last_traced: None,
        }
    }

    /// The workload is created at t = 0.
    pub fn start(&mut self, replicas: u32, out: &mut Vec<Effect>) {
        if let Some(autoscaler) = &mut self.autoscaler {
            autoscaler.start(replicas, false, &mut self.stream, out);
        }
        self.scale(Time::ZERO, replicas, out);
    }

    /// At t = 0 the pods have long been running. There is an [`Effect::Start`] for each, by ordinal, to say which
    /// they are. Under `ready = "assigned"`, those reported as assigned at t = 0 have long been ready.
    pub fn start_stable(&mut self, replicas: u32, out: &mut Vec<Effect>) {
        if let Some(autoscaler) = &mut self.autoscaler {
            autoscaler.start(replicas, true, &mut self.stream, out);
        }
        self.desired.replicas = replicas;
        if let Controller::Deployment(deployment) = &mut self.controller {
            deployment.reserve(replicas);
        }
        for ordinal in 0..replicas {
            let id = self.create(Time::ZERO, ordinal, self.desired.template);
            self.change(Time::ZERO, id, out, Pod::start_long_ago);
        }
        self.reconcile(Time::ZERO, out);
    }

    pub fn scale(&mut self, now: Time, replicas: u32, out: &mut Vec<Effect>) {
        self.scale_by(PodCause::Scale, now, replicas, out);
    }

    fn scale_by(&mut self, scaler: PodCause, now: Time, replicas: u32, out: &mut Vec<Effect>) {
        let before = std::mem::replace(&mut self.desired.replicas, replicas);
        if before != replicas {
            self.scaler = scaler;
        }
        match &mut self.controller {
            Controller::Deployment(deployment) if before != replicas => {
                let sizes = deployment.rescale(&self.spec, before, replicas);
                let changes = deployment.resize(&sizes, now, &self.pods);
                self.apply(now, changes, scaler, out);
            }
            Controller::Deployment(_) => {}
            Controller::StatefulSet(set) => {
                set.rescale(before, replicas);
                self.evicted.split_off(&replicas);
            }
        }
        self.reconcile(now, out);
    }

    /// Replaces every pod with one of `revision`. A rollout that overtakes another is traced as part of it.
    pub fn rollout(&mut self, now: Time, revision: Revision, out: &mut Vec<Effect>) {
        self.desired.template = Template { generation: self.desired.template.generation + 1, revision };
        if let Controller::StatefulSet(set) = &mut self.controller {
            set.outdate_all();
        }
        if !std::mem::replace(&mut self.rolling_out, true) {
            out.push(Effect::Trace(Event::Rollout { pool: self.pool, finished: false }));
        }
        self.reconcile(now, out);
    }

    /// The process ended, for any reason. Unless its pod is being deleted it starts again: after `restart_after`, or
    /// else as CrashLoopBackOff allows.
    pub fn container_exited(&mut self, now: Time, pod: PodId, restart_after: Option<Time>, out: &mut Vec<Effect>) {
        self.change(now, pod, out, |pod, kubelet| pod.exited(restart_after, kubelet));
        self.reconcile(now, out);
    }

    /// Whether any of the pod's consumers holds a partition. It matters only under `ready = "assigned"`.
    pub fn set_assigned(&mut self, now: Time, pod: PodId, assigned: bool, out: &mut Vec<Effect>) {
        self.change(now, pod, out, |pod, kubelet| pod.set_assigned(assigned, kubelet));
        self.reconcile(now, out);
    }

    /// All the pod's consumers have begun to poll. It matters only under `ready = "consuming"`.
    pub fn set_consuming(&mut self, now: Time, pod: PodId, out: &mut Vec<Effect>) {
        self.change(now, pod, out, Pod::set_consuming);
        self.reconcile(now, out);
    }

    /// Stops the container as a deletion would, and then starts it again in the same pod.
    pub fn liveness_failed(&mut self, now: Time, pod: PodId, out: &mut Vec<Effect>) {
        self.change(now, pod, out, |pod, kubelet| pod.stop(PodCause::Restart, kubelet));
    }

    /// The answer to [`Effect::ReadLag`]: for each of [`Autoscale::effective_triggers`], log end less committed offset
    /// summed over its partitions, and how many those are.
    pub fn observe_lag(&mut self, now: Time, lags: &[(i64, u32)], out: &mut Vec<Effect>) {
        let Some(autoscaler) = &mut self.autoscaler else { return };
        let active = self.pods.len() as u32 - self.terminating;
        let replicas = autoscaler.observe_lag(now, lags, self.desired.replicas, active);
        self.scale_by(PodCause::Autoscaler, now, replicas, out);
    }

    pub fn handle_timeout(&mut self, now: Time, Timer(due): Timer, out: &mut Vec<Effect>) {
        if let Due::Pod { pod, run, step } = due {
            let pool = self.pool;
            self.change(now, pod, out, |pod, kubelet| {
                let before = pod.starts();
                pod.handle_timeout(run, step, kubelet);
                if before > 0 && pod.starts() > before {
                    kubelet.out.push(Effect::Trace(Event::Restarted { pool }));
                }
            });
            self.reconcile(now, out);
        } else if let Due::Node { pod, step } = due {
            self.take_node_step(now, pod, step, out);
            self.reconcile(now, out);
        } else if let Some(autoscaler) = &mut self.autoscaler {
            autoscaler.handle_timeout(now, due, out);
        }
    }

    /// The desired number of pods.
    pub fn replicas(&self) -> u32 {
        self.desired.replicas
    }

    pub fn is_rolling_out(&self) -> bool {
        self.rolling_out
    }

    /// Runs the controller until it has nothing more to do.
    fn reconcile(&mut self, now: Time, out: &mut Vec<Effect>) {
        loop {
            let changes = match &mut self.controller {
                Controller::Deployment(deployment) => {
                    deployment.resize(&deployment.sync(&self.spec, self.desired), now, &self.pods)
                }
                Controller::StatefulSet(set) => set.sync(&self.spec, self.desired),
            };
            if changes.is_empty() {
                break;
            }
            self.apply(now, changes, if self.rolling_out { PodCause::Rollout } else { self.scaler }, out);
        }
        // An evicted pod on a dead node may be Terminating for ever, and costs nothing.
        let is_stranded = |id: &&PodId| self.pods.get(id).is_some_and(|pod| pod.status() == Status::Terminating);
        let (pool, running) = (self.pool, (self.pods.len() - self.lost.iter().filter(is_stranded).count()) as u32);
        let replicas = Event::Replicas { pool, desired: self.desired.replicas, ready: self.ready, running };
        if self.last_traced.as_ref() != Some(&replicas) {
            out.push(Effect::Trace(replicas.clone()));
            self.last_traced = Some(replicas);
        }
        let rolled_out = || match &self.controller {
            Controller::Deployment(deployment) => deployment.is_rolled_out(self.desired),
            Controller::StatefulSet(set) => set.is_rolled_out(),
        };
        if self.rolling_out && rolled_out() {
            self.rolling_out = false;
            out.push(Effect::Trace(Event::Rollout { pool, finished: true }));
        }
    }

    fn apply(&mut self, now: Time, changes: Vec<PodChange>, cause: PodCause, out: &mut Vec<Effect>) {
        for one in changes {
            match one {
                PodChange::Create { ordinal, template } => {
                    let id = self.create(now, ordinal, template);
                    let cause = self.evicted.remove(&ordinal).unwrap_or(cause);
                    let wait = self.spec.schedule_time.draw_time(&mut self.stream);
                    self.change(now, id, out, |pod, kubelet| pod.schedule(wait, cause, kubelet));
                }
                PodChange::Delete(id) => self.change(now, id, out, |pod, kubelet| pod.delete(cause, kubelet)),
            }
        }
    }

    fn create(&mut self, now: Time, ordinal: u32, template: Template) -> PodId {
        let id = PodId(self.created);
        self.created += 1;
        self.pods.insert(id, Pod::new(id, ordinal, template, self.stream.next_u32(), now));
        self.observe(id, Status::Gone);
        id
    }

    /// Every change to a pod passes here, which keeps all the counts true.
    fn change(&mut self, now: Time, id: PodId, out: &mut Vec<Effect>, change: impl FnOnce(&mut Pod, &mut Kubelet)) {
        let Some(pod) = self.pods.get_mut(&id) else { return };
        let before = pod.status();
        change(pod, &mut Kubelet { now, spec: &self.spec, out });
        if pod.status() != before {
            self.observe(id, before);
        }
    }

    fn observe(&mut self, id: PodId, before: Status) {
        let pod = &self.pods[&id];
        let after = pod.status();
        self.ready = self.ready + u32::from(after >= Status::Ready) - u32::from(before >= Status::Ready);
        self.terminating =
            self.terminating + u32::from(after == Status::Terminating) - u32::from(before == Status::Terminating);
        match &mut self.controller {
            Controller::Deployment(deployment) => deployment.observe(id, pod, before),
            Controller::StatefulSet(set) => set.observe(id, pod, self.desired),
        }
        if after == Status::Gone {
            self.pods.remove(&id);
        }
    }
}
