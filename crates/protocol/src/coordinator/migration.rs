//! A running group changes its protocol, in either direction.

use trace::{ErrorCode, Event, GroupState, MigrationPolicy, Trigger};

use super::classic::{self, ClassicGroup};
use super::consumer::{self, ConsumerGroup};
use super::context::{Context, Effect};
use crate::sets;

/// The first KIP-848 join converts a classic group in any state. Epochs start at the generation.
pub fn upgrade(group: &mut ClassicGroup, cx: &mut Context) -> Result<ConsumerGroup, ErrorCode> {
    if group.members.is_empty() {
        return Ok(ConsumerGroup::new(ConsumerGroup::FIRST_EPOCH, [], cx.logs));
    }
    if !matches!(cx.config.migration_policy, MigrationPolicy::Bidirectional | MigrationPolicy::Upgrade) {
        return Err(ErrorCode::GroupIdNotFound);
    }
    group.refuse_parked(ErrorCode::RebalanceInProgress, cx);
    let members = group.members.iter().map(|member| {
        let (identity, settings) = (member.identity.clone(), member.settings.clone());
        consumer::Member::classic(identity, group.generation, settings, member.assignment.clone(), cx.now)
    });
    let mut upgraded = ConsumerGroup::new(group.generation, members, cx.logs);
    upgraded.load(cx);
    upgraded.state = group.state;
    cx.out.push(Effect::NewsForAll);
    Ok(upgraded)
}

/// The group turns classic once its last KIP-848 member is gone. The group epoch becomes the generation, so a member
/// that was behind loses its partitions. It rebalances unless a static member took that last place in a stable group.
pub fn downgrade(group: &ConsumerGroup, cx: &mut Context) -> Option<ClassicGroup> {
    if !group.turns_classic(cx.config) {
        return None;
    }
    let members = group.members.iter().filter_map(|member| {
        let held = sets::filtered(&member.target, |partition| sets::contains(&member.assigned, partition));
        Some(classic::Member::settled(member.identity.clone(), member.classic.clone()?, held, cx.now))
    });
    let mut downgraded = ClassicGroup::new(group.epoch, members);
    downgraded.write(cx);
    for member in downgraded.members.iter_mut() {
        member.session.restart(member.identity.id.uuid, cx);
    }
    cx.out.push(Effect::NewsForAll);
    if group.state == GroupState::Stable {
        cx.trace(Event::State(GroupState::Stable));
    } else {
        downgraded.rebalance(Trigger::Migration, None, cx);
    }
    Some(downgraded)
}
