//! What happens to pods through their node: `kubectl drain`, and a node that stops answering.

use scenario::DisruptionBudget;
use trace::{PodCause, Time};

use super::{Controller, Workload};
use crate::controller::{PodChange, pods_rounded_up};
use crate::effect::{Due, Effect, NodeStep, PodId};
use crate::pod::{Pod, Status};

/// kubectl's wait after an eviction that the budget refused.
const EVICTION_RETRY: Time = Time::from_secs(5);
/// `node-monitor-grace-period`.
const NODE_GRACE: Time = Time::from_secs(50);

impl Workload {
    /// `kubectl drain`: evicts as many of `pods` as the disruption budget allows, and keeps trying the rest.
    pub fn drain(&mut self, now: Time, pods: &[PodId], out: &mut Vec<Effect>) {
        for &pod in pods {
            self.take_node_step(now, pod, NodeStep::Drain, out);
        }
        self.reconcile(now, out);
    }

    /// The node of `pods` has died, and the driver has ended their processes without reporting an exit. With no kubelet
    /// to confirm a deletion, they are gone only once the node is removed from the cluster.
    pub fn lose_node(&mut self, now: Time, pods: &[PodId], removed_after: Option<Time>, out: &mut Vec<Effect>) {
        for &pod in pods {
            self.change(now, pod, out, |pod, _| pod.lose());
            self.lost.insert(pod);
            out.push(Due::Node { pod, step: NodeStep::Unreachable }.at(now + NODE_GRACE));
            out.extend(removed_after.map(|wait| Due::Node { pod, step: NodeStep::Removed }.at(now + wait)));
        }
    }

    pub(super) fn take_node_step(&mut self, now: Time, pod: PodId, step: NodeStep, out: &mut Vec<Effect>) {
        let Some(target) = self.pods.get(&pod) else { return };
        match step {
            NodeStep::Drain if self.may_evict(target) => self.evict(now, pod, PodCause::Drain, out),
            NodeStep::Drain => out.push(Due::Node { pod, step }.at(now + EVICTION_RETRY)),
            NodeStep::Unreachable => {
                self.change(now, pod, out, |pod, _| pod.become_unready());
                out.push(Due::Node { pod, step: NodeStep::Intolerable }.at(now + self.spec.node_toleration));
            }
            NodeStep::Intolerable => self.evict(now, pod, PodCause::NodeLoss, out),
            NodeStep::Removed => {
                self.evict(now, pod, PodCause::NodeLoss, out);
                self.change(now, pod, out, |pod, _| pod.forget());
                self.lost.remove(&pod);
            }
        }
    }

    /// The eviction API. An unready pod takes nothing from a budget that is met (`IfHealthyBudget`).
    fn may_evict(&self, pod: &Pod) -> bool {
        let Some(budget) = &self.spec.disruption_budget else { return true };
        let needed = least_ready(budget, self.desired.replicas);
        match pod.status() {
            Status::Gone | Status::Terminating => true,
            Status::NotReady => pod.starts() == 0 || self.ready >= needed,
            Status::Ready | Status::Available => self.ready > needed,
        }
    }

    /// A ReplicaSet makes another pod of its own template at once. A StatefulSet waits for the name to be free.
    fn evict(&mut self, now: Time, id: PodId, cause: PodCause, out: &mut Vec<Effect>) {
        let pod = &self.pods[&id];
        if pod.status() <= Status::Terminating {
            return;
        }
        let mut changes = vec![PodChange::Delete(id)];
        match &mut self.controller {
            Controller::Deployment(deployment) => changes.push(deployment.create(pod.template)),
            Controller::StatefulSet(_) => drop(self.evicted.insert(pod.ordinal, cause)),
        }
        self.apply(now, changes, cause, out);
    }
}

/// The disruption controller rounds both kinds of percentage up.
fn least_ready(budget: &DisruptionBudget, replicas: u32) -> u32 {
    match budget.max_unavailable {
        Some(missing) => replicas.saturating_sub(pods_rounded_up(missing, replicas)),
        None => budget.min_available.map_or(0, |ready| pods_rounded_up(ready, replicas)),
    }
}
