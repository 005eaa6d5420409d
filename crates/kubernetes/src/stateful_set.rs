//! The StatefulSet controller: fixed names, no surge, and one pod replaced at a time.

use std::collections::{BTreeMap, BTreeSet};

use scenario::{Kubernetes, PodManagement};

use crate::PodId;
use crate::pod::{Pod, Status};
use crate::workload::{Goal, Move};

/// Pods by ordinal, with the sets that spare each pass a look at all of them.
#[derive(Debug, Default)]
pub(crate) struct StatefulSet {
    pods: BTreeMap<u32, PodId>,
    /// Not being deleted.
    active: BTreeSet<u32>,
    /// Terminating pods are among these.
    unavailable: BTreeSet<u32>,
    /// Made before the latest rollout.
    outdated: BTreeSet<u32>,
    /// Wanted, with no pod.
    missing: BTreeSet<u32>,
}

impl StatefulSet {
    pub fn observe(&mut self, id: PodId, pod: &Pod, goal: Goal) {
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
            (&mut self.outdated, exists && pod.template != goal.template),
            (&mut self.missing, !exists && pod.ordinal < goal.replicas),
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

    pub fn pass(&self, spec: &Kubernetes, goal: Goal) -> Vec<Move> {
        let create = |&ordinal: &u32| Move::Create { ordinal, template: goal.template };
        let delete = |ordinal: &u32| Move::Delete(self.pods[ordinal]);
        match spec.pod_management {
            PodManagement::Parallel => {
                let surplus = self.active.range(goal.replicas..).rev();
                let moves: Vec<_> = self.missing.iter().map(create).chain(surplus.map(delete)).collect();
                if !moves.is_empty() {
                    return moves;
                }
            }
            PodManagement::Ordered => {
                let first_unavailable = self.unavailable.first().copied().unwrap_or(u32::MAX);
                if let Some(ordinal) = self.missing.first().filter(|&&ordinal| ordinal < first_unavailable) {
                    return vec![create(ordinal)];
                }
                if first_unavailable < goal.replicas {
                    return Vec::new();
                }
                if let Some((last, _)) = self.pods.range(goal.replicas..).next_back() {
                    let may_go = !self.unavailable.contains(last) || *last == first_unavailable;
                    return self.active.get(last).filter(|_| may_go).map(delete).into_iter().collect();
                }
            }
        }
        let next = self.outdated.range(..goal.replicas).next_back().filter(|&&ordinal| {
            self.active.contains(&ordinal) && self.unavailable.range(ordinal + 1..goal.replicas).next().is_none()
        });
        next.map(delete).into_iter().collect()
    }
}
