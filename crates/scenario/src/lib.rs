//! Reads and checks rebalance-sim scenarios.

mod distribution;
mod event;
mod expectation;
mod pods;
mod pool;
mod scenario;
mod target;
mod timetable;
mod traffic;

pub use distribution::{Distribution, Moments};
pub use event::{Action, Event};
pub use expectation::{Expectation, Wanted};
pub use pods::{Amount, Autoscale, Kind, Kubernetes, PodManagement, Policy, Ready, Strategy};
pub use pool::{Client, OnCommitFailure, Pool, Property};
pub use scenario::{Pin, Scenario, Start, Topic};
pub use target::{Live, Named, Target};
pub use timetable::Occurrence;
