//! The requests and responses between a client and the group coordinator, with the fields that the model reads.

use std::rc::Rc;

use trace::{Api, Assignor, ConsumerId, ErrorCode, Offset, PartitionId, Time, TopicId};

/// Kafka's member id: the instance id or else the client id, and a random UUID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberId {
    /// Who was given it. A consumer has several ids in its life if it is evicted and joins again.
    pub consumer: ConsumerId,
    /// The random part. It also stands for the id's place in Java's hash order.
    pub uuid: u64,
    /// The whole id, as assignors compare it.
    pub text: Rc<str>,
}

impl MemberId {
    pub fn new(consumer: ConsumerId, prefix: &str, uuid: u64) -> Self {
        // The digits are reversed so that the order of the text tells nothing about the hash order.
        Self { consumer, uuid, text: format!("{prefix}-{:016x}", uuid.reverse_bits()).into() }
    }
}

/// Topics in ascending order.
pub type Topics = Rc<[TopicId]>;
/// Partitions in ascending order.
pub type Partitions = Rc<[PartitionId]>;

/// What a classic member tells the leader about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub topics: Topics,
    /// What it holds now. An eager member has revoked everything.
    pub owned: Partitions,
    /// The eager `sticky` assignor sends this in its user data, and goes by it in place of `owned`.
    pub last_assignment: Partitions,
    /// The generation in which it got them, or -1.
    pub generation: i32,
}

#[derive(Clone, Debug)]
pub enum Request {
    FindCoordinator,
    JoinGroup(Box<JoinGroup>),
    /// The leader sends everyone's assignment, unless it was told to skip assigning.
    SyncGroup {
        member: Identity,
        generation: i32,
        assignments: Vec<(MemberId, Partitions)>,
    },
    Heartbeat {
        member: Identity,
        generation: i32,
    },
    /// `last_poll` is set when the client leaves because its poll timer ran out.
    LeaveGroup {
        member: Identity,
        last_poll: Option<Time>,
    },
    /// `generation` is the member epoch under KIP-848.
    OffsetCommit {
        member: Identity,
        generation: i32,
        offsets: Vec<(PartitionId, Offset)>,
    },
    OffsetFetch {
        partitions: Vec<PartitionId>,
    },
    ConsumerGroupHeartbeat(Box<ConsumerHeartbeat>),
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub id: MemberId,
    pub instance_id: Option<Rc<str>>,
}

#[derive(Clone, Debug)]
pub struct JoinGroup {
    pub id: Option<MemberId>,
    pub instance_id: Option<Rc<str>>,
    /// The start of the member id that the coordinator makes, unless there is an instance id.
    pub client_id: Rc<str>,
    pub session_timeout: Time,
    pub rebalance_timeout: Time,
    pub assignors: Rc<[Assignor]>,
    pub subscription: Subscription,
    /// Kafka's `reason` field. It only labels the rebalance that this join starts.
    pub reason: trace::Trigger,
}

#[derive(Clone, Debug)]
pub struct ConsumerHeartbeat {
    /// The client makes its own id, and keeps it for life.
    pub member: Identity,
    /// 0 to join, [`LEAVE_EPOCH`] or [`STATIC_LEAVE_EPOCH`] to leave.
    pub epoch: i32,
    pub rebalance_timeout: Time,
    pub topics: Topics,
    pub assignor: Option<Assignor>,
    /// Sent only when it has changed, and after an error.
    pub owned: Option<Partitions>,
    /// Set when the client leaves because its poll timer ran out.
    pub last_poll: Option<Time>,
}

pub const LEAVE_EPOCH: i32 = -1;
pub const STATIC_LEAVE_EPOCH: i32 = -2;

#[derive(Clone, Debug)]
pub enum Response {
    Error(Api, ErrorCode),
    FindCoordinator,
    /// MEMBER_ID_REQUIRED, with the id to join with.
    MemberIdRequired(MemberId),
    JoinGroup(Box<Joined>),
    SyncGroup(Partitions),
    Heartbeat,
    LeaveGroup,
    OffsetCommit,
    OffsetFetch(Vec<(PartitionId, Option<Offset>)>),
    /// The assignment comes when it has changed, and in every answer to a join.
    ConsumerGroupHeartbeat {
        epoch: i32,
        assignment: Option<Partitions>,
    },
}

#[derive(Clone, Debug)]
pub struct Joined {
    pub id: MemberId,
    pub generation: i32,
    /// None if the server assigns.
    pub assignor: Option<Assignor>,
    pub leader: bool,
    /// For the leader: every topic that a member subscribes to. Otherwise empty.
    pub topics: Topics,
    /// For a leader that has to assign: every member, in hash order. Otherwise empty.
    pub members: Vec<(Identity, Subscription)>,
}

impl Request {
    pub fn api(&self) -> Api {
        match self {
            Self::FindCoordinator => Api::FindCoordinator,
            Self::JoinGroup(_) => Api::JoinGroup,
            Self::SyncGroup { .. } => Api::SyncGroup,
            Self::Heartbeat { .. } => Api::Heartbeat,
            Self::LeaveGroup { .. } => Api::LeaveGroup,
            Self::OffsetCommit { .. } => Api::OffsetCommit,
            Self::OffsetFetch { .. } => Api::OffsetFetch,
            Self::ConsumerGroupHeartbeat(_) => Api::ConsumerGroupHeartbeat,
        }
    }

    pub fn generation(&self) -> Option<i32> {
        match self {
            Self::SyncGroup { generation, .. }
            | Self::Heartbeat { generation, .. }
            | Self::OffsetCommit { generation, .. } => Some(*generation),
            Self::ConsumerGroupHeartbeat(heartbeat) => Some(heartbeat.epoch),
            _ => None,
        }
    }
}

impl Response {
    pub fn api(&self) -> Api {
        match self {
            Self::Error(api, _) => *api,
            Self::FindCoordinator => Api::FindCoordinator,
            Self::MemberIdRequired(_) | Self::JoinGroup(_) => Api::JoinGroup,
            Self::SyncGroup(_) => Api::SyncGroup,
            Self::Heartbeat => Api::Heartbeat,
            Self::LeaveGroup => Api::LeaveGroup,
            Self::OffsetCommit => Api::OffsetCommit,
            Self::OffsetFetch(_) => Api::OffsetFetch,
            Self::ConsumerGroupHeartbeat { .. } => Api::ConsumerGroupHeartbeat,
        }
    }

    pub fn error(&self) -> Option<ErrorCode> {
        match self {
            Self::Error(_, error) => Some(*error),
            Self::MemberIdRequired(_) => Some(ErrorCode::MemberIdRequired),
            _ => None,
        }
    }

    pub fn generation(&self) -> Option<i32> {
        match self {
            Self::JoinGroup(joined) => Some(joined.generation),
            Self::ConsumerGroupHeartbeat { epoch, .. } => Some(*epoch),
            _ => None,
        }
    }
}

/// Pairs a response with its request. The coordinator hands it back as it came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    pub consumer: ConsumerId,
    pub correlation: u32,
}
