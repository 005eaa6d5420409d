//! Reads and checks rebalance-sim scenarios.
//!
//! Text becomes a [`Draft`], which can be changed, and then a checked [`Scenario`]. This crate reads no files.
//!
//! ```
//! # use rebalance_sim_scenario::Draft;
//! let text = "duration = '2m'\n[topics.orders]\npartitions = 12\n[consumers.worker]\ncount = 4";
//! let mut draft = Draft::parse("orders.toml", text)?;
//! draft.set("session.timeout.ms", "10000")?;
//! let scenario = draft.check()?;
//! assert_eq!(scenario.pools[0].config.session_timeout.ms(), 10_000);
//! # Ok::<(), rebalance_sim_scenario::Error>(())
//! ```

mod action;
mod assumed;
mod autoscale;
mod distribution;
mod document;
mod draft;
mod drill;
mod error;
mod event;
mod expectation;
mod format;
mod import;
mod kafka;
mod keys;
mod leadership;
pub mod limits;
mod misplaced;
mod observed;
mod occurrence;
mod pace;
mod parameters;
mod pin;
mod pods;
mod pool;
mod quantity;
mod rate_csv;
mod read;
mod refusal;
mod retry;
mod scenario;
mod schema;
mod secrets;
mod spring;
mod steps;
mod table;
mod target;
mod timetable;
mod topic;
mod traffic;
mod units;
mod values;
mod write;

pub use action::{Action, Guests};
pub use autoscale::{Autoscale, Policy, Trigger};
pub use distribution::{Distribution, Moments};
pub use draft::{Draft, Given, Line};
pub use drill::{DrillLimits, INCIDENTS};
pub use error::{Error, Problem, suggest};
pub use event::Event;
pub use expectation::{Expectation, Wanted};
pub use import::Import;
pub use kafka::{
    Client, Definition, Property, PropertyKind, broker_properties, is_legal_name, java_takes_verbatim,
    other_kind_of_group, parse_assignor, refused_by,
};
pub use leadership::{Absence, Handover, HandoverCause, Leadership};
pub use observed::Observed;
pub use occurrence::Occurrence;
pub use pin::{Pin, PinnedStart};
pub use pods::{Amount, DisruptionBudget, Kind, Kubernetes, PodManagement, Ready, Strategy};
pub use pool::{Host, OnCommitFailure, Pool, Usage};
pub use quantity::{Quantity, Unit};
pub use rate_csv::decode_csv;
pub use refusal::Refusal;
pub use retry::{Errors, FailingRecords, Retry, Then, UNLIMITED};
pub use scenario::{Scenario, Start};
pub use schema::json_schema;
pub use secrets::{is_read, without_secrets};
pub use spring::AckMode;
pub use target::{Live, Named, Share, Target};
pub use topic::Topic;
pub use units::{format_micros, parse_micros, parse_time};
