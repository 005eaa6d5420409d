//! One member of a group, as a state machine. It takes an [`Input`], takes the [`Step`]s that follow from it, and
//! hands back [`Effect`]s. It reaches neither the queue, nor the coordinator, nor another member.
//!
//! `process` joins the parts. `application` calls `consumer`, and each of the other files is a part of one of those.

mod acks;
mod application;
mod backoff;
mod connection;
mod consumer;
mod costs;
mod effects;
mod faults;
mod fetch_loops;
mod fetcher;
mod handlers;
mod listener;
mod process;
mod retries;
mod shared_connections;
mod steps;
#[cfg(test)]
mod tests;

pub use self::application::State;
pub use self::consumer::Consumer;
pub use self::costs::{Failures, longest_harmless_batch};
pub use self::effects::{Context, Effect, Effects, Probe};
pub use self::fetcher::AssignedPartition;
pub use self::handlers::Layout;
pub use self::process::{Member, Template};
pub use self::steps::{Downstream, Input, Step};
