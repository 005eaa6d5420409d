//! `uniform`, the default of the KIP-848 coordinator: the previous target, evened out.

mod equal;
mod line;
mod unequal;

use crate::group::Group;
use crate::holders::Holders;

pub(crate) fn assign(group: &Group) -> Holders {
    let equal = group.same_subscriptions;

    // A broker's targets never overlap. If these do, the first member's stands.
    let mut holders = Holders::vacant(group);
    for (index, member) in group.members.iter().enumerate() {
        for &partition in member.owned.iter().filter(|partition| equal || member.subscribes_to(partition.topic)) {
            if let Some(slot) = holders.slot(partition).filter(|&slot| holders.get(slot).is_none()) {
                holders.set(slot, index);
            }
        }
    }
    if equal { equal::assign(group, holders) } else { unequal::assign(group, holders) }
}
