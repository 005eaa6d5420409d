//! From what a log says happened to a scenario's `[[events]]`.

mod events;
mod proofs;
mod slots;
mod timeline;

pub(crate) use events::{Action, Event, Replay};
pub(crate) use slots::{Timeouts, replay};
pub(crate) use timeline::Timeline;
