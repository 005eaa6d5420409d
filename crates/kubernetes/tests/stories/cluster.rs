//! A driver whose processes do nothing but start and stop.

use std::collections::{BTreeMap, BTreeSet};

use rebalance_sim_kubernetes::{Effect, PodId, Revision, Timer, Workload};
use scenario::{Autoscale, Kubernetes};
use trace::{Event, PodCause, PoolId, Purpose, Time, stream};

pub fn secs(secs: i64) -> Time {
    Time::from_secs(secs)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pending {
    Timer(Timer),
    /// The process that started at that time has closed.
    Exit(PodId, Time),
}

pub struct Process {
    pub name: String,
    pub revision: Revision,
    pub cause: PodCause,
    pub started: Time,
    pub terminating: bool,
}

pub struct Cluster {
    pub workload: Workload,
    pub now: Time,
    pub processes: BTreeMap<PodId, Process>,
    /// From SIGTERM to exit.
    pub shutdown_time: Time,
    pub lag: i64,
    pub partitions: u32,
    /// Lag and partitions for the triggers after the first.
    pub other_lags: Vec<(i64, u32)>,
    /// "start", "term", "kill" or "exit", and the pod's name.
    pub log: Vec<(Time, &'static str, String)>,
    pub trace: Vec<(Time, Event)>,
    queue: BTreeSet<(Time, u64, Pending)>,
    sequence: u64,
}

impl Cluster {
    pub fn empty(spec: &Kubernetes, autoscale: Option<&Autoscale>, seed: u64) -> Self {
        Self {
            workload: Workload::new(PoolId(0), spec, autoscale, stream(seed, Purpose::Kubernetes, 0)),
            now: Time::ZERO,
            processes: BTreeMap::new(),
            shutdown_time: secs(1),
            lag: 0,
            partitions: 1_000,
            other_lags: Vec::new(),
            log: Vec::new(),
            trace: Vec::new(),
            queue: BTreeSet::new(),
            sequence: 0,
        }
    }

    pub fn stable(replicas: u32, spec: Kubernetes) -> Self {
        Self::empty(&spec, None, 1).running(replicas)
    }

    pub fn running(mut self, replicas: u32) -> Self {
        self.tell(|workload, _, out| workload.start_stable(replicas, out));
        self.log.clear();
        self
    }

    pub fn tell(&mut self, input: impl FnOnce(&mut Workload, Time, &mut Vec<Effect>)) {
        let mut effects = Vec::new();
        input(&mut self.workload, self.now, &mut effects);
        self.apply(effects);
    }

    fn apply(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Start { pod, ordinal, revision, cause, .. } => {
                    let name = format!("w-{ordinal}");
                    assert!(self.processes.values().take(100).all(|other| other.name != name), "{name} runs twice");
                    self.log.push((self.now, "start", name.clone()));
                    self.processes
                        .insert(pod, Process { name, revision, cause, started: self.now, terminating: false });
                }
                Effect::Terminate(pod, _) => {
                    let process = self.processes.get_mut(&pod).expect("SIGTERM goes to a running process");
                    process.terminating = true;
                    self.log.push((self.now, "term", process.name.clone()));
                    let exit = Pending::Exit(pod, process.started);
                    self.push(self.now + self.shutdown_time, exit);
                }
                Effect::Kill(pod) => {
                    let process = self.processes.remove(&pod).expect("SIGKILL goes to a running process");
                    self.log.push((self.now, "kill", process.name));
                }
                Effect::SetTimer { at, timer } => self.push(at, Pending::Timer(timer)),
                Effect::ReadLag => {
                    let lags = [&[(self.lag, self.partitions)], &self.other_lags[..]].concat();
                    self.tell(|workload, now, out| workload.observe_lag(now, &lags, out));
                }
                Effect::Trace(event) => self.trace.push((self.now, event)),
            }
        }
    }

    pub fn rollout(&mut self, revision: Revision) {
        self.tell(|workload, now, out| workload.rollout(now, revision, out));
    }

    pub fn scale(&mut self, replicas: u32) {
        self.tell(|workload, now, out| workload.scale(now, replicas, out));
    }

    pub fn set_assigned(&mut self, pod: u32, assigned: bool) {
        self.tell(|workload, now, out| workload.set_assigned(now, PodId(pod), assigned, out));
    }

    pub fn drain(&mut self, pods: &[u32]) {
        let pods: Vec<_> = pods.iter().copied().map(PodId).collect();
        self.tell(|workload, now, out| workload.drain(now, &pods, out));
    }

    pub fn lose_node(&mut self, pod: u32, removed_after: Option<Time>) {
        self.processes.remove(&PodId(pod));
        self.tell(|workload, now, out| workload.lose_node(now, &[PodId(pod)], removed_after, out));
    }

    pub fn exit(&mut self, pod: PodId, restart_after: Option<Time>) {
        let process = self.processes.remove(&pod).expect("it runs");
        self.log.push((self.now, "exit", process.name));
        self.tell(|workload, now, out| workload.container_exited(now, pod, restart_after, out));
    }

    /// Takes the next thing that is due by `end`, if there is one.
    pub fn step(&mut self, end: Time) -> bool {
        let Some(&(at, _, pending)) = self.queue.first().filter(|next| next.0 <= end) else { return false };
        self.queue.pop_first();
        self.now = at;
        match pending {
            Pending::Timer(timer) => self.tell(|workload, now, out| workload.handle_timeout(now, timer, out)),
            Pending::Exit(pod, started) if self.processes.get(&pod).is_some_and(|one| one.started == started) => {
                self.exit(pod, None);
            }
            Pending::Exit(..) => {}
        }
        true
    }

    pub fn advance(&mut self, by: Time) {
        let end = self.now + by;
        while self.step(end) {}
        self.now = end;
    }

    /// When `what` happened, in whole seconds.
    pub fn times(&self, what: &str) -> Vec<i64> {
        self.log.iter().filter(|line| line.1 == what).map(|line| line.0.0 / 1_000_000).collect()
    }

    pub fn names(&self, what: &str) -> Vec<&str> {
        self.log.iter().filter(|line| line.1 == what).map(|line| line.2.as_str()).collect()
    }

    /// Running and not terminating.
    pub fn count_of(&self, revision: Revision) -> usize {
        self.processes.values().filter(|one| one.revision == revision && !one.terminating).count()
    }

    pub fn rolled_out_at(&self) -> Option<Time> {
        self.trace.iter().find(|(_, event)| matches!(event, Event::Rollout { finished: true, .. })).map(|one| one.0)
    }

    /// Each desired count in turn, and since when.
    pub fn desired(&self) -> Vec<(Time, u32)> {
        let desired = |(at, event): &(Time, Event)| match event {
            Event::Replicas { desired, .. } => Some((*at, *desired)),
            _ => None,
        };
        let mut steps: Vec<_> = self.trace.iter().filter_map(desired).collect();
        steps.dedup_by_key(|step| step.1);
        steps
    }

    fn push(&mut self, at: Time, pending: Pending) {
        assert!(at >= self.now, "a timer in the past");
        self.sequence += 1;
        self.queue.insert((at, self.sequence, pending));
    }
}
