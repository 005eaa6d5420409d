//! Plays a scenario on a real local Kafka.
