use trace::{ConsumerConfig, PoolId, Time, TopicId};

use crate::{Distribution, Property, Target};

/// One `[[events]]` table. [`Scenario::timetable`](crate::Scenario::timetable) says when it happens.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub at: Time,
    pub action: Action,
    /// `for`. Without it, the action lasts to the end.
    pub lasting: Option<Distribution>,
    pub every: Option<Distribution>,
    pub until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Scale {
        pool: PoolId,
        count: u32,
    },
    Stop(Target),
    Crash(Target),
    GcPause(Target),
    Block(Target),
    Slow {
        target: Target,
        factor: f64,
    },
    Disconnect(Target),
    Subscribe {
        target: Target,
        topics: Vec<TopicId>,
    },
    /// Already in [`Scenario::logs`](crate::Scenario::logs).
    AddPartitions {
        topic: TopicId,
        partitions: u32,
    },
    /// Already in [`Scenario::logs`](crate::Scenario::logs).
    SetRate {
        topic: TopicId,
        rate: f64,
        ramp: Time,
    },
    /// [`Time::NEVER`] is a record that never finishes.
    Poison {
        topic: TopicId,
        partition: u32,
        cost: Time,
    },
    CoordinatorOutage,
    /// The new pods' whole settings: each rollout builds on the one before.
    Rollout {
        pool: PoolId,
        config: Box<ConsumerConfig>,
        properties: Vec<Property>,
    },
}

impl Action {
    /// As a scenario writes it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Scale { .. } => "scale",
            Self::Stop(_) => "stop",
            Self::Crash(_) => "crash",
            Self::GcPause(_) => "gc_pause",
            Self::Block(_) => "block",
            Self::Slow { .. } => "slow",
            Self::Disconnect(_) => "disconnect",
            Self::Subscribe { .. } => "subscribe",
            Self::AddPartitions { .. } => "add_partitions",
            Self::SetRate { .. } => "set_rate",
            Self::Poison { .. } => "poison",
            Self::CoordinatorOutage => "coordinator_outage",
            Self::Rollout { .. } => "rollout",
        }
    }

    /// The members that it acts on, if it acts on members.
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Stop(target)
            | Self::Crash(target)
            | Self::GcPause(target)
            | Self::Block(target)
            | Self::Disconnect(target)
            | Self::Slow { target, .. }
            | Self::Subscribe { target, .. } => Some(target),
            _ => None,
        }
    }
}
