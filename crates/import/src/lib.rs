//! Turns Kafka settings, manifests and logs into a scenario.
