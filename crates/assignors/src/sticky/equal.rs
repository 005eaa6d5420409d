//! The sticky assignors when all members subscribe alike: each ends with the quota, or one extra.

use super::{Claims, Handover};
use crate::group::Group;
use crate::holders::Holders;

pub(super) fn assign(group: &Group, claims: Claims, handover: Handover) -> Holders {
    let Claims { winners: mut holders, tied: mut changing_hands } = claims;
    for &slot in &changing_hands {
        holders.clear(slot);
    }

    let members = group.members.len();
    let (quota, mut extras) = (group.partitions() / members, group.partitions() % members);
    let mut loads = holders.loads(members);
    let (mut short, mut level) = (Vec::with_capacity(members), Vec::with_capacity(members));
    let mut claimed = Vec::new();
    for (member, &load) in loads.iter().enumerate() {
        let mut keep = quota;
        if load < quota {
            short.push(member);
        } else if load > quota && extras > 0 {
            extras -= 1;
            keep += 1;
        } else {
            level.push(member);
        }
        if load > keep {
            // Keeping the lowest numbers, whatever their topic, spreads a member over the topics.
            let numbered = group.members[member].owned.iter().filter_map(|&p| Some((p.partition, holders.slot(p)?)));
            claimed.clear();
            claimed.extend(numbered.filter(|&(_, slot)| holders.get(slot) == Some(member)));
            claimed.sort_unstable();
            claimed.dedup();
            for &(_, slot) in &claimed[keep..] {
                holders.clear(slot);
                changing_hands.push(slot);
            }
        }
    }

    group.sort_by_id(&mut short);
    if extras > 0 {
        group.sort_by_id(&mut level);
    }
    let mut free = holders.slots();
    let mut deal_to = |member| {
        if let Some(slot) = free.find(|&slot| holders.get(slot).is_none()) {
            holders.set(slot, member);
        }
    };
    while !short.is_empty() {
        short.retain(|&member| {
            deal_to(member);
            loads[member] += 1;
            if loads[member] == quota {
                level.push(member);
            }
            loads[member] < quota
        });
    }
    level.into_iter().take(extras).for_each(deal_to);

    if handover == Handover::AfterRevoke {
        for slot in changing_hands {
            holders.clear(slot);
        }
    }
    holders
}
