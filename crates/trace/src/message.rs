use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ConsumerId, Time};

/// One request or response between a consumer and the coordinator, traced when it is sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message {
    pub consumer: ConsumerId,
    pub api: Api,
    pub leg: Leg,
    /// The generation or member epoch that it carries, if any.
    pub generation: Option<i32>,
    pub arrives: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leg {
    Request,
    Response(Option<ErrorCode>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    FindCoordinator,
    JoinGroup,
    SyncGroup,
    Heartbeat,
    LeaveGroup,
    OffsetCommit,
    OffsetFetch,
    ConsumerGroupHeartbeat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorCode {
    CoordinatorLoadInProgress,
    NotCoordinator,
    IllegalGeneration,
    InconsistentGroupProtocol,
    UnknownMemberId,
    InvalidSessionTimeout,
    RebalanceInProgress,
    GroupIdNotFound,
    MemberIdRequired,
    GroupMaxSizeReached,
    FencedInstanceId,
    FencedMemberEpoch,
    UnreleasedInstanceId,
    UnsupportedAssignor,
    StaleMemberEpoch,
    RequestTimedOut,
    /// librdkafka's own, which no broker sends.
    MaxPollExceeded,
}

/// Kafka's own spelling: `REBALANCE_IN_PROGRESS`.
impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
