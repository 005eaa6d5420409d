//! The StatefulSet controller: fixed names, no surge, and pods replaced from the highest ordinal down.

use std::collections::{BTreeMap, BTreeSet};

use scenario::{Kubernetes, PodManagement};

use crate::PodId;
use crate::controller::{Desired, PodChange, pods_rounded_down};
use crate::pod::{Pod, Status};

/// Pods by ordinal, with sets of ordinals so that a sync need not look at every pod.
#[derive(Debug, Default)]
pub(crate) struct StatefulSet {
    pods: BTreeMap<u32, PodId>,
    /// Pods that are not being deleted.
    active: BTreeSet<u32>,
    /// Pods that are not available, terminating ones included.
    unavailable: BTreeSet<u32>,
    /// Pods that were made before the latest rollout.
    outdated: BTreeSet<u32>,
    /// Ordinals that are wanted and have no pod.
    missing: BTreeSet<u32>,
}

impl StatefulSet {
    pub fn observe(&mut self, id: PodId, pod: &Pod, desired: Desired) {
        let status = pod.status();
        let exists = status != Status::Gone;
        if exists {
            self.pods.insert(pod.ordinal, id);
        } else {
            self.pods.remove(&pod.ordinal);
        }
        for (set, belongs) in [
            (&mut self.active, status > Status::Terminating),
            (&mut self.unavailable, exists && status != Status::Available),
            (&mut self.outdated, exists && pod.template != desired.template),
            (&mut self.missing, !exists && pod.ordinal < desired.replicas),
        ] {
            if belongs {
                set.insert(pod.ordinal);
            } else {
                set.remove(&pod.ordinal);
            }
        }
    }

    pub fn rescale(&mut self, from: u32, to: u32) {
        self.missing.split_off(&to);
        self.missing.extend((from..to).filter(|ordinal| !self.pods.contains_key(ordinal)));
    }

    pub fn outdate_all(&mut self) {
        self.outdated = self.pods.keys().copied().collect();
    }

    pub fn is_rolled_out(&self) -> bool {
        self.outdated.is_empty() && self.missing.is_empty() && self.unavailable.is_empty()
    }

    pub fn sync(&self, spec: &Kubernetes, desired: Desired) -> Vec<PodChange> {
        let create = |&ordinal: &u32| PodChange::Create { ordinal, template: desired.template };
        let delete = |ordinal: &u32| PodChange::Delete(self.pods[ordinal]);
        match spec.pod_management {
            PodManagement::Parallel => {
                let surplus = self.active.range(desired.replicas..).rev();
                let changes: Vec<_> = self.missing.iter().map(create).chain(surplus.map(delete)).collect();
                if !changes.is_empty() {
                    return changes;
                }
            }
            PodManagement::Ordered => {
                let first_unavailable = self.unavailable.first().copied().unwrap_or(u32::MAX);
                if let Some(ordinal) = self.missing.first().filter(|&&ordinal| ordinal < first_unavailable) {
                    return vec![create(ordinal)];
                }
                if first_unavailable < desired.replicas {
                    return Vec::new();
                }
                if let Some((last, _)) = self.pods.range(desired.replicas..).next_back() {
                    let may_go = !self.unavailable.contains(last) || *last == first_unavailable;
                    return self.active.get(last).filter(|_| may_go).map(delete).into_iter().collect();
                }
            }
        }
        // `MaxUnavailableStatefulSet`, which is on by default from Kubernetes 1.37.
        let allowed = pods_rounded_down(spec.max_unavailable, desired.replicas).max(1) as usize;
        let room = allowed - self.unavailable.range(..desired.replicas).take(allowed).count();
        let outdated = self.outdated.range(..desired.replicas).rev();
        outdated.filter(|ordinal| self.active.contains(ordinal)).take(room).map(delete).collect()
    }
}
