//! All that is skipped unless `resolution` is zero: the heartbeats of a stable group, the polls of a member that reads
//! at an even pace, and the gaps between polls that follow one another closely.
//!
//! A [`Gate`] owns each member, and every input and step passes through it. `interruptions` says what each
//! puts an end to. Skipping takes records to be alike, so whatever makes one differ must also stop the `planner`.

mod calm;
mod catching_up;
mod gate;
mod heartbeats;
mod interruptions;
mod keeping_up;
mod load;
mod merged_polls;
mod planner;
mod polls;

pub use self::calm::Calm;
pub use self::gate::{Gate, Shared};
