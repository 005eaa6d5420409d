//! The kubelet's part: one pod's container, its readiness, its restarts and its end.

use std::cmp::Reverse;

use scenario::{Kubernetes, Ready};
use trace::{PodCause, Time};

use crate::effect::{Due, Effect, PodId, Revision, Step};

const FIRST_BACKOFF: Time = Time::from_secs(10);
const LONGEST_BACKOFF: Time = Time::from_secs(300);
/// A container that ran for longer starts its backoff afresh.
const BACKOFF_RESET: Time = Time::from_secs(600);
/// How often the kubelet looks for containers that have exited.
const SCAN: Time = Time::from_secs(1);
/// SIGTERM gets this long even when the preStop hook has used up the grace period.
const LEAST_GRACE: Time = Time::from_secs(2);
/// A pod is unready after three failed probes, 10 s apart. So an ordinary eager rebalance leaves it ready.
const UNREADY_AFTER: Time = Time::from_secs(30);
/// When the pods of a stable start were created.
const LONG_AGO: Time = Time::from_secs(-30 * 86_400);

#[derive(Debug)]
pub(crate) struct Pod {
    id: PodId,
    /// The number in the pod's name.
    pub ordinal: u32,
    pub template: Template,
    uid: u32,
    created: Time,
    container: Container,
    run: u32,
    backoff: Time,
    ready_since: Option<Time>,
    available: bool,
    /// Since when a pod that is ready by assignment has held no partition.
    failing_since: Option<Time>,
    deleted: bool,
    /// Its node has died, so no kubelet acts on it or reports its end.
    lost: bool,
    /// Why the container next starts or stops.
    cause: PodCause,
}

/// What a pod was made from. Each rollout has a higher `generation`, even if it repeats a revision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Template {
    pub generation: u32,
    pub revision: Revision,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Container {
    /// Not started yet, or in CrashLoopBackOff.
    Waiting,
    Running {
        since: Time,
        stopping: bool,
    },
}

/// What the controllers see of a pod, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Gone,
    Terminating,
    NotReady,
    Ready,
    /// Ready for `min_ready`.
    Available,
}

/// The time, the pod spec, and where effects go.
pub(crate) struct Kubelet<'a> {
    pub now: Time,
    pub spec: &'a Kubernetes,
    pub out: &'a mut Vec<Effect>,
}

impl Pod {
    pub fn new(id: PodId, ordinal: u32, template: Template, uid: u32, created: Time) -> Self {
        Self {
            id,
            ordinal,
            template,
            uid,
            created,
            container: Container::Waiting,
            run: 0,
            backoff: Time::ZERO,
            ready_since: None,
            available: false,
            failing_since: None,
            deleted: false,
            lost: false,
            cause: PodCause::Scale,
        }
    }

    pub fn status(&self) -> Status {
        match (self.deleted, self.container) {
            (true, Container::Waiting) if !self.lost => Status::Gone,
            (true, _) => Status::Terminating,
            _ if self.available => Status::Available,
            _ if self.ready_since.is_some() => Status::Ready,
            _ => Status::NotReady,
        }
    }

    pub fn schedule(&mut self, wait: Time, cause: PodCause, kubelet: &mut Kubelet) {
        self.cause = cause;
        // The start is by timer even with no wait, so that a controller's sync ends before a new pod can be ready.
        self.set_timer(kubelet.now + wait, Step::Start, kubelet);
    }

    /// Makes this a pod that has been running since long before now.
    pub fn start_long_ago(&mut self, kubelet: &mut Kubelet) {
        self.created = LONG_AGO;
        self.run_from(LONG_AGO, kubelet);
        if kubelet.spec.ready != Ready::Assigned {
            self.become_ready(LONG_AGO, kubelet);
        }
    }

    pub fn set_assigned(&mut self, assigned: bool, kubelet: &mut Kubelet) {
        let Container::Running { since, .. } = self.container else { return };
        if kubelet.spec.ready != Ready::Assigned {
            return;
        }
        if assigned {
            self.failing_since = None;
            let part_of_stable_start = since == LONG_AGO && kubelet.now <= Time::ZERO;
            self.become_ready(if part_of_stable_start { LONG_AGO } else { kubelet.now }, kubelet);
        } else if self.ready_since.is_some() && self.failing_since.is_none() {
            self.failing_since = Some(kubelet.now);
            self.after(UNREADY_AFTER, Step::Unready, kubelet);
        }
    }

    /// The probe that follows is the first to pass.
    pub fn set_consuming(&mut self, kubelet: &mut Kubelet) {
        let (Container::Running { since, .. }, Ready::Consuming) = (self.container, kubelet.spec.ready) else { return };
        let earliest = (kubelet.now - since).max(kubelet.spec.probe_delay);
        let probe = since + earliest + Time((-earliest.0).rem_euclid(kubelet.spec.probe_period.0));
        if self.ready_since.is_none() {
            self.after(probe - kubelet.now, Step::Ready, kubelet);
        }
    }

