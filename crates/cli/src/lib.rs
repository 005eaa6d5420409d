//! The command line of rebalance-sim.

pub mod bundled;
mod commands;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod input;
#[doc(hidden)]
pub mod output;
mod studies;
#[doc(hidden)]
pub mod terminal;

#[doc(hidden)]
pub use commands::main;
