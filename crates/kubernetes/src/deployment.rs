//! The Deployment and ReplicaSet controllers. A ReplicaSet has its pods at once, so its size is its desired count.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use scenario::{Kubernetes, Strategy};
use trace::Time;

use crate::PodId;
use crate::controller::{Desired, PodChange, pods_rounded_down, pods_rounded_up};
use crate::pod::{Pod, Status, Template};

#[derive(Debug, Default)]
pub(crate) struct Deployment {
    /// The ReplicaSets, oldest first. Each is removed with its last pod.
    sets: BTreeMap<Template, ReplicaSet>,
    next_ordinal: u32,
}

#[derive(Debug, Default)]
struct ReplicaSet {
    active: BTreeSet<PodId>,
    available: u32,
    terminating: u32,
    /// The active pods, with the next to be deleted last. Ranking them once serves a whole rollout, unless one changes.
    ranked: Vec<PodId>,
}

impl ReplicaSet {
    fn size(&self) -> u32 {
        self.active.len() as u32
    }
}

/// How many pods a rolling update may add above `replicas`, and have unavailable below it.
fn limits(spec: &Kubernetes, replicas: u32) -> (u32, u32) {
    match (pods_rounded_up(spec.max_surge, replicas), pods_rounded_down(spec.max_unavailable, replicas)) {
        (0, 0) => (0, replicas.min(1)),
        limits => limits,
    }
}

impl Deployment {
    pub fn observe(&mut self, id: PodId, pod: &Pod, before: Status) {
        let set = self.sets.entry(pod.template).or_default();
        let after = pod.status();
        set.available = set.available + u32::from(after == Status::Available) - u32::from(before == Status::Available);
        set.terminating =
            set.terminating + u32::from(after == Status::Terminating) - u32::from(before == Status::Terminating);
        if after > Status::Terminating {
            set.active.insert(id);
            set.ranked.clear();
        } else {
            set.active.remove(&id);
        }
        if set.active.is_empty() && set.terminating == 0 {
            self.sets.remove(&pod.template);
        }
    }

    pub fn is_rolled_out(&self, desired: Desired) -> bool {
        self.total() == desired.replicas && self.available_of(desired.template) == desired.replicas
    }

    /// The sizes of the ReplicaSets after one pass of the controller; none if it has nothing to do.
    pub fn sync(&self, spec: &Kubernetes, desired: Desired) -> Vec<(Template, u32)> {
        let new = self.size_of(desired.template);
        let old = || self.sets.range(..desired.template).map(|(&template, set)| (template, set));
        if spec.strategy == Strategy::Recreate && old().next().is_some() {
            return old().filter(|(_, set)| set.size() > 0).map(|(template, _)| (template, 0)).collect();
        }
        let total = self.total();
        let (surge, unavailable) = limits(spec, desired.replicas);
        let wanted = desired.replicas.min(new + (desired.replicas + surge).saturating_sub(total));
        if wanted != new {
            return vec![(desired.template, wanted)];
        }

        let least_available = desired.replicas - unavailable;
        let mut budget = total.saturating_sub(least_available + new - self.available_of(desired.template));
        if budget == 0 {
            return Vec::new();
        }
        let mut spare = self.sets.values().map(|set| set.available).sum::<u32>().saturating_sub(least_available);
        let take = |from: &mut u32, most: u32| {
            let taken = most.min(*from);
            *from -= taken;
            taken
        };
        old()
            .filter_map(|(template, set)| {
                let unhealthy = take(&mut budget, set.size() - set.available);
                let removed = unhealthy + take(&mut spare, set.size() - unhealthy);
                (removed > 0).then_some((template, set.size() - removed))
            })
            .collect()
    }

    /// The sizes after a change of replicas. In mid-rollout the ReplicaSets share it in proportion to their sizes.
    pub fn rescale(&self, spec: &Kubernetes, from: u32, to: u32) -> Vec<(Template, u32)> {
        let mut sizes: Vec<_> =
            self.sets.iter().map(|(&template, set)| (template, set.size())).filter(|&(_, size)| size > 0).collect();
        if sizes.len() <= 1 || to == 0 {
            return sizes.into_iter().map(|(template, _)| (template, to)).collect();
        }
        let ceiling = |replicas| i64::from(replicas + limits(spec, replicas).0);
        let (before, after) = (ceiling(from).max(1), ceiling(to));
        let mut left = after - i64::from(self.total());
        let growing = left > 0;
        if growing {
            sizes.reverse();
        }
        sizes.sort_by_key(|&(_, size)| Reverse(size));
        for (_, size) in &mut sizes {
            let share = (2 * i64::from(*size) * after + before) / (2 * before) - i64::from(*size);
            let share = share.clamp(left.min(0), left.max(0));
            *size = (i64::from(*size) + share) as u32;
            left -= share;
        }
        sizes[0].1 = (i64::from(sizes[0].1) + left).max(0) as u32;
        sizes
    }

    pub fn resize(&mut self, sizes: &[(Template, u32)], now: Time, pods: &BTreeMap<PodId, Pod>) -> Vec<PodChange> {
        let mut changes = Vec::new();
        for &(template, wanted) in sizes {
            let size = self.size_of(template);
            changes.extend((size..wanted).map(|_| self.create(template)));
            if let Some(set) = self.sets.get_mut(&template).filter(|_| wanted < size) {
                if set.ranked.is_empty() {
                    set.ranked.extend(&set.active);
                    set.ranked.sort_by_cached_key(|id| Reverse(pods[id].deletion_rank(now)));
                }
                changes.extend(set.ranked.drain(wanted as usize..).rev().map(PodChange::Delete));
            }
        }
        changes
    }

    pub fn create(&mut self, template: Template) -> PodChange {
        self.next_ordinal += 1;
        PodChange::Create { ordinal: self.next_ordinal - 1, template }
    }

    /// Marks the first `ordinals` pod names as used.
    pub fn reserve(&mut self, ordinals: u32) {
        self.next_ordinal = ordinals;
    }

    fn total(&self) -> u32 {
        self.sets.values().map(ReplicaSet::size).sum()
    }

    fn size_of(&self, template: Template) -> u32 {
        self.sets.get(&template).map_or(0, ReplicaSet::size)
    }

    fn available_of(&self, template: Template) -> u32 {
        self.sets.get(&template).map_or(0, |set| set.available)
    }
}
