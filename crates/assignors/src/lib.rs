//! Kafka 4.4's six partition assignors: members and topics in, an assignment out.
//!
//! ```
//! use rebalance_sim_assignors::{Assignor, Member, TopicPartition};
//!
//! // One topic of four partitions. `a` owns them all, and `b` joins.
//! let all = [0, 1, 2, 3].map(|partition| TopicPartition { topic: 0, partition });
//! let a = Member { owned: &all, generation: 1, ..Member::new("a", &[0]) };
//! let b = Member::new("b", &[0]);
//!
//! // The first round only takes two partitions from `a`...
//! let first = Assignor::CooperativeSticky.assign(&[4], &[a, b]);
//! let kept: Vec<_> = first.of(0).collect();
//! assert_eq!(kept, all[..2]);
//! assert_eq!(first.of(1).count(), 0);
//!
//! // ...and the second, once `a` has revoked them, gives them to `b`.
//! let a = Member { owned: &kept, generation: 2, ..a };
//! let second = Assignor::CooperativeSticky.assign(&[4], &[a, b]);
//! assert!(second.of(1).eq(all[2..].iter().copied()));
//! ```
//!
//! Topics are numbers here; [`json`] takes them by name. Racks are not modelled.

#![warn(missing_docs)]

mod assignment;
mod group;
mod holders;
pub mod json;
mod kafka_go;
mod range;
mod round_robin;
mod sticky;
mod uniform;

pub use assignment::{Assignment, TopicPartition};
pub use group::Member;

use group::Group;

/// A rule for sharing partitions among the members of a consumer group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Assignor {
    /// The client's `RangeAssignor`: each topic alone, in consecutive runs.
    Range,
    /// The client's `RoundRobinAssignor`: all partitions, dealt in turn.
    RoundRobin,
    /// The client's `StickyAssignor`: balanced, and moving few partitions.
    Sticky,
    /// The client's `CooperativeStickyAssignor`: as [`Self::Sticky`], but a partition that changes hands goes to
    /// nobody until its owner has stopped claiming it.
    CooperativeSticky,
    /// The broker's `UniformAssignor` (KIP-848): balanced, and close to the previous target.
    Uniform,
    /// The broker's `RangeAssignor` (KIP-848), which gives the same answers as [`Self::Range`].
    ServerRange,
}

/// The group protocol that an assignor belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    /// The group's leader assigns.
    Classic,
    /// KIP-848: the broker assigns.
    Consumer,
}

/// Whose code runs an assignor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Kafka's own, or code that gives the same answers.
    Kafka,
    /// kafka-go's `range` spreads the longer runs evenly, up to the last member. Its `roundrobin` starts each topic
    /// at the first member.
    KafkaGo,
    /// franz-go's sticky assignors pick other partitions. Where subscriptions differ, Kafka's stand in for them.
    FranzGo,
    /// sarama's `roundrobin` sorts partitions as text, so 10 comes before 2, and members by id alone.
    Sarama,
}

impl Assignor {
    /// The client's four, then the broker's two.
    pub const ALL: [Self; 6] =
        [Self::Range, Self::RoundRobin, Self::Sticky, Self::CooperativeSticky, Self::Uniform, Self::ServerRange];

    /// Kafka's name for it, except that the broker's `range` is `server-range`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::RoundRobin => "roundrobin",
            Self::Sticky => "sticky",
            Self::CooperativeSticky => "cooperative-sticky",
            Self::Uniform => "uniform",
            Self::ServerRange => "server-range",
        }
    }

    /// The protocol that it runs under.
    pub fn protocol(self) -> Protocol {
        if matches!(self, Self::Uniform | Self::ServerRange) { Protocol::Consumer } else { Protocol::Classic }
    }

    /// Shares the partitions of the subscribed topics among `members`.
    ///
    /// `topics` holds each topic's partition count, in the order of the topics' names. Where Kafka walks a hash map
    /// of members, this walks `members`, so their order can decide which of them gets a spare partition.
    pub fn assign(self, topics: &[u32], members: &[Member]) -> Assignment {
        self.assign_in(Dialect::Kafka, topics, members)
    }

    /// As [`Self::assign`], for a leader whose library may have its own version of this assignor.
    pub fn assign_in(self, dialect: Dialect, topics: &[u32], members: &[Member]) -> Assignment {
        if members.is_empty() {
            return Assignment::default();
        }
        let group = Group::new(topics, members);
        let holders = match self {
            Self::Range | Self::RoundRobin if dialect == Dialect::KafkaGo => kafka_go::assign(self, &group),
            Self::Range | Self::ServerRange => return range::assign(&group),
            Self::RoundRobin if dialect == Dialect::Sarama => round_robin::assign_as_sarama(&group),
            Self::RoundRobin => round_robin::assign(&group),
            Self::Sticky => sticky::assign(&group, dialect, sticky::Handover::AtOnce),
            Self::CooperativeSticky => sticky::assign(&group, dialect, sticky::Handover::AfterRevoke),
            Self::Uniform => uniform::assign(&group),
        };
        holders.into_assignment(members.len())
    }
}

impl std::fmt::Display for Assignor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
