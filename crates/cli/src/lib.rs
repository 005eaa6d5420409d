//! A deterministic simulator of Kafka's consumer group protocol.
//!
//! [`load`] a scenario, [`run`] it, and read the [`Summary`]:
//!
//! ```
//! use rebalance_sim::Verdict;
//!
//! let scenario = rebalance_sim::load("crash")?;
//! let summary = rebalance_sim::run(&scenario)?;
//!
//! // Nobody reads the dead member's partitions until its 45 s session has run out.
//! assert_eq!(summary.verdict, Verdict::Healthy);
//! assert!((42_000..49_000).contains(&summary.longest_stall_ms));
//! # Ok::<(), rebalance_sim::Error>(())
//! ```
//!
//! A [`Draft`] is a scenario that can still be changed, as `--set` changes it:
//!
//! ```
//! let mut draft = rebalance_sim::Draft::parse("orders.toml", r#"
//!     duration = "1m"
//!     topics.orders = { partitions = 12, rate = 1000 }
//!     consumers.worker = { count = 4, process_time = "1ms" }
//!     events = [{ at = "5s", action = "crash", target = "worker-3" }]
//! "#)?;
//! draft.set("session.timeout.ms", "10000")?;
//!
//! let summary = rebalance_sim::run(&draft.check()?)?;
//! assert!((7_000..14_000).contains(&summary.longest_stall_ms));
//! # Ok::<(), rebalance_sim::Error>(())
//! ```
//!
//! [`study`] runs many seeds and keeps a run's whole history, and [`report`] turns that into words and pictures.
//! [`library`] has each command as a function with no I/O.

mod arguments;
pub mod bundled;
mod commands;
mod delivery;
mod input;
mod output;
mod prometheus;
mod staging;
mod terminal;

use std::path::Path;

#[doc(hidden)]
pub use commands::main;
pub use library::Error;
pub use measure::{Summary, Verdict};
// Only the binary chooses an allocator.
use mimalloc as _;
pub use scenario::{Draft, Scenario};
pub use {library, measure, report, scenario, study, trace};

/// Reads and checks a scenario file, or the [`bundled`] scenario of that name if there is no such file.
pub fn load(file: impl AsRef<Path>) -> Result<Scenario, Error> {
    Ok(input::load(file.as_ref(), library::Command::Run, library::Changes::default())?.0.scenario)
}

/// Plays a scenario on its own seed. The same scenario always gives the same summary.
pub fn run(scenario: &Scenario) -> Result<Summary, Error> {
    Ok(study::run(scenario, scenario.seed, measure::Detail::Summary)?.summary)
}
