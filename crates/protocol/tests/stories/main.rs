//! Protocol stories: real clients and a real coordinator, with no simulator around them.
//!
//! Each asserts its point, so that a regenerated transcript cannot bless a bug. `INSTA_UPDATE=always` regenerates them.

mod admission;
mod barrier;
mod closing;
mod commits;
mod cooperative;
mod eviction;
mod failover;
mod harness;
mod kip848;
mod migration;
mod other_clients;
mod quiet_time;
mod stable_start;
mod static_members;
mod topics;
