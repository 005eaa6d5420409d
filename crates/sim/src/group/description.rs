use trace::{Assignor, ConsumerId, GroupState, Offset, PartitionId, Protocol, Time};

use super::members::Members;
use crate::cluster::Cluster;
use crate::fast_forward::Gate;
use crate::world::World;

/// The group as its coordinator sees it, which is what `kafka-consumer-groups.sh --describe` prints.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub state: GroupState,
    pub protocol: Protocol,
    /// The generation, or the group epoch.
    pub generation: i32,
    /// The epoch that the targets were computed for. It is behind while the group is assigning.
    pub target_epoch: i32,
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
    pub protocol: Protocol,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PartitionDescription {
    pub partition: PartitionId,
    pub committed: Option<Offset>,
    /// That of the last committed record, counted from 0 at the start.
    pub leader_epoch: Option<usize>,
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
                protocol: member.protocol,
            });
        }
        let existing = logs.topics().flat_map(|topic| logs.partitions_of(topic, now));
        let partitions = existing.map(|partition| PartitionDescription {
            partition,
            committed: coordinator.committed(partition),
            leader_epoch: coordinator.committed(partition).map(|next| leader_epoch(&world.cluster, partition, next)),
            log_end: logs.end(partition, now),
            member: holders[partition.index()],
        });
        let (state, protocol, generation, assignor) = (view.state, view.protocol, view.generation, view.assignor);
        Self {
            state,
            protocol,
            generation,
            target_epoch: view.target_epoch,
            assignor,
            members,
            partitions: partitions.collect(),
        }
    }
}

/// How often the partition's leader had changed when the record before `next` was written.
fn leader_epoch(cluster: &Cluster, partition: PartitionId, next: Offset) -> usize {
    let last_move = |at| cluster.outages.last_move(cluster.config.leader_of(partition), at);
    let written = (next > 0).then(|| cluster.logs.produced_at(partition, next - 1));
    std::iter::successors(written.and_then(last_move), |handover| last_move(handover.from - Time(1))).count()
}
