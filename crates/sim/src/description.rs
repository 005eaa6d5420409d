use trace::{Assignor, ConsumerId, GroupState, Offset, PartitionId, Protocol};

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
