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

mod distribution;
mod document;
mod draft;
mod error;
mod event;
mod expectation;
mod kafka;
mod keys;
pub mod limits;
mod pods;
mod pool;
mod quantity;
mod rate_csv;
mod read;
mod scenario;
mod schema;
mod secrets;
mod target;
mod timetable;
mod traffic;
mod units;
mod values;
mod write;

pub use distribution::{Distribution, Moments};
pub use draft::Draft;
pub use error::{Error, Problem, suggest};
pub use event::{Action, Event};
pub use expectation::{Expectation, Wanted};
pub use kafka::{
    Client, Definition, Property, PropertyKind, Refusal, broker_properties, is_legal_name, parse_assignor, refused_by,
};
pub use pods::{Amount, Autoscale, Kind, Kubernetes, PodManagement, Policy, Ready, Strategy};
pub use pool::{AckMode, OnCommitFailure, Pool, Usage};
pub use quantity::{Quantity, Unit};
pub use scenario::{Pin, Scenario, Start, Topic};
pub use schema::json_schema;
pub use secrets::{is_read, without_secrets};
pub use target::{Live, Named, Target};
pub use timetable::Occurrence;
pub use units::{format_micros, parse_micros, parse_time};
pub use write::toml_key;
