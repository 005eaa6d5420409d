//! When Kubernetes and KEDA start and stop consumer processes.
//!
//! A [`Workload`] is told the time and hands back [`Effect`]s. It knows nothing of Kafka's group protocol, so the
//! simulator and the real-Kafka lab drive the same one.

mod autoscaler;
mod controller;
mod deployment;
mod effect;
mod hpa;
mod pod;
mod stateful_set;
mod workload;

pub use effect::{Effect, PodId, Revision, Timer};
pub use workload::Workload;
