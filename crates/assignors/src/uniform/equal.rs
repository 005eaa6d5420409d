//! `uniform` when all members subscribe alike, after Kafka's `UniformHomogeneousAssignmentBuilder`.

use crate::group::Group;
use crate::holders::Holders;

pub(super) fn assign(group: &Group, mut holders: Holders) -> Holders {
    let members = group.members.len();
    let (base, mut extras) = (group.partitions() / members, group.partitions() % members);
    let mut free = holders.free(holders.slots());

    let mut wants = Vec::with_capacity(members);
    for (member, load) in holders.loads(members).into_iter().enumerate() {
        // An extra stays with a member that has one already. Those left over fall to the last members.
        let extra = usize::from(extras > 0 && (load > base || members - member <= extras));
        extras -= extra;
        let quota = base + extra;
        wants.push(quota.saturating_sub(load));

        let first_freed = free.len();
        let mut owned = group.members[member].owned.iter().rev();
        while free.len() - first_freed + quota < load
            && let Some(&partition) = owned.next()
        {
            if let Some(slot) = holders.slot(partition).filter(|&slot| holders.get(slot) == Some(member)) {
                holders.clear(slot);
                free.push(slot);
            }
        }
        free[first_freed..].reverse();
    }

    let mut free = free.into_iter();
    for (member, wanted) in wants.into_iter().enumerate() {
        for slot in free.by_ref().take(wanted) {
            holders.set(slot, member);
        }
    }
    holders
}
