//! `sticky` and `cooperative-sticky`, after Kafka's `AbstractStickyAssignor`.

mod balance;
mod equal;
mod franz_go;
mod sweeper;
mod unequal;

use crate::Dialect;
use crate::group::Group;
use crate::holders::Holders;

/// When a partition that changes hands reaches its new holder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Handover {
    AtOnce,
    /// KIP-429: nobody gets it now. Its owner revokes it and rejoins, and the next round finds it free.
    AfterRevoke,
}

pub(crate) fn assign(group: &Group, dialect: Dialect, handover: Handover) -> Holders {
    let claims = Claims::settle(group);
    if group.same_subscriptions && dialect == Dialect::FranzGo {
        franz_go::assign(group, &claims.winners, handover)
    } else if group.same_subscriptions {
        equal::assign(group, claims, handover)
    } else {
        unequal::assign(group, claims.winners, handover)
    }
}

/// Who owns what, once rival claims are settled: the higher generation wins, and a tie voids both.
struct Claims {
    winners: Holders,
    /// The slots on which two claims tied, even if a later member then outbid both.
    tied: Vec<usize>,
}

impl Claims {
    fn settle(group: &Group) -> Self {
        let mut winners = Holders::vacant(group);
        let mut ties = Vec::new();
        for (index, member) in group.members.iter().enumerate() {
            for &partition in member.owned {
                let Some(slot) = winners.slot(partition) else { continue };
                match winners.get(slot).filter(|&rival| rival != index).map(|rival| group.members[rival].generation) {
                    Some(rival) if rival > member.generation => {}
                    Some(rival) if rival == member.generation => ties.push((slot, rival)),
                    _ => winners.set(slot, index),
                }
            }
        }
        for &(slot, generation) in &ties {
            if winners.get(slot).is_some_and(|winner| group.members[winner].generation == generation) {
                winners.clear(slot);
            }
        }
        Self { winners, tied: ties.into_iter().map(|(slot, _)| slot).collect() }
    }
}
