//! The simulated world around Kafka's group protocol.
