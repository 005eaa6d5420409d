//! The group as DescribeGroups reports it.

use trace::{Assignor, ConsumerId, GroupState, Protocol, Time};

use super::{Coordinator, Group};
use crate::sets;
use crate::wire::{Identity, Partitions};

#[derive(Debug)]
pub struct GroupView {
    pub state: GroupState,
    pub protocol: Protocol,
    /// The generation, or the group epoch.
    pub generation: i32,
    /// The epoch that the targets were computed for. It is behind while the group is assigning.
    pub target_epoch: i32,
    pub assignor: Option<Assignor>,
    pub members: Vec<MemberView>,
}

#[derive(Debug)]
pub struct MemberView {
    pub identity: Identity,
    pub epoch: i32,
    pub assignment: Partitions,
    /// Under KIP-848 only.
    pub target: Option<Partitions>,
    /// What the member speaks, which in a migration may not be the group's.
    pub protocol: Protocol,
}

impl Coordinator {
    pub fn view(&self, now: Time) -> GroupView {
        match &self.group {
            Group::Classic(group) => {
                // Kafka shows a classic group's assignments only while it is stable.
                let stable = group.state == GroupState::Stable;
                let members = group.members.iter().map(|member| MemberView {
                    identity: member.identity.clone(),
                    epoch: group.generation,
                    assignment: if stable { member.assignment.clone() } else { sets::none() },
                    target: None,
                    protocol: Protocol::Classic,
                });
                let (state, generation, assignor) = (group.state, group.generation, group.assignor.filter(|_| stable));
                GroupView {
                    state,
                    protocol: Protocol::Classic,
                    generation,
                    target_epoch: generation,
                    assignor,
                    members: members.collect(),
                }
            }
            Group::Consumer(group) => {
                let members = group.members.iter().map(|member| MemberView {
                    identity: member.identity.clone(),
                    epoch: group.epoch_of(member, now),
                    assignment: member.assigned.clone(),
                    target: Some(member.target.clone()),
                    protocol: if member.classic.is_some() { Protocol::Classic } else { Protocol::Consumer },
                });
                let assignor = Some(group.assignor(&self.config));
                GroupView {
                    state: group.state,
                    protocol: Protocol::Consumer,
                    generation: group.epoch,
                    target_epoch: group.assignment_epoch,
                    assignor,
                    members: members.collect(),
                }
            }
        }
    }

    /// How many members [`Coordinator::view`] would list.
    pub fn size(&self) -> usize {
        match &self.group {
            Group::Classic(group) => group.members.len(),
            Group::Consumer(group) => group.members.len(),
        }
    }

    /// A consumer group has no leader.
    pub fn leader(&self) -> Option<ConsumerId> {
        match &self.group {
            Group::Classic(group) => group.leading_consumer(),
            Group::Consumer(_) => None,
        }
    }
}
