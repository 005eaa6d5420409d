//! Kafka's group coordinators and consumer client, as state machines with no clock, queue or I/O.
//!
//! Each is told the time with every input, and hands back what it wants done.

mod assignment;
pub mod client;
pub mod coordinator;
mod member_ids;
mod sets;
mod stable_start;
mod vote;
pub mod wire;

pub use client::{Client, StartingState};
pub use coordinator::Coordinator;