    /// It looks as ready as it was, until the node is missed.
    pub fn lose(&mut self) {
        (self.lost, self.container) = (true, Container::Waiting);
    }

    /// Its node has been removed, which completes its deletion.
    pub fn forget(&mut self) {
        self.lost = false;
    }

    pub fn delete(&mut self, cause: PodCause, kubelet: &mut Kubelet) {
        self.deleted = true;
        self.stop(cause, kubelet);
    }

    /// Stops the container: the preStop hook, SIGTERM, then SIGKILL.
    pub fn stop(&mut self, cause: PodCause, kubelet: &mut Kubelet) {
        if let Container::Running { stopping: stopping @ false, .. } = &mut self.container {
            (*stopping, self.cause) = (true, cause);
            self.after(kubelet.spec.pre_stop.min(kubelet.spec.grace_period), Step::Terminate, kubelet);
        }
    }

    pub fn exited(&mut self, restart_after: Option<Time>, kubelet: &mut Kubelet) {
        let Container::Running { since, .. } = self.container else { return };
        self.container = Container::Waiting;
        self.become_unready();
        if self.deleted {
            return;
        }
        self.cause = PodCause::Restart;
        if kubelet.now - since > BACKOFF_RESET {
            self.backoff = Time::ZERO;
        }
        let until_noticed = Time((i64::from(self.uid) - kubelet.now.0).rem_euclid(SCAN.0));
        let wait = restart_after.unwrap_or(self.backoff.max(until_noticed));
        self.backoff = (self.backoff * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
        // The restart is by timer, so that a late report of this exit cannot be taken for the next container's.
        self.set_timer(kubelet.now + wait, Step::Start, kubelet);
    }

    pub fn starts(&self) -> u32 {
        self.run
    }

    pub fn handle_timeout(&mut self, run: u32, step: Step, kubelet: &mut Kubelet) {
        if run == self.run && !self.lost && (step == Step::Start) == (self.container == Container::Waiting) {
            self.take(step, kubelet);
        }
    }

    /// A ReplicaSet deletes the lowest first (`ActivePodsWithRanks`). Ages count only by their power of two.
    pub fn deletion_rank(&self, now: Time) -> impl Ord + use<> {
        let age = |since: Time| ((now - since).0.max(0) as u128 * 1_000).checked_ilog2();
        (self.run > 0, self.ready_since.map(age), Reverse(self.run), age(self.created), self.uid)
    }

    fn take(&mut self, step: Step, kubelet: &mut Kubelet) {
        let (now, spec) = (kubelet.now, kubelet.spec);
        match step {
            Step::Start => {
                self.run_from(now, kubelet);
                match spec.ready {
                    Ready::Started => self.become_ready(now, kubelet),
                    Ready::After(delay) => self.after(delay, Step::Ready, kubelet),
                    Ready::Consuming | Ready::Assigned => {}
                }
            }
            Step::Ready => self.become_ready(now, kubelet),
            Step::Available => self.available = self.ready_since.is_some_and(|since| since + spec.min_ready <= now),
            Step::Unready => {
                if self.failing_since.is_some_and(|since| since + UNREADY_AFTER <= now) {
                    self.become_unready();
                }
            }
            Step::Terminate => {
                kubelet.out.push(Effect::Terminate(self.id, self.cause));
                self.after((spec.grace_period - spec.pre_stop).max(LEAST_GRACE), Step::Kill, kubelet);
            }
            Step::Kill => {
                kubelet.out.push(Effect::Kill(self.id));
                self.exited(None, kubelet);
            }
        }
    }

    fn run_from(&mut self, since: Time, kubelet: &mut Kubelet) {
        self.run += 1;
        self.container = Container::Running { since, stopping: false };
        let Template { generation: rollouts, revision } = self.template;
        kubelet.out.push(Effect::Start { pod: self.id, ordinal: self.ordinal, revision, cause: self.cause, rollouts });
    }

    fn become_ready(&mut self, since: Time, kubelet: &mut Kubelet) {
        if self.ready_since.is_none() {
            self.ready_since = Some(since);
            self.after(since + kubelet.spec.min_ready - kubelet.now, Step::Available, kubelet);
        }
    }

    pub fn become_unready(&mut self) {
        self.ready_since = None;
        self.failing_since = None;
        self.available = false;
    }

    fn after(&mut self, wait: Time, step: Step, kubelet: &mut Kubelet) {
        if wait <= Time::ZERO {
            self.take(step, kubelet);
        } else {
            self.set_timer(kubelet.now + wait, step, kubelet);
        }
    }

    fn set_timer(&self, at: Time, step: Step, kubelet: &mut Kubelet) {
        kubelet.out.push(Due::Pod { pod: self.id, run: self.run, step }.at(at));
    }
}
