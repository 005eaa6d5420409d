//! Sets of partitions, kept as ascending slices.

use trace::PartitionId;

use crate::wire::Partitions;

pub fn contains(set: &[PartitionId], partition: PartitionId) -> bool {
    set.binary_search(&partition).is_ok()
}

pub fn overlap(one: &[PartitionId], other: &[PartitionId]) -> bool {
    one.iter().any(|&partition| contains(other, partition))
}

/// Most rounds change nothing for most members, so those cases allocate nothing.
pub fn filtered(set: &Partitions, keep: impl Fn(PartitionId) -> bool) -> Partitions {
    match set.iter().filter(|&&partition| keep(partition)).count() {
        0 => none(),
        kept if kept == set.len() => set.clone(),
        _ => set.iter().copied().filter(|&partition| keep(partition)).collect(),
    }
}

pub fn without(set: &Partitions, removed: &[PartitionId]) -> Partitions {
    if **set == *removed { none() } else { filtered(set, |partition| !contains(removed, partition)) }
}

/// Of two sets with nothing in common.
pub fn union(one: &[PartitionId], other: &[PartitionId]) -> Partitions {
    let mut both = [one, other].concat();
    both.sort_unstable();
    both.into()
}

pub fn none() -> Partitions {
    thread_local!(static NONE: Partitions = Partitions::default());
    NONE.with(Partitions::clone)
}
