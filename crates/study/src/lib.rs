//! Many runs of a scenario: seeds, comparisons, sweeps and searches.
//!
//! [`run`] joins the simulator to the measurements. Everything else here is made of such runs, spread over all cores
//! in a way that does not change the answer.

mod check;
mod compare;
mod grid;
mod run;
mod sample;
mod spread;

pub use check::{Found, Miss, misses};
pub use compare::{Comparison, LeftOut, Variant};
pub use grid::{Axis, Cell, CellResult, Grid};
pub use run::{Progress, Run};
pub use sample::{MAX_SEEDS, Sample, SeedRun, Seeds};
pub use spread::Spread;
