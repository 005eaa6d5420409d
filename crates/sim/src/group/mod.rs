//! One consumer group: its coordinator, its members, and the processes or pods that run them.

mod broker_changes;
mod description;
mod dispatch;
mod launcher;
mod members;
mod pods;
mod processes;
mod stable_start;

pub use self::description::{Description, MemberDescription, PartitionDescription};
pub use self::dispatch::Group;
