//! A running group changes its protocol, in either direction.

use trace::{ErrorCode, Event, GroupState, MigrationPolicy, Trigger};

use super::classic::{self, ClassicGroup};
use super::consumer::{self, ConsumerGroup};
use super::turn::{Effect, Turn};
use crate::sets;

/// The first KIP-848 join converts a classic group in any state. Epochs start at the generation.
pub fn upgrade(group: &mut ClassicGroup, turn: &mut Turn) -> Result<ConsumerGroup, ErrorCode> {
    if group.members.is_empty() {
        return Ok(ConsumerGroup::new(ConsumerGroup::FIRST_EPOCH, [], turn.logs));
    }
    if !matches!(turn.config.migration_policy, MigrationPolicy::Bidirectional | MigrationPolicy::Upgrade) {
        return Err(ErrorCode::GroupIdNotFound);
    }
    group.refuse_parked(ErrorCode::RebalanceInProgress, turn);
    let members = group.members.iter().map(|member| {
        let (identity, settings) = (member.identity.clone(), member.settings.clone());
        consumer::Member::classic(identity, group.generation, settings, member.assignment.clone(), turn.now)
    });
    let mut upgraded = ConsumerGroup::new(group.generation, members, turn.logs);
    upgraded.load(turn);
    upgraded.state = group.state;
    turn.out.push(Effect::WakeAll);
    Ok(upgraded)
}

/// The group turns classic once its last KIP-848 member is gone. The group epoch becomes the generation, so a member
/// that was behind loses its partitions. It rebalances unless a static member took that last place in a stable group.
pub fn downgrade(group: &ConsumerGroup, turn: &mut Turn) -> Option<ClassicGroup> {
    if !group.turns_classic(turn.config) {
        return None;
    }
    let members = group.members.iter().filter_map(|member| {
        let held = sets::filtered(&member.target, |partition| sets::contains(&member.assigned, partition));
        Some(classic::Member::settled(member.identity.clone(), member.classic.clone()?, held, turn.now))
    });
    let mut downgraded = ClassicGroup::new(group.epoch, members);
    turn.write(&downgraded);
    for member in downgraded.members.iter_mut() {
        member.session.restart(member.identity.id.uuid, turn);
    }
    turn.out.push(Effect::WakeAll);
    if group.state == GroupState::Stable {
        turn.trace(Event::State(GroupState::Stable));
    } else {
        downgraded.rebalance(Trigger::Migration, None, turn);
    }
    Some(downgraded)
}
