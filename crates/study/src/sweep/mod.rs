//! A grid of settings over many seeds.
//!
//! A sweep is a numbered list of runs. Shard `i` of `n` plays every `n`th and appends each result to its own file, in
//! order. Resuming is counting that file's lines, and merging is reading the files in turn. A sweep on one machine is
//! shard 0 of 1 merged alone, so it cannot give other bytes than many shards do.

mod axis;
mod goal;
mod grid;
mod merge;
mod plan;
mod share;

pub use axis::Axis;
pub use goal::{Goals, Standing};
pub use grid::{Cell, CellResult, CellRuns, Grid};
pub use merge::{Merge, MergeError};
pub use plan::{MAX_CELLS, MAX_RUNS, Plan, PlanError, PlannedFile, Shard, Sweep};
pub use share::{Record, Share, ShareError};
