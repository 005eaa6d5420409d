//! Turns a trace of a consumer group into figures, for the simulator and for real Kafka alike.
//!
//! [`Measure`] is a [`trace::Sink`]. `docs/results.md` says what each figure means.

mod cause;
mod history;
mod measure;
mod summary;

pub use cause::{DuplicateCause, LossCause, MemberState, StallCause, Verdict, Wait};
pub use history::*;
pub use measure::{Detail, Measure, Outcome};
pub use summary::{Diagnosis, FORMAT_VERSION, MemberSummary, Summary};
