//! The command line of rebalance-sim.

mod commands;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod output;
#[doc(hidden)]
pub mod terminal;

#[doc(hidden)]
pub use commands::main;
