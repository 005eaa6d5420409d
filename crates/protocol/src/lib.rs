//! Kafka's group coordinators and consumer client, as state machines with no clock, queue or I/O.

pub mod wire;
