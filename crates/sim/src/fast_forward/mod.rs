//! All that is skipped unless `resolution` is zero: the heartbeats of a stable group, and polls that are like those
//! that were played.
//!
//! A [`Gate`] owns each member, and every input and step passes through it. `interruptions` says what each puts an end
//! to. The `planner` measures the polls that are played, and carries what it found over those that are not.

mod backlog;
mod calm;
mod conditions;
mod full_polls;
mod gate;
mod heartbeats;
mod interruptions;
mod keeping_up;
mod planner;
mod polls;
mod profile;
mod sampler;

pub use self::calm::Calm;
pub use self::gate::{Gate, Shared};
