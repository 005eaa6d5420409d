//! Every command but `verify` as a function with no I/O: text in, a [`Reply`] out.
//!
//! A shell around it, such as the command line, reads the files, shows the progress and delivers the reply.

pub mod assign;
pub mod check;
pub mod compare;
pub mod describe;
pub mod drill;
mod error;
pub mod headroom;
mod ignored;
pub mod import;
mod input;
mod overlay;
mod reply;
pub mod run;
pub mod sweep;
pub mod tune;

pub use error::{Error, Result};
pub use ignored::{Command, ignored};
pub use input::{Changes, Input, Scenarios};
pub use overlay::Loaded;
pub use reply::{Destination, Format, Reply, Request, json, note, warning};
