//! Turns a trace of a consumer group into figures, for the simulator and for real Kafka alike.
//!
//! [`Measure`] is a [`trace::Sink`]. `docs/results.md` says what each figure means.
//!
//! Events drive the group's side (`members`, `ownership`, `rebalances`, `pods`). Work and commits drive the records'
//! side (`ledger`, `throughput`, `committed`), where no record is handled alone. `standing` reads both, for `verdict`.

mod cause;
mod committed;
mod history;
mod holdings;
mod ledger;
mod loops;
mod measure;
mod members;
mod messages;
mod outcome;
mod ownership;
mod packed;
mod partition_lag;
mod pods;
mod punctual;
mod rebalances;
mod records;
mod recovery;
mod stalls;
mod standing;
mod summary;
mod throughput;
mod timeline;
mod topics;
mod verdict;

pub use cause::{DuplicateCause, LossCause, MemberState, StallCause, Wait};
pub use history::*;
pub use holdings::{Holding, Holdings};
pub use measure::{Detail, Measure};
pub use outcome::Outcome;
pub use partition_lag::PartitionLags;
pub use stalls::{Stall, StallPart, Stalls};
pub use standing::{Baseline, Share};
pub use summary::{Diagnosis, FORMAT_VERSION, MemberSummary, Outlook, Summary};
pub use trace::Verdict;
pub use verdict::Ending;
