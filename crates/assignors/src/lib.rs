//! Kafka's six partition assignors.
