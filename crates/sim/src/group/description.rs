use trace::{Assignor, ConsumerId, GroupState, Offset, PartitionId, Protocol};

use super::members::Members;
use crate::fast_forward::Gate;
use crate::world::World;

/// The group as its coordinator sees it, which is what `kafka-consumer-groups.sh --describe` prints.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub state: GroupState,
    pub protocol: Protocol,
    /// The generation, or the group epoch.
    pub generation: i32,
    pub assignor: Option<Assignor>,
    pub members: Vec<MemberDescription>,
    /// Every partition that exists, in order.
    pub partitions: Vec<PartitionDescription>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MemberDescription {
    pub consumer: ConsumerId,
    pub name: String,
    pub member_id: String,
    pub client_id: String,
    pub instance_id: Option<String>,
    pub epoch: i32,
    pub assignment: Vec<PartitionId>,
    /// Under KIP-848 only.
    pub target: Option<Vec<PartitionId>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PartitionDescription {
    pub partition: PartitionId,
    pub committed: Option<Offset>,
    pub log_end: Offset,
    /// An index into [`Description::members`].
    pub member: Option<usize>,
}

impl Description {
    pub(crate) fn of(group: &mut Members, world: &mut World) -> Self {
        group.call_each(world, Gate::settle_commits);
        let (coordinator, logs, now) = (&group.shared.coordinator, world.cluster.logs, world.now());
        let view = coordinator.view(now);
        let mut holders = vec![None; logs.partitions().len()];
        let mut members = Vec::with_capacity(view.members.len());
        for member in view.members {
            member.assignment.iter().for_each(|partition| holders[partition.index()] = Some(members.len()));
            let consumer = member.identity.id.consumer;
            let entry = &group.all[consumer.index()];
            members.push(MemberDescription {
                consumer,
                name: entry.name.to_string(),
                member_id: member.identity.id.text.to_string(),
                client_id: entry.client_id.to_string(),
                instance_id: member.identity.instance_id.as_deref().map(str::to_owned),
                epoch: member.epoch,
                assignment: member.assignment.to_vec(),
                target: member.target.as_deref().map(<[_]>::to_vec),
            });
        }
        let existing = logs.topics().flat_map(|topic| logs.partitions_of(topic, now));
        let partitions = existing.map(|partition| PartitionDescription {
            partition,
            committed: coordinator.committed(partition),
            log_end: logs.end(partition, now),
            member: holders[partition.index()],
        });
        let (state, protocol, generation, assignor) = (view.state, view.protocol, view.generation, view.assignor);
        Self { state, protocol, generation, assignor, members, partitions: partitions.collect() }
    }
}
